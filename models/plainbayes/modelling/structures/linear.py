"""A regression's linear predictor, and smaller forms of it that give the same likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.design import GroupMatrix
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structures.basis import compress

SPARSE = 12  # an entry that is looked up costs about as much as this many in a dense product


@dataclass(frozen=True)
class Linear:
    """Cells with their linear predictor: `columns @ free coefficients + offset + group effects`.

    `unmixing` turns the free coefficients into those of the `plain` columns, which are not centred.
    """

    cells: Cells
    plain: Array
    unmixing: Array
    offset: Array
    groups: list[GroupMatrix]

    @cached_property
    def columns(self) -> Array:
        return self.plain @ self.unmixing

    def sparse(self) -> tuple[Array, Array] | None:
        """The places and values of each row's non-zero entries, both shaped (most, cells).

        None unless they are few, as with a category of many levels, and centring can wait until
        after the product without losing digits.
        """
        counts = np.count_nonzero(self.plain, axis=1)
        if not self.unmixing.size or SPARSE * counts.max() >= self.unmixing.shape[1]:
            return None
        if (_largest(self.plain) @ np.abs(self.unmixing) > 1e5 * _largest(self.columns)).any():
            return None
        rows, columns = np.nonzero(self.plain)
        slots = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        places = np.zeros((counts.max(), len(counts)), np.int32)
        values = np.zeros(places.shape)
        places[slots, rows], values[slots, rows] = columns, self.plain[rows, columns]
        return places, values

    def rotated(self) -> "Linear":
        """Measurements with group terms, as one row for each effect in each set of alike rows.

        Rows are alike if they are in the same group of every term. A rotation of them leaves a
        Normal likelihood as it is, and Gram–Schmidt finds one that gathers the effects' columns
        into a few rows. What is left has no group effects, and is compressed all together.
        """
        if self.cells.kind != "moments" or not self.groups:
            return self
        labels = pd.DataFrame(dict(enumerate(group.index for group in self.groups)))
        sets = labels.groupby(list(labels)).ngroup().to_numpy()
        widths = [group.columns.shape[1] for group in self.groups]
        effects = np.hstack([group.columns for group in self.groups])
        if 2 * ((sets.max() + 1) * sum(widths) + self.columns.shape[1]) > len(sets):
            return self
        root = np.sqrt(self.cells.weight / self.cells.weight.sum())
        table = np.vstack([effects.T, self.columns.T, self.cells.mean - self.offset]) * root
        gathered = [_gather(table, k, sets) for k in range(sum(widths))]
        rest = compress(list(table[sum(widths) :]), np.ones(len(sets))) * np.sqrt(len(sets))
        rows = np.vstack([*gathered, np.pad(rest, [(0, 0), (sum(widths), 0)])])
        first = np.unique(sets, return_index=True)[1]
        members = np.r_[np.tile(first, len(gathered)), np.zeros(len(rest), int)]
        *own, columns = np.split(rows[:, :-1], np.cumsum(widths), axis=1)
        groups = [
            replace(group, index=group.index[members], columns=part)
            for group, part in zip(self.groups, own, strict=True)
        ]
        cells, same = as_cells(self.cells, rows[:, -1]), np.eye(columns.shape[1])
        return Linear(cells, columns, same, np.zeros(len(rows)), groups)


def as_cells(cells: Cells, outcome: Array) -> Cells:
    """Rotated measurements. Each has the whole weight, and the first has the other totals."""
    first = np.arange(len(outcome)) == 0
    totals = first * cells.count.sum(), first * cells.squares.sum()
    weight = np.full(len(outcome), cells.weight.sum())
    return Cells("moments", cells.keys.iloc[:0], outcome, weight, *totals)


def _gather(table: Array, k: int, sets: Array) -> Array:
    """Take the direction of column k out of every column, set by set, and return what was taken.

    The table is shaped (columns, cells), and the result (sets, columns).
    """
    length = np.sqrt(np.bincount(sets, table[k] ** 2))
    direction = table[k] / np.where(length > 0, length, 1)[sets]
    taken = np.zeros((len(length), len(table)))
    taken[:, k] = length
    for j in range(k + 1, len(table)):
        for _ in range(2):  # the second pass takes the first's rounding error, at a mean of 1e9
            share = np.bincount(sets, direction * table[j])
            table[j] -= share[sets] * direction
            taken[:, j] += share
    return taken


def _largest(columns: Array) -> Array:
    return np.maximum(columns.max(axis=0), -columns.min(axis=0))
