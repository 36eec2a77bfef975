"""Leave-one-out by Pareto-smoothed importance sampling, a few rows at a time."""

from collections.abc import Callable

import numpy as np

from plainbayes.answers.comparison.cases import Cases, Scores
from plainbayes.data.cells import Cells
from plainbayes.inference.posterior import Posterior
from plainbayes.maths.arrays import Array, Index, Values, chunks
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.structure import Structure

DRAWS = 4000
ALL_SMOOTHED = 200  # cases; past this, only uneven weights and the least even of each piece
UNEVEN = 3.0  # the largest weight over the mean

type Terms = Callable[[Values, Index], Array]


def draws_of(posterior: Posterior, most: int, rng: np.random.Generator) -> Values:
    """NUTS draws, thinned if there are more than `most`; otherwise evenly spread points."""
    if (chains := posterior.chains) is not None:
        step = -(-chains.statistics["diverging"].size // most)
        return {name: value[::step] for name, value in chains.values.items()}
    if posterior.evenly:
        return posterior.evenly(min(DRAWS, most))
    return posterior.sample(min(DRAWS, most), rng)


def log_terms(cases: Cases) -> Terms:
    """The log density of some cases at each draw, given the other rows. Shaped (draws, cases)."""
    structure = cases.structure
    if structure.pooled:
        return _group_integrated(cases, structure, cases.remainders(cases.rows.groups))
    density, rows = structure.response.log_density, cases.rows
    return lambda values, index: density(rows.outcome(values, index), cases.frame, index)


def _group_integrated(cases: Cases, structure: Structure, known: Cells) -> Terms:
    """p(y | known) = p(y | θ) p(θ | known) / p(θ | known, y), at any θ of the row's group."""
    assert structure.pooled is not None
    family, population = structure.family, structure.pooled.population

    def terms(values: Values, index: Index) -> Array:
        y, weight = cases.outcome[index], cases.weight[index]
        outcome, size = known.outcome[index], known.size[index]
        joined = outcome + (
            y if family.reduction == "sums" else (y - outcome) * weight / (size + weight)
        )
        after = population.member(values, joined, size + weight)
        at = np.clip(
            after.mean(), family.mean_range.lower + 1e-300, family.mean_range.upper - 1e-15
        )
        others = (values[name] for name in family.names[1:])
        gain = after.log_density(at) - population.member(values, outcome, size).log_density(at)
        return family.distribution(cases.rows.size[index], at, *others).log_density(y) - gain

    return terms


@np.errstate(all="ignore")
def importance_scores(cases: Cases, terms: Terms, values: Values) -> Scores:
    from arviz_stats.base import array_stats

    structure, draws = cases.structure, len(next(iter(values.values())))
    seen = None
    if structure.pooled:
        seen = _group_integrated(cases, structure, structure.cells.take(cases.rows.groups))
    elpd, within, pareto_k = np.full((3, len(cases)), np.nan)
    doubtful = np.zeros(len(cases), bool)

    def fill(part: slice) -> None:
        logs = terms(values, part)
        least = logs.min(axis=0)
        mean_weight = np.exp(least - logs).mean(axis=0)
        elpd[part] = least - np.log(mean_weight)
        within[part] = _log_mean(seen(values, part) if seen else logs)
        doubtful[part] = uneven = ~(mean_weight > 1 / UNEVEN)
        chosen = uneven | (mean_weight == mean_weight.min()) | (len(cases) <= ALL_SMOOTHED)
        wanted = np.flatnonzero(chosen & np.isfinite(elpd[part]))
        # Weights that are level at the top, as for a row with no trials, have no tail to fit.
        wanted = wanted[(logs[:, wanted] - least[wanted] < 1e-9).sum(axis=0) < np.sqrt(draws)]
        if len(wanted):
            smoothed, k = array_stats.psislw(logs[:, wanted].T)
            elpd[part][wanted] = _log_mean(smoothed.T + logs[:, wanted]) + np.log(draws)
            pareto_k[part][wanted] = k

    in_parallel(fill, chunks(len(cases), 16 * draws))
    doubtful = np.where(np.isnan(pareto_k), doubtful, pareto_k > good_k(draws))
    return Scores(elpd, within, pareto_k, doubtful)


def good_k(draws: int) -> float:
    """The Pareto k up to which this many draws can be trusted."""
    return min(1 - 1 / np.log10(draws), 0.7)


def _log_mean(logs: Array) -> Array:
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).mean(axis=0))
