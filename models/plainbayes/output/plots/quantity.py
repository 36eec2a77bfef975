"""Pictures of a quantity: a half-eye, bars, rows of intervals, or its draws."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.errors import InputError, choices
from plainbayes.maths.arrays import Array
from plainbayes.output.plots import marks
from plainbayes.output.plots.distribution import (
    draw_both_intervals,
    draw_draws,
    draw_quantity,
    draw_rows,
    intervals_of,
    rows_height,
)
from plainbayes.output.plots.look import look, panel, plain
from plainbayes.quantity.arguments import as_numbers, as_widths, check_option
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.summary import INTERVALS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

KINDS = ("auto", "intervals", "draws")
WIDTHS = (0.5, 0.8, 0.95)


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
        marks.key(ax, draw_draws(ax, quantity, seen))
    elif kind == "intervals":
        marks.key(ax, draw_both_intervals(ax, quantity, levels, seen))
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
    tables = [intervals_of(forecast, levels, "qi") for forecast in forecasts.values()]
    table = pd.concat([one.set_axis([row] * len(one)) for row, one in enumerate(tables)])
    figure, ax = panel(ax, (7.2, 1.3 + 0.36 * len(tables)))
    shown = draw_rows(ax, list(forecasts), table, [], 0.5)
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


def _observed(observed: ArrayLike | None, count: int) -> Array | None:
    if observed is None:
        return None
    values = np.atleast_1d(as_numbers("observed", observed))
    if len(values) not in (1, count) or not np.isfinite(values).all():
        each = f", or one for each of the {count:,} variables" * (count > 1)
        raise InputError(f"observed must be one finite number{each}.")
    return values
