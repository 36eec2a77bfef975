"""The difference, the ratio and the odds ratio of two independent variables."""

from functools import cached_property
from typing import Self

import numpy as np

from plainbayes.answers.pairs import Pair
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.continuous import Beta
from plainbayes.maths.distributions.numerical import quantile_moments
from plainbayes.maths.special import quiet


class Difference(Pair):
    """X − Y.

    >>> b_less_a = Difference.of(Beta([146], [2236]), Beta([121], [2281]))
    >>> b_less_a.sf(0).round(6)
    array([0.950345])
    """

    @classmethod
    def of(cls, first: Distribution, second: Distribution) -> Self:
        return super().of(*_away_from_one(first, second))

    def _compare(self, x: Array, y: Array) -> Array:
        return x - y

    def _partner(self, y: Array, v: Array) -> Array:
        return y + v

    def _origin(self, x: Array, v: Array) -> Array:
        return x - v

    def _slopes(self, y: Array, v: Array) -> tuple[float, float]:
        return 1.0, 1.0

    def _guess(self, x: Array, y: Array, far_x: Array, far_y: Array) -> Array:
        return x - y + _in_quadrature(far_x - x, y - far_y)

    @quiet
    def mean(self) -> Array:
        return self.first.mean() - self.second.mean()

    def sd(self) -> Array:
        return np.hypot(self.first.sd(), self.second.sd())


class Ratio(Pair):
    """X / Y. Its moments are those of X times those of 1 / Y."""

    def _compare(self, x: Array, y: Array) -> Array:
        return x / y

    def _partner(self, y: Array, v: Array) -> Array:
        return y * v

    def _origin(self, x: Array, v: Array) -> Array:
        return x / v

    def _slopes(self, y: Array, v: Array) -> tuple[Array, Array]:
        return y, np.abs(v)

    def _guess(self, x: Array, y: Array, far_x: Array, far_y: Array) -> Array:
        middle = self._compare(x, y)
        steps = (np.log(self._compare(*pair) / middle) for pair in ((far_x, y), (x, far_y)))
        guess = middle * np.exp(_in_quadrature(*steps))
        return np.where(np.isfinite(guess), guess, self._compare(far_x, y))

    @quiet
    def support(self) -> tuple[Array, Array]:
        signed = np.minimum(self.first.support()[0], self.second.support()[0]) < 0
        lowest, highest = super().support()
        return np.where(signed, -np.inf, lowest), np.where(signed, np.inf, highest)

    def _factors(self) -> tuple[Array, Array]:
        """The mean and sd of the numerator, and of one over the denominator."""
        below = quantile_moments(self.second, np.reciprocal, self.shape)
        above = np.stack([self.first.mean(), self.first.sd()])
        return above, _existing(below, order_at(self.second, 0))

    @cached_property
    @quiet
    def _mean_and_sd(self) -> tuple[Array, Array]:
        (x, x_sd), (y, y_sd) = self._factors()
        sd = np.hypot(np.hypot(x * y_sd, y * x_sd), x_sd * y_sd)
        signed = self.second.support()[0] < 0
        return np.where(signed, np.nan, x * y), np.where(signed | np.isnan(sd), np.inf, sd)

    def mean(self) -> Array:
        return self._mean_and_sd[0]

    def sd(self) -> Array:
        return self._mean_and_sd[1]


class OddsRatio(Ratio):
    """The odds of X over the odds of Y, for probabilities."""

    @classmethod
    def of(cls, first: Distribution, second: Distribution) -> Self:
        return super().of(*_away_from_one(first, second))

    def _compare(self, x: Array, y: Array) -> Array:
        return x * (1 - y) / (y * (1 - x))

    def _partner(self, y: Array, v: Array) -> Array:
        return v * y / (1 - y + v * y)

    def _origin(self, x: Array, v: Array) -> Array:
        return self._partner(x, 1 / v)

    def _slopes(self, y: Array, v: Array) -> tuple[Array, Array]:
        square = (1 - y + v * y) ** 2
        return y * (1 - y) / square, v / square

    def _factors(self) -> tuple[Array, Array]:
        x, y = self.first, self.second
        # A Beta's far quantiles round to 1, so the moments of its odds come from their formula.
        if isinstance(x, Beta):
            above = _odds_moments(x)
        else:
            above = quantile_moments(x, lambda p: p / (1 - p), self.shape)
        below = quantile_moments(y, lambda p: (1 - p) / p, self.shape)
        return _existing(above, order_at(x, 1)), _existing(below, order_at(y, 0))


@quiet
def order_at(distribution: Distribution, end: int) -> Array:
    """The order below which 1 / |X − end| has moments: a, where the density goes as gap^(a − 1)."""
    if isinstance(distribution, Beta):
        return distribution.b if end else distribution.a
    gaps = np.array([[2.0**-50], [2.0**-40]]) * (1 if end else distribution.quantile(0.5) * 1e-50)
    nearer, near = distribution.log_density(np.abs(end - gaps))
    # The slack keeps an order of exactly 1 or 2 from passing for a little more.
    return np.where(np.isneginf(nearer), np.inf, 0.99 + (near - nearer) / np.log(2.0**10))


def _away_from_one(first: Distribution, second: Distribution) -> tuple[Distribution, Distribution]:
    """Floats are sparse near 1. X − Y and the odds ratio are the same for 1 − Y against 1 − X."""
    if not (isinstance(first, Beta) and isinstance(second, Beta)):
        return first, second
    shapes = np.array(np.broadcast_arrays(first.a, first.b, second.a, second.b))
    a, b, c, d = np.where(first.mean() + second.mean() > 1, shapes[::-1], shapes)
    return Beta(a, b), Beta(c, d)


def _odds_moments(p: Beta) -> tuple[Array, Array]:
    mean = p.a / (p.b - 1)
    return mean, np.sqrt(mean * (1 + mean) / (p.b - 2))


def _existing(mean_and_sd: tuple[Array, Array], order: Array) -> Array:
    return np.where(order > np.array([[1], [2]]), mean_and_sd, np.inf)


def _in_quadrature(first: Array, second: Array) -> Array:
    return np.copysign(np.hypot(first, second), first + second)
