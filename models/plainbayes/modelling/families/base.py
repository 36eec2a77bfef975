"""What a family of outcomes declares. One subclass, in one file, adds a family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.data.cells import Cells, Reduction
from plainbayes.data.observations import Observations
from plainbayes.data.validation import Rule
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.pilot import Pilot, likeliest
from plainbayes.modelling.priors.parameter import Offer, Parameter

type Values = dict[str, Array]
type Tails = dict[str, tuple[ArrayLike, ArrayLike]]
type Tensor = Any


@dataclass(frozen=True)
class Overview:
    """The data's overall level and spread."""

    observations: Observations

    @cached_property
    def weight(self) -> float:
        return float(self.observations.cells.weight.sum())

    @cached_property
    def mean(self) -> float:
        cells = self.observations.cells
        first = cells.mean[0] if cells.kind == "moments" else 0.0
        return float(first + cells.weight @ (cells.mean - first) / (self.weight or 1))

    @cached_property
    def sd(self) -> float:
        """For measurements. Known standard errors count towards it."""
        cells, known = self.observations.cells, self.observations.columns.size is not None
        if np.ptp(cells.mean) == 0 and not cells.squares.any() and not known:
            return 0.0
        count = self.observations.count
        squares = cells.squares.sum() + cells.weight @ (cells.mean - self.mean) ** 2
        return float(np.sqrt((squares * count / max(count - 1, 1) + known * count) / self.weight))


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
    """`location` is the outcome's mean for one unit of `size`; `others` hold further parameters."""

    name: ClassVar[str]
    title: ClassVar[str]
    location: ClassVar[str]
    range: ClassVar[Bounds]
    others: ClassVar[tuple[str, ...]] = ()
    size: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    reduction: ClassVar[Reduction]
    counts: ClassVar[bool]
    wider: ClassVar[str | None] = None
    """The family to try when the data vary more than this one allows."""

    def __repr__(self) -> str:
        return self.name

    # The data and the priors

    @abstractmethod
    def rules(self, outcome: str, size: str | None) -> list[Rule]:
        """What an observed row must keep, beyond `size_rules`."""

    @abstractmethod
    def size_rules(self, size: str) -> list[Rule]: ...

    @abstractmethod
    def location_offer(self, pilot: Pilot) -> Offer: ...

    def other_offers(self, pilot: Pilot) -> list[Offer]:
        return []

    @abstractmethod
    def typical(self, data: Overview) -> tuple[float, float]:
        """A location strictly inside the range, and the spread of the outcome on its scale."""

    @abstractmethod
    def tails(
        self, cells: Cells, total: Callable[[Array], Array], priors: Mapping[str, Parameter]
    ) -> Tails:
        """The likelihood's exponents for `posterior_moments`. `total` sums over a group's cells."""

    def regression_tails(
        self, cells: Cells, priors: Mapping[str, Parameter], flat: int, collapse: float
    ) -> Tails:
        """As `tails`, with the location's entry standing for a coefficient's.

        `flat` coefficients have improper priors. If the predictors fit a measurement perfectly,
        the likelihood goes as sigma^collapse near 0; otherwise `collapse` is inf.
        """
        return {**self.tails(cells, whole_total, priors), self.location: (0, -inf)}

    def outcome_moments(self, priors: Mapping[str, Parameter]) -> float:
        """The order below which an outcome has moments, given the parameters."""
        return inf

    # The exact route, on SciPy

    @abstractmethod
    def outcome(self, location: Array, size: Array, others: Values) -> Distribution: ...

    def log_likelihood(self, cells: Cells, location: Array, others: Values) -> Array:
        """One term for each cell, along the last axis, up to a constant."""
        return cells.repeats * self.outcome(location, cells.size, others).log_density(cells.outcome)

    def conjugate(self, cells: Cells, priors: Mapping[str, Parameter]) -> Conjugate | None:
        return None

    # Rough figures, from which both routes start their search

    @abstractmethod
    def smoothed(self, cells: Cells, typical: float) -> Array:
        """Each cell's own estimate of the location, kept off the ends of the range."""

    def guess_others(
        self, cells: Cells, location: Array, total: Callable[[Array], Array]
    ) -> Values:
        return {}

    def pilot_others(
        self, cells: Cells, location: Array, total: Callable[[Array], Array]
    ) -> Values:
        """The likeliest values of the other parameters; inf where they have no upper limit."""
        guesses = self.guess_others(cells, location, total)

        def profile(name: str) -> Array:
            return likeliest(
                lambda x: total(self.log_likelihood(cells, location, guesses | {name: x})),
                guesses[name],
            )

        return {name: profile(name) for name in guesses}

    def information(self, cells: Cells, location: Array, others: Values) -> Array:
        """Each cell's precision as an estimate of its location."""
        variance = self.outcome(location, cells.size, others).sd() ** 2
        precision = np.divide(cells.size**2, variance, out=np.zeros(len(cells)), where=variance > 0)
        return cells.repeats * precision

    # The NUTS route, on PyMC

    @abstractmethod
    def observe(
        self, name: str, location: Tensor, size: Tensor, others: dict[str, Tensor], **options: Any
    ) -> Tensor:
        """The observed variable of the ordinary, row-by-row model."""

    @abstractmethod
    def statistics(self, cells: Cells, common: bool) -> Values:
        """The inputs of `kernel`. `common` says that all the cells share one location."""

    @abstractmethod
    def kernel(self, data: dict[str, Tensor], eta: Tensor, others: dict[str, Tensor]) -> Tensor:
        """The log likelihood up to a constant; `eta` is the location under the first link."""


def no_limit(pilot: Pilot, name: str, simpler: str) -> str:
    """The note for a parameter that turns the family into a simpler one as it grows."""
    if not (unlimited := np.isinf(pilot.others[name])).any():
        return ""
    return (
        f"{pilot.subject(unlimited)} no more spread than a {simpler} allows, so the data set no "
        f"upper limit to {name}. Its estimate rests on the default prior."
    )


def whole_total(values: Array) -> Array:
    """The `total` of a model whose cells all belong to one group."""
    return np.sum(values, keepdims=True)


def tally(values: Array, repeats: Array) -> tuple[Array, Array]:
    """The distinct values and how often each occurs, so that each gamma function is taken once."""
    distinct, index = np.unique(values, return_inverse=True)
    return distinct, np.bincount(index, repeats, len(distinct)).astype(float)


def log_rising(a: Tensor, y: Tensor) -> Tensor:
    """log Γ(a + y) − log Γ(a) − y log a. For large a the gammas cancel, so Stirling takes over."""
    import pytensor.tensor as pt

    small, large = pt.minimum(a, 1000.0), pt.maximum(a, 1000.0)
    direct = pt.gammaln(small + y) - pt.gammaln(small) - y * pt.log(small)
    stirling = (large + y - 0.5) * pt.log1p(y / large) - y + (1 / (large + y) - 1 / large) / 12
    return pt.switch(a < 1000.0, direct, stirling)
