"""Pictures of a quantity: a half-eye, bars, rows of intervals, or its draws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.errors import InputError, choices
from plainbayes.numerics.arrays import Array
from plainbayes.plots import marks
from plainbayes.plots.look import BLUE, FAINT, INK, ORANGE, RED, look, panel, plain
from plainbayes.plots.outline import Outline, Range, is_count, outline, over, sole, view
from plainbayes.quantity.arguments import as_numbers, as_widths, check_option
from plainbayes.quantity.digits import format_interval
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.summary import INTERVALS, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

KINDS = ("auto", "intervals", "draws")
WIDTHS = (0.5, 0.8, 0.95)
MOST_SLABS = 10
MOST_ROWS = 40
MOST_DOTS = 10_000


@look()
def plot_quantity(
    quantity: Quantity,
    *,
    kind: str = "auto",
    widths: ArrayLike = WIDTHS,
    interval: str = "qi",
    observed: ArrayLike | None = None,
    exact: Quantity | None = None,
    ax: Axes | None = None,
    **unknown: Any,
) -> Figure:
    """A half-eye, bars for a count, or a row for each of many variables.

    `kind="intervals"` sets the quantile interval beside the HDI, and `kind="draws"` shows draws
    against their number. `observed` marks a value, or one for each variable. `exact` is the same
    quantity by another route, drawn over this one.

    >>> import plainbayes as pb
    >>> figure = pb.binomial(6, trials=9).fit()["p"].plot(widths=[0.5, 0.9])
    >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    ['median', '50%', '90%']
    """
    for name in unknown:
        known = ["kind", "widths", "interval", "observed", "exact", "ax"]
        raise InputError(f"A quantity's plot has no option {name!r}. {choices(name, known)}")
    check_option("kind", kind, KINDS)
    check_option("interval", interval, INTERVALS)
    levels, seen = np.unique(as_widths(widths)), _observed(observed, len(quantity))
    if exact is not None and not (isinstance(exact, Quantity) and len(exact) == len(quantity)):
        raise InputError("exact must be a quantity with the same variables, from another fit.")
    if kind != "auto" and len(quantity) > 1:
        raise InputError(
            f"kind={kind!r} shows one variable, and this quantity has {len(quantity):,}. Choose "
            f"one, as in quantity[{quantity.names[0]!r}].plot(kind={kind!r})."
        )
    if kind != "auto" and exact is not None:
        raise InputError(f"exact= cannot be shown with kind={kind!r}. Leave out one of them.")
    if len(quantity) > 1:
        figure, ax = panel(ax, (6.4, rows_height(len(quantity))))
    else:
        figure, ax = panel(ax)
    if kind == "draws":
        marks.key(ax, _draws(ax, quantity, seen))
    elif kind == "intervals":
        marks.key(ax, _both_intervals(ax, quantity, levels, seen))
    else:
        marks.key(ax, draw_quantity(ax, quantity, levels, interval, seen, exact))
    return figure


@look()
def plot_forecasts(
    forecasts: Mapping[Any, Quantity],
    *,
    observed: float | None = None,
    widths: ArrayLike = WIDTHS,
    ax: Axes | None = None,
) -> Figure:
    """Several models' forecasts of one outcome, a row for each, against what happened.

    >>> import plainbayes as pb
    >>> fit = pb.poisson("deaths", pb.example("airline")).fit()
    >>> figure = pb.plot_forecasts({"constant rate": fit.predict()}, observed=546)
    >>> figure.axes[0].get_xlabel()
    'deaths'
    """
    if not isinstance(forecasts, Mapping) or not forecasts:
        raise InputError("Give the forecasts by name, as in {'trend': fit.predict(new)}.")
    for label, forecast in forecasts.items():
        if not isinstance(forecast, Quantity) or len(forecast) != 1:
            raise InputError(
                f"The forecast {label!r} must be a quantity of one variable. Use fit.predict "
                "with one new row, or with total=True."
            )
    levels, seen = np.unique(as_widths(widths)), _observed(observed, 1)
    tables = [_intervals(forecast, levels, "qi") for forecast in forecasts.values()]
    table = pd.concat([one.set_axis([row] * len(one)) for row, one in enumerate(tables)])
    figure, ax = panel(ax, (7.2, 1.3 + 0.36 * len(tables)))
    shown = _rows(ax, list(forecasts), table, [], 0.5)
    for row, one in enumerate(tables):
        place = ax.get_yaxis_transform()
        ax.text(1.02, -row, marks.in_words(one), transform=place, va="center", fontsize=8.5)
    names = dict.fromkeys(one.label or one.names[0] for one in forecasts.values())
    ax.set_xlabel(plain(", ".join(names), 70))
    handles = marks.interval_key(levels, "qi")
    if seen is not None:
        handles.append(marks.mark_observed(ax, seen[0], shown, *ax.get_ylim()))
    marks.key(ax, handles)
    return figure


def rows_height(count: int) -> float:
    """Inches for a panel of so many variables."""
    return 1.3 + (0.55 if count <= MOST_SLABS else 0.21) * min(count, MOST_ROWS)


def draw_quantity(
    ax: Axes,
    quantity: Quantity,
    widths: Array,
    interval: str,
    observed: Array | None,
    exact: Quantity | None,
) -> list[Any]:
    """Draw one panel, and return the entries of its legend."""
    draw = _half_eye if len(quantity) == 1 else _many
    return [
        *marks.interval_key(widths, interval),
        *draw(ax, quantity, widths, interval, observed, exact),
    ]


def axis_label(quantity: Quantity, letters: int) -> str:
    """The quantity in the user's words. One of a set keeps its own name."""
    name, label = quantity.names[0], quantity.label
    if len(quantity) == 1 and "[" in name and name not in label:
        _, colon, meaning = label.partition(": ")
        label = name + colon + meaning
    return plain(label or (name if len(quantity) == 1 else "value"), letters)


def _letters(ax: Axes) -> int:
    return max(int(14 * ax.bbox.width / ax.figure.dpi), 24)


def _observed(observed: ArrayLike | None, count: int) -> Array | None:
    if observed is None:
        return None
    values = np.atleast_1d(as_numbers("observed", observed))
    if len(values) not in (1, count) or not np.isfinite(values).all():
        each = f", or one for each of the {count:,} variables" * (count > 1)
        raise InputError(f"observed must be one finite number{each}.")
    return values


def _intervals(quantity: Quantity, widths: Array, interval: str) -> pd.DataFrame:
    """The summary's rows, indexed by the variable's position."""
    point = "median" if interval == "qi" else "mode"
    return summarise(quantity.distribution, widths, point, interval)


def _outline(quantity: Quantity, widths: Array, histogram: bool = False) -> Outline:
    distribution = sole(quantity)
    return outline(distribution, view(distribution, widths.max()), histogram)


def _span(table: pd.DataFrame, shapes: Sequence[Outline]) -> Range:
    ends = np.hstack([table["lower"], table["upper"], *(shape.x for shape in shapes)])
    return max(float(ends.min()), -1e150), min(float(ends.max()), 1e150)


def _whole_ticks(ax: Axes, quantity: Quantity) -> None:
    from plainbayes.plots.ticks import Roomy

    if is_count(sole(quantity[0])):
        ax.xaxis.set_major_locator(Roomy(whole=True))


def _half_eye(
    ax: Axes,
    quantity: Quantity,
    widths: Array,
    interval: str,
    observed: Array | None,
    exact: Quantity | None,
) -> list[Any]:
    table = _intervals(quantity, widths, interval)
    shape = _outline(quantity, widths, histogram=exact is not None)
    marks.slab(ax, shape, table if exact is None else None)
    top, handles = float(shape.height.max()), []
    if exact is not None and shape.bars:
        other = over(sole(exact), shape)
        style: dict[str, Any] = {"marker": "o", "ms": 3.5, "linestyle": ""} if other.bars else {}
        handles += ax.plot(other.centres, other.height, color=ORANGE, label="exact", **style)
        top = max(top, min(float(other.height.max()), 2 * top))
    marks.pointinterval(ax, table, -0.06 * top)
    shown = _span(table, [shape])
    marks.set_range(ax, shown)
    if observed is not None:
        handles.append(marks.mark_observed(ax, observed[0], shown, -0.13 * top, top))
    _whole_ticks(ax, quantity)
    if shape.measure == "density" or len(shape.x) == 1:
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    else:
        from plainbayes.plots.ticks import Roomy

        ax.set_ylabel(shape.measure)
        ax.yaxis.set_major_locator(Roomy(within=(0, 1)))
    # Panels that share a y axis must each keep their tallest bar.
    top = max(
        [top, *(one.dataLim.y1 for one in ax.get_shared_y_axes().get_siblings(ax) if one is not ax)]
    )
    ax.set_ylim(-0.13 * top, 1.04 * top)
    ax.set_xlabel(axis_label(quantity, _letters(ax)))
    estimate = format_interval(table["estimate"].iloc[0], *_span(table, []))[0]
    words = f"{'median' if interval == 'qi' else 'mode'} {estimate}; {marks.in_words(table)}"
    marks.caption(
        ax, plain(f"fixed at {estimate}" if len(shape.x) == 1 else words, _letters(ax) + 8)
    )
    return handles


def _many(
    ax: Axes,
    quantity: Quantity,
    widths: Array,
    interval: str,
    observed: Array | None,
    exact: Quantity | None,
) -> list[Any]:
    first = quantity[:MOST_ROWS]
    table, handles = _intervals(first, widths, interval), []
    shapes = [_outline(one, widths) for one in first] if len(first) <= MOST_SLABS else []
    shown = _rows(ax, first.names, table, shapes, 0.9 if shapes else 0.7)
    if exact is not None:
        other = _intervals(exact[:MOST_ROWS], widths[-1:], interval)
        ends = other["lower"], other["upper"]
        label = f"exact {marks.percent(widths[-1])}"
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
    ax.set_xlabel(axis_label(quantity, _letters(ax)))
    if len(first) < len(quantity):
        marks.caption(ax, f"The first {len(first)} of {len(quantity):,} variables.")
    return handles


def _rows(
    ax: Axes, labels: Sequence[Any], table: pd.DataFrame, shapes: Sequence[Outline], above: float
) -> Range:
    """Row i is at y = −i, with its slab, if it has one, standing on it."""
    for row, shape in enumerate(shapes):
        marks.slab(ax, shape, table.loc[[row]], -row, 0.75 / shape.height.max())
    marks.pointinterval(ax, table, -table.index.to_numpy(), INK if shapes else BLUE)
    names = [str(label) for label in labels]
    if len(names) > MOST_SLABS:
        # Close rows have room for one line.
        names = [name if len(name) <= 30 else f"{name[:14]}…{name[-15:]}" for name in names]
    ax.set_yticks(-np.arange(len(names)), [plain(name, 30) for name in names])
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="y", color=FAINT)
    ax.set_axisbelow(True)
    ax.set_ylim(-len(labels) + (0.7 if shapes else 0.4), above)
    marks.set_range(ax, shown := _span(table, shapes))
    return shown


def _both_intervals(
    ax: Axes, quantity: Quantity, widths: Array, observed: Array | None
) -> list[Any]:
    tables = [_intervals(quantity, widths, interval) for interval in INTERVALS]
    table = pd.concat([one.set_axis([row] * len(one)) for row, one in enumerate(tables)])
    shown = _rows(ax, ["", ""], table, [_outline(quantity, widths)] * 2, 0.85)
    titles = ["Quantile interval and median", "Highest density and mode"]
    names = [
        f"{plain(title, 18)}\n{plain(marks.in_words(one), 24)}"
        for title, one in zip(titles, tables, strict=True)
    ]
    ax.set_yticks([0, -1], names, va="bottom")
    ax.set_ylim(-1.15, 0.85)
    _whole_ticks(ax, quantity)
    ax.set_xlabel(axis_label(quantity, _letters(ax)))
    handles = marks.interval_key(widths, "qi")[1:]
    if observed is not None:
        handles.append(marks.mark_observed(ax, observed[0], shown, *ax.get_ylim()))
    return handles


def _draws(ax: Axes, quantity: Quantity, observed: Array | None) -> list[Any]:
    values = quantity.draws()
    numbers = np.arange(1, len(values) + 1)[:: -(-len(values) // MOST_DOTS)]
    faint = float(np.clip(800 / len(numbers), 0.12, 0.8))
    ax.plot(numbers, values[numbers - 1], "o", ms=3, mew=0, color=BLUE, alpha=faint, gid="draws")
    ax.set_xlabel("draw number")
    ax.set_ylabel(axis_label(quantity, 36))
    if len(numbers) < len(values):
        marks.caption(ax, f"{len(numbers):,} of {len(values):,} draws, evenly spaced.")
    if observed is None:
        return []
    return [ax.axhline(observed[0], color=RED, linestyle=(0, (4, 2)), label="observed")]
