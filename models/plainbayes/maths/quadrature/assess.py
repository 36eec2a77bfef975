"""What a grid says about each marginal, and how far that can be trusted."""

from dataclasses import dataclass
from math import inf, nan

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.quadrature import interpolant
from plainbayes.maths.quadrature.target import LOG_LARGEST, Axis

SMALLEST_TAIL = 5e-4


@dataclass(frozen=True)
class Assessment:
    """One parameter's marginal on a grid. Elements run along every last axis.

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
    other_axes = tuple(k for k in range(d) if k != lead)
    # Each slice has its own scale, because a moment can lie where the density underflows.
    scale = np.maximum(log_weights.max(other_axes, keepdims=True), -1e300)
    slices = log_weights - scale
    np.exp(np.maximum(slices, -700, out=slices), out=slices)
    totals = slices.sum(other_axes)
    log_marginal = scale.squeeze(other_axes) + np.log(totals)
    log_marginal -= log_marginal.max(0)
    log_marginal -= np.log(np.exp(log_marginal).sum(0))
    weights = np.exp(log_marginal)
    mean, sd, signed = _moments(axis, free, log_marginal)
    shares = np.abs(signed)

    errors, mass, moment = [], [], []
    for k in range(d):
        signs = (-1.0) ** np.arange(log_weights.shape[k])
        if k == lead:
            change = signs[:, None]
            error = np.maximum(np.abs((weights * change).sum(0)), _roughness(log_marginal))
            mass.append(weights)
            moment.append(shares)
        else:
            third = tuple(j for j in other_axes if j != k)
            pair = slices.sum(third) if third else slices
            pair = pair if lead < k else pair.swapaxes(0, 1)
            change = np.einsum("ikm,k->im", pair, signs) / totals
            error = _tail_error(weights, weights * (1 + change))
            mass.append(np.einsum("ikm,im->km", pair, weights / totals))
            moment.append(np.einsum("ikm,im->km", pair, shares / totals))
        errors.append(np.maximum(error, np.abs((signed * change).sum(0))))
    return Assessment(log_marginal, mean, sd, np.array(errors), mass, moment)


def _moments(axis: Axis, free: Array, log_weights: Array) -> tuple[Array, Array, Array]:
    """The mean, the sd, and each node's signed share of the highest moment that exists."""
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
    shares *= np.sign(values - peak)
    mean = peak + np.exp(factor) * shares.sum(0)
    sd = np.full(size, inf)
    if axis.order == 2:
        factor, shares = terms(np.where(np.isfinite(mean), mean, peak), 2)
        sd = np.exp(factor / 2) * np.sqrt(shares.sum(0))
    return mean, sd, shares / np.abs(shares).sum(0)


def _roughness(log_weights: Array) -> Array:
    """The error that noise of this roughness would cause, relative to the nearer tail.

    Where the density is smooth instead, this is five or more times the error of interpolating it.
    """
    squares = interpolant.roughness(interpolant.padded_roots(log_weights)) ** 2
    weights = np.exp(log_weights[1:-1])
    errors = [
        np.sqrt(np.cumsum(squares[::way], axis=0))
        / np.maximum(np.cumsum(weights[::way], axis=0), SMALLEST_TAIL)
        for way in (1, -1)
    ]
    return np.max(errors, axis=(0, 1))


def _tail_error(masses: Array, compared: Array) -> Array:
    """The largest difference of two distribution functions, relative to the nearer tail."""
    cdf, other = np.cumsum(masses, axis=0), np.cumsum(compared, axis=0)
    cdf, other = cdf / cdf[-1], other / other[-1]
    return (np.abs(cdf - other) / np.maximum(np.minimum(cdf, 1 - cdf), SMALLEST_TAIL)).max(0)
