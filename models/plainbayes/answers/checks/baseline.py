"""What the model expects of each row, and the directions in which its fit can move.

A plain posterior predictive p-value uses the data twice, so it is rarely small. Here the data and
each replicate are refitted alike, by one Newton step, before anything is measured on them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plainbayes.answers.checks.residuals import Seen, at_level, quantile_residuals
from plainbayes.answers.checks.sample import Sample, against_population
from plainbayes.data.categories import scores_of
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.families.zeros import ZERO
from plainbayes.modelling.rows import Rows
from plainbayes.modelling.strata import of_strata
from plainbayes.modelling.structure import Structure

# NumPy's hypergeometric sampler stops here.
MOST_TRIALS = 1e9
MOST_CATEGORIES = 6


@dataclass(frozen=True)
class Prediction:
    """A family's arguments for each draw and row. They broadcast together.

    With a `category`, the mean and sd are those of being in it.
    """

    family: Family
    size: Array
    arguments: Sequence[Array]
    category: float | None = None

    @cached_property
    def distribution(self) -> Distribution:
        return self.family.distribution(self.size, *self.arguments)

    @cached_property
    def mean(self) -> Array:
        if self.category is not None:
            return self.distribution.density(self.category)
        if not self.family.first.is_mean:
            return self.distribution.mean()
        mean = self.arguments[0]
        return mean * self.size if self.family.size.scales else mean

    @cached_property
    def sd(self) -> Array:
        if self.category is not None:
            return np.sqrt(self.mean * (1 - self.mean))
        return self.distribution.sd()

    def residuals(self, outcome: Array) -> Array:
        """Pearson's."""
        return divide(outcome - self.mean, self.sd)

    @property
    def centre(self) -> "Prediction":
        """One set of arguments, amid the draws."""
        return self.pick(lambda value: np.median(value, axis=0, keepdims=True))

    def pick(self, choose: Callable[[Array], Array]) -> "Prediction":
        return replace(self, size=choose(self.size), arguments=[*map(choose, self.arguments)])

    def take(self, rows: Array) -> "Prediction":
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

    def crossed(self, other: "Runs") -> "Runs":
        return Runs.of(self.index * len(other) + other.index)

    def lie_within(self, other: "Runs") -> bool:
        return len(self.crossed(other)) == len(self)


@dataclass(frozen=True)
class Baseline:
    """The rows that carry information, sorted so that the user's order does not matter.

    `rows` are their positions in the sample. `weights` is how far each residual moves with the
    linear predictor. The fit can move along `levels` within each of `groups`, or along the
    orthonormal `columns`. If `given` is set, the groups' totals are sufficient, and replicates
    keep them. `fitted_spread` names the parameter, if any, that follows the data's spread, and
    `rescaled` says that residuals are put in units of their own spread within each of `spreads`.

    Residuals are quantile residuals of what was `seen`. Where that is None the rows are plain
    counts, and randomising would drown rare events in noise; they have Pearson's residuals.
    `design` has the columns of the free coefficients, and `predictor` the fitted linear predictor.
    `clusters` are the units of a fit with cluster=.
    """

    family: Family
    rows: Array
    outcome: Array
    size: Array
    expect: Callable[[Values], Prediction]
    given: Prediction | None
    groups: Runs
    weights: Array
    levels: Array
    columns: Array
    fitted_spread: str | None
    rescaled: bool
    spreads: Runs
    seen: Seen | None
    centre: Prediction
    design: Array
    predictor: Array
    clusters: Runs | None

    def fitted(self, residuals: Array) -> Array:
        """The part of the residuals that a refit would remove."""
        if self.columns.size:
            return (residuals @ self.columns) @ self.columns.T
        return self.levels * self.groups.spread(self.groups.total(residuals * self.levels))

    @cached_property
    def leverage(self) -> Array:
        return self.levels**2 + (self.columns**2).sum(axis=1)

    @cached_property
    def residual_sds(self) -> Array:
        """√(1 − leverage), by which residuals are studentised. It is 0 for a row fitted exactly."""
        return np.sqrt(np.where(self.leverage < 1 - 1e-9, 1 - self.leverage, 0))

    @cached_property
    def freedom(self) -> int:
        return round(len(self.rows) - self.leverage.sum())

    @property
    def individuals(self) -> float:
        """How many were assigned. Trials count, and an exposure or error may hide any number."""
        if self.family.size.caps:
            return float(self.size.sum())
        return len(self.rows) if (self.size == 1).all() else np.inf

    @cached_property
    def saturated(self) -> str:
        """Why a row's distribution has no shape to get wrong, or ""."""
        size = self.family.size
        if self.family.support.labelled:
            return "Each category has a share of its own."
        if size.caps and (self.size == 1).all():
            return "Each row is a single trial, so its mean fixes its whole distribution."
        if size.scales and not size.caps and self.outcome.max(initial=0) == 1 and np.ptp(self.size):
            return "No row has a second event, as when the exposure ends at the first."
        return ""

    @cached_property
    def tie_step(self) -> float:
        """The step to which times to an event were rounded, if most of them are tied. Or else 0."""
        if self.seen is None or not self.family.support.is_time:
            return 0.0
        events = self.seen.low[self.seen.low == self.seen.high]
        gaps = np.diff(np.unique(events))
        if not 0 < len(gaps) < len(events) / 2:
            return 0.0
        steps = gaps / gaps.min()
        return float(gaps.min()) if np.allclose(steps, steps.round(), atol=0.01) else 0.0

    @property
    def subject(self) -> str:
        """What the residuals are of, with its verb left to the sentence."""
        if self.centre.category is None:
            return "the data"
        place = np.searchsorted(scores_of(self.family.levels), self.centre.category)
        return f"the shares of {self.family.levels[int(place)]}"


def make_baselines(structure: Structure, sample: Sample, values: Values) -> list[Baseline]:
    """One, or one for each common category where they have no order.

    They have the same rows. `values` are a few posterior draws, which fix the weights.
    """
    rows = structure.rows(sample.frame)
    expect, groups = _expectation(structure, rows)
    centre = expect(values).centre
    family, size = centre.family, centre.size[0]
    outcome = sample.frame[structure.response.outcome].to_numpy(float)
    counted = family.support.whole and not structure.request.censoring
    seen = Seen.of(structure, sample.frame)
    free_levels = not structure.regression and not _is_fixed(structure, family.first.name)
    totals, sizes = (np.bincount(groups, column)[groups] for column in (outcome, size))
    too_many = family.size.caps and sizes.max() >= MOST_TRIALS
    exact = free_levels and family.reduction == "sums" and not too_many
    exact = exact and sample.clusters is None
    if exact:
        centre = Prediction(family, centre.size, [divide(totals, sizes)[None]])
    centres = [replace(centre, category=one) for one in _categories(family, outcome)]
    shifts = [_weights(structure, one, None if counted else seen) + 0 * size for one in centres]
    design, predictor = _design(structure, rows, values)
    looked = (*sample.units.values(), *sample.numbers.values(), *sample.times.values())
    order = np.lexsort((*seen, outcome, design.sum(axis=1), size, *looked, groups))
    order = order[(np.min(shifts, axis=0)[order] > 0) & sample.checked[order]]
    runs = Runs.of(groups[order])
    spreads = (name for name in family.names[1:] if name != ZERO.name)
    spread = next((name for name in spreads if not _is_fixed(structure, name)), None)
    follows_scale = family is structure.family and [spread] == family.names[1:2]
    return [
        Baseline(
            family=family,
            rows=order,
            outcome=outcome[order],
            size=size[order],
            expect=lambda values: expect(values).take(order),
            given=one.take(order) if exact else None,
            groups=runs,
            weights=weights[order],
            levels=free_levels * runs.normalised(weights[order]),
            columns=orthonormal(design[order] * weights[order, None]),
            fitted_spread=spread,
            rescaled=follows_scale and not family.support.whole,
            spreads=runs if structure.copies > 1 else Runs.of(np.zeros(len(order))),
            seen=None if counted else seen.take(order),
            centre=one.take(order),
            design=design[order],
            predictor=predictor[order],
            clusters=None if sample.clusters is None else Runs.of(sample.clusters[order]),
        )
        for one, weights in zip(centres, shifts, strict=True)
    ]


def _categories(family: Family, outcome: Array) -> list[float | None]:
    if family.support.ordered:
        return [None]
    scores, counts = np.unique(outcome, return_counts=True)
    most = MOST_CATEGORIES if len(scores) > 2 else 1
    return scores[np.argsort(-counts, kind="stable")[:most]].tolist()


def divide(above: Array, below: Array) -> Array:
    """0 where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.inf)


def _is_fixed(structure: Structure, name: str) -> bool:
    return name in structure.constants and structure.constants[name].parameter.prior.fixed


def _expectation(structure: Structure, rows: Rows) -> tuple[Callable[[Values], Prediction], Array]:
    """The rows' arguments from draws, and each row's group."""
    size = rows.size[None]
    if not against_population(structure):
        return lambda values: Prediction(rows.family, size, rows.arguments(values)), rows.groups
    population = structure.marginal_family
    return lambda values: Prediction(population, size, population.in_order(values)), 0 * rows.groups


def _weights(structure: Structure, centre: Prediction, seen: Seen | None) -> Array:
    """How far each row's residual moves with the first argument's linear predictor."""
    family, (first, *others) = centre.family, centre.arguments
    if centre.category is not None:
        return centre.sd[0]
    link = structure.regression.link if structure.regression else family.first.links[0]
    if seen is None and family.first.is_mean:
        return divide(link.slope(first) * centre.size, centre.sd)[0]
    if family.scale:
        scale = centre.arguments[family.arguments.index(family.scale)]
        return (link.slope(first) / (centre.size * scale))[0]
    room = np.minimum(first - family.first.range.lower, family.first.range.upper - first)
    step = 1e-4 * np.where(np.isfinite(room), room, 1)
    down, up = (replace(centre, arguments=[first + k * step, *others]) for k in (-1, 1))
    if seen is None:
        change = divide(up.mean - down.mean, centre.sd)
    else:
        typical = [at_level(centre.distribution, seen, x) for x in (0.11, 0.5, 0.89)]
        higher, lower = (
            np.mean([quantile_residuals(moved.distribution, one, 0.5) for one in typical], axis=0)
            for moved in (down, up)
        )
        change = higher - lower
    # A row that the first argument hardly moves still speaks of the others.
    found = np.nan_to_num(np.abs(divide(change, 2 * step) * link.slope(first))[0])
    return np.maximum(found, 1e-3 * (found.max() or 1))


def _design(structure: Structure, rows: Rows, values: Values) -> tuple[Array, Array]:
    """The columns of the free coefficients, and the linear predictor that they give."""
    if structure.regression is None:
        return np.empty((len(rows), 0)), np.zeros(len(rows))
    fixed = structure.regression.fixed
    linear = rows.linear[structure.family.first.name].only(lambda term: term is fixed)
    predictor = linear.predictor(values).mean(axis=0) - linear.offset
    return linear.coded[0].columns @ fixed.basis, predictor


def orthonormal(columns: Array) -> Array:
    """A basis of the columns' span. A sample of rows may miss a rare level, so rank can be lost."""
    if not columns.size:
        return columns
    scaled = divide(columns, np.linalg.norm(columns, axis=0))
    basis, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
    return basis[:, lengths > 1e-12]
