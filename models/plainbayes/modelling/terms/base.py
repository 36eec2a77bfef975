"""What a term of a linear predictor declares.

A term adds its columns times its coefficients. The coefficients follow from the term's parameters,
which have priors, and from standard Normal variables, if it has any.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from plainbayes.data.design import Design, Matrices
from plainbayes.data.formula import Formula
from plainbayes.data.labels import label
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.families.base import Argument, Exponents
from plainbayes.modelling.links import Link
from plainbayes.modelling.priors.parameter import Parameter, PriorSlot
from plainbayes.modelling.response import Response
from plainbayes.modelling.variables import Variable

SEPARATED = (
    "The data are separated along {}: they show the direction of the effect but set no limit to "
    "its size, which rests on the default prior."
)


class Centring(Enum):
    """How a term's coefficients depend on each other, given the data and the other terms.

    It decides how they are sampled about their conditional mean: see `graphs/changes.py`.
    """

    BLOCKS = "blocks"  # only within a group
    DENSE = "dense"  # all on all, under one sd
    CHAIN = "chain"  # each on its two neighbours


@dataclass(frozen=True)
class Coded:
    """A term's (rows, k) columns.

    With an `index`, each column has a coefficient for each of `size` groups, new ones included,
    and a row takes that of its own group. `left_out` rows name no group, and each has a new one.
    `places` says where each group lies, if that matters, as it does for times.
    """

    columns: Array
    index: Array | None = None
    size: int = 0
    left_out: bool = False
    places: Array | None = None

    def take(self, rows: Any) -> "Coded":
        index = None if self.index is None else self.index[rows]
        return replace(self, columns=self.columns[rows], index=index)

    def sparse(self, basis: Array | None = None) -> Any:
        """A column for each coefficient: all the groups' for one effect, and then for the next."""
        from scipy import sparse

        columns = self.columns if basis is None else self.columns @ basis
        if self.index is None:
            return sparse.csc_array(columns)
        places, shape = (np.arange(len(columns)), self.index), (len(columns), self.size)
        return sparse.hstack([sparse.csc_array((x, places), shape) for x in columns.T])


@dataclass(frozen=True)
class Training:
    """What a term learns from. `prefix` starts its names, and `given` are the priors' names."""

    formula: Formula
    design: Design
    matrices: Matrices
    response: Response
    argument: Argument
    link: Link
    prefix: str
    given: frozenset[str]

    @property
    def is_first(self) -> bool:
        return self.argument == self.response.family.first


@dataclass(frozen=True)
class RoughFit:
    """The pilot's fit of a linear predictor, by its fixed coefficients alone.

    `level` is its typical value and `unit` a large change in it. `root @ root.T` is the covariance
    of `coefficients`, and `weights` are the cells' precisions. `firth` has finite estimates and
    their root, if the data may be separated. `between` is a root of what groups add to the squared
    widths of priors. `spread(index)` is the sd of groups about the fit, and `telling(index)` how
    many of them speak of it.
    """

    level: float
    unit: float
    coefficients: Array
    root: Array
    weights: Array
    spread: Callable[[Array], float]
    freedom: float = np.inf
    firth: tuple[Array, Array] | None = None
    between: Array | None = None
    telling: Callable[[Array], int] = len
    names: Sequence[str] = ()
    runaway: str = SEPARATED  # the note for coefficients that only `firth` keeps finite
    lacking: tuple[str, str] = ("events", "failures")  # as its argument has it
    note: str = ""  # for coefficients whose default priors have no note of their own
    start: Array | None = None  # for a search, where it is not to start from the estimates

    @property
    def finite(self) -> tuple[Array, Array]:
        return self.firth or (self.coefficients, self.root)


class Guess(NamedTuple):
    """Where the search for some parameters starts. `axes @ axes.T` is their covariance."""

    names: Sequence[str]
    centre: Array
    axes: Array


class Limits(NamedTuple):
    """What the data do to hold a linear predictor.

    `ends` is -1 for a cell that only pushes it down, 1 for one that only pushes it up, and 0
    otherwise. `flat` has the columns whose priors are improper.
    """

    ends: Array
    weight: Array
    flat: Array
    of_coefficient: Exponents


@dataclass(frozen=True, eq=False, kw_only=True)
class Term(ABC):
    """`coded` is for the model's cells. `priors` is empty until the user's are matched to slots."""

    name: ClassVar[str]
    """What a saved fit calls this kind of term."""
    calls: ClassVar[tuple[str, ...]] = ()
    """The functions of a formula that are this term's, as "walk" would be in `walk(year)`."""
    law: ClassVar[str] = "Normal(0, sd)"
    """How a picture of the model gives the distribution of its coefficients."""
    centring: ClassVar[Centring | None] = None
    """Without one, its standard variables are sampled as they are."""

    coded: Coded
    priors: Mapping[str, Parameter] = field(default_factory=dict)

    @classmethod
    def completed(cls, formula: Formula) -> Formula:
        """The formula with its own calls checked, and any fixed effects that they need."""
        return formula

    @classmethod
    @abstractmethod
    def learn(cls, training: Training, saved: Any = None) -> list[Self]:
        """The terms of this kind in a formula. `saved` lists what `saved_form` gave for each."""

    def saved_form(self) -> Any:
        """As JSON, what it has learnt beyond the design, which is saved too."""
        return None

    def anchored_form(self) -> Any:
        """A saved form under which its priors keep their meaning when rows are added."""
        return self.saved_form()

    @abstractmethod
    def code(self, frame: pd.DataFrame, matrices: Matrices) -> Coded:
        """For any rows."""

    @property
    def along(self) -> tuple[str, ...]:
        """The columns along which it is a curve or a series."""
        return ()

    @property
    def by(self) -> str | None:
        """The column whose groups each have a curve or a series."""
        return None

    @property
    def is_cyclic(self) -> bool:
        return False

    def describe(self, value: Any) -> str:
        """A value of its column, in words."""
        return (
            f"{float(f'{value:.4g}'):g}" if isinstance(value, float) and value % 1 else label(value)
        )

    @property
    def lines(self) -> Sequence[str]:
        """The labels of predictors that it added to the formula, which mean little alone."""
        return ()

    # Priors

    @abstractmethod
    def slots(self, rough: RoughFit) -> list[PriorSlot]: ...

    @property
    @abstractmethod
    def roles(self) -> Mapping[str, Parameter | list[Parameter]]:
        """The parameters, under names that hold nothing of the user's. A list is a vector."""

    @property
    def parameters(self) -> list[Parameter]:
        return [
            one
            for role in self.roles.values()
            for one in (role if isinstance(role, list) else [role])
        ]

    @abstractmethod
    def guesses(self, rough: RoughFit) -> list[Guess]: ...

    @abstractmethod
    def exponents(self, limits: Limits) -> dict[str, Exponents]:
        """For each slot, how the likelihood falls away."""

    # Coefficients

    @property
    def latent(self) -> tuple[int, int]:
        """How many vectors of standard Normal variables it has, and their length."""
        return 0, 0

    @property
    def constants(self) -> Values:
        """Any numbers of the data's that `coefficients` needs."""
        return {}

    @staticmethod
    @abstractmethod
    def coefficients(
        parameters: Mapping[str, Any], standard: Sequence[Any], constants: Mapping[str, Any]
    ) -> list[Any]:
        """One vector for each indexed column, or one for all dense columns.

        Parameters come by role. Only what NumPy and PyTensor share is used, since both run it.
        """

    @staticmethod
    def factor(parameters: Mapping[str, Any], size: int) -> list[list[Any]]:
        """Centred as blocks or densely: the rows of L, where a group's effects are L × standard."""
        return [[parameters["sd"]]]

    def standardiser(self, values: Values) -> Any:
        """With a `centring`: at one draw, the sparse matrix from coefficients to standard ones."""
        raise NotImplementedError

    @property
    def basis(self) -> Array | None:
        """From what `coefficients` gives to those that are reported, if they differ."""
        return None

    @property
    def held(self) -> Array | None:
        """The part of the reported coefficients that priors fix."""
        return None

    # What is reported

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The variables that multiply the columns."""

    @abstractmethod
    def variables(self, exponents: Mapping[str, Exponents]) -> list[Variable]: ...

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The reported variables that follow from the parameters alone. Only operators are used."""
        return {}

    @property
    def stand_ins(self) -> dict[str, str]:
        """The parameters that each stand in for one reported variable, and its name."""
        return {}

    def to_stated(self, reported: Values) -> Values:
        """The stand-ins, from the reported variables."""
        return {}

    def effects(self, values: Mapping[str, Any], standard: Sequence[Any]) -> dict[str, Any]:
        """The reported coefficients, from the parameters by name and the standard variables."""
        by_role = {
            role: values[one.name] for role, one in self.roles.items() if not isinstance(one, list)
        }
        found = self.coefficients(by_role, standard, self.constants)
        if self.basis is not None:
            found = [combine(row, found) for row in self.basis]
        return dict(zip(self.names, found, strict=True))

    def distance(self, values: Values) -> Array | float:
        """The sum of squares of the standard variables, worked back from the reported ones.

        It shares no code with `coefficients`, so that the audit can hold one against the other.
        """
        return 0.0

    def draw(self, values: Values, rng: np.random.Generator, coded: Coded | None = None) -> Values:
        """The coefficients afresh, or those in `values` with more for the new groups of `coded`."""
        return {}

    def notes(self, score: Array, weight: Array) -> list[str]:
        """What to say of a fit that leaves the cells these scores and precisions."""
        return []


def count_bounded(index: Array, ends: Array, weight: Array) -> int:
    """How many groups have cells that hold their effect on both sides. See `Limits` for `ends`."""
    low, high = (np.bincount(index, weight * (ends != end)) > 0 for end in (-1, 1))
    return int((low & high).sum())


def combine(weights: Array, terms: Sequence[Any]) -> Any:
    """Σ weight × term, for arrays that broadcast and for PyTensor variables alike."""
    used = np.flatnonzero(weights).tolist()
    if len(used) == 1 and weights[used[0]] == 1:
        return terms[used[0]]
    return sum(float(weights[k]) * terms[k] for k in used)
