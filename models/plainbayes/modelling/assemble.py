"""From a request and a table to a structure, refusing whatever does not fit together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plainbayes.data.design import Design, empty_cell_notes, learn_design
from plainbayes.data.exposure import Exposure
from plainbayes.data.formula import Formula
from plainbayes.data.labels import look_alikes
from plainbayes.data.observations import Columns, Observations, observe
from plainbayes.data.outcome import ComputedOutcome
from plainbayes.data.sources import Source
from plainbayes.data.validation import Rule
from plainbayes.errors import DataError, FormulaError, LimitError
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.families import family_named
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.formulas import link_of, read_formulas
from plainbayes.modelling.parts.base import Part
from plainbayes.modelling.parts.constant import Constant
from plainbayes.modelling.parts.pooled import Pooled
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.pilot import ONLY_A_LIMIT, Pilot, few_groups
from plainbayes.modelling.pilot_fit import PilotFit
from plainbayes.modelling.priors.parameter import Parameter, PriorSlot, readable_priors, resolve
from plainbayes.modelling.propriety import checked
from plainbayes.modelling.request import Request
from plainbayes.modelling.response import Response
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.terms.base import Training

MOST_GROUPS = 5_000_000


class Learnt(NamedTuple):
    """An argument's formula and design, and its terms' saved form if they come from a file."""

    formula: Formula
    design: Design
    terms: Mapping[str, Any] | None = None


def assemble(request: Request, source: Source) -> Structure:
    request, formulas, observations = read_rows(request, source)
    learnt = _learn(request, formulas, observations)
    empty = [note for one in learnt.values() for note in empty_cell_notes(one.design)]
    notes = _distinct([*observations.notes, *empty])
    return put_together(request, replace(observations, notes=notes), learnt)


def read_rows(
    request: Request, source: Source, partial: bool = False
) -> tuple[Request, dict[str, Formula], Observations]:
    """The request with its size settled, its formulas, and the validated rows.

    `partial` rows are to be added to others.
    """
    family: Family = family_named(request.family)
    request, formulas = read_formulas(request, family, source.columns)
    main = formulas[family.first.name]
    groupings = [group for formula in formulas.values() for group in formula.groupings]
    labels = [*request.by, *(name for group in groupings for name in group.variables)]
    labels += [call.by for formula in formulas.values() for call in formula.calls if call.by]
    labels += filter(source.needs_text, _only_categories(formulas.values(), request))
    if family.support.whole:
        trials = [request.size] if request.size and family.size.caps else []
        source = source.with_counts(trials if main.computed else [main.outcome, *trials])
    keys = [*request.by, *(name for formula in formulas.values() for name in formula.variables)]
    columns = Columns(main.outcome, request.size, _distinct(keys), _distinct(labels))
    notes = []
    if main.computed:
        others = _distinct([*keys, request.size or ""]) if request.drop_missing else ()
        outcome = ComputedOutcome(main.outcome, main.computed, others)
        notes = outcome.checked(source, columns.labels, partial)
        source = outcome.added_to(source)
        columns = replace(columns, computed_from=main.outcome_columns)
    exposure, rules = Exposure(main.exposure_offsets), []
    if exposure.offsets:
        source, rules = exposure.added_to(source), exposure.rules()
        columns = replace(columns, size=exposure.name)
    rules += row_rules(family, columns)
    observations = observe(source, columns, family.reduction, rules, request.drop_missing)
    notes += [*observations.notes, *exposure.doubts(observations)]
    return request, formulas, replace(observations, notes=_distinct(notes))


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
    sizes = family.size.rules(columns.size) if columns.size else []
    return [*sizes, *family.support.rules(columns.outcome, columns.size)]


def _learn(
    request: Request, formulas: Mapping[str, Formula], observations: Observations
) -> dict[str, Learnt]:
    """A reference level goes to each formula that has its column, or else to the first."""
    cells, learnt = observations.cells, {}
    formulas = {name: formula for name, formula in formulas.items() if formula.has_predictors}
    labels = {name: {factor.label for factor in one.factors} for name, one in formulas.items()}
    for name, formula in formulas.items():
        elsewhere = set().union(*labels.values()) - labels[name]
        reference = {
            k: level for k, level in (request.reference or {}).items() if k not in elsewhere
        }
        design = learn_design(formula, cells.keys, cells.count, reference, observations.name_cell)
        learnt[name] = Learnt(formula, design)
    return learnt


def put_together(
    request: Request,
    observations: Observations,
    learnt: Mapping[str, Learnt],
    stated: Mapping[str, Parameter] | None = None,
) -> Structure:
    """The structure, with its priors matched and its posterior known to be proper.

    `stated` gives priors that were in force before, which then stand in place of the defaults.
    """
    strata, cells = Strata.of(observations.cells, request.by)
    response = Response(family_named(request.family), observations, cells)
    _refuse_unusable_groups(request, response, strata)
    if not learnt:
        return _put_together(request, response, strata, {}, stated)
    if not cells.weight.any():
        raise DataError(f"{request.size} is 0 in every row, so the data say nothing.")
    with one_blas_thread():
        regressions = {name: _regression(request, response, name, learnt[name]) for name in learnt}
        return _put_together(request, response, strata, regressions, stated)


def _put_together(
    request: Request,
    response: Response,
    strata: Strata,
    regressions: Mapping[str, Regression],
    stated: Mapping[str, Parameter] | None,
) -> Structure:
    family = response.family
    population = POPULATIONS[family.name] if request.pool else None
    apart = Strata.whole(len(response.cells)) if population else strata
    given = readable_priors(request.priors)
    pilot, rough = PilotFit(response, population or family, apart, regressions, given).run()
    parts: dict[str, Part] = {}
    for argument in (population or family).arguments:
        name = argument.name
        if name in regressions:
            parts[name] = replace(regressions[name], rough=rough[name])
        else:
            parts[name] = Constant(
                argument, apart.name or None, apart.labels, name == response.known
            )
    if population:
        parts[family.first.name] = Pooled(family.first, population, strata, response.cells)
    slots = [slot for part in parts.values() for slot in part.slots(pilot)]
    if stated is None:
        stated = resolve(request.priors, slots)
    structure = Structure(request, response, strata, parts, pilot, stated).with_priors(stated)
    held = _held_by_defaults(structure, apart, slots)
    notes = (*response.observations.notes, *look_alikes(response.observations.cells.keys), *held)
    return checked(replace(structure, notes=notes))


def _regression(request: Request, response: Response, name: str, learnt: Learnt) -> Regression:
    family = response.family
    argument = next(one for one in family.arguments if one.name == name)
    if argument == family.first:
        forms = [one.second_form.name for one in family.arguments if one.second_form]
        for clash in {*learnt.design.names} & {*family.names[1:], *forms}:
            raise FormulaError(f"{clash} is also a parameter of this family. Rename the column.")
    training = Training(
        learnt.formula,
        learnt.design,
        learnt.design.matrices(response.cells.keys, response.observations.name_cell),
        response,
        argument,
        link_of(request, family, argument),
        "" if argument == family.first else f"{name}~",
        frozenset(request.priors if isinstance(request.priors, Mapping) else ()),
    )
    return Regression.learn(training, learnt.terms)


def _refuse_unusable_groups(request: Request, response: Response, strata: Strata) -> None:
    if len(strata) > MOST_GROUPS:
        raise LimitError(
            f"{strata.name} has {len(strata):,} groups, and the limit is {MOST_GROUPS:,}. Merge "
            f"groups, or fit a part of the table at a time."
        )
    if request.by and response.cells.kind != "rows" and not strata.one_cell_each:
        twice = strata.labels[int(np.argmax(np.bincount(strata.index)))]
        raise DataError(
            f"{strata.name} holds {twice!r} both as text and as a number. Make the column one type."
        )
    if request.pool and len(strata) < 2:
        raise DataError(f"{strata.name} has one group, and pooling needs at least two.")
    one_row_each = response.observations.count == len(strata)
    if request.pool and response.family.scale and one_row_each and not response.known:
        raise DataError(
            "Every group has one row, so the spread within groups cannot be told from the "
            "spread between them. Give each row's standard error with se=."
        )


def _held_by_defaults(structure: Structure, apart: Strata, slots: Sequence[PriorSlot]) -> list[str]:
    """A sentence for each answer that a default prior holds, because the data do not."""
    notes = {slot.name: slot.default.note for slot in slots}
    first, *others = structure.marginal_family.names
    if structure.pooled:
        alike = (
            f"The groups differ no more than chance allows, so the data set no upper limit to "
            f"{others[0]}. Its estimate rests on the default prior."
        )
        few = few_groups(structure.strata.name, *[len(structure.strata)] * 2)
        notes[others[0]] = few or (alike if notes[others[0]] else "")
        sparse = (
            f"{structure.strata.name} has few groups with events, which say little about how high "
            f"one can be. The top of the interval for their mean rests on the default prior."
        )
        notes[first] = sparse if notes[first] and not few else ""
    if first in notes and structure.family.support.whole:
        notes[first] = _at_an_end(structure.response, apart, structure.pilot) or notes[first]
    return list(_distinct([note for key, note in notes.items() if structure.stated[key].default]))


def _at_an_end(response: Response, strata: Strata, pilot: Pilot) -> str:
    """The note for counts with no events, or no failures, whose likelihood has no peak."""
    cells = response.cells
    events = strata.total(cells.outcome * cells.repeats)
    flags = {"events": events == 0}
    if response.family.size.caps:
        flags["failures"] = (events == strata.total(cells.weight)) & (events > 0)
    flags = {k: pilot.left_to_default(response.family.first.name, x) for k, x in flags.items()}
    return " ".join(
        f"{pilot.subject(flagged)} no {noun}, {ONLY_A_LIMIT}"
        for noun, flagged in flags.items()
        if flagged.any()
    )


def _distinct(items: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, items)))
