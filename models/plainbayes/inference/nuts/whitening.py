"""Move the posterior's peak to the origin and make its curvature there 1.

The change of variables is linear, so the posterior is unchanged, but raw years, counts of 1e12 and
correlated predictors all become the same easy problem, and warm-up can be short.
"""

from dataclasses import dataclass, replace

import numpy as np

from plainbayes.data.design import GroupMatrix
from plainbayes.errors import FitError
from plainbayes.inference.nuts.compiled import Program
from plainbayes.inference.nuts.inputs import Layout
from plainbayes.maths.arrays import Array
from plainbayes.maths.laplace import Frame, climb
from plainbayes.modelling.families.base import Values
from plainbayes.modelling.structures.regression import Regression
from plainbayes.modelling.structures.starts import as_frame, starts

MOST_DENSE = 400


@dataclass(frozen=True)
class Whitened:
    """x = centre + [axes @ v[:d], scale × v[d:]]. `split` says that a second peak lies far off."""

    layout: Layout
    inputs: Values
    centre: Array
    axes: Array
    scale: Array
    split: bool = False

    def program(self) -> Program:
        frame = {
            "centre": self.centre,
            "axes": self.axes,
            "scale": self.scale,
            "edges": self.layout.edges,
        }
        return Program(self.layout.recipe(self.inputs), {**self.inputs, **frame})

    def values(self, v: Array) -> tuple[Values, list[list[Array]]]:
        """The parameters and the group effects at each row of v, which is overwritten."""
        d, size = len(self.axes), self.layout.size
        parts = v[:, :d] @ self.axes[:size].T, v[:, d:size] * self.scale[: max(size - d, 0)]
        values = self.layout.values(self.centre[:size] + np.hstack(parts))
        if self.layout.terms:
            self.program().put_effects(v)
        return values, self.layout.split_effects(v[:, size:])

    def at(self, frame: Frame) -> "Whitened":
        centre = np.concatenate([frame.centre, self.centre[len(frame.centre) :]])
        return replace(self, centre=centre, axes=frame.axes)

    def height(self) -> float:
        return self.program().density(np.zeros(len(self.centre)))[0]


def whiten(layout: Layout) -> Whitened:
    found = starts(layout.structure)
    if layout.structure.members > 1:  # independent groups: warm-up can find their scales
        centre, scale = (
            part[:, layout.order].T.ravel() for part in (found[0].centre, found[0].scale)
        )
        return Whitened(layout, layout.inputs, centre, np.empty((0, 0)), scale)
    peaks = [_peak(layout, as_frame(start, layout.order)) for start in found]
    mass = np.array([peak.height() + np.linalg.slogdet(peak.axes)[1] for peak in peaks])
    mass[~np.isfinite(mass)] = -np.inf
    if not np.isfinite(mass.max()):
        raise FitError("The model gives these data no probability. Check the priors' ranges.")
    best = peaks[int(np.argmax(mass))]
    rivals = [peak for peak, own in zip(peaks, mass, strict=True) if own > mass.max() - 5]
    return replace(
        best, split=any(_distance(best, peak) > 8 and _distance(peak, best) > 8 for peak in rivals)
    )


def _distance(origin: Whitened, other: Whitened) -> float:
    gap = (other.centre - origin.centre)[: len(origin.axes)]
    return float(np.linalg.norm(np.linalg.solve(origin.axes, gap)))


def _peak(layout: Layout, frame: Frame) -> Whitened:
    if not isinstance(structure := layout.structure, Regression) or not layout.terms:
        return _climb(Whitened(layout, layout.inputs, frame.centre, frame.axes, np.empty(0)))
    # Crossed and nested effects lean on each other, so all but the largest term's are rotated too.
    extra = sum(layout.term_sizes[:-1]) * (sum(layout.term_sizes[:-1]) <= MOST_DENSE)
    axes = np.eye(layout.size + extra)
    axes[: layout.size, : layout.size] = frame.axes
    centre = np.concatenate([frame.centre, np.zeros(sum(layout.term_sizes))])
    state = Whitened(layout, layout.inputs, centre, axes, np.ones(len(centre) - len(axes)))
    linear, typical = layout.linear, structure.family.typical(structure.overview)[0]
    eta = structure.link.apply(structure.family.smoothed(linear.cells, typical))
    parts = [np.zeros(len(eta)) for _ in layout.terms]
    for _ in range(15):
        state = _climb(
            replace(state, inputs={**layout.inputs, **_working(structure, state, eta, parts)})
        )
        values, found = state.values(np.zeros((1, len(centre))))
        parts = [
            sum(
                effect[0, group.index] * x
                for effect, x in zip(effects, group.columns.T, strict=True)
            )  # type: ignore[misc]
            for group, effects in zip(linear.groups, found, strict=True)
        ]
        slopes = np.array([values[one.name].item() for one in structure.free_coefficients])
        before, eta = eta, linear.columns @ slopes + linear.offset + sum(parts)
        change = np.abs(eta - before).max() / (
            np.ptp(eta) + 1e-300 if structure.link.name == "identity" else 1
        )
        if not change > 0.02:
            break
    return state


def _working(structure: Regression, state: Whitened, eta: Array, parts: list[Array]) -> Values:
    """The Gaussian approximation to each group's likelihood, taken about `eta`."""
    family, terms = structure.family, structure.effects
    cells, groups = state.layout.linear.cells, state.layout.linear.groups
    values = state.layout.values(state.centre[None])
    others = {name: values[name][0] for name in family.others}
    location = structure.link.invert(eta)
    if family.counts:
        location = np.clip(
            location, 1e-12 * family.typical(structure.overview)[0], family.range.upper - 1e-15
        )
    slope = structure.link.slope(location)
    weight = family.information(cells, location, others) * slope**2
    response = eta + np.clip((cells.mean - location) / slope, -1e150, 1e150)
    inputs = {}
    for number, (term, group) in reversed(list(enumerate(zip(terms, groups, strict=True)))):
        later, own = [], weight
        for k, inner in enumerate(groups[number + 1 :], number + 1):
            if not _nested(inner, group):
                later.append(parts[k])
            elif terms[k].term.names[0] in term.term.names:
                # A nested term's effects can absorb a shift, so this term has less information.
                held = np.bincount(inner.index, own * inner.columns[:, 0] ** 2)
                own = own / (1 + values[terms[k].sd_priors[0]].item() ** 2 * held[inner.index])
        own = own * others.get("sigma", 1.0) ** 2  # the graph divides by the current sigma²
        inputs[f"working{number}"] = response - sum(later)
        for i, x in enumerate(group.columns.T):
            inputs[f"pull{number}_{i}"] = own * x
            for j, other in enumerate(group.columns.T[: i + 1]):
                inputs[f"gram{number}_{i}_{j}"] = np.bincount(group.index, own * x * other)
    return inputs


def _nested(inner: GroupMatrix, outer: GroupMatrix) -> bool:
    parent = np.zeros(inner.size, int)
    parent[inner.index] = outer.index
    return bool((parent[inner.index] == outer.index).all())


def _climb(state: Whitened) -> Whitened:
    d, size = len(state.axes), len(state.centre)
    # The program reads these two arrays in place, so each evaluation costs one call.
    moving = replace(state, centre=state.centre.copy(), axes=np.array(state.axes, order="C"))
    program = moving.program()

    def density(x: Array) -> float:
        moving.centre[:d] = x
        return program.density(np.zeros(size))[0]

    def derivatives(frame: Frame) -> tuple[Array, Array]:
        moving.centre[:d], moving.axes[:] = frame.centre, frame.axes
        steps = 0.05 * np.eye(d, size)
        hessian = [(program.density(v)[1] - program.density(-v)[1])[:d] / 0.1 for v in steps]
        return program.density(np.zeros(size))[1][:d], np.reshape(hessian, (d, d))

    return state.at(climb(density, derivatives, Frame(state.centre[:d], state.axes)))
