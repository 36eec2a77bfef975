"""Gamma functions for the fast likelihoods of overdispersed counts."""

import numpy as np

from plainbayes.maths.arrays import Array, Tensor


def tally(values: Array, repeats: Array, merge: bool = True) -> tuple[Array, Array]:
    """The distinct values and how often each occurs, so that each gamma function is taken once."""
    if not merge:
        return values, repeats
    distinct, index = np.unique(values, return_inverse=True)
    return distinct, np.bincount(index, repeats, len(distinct)).astype(float)


def log_rising(a: Tensor, y: Tensor) -> Tensor:
    """log Γ(a + y) − log Γ(a) − y log a. For large a the gammas cancel, so Stirling takes over."""
    import pytensor.tensor as pt

    small, large = pt.minimum(a, 1000.0), pt.maximum(a, 1000.0)
    direct = pt.gammaln(small + y) - pt.gammaln(small) - y * pt.log(small)
    stirling = (large + y - 0.5) * pt.log1p(y / large) - y + (1 / (large + y) - 1 / large) / 12
    return pt.switch(a < 1000.0, direct, stirling)
