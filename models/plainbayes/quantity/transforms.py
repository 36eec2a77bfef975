"""Changes of scale that keep draws as draws and grids as grids."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine, Exp
from plainbayes.maths.distributions.continuous import Point
from plainbayes.maths.distributions.empirical import Atoms, Draws, Simulated


def affine(distribution: Distribution, scale: float, shift: float) -> Distribution:
    """The distribution of scale × X + shift."""
    if isinstance(distribution, Draws | Simulated | Atoms):
        return _mapped(distribution, lambda x: scale * x + shift)
    if isinstance(distribution, Point):
        return Point(scale * distribution.value + shift)
    if isinstance(distribution, Affine):
        inner = distribution
        return Affine(inner.base, scale * inner.scale, scale * inner.shift + shift)
    return Affine(distribution, scale, shift)


def exponential(distribution: Distribution) -> Distribution:
    """The distribution of exp(X)."""
    if isinstance(distribution, Point):
        return Point(exp(distribution.value))
    if not isinstance(distribution, Draws | Simulated | Atoms):
        if distribution.discrete:
            raise InputError(
                "exp() undoes a log scale, and this quantity is a count. "
                "For its exponential all the same, use numpy.exp(quantity.draws())."
            )
        return Exp(distribution)
    mapped = _mapped(distribution, exp)
    if isinstance(mapped, Atoms):
        return mapped
    # A tail that decays as a power leaves exp(X) with no moments at all.
    return replace(mapped, moments=np.where(np.isinf(mapped.moments), np.inf, 0.0))


def exp(x: Array) -> Array:
    """exp(x), which is quietly inf past the largest float."""
    with np.errstate(over="ignore"):
        return np.exp(x)


def _mapped(
    source: Draws | Simulated | Atoms, monotone: Callable[[Array], Array]
) -> Draws | Simulated | Atoms:
    if isinstance(source, Atoms):
        values = monotone(source.values)
        step = -1 if np.any(values[0] > values[-1]) else 1
        return Atoms(values[::step], source.weights[::step])
    bounds = Bounds(*sorted(monotone(np.array([source.bounds.lower, source.bounds.upper]))))
    if isinstance(source, Draws):
        return Draws(monotone(source.values), bounds, source.moments, source.discrete)
    return replace(
        source,
        simulate=lambda index: monotone(source.simulate(index)),
        bounds=bounds,
        whole=source.discrete,
    )
