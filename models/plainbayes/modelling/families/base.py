"""What a family of outcomes declares.

A family's methods take the values of its arguments last, in the order of `arguments`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar, NamedTuple

import numpy as np

from plainbayes.data.cells import Cells, Reduction
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.links import Link
from plainbayes.modelling.pilot import Pilot, likeliest
from plainbayes.modelling.priors.parameter import Default
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import NO_SIZE, Size, Support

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

    name: ClassVar[str]
    title: ClassVar[str]
    support: ClassVar[Support]
    arguments: ClassVar[tuple[Argument, ...]]
    size: ClassVar[Size] = NO_SIZE
    reduction: ClassVar[Reduction] = "rows"
    """What the likelihood needs of rows that share their arguments. "moments" means a Normal."""
    wider: ClassVar[str | None] = None
    """The family to try when the data vary more than this one allows."""

    def __repr__(self) -> str:
        return self.name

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

    def in_order[T](self, named: Mapping[str, T]) -> list[T]:
        return [named[name] for name in self.names]

    # Every family has these

    @abstractmethod
    def distribution(self, *size_and_arguments: Any, **_: Any) -> Distribution:
        """A row's outcome, on SciPy."""

    @abstractmethod
    def pymc(self, *size_and_arguments: Any, **_: Any) -> tuple[Any, dict[str, Tensor]]:
        """A row's outcome, as a PyMC distribution and its keywords."""

    def guess_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        """For each group, rough values of the later arguments, given each cell's first."""
        return ()

    # These have a general form, which a family may replace with one that is faster or surer

    def mean(self, *arguments: Array) -> Array:
        """The expected outcome for one trial, one unit of exposure or one measurement."""
        if self.first.is_mean:
            return arguments[0]
        return self.distribution(1.0, *arguments).mean()

    def statistic(self, cells: Cells) -> Array:
        """Each cell's own estimate of the first argument."""
        return cells.mean

    def smoothed(self, cells: Cells, typical: float) -> Array:
        """`statistic`, kept off the ends of the first argument's range."""
        return self.statistic(cells)

    def log_likelihood(self, cells: Cells, *arguments: Any, **_: Any) -> Array:
        """One term for each cell, along the last axis, up to a constant."""
        return cells.repeats * self.distribution(cells.size, *arguments).log_density(cells.outcome)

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

    def fast_inputs(self, cells: Cells, shared: Container[str]) -> Values | None:
        """The data for `fast_log_likelihood`. `shared` names arguments that no cell has its own of.

        Without these two, NUTS runs on the log density of the `pymc` distribution.
        """
        return None

    def fast_log_likelihood(self, data: Mapping[str, Tensor], *symbols: Any, **_: Any) -> Tensor:
        """Up to a constant, with each argument as a `Symbol`."""
        raise NotImplementedError
