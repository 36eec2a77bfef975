"""A distribution cut to a range."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, Parameter, Parametric, floats
from plainbayes.maths.distributions.numerical import (
    log_mass,
    missing_mean,
    missing_sd,
    quantile_moments,
    search_quantile,
)


@dataclass(frozen=True, eq=False)
class Truncated(Parametric):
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

    def _log_density(self, x: Array) -> Array:
        inside = self.base.log_density(x) - self._log_mass
        return np.where((x < self.lower) | (x > self.upper), -np.inf, inside)

    def _cdf(self, x: Array, upper: bool) -> Array:
        lowest, highest = self.support()
        x = np.clip(x, lowest, highest)
        mass = log_mass(self.base, x, highest) if upper else log_mass(self.base, lowest, x)
        return np.minimum(np.exp(mass - self._log_mass), 1)

    def _quantile(self, q: Array, upper: bool) -> Array:
        start = self._guess(1 - q, q) if upper else self._guess(q, 1 - q)
        return search_quantile(self, q, upper, start)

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
