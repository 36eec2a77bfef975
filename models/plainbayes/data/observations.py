"""The user's rows, validated, together with their sufficient statistics."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells, Reduction, reduce_rows, worth_merging
from plainbayes.data.censoring import Censoring
from plainbayes.data.labels import label
from plainbayes.data.lazy import Lazy, checksum, count_rows, engine_errors, sample_rows, to_pandas
from plainbayes.data.sources import Frame, Source
from plainbayes.data.validation import (
    ANSWERS,
    RowNamer,
    Rule,
    and_others,
    as_numbers,
    counts,
    durations_error,
    enforce,
    refuse_missing,
    row_namer,
)
from plainbayes.errors import DataError

SAMPLE_ROWS = 200_000
MOST_REPEATED = 2_000_000  # rows that frequency weights are written out as
_CHANGED = "The table changed after it was first read. Build the model again."
_NO_LOWER_LIMIT = (
    "If the row has only an upper limit, give the least that it could be, such as 0. Leave out a "
    "row only if nothing is known of it."
)
_WAY_OUT = "Fill it in, or pass missing='drop' (--drop-missing) to leave out such rows."


@dataclass(frozen=True)
class Columns:
    """The columns that a model uses. `labels` are the keys that name groups or categories.

    `computed_from` are the columns behind an outcome such as `log(y)`, and `weights` says
    how many rows each row stands for.
    """

    outcome: str
    size: str | None
    keys: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    computed_from: tuple[str, ...] = ()
    weights: str | None = None
    censoring: Censoring | None = None

    @property
    def numbers(self) -> list[str]:
        limits = self.censoring.numbers if self.censoring else []
        return list(dict.fromkeys(filter(None, [self.outcome, self.size, self.weights, *limits])))

    @property
    def distinguishing(self) -> list[str]:
        """The keys, and the other columns that keep rows from being merged."""
        limits = self.censoring.columns if self.censoring else []
        return list(dict.fromkeys([*self.keys, *limits]))

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.distinguishing]))


@dataclass(frozen=True)
class Observations:
    """`cells` cover every row. `rows()` gives the rows themselves, or a sample if they are many."""

    columns: Columns
    cells: Cells
    source: Source
    notes: tuple[str, ...] = ()
    _fetched: dict[tuple[str, ...], pd.DataFrame] = field(default_factory=dict, repr=False)

    @cached_property
    def count(self) -> int:
        return int(self.cells.count.sum())

    def rows(self, *extra: str) -> pd.DataFrame:
        """`table`, with each row as often as its weight says; past MOST_REPEATED, in proportion."""
        table = self.table(*extra)
        if not self.columns.weights:
            return table
        reached = table[self.columns.weights].cumsum().to_numpy()
        most = reached[-1] if reached[-1] <= MOST_REPEATED else SAMPLE_ROWS
        places = np.searchsorted(reached, (np.arange(most) + 0.5) * (reached[-1] / most))
        return table.iloc[places].assign(**{self.columns.weights: 1.0})

    def weights(self, frame: pd.DataFrame) -> np.ndarray:
        """How many rows each stands for."""
        name = self.columns.weights
        return frame[name].to_numpy(float) if name else np.ones(len(frame))

    @cached_property
    def is_whole(self) -> bool:
        """Whether `table` has every row."""
        return bool(self.weights(self.table()).sum() >= self.count)

    def table(self, *extra: str) -> pd.DataFrame:
        """The columns that the model uses, and any `extra` ones of the same table.

        A lazy table of more than SAMPLE_ROWS rows gives about that many, the same ones each time.
        """
        extra = tuple(name for name in extra if name not in self.columns.used)
        if extra not in self._fetched:
            frame = self._complete(*extra)
            if not isinstance(frame, pd.DataFrame):
                frame = self._fetch(frame)
            self._fetched[extra] = _weighty(_numeric(frame, self.columns), self.columns)
        return self._fetched[extra]

    def _complete(self, *extra: str) -> Frame:
        used = self.columns.used
        frame = self.source.select([*used, *extra], self.columns.labels)
        if isinstance(frame, pd.DataFrame):
            return frame.dropna(subset=used)
        with engine_errors():
            return frame.filter(~any_of(gaps_in(frame, used)))

    def _fetch(self, frame: Lazy) -> pd.DataFrame:
        length = count_rows(frame) if self.columns.weights else self.count
        if length > SAMPLE_ROWS:
            with engine_errors():
                return sample_rows(frame, SAMPLE_ROWS / length)
        rows = to_pandas(frame.head(length + 1))
        if self.weights(rows).sum() != self.count:
            raise DataError(_CHANGED)
        return rows

    def name_cell(self, position: int) -> str:
        """The first row of a cell, for an error message."""
        rows, keys = self.table(), self.cells.keys
        if not self.is_whole:
            return by_values(keys)(position)
        same = np.ones(len(rows), bool)
        for name, values in keys.items():
            same &= (rows[name] == values.iloc[position]).to_numpy(bool)
        return row_namer(rows)(int(np.argmax(same)))

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of what the model uses: the rows in order, or a large lazy table's checksum.

        Sums of floats stay out of it, since their last digits depend on the engine's threads.
        """
        digest = hashlib.sha256(repr((self.columns.used, self.count)).encode())
        unfetched = self.count > SAMPLE_ROWS and not (() in self._fetched and self.is_whole)
        frame = self._complete() if unfetched else self.table()
        if not isinstance(frame, pd.DataFrame):
            with engine_errors():
                digest.update(str(checksum(frame.select(self.columns.used))).encode())
            frame = self.cells.keys  # for the order of their categories
        for _, column in frame.items():
            digest.update(_hashed(column))
        return digest.hexdigest()


def _hashed(column: pd.Series) -> bytes:
    """The same for 3 and 3.0, but not for a number, its text and a category of it."""
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(float) + 0.0
        if column.dtype.kind == "f" or np.abs(numbers).max() < 2**53:
            return numbers.tobytes()
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    order = list(map(str, column.cat.categories)) if categorical and column.cat.ordered else []
    values = column.dtype.categories if categorical else column
    kind = categorical and values.dtype.kind in "iuf", pd.api.types.infer_dtype(values), order
    return repr(kind).encode() + pd.util.hash_array(column.astype(str).to_numpy()).tobytes()


def observe(
    source: Source, columns: Columns, kind: Reduction, rules: Sequence[Rule], drop_missing: bool
) -> Observations:
    """Validate the rows and reduce them."""
    frame = source.select(columns.used, columns.labels)
    notes = [*source.notes(columns.used, columns.labels)]
    fetched: dict[tuple[str, ...], pd.DataFrame] = {}
    if columns.weights:
        advice = "weights= counts rows; for sampling weights, use survey_weights=."
        rules = [*counts(columns.weights, advice), *rules]
    if isinstance(frame, pd.DataFrame):
        valid = _valid(frame, columns, rules, drop_missing)
        rows = fetched[()] = _weighty(valid, columns)
        if rows.empty:
            raise DataError(_no_rows(len(frame) - len(valid), columns))
        cells, dropped = _reduce(rows, columns, kind), len(frame) - len(valid)
        notes += frame.attrs.get("notes", ())
    else:
        with engine_errors():
            cells, dropped = _reduce_lazily(frame, columns, kind, rules, drop_missing)
    if columns.censoring:
        limits = columns.censoring.limits(cells.keys, cells.outcome)
        cells = replace(cells, keys=cells.keys[list(columns.keys)], limits=limits)
    if dropped:
        count = "1 row" if dropped == 1 else f"{dropped:,} rows"
        notes.append(f"Dropped {count} with missing values.")
    return Observations(columns, cells, source, tuple(dict.fromkeys(notes)), fetched)


def _valid(
    frame: pd.DataFrame, columns: Columns, rules: Sequence[Rule], drop_missing: bool
) -> pd.DataFrame:
    rows = _numeric(frame, columns)
    if drop_missing:
        rows = rows.dropna()
    else:
        if columns.censoring and columns.censoring.upper:
            refuse_missing(rows[[columns.outcome]], row_namer(rows), _NO_LOWER_LIMIT)
        refuse_missing(rows, row_namer(rows), _WAY_OUT)
    enforce(rows, rules, row_namer(rows))
    return rows


def _weighty[Table: Frame](frame: Table, columns: Columns) -> Table:
    """Without the rows that stand for none."""
    if not columns.weights:
        return frame
    if isinstance(frame, pd.DataFrame):
        return frame[frame[columns.weights] != 0]
    return frame.filter((nw.col(columns.weights) != 0).fill_null(True))


def _reduce(rows: pd.DataFrame, columns: Columns, kind: Reduction) -> Cells:
    for name in columns.keys:
        if rows[name].dtype.kind == "O" and pd.api.types.is_list_like(rows[name].iloc[0]):
            raise DataError(_compound(name))
    # With by= a cell is a group, so there the merging is more than a saving.
    groups = kind != "rows" and set(columns.keys) <= set(columns.labels)
    try:
        merge = groups or worth_merging(rows, columns.used if kind == "rows" else columns.keys)
        cells = _cells(rows, columns, kind, merge=merge)
    except TypeError as error:  # a list further down
        raise DataError(_compound(" or ".join(columns.keys))) from error
    assert cells is not None
    return cells


def _cells(frame: Frame, columns: Columns, kind: Reduction, **options: Any) -> Cells | None:
    keys, weights = columns.distinguishing, columns.weights
    return reduce_rows(frame, kind, columns.outcome, columns.size, keys, weights=weights, **options)


def _reduce_lazily(
    frame: Lazy, columns: Columns, kind: Reduction, rules: Sequence[Rule], drop_missing: bool
) -> tuple[Cells, int]:
    """The cells and the number of rows dropped. The same query says whether any row is bad."""
    schema = frame.collect_schema()
    for name in columns.keys:
        if schema[name].is_nested():
            raise DataError(_compound(name))
    frame = frame.with_columns(_lazy_numbers(frame, name) for name in columns.numbers)
    gaps = gaps_in(frame, columns.used)
    faults, dropped = [rule.broken for rule in rules], 0
    if drop_missing:
        dropped, frame = count_rows(frame.filter(any_of(gaps))), frame.filter(~any_of(gaps))
    else:
        faults = [*gaps, *faults]
    cells = _cells(_weighty(frame, columns), columns, kind, suspect=any_of(faults))
    if cells is None:
        _explain(frame, faults, rules)
        raise DataError(_CHANGED)
    if not cells.count.sum():
        raise DataError(_no_rows(dropped, columns))
    return cells, dropped


def _lazy_numbers(frame: Lazy, name: str) -> nw.Expr:
    """The column as `as_numbers` gives it. An engine would cast any text, so it never gets to."""
    column, kind = nw.col(name), frame.collect_schema()[name]
    if kind.is_numeric() or kind == nw.Boolean:
        return column.cast(nw.Float64)
    if kind == nw.Duration:
        raise durations_error(name)
    present = frame.filter(~column.is_null())
    first = to_pandas(present.head(1000))
    as_numbers(first, name, by_values(first))
    if first.empty or not isinstance(first[name].iloc[0], str):
        return column.cast(nw.Float64)
    word = column.cast(nw.String).str.strip_chars().str.to_lowercase()
    unknown = to_pandas(present.filter(~word.is_in(list(ANSWERS))).head(1))
    as_numbers(unknown, name, by_values(unknown))
    yes = word.is_in([answer for answer, value in ANSWERS.items() if value])
    return nw.when(~column.is_null()).then(yes.cast(nw.Float64)).alias(name)


def _explain(frame: Lazy, faults: Sequence[nw.Expr], rules: Sequence[Rule]) -> None:
    """Fetch one row with the first fault that occurs, and refuse it as a row in memory would be."""
    flags = {f"fault{k}": any_of([fault]).cast(nw.Int64) for k, fault in enumerate(faults)}
    counts = to_pandas(frame.select(**flags).select(nw.all().sum())).to_numpy(int)[0]
    first = int(np.argmax(counts > 0))
    row = to_pandas(frame.filter(any_of([faults[first]])).head(1))
    if row.empty:
        return
    where = by_values(row)(0) + and_others(counts[first])
    refuse_missing(row, lambda _: where, _WAY_OUT)
    enforce(row, rules, lambda _: where)


def gaps_in(frame: Lazy, names: Sequence[str]) -> list[nw.Expr]:
    """For each column, where it is null or NaN."""
    schema = frame.collect_schema()
    gaps = {name: nw.col(name).is_null() for name in names}
    for name in names:
        if schema[name].is_float():
            gaps[name] = any_of([gaps[name], nw.col(name).is_nan()])
    return list(gaps.values())


def any_of(flags: Sequence[nw.Expr]) -> nw.Expr:
    return nw.any_horizontal(flags, ignore_nulls=True) if flags else nw.lit(False)


def _numeric(frame: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    rows = frame.copy(deep=False)
    rows.attrs = {}
    for name in columns.numbers:
        rows[name] = as_numbers(frame, name, row_namer(frame)).to_numpy()
    return rows


def by_values(frame: pd.DataFrame) -> RowNamer:
    """A lazy table has no row numbers."""

    def name(position: int) -> str:
        values = (f"{column} = {label(frame[column].iloc[position])}" for column in frame.columns)
        return f"the row with {', '.join(values)}"

    return name


def _compound(name: str) -> str:
    return f"{name} holds lists or other compound values. Give each row one number or label."


def _no_rows(dropped: int, columns: Columns) -> str:
    if dropped:
        return f"No rows are left: all {dropped:,} have missing values."
    if columns.weights:
        return f"No row has {columns.weights} above 0, so there is nothing to fit."
    return "The data are empty: there are no rows to fit."
