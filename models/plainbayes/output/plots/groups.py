"""Pictures of groups: their intervals, what pooling did to them, and which stand out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from plainbayes.answers.expected import expected_of
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups, factors, groups_of, levels, ranked_factors
from plainbayes.answers.outliers import WIDTH, funnel_of
from plainbayes.answers.studies import POOLED, check_meta_analysis, is_meta_analysis, meta_analysis
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.description import mean_label
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.structure import Structure
from plainbayes.output.plots.rows import MOST_LABELS, labelled_rows, legend_above, numbers_at_right
from plainbayes.output.words.numbers import amount
from plainbayes.output.words.units import Unit
from plainbayes.quantity.digits import format_width, legible_interval
from plainbayes.quantity.drawing.look import BLUE, GREY, INK, PALE, RED, look, plain
from plainbayes.quantity.drawing.panels import panel

MOST_STUDIES = 100
FUNNELS = ((0.95, "--"), (WIDTH, "-"))
_REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.8}


@look()
def plot_forest(
    fit: Fitted,
    group: str | None = None,
    *,
    width: float = 0.95,
    per: float | None = None,
    ratio: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """Each group's median and interval, highest first. Without groups, a regression's slopes.

    A meta-analysis has each study's own interval, the pooled mean and the prediction interval.
    """
    structure, q, unit = fit.structure, levels(width), Unit(fit, per)
    if ratio:
        check_meta_analysis(structure, "ratio=True")
    if is_meta_analysis(structure):
        return _plot_studies(fit, group, width, ratio, ax)
    if structure.regressions and group is None and not factors(structure):
        regression, shown = next(iter(structure.regressions.values())), set(fit.variables)
        alike = [x for x in structure.regressions.values() if x is regression or x.argument.prefix]
        columns = [c for x in alike for c in zip(x.fixed.names, x.design.columns, strict=True)]
        names = [name for name, x in columns if x.parts and name in shown]
        if not (names := names or [name for name, _ in columns if name in shown]):
            raise InputError("This fit has no groups and no slopes. Use plot('posterior').")
        figure, ax = labelled_rows(ax, names, "coefficient")
        ends = np.column_stack([fit[name].quantile(q) for name in names])
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.set_xlabel(plain(f"change in {_linear_label(structure, regression)}, for one unit", 70))
    else:
        groups = _groups(fit, group)
        unit = Unit(groups.fit, per)
        ends = groups.interval(width) * unit.factor
        order = np.argsort(-ends[0], kind="stable")
        ends = ends[:, order]
        figure, ax = labelled_rows(ax, [groups.labels[k] for k in order], groups.factor)
        average, style = _average(groups, unit)
        ax.axvline(average, zorder=3, **style)
        ax.set_xlabel(plain(_outcome_label(groups, unit), 70))
    places, few = np.arange(1, ends.shape[1] + 1), ends.shape[1] <= MOST_LABELS
    colour, thickness = (BLUE, 1.6) if few else (PALE, 0.8)
    label = f"{format_width(width)} interval"
    ax.hlines(places, ends[1], ends[2], colour, lw=thickness, label=label)
    ax.plot(ends[0], places, "o", color=BLUE, ms=5 if few else 1.5, label="median")
    legend_above(ax)
    return figure


@look()
def plot_shrinkage(
    fit: Fitted, group: str | None = None, *, per: float | None = None, ax: Axes | None = None
) -> Figure:
    """Each group's own average, adjusted for case mix, and the median that the model gives it."""
    groups, unit = _with_averages(fit, group, per)
    raw = expected_of(groups).adjusted * unit.factor
    estimate, size = groups.marginal.quantile(0.5) * unit.factor, groups.size
    average, style = _average(groups, unit)
    outcome, few = plain(_outcome_label(groups, unit), 45), len(groups) <= MOST_LABELS
    dot = 5 if few else 2
    before: tuple[Array, Array]
    after: tuple[Array, Array]
    if few or not np.ptp(size):
        order = np.argsort(-raw, kind="stable")
        figure, ax = labelled_rows(ax, [groups.labels[k] for k in order], groups.factor)
        places = np.arange(1, len(groups) + 1)
        before, after = (raw[order], places), (estimate[order], places)
        ax.hlines(places, raw[order], estimate[order], color=PALE)
        ax.axvline(average, **style)
        ax.set_xlabel(outcome)
    else:
        figure, ax = panel(ax)
        before, after = (size, raw), (size, estimate)
        ax.vlines(size, raw, estimate, color=PALE, linewidth=0.4, zorder=1)
        ax.axhline(average, **style)
        _size_axis(ax, size, _size_name(groups, "rows"))
        ax.set_ylabel(outcome)
    label = "adjusted, not pooled" if groups.is_adjusted else "raw"
    ax.plot(*before, "o", color=GREY, mfc="white" if few else GREY, ms=dot, label=label)
    ax.plot(*after, "o", color=BLUE, ms=dot, label="estimate")
    legend_above(ax)
    return figure


@look()
def plot_funnel(
    fit: Fitted, group: str | None = None, *, per: float | None = None, ax: Axes | None = None
) -> Figure:
    """Adjusted averages against size, with limits of chance and wider ones for real variation."""
    groups, unit = _with_averages(fit, group, per)
    funnel = funnel_of(groups)
    table, widest = funnel.table(), FUNNELS[-1][0]
    size, value = table["size"].to_numpy(), table["adjusted"].to_numpy() * unit.factor
    figure, ax = panel(ax)
    line = np.geomspace(size.min() / 1.2, size.max() * 1.2, 300)
    if fit.structure.family.size.caps:  # an effective size can lie below the first whole one
        line = np.unique(np.r_[line[0], np.ceil(line)])
    curves = [
        (funnel.chance(line, q), style, BLUE, f"{format_width(q)} limits") for q, style in FUNNELS
    ]
    curves.insert(0, (funnel.wider(line, widest), "-", RED, "with real variation"))
    for (lower, upper), style, colour, label in curves:
        ax.plot(line, lower * unit.factor, style, color=colour, lw=0.9, label=label)
        ax.plot(line, upper * unit.factor, style, color=colour, lw=0.9)
    label = POOLED if is_meta_analysis(fit.structure) else "overall average"
    ax.axhline(funnel.centre * unit.factor, label=label, **_REFERENCE)
    outside = (table["verdict"] != "within").to_numpy()
    far = table["verdict"].str.startswith("very").to_numpy()
    few, dot = len(table) <= MOST_LABELS, float(np.clip(50 / np.sqrt(len(table)), 2, 5))
    ax.plot(size[~outside], value[~outside], "o", color=INK, ms=dot, alpha=0.8, mew=0, gid="within")
    for chosen, face, words in ((outside, "white", "outside"), (far, RED, "outside both")):
        if chosen.any():
            dots: dict[str, Any] = {"color": RED, "mfc": face, "ms": max(dot, 3)}
            ax.plot(size[chosen], value[chosen], "o", label=f"{chosen.sum():,} {words}", **dots)
    known_errors = fit.structure.response.size is not None
    name = _size_name(groups, "precision (1 / se²)" if known_errors else "rows")
    _size_axis(ax, size, f"effective {name}" if groups.is_adjusted else name)
    # The limits flare at the smallest sizes, and would flatten the points.
    usual = funnel.wider(np.median(size, keepdims=True), widest).ravel() * unit.factor
    if margin := 0.08 * np.ptp(shown := np.r_[value, usual]):
        ax.set_ylim(shown.min() - margin, shown.max() + margin)
    if named := len(table) if few else min(far.sum(), MOST_LABELS // 4):
        _name_points(ax, table["group"][:named].tolist(), size[:named], value[:named])
    ax.set_ylabel(plain(_outcome_label(groups, unit), 45))
    legend_above(ax, 3)
    return figure


def _groups(fit: Fitted, group: str | None) -> Groups:
    structure = fit.structure
    if factors(structure) and not structure.family.support.ordered:
        raise InputError("Categories have no mean to set groups out by. Use plot('shares').")
    if factors(structure) and structure.response.size and not structure.family.is_proportional:
        raise InputError("Past a hurdle, a group has no one rate. Use plot('effect').")
    return groups_of(fit, group)


def _with_averages(fit: Fitted, group: str | None, per: float | None) -> tuple[Groups, Unit]:
    groups = _groups(fit, group)
    if fit.structure.request.censoring:
        raise InputError(
            "Censoring or truncation hides each group's own average. Use plot('forest')."
        )
    return groups, Unit(groups.fit, per)


def _plot_studies(
    fit: Fitted, group: str | None, width: float, ratio: bool, ax: Axes | None
) -> Figure:
    """A square's area follows the study's precision."""
    table, outcome = meta_analysis(fit, group, width, ratio), fit.structure.response.outcome
    middle, lower, upper = table[["estimate", "lower", "upper"]].to_numpy().T
    count, few = len(table) - 2, len(table) <= MOST_STUDIES
    title = group or ranked_factors(fit.structure)[0]
    figure, ax = labelled_rows(ax, table["study"].tolist(), title, MOST_STUDIES)
    places, interval = np.arange(1, count + 1), f"{format_width(width)} interval"
    step = 1 if few else count / 25
    pooled, new = count + step, count + 2 * step
    ax.hlines(places, lower[:-2], upper[:-2], BLUE if few else PALE, lw=1, label=interval)
    with np.errstate(divide="ignore"):
        lengths = (np.log(upper / lower) if ratio else upper - lower)[:-2]
    areas = (8 + 60 * (lengths.min() / lengths) ** 2) if few else 2
    ax.scatter(middle[:-2], places, areas, BLUE, marker="s", linewidths=0, zorder=3)
    ax.axvline(middle[-2], label=POOLED, ls="--", **_REFERENCE)
    corners = [lower[-2], middle[-2], upper[-2], middle[-2]]
    ax.fill(corners, pooled + step * np.array([0, 0.35, 0, -0.35]), color=INK, lw=0, zorder=3)
    ax.hlines(new, lower[-1], upper[-1], RED, lw=3, label="prediction interval")
    ticks = [*places, pooled, new] if few else [pooled, new]
    shown = table.iloc[-len(ticks) :]
    if not few:
        ax.set_yticks(ticks, shown["study"])
        ax.set_ylim(new + step, -step)
        ax.set_ylabel(plain(f"{title}: {count:,} in the table's order"))
    texts = [legible_interval(*row) for row in shown[["estimate", "lower", "upper"]].to_numpy()]
    numbers_at_right(ax, ticks, ["{} ({}, {})".format(*three) for three in texts])
    if ratio:
        _log_axis(ax, upper.max() / lower.min())
    if lower.min() < float(ratio) < upper.max():  # no effect
        ax.plot([float(ratio)] * 2, ax.get_ylim(), color=INK, lw=0.6, scaley=False)
    ax.set_xlabel(plain(f"ratio, exp({outcome})" if ratio else outcome, 70))
    legend_above(ax)
    return figure


def _average(groups: Groups, unit: Unit) -> tuple[float, dict[str, Any]]:
    """The reference line beside estimates: its place and its style."""
    structure = groups.fit.structure
    label = (
        "average of the groups" if structure.pooled or structure.regression else "overall average"
    )
    return groups.average * unit.factor, {"label": label, **_REFERENCE}


def _outcome_label(groups: Groups, unit: Unit) -> str:
    return f"adjusted {unit.label}" if groups.is_adjusted else unit.label


def _linear_label(structure: Structure, regression: Regression) -> str:
    """What a regression's linear predictor measures."""
    argument, link = regression.argument, regression.link
    if argument.is_log:
        return f"mean log of {structure.response.outcome}"
    if argument.prefix:
        return f"log odds against {structure.family.levels[0]}"
    if structure.family.levels:
        return f"{link.name} of a higher {structure.response.outcome}"
    label = mean_label(structure) if argument.is_mean else argument.meaning
    return label if link.is_linear else f"{link.name} of {label}"


def _size_name(groups: Groups, of_measurements: str) -> str:
    structure = groups.fit.structure
    name = structure.response.size if structure.family.size.scales else of_measurements
    return f"{name or 'rows'} for each {groups.factor}"


def _size_axis(ax: Axes, size: Array, name: str) -> None:
    if (span := size.max() / size[size > 0].min()) > 20:
        _log_axis(ax, span)
    ax.set_xlabel(plain(name, 70))


def _log_axis(ax: Axes, span: float) -> None:
    """With plain numbers. `span` is the largest value over the smallest."""
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
    ax.xaxis.set_major_formatter(lambda x, _: f"{x:,.0f}" if 1000 <= x < 1e6 else amount(x))
    ax.xaxis.set_minor_formatter(NullFormatter())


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
