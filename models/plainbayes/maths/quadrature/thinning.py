"""A few of many draws, weighted so that they keep the moments of them all."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np

from plainbayes.maths.arrays import Array


def thinned(draws: Array, degree: int, most: int) -> tuple[Array, Array] | None:
    """Positions and weights of rows of `draws` that average every polynomial of `degree` exactly.

    By Carathéodory's theorem, as many rows as there are monomials are enough, and non-negative
    least squares finds them. None if that is more than `most`.

    >>> x = np.random.default_rng(0).gamma(2, size=(1000, 2))
    >>> kept, weights = thinned(x, 3, most=50)
    >>> len(kept), np.allclose(weights @ x[kept] ** 3, (x**3).mean(axis=0))
    (10, True)
    """
    from scipy.optimize import nnls

    draws = draws[:, np.ptp(draws, axis=0) > 0]
    if comb(draws.shape[1] + degree, degree) > most or not np.isfinite(draws).all():
        return None
    whitened = np.linalg.qr(draws - draws.mean(axis=0))[0].T * np.sqrt(len(draws))
    factors = [np.ones(len(draws)), *whitened]
    monomials = np.array(
        [np.prod(some, axis=0) for some in combinations_with_replacement(factors, degree)]
    )
    # At one length, the columns of outlying draws are not the first to be chosen.
    lengths = np.linalg.norm(monomials, axis=0)
    try:
        weights, error = nnls(monomials / lengths, monomials.mean(axis=1))
    except RuntimeError:
        return None
    kept = np.flatnonzero(weights)
    return (kept, (weights / lengths)[kept]) if error < 1e-8 else None
