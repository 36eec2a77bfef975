"""Axes to draw into: the user's, or those of a new figure."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.errors import InputError
from plainbayes.quantity.drawing.look import SIZE, look

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def panel(ax: Axes | None = None, size: tuple[float, float] = SIZE) -> tuple[Figure, Axes]:
    """The user's axes and their figure, or a new figure of one panel, `size` inches large."""
    from matplotlib.axes import Axes

    from plainbayes.quantity.drawing.ticks import readable

    if ax is None:
        figure, axes = panels(1, 1, size)
        return figure, axes[0, 0]
    if not isinstance(ax, Axes):
        raise InputError(
            f"ax is a {type(ax).__name__}. It must be one Matplotlib Axes, such as the second "
            "result of plt.subplots()."
        )
    readable(ax)
    return ax.figure.figure, ax


def panels(
    rows: int, columns: int, size: tuple[float, float] = SIZE, **sharing: Any
) -> tuple[Figure, np.ndarray]:
    """A new figure, `size` inches large in all, and its axes, always shaped (rows, columns).

    `sharing` goes to `Figure.subplots`: sharex, sharey, width_ratios and so on.
    """
    from plainbayes.quantity.drawing.picture import new_picture
    from plainbayes.quantity.drawing.ticks import readable

    with look():
        figure = new_picture(size)
        axes = figure.subplots(rows, columns, squeeze=False, **sharing)
    for ax in axes.flat:
        readable(ax)
    return figure, axes
