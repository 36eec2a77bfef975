"""The columns that are looked at without being asked: times, predictors and units."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from plainbayes.data.dates import as_dates, holds_dates, in_years, read_periods
from plainbayes.data.labels import factorize
from plainbayes.data.validation import row_namer
from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure

MOST_UNUSED = 60
MOST_OF_A_KIND = 4
MOST_LEVELS = 12
FEWEST_NAMED_UNITS, FEWEST_UNITS = 5, 20
_TIME = re.compile(r"year|date|week|day|quarter|period", re.IGNORECASE)
_CODE = re.compile(r"(num|number|no|nr|code|key|id)\.?$", re.IGNORECASE)
_UNIT = re.compile(
    r"(.*[_ .])?(id|user|subject|participant|patient|person|customer|visitor|household|family|"
    r"animal|unit|cluster|site|cent(re|er)|clinic|hospital|school|firm|store|block|herd)"
    r"|(?-i:.*[a-z]I[dD])",
    re.IGNORECASE,
)


def unused(structure: Structure) -> list[str]:
    """The table's other columns. Of a very wide table, those with telling names come first."""
    observations = structure.observations
    names, columns = observations.source.columns, observations.columns
    taken = {*columns.used, *columns.computed_from}
    others = [name for name in names if name not in taken and names.count(name) == 1]
    others.sort(key=lambda name: not (_TIME.search(name) or _UNIT.fullmatch(name)))
    return others[:MOST_UNUSED]


def predictors(structure: Structure) -> list[str]:
    found = (one for design in structure.designs for one in design.predictors)
    return list(dict.fromkeys(name for one in found for name in one.expression.variables))


def holds_numbers(column: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(column)
    return kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def find_times(structure: Structure, frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Array]:
    """Dates, the columns of series, and numbers under a name such as year."""
    series = {term.along[0] for one in structure.regressions.values() for term in one.series}
    found = {}
    for name in names:
        column = frame[name]
        if holds_numbers(column) and not (name in series or _TIME.fullmatch(name)):
            continue
        with suppress(DataError):
            if holds_numbers(column) or holds_dates(column) or _are_periods(column):
                found[name] = places_along(frame, name)
    varied = [name for name in found if len(np.unique(found[name])) > 2]
    return {name: found[name] for name in varied[:MOST_OF_A_KIND]}


def _are_periods(column: pd.Series) -> bool:
    first = column.iloc[:20].astype(str)
    return bool(first.str.contains(r"\d{4}").all()) and read_periods(first) is not None


def find_units(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Array]:
    """Columns whose values repeat: under a name such as user or id, or as many labels or codes."""
    found = {}
    for name in names:
        named, column = bool(_UNIT.fullmatch(name)), frame[name]
        labelled = (
            _are_codes(name, column) if holds_numbers(column) else column.dtype.kind not in "mM"
        )
        if named or labelled:
            index, labels = factorize(frame, [name], "")
            if (FEWEST_NAMED_UNITS if named else FEWEST_UNITS) <= len(labels) <= 0.9 * len(frame):
                found[name] = index
    return dict(list(found.items())[:MOST_OF_A_KIND])


def _are_codes(name: str, column: pd.Series) -> bool:
    """Whole numbers under a name such as provnum; or long ones of one length, and not round.

    >>> [_are_codes("x", pd.Series(x * 3)) for x in ([30001, 32003], [30500, 32000])]
    [True, False]
    """
    values = np.unique(column.to_numpy(float))
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    if _CODE.search(name):
        return True
    long = values[0] >= 1e4 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}")
    return bool(long and (values % 10).any() and 3 * len(values) <= len(column))


def places_along(frame: pd.DataFrame, along: str) -> Array:
    """From 0 to 1."""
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
    if holds_numbers(column):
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
