"""Pictures of a quantity: a half-eye, bars, rows of intervals, or its draws."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.errors import InputError, choices
from plainbayes.maths.arrays import Array
from plainbayes.quantity.arguments import as_numbers, as_widths, check_option
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.distribution import (
    draw_both_intervals,
    draw_draws,
    draw_quantity,
    rows_height,
)
from plainbayes.quantity.drawing.drawable import Drawable
from plainbayes.quantity.drawing.look import look
from plainbayes.quantity.drawing.panels import panel
from plainbayes.quantity.summary import INTERVALS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

KINDS = ("auto", "intervals", "draws")
WIDTHS = (0.5, 0.8, 0.95)


@look()
def plot_quantity(
    quantity: Drawable,
    *,
    kind: str = "auto",
    widths: ArrayLike = WIDTHS,
    interval: str = "qi",
    observed: ArrayLike | None = None,
    exact: Drawable | None = None,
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
    levels, seen = np.unique(as_widths(widths)), as_observed(observed, len(quantity))
    if exact is not None and not (isinstance(exact, Drawable) and len(exact) == len(quantity)):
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


def as_observed(observed: ArrayLike | None, count: int) -> Array | None:
    if observed is None:
        return None
    values = np.atleast_1d(as_numbers("observed", observed))
    if len(values) not in (1, count) or not np.isfinite(values).all():
        each = f", or one for each of the {count:,} variables" if count > 1 else ""
        raise InputError(f"observed must be one finite number{each}.")
    return values
