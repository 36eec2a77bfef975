"""Fill a fine grid from a coarse one, where each value is dear and the function is smooth.

With many rows behind it, a log density is close to a polynomial of low degree: its peak is narrow,
and its terms of degree k shrink as rows^(1 − k/2). So a few Chebyshev points an axis determine it.
"""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from numpy.polynomial import chebyshev

from plainbayes.maths.arrays import Array

TOLERANCE = 1e-6
FIRST_COUNT = 8
LARGEST = 1e100  # a series of larger values can overflow


def on_grid(function: Callable[[Sequence[Array]], Array], lines: Sequence[Array]) -> Array:
    """`function(lines)`, a value for each combination of the lines' points, to within TOLERANCE.

    Each axis gets more Chebyshev points until its last two coefficients are negligible. One that
    would need too many is evaluated at its own points.

    >>> lines = np.linspace(0, 1, 500), np.linspace(-1, 2, 400)
    >>> found = on_grid(lambda xy: np.add.outer(np.exp(xy[0]), np.abs(xy[1])), lines)
    >>> bool(abs(found - np.add.outer(np.exp(lines[0]), np.abs(lines[1]))).max() < TOLERANCE)
    True
    """
    counts, spent = [FIRST_COUNT] * len(lines), 0
    while True:
        coarse = [k for k, line in enumerate(lines) if 1.25 * counts[k] <= len(line)]
        points = [_spread(x, counts[k]) if k in coarse else x for k, x in enumerate(lines)]
        spent += prod(map(len, points))
        if spent > prod(map(len, lines)) / 2 or not abs(values := function(points)).max() < LARGEST:
            return function(lines)
        needed = {k: _needed(_series(values, k)) for k in coarse}
        if all(needed[k] == counts[k] for k in coarse):
            break
        counts = [needed.get(k, count) for k, count in enumerate(counts)]
    for k in coarse:
        low, high = lines[k].min(), lines[k].max()
        basis = chebyshev.chebvander((2 * lines[k] - low - high) / (high - low), counts[k] - 1)
        values = np.moveaxis(np.tensordot(basis, _series(values, k), 1), 0, k)
    return values


def _spread(line: Array, count: int) -> Array:
    return line.min() + np.ptp(line) * (chebyshev.chebpts2(count) + 1) / 2


def _series(values: Array, axis: int) -> Array:
    """Chebyshev coefficients along an axis, which comes first in the result."""
    count = values.shape[axis]
    inverse = np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts2(count), count - 1))
    return np.tensordot(inverse, values, (1, axis))


def _needed(series: Array) -> int:
    """How many points would do, if the coefficients go on falling as they have."""
    sizes = np.abs(series).reshape(len(series), -1).max(axis=1)
    earlier, last = sizes[-4:-2].max(), sizes[-2:].max()
    if last <= TOLERANCE:
        return len(series)
    fall = np.log(max(earlier / last, 1.01)) / 2
    return len(series) + int(np.ceil(np.log(last / TOLERANCE) / fall))
