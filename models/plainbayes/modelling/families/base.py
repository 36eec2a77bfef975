"""What a family of outcomes declares.

A family's methods take the values of its arguments last, in the order of `arguments`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from plainbayes.data.cells import Cells, Reduction
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.counts import Counts
from plainbayes.modelling.links import Link
from plainbayes.modelling.pilot import Pilot, likeliest
from plainbayes.modelling.priors.parameter import Default
from plainbayes.modelling.request import Request
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import NO_SIZE, Size, Support
from plainbayes.modelling.symbolic import Symbol

type Exponents = tuple[Array | float, Array | float]
"""The likelihood goes as x^low near 0, and as |x|^high far out or as (1 − x)^high near 1."""


class SecondForm(NamedTuple):
    """Another parameter that a prior may be put on, which goes as the argument to some `power`.

    Both functions also get the other values by name, and use only operators.
    """

    name: str
    power: float
    to_argument: Callable[[Any, Mapping[str, Any]], Any]
    from_argument: Callable[[Any, Mapping[str, Any]], Any]


@dataclass(frozen=True)
class Argument:
    """`default` gives its prior where it has no formula, and `links` are those a formula can use.

    `is_mean` marks the outcome's mean for one unit of size, `is_log` the logarithm of a typical
    outcome, and `is_scale` a spread in the units of the first argument. `meaning` is a noun for it.

    `direction` is -1 if the outcome falls as it rises. `lacking` says what rows lack if they only
    push it down, and if they only push it up. `held` is the sd of a prior that the pilot needs on
    it. With a `prefix`, it follows the model's own formula, and its coefficients are named so.
    `shares` names the Dirichlet prior that it is a part of. One that is not `shown` is left out of
    summaries.
    """

    name: str
    range: Bounds
    default: Callable[[Pilot, str], Default]
    links: tuple[Link, ...] = ()
    meaning: str = ""
    is_mean: bool = False
    is_log: bool = False
    is_scale: bool = False
    second_form: SecondForm | None = None
    direction: int = 1
    lacking: tuple[str, str] = ("events", "failures")
    held: float = inf
    prefix: str = ""
    shares: str = ""
    shown: bool = True


@dataclass(frozen=True)
class Conjugate:
    """A closed-form posterior, one member for each group.

    `predictive(groups, size)` is the distribution of a new outcome. `joint(n, rng)` is needed
    only where the parameters are not independent.
    """

    marginals: dict[str, Distribution]
    predictive: Callable[[Array, Array], Distribution]
    joint: Callable[[int, np.random.Generator], Values] | None = None

    def sample(self, n: int, rng: np.random.Generator) -> Values:
        if self.joint is not None:
            return self.joint(n, rng)
        return {name: marginal.sample(n, rng) for name, marginal in self.marginals.items()}


class Family(ABC):
    """The model's formula is for the first of `arguments`. The docstring is the builder's."""

    name: str
    title: str
    support: Support
    arguments: tuple[Argument, ...]
    size: Size = NO_SIZE
    reduction: Reduction = "rows"
    """What the likelihood needs of rows that share their arguments. "moments" means a Normal."""
    wider: str | None = None
    """The family to try when the data vary more than this one allows."""
    is_glm = True
    """Whether `statistic` and `information` give the first argument's score. If not, the pilot
    climbs the likelihood itself."""
    needs_pilot = True
    """False if the default priors and `starting_values` are good enough without one."""
    levels: tuple[str, ...] = ()
    """The outcome's categories, if it is one of a few labels."""
    derived: Mapping[str, Bounds] = MappingProxyType({})
    """What `derive` gives. These are reported in the place of the variables `stood_in_for`."""
    stood_in_for: tuple[str, ...] = ()

    def __repr__(self) -> str:
        """All that compiled code depends on, and nothing of the user's."""
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def first(self) -> Argument:
        return self.arguments[0]

    @property
    def names(self) -> list[str]:
        return [argument.name for argument in self.arguments]

    @property
    def mean_name(self) -> str:
        """The variable that is the outcome's mean, in a model without predictors."""
        return self.first.name if self.first.is_mean else "mean"

    @property
    def mean_range(self) -> Bounds:
        return self.first.range if self.first.is_mean else self.support.bounds

    @property
    def scale(self) -> Argument | None:
        return next((argument for argument in self.arguments if argument.is_scale), None)

    @property
    def is_proportional(self) -> bool:
        """Whether the mean for one trial or one unit of exposure is the same at every size."""
        return True

    def in_order[T](self, named: Mapping[str, T]) -> list[T]:
        return [named[name] for name in self.names]

    # Every family has these

    @abstractmethod
    def distribution(self, *size_and_arguments: Any, **_: Any) -> Distribution:
        """A row's outcome, on SciPy."""

    def pymc(self, *size_and_arguments: Any, **_: Any) -> tuple[Any, dict[str, Tensor]]:
        """A row's outcome, as a PyMC distribution and its keywords.

        Where PyMC has none, the family gives the `symbolic_` methods instead.
        """
        return None, {}

    def guess_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        """For each group, rough values of the later arguments, given each cell's first."""
        return ()

    # These have a general form, which a family may replace with one that is faster or surer

    def as_asked(self, request: Request, has_predictors: bool) -> "Family":
        """The family for one model, if its arguments depend on that."""
        return self

    def settled(self, request: Request, cells: Cells) -> Request:
        """The request, with anything that `as_asked` must learn from the data."""
        return request

    def mean(self, *arguments: Array, size: Array | float = 1.0) -> Array:
        """The expected outcome for one trial, one unit of exposure or one measurement."""
        if self.first.is_mean:
            return arguments[0]
        return self.distribution(1.0, *arguments).mean()

    def statistic(self, cells: Cells) -> Array:
        """Each cell's own estimate of the first argument."""
        return cells.mean

    def starting_values(self, cells: Cells) -> Sequence[float]:
        """Rough values of all the arguments."""
        first = np.average(self.statistic(cells), weights=cells.weight + 1e-300)
        if self.support.whole:
            first = (first * cells.weight.sum() + 0.5) / (cells.weight.sum() + self.size.caps)
        others = self.guess_others(cells, Strata.whole(len(cells)), np.array([first]))
        return [float(first), *(value.item() for value in others)]

    def ends(self, cells: Cells, argument: Argument) -> Array:
        """-1 for a cell that only pushes the argument down, 1 for one that only pushes it up."""
        if argument != self.first:
            return np.zeros(len(cells), int)
        allowed = self.mean_range
        return (cells.mean >= allowed.upper).astype(int) - (cells.mean <= allowed.lower)

    def smoothed(self, cells: Cells, typical: float) -> Array:
        """`statistic`, kept off the ends of the first argument's range."""
        return self.statistic(cells)

    def log_likelihood(self, cells: Cells, *arguments: Any, **_: Any) -> Array:
        """One term for each cell, along the last axis, up to a constant."""
        outcome = self.distribution(cells.size, *arguments)
        if cells.kind == "sums" and isinstance(outcome, Counts):
            return outcome.log_likelihood(cells.outcome)
        return cells.repeats * outcome.log_density(cells.outcome)

    def cost(self, cells: Cells) -> int:
        """The work of `log_likelihood`, in densities."""
        return len(cells)

    def information(self, cells: Cells, *arguments: Any, **_: Any) -> Array:
        """The precision of `statistic`. The general form is for a first argument that is a mean."""
        variance = self.distribution(cells.size, *arguments).sd() ** 2
        precision = np.divide(cells.size**2, variance, out=np.zeros(len(cells)), where=variance > 0)
        return cells.repeats * precision

    def estimate_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        """As `guess_others`, but by the likelihood, and inf where it sets no upper limit."""
        guesses = list(self.guess_others(cells, strata, first))

        def profile(k: int) -> Array:
            def height(value: Array) -> Array:
                others = map(strata.spread, [*guesses[:k], value, *guesses[k + 1 :]])
                return strata.total(self.log_likelihood(cells, first, *others))

            return likeliest(height, guesses[k])

        return [profile(k) for k in range(len(guesses))]

    # These are optional

    def conjugate(self, cells: Cells, *parameters: Any, **_: Any) -> Conjugate | None:
        """The posterior in closed form, from one cell for each group."""
        return None

    def closed_form(self, cells: Cells, strata: Strata, *parameters: Any) -> Conjugate | None:
        """The same, for a family whose groups have a cell for each outcome."""
        return None

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The `derived` variables. Only operators are used, so PyTensor can run it."""
        return {}

    def from_derived(self, values: Values) -> Values:
        """The way back."""
        return {}

    def tails(
        self, cells: Cells, strata: Strata, *parameters: Any, **_: Any
    ) -> Sequence[Exponents] | None:
        """Each argument's exponents, for each group. Without them, they are found numerically."""
        return None

    def regression_tails(
        self, cells: Cells, flat: int, collapse: float, *parameters: Any, **_: Any
    ) -> Sequence[Exponents] | None:
        """As `tails` where the first argument has a formula, and its entry is a coefficient's.

        `flat` coefficients have improper priors. If the predictors fit a measurement perfectly,
        the likelihood goes as scale^collapse near 0; otherwise `collapse` is inf.
        """
        found = self.tails(cells, Strata.whole(len(cells)), None, *parameters)
        return found and [(0, -inf), *found[1:]]

    def outcome_moments(self, *parameters: Any, **_: Any) -> float:
        """The order below which an outcome has moments, given the arguments."""
        return inf

    # In PyTensor, with each argument as a `Symbol`. The general forms use `pymc`

    def symbolic_inputs(self, outcome: Array, size: Array) -> Values:
        """The `data` of some outcomes."""
        return {"outcome": outcome, "size": size}

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        """Each outcome's log density."""
        import pymc as pm

        kind, keywords = self.pymc(data["size"], *(one.x for one in symbols))
        return pm.logp(kind.dist(**keywords), data["outcome"])

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        """The log probability of a value above each outcome, or else of one that is not.

        Censoring and truncation need it.
        """
        raise NotImplementedError

    def symbolic_zero(self, size: Tensor, *symbols: Symbol) -> Tensor:
        """The log probability of a count of 0."""
        return self.symbolic_density({"outcome": 0, "size": size}, *symbols)

    def symbolic_draw(self, size: Tensor, arguments: Sequence[Tensor], shape: Tensor) -> Tensor:
        kind, keywords = self.pymc(size, *arguments)
        return kind.dist(**keywords, size=shape)

    def row_inputs(self, cells: Cells) -> Values:
        """The data for `symbolic_rows`, from cells that are rows."""
        return {**self.symbolic_inputs(cells.outcome, cells.size), "repeats": cells.repeats}

    def symbolic_rows(self, data: Mapping[str, Tensor], count: int, *symbols: Symbol) -> Tensor:
        """The log likelihood of each of `count` cells."""
        return data["repeats"] * self.symbolic_density(data, *symbols)

    def cell_inputs(self, cells: Cells) -> Values:
        """The data for `symbolic_cells`."""
        return self.row_inputs(cells)

    def symbolic_cells(self, data: Mapping[str, Tensor], *symbols: Any, **_: Any) -> Tensor:
        """Each cell's log likelihood, up to a constant, under the family's own `reduction`."""
        count = next((one.x.shape[0] for one in symbols if one.x.ndim), 1)
        return self.symbolic_rows(data, count, *symbols)

    def fast_inputs(self, cells: Cells, shared: Container[str]) -> Values:
        """The data for `fast_log_likelihood`. The arguments in `shared` serve all cells."""
        return self.cell_inputs(cells)

    def fast_log_likelihood(self, data: Mapping[str, Tensor], *symbols: Any, **_: Any) -> Tensor:
        """Of all the cells, up to a constant. NUTS runs on this."""
        return self.symbolic_cells(data, *symbols).sum()
