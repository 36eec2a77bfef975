"""From a request and a table to a structure, refusing whatever does not fit together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plainbayes.data.design import Design, empty_cell_notes, learn_design
from plainbayes.data.formula import Formula
from plainbayes.data.labels import look_alikes
from plainbayes.data.observations import Observations
from plainbayes.data.sources import Source
from plainbayes.errors import DataError, FormulaError, LimitError
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.families import family_named
from plainbayes.modelling.families.censored import half_open
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.formulas import family_of, link_of
from plainbayes.modelling.parts.base import Part
from plainbayes.modelling.parts.constant import Constant
from plainbayes.modelling.parts.pooled import Pooled
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.parts.share import Share
from plainbayes.modelling.pilot import ONLY_A_LIMIT, Pilot, few_groups
from plainbayes.modelling.pilot_fit import PilotFit
from plainbayes.modelling.positive_means import refuse_means_below
from plainbayes.modelling.priors.parameter import Parameter, PriorSlot, readable_priors, resolve
from plainbayes.modelling.propriety import checked
from plainbayes.modelling.reading import distinct, read_rows
from plainbayes.modelling.request import Request
from plainbayes.modelling.response import Response
from plainbayes.modelling.sampling_design import check_units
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
    notes = distinct([*observations.notes, *empty])
    return put_together(request, replace(observations, notes=notes), learnt)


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
    request = family_named(request.family).settled(request, cells)
    response = Response(family_of(request, bool(learnt)), observations, cells)
    _refuse_unusable_groups(request, response, strata)
    refuse_means_below(link_of(request, response.family, response.family.first), response, strata)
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
    for place, argument in enumerate((population or family).arguments):
        name, groups = argument.name, (apart.name or None, apart.labels)
        if name in regressions:
            parts[name] = replace(regressions[name], rough=rough[name])
        elif argument.shares:
            parts[name] = Share(argument, *groups, place=place, levels=family.levels)
        else:
            parts[name] = Constant(argument, *groups, name == response.known)
    if population:
        parts[family.first.name] = Pooled(family.first, population, strata, response.cells)
    slots = [slot for part in parts.values() for slot in part.slots(pilot)]
    is_new = stated is None
    if stated is None:
        stated = resolve(request.priors, slots)
    structure = Structure(request, response, strata, parts, pilot, stated).with_priors(stated)
    check_units(structure)
    if is_new:
        _refuse_only_limits(structure)
    held = _held_by_defaults(structure, apart, slots)
    notes = (*response.observations.notes, *look_alikes(response.observations.cells.keys), *held)
    return checked(replace(structure, notes=notes))


def _regression(request: Request, response: Response, name: str, learnt: Learnt) -> Regression:
    family = response.family
    argument = next(one for one in family.arguments if one.name == name)
    if argument == family.first and not argument.prefix:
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
        argument.prefix or ("" if argument == family.first else f"{name}~"),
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


def _refuse_only_limits(structure: Structure) -> None:
    """Limits on one side say nothing of a spread, and even the near end of an interval needs it."""
    cells, family, pilot = structure.cells, structure.family, structure.pilot
    if cells.limits is None or family.support.whole:
        return
    first, spread = family.names[:2]
    is_fixed = spread in structure.constants and structure.constants[spread].parameter.prior.fixed
    slots = structure.parts[first].slots(pilot)
    if is_fixed or not all(structure.stated[slot.name].default for slot in slots):
        return
    ends = half_open(family, cells.limits[:, 0], cells.limits[:, 1], cells.size)
    for end, kind in zip(ends, ("upper", "lower"), strict=True):
        if (flagged := structure.strata.total(cells.count * np.isfinite(end)) == 0).any():
            way_out = "For the share of rows that pass a limit, count them and use pb.binomial"
            if not flagged.all():
                formula = f"{structure.response.outcome} ~ {':'.join(structure.request.by)}"
                way_out = f"To share one between the groups, fit {formula!r} in place of by="
            raise DataError(
                f"{pilot.subject(flagged)} only {kind} limits, which say nothing of {spread}, so "
                f"default priors would make up both ends of every interval. {way_out}. Or fix "
                f'{spread} at a value that you know, as in priors={{"{spread}": "constant(2)"}}.'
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
        count = len(structure.strata)
        few = few_groups(structure.strata.name, count, telling=count)
        notes[others[0]] = few or (alike if notes[others[0]] else "")
        sparse = (
            f"{structure.strata.name} has few groups with events, which say little about how high "
            f"one can be. The top of the interval for their mean rests on the default prior."
        )
        notes[first] = sparse if notes[first] and not few else ""
    if first in notes and structure.family.support.whole and structure.family.is_glm:
        notes[first] = _at_an_end(structure.response, apart, structure.pilot) or notes[first]
    return list(distinct([note for key, note in notes.items() if structure.stated[key].default]))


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
