"""A density cut at its valleys into unimodal segments: each rises to one mode and falls."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import Distribution, take

# A dip of less than this in log density is taken for rounding or interpolation error.
SHALLOW = 1e-3
COARSE, FINE = 32, 1024
STEPS_PER_CELL = 4


@dataclass(frozen=True, eq=False)
class Segments:
    """Segments in order of variable and position. `distribution` has a variable for each segment.

    `x` and `height` tabulate each segment's log density in a column, with its ends and its peak.
    """

    variable: Array
    distribution: Distribution
    x: Array
    height: Array
    peak: Array


def unimodal_segments(distribution: Distribution) -> Iterator[tuple[Array, Segments]]:
    """Positions in the batch and their segments, a group of variables at a time.

    The search is on a grid of quantiles, which no peak with much probability can slip through.
    It is repeated on a finer one where there is a valley, or probability unaccounted for.
    """
    everyone = np.arange(prod(distribution.shape))
    for part in chunks(len(everyone), 16 * COARSE):
        variables = everyone[part]
        x, height, missed = _tabulate(take(distribution, variables), COARSE)
        simple = ~missed & (_depth(height).max(axis=0) <= SHALLOW)
        if simple.any():
            chosen = variables[simple]
            yield chosen, _segments(take(distribution, chosen), x[:, simple], height[:, simple])
        for piece in chunks(int(np.sum(~simple)), 16 * FINE):
            chosen = variables[~simple][piece]
            some = take(distribution, chosen)
            yield chosen, _segments(some, *_tabulate(some, FINE)[:2])


def valleys(height: Array, least_depth: float) -> list[int]:
    """Positions of the low points that have ground at least this much higher on both sides."""
    depth = _depth(height)
    if not depth.max() > least_depth:
        return []
    lowest = np.flatnonzero(depth == depth.max())
    at = int(lowest[len(lowest) // 2])
    later = [at + position for position in valleys(height[at:], least_depth)]
    return [*valleys(height[: at + 1], least_depth), at, *later]


def _depth(height: Array) -> Array:
    """How deep water would stand at each point."""
    height = np.clip(height, -1e6, 1e6)
    from_left, from_right = np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])
    return np.minimum(from_left, from_right[::-1]) - height


def _height(distribution: Distribution, x: Array) -> Array:
    height = distribution.log_density(x)
    return np.where(np.isnan(height), -np.inf, height)


def _tabulate(distribution: Distribution, cells: int) -> tuple[Array, Array, Array]:
    """Points, their log densities, and whether each variable hides a peak between the points."""
    tail = np.r_[0, 1e-14, 1e-9, 1e-6, np.array([0.004, 0.02, 0.08, 0.25, 0.5]) / cells]
    levels = np.r_[tail, np.arange(1, cells) / cells, 1 - tail[::-1]]
    nodes = np.sort(distribution.quantile(levels[:, None]), axis=0)
    nodes[[0, -1]] = np.where(np.isinf(nodes[[0, -1]]), nodes[[1, -2]], nodes[[0, -1]])
    nodes = np.clip(nodes, -1e300, 1e300)
    lengths = np.diff(nodes, axis=0)
    steps = np.arange(STEPS_PER_CELL)[:, None] / STEPS_PER_CELL
    x = np.vstack([*(nodes[:-1, None] + lengths[:, None] * steps), nodes[-1]])
    x = np.rint(x) if distribution.discrete else x
    height = _height(distribution, x)
    areas = (np.exp(height[1:]) + np.exp(height[:-1])) / 2 * np.diff(x, axis=0)
    found = areas.reshape(len(lengths), STEPS_PER_CELL, -1).sum(axis=1)
    expected = np.diff(levels)[:, None]
    # Between two quantiles of a count, the probability is known only to within one value's.
    share, least_length = (0.7, 4) if distribution.discrete else (0.95, 0)
    missed = (found < share * expected) & (expected > 1e-3) & (lengths > least_length)
    return x, height, missed.any(axis=0)


def _segments(distribution: Distribution, x: Array, height: Array) -> Segments:
    count = x.shape[1]
    dipping = np.flatnonzero(_depth(height).max(axis=0) > SHALLOW)
    dips = [(j, x[at, j]) for j in dipping for at in valleys(height[:, j], SHALLOW)]
    owner, bottom = np.array([j for j, _ in dips], dtype=int), np.array([at for _, at in dips])
    if dips:
        bottom = _extreme(take(distribution, owner), x[:, owner], bottom, -1)
    variable = np.sort(np.r_[np.arange(count), owner])
    left, right = x[0, variable], x[-1, variable]
    before_valley = np.flatnonzero(variable[1:] == variable[:-1])
    right[before_valley], left[before_valley + 1] = bottom, bottom + distribution.discrete

    each, x, height = take(distribution, variable), x[:, variable], height[:, variable]
    height = np.where(x < left, _height(each, left), height)
    height = np.where(x > right, _height(each, right), height)
    x = np.clip(x, left, right)
    # The middle of a flat top stands for its peak.
    on_top = np.cumsum(height >= height.max(axis=0) - 1e-12, axis=0)
    start = x[np.argmax(2 * on_top >= on_top[-1], axis=0), np.arange(len(variable))]
    peak = _extreme(each, x, start, 1)
    x, height = np.vstack([x, peak]), np.vstack([height, _height(each, peak)])
    order = np.argsort(x, axis=0, kind="stable")
    x, height = (np.take_along_axis(table, order, axis=0) for table in (x, height))
    return Segments(variable, each, x, height, peak)


def _extreme(distribution: Distribution, x: Array, start: Array, sign: int) -> Array:
    """The highest point (or with sign −1 the lowest) between the neighbours of `start` in x."""
    low = np.where(x < start, x, x[0]).max(axis=0)
    high = np.where(x > start, x, x[-1]).min(axis=0)
    columns = np.arange(len(start))
    best, first = start, sign * _height(distribution, start)
    record = first
    for _ in range(12):
        points = np.linspace(low, high, 9)
        points = np.rint(points) if distribution.discrete else points
        values = sign * _height(distribution, points)
        row = values.argmax(axis=0)
        best = np.where(values[row, columns] > record, points[row, columns], best)
        record = np.maximum(record, values[row, columns])
        step = (high - low) / 8
        low, high = np.maximum(low, best - step), np.minimum(high, best + step)
    return np.where(record > first + 1e-13, best, start)
