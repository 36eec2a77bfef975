"""Gauss–Legendre rules on panels whose edges are quantiles, for densities with poles."""

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution

_TAILS = special.ndtr(-np.array([8, 6, 4.5, 3, 1.5, 0]))[:, None]
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(7)
_SHARES = (_ROOTS[:, None] + 1) / 2

NODES = len(_ROOTS)
KNOTS = 2 * len(_TAILS) + 1
MOST_HALVINGS = 60
# An integral that still wants more panels than this at once is chasing rounding error.
MOST_PANELS = 256


def knots(distribution: Distribution) -> Array:
    """Ascending quantiles that hold all but 1e-15, and any finite ends. Shaped (KNOTS, members)."""
    inner = np.vstack([distribution.quantile(_TAILS), distribution.upper_quantile(_TAILS[-2::-1])])
    inner = np.clip(inner, -1e300, 1e300)
    ends = zip(distribution.support(), inner[[0, -1]], strict=True)
    first, last = (np.where(np.isfinite(end), end, outermost) for end, outermost in ends)
    return np.vstack([first, inner, last])


def rule(left: Array, right: Array, floor: Array, ceiling: Array) -> tuple[Array, Array]:
    """Nodes and weights, shaped (NODES, panels). The middle node is where to halve a panel.

    Nodes are spaced by the log of their distance from the nearer of `floor` and `ceiling`, which
    makes a power law at that end smooth.
    """
    width = right - left
    upward = left - floor <= ceiling - right
    distance = np.abs(np.where(upward, left - floor, ceiling - right))
    # Nearer to an end than a few floats, nodes would round onto it.
    distance = np.maximum(distance, 4 * np.spacing(np.abs(np.where(upward, left, right))))
    growth = np.clip(np.log1p(width / distance), 1e-30, 30)
    stretch, unit = np.expm1(_SHARES * growth), width / np.expm1(growth)
    nodes = np.where(upward, left + unit * stretch, right - unit * stretch)
    return nodes, _WEIGHTS[:, None] / 2 * (unit * growth) * (1 + stretch)


def roughness(terms: Array) -> Array:
    """The two highest Legendre coefficients of weighted terms: far more than the rule's error."""
    highest = np.polynomial.legendre.legvander(_ROOTS, NODES - 1)[:, -2:]
    return NODES * np.abs(highest.T @ terms).sum(axis=0)


def can_halve(left: Array, right: Array) -> Array:
    """Whether enough floats lie between the edges for more nodes to tell anything new."""
    return right - left > np.maximum(64 * np.spacing(np.maximum(-left, right)), 1e-300)
