"""What the model expects of each row, and the directions in which its fit can move.

A plain posterior predictive p-value uses the data twice, so it is rarely small. Here the data and
each replicate are refitted alike, by one Newton step, before anything is measured on them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.answers.checks.sample import Sample, against_population
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Family, Values
from plainbayes.modelling.structures.base import Structure, of_groups
from plainbayes.modelling.structures.pooled import Pooled
from plainbayes.modelling.structures.regression import Regression

# NumPy's hypergeometric sampler stops here.
MOST_TRIALS = 1e9


@dataclass(frozen=True)
class Expected:
    """A family's arguments for each draw and row. They broadcast together."""

    family: Family
    location: Array
    size: Array
    others: Values

    @cached_property
    def distribution(self) -> Distribution:
        return self.family.outcome(self.location, self.size, self.others)

    @cached_property
    def mean(self) -> Array:
        return self.location * self.size if self.family.counts else self.location

    @cached_property
    def sd(self) -> Array:
        return self.distribution.sd()

    def pick(self, choose: Callable[[Array], Array]) -> "Expected":
        others = {name: choose(value) for name, value in self.others.items()}
        return Expected(self.family, choose(self.location), choose(self.size), others)

    def take(self, rows: Array) -> "Expected":
        return self.pick(lambda value: value if value.shape[-1] == 1 else value[..., rows])


@dataclass(frozen=True)
class Runs:
    """Rows gathered by a label. Arrays have the rows along their last axis."""

    index: Array
    order: Array | slice
    starts: Array

    @classmethod
    def of(cls, labels: Array) -> "Runs":
        _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
        order = slice(None) if (np.diff(index) >= 0).all() else np.argsort(index, kind="stable")
        return cls(index, order, np.cumsum(counts) - counts)

    def __len__(self) -> int:
        return len(self.starts)

    def total(self, values: Array) -> Array:
        values = values[..., self.order]
        if len(self) == len(self.index):
            return values
        return np.add.reduceat(values, self.starts, axis=-1)

    def spread(self, totals: Array) -> Array:
        """Each row's own total."""
        return of_groups(totals, self.index)


@dataclass(frozen=True)
class Baseline:
    """The rows that carry information, sorted so that the user's order does not matter.

    `rows` are their positions in the sample. `weights` is how far each residual moves with the
    linear predictor. The fit can move along `levels` within each of `groups`, or along the
    orthonormal `columns`. If `given` is set, the groups' totals are sufficient, and replicates
    keep them. `fitted_spread` names the parameter, if any, that follows the data's spread.
    """

    family: Family
    rows: Array
    outcome: Array
    size: Array
    expect: Callable[[Values], Expected]
    given: Expected | None
    groups: Runs
    weights: Array
    levels: Array
    columns: Array
    fitted_spread: str | None
    spreads: Runs

    def fitted(self, residuals: Array) -> Array:
        """The part of the residuals that a refit would remove."""
        if self.columns.size:
            return (residuals @ self.columns) @ self.columns.T
        return self.levels * self.groups.spread(self.groups.total(residuals * self.levels))

    @cached_property
    def leverage(self) -> Array:
        return self.levels**2 + (self.columns**2).sum(axis=1)

    @cached_property
    def freedom(self) -> int:
        return round(len(self.rows) - self.leverage.sum())

    @cached_property
    def single_trials(self) -> bool:
        return self.family.size == "trials" and bool((self.size == 1).all())


def make_baseline(structure: Structure, sample: Sample, values: Values) -> Baseline:
    """`values` are a few posterior draws, which fix the weights."""
    expect, groups, location_key = _expectation(structure, sample)
    first = expect(values)
    family, size = first.family, first.size.mean(axis=0)
    outcome = sample.frame[structure.observations.columns.outcome].to_numpy(float)
    free = location_key not in structure.priors or not structure.priors[location_key].prior.fixed
    free_levels = free and not isinstance(structure, Regression)
    totals, sizes = (np.bincount(groups, column)[groups] for column in (outcome, size))
    bounded = np.isfinite(family.range.upper)
    given = None
    if free_levels and family.reduction == "sums" and not (bounded and sizes.max() >= MOST_TRIALS):
        first = given = Expected(family, divide(totals, sizes)[None], first.size, {})
    weights = 1 / size
    if family.counts:
        weights = divide(size * structure.link.slope(first.location), first.sd).mean(axis=0)
    design = _design(structure, sample)
    keys = (outcome, design.sum(axis=1), size, sample.units, sample.places, groups)
    rows = np.lexsort(keys)
    rows = rows[(weights[rows] > 0) & sample.checked[rows]]
    runs, weights = Runs.of(groups[rows]), weights[rows]
    spread = next((name for name in family.others if not _fixed(structure, name)), None)
    return Baseline(
        family,
        rows,
        outcome[rows],
        size[rows],
        lambda values: expect(values).take(rows),
        given and given.take(rows),
        runs,
        weights,
        free_levels * weights / np.sqrt(runs.spread(runs.total(weights**2))),
        _orthonormal(design[rows] * weights[:, None]),
        "population_sd" if against_population(structure) and not family.counts else spread,
        runs if structure.members > 1 else Runs.of(np.zeros(len(rows))),
    )


def divide(above: Array, below: Array) -> Array:
    """0 where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.inf)


def _fixed(structure: Structure, name: str) -> bool:
    return structure.priors[name].prior.fixed


def _expectation(
    structure: Structure, sample: Sample
) -> tuple[Callable[[Values], Expected], Array, str]:
    """The rows' arguments from draws; each row's group; and the prior that holds its level."""
    rows, family = structure.rows(sample.frame), structure.family
    size = rows.size[None]

    def given_groups(values: Values) -> Expected:
        others = {name: of_groups(values[name], rows.groups) for name in family.others}
        return Expected(family, np.maximum(rows.location(values), family.range.lower), size, others)

    if not (isinstance(structure, Pooled) and against_population(structure)):
        return given_groups, rows.groups, family.location
    marginal = structure.population.marginal

    def given_population(values: Values) -> Expected:
        wide = size if family.counts else np.hypot(size, values["population_sd"] / values["sigma"])
        others = {name: values[name] for name in marginal.others}
        return Expected(marginal, values["population_mean"], wide, others)

    return given_population, np.zeros(len(rows), int), "population_mean"


def _design(structure: Structure, sample: Sample) -> Array:
    """The columns of the free coefficients."""
    frame = sample.frame
    if not isinstance(structure, Regression):
        return np.empty((len(frame), 0))
    fixed = structure.design.matrices(frame, lambda position: f"row {frame.index[position]}").fixed
    return (fixed @ structure.unmixing)[:, [not one.prior.fixed for one in structure.coefficients]]


def _orthonormal(columns: Array) -> Array:
    """A basis of the columns' span. A sample of rows may miss a rare level, so rank can be lost."""
    if not columns.size:
        return columns
    scaled = divide(columns, np.linalg.norm(columns, axis=0))
    basis, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
    return basis[:, lengths > 1e-12]
