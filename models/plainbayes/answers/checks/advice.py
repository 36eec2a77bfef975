"""The model to try after each failure, as a call that the user can paste.

It must estimate what the fitted model does. Where no model can, the advice says so.
"""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.answers.checks import weighting
from plainbayes.answers.checks.baseline import Baseline
from plainbayes.answers.checks.calls import Call, code, term
from plainbayes.answers.checks.columns import predictors
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample, against_population
from plainbayes.answers.checks.shape import Lopsided, find_lopsided, fits_means, proportional
from plainbayes.answers.checks.statistics import Statistic
from plainbayes.data.dates import holds_dates
from plainbayes.modelling.families import FAMILIES, family_named
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.families.zeros import ZERO
from plainbayes.modelling.priors.parameter import Priors
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.support import AMOUNTS

FEWEST_POOLED = 5  # fewer groups say next to nothing about their own spread
_AS_A_PREDICTOR = (
    "The formula needs a column with each {} as a number, or as a date like 2022-03-31."
)
_ALTERNATING = "Look for events that were moved from one row to the next, or for a two-step cycle."
_NO_WIDER = (
    "Large and small {0} have different rates, so a model with more spread would change the "
    "answer: it estimates a mean over {0}, and this one a ratio of totals. plainbayes has no model "
    "that widens the intervals and keeps that ratio. Use the estimates, and take their intervals "
    "as too narrow."
)


def _new_name(structure: Structure, name: str) -> str:
    while name in structure.observations.source.columns:
        name += "_"
    return name


def _with_number(structure: Structure, sample: Sample, along: str) -> tuple[Call, str] | None:
    """The call, and `along` as a predictor. None for labels that do not sort as time runs."""
    call = Call.of(structure)
    values, column = sample.frame[along], f"data[{code(along)}]"
    if values.dtype.kind in "biuf" or holds_dates(values):
        return call, term(along)
    if values.dtype.kind == "m" and not isinstance(values.dtype, pd.ArrowDtype):
        name, text = "days", f"({column} - {column}.min()).dt.total_seconds() / 86400"
    elif not values.iloc[np.argsort(sample.times[along])].is_monotonic_increasing:
        return None
    else:
        name, text = "step", f'{column}.rank(method="dense")'
    name = _new_name(structure, name)
    return call.with_column(name, text), name


@dataclass(frozen=True)
class Misfit:
    """The data against the model, and the candidate of a check that fared worst."""

    baseline: Baseline
    data: Refit
    statistic: Statistic

    @property
    def lopsided(self) -> Lopsided | None:
        return find_lopsided(self.baseline, self.data)


def for_failure(
    check: str,
    too_high: Container[str],
    structure: Structure,
    sample: Sample,
    misfit: Misfit | None,
) -> str:
    """`too_high` names the failed checks whose statistics are above those of the replicates."""
    if misfit is None:  # only a statistic of the user's own could be tried
        return _for_tails(structure, sizes_matter=False)
    column = misfit.statistic.column
    if check in ("trend", "autocorrelation"):
        return _for_time(check, too_high, structure, sample, misfit.statistic)
    units = misfit.statistic.pattern if check == "groups" else None
    sizes_matter = weighting.sizes_matter(misfit.baseline, misfit.data, units)
    match check:
        case "curve":
            return f"Let the line bend: {Call.of(structure).plus(f's({term(column)})')}"
        case "calibration":
            return "Look for an interaction between the predictors, or try another link."
        case "spread":
            return _for_spread(structure, column)
        case "zeros" if column:
            call = Call.of(structure).with_formula(ZERO.name, term(column))
            return f"Let the share of zeros follow {column}: {call}"
        case "groups":
            return _for_groups(structure, sample, column, sizes_matter)
        case "dispersion":
            return _for_dispersion(structure, check in too_high, sizes_matter)
        case "zeros":
            return _for_zeros(structure, sizes_matter)
    if misfit.lopsided:
        return _for_lopsided(structure, misfit.lopsided)
    return _for_tails(structure, sizes_matter)


def _for_time(
    check: str, too_high: Container[str], structure: Structure, sample: Sample, seen: Statistic
) -> str:
    wanders = "autocorrelation" in too_high
    if check == "autocorrelation" and not wanders:
        return _ALTERNATING
    if (found := _with_number(structure, sample, seen.column)) is None:
        return f"Add a trend. {_AS_A_PREDICTOR.format(seen.column)}"
    call, number = found
    if check == "autocorrelation" or (wanders and seen.bend):
        by = f", by={term(seen.within)}" if seen.within else ""
        return f"Let neighbours be alike: {call.plus(f'ar({number}{by})')}"
    if seen.bend:
        return f"Let the trend bend: {call.plus(f'I(center({number})^2)')}"
    return f"Add a trend: {call.plus(number)}"


def _for_spread(structure: Structure, column: str) -> str:
    family, call = structure.family, Call.of(structure).plus()
    if family.support.labelled:
        call = call.changed(family="categorical", link=None)
        return f"Give each category effects of its own: {call}"
    if proportional(family) and not family.arguments[1].links:
        call = call.changed(family="weibull", link=None)
    name = family_named(call.request.family).names[1]
    terms = term(column) if column else " + ".join(map(term, predictors(structure)))
    return f"Let the spread differ: {call.with_formula(name, terms)}"


def _for_groups(structure: Structure, sample: Sample, by: str, sizes_matter: bool) -> str:
    call = Call.of(structure)
    if sample.units[by].max() + 1 < FEWEST_POOLED:
        words = all(str(value)[:1].isalpha() for value in sample.frame[by].unique())
        effect = term(by) if words else f"C({term(by)})"
        return f"Give each {by} an effect of its own: {call.plus(effect)}"
    if sizes_matter:
        return _NO_WIDER.format(f"groups of {by}")
    if not structure.regressions and not call.request.by and call.request.family in POPULATIONS:
        return f"Use the pooled model: {call.changed(by=(by,), pool=True)}"
    remedy = f"Give each {by} a pooled effect"
    if structure.family.size.caps and call.request.link in (None, "logit"):
        # An odds ratio within a unit is further from 1 than that of the whole population.
        remedy += f", which makes the odds ratios those within one {by}"
    return f"{remedy}: {call.plus(f'(1 | {term(by)})')}"


def _wider(structure: Structure) -> Call | None:
    """The same model in the next wider family, if that can take the rows' sizes."""
    family, call = structure.family, Call.of(structure)
    if family.wider is None or against_population(structure):
        return None
    if family.size.caps and structure.request.size is None:
        return None
    if structure.request.size and family_named(family.wider).size.name != family.size.name:
        return None
    return call.plus().changed(family=family.wider)


def _for_dispersion(structure: Structure, more: bool, sizes_matter: bool) -> str:
    call, family = Call.of(structure), structure.family
    if any(name in structure.stated for name in family.names[1:] if name != ZERO.name):
        return f"Let the data set the spread: {call}"
    if not more:
        return (
            "The rows are more alike than chance allows, so the intervals are too wide. Look for "
            "copied, rounded or capped values."
        )
    if sizes_matter:
        return _NO_WIDER.format("rows")
    if wider := _wider(structure):
        return f"Allow more spread: {wider}"
    row = _new_name(structure, "row")
    call = call.with_column(row, "range(len(data))")
    pooled = call.plus(f"(1 | {row})") if call.terms or call.request.by else None
    return f"Let the rows differ: {pooled or call.changed(by=(row,), pool=True)}"


def _for_zeros(structure: Structure, sizes_matter: bool) -> str:
    if not sizes_matter and (wider := _wider(structure)):
        return f"Allow more spread, and so more zeros: {wider}"
    return (
        "plainbayes has no model that allows for these zeros and estimates the same rate. Look "
        "for rows that could not have had an event, or for a predictor that sets them apart. "
        "Until then, do not forecast single rows."
    )


def _of_amounts(structure: Structure) -> Call | None:
    """The same model in the family that estimates the mean of positive amounts, if it can be."""
    families = map(family_named, FAMILIES)
    amounts = next(one for one in families if one.support is AMOUNTS and one.first.is_mean)
    family, request, regression = structure.family, structure.request, structure.regression
    if family is amounts or request.size or against_population(structure):
        return None
    if regression and regression.measure == "difference" and regression.offset.any():
        return None  # under the log link the offset would multiply
    if structure.observations.rows()[structure.response.outcome].min() <= 0:
        return None
    spread = (request.formulas or {}).get(family.scale.name) if family.scale else None
    formulas = {amounts.names[1]: spread.split("~", 1)[-1].strip()} if spread else None
    call = Call.of(structure).plus() if request.pool else Call.of(structure)
    return call.changed(family=amounts.name, link=None, formulas=formulas)


def _for_lopsided(structure: Structure, lopsided: Lopsided) -> str:
    finding = f"{lopsided.reason}, and a Student-t model would not estimate their mean."
    if lopsided.upward and (call := _of_amounts(structure)):
        ratios = ", and its effects are ratios" if call.terms else ""
        return f"{finding} The {call.title} does{ratios}: {call}"
    if not fits_means(structure.family):
        way = "Use a Normal model for the means, and do not forecast single values."
    elif lopsided.means_hold:
        way = "Use the means, and do not forecast single values."
    else:
        way = (
            "This fit does estimate the means, but under so much skew their intervals are "
            "only rough. Do not forecast single values."
        )
    return f"{finding} plainbayes has no model of their shape. {way}"


def _for_tails(structure: Structure, sizes_matter: bool) -> str:
    if not sizes_matter and (wider := _wider(structure)):
        return f"Use the heavier tails of the {wider.title}: {wider}"
    look = "Look for an error in the unusual rows, or for a predictor that sets them apart."
    if not structure.family.first.is_mean and (call := _of_amounts(structure)):
        return f"{look} The {call.title} estimates the mean even if its shape is wrong: {call}"
    return look


def for_conflict(structure: Structure, name: str) -> str:
    kept = dict(
        Priors([one for one in structure.stated.values() if not one.default and one.name != name])
    )
    call = Call.of(structure).changed(priors=kept)
    return f"Check the units of the prior on {name}, and compare with the default: {call}"
