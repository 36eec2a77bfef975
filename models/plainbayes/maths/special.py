"""Logarithms of gamma functions, arranged so that large terms cancel on paper, not in floats."""

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array

# A decorator for formulas that reach their limits by way of inf, or discard a NaN branch.
quiet = np.errstate(all="ignore")

LOG_TWO_PI = float(np.log(2 * np.pi))


@quiet
def log_factorial_rest(x: Array) -> Array:
    """log x! − (x log x − x), which is 0 at 0 and grows only as ½ log 2πx."""
    large = x > 1000
    if not np.any(large):
        return special.gammaln(x + 1) - special.xlogy(x, x) + x
    rest = np.asarray((LOG_TWO_PI + np.log(x)) / 2 + 1 / (12 * x))
    if not np.all(large):
        rest[~large] = log_factorial_rest(x[~large])
    return rest


@quiet
def log_gamma_rest(x: Array) -> Array:
    """log Γ(x) − (x log x − x)."""
    return log_factorial_rest(x) - np.log(x)


@quiet
def log_beta(a: Array, b: Array) -> Array:
    """log B(a, b). SciPy's loses digits when one argument is large."""
    if np.all(a + b < 1000):
        return special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b)
    small, large = np.minimum(a, b), np.maximum(a, b)
    rest = log_gamma_rest(a) + log_gamma_rest(b) - log_gamma_rest(a + b)
    return rest + small * (np.log(small) - np.log(large)) - (a + b) * np.log1p(small / large)


@quiet
def x_log_ratio(x: Array, expected: Array, excess: Array) -> Array:
    """x log(x / expected), given excess = x − expected. The error is about 1e-16 of the excess."""
    # The floor makes 0 log 0 and 0 log(0 / 0) zero.
    return x * np.log1p(np.fmax(excess / expected, -1 + 2.0**-53))


def log1p_cubic(t: Array) -> Array:
    """c(t) in t − log(1 + t) = t² (1 + t c(t)) / 2, by its series, for |t| up to 0.15."""
    total = np.zeros_like(t)
    for power in range(17, 2, -1):
        total = total * t + 2 * (-1) ** power / power
    return total


@quiet
def log_complement(log: Array) -> Array:
    """log(1 − p), from log p."""
    return np.where(log < -1, np.log1p(-np.exp(log)), np.log(-np.expm1(log)))


@quiet
def log_between(lower: tuple[Array, Array], upper: tuple[Array, Array]) -> Array:
    """log P(a < X ≤ b), from log P(X ≤ x) and log P(X > x) at each end, by the smaller tails."""
    is_low = upper[0] < lower[1]
    whole, part = np.where(is_low, upper[0], lower[1]), np.where(is_low, lower[0], upper[1])
    return np.where(part < whole, whole + log_complement(part - whole), -np.inf)
