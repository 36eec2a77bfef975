"""The rows that are checked, with their places along a column and their units."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.data.dates import as_dates, holds_dates, in_years, read_periods
from plainbayes.data.labels import factorize
from plainbayes.data.validation import refuse_missing, row_namer
from plainbayes.errors import DataError, InputError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure

MOST_ROWS = 100_000


@dataclass(frozen=True)
class Sample:
    """`frame` is in the user's order. `places` run from 0 to 1, and `units` count from 0.

    `checked` flags the rows that the built-in checks look at, and `limits` says what that leaves
    out. `notes` says if the rows are a sample.
    """

    frame: pd.DataFrame
    along: str | None
    by: str | None
    places: Array
    units: Array
    checked: Array
    limits: tuple[str, ...]
    notes: tuple[str, ...]


def against_population(structure: Structure) -> bool:
    """Whether pooled groups have about one row each, which leaves nothing to compare within them.

    They are then checked against their population, with their own parameters integrated out.
    """
    rows, groups = structure.observations.count, len(structure.strata)
    return structure.pooled is not None and rows < 1.25 * groups


def take_sample(structure: Structure, along: str | None = None, by: str | None = None) -> Sample:
    observations = structure.observations
    for role, name in (("along", along), ("by", by)):
        if name is not None and not isinstance(name, str):
            raise InputError(f"{role}= is the name of one column, not a {type(name).__name__}.")
        if name == observations.columns.outcome or (name,) == observations.columns.computed_from:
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
        *_checked(structure, frame),
        (note,) if len(frame) < observations.count else (),
    )


def _checked(structure: Structure, frame: pd.DataFrame) -> tuple[Array, tuple[str, ...]]:
    """The rows with some trials or exposure, and a note on what their groups do to the checks."""
    size = structure.response.sizes(frame)
    if not structure.request.by:
        return size > 0, ()
    groups = structure.strata.locate(frame)
    if not against_population(structure):
        alone = int((np.bincount(groups) == 1).sum())
        note = f"Rows that are alone in their group cannot be checked: {alone:,} of {len(frame):,}."
        return size > 0, (note,) if alone else ()
    # Two rows of one group would not be independent draws from the population.
    order = np.argsort(-size if structure.family.size.scales else size, kind="stable")
    checked = np.zeros(len(frame), bool)
    checked[order[np.unique(groups[order], return_index=True)[1]]] = True
    note = "The groups are checked against their population"
    if not checked.all():
        note += f", each by its most informative row: {checked.sum():,} of {len(frame):,} rows"
    return checked & (size > 0), (f"{note}.",)


def _places(frame: pd.DataFrame, along: str) -> Array:
    numbers = _as_numbers(frame, along)
    if not (finite := np.isfinite(numbers)).all():
        row = row_namer(frame)(int(np.argmin(finite)))
        raise DataError(f"{along}, {row}: the value is infinite or not a date. Correct the row.")
    return (numbers - numbers.min()) / (np.ptp(numbers) or 1)


def _as_numbers(frame: pd.DataFrame, along: str) -> Array:
    """Numbers and dates keep their gaps. Ordered labels are one step apart."""
    column = frame[along]
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.dtype.ordered:
            return column.cat.codes.to_numpy(float)
        column = column.astype(object)
    if holds_dates(column):
        return in_years(as_dates(column))
    if column.dtype.kind == "m":
        return (column / pd.Timedelta(seconds=1)).to_numpy(float)
    kind = pd.api.types.infer_dtype(column)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return column.to_numpy(float)
    index, labels = factorize(frame, [along], "")
    if _sorts_in_order(labels):
        return index.astype(float)
    if (dates := read_periods(pd.Series(labels))) is not None:
        return in_years(dates)[index]
    raise DataError(
        f"{along} holds labels such as {labels[0]!r}, whose order is not known. Use a column of "
        f"numbers, or of dates written as 2022-03-31 or 2022-Q1 is. For groups that have no "
        f"order, use check(by={along!r})."
    )


def _sorts_in_order(labels: tuple[str, ...]) -> bool:
    """Whether labels differ only in digits that sort as time runs.

    >>> _sorts_in_order(("2020-Q4", "2021-Q1")), _sorts_in_order(("01/2021", "12/2020"))
    (True, False)
    """
    shape, *others = {re.sub("[0-9]", "0", label) for label in labels}
    numbers = re.findall("0+", shape)
    return not others and (len(numbers) < 2 or numbers[0] == "0000")
