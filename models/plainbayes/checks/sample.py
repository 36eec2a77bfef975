"""The rows that are checked, with their places along a column and their units."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.data.labels import factorize
from plainbayes.data.validation import refuse_missing, row_namer
from plainbayes.errors import DataError, InputError
from plainbayes.numerics.arrays import Array
from plainbayes.structures.base import Structure

MOST_ROWS = 100_000


@dataclass(frozen=True)
class Sample:
    """`frame` is in the user's order. `places` run from 0 to 1, and `units` count from 0."""

    frame: pd.DataFrame
    along: str | None
    by: str | None
    places: Array
    units: Array
    notes: tuple[str, ...]


def take_sample(structure: Structure, along: str | None = None, by: str | None = None) -> Sample:
    observations = structure.observations
    for role, name in (("along", along), ("by", by)):
        if name is not None and not isinstance(name, str):
            raise InputError(f"{role}= is the name of one column, not a {type(name).__name__}.")
        if name == observations.columns.outcome:
            raise InputError(f"{role}={name!r} is the outcome. Name another column of the table.")
    extra = list(dict.fromkeys(name for name in (along, by) if name is not None))
    frame = observations.rows(*extra)
    refuse_missing(frame[extra], row_namer(frame), "Fill it in, or check by another column.")
    if len(frame) > MOST_ROWS:
        frame = frame.iloc[np.sort(np.random.default_rng(0).choice(len(frame), MOST_ROWS, False))]
    note = f"These checks use a sample of {len(frame):,} of the {observations.count:,} rows."
    return Sample(
        frame,
        along,
        by,
        np.zeros(len(frame)) if along is None else _places(frame, along),
        np.zeros(len(frame), int) if by is None else factorize(frame, [by], "")[0],
        (note,) if len(frame) < observations.count else (),
    )


def _places(frame: pd.DataFrame, along: str) -> Array:
    numbers = _as_numbers(frame, along)
    if not (finite := np.isfinite(numbers)).all():
        row = row_namer(frame)(int(np.argmin(finite)))
        raise DataError(f"{along}, {row}: the value is infinite. Give every row a finite place.")
    return (numbers - numbers.min()) / (np.ptp(numbers) or 1)


def _as_numbers(frame: pd.DataFrame, along: str) -> Array:
    """Numbers and dates keep their gaps. Ordered labels are one step apart."""
    column = frame[along]
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.dtype.ordered:
            return column.cat.codes.to_numpy(float)
        column = column.astype(object)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.astype("int64").to_numpy(float)
    kind = pd.api.types.infer_dtype(column)
    if kind in ("date", "datetime", "datetime64"):
        column = pd.to_datetime(column, utc=True)
    if column.dtype.kind in "mM":
        return ((column - column.min()) / pd.Timedelta(seconds=1)).to_numpy(float)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return column.to_numpy(float)
    index, labels = factorize(frame, [along], "")
    if not _sorts_in_order(labels):
        raise DataError(
            f"{along} holds labels such as {labels[0]!r}, whose order is not known. Give numbers, "
            f"dates, or pd.Categorical(values, categories=[first, ..., last], ordered=True). For "
            f"groups that have no order, check with by={along!r}."
        )
    return index.astype(float)


def _sorts_in_order(labels: tuple[str, ...]) -> bool:
    """Whether labels differ only in digits that sort as time runs.

    >>> _sorts_in_order(("2020-Q4", "2021-Q1")), _sorts_in_order(("01/2021", "12/2020"))
    (True, False)
    """
    shape, *others = {re.sub("[0-9]", "0", label) for label in labels}
    numbers = re.findall("0+", shape)
    return not others and (len(numbers) < 2 or numbers[0] == "0000")
