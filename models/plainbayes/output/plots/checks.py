"""Pictures of the checks: statistics against their replicates, and the data against the model."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.answers.checks.calibration import Evidence
from plainbayes.answers.checks.replicates import how_many, pieces, predictive
from plainbayes.answers.checks.residuals import Seen, quantile_residuals
from plainbayes.answers.checks.sample import take_rows
from plainbayes.answers.checks.table import FAIL, Checks
from plainbayes.answers.checks.verdicts import stream
from plainbayes.answers.fitted import Fitted
from plainbayes.data.categories import scores_of
from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.maths.arrays import Array
from plainbayes.modelling.rows import Rows
from plainbayes.quantity.arguments import check_whole
from plainbayes.quantity.digits import format_number
from plainbayes.quantity.drawing.look import BLUE, GREY, INK, PALE, RED, look, plain
from plainbayes.quantity.drawing.panels import panel, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_BARS = 40
REPLICATES = 50
FEWEST_ROWS = 5
BAND = (0.025, 0.975)
TITLE = "The data against tables simulated from the model"
RESIDUAL = "quantile residual of {}"


class PlottableChecks(Checks):
    """The table of checks, with its pictures."""

    def plot(self, name: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """One check's statistic against its replicates, or a panel for each check."""
        return plot_statistics(self, name, ax=ax)

    def rootogram(self, ax: "Axes | None" = None) -> "Figure":
        """How often each outcome was seen, against how often the model expects it."""
        return plot_rootogram(self.fit, ax=ax)

    def density(self, ax: "Axes | None" = None) -> "Figure":
        """The density of a continuous outcome, over those of tables simulated from the model."""
        return plot_density(self.fit, ax=ax)


@look()
def plot_statistics(
    checks: Checks, name: str | None = None, *, ax: "Axes | None" = None
) -> "Figure":
    """Each statistic of the data, as a line on the histogram of its replicates."""
    rows = {row["check"]: row for row in checks.to_dict("records")}
    if name is not None and name not in rows:
        raise UnknownNameError(f"There is no check {name!r}. {choices(name, rows)}")
    if name is not None and name not in checks.evidence:
        raise InputError(f"{name} has no replicates to draw. {rows[name]['detail']}")
    names = list(checks.evidence) if name is None else [name]
    if ax is not None and len(names) > 1:
        raise InputError(f"One ax holds one check, so name it: {', '.join(names)}.")
    if len(names) > 1:
        columns = 2 if len(names) in (2, 4) else 3
        lines = -(-len(names) // columns)
        figure, grid = panels(lines, columns, (3.2 * columns, 2.3 * lines + 0.3))
        axes = list(grid.flat)
        for spare in axes[len(names) :]:
            spare.remove()
    else:
        figure, only = panel(ax)
        axes = [only]
    if not names:
        axes[0].set_axis_off()
        axes[0].text(0.5, 0.5, "No check of the rows applies to these data.", ha="center")
        return figure
    for one, where in zip(names, axes, strict=False):
        row = rows[one]
        colour = RED if row["verdict"] == FAIL else INK
        _histogram(where, checks.evidence[one], colour)
        title = f"{plain(one, 24)}: {row['verdict']}, p = {format_number(row['p_value'], 2)}"
        where.set_title(title, color=colour)
    if len(names) > 1:
        figure.supxlabel("Bars: tables simulated from the model. Line: the data.", color=GREY)
    else:
        axes[0].legend()
    return figure


def _histogram(ax: "Axes", evidence: Evidence, colour: str) -> None:
    values = evidence.replicates[np.isfinite(evidence.replicates)]
    ends = np.quantile(values, [0.002, 0.998], method="nearest") if len(values) else np.zeros(2)
    low, high = ends
    seen = evidence.observed if np.isfinite(evidence.observed) else high
    # Bars narrower than this would vanish beside a far observed value.
    step = max((high - low) / 30, (max(high, seen) - min(low, seen)) / 100) or max(abs(low) / 50, 1)
    if (values == np.round(values)).all():
        step, low = np.ceil(step), low - 0.5
    edges = low + step * np.arange(int((high - low) / step) + 2)
    heights = np.histogram(values, edges)[0]
    ax.stairs(heights, edges, fill=True, color=PALE, label="replicates")
    ax.stairs(heights, edges, color=BLUE, linewidth=0.8)
    ax.axvline(seen, color=colour, linewidth=2, label="data")
    ax.use_sticky_edges = False
    ax.margins(x=0.06)
    ax.set_ylim(bottom=0)
    if step == 1 and len(edges) < 6 and abs(seen - low) <= 5:
        ax.set_xticks(np.union1d(edges[:-1] + step / 2, [seen]))
        ax.margins(x=2 / len(edges))
    ax.set_xlabel(plain(evidence.label, 38))
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)


@look()
def plot_rootogram(fit: Fitted, ax: "Axes | None" = None) -> "Figure":
    """How often each outcome was seen, against 95% of replicates, on a square-root scale.

    With one trial a row the total is always matched, so rows are binned by their probability.
    Censored or truncated rows are shown by their quantile residuals.
    """
    structure, (frame, notes) = fit.structure, take_rows(fit.structure)
    name, rows = structure.response.outcome, structure.rows(frame)
    outcome = frame[name].to_numpy(float)
    figure, ax = panel(ax)
    with np.errstate(all="ignore"):
        if structure.request.censoring:
            _of_residuals(ax, fit, frame)
        elif structure.family.size.caps and (rows.size <= 1).all():
            _calibration(ax, fit, rows, outcome, plain(name))
        else:
            _rootogram(ax, fit, rows, outcome, plain(name))
    ax.set_title("\n".join([TITLE, *notes]))
    ax.legend(frameon=True, edgecolor="none", framealpha=0.85)
    return figure


@look()
def plot_density(fit: Fitted, *, lines: int = REPLICATES, ax: "Axes | None" = None) -> "Figure":
    """The data and each replicate are smoothed alike, so a gap between them is the model's."""
    from scipy.ndimage import gaussian_filter1d

    check_whole("lines", lines, 1)
    structure, (frame, notes) = fit.structure, take_rows(fit.structure)
    name, support, rng = structure.response.outcome, structure.family.support, stream(fit, None, 3)
    if support.whole:
        kind = "a category" if support.labelled else "a count"
        raise InputError(f"{name} is {kind}, which has no density. Draw the rootogram.")
    seen, floor, ceiling = frame[name].to_numpy(float), support.bounds.lower, support.bounds.upper
    if structure.request.censoring:
        name, floor, ceiling = RESIDUAL.format(name), -np.inf, np.inf
        tables = np.vstack([_residuals(fit, frame), rng.standard_normal((lines, len(frame)))])
    else:
        tables = np.vstack([seen, *predictive(fit, structure.rows(frame), lines, rng)])
    if structure.request.zeros and not structure.request.censoring:
        seen_share, share = (tables[0] == 0).mean(), (tables[1:] == 0).mean()
        notes += (
            f"Not drawn: zeros, which are {seen_share:.0%} of rows and {share:.0%} of replicates",
        )
        tables = np.where(tables == 0, np.nan, tables)
    if len(seen := tables[0][~np.isnan(tables[0])]) < FEWEST_ROWS or not np.ptp(seen):
        raise InputError(f"A density needs {FEWEST_ROWS} rows that vary. Draw the 'fit' picture.")
    logged = floor == 0 and seen.min() > 0 and np.quantile(seen, 0.975) > 4 * np.median(seen)
    if logged:
        tables, floor = np.log(np.maximum(tables, 1e-300)), -np.inf
        seen, ceiling = np.log(seen), np.log(ceiling)
    spread = min(seen.std(), np.ptp(np.quantile(seen, [0.25, 0.75])) / 1.34 or np.inf)
    bandwidth = 0.9 * spread * len(seen) ** -0.2  # Silverman's rule
    ends = [np.nanquantile(x, [0.005, 0.995], method="nearest") for x in (seen, tables[1:])]
    reach = 2 * np.ptp(ends[0]) + 3 * bandwidth  # wild replicates must not squash the data
    low = max(np.min(ends) - 3 * bandwidth, ends[0][0] - reach, floor)
    high = min(np.max(ends) + 3 * bandwidth, ends[0][1] + reach, ceiling)
    step = (high - low) / 400
    counts = np.array([np.histogram(table, 400, (low, high))[0] for table in tables])
    heights = gaussian_filter1d(counts / (len(seen) * step), max(bandwidth / step, 1))
    x = low + step * (np.arange(400) + 0.5)
    x = np.exp(x) if logged else x
    figure, ax = panel(ax)
    thin = ax.plot(x, heights[1:].T, color=BLUE, linewidth=0.7, alpha=0.25, gid="replicate")
    thin[0].set_label(f"{lines:,} replicates")
    ax.plot(x, heights[0], color=INK, linewidth=2, label="data", gid="data")
    if logged:
        ax.set_xscale("log")
    ax.set(xlabel=plain(name) + (" (log scale)" if logged else ""), yticks=[], ylim=(0, None))
    ax.spines["left"].set_visible(False)
    ax.set_title("\n".join([TITLE, *notes]))
    ax.legend()
    return figure


def _residuals(fit: Fitted, frame: pd.DataFrame) -> Array:
    """At the middle of the posterior."""
    rng, rows = stream(fit, None, 4), fit.structure.rows(frame)
    values = fit.posterior.sample(next(pieces(fit, 200, len(rows))), rng)
    middle = [np.median(x, axis=0) for x in rows.arguments(values)]
    outcome = rows.family.distribution(rows.size, *middle)
    return quantile_residuals(outcome, Seen.of(fit.structure, frame), rng.random(len(rows)))


def _of_residuals(ax: "Axes", fit: Fitted, frame: pd.DataFrame) -> None:
    residuals = np.clip(_residuals(fit, frame), -8, 8)
    reach = np.ceil(2 * max(np.abs(residuals).max(), 3)) / 2
    edges = np.arange(-reach, reach + 0.25, 0.5)
    shares = np.diff(special.ndtr(edges))
    found = stream(fit, None, 3).binomial(len(frame), shares, (999, len(shares)))
    _bars(ax, edges, np.histogram(residuals, edges)[0], found)
    ax.set_xlabel(RESIDUAL.format(plain(fit.structure.response.outcome)))


def _rootogram(ax: "Axes", fit: Fitted, rows: Rows, outcome: Array, name: str) -> None:
    rng, count, levels = stream(fit, None, 3), min(how_many(len(rows)), 999), rows.family.levels
    edges = np.arange(len(levels) + 1) - 0.5 if levels else _edges(fit, rows, outcome, rng)

    def tally(table: Array) -> Array:
        values = np.searchsorted(scores_of(levels), table) if levels else table
        return np.histogram(values, len(edges) - 1, (edges[0], edges[-1]))[0]

    found = np.array([tally(one) for piece in predictive(fit, rows, count, rng) for one in piece])
    _bars(ax, edges, tally(outcome), found)
    if levels:
        labels = [plain(level, 14) for level in levels]
        ax.set_xticks(range(len(levels)), labels, rotation=90 * (len("".join(labels)) > 60))
    elif rows.family.support.whole and edges[1] - edges[0] == 1 and len(edges) <= 10:
        ax.set_xticks(edges[:-1] + 0.5)
    ax.set_xlabel(name)


def _edges(fit: Fitted, rows: Rows, outcome: Array, rng: np.random.Generator) -> Array:
    count = min(how_many(len(rows)), 999, 20_000 // len(rows) + 1)
    pilot = np.concatenate([*predictive(fit, rows, count, rng)])
    low, high = np.quantile(pilot[np.isfinite(pilot)], [0.005, 0.995], method="nearest")
    low, high = min(low, outcome.min()), max(high, outcome.max())
    bars = int(np.clip(3 * np.sqrt(len(rows)), 15, MOST_BARS))
    step = (high - low) / (bars - 1) or 1.0
    if rows.family.support.whole:
        step = 1.0 if high - low < min(2 * bars, MOST_BARS) else np.ceil(step)
    start = low - (0.5 if rows.family.support.whole else step / 2)
    return start + step * np.arange(int((high - start) / step) + 2)


def _bars(ax: "Axes", edges: Array, seen: Array, found: Array) -> None:
    """The rows in each bin, against the replicates' counts."""
    lower, upper = np.quantile(found, BAND, axis=0, method="nearest")
    middles = (edges[:-1] + edges[1:]) / 2
    ax.stairs(upper, edges, baseline=lower, fill=True, color=PALE, label="95% of replicates")
    ax.stairs(found.mean(axis=0), edges, baseline=None, color=BLUE, label="expected")
    _points(ax, middles, seen, (seen < lower) | (seen > upper))
    ax.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    top = 1.2 * max(upper.max(), seen.max())
    roots = np.linspace(0, np.sqrt(top), 7)[1:-1] ** 2
    ax.set_yticks(sorted({0, *(round(float(f"{tick:.1g}")) for tick in roots)}))
    ax.set_ylim(0, top)
    ax.set_ylabel("rows (square-root scale)")


def _calibration(ax: "Axes", fit: Fitted, rows: Rows, outcome: Array, name: str) -> None:
    rng = stream(fit, None, 3)
    draws = next(pieces(fit, how_many(len(rows)), len(rows)))
    chance = rows.expected(fit.posterior.sample(draws, rng)).mean(axis=0)
    bins = int(np.clip(len(rows) // 15, 2, 12))
    cuts = np.unique(np.quantile(chance, np.arange(1, bins) / bins, method="lower"))
    _, index, sizes = np.unique(np.searchsorted(cuts, chance), False, True, True)

    def share(table: Array) -> Array:
        return np.bincount(index, table) / sizes

    tables = predictive(fit, rows, min(how_many(len(rows)), 999), rng)
    found = np.array([share(one) for piece in tables for one in piece])
    lower, upper = np.quantile(found, BAND, axis=0, method="nearest")
    middles, seen = share(chance), share(outcome)
    ax.vlines(middles, lower, upper, color=PALE, linewidth=7, label="95% of replicates")
    ends = [lower.min(), upper.max()]
    ax.plot(ends, ends, color=BLUE, linewidth=1, label="expected")
    _points(ax, middles, seen, (seen < lower) | (seen > upper))
    ax.set(xlabel=f"the model's probability of {name}", ylabel="share of rows in which it happened")


def _points(ax: "Axes", x: Array, y: Array, outside: Array) -> None:
    for chosen, marker, colour, label in (
        (~outside, "o", INK, "data"),
        (outside, "D", RED, "data outside the band"),
    ):
        if chosen.any():
            ax.plot(x[chosen], y[chosen], marker, color=colour, ms=4.5, label=label, clip_on=False)
