"""Any smooth, monotone function of a continuous variable."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.numerical import missing_mean, missing_sd, quantile_moments
from plainbayes.maths.special import quiet

type Function = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Monotone(Distribution):
    """forward(X). `back` is its inverse, and `slope` its derivative.

    Moments of order `moments` and above do not exist.

    >>> from plainbayes.maths.distributions.continuous import Gamma
    >>> print(Monotone(Gamma(1, 1), np.log, np.exp, np.reciprocal).mean().round(4))
    -0.5772
    """

    base: Distribution
    forward: Function
    back: Function
    slope: Function
    moments: float | Array = inf

    @property
    def shape(self) -> tuple[int, ...]:
        return self.base.shape

    @cached_property
    @quiet
    def _falls(self) -> bool:
        first, last = (self.forward(end) for end in self.base.support())
        return bool(np.all(first > last))

    @quiet
    def support(self) -> tuple[Array, Array]:
        first, last = (self.forward(end) for end in self.base.support())
        return np.minimum(first, last), np.maximum(first, last)

    def _log_density(self, x: Array) -> Array:
        (lower, upper), y = self.support(), self.back(x)
        found = self.base.log_density(y) - np.log(np.abs(self.slope(y)))
        return np.where((x < lower) | (x > upper) | np.isnan(found), -inf, found)

    def _cdf(self, x: Array, upper: bool) -> Array:
        return self.base.tail(self.back(np.clip(x, *self.support())), upper != self._falls)

    def _quantile(self, q: Array, upper: bool) -> Array:
        return self.forward(self.base.tail_quantile(q, upper != self._falls))

    @cached_property
    @quiet
    def _mean_and_sd(self) -> tuple[Array, Array]:
        """Far quantiles round to an end of the support, where the function may be infinite."""
        lower, upper = self.base.support()
        inside = np.nextafter(lower, upper), np.nextafter(upper, lower)
        return quantile_moments(self.base, lambda y: self.forward(np.clip(y, *inside)), self.shape)

    def mean(self) -> Array:
        mean = self._mean_and_sd[0]
        return np.where(self.moments > 1, mean, missing_mean(self, mean))

    def sd(self) -> Array:
        sd = self._mean_and_sd[1]
        return np.where(self.moments > 2, sd, missing_sd(self, sd))

    def take(self, index: Array | slice) -> "Monotone":
        moments = np.broadcast_to(self.moments, self.shape)[index]
        return replace(self, base=self.base.take(index), moments=moments)
