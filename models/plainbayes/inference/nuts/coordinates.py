"""A structure as a signature and its inputs, and the way back from the sampler's vector."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plainbayes.inference.graphs.linear import column_inputs
from plainbayes.inference.graphs.signature import (
    Signature,
    Slot,
    TermShape,
    ends_of,
    form_of,
)
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.symbolic import owned
from plainbayes.modelling.terms.base import Term

MOST_STRETCHED = 300  # coefficients; stretching them costs two products with a square matrix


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
            free, indexed = regression.fixed.free, regression.groups or regression.series
            unbounded = not any(any(one.bounds.finite) for one in free)
            stretched = bool(indexed) and 0 < len(free) <= MOST_STRETCHED and unbounded
            shapes += [
                TermShape(type(term), name, term.latent[0], stretched and k == 0)
                for k, term in enumerate(regression.terms)
            ]
        if shared := self._shared_noise():
            number = [*self.slots][shared[1]].term
            assert number is not None
            shapes[number] = replace(shapes[number], shared=shared)
        return tuple(shapes)

    def _shared_noise(self) -> tuple[int, ...]:
        """The slots of the scale and of a series' sd, if nearly every row has its own state."""
        structure, scale = self.structure, self.structure.family.scale
        series = structure.regression.series if structure.regression else []
        if not (scale and series) or series[-1].coded.size < 0.9 * structure.cells.count.sum():
            return ()
        wanted = (None, scale.name), (structure.terms.index(series[-1]), "sd0")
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
        shared = structure.constants if structure.copies == 1 else ()
        cells = structure.marginal_family.fast_inputs(structure.reduced[0], shared)
        inputs = owned("cells", cells) | self._columns() | self._priors()
        if structure.copies > 1 and not structure.strata.one_cell_each:
            inputs["group"] = structure.strata.index.astype(np.int32)
        return {name: np.require(value, requirements="C") for name, value in inputs.items()}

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
