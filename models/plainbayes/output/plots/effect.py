"""The average outcome along a predictor, with the data beside it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from plainbayes.answers.averages.changes import check_column, levels_of
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.shares import is_told_by_shares, shares_of
from plainbayes.answers.survival import is_of_times
from plainbayes.errors import InputError
from plainbayes.modelling.structure import Structure
from plainbayes.output.plots.curves import Curve
from plainbayes.output.plots.pen import LIMITS, MARKERS, Pen
from plainbayes.output.plots.places import Places, places
from plainbayes.output.plots.scene import Scene
from plainbayes.output.plots.series import as_settings, partner, predictors
from plainbayes.output.plots.shares import draw_one_sample, draw_together
from plainbayes.output.words.units import Unit, check_per
from plainbayes.quantity.arguments import as_number, as_widths, check_whole
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.look import BLUE, COLOURS, GREY, INK, ORANGE, look, plain
from plainbayes.quantity.drawing.panels import panel, panels

PRIOR_LINES = 50
MOST_PANELS = 12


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
    structure = fit.structure
    if is_told_by_shares(structure):
        check_per(structure, per)
        options: dict[str, Any] = {"at": at, "lines": lines, "data": data, "width": width, "ax": ax}
        return plot_shares(fit, along=along, by=by, **options)
    lines = _lines(fit, lines)
    scene = Scene(fit, *_layout(structure, along, by, at))
    return _draw(scene, Unit(fit, per), width, ax, lines=lines, data=data, outcomes=False)


@look()
def plot_shares(
    fit: Fitted,
    *,
    along: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    lines: int | None = None,
    data: bool = True,
    width: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """As the effect, for the share of each category, of zeros, or that survives a round time.

    A few categories are the lines of one panel. With more, or with `by`, each has a panel.
    """
    structure, shares, lines = fit.structure, shares_of(fit), _lines(fit, lines)
    if not shares:
        raise InputError(
            "Shares are of categories, of zeros, or of those who survive. Use plot('effect') or "
            "plot('posterior')."
        )
    if not (structure.observations.columns.keys or along or by or at):
        if is_of_times(structure):
            raise InputError("This model has no predictor. Use plot('survival').")
        return draw_one_sample(fit, shares, data, width, ax)
    where, by, settings = _layout(structure, along, by, at)
    scenes = [Scene(one.view, where, by, settings, one.seen, len(shares)) for one in shares]
    if len(shares) == 1:
        return _draw(scenes[0], Unit(shares[0].view, None), width, ax, lines, data, False)
    if by is None and len(shares) <= len(COLOURS):
        return draw_together(shares, scenes, lines, data, width, ax)
    if ax is not None or len(shares) > MOST_PANELS:
        raise InputError(
            f"This needs a panel for each of the {len(shares)} categories, and "
            f"{'ax= holds one' if ax else f'the limit is {MOST_PANELS}'}. For the numbers, use "
            f"average(); for the parameters, plot('posterior')."
        )
    columns = 2 if len(shares) in (2, 4) else 3
    rows = -(-len(shares) // columns)
    figure, axes = panels(rows, columns, (9.6, 1 + 2.8 * rows), sharey=True)
    for one, scene, own in zip(shares, scenes, axes.flat, strict=False):
        handles = _marks(scene, Unit(one.view, None), width, own, lines, data, False)
        own.set(ylabel="share" if own in axes[:, 0] else "")
        own.set_title(plain(f"{structure.response.outcome} = {one.name}", 30))
    for own in axes.flat[len(shares) :]:
        own.remove()
    figure.legend(handles=handles, loc="outside upper left", ncols=min(len(handles), 4))
    notes = scenes[0].notes(_has_points(scenes[0], data), False, (1 - width) / 2)
    figure.supxlabel(plain(" ".join(notes), 130), color=GREY, fontsize=8.5)
    return figure


def _lines(fit: Fitted, lines: int | None) -> int:
    check_whole("lines", lines, 0)
    return (0 if fit.is_posterior else PRIOR_LINES) if lines is None else lines


def _layout(
    structure: Structure, along: str | None, by: str | None, at: Mapping[str, Any] | None
) -> tuple[Places, str | None, dict[str, list[Any]]]:
    """The axis, the column that makes the lines, and the settings."""
    settings = as_settings(structure, at)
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
    return places(structure, along, None), by, settings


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
    if is_told_by_shares(structure):
        what, kind = ("Categories", "shares") if structure.family.levels else ("Times", "survival")
        raise InputError(f"{what} are drawn as shares, and not about a mean. Use plot({kind!r}).")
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
    figure, ax = panel(ax, (6.8, 4.4))
    handles = _marks(scene, unit, width, ax, lines, data, outcomes)
    banded = _is_banded(scene, outcomes)
    if notes := scene.notes(_has_points(scene, data), banded, (1 - width) / 2):
        marks.caption(
            ax, "\n".join(plain(" ".join(part), 95) for part in (notes[:2], notes[2:]) if part)
        )
    marks.key(ax, handles)
    if len(scene.series) > len(COLOURS):
        names = [one.name for one in scene.series]
        _name_lines(ax, names, scene.curves, _factor(scene, unit, outcomes)[0])
    return figure


def _has_points(scene: Scene, data: bool) -> bool:
    return data and (scene.fit.is_posterior or not scene.adjusted_for)


def _is_banded(scene: Scene, outcomes: bool) -> bool:
    return outcomes and not scene.is_binned and len(scene.series) <= 2  # more would run together


def _factor(scene: Scene, unit: Unit, outcomes: bool) -> tuple[float, str]:
    """What heights are multiplied by, and what they then are."""
    if outcomes and not (scene.is_binned or unit.per or np.ptp(scene.weight)):
        return scene.weight[0], scene.fit.structure.response.outcome
    return unit.factor, unit.label


def _marks(
    scene: Scene, unit: Unit, width: float, ax: Axes, lines: int, data: bool, outcomes: bool
) -> list[Any]:
    """Draw the scene, and return the entries of its key."""
    (width,) = as_widths(as_number("width", width))
    levels, share = np.array([1 - width, 1, 1 + width]) / 2, format_width(width)
    series, curves, (factor, y_label) = scene.series, scene.curves, _factor(scene, unit, outcomes)
    crowded = len(series) > len(COLOURS)
    banded, data = _is_banded(scene, outcomes), _has_points(scene, data)
    handles: list[Any] = []
    crowd = 1 if crowded else len(series)
    for k, (one, curve) in enumerate(zip(series, curves, strict=True)):
        pen = Pen(ax, 0 if crowded else k, crowd, scene.is_apart(curve), factor, scene.lowest)
        if crowded:
            pen.thin(curve.x, np.median(curve.means, axis=0)[None], "group")
        else:
            if banded:
                pen.band(
                    curve.x, scene.outcomes(curve, levels), "outcome", 0.15 if crowd == 1 else 0.09
                )
            pen.mean(curve, levels, lines)
        colour = GREY if crowded else pen.colour if one.name else INK
        style: dict[str, Any] = {"marker": MARKERS[pen.place] if data else "", "color": colour}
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
        Pen(ax, 1, 1, scene.is_apart(overall), factor, scene.lowest).mean(overall, levels, lines)
    colour = ORANGE if crowded else BLUE if len(series) == 1 else INK
    what = "model" if scene.seen else "mean"
    if lines:
        source = "posterior" if scene.fit.is_posterior else "prior"
        label = f"{min(lines, len(curves[0].means)):,} draws from the {source}"
        handles.append(Line2D([], [], color=colour, lw=0.8, label=label))
    else:
        handles.append(Patch(color=colour, alpha=0.42, linewidth=0, label=f"{what}, {share}"))
    drawn = {one.get_gid() for one in (*ax.lines, *ax.collections)}
    for name, marker in (LIMITS | {"between": "|"}).items():
        if name in drawn:
            handles.append(Line2D([], [], ls="", marker=marker, ms=7, color=INK, label=name))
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
    if scene.seen:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    return handles


def _name_lines(ax: Axes, names: Sequence[str], curves: Sequence[Curve], factor: float) -> None:
    """At the end of each line, where there is room."""
    ends = [(factor * np.median(curve.means[:, -1]), curve.x[-1]) for curve in curves]
    room, last = np.ptp(ax.get_ylim()) / 32, -np.inf
    for (y, x), name in sorted(zip(ends, names, strict=True)):
        if y - last > room:
            style: dict[str, Any] = {"va": "center", "fontsize": 7.5, "color": BLUE}
            ax.annotate(plain(name, 16), (x, y), (4, 0), textcoords="offset points", **style)
            last = y
