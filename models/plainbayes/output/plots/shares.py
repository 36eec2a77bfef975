"""Shares of categories, of zeros or of survivors, over the shares that were seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import levels
from plainbayes.answers.shares import Share
from plainbayes.errors import InputError
from plainbayes.output.plots.drawing import draw_marks, has_points
from plainbayes.output.plots.pen import MARKERS, Pen, as_percent, draw_rug
from plainbayes.output.plots.rows import labelled_rows, legend_above, numbers_at_right
from plainbayes.output.plots.scene import Scene
from plainbayes.output.words.shares import averaged
from plainbayes.output.words.units import Unit
from plainbayes.quantity.digits import format_interval, format_width
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.look import BLUE, GREY, INK, plain
from plainbayes.quantity.drawing.panels import panel, panels

MOST_CATEGORIES = 40
MOST_PANELS = 12


def draw_together(
    shares: Sequence[Share],
    scenes: Sequence[Scene],
    lines: int,
    data: bool,
    width: float,
    ax: Axes | None,
) -> Figure:
    """A line, or a box at each level, for each category."""
    q, first = levels(width), scenes[0]
    data = has_points(first, data)
    figure, ax = panel(ax, (6.8, 4.4))
    handles: list[Any] = []
    for k, (share, scene) in enumerate(zip(shares, scenes, strict=True)):
        (one,), (curve,) = scene.series, scene.curves
        pen = Pen(ax, k, len(shares), scene.is_apart(curve), 1.0, 0.0)
        pen.mean(curve, q, lines)
        style: dict[str, Any] = {"marker": MARKERS[k] if data else "", "color": pen.colour}
        if data:
            pen.points(*scene.points(one, curve), scene, style)
        handles.append(Line2D([], [], ms=4.5, label=plain(share.name, 24), **style))
    if not lines:
        handles.append(Patch(color=INK, alpha=0.25, lw=0, label=f"model, {format_width(width)}"))
    if data:
        draw_rug(ax, first)
        label = "adjusted data" if first.adjusted_for else "observed"
        handles.append(Line2D([], [], ls="", marker="o", ms=4.5, color=INK, label=label))
    first.where.label(ax)
    ax.set(ylabel=plain(f"share of {first.fit.structure.response.outcome}", 44), ylim=(-0.01, None))
    ax.yaxis.set_major_formatter(as_percent)
    if notes := first.notes(data, False, q[1]):
        marks.caption(ax, plain(" ".join(notes), 95))
    marks.key(ax, handles)
    return figure


def draw_apart(
    shares: Sequence[Share],
    scenes: Sequence[Scene],
    lines: int,
    data: bool,
    width: float,
    ax: Axes | None,
) -> Figure:
    """A panel for each category."""
    structure = scenes[0].fit.structure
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
        handles = draw_marks(scene, Unit(one.view, None), width, own, lines, data, False)
        own.set(ylabel="share" if own in axes[:, 0] else "")
        own.set_title(plain(f"{structure.response.outcome} = {one.name}", 30))
    for own in axes.flat[len(shares) :]:
        own.remove()
    figure.legend(handles=handles, loc="outside upper left", ncols=min(len(handles), 4))
    notes = scenes[0].notes(has_points(scenes[0], data), False, (1 - width) / 2)
    figure.supxlabel(plain(" ".join(notes), 130), color=GREY, fontsize=8.5)
    return figure


def draw_one_sample(
    fit: Fitted, shares: Sequence[Share], data: bool, width: float, ax: Axes | None
) -> Figure:
    """A bar for each share. Categories with no order go from the largest down."""
    structure, order = fit.structure, np.arange(len(shares))
    ends = np.array([averaged(one.view).quantile(levels(width)) for one in shares])
    if not structure.family.support.ordered:
        order = np.argsort(-ends[:, 0], kind="stable")[:MOST_CATEGORIES]
    title = structure.response.outcome
    if len(order) < len(shares):
        title += f": the largest {len(order)} of {len(shares)}"
    names = [shares[k].name or "0" for k in order.tolist()]
    figure, ax = labelled_rows(ax, names, title, len(names))
    (middle, lower, upper), places = ends[order].T, np.arange(1, len(order) + 1)
    ax.barh(places, middle, 0.6, color=BLUE, alpha=0.32, label="median")
    ax.hlines(places, lower, upper, BLUE, lw=2, label=f"{format_width(width)} interval", gid="mean")
    seen = [shares[k].seen(structure.observations.table()) for k in order.tolist()]
    if data and np.isfinite(seen).any():
        ax.plot(seen, places, "o", color=INK, ms=4, label="observed", gid="data")
    texts = ["{}% ({} to {})".format(*format_interval(*100 * three)) for three in ends[order]]
    numbers_at_right(ax, places, texts)
    ax.xaxis.set_major_formatter(as_percent)
    ax.set_xlabel("share")
    legend_above(ax)
    return figure
