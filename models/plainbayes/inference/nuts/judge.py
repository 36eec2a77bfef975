"""Decide whether a run of NUTS can be trusted, and say what is wrong with it."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from plainbayes.inference.audit import Audit
from plainbayes.inference.nuts.audit import compare
from plainbayes.inference.nuts.diagnostics import diagnose
from plainbayes.inference.posterior import Chains
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Values
from plainbayes.modelling.structures.base import Structure

FATAL_R_HAT = 1.05
FATAL_DIVERGENCES = 0.1
HOPELESS = "spans too many powers of ten for draws to locate it"


def judge(
    structure: Structure,
    values: Values,
    statistics: Values,
    exact: Mapping[str, Distribution],
    split: bool,
) -> Chains:
    """`split` says that the posterior has peaks too far apart for a chain to cross."""
    blocks, chains, total = structure.blocks, len(statistics["lp"]), statistics["lp"].size
    diagnostics = {}
    for block in blocks:
        diagnostics[block.name] = found = diagnose(values[block.name], chains)
        found.loc[np.broadcast_to(block.moments, len(block)) <= 2, "mcse"] = np.nan
    every = pd.concat(diagnostics.values(), ignore_index=True)
    names = [name for block in blocks for name in block.names]
    r_hat = every["r_hat"].fillna(1.0)
    ess = every[["ess_bulk", "ess_tail"]].min(axis=1).fillna(total)
    divergences = int(statistics["diverging"].sum())
    table, threshold = compare(values, chains, blocks, exact)

    failures = list(_faults(structure, values, statistics))
    warnings: list[str] = []
    if len(table) and table["z"].max() > threshold:
        worst = table["variable"][table["z"].idxmax()]
        failures.append(f"The draws of {worst} contradict the exact posterior.")
    if split and not len(table):
        failures.append("The data and a prior make separate peaks, which NUTS cannot weigh.")
    # Among many variables, chance alone takes the largest R-hat a little past 1.01.
    if r_hat.max() > (1.01 if len(names) <= 100 else 1.02):
        trouble = f"The chains disagree about {names[r_hat.argmax()]}: R-hat is {r_hat.max():.3f}."
        (failures if r_hat.max() > FATAL_R_HAT else warnings).append(trouble)
    if divergences:
        trouble = f"{divergences} of {total:,} draws diverged, so the tails may be wrong."
        (failures if divergences > FATAL_DIVERGENCES * total else warnings).append(trouble)
    if ess.min() < min(400, total / 10):
        warnings.append(
            f"The draws of {names[ess.argmin()]} are worth only {ess.min():.0f} independent "
            f"ones; ask for more draws."
        )
    health = (float(r_hat.max()), float(ess.min()), divergences)
    audit = Audit(table, threshold, *health, 1, tuple(warnings), tuple(failures))
    kept = {*(block.name for block in blocks), *structure.family.others}
    return Chains(
        {name: values[name] for name in values if name in kept}, statistics, diagnostics, audit
    )


def _faults(structure: Structure, values: Values, statistics: Values) -> Iterator[str]:
    if not all(np.isfinite(values[block.name]).all() for block in structure.blocks):
        yield "Some draws are not finite."
    if (np.diff(statistics["lp"], axis=1) == 0).all(axis=1).any():
        yield "A chain never moved."
    for parameter in structure.free:
        # As with beta(0.01, 0.01) and no successes: the draws can pass every test and still
        # miss the median a hundredfold, because the posterior spans so many powers of ten.
        if any(parameter.bounds.finite):
            middle = np.quantile(values[parameter.name], [0.4, 0.6], axis=0)
            low, high = parameter.bounds.unconstrain(middle)
            if not (np.isfinite(low) & np.isfinite(high)).all() or (high - low > np.log(1e4)).any():
                yield f"{parameter.name} {HOPELESS}."
