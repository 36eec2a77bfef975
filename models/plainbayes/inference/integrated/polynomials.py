"""Polynomials in several variables, through as few points as determine them."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from plainbayes.maths.arrays import Array

type Monomials = Sequence[tuple[int, ...]]
"""For each, the positions of the variables that it is the product of."""


def up_to(degree: int, variables: int) -> Monomials:
    return [
        x for k in range(degree + 1) for x in combinations_with_replacement(range(variables), k)
    ]


def terms_at(points: Array, monomials: Monomials) -> Array:
    """Shaped (points, monomials). Each monomial must come after the one that it extends."""
    found: dict[tuple[int, ...], Array] = {(): np.ones(len(points))}
    for one in monomials[1:]:
        found[one] = found[one[:-1]] * points[:, one[-1]]
    return np.array([*found.values()]).T


def determining(terms: Array) -> Array:
    """As many rows as there are columns, such that interpolation between them is stable."""
    from scipy import linalg

    return linalg.qr(np.linalg.qr(terms).Q.T, mode="r", pivoting=True)[1][: terms.shape[1]]
