"""A distribution cut to a range."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, Fieldwise, Parameter, floats
from plainbayes.maths.distributions.numerical import (
    log_mass,
    missing_mean,
    missing_sd,
    quantile_moments,
    search_quantile,
)
from plainbayes.maths.special import quiet


@dataclass(frozen=True, eq=False)
class Truncated(Fieldwise):
    """A continuous X given that lower ≤ X ≤ upper.

    >>> from plainbayes.maths.distributions.continuous import StudentT
    >>> print(Truncated(StudentT(1, 0, 1), 0, np.inf).quantile(0.5).round(9))
    1.0
    """

    base: Distribution
    lower: Parameter
    upper: Parameter

    def __post_init__(self) -> None:
        super().__post_init__()
        lower, upper = self.support()
        if self.base.discrete or np.any(lower >= upper):
            raise InputError(
                f"{self.base} has no density between {self.lower} and {self.upper}. "
                "Choose a continuous distribution that covers some of that range."
            )

    def support(self) -> tuple[Array, Array]:
        lower, upper = self.base.support()
        return self._full(np.maximum(lower, self.lower)), self._full(np.minimum(upper, self.upper))

    @cached_property
    def _log_mass(self) -> Array:
        return log_mass(self.base, *self.support())

    def log_density(self, x: ArrayLike) -> Array:
        x = floats(x)
        inside = self.base.log_density(x) - self._log_mass
        return np.where((x < self.lower) | (x > self.upper), -np.inf, inside)

    def cdf(self, x: ArrayLike) -> Array:
        lower, upper = self.support()
        return self._share(lower, np.clip(floats(x), lower, upper))

    def sf(self, x: ArrayLike) -> Array:
        lower, upper = self.support()
        return self._share(np.clip(floats(x), lower, upper), upper)

    @quiet
    def _share(self, lower: Array, upper: Array) -> Array:
        return np.minimum(np.exp(log_mass(self.base, lower, upper) - self._log_mass), 1)

    def quantile(self, q: ArrayLike) -> Array:
        q = floats(q)
        return search_quantile(self, q, False, self._guess(q, 1 - q))

    def upper_quantile(self, q: ArrayLike) -> Array:
        q = floats(q)
        return search_quantile(self, q, True, self._guess(1 - q, q))

    @quiet
    def _guess(self, below: Array, above: Array) -> Array:
        """The quantile by way of the base's, which is exact unless its tails lose the range."""
        (lower, upper), mass = self.support(), np.exp(self._log_mass)
        left, right = self.base.cdf(lower) + below * mass, self.base.sf(upper) + above * mass
        guess = np.where(left < right, self.base.quantile(left), self.base.upper_quantile(right))
        # Otherwise: an exponential density falling from the higher end.
        at_lower, at_upper = self.density(lower), self.density(upper)
        falling = np.where(
            at_lower > at_upper, lower - np.log(above) / at_lower, upper + np.log(below) / at_upper
        )
        return np.where((guess > lower) & (guess < upper), guess, falling)

    @cached_property
    def _mean_and_sd(self) -> tuple[Array, Array]:
        return quantile_moments(self, floats, self.shape)

    def mean(self) -> Array:
        mean = self._mean_and_sd[0]
        return np.where(np.isfinite(self.base.mean()), mean, missing_mean(self, mean))

    def sd(self) -> Array:
        sd = self._mean_and_sd[1]
        return np.where(np.isfinite(self.base.sd()), sd, missing_sd(self, sd))
