"""Find a density's peak and the curvature there, whatever the scales of its parameters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plainbayes.numerics.arrays import Array

type Density = Callable[[Array], float]
type Derivatives = Callable[["Frame"], tuple[Array, Array]]


@dataclass(frozen=True)
class Frame:
    """Coordinates v with x = centre + axes @ v. At a peak, v is about standard Normal."""

    centre: Array
    axes: Array


def climb(density: Density, derivatives: Derivatives, frame: Frame, steps: int = 200) -> Frame:
    """Newton's method with a line search, in coordinates that are whitened again at each step.

    `derivatives(frame)` gives the gradient and Hessian of the log density with respect to v at
    v = 0. Because v is measured in standard deviations, finite differences serve at any scale.
    """
    height = density(frame.centre)
    for _ in range(steps):
        gradient, hessian = derivatives(frame)
        if not (np.isfinite(gradient).all() and np.isfinite(hessian).all()):
            frame = Frame(frame.centre, frame.axes / 8)  # a difference stepped over a wall
            continue
        curvature, directions = np.linalg.eigh(-(hessian + hessian.T) / 2)
        rescale = directions / np.sqrt(np.maximum(np.abs(curvature), 0.01))
        axes, slope = frame.axes @ rescale, gradient @ rescale
        centre, reached = _line_search(density, frame.centre, axes @ slope, height)
        frame, gain, height = Frame(centre, axes), reached - height, reached
        if not gain > 1e-3 and np.all((np.abs(curvature) > 0.25) & (np.abs(curvature) < 4)):
            break
    return frame


def _line_search(density: Density, start: Array, step: Array, height: float) -> tuple[Array, float]:
    """The highest point among the step, its doublings and its halvings."""
    best, reached = start, height
    factor = 2.0 if density(start + step) > height else 0.5
    for power in range(60):
        point = start + step * factor**power
        value = density(point)
        if np.isfinite(value) and value > reached:
            best, reached = point, value
        elif reached > height or np.array_equal(point, start):
            break
    return best, reached
