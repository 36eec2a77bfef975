"""Whatever the user hands over as a table, behind one small interface."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.lazy import (
    Lazy,
    columns_to_pandas,
    engine_errors,
    in_fixed_order,
    require_usable,
)
from plainbayes.errors import DataError, choices

type Frame = pd.DataFrame | Lazy


@dataclass(frozen=True)
class Source:
    """`fetch(columns, labels)` gives those columns; a file leaves its `labels` as text.

    A table in memory gives pandas, and a lazy one stays lazy. `notes(columns, labels)` says what
    was passed over in reading a file. `needs_text(column)` is true if a file's categories would be
    merged or refused as numbers, and `counting(columns)` is a file told that these hold counts.
    `unmarked(column)` is a file that reads a cell such as <5 as 5 there.
    """

    columns: tuple[str, ...]
    fetch: Callable[[Sequence[str], Sequence[str]], Frame]
    notes: Callable[[Sequence[str], Sequence[str]], Sequence[str]] = lambda columns, labels: ()
    needs_text: Callable[[str], bool] = lambda column: False
    counting: Callable[[Sequence[str]], "Source"] | None = None
    unmarked: Callable[[str], "Source"] | None = None

    def with_counts(self, columns: Sequence[str]) -> "Source":
        """The table, knowing that a file's 1,200 in these columns cannot be 1.2."""
        return self.counting(columns) if self.counting else self

    def select(self, columns: Sequence[str], labels: Sequence[str] = ()) -> Frame:
        wanted = list(dict.fromkeys(columns))
        for name in wanted:
            if name not in self.columns:
                raise DataError(f"The table has no column {name!r}. {choices(name, self.columns)}")
            if self.columns.count(name) > 1:
                raise DataError(f"The table has more than one column {name!r}. Rename the others.")
        with engine_errors():
            frame = self.fetch(wanted, labels)
        return _in_usual_types(frame) if isinstance(frame, pd.DataFrame) else frame

    def with_column(self, name: str, values: object) -> "Source":
        """The table with one more column: a single number for every row, or one value a row."""
        column = as_column(name, values)

        def add(frame: Frame, columns: Sequence[str]) -> Frame:
            if isinstance(frame, pd.DataFrame):
                return frame.assign(**{name: _aligned(name, values, column, frame.index)})
            if pd.api.types.is_list_like(values):
                raise DataError(f"With a lazy table, {name} must be a column's name or one number.")
            return frame.with_columns(nw.lit(column.tolist()[0]).alias(name))

        return self.with_derived(name, (), add)

    def with_derived(
        self,
        name: str,
        inputs: Sequence[str],
        add: Callable[[Frame, Sequence[str]], Frame],
        texts: Sequence[str] = (),
    ) -> "Source":
        """The table with a column that `add(frame, wanted)` puts in a frame that has `inputs`.

        A file leaves those in `texts` as text.
        """

        def needs(columns: Sequence[str]) -> list[str]:
            others = [other for other in columns if other != name]
            return [*others, *inputs] if name in columns else others

        def as_text(columns: Sequence[str], labels: Sequence[str]) -> Sequence[str]:
            return [*labels, *texts] if name in columns else labels

        def fetch(columns: Sequence[str], labels: Sequence[str]) -> Frame:
            frame = self.select(needs(columns), as_text(columns, labels))
            return add(frame, columns) if name in columns else frame

        unmarked = self.unmarked
        return Source(
            (*(other for other in self.columns if other != name), name),
            fetch,
            lambda columns, labels: self.notes(needs(columns), as_text(columns, labels)),
            lambda other: other != name and self.needs_text(other),
            lambda counts: self.with_counts(counts).with_derived(name, inputs, add, texts),
            unmarked and (lambda other: unmarked(other).with_derived(name, inputs, add, texts)),
        )


def as_source(table: object) -> Source:
    """A pandas, Polars, Arrow, DuckDB, Dask or Spark table, a dict of columns, or a file."""
    if isinstance(table, Source):
        return table
    if isinstance(table, Mapping):
        table = _from_columns(table)
    elif isinstance(table, list) and table and all(isinstance(row, Mapping) for row in table):
        table = pd.DataFrame(table)
    if isinstance(table, pd.DataFrame):
        return _from_pandas(table)
    with engine_errors():
        engine = nw.from_native(table, pass_through=True)
        if isinstance(engine, nw.LazyFrame):
            engine = in_fixed_order(engine)
        if isinstance(engine, nw.DataFrame | nw.LazyFrame):
            return Source(tuple(engine.collect_schema()), lambda names, _: _project(engine, names))
    from plainbayes.data.files import FileTable, open_table

    file = open_table(table) if isinstance(table, str | os.PathLike) else table
    if not isinstance(file, FileTable):
        raise DataError(
            f"The data must be a table, a dict of columns or a file's path, not "
            f"{type(table).__name__}. Give trials= and exposure= by name."
        )

    def fetch(names: Sequence[str], labels: Sequence[str]) -> Frame:
        # With no column asked for, the first still tells how many rows there are.
        first = file.columns[:1]
        found = file.select(names, labels) if names else file.select(first, labels=first)
        if isinstance(found, pd.DataFrame):
            return found if names else found[[]]
        return _project(nw.from_native(found), names)

    def counting(counts: Sequence[str]) -> Source:
        return as_source(replace(file, counts=(*file.counts, *counts)))

    def unmarked(column: str) -> Source:
        return as_source(replace(file, unmarked=column))

    return Source(tuple(file.columns), fetch, file.notes_on, file.needs_text, counting, unmarked)


def as_column(name: str, values: object) -> pd.Series:
    """A number, list or one-dimensional array as a column."""
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pd.Categorical | np.ma.MaskedArray) and values.ndim == 1:
        return pd.Series(values)
    listed = isinstance(values, list | tuple)
    array = np.atleast_1d(np.asarray(values, dtype=object if listed else None))
    nested = array.dtype == object and any(pd.api.types.is_list_like(item) for item in array[:9])
    if array.ndim != 1 or nested:
        raise DataError(f"{name} must be a number, or a flat list or array with one value a row.")
    return pd.Series(array).infer_objects()


def _from_columns(columns: Mapping[Any, object]) -> pd.DataFrame:
    series = {name: as_column(str(name), values) for name, values in columns.items()}
    longest = max(series.values(), key=len, default=pd.Series([0])).index
    return pd.DataFrame(
        {name: _aligned(str(name), columns[name], series[name], longest) for name in series},
        index=longest,
    )


def _aligned(name: str, given: object, column: pd.Series, rows: pd.Index) -> Any:
    if not pd.api.types.is_list_like(given):
        return column.iloc[0]
    if len(column) != len(rows):
        raise DataError(f"{name} has {len(column):,} values, and there are {len(rows):,} rows.")
    reordered = isinstance(given, pd.Series) and not given.index.equals(rows)
    if reordered and column.index.isin(rows).any():
        raise DataError(
            f"{name} is indexed differently from the other data. Put them in one table, or pass "
            f"plain arrays to match them by position."
        )
    return column.array


def _from_pandas(table: pd.DataFrame) -> Source:
    # The copy is shallow, and copy-on-write keeps the user's later edits out of it.
    frame = table.set_axis([str(name) for name in table.columns], axis=1)
    for level in frame.index.names:
        if isinstance(level, str) and level != "row" and level not in frame.columns:
            frame[level] = frame.index.get_level_values(level)
    return Source(tuple(frame.columns), lambda names, _: frame[list(names)])


def _in_usual_types(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas can hold Arrow's categoricals and 16-bit floats, but cannot group or sort by them."""
    for name, column in frame.items():
        kind = str(column.dtype)
        if kind in ("float16", "halffloat[pyarrow]"):
            values = column.to_numpy(np.float32, na_value=np.nan)
        elif isinstance(column.dtype, pd.ArrowDtype) and kind.startswith("dictionary"):
            values = column.array.__arrow_array__().to_pandas().array
        else:
            continue
        frame = frame.copy(deep=False)
        frame[name] = values
    return frame


def _project(engine: nw.DataFrame[Any] | Lazy, names: Sequence[str]) -> Frame:
    if isinstance(engine, nw.DataFrame):
        return columns_to_pandas(engine, names, engine.schema)
    require_usable(engine, names)
    return engine.select(names or engine.collect_schema().names()[:1])
