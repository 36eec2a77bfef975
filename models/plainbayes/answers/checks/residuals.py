"""Randomised quantile residuals, which are standard Normal under any true model.

A row's residual is Φ⁻¹(u), where u is uniform between the probabilities below and up to what was
seen: a value, or a censored range. Under truncation they are shares of what could have been seen.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.censored import half_open
from plainbayes.modelling.structure import Structure

TINY = 1e-300


class Seen(NamedTuple):
    """Each outcome is in (low, high], or is that value. It could be seen in (floor, ceiling]."""

    low: Array
    high: Array
    floor: Array
    ceiling: Array

    @classmethod
    def of(cls, structure: Structure, frame: pd.DataFrame) -> "Seen":
        outcome = frame[structure.response.outcome].to_numpy(float)
        family, size = structure.family, structure.response.sizes(frame)
        if censoring := structure.observations.columns.censoring:
            low, high, floor, ceiling = censoring.limits(frame, outcome).T
        else:
            low, high, floor, ceiling = np.broadcast_arrays(outcome, outcome, -np.inf, np.inf)
        return cls(*half_open(family, low, high, size), *half_open(family, floor, ceiling, size))

    def take(self, rows: Array) -> "Seen":
        return Seen(*(end[rows] for end in self))

    def untied(self, step: float) -> "Seen":
        """With each exact time as the range that rounds to it. The first step reaches back to 0."""
        if not step:
            return self
        half = np.where(self.low == self.high, step / 2, 0)
        low = np.where((half > 0) & (self.low < 1.01 * step), -np.inf, self.low - half)
        high = np.minimum(self.high + half, self.ceiling)
        return self._replace(low=np.maximum(low, self.floor), high=high)


def quantile_residuals(outcome: Distribution, seen: Seen, place: Array | float) -> Array:
    """`place` is from 0 to 1, within each row's range. Both tails keep their precision."""
    floor, low, ceiling = (_tails(outcome, end) for end in (seen.floor, seen.low, seen.ceiling))
    high = low if np.array_equal(seen.low, seen.high) else _tails(outcome, seen.high)
    inside = _between(low, high)
    below = _between(floor, low) + place * inside
    above = _between(high, ceiling) + (1 - place) * inside
    nearer = np.minimum(below, above) / np.maximum(below + above, TINY)
    return np.where(below < above, 1, -1) * special.ndtri(np.maximum(nearer, TINY))


def at_level(outcome: Distribution, seen: Seen, level: float) -> Seen:
    """What would be seen, without censoring, if each row were at this quantile."""
    floor, ceiling = _tails(outcome, seen.floor), _tails(outcome, seen.ceiling)
    value = outcome.upper_quantile(ceiling[1] + (1 - level) * _between(floor, ceiling))
    low = value - 1 if outcome.whole_numbers else np.where(value == 0, -TINY, value)
    return seen._replace(low=low, high=value)


def _tails(outcome: Distribution, x: Array) -> tuple[Array, Array]:
    """The probabilities up to x and above it."""
    ends = 1.0 * (x > 0), 1.0 * (x < 0)
    if not (finite := np.isfinite(x)).any():
        return ends
    x = np.where(finite, x, x[finite][0])
    return np.where(finite, outcome.cdf(x), ends[0]), np.where(finite, outcome.sf(x), ends[1])


def _between(low: tuple[Array, Array], high: tuple[Array, Array]) -> Array:
    return np.maximum(np.where(low[0] < 0.5, high[0] - low[0], low[1] - high[1]), 0)
