"""What the engines, predictions and checks know of a model."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.labels import look_alikes
from plainbayes.data.observations import Observations
from plainbayes.data.validation import RowNamer, row_namer
from plainbayes.errors import PriorError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families import FAMILIES
from plainbayes.modelling.families.base import Conjugate, Family, Overview, Tails, Values
from plainbayes.modelling.families.links import LINKS, Link
from plainbayes.modelling.families.pilot import Pilot
from plainbayes.modelling.priors.parameter import (
    Offer,
    Parameter,
    PriorText,
    posterior_moments,
    readable_priors,
    resolve,
)
from plainbayes.modelling.priors.prior import Prior, prior

type Index = Array | slice


@dataclass(frozen=True)
class Request:
    """A model as the user asked for it. `size` names the trials, exposure or se column."""

    family: str
    formula: str
    size: str | None = None
    by: tuple[str, ...] = ()
    pool: bool = False
    link: str | None = None
    reference: Mapping[str, Any] | None = None
    priors: PriorText = None
    drop_missing: bool = False


@dataclass(frozen=True)
class Block:
    """A reported variable: one number, or one for each of `labels` along `dimension`.

    Its posterior has moments of the orders below `moments`.
    """

    name: str
    bounds: Bounds
    moments: Array | float = inf
    dimension: str | None = None
    labels: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels) or 1

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.name}[{label}]" for label in self.labels] or [self.name]


@dataclass(frozen=True)
class Estimates:
    """Rough values and standard errors of the free parameters, each shaped (members, d).

    `shape @ shape.T` is their correlation, where it matters.
    """

    centre: Array
    scale: Array
    shape: Array | None = None


@dataclass(frozen=True)
class Rows:
    """Observed or new rows, ready to meet parameter values.

    Values are shaped (draws, k); results are shaped (draws, rows chosen by `index`). Pass the
    values through `with_new_groups` first if the rows may belong to groups not seen before.
    `groups` gives each row's position among the groups of `by`, and `unseen` flags the rows
    that are in a new group.
    """

    family: Family
    size: Array
    groups: Array
    locate: Callable[[Values, Index], Array]
    with_new_groups: Callable[[Values, np.random.Generator], Values] = field(
        default=lambda values, rng: values
    )
    unseen: Array = field(default_factory=lambda: np.zeros(1, bool))

    def __len__(self) -> int:
        return len(self.size)

    def location(self, values: Values, index: Index = slice(None)) -> Array:
        """The mean for one trial, one unit of exposure or one measurement."""
        found = self.locate(values, index)
        return np.broadcast_to(found, (len(found), len(self.size[index])))

    def expected(self, values: Values, index: Index = slice(None)) -> Array:
        return self.location(values, index) * (self.size[index] if self.family.counts else 1.0)

    def outcome(self, values: Values, index: Index = slice(None)) -> Distribution:
        others = {name: of_groups(values[name], self.groups[index]) for name in self.family.others}
        location = np.maximum(self.location(values, index), self.family.range.lower)
        return self.family.outcome(location, self.size[index], others)


def of_groups(values: Array, groups: Array) -> Array:
    return values if values.shape[-1] == 1 else values[..., groups]


class Structure(ABC):
    """A family, data and priors, put together. It does not change once it is made.

    `stated` holds the priors as the user sees them. `parameters` are what the engines move: the
    same, but for fixed helpers and correlations. `derive` computes the rest of `blocks`.
    """

    layout: ClassVar[str]

    def __init__(self, request: Request, observations: Observations) -> None:
        self.request = request
        self.observations = observations
        self.family = FAMILIES[request.family]
        self.link: Link = LINKS[request.link or self.family.links[0]]
        self.overview = Overview(observations)

    @property
    def cells(self) -> Cells:
        return self.observations.cells

    @property
    def members(self) -> int:
        """How many independent copies there are of every parameter."""
        return 1

    @cached_property
    def notes(self) -> tuple[str, ...]:
        held = (offer.holds for offer in self.offers if self.stated[offer.name].default)
        alike = look_alikes(self.observations.cells.keys)
        return (*self.observations.notes, *alike, *dict.fromkeys(filter(None, held)))

    def stream(self, seed: int, *purpose: int) -> np.random.Generator:
        """Random numbers for one purpose.

        The data's totals go into the seed. Otherwise two arms fitted with one seed would get
        nearly the same noise, and the difference of their draws would be far too certain.
        """
        totals = f"{self.overview.mean:.9e} {self.overview.weight:.9e}"
        return np.random.default_rng([seed, zlib.crc32(totals.encode()), *purpose])

    @property
    @abstractmethod
    def offers(self) -> list[Offer]: ...

    @cached_property
    def given(self) -> dict[str, Prior]:
        return readable_priors(self.request.priors)

    def pilot(self, location: Array, error: Array, others: Values, freedom: Array) -> Pilot:
        columns = self.observations.columns
        known = not self.family.counts and columns.size is not None
        return Pilot(columns.outcome, location, error, others, freedom, known, self.given)

    @cached_property
    def stated(self) -> dict[str, Parameter]:
        return resolve(self.request.priors, self.offers)

    @cached_property
    def priors(self) -> dict[str, Parameter]:
        """`stated`, and a sigma of 1 where known standard errors take its place."""
        if "sigma" in self.family.others and "sigma" not in self.stated:
            return {**self.stated, "sigma": Parameter("sigma", POSITIVE, prior("constant", 1))}
        return self.stated

    @property
    def parameters(self) -> list[Parameter]:
        return list(self.priors.values())

    @cached_property
    def free(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if not parameter.prior.fixed]

    @property
    @abstractmethod
    def blocks(self) -> list[Block]: ...

    @abstractmethod
    def estimates(self) -> Estimates: ...

    def rows(self, frame: pd.DataFrame, name_row: RowNamer | None = None) -> Rows:
        """`frame` has the model's key columns, and its size column if sizes are not all 1."""
        column = self.observations.columns.size
        size = frame[column].to_numpy(float) if column in frame else np.ones(len(frame))
        return self._rows(frame, size, name_row or row_namer(frame))

    @abstractmethod
    def _rows(self, frame: pd.DataFrame, size: Array, name_row: RowNamer) -> Rows: ...

    def derive(self, values: dict[str, Any]) -> dict[str, Any]:
        """Add what follows from the parameters. Only operators are used, so PyTensor can run it."""
        values = dict(values)
        if "variance" in values and "sigma" in self.family.others:
            values["sigma"] = values["variance"] ** 0.5
        if "population_rate" in values and self.request.pool:
            values["population_mean"] = values["shape"] / values["population_rate"]
        return values

    def complete(self, free: Values) -> Values:
        """The free parameters with the fixed and the derived ones, broadcast together."""
        shape = np.broadcast_shapes(*(np.shape(value) for value in free.values()))
        fixed = {
            parameter.name: np.broadcast_to(parameter.prior.arguments[0], shape)
            for parameter in self.parameters
            if parameter.prior.fixed
        }
        return self.derive({**fixed, **free})

    def draw_groups(self, values: Values, rng: np.random.Generator, observed: bool) -> Values:
        """Add groups' parameters to draws of the rest: given their data, or from the population."""
        return values

    # The exact route

    def conjugate(self) -> Conjugate | None:
        return None

    @abstractmethod
    def log_likelihood(self, values: Values, members: Index = slice(None)) -> Array:
        """Up to a constant. Values broadcast together; their last axis is 1, or `members`."""

    def log_prior(self, values: Values, members: Index = slice(None)) -> Array:
        total: Array = np.zeros(())
        for parameter in self.free:
            chosen, value = parameter.prior.take(members), values[parameter.name]
            if chosen.per_sigma:
                centre, width = chosen.arguments[0], chosen.arguments[1] * values["sigma"]
                total = total - np.log(width) - ((value - centre) / width) ** 2 / 2
            else:
                total = total + chosen.log_density(value)
        return total

    # Shared by the layouts

    def _moments(self, key: str, tails: Tails, labels: tuple[str, ...] = ()) -> Array:
        """The order below which a parameter's moments exist. An improper posterior is refused."""
        parameter = self.priors[key]
        moments = np.atleast_1d(posterior_moments(parameter, *tails[key]))
        if (moments > 0).all():
            return moments
        group = f"[{labels[int(np.argmin(moments))]}]" if labels else ""
        cause = (
            "the data are fitted exactly, with no spread left (constant values), and the prior"
            if key == "sigma" and np.asarray(tails[key][0]).min() < 0
            else "the data say too little about it, and the prior"
        )
        raise PriorError(
            f"The posterior of {parameter.name}{group} is improper: {cause} {parameter.prior} does "
            f"not hold it. Give {parameter.name} a proper prior"
            f"{' that keeps away from 0, such as lognormal' if 'exactly' in cause else ''}."
        )

    def _blocks(self, key: str, moments: Array, bounds: Bounds, **grouping: Any) -> list[Block]:
        """The blocks for one stated prior: two, where it was given in its second form."""
        parameter = self.stated[key]
        own = Block(parameter.name, parameter.bounds, moments, **grouping)
        if parameter.name == key:
            return [own]
        order = 2 * moments if parameter.name == "variance" else moments
        return [Block(key, bounds, order, **grouping), own]

    def _estimates(self, guesses: Values, errors: Values, rows: Array | int) -> Estimates:
        """Guesses are keyed as `priors` is. Spreads and shapes get a relative error by default."""
        centre, scale = [], []
        keys = {parameter.name: key for key, parameter in self.priors.items()}
        for parameter in self.free:
            key = keys.get(parameter.name, parameter.name)
            value = guesses[key]
            error = errors[key] if key in errors else value / np.sqrt(rows + 1)
            if (key, parameter.name) == ("sigma", "variance"):
                value, error = value**2, 2 * value * error
            if (key, parameter.name) == ("population_mean", "population_rate"):
                value, error = guesses["shape"] / value, guesses["shape"] * error / value**2
            centre.append(np.broadcast_to(value, self.members))
            scale.append(np.broadcast_to(error, self.members))
        return Estimates(np.column_stack(centre), np.column_stack(scale))

    def _usable(self, guesses: Values) -> Values:
        """Guesses at spreads and shapes, with the fixed ones put in and none of them 0."""
        fallback = self.family.typical(self.overview)[1] or 1.0
        usable = {}
        for key, value in guesses.items():
            parameter = self.priors[key]
            if parameter.prior.fixed:
                power = 0.5 if parameter.name == "variance" else 1
                value = np.full_like(value, parameter.prior.arguments[0] ** power)
            usable[key] = np.where((value > 0) | (parameter.range.lower < 0), value, fallback)
        return usable
