"""The average outcome along a predictor, with the data beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from plainbayes.answers.averages.changes import check_column, levels_of
from plainbayes.answers.averages.steps import step_of
from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.output.plots.curves import Curve
from plainbayes.output.plots.places import places
from plainbayes.output.plots.scene import Scene
from plainbayes.output.plots.series import as_settings, partner, predictors
from plainbayes.output.plots.step import draw_step
from plainbayes.output.words.units import Unit
from plainbayes.quantity.arguments import as_number, as_widths, check_whole
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.look import BLUE, COLOURS, GREY, INK, ORANGE, look, plain
from plainbayes.quantity.drawing.panels import panel

PRIOR_LINES = 50
_MARKERS = "os^DvP"


@look()
def plot_effect(
    fit: Fitted,
    *,
    along: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    lines: int | None = None,
    data: bool = True,
    width: float = 0.95,
    per: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A line for each value of `by`. Other predictors are averaged over, unless `at` holds them.

    `lines` draws that many curves in place of the band, as a prior does by default.
    """
    if all(x is None for x in (along, by, at, lines)) and (step := step_of(fit)):
        return draw_step(step, Unit(fit, per), data, width, ax)
    structure, settings = fit.structure, as_settings(fit.structure, at)
    check_whole("lines", lines, 0)
    for option, name in (("along", along), ("by", by)):
        if name is not None:
            check_column(structure, option, name)
    if not structure.observations.columns.keys:
        raise InputError(
            "This model has no predictor, so no effect to draw. Use plot('posterior')."
        )
    if by is None:
        by = next(
            (x for x, values in settings.items() if len(values) > 1 and along not in (None, x)),
            None,
        )
    if along is None:
        free = [x for x in predictors(structure) if x != by and len(settings.get(x, ())) != 1]
        along = next(iter(free), by)
        if along == by:
            by = None
        elif along and by is None:
            by = partner(structure, along, {x: v for x, v in settings.items() if len(v) == 1})
            if by and levels_of(structure, along) and not levels_of(structure, by):
                along, by = by, along
    elif along == by:
        raise InputError(f"along= and by= are both {by!r}. Give by= another predictor, or none.")
    scene = Scene(fit, places(structure, along, None), by, settings)
    lines = (0 if fit.is_posterior else PRIOR_LINES) if lines is None else lines
    return _draw(scene, Unit(fit, per), width, ax, lines=lines, data=data, outcomes=False)


@look()
def plot_fit(
    fit: Fitted,
    *,
    along: str | None = None,
    by: str | None = None,
    new: object = None,
    width: float = 0.95,
    per: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The effect, with a band for a new outcome, along any column. `new` adds future rows."""
    structure = fit.structure
    where = places(structure, along, new)
    if by is not None:
        check_column(structure, "by", by)
        if by in where.columns:
            raise InputError(f"The picture runs along {by!r}. Give by= another predictor, or none.")
    elif where.columns and where.columns[0] in predictors(structure):
        by = partner(structure, where.columns[0], {})
    scene = Scene(fit, where, by, {})
    return _draw(scene, Unit(fit, per), width, ax, lines=0, data=True, outcomes=True)


def _draw(
    scene: Scene, unit: Unit, width: float, ax: Axes | None, lines: int, data: bool, outcomes: bool
) -> Figure:
    (width,) = as_widths(as_number("width", width))
    levels, share = np.array([1 - width, 1, 1 + width]) / 2, format_width(width)
    structure, series, curves = scene.fit.structure, scene.series, scene.curves
    factor, y_label = unit.factor, unit.label
    if outcomes and not (scene.is_binned or unit.per or np.ptp(scene.weight)):
        factor, y_label = scene.weight[0], structure.response.outcome
    crowded = len(series) > len(COLOURS)
    banded = outcomes and not scene.is_binned and len(series) <= 2  # more would run together
    data = data and (scene.fit.is_posterior or not scene.adjusted_for)
    notes = scene.notes(data, banded, levels[0])
    figure, ax = panel(ax, (6.8, 4.4))
    handles: list[Any] = []
    crowd = 1 if crowded else len(series)
    for k, (one, curve) in enumerate(zip(series, curves, strict=True)):
        pen = _Pen(ax, 0 if crowded else k, crowd, scene.is_apart(curve), factor, scene.lowest)
        if crowded:
            pen.thin(curve.x, np.median(curve.means, axis=0)[None], "group")
        else:
            if banded:
                pen.band(
                    curve.x, scene.outcomes(curve, levels), "outcome", 0.15 if crowd == 1 else 0.09
                )
            pen.mean(curve, levels, lines)
        colour = GREY if crowded else pen.colour if one.name else INK
        style: dict[str, Any] = {"marker": _MARKERS[pen.place] if data else "", "color": colour}
        if data and len(one.rows):
            pen.points(*scene.points(one, curve), scene, style)
        if one.name and not crowded:
            handles.append(
                Line2D([], [], ms=4.5, label=plain(f"{scene.by} = {one.name}", 24), **style)
            )
        elif data and not handles:
            label = "adjusted data" if scene.adjusted_for else "observed"
            handles.append(Line2D([], [], ls="", ms=4.5, label=label, **style))
    if crowded:
        handles.append(Line2D([], [], color=BLUE, lw=0.8, label=plain(f"each {scene.by}", 24)))
        overall = scene.overall
        _Pen(ax, 1, 1, scene.is_apart(overall), factor, scene.lowest).mean(overall, levels, lines)
    colour = ORANGE if crowded else BLUE if len(series) == 1 else INK
    if lines:
        source = "posterior" if scene.fit.is_posterior else "prior"
        label = f"{min(lines, len(curves[0].means)):,} draws from the {source}"
        handles.append(Line2D([], [], color=colour, lw=0.8, label=label))
    else:
        handles.append(Patch(color=colour, alpha=0.42, linewidth=0, label=f"mean, {share}"))
    if banded:
        label = f"{'adjusted' if scene.adjusted_for else 'new'} outcome, {share}"
        handles.append(Patch(color=colour, alpha=0.15, linewidth=0, label=label))
    if forecast := scene.forecast(levels):
        x, (low, middle, high) = forecast[0], factor * forecast[1]
        colour = ORANGE if len(series) == 1 else INK
        ax.vlines(x, low, high, colour, linewidth=2.2, gid="forecast", zorder=5)
        dots: dict[str, Any] = {"color": colour, "mfc": "white", "mew": 1.5, "zorder": 5}
        handles += ax.plot(x, middle, "o", label=f"forecast, {share}", **dots)
    scene.where.label(ax)
    if lines and scene.is_wild:
        ax.set_yscale("log")
        y_label += " (log scale)"
    ax.set_ylabel(plain(y_label, 44))
    if notes:
        marks.caption(
            ax, "\n".join(plain(" ".join(part), 95) for part in (notes[:2], notes[2:]) if part)
        )
    marks.key(ax, handles)
    if crowded:
        _name_lines(ax, [one.name for one in series], curves, factor)
    return figure


@dataclass(frozen=True)
class _Pen:
    """Draws the series at `place` among `crowd`: along x, or as boxes where places are `apart`."""

    ax: Axes
    place: int
    crowd: int
    apart: bool
    factor: float
    lowest: float

    @property
    def colour(self) -> str:
        return COLOURS[self.place]

    @property
    def half(self) -> float:
        return 0.3 if self.crowd == 1 else 0.36 / self.crowd

    def beside(self, x: Array) -> Array:
        return x + self.apart * 0.8 * (self.place % self.crowd - (self.crowd - 1) / 2) / self.crowd

    def scaled(self, y: Array) -> Array:
        return self.factor * np.maximum(y, self.lowest)

    def band(self, x: Array, ends: Array, name: str, alpha: float) -> None:
        low, _, high = self.scaled(ends)
        style: dict[str, Any] = {"color": self.colour, "alpha": alpha, "linewidth": 0, "gid": name}
        if self.apart:
            self.ax.use_sticky_edges = False
            self.ax.bar(self.beside(x), high - low, 2 * self.half, low, **style)
        else:
            self.ax.fill_between(x, low, high, **style)

    def mean(self, curve: Curve, levels: Array, lines: int) -> None:
        if lines:
            some = np.random.default_rng(0).permutation(len(curve.means))[:lines]
            self.thin(curve.x, curve.means[some], "draw")
            return
        ends, x = np.quantile(curve.means, levels, axis=0), self.beside(curve.x)
        self.band(curve.x, ends, "mean", 0.32 if self.crowd <= 2 or self.apart else 0.16)
        style: dict[str, Any] = {"color": self.colour, "gid": "line", "zorder": 4.5}
        if self.apart:
            self.ax.hlines(self.scaled(ends[1]), x - self.half, x + self.half, **style)
        else:
            self.ax.plot(x, self.scaled(ends[1]), **style)

    def thin(self, x: Array, ys: Array, name: str) -> None:
        alpha = float(np.clip(15 / len(ys), 0.05, 0.6))
        style: dict[str, Any] = {"color": self.colour, "lw": 0.8, "marker": "_" * (len(x) == 1)}
        self.ax.plot(self.beside(x), self.scaled(ys).T, alpha=alpha, gid=name, **style)

    def points(self, x: Array, y: Array, scene: Scene, style: Mapping[str, Any]) -> None:
        alpha = 1.0 if scene.is_binned else float(np.clip(150 / scene.where.observed, 0.2, 0.9))
        if scene.where.levels and len(x) > len(np.unique(x)):
            x = x + np.random.default_rng(0).uniform(-0.6, 0.6, len(x)) * self.half
        size = 4.5 if alpha > 0.5 and len(scene.series) <= len(COLOURS) else 3
        marker = {"ls": "", "ms": size, "mew": 0, "alpha": alpha, **style}
        self.ax.plot(self.beside(x), self.factor * y, gid="data", zorder=4, **marker)


def _name_lines(ax: Axes, names: Sequence[str], curves: Sequence[Curve], factor: float) -> None:
    """At the end of each line, where there is room."""
    ends = [(factor * np.median(curve.means[:, -1]), curve.x[-1]) for curve in curves]
    room, last = np.ptp(ax.get_ylim()) / 32, -np.inf
    for (y, x), name in sorted(zip(ends, names, strict=True)):
        if y - last > room:
            style: dict[str, Any] = {"va": "center", "fontsize": 7.5, "color": BLUE}
            ax.annotate(plain(name, 16), (x, y), (4, 0), textcoords="offset points", **style)
            last = y
