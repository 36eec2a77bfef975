"""The pattern of a sparse LDLᵀ factorisation, worked out once for many factorisations.

An entry of the lower half has the key column × size + row, so sorted keys go column by column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.maths.arrays import Array


@dataclass(frozen=True)
class Pattern:
    """`keys` are sorted, and include the diagonal.

    Eliminating column j changes those later columns that come before `ends[j]`.
    """

    keys: Array
    ends: Array

    @property
    def size(self) -> int:
        return len(self.ends)

    @cached_property
    def rows(self) -> Array:
        return self.keys % self.size

    @cached_property
    def starts(self) -> Array:
        return np.searchsorted(self.keys, np.arange(self.size + 1) * self.size)

    @cached_property
    def reach(self) -> Array:
        """For each column, where its entries in those rows stop."""
        return np.searchsorted(self.keys, np.arange(self.size) * self.size + self.ends)

    @cached_property
    def work(self) -> int:
        """How many changes one factorisation makes."""
        below, passive = np.diff(self.starts) - 1, self.starts[1:] - self.reach
        return int((below * (below + 1) - passive * (passive + 1)).sum() // 2)

    def changed(self) -> Array:
        """The key of the entry that each change is made to, in their order."""
        leading = _ranges(self.starts[:-1] + 1, self.reach)
        ends = self.starts[1 + self.keys[leading] // self.size]
        columns = np.repeat(self.rows[leading], ends - leading)
        return columns * self.size + self.rows[_ranges(leading, ends)]

    def filled(self, most_work: float = np.inf) -> "Pattern | None":
        """With every entry that elimination makes; None if that is too much work."""
        pattern = self
        while pattern.work <= most_work:
            if len(keys := np.union1d(pattern.keys, pattern.changed())) == len(pattern.keys):
                return pattern
            pattern = Pattern(keys, self.ends)
        return None


def depths(keys: Array, size: int) -> Array:
    """In back substitution, the longest chain of later columns that each column depends on."""
    columns, rows = np.divmod(keys, size)
    columns, rows, found = columns[rows > columns], rows[rows > columns], np.zeros(size, int)
    while (short := found[columns] <= found[rows]).any():
        np.maximum.at(found, columns[short], found[rows[short]] + 1)
    return found


def _ranges(starts: Array, stops: Array) -> Array:
    """All the ranges, one after another."""
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
