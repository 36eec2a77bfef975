"""The region {x: density(x) ≥ level} of a known density, at the level that gives it a width."""

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, take
from plainbayes.maths.roots import least_whole, solve_increasing
from plainbayes.quantity.unimodal import Segments


def highest_peak(segments: Segments) -> Array:
    """Each variable's mode. Of equal or infinite peaks, that of the most probable segment."""
    mass = segments.distribution.cdf(segments.x[-1]) - segments.distribution.cdf(segments.x[0])
    order = np.lexsort((-mass, -segments.height.max(axis=0), segments.variable))
    return segments.peak[order[np.diff(segments.variable, prepend=-1) > 0]]


def level_set(segments: Segments, width: float) -> tuple[Array, Array, Array]:
    """The variable, lower end and upper end of each piece.

    Bisection on the level traps the region between one too small and one too large. Moving every
    end the same share of the way between them, in probability, gives the width exactly: to second
    order that is the level set, and where the density is flat it is the central choice.
    """
    variable, distribution = segments.variable, segments.distribution
    finite = np.isfinite(segments.height)
    lowest, highest = np.full((2, variable[-1] + 1), [[np.inf], [-np.inf]])
    np.minimum.at(lowest, variable, np.where(finite, segments.height, np.inf).min(axis=0))
    np.maximum.at(highest, variable, np.where(finite, segments.height, -np.inf).max(axis=0))
    # Uneven margins keep the levels tried from landing exactly on a flat density.
    lowest, highest = np.maximum(lowest, highest - 2000) - 1, highest + np.pi

    large = _Region(distribution, segments.x[[0, -1]], np.ones(len(variable), bool))
    small = _Region(
        distribution, np.array([segments.peak, segments.peak]), np.zeros(len(variable), bool)
    )
    for _ in range(45):
        level = (lowest + highest) / 2
        trial = _Region(distribution, *_crossings(segments, level[variable]))
        enough = trial.mass(variable) >= width * (1 - 1e-13)
        lowest, highest = np.where(enough, level, lowest), np.where(enough, highest, level)
        large.update(trial, enough[variable])
        small.update(trial, ~enough[variable])
        spread = large.mass(variable) - small.mass(variable)
        if distribution.discrete:
            settled = large.count(variable) - small.count(variable) <= 1
        else:
            settled = spread < 1e-4 * min(width, 1 - width)
        if np.all(settled | (highest - lowest < 1e-10)):
            break

    share = np.clip(np.nan_to_num((width - small.mass(variable)) / spread), 0, 1)[variable]
    between = distribution.quantile(small.below + share * (large.below - small.below))
    ends = np.clip(between, np.minimum(small.ends, large.ends), np.maximum(small.ends, large.ends))
    if distribution.discrete:
        ends = _without_spare_ties(segments, ends, large.present, small, width)
    keep = large.present & (ends[0] <= ends[1])
    return _joined(variable[keep], ends[0, keep], ends[1, keep], float(distribution.discrete))


class _Region:
    """An interval on each segment where `present`, and the probability below each of its ends."""

    def __init__(self, distribution: Distribution, ends: Array, present: Array) -> None:
        self.ends, self.present = ends, present
        below = distribution.cdf(ends - np.array([[distribution.discrete], [0]]))
        self.below = np.where(present, below, below.mean(axis=0))

    def mass(self, variable: Array) -> Array:
        return np.bincount(variable, self.below[1] - self.below[0])

    def count(self, variable: Array) -> Array:
        return np.bincount(variable, (self.ends[1] - self.ends[0] + 1) * self.present)

    def update(self, other: "_Region", where: Array) -> None:
        self.ends = np.where(where, other.ends, self.ends)
        self.below = np.where(where, other.below, self.below)
        self.present = np.where(where, other.present, self.present)


def _crossings(segments: Segments, level: Array) -> tuple[Array, Array]:
    """Where each segment rises and falls through its level, and whether it reaches it."""
    above = segments.height >= level
    present, last = above.any(axis=0), len(above) - 1
    columns = np.arange(len(level))
    rows = np.array([above.argmax(axis=0), last - above[::-1].argmax(axis=0)])
    ends = np.where(present, segments.x[rows, columns], segments.peak)
    outside = segments.x[np.clip(rows + np.array([[-1], [1]]), 0, last), columns]
    side, segment = np.nonzero(present & (outside != ends))
    if not len(segment):
        return ends, present
    # Mirrored, a falling side is a rising one.
    sign = 1.0 - 2 * side
    low, high = sign * outside[side, segment], sign * ends[side, segment]

    def excess(x: Array, index: Array) -> Array:
        some = take(segments.distribution, segment[index])
        height = some.log_density(sign[index] * x)
        return np.where(np.isnan(height), -np.inf, height) - level[segment[index]]

    def with_slope(x: Array, index: Array) -> tuple[Array, Array]:
        step = 1e-4 * np.minimum(x - low[index], high[index] - x)
        here, ahead = excess(np.array([x, x + step]), index)
        return here, (ahead - here) / step

    if segments.distribution.discrete:
        found = least_whole(excess, (low + high) / 2, low + 1, high)
    else:
        found = solve_increasing(with_slope, (low + high) / 2, low, high)
    ends[side, segment] = sign * found + 0.0
    return ends, present


def _without_spare_ties(
    segments: Segments, ends: Array, present: Array, small: _Region, width: float
) -> Array:
    """Of equally probable end values, leave out those that the width can do without."""
    variable, distribution = segments.variable, segments.distribution
    spare = _Region(distribution, ends, present).mass(variable) - width * (1 - 1e-13)
    optional = present & ((ends != small.ends) | ~small.present)
    optional[0] &= ends[0] < ends[1]
    probability = distribution.density(ends)
    for side, segment in zip(*np.nonzero(optional & (probability <= spare[variable])), strict=True):
        if probability[side, segment] <= spare[variable[segment]]:
            spare[variable[segment]] -= probability[side, segment]
            ends[side, segment] += 1 - 2 * side
    return ends


def _joined(variable: Array, lower: Array, upper: Array, gap: float) -> tuple[Array, Array, Array]:
    """Pieces that touch across a valley become one."""
    apart = (variable[1:] != variable[:-1]) | (lower[1:] > upper[:-1] + gap)
    first, last = np.r_[True, apart], np.r_[apart, True]
    return variable[first], lower[first], upper[last]
