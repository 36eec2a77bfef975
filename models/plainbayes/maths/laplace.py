"""Find a density's peak and the curvature there, whatever the scales of its parameters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.special import quiet

type Density = Callable[[Array], float | Array]
type Derivatives = Callable[["Frame"], tuple[Array, Array]]

# Axes grow tenfold a step, so this many steps that gain nothing allow for scales 1e15 too small.
PATIENCE = 15


@dataclass(frozen=True)
class Frame:
    """Coordinates v with x = centre + axes @ v. At a peak, v is about standard Normal."""

    centre: Array
    axes: Array


@quiet
def climb(density: Density, derivatives: Derivatives, frame: Frame, steps: int = 200) -> Frame:
    """Newton's method with a line search, in coordinates that are whitened again at each step.

    `derivatives(frame)` gives the gradient and Hessian of the log density with respect to v at
    v = 0. Because v is measured in standard deviations, finite differences serve at any scale.

    A frame with centres (n, d) and axes (n, d, d) is n climbs at once. Those that have finished
    are passed to both functions as NaN, so that they need cost nothing.

    >>> def derivatives(frame):
    ...     return (3 - frame.centre) / 4 @ frame.axes, -frame.axes.T @ frame.axes / 4
    >>> peak = climb(lambda x: -((x[0] - 3) ** 2) / 8, derivatives, Frame(np.zeros(1), np.eye(1)))
    >>> peak.centre, peak.axes
    (array([3.]), array([[2.]]))
    """
    centre, axes = np.array(frame.centre, dtype=float), np.array(frame.axes, dtype=float)
    height = np.asarray(density(centre))
    active, idle = np.ones(height.shape, dtype=bool), np.zeros(height.shape, dtype=int)
    for _ in range(steps):
        gradient, hessian = derivatives(Frame(np.where(active[..., None], centre, np.nan), axes))
        usable = active & np.isfinite(gradient).all(-1) & np.isfinite(hessian).all((-2, -1))
        axes[active & ~usable] /= 8  # a difference stepped over a wall
        step, whitened = np.full_like(centre, np.nan), np.zeros_like(usable)
        if usable.any():
            whitened = np.array(usable)
            axes[usable], step[usable], whitened[usable] = _newton_step(
                axes[usable], gradient[usable], hessian[usable]
            )
        centre, reached = _line_search(density, centre, step, height)
        gained, height = reached - height > 1e-3, reached
        idle = np.where(gained, 0, idle + 1)
        active = active & (gained | ~whitened) & (idle < PATIENCE)
        if not active.any():
            break
    return Frame(centre, axes)


def _newton_step(axes: Array, gradient: Array, hessian: Array) -> tuple[Array, Array, Array]:
    """New axes, the step to the peak, and whether the old axes were already about right."""
    curvature, directions = np.linalg.eigh(-hessian / 2 - hessian.mT / 2)
    curvature = np.maximum(np.abs(curvature), 0.01)[:, None, :]
    turned = axes @ directions
    step = (turned / curvature) @ (gradient[:, None, :] @ directions).mT
    whitened = ((curvature > 0.25) & (curvature < 4)).all((1, 2))
    # A difference taken up the side of an exponential overstates the curvature without limit.
    return turned / np.sqrt(np.minimum(curvature, 1e8)), step[..., 0], whitened


def _line_search(density: Density, start: Array, step: Array, height: Array) -> tuple[Array, Array]:
    """The highest point among the step and either its doublings or its quarterings."""
    best, reached = start, height
    searching, factor = np.isfinite(step).all(-1), np.ones(height.shape)
    for attempt in range(40):
        point = start + step * factor[..., None]
        searching = searching & (point != start).any(-1)
        if not searching.any():
            break
        value = density(np.where(searching[..., None], point, np.nan))
        better = searching & np.isfinite(value) & (value > reached)
        best, reached = np.where(better[..., None], point, best), np.where(better, value, reached)
        level = np.abs(value - height) < 1e-4
        searching = searching & (better | ~((reached > height) | level))
        factor = factor * np.where(better if attempt == 0 else factor > 1, 2.0, 0.25)
    return best, reached
