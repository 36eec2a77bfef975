"""A model of its own rows and more, under the priors that were in force."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.data.dates import as_dates_like
from plainbayes.data.design import Design
from plainbayes.data.labels import factorize, label, locate
from plainbayes.data.observations import Observations
from plainbayes.data.observing import observe
from plainbayes.data.sources import Source, as_source
from plainbayes.errors import CensoredCellError, DataError, InputError, LimitError
from plainbayes.modelling.assemble import Learnt, put_together
from plainbayes.modelling.formulas import parse
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.reading import censoring_notes, read_rows
from plainbayes.modelling.request import Request
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.structure import Structure

_AFRESH = "Build the model on all the rows"


def updated(structure: Structure, more: object, given: Mapping[str, object]) -> Structure:
    """`given` holds any trials=, exposure=, se= or by= of the new rows.

    Knots, scalings, reference levels and the means that priors are centred on all stay as they
    were learnt. So the posterior is the old one times the likelihood of the new rows.
    """
    unit, old = structure.observations.columns.unit, structure.observations.source
    if unit and hasattr(old, "saved"):
        raise InputError(
            f"A saved fit does not hold the names in {unit}, so it cannot tell which of the new "
            f"rows are from the same units. {_AFRESH}."
        )
    request, source = _new_table(structure, more, given)
    known = structure.observations.source.columns
    asked = request
    if request.size and parse(request.formula, known).exposure == request.size:
        asked = replace(request, size=None)  # the formula's offset gives it
    try:
        _, formulas, new = read_rows(asked, source, partial=True)
    except CensoredCellError as error:
        if error.column != structure.response.outcome:
            raise
        raise DataError(
            f"The new rows of {error.column} have cells such as <5, and this fit's had none. "
            f"{_AFRESH}, with priors=dict(fit.model.priors)."
        ) from None
    computed = formulas[structure.family.first.name].computed
    if computed and any(part.operation in ("center", "scale") for part in computed.parts):
        raise InputError(f"{structure.response.outcome} depends on every row. {_AFRESH}.")
    observations = _joined(structure, new)
    learnt = {
        name: Learnt(
            parse(regression.text, [*known, *source.columns]),
            _with_new_groups(regression.design, observations.cells.keys),
            regression.saved_form(anchored=True),
        )
        for name, regression in structure.regressions.items()
    }
    stated = dict(structure.stated)
    labels = Strata.of(observations.cells, request.by)[0].labels
    for key, parameter in structure.stated.items():
        if parameter.prior.varies and parameter.labels != labels:
            afresh = put_together(request, observations, learnt).stated[key]
            stated[key] = _with_groups(parameter, afresh, labels)
        elif parameter.labels:
            stated[key] = replace(parameter, labels=labels)
    return put_together(request, observations, learnt, stated)


def _new_table(
    structure: Structure, more: object, given: Mapping[str, object]
) -> tuple[Request, Source]:
    request, columns = structure.request, structure.observations.columns
    size, plain = structure.family.size, pd.api.types.is_number(more)
    if isinstance(more, list | tuple | range | np.ndarray | pd.Series):
        plain = not any(isinstance(row, Mapping) for row in more[:1])
    for name in given.keys() - {size.name, "by"}:
        raise InputError(f"A {structure.family.title} model has no {name}.")
    if plain:
        more = {columns.outcome: more if pd.api.types.is_list_like(more) else [more]}
    source = as_source(more)
    if "by" in given:
        if len(request.by) != 1:
            raise InputError("by= labels the new rows of a model with one column of groups.")
        source = source.with_column(request.by[0], given["by"])
    if size.name in given:
        if isinstance(given[size.name], str):
            raise InputError(f"{size.name}= takes numbers. A column has the name that it had.")
        if not columns.size and not size.scales:
            raise InputError("se= needs a model that was given known standard errors.")
        request = replace(request, size=columns.size or size.name)
        source = source.with_column(columns.size or size.name, given[size.name])
    elif request.size and request.size not in source.columns:
        raise DataError(
            f"The new rows need their {size.name}. Give the column {request.size!r}, or "
            f"{size.name}=."
        )
    if plain and (absent := [name for name in columns.keys if name not in source.columns]):
        way_out = "Give by=, or a table" if absent[0] in request.by else "Give a table"
        raise DataError(f"The new rows need the column {absent[0]!r}. {way_out}.")
    return request, source


def _joined(structure: Structure, new: Observations) -> Observations:
    """The old rows and then the new, with the unused columns that both have."""
    old = structure.observations
    columns = replace(old.columns, size=new.columns.size)
    for whose, one in (("this fit", old), ("the new table", new)):
        if not one.is_whole:
            raise LimitError(
                f"Only a sample of the {one.count:,} rows of {whose} is in memory. {_AFRESH}, "
                f"with priors=dict(fit.model.priors)."
            )
    kept = getattr(old.source, "saved", old.source.columns)
    names = dict.fromkeys([*columns.used, *(name for name in kept if name in new.source.columns)])

    def fetch(wanted: Sequence[str], labels: Sequence[str]) -> pd.DataFrame:
        extra = [name for name in wanted if name not in columns.used]
        before, after = old.table(*extra), new.table(*extra)
        if columns.size and not old.columns.size:
            before = before.assign(**{columns.size: 1.0})
        named = (*columns.keys, columns.unit)
        found = {name: _stacked(before[name], after[name], name in named) for name in wanted}
        return pd.DataFrame(found)

    source = Source(tuple(names), fetch)
    found = observe(source, columns, structure.family.reduction, [], drop_missing=False)
    dropped = [note for note in old.notes if note.startswith("Dropped")]
    notes = [*(f"Earlier rows: {note}" for note in dropped), *new.notes]
    kept_notes = [note for note in old.notes if note not in dropped]
    outdated = {*censoring_notes(old), *censoring_notes(new)}
    notes = [note for note in (*kept_notes, *notes) if note not in outdated]
    return replace(found, notes=tuple(dict.fromkeys([*notes, *censoring_notes(found)])))


def _stacked(old: pd.Series, new: pd.Series, is_key: bool) -> pd.Series:
    """A file's "1" and a table's 1 are one label. Categories keep their order."""
    if is_key and old.dtype.kind == "M":
        new = _dates_like(old, new)
    elif is_key and new.dtype != old.dtype:
        spelt = {label(value): value for value in old.drop_duplicates()}
        is_text = pd.api.types.infer_dtype(list(spelt.values())) == "string"
        new = new.astype(object).map(lambda x: spelt.get(label(x), label(x) if is_text else x))
        if old.dtype.kind in "iuf" and new.dtype.kind not in "iuf":
            with suppress(ValueError):
                new = pd.to_numeric(new)
    if not isinstance(old.dtype, pd.CategoricalDtype):
        return pd.concat([old, new], ignore_index=True)
    both = pd.concat([old.astype(object), new.astype(object)], ignore_index=True)
    order = dict.fromkeys([*old.cat.categories, *both.dropna().unique()])
    return both.astype(pd.CategoricalDtype(list(order), old.cat.ordered))


def _dates_like(old: pd.Series, new: pd.Series) -> pd.Series:
    dates = as_dates_like(new, old)
    for row in np.flatnonzero(dates.isna()):
        raise DataError(
            f"{new.name}, row {new.index[row]} of the new rows: {label(new.iloc[row])!r} is not a "
            f"date, written as 2022-03-31 is, or is a time that the fitted clock skips or shows "
            f"twice. Correct it, or give its zone, as in 2022-10-30 02:30+01:00."
        )
    return dates


def _with_new_groups(design: Design, keys: pd.DataFrame) -> Design:
    """A group term takes new groups from its population. A new level would have no prior."""
    for one in design.predictors:
        if one.levels and one.expression.operation == "column":
            name = one.expression.text
            for row in np.flatnonzero(locate(keys, [name], "", one.levels) >= len(one.levels)):
                raise DataError(
                    f"{name} has the new level {label(keys[name].iloc[row])!r}, for which this "
                    f"fit has no prior. {_AFRESH}, or write (1 | {name})."
                )
    groups = (replace(one, levels=factorize(keys, one.variables, ":")[1]) for one in design.groups)
    return replace(design, groups=tuple(groups))


def _with_groups(old: Parameter, afresh: Parameter, labels: tuple[str, ...]) -> Parameter:
    """Old groups keep their own priors, and a new one gets what a new model would give it."""
    places = pd.Index(old.labels).get_indexer(list(labels))
    pairs = zip(old.prior.arguments, afresh.prior.arguments, strict=True)
    joined = prior(old.prior.kind, *(np.where(places < 0, new, own[places]) for own, new in pairs))
    chosen = replace(joined, per_sigma=old.prior.per_sigma)
    return replace(old, prior=chosen, labels=labels, default=afresh.default)
