"""Axes along which the fixed coefficients' variance follows the other terms' spreads."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.parts.regression import Linear
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.symbolic import owned
from plainbayes.modelling.terms.base import Coded, Term


def stretching_beside_series(
    coordinates: Coordinates, name: str, values: Values, weight: Array, variance: Array | float
) -> Values:
    """With the last series integrated out at `values`, which moves the estimates a long way."""
    structure = coordinates.structure
    regression, linear = structure.regressions[name], structure.reduced[1][name]
    fixed, last = regression.fixed, regression.series[-1]
    if not coordinates.shapes[number := structure.terms.index(fixed)].stretched:
        return {}
    assert regression.rough is not None
    axes = fixed.guesses(regression.rough)[0].axes
    columns, states = linear.coded[0].columns @ fixed.basis @ axes, _coded(linear, last)
    weighed = integrating_out([(last, states)], values, weight)(columns)
    precisions, turn = np.linalg.eigh(columns.T @ weighed)
    turn = turn / np.sqrt(np.abs(precisions))
    axes, columns, weighed = axes @ turn, columns @ turn, weighed @ turn
    pulls: list[Array] = []
    sds: list[float] = []
    for term in (*regression.groups, *regression.series[:-1]):
        own = [values[one.name].item() for one in term.parameters[: term.latent[0]]]
        sums = _sums(term, _coded(linear, term), weighed, 1.0)
        if term not in regression.groups:
            sums = [_solver(term.standardiser(values).T)(sums[0].T).T / own[0]]
        pulls, sds = pulls + sums, sds + own
    anchor = np.array([values[one.name].item() for one in fixed.free])
    found, turn = _along_axes(coordinates, number, anchor, axes, pulls, sds)
    columns, weight = columns @ turn, weight * variance
    found |= {"own": weight @ columns**2, "scores": _sums(last, states, columns, weight)[0]}
    return owned(f"stretch{number}", found)


def _along_axes(
    coordinates: Coordinates,
    number: int,
    anchor: Array,
    axes: Array,
    pulls: Sequence[Array],
    sds: Sequence[float],
) -> tuple[Values, Array]:
    """Turn the axes so that the variance on each is 1 + Σ sd² × share, less what priors take."""
    fixed, order = coordinates.structure.terms[number], coordinates.order_within(number)
    between = [sd**2 * pull @ pull.T for sd, pull in zip(sds, pulls, strict=True)]
    turn = np.linalg.eigh(sum(between))[1] if pulls else np.eye(len(axes))
    axes, shares = axes @ turn, [((turn.T @ pull) ** 2).sum(axis=1) for pull in pulls]
    widths = [[_width(one)] for one in fixed.parameters if not one.prior.fixed]
    prior = ((axes / np.array(widths)) ** 2).sum(axis=0)
    found = {f"share{j}": share for j, share in enumerate(shares)}
    found["usual"] = prior + 1 / (1 + np.square(sds) @ shares)
    found |= {"prior": prior, "anchor": anchor[order], "axes": axes[order]}
    return found | {"inverse": np.linalg.inv(axes[order])}, turn


def _coded(linear: Linear, term: Term) -> Coded:
    return linear.coded[linear.terms.index(term)]


def _sums(term: Term, coded: Coded, columns: Array, weight: Array | float) -> list[Array]:
    """For each of a term's effects, its weighted products with the columns: (columns, groups)."""
    index, own = coded.index, coded.columns if term.basis is None else coded.columns @ term.basis
    assert index is not None
    return [
        np.array([np.bincount(index, effect * x, coded.size) for x in columns.T])
        for effect in own.T * weight
    ]


def _width(parameter: Parameter) -> float:
    prior = parameter.distribution
    return np.inf if prior is None else float(np.ptp(prior.quantile([0.16, 0.84])) / 2)


def integrating_out(
    terms: Sequence[tuple[Term, Coded]], values: Values, weight: Array
) -> Callable[[Array], Array]:
    """X → V⁻¹X, where V is the covariance of Normal cells with some terms integrated out.

    With their columns Z and prior precision Q, V⁻¹ = W − W Z (Q + ZᵀW Z)⁻¹ ZᵀW.
    """
    if not terms:
        return lambda columns: weight[:, None] * columns
    from scipy import sparse

    design = sparse.hstack([coded.sparse() for _, coded in terms], format="csr")
    root = sparse.block_diag([term.standardiser(values) for term, _ in terms])
    weighed = design.T @ sparse.diags_array(weight)
    solve = _solver(root.T @ root + weighed @ design)
    return lambda columns: weight[:, None] * (columns - design @ solve(weighed @ columns))


def _solver(matrix: Any) -> Callable[[Array], Array]:
    from scipy.sparse.linalg import splu

    return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).solve
