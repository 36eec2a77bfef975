"""Which moments exist, for what is derived from the parameters."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf

import numpy as np
import pandas as pd

from plainbayes.data.validation import row_namer
from plainbayes.maths.arrays import Array, chunks
from plainbayes.modelling.families.base import Values, whole_total
from plainbayes.modelling.priors.parameter import posterior_moments
from plainbayes.modelling.structures.base import Block, Rows, Structure
from plainbayes.modelling.structures.regression import Regression


def prior_blocks(structure: Structure) -> list[Block]:
    """The blocks with the moments of the prior: those of the least of each block's parents."""
    orders = {
        one.name: float(
            posterior_moments(replace(one, prior=replace(one.prior, per_sigma=False)), 0, 0)
        )
        for one in structure.parameters
    }
    named = {one.name: one for one in structure.parameters}
    if structure.priors.get("sigma") is named.get("variance", False):
        orders["sigma"] = 2 * orders["variance"]
    if any(one.prior.per_sigma for one in structure.parameters):
        orders["mu"] = orders["sigma"]
    if isinstance(structure, Regression):
        for name, row in zip(structure.design.names, structure.unmixing, strict=True):
            orders[name] = min(orders[structure.coefficients[k].name] for k in np.flatnonzero(row))
        for term in structure.effects:
            least = min(orders[name] for name in term.sd_priors)
            orders |= dict.fromkeys([*term.sd_names, *term.names], least)
    elif structure.layout == "pooled":
        if rate := named.get("population_rate"):
            near_zero = inf if rate.bounds.lower else rate.prior.near_zero + 1
            orders["population_mean"] = min(near_zero, orders["shape"])
        orders[structure.family.location] = min(
            orders["population_mean"], orders.get("population_sd", inf)
        )
    return [replace(block, moments=orders.get(block.name, inf)) for block in structure.blocks]


def location_moments(
    structure: Structure, blocks: Sequence[Block], rows: Rows, sampled: bool
) -> Array:
    """For each row, the least order at which anything behind its mean lacks moments.

    `sampled` says that known groups' effects are held by their data.
    """
    family = structure.family
    if all(family.range.finite):
        return np.full(len(rows), inf)
    if not isinstance(structure, Regression):
        population = least_order(blocks, rows, "population_mean", "population_sd")
        return np.where(rows.unseen, population, least_order(blocks, rows, family.location))
    spreads = least_order(
        blocks, rows, *(name for term in structure.effects for name in term.sd_names)
    )
    order = least_order(blocks, rows, *structure.design.names)
    order = np.minimum(order, np.where(rows.unseen | (not sampled), spreads, inf))
    # The exponential of a heavy tail has no moments.
    return np.where(order < inf, 0.0, inf) if structure.link.name == "log" else order


def least_order(blocks: Sequence[Block], rows: Rows, *names: str) -> Array:
    order, wanted = np.full(len(rows), inf), set(names)
    for block in (block for block in blocks if block.name in wanted):
        moments = np.atleast_1d(block.moments)
        order = np.minimum(order, moments[np.minimum(rows.groups, len(moments) - 1)])
    return order


def exponential_moments(
    model: Regression, frame: pd.DataFrame, rows: Rows, draws: Callable[[], Values]
) -> Array:
    """Under the log link, what coefficients with flat or heavy-tailed priors leave of a mean.

    The m-th moment at x is the posterior's total with m more events there and no exposure. That
    is finite if Xᵀy + m x lies inside the cone of the rows of X.
    """
    order = np.full(len(rows), inf)
    loose = np.array([one.prior.far_out > -inf for one in model.coefficients], bool)
    if model.link.name != "log" or not loose.any():
        return order
    family, cells = model.family, model.cells
    if np.isfinite(family.tails(cells, whole_total, model.priors)[family.location][1]).all():
        return np.zeros(len(rows))  # the likelihood itself falls only as a power of the mean
    from scipy.optimize import nnls

    basis = model.unmixing[:, loose]
    orthonormal, factor = np.linalg.qr((model.matrices.fixed @ basis)[cells.weight > 0])
    new = np.linalg.solve(
        factor.T, (model.design.matrices(frame, row_namer(frame)).fixed @ basis).T
    ).T
    events = orthonormal.T @ (cells.outcome[cells.weight > 0] - 1e-6)
    values = draws()
    with np.errstate(all="ignore"):
        spreads = [
            np.log(rows.location(values, part)).std(axis=0) for part in chunks(len(rows), 200)
        ]
    # A mean that is known to within a third has both moments, so few rows need the test.
    for row in np.flatnonzero(~(np.concatenate(spreads) < 0.3)):
        for m in (2, 1):
            if nnls(orthonormal.T, events + m * new[row])[1] > 1e-9 * np.linalg.norm(events):
                order[row] = m
    return order
