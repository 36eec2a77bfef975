"""A regression's coefficients, taken off the link scale."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.answers.tables import Answers
from plainbayes.data.design import Design
from plainbayes.data.labels import locate
from plainbayes.errors import InputError
from plainbayes.modelling.structures.regression import Regression
from plainbayes.quantity.table import Table

if TYPE_CHECKING:
    from plainbayes.fit import Fit

MEASURES = {"log": "rate ratio", "logit": "odds ratio", "identity": "difference"}
ENDS = ["estimate", "lower", "upper"]


@np.errstate(over="ignore")
def effects(fit: "Fit", widths: ArrayLike = 0.95) -> Table:
    """One row for each coefficient and width: what one unit more, or another level, does.

    Under a log or logit link the estimate is exp(β), and the percent change 100 (exp(β) − 1).
    `p_positive` is P(β > 0).

    >>> import plainbayes as pb
    >>> model = pb.poisson("accidents ~ year", pb.example("airline"), exposure="miles")
    >>> model.fit().effects()["percent_change"].round().tolist()
    [-10.0]
    """
    structure = fit.structure
    if not isinstance(structure, Regression) or not (names := _changes(structure.design)):
        raise InputError(
            "effects() needs a formula with an intercept and predictors, such as 'y ~ x'. "
            "To compare groups, use decide() or contrast()."
        )
    measure = MEASURES[structure.link.name]
    rows = pd.concat(
        [fit[name].summary(widths).assign(p_positive=fit[name].prob(above=0)) for name in names]
    )
    linked, is_ratio = rows[ENDS].to_numpy().T, measure != "difference"
    percents = 100 * np.expm1(linked) if is_ratio else np.full_like(linked, np.nan)
    columns = {
        "variable": rows["variable"].array,
        "measure": measure,
        **dict(zip(ENDS, np.exp(linked) if is_ratio else linked, strict=True)),
        "width": rows["width"].to_numpy(),
        **dict(zip(["percent_change", "percent_lower", "percent_upper"], percents, strict=True)),
        "p_positive": rows["p_positive"].to_numpy(),
    }
    one_sided = [one.note for one in one_sided_levels(structure)]
    notes = [*fit.model.reference_note(), *_notes(structure.design, measure), *one_sided]
    return Answers(columns, notes=[*notes, *fit.notes])


class OneSided(NamedTuple):
    """A level of the predictor at that position, with no events (`side` −1) or no failures (1)."""

    predictor: int
    level: int
    side: int
    note: str


def one_sided_levels(structure: Regression) -> list[OneSided]:
    """The levels whose likelihood keeps rising towards one end, where only the prior stops it."""
    cells, family, found = structure.cells, structure.family, []
    for place, predictor in enumerate(structure.design.predictors):
        if not (family.counts and predictor.levels and predictor.expression.operation == "column"):
            continue
        index = locate(cells.keys, predictor.expression.variables, "", predictor.levels)
        for side, end, what in ((-1, 0, "events"), (1, family.range.upper, "failures")):
            elsewhere = np.bincount(index, (cells.mean != end) & (cells.weight > 0))
            for level in np.flatnonzero(elsewhere == 0).tolist():
                note = (
                    f"There are no {what} where {predictor.label} is {predictor.levels[level]}, so "
                    f"the data limit its effect on one side only. The rest comes from the prior."
                )
                found.append(OneSided(place, level, side, note))
    return found


def _changes(design: Design) -> list[str]:
    """Leave out the intercept, and in `0 + g` the levels of g, which are each an intercept."""
    origins: set[tuple[int, ...]] = {()}
    for column in design.columns:
        parts = [(design.predictors[position], level) for position, level in column.parts]
        at_reference = all(one.levels and level == one.reference for one, level in parts)
        if at_reference and "Intercept" not in design.names:
            origins.add(tuple(position for position, _ in column.parts))
    return [
        column.name
        for column in design.columns
        if tuple(position for position, _ in column.parts) not in origins
    ]


def _notes(design: Design, measure: str) -> list[str]:
    notes = {
        "A numeric predictor's effect is that of one unit more.": any(
            not one.levels for one in design.predictors
        ),
        "Dates count in years.": bool(design.dates),
        "Percent changes are in the odds, not in the probability.": measure == "odds ratio",
        "Some predictors enter several terms, whose effects add up: see contrast().": any(
            len(column.parts) > 1 for column in design.columns
        )
        or any(one.width > 1 and not one.levels for one in design.predictors),
    }
    return [note for note, applies in notes.items() if applies]
