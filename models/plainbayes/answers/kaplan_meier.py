"""The share that outlasts each time, from the data alone.

`limits` are those of `Censoring.limits`, and `count` says how many rows each stands for.
"""

from dataclasses import dataclass

import numpy as np

from plainbayes.maths.arrays import Array

MOST_ROUNDS = 5000


@dataclass(frozen=True)
class Steps:
    """The corners of a falling line, which ends with the follow-up."""

    name: str
    x: Array
    y: Array

    def at(self, time: Array | float) -> Array:
        """Just after any fall at that time. Past the follow-up it is NaN, unless none are left."""
        later = np.nextafter(time, np.inf)
        found = np.interp(later, self.x, self.y)
        return np.where((time <= self.x[-1]) | (found == 0), found, np.nan)


def last_seen(limits: Array) -> Array:
    """Each row's latest finite limit."""
    return np.where(np.isfinite(limits[:, 1]), limits[:, 1], limits[:, 0])


def at_risk(limits: Array, count: Array, times: Array) -> Array:
    """How many had entered before each time, and had not left before it."""

    def before(values: Array) -> Array:
        order = np.argsort(values)
        return np.r_[0, np.cumsum(count[order])][np.searchsorted(values[order], times)]

    return before(limits[:, 2]) - before(last_seen(limits))


def estimate(limits: Array, count: Array, start: float = 0.0) -> Steps | None:
    """Among those who reach `start`. None for truncation that neither estimate allows for.

    >>> from plainbayes.data.censoring import Censoring
    >>> import pandas as pd
    >>> rows = Censoring("died").limits(pd.DataFrame({"died": [1, 0, 1, 0]}), np.arange(1.0, 5))
    >>> estimate(rows, np.ones(4)).at(np.array([1, 3.5])).tolist()
    [0.75, 0.375]
    """
    low, high, floor, ceiling = limits.T
    if np.isfinite(ceiling).any():
        return None
    if ((low == high) | np.isinf(high)).all():
        return _kaplan_meier(limits, count, start)
    return None if (floor > 0).any() else _turnbull(limits, count)


def _kaplan_meier(limits: Array, count: Array, start: float) -> Steps:
    low, high, floor, _ = limits.T
    happened = (low == high) & (low > floor) & (low > (start or -np.inf))
    times, index = np.unique(low[happened], return_inverse=True)
    events = np.bincount(index, count[happened], len(times))
    left = np.cumprod(np.r_[1, 1 - events / at_risk(limits, count, times)])
    return Steps(
        "Kaplan–Meier", np.r_[start, times.repeat(2), max(low.max(), start)], left.repeat(2)
    )


def _turnbull(limits: Array, count: Array) -> Steps:
    """The maximum likelihood, by EM. A range is above its lower limit and at most its upper.

    All the probability lies where some range starts and, next of all the ends, some range stops.
    The data do not say where within those, so the line crosses each of them straight.
    """
    low, high = np.maximum(limits[:, 0], 0), limits[:, 1]
    low = np.where(low == high, np.nextafter(low, -np.inf), low)
    starts, stops = np.unique(low), np.unique(high)
    latest = starts[np.searchsorted(starts, stops) - 1]
    starts, firsts = np.unique(latest, return_index=True)
    stops, size = stops[firsts], len(starts)
    ranges = np.searchsorted(starts, low), np.searchsorted(stops, high, side="right")
    (first, after), index = np.unique(ranges, axis=1, return_inverse=True)
    share, mass = np.bincount(index.ravel(), count) / count.sum(), np.full(size, 1 / size)
    for _ in range(MOST_ROUNDS):
        below = np.r_[0, np.cumsum(mass)]
        pull = share / (below[after] - below[first])
        gain = np.cumsum(np.bincount(first, pull, size + 1) - np.bincount(after, pull, size + 1))
        mass = mass * gain[:-1]
        if gain.max() < 1 + 1e-5:  # which bounds what each row's log likelihood could still gain
            break
    left = np.maximum(1 - np.r_[0, np.cumsum(mass)], 0).round(12).repeat(2)
    x = np.r_[0, np.column_stack([starts, stops]).ravel(), last_seen(limits).max()]
    known = np.cumprod(np.isfinite(x)).astype(bool)
    return Steps("Turnbull", x[known], left[known])
