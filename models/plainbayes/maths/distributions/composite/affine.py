"""A distribution rescaled and shifted."""

from dataclasses import dataclass

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, Parameter, Parametric
from plainbayes.maths.distributions.numerical import TIE
from plainbayes.maths.special import quiet


@dataclass(frozen=True, eq=False)
class Affine(Parametric):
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

    def _back(self, x: Array) -> Array:
        y = (x - self.shift) / self.scale
        # Rounding must not move the image of a whole number, or of an end, off that value.
        for exact in (*self.base.support(), *([np.rint(y)] if self.discrete else [])):
            slack = 4e-16 * self.discrete * (np.abs(self.scale * exact) + np.abs(self.shift))
            y = np.where(np.isfinite(exact) & (np.abs(self._forward(exact) - x) <= slack), exact, y)
        return y

    def support(self) -> tuple[Array, Array]:
        first, second = (self._forward(end) for end in self.base.support())
        return np.minimum(first, second), np.maximum(first, second)

    def _log_density(self, x: Array) -> Array:
        stretch = 0.0 if self.discrete else np.log(np.abs(self.scale))
        return self.base.log_density(self._back(x)) - stretch

    def _cdf(self, x: Array, upper: bool) -> Array:
        y = self._back(x)
        tail = self.base.tail(y, upper)
        if np.all(self.scale > 0):
            return tail
        return np.where(self.scale > 0, tail, self._mirrored_tail(y, upper))

    def _mirrored_tail(self, y: Array, upper: bool) -> Array:
        """P(X < y) if `upper`, else P(X ≥ y)."""
        base = self.base
        if base.whole_numbers:
            return base.tail(np.ceil(y) - 1, not upper)
        atom = base.density(y) if self.discrete else 0.0
        return np.maximum(base.cdf(y) - atom, 0) if upper else np.minimum(base.sf(y) + atom, 1)

    def _quantile(self, q: Array, upper: bool) -> Array:
        y = self.base.tail_quantile(q, upper)
        if np.all(self.scale > 0):
            return self._forward(y)
        # Mirrored, a discrete quantile has to break ties the other way.
        past_tie = self.discrete * 4 * TIE * np.minimum(q, 1 - q)
        mirrored = self.base.tail_quantile(q + past_tie if upper else q - past_tie, not upper)
        return self._forward(np.where(self.scale > 0, y, mirrored))

    def mean(self) -> Array:
        return self._forward(self.base.mean())

    def sd(self) -> Array:
        return self._full(np.abs(self.scale) * self.base.sd())
