"""Survival curves with their bands, over the steps that the data give alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import levels
from plainbayes.answers.survival import FEW_GROUPS, FollowUp, could_be_times, usual_groups
from plainbayes.data.labels import listed
from plainbayes.errors import InputError, choices
from plainbayes.maths.arrays import Array
from plainbayes.output.plots.pen import as_percent
from plainbayes.output.plots.series import MOST_LINES
from plainbayes.output.words.survival import late_entry
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.look import BLUE, COLOURS, GREY, INK, ORANGE, look, plain
from plainbayes.quantity.drawing.panels import panel

MOST_TICKS = 150  # censored rows of a group that are marked


@look()
def plot_survival(
    fit: Fitted,
    *,
    by: str | Sequence[str] | None = None,
    data: bool = True,
    width: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """A curve for each group of `by`, averaged over its own rows, to the end of its follow-up."""
    structure, q = fit.structure, levels(width)
    if not could_be_times(structure):
        kind = "shares" if structure.family.levels else "fit"
        raise InputError(f"Survival curves are for times and other amounts. Use plot({kind!r}).")
    follow_up = FollowUp(fit, _columns(fit, by))
    groups, title = follow_up.groups, ", ".join(follow_up.by)
    notes = _notes(follow_up)
    figure, ax = panel(ax, (6.8, 4.4))
    handles: list[Any] = []
    colours: Sequence[str] = COLOURS
    if len(groups) > FEW_GROUPS:
        _thin_lines(ax, follow_up)
        handles.append(Line2D([], [], color=BLUE, lw=0.8, label=plain(f"each {title}", 24)))
        groups, colours = {"": np.arange(len(follow_up.frame))}, [ORANGE]
    estimates, is_marked = set(), False
    for (name, rows), colour in zip(groups.items(), colours, strict=False):
        times = follow_up.times(rows)
        middle, low, high = np.quantile(follow_up.curves(rows, times), q, axis=0)
        alpha = 0.22 if len(groups) <= 2 else 0.13
        ax.fill_between(times, low, high, color=colour, alpha=alpha, linewidth=0, gid="band")
        label = plain(f"{title} = {name}", 30) if name else "all rows"
        line = ax.plot(times, middle, color=colour, lw=2, label=label, gid="line", zorder=3)
        handles += line if follow_up.by else []
        if data and (steps := follow_up.steps(rows)):
            estimates.add(steps.name)
            style: dict[str, Any] = {"color": colour if name else INK, "zorder": 4}
            ax.plot(steps.x, steps.y, lw=0.9, gid="steps", **style)
            if len(left := _left_early(follow_up, rows)):
                ax.plot(left, steps.at(left), "|", ms=5, mew=0.8, gid="censored", **style)
                is_marked = True
        elif data:
            notes.append("No steps are drawn: with this truncation they would mislead.")
    shade = colours[0] if len(groups) == 1 else GREY
    handles.append(Patch(color=shade, alpha=0.3, lw=0, label=f"model, {format_width(width)}"))
    if estimates:
        handles.append(Line2D([], [], color=INK, lw=0.9, label=" or ".join(sorted(estimates))))
    if is_marked:
        handles.append(Line2D([], [], color=INK, ls="", marker="|", ms=5, label="censored"))
    ax.set(xlabel=plain(follow_up.name, 70), ylabel="share surviving", ylim=(0, 1.02))
    ax.set_xlim(left=follow_up.start)
    ax.set_yticks(np.linspace(0, 1, 5))
    ax.yaxis.set_major_formatter(as_percent)
    ax.grid(axis="y")
    if notes:
        marks.caption(ax, plain(" ".join(dict.fromkeys(notes)), 95))
    marks.key(ax, handles)
    return figure


def _columns(fit: Fitted, by: str | Sequence[str] | None) -> tuple[str, ...]:
    if by is None:
        return usual_groups(fit.structure)
    names = tuple(dict.fromkeys(by)) if isinstance(by, list | tuple) else (by,)
    known = fit.structure.observations.source.columns
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"by: the table has no column {name!r}. {choices(name, known)}")
    return tuple(map(str, names))


def _notes(follow_up: FollowUp) -> list[str]:
    structure, notes = follow_up.fit.structure, []
    keys = structure.observations.columns.keys
    if others := [name for name in keys if name not in follow_up.by]:
        named = listed(others) if len(others) <= 3 else "other predictors"
        notes.append(f"Each curve averages over its own rows, with the {named} that they have.")
    if unused := [name for name in follow_up.by if name not in keys]:
        notes.append(f"The model does not have {listed(unused)}.")
    if follow_up.start:
        notes.append(late_entry(follow_up))
    if len(follow_up.groups) > MOST_LINES:
        notes.append(f"Showing {MOST_LINES} of {len(follow_up.groups):,} groups.")
    return notes


def _thin_lines(ax: Axes, follow_up: FollowUp) -> None:
    groups = list(follow_up.groups.values())
    for k in np.unique(np.linspace(0, len(groups) - 1, MOST_LINES).astype(int)):
        times = follow_up.times(groups[k])
        middle = np.median(follow_up.curves(groups[k], times), axis=0)
        ax.plot(times, middle, color=BLUE, lw=0.8, alpha=0.4, gid="group")


def _left_early(follow_up: FollowUp, rows: Array) -> Array:
    """When rows were last seen without the event, unless they are too many to mark."""
    low, high = follow_up.limits[rows].T[:2]
    times = np.unique(low[np.isinf(high) & (low > follow_up.start)])
    return times if len(times) <= MOST_TICKS else times[:0]
