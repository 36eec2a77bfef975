"""Averaged predictions along an axis, and the data moved onto the same basis.

Along a predictor, every row is set to each value in turn, as `fit.average(at=)` does. The data are
then partial residuals: each row stands off the curve as it stands off its own fitted mean. Along
any other column nothing can be set, so each place has the rows that lie there, and the raw data.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.answers.averages.population import Population
from plainbayes.answers.averages.scenarios import Scenario
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.row_sums import weighted_means
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.special import quiet
from plainbayes.modelling.structure import Structure

MOST_ROWS = 30_000  # that are predicted for one picture, over all its places
BATCH_ROWS = 2500
OUTCOMES = 20_000  # simulated at each place, which puts a band's edge within 0.02 sd


@dataclass(frozen=True)
class Curve:
    """`means` is shaped (draws, places). `examples` gives some of the rows at a place."""

    x: Array
    means: Array
    examples: Callable[[int], pd.DataFrame]


@dataclass(frozen=True)
class Predictions:
    """The draws behind a picture. The data keep the effects of the groupings in `unadjusted`."""

    fit: Fitted
    values: Values
    unadjusted: Sequence[str] = ()

    def thinned(self, population: Population, settings: Mapping[str, Any], most: int) -> Population:
        """Without the columns that are set, and in few rows that keep its average there."""
        population = population.merged(settings)
        if len(population.frame) <= most:
            return population
        frame = Scenario(self.fit, population, settings).coded()[0]
        return population.thinned(most, self._means(frame, 5))

    def setting(
        self, population: Population, held: Mapping[str, Any], along: pd.Series, x: Array
    ) -> Curve:
        """The average of some rows, with a column set to each value of `along`."""
        name = str(along.name)
        count, means = len(population.frame), []
        for places in np.array_split(
            np.arange(len(x)), min(len(x), 1 + len(x) * count // BATCH_ROWS)
        ):
            index = np.arange(len(places)).repeat(count)
            frame = population.frame.iloc[np.tile(np.arange(count), len(places))]
            stacked = replace(
                population,
                frame=frame.assign(**{name: along.array[places[index]]}).reset_index(drop=True),
                weight=np.tile(population.weight, len(places)),
                index=index,
                labels=tuple(map(str, places)),
            )
            means.append(Scenario(self.fit, stacked, held).averages(self.values, self.fit.seed))
        some = population.thinned(40).frame.assign(**held)
        return Curve(x, np.hstack(means), lambda place: some.assign(**{name: along.iloc[place]}))

    def as_seen(self, frame: pd.DataFrame, x: Array, bins: Sequence[Array]) -> Curve:
        """The average of the rows in each bin."""
        structure, rng = self.fit.structure, np.random.default_rng(0)
        population = own_rows(structure, frame, bins).merged(()).thinned(MOST_ROWS)
        rows = structure.rows(population.frame)
        values = rows.with_new_groups(self.values, structure.stream(self.fit.seed, 6))
        weight = population.weight / population.totals[population.index]
        means = weighted_means(rows, values, weight, population.index)
        centres = np.array([x[part].mean() for part in bins])
        return Curve(centres, means, lambda place: frame.iloc[rng.permutation(bins[place])[:200]])

    def adjusted(
        self, curve: Curve, frame: pd.DataFrame, x: Array, y: Array, weight: Array, index: Array
    ) -> Array:
        """For the sets of rows in `index`, at `x`, their average `y` on the basis of the curve."""
        draws = int(np.clip(2e6 // len(frame), 20, 400))
        fitted = np.bincount(index, weight * self._means(frame, draws)) / np.bincount(index, weight)
        target = np.interp(x, curve.x, curve.means[:draws].mean(axis=0))
        return _moved(y, fitted, target, self.fit.structure.family.mean_range)

    @quiet
    def outcomes(self, curve: Curve, levels: Array, sizes: Array | None, adjust: bool) -> Array:
        """Quantiles of a new outcome at each place, for one trial or one unit of exposure."""
        structure, examples = self.fit.structure, [curve.examples(k) for k in range(len(curve.x))]
        index = np.arange(len(examples)).repeat([len(one) for one in examples])
        frame = pd.concat(examples, ignore_index=True)
        rows = structure.rows(frame)
        rows = rows if sizes is None else replace(rows, size=sizes[index])
        values = rows.with_new_groups(self.values, structure.stream(self.fit.seed, 6), True)
        fitted, target = self._means(frame, 400), curve.means[:400].mean(axis=0)
        found = []
        for place in range(len(examples)):
            some = np.flatnonzero(index == place)
            draws = max(OUTCOMES // len(some), 500)
            outcome = rows.outcome({name: x[:draws] for name, x in values.items()}, some)
            # Every place gets the same random numbers, so that noise does not ripple the band.
            rng = structure.stream(self.fit.seed, 6, 1)
            y = outcome.sample(-(-draws // len(curve.means)), rng)
            y = y / rows.size[some] if structure.family.size.scales else y
            if adjust:
                y = _moved(y, fitted[some], target[place], structure.family.mean_range)
            found.append(np.quantile(y, levels, method="inverted_cdf"))
        return np.transpose(found)

    def _means(self, frame: pd.DataFrame, draws: int) -> Array:
        structure = self.fit.structure
        rows = structure.rows(frame.drop(columns=list(self.unadjusted), errors="ignore"))
        values = {name: x[:draws] for name, x in self.values.items()}
        return rows.mean(rows.with_new_groups(values, structure.stream(self.fit.seed, 6))).mean(0)


def own_rows(structure: Structure, frame: pd.DataFrame, bins: Sequence[Array]) -> Population:
    """A subgroup for each bin of rows. Their groups are themselves, and stand for no others."""
    rows = frame.iloc[np.concatenate(bins)]
    weight = structure.response.sizes(rows) if structure.family.size.scales else np.ones(len(rows))
    index = np.arange(len(bins)).repeat([len(part) for part in bins])
    columns = structure.observations.columns
    needed = columns.keys if structure.family.is_proportional else (*columns.keys, columns.size)
    keys = [name for name in dict.fromkeys(needed) if name in rows]
    return Population(rows[keys], weight, index, (), tuple(map(str, range(len(bins)))), False, ())


@quiet
def _moved(y: Array, fitted: Array, target: Array, bounds: Bounds) -> Array:
    """Off `target` as y is off `fitted`: by a difference, a ratio or an odds ratio."""
    if not np.isfinite(bounds.lower):
        return y + target - fitted
    ratio = np.maximum(target, 0) / fitted
    if not np.isfinite(bounds.upper):
        return np.where(y > 0, y * ratio, y)
    odds = ratio * (1 - fitted) / (1 - target)
    return np.where((y > 0) & (y < 1), y * odds / (1 - y + y * odds), y)


def bin_rows(x: Array, most: int) -> list[Array]:
    """Rows by their distinct values of x, or if there are more than `most`, in equal bins."""
    distinct = np.unique(x)
    if len(distinct) > most:
        distinct = np.unique(np.quantile(x, np.arange(most) / most, method="inverted_cdf"))
    order = np.argsort(x, kind="stable")
    return np.split(order, np.searchsorted(x[order], distinct[1:]))
