"""The marks that pictures of distributions share: slabs, intervals, observed values and keys."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from plainbayes.maths.arrays import Array
from plainbayes.quantity.digits import format_number, format_width, legible_interval
from plainbayes.quantity.drawing.look import BLUE, GREY, INK, RED
from plainbayes.quantity.drawing.outline import FEW_BARS, Outline, Range

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# How many lengths of the distribution an axis stretches to take in an observed value.
FARTHEST = 15


def tint(depth: float) -> tuple[float, ...]:
    """From the blue of a far tail, at 0, to that of the innermost interval, at 1."""
    from matplotlib.colors import to_rgb

    return tuple(1 - (0.14 + 0.42 * depth) * (1 - part) for part in to_rgb(BLUE))


def slab(
    ax: Axes, shape: Outline, intervals: pd.DataFrame | None, base: float = 0, scale: float = 1
) -> None:
    """The distribution as an area or as bars, darker within each of its intervals."""
    x, top = shape.centres, scale * shape.height
    if len(shape.x) == 1:
        ax.vlines(x, base, base + top, color=BLUE, linewidth=2, gid="slab")
        return
    ends = [] if intervals is None else intervals[["lower", "upper"]].to_numpy().tolist()
    widths = np.array([]) if intervals is None else intervals["width"].to_numpy()
    distinct = np.unique(widths)
    depths = [float(np.mean(distinct >= width)) for width in widths]
    if shape.bars:
        depth = np.full(len(x), 0.0 if ends else 0.45)
        for (lower, upper), inner in zip(ends, depths, strict=True):
            within = (shape.x[1:] > lower) & (shape.x[:-1] < upper)
            depth[within] = np.maximum(depth[within], inner)
        wide = np.diff(shape.x) * (0.88 if len(x) <= FEW_BARS else 1)
        colours = [tint(value) for value in depth]
        edge = 0.4 * (len(x) <= 110 and scale == 1)
        ax.bar(x, top, wide, base, color=colours, edgecolor="white", linewidth=edge, gid="slab")
        return
    ax.fill_between(x, base, base + top, color=tint(0), linewidth=0)
    for inner, (lower, upper) in sorted(zip(depths, ends, strict=True)):
        part = np.unique(x.clip(lower, upper))
        ax.fill_between(part, base, base + np.interp(part, x, top), color=tint(inner), linewidth=0)
    ax.plot(x, base + top, color=BLUE, linewidth=1.1, gid="slab")


def pointinterval(ax: Axes, intervals: pd.DataFrame, y: float | Array, colour: str = INK) -> None:
    """Rows of a summary as lines, thicker for narrower widths, with a dot at the estimate."""
    heights = np.broadcast_to(y, len(intervals))
    lower, upper, estimate = (
        intervals[name].to_numpy().clip(-1e150, 1e150) for name in ("lower", "upper", "estimate")
    )
    for width, thick in _thickness(intervals["width"].to_numpy()).items():
        rows = (intervals["width"] == width).to_numpy()
        ax.hlines(
            heights[rows],
            lower[rows],
            upper[rows],
            colour,
            linewidth=thick,
            gid=format_width(width),
        )
    points = np.unique(np.column_stack([estimate, heights]), axis=0)
    ax.plot(*points.T, **_dot(colour), gid="estimate", zorder=3)


def interval_key(widths: Array, interval: str) -> list[Any]:
    """The legend's entries for `pointinterval`."""
    from matplotlib.lines import Line2D

    point, suffix = ("median", "") if interval == "qi" else ("mode", " HDI")
    lines = [
        Line2D(
            [], [], color=INK, lw=thick, solid_capstyle="butt", label=format_width(width) + suffix
        )
        for width, thick in _thickness(widths).items()
    ]
    return [Line2D([], [], **_dot(INK), label=point), *lines]


def _dot(colour: str) -> dict[str, Any]:
    return {"linestyle": "", "marker": "o", "ms": 6.5, "mfc": "white", "mec": colour, "mew": 1.5}


def _thickness(widths: Array) -> Mapping[float, float]:
    distinct = np.unique(widths)
    thick = np.geomspace(5, 1.2, len(distinct)) if len(distinct) > 1 else [2.2]
    return dict(zip(distinct.tolist(), thick, strict=True))


def in_words(intervals: pd.DataFrame) -> str:
    """The widest interval of one variable, in all its pieces."""
    widest = intervals[intervals["width"] == intervals["width"].max()]
    ends = [legible_interval(*row)[1:] for row in widest[["estimate", "lower", "upper"]].to_numpy()]
    pieces = " and ".join(f"{lower} to {upper}" for lower, upper in ends[:2])
    return f"{format_width(widest['width'].iloc[0])}: {pieces}{' and more' * (len(ends) > 2)}"


def mark_observed(ax: Axes, value: float, shown: Range, bottom: float, top: float) -> Any:
    """A line at the value, or an arrow if it is so far off that the rest would be a sliver."""
    low, high = shown
    label = f"observed {format_number(value, 15 if float(f'{value:.6g}') == value else 6)}"
    reach = FARTHEST * (high - low) or math.inf
    if low - reach <= value <= high + reach:
        set_range(ax, (min(low, value), max(high, value)))
        style: dict[str, Any] = {"linestyle": (0, (4, 2)), "label": label, "gid": "observed"}
        return ax.plot([value, value], [bottom, top], color=RED, **style)[0]
    edge, arrow = (low, "<") if value < low else (high, ">")
    label += ", off the scale"
    return ax.plot(edge, (bottom + top) / 2, arrow, color=RED, label=label, gid="observed")[0]


def set_range(ax: Axes, shown: Range) -> None:
    """Set the x axis with a margin, and without hiding what a shared axis already shows."""
    if ax.get_xscale() == "log":
        ax.set_xlim(shown[0] / 1.5, shown[1] * 1.5)
        return
    low, high = shown
    margin = (high - low) / 25 or abs(low) / 10 or 1.0
    low, high = low - margin, high + margin
    if not ax.get_autoscalex_on():
        before = ax.get_xlim()
        low, high = min(low, before[0]), max(high, before[1])
    ax.set_xlim(low, high)


def key(ax: Axes, handles: Sequence[Any]) -> None:
    """A legend across the top of the panel, in room made for it so that it covers nothing."""
    if not handles:
        return
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    lengths = [28 + 4.6 * max(map(len, one.get_label().split("\n"))) for one in handles]
    for columns in range(len(handles), 0, -1):
        if sum(max(part) for part in np.array_split(lengths, columns)) <= width:
            break
    rows = math.ceil(len(handles) / columns)
    ax.legend(
        handles=handles,
        loc="upper left",
        ncols=math.ceil(len(handles) / rows),
        borderaxespad=0.1,
        handlelength=1.6,
        handletextpad=0.5,
        columnspacing=1.3,
    )
    lines = max(one.get_label().count("\n") + 1 for one in handles)
    room = min((8 + 14 * lines * rows) / height, 0.5)
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform(np.array(ax.get_ylim()))
    ends = np.array([bottom, bottom + (top - bottom) / (1 - room)])
    ax.set_ylim(*scale.inverted().transform(ends))


def caption(ax: Axes, text: str) -> None:
    """Small print under the x axis's label. The title stays free for the user."""
    ax.annotate(
        text,
        (0.5, 0),
        (0, -3),
        xycoords=ax.xaxis.label,
        textcoords="offset points",
        ha="center",
        va="top",
        fontsize=8.5,
        color=GREY,
        gid="caption",
    )
