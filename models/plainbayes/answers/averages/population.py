"""The rows that an average is taken over, with their weights and subgroups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.answers.alike import alike_rows
from plainbayes.answers.groups import is_proportional
from plainbayes.answers.new_rows import input_columns, new_rows
from plainbayes.data.cells import worth_merging
from plainbayes.data.labels import factorize
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import as_column, as_source
from plainbayes.data.validation import as_numbers, refuse_missing, row_namer
from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.modelling.structure import Structure


@dataclass(frozen=True)
class Population:
    """`frame` has the model's columns. Rows are sorted by `index`, their subgroup of `by`.

    `fitted` says that they are the model's own rows, whose groups stand for all such groups.
    Past `most_rows`, that many stand in for the rest, and their error is corrected at one point.
    """

    frame: pd.DataFrame
    weight: Array
    index: Array
    by: tuple[str, ...]
    labels: tuple[str, ...]
    fitted: bool
    notes: tuple[str, ...]
    most_rows: float = inf

    def __len__(self) -> int:
        """The number of subgroups."""
        return len(self.labels) or 1

    @property
    def totals(self) -> Array:
        return np.bincount(self.index, self.weight, len(self))

    def merged(self, columns: Collection[str]) -> "Population":
        """Without columns that are about to be set, and with one row for those then alike."""
        frame = self.frame.drop(columns=list(columns), errors="ignore")
        if not worth_merging(frame, list(frame.columns)):
            return replace(self, frame=frame)
        same, firsts = alike_rows([self.index, *(column for _, column in frame.items())])
        weight = np.bincount(same, self.weight)
        return replace(self, frame=frame.iloc[firsts], weight=weight, index=self.index[firsts])

    def thinned(self, most: int, spread: Array | None = None) -> "Population":
        """At most about `most` rows, drawn in proportion to their weight: enough for a picture.

        They are spaced evenly through the values of `spread`, whose average they then keep.
        """
        if len(self.frame) <= most:
            return self
        each = max(most // len(self), 20)
        noise = np.random.default_rng(0).random(len(self.frame))
        order = np.lexsort([noise, noise if spread is None else spread, self.index])
        shares = np.cumsum((self.weight / self.totals[self.index])[order])
        places = np.searchsorted(shares, (np.arange(each * len(self)) + 0.5) / each)
        chosen, times = np.unique(order[places], return_counts=True)
        index = self.index[chosen]
        weight = times / each * self.totals[index]
        return replace(self, frame=self.frame.iloc[chosen], weight=weight, index=index)


def population_of(
    structure: Structure,
    by: str | Sequence[str] | None = None,
    over: object = None,
    weights: str | ArrayLike | None = None,
    supplied: Collection[str] = (),
    total: bool = False,
) -> Population:
    """The fitted rows, or those of `over`, which need not have the `supplied` columns.

    For a `total` they need their trials or exposure, or else `weights`.
    """
    by = () if by is None else (by,) if isinstance(by, str) else tuple(dict.fromkeys(by))
    extra = [*by, *([weights] if isinstance(weights, str) else [])]
    if over is None:
        frame, size, count, notes = _fitted_rows(structure, extra, weights is not None)
    else:
        frame, size, notes = *_other_rows(structure, over, extra, supplied), ()
        count, column = len(frame), structure.response.size
        if column and structure.family.size.scales and weights is None and column not in frame:
            if total:
                raise DataError(f"A total needs the column {column!r} in over=, or weights=.")
            notes = (f"They have no column {column}, so each counts equally.",)
    if unused := [name for name in by if name not in structure.observations.columns.keys]:
        notes = (
            *notes,
            f"The model does not have {' or '.join(unused)}, so the subgroups differ only through "
            f"the columns that it has. To see their own differences, add it to the formula.",
        )
    refuse_missing(frame[extra], row_namer(frame), "Fill it in, or give other rows as over=.")
    weight = size if weights is None else _as_weights(frame, weights)
    if over is None and weights is not None and not _is_frequency(structure, weights):
        weight = weight * structure.observations.weights(frame)
    index, labels = factorize(frame, by, SEPARATOR) if by else (np.zeros(len(frame), int), ())
    for empty in np.flatnonzero(np.bincount(index, weight) <= 0):
        rows = f"the rows of {labels[empty]!r}" if by else "the rows"
        raise DataError(f"The weights of {rows} add up to 0, so they have no average.")
    order = np.argsort(index, kind="stable")
    columns = structure.observations.columns
    needed = columns.keys if structure.family.is_proportional else (*columns.keys, columns.size)
    keys = [name for name in dict.fromkeys(needed) if name in frame]
    note = _described(structure, count, over is None, weights)
    return Population(
        frame[keys].iloc[order],
        weight[order],
        index[order],
        by,
        labels,
        over is None,
        (note, *notes),
    )


def _is_frequency(structure: Structure, weights: object) -> bool:
    return isinstance(weights, str) and weights == structure.observations.columns.weights


def _fitted_rows(
    structure: Structure, extra: Sequence[str], weighted: bool
) -> tuple[pd.DataFrame, Array, int, tuple[str, ...]]:
    """Cells serve unless other columns are wanted. They cover all of a lazy table."""
    observations, scales = structure.observations, structure.family.size.scales
    cells = observations.cells
    if (
        not weighted
        and {*extra} <= {*observations.columns.keys}
        and structure.family.is_proportional
    ):
        return cells.keys, cells.weight if scales else cells.count, observations.count, ()
    frame = observations.table(*extra)
    size = structure.response.sizes(frame) if scales else np.ones(len(frame))
    count, note = observations.count, f"A sample of {len(frame):,} rows stands for them."
    repeats = observations.weights(frame)
    return (
        frame,
        size * repeats * count / repeats.sum(),
        count,
        () if observations.is_whole else (note,),
    )


def _other_rows(
    structure: Structure, over: object, extra: Sequence[str], supplied: Collection[str]
) -> tuple[pd.DataFrame, Array]:
    source = given = as_source(over)
    fitted = structure.cells.keys
    for name in supplied:
        if name in fitted and name not in source.columns:
            source = source.with_column(name, fitted[name].iloc[0])
    frame, rows = new_rows(structure, source, {}, not is_proportional(structure))
    others = [name for name in extra if name not in frame or name not in input_columns(structure)]
    if others:
        found = to_pandas(given.select(others))
        frame = frame.assign(**{name: found[name].to_numpy() for name in others})
    return frame, rows.size if structure.family.size.scales else np.ones(len(frame))


def _as_weights(frame: pd.DataFrame, weights: str | ArrayLike) -> Array:
    name, name_row = weights if isinstance(weights, str) else "weights", row_namer(frame)
    if isinstance(weights, pd.Series) and weights.index.is_unique:
        by_label = len(weights) == len(frame) and frame.index.isin(weights.index).all()
        weights = weights.loc[frame.index] if by_label else weights
    if not isinstance(weights, str):
        if len(column := as_column(name, weights)) != len(frame):
            raise DataError(f"weights has {len(column):,} values, for {len(frame):,} rows.")
        frame = frame.assign(weights=np.asarray(column))
    found = as_numbers(frame, name, name_row).to_numpy(float)
    for row in np.flatnonzero(~(np.isfinite(found) & (found >= 0))):
        raise DataError(
            f"{name}, {name_row(int(row))}: {found[row]:g} is not a weight of 0 or more."
        )
    return found


def _described(structure: Structure, count: int, fitted: bool, weights: object) -> str:
    rows = f"the {count:,} {'fitted' if fitted else 'given'} row{'s' * (count != 1)}"
    if weights is not None:
        return f"Over {rows}, weighted by {weights if isinstance(weights, str) else 'weights='}."
    if fitted and structure.family.size.scales and structure.response.size:
        return f"Over {rows}, weighted by {structure.response.size}."
    return f"Over {rows}."
