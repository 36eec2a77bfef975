"""Smaller forms of a regression's cells that give the same likelihood."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array
from plainbayes.modelling.parts.regression import Linear, Regression
from plainbayes.modelling.terms.base import Coded
from plainbayes.modelling.terms.basis import compress


def is_normal_linear(cells: Cells, regressions: Mapping[str, Regression]) -> bool:
    """Whether the likelihood is a sum of squares about one linear predictor."""
    linear = [one.link.is_linear and one.argument.is_mean for one in regressions.values()]
    return cells.kind == "moments" and linear == [True]


def reduce_cells(
    cells: Cells, regressions: Mapping[str, Regression], known_scale: bool
) -> tuple[Cells, dict[str, Linear]]:
    """Measurements with fixed effects alone reduce to one row a column, whatever their count."""
    linear = {name: regression.linear for name, regression in regressions.items()}
    if is_normal_linear(cells, regressions):
        ((name, regression),) = regressions.items()
        if regression.latent_terms:
            cells, linear[name] = _rotated(cells, linear[name])
        else:
            fixed = regression.fixed
            rows = fixed.compressed
            if cells is not fixed.cells:
                columns = [*fixed.coded.columns.T, cells.mean - regression.offset]
                rows = compress(columns, cells.weight)
            cells = _as_cells(cells, rows[:, -1])
            coded = [Coded(rows[:, :-1])]
            linear[name] = replace(linear[name], offset=np.zeros(len(rows)), coded=coded)
    elif linear and not (used := cells.weight > 0).all():
        # A cell without exposure says nothing, so it must not constrain an identity link.
        rows = np.where(used, np.arange(len(cells)), np.argmax(used))
        linear = {name: one.take(rows) for name, one in linear.items()}
    if known_scale:  # the squares are then a constant, which could swamp the rest in rounding
        cells = replace(cells, squares=0 * cells.squares)
    return cells, linear


def _rotated(cells: Cells, linear: Linear) -> tuple[Cells, Linear]:
    """A sum of squares with indexed terms, as one row for each effect in each set of alike rows.

    Rows are alike if they are in the same group of every term. A rotation of them leaves the sum
    as it is, and Gram–Schmidt finds one that gathers the effects' columns into a few rows. What is
    left has no group effects, and is compressed all together.
    """
    coded, offset = linear.coded, linear.offset
    indexed = [one for one in coded if one.index is not None]
    labels = pd.DataFrame(dict(enumerate([one.index for one in indexed] or [0 * offset])))
    sets = labels.groupby(list(labels)).ngroup().to_numpy()
    ordered = [*indexed, *(one for one in coded if one.index is None)]
    widths = [one.columns.shape[1] for one in ordered]
    effects = sum(widths[: len(indexed)])
    if 2 * (sets.max() * effects + sum(widths)) > len(sets):
        return cells, linear
    root = np.sqrt(cells.weight / cells.weight.sum())
    table = np.vstack([*(one.columns.T for one in ordered), cells.mean - offset]) * root
    gathered = [_gather(table, k, sets) for k in range(effects)]
    rest = compress(list(table[effects:]), np.ones(len(sets))) * np.sqrt(len(sets))
    rows = np.vstack([*gathered, np.pad(rest, [(0, 0), (effects, 0)])])
    first = np.unique(sets, return_index=True)[1]
    sources = np.r_[np.tile(first, len(gathered)), np.zeros(len(rest), int)]
    columns = np.split(rows[:, :-1], np.cumsum(widths)[:-1], axis=1)
    rotated = {
        id(one): Coded(part, None if one.index is None else one.index[sources], one.size)
        for one, part in zip(ordered, columns, strict=True)
    }
    linear = replace(linear, offset=np.zeros(len(rows)), coded=[rotated[id(one)] for one in coded])
    return _as_cells(cells, rows[:, -1]), linear


def totals_only(cells: Cells) -> Cells:
    """One cell of 0, with the count and the squares that lie within all the cells."""
    return _as_cells(cells, np.zeros(1))


def _as_cells(cells: Cells, outcome: Array) -> Cells:
    """Rotated measurements. Each has the whole weight, and the first has the other totals."""
    first = np.arange(len(outcome)) == 0
    totals = first * cells.count.sum(), first * cells.squares.sum()
    weight = np.full(len(outcome), cells.weight.sum())
    return Cells("moments", pd.DataFrame(index=range(len(outcome))), outcome, weight, *totals)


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
