"""Several forecasts of one outcome, side by side."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.errors import InputError
from plainbayes.quantity.arguments import as_widths
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.distribution import as_rows, draw_rows, intervals_of
from plainbayes.quantity.drawing.look import look, plain
from plainbayes.quantity.drawing.panels import panel
from plainbayes.quantity.drawing.plot import WIDTHS, as_observed
from plainbayes.quantity.quantity import Quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
    levels, seen = np.unique(as_widths(widths)), as_observed(observed, 1)
    tables = [intervals_of(forecast, levels, "qi") for forecast in forecasts.values()]
    figure, ax = panel(ax, (7.2, 1.3 + 0.36 * len(tables)))
    shown = draw_rows(ax, list(forecasts), as_rows(tables), [], 0.5)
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
