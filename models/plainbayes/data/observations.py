"""The user's rows, validated, together with their sufficient statistics."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells, Reduction, reduce_rows
from plainbayes.data.sources import Source, sample_rows, to_pandas
from plainbayes.data.validation import (
    RowNamer,
    Rule,
    as_numbers,
    enforce,
    refuse_missing,
    row_namer,
)
from plainbayes.errors import DataError, PlainbayesError

SAMPLE_ROWS = 200_000
_WAY_OUT = "Fill it in, or pass missing='drop' (--drop-missing) to leave out such rows."


@dataclass(frozen=True)
class Columns:
    """The columns that a model uses. `labels` are the keys that name groups or categories."""

    outcome: str
    size: str | None
    keys: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    @property
    def numbers(self) -> list[str]:
        return [self.outcome, self.size] if self.size else [self.outcome]

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.keys]))


@dataclass(frozen=True)
class Observations:
    """`cells` cover every row. `rows()` gives the rows themselves, or a sample of a lazy table."""

    columns: Columns
    cells: Cells
    source: Source
    notes: tuple[str, ...] = ()
    _fetched: dict[tuple[str, ...], pd.DataFrame] = field(default_factory=dict, repr=False)

    @cached_property
    def count(self) -> int:
        return int(self.cells.count.sum())

    def rows(self, *extra: str) -> pd.DataFrame:
        """The columns that the model uses, and any `extra` ones of the same table."""
        extra = tuple(name for name in extra if name not in self.columns.used)
        if extra not in self._fetched:
            frame = self.source.select([*self.columns.used, *extra], self.columns.labels)
            if not isinstance(frame, pd.DataFrame):
                frame = sample_rows(frame, self.count, SAMPLE_ROWS)
            self._fetched[extra] = _numeric(frame, self.columns).dropna(subset=self.columns.used)
        return self._fetched[extra]

    def name_cell(self, position: int) -> str:
        """The first row of a cell, for an error message."""
        keys = self.cells.keys.iloc[position]
        if () not in self._fetched:
            return _by_values(self.cells.keys)(position)
        rows = self.rows()
        return row_namer(rows)(int(np.argmax((rows[list(keys.index)] == keys).all(axis=1))))

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of all that the model uses: the rows in order, or a lazy table's cells."""
        cells = self.cells
        digest = hashlib.sha256(repr(self.columns.used).encode())
        if self.count <= SAMPLE_ROWS:
            parts = [self.rows()[self.columns.used]]
        else:
            statistics = (cells.outcome, cells.size, cells.count, cells.squares)
            parts = [cells.keys, pd.DataFrame(np.column_stack(statistics))]
        for part in parts:
            for _, column in part.items():
                plain = column.astype(float if column.dtype.kind in "iuf" else str)
                digest.update(pd.util.hash_array(plain.to_numpy()).tobytes())
        return digest.hexdigest()


def observe(
    source: Source, columns: Columns, kind: Reduction, rules: Sequence[Rule], drop_missing: bool
) -> Observations:
    """Validate the rows and reduce them."""
    frame = source.select(columns.used, columns.labels)
    if isinstance(frame, pd.DataFrame):
        rows = _valid(frame, columns, rules, drop_missing, row_namer)
        if rows.empty:
            raise DataError(_no_rows(len(frame)))
        cells = reduce_rows(rows, kind, columns.outcome, columns.size, columns.keys)
        assert cells is not None
        notes = (*frame.attrs.get("notes", ()), *_dropped(len(frame) - len(rows)))
        return Observations(columns, cells, source, notes, {(): rows})
    try:
        return _observe_lazily(source, frame, columns, kind, rules, drop_missing)
    except (PlainbayesError, MemoryError):
        raise
    except Exception as error:  # each engine has error types of its own
        raise DataError(f"The table could not be read: {error}") from error


def _observe_lazily(
    source: Source,
    frame: nw.LazyFrame[Any],
    columns: Columns,
    kind: Reduction,
    rules: Sequence[Rule],
    drop_missing: bool,
) -> Observations:
    """The engine only reports whether any row is bad; such rows are then explained in memory."""
    schema = frame.collect_schema()
    if not all(schema[name].is_numeric() or schema[name] == nw.Boolean for name in columns.numbers):
        _valid(to_pandas(frame.head(1000)), columns, rules, drop_missing, _by_values)
    gaps = [nw.col(name).is_null() for name in columns.used]
    gaps += [nw.col(name).is_nan() for name in columns.used if schema[name].is_float()]
    gap = nw.any_horizontal(gaps, ignore_nulls=True)
    dropped = int(to_pandas(frame.filter(gap).select(nw.len())).iat[0, 0]) if drop_missing else 0
    frame = frame.filter(~gap) if drop_missing else frame
    frame = frame.with_columns(nw.col(columns.numbers).cast(nw.Float64))
    suspect = nw.any_horizontal(gap, *(rule.broken for rule in rules), ignore_nulls=True)
    cells = reduce_rows(frame, kind, columns.outcome, columns.size, columns.keys, suspect)
    if cells is None:
        _valid(to_pandas(frame.filter(suspect).head(1)), columns, rules, False, _by_values)
        raise DataError("The table changed while it was being read.")
    if not cells.count.sum():
        raise DataError(_no_rows(dropped))
    return Observations(columns, cells, source, _dropped(dropped))


def _valid(
    frame: pd.DataFrame, columns: Columns, rules: Sequence[Rule], drop_missing: bool, namer: Any
) -> pd.DataFrame:
    rows = _numeric(frame, columns, namer(frame))
    if drop_missing:
        rows = rows.dropna()
    else:
        refuse_missing(rows, namer(rows), _WAY_OUT)
    enforce(rows, rules, namer(rows))
    return rows


def _numeric(
    frame: pd.DataFrame, columns: Columns, name_row: RowNamer | None = None
) -> pd.DataFrame:
    rows = frame.copy(deep=False)
    rows.attrs = {}
    for name in columns.numbers:
        rows[name] = as_numbers(frame, name, name_row or row_namer(frame)).to_numpy()
    return rows


def _by_values(frame: pd.DataFrame) -> RowNamer:
    """A lazy table has no row numbers."""

    def name(position: int) -> str:
        values = (f"{column} = {frame[column].iloc[position]}" for column in frame.columns)
        return f"the row with {', '.join(values)}"

    return name


def _dropped(count: int) -> tuple[str, ...]:
    rows = "1 row" if count == 1 else f"{count:,} rows"
    return (f"Dropped {rows} with missing values.",) if count else ()


def _no_rows(dropped: int) -> str:
    if dropped:
        return f"No rows are left: all {dropped:,} have missing values."
    return "The data are empty: there are no rows to fit."
