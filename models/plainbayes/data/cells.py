"""Reduce rows to sufficient statistics, with a group-by that the table's own engine runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.sources import to_pandas
from plainbayes.errors import LimitError
from plainbayes.numerics.arrays import Array

type Reduction = Literal["sums", "moments", "rows"]

MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Cells:
    """One entry for each set of rows that the likelihood cannot tell apart.

    ========  ==============  =======================  =====================
    kind      outcome         size                     squares
    ========  ==============  =======================  =====================
    sums      Σ y             Σ trials or exposure     0
    moments   weighted mean   Σ 1 / se²                Σ (y − mean)² / se²
    rows      y               its trials or exposure   0
    ========  ==============  =======================  =====================

    `count` is the number of rows, and `keys` holds their predictors and group labels.
    """

    kind: Reduction
    keys: pd.DataFrame
    outcome: Array
    size: Array
    count: Array
    squares: Array

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def repeats(self) -> Array:
        """How many times each cell enters the likelihood."""
        return self.count if self.kind == "rows" else np.ones(len(self))

    @cached_property
    def weight(self) -> Array:
        """All the trials, exposure or precision in each cell."""
        return self.size * self.repeats

    @cached_property
    def mean(self) -> Array:
        """The outcome for each unit of weight."""
        if self.kind == "moments":
            return self.outcome
        return np.divide(self.outcome, self.size, out=np.zeros(len(self)), where=self.size > 0)

    def take(self, index: Array | slice) -> "Cells":
        columns = (self.outcome, self.size, self.count, self.squares)
        return Cells(self.kind, self.keys.iloc[index], *(column[index] for column in columns))


def reduce_rows(
    frame: pd.DataFrame | nw.LazyFrame[Any],
    kind: Reduction,
    outcome: str,
    size: str | None,
    keys: Sequence[str],
    suspect: nw.Expr | None = None,
) -> Cells | None:
    """The cells of a table, in sorted order. None if `suspect` is true of any row."""
    # Fresh names, so that no column of the user's can clash with a statistic.
    by = [f"key{number}" for number in range(len(keys))]
    units = nw.col(size) if size else nw.lit(1.0)
    columns = {
        "outcome": nw.col(outcome),
        "size": 1 / units**2 if kind == "moments" and size else units,
        "suspect": nw.lit(False) if suspect is None else suspect,
        **{name: nw.col(key) for name, key in zip(by, keys, strict=True)},
    }
    table: Any = (
        nw.from_native(frame.reset_index(drop=True)) if isinstance(frame, pd.DataFrame) else frame
    )
    table = table.select(**columns)
    if isinstance(frame, pd.DataFrame) and _nearly_all_distinct(frame, keys):
        found = table.to_native().assign(count=1.0)
    else:
        by_all = [*by, "outcome", "size"] if kind == "rows" else by
        found = _grouped(table, kind, by_all)
    if found["suspect"].any():
        return None
    found["squares"] = found.get("squares", 0.0)
    numbers = (np.asarray(found[name], float) for name in ("outcome", "size", "count", "squares"))
    return Cells(kind, found[by].set_axis(list(keys), axis=1), *numbers)


def _nearly_all_distinct(frame: pd.DataFrame, keys: Sequence[str]) -> bool:
    """With a continuous predictor, a group-by of many rows takes long and merges none."""
    probe = frame[list(keys)].iloc[:: max(1, len(frame) // 10_000)]
    continuous = any(
        values.dtype.kind == "f" and values.nunique() > 0.999 * len(values) and (values % 1).any()
        for _, values in probe.items()
    )
    return len(frame) > 10_000 and continuous


def _grouped(table: Any, kind: Reduction, by: list[str]) -> pd.DataFrame:
    if not by:
        table, by = table.with_columns(everything=nw.lit(0)), ["everything"]
    statistics = {"count": nw.len(), "suspect": nw.col("suspect").max()}
    if kind != "rows":
        statistics["size"] = nw.col("size").sum()
    if kind == "sums":
        statistics["outcome"] = nw.col("outcome").sum()
    if kind == "moments":
        # Two passes: squares about a cell's own rough mean keep their digits at any mean.
        centres = table.group_by(by).agg(
            centre=nw.col("outcome").mean(),
            least=nw.col("outcome").min(),
            most=nw.col("outcome").max(),
        )
        level = nw.col("least") == nw.col("most")
        centres = centres.select(*by, centre=nw.when(level).then("least").otherwise("centre"))
        gap = nw.col("outcome") - nw.col("centre")
        table = table.join(centres, on=by, how="left").with_columns(
            first=nw.col("size") * gap, second=nw.col("size") * gap * gap
        )
        statistics |= {name: nw.col(name).sum() for name in ("first", "second")}
        statistics["centre"] = nw.col("centre").max()
    grouped = table.group_by(by).agg(**statistics)
    found = to_pandas(grouped.head(MOST_CELLS + 1))
    if len(found) > MOST_CELLS:
        raise LimitError(
            f"The table reduces to more than {MOST_CELLS:,} distinct rows, which is the limit. "
            f"Round or bin the continuous predictors, or fit a sample of the rows."
        )
    if kind == "moments":
        shift = found["first"] / found["size"]
        found["outcome"] = found["centre"] + shift
        found["squares"] = (found["second"] - shift * found["first"]).clip(lower=0)
    return found.sort_values(by, key=_sortable, ignore_index=True)


def _sortable(column: pd.Series) -> pd.Series:
    return column.astype(str) if column.dtype == object else column
