"""Which predictor a picture runs along, and the lines that it has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.answers.averages.changes import check_column, levels_of
from plainbayes.data.labels import label
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure
from plainbayes.output.plots.places import places
from plainbayes.quantity.drawing.look import COLOURS
from plainbayes.quantity.drawing.ticks import labels

MOST_LINES = 60


@dataclass(frozen=True)
class Series:
    """One line: the columns that it sets, and the rows that are drawn beside it.

    `exact` says that those rows have its values, where others are only nearest to them.
    """

    name: str
    held: Mapping[str, Any]
    rows: Array
    exact: bool = True


def predictors(structure: Structure) -> list[str]:
    """The columns that can be set, in the formula's order, but with a term's `by` after the rest."""
    used = [x for one in structure.designs for p in one.predictors for x in p.expression.variables]
    keys = structure.observations.columns.keys if structure.regressions else ()
    groups = {term.by for term in structure.terms}
    names = sorted(dict.fromkeys([*used, *keys]), key=lambda name: name in groups)
    return [name for name in names if name in keys and name not in structure.groupings]


def partner(structure: Structure, along: str, taken: Mapping[str, Any]) -> str | None:
    """The predictor that interacts with `along`, or else a sole other one of few categories."""
    others = [name for name in predictors(structure) if name != along and name not in taken]
    for term in structure.regression.terms if structure.regression else ():
        for name in (x for x in (term.by, *term.along) if x in others and along in term.along):
            if len(levels_of(structure, name) or ()) <= len(COLOURS):
                return name
    for design in structure.designs[:1]:
        for column in design.columns:
            names = [x for i, _ in column.parts for x in design.predictors[i].expression.variables]
            crossed = [x for x in names if x in others and along in names]
            if crossed and len(levels_of(structure, crossed[0]) or ()) <= len(COLOURS):
                return crossed[0]
    if len(others) == 1 and not levels_of(structure, along):
        return others[0] if 0 < len(levels_of(structure, others[0]) or ()) <= len(COLOURS) else None
    return None


def as_settings(structure: Structure, at: object) -> dict[str, list[Any]]:
    if at is not None and not isinstance(at, Mapping):
        raise InputError("at must map columns to values, as in at={'age': 40}.")
    found = {}
    for name, values in (at or {}).items():
        check_column(structure, "at", name)
        found[name] = list(values) if pd.api.types.is_list_like(values) else [values]
        if not found[name]:
            raise InputError(f"at: {name} has no values. Give at least one.")
    return found


def series_of(
    structure: Structure, by: str | None, chosen: list[Any] | None
) -> tuple[list[Series], list[str]]:
    """A line for each level of `by`, or for a low, a middle and a high number; and any notes."""
    if by is None:
        return [Series("", {}, np.arange(len(structure.observations.rows())))], []
    where, notes = places(structure, by, None), []
    distinct, firsts = np.unique(where.x, return_index=True)
    if chosen is not None:
        marks, values = where.locate(chosen), chosen
    else:
        marks = distinct
        if not where.levels and len(distinct) > 4:
            for pool in (where.x, distinct):  # most rows may share one value
                marks = np.unique(np.quantile(pool, [0.1, 0.5, 0.9], method="nearest"))
                if len(marks) == 3:
                    break
        elif len(distinct) > MOST_LINES:
            marks = distinct[np.linspace(0, len(distinct) - 1, MOST_LINES).astype(int)]
            notes.append(f"Showing {MOST_LINES} of {len(distinct):,} groups.")
        values = list(where.frame[by].iloc[firsts[np.searchsorted(distinct, marks)]])
    exact = bool(where.levels) or bool(np.isin(where.x, marks).all())
    names = list(map(label, values))
    if not where.levels and not where.dates and max(map(len, names)) > 6:
        names = labels(list(marks))
    nearest = where.x if exact else marks[np.abs(where.x[:, None] - marks).argmin(axis=1)]
    lines = [
        Series(name, {by: value}, np.flatnonzero(nearest == mark), exact)
        for name, value, mark in zip(names, values, marks, strict=True)
    ]
    return lines, notes
