"""Where the search for peaks begins: at the data, and at any prior that lies far from them."""

from collections.abc import Sequence
from math import inf

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.laplace import Frame
from plainbayes.modelling.structures.base import Estimates, Structure

MOST_STARTS = 4


@np.errstate(all="ignore")
def starts(structure: Structure) -> list[Estimates]:
    """Estimates in unconstrained coordinates, the data's first."""
    rough = structure.estimates()
    pairs = [
        _unconstrained(parameter.bounds, rough.centre[:, k], rough.scale[:, k])
        for k, parameter in enumerate(structure.free)
    ]
    centre, scale = (np.column_stack(parts) for parts in zip(*pairs, strict=True))
    found = [Estimates(centre, scale, rough.shape)]
    for k, parameter in enumerate(structure.free):
        if len(found) == MOST_STARTS or (prior := parameter.distribution) is None:
            continue
        low, middle, high = parameter.bounds.unconstrain(prior.quantile([[0.16], [0.5], [0.84]]))
        width = (high - low) / 2
        if ((width > 0) & (width < inf)).all() and (
            abs(middle - centre[:, k]) > 3 * np.hypot(width, scale[:, k])
        ).any():
            found.append(Estimates(centre.copy(), scale.copy()))
            found[-1].centre[:, k], found[-1].scale[:, k] = middle, width
    return found


def as_frame(start: Estimates, order: Sequence[int] | slice = slice(None)) -> Frame:
    """For a model with one member."""
    shape = np.eye(start.centre.shape[1]) if start.shape is None else start.shape
    return Frame(start.centre[0, order], (start.scale[0, :, None] * shape)[order])


def _unconstrained(bounds: Bounds, value: Array, error: Array) -> tuple[Array, Array]:
    if not any(bounds.finite):
        return value, np.maximum(error, 1e-14 * np.abs(value))
    ends = max(abs(end) for end in (bounds.lower, bounds.upper) if abs(end) < inf)
    step = np.minimum(np.maximum(error, 1e-12 * ends), (bounds.upper - bounds.lower) / 4)
    inside = np.where(value <= bounds.lower, bounds.lower + step, value)
    free = bounds.unconstrain(np.where(inside >= bounds.upper, bounds.upper - step, inside))
    return free, np.clip(error / np.exp(bounds.log_jacobian(free)), 1e-13, 1.0)
