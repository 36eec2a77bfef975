"""From a request and a table to the validated rows that the model uses."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.categories import with_scores
from plainbayes.data.censoring import Censoring, with_marks_read
from plainbayes.data.exposure import Exposure
from plainbayes.data.formula import Formula
from plainbayes.data.labels import label, look_alikes
from plainbayes.data.observations import Columns, Observations
from plainbayes.data.observing import observe
from plainbayes.data.outcome import ComputedOutcome
from plainbayes.data.sources import Source
from plainbayes.data.validation import Rule
from plainbayes.errors import CensoredCellError, DataError, InputError, choices
from plainbayes.modelling.families import family_named
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.formulas import family_of, parse, read_formulas
from plainbayes.modelling.request import Request
from plainbayes.progress import stage

SIDES = "{} (censored)"  # the column that holds what the marks of cells such as <5 said


@stage("checking and grouping the rows")
def read_rows(
    request: Request, source: Source, partial: bool = False
) -> tuple[Request, dict[str, Formula], Observations]:
    """The request with its size and levels settled, its formulas, and the validated rows.

    `partial` rows are to be added to others.
    """
    outcome, censoring = parse(request.formula, source.columns).outcome, request.censoring
    sides, whole = SIDES.format(outcome), family_named(request.family).support.whole
    if not (censoring and censoring.censored == sides and sides not in source.columns):
        try:
            return _read(request, source, partial)
        except CensoredCellError as error:
            if error.column != outcome or partial:
                raise
        if censoring and censoring.is_censored:
            raise DataError(
                f"{outcome} has cells such as <5, and an option says which rows are censored too. "
                f"Use one way for all the rows."
            )
    request = replace(request, censoring=replace(censoring or Censoring(), censored=sides))
    source = source.with_counts([outcome]) if whole else source
    return _read(request, with_marks_read(source, outcome, sides, whole), partial)


def _read(
    request: Request, source: Source, partial: bool
) -> tuple[Request, dict[str, Formula], Observations]:
    main, named = parse(request.formula, source.columns), family_named(request.family)
    if named.support.whole:
        trials = [request.size] if request.size and named.size.caps else []
        source = source.with_counts(trials if main.computed else [main.outcome, *trials])
    source = source.with_counts([request.weights]) if request.weights else source
    if named.support.labelled:
        request, source = _with_levels(request, source, main, named.support.ordered)
    family = family_of(request, main.has_predictors)
    request, formulas = read_formulas(request, family, source.columns)
    main = formulas[family.first.name]
    columns, notes = _columns(request, main.outcome, list(formulas.values()), source), []
    if request.censoring:
        request.censoring.refuse_words(source)
        source = _with_event(request.censoring.without_blanks(source), request.censoring.event)
    if main.computed:
        others = distinct([*columns.keys, request.size or ""]) if request.drop_missing else ()
        outcome = ComputedOutcome(main.outcome, main.computed, others)
        notes = outcome.checked(source, columns.labels, partial)
        source = source if named.support.labelled else outcome.added_to(source)
        columns = replace(columns, computed_from=main.outcome_columns)
    exposure, rules = Exposure(main.exposure_offsets), []
    if exposure.offsets:
        source, rules = exposure.added_to(source), exposure.rules()
        columns = replace(columns, size=exposure.name)
    rules += row_rules(family, columns)
    support = family.support
    can_be_zero = not (main.computed or request.censoring or support.labelled or support.is_time)
    observations = observe(
        source, columns, family.reduction, rules, request.drop_missing, can_be_zero
    )
    notes += look_alikes(pd.DataFrame({main.outcome: list(request.levels)}, dtype=str))
    notes += [*observations.notes, *exposure.doubts(observations), *censoring_notes(observations)]
    return request, formulas, replace(observations, notes=distinct(notes))


def _columns(
    request: Request, outcome: str, formulas: Sequence[Formula], source: Source
) -> Columns:
    """The role of each column that the model uses."""
    groupings = [group for formula in formulas for group in formula.groupings]
    labels = [*request.by, *(name for group in groupings for name in group.variables)]
    labels += [call.by for formula in formulas for call in formula.calls if call.by]
    labels += filter(source.needs_text, _only_categories(formulas, request))
    if isinstance(request.cluster, str) and request.cluster in source.columns:
        labels += filter(source.needs_text, [request.cluster])
    keys = [*request.by, *(name for formula in formulas for name in formula.variables)]
    return Columns(
        outcome,
        request.size,
        distinct(keys),
        distinct(labels),
        weights=request.weights,
        censoring=request.censoring,
        cluster=request.cluster,
        survey_weights=request.survey_weights,
    )


def _with_levels(
    request: Request, source: Source, main: Formula, ordered: bool
) -> tuple[Request, Source]:
    """A reference level of categories with no order comes first among them."""
    if main.computed:
        source = ComputedOutcome(main.outcome, main.computed).added_to(source)
    also = [*request.by, *main.variables] if request.drop_missing else []
    scored, levels = with_scores(source, main.outcome, request.levels, ordered, also)
    reference = dict(request.reference or {})
    if not ordered and main.outcome in reference:
        if (first := label(reference.pop(main.outcome))) not in levels:
            raise InputError(f"{main.outcome} has no level {first!r}. {choices(first, levels)}")
        levels = distinct([first, *levels])
        scored = with_scores(source, main.outcome, levels, ordered, also)[0]
    return replace(request, levels=levels, reference=reference or None), scored


def _with_event(source: Source, event: str | None) -> Source:
    """An event can be a comparison, such as `status == 2`."""
    if event is None or event in source.columns or not {*"=<>"} & {*event}:
        return source
    computed = parse(f"I({event})", source.columns).computed
    assert computed is not None
    column = ComputedOutcome(event, computed)
    column.checked(source, ())
    return column.added_to(source)


def censoring_notes(observations: Observations) -> list[str]:
    """How many rows are censored, so that a column that was read the wrong way round shows."""
    cells, censoring = observations.cells, observations.columns.censoring
    if cells.limits is None or not (censoring and censoring.is_censored):
        return []
    low, high = cells.limits.T[:2]
    kinds = {
        "only a lower limit": (low < high) & (high == cells.limits[:, 3]),
        "only an upper limit": (low < high)
        & (low == cells.limits[:, 2])
        & (high < cells.limits[:, 3]),
    }
    kinds["an interval"] = (low < high) & ~np.any([*kinds.values()], axis=0)
    found = [
        f"{kind} in {cells.count[rows].sum():,.0f}" for kind, rows in kinds.items() if rows.any()
    ]
    outcome, count = observations.columns.outcome, observations.count
    whole = f"{count:,} rows"
    if observations.columns.survey_weights:
        whole += ", as weighted"
    return [f"{outcome} is {', and '.join(found)} of the {whole}."] if found else []


def _only_categories(formulas: Iterable[Formula], request: Request) -> list[str]:
    """The columns that the model uses as C(column), and never as numbers."""
    categories, others = [], {request.size}
    for formula in formulas:
        others.update(formula.outcome_columns)
        for factor in (*formula.factors, *formula.offsets):
            if factor.categorical and factor.expression.operation == "column":
                categories.append(factor.expression.text)
            else:
                others.update(factor.expression.variables)
    return [name for name in categories if name not in others]


def row_rules(family: Family, columns: Columns) -> list[Rule]:
    """A lower limit can be at the support's own end, as in an interval from 0."""
    outcome, size, support = columns.outcome, columns.size, family.support
    sizes = family.size.rules(size) if size else []
    if not (censoring := columns.censoring):
        return [*sizes, *support.rules(outcome, size)]
    at_the_end = censoring.may_be_higher(outcome) & (nw.col(outcome) == support.bounds.lower)
    return [*sizes, *censoring.rules(outcome), *support.excusing(outcome, size, at_the_end)]


def distinct(items: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, items)))
