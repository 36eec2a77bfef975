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
from plainbayes.maths.special import quiet


def affine(distribution: Distribution, scale: float, shift: float) -> Distribution:
    """The distribution of scale × X + shift."""
    if isinstance(distribution, Draws | Simulated | Atoms | Point):
        return _mapped(distribution, lambda x: scale * x + shift)
    if isinstance(distribution, Affine):
        inner = distribution
        return Affine(inner.base, scale * inner.scale, scale * inner.shift + shift)
    return Affine(distribution, scale, shift)


def exponential(distribution: Distribution) -> Distribution:
    """The distribution of exp(X)."""
    if isinstance(distribution, Atoms | Point):
        return _mapped(distribution, exp)
    if isinstance(distribution, Draws | Simulated):
        # A tail that decays as a power leaves exp(X) with no moments at all.
        moments = np.where(np.isinf(distribution.moments), np.inf, 0.0)
        return _mapped(replace(distribution, moments=moments), exp)
    if distribution.discrete:
        raise InputError(
            "exp() undoes a log scale, and this quantity is a count. "
            "For its exponential all the same, use numpy.exp(quantity.draws())."
        )
    return Exp(distribution)


@quiet
def exp(x: Array) -> Array:
    """exp(x), which is quietly inf past the largest float."""
    return np.exp(x)


def _mapped(
    source: Draws | Simulated | Atoms | Point, monotone: Callable[[Array], Array]
) -> Distribution:
    if isinstance(source, Point):
        return Point(monotone(source.value))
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
        shortcut=None,
    )
