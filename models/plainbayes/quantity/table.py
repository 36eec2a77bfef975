"""A pandas table that holds full precision and rounds only what it shows."""

from collections.abc import Hashable, Iterable
from html import escape
from math import isfinite
from typing import Any, Self

import numpy as np
import pandas as pd

from plainbayes.quantity.digits import format_interval, format_number, format_within

ROWS_AT_EACH_END = 10
ON_THE_INTERVALS_SCALE = ("estimate", "lower", "upper", "mean", "median", "mode", "observed", "raw")


class Table(pd.DataFrame):
    """A DataFrame with `notes`, sentences that are printed below it.

    >>> Table({"estimate": [0.59177], "lower": [0.35435], "upper": [0.80247]}, notes=["Exact."])
    estimate lower upper
       0.592 0.354 0.802
    Exact.
    """

    _metadata = ["notes"]  # noqa: RUF012
    notes: tuple[str, ...] = ()

    def __init__(self, *args: Any, notes: Iterable[str] = (), **options: Any) -> None:
        super().__init__(*args, **options)
        self.notes = tuple(notes)

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def __finalize__(self, other: Any, method: str | None = None, **options: Any) -> Self:
        super().__finalize__(other, method, **options)
        if method in ("concat", "merge"):
            tables = [table for table in other.input_objs if isinstance(table, Table)]
            self.notes = tuple(dict.fromkeys(note for table in tables for note in table.notes))
        return self

    def __repr__(self) -> str:
        shown, notes = self.to_cells()
        return "\n".join([shown.to_string(index=self._labelled()), *notes])

    def _repr_html_(self) -> str:
        shown, notes = self.to_cells()
        table = shown.to_html(index=self._labelled(), border=0)
        return "\n".join([table, *(f"<p>{escape(note)}</p>" for note in notes)])

    def _labelled(self) -> bool:
        return self.index.name is not None or not pd.api.types.is_integer_dtype(self.index)

    def to_cells(self) -> tuple[pd.DataFrame, list[str]]:
        """The cells as they are shown, and the lines that go below them."""
        most = pd.get_option("display.max_rows")
        if not most or len(self) <= max(most, 2 * ROWS_AT_EACH_END):
            return display(self), list(self.notes)
        shown = display(self.iloc[np.r_[: ROWS_AT_EACH_END + 1, -ROWS_AT_EACH_END:0]])
        shown.iloc[ROWS_AT_EACH_END] = "..."
        return shown, [f"[{len(self):,} rows]", *self.notes]


def display(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text, each row rounded to the digits that its interval supports.

    >>> display(pd.DataFrame({"r_hat": [1.00213], "ess_bulk": [3812.4]})).to_numpy().tolist()
    [['1.002', '3812']]
    """
    names = list(table.columns)
    rows = [_row(names, row) for row in table.itertuples(index=False, name=None)]
    return pd.DataFrame(rows or None, index=table.index, columns=table.columns, dtype=str)


def _row(names: list[Hashable], values: tuple[Any, ...]) -> list[str]:
    cells = list(zip(names, values, strict=True))
    numbers = {name: float(x) for name, x in cells if isinstance(x, float | np.floating)}
    if len(set(names)) < len(names) or not {"lower", "upper"} <= numbers.keys():
        return [_cell(name, x) for name, x in cells]
    lower, upper = numbers["lower"], numbers["upper"]
    texts: dict[Hashable, str] = {
        name: format_within(numbers[name], lower, upper)
        for name in ON_THE_INTERVALS_SCALE
        if name in numbers
    }
    for name in ("estimate", "observed"):
        if name in numbers:
            texts[name] = format_interval(numbers[name], lower, upper)[0]
    _, texts["lower"], texts["upper"] = format_interval(
        numbers.get("estimate", lower), lower, upper
    )
    return [texts.get(name) or _cell(name, x) for name, x in cells]


def _cell(name: Hashable, value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return "" if value is None or value is pd.NA else str(value)
    if not isfinite(value := float(value)):
        return format_number(value)
    match name:
        case "r_hat":
            return f"{value:.3f}"
        case "ess" | "ess_bulk" | "ess_tail":
            return f"{value:.0f}"
        case "width":
            return f"{value:.12g}"
        case "sd" | "mcse":
            return format_number(value, 3)
    return format_number(value)
