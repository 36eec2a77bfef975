"""Joint draws of the parameters, two at a time."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.output.plots.posterior import chosen, note_left_out
from plainbayes.quantity.drawing.look import BLUE, GREY, PALE, RED, look, plain
from plainbayes.quantity.drawing.panels import panels

MOST_VARIABLES = 6
MOST_NAMED = 10
MOST_POINTS = 2000


@look()
def plot_pairs(fit: Fitted, *, variables: str | Sequence[str] | None = None) -> Figure:
    """Each variable's histogram, and under it the draws and correlation of each pair."""
    quantities = [fit[name] for name in chosen(fit, variables)]
    most = MOST_VARIABLES if variables is None else MOST_NAMED
    shown = [one for each in quantities for one in each[:most]][:most]
    draws = {one.names[0]: x for one in shown if np.ptp(x := one.draws().ravel()) > 0}
    if len(draws) < 2:
        raise InputError("Pairs need two variables that vary. For one, use plot('posterior').")
    names, values, count = list(draws), np.array(list(draws.values())), len(draws)
    chains = fit.posterior.chains
    diverged = np.flatnonzero(chains.statistics["diverging"]) if chains else np.zeros(0, int)
    some = slice(None, None, -(-values.shape[1] // MOST_POINTS))
    low, high = np.quantile(values, [0.002, 0.998], axis=1)
    limits = np.transpose([low - (high - low) / 8, high + (high - low) / 8])
    side = max(5, 1 + 1.45 * count)
    figure, axes = panels(count, count, (side, side))
    for row, column in product(range(count), repeat=2):
        ax, x, y = axes[row, column], values[column], values[row]
        if column > row:
            ax.remove()
            continue
        ax.set_xlim(limits[column])
        ax.tick_params(labelbottom=row == count - 1, labelleft=column == 0, labelsize=8)
        if row == count - 1:
            ax.set_xlabel(plain(names[column], 23), fontsize=8.5)
        if row == column:
            ax.stairs(*np.histogram(x, 36, tuple(limits[row])), fill=True, color=PALE)
            ax.set_yticks([])
            ax.set_title(plain(names[row], 23), fontsize=8.5)
            ax.spines["left"].set_visible(False)
            continue
        ax.plot(x[some], y[some], ".", color=BLUE, ms=3, mew=0, alpha=0.25, gid="draws")
        ax.plot(x[diverged], y[diverged], "x", color=RED, ms=4, gid="divergent")
        ax.set_ylim(limits[row])
        correlation = f"r = {np.corrcoef(x, y)[0, 1]:z.2f}".replace("-", "\N{MINUS SIGN}")
        ax.set_title(correlation, loc="right", fontsize=8, color=GREY, pad=2)
        if column == 0:
            ax.set_ylabel(plain(names[row], 23), fontsize=8.5)
    if len(diverged):
        note = f"× marks the {len(diverged):,} divergent draws"
        figure.suptitle(note, x=0.99, ha="right", fontsize=8.5, color=GREY)
    note_left_out(figure, len(shown), sum(map(len, quantities)))
    return figure
