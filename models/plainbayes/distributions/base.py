"""What every distribution offers."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.numerics.arrays import Array


class Distribution(ABC):
    """A batch of one-dimensional distributions. Arguments broadcast against `shape`."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    def discrete(self) -> bool:
        """Whether single values have probability. `density` is then that probability."""
        return False

    @abstractmethod
    def support(self) -> tuple[Array, Array]: ...

    @abstractmethod
    def log_density(self, x: ArrayLike) -> Array: ...

    def density(self, x: ArrayLike) -> Array:
        return np.exp(self.log_density(x))

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Array:
        """P(X ≤ x)."""

    def sf(self, x: ArrayLike) -> Array:
        """P(X > x)."""
        return 1 - self.cdf(x)

    @abstractmethod
    def quantile(self, q: ArrayLike) -> Array: ...

    @abstractmethod
    def mean(self) -> Array:
        """inf or NaN where the mean does not exist."""

    @abstractmethod
    def sd(self) -> Array:
        """inf or NaN where the standard deviation does not exist."""

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, shaped (n, *shape)."""
        return self.quantile(rng.random((n, *self.shape)))

    @abstractmethod
    def take(self, index: Array | slice) -> "Distribution":
        """Some members of the batch, chosen along its last axis."""
