"""The map between a parameter's range and the whole real line."""

from dataclasses import dataclass
from math import inf, isfinite

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plainbayes.maths.arrays import Array
from plainbayes.maths.special import quiet


@dataclass(frozen=True)
class Bounds:
    """A range. One finite end is removed by a logarithm, two by a logit, as in PyMC."""

    lower: float = -inf
    upper: float = inf

    def __and__(self, other: "Bounds") -> "Bounds":
        return Bounds(max(self.lower, other.lower), min(self.upper, other.upper))

    def __str__(self) -> str:
        return f"{self.lower:g} to {self.upper:g}"

    @property
    def finite(self) -> tuple[bool, bool]:
        return isfinite(self.lower), isfinite(self.upper)

    @quiet
    def constrain(self, free: ArrayLike) -> Array:
        free = np.asarray(free, dtype=float)
        match self.finite:
            case True, True:
                step = (self.upper - self.lower) * special.expit(-np.abs(free))
                return np.where(free < 0, self.lower + step, self.upper - step)
            case True, False:
                return self.lower + np.exp(free)
            case False, True:
                return self.upper - np.exp(free)
        return free

    @quiet
    def unconstrain(self, value: ArrayLike) -> Array:
        value = np.asarray(value, dtype=float)
        match self.finite:
            case True, True:
                return np.log(value - self.lower) - np.log(self.upper - value)
            case True, False:
                return np.log(value - self.lower)
            case False, True:
                return np.log(self.upper - value)
        return value

    def log_jacobian(self, free: ArrayLike) -> Array:
        """log |d constrain / d free|."""
        free = np.asarray(free, dtype=float)
        if all(self.finite):
            width = np.log(self.upper - self.lower)
            return width + special.log_expit(free) + special.log_expit(-free)
        return free if any(self.finite) else np.zeros_like(free)


REAL = Bounds()
POSITIVE = Bounds(0.0)
UNIT = Bounds(0.0, 1.0)
