"""Climb a density that has a gradient, and choose among the peaks that are found."""

from collections.abc import Callable, Sequence

import numpy as np

from plainbayes.errors import FitError
from plainbayes.maths.arrays import Array
from plainbayes.maths.laplace import Frame

MOST_DENSE = 400  # group effects that are rotated together with the parameters


def derivatives_at_origin(gradient: Callable[[Array], Array], size: int) -> tuple[Array, Array]:
    """The gradient and the Hessian, in coordinates that are about standard deviations."""
    hessian = [(gradient(step) - gradient(-step)) / 0.1 for step in 0.05 * np.eye(size)]
    return gradient(np.zeros(size)), np.reshape(hessian, (size, size))


def log_mass(frame: Frame, height: float) -> float:
    """Of a Normal peak with this log density at its centre, up to a constant."""
    mass = height + np.linalg.slogdet(frame.axes)[1]
    return float(mass) if np.isfinite(mass) else -np.inf


def heaviest(peaks: Sequence[Frame], heights: Sequence[float]) -> tuple[int, bool]:
    """Which peak holds the most, and whether a rival lies too far off for a chain to cross."""
    masses = [log_mass(peak, height) for peak, height in zip(peaks, heights, strict=True)]
    best = int(np.argmax(masses))
    if not np.isfinite(masses[best]):
        raise FitError("The model gives these data no probability. Check the priors' ranges.")
    rivals = [peak for peak, mass in zip(peaks, masses, strict=True) if mass > masses[best] - 5]
    apart = (_distance(peaks[best], one) > 8 and _distance(one, peaks[best]) > 8 for one in rivals)
    return best, any(apart)


def _distance(origin: Frame, other: Frame) -> float:
    return float(np.linalg.norm(np.linalg.solve(origin.axes, other.centre - origin.centre)))
