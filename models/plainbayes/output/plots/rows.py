"""Axes with a named row for each group, study or category, and what stands beside them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from plainbayes.quantity.drawing.look import SIZE, plain
from plainbayes.quantity.drawing.panels import panel

MOST_LABELS = 40  # past this many rows, names are left out


def labelled_rows(
    ax: Axes | None, labels: Sequence[str], title: str, most: int = MOST_LABELS
) -> tuple[Figure, Axes]:
    """Axes with a row for each label, the first on top. Rows are numbered from 1."""
    count = len(labels)
    texts = [plain(label, 30) for label in labels[:most]]
    lines = 1 + max(text.count("\n") for text in texts)
    height = 1.3 + count * (0.07 + 0.15 * lines) if count <= most else 4.8
    figure, ax = panel(ax, (SIZE[0], max(height, 2.2)))
    if count <= most:
        ax.set_yticks(np.arange(1, count + 1), texts)
        ax.tick_params(axis="y", length=0)
        ax.set_ylabel(plain(title, 20))
    else:
        ax.set_ylabel(plain(f"{title}: {count:,} in order"))
    margin = max(0.6, 0.02 * count)
    ax.set_ylim(count + margin, 1 - margin)
    return figure, ax


def numbers_at_right(ax: Axes, places: ArrayLike, texts: Sequence[str]) -> None:
    """Each row's estimate and interval, as text."""
    numbers = ax.secondary_yaxis("right")
    numbers.set_yticks(places, texts, fontsize=8)
    numbers.tick_params(length=0)
    numbers.spines["right"].set_visible(False)


def legend_above(ax: Axes, columns: int = 4) -> None:
    """Above the axes, where it hides nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        borderaxespad=0.2,
        columnspacing=1.2,
        handlelength=1.5,
    )
