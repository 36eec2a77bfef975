"""A scene as one panel, with its key and its caption."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from plainbayes.answers.groups import levels
from plainbayes.output.plots.curves import Curve
from plainbayes.output.plots.pen import LIMITS, MARKERS, Pen, as_percent, draw_rug
from plainbayes.output.plots.scene import Scene
from plainbayes.output.words.units import Unit
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.look import BLUE, COLOURS, GREY, INK, ORANGE, RED, plain
from plainbayes.quantity.drawing.panels import panel


def draw_scene(
    scene: Scene, unit: Unit, width: float, ax: Axes | None, lines: int, data: bool, outcomes: bool
) -> Figure:
    figure, ax = panel(ax, (6.8, 4.4))
    handles = draw_marks(scene, unit, width, ax, lines, data, outcomes)
    banded = _is_banded(scene, outcomes)
    if notes := scene.notes(has_points(scene, data), banded, (1 - width) / 2):
        marks.caption(
            ax, "\n".join(plain(" ".join(part), 95) for part in (notes[:2], notes[2:]) if part)
        )
    marks.key(ax, handles)
    if len(scene.series) > len(COLOURS):
        names = [one.name for one in scene.series]
        _name_lines(ax, names, scene.curves, _factor(scene, unit, outcomes)[0])
    return figure


def has_points(scene: Scene, data: bool) -> bool:
    return data and (scene.fit.is_posterior or not scene.adjusted_for)


def _is_banded(scene: Scene, outcomes: bool) -> bool:
    return outcomes and not scene.is_binned and len(scene.series) <= 2  # more would run together


def _factor(scene: Scene, unit: Unit, outcomes: bool) -> tuple[float, str]:
    """What heights are multiplied by, and what they then are."""
    if outcomes and not (scene.is_binned or unit.per or np.ptp(scene.weight)):
        return scene.weight[0], scene.fit.structure.response.outcome
    return unit.factor, unit.label


def draw_marks(
    scene: Scene, unit: Unit, width: float, ax: Axes, lines: int, data: bool, outcomes: bool
) -> list[Any]:
    """Draw the scene, and return the entries of its key."""
    q, share = levels(width), format_width(width)
    series, curves, (factor, y_label) = scene.series, scene.curves, _factor(scene, unit, outcomes)
    crowded = len(series) > len(COLOURS)
    banded, data = _is_banded(scene, outcomes), has_points(scene, data)
    handles: list[Any] = []
    crowd = 1 if crowded else len(series)
    for k, (one, curve) in enumerate(zip(series, curves, strict=True)):
        pen = Pen(ax, 0 if crowded else k, crowd, scene.is_apart(curve), factor, scene.lowest)
        if crowded:
            pen.thin(curve.x, np.median(curve.means, axis=0)[None], "group")
        else:
            if banded:
                pen.band(curve.x, scene.outcomes(curve, q), "outcome", 0.15 if crowd == 1 else 0.09)
            pen.mean(curve, q, lines)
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
        Pen(ax, 1, 1, scene.is_apart(overall), factor, scene.lowest).mean(overall, q, lines)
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
            colour = RED if len(series) == 1 else INK
            handles.append(Line2D([], [], ls="", marker=marker, ms=9, color=colour, label=name))
    if banded:
        label = f"{'adjusted' if scene.adjusted_for else 'new'} outcome, {share}"
        handles.append(Patch(color=colour, alpha=0.15, linewidth=0, label=label))
    if forecast := scene.forecast(q):
        x, (middle, low, high) = forecast[0], factor * forecast[1]
        colour = ORANGE if len(series) == 1 else INK
        ax.vlines(x, low, high, colour, linewidth=2.2, gid="forecast", zorder=5)
        dots: dict[str, Any] = {"color": colour, "mfc": "white", "mew": 1.5, "zorder": 5}
        handles += ax.plot(x, middle, "o", label=f"forecast, {share}", **dots)
    if data:
        draw_rug(ax, scene)
    scene.where.label(ax)
    if lines and scene.is_wild:
        ax.set_yscale("log")
        y_label += " (log scale)"
    ax.set_ylabel(plain(y_label, 44))
    if scene.seen:
        ax.yaxis.set_major_formatter(as_percent)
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
