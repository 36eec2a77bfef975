"""Patterns along a column: a trend, a curve, a poor calibration, and autocorrelation.

All are scaled by the residuals' own spread, never the model's, so overdispersion is not taken for
a pattern. The larger of the classical and the sandwich variance is used, because extra variation
is seldom the same in every row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plainbayes.answers.checks.baseline import Baseline, Runs, divide
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample
from plainbayes.answers.checks.statistics import Candidates, Statistic, gathered, groupings, short
from plainbayes.data.labels import factorize, listed
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure

UNNAMED = "No column looks like a time. Name a column to look along with along=."
FEWEST_PAIRS = 5
FEWEST_CLUSTERS = 10
MOST_SERIES = 4


@dataclass(frozen=True)
class Direction:
    """A unit vector of residuals that the model cannot follow: what is left of `whole`."""

    vector: Array
    whole: Array
    bend: bool

    def remove(self, residuals: Array) -> Array:
        return residuals - (residuals @ self.vector)[:, None] * self.vector


def directions(baseline: Baseline, places: Array, powers: range) -> Iterator[Direction]:
    """For each power of the places, its part beyond the model and the powers before it."""
    found: list[Array] = []
    for power in powers if np.ptp(places) else ():
        whole = baseline.weights * ((places - places.mean()) / np.ptp(places)) ** power
        left = whole - baseline.fitted(whole)
        left = left - sum(vector * (vector @ left) for vector in found)
        if (length := np.linalg.norm(left)) > 1e-6 * np.linalg.norm(whole):
            found.append(left / length)
            yield Direction(found[-1], whole, power > 1)


def _line_or_bend(baseline: Baseline, places: Array) -> Direction | None:
    return next(directions(baseline, places, range(1, 3)), None)


def t_statistic(
    baseline: Baseline, direction: Direction, clusters: Runs | None = None
) -> Callable[[Refit], Array]:
    """Of the residuals' slope along a direction. The rows of a cluster may share their errors."""
    vector = direction.vector

    def sandwich(tables: Refit, score: Array, runs: Runs | None) -> Array:
        shares = runs.total(vector**2) if runs else vector**2
        inflation = 1 / np.maximum(1 - shares, 0.05)
        if runs:
            totals = runs.total(tables.residuals * vector)
            return (totals - score[:, None] * shares) ** 2 @ inflation
        scaled = shares * inflation  # the same sum, multiplied out so that no table is copied
        cross = tables.residuals @ (scaled * vector)
        return tables.squares @ scaled - 2 * score * cross + score**2 * (scaled @ shares)

    def measure(tables: Refit) -> Array:
        score = tables.residuals @ vector
        classical = (tables.sum_of_squares - score**2) / (baseline.freedom - 1)
        variance = np.maximum(classical, sandwich(tables, score, clusters))
        if baseline.clusters:
            variance = np.maximum(variance, sandwich(tables, score, baseline.clusters))
        return score / np.sqrt(np.maximum(variance, 0) + 1e-6)

    return measure


def trend(baseline: Baseline, sample: Sample) -> Candidates:
    found = [_trend(baseline, name, at[baseline.rows]) for name, at in sample.times.items()]
    return gathered(found, UNNAMED)


def _trend(baseline: Baseline, along: str, at: Array) -> Statistic | str:
    places, direction = Runs.of(at), _line_or_bend(baseline, at)
    if len(places) == 1:
        return f"{along} has only one value."
    if direction is None:
        return f"The model already follows every change along {along} that could be tested."
    if baseline.freedom < 3:
        return "There are too few rows to tell a trend from noise."

    def describe(observed: float, usual: float, failed: bool) -> str:
        if direction.bend:
            shape = "bend upwards" if observed > 0 else "bend downwards"
            seen = shape if failed else "show no clear bend"
            return f"T{baseline.subject[1:]} {seen} from the model's trend along {along}."
        seen = ("rise" if observed > 0 else "fall") if failed else "show no clear trend"
        return f"Against the model, {baseline.subject} {seen} along {along}."

    clusters = places if FEWEST_CLUSTERS <= len(places) < len(at) else None
    return Statistic(
        t_statistic(baseline, direction, clusters),
        f"{'bend' if direction.bend else 'slope'} along {along}, in standard errors",
        describe,
        two_sided=True,
        column=along,
        pattern=direction.whole,
        bend=direction.bend,
    )


def curve(baseline: Baseline, sample: Sample) -> Candidates:
    """Powers of each numeric predictor, up to the fourth. Times are left to `trend`."""
    names = [name for name in sample.numbers if name not in sample.times]
    found = [
        _bend(baseline, name, direction, f"along {name}", f"along {a_few(names)}")
        for name in names
        for direction in directions(baseline, sample.numbers[name][baseline.rows], range(1, 5))
    ]
    if found and baseline.freedom < FEWEST_PAIRS:
        return "There are too few rows to tell a curve from noise."
    return found or "The model has no numeric predictor whose line could bend."


def calibration(baseline: Baseline) -> Candidates:
    """Powers of the linear predictor, which show a wrong link or a missing interaction."""
    if not baseline.family.size.caps:
        return "The outcome is not a yes or a no."
    where = "from low probabilities to high"
    found = directions(baseline, baseline.predictor, range(2, 4))
    bends = [_bend(baseline, "", direction, where, where) for direction in found]
    if baseline.freedom < FEWEST_PAIRS or not bends:
        return "The model has too few different probabilities to get their order of size wrong."
    return bends


def _bend(
    baseline: Baseline, name: str, direction: Direction, where: str, looked: str
) -> Statistic:
    def describe(observed: float, usual: float, failed: bool) -> str:
        seen = f"curve away from the model {where}" if failed else f"follow the model {looked}"
        return f"T{baseline.subject[1:]} {seen}."

    measure, label = t_statistic(baseline, direction), f"bend {where}, in standard errors"
    return Statistic(measure, label, describe, True, None, name, "", direction.whole, True)


def a_few(names: list[str]) -> str:
    """
    >>> a_few(["a"]), a_few(["a", "b", "c"]), a_few(list("abcdef"))
    ('a', 'a, b and c', 'a, b, c and 3 more')
    """
    return listed(names, 3 if len(names) > 4 else None)


def autocorrelation(structure: Structure, baseline: Baseline, sample: Sample) -> Candidates:
    """Along each time: within the model's groups, and within each column that repeats the times."""
    found = []
    for along, places in sample.times.items():
        at, series = places[baseline.rows], {"": baseline.groups.index}
        terms = [term.variables for term in groupings(structure) if along not in term.variables]
        if terms:
            index = factorize(sample.frame, terms[0], "\0")[0][baseline.rows]
            series = {terms[0][0] if len(terms[0]) == 1 else "": index}
        if len(np.unique(at)) < len(at):
            others = list({**sample.units, **sample.factors}.items())[:MOST_SERIES]
            series |= {name: index[baseline.rows] for name, index in others if name != along}
        found += [_neighbours(baseline, along, at, *one) for one in series.items()]
    return gathered(found, UNNAMED)


def _neighbours(
    baseline: Baseline, along: str, at: Array, within: str, series: Array
) -> Statistic | str:
    """The lag-one correlation of detrended residuals, within each series.

    Rows that share a place count as one, and gaps between places are ignored.
    """
    places, direction = Runs.of(at), _line_or_bend(baseline, at)
    labels = series * len(places) + places.index
    points = Runs.of(labels)
    adjacent = np.diff(np.unique(labels) // len(places)) == 0
    if adjacent.sum() < FEWEST_PAIRS or baseline.freedom < FEWEST_PAIRS:
        return f"There are too few neighbours along {along} to correlate."
    if baseline.clusters and Runs.of(series).lie_within(baseline.clusters):
        return f"With cluster=, the intervals already allow for neighbours along {along}."
    weights = points.normalised(baseline.weights)
    absorbed = points.total(weights * baseline.columns.T) ** 2
    if len(points) - absorbed.sum() < 0.5:
        return f"The model already gives each {along} a level of its own."

    def measure(tables: Refit, shrunk: bool = True) -> Array:
        rest = direction.remove(tables.residuals) if direction else tables.residuals
        merged = points.total(rest * weights)
        products = merged[:, 1:] * merged[:, :-1] * adjacent
        classical = (merged**2).mean(axis=1)
        sandwich = np.sqrt((products**2).sum(axis=1) / adjacent.sum())
        scale = np.maximum(classical, sandwich * shrunk)
        return divide(products.sum(axis=1) / adjacent.sum(), scale * (scale > 1e-12))

    def describe(observed: float, usual: float, failed: bool) -> str:
        where = f"along {along}, within each {within}," if within else f"along {along}"
        return f"Neighbours {where} have a correlation of {short(round(observed, 2))}."

    # A gap is left between series, so that no lag reaches from one into the next.
    steps = np.cumsum(np.append(0, np.where(adjacent, 1, len(points))))[points.index]
    label = f"correlation of neighbours along {along}"
    found = Statistic(measure, label, describe, True, column=along, within=within, pattern=steps)
    return replace(found, unshrunk=partial(measure, shrunk=False))
