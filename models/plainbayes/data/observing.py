"""Validate the rows of a table and reduce them, in memory or in the table's own engine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells, Reduction, reduce_rows, worth_merging
from plainbayes.data.formula.tokens import quoted
from plainbayes.data.lazy import Lazy, any_of, count_rows, engine_errors, gaps_in, to_pandas
from plainbayes.data.observations import CHANGED, Columns, Observations
from plainbayes.data.sources import Frame, Source
from plainbayes.data.units import Units, reduce_units, scaled
from plainbayes.data.validation import (
    ANSWERS,
    RowNamer,
    Rule,
    and_others,
    as_numbers,
    by_values,
    counts,
    durations_error,
    enforce,
    finite,
    refuse_missing,
    row_namer,
)
from plainbayes.errors import DataError

_NO_LOWER_LIMIT = (
    "If the row has only an upper limit, give the least that it could be, such as 0. Leave out a "
    "row only if nothing is known of it."
)
MANY_BLANKS, FEWEST_BLANKS = 0.1, 3  # a share of the rows, and a count
_WAY_OUT = "Fill it in, or pass missing='drop' (--drop-missing) to leave out such rows."


def observe(
    source: Source,
    columns: Columns,
    kind: Reduction,
    rules: Sequence[Rule],
    drop_missing: bool,
    can_be_zero: bool = False,
) -> Observations:
    """Validate the rows and reduce them. `can_be_zero` says that a blank outcome might mean 0."""
    frame = source.select(columns.used, columns.labels)
    notes = [*source.notes(columns.used, columns.labels)]
    fetched: dict[tuple[str, ...], pd.DataFrame] = {}
    if columns.weights:
        advice = "weights= counts rows; for sampling weights, use survey_weights=."
        rules = [*counts(columns.weights, advice), *rules]
    if name := columns.survey_weights:
        negative = Rule(name, nw.col(name) < 0, "is negative, and a survey weight cannot be.")
        rules = [*finite(name), negative, *rules]

    def hint() -> str:
        return _blanks_as_zeros(frame, columns.outcome) if can_be_zero else ""

    if isinstance(frame, pd.DataFrame):
        valid = _valid(frame, columns, rules, drop_missing, hint)
        rows = fetched[()] = columns.counted(valid)
        if rows.empty:
            raise DataError(_no_rows(len(frame) - len(valid), columns))
        cells, dropped = _reduce(rows, columns, kind), len(frame) - len(valid)
        notes += frame.attrs.get("notes", ())
    else:
        with engine_errors():
            cells, dropped, rows = _reduce_lazily(frame, columns, kind, rules, drop_missing, hint)
    units = _units(rows, columns, cells)
    cells = _with_limits(scaled(cells, units.scale) if units else cells, columns)
    if dropped:
        count = "1 row" if dropped == 1 else f"{dropped:,} rows"
        notes += filter(None, [f"Dropped {count} with missing values.", hint().strip()])
    return Observations(columns, cells, source, tuple(dict.fromkeys(notes)), fetched, units)


def _blanks_as_zeros(frame: Frame, name: str) -> str:
    """A sentence and a space, if many outcomes are blank and all the rest are above 0."""
    if isinstance(frame, pd.DataFrame):
        values = as_numbers(frame, name, row_namer(frame))
        share, count, least = values.isna().mean(), values.isna().sum(), values.min()
    else:
        numbers = frame.select(_lazy_numbers(frame, name))
        blank = any_of(gaps_in(numbers, [name]))
        flagged = numbers.select(
            share=blank.cast(nw.Float64), least=nw.when(~blank).then(nw.col(name))
        )
        found = flagged.select(
            nw.col("share").mean(), nw.col("share").sum().alias("count"), nw.col("least").min()
        )
        share, count, least = to_pandas(found).astype(float).iloc[0]
    if not (share >= MANY_BLANKS and count >= FEWEST_BLANKS and least > 0):
        return ""
    return (
        f"{name} is often blank and never 0. If a blank means 0, as for a visit with no sale, "
        f"write the outcome as 'fill({quoted(name)}, 0)': without those rows, the answer is "
        f"only for those above 0. "
    )


def _units(rows: Frame, columns: Columns, cells: Cells) -> Units | None:
    if not (columns.cluster or columns.survey_weights):
        return None
    design = columns.unit, columns.weights, columns.survey_weights
    with engine_errors():
        units = reduce_units(
            rows, cells, columns.outcome, columns.size, columns.distinguishing, *design
        )
    return replace(units, cells=_with_limits(units.cells, columns))


def _with_limits(cells: Cells, columns: Columns) -> Cells:
    if not columns.censoring:
        return cells
    limits = columns.censoring.limits(cells.keys, cells.outcome)
    return replace(cells, keys=cells.keys[list(columns.keys)], limits=limits)


def _valid(
    frame: pd.DataFrame,
    columns: Columns,
    rules: Sequence[Rule],
    drop_missing: bool,
    hint: Callable[[], str],
) -> pd.DataFrame:
    rows = columns.as_floats(frame)
    if drop_missing:
        rows = rows.dropna()
    else:
        if columns.censoring and columns.censoring.upper:
            refuse_missing(rows[[columns.outcome]], row_namer(rows), _NO_LOWER_LIMIT)
        _refuse_blanks(rows, row_namer(rows), hint)
    enforce(rows, rules, row_namer(rows))
    return rows


def _refuse_blanks(rows: pd.DataFrame, name_row: RowNamer, hint: Callable[[], str]) -> None:
    try:
        refuse_missing(rows, name_row, "")
    except DataError as error:
        raise DataError(f"{error}{hint()}{_WAY_OUT}") from None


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
    keys, weights = columns.distinguishing, columns.weighting
    return reduce_rows(frame, kind, columns.outcome, columns.size, keys, weights=weights, **options)


def _reduce_lazily(
    frame: Lazy,
    columns: Columns,
    kind: Reduction,
    rules: Sequence[Rule],
    drop_missing: bool,
    hint: Callable[[], str],
) -> tuple[Cells, int, Lazy]:
    """The cells, the number of rows dropped, and the rest. One query also finds any bad row."""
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
    cells = _cells(columns.counted(frame), columns, kind, suspect=any_of(faults))
    if cells is None:
        _explain(frame, faults, rules, hint)
        raise DataError(CHANGED)
    if not cells.count.sum():
        raise DataError(_no_rows(dropped, columns))
    return cells, dropped, columns.counted(frame)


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


def _explain(
    frame: Lazy, faults: Sequence[nw.Expr], rules: Sequence[Rule], hint: Callable[[], str]
) -> None:
    """Fetch one row with the first fault that occurs, and refuse it as a row in memory would be."""
    flags = {f"fault{k}": any_of([fault]).cast(nw.Int64) for k, fault in enumerate(faults)}
    counts = to_pandas(frame.select(**flags).select(nw.all().sum())).to_numpy(int)[0]
    first = int(np.argmax(counts > 0))
    row = to_pandas(frame.filter(any_of([faults[first]])).head(1))
    if row.empty:
        return
    where = by_values(row)(0) + and_others(counts[first])
    _refuse_blanks(row, lambda _: where, hint)
    enforce(row, rules, lambda _: where)


def _compound(name: str) -> str:
    return f"{name} holds lists or other compound values. Give each row one number or label."


def _no_rows(dropped: int, columns: Columns) -> str:
    if dropped:
        return f"No rows are left: all {dropped:,} have missing values."
    if columns.weighting:
        return f"No row has {' and '.join(columns.weighting)} above 0, so there is nothing to fit."
    return "The data are empty: there are no rows to fit."
