"""Reduce rows to sufficient statistics, with a group-by that the table's own engine runs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import mul
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.lazy import Lazy, count_rows, to_pandas
from plainbayes.errors import DataError, LimitError
from plainbayes.maths.arrays import Array

type Reduction = Literal["sums", "moments", "rows"]

MOST_CELLS = 20_000_000
FEW_CELLS = 1_000_000  # more than these are counted before they are fetched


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

    `count` is the number of rows, and `keys` holds their predictors and group labels. A censored
    or truncated outcome is kept as rows, with the `limits` that `Censoring.limits` describes.
    """

    kind: Reduction
    keys: pd.DataFrame
    outcome: Array
    size: Array
    count: Array
    squares: Array
    limits: Array | None = None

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
        outcome, size, count, squares = (column[index] for column in columns)
        limits = None if self.limits is None else self.limits[index]
        return Cells(self.kind, self.keys.iloc[index], outcome, size, count, squares, limits)

    def as_kind(self, kind: Reduction) -> "Cells":
        """Rows without standard errors, in the form of another reduction. None are merged."""
        if kind == "rows":
            return self
        outcome = self.outcome * self.count if kind == "sums" else self.outcome
        return Cells(kind, self.keys, outcome, self.weight, self.count, self.squares)


def reduce_rows(
    frame: pd.DataFrame | Lazy,
    kind: Reduction,
    outcome: str,
    size: str | None,
    keys: Sequence[str],
    suspect: nw.Expr | None = None,
    merge: bool = True,
    weights: Sequence[str] = (),
) -> Cells | None:
    """The cells of a table, sorted by their keys. None if `suspect` is true of any row.

    Without `merge`, each row of a pandas table is a cell, in the table's order. The product of the
    columns `weights` says how many rows each stands for.
    """
    # Fresh names, so that no column of the user's can clash with a statistic.
    by = [f"key{number}" for number in range(len(keys))]
    table: Any = frame
    if isinstance(frame, pd.DataFrame):
        table = nw.from_native(frame.reset_index(drop=True))
    units = nw.col(size) if size else nw.lit(1.0, nw.Float64)
    value, units = nw.col(outcome), 1 / (units * units) if kind == "moments" and size else units
    count = reduce(mul, map(nw.col, weights)) if weights else nw.lit(1.0, nw.Float64)
    if weights and kind != "rows":
        units = units * count
        value = value * count if kind == "sums" else value
    table = table.select(
        outcome=value,
        size=units,
        count=count,
        suspect=(nw.lit(False) if suspect is None else suspect).cast(nw.Int8),
        **{name: nw.col(key) for name, key in zip(by, keys, strict=True)},
    )
    # pandas warns of each column that is added to a table of more than 100 separate ones.
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        if merge:
            found = _grouped(table, kind, [*by, "outcome", "size"] if kind == "rows" else by)
        else:
            _within_limit(len(table))
            found = table.to_native()
        found["squares"] = found.get("squares", 0.0)
    if found["suspect"].any():
        return None
    numbers = [np.asarray(found[name], float) for name in ("outcome", "size", "count", "squares")]
    if not all(np.isfinite(values).all() for values in numbers):
        raise DataError(f"{outcome} is too large beside {size} to be squared. Check their units.")
    return Cells(kind, found[by].set_axis(list(keys), axis=1), *numbers)


def worth_merging(frame: pd.DataFrame, columns: Sequence[str]) -> bool:
    """False if hardly any rows repeat, as with continuous predictors: a group-by gains nothing.

    If each of n rows has r twins, a sample of 20 √n rows holds about 200 r pairs of them.
    """
    if len(frame) <= 10_000 or not columns:
        return True
    probe = np.random.default_rng(0).choice(len(frame), int(20 * len(frame) ** 0.5), replace=False)
    return bool(frame[list(columns)].iloc[probe].duplicated().sum() > 10)


def _grouped(table: Any, kind: Reduction, by: list[str]) -> pd.DataFrame:
    if not by:
        table, by = table.with_columns(everything=nw.lit(0, nw.Int8)), ["everything"]
    statistics = {"count": nw.col("count").sum(), "suspect": nw.col("suspect").max()}
    if kind != "rows":
        statistics["size"] = nw.col("size").sum()
    if kind == "sums":
        statistics["outcome"] = nw.col("outcome").sum()
    if kind == "moments":
        table = _about_centres(table, by)
        statistics |= {name: nw.col(name).sum() for name in ("first", "second")}
        statistics["centre"] = nw.col("centre").max()
    found = _fetched(table.group_by(by).agg(**statistics))
    if kind == "moments":
        shift = found["first"] / found["size"]
        found["outcome"] = found["centre"] + shift
        found["squares"] = (found["second"] - shift * found["first"]).clip(lower=0)
    return found.sort_values(by, key=_sortable, ignore_index=True)


def _about_centres(table: Any, by: list[str]) -> Any:
    """A first pass finds each cell's rough mean, about which squares keep their digits."""
    outcome, size = nw.col("outcome"), nw.col("size")
    rough = (
        table.with_columns(weighted=size * outcome)
        .group_by(by)
        .agg(nw.col("weighted").sum(), size.sum(), least=outcome.min(), most=outcome.max())
    )
    # Rounding in a long sum can carry the mean outside the values, and off a constant one.
    centres = rough.select(*by, centre=(nw.col("weighted") / size).clip("least", "most"))
    gap = outcome - nw.col("centre")
    joined = table.join(centres, on=by, how="left")
    return joined.with_columns(first=size * gap, second=size * gap * gap)


def _fetched(grouped: Any) -> pd.DataFrame:
    if isinstance(grouped, nw.DataFrame):
        _within_limit(len(grouped))
        return grouped.to_native()
    found = to_pandas(grouped.head(FEW_CELLS + 1))
    if len(found) <= FEW_CELLS:
        return found
    _within_limit(count_rows(grouped))
    return to_pandas(grouped)


def _within_limit(count: int) -> None:
    if count > MOST_CELLS:
        raise LimitError(
            f"The table reduces to {count:,} distinct rows, and the limit is {MOST_CELLS:,}. "
            f"Round or bin the continuous predictors, or fit a sample of the rows."
        )


def _sortable(column: pd.Series) -> pd.Series:
    """Unordered categories come in whatever order the engine met them, so they sort as text."""
    unordered = isinstance(column.dtype, pd.CategoricalDtype) and not column.dtype.ordered
    return column.astype(str) if unordered or column.dtype == object else column
