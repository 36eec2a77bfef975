"""The units that were sampled or randomised, and each one's totals, found by the table's engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.cells import MOST_CELLS, Cells
from plainbayes.data.lazy import Lazy, to_pandas
from plainbayes.errors import DataError, LimitError
from plainbayes.maths.arrays import Array


@dataclass(frozen=True)
class Units:
    """`cells` are the table's cells, split by unit. Nothing here identifies a unit.

    `index` numbers each cell's unit. Units that have one cell, and the same one, share an entry,
    and `times` says how many each cell stands for. `weight` is the mean survey weight of its rows,
    and `scale` the factor that gave the table's weights a mean of 1.
    """

    cells: Cells
    index: Array
    times: Array
    weight: Array
    scale: float = 1.0

    @cached_property
    def alike(self) -> Array:
        """For each entry, how many units it stands for."""
        alike = np.zeros(self.index.max() + 1)
        alike[self.index] = self.times
        return alike

    @property
    def count(self) -> int:
        return round(self.alike.sum())

    def total(self, of_cells: Array) -> Array:
        """Each entry's sum. Cells are along the first axis."""
        if of_cells.ndim == 1:
            return np.bincount(self.index, of_cells)
        return np.column_stack([self.total(column) for column in of_cells.T])

    def pairs(self, groups: Array) -> tuple[Array, Array, Array]:
        """Each entry with each group that it is in: the entry, the group, and each cell's pair."""
        size = int(groups.max()) + 1
        found, pair = np.unique(self.index * size + groups, return_inverse=True)
        return found // size, found % size, pair

    def in_each(self, groups: Array, size: int) -> Array:
        """How many units each group has, given each cell's group."""
        entry, group, _ = self.pairs(groups)
        return np.bincount(group, self.alike[entry], size)

    def scaled(self, factor: Array | float) -> "Units":
        return replace(self, cells=scaled(self.cells, factor), weight=self.weight * factor)


def scaled(cells: Cells, factor: Array | float) -> Cells:
    """As if each row were there `factor` times."""
    size = cells.size if cells.kind == "rows" else cells.size * factor
    outcome = cells.outcome * factor if cells.kind == "sums" else cells.outcome
    count, squares = cells.count * factor, cells.squares * factor
    return replace(cells, outcome=outcome, size=size, count=count, squares=squares)


def reduce_units(
    frame: pd.DataFrame | Lazy,
    whole: Cells,
    outcome: str,
    size: str | None,
    keys: Sequence[str],
    cluster: str | None,
    frequency: str | None,
    survey: str | None,
) -> Units:
    """From valid rows, whose cells are `whole`. Without `cluster`, each row is a unit."""
    kind, by = whole.kind, [f"key{number}" for number in range(len(keys))]
    table: Any = frame
    if isinstance(frame, pd.DataFrame):
        table = nw.from_native(frame.reset_index(drop=True))
    one = nw.lit(1.0, nw.Float64)
    times, weight, amount = (nw.col(name) if name else one for name in (frequency, survey, size))
    count = times * weight if cluster else weight
    # Measurements are summed about their mean, where their squares keep their digits.
    centre = float(np.average(whole.outcome, weights=whole.size)) if kind == "moments" else 0.0
    value = nw.col(outcome) - centre
    sums, same = {"count": count}, {name: nw.col(key) for name, key in zip(by, keys, strict=True)}
    if kind == "rows":
        same |= {"outcome": value, "size": amount}
    elif kind == "sums":
        sums |= {"outcome": count * value, "size": count * amount}
    else:
        precision = count / (amount * amount)
        sums |= {"outcome": precision * value, "size": precision}
        sums["squares"] = precision * value * value
    if survey:
        sums |= {"weight": count * weight, "rows": times if cluster else one}
    if cluster:
        table = table.select(unit=nw.col(cluster), **same, **sums)
        found = _by_unit(table, list(same), list(sums))
    else:
        table = table.select(times=times, **same, **sums)
        found = _fetched(table.group_by(*same, *sums).agg(nw.col("times").sum()))
    return _as_units(found, kind, found[by].set_axis(list(keys), axis=1), centre)


def _by_unit(table: Any, same: list[str], sums: list[str]) -> pd.DataFrame:
    """A unit's name leaves the engine only if it is needed to tie several cells together."""
    if isinstance(table, nw.DataFrame):
        rows = table.to_native()
        try:
            table = nw.from_native(rows.assign(unit=pd.factorize(rows["unit"])[0]))
        except TypeError as error:
            raise DataError("cluster: give each row one number or label, not a list.") from error
    totals = table.group_by("unit", *same).agg(nw.col(*sums).sum())
    is_shared = nw.col("count").count().over("unit") > 1
    totals = totals.with_columns(unit=nw.when(is_shared).then(nw.col("unit")))
    return _fetched(totals.group_by("unit", *same, *sums).agg(times=nw.len()))


def _fetched(table: Any) -> pd.DataFrame:
    eager = isinstance(table, nw.DataFrame)
    found = table.to_native() if eager else to_pandas(table.head(MOST_CELLS + 1))
    if len(found) > MOST_CELLS:
        raise LimitError(
            f"The units reduce to over {MOST_CELLS:,} distinct rows, which is the limit. Round or "
            f"bin the continuous predictors, or fit a sample of the units."
        )
    return found


def _as_units(found: pd.DataFrame, kind: Any, keys: pd.DataFrame, centre: float) -> Units:
    outcome, size, count, times = (
        found[name].to_numpy(float) for name in ("outcome", "size", "count", "times")
    )
    squares = np.zeros(len(found))
    if kind == "moments":
        squares = np.maximum(found["squares"].to_numpy(float) - outcome**2 / size, 0)
        outcome = centre + outcome / size
    index = pd.factorize(found["unit"])[0] if "unit" in found else np.full(len(found), -1)
    alone = index < 0
    index[alone] = index.max() + 1 + np.arange(alone.sum())
    cells = Cells(kind, keys, outcome, size, count, squares)
    if "weight" not in found:
        return Units(cells, index, times, np.ones(len(found)))
    scale = float(times @ found["rows"].to_numpy(float) / (times @ count))
    return Units(cells, index, times, found["weight"].to_numpy(float) / count, scale).scaled(scale)
