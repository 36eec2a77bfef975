"""The rows that are checked, and the columns to look along."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.answers.checks import columns
from plainbayes.data.dates import holds_dates
from plainbayes.data.labels import factorize
from plainbayes.data.validation import refuse_missing, row_namer
from plainbayes.errors import InputError, PlainbayesError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure

MOST_ROWS = 100_000


@dataclass(frozen=True)
class Sample:
    """`frame` is in the user's order, and `asked` are its columns that the model or user named.

    `times` and `numbers`, which are numeric predictors, run from 0 to 1. `units` and `factors`,
    which are predictors with a few levels, count from 0. `checked` flags the rows that the built-in
    checks look at, and `limits` says what that leaves out. `notes` says if the rows are a sample.
    `clusters` numbers the units of a fit with cluster=.
    """

    frame: pd.DataFrame
    asked: list[str]
    times: Mapping[str, Array]
    numbers: Mapping[str, Array]
    units: Mapping[str, Array]
    factors: Mapping[str, Array]
    checked: Array
    limits: tuple[str, ...]
    notes: tuple[str, ...]
    clusters: Array | None


def against_population(structure: Structure) -> bool:
    """Whether pooled groups have about one row each, which leaves nothing to compare within them.

    They are then checked against their population, with their own parameters integrated out.
    """
    rows, groups = structure.observations.count, len(structure.strata)
    return structure.pooled is not None and rows < 1.25 * groups


def take_rows(structure: Structure, *extra: str) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The rows, or a sample of them and a note that says so."""
    frame, count = structure.observations.rows(*extra), structure.observations.count
    if len(frame) > MOST_ROWS:
        frame = frame.iloc[np.sort(np.random.default_rng(0).choice(len(frame), MOST_ROWS, False))]
    note = f"These checks use a sample of {len(frame):,} of the {count:,} rows."
    return frame, (note,) if len(frame) < count else ()


def take_sample(structure: Structure, along: str | None = None, by: str | None = None) -> Sample:
    """Times and units are sought in the whole table, unless `along` and `by` name them."""
    observations = structure.observations
    for role, name in (("along", along), ("by", by)):
        if name is not None and not isinstance(name, str):
            raise InputError(f"{role}= is the name of one column, not a {type(name).__name__}.")
        if name == observations.columns.outcome or (name,) == observations.columns.computed_from:
            raise InputError(f"{role}={name!r} is the outcome. Name another column of the table.")
    extra = list(dict.fromkeys(name for name in (along, by) if name is not None))
    others = [] if along and by else [x for x in columns.unused(structure) if x not in extra]
    try:
        frame, notes = take_rows(structure, *extra, *others)
    except PlainbayesError:
        frame, notes = take_rows(structure, *extra)
        notes, others = (*notes, "The table's other columns could not be read."), []
    refuse_missing(frame[extra], row_namer(frame), "Fill it in, or check by another column.")
    others = [name for name in others if _is_plain(frame[name])]
    predictors = columns.predictors(structure)
    if along is None:
        names = [*predictors, *filter(None, [observations.columns.unit]), *others]
        times = columns.find_times(structure, frame, names)
    else:
        times = {along: columns.places_along(frame, along)}
    if by is None:
        units = columns.find_units(frame, [name for name in others if name not in times])
    else:
        units = {by: factorize(frame, [by], "")[0]}
    numbers, factors = {}, {}
    for name in predictors:
        ordered = columns.holds_numbers(frame[name]) or holds_dates(frame[name])
        count = frame[name].nunique()
        if ordered and count > 2 and name not in observations.columns.labels:
            numbers[name] = columns.places_along(frame, name)
        elif count <= columns.MOST_LEVELS:
            factors[name] = factorize(frame, [name], "")[0]
    asked = list(dict.fromkeys([*observations.columns.used, *extra]))
    checked, limits = _checked(structure, frame)
    clusters = np.arange(len(frame)) if structure.request.cluster else None
    if unit := observations.columns.unit:
        clusters = factorize(frame, [unit], "")[0]
    return Sample(frame, asked, times, numbers, units, factors, checked, limits, notes, clusters)


def _is_plain(column: pd.Series) -> bool:
    """Whether each row has one value."""
    return not column.isna().any() and not pd.api.types.is_list_like(column.iloc[0])


def _checked(structure: Structure, frame: pd.DataFrame) -> tuple[Array, tuple[str, ...]]:
    """The rows with some trials or exposure, and a note on what their groups do to the checks."""
    size = structure.response.sizes(frame)
    if not structure.request.by:
        return size > 0, ()
    groups = structure.strata.locate(frame)
    if not against_population(structure):
        alone = int((np.bincount(groups) == 1).sum())
        note = f"Rows that are alone in their group cannot be checked: {alone:,} of {len(frame):,}."
        return size > 0, (note,) if alone else ()
    # Two rows of one group would not be independent draws from the population.
    order = np.argsort(-size if structure.family.size.scales else size, kind="stable")
    checked = np.zeros(len(frame), bool)
    checked[order[np.unique(groups[order], return_index=True)[1]]] = True
    note = "The groups are checked against their population"
    if not checked.all():
        note += f", each by its most informative row: {checked.sum():,} of {len(frame):,} rows"
    return checked & (size > 0), (f"{note}.",)
