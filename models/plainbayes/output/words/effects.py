"""A regression's coefficients in words."""

from collections.abc import Iterable
from math import floor, isfinite, log10
from typing import Any

import numpy as np

from plainbayes.answers.effects import OneSided, one_sided_levels
from plainbayes.data.design import Design
from plainbayes.modelling.parts.regression import Regression
from plainbayes.output.words.numbers import Scale, amount, chance, listed, upright
from plainbayes.output.words.sentences import Words
from plainbayes.quantity.digits import format_width

MOST_EFFECTS = 5


def of_effects(words: Words, regression: Regression) -> list[str]:
    """A sentence for each coefficient that means something alone."""
    structure, design, argument = words.fit.structure, regression.design, regression.argument
    subject = words.subject_of(argument)
    tangled = _tangled(design)
    simple = [
        place
        for place, column in enumerate(design.columns)
        if len(column.parts) == 1 and tangled.isdisjoint(_variables(design, [column.parts[0][0]]))
    ]
    found = [_effect(words, regression, place) for place in simple[:MOST_EFFECTS]]
    if len(simple) > MOST_EFFECTS:
        found.append(f"The table of estimates has {len(simple) - MOST_EFFECTS:,} more.")
    if tangled:
        found.append(
            f"No single number says how the {subject} changes with "
            f"{listed(sorted(tangled))}, because the model has a curve or an interaction "
            f"there. Compare forecasts instead."
        )
    elif len({column.parts[0][0] for column in design.columns if column.parts}) > 1:
        found.append("Each comparison holds the other predictors fixed.")
    intercept_only = len(design.columns) == 1 and not design.columns[0].parts
    if intercept_only and not design.offsets:
        intercept = words.fit[regression.fixed.names[0]]
        level = words.value(argument, regression.link.invert(words.three(intercept)))
        opening = "In a typical group, the" if regression.groups else "The"
        found.append(f"{opening} {subject} is {level}.")
    elif argument.is_mean and structure.family.size.scales:
        overall = words.scale(structure.response.mean).exactly(structure.response.mean)
        found.append(f"Over all the rows, the observed {words.subject} is {overall}.")
    return [*found, *(one.note for one in _one_sided(words, regression)[:MOST_EFFECTS])]


def _tangled(design: Design) -> set[str]:
    """The table's columns that are in a curve, an interaction or more than one term."""
    seen: set[str] = set()
    tangled: set[str] = set()
    for term in {tuple(place for place, _ in column.parts) for column in design.columns}:
        names, predictors = _variables(design, term), [design.predictors[place] for place in term]
        curved = any(one.width > 1 and not one.levels for one in predictors)
        tangled |= names if curved or len(term) > 1 else names & seen
        seen |= names
    return tangled


def _one_sided(words: Words, regression: Regression) -> list[OneSided]:
    structure = words.fit.structure
    return one_sided_levels(structure) if regression is structure.regression else []


def _variables(design: Design, term: Iterable[int]) -> set[str]:
    return {name for place in term for name in design.predictors[place].expression.variables}


def _effect(words: Words, regression: Regression, place: int) -> str:
    column = regression.design.columns[place]
    predictor, level = regression.design.predictors[column.parts[0][0]], column.parts[0][1]
    coefficient, step = words.fit[regression.fixed.names[place]], 1.0
    three, name = words.three(coefficient), predictor.label
    if predictor.levels:
        name = listed(predictor.expression.variables) if name.startswith("C(") else name
        parts = [one.parts for one in regression.design.columns]
        if ((column.parts[0][0], predictor.reference),) in parts:  # a level, not a contrast
            return _level(words, regression, f"{name} {predictor.levels[level]}", three)
        opening = (
            f"Where {name} is {predictor.levels[level]} rather than "
            f"{predictor.levels[predictor.reference]}"
        )
        if bound := _bound(words, regression, column.parts[0], three):
            return f"{opening}, {bound}."
    else:
        step = _step(float(np.ptp(regression.fixed.coded.columns[:, place])))
        opening = f"For each increase of {amount(step)} in {name}"
        if predictor.expression.operation == "years":
            opening = f"For each {'year' if step == 1 else f'{amount(step)} years'} of {name}"
    return f"{opening}, {_change(words, regression, step * three, coefficient.prob(above=0))}."


def _level(words: Words, regression: Regression, name: str, three: Any) -> str:
    level = words.value(regression.argument, regression.link.invert(three))
    if len(regression.design.predictors) > 1:
        name += " and any other predictors at zero"
    return f"For {name}, the {words.subject_of(regression.argument)} is {level}."


def _changing(words: Words, regression: Regression) -> tuple[str, str, str]:
    """What a coefficient changes, with the ending of its verbs and its form of "be"."""
    if regression.measure == "odds ratio":
        return f"odds of {words.fit.structure.response.outcome}", "", "are"
    if regression.argument.is_log and len(words.fit.structure.regressions) == 1:
        return words.subject, "s", "is"  # with one spread, the mean changes in the same ratio
    return words.subject_of(regression.argument), "s", "is"


def _bound(words: Words, regression: Regression, part: tuple[int, int], linked: Any) -> str:
    """Where a level or its reference has no events, the one end that the data support."""
    place, level = part
    sides = {one.level: one.side for one in _one_sided(words, regression) if one.predictor == place}
    side = sides.get(level, 0)
    reference_side = sides.get(regression.design.predictors[place].reference, 0)
    if not (side or reference_side) or regression.measure == "difference":
        return ""
    subject, _, be = _changing(words, regression)
    if side == reference_side:
        return f"the data cannot say how the {subject} would change"
    word, end = ("most", linked[2]) if side < reference_side else ("least", linked[1])
    return (
        f"the {subject} {be} multiplied by at {word} {Scale().exactly(np.exp(end), 2)} "
        f"({format_width((1 + words.width) / 2)} probability)"
    )


def _change(words: Words, regression: Regression, linked: Any, rising: float) -> str:
    """A change on the link scale, as an amount, a percentage or, if it is large, a factor."""
    subject, s, be = _changing(words, regression)
    factor = None
    if regression.measure == "difference":
        three, scale = linked, words.scale(abs(linked[0])).of_differences
    else:
        with np.errstate(over="ignore"):
            three, scale = np.expm1(linked), Scale(100, "%")
            large = three[2] > 2 or three[1] < -0.99
            factor = Scale().about(np.exp(linked), words.width) if large else None
    if linked[1] < 0 < linked[2]:
        size = f"factor is {factor}" if factor else f"change is {scale.about(three, words.width)}"
        return (
            f"it is unclear whether the {subject} rise{s} or fall{s}: the {size}, and the "
            f"probability of a {'rise' if rising >= 0.5 else 'fall'} is "
            f"{chance(max(rising, 1 - rising))}"
        )
    if factor:
        return f"the {subject} {be} multiplied by {factor}"
    falls, three = upright(three)
    return f"the {subject} {'fall' if falls else 'rise'}{s} by {scale.about(three, words.width)}"


def _step(span: float) -> float:
    """One unit of a predictor, unless that is far more or far less than the data cover."""
    if 1 <= span < 200 or span == 0 or not isfinite(span):
        return 1.0
    return 10.0 ** floor(log10(span / 2))
