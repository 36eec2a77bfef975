"""What a picture of an effect holds: its curves, its points, and what must be said of them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.answers.averages.population import Population, population_of
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.survival import limits_of
from plainbayes.data.labels import label
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE
from plainbayes.output.plots.curves import MOST_ROWS, Curve, Predictions, bin_rows, own_rows
from plainbayes.output.plots.places import Places
from plainbayes.output.plots.series import Series, predictors, series_of

MOST_POINTS = 3000
MOST_LEVELS = 40
MOST_BINS = 10
MOST_TICKS = 500
CURVE_POINTS = 50
SERIES_POINTS = 600


class Scene:
    """Heights are for one trial, one unit of exposure or one measurement.

    `at` holds columns at one value. For those of the axis and of `by`, it has the values to show.
    A fit that is viewed by a share has `seen`, which gives that share among some rows. It may be
    one of `among` scenes, which divide a picture's work between them.
    """

    def __init__(
        self,
        fit: Fitted,
        where: Places,
        by: str | None,
        at: Mapping[str, list[Any]],
        seen: Callable[[pd.DataFrame], float] | None = None,
        among: int = 1,
    ) -> None:
        structure, keys = fit.structure, fit.structure.observations.columns.keys
        self.fit, self.where, self.by = fit, where, by
        self.seen, self.most_rows = seen, MOST_ROWS // (among * (4 if seen else 1))
        self.along = where.columns[0] if where.columns else ""
        self.sets = self.along in predictors(structure)
        self.held = {x: values[0] for x, values in at.items() if x not in (self.along, by)}
        for name in self.held:
            if len(at[name]) > 1:
                raise InputError(f"at: {name} has several values. Give one, or draw by={name!r}.")
            if not self.sets:
                raise InputError(
                    f"Along {self.along}, each group has its own rows, so at= cannot hold {name}. "
                    f"Use along={name!r}, by={self.along!r}."
                )
        self.lowest, scales = structure.family.mean_range.lower, structure.family.size.scales
        self.size = structure.response.sizes(where.frame)
        self.weight = self.size if scales else np.ones(len(self.size))
        self.past = np.arange(len(where.x)) < where.observed
        self.shown, self.range = self.weight > 0, None
        self._notes: list[str] = []
        self._populations: dict[frozenset[str], Population] = {}
        if empty := (~self.shown).sum():
            self._notes.append(f"{empty:,} rows with no {structure.family.size.name} are left out.")
        if self.along in at:
            self.range = x = where.locate(at[self.along])
            if not where.levels and not np.ptp(x):
                raise InputError(f"at: the picture runs along {self.along}. Give its two ends.")
            inside = (x.min() <= where.x) & (where.x <= x.max())
            self.shown &= np.isin(where.x, x) if where.levels else inside
        elif len(where.levels) > MOST_LEVELS:
            self.shown &= (where.x < MOST_LEVELS) | ~self.past
            self._notes.append(f"The first {MOST_LEVELS} of {len(where.levels):,} groups.")
        if where.levels:
            self.where = where.keeping(self.shown)
        series, notes = series_of(structure, by, at.get(by or ""))
        self._notes += notes
        self.series = [Series(x.name, x.held, x.rows[self.shown[x.rows]], x.exact) for x in series]
        if not self.sets or by in structure.groupings:
            self.series = [one for one in self.series if len(one.rows)]
        if not self.series:
            raise InputError("No rows are left to draw. Widen at=, or use plot('posterior').")
        self.averaged = [x for x in keys if x not in (*where.columns, by, *self.held)]
        self.predictions = Predictions(fit, self._values(), self._unadjusted())

    def _values(self) -> dict[str, Array]:
        """Fewer draws where each has many rows or variables to work through."""
        fit, variables = self.fit, sum(map(len, self.fit.posterior.variables))
        rows = min(len(fit.structure.cells) * CURVE_POINTS, MOST_ROWS) if self.averaged else 1
        draws = min(max(3e7 / rows, 1000), max(2e7 / variables, 200), fit.size)
        return fit.values(int(draws))

    def _unadjusted(self) -> list[str]:
        """Groupings across which the axis is balanced, or within which it is fixed."""
        x, found = pd.Series(self.where.x[self.past]), []
        for name in {*self.averaged} & {*self.fit.structure.groupings}:
            between = (
                x.groupby(self.where.frame[name].to_numpy()[self.past]).transform("mean").var()
            )
            if not 0.01 * x.var() < between < 0.99 * x.var():
                found.append(name)
        return found

    @cached_property
    def adjusted_for(self) -> list[str]:
        """The columns whose part in the data is taken out."""
        names = [*self.averaged, *self.held, *([] if self.series[0].exact else [str(self.by)])]
        return [name for name in names if self.sets and name not in self.predictions.unadjusted]

    @cached_property
    def limits(self) -> Array | None:
        """The least and the most that each row's outcome is, if some are only limits."""
        structure, censoring = self.fit.structure, self.fit.structure.request.censoring
        if self.seen or not (censoring and censoring.is_censored):
            return None
        return limits_of(structure, self.where.frame[self.past])[:, :2]

    @cached_property
    def is_binned(self) -> bool:
        """Whether single rows hold too few trials or events to show anything."""
        family, outcome = self.fit.structure.family, self.fit.structure.response.outcome
        if self.seen or self.limits is not None:
            return bool(self.seen)
        if family.size.caps and np.median(self.size) < (10 if self.adjusted_for else 2):
            return bool(self.adjusted_for or self.size.max() == 1)
        return (
            family.support.whole and len(self.size) > 200 and self.where.frame[outcome].mean() < 1
        )

    @cached_property
    def _has_few_places(self) -> bool:
        """Levels, or a few values such as doses, which are never merged into one point."""
        return bool(self.where.levels) or len(np.unique(self.where.x[self.past])) <= MOST_BINS

    @property
    def rug(self) -> Array:
        """Where the rows lie, if bins hide it: a curve's far end may rest on one row."""
        x = self.where.x[self.shown & self.past]
        if not (self.is_binned and len(x)) or self._has_few_places:
            return np.empty(0)
        return np.unique(np.quantile(x, np.linspace(0, 1, MOST_TICKS), method="inverted_cdf"))

    @property
    def is_wild(self) -> bool:
        """Whether a few draws of a positive mean would flatten the rest, as a vague prior's do."""
        means = np.hstack([curve.means for curve in self.curves])
        middle, high = np.quantile(means, [0.5, 0.99], method="nearest")
        is_open = self.fit.structure.family.mean_range == POSITIVE
        return bool(is_open and means.min() > 0 and high > 100 * middle)

    def is_apart(self, curve: Curve) -> bool:
        return bool(self.where.levels) or len(curve.x) < 3

    @cached_property
    def curves(self) -> list[Curve]:
        return [self._curve(one, self.most_rows // len(self.series)) for one in self.series]

    @cached_property
    def overall(self) -> Curve:
        """The average over all the lines."""
        return self._curve(Series("", {}, np.flatnonzero(self.shown & self.past)), self.most_rows)

    def _curve(self, one: Series, most: int) -> Curve:
        structure, where, x = self.fit.structure, self.where, self.where.x[one.rows]
        if not self.sets:
            bins = bin_rows(x, MOST_LEVELS if where.levels or len(x) <= 200 else 25)
            return self.predictions.as_seen(where.frame, where.x, [one.rows[part] for part in bins])
        is_group = bool({*one.held} & {*structure.groupings})
        own = one.held and one.exact and len(x) and self.range is None
        if where.levels:
            span = x if is_group else where.x[self.shown]
        elif own and np.ptp(x):
            span = np.r_[x, where.x[~self.past]]
        else:
            span = where.x[self.shown] if self.range is None else self.range
        terms = [term for term in structure.terms if self.along in term.along]
        in_time = any(term.is_cyclic or term.coded.index is not None for term in terms)
        grid, values = where.grid(span, CURVE_POINTS * (1 + bool(terms)), SERIES_POINTS * in_time)
        held, columns = {**self.held, **one.held}, frozenset(one.held)
        middle, most = {**held, self.along: values.iloc[len(grid) // 2]}, most // len(grid)
        if is_group:
            rows = own_rows(structure, where.frame, [one.rows])
            return self.predictions.setting(
                self.predictions.thinned(rows, middle, max(most, 20)), held, values, grid
            )
        if columns not in self._populations:  # lines that are compared share their rows
            self._populations[columns] = self.predictions.thinned(
                population_of(structure), middle, max(most, 60)
            )
        return self.predictions.setting(self._populations[columns], held, values, grid)

    def points(self, one: Series, curve: Curve) -> tuple[Array, Array, Array]:
        """The rows of a series or a sample of them, or the averages of its bins.

        Each has its place, and the least and the most that it is: the same, unless it is censored.
        """
        if self.is_binned:
            each = 30 if self.seen else 15
            count = int(np.clip(len(one.rows) // each, 3, MOST_BINS))
            count = MOST_LEVELS if self._has_few_places else count
            bins = bin_rows(self.where.x[one.rows], count)
            rows = one.rows[np.concatenate(bins)]
            index = np.arange(len(bins)).repeat([len(part) for part in bins])
        else:
            most = MOST_POINTS * len(one.rows) // max(sum(len(x.rows) for x in self.series), 1)
            rows = np.sort(np.random.default_rng(0).permutation(one.rows)[: most or 1])
            index = np.arange(len(rows))
        frame, weight = self.where.frame.iloc[rows], self.weight[rows]
        total, outcome = np.bincount(index, weight), frame[self.fit.structure.response.outcome]
        x = self.where.x[rows]
        x = np.bincount(index, weight * x) / total if self.is_binned else x
        if self.seen:
            y = np.array([[self.seen(part) for _, part in frame.groupby(index)]])
        elif self.limits is not None:
            y = self.limits[rows].T / total
        else:
            y = np.bincount(index, outcome.to_numpy(float))[None] / total
        y = self.predictions.adjusted(curve, frame, x, y, weight, index) if self.adjusted_for else y
        return x, y[0], y[-1]

    @cached_property
    def _sizes_follow(self) -> bool:
        """Whether the rows are a short series, so that the size between two of them has a sense."""
        return len(np.unique(self.where.x)) == len(self.where.x) <= MOST_LEVELS

    def outcomes(self, curve: Curve, levels: Array) -> Array:
        sizes, order = None, np.argsort(self.where.x)
        if self.sets:
            sizes = np.full(len(curve.x), np.median(self.size[self.size > 0]))
            if self.along == self.fit.structure.response.size and not self.where.levels:
                sizes = curve.x
            elif self._sizes_follow:
                order = order[self.size[order] > 0]
                sizes = np.interp(curve.x, self.where.x[order], self.size[order])
            sizes = np.round(sizes) if self.fit.structure.family.size.caps else sizes
        return self.predictions.outcomes(curve, levels, sizes, bool(self.adjusted_for))

    def forecast(self, levels: Array) -> tuple[Array, Array] | None:
        """The new rows' places, and the quantiles of their outcomes."""
        if not len(rows := np.flatnonzero(self.shown & ~self.past)):
            return None
        x = self.where.x[rows]
        bins = list(np.arange(len(x))[:, None]) if len(x) <= 200 else bin_rows(x, 25)
        curve = self.predictions.as_seen(self.where.frame.iloc[rows].dropna(axis=1), x, bins)
        if self.is_binned:
            return curve.x, np.quantile(curve.means, levels, axis=0)
        return curve.x, self.predictions.outcomes(curve, levels, None, False)

    def notes(self, data: bool, outcomes: bool, tail: float) -> list[str]:
        structure, basis, notes = self.fit.structure, [], list(self._notes)
        if self.averaged:
            within = " in each group's rows" if self.by in structure.groupings else ""
            within = within if self.sets else " in the rows at each place"
            basis.append(f"averaged over {_listed(self.averaged)}{within}")
        if self.held:
            basis.append("at " + ", ".join(f"{x} = {label(v)}" for x, v in self.held.items()))
        if data and self.adjusted_for:
            nearest = "" if self.series[0].exact else ", each to its nearest line"
            notes.insert(0, f"The data are adjusted for {_listed(self.adjusted_for)}{nearest}.")
        if text := ", ".join(basis):
            notes.insert(0, f"{text[0].upper()}{text[1:]}.")
        if data and self.is_binned and not self.where.levels:
            what = "share in" if self.seen else "average of"
            rows = "the rows at that value" if self._has_few_places else "a bin of rows"
            ticks = " Ticks show where the rows lie." if len(self.rug) else ""
            notes.append(f"Each point is the {what} {rows}.{ticks}")
        elif data and not self.is_binned and self.where.observed > MOST_POINTS:
            notes.append(f"Points: {MOST_POINTS:,} of {structure.observations.count:,} rows.")
        if (censoring := structure.request.censoring) and not self.seen:
            kinds = {"censoring": censoring.is_censored}
            kinds["truncation"] = censoring.truncated != (None, None)
            how = " or ".join(kind for kind, applies in kinds.items() if applies)
            notes.append(f"The mean is as it would be with no {how}.")
        if outcomes and self.sets and np.ptp(self.size) and not self._sizes_follow:
            notes.append(f"A new outcome is for the median {structure.response.size}.")
        if self.adjusted_for and not self.past.all():
            notes.append("Forecasts are not adjusted.")
        if any((one.means < self.lowest).mean(axis=0).max() > tail for one in self.curves):
            notes.append("The straight line may fall below 0, where the mean cannot: it is cut.")
        top, regression = structure.family.first.range.upper, structure.regression
        can_pass = regression and regression.link.range.upper > top
        if can_pass and any((one.means >= top).mean(axis=0).max() > tail for one in self.curves):
            notes.append("The log link may rise above 1, where a probability cannot: it is cut.")
        return notes


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else "the other predictors"
