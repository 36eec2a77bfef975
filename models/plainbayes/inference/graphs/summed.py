"""A group term's effects summed out by Gauss–Hermite quadrature, so that NUTS moves none of them.

Every cell appears once for each node, and every distinct group has an effect at each node. The
nodes lie about a Gaussian approximation to the group's conditional distribution, so they follow it
as the parameters move. A poor approximation only needs more nodes.
"""

from collections.abc import Mapping, Sequence

import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from plainbayes.maths.arrays import Tensor
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.symbolic import Symbol, within


def at_nodes(sd: Tensor, eta: Tensor, data: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """The effects, node by node, and their log weights, shaped (nodes, groups).

    The approximation's `score` and `gram` were taken where the other terms gave `anchor`.
    """
    count = data["anchor"].shape[0]
    score = data["score"][data["index"][:count]].inc(data["pull"] * (data["anchor"] - eta[:count]))
    precision = 1 + pt.sqr(sd) * data["gram"]
    standard = sd * score / precision + data["nodes"][:, None] / pt.sqrt(precision)
    log_weights = data["log_weights"][:, None] - (pt.sqr(standard) + pt.log(precision)) / 2
    return (sd * standard).ravel(), log_weights


def log_likelihood(
    family: Family, data: Mapping[str, Tensor], log_weights: Tensor, arguments: Sequence[Symbol]
) -> Tensor:
    """Of all the groups, up to a constant."""
    cells = family.symbolic_cells(within(data, "cells"), *arguments)
    logs = log_weights.ravel()[data["summed.index"]].inc(cells).reshape(log_weights.shape)
    top = disconnected_grad(logs.max(axis=0))
    return (data["summed.repeats"] * (top + pt.log(pt.exp(logs - top).sum(axis=0)))).sum()
