"""A design, which codes any table into matrices as the training table was coded."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.data.expressions import Expression, Scope, evaluate
from plainbayes.data.labels import label, locate
from plainbayes.data.validation import RowNamer
from plainbayes.errors import DataError, LimitError, choices
from plainbayes.maths.arrays import Array

MOST_COLUMNS = 2_000
MOST_ENTRIES = 1_000_000_000


@dataclass(frozen=True)
class Predictor:
    """A factor with its training values. It is categorical if it has levels."""

    label: str
    expression: Expression
    levels: tuple[str, ...] = ()
    reference: int = 0

    @property
    def width(self) -> int:
        return len(self.levels) or self.expression.width

    @property
    def is_condition(self) -> bool:
        """Whether it is a category that the formula works out, such as I(year >= 1983)."""
        return bool(self.levels) and self.expression.operation != "column"


@dataclass(frozen=True)
class DesignColumn:
    """A product of `parts`, each a predictor's position and one of its levels or columns.

    `within` lists the earlier columns that are marginal to this one.
    """

    name: str
    parts: tuple[tuple[int, int], ...]
    within: tuple[int, ...]


@dataclass(frozen=True)
class _HasColumns:
    columns: tuple[DesignColumn, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column."""
        return tuple(column.name for column in self.columns)

    @property
    def within(self) -> tuple[tuple[int, ...], ...]:
        """For each column, the earlier ones that span what a change of origin adds to it."""
        return tuple(column.within for column in self.columns)


@dataclass(frozen=True)
class GroupTerm(_HasColumns):
    """Effects that vary together between the `levels` of one or more columns."""

    variables: tuple[str, ...]
    levels: tuple[str, ...]

    @property
    def factor(self) -> str:
        """The name of the grouping: `herd`, or `a:b`."""
        return ":".join(self.variables)


@dataclass(frozen=True)
class Crossing:
    """An interaction of categories that has empty cells.

    `cells` are the combinations of the `predictors`' levels that have rows, and `left_out` names
    the columns that the empty ones leave nothing to estimate from.
    """

    predictors: tuple[int, ...]
    cells: tuple[tuple[int, ...], ...]
    left_out: tuple[str, ...]


@dataclass(frozen=True)
class GroupMatrix:
    """Each row's group, its (n, q) effect columns, and the number of groups, new ones included."""

    index: Array
    columns: Array
    size: int


@dataclass(frozen=True)
class Matrices:
    """The linear predictor is fixed @ beta + offset + the sum of columns * effects[index]."""

    fixed: Array
    offset: Array
    groups: tuple[GroupMatrix, ...]


@dataclass(frozen=True)
class Design(_HasColumns):
    """All that is needed to code any table as the training table was coded.

    `exposure` holds the offsets that were taken as a count's exposure, and are not in `offsets`.
    """

    predictors: tuple[Predictor, ...]
    offsets: tuple[Predictor, ...]
    groups: tuple[GroupTerm, ...]
    crossings: tuple[Crossing, ...] = ()
    exposure: tuple[Predictor, ...] = ()

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of each categorical predictor, in sorted order."""
        return {item.label: item.levels for item in self.predictors if item.levels}

    @property
    def references(self) -> dict[str, str]:
        """The reference level of each categorical predictor."""
        return {item.label: item.levels[item.reference] for item in self.predictors if item.levels}

    @property
    def dates(self) -> set[str]:
        """The columns that are read as dates, and count in years."""
        return {name for item in self.predictors for name in item.expression.dates}

    def matrices(self, frame: pd.DataFrame, name_row: RowNamer) -> Matrices:
        """Code the training cells or new data."""
        needs = [item.expression.variables for item in (*self.predictors, *self.offsets)]
        needs += [group.variables for group in self.groups]
        for name in dict.fromkeys(name for names in needs for name in names):
            if name not in frame.columns:
                raise DataError(f"The formula needs the column {name!r}. {choices(name, frame)}")
            Scope(frame, name_row, name).refuse(
                frame[name].isna().to_numpy(),
                Expression("column", text=name),
                "The value is missing. Fill it in, or leave the row out.",
            )
        check_size(len(frame), sum(len(owner.columns) for owner in (self, *self.groups)), ())
        values = [coded(item, Scope(frame, name_row, item.label)) for item in self.predictors]
        for crossing in self.crossings:
            self._refuse_empty_cells(crossing, values, name_row)
        offset = np.zeros(len(frame))
        for item in self.offsets:
            offset += evaluate(item.expression, Scope(frame, name_row, item.label))

        def fill(columns: tuple[DesignColumn, ...]) -> Array:
            matrix = np.ones((len(frame), len(columns)), order="F")
            for column, target in zip(columns, matrix.T, strict=True):
                with np.errstate(all="ignore"):
                    for position, part in column.parts:
                        value = values[position]
                        target *= value == part if value.ndim == 1 else value[:, part]
                if len(column.parts) > 1 and not (finite := np.isfinite(target)).all():
                    raise DataError(
                        f"{column.name}, {name_row(int(finite.argmin()))}: the product is too "
                        "large to hold. Give the columns in larger units."
                    )
            return matrix

        groups = []
        for group in self.groups:
            index = locate(frame, group.variables, ":", group.levels)
            size = max(len(group.levels), int(index.max(initial=0)) + 1)
            groups.append(GroupMatrix(index, fill(group.columns), size))
        return Matrices(fill(self.columns), offset, tuple(groups))

    def name_cell(self, crossing: Crossing, cell: Iterable[int]) -> str:
        """Such as "Age is F3 and Lrn is SL"."""
        predictors = [self.predictors[position] for position in crossing.predictors]
        pairs = zip(predictors, cell, strict=True)
        return " and ".join(f"{item.label} is {item.levels[level]}" for item, level in pairs)

    def _refuse_empty_cells(
        self, crossing: Crossing, values: list[Array], name_row: RowNamer
    ) -> None:
        levels = [values[position] for position in crossing.predictors]
        empty = ~pd.MultiIndex.from_arrays(levels).isin(crossing.cells)
        if empty.any():
            row = int(empty.argmax())
            term = ":".join(self.predictors[position].label for position in crossing.predictors)
            cell = self.name_cell(crossing, (level[row] for level in levels))
            raise DataError(
                f"{term}, {name_row(row)}: {cell}. No fitted row has that combination, and an "
                f"interaction says nothing about a cell without data. Leave the row out, or fit "
                f"the model without {term}, so that the effects add up."
            )


def label_table(expression: Expression, rows: Scope) -> tuple[pd.DataFrame, list[str]]:
    if expression.operation == "column":
        return rows.frame, [expression.text]
    return pd.DataFrame({rows.term: evaluate(expression, rows)}), [rows.term]


def coded(predictor: Predictor, rows: Scope) -> Array:
    """Level numbers (n,) for a categorical predictor, and columns (n, width) for any other."""
    if not predictor.levels:
        return evaluate(predictor.expression, rows).reshape(len(rows.frame), predictor.width)
    frame, columns = label_table(predictor.expression, rows)
    index = locate(frame, columns, "", predictor.levels)
    if (unseen := index >= len(predictor.levels)).any():
        level = label(frame[columns[0]].iloc[int(unseen.argmax())])
        rule = (
            "The model was not fitted to that level; only a group term such as (1 | g) predicts "
            f"for new ones. {choices(level, predictor.levels)}"
        )
        rows.refuse(unseen, predictor.expression, rule)
    return index


def check_size(rows: int, columns: int, predictors: Iterable[Predictor]) -> None:
    if columns <= MOST_COLUMNS and rows * columns <= MOST_ENTRIES:
        return
    advice = "Use fewer terms or rows, or a group term such as (1 | g) for a column of many levels."
    widest = max(predictors, key=lambda item: len(item.levels), default=None)
    if widest and widest.levels:
        advice = (
            f"{widest.label} has {len(widest.levels):,} levels: as the group term "
            f"(1 | {widest.label}) it needs no columns."
        )
    raise LimitError(
        f"The formula needs {columns:,} columns for {rows:,} rows, past the limit of "
        f"{MOST_COLUMNS:,} columns or {MOST_ENTRIES:,} entries. {advice}"
    )
