"""Which rows are held out together: those of one time, or of one group."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.data.dates import as_dates, holds_dates
from plainbayes.data.labels import factorize, label
from plainbayes.data.validation import refuse_missing, row_namer
from plainbayes.errors import DataError, InputError, UnknownNameError, choices
from plainbayes.maths.arrays import Array

MOST_TIMES = 100
MOST_GROUPS = 1000


@dataclass(frozen=True)
class Folds:
    """`index` is each row's place among the `labels` of a column, and `scored` are some of those.

    If they are `in_time`, a fold is predicted from the earlier ones; otherwise from all the others.
    """

    column: str
    index: Array
    labels: tuple[str, ...]
    scored: Array
    in_time: bool
    by_default: bool = False

    def in_table(self, order: Array) -> "Folds":
        """For the rows of one fit's own table, which `order` pairs with these."""
        index = np.zeros(order.max() + 1, int)
        index[order] = self.index
        return replace(self, index=index)

    def notes(self, rows: int) -> list[str]:
        count, total, column = len(self.scored), len(self.labels), self.column
        if not self.in_time:
            which = f"all {total:,}" if count == total else f"a random {count:,} of the {total:,}"
            return [
                f"Each row is predicted without any row of its {column}. Scored: {rows:,} rows, in "
                f"{which} groups."
            ]
        first, last = (self.labels[k] for k in self.scored[[0, -1]])
        why = (
            f"That is the default because a model has a series along {column}, which leaving out "
            f"single rows would flatter. For that all the same, give future=False."
        )
        what = (
            f"Each row is forecast from the rows of an earlier {column} only. Scored: {rows:,} "
            f"rows, at the last {count} of {total:,} times ({first} to {last})."
        )
        return [what, why] if self.by_default else [what]


def folds_of(
    fits: Mapping[str, Fitted], orders: Mapping[str, Array], future: object, leave_out: object
) -> Folds | None:
    """None if single rows are to be left out."""
    if future not in (None, False) and leave_out is not None:
        raise InputError("future= and leave_out= ask different questions. Give one of them.")
    if leave_out is not None:
        return _groups(_column(fits, orders, "leave_out", leave_out))
    if future is not None:
        return None if future is False else _times(_column(fits, orders, "future", future))
    regressions = (one for fit in fits.values() for one in fit.structure.regressions.values())
    times = [*dict.fromkeys(term.along[0] for one in regressions for term in one.series)]
    if len(times) > 1:
        raise InputError(
            f"These models have series along {' and '.join(times)}. Name the time to forecast "
            f"along, as in future={times[0]!r}; or give future=False to leave out single rows."
        )
    if not times:
        return None
    return replace(_times(_column(fits, orders, "future", times[0])), by_default=True)


def _column(
    fits: Mapping[str, Fitted], orders: Mapping[str, Array], option: str, name: object
) -> pd.Series:
    """From a fit that uses it, or else from any whose table has it."""
    if not isinstance(name, str):
        raise InputError(f"{option}= takes the name of a column, not {name!r}.")
    tables = {key: fit.structure.observations for key, fit in fits.items()}
    for key, one in sorted(tables.items(), key=lambda pair: name not in pair[1].columns.used):
        if name in one.columns.used or name in one.source.columns:
            frame = one.table(name)[[name]].iloc[orders[key]]
            refuse_missing(frame, row_namer(frame), "Fill it in, or fit without such rows.")
            if frame[name].nunique() < 2:
                raise DataError(f"{option}: {name} has one value, so nothing is left to fit.")
            return frame[name]
    known = dict.fromkeys(column for one in tables.values() for column in one.source.columns)
    raise UnknownNameError(
        f"{option}: no fit's table has a column {name!r}. {choices(name, known)}"
    )


def _groups(column: pd.Series) -> Folds:
    index, labels = factorize(column.to_frame(), [str(column.name)], "")
    scored = np.sort(np.random.default_rng(0).permutation(len(labels))[:MOST_GROUPS])
    return Folds(str(column.name), index, labels, scored, in_time=False)


def _times(column: pd.Series) -> Folds:
    """The later half is scored, so that every forecast has a fair history."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        times = column.cat.codes
    elif holds_dates(column):
        times = as_dates(column)
    else:
        times = pd.to_numeric(column.astype(object), errors="coerce")
    for row in np.flatnonzero(times.isna())[:1].tolist():
        raise DataError(
            f"future: {column.name}, {row_namer(column.to_frame())(row)}: {column.iloc[row]!r} has "
            f"no place in time. Give numbers or dates such as 2022-03-31; for groups, use "
            f"leave_out=."
        )
    index = pd.factorize(times, sort=True)[0]
    labels = tuple(map(label, column.iloc[np.unique(index, return_index=True)[1]]))
    scored = np.arange(len(labels) - min(len(labels) // 2, MOST_TIMES), len(labels))
    return Folds(str(column.name), index, labels, scored, in_time=True)
