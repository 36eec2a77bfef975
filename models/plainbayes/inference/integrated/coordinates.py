"""The sampler's vector without the effects, and the inputs of `graphs/summed.py`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from plainbayes.errors import FitError
from plainbayes.inference.graphs.signature import TermShape
from plainbayes.inference.integrated.likelihood import Integrated
from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.inference.nuts.spread_tails import tail_inputs
from plainbayes.inference.nuts.whitening import Whitened, climbed
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.laplace import Frame
from plainbayes.modelling.starts import starts
from plainbayes.modelling.symbolic import owned

NODES = (3, 5, 7, 11, 15, 23, 35, 55, 85, 130)
LIMIT = 0.003  # in log density, between one number of nodes and the next
REACH = 3.0  # in sds, at which they are compared
MOST_PLACINGS = 12
MOST_ENTRIES = 20_000_000  # cells × nodes


@dataclass(frozen=True)
class Summed(Coordinates):
    """The effects are summed over so many `nodes`, about the parabolas of `integrated`.

    `tail` draws in the left tail of their sd, as `changes.draw_in` takes it.
    """

    integrated: Integrated
    nodes: int
    tail: tuple[float, ...] = (0.0, 1.0, 0.0)

    @cached_property
    def spreads(self) -> list[int]:
        number, slots = self.structure.terms.index(self.integrated.term), enumerate(self.slots)
        return [
            k for k, x in slots if (x.term, x.ends) == (number, "positive") and x.form != "constant"
        ]

    @cached_property
    def latent(self) -> dict[int, list[slice]]:
        return {}

    @cached_property
    def shapes(self) -> tuple[TermShape, ...]:
        return tuple(
            TermShape(type(term), name, 0, summed=term is self.integrated.term)
            for name, regression in self.structure.regressions.items()
            for term in regression.terms
        )

    @cached_property
    def inputs(self) -> Values:
        integrated, structure, count = self.integrated, self.structure, len(self.integrated)
        cell = np.tile(np.arange(len(integrated.cells)), self.nodes).astype(np.int32)
        index = np.arange(count * self.nodes, dtype=np.int32).repeat(
            np.tile(integrated.lengths, self.nodes)
        )
        inputs = owned("cells", structure.family.cell_inputs(integrated.cells.take(cell)))
        inputs |= {"summed.index": index, "summed.repeats": integrated.repeats}
        for name, linear in integrated.linear.items():
            (fixed,), (coded,) = linear.terms, linear.coded
            number, offset = structure.terms.index(fixed), linear.offset
            if fixed.held is not None:
                offset = offset + coded.columns @ fixed.held
            columns = coded.columns @ self.basis(number, fixed)
            inputs |= owned(f"term{number}", {"columns": columns.T, "alike": cell})
            inputs[f"offset.{name}"] = offset[cell]
        own = {"index": index, "column0": integrated.column[cell], **self._nodes()}
        inputs |= owned(f"term{structure.terms.index(integrated.term)}", own) | self._priors()
        inputs |= {f"tail{slot}": np.array(self.tail) for slot in self.spreads}
        return {name: np.require(value, requirements="C") for name, value in inputs.items()}

    def _nodes(self) -> Values:
        integrated, column = self.integrated, self.integrated.column
        assert integrated.quadratic is not None
        eta, score, weight = integrated.quadratic
        nodes, weights = np.polynomial.hermite_e.hermegauss(self.nodes)
        return {
            "nodes": nodes,
            "log_weights": np.log(weights) + nodes**2 / 2,
            "anchor": eta,
            "pull": weight * column,
            "score": integrated.totals(score * column),
            "gram": integrated.totals(weight * column**2),
        }

    def _drawn_in(self, points: Array) -> tuple[Array, Array]:
        """The model's own unconstrained parameters, and the log Jacobian."""
        (knee, width, strength), moved, slope = self.tail, points.copy(), np.zeros(len(points))
        for place in map(self.place_of, self.spreads):
            below = (knee - points[:, place]) / width
            depth = width * np.logaddexp(0, below)
            moved[:, place] -= strength * depth**2
            slope = 2 * strength * depth * special.expit(below)
        return moved, np.log1p(slope)

    def values(self, unconstrained: Array) -> Values:
        return super().values(self._drawn_in(unconstrained)[0])

    def log_jacobian(self, unconstrained: Array) -> Array:
        moved, log_jacobian = self._drawn_in(unconstrained)
        return super().log_jacobian(moved) + log_jacobian


def whiten_summed(integrated: Integrated) -> Whitened:
    """About the peak, with the fewest nodes that agree with more. FitError if none do."""
    structure = integrated.structure
    first, *rivals = starts(structure)
    if rivals:
        raise FitError("A prior lies far from the data, and may make a second peak.")
    coordinates = Summed(structure, integrated, NODES[1])
    state = _placed(_at(coordinates, first.frame(coordinates.order)))
    tails = tail_inputs(state.coordinates, state.centre, state.axes, state.program().density)
    for tail in tails.values():
        assert isinstance(state.coordinates, Summed)
        state = _placed(
            _at(replace(state.coordinates, tail=tuple(tail)), Frame(state.centre, state.axes))
        )
    return state


def _placed(state: Whitened) -> Whitened:
    """Climb, and place the nodes again at the peak, until it stays where it is."""
    coordinates = state.coordinates
    assert isinstance(coordinates, Summed)
    integrated = coordinates.integrated
    for _ in range(MOST_PLACINGS):
        before, state = state.centre, climbed(state)
        frame = Frame(state.centre, state.axes)
        is_still = np.linalg.norm(np.linalg.solve(frame.axes, frame.centre - before)) < 1
        integrated = integrated.about(coordinates.values(frame.centre[None]))
        state = _enough_nodes(replace(coordinates, integrated=integrated), frame)
        if is_still:
            return state
    raise FitError("The peak moves whenever the nodes are placed again.")


def _at(coordinates: Summed, frame: Frame) -> Whitened:
    return Whitened(coordinates, coordinates.inputs, frame.centre, frame.axes, np.ones(0))


def _enough_nodes(coordinates: Summed, frame: Frame) -> Whitened:
    d = len(frame.centre)
    directions = np.linalg.qr(np.random.default_rng(0).standard_normal((d, min(d, 3)))).Q.T
    points = np.vstack([np.zeros(d), *(side * directions for side in (REACH, -REACH))])
    fewer: tuple[Whitened, Array] | None = None
    for nodes in NODES:
        if nodes * len(coordinates.integrated.cells) > MOST_ENTRIES:
            break
        state = _at(replace(coordinates, nodes=nodes), frame)
        program = state.program()
        heights = np.array([program.density(point)[0] for point in points])
        with np.errstate(invalid="ignore"):
            if fewer and np.ptp(heights - fewer[1]) < LIMIT:
                return fewer[0]
        fewer = state, heights
    raise FitError("The sum over the effects does not settle as nodes are added.")
