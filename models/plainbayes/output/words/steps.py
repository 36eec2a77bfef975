"""A change in a predictor: a step that suits its range, and any change in words."""

from math import floor, isclose, isfinite, log10

import numpy as np

from plainbayes.answers.averages.changes import Change, is_date
from plainbayes.data.dates import as_dates, in_years
from plainbayes.data.labels import label
from plainbayes.modelling.structure import Structure
from plainbayes.output.words.numbers import amount

_DAY = 1 / 365.25
_YEARS = {
    "year": 1.0,
    "month": 1 / 12,
    "week": 7 * _DAY,
    "day": _DAY,
    "hour": _DAY / 24,
    "minute": _DAY / 1440,
    "second": _DAY / 86400,
}
FEWEST_UNITS = 2.5  # of time, that the dates must span to be told in that unit


def usual_step(structure: Structure, name: str) -> float:
    """One unit of a predictor, unless that is far more or far less than the data cover."""
    column, dated = structure.cells.keys[name], is_date(structure, name)
    span = float(np.ptp(in_years(as_dates(column)) if dated else column.to_numpy(float)))
    if span == 0 or not isfinite(span):
        return 1.0
    if dated and span < 200:
        return next((x for x in _YEARS.values() if span >= FEWEST_UNITS * x), _YEARS["second"])
    return 1.0 if 1 <= span < 200 else 10.0 ** floor(log10(span / 2))


def of_change(structure: Structure, name: str, change: Change) -> str:
    """The opening of a sentence, such as "For each week of date"."""
    if not change.step:
        return f"Where {name} is {label(change.new)} rather than {label(change.old)}"
    size = amount(abs(change.step))
    if is_date(structure, name):
        units = (unit for unit, x in _YEARS.items() if isclose(abs(change.step), x))
        size = next(units, f"{size} years")
        if change.step > 0:
            return f"For each {size} of {name}"
        size = size if size.endswith("years") else f"one {size}"
    return f"For each {'increase' if change.step > 0 else 'decrease'} of {size} in {name}"


def as_clause(structure: Structure, name: str, change: Change) -> str:
    """The same inside a sentence, where it must not read as a choice of rows."""
    if change.step:
        return f"for {of_change(structure, name, change).removeprefix('For ')}"
    return f"if {name} were {label(change.new)} rather than {label(change.old)}"
