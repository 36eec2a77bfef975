"""From a request and a table to a structure, refusing whatever does not fit together."""

from dataclasses import replace

from plainbayes.data.design import Design, empty_cell_notes, learn_design
from plainbayes.data.exposure import Exposure, with_offsets_as_exposure
from plainbayes.data.formula import Formula, parse_formula
from plainbayes.data.observations import Columns, Observations, observe
from plainbayes.data.sources import Source
from plainbayes.data.validation import Rule
from plainbayes.errors import DataError, FormulaError, InputError, LimitError, choices
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.families import FAMILIES
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.structures.base import Request, Structure
from plainbayes.modelling.structures.plain import Plain
from plainbayes.modelling.structures.pooled import Pooled
from plainbayes.modelling.structures.regression import Regression

MOST_GROUPS = 5_000_000


def assemble(request: Request, source: Source) -> Structure:
    family = FAMILIES[request.family]
    formula = parse_formula(request.formula, source.columns)
    if family.size == "exposure" and request.size is None and request.link in (None, "log"):
        formula = with_offsets_as_exposure(formula)
    request = _with_offset_as_exposure(request, formula, family)
    _refuse_clashes(request, formula, family)
    labels = [*request.by, *(name for group in formula.groupings for name in group.variables)]
    labels += [name for name in _only_categories(formula, request) if source.needs_text(name)]
    if family.counts:
        trials = [request.size] if request.size and family.size == "trials" else []
        source = source.with_counts([formula.outcome, *trials])
    keys = tuple(dict.fromkeys([*request.by, *formula.variables]))
    columns = Columns(formula.outcome, request.size, keys, tuple(dict.fromkeys(labels)))
    exposure, rules = Exposure(formula.exposure_offsets), []
    if exposure.offsets:
        source, rules = exposure.added_to(source), exposure.rules()
        columns = replace(columns, size=exposure.name)
    rules += row_rules(family, columns)
    observations = observe(source, columns, family.reduction, rules, request.drop_missing)
    if not formula.has_predictors:
        return put_together(request, observations, None)
    cells = observations.cells
    design = learn_design(
        formula, cells.keys, cells.count, request.reference, observations.name_cell
    )
    notes = (*observations.notes, *exposure.doubts(observations), *empty_cell_notes(design))
    return put_together(request, replace(observations, notes=notes), design)


def row_rules(family: Family, columns: Columns) -> list[Rule]:
    sizes = family.size_rules(columns.size) if columns.size else []
    return [*sizes, *family.rules(columns.outcome, columns.size)]


def put_together(
    request: Request,
    observations: Observations,
    design: Design | None,
    stated: dict[str, Parameter] | None = None,
) -> Structure:
    """The structure, with its priors matched and its posterior known to be proper.

    `stated` gives priors that were in force before, so that no default is worked out afresh.
    """
    if request.by and len(observations.cells) > MOST_GROUPS:
        raise LimitError(
            f"{', '.join(request.by)} has {len(observations.cells):,} groups, and the limit is "
            f"{MOST_GROUPS:,}. Merge groups, or fit a part of the table at a time."
        )
    if request.pool and len(observations.cells) < 2:
        raise DataError(f"{', '.join(request.by)} has one group, and pooling needs at least two.")
    structure: Structure
    if design is None:
        structure = (Pooled if request.pool else Plain)(request, observations)
        structure.stated = stated or structure.stated
        _ = structure.blocks
        return structure
    with one_blas_thread():
        structure = Regression(request, observations, design)
        structure.stated = stated or structure.stated
        _ = structure.blocks, structure.linear
    return structure


def _only_categories(formula: Formula, request: Request) -> list[str]:
    """The columns that the model uses as C(column), and never as numbers."""
    categories, others = [], {formula.outcome, request.size}
    for factor in (*formula.factors, *formula.offsets):
        if factor.categorical and factor.expression.operation == "column":
            categories.append(factor.expression.text)
        else:
            others.update(factor.expression.variables)
    return [name for name in categories if name not in others]


def _with_offset_as_exposure(request: Request, formula: Formula, family: Family) -> Request:
    if formula.exposure is None:
        return request
    offset = f"offset(log({formula.exposure}))"
    if family.size != "exposure":
        raise FormulaError(
            f"{offset} is an exposure, which a {family.title} model does not have. To shift the "
            f"linear predictor, put the logarithm in a column and write offset(column)."
        )
    if request.size is not None:
        raise FormulaError(f"{offset} and exposure= both give the exposure. Give it once.")
    return replace(request, size=formula.exposure)


def _refuse_clashes(request: Request, formula: Formula, family: Family) -> None:
    if request.link is not None and request.link not in family.links:
        raise InputError(
            f"A {family.title} model has no link {request.link!r}. "
            f"{choices(request.link, family.links)}"
        )
    if request.pool and not request.by:
        raise InputError("pool=True needs by=, the column whose groups are to be pooled.")
    if request.by and formula.has_predictors:
        term = ":".join(request.by)
        raise FormulaError(
            f"by= is for models without predictors. Put {term} in the formula instead: "
            f"'+ (1 | {term})' pools its groups, and '* {term}' keeps them apart."
        )
    if request.by and family.name not in POPULATIONS:
        raise InputError(
            f"by= is for {', '.join(POPULATIONS)} models. For a {family.title} model, write "
            f"'{formula.outcome} ~ {request.by[0]}' or '{formula.outcome} ~ (1 | {request.by[0]})'."
        )
    if request.reference and not formula.has_predictors:
        raise InputError("reference= sets a predictor's reference level, and this model has none.")
    if formula.outcome in (request.size, *request.by):
        raise InputError(f"{formula.outcome} is the outcome, so it cannot have a second role.")
