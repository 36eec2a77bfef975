"""Pictures of groups: their intervals, what pooling did to them, and which stand out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups, factors, groups_of, levels
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.description import mean_label
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.structure import Structure
from plainbayes.output.words.units import Unit
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.drawing.look import BLUE, GREY, INK, PALE, RED, SIZE, look, plain
from plainbayes.quantity.drawing.panels import panel

MOST_LABELS = 40  # past this many rows, names are left out
FUNNELS = ((0.95, "--"), (0.998, "-"))
_OVERALL: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "label": "overall average"}


@look()
def plot_forest(
    fit: Fitted,
    group: str | None = None,
    *,
    width: float = 0.95,
    per: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Each group's median and interval, highest first. Without groups, a regression's slopes."""
    structure, q, unit = fit.structure, levels(width), Unit(fit, per)
    if structure.regressions and group is None and not factors(structure):
        regression = next(iter(structure.regressions.values()))
        columns = zip(regression.fixed.names, regression.design.columns, strict=True)
        names = [name for name, column in columns if column.parts] or regression.fixed.names
        figure, ax = _rows(ax, names, "coefficient")
        ends = np.column_stack([fit[name].quantile(q) for name in names])
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.set_xlabel(plain(f"change in {_linear_label(structure, regression)}, for one unit", 70))
    else:
        groups = groups_of(fit, group)
        ends = groups.interval(width) * unit.factor
        order = np.argsort(-ends[0], kind="stable")
        ends = ends[:, order]
        figure, ax = _rows(ax, [groups.labels[k] for k in order], groups.factor)
        ax.axvline(_overall(unit), zorder=3, **_OVERALL)
        ax.set_xlabel(plain(unit.label, 70))
    places, few = np.arange(1, ends.shape[1] + 1), ends.shape[1] <= MOST_LABELS
    colour, thickness = (BLUE, 1.6) if few else (PALE, 0.8)
    label = f"{format_width(width)} interval"
    ax.hlines(places, ends[1], ends[2], colour, lw=thickness, label=label)
    ax.plot(ends[0], places, "o", color=BLUE, ms=5 if few else 1.5, label="median")
    _legend(ax)
    return figure


@look()
def plot_shrinkage(
    fit: Fitted, group: str | None = None, *, per: float | None = None, ax: Axes | None = None
) -> Figure:
    """Each group's raw average, and the median to which the model moves it."""
    groups, unit = groups_of(fit, group), Unit(fit, per)
    raw, estimate = groups.raw * unit.factor, groups.marginal.quantile(0.5) * unit.factor
    size = groups.size
    outcome, few = plain(unit.label, 45), len(groups) <= MOST_LABELS
    dot = 5 if few else 2
    before: tuple[Array, Array]
    after: tuple[Array, Array]
    if few or not np.ptp(size):
        order = np.argsort(-raw, kind="stable")
        figure, ax = _rows(ax, [groups.labels[k] for k in order], groups.factor)
        places = np.arange(1, len(groups) + 1)
        before, after = (raw[order], places), (estimate[order], places)
        ax.hlines(places, raw[order], estimate[order], color=PALE)
        ax.axvline(_overall(unit), **_OVERALL)
        ax.set_xlabel(outcome)
    else:
        figure, ax = panel(ax)
        before, after = (size, raw), (size, estimate)
        ax.vlines(size, raw, estimate, color=PALE, linewidth=0.4, zorder=1)
        ax.axhline(_overall(unit), **_OVERALL)
        _size_axis(ax, size, _size_name(groups, "rows"))
        ax.set_ylabel(outcome)
    ax.plot(*before, "o", color=GREY, mfc="white" if few else GREY, ms=dot, label="raw")
    ax.plot(*after, "o", color=BLUE, ms=dot, label="estimate")
    _legend(ax)
    return figure


@look()
def plot_funnel(
    fit: Fitted, group: str | None = None, *, per: float | None = None, ax: Axes | None = None
) -> Figure:
    """Raw averages against size, with the limits that chance allows if all groups are alike."""
    groups, unit = groups_of(fit, group), Unit(fit, per)
    used = np.flatnonzero(groups.weight > 0)
    if not len(used):
        raise InputError(
            f"No group has any {fit.structure.family.size.name}, so there is no funnel."
        )
    size, raw = groups.weight[used], groups.raw[used] * unit.factor
    figure, ax = panel(ax)
    line = np.geomspace(size.min() / 1.2, size.max() * 1.2, 300)
    line = np.unique(np.ceil(line)) if fit.structure.family.size.caps else line
    for width, style in FUNNELS:
        lower, upper = _limits(unit, line, width)
        ax.plot(line, lower, style, color=BLUE, lw=0.9, label=f"{format_width(width)} limits")
        ax.plot(line, upper, style, color=BLUE, lw=0.9)
    ax.axhline(_overall(unit), **_OVERALL)
    lower, upper = _limits(unit, size, FUNNELS[-1][0])
    excess = np.maximum(raw - upper, lower - raw) / np.maximum(upper - lower, 1e-300)
    outside, dot = excess > 1e-9, 5 if len(used) <= MOST_LABELS else 2
    ax.plot(size[~outside], raw[~outside], "o", color=INK, ms=dot, alpha=0.6, mew=0)
    if outside.any():
        label = f"{outside.sum():,} outside"
        ax.plot(size[outside], raw[outside], "o", color=RED, ms=max(dot, 3), label=label)
    known_errors = fit.structure.response.size is not None
    _size_axis(ax, size, _size_name(groups, "precision (1 / se²)" if known_errors else "rows"))
    # The limits flare at the smallest sizes, and would flatten the points.
    shown = np.r_[raw, _limits(unit, np.median(size, keepdims=True), FUNNELS[-1][0]).ravel()]
    if margin := 0.08 * np.ptp(shown):
        ax.set_ylim(shown.min() - margin, shown.max() + margin)
    if len(used) <= MOST_LABELS:
        order = np.argsort(-excess)
        _name_points(ax, [groups.labels[k] for k in used[order]], size[order], raw[order])
    ax.set_ylabel(plain(unit.label, 45))
    _legend(ax)
    return figure


def _overall(unit: Unit) -> float:
    return unit.fit.structure.response.mean * unit.factor


def _linear_label(structure: Structure, regression: Regression) -> str:
    """What a regression's linear predictor measures."""
    argument, link = regression.argument, regression.link
    if argument.is_log:
        return f"mean log of {structure.response.outcome}"
    label = mean_label(structure) if argument.is_mean else argument.meaning
    return label if link.is_linear else f"{link.name} of {label}"


def _limits(unit: Unit, weight: Array, width: float) -> Array:
    """Where the raw average of so much data falls, if its true value is the overall one."""
    family, q = unit.fit.structure.family, levels(width)[1:, None]
    overall = np.array([unit.fit.structure.response.mean])
    if family.reduction == "sums":
        return family.distribution(weight, overall).quantile(q) / weight * unit.factor
    # Totals of the other families have no simple distribution, so these limits are Normal.
    limits = overall + special.ndtri(q) * np.sqrt(_variance(unit.fit) / weight)
    return np.clip(limits, family.mean_range.lower, family.mean_range.upper) * unit.factor


def _variance(fit: Fitted) -> float:
    """Of one trial, one unit of exposure or one measurement, at the data's overall level."""
    structure, family, cells = fit.structure, fit.structure.family, fit.structure.cells
    medians = {
        name: np.atleast_2d(marginal.quantile(0.5))
        for name, marginal in fit.posterior.marginals.items()
    }

    def in_each_cell(name: str) -> Array:
        if name in structure.regressions:
            return structure.regressions[name].linear.value(medians)[0]
        return structure.strata.spread(medians[name][0]) if name in medians else np.ones(1)

    later = [in_each_cell(name) for name in family.names[1:]]
    if not family.first.is_mean:
        typical = np.full(len(cells), structure.response.typical)
        variance = family.distribution(1.0, typical, *later).sd() ** 2
        return float(np.average(variance, weights=cells.weight))
    information = family.information(cells, np.array([structure.response.mean]), *later)
    seen = information > 0
    return float(np.average(cells.weight[seen] / information[seen], weights=cells.weight[seen]))


def _rows(ax: Axes | None, labels: Sequence[str], title: str) -> tuple[Figure, Axes]:
    """Axes with a row for each label, the first on top. Rows are numbered from 1."""
    count = len(labels)
    texts = [plain(label, 30) for label in labels[:MOST_LABELS]]
    lines = 1 + max(text.count("\n") for text in texts)
    height = 1.3 + count * (0.07 + 0.15 * lines) if count <= MOST_LABELS else 4.8
    figure, ax = panel(ax, (SIZE[0], max(height, 2.2)))
    if count <= MOST_LABELS:
        ax.set_yticks(np.arange(1, count + 1), texts)
        ax.tick_params(axis="y", length=0)
        ax.set_ylabel(plain(title, 20))
    else:
        ax.set_ylabel(plain(f"{title}: {count:,} in order"))
    margin = max(0.6, 0.02 * count)
    ax.set_ylim(count + margin, 1 - margin)
    return figure, ax


def _size_name(groups: Groups, of_measurements: str) -> str:
    structure = groups.fit.structure
    name = structure.response.size if structure.family.size.scales else of_measurements
    return f"{name or 'rows'} for each {groups.factor}"


def _size_axis(ax: Axes, size: Array, name: str) -> None:
    if size.max() > 20 * size[size > 0].min():
        ax.set_xscale("log")
    ax.set_xlabel(plain(name, 70))


def _name_points(ax: Axes, labels: Sequence[str], x: Array, y: Array) -> None:
    """Names beside the points, but for any that would run into an earlier one."""
    ax.autoscale_view()
    taken: list[Array] = []
    longest = min(max(map(len, labels)), 30)
    for label, point in zip(labels, np.column_stack([x, y]), strict=True):
        place = (ax.transData - ax.transAxes).transform(point)
        if all((np.abs(place - other) > (0.02 + 0.014 * longest, 0.06)).any() for other in taken):
            taken.append(place)
            side = -1 if place[0] > 0.7 else 1
            ax.annotate(
                plain(label, 30),
                tuple(point),
                (4 * side, 2),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                fontsize=8,
            )


def _legend(ax: Axes) -> None:
    """In one row above the axes, where it hides nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4,
        borderaxespad=0.2,
        columnspacing=1.2,
        handlelength=1.5,
    )
