"""Trend and autocorrelation along a column.

Both are scaled by the residuals' own spread, never the model's, so overdispersion is not taken for
a pattern. The larger of the classical and the sandwich variance is used, because extra variation
is seldom the same in every row.
"""

from dataclasses import dataclass

import numpy as np

from plainbayes.answers.checks.baseline import Baseline, Runs, divide
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample
from plainbayes.answers.checks.statistics import Statistic, group_terms, short
from plainbayes.data.labels import factorize
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure

UNNAMED = "Name a column to look along with along=."
FEWEST_PAIRS = 5
FEWEST_CLUSTERS = 10


@dataclass(frozen=True)
class Direction:
    """A unit vector of residuals that the model cannot follow: a line, or else a bend."""

    vector: Array
    bend: bool

    def remove(self, residuals: Array) -> tuple[Array, Array]:
        score = residuals @ self.vector
        return score, residuals - score[:, None] * self.vector


def find_direction(baseline: Baseline, sample: Sample) -> Direction | None:
    places = sample.places[baseline.rows]
    for power in (1, 2):
        whole = baseline.weights * (places - places.mean()) ** power
        left = whole - baseline.fitted(whole)
        if (length := np.linalg.norm(left)) > 1e-6 * np.linalg.norm(whole) and np.ptp(places):
            return Direction(left / length, power == 2)
    return None


def trend(baseline: Baseline, sample: Sample, direction: Direction | None) -> Statistic | str:
    """The t statistic of the residuals' slope. Rows that share a place may share their errors."""
    along = sample.along
    if along is None:
        return UNNAMED
    places = Runs.of(sample.places[baseline.rows])
    if len(places) == 1:
        return f"{along} has only one value."
    if direction is None:
        return f"The model already follows every change along {along} that could be tested."
    if baseline.freedom < 3:
        return "There are too few rows to tell a trend from noise."
    clusters = places if len(places) >= FEWEST_CLUSTERS else Runs.of(np.arange(len(places.index)))
    inflation = 1 / np.maximum(1 - clusters.total(direction.vector**2), 0.05)

    def measure(tables: Refit) -> Array:
        score, rest = direction.remove(tables.residuals)
        classical = (rest**2).sum(axis=1) / (baseline.freedom - 1)
        sandwich = clusters.total(rest * direction.vector) ** 2 @ inflation
        return score / np.sqrt(np.maximum(classical, sandwich) + 1e-6)

    def describe(observed: float, usual: float, failed: bool) -> str:
        if direction.bend:
            shape = "bend upwards" if observed > 0 else "bend downwards"
            seen = shape if failed else "show no clear bend"
            return f"The data {seen} from the model's trend along {along}."
        seen = ("rise" if observed > 0 else "fall") if failed else "show no clear trend"
        return f"Against the model, the data {seen} along {along}."

    label = f"{'bend' if direction.bend else 'slope'} along {along}, in standard errors"
    return Statistic(measure, label, describe, two_sided=True)


def autocorrelation(
    structure: Structure, baseline: Baseline, sample: Sample, direction: Direction | None
) -> Statistic | str:
    """The lag-one correlation of detrended residuals, within each of the model's groups.

    Rows that share a place count as one, and gaps between places are ignored.
    """
    along = sample.along
    if along is None:
        return UNNAMED
    places = Runs.of(sample.places[baseline.rows])
    series = baseline.groups.index
    for term in group_terms(structure):
        if along not in term.variables:
            series = factorize(sample.frame, term.variables, "\0")[0][baseline.rows]
            break
    labels = series * len(places) + places.index
    points = Runs.of(labels)
    adjacent = np.diff(np.unique(labels) // len(places)) == 0
    if adjacent.sum() < FEWEST_PAIRS or baseline.freedom < FEWEST_PAIRS:
        return f"There are too few neighbours along {along} to correlate."
    weights = points.normalised(baseline.weights)
    absorbed = points.total(weights * baseline.columns.T) ** 2
    if len(points) - absorbed.sum() < 0.5:
        return f"The model already gives each {along} a level of its own."

    def measure(tables: Refit) -> Array:
        rest = direction.remove(tables.residuals)[1] if direction else tables.residuals
        merged = points.total(rest * weights)
        products = merged[:, 1:] * merged[:, :-1] * adjacent
        classical = (merged**2).mean(axis=1)
        sandwich = np.sqrt((products**2).sum(axis=1) / adjacent.sum())
        scale = np.maximum(classical, sandwich)
        return divide(products.sum(axis=1) / adjacent.sum(), scale * (scale > 1e-12))

    def describe(observed: float, usual: float, failed: bool) -> str:
        return f"Neighbours along {along} have a correlation of {short(round(observed, 2))}."

    return Statistic(measure, f"correlation of neighbours along {along}", describe, two_sided=True)
