"""The groups of `by`, and the cells that each one has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.labels import factorize, locate
from plainbayes.maths.arrays import Array, Index

SEPARATOR = ", "


@dataclass(frozen=True, eq=False)
class Strata:
    """`index` is each cell's group. Cells are sorted by it. Without `columns` there is one group.

    Arrays have the cells, or the groups, along their last axis.
    """

    columns: tuple[str, ...]
    labels: tuple[str, ...]
    index: Array

    @classmethod
    def of(cls, cells: Cells, columns: tuple[str, ...] = ()) -> tuple["Strata", Cells]:
        """The groups, and the cells in their order."""
        if not columns:
            return cls.whole(len(cells)), cells
        index, labels = factorize(cells.keys, columns, SEPARATOR)
        order = np.argsort(index, kind="stable")
        return cls(columns, labels, index[order]), cells.take(order)

    @classmethod
    def whole(cls, cells: int) -> "Strata":
        return cls((), (), np.broadcast_to(0, cells))

    def __len__(self) -> int:
        return len(self.labels) or 1

    @property
    def name(self) -> str:
        return SEPARATOR.join(self.columns)

    @property
    def one_cell_each(self) -> bool:
        return len(self.index) == len(self)

    @cached_property
    def _starts(self) -> Array:
        return np.searchsorted(self.index, np.arange(len(self) + 1))

    def total(self, of_cells: Array) -> Array:
        """Each group's sum."""
        if len(self) == 1:
            return np.sum(of_cells, axis=-1, keepdims=True)
        if self.one_cell_each:
            return np.asarray(of_cells)
        return np.add.reduceat(of_cells, self._starts[:-1], axis=-1, dtype=float)

    def largest(self, of_cells: Array) -> Array:
        return np.maximum.reduceat(of_cells, self._starts[:-1], axis=-1)

    def spread(self, of_groups: Array) -> Array:
        """Each cell's own group's value, or one value for all."""
        return of_groups if self.one_cell_each else of_strata(of_groups, self.index)

    def take(self, groups: Index) -> tuple["Strata", Index]:
        """Some groups, which may repeat, and the positions of their cells."""
        if len(self) == 1 or isinstance(groups, slice):
            return self, slice(None)
        lengths = np.diff(self._starts)[groups]
        index = np.repeat(np.arange(len(groups)), lengths)
        within = np.arange(len(index)) - (np.cumsum(lengths) - lengths)[index]
        chosen = Strata(self.columns, ("",) * len(groups), index)
        return chosen, self._starts[groups][index] + within

    def locate(self, frame: pd.DataFrame) -> Array:
        """Each row's group. Those that are new are numbered on from the last."""
        if not self.columns:
            return np.zeros(len(frame), int)
        return locate(frame, self.columns, SEPARATOR, self.labels)


def of_strata(values: Array, groups: Index) -> Array:
    """The values of some groups. One value stands for all of them."""
    return values if np.shape(values)[-1:] in ((), (1,)) else values[..., groups]
