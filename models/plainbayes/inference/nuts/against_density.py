"""Hold the density that was sampled against SciPy's density of the user's rows, at some draws.

The two share no code, and may differ only by a constant. So an error in a likelihood, a prior, a
term, a Jacobian or a reduction of the rows shows here, whether or not there is an exact answer.
"""

import numpy as np

from plainbayes.inference.audit import DensityCheck
from plainbayes.inference.integrated.likelihood import Integrated
from plainbayes.inference.posterior import count_draws
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.structure import Structure

DRAWS = 8
LIMIT = 0.01  # in log density, beside what rounding explains
COARSEST = 1.0  # a larger gap is no match, even where rounding explains it


def checked_draws(total: int) -> Array:
    """Their positions, spread through all the chains."""
    return np.unique(np.linspace(0, total - 1, DRAWS).astype(int))


@np.errstate(all="ignore")
def compare(
    structure: Structure, values: Values, sampled: Array, pooled_sampled: bool = False
) -> DensityCheck | None:
    """`sampled` is the log density at the `checked_draws`. None if rounding hides the answer.

    It is a density of the free parameters and the terms' standard variables, with any pooled groups
    integrated out unless `pooled_sampled`. So are effects that are not among the values.
    """
    chosen = checked_draws(count_draws(values))
    at = {name: value[chosen] for name, value in values.items()}
    reference = log_density(structure, at, pooled_sampled)
    # A draw that rounds to the end of its range has no density on SciPy's side.
    usable = np.isfinite(sampled) & ~_at_an_end(structure, at, pooled_sampled)
    if usable.sum() < 2:
        return None
    gap = float(np.nan_to_num(np.ptp((sampled - reference)[usable]), nan=np.inf))
    limit = (
        LIMIT + 1e-13 * np.abs([sampled[usable], np.nan_to_num(reference[usable], neginf=0)]).max()
    )
    if gap > limit:  # what do the last digits of the draws themselves explain?
        rng = np.random.default_rng(0)
        nudged = {name: x + rng.choice([-4, 4], x.shape) * np.spacing(x) for name, x in at.items()}
        noise = np.abs(log_density(structure, nudged, pooled_sampled) - reference)[usable]
        limit += 10 * float(np.max(noise, where=np.isfinite(noise), initial=0))
    if COARSEST < gap <= limit:
        return None
    every_row = _has_every_row(structure)
    return DensityCheck(int(usable.sum()), gap, float(min(limit, COARSEST)), every_row)


def log_density(structure: Structure, values: Values, pooled_sampled: bool = False) -> Array:
    """On SciPy, up to a constant, for each draw."""
    count = count_draws(values)
    total = (structure.log_prior(values) + np.zeros((count, 1))).sum(axis=1)
    if any(name not in values for term in structure.latent_terms for name in term.names):
        # p(rows | parameters) = p(rows, effects | parameters) / p(effects | rows, parameters)
        integrated = Integrated.of(structure)
        effects, conditional_density = integrated.at_peaks(values)
        values, total = values | {integrated.term.names[0]: effects}, total - conditional_density
    for term in structure.terms:
        total = total - term.distance(values) / 2
    if (pooled := structure.pooled) and pooled_sampled:
        population = pooled.unseen(values, len(pooled.strata))
        total = total + population.log_density(values[pooled.argument.name]).sum(axis=1)
    elif pooled:
        # p(rows | population) = p(rows | groups) p(groups | population) / p(groups | all)
        conditional, allowed = pooled.conditional(values), pooled.argument.range
        groups = np.clip(conditional.mean(), allowed.lower + 1e-300, allowed.upper - 1e-15)
        population = pooled.unseen(values, len(pooled.strata))
        total = total + (population.log_density(groups) - conditional.log_density(groups)).sum(
            axis=1
        )
        values = values | {pooled.argument.name: groups}
    return total + _of_rows(structure, values, count)


def _of_rows(structure: Structure, values: Values, count: int) -> Array:
    """A lazy table that is too large to fetch, or a refit without a row, is taken by its cells."""
    observations, response = structure.observations, structure.response
    frame, cells = observations.table(), structure.cells
    if not _has_every_row(structure):
        arguments = structure.rows(cells.keys).arguments(values)
        return structure.family.log_likelihood(cells, *arguments).sum(axis=1)
    rows, weights = structure.rows(frame), observations.weights(frame)

    def of_some(part: slice) -> Array:
        return response.log_density(rows.outcome(values, part), frame, part) @ weights[part]

    return sum(in_parallel(of_some, chunks(len(frame), 8 * count)), np.zeros(count))


def _has_every_row(structure: Structure) -> bool:
    observations = structure.observations
    if observations.columns.survey_weights and structure.copies > 1:
        return False  # each group's weights have a scale of their own
    return observations.is_whole and observations.count == round(structure.cells.count.sum())


def _at_an_end(structure: Structure, values: Values, pooled_sampled: bool) -> Array:
    ranges = {one.name: one.bounds for one in structure.free}
    if (pooled := structure.pooled) and pooled_sampled:
        ranges[pooled.argument.name] = pooled.argument.range
    found = np.zeros(len(values[structure.free[0].name]), bool)
    for name, bounds in ranges.items():
        for end in filter(np.isfinite, (bounds.lower, bounds.upper)):
            found |= (np.abs(values[name] - end) <= max(1e-300, 8 * np.spacing(end))).any(axis=1)
    return found
