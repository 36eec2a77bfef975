"""The sampler's vector without the effects, and the inputs of `graphs/summed.py`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plainbayes.errors import FitError
from plainbayes.inference.graphs.signature import TermShape
from plainbayes.inference.integrated.likelihood import Integrated
from plainbayes.inference.nuts.coordinates import Coordinates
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
    """The effects are summed over so many `nodes`, about the parabolas of `integrated`."""

    integrated: Integrated
    nodes: int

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


def whiten_summed(integrated: Integrated) -> Whitened:
    """About the peak, with the fewest nodes that agree with more. FitError if none do."""
    structure = integrated.structure
    first, *rivals = starts(structure)
    if rivals:
        raise FitError("A prior lies far from the data, and may make a second peak.")
    coordinates = Summed(structure, integrated, NODES[1])
    state = _at(coordinates, first.frame(coordinates.order))
    for _ in range(MOST_PLACINGS):
        before, state = state.centre, climbed(state)
        frame = Frame(state.centre, state.axes)
        is_still = np.linalg.norm(np.linalg.solve(frame.axes, frame.centre - before)) < 1
        integrated = integrated.about(coordinates.values(frame.centre[None].copy()))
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
