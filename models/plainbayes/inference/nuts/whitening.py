"""Move the posterior's peak to the origin and make its curvature there 1.

The change of variables is linear, so the posterior is unchanged, but raw years, counts of 1e12 and
correlated predictors all become the same easy problem, and warm-up can be short.
"""

from dataclasses import dataclass, replace

import numpy as np

from plainbayes.inference.nuts.approximations import centring_inputs, first_predictors
from plainbayes.inference.nuts.ceiling import ceiling_inputs, lower
from plainbayes.inference.nuts.compiled import Program
from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.inference.nuts.peaks import MOST_DENSE, derivatives_at_origin, heaviest
from plainbayes.inference.nuts.spread_tails import tail_inputs
from plainbayes.inference.nuts.walls import bend, wall_inputs
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.laplace import Frame, climb
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.starts import starts
from plainbayes.modelling.symbolic import within
from plainbayes.modelling.terms.base import Centring
from plainbayes.progress import stage


@dataclass(frozen=True)
class Whitened:
    """x = centre + [axes @ v[:d], scale × v[d:]]. `split` says that a second peak lies far off."""

    coordinates: Coordinates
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
            "edges": self.coordinates.edges,
        }
        return Program(self.coordinates.signature(self.inputs), {**self.inputs, **frame})

    def _mover(self) -> Program:
        return replace(self, inputs=self.coordinates.for_moving(self.inputs)).program()

    @property
    def _has_moves(self) -> bool:
        return any(shape.kind.centring and not shape.summed for shape in self.coordinates.shapes)

    def _unwhiten(self, v: Array) -> Array:
        """x, in the place of v."""
        d = len(self.axes)
        for part in chunks(len(v), v.shape[1]):
            v[part] = self.centre + np.hstack([v[part, :d] @ self.axes.T, v[part, d:] * self.scale])
        return v

    def _unconstrained(self, v: Array) -> Array:
        """The model's own unconstrained variables, in the place of v."""
        if not self._has_moves:
            return self._unwhiten(v)
        program = self._mover()
        in_parallel(lambda part: program.move(v[part]), chunks(len(v), 4 * v.shape[1]))
        return v

    def values(self, v: Array) -> Values:
        """The parameters and the terms' coefficients at each row of v, which is overwritten."""
        lower(self.coordinates, self.inputs, x := self._unconstrained(v))
        bend(self.coordinates, self.inputs, x)
        return self.coordinates.values(x)

    def log_jacobian(self, v: Array) -> Array:
        """From the sampler's vector to the parameters and standard variables, up to a constant.

        That of centring and stretching is measured by differences, so that it owes nothing to the
        formula in the sampled density. Both are linear in what they move, and groups move apart.
        """
        free = self._unconstrained(v.copy())
        total = self.coordinates.log_jacobian(free) + lower(self.coordinates, self.inputs, free)
        total += bend(self.coordinates, self.inputs, free)
        if not self._has_moves:
            return total
        size = len(self.centre)
        plain = replace(self, centre=np.zeros(size), axes=np.empty((0, 0)), scale=np.ones(size))
        x = self._unwhiten(v.copy())
        program = plain._mover()
        program.move(origin := x.copy())

        def change(places: Array | slice | list[int], step: Array | float) -> Array:
            moved = x.copy()
            moved[:, places] += step
            program.move(moved)
            return moved - origin

        for k in map(self.coordinates.place_of, self.coordinates.spreads):
            total += np.log((change([k], 1e-5) - change([k], -1e-5))[:, k])
        for name in self.coordinates.structure.regressions:
            if joint := within(self.inputs, f"joint.{name}"):
                from plainbayes.inference.nuts.elimination import independent_sets

                at, fixed = self.coordinates.joint_places(name), len(joint["axes"])
                for some in independent_sets(joint):  # the map is triangular
                    moves = change(at[some], 1.0)[:, at]
                    moves[:, :fixed] = np.linalg.solve(joint["axes"], moves[:, :fixed].T).T
                    total += np.log(np.abs(moves[:, some])).sum(axis=1)
        for number, shape in enumerate(self.coordinates.shapes):
            places = self.coordinates.latent.get(number, [])
            if pair := [self.coordinates.place_of(slot) for slot in shape.shared]:
                slopes = [(change([k], 1e-4) - change([k], -1e-4))[:, pair] for k in pair]
                total += np.linalg.slogdet(np.stack(slopes, axis=-1))[1]
            if shape.centred is Centring.DENSE:
                steps = np.eye(places[0].stop - places[0].start)
                block = np.stack([change(places[0], one)[:, places[0]] for one in steps], axis=-1)
                total += np.linalg.slogdet(block)[1]
            elif shape.centred is Centring.CHAIN:
                steps = np.array([[1.0], [-1.0]]) ** np.arange(places[0].stop - places[0].start)
                moves = np.array([change(places[0], one)[:, places[0]] for one in steps])
                term, values = self.coordinates.structure.terms[number], plain.values(x.copy())
                states = term.effects(values, [moves])[term.names[0]]
                total += _along_chain(steps[:, None], moves, states)
            elif shape.centred:
                changes = [change(place, 1.0) for place in places]
                blocks = np.array([[one[:, place] for one in changes] for place in places])
                total += np.linalg.slogdet(blocks.transpose(2, 3, 0, 1))[1].sum(axis=1)
            elif shape.stretched:
                at, axes = self.coordinates.places(number), self.inputs[f"stretch{number}.axes"]
                block = np.stack([change(at, axis)[:, at] for axis in axes.T], axis=-1)
                total += np.linalg.slogdet(np.linalg.solve(axes, block))[1]
        return total

    def at(self, frame: Frame) -> "Whitened":
        centre = np.concatenate([frame.centre, self.centre[len(frame.centre) :]])
        return replace(self, centre=centre, axes=frame.axes)

    def height(self) -> float:
        return self.program().density(np.zeros(len(self.centre)))[0]


def _along_chain(steps: Array, moves: Array, states: Array) -> Array:
    """log |∂a/∂z| from two steps of z, and what each does to the standard a and to the states.

    Both z[t] and a[t] are linear in the states at t and t − 1, so the matrix is triangular. The sum
    of the two steps that leaves the earlier state as it was gives the diagonal.
    """
    before = np.roll(states, 1, axis=-1)
    before[0, :, 0], before[1, :, 0] = 0, 1
    of_a, of_z = (x[0] * before[1] - x[1] * before[0] for x in (moves, steps))
    return np.log(np.abs(of_a / of_z)).sum(axis=1)


@stage("finding the peak")
def whiten(coordinates: Coordinates) -> Whitened:
    found = starts(coordinates.structure)
    if coordinates.structure.copies > 1:  # independent groups: warm-up can find their scales
        centre, scale = (
            part[:, coordinates.order].T.ravel() for part in (found[0].centre, found[0].scale)
        )
        return Whitened(coordinates, coordinates.inputs, centre, np.empty((0, 0)), scale)
    inputs = coordinates.inputs | ceiling_inputs(coordinates)
    peaks = [_peak(coordinates, inputs, start.frame(coordinates.order)) for start in found]
    frames = [Frame(peak.centre[: len(peak.axes)], peak.axes) for peak in peaks]
    best, split = heaviest(frames, [peak.height() for peak in peaks])
    state = replace(peaks[best], split=split)
    program = state.program()
    d, rest = len(state.axes), np.zeros(len(state.scale))

    def density(v: Array) -> tuple[float, Array]:
        height, gradient = program.density(np.append(v, rest))
        return height, gradient[:d]

    changes = wall_inputs(coordinates, state.centre, state.axes, lambda v: density(v)[0])
    changes |= tail_inputs(coordinates, state.centre, state.axes, density)
    return climbed(replace(state, inputs=state.inputs | changes)) if changes else state


def _peak(coordinates: Coordinates, inputs: Values, frame: Frame) -> Whitened:
    structure, size = coordinates.structure, coordinates.size
    lengths = [vectors * length for vectors, length in (t.latent for t in structure.latent_terms)]
    # Beside a series, terms lean on each other, so all but the last term's effects are rotated
    # too. So is the last if it is dense, since it has few coefficients.
    # A series never is: a climb would take its states through every row, and the noise to 0.
    kinds = [term.centring for term in structure.latent_terms]
    count = len(kinds) if kinds[-1:] == [Centring.DENSE] else len(kinds) - 1
    extra = sum(lengths[: kinds.index(Centring.CHAIN) if Centring.CHAIN in kinds else count])
    extra = extra if extra <= MOST_DENSE and not any(x.joint for x in coordinates.shapes) else 0
    axes = np.eye(size + extra)
    axes[:size, :size] = frame.axes
    centre = np.concatenate([frame.centre, np.zeros(sum(lengths))])
    state = Whitened(coordinates, inputs, centre, axes, np.ones(len(centre) - len(axes)))
    if not state._has_moves:
        return climbed(state)
    reduced, predictors = structure.reduced[1], first_predictors(structure)
    values = coordinates.values(centre[None].copy())
    # Terms that are centred with others integrated out depend on the spreads that were found.
    fewest = 3 if any(term.along for term in structure.terms) else 1
    for done in range(1, 16):
        approximation, centre = (
            centring_inputs(coordinates, values, predictors),
            state.centre.copy(),
        )
        for number in range(len(structure.terms)):
            if (anchor := approximation.get(f"stretch{number}.anchor")) is not None:
                centre[coordinates.places(number)] = anchor
            if coordinates.shapes[number].joint and not coordinates.shapes[number].latent:
                at = coordinates.places(number)
                centre[at] = 0
                if done == 1:  # the frame's axes are in the order of the structure's parameters
                    axes[at] = np.eye(len(axes))[np.array(coordinates.order)[at]]
        state = climbed(replace(state, inputs=inputs | approximation, centre=centre))
        values, before = state.values(np.zeros((1, len(centre)))), predictors
        predictors = {name: linear.predictor(values)[0] for name, linear in reduced.items()}
        changes = [
            np.abs(eta - before[name]).max()
            / (np.ptp(eta) + 1e-300 if reduced[name].link.is_linear else 1)
            for name, eta in predictors.items()
        ]
        shift = np.linalg.solve(state.axes, (state.centre - centre)[: len(state.axes)])
        if done >= fewest and not max(changes) > 0.02 and not np.abs(shift).max() > 1:
            break
    return state


def climbed(state: Whitened) -> Whitened:
    d, size = len(state.axes), len(state.centre)
    # The program reads these two arrays in place, so each evaluation costs one call.
    moving = replace(state, centre=state.centre.copy(), axes=np.array(state.axes, order="C"))
    program = moving.program()

    def density(x: Array) -> float:
        moving.centre[:d] = x
        return program.density(np.zeros(size))[0]

    def derivatives(frame: Frame) -> tuple[Array, Array]:
        moving.centre[:d], moving.axes[:] = frame.centre, frame.axes
        rest = np.zeros(size - d)
        return derivatives_at_origin(lambda v: program.density(np.append(v, rest))[1][:d], d)

    return state.at(climb(density, derivatives, Frame(state.centre[:d], state.axes)))
