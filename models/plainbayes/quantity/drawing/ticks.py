"""Axes on which every tick is a whole, readable number: no offset or factor in a corner.

This module imports Matplotlib, so it is itself imported only when a picture is drawn.
"""

from collections.abc import Sequence
from math import floor, inf, isfinite, log10
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import AutoLocator, Formatter, MaxNLocator, ScalarFormatter

from plainbayes.quantity.digits import LARGE


def labels(values: Sequence[float]) -> list[str]:
    """The numbers in one style, with the fewest digits that tell them apart.

    >>> labels([3.5e-11, 4e-11]), labels([1976, 1978]), labels([1e9, 1e9 + 0.001])
    (['3.5e−11', '4.0e−11'], ['1976', '1978'], ['1,000,000,000.000', '1,000,000,000.001'])
    >>> labels([0, 5e6, 1.5e7])
    ['0', '5 million', '15 million']
    """
    numbers = np.asarray(values, dtype=float)
    top = float(np.abs(numbers).max(initial=0))
    if top == 0 or not isfinite(top):
        return [f"{number:g}" for number in numbers]
    gaps = np.diff(np.unique(numbers))
    step = float(gaps.min()) if gaps.size else top / 100
    power = floor(log10(top))
    scaled, slack = numbers / 10.0**power, step / 10.0**power / 50
    digits = next((n for n in range(16) if np.abs(scaled.round(n) - scaled).max() < slack), 16)
    numbers = np.where(np.abs(scaled) < slack, 0.0, numbers)
    if 7 <= power < 15 and digits <= 3:
        size, word = next(pair for pair in LARGE if pair[0] <= 10.0**power)
        texts = [f"{round(x / size, digits):g} {word}" if x else "0" for x in numbers]
    elif power < -4 or (power >= 7 and digits <= 3) or power >= 16:
        texts = [f"{x / 10.0**power:.{digits}f}e{power}" if x else "0" for x in numbers]
    else:
        # Years take no comma.
        texts = [f"{x:{',' if power >= 4 else ''}.{max(digits - power, 0)}f}" for x in numbers]
    return [text.replace("-", "\N{MINUS SIGN}") for text in texts]


class Numbers(Formatter):
    def format_ticks(self, values: list[float]) -> list[str]:
        return labels(values)

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.15g}"


class Roomy(MaxNLocator):
    """Round ticks, as many as leave room for their labels: `within` a range, `whole` numbers."""

    def __init__(self, whole: bool = False, within: tuple[float, float] = (-inf, inf)) -> None:
        self.within = within
        super().__init__(steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 2)

    def tick_values(self, vmin: float, vmax: float) -> Any:
        if not isinstance(self.axis, Axis):
            return super().tick_values(vmin, vmax)
        across = isinstance(self.axis, XAxis)
        box = self.axis.axes.bbox
        points = (box.width if across else box.height) * 72 / self.axis.axes.figure.dpi
        for bins in range(10 if across else 7, 0, -1):
            self.set_params(nbins=bins)
            ticks: Any = super().tick_values(vmin, vmax)
            needed = 6 * max(map(len, labels(ticks))) + 12 if across else 20
            if points * (ticks[1] - ticks[0]) >= needed * abs(vmax - vmin):
                break
        else:
            inside = ticks[(ticks >= min(vmin, vmax)) & (ticks <= max(vmin, vmax))]
            ticks = inside[:: max(len(inside) - 1, 1)]
        return ticks[(ticks >= self.within[0]) & (ticks <= self.within[1])]


def readable(ax: Axes) -> None:
    """Replace Matplotlib's default ticks. Dates, categories and log scales still set their own."""
    for axis in (ax.xaxis, ax.yaxis):
        if axis.isDefault_majfmt and type(axis.get_major_formatter()) is ScalarFormatter:
            axis.set_major_formatter(Numbers())
            axis.isDefault_majfmt = True
        if axis.isDefault_majloc and type(axis.get_major_locator()) is AutoLocator:
            axis.set_major_locator(Roomy())
            axis.isDefault_majloc = True
