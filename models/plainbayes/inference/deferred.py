"""Draws of very many variables, each of which is made when it is read."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from plainbayes.inference.posterior import within_limit
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.threads import in_parallel
from plainbayes.progress import stage

MOST_KEPT = 10_000_000  # numbers; a larger array keeps none that it has made
_OVER_DRAWS = np.mean, np.median, np.std


class Deferred(NDArrayOperatorsMixin):
    """It stands for an array shaped (draws, variables), whose parts `make(draws, variables)` gives.

    Choosing some draws, adding variables with `numpy.hstack` and averaging over draws need
    little memory, and choosing variables makes only those. Anything else makes the whole array.

    >>> lazy = Deferred(np.add.outer, np.arange(1000), 10**9)
    >>> lazy[::500][:, [7, -1]]
    array([[7.00000000e+00, 9.99999999e+08],
           [5.07000000e+02, 1.00000050e+09]])
    """

    ndim = 2
    dtype = np.dtype(float)

    def __init__(self, make: Callable[[Array, Array], Array], draws: Array, width: int) -> None:
        self._make, self._draws = make, draws
        self.shape, self.size = (len(draws), width), len(draws) * width
        self._summaries: dict[tuple[Any, ...], Array] = {}

    def __len__(self) -> int:
        return len(self._draws)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple):
            if _is_line(key):
                return Deferred(self._make, self._draws[key], self.shape[1])
            key = (key, slice(None))
        if len(key) == 2 and _is_line(key[1]):
            if key[0] is ... or isinstance(key[0], slice):
                rows = self if key[0] is ... or key[0] == slice(None) else self[key[0]]
                return rows._read(key[1])
            if isinstance(key[0], int | np.integer):
                return self[[key[0]]]._read(key[1])[0]
        return np.asarray(self)[key]

    def _read(self, chosen: Any) -> Array:
        width = self.shape[1]
        if isinstance(chosen, slice):
            return self._columns(np.arange(*chosen.indices(width))).T
        chosen = np.asarray(chosen)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(int)
        if ((chosen < -width) | (chosen >= width)).any():
            raise IndexError(f"There are only {width:,} variables.")
        distinct, places = np.unique(chosen % width, return_inverse=True)
        return self._columns(distinct)[places].T

    def _columns(self, distinct: Array) -> Array:
        """Shaped (variables, draws)."""
        if self.size > MOST_KEPT:
            return self._made(distinct)
        kept, known = self._kept
        new = distinct[~known[distinct]]
        kept[new] = self._made(new)
        known[new] = True
        return kept[distinct]

    @cached_property
    def _kept(self) -> tuple[Array, Array]:
        return np.empty(self.shape[::-1]), np.zeros(self.shape[1], bool)

    def _made(self, columns: Array) -> Array:
        within_limit(len(self), len(columns))
        found = np.empty((len(columns), len(self)))

        def fill(part: slice) -> None:
            found[part] = self._make(self._draws, columns[part]).T

        in_parallel(fill, chunks(len(columns), 32 * len(self)))
        return found

    def mean(self, axis: int | None = None, **options: Any) -> Array:
        return np.mean(self, axis=axis, **options)

    def _over_draws(self, function: Callable[..., Array], options: Mapping[str, Any]) -> Array:
        """Kept, since it is small, and takes making every draw."""
        if (key := (function, *sorted(options.items()))) not in self._summaries:
            parts = map(self._read, chunks(self.shape[1], len(self)))
            self._summaries[key] = np.concatenate([function(x, **options) for x in parts], axis=-1)
        return self._summaries[key].copy()

    def _beside(self, more: Array) -> "Deferred":
        width = self.shape[1]

        def make(draws: Array, columns: Array) -> Array:
            found, own = np.empty((len(draws), len(columns))), columns < width
            source = self if np.array_equal(draws, np.arange(len(self))) else self[draws]
            found[:, own] = source[:, columns[own]]
            found[:, ~own] = more[np.ix_(draws, columns[~own] - width)]
            return found

        return Deferred(make, np.arange(len(self)), width + more.shape[1])

    @stage("drawing every group's effect")
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._read(slice(None)), dtype)

    def __array_ufunc__(self, function: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        return getattr(function, method)(*_whole(given), **options)

    def __array_function__(
        self, function: Any, types: Any, given: Iterable[Any], options: Mapping[str, Any]
    ) -> Any:
        if function is np.shape:
            return self.shape
        match given:
            case [Deferred()] if function in _OVER_DRAWS and options.get("axis") == 0:
                return self._over_draws(function, options)
            case [[Deferred() as first, np.ndarray(ndim=2) as more]] if function is np.hstack:
                return first._beside(more)
        return function(*_whole(given), **{name: _whole(x) for name, x in options.items()})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __reduce__(self) -> Any:
        return np.asarray, (np.asarray(self),)


def _is_line(key: Any) -> bool:
    return isinstance(key, slice) or np.ndim(key) == 1


def _whole(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return type(given)(map(_whole, given))
    return np.asarray(given) if isinstance(given, Deferred) else given
