"""Advice for a wrong distribution: its dispersion, zeros, spread or shape."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.answers.checks.calls import AddedColumn, Advice, Call, code
from plainbayes.answers.checks.columns import MOST_LEVELS, predictors
from plainbayes.answers.checks.harm import Harm, Misfit, Residuals
from plainbayes.answers.checks.influence import as_missing
from plainbayes.answers.checks.sample import against_population
from plainbayes.answers.checks.shape import (
    FEWEST_ROWS,
    few_values,
    fits_means,
    looks_lognormal,
    proportional,
)
from plainbayes.answers.checks.weighting import sizes_matter
from plainbayes.data.censoring import Censoring
from plainbayes.modelling.families import FAMILIES, family_named
from plainbayes.modelling.families.zeros import ZERO
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.support import AMOUNTS

NO_WIDER = (
    "Large and small {0} have different rates, so a model with more spread would change the "
    "answer: it estimates a mean over {0}, and this one a ratio of totals. No model will do. Use "
    "the estimates, and take their intervals as too narrow."
)
_LOOK = "Look for an error in the unusual rows, or for a predictor that sets them apart."


def clustered(structure: Structure, units: str | bool) -> Call | None:
    """The same model with cluster=, if it can have that and has enough units."""
    if structure.latent_terms or structure.request.pool:
        return None
    call = Call.of(structure).changed(cluster=units)
    return None if call.refusal() else call


def _by_row(structure: Structure, words: str) -> Advice | None:
    if (call := clustered(structure, True)) is None:
        return None
    return Advice(f"{words}, and take the uncertainty from how the rows vary", call)


def for_code(misfit: Residuals) -> Advice:
    assert misfit.code is not None
    return as_missing(misfit.structure, {misfit.structure.response.outcome: misfit.code})


def for_limits(misfit: Misfit) -> Advice:
    structure, limits = misfit.structure, misfit.limits
    outcome, call = structure.response.outcome, Call.of(structure)
    share = np.isin(misfit.baseline.outcome, list(limits)).mean()
    words = (
        f"{share:.0%} of the values are {' or '.join(f'{x:.15g}' for x in limits)}, and none is "
        f"beyond. If the true values stop there, this is no fault in a mean. If only the "
        f"measurement does, they are censored"
    )
    if call.computed or structure.request.size or structure.request.censoring:
        return Advice(f"{words}.")
    sides = ", ".join(f"{value!r}: {code(side)}" for value, side in limits.items())
    text = f'data[{code(outcome)}].map({{{sides}}}).fillna("none")'
    added = AddedColumn(
        "side", text, outcome, lambda x: pd.to_numeric(x).map(limits).fillna("none")
    )
    call, side = call.without_pool().with_column(added)
    return Advice(words, call.changed(censoring=Censoring(censored=side)))


def _wider(structure: Structure) -> Call | None:
    """The same model in the next wider family, if that can take the rows' sizes."""
    family, call = structure.family, Call.of(structure)
    if family.wider is None or against_population(structure):
        return None
    if family.size.caps and structure.request.size is None:
        return None
    if structure.request.size and family_named(family.wider).size.name != family.size.name:
        return None
    return (call if structure.request.zeros else call.without_by()).changed(family=family.wider)


def for_mean(structure: Structure) -> Advice | None:
    """A model that keeps the total, or one in which the outcome need not follow its offset."""
    call, request = Call.of(structure), structure.request
    counts = (one for one in map(family_named, FAMILIES) if one.reduction == "sums")
    plain = next((one.name for one in counts if request.family in (one.name, one.wider)), "")
    if plain and (plain != request.family or request.zeros) and not structure.latent_terms:
        kept = call.changed(
            family=plain, zeros=None, formulas=None, cluster=request.cluster or True
        )
        return Advice("Fit the ratio of totals, with the uncertainty that the data show", kept)
    if offset := re.search(r"\boffset\((log\([^()]*\))\)", call.terms):
        call = replace(call, terms=call.terms.replace(offset[0], offset[1]))
        call = call.with_formula(ZERO.name, offset[1]) if request.zeros else call
        words = f"The outcome is not in proportion to its offset, so fit the slope of {offset[1]}"
        return Advice(words, call, moves_intercept=True)
    return None


def for_dispersion(misfit: Misfit, more: bool) -> Advice:
    structure, call = misfit.structure, Call.of(misfit.structure)
    spreads = [name for name in structure.family.names[1:] if name != ZERO.name]
    if any(name in structure.stated for name in spreads):
        return Advice("Let the data set the spread", call, without=(*spreads, "variance"))
    if not more:
        return Advice(
            "The rows are more alike than chance allows, so the intervals are too wide. No model "
            "will do: look for copied, rounded or capped values."
        )
    if sizes_matter(misfit.baseline, misfit.data):
        return _by_row(structure, "Keep the ratio of totals") or Advice(NO_WIDER.format("rows"))
    if wider := _wider(structure):
        return Advice("Allow more spread", wider)
    if not structure.response.known and (advice := _by_row(structure, "Keep the model")):
        return advice
    outcome = structure.response.outcome
    call, row = call.with_column(AddedColumn("row", "range(len(data))", outcome, _numbered))
    pooled = call.plus(f"(1 | {row})") if call.terms or call.request.by else None
    return Advice("Let the rows differ", pooled or call.changed(by=(row,), pool=True))


def _numbered(column: pd.Series) -> np.ndarray:
    return np.arange(len(column))


def for_zeros(misfit: Misfit, overdispersed: bool) -> Advice:
    structure, call = misfit.structure, Call.of(misfit.structure)
    if column := misfit.statistic.column:
        call = call.with_formula(ZERO.name, call.as_term(column))
        return Advice(f"Let the share of zeros follow {column}", call)
    if sizes_matter(misfit.baseline, misfit.data):
        return _by_row(structure, "Keep the ratio of totals") or Advice(NO_WIDER.format("rows"))
    if overdispersed and (wider := _wider(structure)):
        return Advice("Allow more spread, and so more zeros", wider)
    words = "Give the extra zeros a process of their own, and read the mean from average()"
    return Advice(words, _with_zeros(structure, call, "inflated"))


def _all_predictors(structure: Structure, call: Call) -> str:
    return " + ".join(call.as_term(name) for name in predictors(structure))


def _with_zeros(structure: Structure, call: Call, kind: str) -> Call:
    """The zeros follow every predictor, or an effect on them would be lost from the mean."""
    call = call.without_pool().changed(zeros=kind)
    terms = _all_predictors(structure, call)
    return call.with_formula(ZERO.name, terms) if terms else call


def for_spread(misfit: Misfit) -> Advice:
    structure, column = misfit.structure, misfit.statistic.column
    family, call, words = structure.family, Call.of(structure).without_by(), "Let the spread differ"
    if family.support.labelled:
        if structure.request.censoring:
            return Advice("No model will do. Fit each group apart, and compare their shares.")
        call = call.changed(family="categorical", link=None)
        return Advice("Give each category effects of its own, and compare shares", call)
    if proportional(family):
        if not family.arguments[1].links and (apart := _each_group_apart(structure)):
            return apart
        words = "No one ratio holds, so let the shape differ, and compare survival at set times"
        call = call if family.arguments[1].links else call.changed(family="weibull", link=None)
    name = family_named(call.request.family).names[1]
    terms = call.as_term(column) if column else _all_predictors(structure, call)
    if terms in (call.request.formulas or {}).get(name, "").replace("~", " + ").split(" + "):
        return _by_row(structure, "Keep the model") or Advice(f"No model will do. {_LOOK}")
    return Advice(words, call.with_formula(name, terms))


def _each_group_apart(structure: Structure) -> Advice | None:
    """A baseline of any shape for each group, if the predictors make only a few."""
    names = predictors(structure)
    if not names or structure.latent_terms:
        return None
    if len(structure.cells.keys[names].drop_duplicates()) > MOST_LEVELS:
        return None
    call = replace(Call.of(structure), terms="").changed(
        family="survival", by=tuple(names), link=None, formulas=None, reference=None, knots=()
    )
    words = "Give each group a hazard of its own shape, and compare survival at set times"
    return Advice(words, call, moves_intercept=True)


def _of_amounts(structure: Structure, by_mean: bool = True) -> Call | None:
    """The same model in the family that fits the mean of amounts, or their logarithm."""
    families = map(family_named, FAMILIES)
    amounts = next(
        one for one in families if one.support is AMOUNTS and one.first.is_mean == by_mean
    )
    family, request, regression = structure.family, structure.request, structure.regression
    if request.family == amounts.name or request.size or against_population(structure):
        return None
    if regression and regression.measure == "difference" and regression.offset.any():
        return None  # under the log link the offset would multiply
    outcome = structure.observations.table()[structure.response.outcome]
    if (least := outcome.min()) < 0 or (least == 0 and request.censoring):
        return None
    if (outcome == 0).sum() == 1 and structure.observations.count < FEWEST_ROWS:
        return None  # one 0 among a few values shows neither a floor nor a process of its own
    formulas = dict(request.formulas or {})
    if spread := formulas.pop(family.names[1], None):
        formulas[amounts.names[1]] = spread.split("~", 1)[-1].strip()
    formulas = {name: formulas[name] for name in (amounts.names[1], ZERO.name) if name in formulas}
    call = Call.of(structure).without_pool()
    call = call.changed(family=amounts.name, link=None, formulas=formulas or None)
    return _with_zeros(structure, call, "hurdle") if least == 0 and not request.zeros else call


def for_shape(misfit: Misfit, harm: Harm) -> Advice:
    structure, request = misfit.structure, misfit.structure.request
    if (values := few_values(misfit.baseline)) and not (request.size or request.zeros):
        call = Call.of(structure).without_pool()
        family = "binomial" if {*misfit.baseline.outcome} == {0, 1} else "ordinal"
        means = "contrast() still compares their means" if call.terms else "the fit has their mean"
        words = f"Fit the {values} answers as they are; {means}"
        return Advice(words, call.changed(family=family, link=None, formulas=None))
    if misfit.lopsided:
        return _for_lopsided(misfit)
    if sizes_matter(misfit.baseline, misfit.data):
        advice = Advice(f"No model with heavier tails keeps the ratio of totals. {_LOOK}")
    else:
        residuals = misfit.residuals
        advice = for_tails(structure, heavy=(residuals**4).mean() > 3 * residuals.var() ** 2)
    if advice.call is None and harm == Harm.INTERVAL:
        advice = _by_row(structure, "Keep the model") or advice
    return advice if advice.call else _for_long_tail(misfit) or advice


def _for_long_tail(misfit: Misfit) -> Advice | None:
    """A lognormal's mean rests on its shape. So the rows must show that shape, or be censored."""
    structure = misfit.structure
    if family_named(structure.request.family).support is not AMOUNTS:
        return None
    skewed = (misfit.residuals**3).sum() > 0
    suits = skewed if structure.request.censoring else looks_lognormal(misfit.baseline)
    if not suits or not (call := _of_amounts(structure, by_mean=False)):
        return None
    return Advice(f"Use the longer tail of the {call.title}, and read means from average()", call)


def _for_lopsided(misfit: Misfit) -> Advice:
    finding = f"{misfit.lopsided}, and a Student-t model would not estimate their mean."
    if (misfit.residuals**3).sum() > 0 and (call := _of_amounts(misfit.structure)):
        ratios = ", and its effects are ratios" if call.terms else ""
        hurdle = " with a hurdle" if call.request.zeros else ""
        return Advice(f"{finding} The {call.title}{hurdle} does{ratios}", call)
    way = "This fit" if fits_means(misfit.structure.family) else "A Normal model"
    return Advice(f"{finding} No model has their shape. {way} estimates the means.")


def for_tails(structure: Structure, heavy: bool = True) -> Advice:
    family = family_named(structure.request.family)
    if (heavy or family.support.whole) and (wider := _wider(structure)):
        return Advice(f"Use the heavier tails of the {wider.title}", wider)
    if family.support.is_time and structure.request.family != "survival":
        if family.names[1] in structure.regressions:  # no one baseline gives such hazards
            return _each_group_apart(structure) or Advice(
                f"No model is known to do better. {_LOOK}"
            )
        call = Call.of(structure).changed(family="survival", link=None, formulas=None)
        return Advice("Let the hazard take any shape, and compare medians or survival", call)
    exact = not family.support.is_time and not structure.request.censoring
    if not family.first.is_mean and exact and (amounts := _of_amounts(structure)):
        words = f"{_LOOK} The {amounts.title} estimates the mean even if its shape is wrong"
        return Advice(words, amounts)
    return Advice(f"No model is known to do better. {_LOOK}")
