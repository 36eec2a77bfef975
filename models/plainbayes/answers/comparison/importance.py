"""Leave-one-out by Pareto-smoothed importance sampling, a few rows at a time."""

import numpy as np

from plainbayes.answers.comparison.cases import Cases, Scores
from plainbayes.inference.posterior import Posterior, count_draws
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.threads import in_parallel

DRAWS = 4000
ALL_SMOOTHED = 200  # cases; past this, only uneven weights and the least even of each piece
UNEVEN = 3.0  # the largest weight over the mean


def draws_of(posterior: Posterior, most: int, rng: np.random.Generator) -> Values:
    """NUTS draws, thinned if there are more than `most`; otherwise evenly spread points."""
    if (chains := posterior.chains) is not None:
        step = -(-chains.statistics["diverging"].size // most)
        return {name: value[::step] for name, value in chains.values.items()}
    if posterior.evenly:
        return posterior.evenly(min(DRAWS, most))
    return posterior.sample(min(DRAWS, most), rng)


@np.errstate(all="ignore")
def importance_scores(cases: Cases, values: Values) -> Scores:
    from arviz_stats.base import array_stats

    structure, draws = cases.structure, count_draws(values)
    whole_groups = structure.cells.take(cases.rows.groups) if structure.pooled else None
    elpd, within, pareto_k = np.full((3, len(cases)), np.nan)
    doubtful = np.zeros(len(cases), bool)

    def fill(part: slice) -> None:
        logs = cases.log_density(values, part)
        least = logs.min(axis=0)
        mean_weight = np.exp(least - logs).mean(axis=0)
        elpd[part] = least - np.log(mean_weight)
        seen = logs if whole_groups is None else cases.given_cells(whole_groups, values, part)
        within[part] = _log_mean(seen)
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
