"""A structure as a signature and its inputs, and the way back from the sampler's vector."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.inference.graphs.linear import column_inputs, first_row
from plainbayes.inference.graphs.signature import (
    Signature,
    Slot,
    TermShape,
    ends_of,
    form_of,
    joint_spreads,
)
from plainbayes.inference.nuts.noise import Noise, shared_noise
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.reductions import is_normal_linear, totals_only
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.symbolic import owned, within
from plainbayes.modelling.terms.base import Centring, Term
from plainbayes.modelling.terms.fixed import Fixed

MOST_STRETCHED = 300  # fixed coefficients; moving them costs products with a square matrix
MOST_REWEIGHED = 3e6  # rows × coefficients², which is the cost of each gradient


@dataclass(frozen=True)
class Coordinates:
    """The sampler's vector: the free parameters slot by slot, then each term's standard variables.

    Terms are numbered as in `structure.terms`.
    """

    structure: Structure

    @cached_property
    def slots(self) -> dict[Slot, list[Parameter]]:
        slots: dict[Slot, list[Parameter]] = {}

        def add(term: int | None, role: str, parameter: Parameter, vector: bool) -> None:
            slot = Slot(term, role, form_of(parameter)[0], ends_of(parameter.bounds), vector)
            slots.setdefault(slot, []).append(parameter)

        for part in self.structure.constants.values():
            parameter = part.parameter
            add(
                None,
                parameter.name,
                parameter,
                self.structure.copies > 1 and not parameter.prior.fixed,
            )
        for number, term in enumerate(self.structure.terms):
            for role, found in term.roles.items():
                for parameter in found if isinstance(found, list) else [found]:
                    add(number, role, parameter, isinstance(found, list))
        return slots

    @cached_property
    def free(self) -> list[Parameter]:
        return [one for members in self.slots.values() for one in members if not one.prior.fixed]

    @cached_property
    def order(self) -> list[int]:
        """Where each of `free` stands among the structure's free parameters."""
        positions = {one.name: k for k, one in enumerate(self.structure.free)}
        return [positions[one.name] for one in self.free]

    @property
    def size(self) -> int:
        """How much of the vector is parameters."""
        return len(self.free) * self.structure.copies

    def places(self, term: int) -> Array:
        """Where a term's free parameters are in the vector."""
        names = {
            one.name for slot, found in self.slots.items() if slot.term == term for one in found
        }
        return np.flatnonzero([one.name in names for one in self.free])

    def order_within(self, term: int) -> list[int]:
        """For each of those places, which of the term's own free parameters is there."""
        own = [one.name for one in self.structure.terms[term].parameters if not one.prior.fixed]
        positions = {name: k for k, name in enumerate(own)}
        return [positions[self.free[k].name] for k in self.places(term)]

    @cached_property
    def latent(self) -> dict[int, list[slice]]:
        """Where each vector of each term's standard variables is."""
        found, start = {}, self.size
        for number, term in enumerate(self.structure.terms):
            vectors, length = term.latent
            found[number] = [
                slice(start + i * length, start + (i + 1) * length) for i in range(vectors)
            ]
            start += vectors * length
        return {number: places for number, places in found.items() if places}

    @cached_property
    def edges(self) -> Array:
        """Where each of the signature's variables starts and ends."""
        slots = (members for slot, members in self.slots.items() if slot.form != "constant")
        lengths = [len(members) * self.structure.copies for members in slots]
        latent = [place.stop - place.start for places in self.latent.values() for place in places]
        return np.cumsum([0, *lengths, *latent])

    @cached_property
    def shapes(self) -> tuple[TermShape, ...]:
        shapes = []
        for name, regression in self.structure.regressions.items():
            free = regression.fixed.free
            unbounded = not any(any(one.bounds.finite) for one in free)
            movable = 0 < len(free) <= MOST_STRETCHED and unbounded
            joint, stretched = self._is_joint(name), movable and bool(regression.series)
            shapes.append(TermShape(Fixed, name, 0, stretched, joint=joint and movable))
            shapes += [
                TermShape(type(x), name, x.latent[0], joint=joint and bool(x.centring))
                for x in regression.terms[1:]
            ]
        if shared := self._shared_slots():
            number = [*self.slots][shared[1]].term
            assert number is not None
            shapes[number] = replace(shapes[number], shared=shared)
        return tuple(shapes)

    def _is_joint(self, name: str) -> bool:
        regression = self.structure.regressions[name]
        centred = [term for term in regression.terms if term.centring]
        return bool(centred) and not regression.series and not self.is_reweighed(centred[-1])

    def is_reweighed(self, term: Term) -> bool:
        """Whether it is a last, dense term for the mean, whose rows each have their own scale."""
        structure, scale = self.structure, self.structure.family.scale
        if term.centring is not Centring.DENSE or not structure.regression:
            return False
        is_last = [one for one in structure.regression.terms if one.centring][-1:] == [term]
        affordable = len(structure.reduced[0]) * term.latent[1] ** 2 <= MOST_REWEIGHED
        return is_last and affordable and scale is not None and scale.name in structure.regressions

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether a sparse quadratic form takes the place of Normal cells."""
        cells, regressions = self.structure.reduced[0], self.structure.regressions
        is_joint = all(shape.joint for shape in self.shapes)
        return is_joint and is_normal_linear(cells, regressions)

    @cached_property
    def spreads(self) -> list[int]:
        return joint_spreads(self.slots, self.shapes)

    def joint_places(self, name: str) -> Array:
        """Where those of a regression's coefficients that are whitened together are."""
        found = [np.empty(0, int)]
        for k, shape in enumerate(self.shapes):
            if shape.joint and shape.argument == name:
                found.append(np.r_[*self.latent[k]] if shape.latent else self.places(k))
        return np.concatenate(found)

    @cached_property
    def noise(self) -> Noise | None:
        return shared_noise(self.structure)

    def _shared_slots(self) -> tuple[int, ...]:
        """Those of the noise's argument and of the last series' sd, if both are free."""
        structure = self.structure
        if self.noise is None or structure.regression is None:
            return ()
        last = structure.terms.index(structure.regression.series[-1])
        wanted = (None, self.noise.argument), (last, "sd0")
        free = [(k, slot) for k, slot in enumerate(self.slots) if slot.form != "constant"]
        found = tuple(k for k, x in free if (x.term, x.role) in wanted and x.ends == "positive")
        return found if len(found) == 2 else ()

    def place_of(self, slot: int) -> int:
        """Where a slot of one free parameter is in the vector."""
        return [one.name for one in self.free].index([*self.slots.values()][slot][0].name)

    # Inputs

    @cached_property
    def inputs(self) -> Values:
        """Those that do not change while the peak is sought."""
        structure = self.structure
        cells = totals_only(structure.reduced[0]) if self.is_quadratic else structure.reduced[0]
        inputs = self._cells(cells) | self._columns() | self._priors()
        inputs |= {f"tail{slot}": np.array([0.0, 1.0, 0.0]) for slot in self.spreads}  # left as is
        if self.noise:
            numbers = zip(self.noise._fields[1:], self.noise[1:], strict=True)
            inputs |= owned("noise", {name: np.array(x, float) for name, x in numbers})
        if structure.copies > 1 and not structure.strata.one_cell_each:
            inputs["group"] = structure.strata.index.astype(np.int32)
        return {name: np.require(value, requirements="C") for name, value in inputs.items()}

    def for_moving(self, inputs: Values) -> Values:
        """Inputs that spare the gradient, and the cells if no change of variables uses them."""
        spared = (name for name in inputs if name.endswith(".spared"))
        inputs = inputs | {name: np.array([inputs[name][0], 1], np.int32) for name in spared}
        if any(shape.centred for shape in self.shapes):
            return inputs
        if self.is_quadratic:
            return inputs | {"squares.starts": inputs["squares.starts"][:1]}
        # One cell may lack a kind of row that the compiled code looks up, such as censored ones.
        # The signature then differs, and all the cells are kept.
        one = self._cells(self.structure.reduced[0].take(np.arange(1)))
        found = {x: one.get(x, inputs[x]) for x in inputs if x in one or not x.startswith("cells.")}
        found |= {name: x[:1] for name, x in inputs.items() if name.startswith("offset.")}
        for number in range(len(self.shapes)):
            found |= owned(f"term{number}", first_row(within(inputs, f"term{number}")))
        return found if self.signature(found) == self.signature(inputs) else inputs

    def _cells(self, cells: Cells) -> Values:
        shared = self.structure.constants if self.structure.copies == 1 else ()
        return owned("cells", self.structure.marginal_family.fast_inputs(cells, shared))

    def _columns(self) -> Values:
        inputs: Values = {}
        number = 0
        for name, linear in self.structure.reduced[1].items():
            offset = linear.offset
            for term, coded in zip(linear.terms, linear.coded, strict=True):
                if term.held is not None:
                    offset = offset + coded.columns @ term.held
                found = column_inputs(coded, self.basis(number, term)) | term.constants
                if term.latent[0]:
                    found["length"] = np.array(term.latent[1], np.int32)
                inputs |= owned(f"term{number}", found)
                number += 1
            inputs[f"offset.{name}"] = offset
        return inputs

    def basis(self, number: int, term: Term) -> Array | None:
        """Coefficients that are parameters stand in the order of their slots."""
        if term.basis is None or term.latent[0]:
            return term.basis
        return term.basis[:, self.order_within(number)]

    def _priors(self) -> Values:
        inputs = {}
        for number, (slot, members) in enumerate(self.slots.items()):
            each = slice(None) if slot.vector and slot.term is not None else 0
            for k, column in enumerate(zip(*(form_of(one)[1] for one in members), strict=True)):
                inputs[f"prior{number}.{k}"] = np.array(column, float)[each]
            if slot.ends in ("lower", "upper", "both"):
                ends = np.array([(one.bounds.lower, one.bounds.upper) for one in members], float)
                inputs[f"lower{number}"], inputs[f"upper{number}"] = ends[each, 0], ends[each, 1]
            if slot.vector:
                inputs[f"length{number}"] = np.array(len(members) * self.structure.copies, np.int32)
        return inputs

    def signature(self, inputs: Values) -> Signature:
        structure = self.structure
        links = tuple((name, one.link) for name, one in structure.regressions.items())
        described = tuple(
            (name, "int32" if value.dtype == np.int32 else "float64", value.ndim)
            for name, value in inputs.items()
        )
        return Signature(
            structure.marginal_family, links, tuple(self.slots), self.shapes, described
        )

    # The way back

    def values(self, unconstrained: Array) -> Values:
        """Named values from the rows of an array, whose standard variables are overwritten."""
        copies = self.structure.copies
        free = {
            one.name: one.bounds.constrain(unconstrained[:, k * copies : (k + 1) * copies].copy())
            for k, one in enumerate(self.free)
        }
        values = self.structure.complete(free)
        for number, places in self.latent.items():
            term = self.structure.terms[number]
            for part in chunks(len(unconstrained), 4 * len(places) * term.latent[1]):
                parameters = {one.name: values[one.name][part] for one in term.parameters}
                effects = term.effects(parameters, [unconstrained[part, place] for place in places])
                for place, effect in zip(places, effects.values(), strict=True):
                    unconstrained[part, place] = effect
            values |= {
                name: unconstrained[:, at] for name, at in zip(term.names, places, strict=True)
            }
        return values

    def log_jacobian(self, unconstrained: Array) -> Array:
        """Of the parameters' ranges, for each row."""
        parts = np.split(unconstrained[:, : self.size], len(self.free), axis=1)
        pairs = zip(self.free, parts, strict=True)
        return np.sum([one.bounds.log_jacobian(part).sum(axis=1) for one, part in pairs], axis=0)
