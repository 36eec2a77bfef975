"""The region {x: density(x) ≥ level} of a known density, at the level that gives it a width."""

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.roots import least_whole, solve_increasing
from plainbayes.quantity.hills import Hills, take


def highest_peak(hills: Hills) -> Array:
    """Each member's mode. Of equal or infinite peaks, that of the hill with most probability."""
    mass = hills.distribution.cdf(hills.x[-1]) - hills.distribution.cdf(hills.x[0])
    order = np.lexsort((-mass, -hills.height.max(axis=0), hills.member))
    return hills.peak[order[np.diff(hills.member, prepend=-1) > 0]]


def level_set(hills: Hills, width: float) -> tuple[Array, Array, Array]:
    """The member, lower end and upper end of each piece.

    Bisection on the level traps the region between one too small and one too large. Moving every
    end the same share of the way between them, in probability, gives the width exactly: to second
    order that is the level set, and where the density is flat it is the central choice.
    """
    member, distribution = hills.member, hills.distribution
    finite = np.isfinite(hills.height)
    lowest, highest = np.full((2, member[-1] + 1), [[np.inf], [-np.inf]])
    np.minimum.at(lowest, member, np.where(finite, hills.height, np.inf).min(axis=0))
    np.maximum.at(highest, member, np.where(finite, hills.height, -np.inf).max(axis=0))
    # Uneven margins keep the levels tried from landing exactly on a flat density.
    lowest, highest = np.maximum(lowest, highest - 2000) - 1, highest + np.pi

    large = _Region(distribution, hills.x[[0, -1]], np.ones(len(member), bool))
    small = _Region(distribution, np.array([hills.peak, hills.peak]), np.zeros(len(member), bool))
    for _ in range(45):
        level = (lowest + highest) / 2
        trial = _Region(distribution, *_crossings(hills, level[member]))
        enough = trial.mass(member) >= width * (1 - 1e-13)
        lowest, highest = np.where(enough, level, lowest), np.where(enough, highest, level)
        large.update(trial, enough[member])
        small.update(trial, ~enough[member])
        spread = large.mass(member) - small.mass(member)
        if distribution.discrete:
            settled = large.count(member) - small.count(member) <= 1
        else:
            settled = spread < 1e-4 * min(width, 1 - width)
        if np.all(settled | (highest - lowest < 1e-10)):
            break

    share = np.clip(np.nan_to_num((width - small.mass(member)) / spread), 0, 1)[member]
    between = distribution.quantile(small.below + share * (large.below - small.below))
    ends = np.clip(between, np.minimum(small.ends, large.ends), np.maximum(small.ends, large.ends))
    if distribution.discrete:
        ends = _without_spare_ties(hills, ends, large.present, small, width)
    keep = large.present & (ends[0] <= ends[1])
    return _joined(member[keep], ends[0, keep], ends[1, keep], float(distribution.discrete))


class _Region:
    """An interval on each hill where `present`, and the probability below each of its ends."""

    def __init__(self, distribution: Distribution, ends: Array, present: Array) -> None:
        self.ends, self.present = ends, present
        below = distribution.cdf(ends - np.array([[distribution.discrete], [0]]))
        self.below = np.where(present, below, below.mean(axis=0))

    def mass(self, member: Array) -> Array:
        return np.bincount(member, self.below[1] - self.below[0])

    def count(self, member: Array) -> Array:
        return np.bincount(member, (self.ends[1] - self.ends[0] + 1) * self.present)

    def update(self, other: "_Region", where: Array) -> None:
        self.ends = np.where(where, other.ends, self.ends)
        self.below = np.where(where, other.below, self.below)
        self.present = np.where(where, other.present, self.present)


def _crossings(hills: Hills, level: Array) -> tuple[Array, Array]:
    """Where each hill rises through its level and falls through it, and whether it reaches it."""
    above = hills.height >= level
    present, last = above.any(axis=0), len(above) - 1
    columns = np.arange(len(level))
    rows = np.array([above.argmax(axis=0), last - above[::-1].argmax(axis=0)])
    ends = np.where(present, hills.x[rows, columns], hills.peak)
    outside = hills.x[np.clip(rows + np.array([[-1], [1]]), 0, last), columns]
    side, hill = np.nonzero(present & (outside != ends))
    if not len(hill):
        return ends, present
    # Mirrored, a falling side is a rising one.
    sign = 1.0 - 2 * side
    low, high = sign * outside[side, hill], sign * ends[side, hill]

    def excess(x: Array, index: Array) -> Array:
        some = take(hills.distribution, hill[index])
        height = some.log_density(sign[index] * x)
        return np.where(np.isnan(height), -np.inf, height) - level[hill[index]]

    def with_slope(x: Array, index: Array) -> tuple[Array, Array]:
        step = 1e-4 * np.minimum(x - low[index], high[index] - x)
        here, ahead = excess(np.array([x, x + step]), index)
        return here, (ahead - here) / step

    if hills.distribution.discrete:
        found = least_whole(excess, (low + high) / 2, low + 1, high)
    else:
        found = solve_increasing(with_slope, (low + high) / 2, low, high)
    ends[side, hill] = sign * found + 0.0
    return ends, present


def _without_spare_ties(
    hills: Hills, ends: Array, present: Array, small: _Region, width: float
) -> Array:
    """Of equally probable end values, leave out those that the width can do without."""
    member, distribution = hills.member, hills.distribution
    spare = _Region(distribution, ends, present).mass(member) - width * (1 - 1e-13)
    optional = present & ((ends != small.ends) | ~small.present)
    optional[0] &= ends[0] < ends[1]
    probability = distribution.density(ends)
    for side, hill in zip(*np.nonzero(optional & (probability <= spare[member])), strict=True):
        if probability[side, hill] <= spare[member[hill]]:
            spare[member[hill]] -= probability[side, hill]
            ends[side, hill] += 1 - 2 * side
    return ends


def _joined(member: Array, lower: Array, upper: Array, gap: float) -> tuple[Array, Array, Array]:
    """Pieces that touch across a valley become one."""
    apart = (member[1:] != member[:-1]) | (lower[1:] > upper[:-1] + gap)
    first, last = np.r_[True, apart], np.r_[apart, True]
    return member[first], lower[first], upper[last]
