"""p(row | other rows) from draws of the posteriors with and without the row, by bridge sampling.

The plain mean of the row's likelihood over a refit misses the far tail that predicts an outlier.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.structure import Structure

LEAST_OVERLAP = 10.0  # draws that the two posteriors have in common
MOST_MOVED = 2000  # draws; each costs a pass over the cells


def bridge(before: Array, after: Array) -> float | None:
    """log r such that E_before[L / (L + r)] = E_after[r / (L + r)]. None if they barely overlap.

    Both arguments are log L at draws, where L is the ratio of the two unnormalised densities.

    >>> p = (np.arange(1000) + 0.5) / 1000  # a flat prior, and Beta(2, 1) after one success
    >>> round(float(np.exp(bridge(np.log(p), np.log(p**0.5)))), 4)
    0.5
    """
    from scipy.optimize import brentq

    before, after = (np.nan_to_num(x, nan=-1e300).clip(-1e300, 1e300) for x in (before, after))

    def log_share(logs: Array) -> float:
        return special.logsumexp(special.log_expit(logs), b=1 / len(logs))

    ends = np.median(before), np.median(after)
    log_r = brentq(
        lambda log_r: log_share(before - log_r) - log_share(log_r - after),
        min(ends) - 1,
        max(ends) + 1,
        maxiter=2000,
    )
    overlap = np.exp(log_share(before - log_r)) * min(len(before), len(after))
    return float(log_r) if overlap >= LEAST_OVERLAP else None


def moved_bridge(
    rest: Structure, row: Callable[[Values], Array], without: Values, whole: Values
) -> float | None:
    """The bridge after an affine map has laid one posterior on the other, however far apart.

    `rest` is the model without the row, and `row` is the row's log likelihood.
    """
    sides = [_unconstrained(rest, values) for values in (without, whole)]
    centres = [side.mean(axis=0) for side in sides]
    roots = [
        np.linalg.qr((side - centre) / np.sqrt(len(side)), mode="r")
        for side, centre in zip(sides, centres, strict=True)
    ]
    roots = [root * np.sign(np.diag(root))[:, None] for root in roots]
    stretch = np.log(np.diag(roots[1]) / np.diag(roots[0])).sum()

    def log_density(points: Array, with_row: bool) -> Array:
        pairs = list(zip(rest.free, points.T[..., None], strict=True))
        values = rest.complete({one.name: one.bounds.constrain(x) for one, x in pairs})
        jacobian = sum(one.bounds.log_jacobian(x) for one, x in pairs)
        total = (rest.log_prior(values) + rest.log_likelihood(values) + jacobian)[:, 0]
        return total + row(values) if with_row else total

    def log_ratio(side: int) -> Array:
        standard = np.linalg.solve(roots[side].T, (sides[side] - centres[side]).T).T
        before, after = (centres[k] + standard @ roots[k] for k in (0, 1))
        parts = chunks(len(standard), 8 * len(rest.cells))
        ratios = [log_density(after[at], True) - log_density(before[at], False) for at in parts]
        return np.concatenate(ratios) + stretch

    return bridge(log_ratio(0), log_ratio(1))


def _unconstrained(structure: Structure, values: Values) -> Array:
    values = structure.with_stand_ins(values)
    points = np.hstack([one.bounds.unconstrain(values[one.name]) for one in structure.free])
    points = points[np.isfinite(points).all(axis=1)]  # a draw can round to the end of its range
    return points[np.random.default_rng(0).permutation(len(points))[:MOST_MOVED]]
