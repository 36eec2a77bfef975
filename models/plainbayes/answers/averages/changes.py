"""What an effect compares: two settings of one column."""

from collections.abc import Callable
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plainbayes.answers.groups import usual_baseline
from plainbayes.data.dates import as_dates
from plainbayes.data.design.coding import Predictor, coded
from plainbayes.data.expressions import Scope
from plainbayes.data.labels import factorize, label
from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.arguments import as_number


class Change(NamedTuple):
    """From `old` to `new`: two values, or two functions of the rows if `step` is not 0."""

    name: str
    new: Any
    old: Any
    step: float = 0.0


def conditions(structure: Structure) -> dict[str, Predictor]:
    """Categories that a formula works out, such as I(year >= 1983). They can be set too."""
    found = (one for design in structure.designs for one in design.predictors)
    return {one.label: one for one in found if one.is_condition}


def held_conditions(structure: Structure, name: str) -> dict[str, Callable[[pd.DataFrame], Any]]:
    """Settings that keep each row on its side of a jump, if the column also has a trend."""

    def as_it_is(one: Predictor) -> Callable[[pd.DataFrame], Any]:
        return lambda rows: np.array(one.levels)[coded(one, Scope(rows, str, ""))]

    own = predictors_of(structure, name)
    if all(one.levels for one in own):
        return {}
    return {key: as_it_is(one) for key, one in conditions(structure).items() if one in own}


def check_column(structure: Structure, option: str, name: object) -> None:
    keys = [*structure.observations.columns.keys, *conditions(structure)]
    if name not in keys:
        way_out = choices(name, keys) if keys else "It has no predictors or groups."
        raise UnknownNameError(f"{option}: {name!r} is not a predictor of this model. {way_out}")


def levels_of(structure: Structure, name: str) -> dict[str, Any] | None:
    """A column's values by their labels, if it is a category or has two values one apart."""
    if condition := conditions(structure).get(name):
        return {level: level for level in condition.levels}
    column = structure.cells.keys[name]
    is_category = name in structure.observations.columns.labels or _reference(structure, name)
    if not is_category:
        if column.dtype.kind not in "biuf":
            return None if is_date(structure, name) else _by_label(column)
        if column.nunique() != 2 or np.ptp(column.to_numpy(float)) != 1:
            return None
    return _by_label(column)


def changes_of(
    structure: Structure, name: str, baseline: object = None, step: float | None = None
) -> list[Change]:
    """Each level against the baseline, or one step up a number. Dates step in years."""
    check_column(structure, "variable", name)
    if (levels := levels_of(structure, name)) is None:
        if baseline is not None:
            raise InputError(f"baseline= is for categories, and {name} is a number. Give step=.")
        return [_step(structure, name, 1.0 if step is None else as_number("step", step))]
    if step is not None:
        raise InputError(f"step= is for numbers, and {name} has levels. Give baseline=.")
    labels = list(levels)
    usual = _reference(structure, name) or labels[usual_baseline(labels)]
    if (old := usual if baseline is None else label(baseline)) not in levels:
        raise UnknownNameError(f"baseline: {name} has no level {old!r}. {choices(old, labels)}")
    if len(levels) < 2:
        raise InputError(f"{name} has one level, so there is nothing to compare it with.")
    return [
        Change(f"{name}={new} vs {old}", levels[new], levels[old]) for new in labels if new != old
    ]


def _step(structure: Structure, name: str, step: float) -> Change:
    """A spline ends where the data do, so the rows at its end take the last whole step."""
    if step == 0 or not isfinite(step):
        raise InputError(f"step: {step:g} is not a change. Give a number such as 1 or 10.")
    dated = is_date(structure, name)
    read = as_dates if dated else lambda column: column.astype(float)
    length = pd.Timedelta(days=365.25 * step) if dated else step
    ends = None
    if any(one.expression.operation == "spline" for one in predictors_of(structure, name)):
        fitted = read(structure.cells.keys[name])
        low, high = fitted.min(), fitted.max()
        if abs(length) > high - low:
            raise InputError(
                f"A step of {step:g} is longer than {name}'s spline. Give a smaller step=."
            )
        ends = max(low, low - length), min(high, high - length), low, high

    def old(rows: pd.DataFrame) -> pd.Series:
        return read(rows[name]).clip(*ends[:2]) if ends else read(rows[name])

    def new(rows: pd.DataFrame) -> pd.Series:
        return (old(rows) + length).clip(*ends[2:]) if ends else old(rows) + length

    return Change(f"{name} {'+' if step > 0 else '-'} {abs(step):g}", new, old, step)


def _by_label(column: pd.Series) -> dict[str, Any]:
    distinct = column.drop_duplicates()
    index, labels = factorize(distinct.to_frame("level"), ["level"], "")
    return dict(zip(labels, distinct.iloc[np.argsort(index)], strict=True))


def predictors_of(structure: Structure, name: str) -> list[Predictor]:
    found = [one for design in structure.designs for one in design.predictors]
    return [one for one in found if name in one.expression.variables]


def _reference(structure: Structure, name: str) -> str:
    """The reference level of a column that is a category itself, or ""."""
    own = [one for one in predictors_of(structure, name) if one.expression.operation == "column"]
    own += [one for label, one in conditions(structure).items() if label == name]
    return next((one.levels[one.reference] for one in own if one.levels), "")


def is_date(structure: Structure, name: str) -> bool:
    return any(name in design.dates for design in structure.designs)
