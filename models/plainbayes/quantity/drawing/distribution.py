"""A quantity drawn into a panel. Each `draw_` function but `draw_rows` returns its legend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from plainbayes.maths.arrays import Array
from plainbayes.quantity.digits import format_width, legible_interval
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.drawable import Drawable
from plainbayes.quantity.drawing.look import BLUE, FAINT, INK, ORANGE, RED, plain, shortened
from plainbayes.quantity.drawing.outline import (
    Outline,
    Range,
    is_count,
    log_outline,
    outline,
    over,
    sole,
    spans_decades,
    view,
)
from plainbayes.quantity.summary import INTERVALS, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SLABS = 10
MOST_ROWS = 40
MOST_DOTS = 10_000


def rows_height(count: int) -> float:
    """Inches for a panel of so many variables."""
    return 1.3 + (0.55 if count <= MOST_SLABS else 0.21) * min(count, MOST_ROWS)


def draw_quantity(
    ax: Axes,
    quantity: Drawable,
    widths: Array,
    interval: str,
    observed: Array | None,
    exact: Drawable | None,
) -> list[Any]:
    """Draw one panel, and return the entries of its legend."""
    draw = _half_eye if len(quantity) == 1 else _many
    return [
        *marks.interval_key(widths, interval),
        *draw(ax, quantity, widths, interval, observed, exact),
    ]


def axis_label(quantity: Drawable, letters: int) -> str:
    """The quantity in the user's words. One of a set keeps its own name."""
    name, label = quantity.names[0], quantity.label
    if len(quantity) == 1 and "[" in name and name not in label:
        _, colon, meaning = label.partition(": ")
        label = name + colon + meaning
    return plain(label or (name if len(quantity) == 1 else "value"), letters)


def letters_across(ax: Axes) -> int:
    return max(int(14 * ax.bbox.width / ax.figure.dpi), 24)


def intervals_of(quantity: Drawable, widths: Array, interval: str) -> pd.DataFrame:
    """The summary's rows, indexed by the variable's position."""
    point = "median" if interval == "qi" else "mode"
    return summarise(quantity.distribution, widths, point, interval)


def as_rows(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Several variables' own tables as one, indexed by their positions."""
    return pd.concat([one.set_axis([row] * len(one)) for row, one in enumerate(tables)])


def _outline(quantity: Drawable, widths: Array) -> Outline:
    distribution = sole(quantity)
    return outline(distribution, view(distribution, widths.max()))


def _span(table: pd.DataFrame, shapes: Sequence[Outline]) -> Range:
    ends = np.hstack([table["lower"], table["upper"], *(shape.x for shape in shapes)])
    return max(float(ends.min()), -1e150), min(float(ends.max()), 1e150)


def _whole_ticks(ax: Axes, quantity: Drawable) -> None:
    from plainbayes.quantity.drawing.ticks import Roomy

    if is_count(sole(quantity[0])):
        ax.xaxis.set_major_locator(Roomy(whole=True))


def _half_eye(
    ax: Axes,
    quantity: Drawable,
    widths: Array,
    interval: str,
    observed: Array | None,
    exact: Drawable | None,
) -> list[Any]:
    table = intervals_of(quantity, widths, interval)
    distribution, histogram = sole(quantity), exact is not None
    if (observed is None or observed[0] > 0) and spans_decades(distribution):
        shape = log_outline(distribution, histogram)
        ax.set_xscale("log")
    else:
        shape = outline(distribution, view(distribution, widths.max()), histogram)
    marks.slab(ax, shape, table if exact is None else None)
    top, handles = float(shape.height.max()), []
    if exact is not None and shape.bars:
        other = over(sole(exact), shape)
        style: dict[str, Any] = {"marker": "o", "ms": 3.5, "linestyle": ""} if other.bars else {}
        handles += ax.plot(other.centres, other.height, color=ORANGE, label="exact", **style)
        top = max(top, min(float(other.height.max()), 2 * top))
    # Panels that share a y axis must each keep their tallest bar.
    sharing = ax.get_shared_y_axes().get_siblings(ax)
    top = max([top, *(one.dataLim.y1 for one in sharing if one is not ax)])
    marks.pointinterval(ax, table, -0.06 * top)
    shown = _span(table[table["lower"] > 0] if shape.log else table, [shape])
    marks.set_range(ax, shown)
    if observed is not None:
        handles.append(marks.mark_observed(ax, observed[0], shown, -0.13 * top, top))
    _whole_ticks(ax, quantity)
    if shape.measure == "density" or len(shape.x) == 1:
        ax.set_yticks([])
        ax.spines[["left", "top", "right"]].set_visible(False)
    else:
        from plainbayes.quantity.drawing.ticks import Roomy

        ax.set_ylabel(shape.measure)
        ax.yaxis.set_major_locator(Roomy(within=(0, 1)))
    ax.set_ylim(-0.13 * top, 1.04 * top)
    ax.set_xlabel(axis_label(quantity, letters_across(ax)))
    estimate = legible_interval(table["estimate"].iloc[0], *_span(table, []))[0]
    words = f"{'median' if interval == 'qi' else 'mode'} {estimate}; {marks.in_words(table)}"
    marks.caption(
        ax, plain(f"fixed at {estimate}" if len(shape.x) == 1 else words, letters_across(ax) + 8)
    )
    return handles


def _many(
    ax: Axes,
    quantity: Drawable,
    widths: Array,
    interval: str,
    observed: Array | None,
    exact: Drawable | None,
) -> list[Any]:
    first = quantity[:MOST_ROWS]
    table = intervals_of(first, widths, interval)
    handles: list[Any] = []
    shapes = [_outline(one, widths) for one in first] if len(first) <= MOST_SLABS else []
    shown = draw_rows(ax, _row_labels(first), table, shapes, 0.9 if shapes else 0.7)
    if exact is not None:
        other = intervals_of(exact[:MOST_ROWS], widths[-1:], interval)
        ends = other["lower"], other["upper"]
        label = f"exact {format_width(widths[-1])}"
        handles.append(
            ax.hlines(-other.index - (0.14 if shapes else 0.35), *ends, ORANGE, label=label)
        )
        marks.set_range(ax, _span(other, []))
    if observed is not None and len(observed) == 1:
        handles.append(marks.mark_observed(ax, observed[0], shown, *ax.get_ylim()))
    elif observed is not None:
        values, rows = observed[:MOST_ROWS], -np.arange(len(first))
        handles += ax.plot(values, rows, "D", ms=4.5, color=RED, label="observed", zorder=4)
        marks.set_range(ax, (min(shown[0], values.min()), max(shown[1], values.max())))
    _whole_ticks(ax, first)
    ax.set_xlabel(axis_label(quantity, letters_across(ax)))
    if len(first) < len(quantity):
        marks.caption(ax, f"The first {len(first)} of {len(quantity):,} variables.")
    return handles


def _row_labels(quantity: Drawable) -> Sequence[str]:
    """Long names lose the part before their brackets, if the axis already gives it."""
    names, start = quantity.names, quantity.label.partition(": ")[0] + "["
    if max(map(len, names)) > 20 and all(name.startswith(start) for name in names):
        return [name[len(start) : -1] for name in names]
    return names


def draw_rows(
    ax: Axes, labels: Sequence[Any], table: pd.DataFrame, shapes: Sequence[Outline], above: float
) -> Range:
    """Row i is at y = −i, with its slab, if it has one, standing on it."""
    for row, shape in enumerate(shapes):
        marks.slab(ax, shape, table.loc[[row]], -row, 0.75 / shape.height.max())
    marks.pointinterval(ax, table, -table.index.to_numpy(), INK if shapes else BLUE)
    names = [str(label) for label in labels]
    if len(names) > MOST_SLABS:
        # Close rows have room for one line.
        names = [shortened(name, 30) for name in names]
    ax.set_yticks(-np.arange(len(names)), [plain(name, 30) for name in names])
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.grid(axis="y", color=FAINT)
    ax.set_axisbelow(True)
    ax.set_ylim(-len(labels) + (0.7 if shapes else 0.4), above)
    marks.set_range(ax, shown := _span(table, shapes))
    return shown


def draw_both_intervals(
    ax: Axes, quantity: Drawable, widths: Array, observed: Array | None
) -> list[Any]:
    tables = [intervals_of(quantity, widths, interval) for interval in INTERVALS]
    shown = draw_rows(ax, ["", ""], as_rows(tables), [_outline(quantity, widths)] * 2, 0.85)
    titles = ["Quantile interval and median", "Highest density and mode"]
    names = [
        f"{plain(title, 18)}\n{plain(marks.in_words(one), 24)}"
        for title, one in zip(titles, tables, strict=True)
    ]
    ax.set_yticks([0, -1], names, va="bottom")
    ax.set_ylim(-1.15, 0.85)
    _whole_ticks(ax, quantity)
    ax.set_xlabel(axis_label(quantity, letters_across(ax)))
    handles = marks.interval_key(widths, "qi")[1:]
    if observed is not None:
        handles.append(marks.mark_observed(ax, observed[0], shown, *ax.get_ylim()))
    return handles


def draw_draws(ax: Axes, quantity: Drawable, observed: Array | None) -> list[Any]:
    values = quantity.draws()
    numbers = np.arange(1, len(values) + 1)[:: -(-len(values) // MOST_DOTS)]
    faint = float(np.clip(2000 / len(numbers), 0.3, 0.8))
    # Squares fill whole pixels; thousands of round dots would triple the size of the file.
    marker, size = ("o", 3.5) if len(numbers) < 1000 else ("s", 2.1)
    ax.plot(numbers, values[numbers - 1], marker, ms=size, mew=0, c=BLUE, alpha=faint, gid="draws")
    ax.set_xlabel("draw number")
    ax.set_ylabel(axis_label(quantity, 44))
    if len(numbers) < len(values):
        marks.caption(ax, f"{len(numbers):,} of {len(values):,} draws, evenly spaced.")
    if observed is None:
        return []
    return [ax.axhline(observed[0], color=RED, linestyle=(0, (4, 2)), label="observed")]
