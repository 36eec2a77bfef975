"""A step in time, such as a law: what happened, and what would have happened without it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from plainbayes.answers.averages.asking import effect_over
from plainbayes.answers.averages.changes import Change, conditions, is_date, levels_of
from plainbayes.answers.averages.population import Population, population_of
from plainbayes.answers.averages.scenarios import Scenario
from plainbayes.answers.fitted import Fitted
from plainbayes.data.dates import as_dates
from plainbayes.data.design.coding import coded
from plainbayes.data.expressions import Scope
from plainbayes.maths.arrays import Array
from plainbayes.quantity.quantity import Quantity

MOST_NUMBERS = 4_000_000  # draws × times, for the curves


@dataclass(frozen=True)
class Step:
    """The predictor `name` makes its `change` once along `time`.

    `population` has the fitted rows, with a subgroup for each time. `after` marks its rows from
    the step on.
    """

    fit: Fitted
    name: str
    time: str
    change: Change
    population: Population
    after: Array

    def totals(self, without: bool = False) -> Array:
        """The expected total at each time, shaped (draws, times). Each keeps its fitted state."""
        every = 1 + self.fit.size * len(self.population) // MOST_NUMBERS
        values = {name: x[::every] for name, x in self.fit.values().items()}
        settings = {self.name: self.change.old} if without else {}
        return Scenario(self.fit, self.population, settings, True).averages(values, self.fit.seed)

    def effect(self, total: bool) -> Quantity:
        """That of `average_effect`, over the rows from the step on."""
        whole, after = self.population, self.after
        rows = replace(whole, frame=whole.frame[after], weight=whole.weight[after], fitted=False)
        rows = replace(rows, index=0 * whole.index[after], by=(), labels=())
        return effect_over(self.fit, rows, self.name, [self.change], total=total)


def step_of(fit: Fitted) -> Step | None:
    """The model's step, if it has just one. A time is a column of dates, or that of a series."""
    structure, keys = fit.structure, fit.structure.cells.keys
    has_data = not (structure.family.levels or structure.observations.columns.censoring)
    if structure.regression is None or not (fit.is_posterior and has_data):
        return None
    times = [term.along[0] for term in structure.regression.series]
    times += [name for name in keys if is_date(structure, name)]
    if not times or keys[time := times[0]].nunique() < 4:
        return None
    used = (x for one in structure.regression.design.predictors for x in one.expression.variables)
    found = []
    for name in dict.fromkeys([*used, *conditions(structure)]):
        levels = levels_of(structure, name) or {}
        if len(levels) == 2 and (late := _after(fit, name, time, keys)) is not None:
            found.append((name, _values(fit, name, keys), late))
    if len(found) != 1:
        return None
    ((name, values, late),) = found
    population = population_of(structure, time, total=True)
    change = Change(name, values[late][0], values[~late][0])
    after = _values(fit, name, population.frame) == change.new
    return Step(fit, name, time, change, population, after)


def _values(fit: Fitted, name: str, frame: pd.DataFrame) -> Array:
    if condition := conditions(fit.structure).get(name):
        return np.array(condition.levels, object)[coded(condition, Scope(frame, str, ""))]
    return frame[name].to_numpy(object)


def _after(fit: Fitted, name: str, time: str, frame: pd.DataFrame) -> Array | None:
    """Which rows have the later of two values, if all of those come after all the others."""
    times = as_dates(frame[time]) if is_date(fit.structure, time) else frame[time]
    values = _values(fit, name, frame)
    late = values != values[times.argmin()]
    return late if late.any() and times[late].min() > times[~late].max() else None
