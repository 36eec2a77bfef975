"""Many roots of increasing functions at once.

`solve_increasing` and `least_whole` work only on those not yet found. They call
`function(x, index)`, where `index` says which elements `x` is for.
"""

from collections.abc import Callable

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.special import quiet

_LARGEST = np.finfo(float).max
# After this many rounds only halving is left, which always ends.
_PATIENCE = 60


@quiet
def solve_increasing(
    function: Callable[[Array, Array], tuple[Array, Array]],
    start: Array,
    lower: Array | float = -np.inf,
    upper: Array | float = np.inf,
    tolerance: float = 1e-5,
) -> Array:
    """Where increasing functions reach zero, by Newton steps kept inside a bracket.

    `function` returns values and slopes. A last step is taken from a value within `tolerance`
    of zero, which leaves an error near its square. With NaN slopes the search halves down to
    neighbouring floats and returns the upper one. A NaN value gives a NaN root.

    >>> targets = np.array([8.0, 1e30])
    >>> def log_cube(x, index):
    ...     return np.log(x**3 / targets[index]), 3 / x
    >>> solve_increasing(log_cube, np.ones(2), lower=0).round(3).tolist()
    [2.0, 10000000000.0]
    """
    x, lower, upper = (np.array(v, float) for v in np.broadcast_arrays(start, lower, upper))
    low, high = lower, upper
    x = np.where((x > low) & (x < high), x, _middle(low, high))
    roots, index = np.empty(x.size), np.arange(x.size)
    last_size, last_slope = np.full(x.size, np.inf), np.full(x.size, np.nan)
    rounds = 0
    while index.size:
        value, slope = function(x, index)
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        size = np.abs(value)
        newton = _step(x, -value / slope, lower, upper)
        settled = (size < tolerance) & (np.abs(slope / last_slope - 1) < 0.01)
        settled &= (newton >= low) & (newton <= high)
        close = (size < tolerance**2 / 100) & ~np.isnan(slope)
        collapsed = np.nextafter(low, np.inf) >= high
        roots[index] = np.select([np.isnan(value), settled, close], [np.nan, newton, x], high)
        newton = np.where(newton == x, np.nextafter(x, -value * np.inf), newton)
        useful = (newton > low) & (newton < high) & (size < 0.7 * last_size) & (rounds < _PATIENCE)
        x = np.where(useful, newton, _middle(low, high, by_rank=rounds % 3 == 2))
        last_size = np.where(useful, size, np.inf)
        keep = ~(settled | close | collapsed | np.isnan(value))
        index, x, low, high, lower, upper, last_size, last_slope = (
            v[keep] for v in (index, x, low, high, lower, upper, last_size, slope)
        )
        rounds += 1
    return roots


def refine_root(
    excess: Callable[[Array], tuple[Array, Array]], low: Array, high: Array, x: Array
) -> Array:
    """Newton's method for rising functions and their slopes, from `x` in a short, finite bracket.

    It ends when no step exceeds 1e-9. Keeping no account of which elements are found, it takes a
    third of the time of `solve_increasing` where the function is cheap and nearly straight.
    """
    moved = 2 * (high - low)
    for _ in range(100):
        value, slope = excess(x)
        low, high = np.where(value < 0, x, low), np.where(value > 0, x, high)
        step = np.where(value == 0, 0, value / slope)
        good = (x - step >= low) & (x - step <= high) & (np.abs(step) < 0.7 * moved + 1e-9)
        new = np.where(good, x - step, (low + high) / 2)
        moved, x = np.abs(new - x), new
        if not (moved > 1e-9).any():
            break
    return x


@quiet
def least_whole(
    function: Callable[[Array, Array], Array],
    start: Array,
    lower: Array | float = 0.0,
    upper: Array | float = np.inf,
    slope: Array | float = 1.0,
) -> Array:
    """The least whole numbers from `lower` at which increasing functions are not negative.

    The search is by secants, beginning with the guessed `slope`. It gives `upper` where no
    smaller number will do, and NaN where the function is NaN.

    >>> least_whole(lambda k, index: k**2 - np.array([49, 50])[index], np.ones(2)).tolist()
    [7.0, 8.0]
    """
    guess, low, high, slope = (
        np.array(v, float) for v in np.broadcast_arrays(start, lower - 1, upper, slope)
    )
    roots, index = high.copy(), np.arange(guess.size)
    guess = np.where(np.isfinite(guess), guess, low)
    last, last_value = np.full((2, guess.size), np.nan)
    rounds = 0
    while True:
        first = np.maximum(low + 1, np.nextafter(low, np.inf))
        keep = first < high
        index, guess, first, low, high, slope, last, last_value = (
            v[keep] for v in (index, guess, first, low, high, slope, last, last_value)
        )
        if not index.size:
            return roots
        k = np.clip(np.ceil(guess), first, np.minimum(high - 1, np.nextafter(high, -np.inf)))
        value = function(k, index)
        low, high = np.where(value < 0, k, low), np.where(value < 0, high, k)
        roots[index] = high = np.where(np.isnan(value), np.nan, high)
        if rounds:
            slope = (value - last_value) / (k - last)
        guess = k - value / slope
        useful = (guess > low - 1) & (guess < high + 1) & (rounds < 6 or rounds % 2 == 1)
        growth = 2.0 ** min(max(rounds - 4, 0) ** 2, 1000)
        outward = np.minimum(k + (np.abs(k) + 1) * growth, _LARGEST)
        halved = _middle(low + 1, high, by_rank=rounds % 4 == 2)
        guess = np.where(useful, guess, np.where(np.isinf(high), outward, halved))
        last, last_value = k, value
        rounds += 1


def _step(x: Array, change: Array, lower: Array, upper: Array) -> Array:
    """Move x on the log or logit scale of its range, so that no step leaves the range."""
    below, above = x - lower, upper - x
    near, far = np.minimum(below, above), np.maximum(below, above)
    away = np.where(below <= above, 1.0, -1.0)
    growth = np.expm1(np.clip(away * change * (1 / near + 1 / far), -30, 30))
    bent = away * near * growth / (1 + near / far * (1 + growth))
    return x + np.where(np.isinf(near), change, bent)


def _middle(low: Array, high: Array, by_rank: bool = False) -> Array:
    """The midpoint; by rank, or with an infinite end, the float with as many on either side."""
    low_rank, high_rank = (
        np.abs(end).view(np.int64) * np.where(end < 0, -1, 1) for end in (low, high)
    )
    rank = (low_rank >> 1) + (high_rank >> 1) + (low_rank & high_rank & 1)
    ranked = np.abs(rank).view(np.float64) * np.sign(rank)
    plain = low / 2 + high / 2
    return ranked if by_rank else np.where((plain > low) & (plain < high), plain, ranked)
