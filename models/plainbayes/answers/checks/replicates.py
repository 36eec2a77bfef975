"""Tables that the model could have made, and their residuals after a refit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from plainbayes.answers.checks.baseline import Baseline, Prediction, divide
from plainbayes.answers.checks.residuals import quantile_residuals
from plainbayes.answers.fitted import Fitted
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.distributions.counts import Binomial
from plainbayes.modelling.families.zeros import ZERO
from plainbayes.modelling.rows import Rows

FEWEST, MOST = 199, 1999
_WORK = 400_000
# A dozen arrays the size of a piece are alive at once.
_COPIES = 4


@dataclass(frozen=True, eq=False)
class Refit:
    """Tables shaped (tables, rows). `residuals` are orthogonal to all that the fit can move.

    A replicate of quantile residuals has them for its `outcome`, apart from any zeros.
    """

    outcome: Array
    expected: Prediction
    residuals: Array

    @cached_property
    def squares(self) -> Array:
        return self.residuals**2

    @cached_property
    def sum_of_squares(self) -> Array:
        return self.squares.sum(axis=1)

    @cached_property
    def surplus_zeros(self) -> Array:
        return (self.outcome == 0) - self.expected.distribution.cdf(0.0)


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


def observed(baseline: Baseline, values: Values, rng: np.random.Generator) -> Refit:
    """The data, refitted from each draw."""
    outcome, expected = baseline.outcome[None], baseline.given or baseline.expect(values)
    if baseline.seen is None:
        return _of_counts(baseline, outcome, expected)
    if baseline.family.reduction == "moments":  # the same, but without a limit far out
        raw = (outcome - expected.mean) / expected.sd
    else:
        place = rng.random(np.broadcast_shapes(expected.distribution.shape, outcome.shape))
        raw = quantile_residuals(
            expected.distribution, baseline.seen.untied(baseline.tie_step), place
        )
    return Refit(outcome, expected, _projected(baseline, raw))


def replicated(
    fit: Fitted, baselines: Sequence[Baseline], count: int, rng: np.random.Generator
) -> Iterator[list[Refit]]:
    """Pieces of the replicates, as each baseline sees them."""
    first = baselines[0]
    for n in pieces(fit, count, len(first.rows) * len(baselines)):
        if first.seen is not None:
            outcome = raw = rng.standard_normal((n, len(first.rows)))
            if ZERO.name in first.family.names:
                outcome = raw * (raw > special.ndtri(first.centre.distribution.cdf(0.0)))
            yield [Refit(outcome, first.centre, _projected(first, raw))]
        elif first.given:
            yield [_of_counts(first, share_totals(first, n, rng), first.given)]
        else:
            expected = first.expect(fit.posterior.sample(n, rng))
            outcome = expected.distribution.sample(1, rng)[0]
            yield [_of_counts(one, outcome, expected) for one in baselines]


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


def _of_counts(baseline: Baseline, outcome: Array, expected: Prediction) -> Refit:
    if (category := baseline.centre.category) is not None:
        outcome, expected = 1.0 * (outcome == category), replace(expected, category=category)
    residuals = expected.residuals(outcome)
    if baseline.given:
        return Refit(outcome, expected, residuals)
    if not baseline.family.first.is_mean:
        return Refit(outcome, expected, residuals - baseline.fitted(residuals))
    (location, *others), upper = expected.arguments, baseline.family.mean_range.upper
    moved = location + baseline.fitted(residuals) * expected.sd / expected.size
    # A straight step can leave the range.
    moved = np.maximum(moved, location / 5)
    if np.isfinite(upper):
        moved = np.minimum(moved, upper - (upper - location) / 5)
    expected = replace(expected, arguments=[moved, *others])
    residuals = expected.residuals(outcome)
    return Refit(outcome, expected, residuals - baseline.fitted(residuals))


def _projected(baseline: Baseline, raw: Array) -> Array:
    """What a refit would leave of quantile residuals, scaled if the model fits their spread."""
    residuals = raw - baseline.fitted(raw)
    if not baseline.rescaled:
        return residuals
    runs = baseline.spreads
    squares = runs.total(residuals**2)
    # What is left of a perfect fit is rounding error.
    squares = np.where(squares > 1e-20 * runs.total(raw**2), squares, 0)
    variance = divide(squares, runs.total(1 - baseline.leverage))
    return divide(residuals, runs.spread(np.sqrt(variance)))
