"""What the model expects of each row, and the directions in which its fit can move.

A plain posterior predictive p-value uses the data twice, so it is rarely small. Here the data and
each replicate are refitted alike, by one Newton step, before anything is measured on them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.answers.checks.sample import Sample, against_population
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.rows import Rows
from plainbayes.modelling.strata import of_strata
from plainbayes.modelling.structure import Structure

# NumPy's hypergeometric sampler stops here.
MOST_TRIALS = 1e9


@dataclass(frozen=True)
class Expected:
    """A family's arguments for each draw and row. They broadcast together."""

    family: Family
    size: Array
    arguments: Sequence[Array]

    @cached_property
    def distribution(self) -> Distribution:
        return self.family.distribution(self.size, *self.arguments)

    @cached_property
    def mean(self) -> Array:
        mean = self.family.mean(*self.arguments)
        return mean * self.size if self.family.size.scales else mean

    @cached_property
    def sd(self) -> Array:
        return self.distribution.sd()

    def pick(self, choose: Callable[[Array], Array]) -> "Expected":
        return Expected(self.family, choose(self.size), [*map(choose, self.arguments)])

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
        return of_strata(totals, self.index)

    def normalised(self, weights: Array) -> Array:
        """Scaled to a length of 1 within each run."""
        return weights / np.sqrt(self.spread(self.total(weights**2)))


@dataclass(frozen=True)
class Baseline:
    """The rows that carry information, sorted so that the user's order does not matter.

    `rows` are their positions in the sample. `weights` is how far each residual moves with the
    linear predictor. The fit can move along `levels` within each of `groups`, or along the
    orthonormal `columns`. If `given` is set, the groups' totals are sufficient, and replicates
    keep them. `fitted_spread` names the parameter, if any, that follows the data's spread, and
    `rescaled` says that residuals are put in units of their own spread within each of `spreads`.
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
    rescaled: bool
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
        return self.family.size.caps and bool((self.size == 1).all())


def make_baseline(structure: Structure, sample: Sample, values: Values) -> Baseline:
    """`values` are a few posterior draws, which fix the weights."""
    rows = structure.rows(sample.frame)
    expect, groups = _expectation(structure, rows)
    first = expect(values)
    family, size = first.family, first.size.mean(axis=0)
    outcome = sample.frame[structure.response.outcome].to_numpy(float)
    free_levels = not structure.regression and not _is_fixed(structure, family.first.name)
    totals, sizes = (np.bincount(groups, column)[groups] for column in (outcome, size))
    bounded = family.size.caps
    given = None
    if free_levels and family.reduction == "sums" and not (bounded and sizes.max() >= MOST_TRIALS):
        first = given = Expected(family, first.size, [divide(totals, sizes)[None]])
    weights, design = _weights(structure, first) + np.zeros(len(size)), _design(structure, rows)
    keys = (outcome, design.sum(axis=1), size, sample.units, sample.places, groups)
    order = np.lexsort(keys)
    order = order[(weights[order] > 0) & sample.checked[order]]
    runs, weights = Runs.of(groups[order]), weights[order]
    spread = next((name for name in family.names[1:] if not _is_fixed(structure, name)), None)
    follows_scale = family is structure.family and [spread] == family.names[1:2]
    return Baseline(
        family=family,
        rows=order,
        outcome=outcome[order],
        size=size[order],
        expect=lambda values: expect(values).take(order),
        given=given and given.take(order),
        groups=runs,
        weights=weights,
        levels=free_levels * runs.normalised(weights),
        columns=_orthonormal(design[order] * weights[:, None]),
        fitted_spread=spread,
        rescaled=follows_scale and not family.support.whole,
        spreads=runs if structure.copies > 1 else Runs.of(np.zeros(len(order))),
    )


def divide(above: Array, below: Array) -> Array:
    """0 where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.inf)


def _is_fixed(structure: Structure, name: str) -> bool:
    return name in structure.constants and structure.constants[name].parameter.prior.fixed


def _expectation(structure: Structure, rows: Rows) -> tuple[Callable[[Values], Expected], Array]:
    """The rows' arguments from draws, and each row's group."""
    size = rows.size[None]
    if not against_population(structure):
        return lambda values: Expected(rows.family, size, rows.arguments(values)), rows.groups
    population = structure.marginal_family
    return lambda values: Expected(population, size, population.in_order(values)), 0 * rows.groups


def _weights(structure: Structure, expected: Expected) -> Array:
    """How far each row's residual moves with the first argument's linear predictor."""
    family, arguments = expected.family, expected.arguments
    link = structure.regression.link if structure.regression else family.first.links[0]
    slope = link.slope(arguments[0]) * (expected.size if family.size.scales else 1.0)
    if family.scale is None:
        return divide(slope, expected.sd).mean(axis=0)
    # Under heavy tails the sd may not exist.
    return (slope / (expected.size * arguments[family.arguments.index(family.scale)])).mean(axis=0)


def _design(structure: Structure, rows: Rows) -> Array:
    """The columns of the free coefficients."""
    if structure.regression is None:
        return np.empty((len(rows), 0))
    columns = rows.linear[structure.family.first.name].coded[0].columns
    return columns @ structure.regression.fixed.basis


def _orthonormal(columns: Array) -> Array:
    """A basis of the columns' span. A sample of rows may miss a rare level, so rank can be lost."""
    if not columns.size:
        return columns
    scaled = divide(columns, np.linalg.norm(columns, axis=0))
    basis, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
    return basis[:, lengths > 1e-12]
