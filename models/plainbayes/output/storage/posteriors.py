"""The posterior of a saved fit: chains are read back, and the other routes are solved again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.inference.audit import Audit, DensityCheck
from plainbayes.inference.grid import grid_posterior
from plainbayes.inference.posterior import Chains, Posterior, Settings
from plainbayes.inference.solve import restored, solve
from plainbayes.maths.arrays import Array
from plainbayes.modelling.names import Names
from plainbayes.modelling.structure import Structure
from plainbayes.output.storage.container import Contents, Json, pack_number
from plainbayes.output.storage.tables import pack_table, unpack_table
from plainbayes.quantity.table import Table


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
    limits = {name: (lower, upper) for name, (lower, upper) in packed.get("limits", {}).items()}
    return Settings(
        method=packed["method"],
        seed=packed["seed"],
        chains=packed["chains"],
        draws=packed["draws"],
        points=packed.get("points"),
        limits=limits or None,
    )


def pack_posterior(fit: Fitted, blobs: list[Array]) -> Json:
    packed: Json = {"method": fit.method}
    if (grid := fit.posterior.grid) is not None:
        lines = {one.name: grid[one.name] for one in fit.structure.free}
        packed["points"] = round(len(grid) ** (1 / len(lines)))
        packed["limits"] = {name: [line.min(), line.max()] for name, line in lines.items()}
    if (chains := fit.posterior.chains) is not None:
        packed |= _pack_chains(chains, [one.name for one in fit.posterior.variables], blobs)
    return packed


def unpack_posterior(contents: Contents, structure: Structure, settings: Settings) -> Posterior:
    packed = contents.manifest["posterior"]
    if packed["method"] == "exact":
        return solve(structure, replace(settings, method="exact"))
    if packed["method"] == "grid":
        in_force = replace(settings, points=packed["points"], limits=packed["limits"])
        return grid_posterior(structure, in_force)
    return restored(structure, _unpack_chains(contents, settings), packed["method"])


def _pack_chains(chains: Chains, names: Sequence[str], blobs: list[Array]) -> Json:
    """The draws are in ArviZ's groups. The diagnostics are one table, in the order of `names`."""
    diagnostics = pd.concat([chains.diagnostics[name] for name in names], ignore_index=True)
    return {
        "variables": {name: Names.variable(name) for name in names},
        # What is not reported is fixed, as sigma is at 1 beside known standard errors.
        "fixed": {name: float(x.flat[0]) for name, x in chains.values.items() if name not in names},
        "statistics": {name: value.dtype.name for name, value in chains.statistics.items()},
        "diagnostics": pack_table(diagnostics, blobs),
        "audit": _pack_audit(chains.audit, blobs),
    }


def _unpack_chains(contents: Contents, settings: Settings) -> Chains:
    packed, size = contents.manifest["posterior"], settings.chains * settings.draws
    table = unpack_table(packed["diagnostics"], contents.blobs)
    values = {name: np.full((size, 1), value) for name, value in packed.get("fixed", {}).items()}
    diagnostics, start = {}, 0
    for name, in_file in packed["variables"].items():
        values[name] = contents.array("posterior", in_file).reshape(size, -1)
        stop = start + values[name].shape[1]
        diagnostics[name], start = table.iloc[start:stop].reset_index(drop=True), stop
    statistics = {
        name: contents.array("sample_stats", name).astype(kind).reshape(settings.chains, -1)
        for name, kind in packed["statistics"].items()
    }
    return Chains(values, statistics, diagnostics, _unpack_audit(packed["audit"], contents.blobs))


def _pack_audit(audit: Audit, blobs: list[Array]) -> Json:
    packed: Json = {
        "table": pack_table(audit.table, blobs),
        "threshold": pack_number(audit.threshold),
        "r_hat": pack_number(audit.r_hat),
        "ess": pack_number(audit.ess),
        "divergences": int(audit.divergences),
        "attempts": int(audit.attempts),
        "warnings": audit.warnings,
        "failures": audit.failures,
        "hopeless": bool(audit.hopeless),
        "expansion_error": audit.expansion_error,
    }
    if density := audit.density:
        packed["density"] = {
            "draws": int(density.draws),
            "gap": pack_number(density.gap),
            "limit": pack_number(density.limit),
            "every_row": bool(density.every_row),
        }
    return packed


def _unpack_audit(packed: Json, blobs: Sequence[Array]) -> Audit:
    density = None
    if saved := packed.get("density"):
        density = DensityCheck(
            draws=saved["draws"],
            gap=float(saved["gap"]),
            limit=float(saved["limit"]),
            every_row=saved.get("every_row", True),
        )
    return Audit(
        table=Table(unpack_table(packed["table"], blobs)),
        threshold=float(packed["threshold"]),
        expansion_error=packed.get("expansion_error"),
        r_hat=float(packed["r_hat"]),
        ess=float(packed["ess"]),
        divergences=packed["divergences"],
        attempts=packed.get("attempts", 1),
        warnings=tuple(packed.get("warnings", ())),
        failures=tuple(packed.get("failures", ())),
        density=density,
        hopeless=packed.get("hopeless", False),
    )
