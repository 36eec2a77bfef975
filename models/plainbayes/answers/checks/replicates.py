"""Tables that the model could have made, and their residuals after a refit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from plainbayes.answers.checks.baseline import Baseline, Expected, divide
from plainbayes.answers.fitted import Fitted
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.distributions.counts import Binomial
from plainbayes.modelling.rows import Rows

FEWEST, MOST = 199, 1999
_WORK = 400_000
# A dozen arrays the size of a piece are alive at once.
_COPIES = 4


@dataclass(frozen=True)
class Refit:
    """Tables shaped (tables, rows). `residuals` are orthogonal to all that the fit can move."""

    outcome: Array
    expected: Expected
    residuals: Array


def how_many(rows: int) -> int:
    return int(np.clip(_WORK // max(rows, 1), FEWEST, MOST))


def pieces(fit: Fitted, count: int, rows: int) -> Iterator[int]:
    """Cut `count` tables into numbers of tables that fit in memory, with their draws."""
    variables = sum(map(len, fit.posterior.variables))
    return (part.stop - part.start for part in chunks(count, max(_COPIES * rows, variables)))


def predictive(fit: Fitted, rows: Rows, count: int, rng: np.random.Generator) -> Iterator[Array]:
    """Ordinary posterior predictive tables, in pieces shaped (tables, rows)."""
    for n in pieces(fit, count, len(rows)):
        yield rows.outcome(fit.posterior.sample(n, rng)).sample(1, rng)[0]


def observed(baseline: Baseline, values: Values) -> Refit:
    """The data, refitted from each draw."""
    return _refit(baseline, baseline.outcome[None], baseline.given or baseline.expect(values))


def replicated(
    fit: Fitted, baseline: Baseline, count: int, rng: np.random.Generator
) -> Iterator[Refit]:
    for n in pieces(fit, count, len(baseline.rows)):
        if baseline.given:
            yield _refit(baseline, share_totals(baseline, n, rng), baseline.given)
        else:
            expected = baseline.expect(fit.posterior.sample(n, rng))
            yield _refit(baseline, expected.distribution.sample(1, rng)[0], expected)


def share_totals(baseline: Baseline, n: int, rng: np.random.Generator) -> Array:
    """Deal each group's total among its rows: multinomial, or hypergeometric for trials.

    All runs of rows are halved at once until single rows are left. A run's total is held in its
    first row.
    """
    starts, rows = baseline.groups.starts, len(baseline.rows)
    dealt = np.zeros((rows, n))
    dealt[starts] = baseline.groups.total(baseline.outcome)[:, None]
    while len(starts) < rows:
        lengths = np.diff(starts, append=rows)
        first, second = starts[lengths > 1], (starts + lengths // 2)[lengths > 1]
        starts = np.sort(np.concatenate([starts, second]))
        sizes = np.zeros((rows, 1))
        sizes[starts, 0] = np.add.reduceat(baseline.size, starts)
        total, left, right = dealt[first], sizes[first], sizes[second]
        if baseline.family.size.caps:
            kept = rng.hypergeometric(left.astype(int), right.astype(int), total.astype(int))
        else:
            kept = Binomial(total, left / (left + right)).sample(1, rng)[0]
        dealt[first], dealt[second] = kept, total - kept
    return np.ascontiguousarray(dealt.T)


def _refit(baseline: Baseline, outcome: Array, expected: Expected) -> Refit:
    if not baseline.family.support.whole:
        return Refit(outcome, expected, _measured(baseline, outcome, expected))
    residuals = divide(outcome - expected.mean, expected.sd)
    if baseline.given:
        return Refit(outcome, expected, residuals)
    (location, *others), upper = expected.arguments, baseline.family.mean_range.upper
    moved = location + baseline.fitted(residuals) * expected.sd / expected.size
    # A straight step can leave the range.
    moved = np.maximum(moved, location / 5)
    if np.isfinite(upper):
        moved = np.minimum(moved, upper - (upper - location) / 5)
    expected = replace(expected, arguments=[moved, *others])
    residuals = divide(outcome - expected.mean, expected.sd)
    return Refit(outcome, expected, residuals - baseline.fitted(residuals))


def _measured(baseline: Baseline, outcome: Array, expected: Expected) -> Array:
    """Quantile residuals, which are Normal whatever the family, in units of their own spread."""
    if baseline.family.reduction == "moments":
        raw = (outcome - expected.mean) / expected.sd
    else:
        below = expected.distribution.cdf(outcome)
        raw = special.ndtri(np.maximum(below, 1e-300))
        if (far := below > 1 - 1e-9).any():
            above = expected.distribution.sf(outcome)
            raw = np.where(far, -special.ndtri(np.maximum(above, 1e-300)), raw)
    residuals = raw - baseline.fitted(raw)
    if not baseline.rescaled:
        return residuals
    runs = baseline.spreads
    squares = runs.total(residuals**2)
    # What is left of a perfect fit is rounding error.
    squares = np.where(squares > 1e-20 * runs.total(raw**2), squares, 0)
    variance = divide(squares, runs.total(1 - baseline.leverage))
    return divide(residuals, runs.spread(np.sqrt(variance)))
