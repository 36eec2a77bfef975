"""Names for PyMC, xarray and netCDF, which refuse slashes and need every name to be distinct."""

from dataclasses import dataclass
from functools import cached_property

from plainbayes.modelling.structure import Structure
from plainbayes.modelling.variables import Variable

_LOOKALIKES = str.maketrans({"/": "∕", "\0": "␀"})


@dataclass(frozen=True)
class Names:
    structure: Structure

    @cached_property
    def _variables(self) -> set[str]:
        return {self.variable(variable.name) for variable in self.structure.variables}

    @staticmethod
    def variable(name: str) -> str:
        safe = name.translate(_LOOKALIKES).replace("::", "∷").strip(":")
        return f"{safe}_" if safe in ("chain", "draw", "", ".", "..") else safe

    def _apart(self, name: str, suffix: str, *taken: str | None) -> str:
        name = self.variable(name)
        while name in self._variables or name in taken:
            name += suffix
        return name

    def dimension(self, variable: Variable) -> str | None:
        return variable.dimension and self._apart(variable.dimension, "_level")

    def dimension_of(self, name: str) -> str | None:
        return self.dimension(next(one for one in self.structure.variables if one.name == name))

    @cached_property
    def coordinates(self) -> dict[str, list[str]]:
        named = (
            (self.dimension(variable), variable.labels) for variable in self.structure.variables
        )
        return {name: list(labels) for name, labels in named if name}

    @cached_property
    def outcome(self) -> str:
        return self._apart(
            self.structure.observations.columns.outcome, "_observed", *self.coordinates
        )

    @cached_property
    def size(self) -> str | None:
        column = self.structure.observations.columns.size
        return column and self._apart(column, "_observed", *self.coordinates, self.outcome)

    @cached_property
    def row(self) -> str:
        return self._apart("row", "_number", *self.coordinates, self.outcome, self.size)
