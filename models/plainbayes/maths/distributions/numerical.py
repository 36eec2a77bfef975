"""Quantiles, moments and probabilities of ranges, for distributions with no formula for them."""

from collections.abc import Callable

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.roots import least_whole, solve_increasing
from plainbayes.maths.special import LOG_TWO_PI, quiet

# A discrete cdf this close to q, relatively, has reached it: rounding must not break a tie.
TIE = 1e-12


@quiet
def search_quantile(
    distribution: Distribution, q: Array, upper: bool, start: Array, spread: Array | float = 1.0
) -> Array:
    """The least x with cdf(x) ≥ q, or with sf(x) ≤ q if `upper`, for a count or a continuous X.

    The search compares normal scores, which are nearly linear in x, and each element works with
    its smaller tail. `spread`, a guess at the sd, sizes the first step among whole numbers.
    """
    shape = np.broadcast_shapes(q.shape, distribution.shape)
    q, start, spread, lowest, highest = (
        np.broadcast_to(v, shape).ravel() for v in (q, start, spread, *distribution.support())
    )
    # Counts answer to the very function that the caller will compare q with.
    use_sf = np.full(q.size, upper) if distribution.discrete else (q > 0.5) != upper
    target = np.where(use_sf == upper, q, 1 - q)
    if distribution.discrete:
        target = target + (1 if upper else -1) * TIE * np.minimum(q, 1 - q)
    result = np.select([q == float(upper), q == float(not upper)], [lowest, highest], np.nan)

    def search(at: Array, method: str, sign: int) -> Array:
        def gap(x: Array, index: Array) -> tuple[Array, Array]:
            tail, wanted = _evaluate(distribution, method, x, at[index], shape), target[at[index]]
            score = special.ndtri(np.clip(tail, 0, 1))
            size = np.maximum(np.abs(score - special.ndtri(wanted)), 1e-300)
            return np.where(sign * tail >= sign * wanted, size, -size), score

        def gap_and_slope(x: Array, index: Array) -> tuple[Array, Array]:
            value, score = gap(x, index)
            log_density = _evaluate(distribution, "log_density", x, at[index], shape)
            return value, np.exp(log_density + (score**2 + LOG_TWO_PI) / 2)

        low, high = lowest[at], highest[at]
        if distribution.discrete:
            return least_whole(lambda k, i: gap(k, i)[0], start[at], low, high, 1 / spread[at])
        return solve_increasing(gap_and_slope, start[at], low, high)

    for method, sign, chosen in (("cdf", 1, ~use_sf), ("sf", -1, use_sf)):
        at = np.flatnonzero(chosen & (q > 0) & (q < 1))
        result[at] = search(at, method, sign)
    return result.reshape(shape)


def _evaluate(
    distribution: Distribution, method: str, x: Array, at: Array, shape: tuple[int, ...]
) -> Array:
    """A method's values at the flat positions `at` of the batch spread to `shape`."""
    batch = distribution.shape
    if batch in ((), (1,)):
        return getattr(distribution, method)(x)
    if len(batch) == 1:
        return getattr(distribution.take(at % batch[0]), method)(x)
    everywhere = np.zeros(shape)
    everywhere.flat[at] = x
    return getattr(distribution, method)(everywhere).ravel()[at]


@quiet
def quantile_moments(
    distribution: Distribution, transform: Callable[[Array], Array], shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """The mean and sd of transform(X), as tanh-sinh integrals over the quantiles of X.

    Beyond tail probabilities of 1e-275 the values are continued as a power law, whose exponent
    also tells which moments diverge.
    """
    step, known = 1 / 24, 144
    t = np.arange(step / 2, 16, step).reshape(-1, *[1] * len(shape))
    log_q = special.log_expit(-np.pi * np.sinh(t))
    log_weights = np.log(step * np.pi * np.cosh(t) * -np.expm1(log_q)) + log_q
    q, weights = np.exp(log_q[:known]), np.exp(log_weights[:known])
    centre = transform(distribution.quantile(0.5))
    first, second = np.zeros(shape), np.zeros(shape)
    for quantile in (distribution.quantile, distribution.upper_quantile):
        for piece in chunks(known, first.size):
            offset = transform(quantile(q[piece])) - centre
            terms = weights[piece] * offset
            first, second = first + terms.sum(0), second + (terms * offset).sum(0)
        before, last = transform(quantile(q[-2:])) - centre
        exponent = np.log(last / before) / (log_q[known - 2] - log_q[known - 1])
        exponent = np.where(np.isinf(last), np.inf, np.nan_to_num(exponent))
        if np.any(exponent > 0.4):
            logs = np.log(np.abs(last)) + exponent * (log_q[known - 1] - log_q[known:])
            rest = [
                np.where(
                    order * exponent < 1 - 1e-6,
                    np.exp(log_weights[known:] + order * logs).sum(0),
                    np.inf,
                )
                for order in (1, 2)
            ]
            first, second = first + np.sign(last) * rest[0], second + rest[1]
    sd = np.where(np.isfinite(second), np.sqrt(np.maximum(second - first**2, 0)), np.inf)
    return centre + first, sd


@quiet
def log_mass(distribution: Distribution, lower: Array, upper: Array) -> Array:
    """log P(lower < X ≤ upper) for a continuous X, however remote or narrow the range."""
    below, above = distribution.cdf(upper), distribution.sf(lower)
    mass = np.where(below < above, below - distribution.cdf(lower), above - distribution.sf(upper))
    result = np.where(lower >= upper, -np.inf, np.log(mass))
    lost = (lower < upper) & (mass < np.maximum(1e-4 * np.minimum(below, above), 1e-290))
    if not lost.any():
        return result
    at = np.flatnonzero(lost)
    lower, upper = (np.broadcast_to(end, lost.shape).ravel()[at] for end in (lower, upper))
    for piece in chunks(at.size, 200):

        def log_density(x: Array, elements: Array = at[piece]) -> Array:
            if len(distribution.shape) > 1:
                rows = [_evaluate(distribution, "log_density", r, elements, lost.shape) for r in x]
                return np.array(rows)
            return _evaluate(distribution, "log_density", x, elements, lost.shape)

        result.flat[at[piece]] = _log_integral(log_density, lower[piece], upper[piece])
    return result


def _log_integral(log_density: Callable[[Array], Array], lower: Array, upper: Array) -> Array:
    """Integrate a flat or monotone density, in the log of the distance from its higher end."""
    ends = log_density(np.stack([lower, upper]))
    rightward = (ends[0] >= ends[1]) & np.isfinite(lower)
    origin, direction = np.where(rightward, lower, upper), np.where(rightward, 1, -1)
    width = upper - lower
    ladder = np.minimum(np.logspace(-300, 300, 151)[:, None], width / 2)
    best = np.argmax(log_density(origin + direction * ladder) + np.log(ladder), axis=0)
    step = 0.4
    stretch = ladder[best, np.arange(best.size)] * np.exp(np.arange(-36, 36, step))[:, None]
    squeeze = 1 / (1 + stretch / width)
    terms = log_density(origin + direction * stretch * squeeze) + np.log(stretch * squeeze**2)
    return special.logsumexp(np.where(terms < np.inf, terms, -np.inf), axis=0) + np.log(step)


def missing_mean(distribution: Distribution, if_bounded: Array) -> Array:
    """The mean when every unbounded tail is too heavy to have one."""
    left, right = np.isinf(distribution.support())
    return np.select([left & right, left, right], [np.nan, -np.inf, np.inf], if_bounded)


def missing_sd(distribution: Distribution, if_bounded: Array) -> Array:
    return np.where(np.isinf(distribution.support()).any(axis=0), np.inf, if_bounded)
