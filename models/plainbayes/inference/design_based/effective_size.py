"""Proportions, rates and means without predictors: each group counts for its effective size.

A group's estimate m is its ratio of totals. A unit with the total y, the size n and the share h of
the group's size adds (y − m n)² / (1 − h) to the variance of the group's total. The data are then
scaled to the size at which the model gives that variance, so the exact posterior keeps its form.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from plainbayes.data.cells import Cells
from plainbayes.data.units import scaled
from plainbayes.errors import LimitError
from plainbayes.inference.design_based.few_units import design_note, refuse_dominated, widening
from plainbayes.inference.exact import exact_posterior
from plainbayes.inference.posterior import Posterior
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.sampling_design import unit_name
from plainbayes.modelling.structure import Structure

MOST_DEPENDENT = 2000  # groups that share units
FEWEST_RANKED = 2000
BORROWED = 0.5  # events' worth of the whole table's design effect, for a group with few of its own


def has_effective_size(structure: Structure) -> bool:
    """Whether each group is one cell of totals, and its mean is to be estimated."""
    first = structure.family.first
    is_free = any(one.name == first.name for one in structure.free)
    return structure.is_plain and structure.cells.kind != "rows" and first.is_mean and is_free


@dataclass(frozen=True)
class Variation:
    """How the units vary in each group. All but `residuals` have one value for each.

    `residuals` is (units, groups), and its cross product is the covariance of the groups' totals.
    `weight` is the mean survey weight, and `unweighted` the size without those weights.
    `effective` is the number of equal units that the `units` are worth.
    """

    residuals: sparse.csr_array
    weight: Array
    unweighted: Array
    units: Array
    effective: Array

    @classmethod
    def of(cls, structure: Structure) -> "Variation":
        units, cells, count = structure.observations.units, structure.cells, len(structure.strata)
        assert units is not None
        own, groups = units.cells, structure.strata.locate(units.cells.keys)
        entry, group, pair = units.pairs(groups)
        size = np.where(cells.size > 0, cells.size, 1.0)
        alike, share = units.alike[entry], np.bincount(pair, own.size) / size[group]
        effective = 1 / np.maximum(np.bincount(group, alike * share**2, count), 1e-9)
        least = structure.strata.labels[np.argmin(effective)] if structure.request.by else ""
        refuse_dominated(structure, effective, f"the estimate for {least}" if least else "the mean")
        gap = np.bincount(pair, own.size * (own.mean - cells.mean[groups]))
        weight = np.bincount(groups, units.times * own.size * units.weight, count) / size
        return cls(
            sparse.csr_array((gap * np.sqrt(alike / (1 - share)), (entry, group))),
            np.where(weight > 0, weight, 1.0),
            np.bincount(groups, units.times * own.size / units.weight, count),
            np.bincount(group, alike, count),
            effective,
        )

    @property
    def variance(self) -> Array:
        return self.residuals.power(2).sum(axis=0)

    @property
    def is_shared(self) -> bool:
        return bool(np.diff(self.residuals.indptr).max() > 1)


def by_effective_size(structure: Structure) -> Posterior:
    variation, cells = Variation.of(structure), structure.cells
    resize = _of_counts if cells.kind == "sums" else _of_measurements
    effective, inflation = resize(structure, variation)
    posterior = exact_posterior(
        replace(structure, response=replace(structure.response, cells=effective))
    )
    used = cells.size > 0
    effects = (inflation * variation.unweighted)[used] / cells.size[used] if used.any() else 1.0
    note = design_note(structure, np.asarray(effects))
    posterior = replace(posterior, notes=(note,), effective=effective)
    return _dependent(structure, posterior, variation) if variation.is_shared else posterior


def _of_counts(structure: Structure, variation: Variation) -> tuple[Cells, Array]:
    """The cells, and how many times the variance is the model's.

    With no events at all, nothing shows how alike a unit's trials are, so it counts as one.
    """
    cells, caps, weight = structure.cells, structure.family.size.caps, variation.weight
    expected = cells.outcome * (1 - cells.mean * caps) / weight
    found = variation.variance / weight**2
    if expected.any():
        usual = np.maximum(found.sum() / expected.sum(), 1.0)
    else:
        usual = np.maximum(caps * cells.size / weight / variation.effective, 1.0)
    inflation = weight * (found + BORROWED * usual) / (expected + BORROWED)
    return scaled(cells, 1 / (inflation * widening(variation.effective) ** 2)), inflation


def _of_measurements(structure: Structure, variation: Variation) -> tuple[Cells, Array]:
    """Where sigma is estimated, it gets a degree of freedom for each unit, and the mean a t."""
    cells, wider = structure.cells, widening(variation.effective)
    scale = structure.family.scale
    assert scale is not None
    part, count = structure.constants[scale.name], variation.units
    if part.parameter.prior.fixed:
        sigma = structure.complete({"": np.zeros(1)} | {x.name: np.ones(1) for x in structure.free})
        noise = sigma[scale.name] ** 2
    else:
        rows = variation.unweighted
        noise, wider = cells.squares / cells.size * rows / (rows - 1), wider / widening(count)
    expected, alike = noise * cells.size, cells.size / count
    inflation = np.divide(variation.variance, expected, out=alike, where=expected > 0)
    inflation = np.maximum(inflation, 1e-12)
    size = cells.size / (inflation * wider**2)
    return replace(cells, size=size, count=count, squares=noise * (count - 1)), inflation


def _dependent(structure: Structure, posterior: Posterior, variation: Variation) -> Posterior:
    """Groups that share units keep their marginals, and are joined by a Gaussian copula."""
    count, name = len(structure.strata), structure.family.first.name
    if count > MOST_DEPENDENT:
        raise LimitError(
            f"The {count:,} groups share {unit_name(structure.request)}, and the limit for that "
            f"is {MOST_DEPENDENT:,}. Merge groups, or fit a part of the table at a time."
        )
    covariance = (variation.residuals.T @ variation.residuals).toarray()
    sd = np.sqrt(np.where(variation.variance > 0, variation.variance, 1.0))
    correlation = covariance / np.outer(sd, sd)
    np.fill_diagonal(correlation, 1.0)
    sizes, directions = np.linalg.eigh(correlation)
    root = directions * np.sqrt(np.maximum(sizes, 0)) @ directions.T

    def sample(n: int, rng: np.random.Generator) -> Values:
        """Many draws are put in the order of the scores, which is quicker than quantiles."""
        values, scores = posterior.sample(n, rng), rng.standard_normal((n, count)) @ root
        if n < FEWEST_RANKED:
            return values | {name: posterior.marginals[name].quantile(special.ndtr(scores))}
        order = np.empty((n, count), int)
        np.put_along_axis(order, scores.argsort(axis=0), values[name].argsort(axis=0), axis=0)
        return {
            key: np.take_along_axis(np.broadcast_to(x, order.shape), order, axis=0)
            for key, x in values.items()
        }

    return replace(posterior, sample=sample, nodes=None, some_groups=None, independent=False)
