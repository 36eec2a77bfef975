"""A structure as a recipe and its inputs, and the way back from the sampler's vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.inference.graphs.recipe import Recipe, Slot, ends_of, form_of
from plainbayes.maths.arrays import Array
from plainbayes.modelling.families.base import Values
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.structures.base import Structure
from plainbayes.modelling.structures.effects import Effects
from plainbayes.modelling.structures.linear import Linear
from plainbayes.modelling.structures.pooled import Pooled
from plainbayes.modelling.structures.regression import Regression


@dataclass(frozen=True)
class Layout:
    """The sampler's vector: each free parameter's members, slot by slot, then each term's z."""

    structure: Structure

    @property
    def terms(self) -> list[Effects]:
        return self.structure.effects if isinstance(self.structure, Regression) else []

    @cached_property
    def linear(self) -> Linear:
        assert isinstance(self.structure, Regression)
        return self.structure.linear.rotated()

    @cached_property
    def slots(self) -> dict[Slot, list[Parameter]]:
        roles = {}
        if isinstance(self.structure, Regression):
            roles = {one.name: "coefficients" for one in self.structure.coefficients}
        for number, term in enumerate(self.terms):
            for i, name in enumerate(term.sd_priors):
                roles[name] = f"sd{number}_{i}"
                roles |= {term.partial_name(i, j): f"partial{number}_{i}_{j}" for j in range(i)}
        slots: dict[Slot, list[Parameter]] = {}
        for parameter in self.structure.parameters:
            role = roles.get(parameter.name, parameter.name)
            if role == "coefficients" and parameter.prior.fixed:
                continue  # it is part of the offset
            vector = role == "coefficients" or (
                self.structure.members > 1 and not parameter.prior.fixed
            )
            slot = Slot(role, form_of(parameter)[0], ends_of(parameter.bounds), vector)
            slots.setdefault(slot, []).append(parameter)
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
        return len(self.free) * self.structure.members

    @property
    def term_sizes(self) -> list[int]:
        return [len(term.names) * term.matrix.size for term in self.terms]

    @cached_property
    def edges(self) -> Array:
        """Where each of the recipe's variables starts and ends."""
        slots = (members for slot, members in self.slots.items() if slot.form != "constant")
        lengths = [len(members) * self.structure.members for members in slots]
        return np.cumsum(
            [0, *lengths, *(term.matrix.size for term in self.terms for _ in term.names)]
        )

    @cached_property
    def inputs(self) -> Values:
        """The inputs that do not change while the peak is sought."""
        inputs = self._data()
        for number, (slot, members) in enumerate(self.slots.items()):
            one_each = slice(None) if slot.role == "coefficients" else 0
            for k, column in enumerate(zip(*(form_of(one)[1] for one in members), strict=True)):
                inputs[f"prior{number}_{k}"] = np.array(column, float)[one_each]
            if slot.ends in ("lower", "upper", "both"):
                inputs[f"lower{number}"] = np.array([one.bounds.lower for one in members], float)[
                    one_each
                ]
                inputs[f"upper{number}"] = np.array([one.bounds.upper for one in members], float)[
                    one_each
                ]
            if slot.vector:
                inputs[f"length{number}"] = np.array(
                    len(members) * self.structure.members, np.int32
                )
        return {name: np.require(value, requirements="C") for name, value in inputs.items()}

    def _data(self) -> Values:
        structure, family = self.structure, self.structure.family
        if isinstance(structure, Pooled):
            return structure.population.statistics(structure.cells)
        if not isinstance(structure, Regression):
            return family.statistics(structure.cells, common=structure.members == 1)
        linear, order = self.linear, self.order[: len(structure.free_coefficients)]
        data = {**family.statistics(linear.cells, common=False), "offset": linear.offset}
        if sparse := linear.sparse():
            data["places"], data["entries"] = sparse
            data["unmixing"] = linear.unmixing[:, order]
        else:
            data["columns"] = linear.columns.T[order]
        for number, group in enumerate(linear.groups):
            data[f"index{number}"] = group.index.astype(np.int32)
            data |= {f"column{number}_{k}": column for k, column in enumerate(group.columns.T)}
        return data

    def recipe(self, inputs: Values) -> Recipe:
        structure = self.structure
        link = structure.link.name if isinstance(structure, Regression) else ""
        described = tuple(
            (name, "int32" if value.dtype == np.int32 else "float64", value.ndim)
            for name, value in inputs.items()
        )
        terms = tuple(len(term.names) for term in self.terms)
        return Recipe(
            structure.family.name, structure.layout, link, tuple(self.slots), terms, described
        )

    def values(self, unconstrained: Array) -> Values:
        """Named values, shaped (draws, members), from the first `size` columns."""
        members = self.structure.members
        free = {
            one.name: one.bounds.constrain(unconstrained[:, k * members : (k + 1) * members])
            for k, one in enumerate(self.free)
        }
        return self.structure.complete(free)

    def split_effects(self, joined: Array) -> list[list[Array]]:
        """For each term, one array for each of its columns."""
        parts = np.split(joined, np.cumsum(self.term_sizes)[:-1], axis=-1)
        return [
            np.split(part, len(term.names), axis=-1)
            for term, part in zip(self.terms, parts, strict=False)
        ]
