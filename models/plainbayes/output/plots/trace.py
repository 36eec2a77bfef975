"""Each chain's trace, and its density by ArviZ's estimate."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.figure import Figure

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.output.plots.posterior import chosen, note_left_out
from plainbayes.quantity.drawing.look import COLOURS, GREY, RED, look, plain
from plainbayes.quantity.drawing.panels import panels
from plainbayes.quantity.quantity import Quantity

MOST_TRACES = 8
MOST_NAMED = 40


@look()
def plot_trace(fit: Fitted, *, variables: str | Sequence[str] | None = None) -> Figure:
    """A row for each variable. Chains that agree overlap, and their traces look like noise."""
    quantities = [fit[name] for name in chosen(fit, variables)]
    most = MOST_TRACES if variables is None else MOST_NAMED
    shown: list[Quantity] = [one for each in quantities for one in each[:most]][:most]
    shape = (fit.settings.chains, fit.settings.draws)
    draws = {one.names[0]: one.draws().reshape(shape) for one in shown}
    draws = {name: values for name, values in draws.items() if np.ptp(values) > 0}
    if not draws:
        raise InputError(f"{shown[0].names[0]} is fixed, so it has no trace. Choose another.")
    chains = fit.posterior.chains
    diverged = chains.statistics["diverging"].astype(bool) if chains else np.zeros(shape, bool)
    colours = [colour for colour in COLOURS if colour != RED]
    figure, axes = panels(len(draws), 2, (8.4, 0.8 + 1.5 * len(draws)), width_ratios=[2, 3])
    for (name, values), (density, trace) in zip(draws.items(), axes, strict=True):
        low, span = values.min(), np.ptp(values)  # ArviZ needs draws of ordinary size
        for chain, colour in zip(values, cycle(colours)):
            with np.errstate(all="ignore"):
                x, height, _ = array_stats.kde((chain - low) / span)
            density.plot(low + span * x, height / span, color=colour, linewidth=1.2)
            # Smoothed noise triples the size of the file.
            trace.plot(chain, color=colour, linewidth=0.5, alpha=0.5, antialiased=False)
        if diverged.any():
            trace.plot(np.nonzero(diverged)[1], values[diverged], "x", color=RED, ms=4)
        density.set(yticks=[], xlabel=plain(name), ylim=(0, None))
        density.spines["left"].set_visible(False)
    axes[-1, 1].set_xlabel("draw")
    note = f"{shape[0]} chain{'s' * (shape[0] > 1)}, a colour for each"
    if diverged.any():
        note += f"; × marks the {diverged.sum():,} divergent draws"
    if chains is None:
        note = "Independent draws: this fit used no sampler"
    figure.suptitle(note, x=0.01, ha="left", fontsize=8.5, color=GREY)
    note_left_out(figure, len(shown), sum(map(len, quantities)))
    return figure
