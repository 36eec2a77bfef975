"""The positions of a large run, written to disk as they come, where nutpie would hold them all."""

import ctypes
import threading
from typing import Any

import numpy as np

from plainbayes.inference.nuts.whitening import Whitened
from plainbayes.inference.on_disk import OnDisk, needing_disk, temporary_file
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.variables import Role

FEWEST_ON_DISK = 500  # groups of one term

_DOUBLES = ctypes.POINTER(ctypes.c_double)
_EXPAND = ctypes.CFUNCTYPE(
    ctypes.c_int64, ctypes.c_uint64, ctypes.c_uint64, _DOUBLES, _DOUBLES, ctypes.c_void_p
)


class Positions:
    """nutpie calls `address` with each position, and keeps only its number in the file."""

    def __init__(self, size: int) -> None:
        with needing_disk():
            self._file = temporary_file(self)
        self._size, self._count, self._lock = size, 0, threading.Lock()
        self._error: OSError | None = None
        self._callback = _EXPAND(self._append)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value

    def _append(self, size: int, _: int, position: Any, number: Any, __: int) -> int:
        with self._lock:
            try:
                self._file.write(ctypes.string_at(position, 8 * size))
            except OSError as error:
                self._error = error
                return 1
            number[0], self._count = self._count, self._count + 1
        return 0

    def __enter__(self) -> "Positions":
        return self

    def __exit__(self, *_: object) -> None:
        """The sampler knows only that a write failed, and not why."""
        with needing_disk():
            self._file.close()
            if self._error:
                raise self._error

    def read(self, numbers: Array) -> Array:
        rows = np.empty((len(numbers), self._size))
        with needing_disk():
            for row, number in zip(rows, numbers.ravel().astype(int).tolist(), strict=True):
                self._file.seek(number * row.nbytes)
                row[:] = np.frombuffer(self._file.read(row.nbytes))
        return rows

    def values(self, state: Whitened, numbers: Array) -> Values:
        """As `state.values` gives them, with the effects of many groups on disk."""
        variables, count = state.coordinates.structure.variables, len(numbers)
        effects = (one for one in variables if one.role is Role.EFFECT and one.shown)
        many = {one.name for one in effects if len(one) >= FEWEST_ON_DISK}
        found: dict[str, Any] = {}
        for part in chunks(count, self._size // 4):
            for name, some in state.values(self.read(numbers[part])).items():
                if name not in found:
                    shape = count, some.shape[1]
                    found[name] = OnDisk(*shape) if name in many else np.empty(shape)
                found[name][part, :] = some
        return found
