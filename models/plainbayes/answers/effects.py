"""A regression's coefficients, taken off the link scale."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.answers.curves import basis_effects, curve_effects, is_basis
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.tables import Answers
from plainbayes.data.labels import locate
from plainbayes.errors import InputError
from plainbayes.maths.bounds import UNIT
from plainbayes.modelling.description import reference_note
from plainbayes.modelling.families import family_named
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.table import Table

ENDS = ["estimate", "lower", "upper"]
INVERSE_HAZARD = "inverse hazard ratio"
OF_TIMES = {
    "time ratio": "A time ratio above 1 means that the event comes later.",
    "hazard ratio": "A hazard ratio above 1 means that the event comes sooner.",
}
MEANINGS = {
    INVERSE_HAZARD: "Each ratio divides the hazard of stopping at a category, once it is reached.",
    "odds ratio": "Percent changes are in the odds, not in the probability.",
    "hazard ratio": "Percent changes are in the hazard, −log(1 − p), not in the probability.",
    "probit difference": (
        "Differences are on the probit scale. average_effect() gives those in the probability."
    ),
}


@np.errstate(over="ignore")
def effects(fit: Fitted, widths: ArrayLike = 0.95) -> Table:
    """One row for each coefficient and width: what one unit more, or another level, does.

    Where the measure is a ratio the estimate is exp(β), and the percent change 100 (exp(β) − 1).
    `p_positive` is P(β > 0).

    >>> import plainbayes as pb
    >>> model = pb.poisson("accidents ~ year", pb.example("airline"), exposure="miles")
    >>> model.fit().effects()["percent_change"].round().tolist()
    [-10.0]
    """
    structure = fit.structure
    found = [
        (quantity, _measure(structure, regression))
        for regression in structure.regressions.values()
        for quantity in (
            *(fit[name] for name in _changes(regression)),
            *basis_effects(fit, regression),
            *curve_effects(fit, regression),
        )
    ]
    if not found and any(one.series for one in structure.regressions.values()):
        raise InputError(
            "A series has a state for each time, and no effect. Use plot() or average()."
        )
    if not found:
        raise InputError(
            "effects() needs a formula with an intercept and predictors, such as 'y ~ x'. "
            "To compare groups, use decide() or contrast()."
        )
    rows = pd.concat(
        quantity.summary(widths).assign(p_positive=quantity.prob(above=0), measure=measure)
        for quantity, measure in found
    )
    linked, is_ratio = rows[ENDS].to_numpy().T, rows["measure"].str.endswith("ratio").to_numpy(bool)
    percents = np.where(is_ratio, 100 * np.expm1(linked), np.nan)
    columns = {
        "variable": rows["variable"].array,
        "measure": rows["measure"].array,
        **dict(zip(ENDS, np.where(is_ratio, np.exp(linked), linked), strict=True)),
        "width": rows["width"].to_numpy(),
        **dict(zip(["percent_change", "percent_lower", "percent_upper"], percents, strict=True)),
        "p_positive": rows["p_positive"].to_numpy(),
    }
    notes = [*_meanings(structure)]
    notes += [note for one in structure.regressions.values() for note in _notes(one)]
    notes += [one.note for one in one_sided_levels(structure)]
    return Answers(columns, notes=[*reference_note(structure), *dict.fromkeys(notes), *fit.notes])


def _measure(structure: Structure, regression: Regression) -> str:
    """A ratio is named for what it is a ratio of."""
    family = family_named(structure.request.family)
    if regression.measure == "hazard ratio" and family.support.labelled:
        return INVERSE_HAZARD
    if regression.measure != "ratio":
        return regression.measure
    argument = family.first if regression is structure.regression else regression.argument
    if argument.is_mean:
        return "risk ratio" if argument.range == UNIT else f"{argument.meaning} ratio"
    # A factor on a typical value is one on every quantile too, unless the spread changes with it.
    is_alone = not {*family.names[1:]} & {*structure.regressions}
    if argument.is_log:
        return "mean ratio" if is_alone else "median ratio"
    return f"{argument.meaning if is_alone else argument.name} ratio"


def _meanings(structure: Structure) -> Iterator[str]:
    """What the measures are measures of."""
    family, outcome = structure.family, structure.response.outcome
    measures = [_measure(structure, one) for one in structure.regressions.values()]
    if not family.support.ordered:
        yield (
            f"Each is of the odds of that category against {family.levels[0]}, which can rise "
            f"while its share falls. average_effect() gives the changes in the shares."
        )
    elif family.levels:
        yield (
            f"A positive coefficient means a higher {outcome}, alike at every cut. "
            f"average_effect() gives the changes in the shares."
        )
    if structure.request.zeros:
        zero = family.arguments[-1]
        own = f", and those of {zero.name}~ on the odds of a zero"
        own = own if zero.name in structure.regressions else ""
        yield (
            f"Effects are on the {family.first.meaning}{own}. "
            f"average_effect() gives those on the whole mean."
        )
    known = MEANINGS | (OF_TIMES if family.support.is_time else {})
    yield from (known[measure] for measure in measures if measure in known)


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
    sides = list(zip((-1, 1), family.first.lacking, strict=True))
    if regression.link.range.upper > family.first.range.upper:  # the range itself stops it
        sides.pop()
    for place, predictor in enumerate(regression.design.predictors):
        if not (predictor.levels and predictor.expression.operation == "column"):
            continue
        index = locate(cells.keys, predictor.expression.variables, "", predictor.levels)
        for side, what in sides:
            elsewhere = np.bincount(index, (structure.response.ends != side) & (cells.weight > 0))
            for level in np.flatnonzero(elsewhere == 0).tolist():
                note = (
                    f"There are no {what} where {predictor.label} is {predictor.levels[level]}, so "
                    f"the data limit its effect on one side only. The rest comes from the prior."
                )
                found.append(OneSided(place, level, side, note))
    return found


def _changes(regression: Regression) -> list[str]:
    """Without the intercept, the levels that stand in for it in `0 + g`, and curves' bases."""
    design = regression.design
    origins: set[tuple[int, ...]] = {()}
    lines = _lines(regression)
    for column in design.columns:
        parts = [(design.predictors[position], level) for position, level in column.parts]
        at_reference = all(one.levels and level == one.reference for one, level in parts)
        if at_reference and "Intercept" not in design.names:
            origins.add(tuple(position for position, _ in column.parts))
    return [
        name
        for name, column in zip(regression.fixed.names, design.columns, strict=True)
        if tuple(position for position, _ in column.parts) not in origins
        and not any(is_basis(design.predictors[position]) for position, _ in column.parts)
        and not any(design.predictors[position].label in lines for position, _ in column.parts)
    ]


def _lines(regression: Regression) -> set[str]:
    """The predictors that are the straight part of a smooth, whoever wrote them."""
    smooths = [term for term in regression.curves if not term.is_cyclic]
    return {name for term in smooths for name in (*term.lines, *term.along)}


def _notes(regression: Regression) -> Iterator[str]:
    design = regression.design
    lines, used = _lines(regression), {k for one in design.columns for k, _ in one.parts}
    own = [design.predictors[k] for k in used if design.predictors[k].label not in lines]
    numeric = [one for one in own if not one.levels]
    if numeric:
        yield "A numeric predictor's effect is that of one unit more."
    if any(one.expression.dates for one in own):
        yield "Dates count in years."
    if regression.groups and not regression.link.is_linear:
        groups = " and ".join(dict.fromkeys(term.grouping.factor for term in regression.groups))
        yield f"These are effects within one {groups}. average_effect() gives the population's."
    if regression.curves or any(map(is_basis, numeric)):
        yield "A curve is compared at some values of its column; plot('effect') shows all of it."
    for term in regression.series:
        if term.by in design.levels and "rho" not in term.roles:
            yield (
                f"The effect of {term.by} compares the levels that its series start from. "
                f"average_effect() gives it over all the rows."
            )
    if any(len(term.along) > 1 for term in regression.curves):
        yield "Along one column of a surface, the other is held at its median."
    terms = dict.fromkeys(tuple(place for place, _ in one.parts) for one in design.columns)
    for (place,) in (term for term in terms if len(term) == 1):
        if design.predictors[place].label in lines:
            continue
        partners = dict.fromkeys(other for term in terms if place in term for other in term)
        others = [design.predictors[other] for other in partners if other != place]
        for line in (one for one in others if one.label in lines):
            yield (
                f"The effect of {design.predictors[place].label} differs along "
                f"{line.expression.variables[0]}. average_effect() gives it over all the rows."
            )
        others = [one for one in others if one.label not in lines]
        if where := [f"{x.label} is {x.levels[x.reference] if x.levels else 0}" for x in others]:
            yield (
                f"The effect of {design.predictors[place].label} alone applies only where "
                f"{' and '.join(where)}. average_effect() gives it over all the rows."
            )
