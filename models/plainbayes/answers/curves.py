"""Curves and series, taken apart from the rest of the formula."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.answers.averages.population import Population
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.row_sums import weighted_means
from plainbayes.data.cells import Cells
from plainbayes.data.dates import as_dates, holds_dates
from plainbayes.data.design.coding import Predictor
from plainbayes.data.labels import factorize, label
from plainbayes.data.validation import row_namer
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.terms.base import Term, combine
from plainbayes.quantity.quantity import Quantity

SHARES = [0.1, 0.3, 0.5, 0.7, 0.9]  # of the rows, at which a curve is compared
MOST_PLACES = 400  # among which a curve's highest and lowest are sought


@dataclass(frozen=True)
class Profile:
    """The sum of some `terms` and their lines along one column, on the link's scale.

    `held` sets the column of `by`. The terms' other columns stay at their medians.
    """

    fit: Fitted
    regression: Regression
    terms: tuple[Term, ...]
    column: str
    held: Mapping[str, Any]

    def quantiles(self, shares: Array | list[float], column: str = "") -> pd.Series:
        """Values of a column, among the rows of the held groups."""
        cells, column = self.fit.structure.cells, column or self.column
        own = np.flatnonzero((cells.keys[[*self.held]] == [*self.held.values()]).all(axis=1))
        return cells.keys[column].iloc[_quantile_cells(cells, column, shares, own)]

    def heights(self, places: pd.Series, values: Values) -> Array:
        """Shaped (draws, places)."""
        regression, design = self.regression, self.regression.design
        along = {name for term in self.terms for name in term.along}
        settings = {name: self.quantiles([0.5], name).iloc[0] for name in along}
        settings |= {**self.held, self.column: places.array}
        frame = self.fit.structure.cells.keys.iloc[[0] * len(places)].assign(**settings)
        linear = regression.code(frame, row_namer(frame))
        predictors = [[design.predictors[k] for k, _ in one.parts] for one in design.columns]
        is_line = [
            not any(term.is_cyclic for term in self.terms)
            and all({*x.expression.variables} <= {*settings} and not x.is_condition for x in one)
            for one in predictors
        ]
        lines = replace(linear.coded[0], columns=linear.coded[0].columns * is_line)
        linear = replace(linear, offset=0 * linear.offset, coded=[lines, *linear.coded[1:]])
        return linear.only(lambda term: term in (regression.fixed, *self.terms)).predictor(values)

    @cached_property
    def landmarks(self) -> dict[str, Any]:
        """The column's "first" and "last" values, and where the curve is "lowest" and "highest"."""
        places = self.quantiles(np.linspace(0, 1, MOST_PLACES)).drop_duplicates()
        means = {name: x.mean(axis=0, keepdims=True) for name, x in self.fit.values().items()}
        heights = self.heights(places, means)[0]
        found = {"first": 0, "last": -1, "lowest": heights.argmin(), "highest": heights.argmax()}
        return {name: places.iloc[k] for name, k in found.items()}

    @property
    def is_clear(self) -> bool:
        """Whether the highest is above the lowest, by a margin that allows for their choice."""
        places = pd.Series([self.landmarks["lowest"], self.landmarks["highest"]])
        return bool((np.diff(self.heights(places, self.fit.values())) > 0).mean() > 0.99)


def _quantile_cells(cells: Cells, column: str, shares: Array | list[float], among: Array) -> Array:
    """The positions of the cells at which a column passes each share of the rows `among` them."""
    values = cells.keys[column].iloc[among]
    order = among[(as_dates(values) if holds_dates(values) else values).argsort().to_numpy()]
    below = np.cumsum(cells.count[order])
    return order[np.searchsorted(below, np.multiply(shares, below[-1]))]


def profiles(fit: Fitted, regression: Regression) -> Iterator[Profile]:
    """One for each cycle, and for each column that has other smooths; within that, each group."""
    found: dict[tuple[str, bool], list[Term]] = {}
    for term in regression.curves:
        for column in term.along:
            found.setdefault((column, term.is_cyclic), []).append(term)
    for (column, cyclic), terms in found.items():
        for together in [[term] for term in terms] if cyclic else [terms]:
            by = list(dict.fromkeys(term.by for term in together if term.by))
            keys = fit.structure.cells.keys
            firsts = np.unique(factorize(keys, by, ":")[0], return_index=True)[1] if by else [0]
            for row in firsts:
                held = {name: keys[name].iloc[row] for name in by}
                yield Profile(fit, regression, tuple(together), column, held)


def curve_effects(fit: Fitted, regression: Regression) -> Iterator[Quantity]:
    """A smooth at some values against a low one; a cycle at its peak against its trough."""
    for one in profiles(fit, regression):
        term, places = one.terms[0], one.quantiles(SHARES).drop_duplicates()
        if term.is_cyclic:
            places = pd.Series([one.landmarks["lowest"], one.landmarks["highest"]])
        heights, (old, *others) = one.heights(places, fit.values()), map(term.describe, places)
        prefix = regression.fixed.prefix
        where = "".join(f", {name}={label(x)}" for name, x in one.held.items())
        if others:
            names = [f"{prefix}{one.column}={new} vs {old}{where}" for new in others]
            yield Quantity(names, Draws(heights[:, 1:] - heights[:, :1]))


def is_basis(predictor: Predictor) -> bool:
    """Whether it is a polynomial or a spline, whose coefficients mean little one by one."""
    return predictor.width > 1 and not predictor.levels


def basis_effects(fit: Fitted, regression: Regression) -> Iterator[Quantity]:
    """A polynomial or a spline at some values against a low one."""
    design, fixed, cells = regression.design, regression.fixed, fit.structure.cells
    for position, predictor in enumerate(design.predictors):
        own = [k for k, one in enumerate(design.columns) if [p for p, _ in one.parts] == [position]]
        if not (is_basis(predictor) and own):
            continue
        name, coefficients = predictor.expression.variables[0], [fixed.names[k] for k in own]
        chosen = _quantile_cells(cells, name, SHARES, np.arange(len(cells)))
        low, *others = chosen[~cells.keys[name].iloc[chosen].duplicated().to_numpy()]
        for cell in others:
            ends = [cells.keys[name].iloc[k] for k in (cell, low)]
            new, old = (f"{x:.4g}" if isinstance(x, float) else label(x) for x in ends)
            weights = fixed.coded.columns[cell, own] - fixed.coded.columns[low, own]
            if weights.any():
                yield _combined(fit, f"{fixed.prefix}{name}={new} vs {old}", coefficients, weights)


def _combined(fit: Fitted, name: str, coefficients: list[str], weights: Array) -> Quantity:
    def function(values: Values) -> Array:
        return combine(weights, [values[one] for one in coefficients])

    linear = fit.posterior.linear
    return Quantity([name], linear(function, 0.0) if linear else Draws(function(fit.values())))


def averages_along(
    fit: Fitted,
    regression: Regression,
    term: Term,
    population: Population,
    places: list[Any],
    held: Mapping[str, Any],
) -> Quantity:
    """The average with one term alone moved to each of some values of its column.

    So a season is compared within a year, and a walk's first and last levels within a season.
    """
    structure, name, found = fit.structure, regression.argument.name, []
    population = population.thinned(int(population.most_rows))
    frame, weight = population.frame.assign(**held), population.weight / population.weight.sum()
    rows, k = structure.rows(frame), regression.terms.index(term)
    of = None if regression is structure.regression else regression.argument
    for place in places:
        coded = [*rows.linear[name].coded]
        coded[k] = regression.code(frame.assign(**{term.along[0]: place}), str).coded[k]
        moved = replace(rows, linear={**rows.linear, name: replace(rows.linear[name], coded=coded)})
        values = moved.with_new_groups(fit.values(), structure.stream(fit.seed, 11))
        found.append(weighted_means(moved, values, weight, population.index, of))
    return Quantity([str(k) for k in range(len(places))], Draws(np.hstack(found)))
