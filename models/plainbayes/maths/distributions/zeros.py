"""A distribution with zeros from a process of their own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, Parameter, Parametric, floats
from plainbayes.maths.distributions.numerical import TIE
from plainbayes.maths.special import log_complement, quiet


@dataclass(frozen=True, eq=False)
class ZeroInflated(Parametric):
    """0 with probability `zero`, and otherwise from `base`, which may give 0 too.

    Where `base` is continuous, the density at 0 is the probability of 0.

    >>> from plainbayes.maths.distributions.counts import Poisson
    >>> print(ZeroInflated(Poisson(4.0), 0.25).mean(), Hurdle(Poisson(4.0), 0.25).density(0))
    3.0 0.25
    """

    base: Distribution
    zero: Parameter

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    @property
    def whole_numbers(self) -> bool:
        return self.base.whole_numbers

    def support(self) -> tuple[Array, Array]:
        return self._full(0.0), self._full(self.base.support()[1])

    @cached_property
    def _log_zero_of_base(self) -> Array:
        return self.base.log_density(0.0) if self.discrete else floats(-np.inf)

    @cached_property
    @quiet
    def _log_factor(self) -> Array:
        """What multiplies the probability of each value above 0."""
        return np.log1p(-self.zero)

    @property
    def _log_zero(self) -> Array:
        return np.logaddexp(np.log(self.zero), self._log_factor + self._log_zero_of_base)

    def _log_density(self, x: Array) -> Array:
        return np.where(x == 0, self._log_zero, self._log_factor + self.base.log_density(x))

    def _cdf(self, x: Array, upper: bool) -> Array:
        above = np.minimum(np.exp(self._log_factor) * self.base.sf(np.maximum(x, 0)), 1)
        return np.where(x < 0, upper, above if upper else 1 - above)

    def _quantile(self, q: Array, upper: bool) -> Array:
        above = (q if upper else 1 - q) / np.exp(self._log_factor)
        positive = above < -np.expm1(self._log_zero_of_base) * (1 - TIE)
        found = self.base.upper_quantile(np.where(positive, above, 0.5))
        return np.where(positive, np.maximum(found, self.discrete), 0.0)

    @quiet
    def mean(self) -> Array:
        return np.exp(self._log_factor) * self.base.mean()

    @quiet
    def sd(self) -> Array:
        factor = np.exp(self._log_factor)
        variance = factor * (self.base.sd() ** 2 + (1 - factor) * self.base.mean() ** 2)
        return np.sqrt(np.maximum(variance, 0))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        drawn = self._draw(n, rng)
        return np.where(rng.random(drawn.shape) < self.zero, 0.0, drawn)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        if self.base.shape != self.shape:
            return self.base.quantile(rng.random((n, *self.shape)))
        return self.base.sample(n, rng)


@dataclass(frozen=True, eq=False)
class Hurdle(ZeroInflated):
    """0 with probability `zero`, and otherwise from `base` given that it is above 0."""

    @cached_property
    @quiet
    def _log_factor(self) -> Array:
        return np.log1p(-self.zero) - log_complement(np.minimum(self._log_zero_of_base, -1e-300))

    @property
    def _log_zero(self) -> Array:
        return np.log(self.zero)

    @quiet
    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        """A count of 0 is drawn again from those above it, by adding up their probabilities."""
        drawn = super()._draw(n, rng)
        if not self.discrete or not (again := drawn == 0).any():
            return drawn
        assert isinstance(self.base, Parametric)
        base = self.base.at(again)
        above = rng.random(again.sum()) * -np.expm1(base.log_density(0.0))
        found, waiting = np.ones(len(above)), np.arange(len(above))
        for count in range(1, 9):
            above[waiting] -= base.take(waiting).density(count)
            waiting = waiting[above[waiting] > 0]
            found[waiting] += 1
        rest = base.take(waiting)
        found[waiting] = np.maximum(rest.upper_quantile(rng.random(len(waiting)) * rest.sf(8)), 9)
        drawn[again] = found
        return drawn
