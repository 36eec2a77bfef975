"""Batches of distributions, one after another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution


@dataclass(frozen=True, eq=False)
class Stacked(Distribution):
    """Each of `parts` is a batch of one dimension.

    >>> from plainbayes.maths.distributions.continuous import Beta, Normal
    >>> Stacked((Beta([1, 3], 1), Normal([5], 1))).mean().tolist()
    [0.5, 0.75, 5.0]
    """

    parts: tuple[Distribution, ...]

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(part.shape[0] for part in self.parts)])

    @property
    def shape(self) -> tuple[int, ...]:
        return (int(self._starts[-1]),)

    @property
    def discrete(self) -> bool:
        return all(part.discrete for part in self.parts)

    @property
    def bounds(self) -> Bounds:
        ranges = [part.bounds for part in self.parts]
        return Bounds(min(one.lower for one in ranges), max(one.upper for one in ranges))

    def _each(self, x: Array, method: Callable[[Distribution, Array], Array]) -> Array:
        every = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))
        own = np.split(every, self._starts[1:-1], axis=-1) if x.ndim else [x] * len(self.parts)
        return np.concatenate(list(map(method, self.parts, own)), axis=-1)

    def support(self) -> tuple[Array, Array]:
        lower, upper = np.hstack([part.support() for part in self.parts])
        return lower, upper

    def _log_density(self, x: Array) -> Array:
        return self._each(x, lambda part, x: part.log_density(x))

    def _cdf(self, x: Array, upper: bool) -> Array:
        return self._each(x, lambda part, x: part.tail(x, upper))

    def _quantile(self, q: Array, upper: bool) -> Array:
        return self._each(q, lambda part, q: part.tail_quantile(q, upper))

    def mean(self) -> Array:
        return np.concatenate([part.mean() for part in self.parts])

    def sd(self) -> Array:
        return np.concatenate([part.sd() for part in self.parts])

    def runs(self, index: Array) -> Iterator[tuple[int, Array]]:
        """Some elements, as runs within one part: its number, and their positions in it."""
        owners = np.searchsorted(self._starts, index, side="right") - 1
        for owner, run in groupby(zip(owners.tolist(), index, strict=True), lambda pair: pair[0]):
            yield owner, np.array([place for _, place in run]) - self._starts[owner]

    def take(self, index: Array | slice) -> Distribution:
        runs = self.runs(np.arange(self.shape[0])[index])
        parts = tuple(self.parts[owner].take(places) for owner, places in runs)
        return parts[0] if len(parts) == 1 else Stacked(parts)

    def pieces(self) -> Iterator[Distribution]:
        return (piece for part in self.parts for piece in part.pieces())

    def piecewise[Result](self, function: Callable[[Distribution], Result]) -> list[Result]:
        return [found for part in self.parts for found in part.piecewise(function)]
