"""A figure that keeps its look whenever it is drawn, and shows once in a notebook.

This module imports Matplotlib, so it is itself imported only when a picture is drawn.
"""

import threading
from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from plainbayes.quantity.drawing.look import look, png

# pyplot holds on to its figures until they are closed, and warns at 20.
MOST_OPEN = 12
_NOTEBOOK_BACKENDS = ("inline", "ipympl", "widget", "nbagg", "notebook")


class Picture(Figure):
    """Matplotlib makes ticks and finds glyphs as it draws, long after a plot function returned."""

    def draw(self, renderer: Any) -> None:
        with look():
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with look():
            super().savefig(*args, **options)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Closing the figure here stops a notebook from showing it again as the cell ends."""
        width = round(self.get_figwidth() * 96)
        return {"image/png": png(self, dpi=192)}, {"image/png": {"width": width}}


def new_picture(size: tuple[float, float]) -> Figure:
    """An empty figure that `plt.show()` shows.

    Windows belong to the main thread, so a figure made in another never enters pyplot.
    """
    if threading.current_thread() is not threading.main_thread():
        return Picture(figsize=size, layout="constrained")
    make_room()
    return pyplot.figure(figsize=size, layout="constrained", FigureClass=Picture)


def make_room() -> None:
    """Take the oldest pictures out of pyplot. They can still be saved; the user's own all stay.

    A notebook shows the pictures that pyplot holds when the cell ends, so there none is taken out.
    """
    if any(name in pyplot.get_backend().lower() for name in _NOTEBOOK_BACKENDS):
        return
    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    for old in [figure for figure in figures if isinstance(figure, Picture)][: 1 - MOST_OPEN]:
        pyplot.close(old)
