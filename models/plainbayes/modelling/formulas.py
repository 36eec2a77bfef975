"""Read a request's formulas, and refuse options that do not go together."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from plainbayes.data.exposure import Exposure, with_offsets_as_exposure
from plainbayes.data.formula import Formula, parse_formula
from plainbayes.data.formula.tokens import quoted
from plainbayes.errors import FormulaError, InputError, choices
from plainbayes.modelling.families import family_named
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.families.censored import Censored
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.families.zeros import ZERO, Zeros
from plainbayes.modelling.links import CLOGLOG, LOG, Link
from plainbayes.modelling.request import Request
from plainbayes.modelling.terms import TERMS


def read_formulas(
    request: Request, family: Family, columns: Sequence[str]
) -> tuple[Request, dict[str, Formula]]:
    """The formula of the first argument and of any others. `offset(log(x))` becomes the size."""
    main = parse(request.formula, columns)
    has_exposure = family.size.scales and not family.size.caps
    if has_exposure and request.size is None and link_of(request, family, family.first) == LOG:
        main = with_offsets_as_exposure(main)
    if not has_exposure and link_of(request, family, family.first) in (LOG, CLOGLOG):
        main = main.with_exposure_as_offset()
    if main.exposure is not None:
        offset = f"offset(log({main.exposure}))"
        if not has_exposure:
            is_cost = request.zeros and family.support.is_amount
            raise FormulaError(
                f"{offset} is an exposure, which a {family.title} model does not have. To shift "
                f"the linear predictor, put the logarithm in a column and write offset(column)."
                + (f" {ratio_of_totals(main, main.exposure, vars(request))}" if is_cost else "")
            )
        if request.size is not None:
            raise FormulaError(f"{offset} and exposure= both give the exposure. Give it once.")
        request = replace(request, size=main.exposure)
    formulas = {one.name: main for one in family.arguments if one.prefix or one == family.first}
    if family.stood_in_for and () not in main.terms:
        raise FormulaError(
            "The cuts take the intercept's place, so leave out the formula's 0 or -1."
        )
    request = _with_formula_for_zeros(request, family, main)
    for name, text in (request.formulas or {}).items():
        _refuse_argument(request, family, name)
        further = _further_formula(name, text, main.outcome, [*columns, main.outcome])
        if further.has_predictors or name != ZERO.name:
            formulas[name] = further
    _refuse_clashes(request, family, formulas)
    return request, formulas


def _with_formula_for_zeros(request: Request, family: Family, main: Formula) -> Request:
    """Unless told otherwise, zeros follow the predictors too. If not, effects would miss them."""
    if not request.zeros or ZERO.name in (request.formulas or {}):
        return request
    terms = main.predictors if main.factors or main.groupings else ""
    if family.support.is_amount and main.offsets:
        raise InputError(
            f"Past a hurdle, an offset scales the amounts above 0, and not the chance of one. If "
            f'that is meant, say what a zero follows, as in formulas={{"zero": "{terms or 1}"}}. '
            f"{ratio_of_totals(main, Exposure(main.offsets).name, vars(request))}"
        )
    size = request.size or Exposure(main.exposure_offsets).name
    if size and not family.is_proportional and (terms or request.by):
        raise InputError(
            f"Past a hurdle, the chance of a zero does not follow {size} by itself, so "
            f'rows with more of it would seem to have a higher rate. Fit zeros="inflated", or '
            f'say what it follows, as in formulas={{"zero": "{terms or ":".join(request.by)} + '
            f'log({size})"}}. If it follows nothing, write "1".'
        )
    formulas = {**(request.formulas or {}), ZERO.name: terms}
    return replace(request, formulas=formulas) if terms else request


def ratio_of_totals(main: Formula, exposure: str, options: Mapping[str, Any]) -> str:
    """The call for an amount for each unit of exposure, under the model's other `options`."""
    opening = f"For total {main.outcome} over total {exposure}, such as a pure premium"
    if main.offsets and exposure not in Exposure(main.offsets).variables:
        opening, exposure = f"{opening}, put {exposure} in a column named units", "units"
    amount = f"({main.outcome})" if main.computed else quoted(main.outcome)
    formula = f"I({amount} / {quoted(exposure)})"
    if main.factors or main.groupings:
        formula += f" ~ {main.predictors}"
    kept = {name: options.get(name) for name in ("by", "zeros", "weights")}
    given = {name: x for name, x in kept.items() if isinstance(x, str | tuple) and x}
    write = partial(json.dumps, ensure_ascii=False)
    keywords = (f"{k}={write(x)}" for k, x in (given | {"survey_weights": exposure}).items())
    return f"{opening}: pb.gamma({write(formula)}, data, {', '.join(keywords)})"


def family_of(request: Request, has_predictors: bool) -> Family:
    """The named family, with any extra zeros, as it was seen."""
    family = family_named(request.family).as_asked(request, has_predictors)
    if request.zeros:
        family = Zeros(family, request.zeros == "hurdle")
    return Censored(family) if request.censoring else family


def parse(text: str, columns: Sequence[str]) -> Formula:
    formula = parse_formula(text, columns, [name for kind in TERMS for name in kind.calls])
    for kind in TERMS:
        formula = kind.completed(formula)
    return formula


def _further_formula(name: str, text: str, outcome: str, columns: Sequence[str]) -> Formula:
    """It may be written "arm", "~ arm" or "sigma ~ arm"."""
    terms = re.sub(rf"^\s*(?:{re.escape(name)})?\s*~", "", text)
    try:
        formula = parse(f"`{outcome.replace('`', '``')}` ~ {terms}", columns)
    except FormulaError as error:
        raise FormulaError(f"The formula for {name}: {error}") from None
    return formula.with_exposure_as_offset()


def _refuse_argument(request: Request, family: Family, name: str) -> None:
    allowed = [
        argument.name
        for argument in family.arguments[1:]
        if argument.links and argument.shown and not argument.prefix
    ]
    if name == family.first.name:
        raise InputError(f"formulas: the predictors of {name} go in the model's own formula.")
    if name not in allowed:
        way_out = choices(name, allowed) if allowed else "Only its own formula takes predictors."
        raise InputError(f"A {family.title} model takes no formula for {name!r}. {way_out}")
    if request.size and name == family.size.instead_of:
        raise InputError(f"{family.size.name}= gives each row's {name}, so it takes no formula.")


def link_of(request: Request, family: Family, argument: Argument) -> Link:
    """The user's link is for the first argument. Any other takes its usual one."""
    links = {link.name: link for link in argument.links}
    if request.link is None or argument != family.first:
        return argument.links[0]
    if request.link not in links:
        raise InputError(
            f"A {family.title} model has no link {request.link!r}. {choices(request.link, links)}"
        )
    return links[request.link]


def _refuse_clashes(request: Request, family: Family, formulas: dict[str, Formula]) -> None:
    link_of(request, family, family.first)
    if request.size and request.censoring and not family.size.scales:
        raise InputError(f"{family.size.name}= cannot go with censoring or truncation.")
    if request.zeros and family.size.caps and not request.size:
        raise InputError("zeros= needs trials=: in single trials, an extra zero is just a failure.")
    if request.pool and (request.zeros or request.censoring):
        raise InputError(
            f"pool=True cannot go with extra zeros, censoring or truncation. To pool the groups, "
            f"add (1 | {':'.join(request.by) or 'group'}) to the formula."
        )
    main = formulas[family.first.name]
    outcome = main.outcome
    has_predictors = any(formula.has_predictors for formula in formulas.values())
    term = ":".join(request.by)
    if request.pool and not request.by:
        raise InputError("pool=True needs by=, the column whose groups are to be pooled.")
    if request.by and has_predictors:
        raise FormulaError(
            f"by= is for models without predictors. Put {term} in the formula instead: "
            f"'+ (1 | {term})' pools its groups, and '* {term}' keeps them apart."
        )
    if request.pool and family.name not in POPULATIONS:
        raise InputError(
            f"pool=True is for {', '.join(POPULATIONS)} models. To pool the groups of a "
            f"{family.title} model, write '{outcome} ~ (1 | {term})'."
        )
    if request.reference and not has_predictors:
        raise InputError("reference= sets a predictor's reference level, and this model has none.")
    roles = {request.size, *request.by, *(x for one in formulas.values() for x in one.variables)}
    if request.weights and request.weights in {*roles, *main.outcome_columns}:
        raise InputError(
            f"{request.weights} says how many rows each stands for, and has a second role too, "
            f"which would count it twice. Give it one role, or copy it to another column."
        )
    if {*main.outcome_columns} <= {*roles, request.cluster, request.survey_weights}:
        outcome = " with ".join(main.outcome_columns)
        raise InputError(f"{outcome} is the outcome, so it cannot have a second role.")
