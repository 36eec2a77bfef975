"""Interactions with empty cells: keep the columns that the cells with rows can estimate."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pandas as pd

from plainbayes.data.design.coding import Crossing, Design, DesignColumn, coded
from plainbayes.data.expressions import Scope
from plainbayes.data.validation import RowNamer
from plainbayes.maths.arrays import Array

MOST_NAMED = 3


def without_empty_cells(design: Design, cells: pd.DataFrame, name_row: RowNamer) -> Design:
    """The design less the interaction columns that empty cells make equal to sums of others."""
    predictors = design.predictors

    def categories(column: DesignColumn) -> tuple[int, ...]:
        return tuple(sorted(place for place, _ in column.parts if predictors[place].levels))

    def numbers(column: DesignColumn) -> frozenset[tuple[int, int]]:
        return frozenset(part for part in column.parts if not predictors[part[0]].levels)

    kept = sorted(design.columns, key=lambda column: len(categories(column)))
    crossings = []
    for crossed in dict.fromkeys(map(categories, kept)):
        if len(crossed) < 2:
            continue
        levels = {
            place: coded(predictors[place], Scope(cells, name_row, predictors[place].label))
            for place in crossed
        }
        occupied = pd.DataFrame(levels).drop_duplicates().sort_values(list(crossed))
        if len(occupied) == math.prod(predictors[place].width for place in crossed):
            continue
        aliased: set[DesignColumn] = set()
        for slope in {numbers(column) for column in kept if categories(column) == crossed}:
            marginal = [
                column
                for column in kept
                if numbers(column) == slope and set(categories(column)) <= set(crossed)
            ]
            aliased.update(one for one in _aliased(marginal, occupied) if len(categories(one)) > 1)
        left_out = tuple(column.name for column in kept if column in aliased)
        kept = [column for column in kept if column not in aliased]
        crossings.append(
            Crossing(crossed, tuple(map(tuple, occupied.to_numpy().tolist())), left_out)
        )
    if not crossings:
        return design
    return replace(design, columns=_only(design.columns, set(kept)), crossings=tuple(crossings))


def empty_cell_notes(design: Design) -> tuple[str, ...]:
    """For each interaction with empty cells: which they are, and what follows."""
    notes = []
    for crossing in design.crossings:
        widths = [design.predictors[place].width for place in crossing.predictors]
        occupied = set(crossing.cells)
        empty = (cell for cell in product(*map(range, widths)) if cell not in occupied)
        count = math.prod(widths) - len(occupied)
        where = _some((design.name_cell(crossing, cell) for cell in empty), count, "; ")
        note = f"There are no rows where {where}. Only the cells with rows are estimated"
        if names := crossing.left_out:
            note += (
                f", without {_some(names, len(names), ', ')}. That can change what the other "
                f"coefficients compare, so use contrast() to compare cells"
            )
        notes.append(f"{note}.")
    return tuple(notes)


def _aliased(columns: list[DesignColumn], occupied: pd.DataFrame) -> list[DesignColumn]:
    """The columns that, over the occupied cells, are sums of multiples of those before them."""
    levels = {place: level.to_numpy() for place, level in occupied.items()}
    basis, rank, found = np.empty((len(columns), len(occupied))), 0, []
    for column in columns:
        left: Array = np.ones(len(occupied))
        for place, level in column.parts:
            if place in levels:
                left = left * (levels[place] == level)
        for _ in range(2):  # the second pass removes the first one's rounding
            left = left - (basis[:rank] @ left) @ basis[:rank]
        if (size := np.linalg.norm(left)) > 1e-8:
            basis[rank], rank = left / size, rank + 1
        else:
            found.append(column)
    return found


def _only(columns: tuple[DesignColumn, ...], kept: set[DesignColumn]) -> tuple[DesignColumn, ...]:
    """The kept columns in their order, with `within` renumbered."""
    staying = [old for old, column in enumerate(columns) if column in kept]
    places = {old: new for new, old in enumerate(staying)}
    return tuple(
        replace(columns[old], within=tuple(places[k] for k in columns[old].within if k in places))
        for old in staying
    )


def _some(names: Iterable[str], count: int, separator: str) -> str:
    more = f" (and {count - MOST_NAMED:,} more)" if count > MOST_NAMED else ""
    return separator.join(islice(names, MOST_NAMED)) + more
