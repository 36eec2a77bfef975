"""Incomplete gamma and beta functions and their inverses, right at any size.

SciPy's serve for moderate shapes. For large ones its `gammainc` is too small beyond 4.5 standard
deviations (80-fold at shape 1e12) and its `betainc` slow or NaN; its `betaincinv` misses
altogether at some shapes, such as (1000, 1e9).
"""

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.roots import solve_increasing
from plainbayes.maths.special import (
    LOG_TWO_PI,
    log1p_cubic,
    log_beta,
    log_gamma_rest,
    quiet,
    x_log_ratio,
)
from plainbayes.maths.threads import in_parallel

# From this shape on, the saddle-point tail has a relative error below 1e-8.
LARGE_SHAPE = 1e5


@quiet
def gamma_tail(a: Array, x: Array, upper: bool = False) -> Array:
    """P(G ≤ x), or P(G > x) if `upper`, for G ~ Gamma(a, 1)."""
    function = special.gammaincc if upper else special.gammainc
    if not np.any(a >= LARGE_SHAPE):
        return function(a, x)
    a, x = np.broadcast_arrays(a, x)
    large = a >= LARGE_SHAPE
    tail = np.empty(a.shape)
    tail[~large] = function(a[~large], x[~large])
    a, x = a[large], x[large]
    tail[large] = _saddle_point_tail(a, np.full_like(a, np.inf), x - a, upper)
    return tail


@quiet
def beta_cdf(a: Array, b: Array, x: Array, y: Array) -> Array:
    """P(B ≤ x) for B ~ Beta(a, b). y is 1 − x, given apart because either may be tiny.

    The upper tail is `beta_cdf(b, a, y, x)`.
    """
    if np.all(np.maximum(a, b) < LARGE_SHAPE) and not np.any(y < 1e-5):
        return special.betainc(a, b, x)
    a, b, x, y = np.broadcast_arrays(a, b, x, y)
    tail = np.empty(a.shape)
    large = np.minimum(a, b) >= LARGE_SHAPE
    near_zero, near_one = ~large & (b > 1e30), ~large & (a > 1e30)
    ordinary = ~(large | near_zero | near_one)
    mirrored = ordinary & (y < 1e-5)
    for at, formula in (
        (large, lambda a, b, x, y: _saddle_point_tail(a, b, b * x - a * y, upper=False)),
        (near_zero, lambda a, b, x, y: gamma_tail(a, b * x / y)),
        (near_one, lambda a, b, x, y: gamma_tail(b, a * y / x, upper=True)),
        (mirrored, lambda a, b, x, y: _beta_sf(b, a, y)),
        (ordinary & ~mirrored, lambda a, b, x, y: special.betainc(a, b, x)),
    ):
        if at.any():
            tail[at] = formula(a[at], b[at], x[at], y[at])
    return tail


def _beta_sf(a: Array, b: Array, x: Array) -> Array:
    # betaincc costs nine times as much as betainc, so it is kept for where subtraction fails.
    tail = 1 - special.betainc(a, b, x)
    small = tail < 1e-3
    tail[small] = special.betaincc(a[small], b[small], x[small])
    return tail


def _saddle_point_tail(a: Array, b: Array, excess: Array, upper: bool) -> Array:
    """Lugannani and Rice's Φ(w) + φ(w) (1/w − 1/u), with the bracket free of cancellation.

    For Beta(a, b) the excess is (a + b) x − a. Gamma(a) is the case b = inf, excess x − a.
    """
    spread = np.sqrt(a / (1 + a / b))
    u = np.clip(excess / spread, -45, 45)
    by_a, by_b = spread / a, spread / b
    skew = spread * (by_a**2 * log1p_cubic(u * by_a) - by_b**2 * log1p_cubic(-u * by_b))
    root = np.sqrt(1 + u * skew)
    w = u * root
    correction = np.exp(-(w**2 + LOG_TWO_PI) / 2) * skew / (root * (1 + root))
    return np.maximum(special.ndtr(-w) + correction if upper else special.ndtr(w) - correction, 0)


@quiet
def gamma_log_density_of_log(a: Array, x: Array) -> Array:
    """log(xᵃ e⁻ˣ / Γ(a)), the log density of log G."""
    return a - x - x_log_ratio(a, x, a - x) - log_gamma_rest(a)


@quiet
def beta_log_density_of_logit(a: Array, b: Array, x: Array, y: Array) -> Array:
    """log(xᵃ yᵇ / B(a, b)), the log density of logit B."""
    total, excess = a + b, a * y - b * x
    rest = log_gamma_rest(total) - log_gamma_rest(a) - log_gamma_rest(b)
    return rest - x_log_ratio(a, total * x, excess) - x_log_ratio(b, total * y, -excess)


@quiet
def gamma_quantile(a: Array, q: Array, upper: bool = False) -> Array:
    """The x at which `gamma_tail(a, x, upper)` is q."""
    function = special.gammainccinv if upper else special.gammaincinv
    if not np.any(a >= LARGE_SHAPE):
        return function(a, q)
    a, q = np.broadcast_arrays(a, q)
    large = (a >= LARGE_SHAPE) & (q > 0) & (q < 1)
    x = np.empty(a.shape)
    x[~large] = function(a[~large], q[~large])
    a, z = a[large], special.ndtri(q[large]) * (-1 if upper else 1)
    # Temme's inversion: shift the normal deviate, then solve λ − 1 − log λ = η² / 2 by series.
    eta = z / np.sqrt(a)
    eta += (np.polyval([5 / 18144, -7 / 6480, 1 / 1620, 1 / 36, -1 / 3], eta) - 7 / 405 / a) / a
    series = [1 / 204120, -139 / 5443200, 1 / 17010, 1 / 4320, -1 / 270, 1 / 36, 1 / 3, 1, 0]
    x[large] = a + a * np.polyval(series, eta)
    return x


@quiet
def beta_quantile(a: Array, b: Array, q: Array, upper: bool = False) -> Array:
    """The x with probability q below it, or above it if `upper`, under Beta(a, b)."""
    mirrored, q = (q > 0.5) != upper, np.minimum(q, 1 - q)
    spread = np.broadcast_arrays(
        np.where(mirrored, b, a), np.where(mirrored, a, b), log_beta(a, b), q, special.ndtri(q)
    )
    columns, logit = [v.ravel() for v in spread], np.empty(spread[0].shape)

    def fill(piece: slice) -> None:
        logit.reshape(-1)[piece] = _logit_quantile(*(v[piece] for v in columns))

    in_parallel(fill, chunks(logit.size, 200))  # small enough to stay in the processor's cache
    return special.expit(np.where(mirrored, -logit, logit))


def _logit_quantile(a: Array, b: Array, normaliser: Array, q: Array, z: Array) -> Array:
    """The logit of the quantile at q ≤ ½, given log B(a, b) and the normal score of q."""
    # The density of the logit t is below exp(a t) / B and exp(−b t) / B, and far out equals them.
    reach = 37 + np.log1p(a + b)
    least = (np.log(q) + np.log(a) + normaliser) / a
    most = -(np.log1p(-q) + np.log(b) + normaliser) / b
    t = np.fmin(np.fmax(_logit_guess(a, b, z), least), most)
    t = np.where(least < -reach, least, np.where(most > reach, most, t))
    left = np.flatnonzero((least >= -reach) & (most <= reach))

    def tail_and_density(t: Array, at: Array) -> tuple[Array, Array, Array, Array]:
        first, second, x, y = a[at], b[at], special.expit(t), special.expit(-t)
        if np.all(first + second < 1e6):
            log_density = first * np.log(x) + second * np.log(y) - normaliser[at]
        else:
            log_density = beta_log_density_of_logit(first, second, x, y)
        return beta_cdf(first, second, x, y), np.exp(log_density), x, y

    # Four terms of the quantile's Taylor series finish most elements in one or two passes.
    for _ in range(3):
        tail, density, x, y = tail_and_density(t[left], left)
        step = (q[left] - tail) / density
        slope, bend = (b[left] * x - a[left] * y) * step, (a[left] + b[left]) * x * y * step**2
        third = (2 * slope**2 + bend) / 6
        fourth = (slope * (6 * slope**2 + 7 * bend) + bend * (y - x) * step) / 24
        size = np.abs(slope) + np.sqrt(bend) + np.abs(step)
        newton = np.log(q[left] / tail) * tail / density
        change = np.where(size < 0.7, step * (1 + slope / 2 + third + fourth), newton)
        t[left] = np.clip(t[left] + change, least[left], most[left])
        left = left[~(size < 5e-3)]
        if not left.size:
            return t

    def gap(t: Array, index: Array) -> tuple[Array, Array]:
        tail, density, _, _ = tail_and_density(t, left[index])
        return np.log(tail / q[left[index]]), density / tail

    t[left] = solve_increasing(gap, t[left])
    return t


def _logit_guess(a: Array, b: Array, z: Array) -> Array:
    """Abramowitz and Stegun 26.5.22, or with a small shape a cube-root normal for its gamma."""
    by_a, by_b, shift = 1 / (2 * a - 1), 1 / (2 * b - 1), (z**2 - 3) / 6
    h = 2 / (by_a + by_b)
    w = -z * np.sqrt(h + shift) / h - (by_b - by_a) * (shift + 5 / 6 - 2 / (3 * h))
    small, side = np.minimum(a, b), np.where(a < b, 1, -1)
    root = np.maximum(1 - 1 / (9 * small) + side * z / (3 * np.sqrt(small)), 0)
    return np.log(a / b) + np.where(small >= 2, -2 * w, 3 * side * np.log(root))
