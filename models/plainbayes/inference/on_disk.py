"""Draws of very many groups, kept in a temporary file so that memory does not grow with them."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from plainbayes.errors import LimitError
from plainbayes.inference.deferred import Deferred
from plainbayes.maths.arrays import Array, chunks

MOST_IN_MEMORY = 25_000_000  # numbers


def room_for(draws: int, variables: int, dtype: DTypeLike = float) -> Array:
    """An array to be filled by slices, which is on disk if it is large."""
    if draws * variables <= MOST_IN_MEMORY:
        return np.empty((draws, variables), dtype)
    return OnDisk(draws, variables, dtype)  # type: ignore[return-value]


class OnDisk(Deferred):
    """
    >>> drawn = OnDisk(2, 3)
    >>> drawn[1:, :] = np.array([[4.0, 5, 6]])
    >>> drawn[:, [2, 0]].tolist()
    [[0.0, 0.0], [6.0, 4.0]]
    """

    def __init__(self, draws: int, variables: int, dtype: DTypeLike = float) -> None:
        self._columns_file = _ColumnsFile(draws, variables, dtype)
        super().__init__(self._columns_file.read, np.arange(draws), variables)

    def __setitem__(self, key: tuple[slice, slice], values: Array) -> None:
        draws, columns = key[0], np.arange(self.shape[1])[key[1]]
        for part in chunks(len(columns), len(self)):
            self._columns_file.mapped()[columns[part], draws] = values[:, part].T


class _ColumnsFile:
    """Each variable's draws lie together. A mapping is brief, since its pages count as memory."""

    def __init__(self, draws: int, variables: int, dtype: DTypeLike) -> None:
        self._shape, self._dtype = (variables, draws), dtype
        with needing_disk():
            self._file = temporary_file(self)
            # A full disk is an error here, where later it would end the process.
            for part in chunks(variables, draws):
                self._file.write(np.zeros((part.stop - part.start, draws), dtype).data)
            self._file.flush()

    def mapped(self) -> Array:
        return np.ndarray(self._shape, self._dtype, mmap.mmap(self._file.fileno(), 0))

    def read(self, draws: Array, columns: Array) -> Array:
        found = np.empty((len(columns), len(draws)))
        is_whole = np.array_equal(draws, np.arange(self._shape[1]))
        for part in chunks(len(columns), self._shape[1]):
            found[part] = self.mapped()[columns[part] if is_whole else np.ix_(columns[part], draws)]
        return found.T


def temporary_file(owner: object) -> IO[bytes]:
    """It goes when its owner does, or the process."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


@contextmanager
def needing_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LimitError(
            f"The draws of so many groups are kept in a temporary file, which could not be "
            f"written: {error.strerror}. Set TMPDIR to a folder with more room, or ask for fewer "
            f"draws."
        ) from error
