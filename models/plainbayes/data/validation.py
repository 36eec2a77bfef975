"""The rules that rows must keep. Each is written once, and runs in whichever engine holds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import inf
from numbers import Real

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.labels import label
from plainbayes.errors import CensoredCellError, DataError

LARGEST_COUNT = 1e15
LARGEST_NUMBER = 1e100
ANSWERS = {"yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}

type RowNamer = Callable[[int], str]


@dataclass(frozen=True)
class Rule:
    """`broken` is true in a bad row. `reason` follows the value; `other` is a column it quotes."""

    column: str
    broken: nw.Expr
    reason: str
    other: str | None = None


def finite(column: str) -> list[Rule]:
    size = nw.col(column).abs()
    return [
        Rule(column, size == inf, "is not finite. Correct the value."),
        Rule(column, size > LARGEST_NUMBER, "is past the limit of 1e100. Use larger units."),
    ]


def counts(column: str, advice: str) -> list[Rule]:
    value = nw.col(column)
    return [
        Rule(column, value < 0, "is negative, and a count cannot be. For a change, use pb.normal."),
        Rule(column, value > LARGEST_COUNT, "is past the limit of 1e15 for a count."),
        Rule(column, value != value.floor(), f"is not a whole number. {advice}"),
    ]


def row_namer(frame: pd.DataFrame) -> RowNamer:
    """Rows go by the table's index, which for a file is the row that the spreadsheet shows."""
    return lambda position: f"row {frame.index[position]}"


def by_values(frame: pd.DataFrame) -> RowNamer:
    """A lazy table has no row numbers."""

    def name(position: int) -> str:
        values = (f"{column} = {label(frame[column].iloc[position])}" for column in frame.columns)
        return f"the row with {', '.join(values)}"

    return name


def as_numbers(frame: pd.DataFrame, column: str, name_row: RowNamer) -> pd.Series:
    """A column as float64. True and False, or yes and no, are 1 and 0; no other text is cast."""
    values = frame[column]
    if values.dtype.kind not in "biuf":
        if values.dtype.kind == "m" or pd.api.types.infer_dtype(values) == "timedelta":
            raise durations_error(column)
        values = values.astype(object)
        answers = values.astype(str).str.strip().str.lower().map(ANSWERS)
        if (answers.notna() | values.isna()).all():
            return answers.astype(float)
        usable = values.map(lambda value: isinstance(value, Real | Decimal | np.bool_))
        unusable = ~(usable.to_numpy(bool) | values.isna().to_numpy())
        if unusable.any():
            text = pd.to_numeric(values.astype(str), errors="coerce").isna().to_numpy() & unusable
            _refuse_limits(values, text, column, name_row)
            position = int(np.argmax(text if text.any() else unusable))
            raise DataError(
                f"{column}, {name_row(position)}: {values.iloc[position]!r} is not a number. "
                f"Give numbers or True and False; pb.read_table reads them from files."
            )
        values = values.where(values.notna(), np.nan)
    try:
        return pd.Series(values.to_numpy(float, na_value=np.nan), frame.index, copy=False)
    except OverflowError:
        raise DataError(f"{column} holds a number past the limit of 1e100.") from None


def durations_error(column: str) -> DataError:
    return DataError(
        f"{column} holds durations, and an answer needs their unit. Give numbers, such as days: "
        f"table[{column!r}] / pd.Timedelta(days=1) in pandas, "
        f"pl.col({column!r}).dt.total_seconds() / 86400 in Polars, "
        f"epoch({column}) / 86400 in DuckDB."
    )


def _refuse_limits(values: pd.Series, text: np.ndarray, column: str, name_row: RowNamer) -> None:
    from plainbayes.data.files.spelling import CENSORED, is_limit

    for position in map(int, np.flatnonzero(text)):
        if is_limit(cell := str(values.iloc[position])):
            raise CensoredCellError(f"{column}, {name_row(position)}: {cell!r} {CENSORED}", column)


def refuse_missing(frame: pd.DataFrame, name_row: RowNamer, way_out: str) -> None:
    for column in frame.columns:
        gaps = frame[column].isna().to_numpy()
        if gaps.any():
            where = f"{column}, {name_row(int(np.argmax(gaps)))}{and_others(gaps.sum())}"
            raise DataError(f"{where}: the value is missing (NaN). {way_out}")


def enforce(frame: pd.DataFrame, rules: Sequence[Rule], name_row: RowNamer) -> None:
    """Raise DataError for the first rule that a row breaks."""
    columns = dict.fromkeys(name for rule in rules for name in (rule.column, rule.other) if name)
    table = nw.from_native(frame[list(columns)].reset_index(drop=True))
    for rule in rules:
        broken = table.select(rule.broken.alias("broken"))["broken"].to_numpy()
        if broken.any():
            position = int(np.argmax(broken))
            value = _exactly(frame[rule.column].iloc[position])
            reason = rule.reason
            if rule.other:
                other = _exactly(frame[rule.other].iloc[position])
                reason = reason.replace("{other}", f"{rule.other} is {other}")
            where = f"{rule.column}, {name_row(position)}{and_others(broken.sum())}"
            raise DataError(f"{where}: {value} {reason}")


def _exactly(value: float | str) -> str:
    return repr(value) if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def and_others(count: int) -> str:
    return f" (and {count - 1:,} more)" if count > 1 else ""
