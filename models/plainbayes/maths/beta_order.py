"""The probability that one beta variable is below another."""

import numpy as np

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.incomplete import beta_cdf
from plainbayes.maths.special import log1p_cubic, log_gamma_rest, quiet

# Trapezoid nodes in standard deviations: even near the peak, spreading out to ±100.
_STEP = 0.1
_NODES = 3 * np.sinh(_STEP * np.arange(-42, 43))[:, None]
_WEIGHTS = 3 * _STEP * np.cosh(_STEP * np.arange(-42, 43))[:, None]


@quiet
def beta_below_beta(a: Array, b: Array, c: Array, d: Array) -> Array:
    """P(X < Y) for independent X ~ Beta(a, b) and Y ~ Beta(c, d), where c and d are at least 1.

    The narrower one's density times the other's tail is log-concave on the logit scale, so a
    rule centred on its peak keeps relative accuracy in far tails. The arguments are vectors.
    """
    # X < Y is also 1 − Y < 1 − X, which makes Y the narrower.
    swap = 1 / a + 1 / b < 1 / c + 1 / d
    a, b, c, d = np.where(swap, [d, c, b, a], [a, b, c, d])
    result = np.empty(a.shape)
    for at in chunks(a.size, 10 * _NODES.size):
        result[at] = _integrate(a[at], b[at], c[at], d[at])
    return result


def _integrate(a: Array, b: Array, c: Array, d: Array) -> Array:
    # Logits are offsets from Y's mode, which keeps their digits however narrow Y is.
    pull = np.log1p(a / c) - np.log1p(b / d)
    width = np.sqrt(np.where(pull > 0, 1 / (a + c) + 1 / (b + d), 1 / c + 1 / d))
    offset = np.maximum(pull, 0) + width * _NODES
    mode, rest, odds = c / (c + d), d / (c + d), np.exp(offset)
    total = mode * odds + rest
    change = np.expm1(offset) / total
    fall = _deviance(c, rest * change, odds / total) + _deviance(d, -mode * change, 1 / total)
    peak = log_gamma_rest(c + d) - log_gamma_rest(c) - log_gamma_rest(d)
    tail = beta_cdf(a, b, mode * odds / total, rest / total)
    return (_WEIGHTS * np.exp(peak + np.log(width) - fall) * tail).sum(axis=0)


def _deviance(shape: Array, t: Array, ratio: Array) -> Array:
    """shape (t − log ratio), where ratio = 1 + t."""
    series = shape * t * t * (1 + t * log1p_cubic(t)) / 2
    return np.where(np.abs(t) < 0.1, series, shape * (t - np.log(ratio)))
