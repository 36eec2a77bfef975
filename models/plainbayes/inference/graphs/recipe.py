"""All that a compiled model depends on. It holds no numbers of the user's, and needs no PyMC."""

import hashlib
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from plainbayes.maths.bounds import POSITIVE, UNIT, Bounds
from plainbayes.modelling.priors.parameter import Parameter

_COMPILED = (
    "modelling/families/*",
    "modelling/structures/effects",
    "inference/graphs/*",
    "maths/elementary",
    "inference/nuts/callback",
    "inference/nuts/compiled",
    "inference/nuts/machine_code",
)
_COMPILERS = ("pymc", "pytensor", "numba", "llvmlite", "scipy")


@dataclass(frozen=True)
class Slot:
    """One parameter, or a vector of them, with one form of prior and one kind of range."""

    role: str
    form: str
    ends: str
    vector: bool


@dataclass(frozen=True)
class Recipe:
    """`terms` has each group term's number of effects; `inputs` has names, types and ranks."""

    family: str
    layout: str
    link: str
    slots: tuple[Slot, ...]
    terms: tuple[int, ...]
    inputs: tuple[tuple[str, str, int], ...]

    @property
    def variables(self) -> list[tuple[str, bool]]:
        """The parts of the sampler's vector, in order, and whether each is itself a vector."""
        slots = enumerate(self.slots)
        free = [(f"slot{k}", slot.vector) for k, slot in slots if slot.form != "constant"]
        terms = enumerate(self.terms)
        return free + [(f"z{term}_{i}", True) for term, size in terms for i in range(size)]


@cache
def edition() -> str:
    """Changes with any code that a compiled model could depend on."""
    package, digest = Path(__file__).parents[2], hashlib.sha256(sys.version.encode())
    for file in sorted(file for pattern in _COMPILED for file in package.glob(f"{pattern}.py")):
        digest.update(file.read_bytes())
    digest.update(str([version(name) for name in _COMPILERS]).encode())
    return digest.hexdigest()[:16]


def form_of(parameter: Parameter) -> tuple[str, tuple[float, ...]]:
    """The form of a prior's density, and the numbers that go into it."""
    chosen = parameter.prior
    if (kernel := chosen.kernel) is not None:
        if chosen.kind in ("flat", "uniform") and ends_of(parameter.bounds) not in (
            "positive",
            "unit",
        ):
            return "flat", ()
        # Only the terms that can be non-zero, because 0 × inf would spoil the density's far ends.
        if "scale" in kernel.terms:
            return "inverse_gamma", (kernel.power, kernel.scale)
        if "complement" in kernel.terms or (
            parameter.bounds == UNIT and "rate" not in kernel.terms
        ):
            return "beta", (kernel.power, kernel.complement)
        return "gamma", (kernel.power, kernel.rate)
    if chosen.kind == "cauchy":
        return "student_t", (1.0, *chosen.arguments)
    return "per_sigma" if chosen.per_sigma else chosen.kind, chosen.arguments


def ends_of(bounds: Bounds) -> str:
    if bounds in (POSITIVE, UNIT):
        return "positive" if bounds == POSITIVE else "unit"
    return ("real", "upper", "lower", "both")[2 * bounds.finite[0] + bounds.finite[1]]
