"""Tables with several intervals in a row, shown within 100 columns."""

from html import escape
from math import isnan
from textwrap import fill

import numpy as np
import pandas as pd

from plainbayes.quantity.digits import format_interval, format_probability
from plainbayes.quantity.table import ROWS_AT_EACH_END, Table

LINE = 100
ACCURACY = 1e-6
# Each estimate that is shown in one cell with its interval, and the prefix of that interval.
INTERVALS = {
    "difference": "difference",
    "ratio": "ratio",
    "lift": "lift",
    "rank": "rank",
    "percent_change": "percent",
}
AGAINST_EXPECTED = ["observed", "expected", "ratio"]


class Alert(str):
    """A note that is shown above its table, because it puts the numbers in doubt."""


class Answers(Table):
    """Only the display differs from a Table's: the columns stay apart, at full precision.

    >>> Answers({"group": ["B"], "lift": [0.2173], "lift_lower": [-0.036], "lift_upper": [0.541]})
    group                 lift
        B 21.7% (-3.6%, 54.1%)
    """

    @property
    def _constructor(self) -> type["Answers"]:
        return Answers

    def __repr__(self) -> str:
        shown, notes = self.to_cells()
        tables = [shown]
        too_wide = len(shown.to_string(index=self._labelled()).partition("\n")[0]) > LINE
        apart = shown.columns.isin(AGAINST_EXPECTED if "expected" in shown else list(INTERVALS))
        if too_wide and "expected" in shown and len(shown) < len(self):
            tables = [shown.drop(columns=AGAINST_EXPECTED[:2], errors="ignore")]
            notes.append("The columns observed and expected are not shown.")
        elif too_wide and apart.any() and not apart[0]:
            names = range(2 if shown.columns[0] == "segment" else 1)
            tables = [shown.loc[:, ~apart], shown.iloc[:, [*names, *np.flatnonzero(apart)]]]
        text = "\n\n".join(table.to_string(index=self._labelled()) for table in tables)
        above = (fill(note, LINE) + "\n" for note in self._alerts)
        return "\n".join([*above, text, *(fill(note, LINE) for note in notes)])

    def _repr_html_(self) -> str:
        above = (f"<p><strong>{escape(note)}</strong></p>" for note in self._alerts)
        return "\n".join([*above, super()._repr_html_()])

    @property
    def _alerts(self) -> list[str]:
        return [note for note in self.notes if isinstance(note, Alert)]

    def to_cells(self) -> tuple[pd.DataFrame, list[str]]:
        shown, notes = super().to_cells()
        notes = [note for note in notes if not isinstance(note, Alert)]
        if not self.columns.is_unique:
            return shown, notes
        cut = len(shown) < len(self)
        rows = self.iloc[np.r_[: ROWS_AT_EACH_END + 1, -ROWS_AT_EACH_END:0]] if cut else self
        numbers = {name for name, kind in self.dtypes.items() if kind.kind in "if"}
        for name in numbers & {"p_best", "p_better", "p_top", "p_positive"}:
            shown[name] = [_probability(p) for p in rows[name]]
        for name, prefix in INTERVALS.items():
            columns = [name, f"{prefix}_lower", f"{prefix}_upper"]
            if numbers.issuperset(columns):
                shown[name] = [_interval(name, *row) for row in rows[columns].to_numpy(float)]
                shown = shown.drop(columns=columns[1:])
        if cut:
            shown.iloc[ROWS_AT_EACH_END] = "..."
        return shown, notes


def _probability(p: float) -> str:
    if isnan(p):
        return ""
    if 0 < p < ACCURACY:
        return "<1e-6"
    return ">0.999999" if 1 - ACCURACY < p < 1 else format_probability(p)


def _interval(name: str, *values: float) -> str:
    if isnan(values[0]):
        return ""
    texts = format_interval(*(value * (100 if name == "lift" else 1) for value in values))
    unit = "%" if name in ("lift", "percent_change") else ""
    middle, lower, upper = (text + unit for text in texts)
    return middle if values[1] == values[2] else f"{middle} ({lower}, {upper})"
