"""What every distribution offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import REAL, Bounds
from plainbayes.maths.special import quiet

# Given as a float or anything array-like, held as a float64 array.
type Parameter = Any


def floats(x: ArrayLike) -> Array:
    return np.asarray(x, dtype=np.float64)


class Distribution(ABC):
    """A batch of one-dimensional distributions. Arguments broadcast against `shape`.

    A subclass gives `_log_density`, `_cdf` and `_quantile`, or overrides the methods that call
    them. They are given float arrays, and run with NumPy's warnings off.
    """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    def discrete(self) -> bool:
        """Whether single values have probability. `density` is then that probability."""
        return False

    @property
    def whole_numbers(self) -> bool:
        """Whether every possible value is a whole number."""
        return False

    @property
    def bounds(self) -> Bounds:
        """A range that holds the support of every element."""
        return REAL

    def support(self) -> tuple[Array, Array]:
        return self._full(self.bounds.lower), self._full(self.bounds.upper)

    @quiet
    def log_density(self, x: ArrayLike) -> Array:
        return self._log_density(floats(x))

    def density(self, x: ArrayLike) -> Array:
        return np.exp(self.log_density(x))

    @quiet
    def cdf(self, x: ArrayLike) -> Array:
        """P(X ≤ x)."""
        return self._cdf(floats(x), upper=False)

    @quiet
    def sf(self, x: ArrayLike) -> Array:
        """P(X > x)."""
        return self._cdf(floats(x), upper=True)

    @quiet
    def quantile(self, q: ArrayLike) -> Array:
        return self._quantile(floats(q), upper=False)

    @quiet
    def upper_quantile(self, q: ArrayLike) -> Array:
        """`quantile(1 − q)`. Closed forms keep their accuracy where 1 − q rounds to 1."""
        return self._quantile(floats(q), upper=True)

    def tail(self, x: ArrayLike, upper: bool) -> Array:
        return self.sf(x) if upper else self.cdf(x)

    @quiet
    def log_tail(self, x: ArrayLike, upper: bool) -> Array:
        """The logarithm of `tail`. Closed forms stay finite where the tail itself underflows."""
        return self._log_tail(floats(x), upper)

    def tail_quantile(self, q: ArrayLike, upper: bool) -> Array:
        return self.upper_quantile(q) if upper else self.quantile(q)

    @abstractmethod
    def mean(self) -> Array:
        """inf or NaN where the mean does not exist."""

    @abstractmethod
    def sd(self) -> Array:
        """inf or NaN where the standard deviation does not exist."""

    def digest(self, levels: Array) -> Array:
        """For a flat batch, a row each for the means, the sds and the quantiles at each level."""
        found = [self.mean(), self.sd(), *(self.quantile(levels[:, None]) if len(levels) else ())]
        return np.array([np.broadcast_to(row, self.shape or 1) for row in found])

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, shaped (n, *shape)."""
        return self.quantile(rng.random((n, *self.shape)))

    @abstractmethod
    def take(self, index: Array | slice) -> "Distribution":
        """Some elements of the batch, chosen along its last axis."""

    def pieces(self) -> Iterator["Distribution"]:
        """The batch in consecutive parts, so that simulated draws are made only once."""
        yield self

    def piecewise[Result](self, function: Callable[["Distribution"], Result]) -> list[Result]:
        """The function of each of `pieces`, several at a time."""
        return [function(self)]

    def _log_density(self, x: Array) -> Array:
        raise NotImplementedError

    def _cdf(self, x: Array, upper: bool) -> Array:
        raise NotImplementedError

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return np.log(self.tail(x, upper))

    def _quantile(self, q: Array, upper: bool) -> Array:
        raise NotImplementedError

    def _full(self, values: ArrayLike) -> Array:
        """Values spread over the batch."""
        return floats(values) + np.zeros(self.shape)


def level_below(q: Array, upper: bool) -> Array:
    """The probability below a quantile that has q in one tail. It is 1 only if that is exact."""
    return 1 - np.where(q > 0, np.maximum(q, 2.0**-53), q) if upper else q


def take(distribution: Distribution, index: Array) -> Distribution:
    """Some elements of a batch. A lone distribution broadcasts to any of them as it is."""
    return distribution.take(index) if distribution.shape else distribution


@dataclass(frozen=True, eq=False)
class Parametric(Distribution):
    """A distribution whose fields, arrays or other distributions, broadcast to its shape.

    The fields keep their own shapes, so terms that involve only small ones stay cheap.
    """

    def __post_init__(self) -> None:
        for name, value in self._batched().items():
            if not isinstance(value, Distribution):
                object.__setattr__(self, name, floats(value))

    def _batched(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(value.shape for value in self._batched().values()))

    def at(self, chosen: Array) -> Self:
        """The elements where an array of flags is true, once the batch is spread to its shape."""
        taken = {k: np.broadcast_to(v, chosen.shape)[chosen] for k, v in self._batched().items()}
        return replace(self, **taken)

    def take(self, index: Array | slice) -> Self:
        batched = self._batched()
        varying = {k: v for k, v in batched.items() if v.shape[-1:] not in ((), (1,))}
        if not varying:
            # One field has to carry the new length, and an array does so most cheaply.
            name, value = list(batched.items())[-1]
            varying = {name: value if isinstance(value, Distribution) else np.atleast_1d(value)}
        taken: dict[str, Any] = {
            name: value.take(index) if isinstance(value, Distribution) else value[..., index]
            for name, value in varying.items()
        }
        return replace(self, **taken)


@dataclass(frozen=True, eq=False)
class Several(Distribution):
    """A distribution with any number of `parameters`, which broadcast to its shape."""

    parameters: tuple[Array, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*map(np.shape, self.parameters))

    def take(self, index: Array | slice) -> Self:
        first, *others = map(np.atleast_1d, self.parameters)
        first = np.broadcast_to(first, (*first.shape[:-1], *(self.shape[-1:] or (1,))))
        taken = (one if one.shape[-1] == 1 else one[..., index] for one in others)
        return replace(self, parameters=(first[..., index], *taken))
