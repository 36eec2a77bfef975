"""All that a compiled model depends on. It holds no numbers of the user's, and needs no PyMC."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from plainbayes.maths.bounds import POSITIVE, UNIT, Bounds
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.links import Link
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.terms.base import Centring, Term

_COMPILED = (
    "modelling/families/*",
    "modelling/terms/*",
    "modelling/links",
    "modelling/response",
    "modelling/symbolic",
    "inference/graphs/*",
    "maths/compiled_special",
    "maths/elementary",
    "maths/triangular",
    "inference/nuts/callback",
    "inference/nuts/compiled",
    "inference/nuts/machine_code",
)
_COMPILERS = ("pymc", "pytensor", "numba", "llvmlite", "scipy")

# What every model reads before its own inputs: the whitening, and where each variable starts.
FRAME = (
    ("centre", "float64", 1),
    ("axes", "float64", 2),
    ("scale", "float64", 1),
    ("edges", "int64", 1),
)


@dataclass(frozen=True)
class Slot:
    """One parameter, or a vector of them, with one form of prior and one kind of range.

    `term` is the number of the term that it belongs to, or None for an argument of the family.
    """

    term: int | None
    role: str
    form: str
    ends: str
    vector: bool


@dataclass(frozen=True)
class TermShape:
    """`latent` counts its vectors of standard variables.

    The terms of one argument that are `joint` are whitened together, given their spreads. Beside
    a series they go one by one: a term that is `centred` is sampled about its conditional mean,
    and one that is `stretched` in units of its sd given the other terms' spreads.
    `shared` has the slots of the family's spread and of its own sd, if the two share the noise.
    The effects of one that is `summed` are integrated out.
    """

    kind: type[Term]
    argument: str
    latent: int
    stretched: bool = False
    shared: tuple[int, ...] = ()
    joint: bool = False
    summed: bool = False

    @property
    def centred(self) -> Centring | None:
        return None if self.joint or self.summed else self.kind.centring


@dataclass(frozen=True)
class Signature:
    """`inputs` has names, types and ranks."""

    family: Family
    links: tuple[tuple[str, Link], ...]
    slots: tuple[Slot, ...]
    terms: tuple[TermShape, ...]
    inputs: tuple[tuple[str, str, int], ...]

    @property
    def variables(self) -> list[tuple[str, bool]]:
        """The parts of the sampler's vector, in order, and whether each is itself a vector."""
        slots, terms = enumerate(self.slots), enumerate(self.terms)
        free = [(f"slot{k}", slot.vector) for k, slot in slots if slot.form != "constant"]
        return free + [(f"z{k}_{i}", True) for k, term in terms for i in range(term.latent)]

    @property
    def moved(self) -> list[str]:
        """Those of `variables` that are moved before the model uses them."""
        slots, terms = enumerate(self.slots), enumerate(self.terms)
        fixed = [k for k, x in enumerate(self.terms) if x.stretched or (x.joint and not x.latent)]
        free = [f"slot{k}" for k, slot in slots if slot.term in fixed]
        free += [f"slot{k}" for term in self.terms for k in term.shared]
        free += [f"slot{k}" for k in joint_spreads(self.slots, self.terms)]
        return free + [f"z{k}_{i}" for k, x in terms if x.kind.centring for i in range(x.latent)]


def joint_spreads(slots: Iterable[Slot], terms: Sequence[TermShape]) -> list[int]:
    """The slots of the free spreads of the terms that are whitened together."""
    joint = [k for k, term in enumerate(terms) if term.joint and term.latent]
    free = ((k, slot) for k, slot in enumerate(slots) if slot.form != "constant")
    return [k for k, slot in free if slot.term in joint and slot.ends == "positive"]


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
