"""One of a few categories, each of which stands as its score."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Several, floats
from plainbayes.maths.special import log_between, quiet


@dataclass(frozen=True, eq=False)
class Categories(Several):
    """`scores` are rising whole numbers."""

    scores: Array
    discrete = True
    whole_numbers = True

    @abstractmethod
    def _log_share(self, place: Array) -> Array:
        """Of the category at each position."""

    @property
    def bounds(self) -> Bounds:
        return Bounds(self.scores[0], self.scores[-1])

    @cached_property
    @quiet
    def shares(self) -> list[Array]:
        return [self._share(k) for k in range(len(self.scores))]

    def _share(self, place: int) -> Array:
        return np.exp(self._log_share(np.array(place)))

    @quiet
    def density(self, x: ArrayLike) -> Array:
        if np.ndim(x) == 0 and x in self.scores:
            return self._full(self._share(int(np.searchsorted(self.scores, floats(x)))))
        return super().density(x)

    def _log_density(self, x: Array) -> Array:
        place = np.minimum(np.searchsorted(self.scores, x), len(self.scores) - 1)
        return np.where(self.scores[place] == x, self._log_share(place), -np.inf)

    def _cdf(self, x: Array, upper: bool) -> Array:
        pairs = zip(self.scores, self.shares, strict=True)
        total = sum(share * ((score > x) == upper) for score, share in pairs)
        every = x < self.scores[0] if upper else x >= self.scores[-1]
        return np.where(every, 1.0, np.minimum(total, 1))

    def _quantile(self, q: Array, upper: bool) -> Array:
        below = 1 - q if upper else q
        return self.scores[sum(reached < below for reached in accumulate(self.shares[:-1]))]

    def mean(self) -> Array:
        return self._full(sum(map(np.multiply, self.scores, self.shares)))

    def sd(self) -> Array:
        mean, pairs = self.mean(), zip(self.scores, self.shares, strict=True)
        return np.sqrt(sum(share * (score - mean) ** 2 for score, share in pairs))


@dataclass(frozen=True, eq=False)
class Sequential(Categories):
    """Each parameter is the chance of a category, given that it is none of those before.

    >>> print(*np.round(Sequential((0.5, 0.25), np.arange(3)).shares, 6))
    0.5 0.125 0.375
    """

    def _log_share(self, place: Array) -> Array:
        total = floats(0)
        for k, chance in enumerate(self.parameters):
            total = total + np.where(place > k, np.log1p(-chance), 0)
            total = total + np.where(place == k, np.log(chance), 0)
        return total


@dataclass(frozen=True, eq=False)
class Multinomial(Categories):
    """The parameters are the log odds of each later category against the first."""

    @cached_property
    def _log_total(self) -> Array:
        top = reduce(np.maximum, self.parameters, floats(0))
        return top + np.log(np.exp(-top) + sum(np.exp(odds - top) for odds in self.parameters))

    def _log_share(self, place: Array) -> Array:
        chosen = (
            odds * (place == k) for k, odds in enumerate(self.parameters, 1) if (place == k).any()
        )
        return sum(chosen) - self._log_total


@dataclass(frozen=True, eq=False)
class Thresholds(Categories):
    """A hidden value, which is the first parameter plus noise, falls between two thresholds.

    The first threshold is 0, and the other parameters are the gaps to each next one. `below(x)`
    gives P(noise ≤ x), and `logs(x)` its logarithm and that of P(noise > x).
    """

    below: Callable[[Array], Array]
    logs: Callable[[Array], tuple[Array, Array]]

    def _share(self, place: int) -> Array:
        """A plain difference is far quicker than logarithms, and as good unless it is tiny."""
        location, *gaps = self.parameters
        thresholds = [*accumulate(gaps, initial=floats(0))]
        lower = self.below(thresholds[place - 1] - location) if place else 0.0
        upper = self.below(thresholds[place] - location) if place < len(thresholds) else 1.0
        found = np.array(self._full(upper - lower))
        if (tiny := found < 1e-5).any():
            few = tuple(np.broadcast_to(one, found.shape)[tiny] for one in self.parameters)
            found[tiny] = np.exp(replace(self, parameters=few)._log_share(np.array(place)))
        return found

    def _log_share(self, place: Array) -> Array:
        location, *gaps = self.parameters
        ends = []
        for threshold in (place - 1, place):
            at = sum((gap * (threshold > k) for k, gap in enumerate(gaps)), floats(0))
            at = np.where(threshold < 0, -np.inf, np.where(threshold > len(gaps), np.inf, at))
            ends.append(self.logs(at - location))
        return log_between(*ends)
