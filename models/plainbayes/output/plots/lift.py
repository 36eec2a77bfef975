"""The picture of a decision: each arm against the baseline."""

import numpy as np
from matplotlib.figure import Figure

from plainbayes.answers.groups import direction
from plainbayes.output.plots.rows import labelled_rows, legend_above, numbers_at_right
from plainbayes.output.words.decisions import Verdict
from plainbayes.output.words.groups import ends_of
from plainbayes.output.words.numbers import PERCENT
from plainbayes.quantity.drawing.look import BLUE, GREY, INK, look, plain
from plainbayes.quantity.drawing.marks import caption

MOST_LIFT = 20  # a baseline with hardly any events gives a range too long to draw
MOST_ROWS = 30  # past here, the segments are left to the tables


@look()
def plot_lift(verdict: Verdict) -> Figure:
    """The lift, or the difference where a lift says little. Grey intervals settle nothing."""
    decision, margin = verdict.decision, verdict.decision.margin
    parts = dict(zip(decision.names, decision.parts, strict=True))
    if len(parts) * (len(decision.arms.overall) - 1) > MOST_ROWS:
        parts = dict([next(iter(parts.items()))])
    is_lift = verdict.has_lift and all(x["lift_upper"].max() < MOST_LIFT for x in parts.values())
    measure = "lift" if is_lift else "difference"
    scale = PERCENT if is_lift else verdict.scale.of_differences
    rows = [
        (f"{name}: {row['group']}" if len(parts) > 1 else row["group"], ends_of(row, measure))
        for name, part in parts.items()
        for _, row in part.drop(index=decision.baseline).iterrows()
    ]
    figure, ax = labelled_rows(None, [name for name, _ in rows], "")
    ends = scale.factor * np.array([three for _, three in rows])
    (middle, lower, upper), places = ends.T, np.arange(1, len(rows) + 1)
    colours = np.where(((lower > 0) | (upper < 0)) & verdict.is_sound, BLUE, GREY).tolist()
    ax.hlines(places, lower, upper, colours, lw=3)
    ax.scatter(middle, places, 50, colours, zorder=3)
    ax.axvline(0, color=INK, lw=1)
    for k in range(1, len(parts)):
        ax.axhline(k * len(rows) / len(parts) + 0.5, color=GREY, lw=0.8 if k == 1 else 0.3)
    if margin.size and margin.relative == is_lift:
        at = direction(decision.best) * margin.size * scale.factor
        ax.axvline(at, color=INK, lw=0.8, ls="--", label="margin")
        legend_above(ax)
    if len(rows) <= MOST_ROWS:
        numbers_at_right(ax, places, [scale.briefly(three) for _, three in rows])
    if scale.sign:
        ax.xaxis.set_major_formatter(lambda x, _: f"{x:+,g}%" if x else "0")
    change = f"change in the {verdict.words.subject}{scale.unit and ','}{scale.unit}"
    ax.set_xlabel(plain(f"{change}, against {verdict.name(decision.baseline)}", 50))
    if not verdict.is_sound:
        caption(ax, verdict.headline())
    return figure
