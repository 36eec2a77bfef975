"""A density between evenly spaced nodes.

What is interpolated is the density's 16th root. Like the logarithm it is far smoother than the
density and keeps tails accurate; unlike it, it stays finite where the density drops to zero.
"""

from math import comb, sqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plainbayes.maths.arrays import Array

POWER = 16
PAD = 3
STENCIL = np.arange(-PAD, PAD + 2)

_TO_COEFFICIENTS = np.linalg.inv(np.vander(STENCIL.astype(float)))
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_POINTS, _WEIGHTS = (_POINTS + 1) / 2, _WEIGHTS / 2
_TO_POINTS = np.vander(_POINTS, len(STENCIL)) @ _TO_COEFFICIENTS


def padded_roots(log_density: Array) -> Array:
    """Roots at the nodes (axis 0), continued PAD nodes past each end by a falling parabola."""
    beyond = np.arange(1, PAD + 1).reshape(-1, *[1] * (log_density.ndim - 1))

    def continued(end: Array, second: Array, third: Array) -> Array:
        falls = np.minimum(end - second + beyond * (end - 2 * second + third), 0)
        return np.fmax(end + np.cumsum(falls, axis=0), -np.inf)

    parts = continued(*log_density[:3])[::-1], log_density, continued(*log_density[:-4:-1])
    return np.exp(np.concatenate(parts) / POWER)


def masses(roots: Array) -> Array:
    """The integral over each cell, in units of its width, from padded roots along axis 0."""
    windows = sliding_window_view(roots, len(STENCIL), axis=0)
    values = _raised(_TO_POINTS @ np.moveaxis(windows, -1, 0).reshape(len(STENCIL), -1))
    return (_WEIGHTS @ values).reshape(windows.shape[:-1])


def roughness(roots: Array) -> Array:
    """The sd of noise in the density that would explain the roots' eighth differences.

    It is given at every node but the first and last.
    """
    order, inner = len(STENCIL), roots[PAD + 1 : -PAD - 1]
    noise = np.abs(np.diff(roots, order, axis=0)) / sqrt(comb(2 * order, order))
    return _raised(inner + noise) - _raised(inner)


def polynomial(stencil_roots: Array) -> Array:
    """Coefficients (axis 0) of the root across one cell, from the roots at its STENCIL."""
    return np.tensordot(_TO_COEFFICIENTS, stencil_roots, 1)


def density(coefficients: Array, share: Array) -> Array:
    """The density at a share of the way across the cell."""
    return _raised(np.polyval(coefficients, share))


def partial_mass(coefficients: Array, share: Array) -> Array:
    """The integral from the start of the cell to a share of the way across."""
    values = density(coefficients, np.multiply.outer(_POINTS, share))
    return share * np.tensordot(_WEIGHTS, values, 1)


def _raised(roots: Array) -> Array:
    for _ in range(POWER.bit_length() - 1):
        roots = roots * roots
    return roots
