"""Names for PyMC, xarray and netCDF, which refuse slashes and need every name to be distinct."""

from dataclasses import dataclass
from functools import cached_property

from plainbayes.modelling.structures.base import Block, Structure

_LOOKALIKES = str.maketrans({"/": "∕", "\0": "␀"})


@dataclass(frozen=True)
class Names:
    structure: Structure

    @cached_property
    def _variables(self) -> set[str]:
        return {self.variable(block.name) for block in self.structure.blocks}

    @staticmethod
    def variable(name: str) -> str:
        safe = name.translate(_LOOKALIKES).replace("::", "∷").strip(":")
        return f"{safe}_" if safe in ("chain", "draw", "", ".", "..") else safe

    def _apart(self, name: str, suffix: str, *taken: str | None) -> str:
        name = self.variable(name)
        while name in self._variables or name in taken:
            name += suffix
        return name

    def dimension(self, block: Block) -> str | None:
        return block.dimension and self._apart(block.dimension, "_level")

    @cached_property
    def coordinates(self) -> dict[str, list[str]]:
        named = ((self.dimension(block), block.labels) for block in self.structure.blocks)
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
