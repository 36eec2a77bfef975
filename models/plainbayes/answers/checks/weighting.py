"""Whether a model with more spread would change the answer, by weighting the rows differently.

A Poisson or binomial fit estimates a ratio of totals, in which a row counts by its size. The
negative binomial, the beta-binomial and pooling count large and small rows more nearly alike. If
the rate differs with the size, they estimate something else: a mean over rows.
"""

import numpy as np

from plainbayes.answers.checks.baseline import Baseline, Runs, divide
from plainbayes.answers.checks.replicates import Refit
from plainbayes.maths.arrays import Array


def sizes_matter(baseline: Baseline, data: Refit, units: Array | None = None) -> bool:
    """Whether extra spread between `units`, by default the rows, moves an estimate by an error.

    Spread φ divides the weight of a unit of size m by 1 + φ m. The move is one Newton step under
    those weights. It is set against the sandwich standard error, which allows for any spread.
    """
    if baseline.seen is not None or not baseline.family.size.scales:
        return False
    runs = Runs.of(np.arange(len(baseline.rows)) if units is None else units)
    if not np.ptp(runs.total(baseline.size)):
        return False
    residuals, expected = data.residuals.mean(axis=0), data.expected.mean.mean(axis=0)
    sizes = baseline.size if baseline.family.size.caps else expected
    totals = runs.total(sizes)
    squares = divide(runs.total(residuals * np.sqrt(sizes)) ** 2, totals)
    spread = max((squares - 1).sum() / totals.sum(), 0)
    weights = runs.spread(1 / (1 + spread * totals))
    moves = _in_a_regression if baseline.columns.size else _in_each_group
    shifts, estimates = moves(baseline, runs, residuals, weights)
    # Among many estimates, the largest move is expected to be larger.
    return bool(np.abs(shifts).max() > max(1, np.sqrt(2 * np.log(estimates))))


def _in_a_regression(
    baseline: Baseline, units: Runs, residuals: Array, weights: Array
) -> tuple[Array, int]:
    """The move of each row's fitted value in standard errors, and the number of coefficients."""
    columns = baseline.columns
    weighted = columns.T * weights
    step = np.linalg.lstsq(weighted @ columns, weighted @ residuals)[0]
    scores = units.total(columns.T * residuals)
    variances = ((columns @ (scores @ scores.T)) * columns).sum(axis=1)
    return divide(columns @ step, np.sqrt(np.maximum(variances, 0) + baseline.leverage)), len(step)


def _in_each_group(
    baseline: Baseline, units: Runs, residuals: Array, weights: Array
) -> tuple[Array, int]:
    """The move of each group's rate in standard errors, and the number of groups."""
    groups, levels = baseline.groups, baseline.levels
    steps = divide(groups.total(levels * weights * residuals), groups.total(levels**2 * weights))
    cells = units.crossed(groups)
    scores = levels * residuals
    variances = groups.total(scores * cells.spread(cells.total(scores)))
    return steps / np.sqrt(np.maximum(variances, 0) + 1), len(groups)
