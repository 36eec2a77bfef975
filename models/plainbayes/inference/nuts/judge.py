"""Decide whether a run of NUTS can be trusted, and say what is wrong with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.inference.audit import Audit
from plainbayes.inference.nuts import against_density, against_exact
from plainbayes.inference.nuts.diagnostics import diagnose
from plainbayes.inference.posterior import Chains
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.structure import Structure

FATAL_R_HAT = 1.05
FATAL_DIVERGENCES = 0.1
STATISTICS = (
    "diverging",
    "energy",
    "lp",
    "tree_depth",
    "reached_max_treedepth",
    "n_steps",
    "step_size",
    "acceptance_rate",
)


@dataclass(frozen=True)
class Effort:
    """One draw in `thin` is kept.

    `rotating` takes nutpie's integrator that is exact for a standard Normal, so that only the
    posterior's departure from one limits the step. `short` ends each path once it has gone far
    enough for an independent draw of such a Normal, even if it has not turned back.
    """

    tune: int
    target_accept: float
    thin: int = 1
    rotating: bool = False
    short: bool = False

    def thinned(self, statistics: Values) -> Values:
        """Those of the kept draws. One counts as divergent if any that it stands for was."""
        diverging = statistics["diverging"]
        kept = {name: value[:, :: self.thin] for name, value in statistics.items()}
        return kept | {"diverging": diverging.reshape(len(diverging), -1, self.thin).any(axis=-1)}


@dataclass(frozen=True)
class Run:
    """Values are shaped (chains × draws, k), and statistics (chains, draws).

    `density` is the sampled one, as `against_density.compare` takes it. `split` says that the
    posterior has peaks too far apart for a chain to cross. `pooled_sampled` says that any pooled
    groups were sampled with their population, and not integrated out. `expansion_error` is as the
    audit has it.
    """

    values: Values
    statistics: Values
    density: Array
    split: bool = False
    pooled_sampled: bool = False
    expansion_error: float | None = None


def judge(structure: Structure, run: Run, exact: Mapping[str, Distribution]) -> Chains:
    variables, values, statistics = structure.variables, run.values, run.statistics
    chains, total = len(statistics["lp"]), statistics["lp"].size
    diagnostics = {}
    for variable in variables:
        diagnostics[variable.name] = found = diagnose(values[variable.name], chains)
        found.loc[np.broadcast_to(variable.moments, len(variable)) <= 2, "mcse"] = np.nan
    every = pd.concat(diagnostics.values(), ignore_index=True)
    names = [name for variable in variables for name in variable.names]
    r_hat = every["r_hat"].fillna(1.0)
    ess = every[["ess_bulk", "ess_tail"]].min(axis=1).fillna(total)
    divergences = int(statistics["diverging"].sum())
    table, threshold = against_exact.compare(values, chains, variables, exact)
    density = against_density.compare(structure, values, run.density, run.pooled_sampled)

    hopeless = list(_too_wide(structure, values))
    if density and not density.passed:
        hopeless.append(
            f"The sampled log density is not the model's: it differs from SciPy's by "
            f"{density.gap:.2g} between draws."
        )
    failures = [*_faults(structure, run), *hopeless]
    warnings: list[str] = []
    if len(table) and table["z"].max() > threshold:
        worst = table["variable"][table["z"].idxmax()]
        failures.append(f"The draws of {worst} contradict the exact posterior.")
    if run.split and not len(table):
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
    audit = Audit(
        table,
        threshold,
        r_hat=float(r_hat.max()),
        ess=float(ess.min()),
        divergences=divergences,
        attempts=1,
        warnings=tuple(warnings),
        failures=tuple(failures),
        density=density,
        hopeless=bool(hopeless),
        expansion_error=run.expansion_error,
    )
    kept = {*(variable.name for variable in variables), *structure.constants}
    return Chains(
        {name: x for name, x in values.items() if name in kept}, statistics, diagnostics, audit
    )


def _faults(structure: Structure, run: Run) -> Iterator[str]:
    if not all(
        np.isfinite(run.values[one.name][:, part]).all()
        for one in structure.variables
        if not np.isnan(one.moments).any()
        for part in chunks(len(one), run.statistics["lp"].size)
    ):
        yield "Some draws are not finite."
    if (np.diff(run.statistics["lp"], axis=1) == 0).all(axis=1).any():
        yield "A chain never moved."


def _too_wide(structure: Structure, values: Values) -> Iterator[str]:
    """As with beta(0.01, 0.01) and no successes.

    The draws can then pass every test and still miss the median a hundredfold.
    """
    for parameter in structure.free:
        if any(parameter.bounds.finite):
            middle = np.quantile(values[parameter.name], [0.4, 0.6], axis=0)
            low, high = parameter.bounds.unconstrain(middle)
            if not (np.isfinite(low) & np.isfinite(high)).all() or (high - low > np.log(1e4)).any():
                yield f"{parameter.name} spans too many powers of ten for draws to locate it."
