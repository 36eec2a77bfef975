"""A fit's parameters as half-eyes."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.survival import mean_is_unseen
from plainbayes.errors import InputError
from plainbayes.output.words.units import Unit
from plainbayes.quantity.arguments import as_widths, check_option
from plainbayes.quantity.drawing.distribution import draw_quantity, rows_height
from plainbayes.quantity.drawing.look import GREY, look
from plainbayes.quantity.drawing.picture import new_picture
from plainbayes.quantity.drawing.plot import WIDTHS, plot_quantity
from plainbayes.quantity.drawing.ticks import readable
from plainbayes.quantity.summary import INTERVALS

MOST_PANELS = 12
MOST_SETS = 3


@look()
def plot_posterior(
    fit: Fitted,
    *,
    variables: str | Sequence[str] | None = None,
    widths: ArrayLike = WIDTHS,
    interval: str = "qi",
    exact: Fitted | None = None,
    per: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A panel for each parameter, and one with a row for each group. `exact` is another fit."""
    if exact is not None and not isinstance(exact, Fitted):
        raise InputError('exact must be a fit of the same model, such as model.fit("exact").')
    names = chosen(fit, variables)
    quantities = {name: Unit(fit, per).variable(name) for name in names}
    overlaid = {name: None if exact is None else Unit(exact, per).variable(name) for name in names}
    if len(names) == 1:
        (name,) = names
        return plot_quantity(
            quantities[name], widths=widths, interval=interval, exact=overlaid[name], ax=ax
        )
    if ax is not None:
        raise InputError(
            f"ax= holds one panel, and this plot has {len(names)}. Choose one, as in "
            f"variables={names[0]!r}."
        )
    check_option("interval", interval, INTERVALS)
    levels = np.unique(as_widths(widths))
    singles = [name for name in names if len(quantities[name]) == 1]
    sets = [name for name in names if len(quantities[name]) > 1]
    if variables is None:
        singles, sets = singles[:MOST_PANELS], sets[:MOST_SETS]
    columns = 2 if len(singles) in (2, 4) else min(len(singles), 3)
    lines, set_lines = list(batched(singles, columns or 1)), list(batched(sets, MOST_SETS))
    heights = [2.2] * len(lines)
    for line in set_lines:
        heights.append(rows_height(max(len(quantities[name]) for name in line)) - 0.4)
    wide = columns == 3 or len(sets) > 1
    figure = new_picture((9.6 if wide else 7.4, sum(heights) + 0.5))
    strips = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for strip, line in zip(strips, [*lines, *set_lines], strict=True):
        grid = strip.add_gridspec(1, columns if line in lines else len(line))
        for place, name in enumerate(line):
            readable(axes := strip.add_subplot(grid[place]))
            handles = draw_quantity(axes, quantities[name], levels, interval, None, overlaid[name])
    figure.legend(handles=handles, loc="outside upper left", ncols=min(len(handles), 7))
    note_left_out(figure, len(singles) + len(sets), len(names))
    return figure


def chosen(fit: Fitted, variables: str | Sequence[str] | None) -> list[str]:
    """The names asked for, or by default all that are not fixed, with sets of groups last."""
    if variables is None:
        left_out = {one.name for one in fit.structure.parameters if one.prior.fixed}
        names = [one.name for one in sorted(fit.shown, key=lambda b: len(b) > 1)]
        structure = fit.structure
        if structure.reports_mean and structure.request.zeros:
            leading = [structure.family.mean_name, structure.family.names[-1]]
            names = list(dict.fromkeys([*filter(names.__contains__, leading), *names]))
        elif mean_is_unseen(structure):
            left_out.add(structure.family.mean_name)
        return [name for name in names if name not in left_out] or names
    if isinstance(variables, str):
        return [variables]
    if not np.iterable(variables) or not all(isinstance(name, str) for name in variables):
        raise InputError(f"variables must be a name or a list of names, as {fit.variables[0]!r}.")
    if not len(variables):
        raise InputError("variables is empty. Name at least one, or leave it out to see all.")
    return list(dict.fromkeys(variables))


def note_left_out(figure: Figure, shown: int, total: int) -> None:
    if shown < total:
        note = f"Showing {shown} of {total:,}. Choose others with variables=."
        figure.supxlabel(note, color=GREY, fontsize=8.5)
