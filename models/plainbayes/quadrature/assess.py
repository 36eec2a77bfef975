"""What a grid says about each marginal, and how far that can be trusted."""

from dataclasses import dataclass
from math import inf, nan

import numpy as np

from plainbayes.numerics.arrays import Array
from plainbayes.quadrature import cells
from plainbayes.quadrature.target import LOG_LARGEST, Axis

SMALLEST_TAIL = 5e-4


@dataclass(frozen=True)
class Assessment:
    """One parameter's marginal on a grid. Members run along every last axis.

    `errors[k]` is the relative change in a tail probability or a moment when every other node of
    axis k is dropped. `mass[k]` and `moment[k]` are the shares of the probability, and of this
    parameter's highest moment, that lie at each node of axis k.
    """

    log_weights: Array
    mean: Array
    sd: Array
    errors: Array
    mass: list[Array]
    moment: list[Array]


def assess(log_weights: Array, lead: int, axis: Axis, free: Array) -> Assessment:
    """Sum a grid down to parameter `lead`, whose nodes are `free`."""
    d = log_weights.ndim - 1
    others = tuple(k for k in range(d) if k != lead)
    # Each slice has its own scale, because a moment can lie where the density underflows.
    scale = np.maximum(log_weights.max(others, keepdims=True), -1e300)
    slices = log_weights - scale
    np.exp(np.maximum(slices, -700, out=slices), out=slices)
    totals = slices.sum(others)
    log_marginal = scale.squeeze(others) + np.log(totals)
    log_marginal -= log_marginal.max(0)
    log_marginal -= np.log(np.exp(log_marginal).sum(0))
    weights = np.exp(log_marginal)
    mean, sd, shares = _moments(axis, free, log_marginal)

    errors, mass, moment = [], [], []
    for k in range(d):
        signs = (-1.0) ** np.arange(log_weights.shape[k])
        if k == lead:
            change = signs[:, None]
            error = np.maximum(np.abs((weights * change).sum(0)), _cell_error(log_marginal))
            mass.append(weights)
            moment.append(shares)
        else:
            third = tuple(j for j in others if j != k)
            pair = slices.sum(third) if third else slices
            pair = pair if lead < k else pair.swapaxes(0, 1)
            change = np.einsum("ikm,k->im", pair, signs) / totals
            error = _tail_error(weights, weights * (1 + change))
            mass.append(np.einsum("ikm,im->km", pair, weights / totals))
            moment.append(np.einsum("ikm,im->km", pair, shares / totals))
        errors.append(np.maximum(error, np.abs((shares * change).sum(0))))
    return Assessment(log_marginal, mean, sd, np.array(errors), mass, moment)


def _moments(axis: Axis, free: Array, log_weights: Array) -> tuple[Array, Array, Array]:
    """The mean, the sd, and each node's share of the highest absolute moment that exists."""
    bounds, size = axis.bounds, free.shape[-1]
    if axis.order == 0:
        mean = {(True, False): inf, (False, True): -inf}.get(bounds.finite, nan)
        return np.full(size, mean), np.full(size, inf), np.zeros_like(free)
    values = bounds.constrain(free)

    def terms(about: Array, order: int) -> tuple[Array, Array]:
        """weight × |value − about|^order, as a common log factor and the rest."""
        log_distance = np.log(np.abs(values - about))
        if sum(bounds.finite) == 1:
            log_distance = np.where(free > LOG_LARGEST, free, log_distance)
        log_terms = log_weights + order * log_distance
        factor = log_terms.max(0)
        return factor, np.exp(log_terms - factor)

    peak = values[log_weights.argmax(0), np.arange(size)]
    factor, shares = terms(peak, 1)
    mean = peak + np.exp(factor) * (np.sign(values - peak) * shares).sum(0)
    sd = np.full(size, inf)
    if axis.order == 2:
        factor, shares = terms(np.where(np.isfinite(mean), mean, peak), 2)
        sd = np.exp(factor / 2) * np.sqrt(shares.sum(0))
    return mean, sd, shares / shares.sum(0)


def _cell_error(log_weights: Array) -> Array:
    """The error of interpolating between nodes, from doing so with every other one."""
    fine = cells.masses(cells.padded_roots(log_weights))
    coarse = cells.masses(cells.padded_roots(log_weights[::2]))
    # The rule is of order 8, so halving the step divides its error by 256. Count on 16.
    return _tail_error(fine[::2] + fine[1::2], coarse) / 16


def _tail_error(masses: Array, others: Array) -> Array:
    """The largest difference of two distribution functions, relative to the nearer tail."""
    cdf, other = np.cumsum(masses, axis=0), np.cumsum(others, axis=0)
    cdf, other = cdf / cdf[-1], other / other[-1]
    return (np.abs(cdf - other) / np.maximum(np.minimum(cdf, 1 - cdf), SMALLEST_TAIL)).max(0)
