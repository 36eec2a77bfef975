"""A regression's coefficients, taken off the link scale."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.tables import Answers
from plainbayes.data.labels import locate
from plainbayes.errors import InputError
from plainbayes.modelling.description import reference_note
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.table import Table

ENDS = ["estimate", "lower", "upper"]


@np.errstate(over="ignore")
def effects(fit: Fitted, widths: ArrayLike = 0.95) -> Table:
    """One row for each coefficient and width: what one unit more, or another level, does.

    Under a log or logit link the estimate is exp(β), and the percent change 100 (exp(β) − 1).
    `p_positive` is P(β > 0).

    >>> import plainbayes as pb
    >>> model = pb.poisson("accidents ~ year", pb.example("airline"), exposure="miles")
    >>> model.fit().effects()["percent_change"].round().tolist()
    [-10.0]
    """
    structure = fit.structure
    measures = {
        name: _measure(structure, regression)
        for regression in structure.regressions.values()
        for name in _changes(regression)
    }
    if not measures:
        raise InputError(
            "effects() needs a formula with an intercept and predictors, such as 'y ~ x'. "
            "To compare groups, use decide() or contrast()."
        )
    rows = pd.concat(
        fit[name].summary(widths).assign(p_positive=fit[name].prob(above=0), measure=measure)
        for name, measure in measures.items()
    )
    linked, is_ratio = rows[ENDS].to_numpy().T, (rows["measure"] != "difference").to_numpy()
    percents = np.where(is_ratio, 100 * np.expm1(linked), np.nan)
    columns = {
        "variable": rows["variable"].array,
        "measure": rows["measure"].array,
        **dict(zip(ENDS, np.where(is_ratio, np.exp(linked), linked), strict=True)),
        "width": rows["width"].to_numpy(),
        **dict(zip(["percent_change", "percent_lower", "percent_upper"], percents, strict=True)),
        "p_positive": rows["p_positive"].to_numpy(),
    }
    notes = [note for one in structure.regressions.values() for note in _notes(one)]
    notes += [one.note for one in one_sided_levels(structure)]
    return Answers(columns, notes=[*reference_note(structure), *dict.fromkeys(notes), *fit.notes])


def _measure(structure: Structure, regression: Regression) -> str:
    """A ratio is named for what it is a ratio of."""
    if regression.measure != "ratio":
        return regression.measure
    if not regression.argument.is_log:
        return f"{regression.argument.name} ratio"
    # A factor on a typical value is one on the mean too, unless the spread changes with it.
    return "mean ratio" if len(structure.regressions) == 1 else "median ratio"


class OneSided(NamedTuple):
    """A level of the predictor at that position, with no events (`side` −1) or no failures (1)."""

    predictor: int
    level: int
    side: int
    note: str


def one_sided_levels(structure: Structure) -> list[OneSided]:
    """The levels whose likelihood keeps rising towards one end, where only the prior stops it."""
    cells, family, regression = structure.cells, structure.family, structure.regression
    found: list[OneSided] = []
    if regression is None or not family.support.whole:
        return found
    for place, predictor in enumerate(regression.design.predictors):
        if not (predictor.levels and predictor.expression.operation == "column"):
            continue
        index = locate(cells.keys, predictor.expression.variables, "", predictor.levels)
        for side, end, what in ((-1, 0, "events"), (1, family.mean_range.upper, "failures")):
            elsewhere = np.bincount(index, (cells.mean != end) & (cells.weight > 0))
            for level in np.flatnonzero(elsewhere == 0).tolist():
                note = (
                    f"There are no {what} where {predictor.label} is {predictor.levels[level]}, so "
                    f"the data limit its effect on one side only. The rest comes from the prior."
                )
                found.append(OneSided(place, level, side, note))
    return found


def _changes(regression: Regression) -> list[str]:
    """Leave out the intercept, and in `0 + g` the levels of g, which are each an intercept."""
    design = regression.design
    origins: set[tuple[int, ...]] = {()}
    for column in design.columns:
        parts = [(design.predictors[position], level) for position, level in column.parts]
        at_reference = all(one.levels and level == one.reference for one, level in parts)
        if at_reference and "Intercept" not in design.names:
            origins.add(tuple(position for position, _ in column.parts))
    return [
        name
        for name, column in zip(regression.fixed.names, design.columns, strict=True)
        if tuple(position for position, _ in column.parts) not in origins
    ]


def _notes(regression: Regression) -> Iterator[str]:
    design = regression.design
    numeric = [one for one in design.predictors if not one.levels]
    if numeric:
        yield "A numeric predictor's effect is that of one unit more."
    if design.dates:
        yield "Dates count in years."
    if regression.measure == "odds ratio":
        yield "Percent changes are in the odds, not in the probability."
    interacts = any(len(column.parts) > 1 for column in design.columns)
    if interacts or any(one.width > 1 for one in numeric):
        yield "Some predictors enter several terms, whose effects add up: see contrast()."
