"""Read a request's formulas, and refuse options that do not go together."""

from collections.abc import Sequence
from dataclasses import replace

from plainbayes.data.exposure import with_offsets_as_exposure
from plainbayes.data.formula import Formula, parse_formula
from plainbayes.errors import FormulaError, InputError, choices
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.links import LOG, Link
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
    if main.exposure is not None:
        offset = f"offset(log({main.exposure}))"
        if not has_exposure:
            raise FormulaError(
                f"{offset} is an exposure, which a {family.title} model does not have. To shift "
                f"the linear predictor, put the logarithm in a column and write offset(column)."
            )
        if request.size is not None:
            raise FormulaError(f"{offset} and exposure= both give the exposure. Give it once.")
        request = replace(request, size=main.exposure)
    formulas = {family.first.name: main}
    _refuse_clashes(request, family, formulas)
    return request, formulas


def parse(text: str, columns: Sequence[str]) -> Formula:
    return parse_formula(text, columns, [name for kind in TERMS for name in kind.calls])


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
    outcome = formulas[family.first.name].outcome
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
    if outcome in (request.size, *request.by):
        raise InputError(f"{outcome} is the outcome, so it cannot have a second role.")
