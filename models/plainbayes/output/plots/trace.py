"""Each chain's density and trace, through ArviZ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.output.plots.posterior import chosen, note_left_out
from plainbayes.quantity.drawing.look import COLOURS, GREY, RED, look, plain
from plainbayes.quantity.quantity import Quantity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_TRACES = 8
MOST_NAMED = 40


@look()
def plot_trace(fit: Fitted, *, variables: str | Sequence[str] | None = None) -> Figure:
    """A row for each variable. Chains that agree overlap, and their traces look like noise."""
    import arviz_plots
    import xarray

    from plainbayes.quantity.drawing.picture import Picture, make_room
    from plainbayes.quantity.drawing.ticks import readable

    quantities = [fit[name] for name in chosen(fit, variables)]
    most = MOST_TRACES if variables is None else MOST_NAMED
    shown: list[Quantity] = [one for each in quantities for one in each[:most]][:most]
    shape = (fit.settings.chains, fit.settings.draws)
    draws = {one.names[0]: one.draws().reshape(shape) for one in shown}
    draws = {name: values for name, values in draws.items() if np.ptp(values) > 0}
    if not draws:
        raise InputError(f"{shown[0].names[0]} is fixed, so it has no trace. Choose another.")
    # ArviZ gets draws of ordinary size under ordinary names; its lines are scaled back below.
    scales = [(values.min(), np.ptp(values)) for values in draws.values()]
    standard = {
        f"v{row}": (("chain", "draw"), (values - low) / span)
        for row, (values, (low, span)) in enumerate(zip(draws.values(), scales, strict=True))
    }
    coordinates = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    colours = [colour for colour in COLOURS if colour != RED]
    make_room()
    with np.errstate(all="ignore"):
        collection = arviz_plots.plot_trace_dist(
            xarray.DataTree.from_dict({"posterior": xarray.Dataset(standard, coordinates)}),
            compact=False,
            sample_dims=["chain", "draw"],
            kind="kde",
            backend="matplotlib",
            color=colours * (shape[0] // len(colours) + 1),
            visuals={"label": False, "xlabel_trace": False, "remove_axis": False},
            figure_kwargs={
                "figsize": (8.4, 0.8 + 1.5 * len(draws)),
                "width_ratios": [2, 3],
                "layout": "constrained",
                "FigureClass": Picture,
            },
        )
    figure: Figure = collection.get_viz("figure")
    chains = fit.posterior.chains
    diverged = chains.statistics["diverging"].astype(bool) if chains else np.zeros(shape, bool)
    rows = zip(draws, scales, figure.axes[::2], figure.axes[1::2], strict=True)
    for name, (low, span), density, trace in rows:
        for line in density.lines:
            x, y = np.transpose(line.get_xydata())
            line.set(data=(low + span * x, y / span), linewidth=1.2)
        for line in trace.lines:
            line.set(ydata=low + span * np.asarray(line.get_ydata()), linewidth=0.5, alpha=0.5)
            line.set_antialiased(False)  # smoothed noise triples the size of the file
        if diverged.any():
            trace.plot(np.nonzero(diverged)[1], draws[name][diverged], "x", color=RED, ms=4)
        for ax in (density, trace):
            ax.relim()
            ax.autoscale()
            ax.tick_params(labelsize=9)
            readable(ax)
        density.set(yticks=[], xlabel=plain(name), ylim=(0, None))
        density.spines["left"].set_visible(False)
    figure.axes[-1].set_xlabel("draw")
    note = f"{shape[0]} chain{'s' * (shape[0] > 1)}, a colour for each"
    if diverged.any():
        note += f"; × marks the {diverged.sum():,} divergent draws"
    if chains is None:
        note = "Independent draws: this fit used no sampler"
    figure.suptitle(note, x=0.01, ha="left", fontsize=8.5, color=GREY)
    note_left_out(figure, len(shown), sum(map(len, quantities)))
    return figure
