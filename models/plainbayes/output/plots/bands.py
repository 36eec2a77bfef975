"""The data with the fitted mean, and bands for the mean and for a new outcome."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from plainbayes.answers.fitted import Fitted
from plainbayes.data.labels import factorize
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure
from plainbayes.output.plots.binned import Bands, bin_rows, binned_bands
from plainbayes.output.plots.places import Places, is_category, places
from plainbayes.output.words.units import Unit
from plainbayes.quantity.arguments import as_number, as_widths
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.look import BLUE, COLOURS, INK, ORANGE, look, plain
from plainbayes.quantity.drawing.panels import panel
from plainbayes.quantity.drawing.ticks import Roomy

MOST_POINTS = 3000
MOST_LEVELS = 40
CURVE_POINTS = 60
_MARKERS = "os^DvP"

type BandsAt = Callable[[pd.DataFrame, Array, Sequence[Array]], Bands]


@look()
def plot_fit(
    fit: Fitted,
    *,
    along: str | None = None,
    new: object = None,
    width: float = 0.95,
    per: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Counts are shown as rates with `per`, or where their sizes vary. `new` adds future rows.

    One numeric predictor gives a curve, or with a few categories a curve for each. Otherwise the
    bands at each place are averaged over the rows there, so they stay comparable with the data.
    """
    (width,) = as_widths(as_number("width", width))
    structure, rng, unit = fit.structure, fit.structure.stream(fit.seed, 6), Unit(fit, per)
    family, columns = structure.family, structure.observations.columns
    where = places(structure, along, new)
    frame, x = where.frame, where.x
    size = structure.response.sizes(frame)
    rates = family.size.scales and bool(per or np.ptp(size))
    binary = family.size.caps and bool((size == 1).all())
    y = unit.factor * frame[columns.outcome].to_numpy(float) / np.where(rates & (size > 0), size, 1)
    usable = (size > 0) | (not rates)
    past = np.arange(len(frame)) < where.observed
    notes = []
    if not usable.all():
        notes.append(f"{(~usable).sum():,} rows with no {family.size.name} are left out.")
    levels = list(where.levels)
    if len(levels) > MOST_LEVELS:
        usable &= (x < MOST_LEVELS) | ~past
        notes.append(f"The first {MOST_LEVELS} of {len(levels):,} groups.")
        kept = np.unique(x[usable])
        x, levels = np.searchsorted(kept, x) * 1.0, [where.levels[int(k)] for k in kept]
    variables = sum(map(len, fit.posterior.variables))
    values = fit.values(int(np.clip(2e7 // max(len(frame), variables), 200, fit.size)))

    def bands_at(rows: pd.DataFrame, at: Array, bins: Sequence[Array]) -> Bands:
        factor = unit.factor if rates else None
        return binned_bands(
            structure.rows(rows), values, at, bins, per=factor, width=width, rng=rng
        )

    figure, ax = panel(ax, (6.8, 4.2))
    series, curved = _series(structure, where)
    outcomes = not binary and len(series) <= 2  # more of these wide bands would run together
    faint = float(np.clip(150 / max(int((usable & past).sum()), 1), 0.2, 0.9))
    handles: list[Any] = []
    found = []
    for k, (name, within) in enumerate(series.items()):
        seen = np.flatnonzero(usable & within & past)
        if not len(seen):
            continue
        if curved:
            found.append(_curve(structure, where, usable & within, bands_at))
        else:
            most = MOST_LEVELS if levels or len(seen) <= 200 else 25
            found.append(bands_at(frame, x, [seen[part] for part in bin_rows(x[seen], most)]))
        apart = bool(levels) or len(found[-1].x) < 3
        _draw(ax, found[-1], COLOURS[k], apart, outcome=outcomes, crowd=len(series))
        style: dict[str, Any] = {"marker": _MARKERS[k], "color": COLOURS[k] if name else INK}
        if binary:
            bins = [seen[part] for part in bin_rows(x[seen], MOST_LEVELS if levels else 10)]
            points = np.array([(x[part].mean(), y[part].mean()) for part in bins]).T
        else:
            some = rng.permutation(seen)[: MOST_POINTS // len(series)]
            jitter = 0.18 if levels and len(seen) > len(levels) else 0
            points = np.array([x[some] + rng.uniform(-jitter, jitter, len(some)), y[some]])
        alpha, ms = (1, 5) if binary else (faint, 4.5 if faint > 0.5 else 3)
        ax.plot(*points, linestyle="", ms=ms, mew=0, alpha=alpha, gid="data", zorder=4, **style)
        label = plain(name, 24) if name else "observed share" if binary else "observed"
        handles.append(Line2D([], [], ls="-" if name else "", ms=4.5, label=label, **style))
    colour, share = (BLUE if len(series) == 1 else INK), format_width(width)
    handles.append(Patch(color=colour, alpha=0.42, linewidth=0, label=f"mean, {share}"))
    if outcomes:
        handles.append(Patch(color=colour, alpha=0.15, linewidth=0, label=f"new outcome, {share}"))
    if len(future := np.flatnonzero(usable & ~past)):
        parts = np.arange(len(future))[:, None] if len(future) <= 200 else bin_rows(x[future], 25)
        found.append(bands_at(frame, x, [future[part] for part in parts]))
        low, middle, high = found[-1].mean if binary else found[-1].outcome
        colour = ORANGE if len(series) == 1 else INK
        ax.vlines(found[-1].x, low, high, colour, linewidth=2.2, gid="forecast", zorder=5)
        dots: dict[str, Any] = {"color": colour, "mfc": "white", "mew": 1.5, "zorder": 5}
        handles += ax.plot(found[-1].x, middle, "o", label=f"forecast, {share}", **dots)

    off_axis = [name for name in columns.keys if name not in where.columns]
    if off_axis and not curved:
        listed = ", ".join(off_axis) if len(off_axis) <= 3 else "the other predictors"
        notes.append(f"Averaged over {listed} in the rows at each place.")
    if curved and np.ptp(size) and outcomes and not _follows(x):
        notes.append(f"A new outcome is for the median {columns.size}.")
    if any(one.cut for one in found):
        notes.append("The straight line may fall below 0, where a count's mean cannot: it is cut.")
    if not binary and (usable & past).sum() > MOST_POINTS:
        notes.append(f"Points: {MOST_POINTS:,} of {structure.observations.count:,} rows.")
    _label_x(ax, where, levels)
    ax.set_ylabel(plain(unit.label if rates or binary else columns.outcome, 44))
    if notes:
        marks.caption(ax, plain(" ".join(notes), 95))
    marks.key(ax, handles)
    return figure


def _series(structure: Structure, where: Places) -> tuple[dict[str, Array], bool]:
    """The rows of each series, and whether each is a function of x alone."""
    keys, frame = structure.observations.columns.keys, where.frame
    everyone = {"": np.ones(len(frame), bool)}
    if where.levels or where.dates or not where.columns or where.columns[0] not in keys:
        return everyone, False
    off_axis = [name for name in keys if name not in where.columns]
    if len(off_axis) == 1 and is_category(structure, frame, off_axis[0]):
        index, levels = factorize(frame, off_axis, "")
        if len(levels) <= len(COLOURS):
            return {f"{off_axis[0]} = {level}": index == k for k, level in enumerate(levels)}, True
    return everyone, not off_axis


def _follows(x: Array) -> bool:
    """Whether the rows are a short series, so that the size between two of them is meaningful."""
    return len(np.unique(x)) == len(x) <= MOST_LEVELS


def _curve(structure: Structure, where: Places, within: Array, bands_at: BandsAt) -> Bands:
    rows, x = where.frame[within], where.x[within]
    line = np.unique(np.linspace(x.min(), x.max(), CURVE_POINTS))
    frame = rows.iloc[np.zeros(len(line), int)].assign(**{where.columns[0]: line})
    if (column := structure.response.size) and column not in where.columns:
        size, order = rows[column].to_numpy(float), np.argsort(x)
        between = np.interp(line, x[order], size[order])
        every = where.frame[column].to_numpy(float)
        chosen = between if _follows(where.x) else np.median(every[every > 0])
        frame[column] = np.round(chosen) if structure.family.size.caps else chosen
    return bands_at(frame, line, list(np.arange(len(line))[:, None]))


def _draw(ax: Axes, found: Bands, colour: str, apart: bool, outcome: bool, crowd: int) -> None:
    """Bands along x, or a box at each place where places are `apart`."""
    layers = [("mean", found.mean, 0.32 if crowd <= 2 else 0.16)]
    if outcome:
        layers.insert(0, ("outcome", found.outcome, 0.15 if crowd == 1 else 0.09))
    for name, (low, _, high), alpha in layers:
        style: dict[str, Any] = {"color": colour, "alpha": alpha, "linewidth": 0, "gid": name}
        if apart:
            ax.use_sticky_edges = False
            ax.bar(found.x, high - low, 0.6, low, **style)
        else:
            ax.fill_between(found.x, low, high, **style)
    if apart:
        ax.hlines(found.mean[1], found.x - 0.3, found.x + 0.3, colour, gid="line")
    else:
        ax.plot(found.x, found.mean[1], color=colour, gid="line", zorder=4.5)


def _label_x(ax: Axes, where: Places, levels: list[str]) -> None:
    ax.set_xlabel(plain(", ".join(where.columns) or "row", 70))
    if levels:
        crowded = len(levels) * (max(map(len, levels)) + 1) > 70
        turn: dict[str, Any] = {"rotation": 90, "fontsize": 8} if crowded else {}
        short = [name if len(name) <= 24 else f"{name[:11]}…{name[-12:]}" for name in levels]
        ax.set_xticks(range(len(levels)), [plain(name) for name in short], **turn)
    elif where.dates:
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(Roomy(whole=bool(np.all(where.x % 1 == 0))))
    if np.ptp(where.x) <= 1 and (levels or not where.columns or not np.ptp(where.x)):
        ax.set_xlim(where.x.min() - 1, where.x.max() + 1)
