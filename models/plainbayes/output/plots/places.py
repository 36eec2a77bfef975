"""Where observed and future rows lie along the x axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num, num2date

from plainbayes.answers.averages.changes import levels_of
from plainbayes.answers.new_rows import new_rows
from plainbayes.data.dates import as_dates, holds_dates
from plainbayes.data.labels import factorize, label, locate
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import as_source
from plainbayes.data.validation import refuse_missing, row_namer
from plainbayes.errors import DataError, InputError, UnknownNameError, choices
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.drawing.look import plain, shortened
from plainbayes.quantity.drawing.ticks import Roomy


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

    def locate(self, values: Sequence[Any]) -> Array:
        """The places of some values of the column."""
        name, column = self.columns[0], pd.Series(values)
        if not self.levels:
            return _positions(name, column, self.dates, "Correct it.")
        x = locate(column.to_frame(name), [name], ", ", self.levels)
        for unknown in column[x >= len(self.levels)].map(label):
            raise UnknownNameError(
                f"at: {name} has no level {unknown!r}. {choices(unknown, self.levels)}"
            )
        return x.astype(float)

    def grid(self, span: Array, points: int, own: int = 0) -> tuple[Array, pd.Series]:
        """The levels in `span`, or even steps across it: their places, and the column's values.

        Up to `own` of the rows' own places stand in for the even steps among them.
        """
        name = self.columns[0]
        if self.levels:
            x = np.unique(span)
            return x, self.frame[name].iloc[[int(np.argmax(self.x == one)) for one in x]]
        x = np.unique(np.linspace(span.min(), span.max(), points))
        if own and len(rows := np.unique(self.x[(x[0] <= self.x) & (self.x <= x[-1])])):
            rows = rows[np.linspace(0, len(rows) - 1, min(own, len(rows))).round().astype(int)]
            x = np.union1d(rows, x[(x < rows[0]) | (x > rows[-1])])
        if not self.dates:
            return x, pd.Series(x, name=name)
        # Rounding must not take a date past the end of a spline.
        seen = as_dates(self.frame[name].iloc[[self.x.argmin(), self.x.argmax()]])
        dates = pd.Series(pd.to_datetime(num2date(x)), name=name)
        within = (self.x.min() <= x) & (x <= self.x.max())
        return x, dates.mask(within, dates.clip(*seen))

    def keeping(self, rows: Array) -> "Places":
        """With only the levels of some rows. The others have no place."""
        kept = np.unique(self.x[rows])
        x = np.where(np.isin(self.x, kept), np.searchsorted(kept, self.x), -1.0)
        return replace(self, x=x, levels=tuple(self.levels[int(k)] for k in kept))

    def label(self, ax: Axes) -> None:
        ax.set_xlabel(plain(", ".join(self.columns) or "row", 70))
        if levels := self.levels:
            crowded = len(levels) * (max(map(len, levels)) + 1) > 70
            turn: dict[str, Any] = {"rotation": 90, "fontsize": 8} if crowded else {}
            short = [shortened(name, 24) for name in levels]
            ax.set_xticks(range(len(levels)), [plain(name) for name in short], **turn)
            ax.set_xlim(-0.7, len(levels) - 0.3)
        elif self.dates:
            ax.xaxis.set_major_locator(locator := AutoDateLocator())
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        else:
            ax.xaxis.set_major_locator(Roomy(whole=bool(np.all(self.x % 1 == 0))))
        if not levels and np.ptp(self.x) <= (0 if self.columns else 1):
            ax.set_xlim(self.x.min() - 1, self.x.max() + 1)


def is_category(structure: Structure, frame: pd.DataFrame, name: str) -> bool:
    if name in structure.observations.columns.keys:
        return levels_of(structure, name) is not None
    return not (frame[name].dtype.kind in "iuf" or holds_dates(frame[name]))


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
    dates = holds_dates(observations.rows(*columns)[columns[0]])
    x = _positions(columns[0], frame[columns[0]], dates, "Correct it, or choose another along=.")
    return Places(frame, x, observed, columns, dates=dates)


def _positions(name: str, values: pd.Series, dates: bool, way_out: str) -> Array:
    if dates:
        x = date2num(as_dates(values).dt.tz_localize(None))
    else:
        x = pd.to_numeric(values, errors="coerce").to_numpy(float)
    for position in np.flatnonzero(~np.isfinite(x)):
        raise DataError(f"{name}: {values.iloc[position]!r} has no place on the axis. {way_out}")
    return x


def _future(structure: Structure, new: object, columns: tuple[str, ...]) -> pd.DataFrame:
    frame, source = new_rows(structure, new, {}, sized=True)[0], as_source(new)
    for name in columns:
        if name in frame:
            continue
        if name not in source.columns:
            raise DataError(f"The new rows need the column {name!r}, to be placed along it.")
        frame[name] = to_pandas(source.select([name]))[name].to_numpy()
    return frame
