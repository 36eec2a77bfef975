"""Did it work? The data, the fit, and what would have happened without a step in time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plainbayes.answers.averages.steps import Step
from plainbayes.answers.groups import levels
from plainbayes.output.plots.places import places
from plainbayes.output.words.numbers import upright
from plainbayes.output.words.units import Unit
from plainbayes.quantity.digits import format_width, legible_interval
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.look import BLUE, GREY, INK, ORANGE, plain
from plainbayes.quantity.drawing.panels import panel


def draw_step(step: Step, unit: Unit, data: bool, width: float, ax: Axes | None) -> Figure:
    """Counts are added up at each time, unless a rate is asked for. Measurements are averaged."""
    structure, population = step.fit.structure, step.population
    q, where = levels(width), places(structure, step.time, None)
    firsts = np.unique(population.index, return_index=True)[1]
    x = where.locate(population.frame[step.time].iloc[firsts].tolist())
    order, counted = np.argsort(x), structure.family.support.whole and not unit.per
    factor = 1.0 if counted else unit.factor / np.where(population.totals, population.totals, 1)
    fitted, without = (
        np.quantile(step.totals(without) * factor, q, axis=0)[:, order] for without in (False, True)
    )
    x, after = x[order], step.after[firsts][order]
    figure, ax = panel(ax, (7.6, 4.4))
    handles: list[Any] = []
    if data:
        cells = structure.cells
        at = np.unique(where.locate(cells.keys[step.time].tolist()), return_inverse=True)[1]
        seen = np.bincount(at, cells.mean * cells.weight)
        if not counted:
            seen = unit.factor * seen / np.bincount(at, cells.weight)
        style: dict[str, Any] = {"ms": 3 if len(x) > 80 else 4.5, "mew": 0, "zorder": 4}
        handles += ax.plot(x, seen, "o", color=INK, gid="data", label="observed", **style)
    for name, label, colour, rows, ends in (
        ("fit", "fitted", BLUE, slice(None), fitted),
        ("without", f"without {step.name}", ORANGE, after, without),
    ):
        middle, low, high = ends[:, rows]
        if len(middle) == 1:
            ax.vlines(x[rows], low, high, colour)
        ax.fill_between(x[rows], low, high, color=colour, alpha=0.28, linewidth=0)
        label, marker = (
            f"{plain(label, 36)}, {format_width(width)}",
            "_" if len(middle) == 1 else "",
        )
        handles += ax.plot(x[rows], middle, c=colour, lw=1.3, marker=marker, gid=name, label=label)
    ax.axvline((x[~after][-1] + x[after][0]) / 2, color=GREY, lw=0.8, ls="--")
    where.label(ax)
    ax.set_ylabel(plain(structure.response.outcome if counted else unit.label, 44))
    ax.set_title(plain(headline(step, width), 100))
    marks.caption(ax, "Without the step, all else is taken to have gone as it did.")
    marks.key(ax, handles)
    return figure


def headline(step: Step, width: float = 0.95) -> str:
    """Such as "With law: 5,100 fewer deaths than without (95% interval 2,700 to 7,700)"."""
    structure = step.fit.structure
    counted, outcome = structure.family.support.whole, structure.response.outcome
    fell, ends = upright(np.ravel(step.effect(counted).quantile(levels(width))))
    estimate, low, high = legible_interval(*ends)
    if counted:
        change = f"{estimate} {'fewer' if fell else 'more'} {outcome} than without"
    else:
        change = f"{outcome} is {estimate} {'lower' if fell else 'higher'} on average"
    return f"With {step.name}: {change} ({format_width(width)} interval {low} to {high})"
