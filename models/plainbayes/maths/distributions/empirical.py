"""Distributions known by their draws, or by their weights on a grid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.bounds import REAL, Bounds
from plainbayes.maths.distributions.base import Distribution, level_below
from plainbayes.maths.distributions.numerical import missing_mean, missing_sd
from plainbayes.maths.special import quiet
from plainbayes.maths.threads import in_parallel
from plainbayes.progress import stage

# Beyond this a float has too few fractional bits for wholeness to be evidence of a count.
LARGEST_COUNT = 2.0**50


@dataclass(frozen=True, eq=False)
class Draws(Distribution):
    """Draws shaped (n, k). Moments of order `moments` and above do not exist.

    Quantiles are of type 7, or for counts (`whole`) the least k with P(X ≤ k) ≥ q.

    >>> Draws([[1], [2], [3], [4]]).quantile(0.5), Draws([[0.5], [1.5]]).quantile(0.5)
    (array([2.]), array([1.]))
    """

    values: Array
    bounds: Bounds = REAL
    moments: float | Array = inf
    whole: bool | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, dtype=float))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    @property
    def n(self) -> int:
        return len(self.values)

    @cached_property
    def discrete(self) -> bool:
        if self.whole is not None:
            return self.whole
        return all(
            np.all((part == np.floor(part)) & (np.abs(part) < LARGEST_COUNT))
            for part in (self.values[:1], self.values)
        )

    @cached_property
    def ordered(self) -> Array:
        """Each element's draws in ascending order, shaped (n, k)."""
        rows = np.array(self.values.T, order="C")
        rows.sort()
        return rows.T

    def _log_density(self, x: Array) -> Array:
        return np.log(self.density(x))

    def density(self, x: ArrayLike) -> Array:
        if self.discrete:
            return (_rank(self.ordered, x) - _rank(self.ordered, np.nextafter(x, -inf))) / self.n
        x = _against(x, self.shape)
        curves = (kernel_density(column, self.bounds) for column in self.ordered.T)
        points = np.moveaxis(x, -1, 0) if self.shape[0] > 1 else [x]
        heights = [np.interp(at, *curve, 0, 0) for at, curve in zip(points, curves, strict=True)]
        return np.stack(heights, axis=-1).reshape(x.shape)

    def _cdf(self, x: Array, upper: bool) -> Array:
        below = _rank(self.ordered, x)
        return (self.n - below if upper else below) / self.n

    def _quantile(self, q: Array, upper: bool) -> Array:
        q = _against(level_below(q, upper), self.shape)
        if self.discrete:
            # (1 - 0.95) / 2 is a hair above 0.025, which must not move the answer by a draw.
            return _pick(self.ordered, np.ceil(q * self.n * (1 - 1e-12)) - 1)
        fraction, row = np.modf(q * (self.n - 1))
        below, above = _pick(self.ordered, row), _pick(self.ordered, row + (fraction > 0))
        between = below + fraction * (above - below)
        return np.where((below == above) | np.isinf(below), below, between)

    @quiet
    def mean(self) -> Array:
        centre = np.nan_to_num(self.values[0], posinf=0, neginf=0)
        mean = centre + (self.values - centre).mean(axis=0)
        return np.where(self.moments > 1, mean, missing_mean(self, mean))

    @quiet
    def sd(self) -> Array:
        sd = (self.values - self.values[0]).std(axis=0, ddof=min(1, self.n - 1))
        sd = np.where(np.isnan(sd), inf, sd)
        return np.where(self.moments > 2, sd, missing_sd(self, sd))

    def take(self, index: Array | slice) -> "Draws":
        moments = np.broadcast_to(self.moments, self.shape)[index]
        return Draws(self.values[:, index], self.bounds, moments, self.discrete)

    def piecewise[Result](self, function: Callable[[Distribution], Result]) -> list[Result]:
        if len(parts := [*chunks(self.shape[0], 4 * self.n)]) <= 1:
            return [function(self)]
        return in_parallel(lambda part: function(self.take(part)), parts)


@dataclass(frozen=True, eq=False)
class Simulated(Distribution):
    """`n` draws of each of `size` elements, made afresh in pieces instead of being kept.

    `simulate(index)` gives the same (n, len(index)) draws whenever it is called. `shortcut` is a
    faster `digest`, which agrees with the draws to within their Monte Carlo error.
    """

    simulate: Callable[[Array], Array]
    size: int
    n: int
    bounds: Bounds = REAL
    moments: float | Array = inf
    whole: bool | None = None
    shortcut: Callable[[Array], Array] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)

    @cached_property
    def discrete(self) -> bool:
        if self.whole is not None:
            return self.whole
        return all(draws.discrete for draws in self.pieces())

    def pieces(self) -> Iterator[Draws]:
        return map(self._piece, chunks(self.size, self.n))

    def piecewise[Result](self, function: Callable[[Distribution], Result]) -> list[Result]:
        def of_part(part: slice) -> Result:
            progress.done("simulating", part.start / self.size)
            return function(self._piece(part))

        with stage() as progress:
            return in_parallel(of_part, chunks(self.size, self.n))

    def _piece(self, part: slice) -> Draws:
        moments = np.broadcast_to(self.moments, self.shape)[part]
        values = self.simulate(np.arange(part.start, part.stop))
        return Draws(values, self.bounds, moments, self.whole)

    def _at(self, function: Callable[[Draws, Array], Array], x: Array) -> Array:
        x = _against(x, self.shape)
        parts = [
            function(self._piece(part), x[..., part] if self.size > 1 else x)
            for part in chunks(self.size, self.n)
        ]
        return np.concatenate(parts, axis=-1)

    def _log_density(self, x: Array) -> Array:
        return self._at(Draws.log_density, x)

    def _cdf(self, x: Array, upper: bool) -> Array:
        return self._at(Draws.sf if upper else Draws.cdf, x)

    def _quantile(self, q: Array, upper: bool) -> Array:
        q = level_below(q, upper)
        if q.shape[-1:] not in ((), (1,)):  # each element has a level of its own
            return self._at(Draws.quantile, q)
        return self.digest(q.ravel())[2:].reshape(*q.shape[:-1], self.size)

    def digest(self, levels: Array) -> Array:
        if self.shortcut:
            return self.shortcut(levels)
        return np.hstack(self.piecewise(lambda piece: piece.digest(levels)))

    def mean(self) -> Array:
        return self.digest(np.empty(0))[0]

    def sd(self) -> Array:
        return self.digest(np.empty(0))[1]

    def take(self, index: Array | slice) -> "Simulated":
        elements = np.arange(self.size)[index]
        return replace(
            self,
            simulate=lambda chosen: self.simulate(elements[chosen]),
            size=len(elements),
            moments=np.broadcast_to(self.moments, self.shape)[index],
            shortcut=None,
        )


@dataclass(frozen=True, eq=False)
class Atoms(Distribution):
    """P(X = values[i]) ∝ weights[i], both shaped (m, k), with the values ascending.

    >>> Atoms([[0.0], [0.5], [1.0]], [[1], [1], [2]]).sf(0.5)
    array([0.5])
    """

    values: Array
    weights: Array
    discrete = True

    def __post_init__(self) -> None:
        values, weights = np.broadcast_arrays(np.asarray(self.values, dtype=float), self.weights)
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "weights", weights / weights.sum(axis=0))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    def support(self) -> tuple[Array, Array]:
        return self.values[0], self.values[-1]

    def _log_density(self, x: Array) -> Array:
        # A grid's 0.30000000000000004 is the user's 0.3.
        slack = 4 * np.spacing(np.abs(x))
        row = _rank(self.values, x + slack) - 1
        found = np.abs(_pick(self.values, row) - x) <= slack
        return np.log(np.where(found, _pick(self.weights, row), 0))

    def _cdf(self, x: Array, upper: bool) -> Array:
        totals = _running_total(self.weights[::-1])[::-1] if upper else _running_total(self.weights)
        return _pick(totals, _rank(self.values, x))

    def _quantile(self, q: Array, upper: bool) -> Array:
        short = level_below(q, upper) * (1 - 1e-12)
        return _pick(self.values, _rank(_running_total(self.weights), short) - 1)

    def mean(self) -> Array:
        centre = self.quantile(0.5)
        return centre + (self.weights * (self.values - centre)).sum(axis=0)

    def sd(self) -> Array:
        return np.sqrt((self.weights * (self.values - self.mean()) ** 2).sum(axis=0))

    def take(self, index: Array | slice) -> "Atoms":
        return Atoms(self.values[:, index], self.weights[:, index])


@quiet
def tail_order(draws: Array) -> Array:
    """For each column of positive draws, the order below which it seems to have moments.

    That is Hill's estimate of the upper tail's exponent, less two standard errors.
    """
    count = max(len(draws) // 40, 5)
    largest = np.log(np.sort(draws, axis=0)[-count - 1 :])
    return np.fmax((1 - 2 / np.sqrt(count)) / (largest[1:] - largest[0]).mean(axis=0), 0)


@quiet
def kernel_density(ordered: Array, bounds: Bounds) -> tuple[Array, Array]:
    """Points and heights of ArviZ's density estimate, reflected at the ends of sorted draws.

    ArviZ bins the draws evenly, so far-apart clusters are estimated one by one, and far tails
    by the spacing of their draws.
    """
    from arviz_stats.base import array_stats

    n = len(ordered)
    ordered = ordered[np.isfinite(ordered)]
    if not len(ordered) or ordered[0] == ordered[-1]:
        return ordered[:1] if len(ordered) else np.array([inf]), np.array([inf])
    few = max(20, n // 200)
    gaps = np.diff(ordered[few:-few])
    if len(gaps) and gaps.max() > (ordered[-few] - ordered[few]) / 4:
        left, right = np.split(ordered, [few + gaps.argmax() + 1])
        (x, low), (y, high) = kernel_density(left, bounds), kernel_density(right, bounds)
        between = np.nextafter([x[-1], y[0]], [inf, -inf])
        return np.r_[x, between, y], np.r_[low * len(left), 0, 0, high * len(right)] / n

    first, third = np.quantile(ordered, [0.25, 0.75])
    reach = 10 * (third - first) or inf
    start, stop = np.searchsorted(ordered, [first - reach, third + reach])
    core = ordered[start:stop]
    span = core[-1] - core[0]
    grid, heights, _ = array_stats.kde((core - core[0]) / span)
    lower = bounds.lower if core[0] - bounds.lower < span / 100 and start == 0 else core[0]
    upper = bounds.upper if bounds.upper - core[-1] < span / 100 and stop == n else core[-1]
    tails = np.r_[np.arange(start), np.arange(stop, len(ordered))]
    before, after = np.maximum(tails - 10, 0), np.minimum(tails + 10, len(ordered) - 1)
    sparse = (after - before) / (ordered[after] - ordered[before])
    dense = np.pad(heights, 1, mode="edge") * len(core) / span
    points = np.r_[ordered[:start], lower, core[0] + grid * span, upper, ordered[stop:]]
    return points, np.r_[sparse[:start], dense, sparse[start:]] / n


def _against(x: ArrayLike, shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(np.asarray(x, dtype=float), np.broadcast_shapes(np.shape(x), shape))


def _pick(columns: Array, row: Array) -> Array:
    """columns[row[..., j], j], with rows past either end taken from that end."""
    return columns[np.clip(row, 0, len(columns) - 1).astype(np.intp), np.arange(columns.shape[1])]


def _rank(columns: Array, x: ArrayLike) -> Array:
    """How many entries of each ascending column are at most x: a binary search of all at once."""
    x = _against(x, columns.shape[1:])
    count = np.zeros(x.shape, dtype=np.intp)
    for power in reversed(range(len(columns).bit_length())):
        trial = count + 2**power
        count = np.where((trial <= len(columns)) & (_pick(columns, trial - 1) <= x), trial, count)
    return count


def _running_total(weights: Array) -> Array:
    """Sums of the first 0, 1, ..., m weights, ending at exactly 1."""
    total = np.cumulative_sum(weights, axis=0, include_initial=True)
    return total / total[-1]
