"""The posterior of a saved fit: NUTS draws are read back, and the other routes are solved again."""

from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.fit import Fit
from plainbayes.inference.audit import Audit
from plainbayes.inference.exact import exact_posterior
from plainbayes.inference.grid import grid_posterior
from plainbayes.inference.posterior import Chains, Posterior, Settings, from_chains
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structures.base import Structure
from plainbayes.modelling.structures.names import Names
from plainbayes.output.storage.container import Contents, Json
from plainbayes.output.storage.tables import pack_table, unpack_table
from plainbayes.quantity.table import Table

_AUDIT_FIGURES = ("threshold", "r_hat", "ess", "divergences", "attempts")


def pack_settings(settings: Settings) -> Json:
    """`progress` changes no result, so it is left out."""
    limits = (settings.limits or {}).items()
    return {
        "method": settings.method,
        "seed": settings.seed,
        "chains": settings.chains,
        "draws": settings.draws,
        "points": settings.points and int(settings.points),
        "limits": {name: np.asarray(ends).tolist() for name, ends in limits},
    }


def unpack_settings(packed: Json) -> Settings:
    limits = {name: (lower, upper) for name, (lower, upper) in packed["limits"].items()}
    return Settings(**{**packed, "limits": limits or None})


def pack_posterior(fit: Fit, blobs: list[Array]) -> Json:
    packed: Json = {"method": fit.method}
    if fit.method == "grid":
        lines = {one.name: fit.grid[one.name] for one in fit.structure.free}
        packed["points"] = round(len(fit.grid) ** (1 / len(lines)))
        packed["limits"] = {name: [line.min(), line.max()] for name, line in lines.items()}
    if (chains := fit.posterior.chains) is None:
        return packed
    audit, names = chains.audit, [block.name for block in fit.posterior.blocks]
    diagnostics = pd.concat([chains.diagnostics[name] for name in names], ignore_index=True)
    return packed | {
        "variables": {name: Names.variable(name) for name in names},
        # What is not reported is fixed, as sigma is at 1 beside known standard errors.
        "fixed": {name: float(x.flat[0]) for name, x in chains.values.items() if name not in names},
        "statistics": {name: value.dtype.name for name, value in chains.statistics.items()},
        "diagnostics": pack_table(diagnostics, blobs),
        "audit": {
            "table": pack_table(audit.table, blobs),
            # As text, because JSON has no inf or NaN.
            "figures": {name: repr(float(getattr(audit, name))) for name in _AUDIT_FIGURES},
            "warnings": audit.warnings,
            "failures": audit.failures,
        },
    }


def unpack_posterior(contents: Contents, structure: Structure, settings: Settings) -> Posterior:
    packed = contents.manifest["posterior"]
    if packed["method"] == "exact":
        return exact_posterior(structure)
    if packed["method"] == "grid":
        in_force = replace(settings, points=packed["points"], limits=packed["limits"])
        return grid_posterior(structure, in_force)
    blobs, shape = contents.blobs(), (settings.chains, settings.draws)
    size, table = shape[0] * shape[1], unpack_table(packed["diagnostics"], blobs)
    values = {name: np.full((size, 1), value) for name, value in packed["fixed"].items()}
    diagnostics, start = {}, 0
    for block in structure.blocks:
        drawn = contents.array("posterior", packed["variables"][block.name])
        values[block.name] = drawn.reshape(size, len(block))
        diagnostics[block.name] = table.iloc[start : start + len(block)].reset_index(drop=True)
        start += len(block)
    statistics = {
        name: contents.array("sample_stats", name).astype(kind).reshape(shape)
        for name, kind in packed["statistics"].items()
    }
    audit = packed["audit"]
    threshold, r_hat, ess, divergences, attempts = (
        float(audit["figures"][name]) for name in _AUDIT_FIGURES
    )
    verdict = Audit(
        Table(unpack_table(audit["table"], blobs)),
        threshold,
        r_hat,
        ess,
        int(divergences),
        int(attempts),
        tuple(audit["warnings"]),
        tuple(audit["failures"]),
    )
    return from_chains(structure, Chains(values, statistics, diagnostics, verdict))
