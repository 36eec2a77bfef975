"""A distribution rescaled and shifted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, Fieldwise, Parameter, floats
from plainbayes.maths.distributions.numerical import (
    TIE,
)
from plainbayes.maths.special import quiet


@dataclass(frozen=True, eq=False)
class Affine(Fieldwise):
    """scale X + shift, for any scale but zero.

    >>> from plainbayes.maths.distributions.continuous import Gamma
    >>> print(Affine(Gamma(1, 1), -2, 10).mean())
    8.0
    """

    base: Distribution
    scale: Parameter
    shift: Parameter = 0.0

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    @quiet
    def _forward(self, y: Array) -> Array:
        return self.scale * y + self.shift

    @quiet
    def _back(self, x: ArrayLike) -> Array:
        y = (floats(x) - self.shift) / self.scale
        # Rounding must not move the image of a whole number, or of an end, off that value.
        for exact in (*self.base.support(), *([np.rint(y)] if self.discrete else [])):
            slack = 4e-16 * self.discrete * (np.abs(self.scale * exact) + np.abs(self.shift))
            y = np.where(np.isfinite(exact) & (np.abs(self._forward(exact) - x) <= slack), exact, y)
        return y

    def _by_sign(self, positive: Callable[[], Array], negative: Callable[[], Array]) -> Array:
        if np.all(self.scale > 0):
            return positive()
        return np.where(self.scale > 0, positive(), negative())

    def _atom(self, y: Array) -> Array | float:
        return self.base.density(y) if self.discrete else 0.0

    def _below(self, y: Array) -> Array:
        """P(X < y)."""
        if self.base.whole_numbers:
            return self.base.cdf(np.ceil(y) - 1)
        return np.maximum(self.base.cdf(y) - self._atom(y), 0)

    def _at_least(self, y: Array) -> Array:
        if self.base.whole_numbers:
            return self.base.sf(np.ceil(y) - 1)
        return np.minimum(self.base.sf(y) + self._atom(y), 1)

    def support(self) -> tuple[Array, Array]:
        first, second = (self._forward(end) for end in self.base.support())
        return np.minimum(first, second), np.maximum(first, second)

    def log_density(self, x: ArrayLike) -> Array:
        stretch = 0.0 if self.discrete else np.log(np.abs(self.scale))
        return self.base.log_density(self._back(x)) - stretch

    def cdf(self, x: ArrayLike) -> Array:
        y = self._back(x)
        return self._by_sign(lambda: self.base.cdf(y), lambda: self._at_least(y))

    def sf(self, x: ArrayLike) -> Array:
        y = self._back(x)
        return self._by_sign(lambda: self.base.sf(y), lambda: self._below(y))

    def _past_tie(self, q: ArrayLike, direction: int) -> Array:
        """Mirrored, a discrete quantile has to break ties the other way."""
        q = floats(q)
        return q + direction * self.discrete * 4 * TIE * np.minimum(q, 1 - q)

    def quantile(self, q: ArrayLike) -> Array:
        base, mirrored = self.base, self._past_tie(q, -1)
        return self._forward(
            self._by_sign(lambda: base.quantile(q), lambda: base.upper_quantile(mirrored))
        )

    def upper_quantile(self, q: ArrayLike) -> Array:
        base, mirrored = self.base, self._past_tie(q, 1)
        return self._forward(
            self._by_sign(lambda: base.upper_quantile(q), lambda: base.quantile(mirrored))
        )

    def mean(self) -> Array:
        return self._forward(self.base.mean())

    def sd(self) -> Array:
        return self._full(np.abs(self.scale) * self.base.sd())

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        if self.base.shape != self.shape:
            return super().sample(n, rng)
        return self._forward(self.base.sample(n, rng))
