"""Where the search for peaks begins: at the pilot, and at any prior that lies far from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.laplace import Frame
from plainbayes.modelling.structure import Structure

MOST_STARTS = 4


@dataclass(frozen=True)
class Start:
    """Rough values and standard errors of the free parameters, each shaped (copies, d).

    `shape @ shape.T` is their correlation, where it matters.
    """

    centre: Array
    scale: Array
    shape: Array | None = None

    def frame(self, order: Sequence[int] | slice = slice(None)) -> Frame:
        """For a model with one copy of its parameters."""
        shape = np.eye(self.centre.shape[1]) if self.shape is None else self.shape
        return Frame(self.centre[0, order], (self.scale[0, :, None] * shape)[order])


@np.errstate(all="ignore")
def pilot_start(structure: Structure) -> Start:
    """On the parameters' own scales."""
    pilot, places = structure.pilot, {one.name: k for k, one in enumerate(structure.free)}
    centre, scale = np.empty((2, structure.copies, len(places)))
    shape = np.eye(len(places))
    rows = (
        len(structure.strata) if structure.pooled else structure.strata.total(structure.cells.count)
    )
    guesses = {
        name: np.where((value > 0) | (name == structure.marginal_family.first.name), value, 1.0)
        for name, value in pilot.guesses.items()
    }
    for name, part in structure.constants.items():
        if (k := places.get(part.parameter.name)) is None:
            continue
        value = guesses[name]
        is_first = part.argument == structure.marginal_family.first
        error = pilot.error if is_first else value / np.sqrt(rows + 1)
        if part.form:
            moved = part.form.from_argument(value, guesses)
            value, error = moved, abs(part.form.power) * moved * error / value
        centre[:, k], scale[:, k] = value, error
    for regression in structure.regressions.values():
        assert regression.rough is not None
        for names, values, axes in (
            guess for term in regression.terms for guess in term.guesses(regression.rough)
        ):
            free = [k for k, name in enumerate(names) if name in places]
            at, axes = [places[names[k]] for k in free], axes[np.ix_(free, free)]
            centre[0, at], scale[0, at] = values[free], np.linalg.norm(axes, axis=1)
            shape[np.ix_(at, at)] = axes / scale[0, at, None]
    return Start(centre, scale, shape)


@np.errstate(all="ignore")
def starts(structure: Structure) -> list[Start]:
    """In unconstrained coordinates, the pilot's first."""
    rough = pilot_start(structure)
    pairs = [
        _unconstrained(parameter.bounds, rough.centre[:, k], rough.scale[:, k])
        for k, parameter in enumerate(structure.free)
    ]
    centre, scale = (np.column_stack(parts) for parts in zip(*pairs, strict=True))
    found = [Start(centre, scale, rough.shape)]
    for k, parameter in enumerate(structure.free):
        if len(found) == MOST_STARTS or (prior := parameter.distribution) is None:
            continue
        low, middle, high = parameter.bounds.unconstrain(prior.quantile([[0.16], [0.5], [0.84]]))
        width = (high - low) / 2
        far = abs(middle - centre[:, k]) > 3 * np.hypot(width, scale[:, k])
        if ((width > 0) & (width < inf)).all() and far.any():
            found.append(Start(centre.copy(), scale.copy()))
            found[-1].centre[:, k], found[-1].scale[:, k] = middle, width
    return found


def _unconstrained(bounds: Bounds, value: Array, error: Array) -> tuple[Array, Array]:
    if not any(bounds.finite):
        return value, np.maximum(error, 1e-14 * np.abs(value))
    ends = max(abs(end) for end in (bounds.lower, bounds.upper) if abs(end) < inf)
    step = np.minimum(np.maximum(error, 1e-12 * ends), (bounds.upper - bounds.lower) / 4)
    inside = np.where(value <= bounds.lower, bounds.lower + step, value)
    free = bounds.unconstrain(np.where(inside >= bounds.upper, bounds.upper - step, inside))
    return free, np.clip(error / np.exp(bounds.log_jacobian(free)), 1e-13, 1.0)
