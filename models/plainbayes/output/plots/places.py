"""Where observed and future rows lie along the x axis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.dates import date2num

from plainbayes.answers.new_rows import new_rows
from plainbayes.data.dates import as_dates, holds_dates
from plainbayes.data.labels import factorize, locate
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import as_source
from plainbayes.data.validation import refuse_missing, row_namer
from plainbayes.errors import DataError, InputError, choices
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure


@dataclass(frozen=True)
class Places:
    """The `observed` rows come first in `frame`, and then any new ones.

    `columns` is empty for row order. Categories have `levels`, and x is their position.
    """

    frame: pd.DataFrame
    x: Array
    observed: int
    columns: tuple[str, ...]
    levels: tuple[str, ...] = ()
    dates: bool = False


def is_category(structure: Structure, frame: pd.DataFrame, name: str) -> bool:
    coded = [level for design in structure.designs for level in design.levels]
    labels = (*structure.observations.columns.labels, *coded)
    return name in labels or not (frame[name].dtype.kind in "iuf" or holds_dates(frame[name]))


def places(structure: Structure, along: str | None, new: object) -> Places:
    """By default along the first numeric predictor, else the groups, else in row order."""
    observations = structure.observations
    if along is not None and (not isinstance(along, str) or not along):
        known = observations.source.columns
        raise InputError(f"along: the table has no column {along!r}. {choices(along, known)}")
    frame = observations.rows(*[along] if along else [])
    keys = observations.columns.keys
    numeric = [name for name in keys if not is_category(structure, frame, name)]
    columns = (along,) if along else tuple(numeric[:1] or structure.request.by or keys[:1])
    observed = len(frame)
    refuse_missing(frame[list(columns)], row_namer(frame), "Fill it in, or choose another along=.")
    levels: tuple[str, ...] = ()
    if columns and is_category(structure, frame, columns[0]):
        levels = factorize(frame, columns, ", ")[1]
    if new is not None:
        frame = pd.concat([frame, _future(structure, new, columns)], ignore_index=True)
    if not columns:
        return Places(frame, np.arange(1.0, len(frame) + 1), observed, columns)
    if levels:
        levels = tuple(dict.fromkeys([*levels, *factorize(frame, columns, ", ")[1]]))
        x = locate(frame, columns, ", ", levels).astype(float)
        return Places(frame, x, observed, columns, levels)
    values = frame[columns[0]]
    dates = holds_dates(observations.rows(*columns)[columns[0]])
    if dates:
        x = date2num(as_dates(values).dt.tz_localize(None))
    else:
        x = pd.to_numeric(values, errors="coerce").to_numpy(float)
    for position in np.flatnonzero(~np.isfinite(x)):
        raise DataError(
            f"{columns[0]}: {values.iloc[position]!r} has no place on the axis. Correct it, or "
            "choose another along=."
        )
    return Places(frame, x, observed, columns, dates=dates)


def _future(structure: Structure, new: object, columns: tuple[str, ...]) -> pd.DataFrame:
    frame, source = new_rows(structure, new, {}, sized=True)[0], as_source(new)
    for name in columns:
        if name in frame:
            continue
        if name not in source.columns:
            raise DataError(f"The new rows need the column {name!r}, to be placed along it.")
        frame[name] = to_pandas(source.select([name]))[name].to_numpy()
    return frame
