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
MOST_ROWS = (0.05, 0.95)  # the quantiles whose span sets a step, so that a few far rows do not


def usual_step(structure: Structure, name: str) -> float:
    """One unit of a predictor, unless that is far more or far less than most rows cover."""
    column, dated = structure.cells.keys[name], is_date(structure, name)
    values = in_years(as_dates(column)) if dated else column.to_numpy(float)
    shares = (0.0, 1.0) if dated else MOST_ROWS
    ends = np.quantile(values, shares, weights=structure.cells.count, method="inverted_cdf")
    span = float(np.ptp(ends) or np.ptp(values))
    if span == 0 or not isfinite(span):
        return 1.0
    if dated and span < 200:
        return next((x for x in _YEARS.values() if span >= FEWEST_UNITS * x), _YEARS["second"])
    return 1.0 if 1 <= span < 200 else 10.0 ** floor(log10(span / 2))


def slope_steps(structure: Structure) -> dict[str, float]:
    """The usual step of each coefficient that is the slope of a column of numbers."""
    found = {}
    for regression in structure.regressions.values():
        design = regression.design
        for variable, column in zip(regression.fixed.names, design.columns, strict=True):
            if len(column.parts) != 1:
                continue
            one = design.predictors[column.parts[0][0]]
            if one.expression.operation == "column" and not (one.levels or one.expression.dates):
                found[variable] = usual_step(structure, one.expression.variables[0])
    return found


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
