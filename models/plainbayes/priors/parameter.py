"""A parameter with its prior, and how the user's priors are matched to parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.composite import Truncated
from plainbayes.distributions.continuous import Uniform
from plainbayes.errors import PriorError, choices
from plainbayes.numerics.arrays import Array
from plainbayes.numerics.bounds import REAL, UNIT, Bounds
from plainbayes.priors.prior import Kernel, Prior, parse_prior, prior
from plainbayes.quantity.table import Table

type PriorText = Mapping[str, str] | str | None

CORRELATION = Bounds(-1.0, 1.0)


@dataclass(frozen=True)
class Parameter:
    """`range` is what the parameter can be; the prior may narrow it to `bounds`."""

    name: str
    range: Bounds
    prior: Prior
    default: bool = False

    @property
    def bounds(self) -> Bounds:
        return self.range & self.prior.support

    @property
    def distribution(self) -> Distribution | None:
        """The prior cut to the range. None if it is improper."""
        whole, bounds = self.prior.distribution, self.bounds
        if whole is None:
            flat = self.prior.kernel == Kernel() and all(bounds.finite)
            return Uniform(bounds.lower, bounds.upper) if flat else None
        if self.prior.fixed or bounds == self.prior.support:
            return whole
        return Truncated(whole, bounds.lower, bounds.upper)


@dataclass(frozen=True)
class Offer:
    """A place for a prior. The user may name it, or name one of `instead`.

    `default` is a PriorError where the data leave no sensible default.
    """

    name: str
    range: Bounds
    default: Prior | PriorError
    jeffreys: Prior | None = None
    instead: tuple[str, ...] = ()


def resolve(given: PriorText, offers: Sequence[Offer]) -> dict[str, Parameter]:
    """One parameter for each offer, keyed by the offer's name and named as its prior is."""
    if isinstance(given, str):
        if given.strip().lower() not in ("flat", "jeffreys"):
            raise PriorError(
                f"priors={given!r}: only 'flat' or 'jeffreys' can stand for all priors. Name the "
                f"parameter, as in priors={{{offers[0].name!r}: {given!r}}}."
            )
        given = {offer.name: given for offer in offers}
    if given is not None and not isinstance(given, Mapping):
        raise PriorError("priors must map names to text, as in priors={'p': 'beta(4, 4)'}.")
    given = given or {}
    known = dict.fromkeys(name for offer in offers for name in (*offer.instead, offer.name))
    for name in given:
        if name not in known:
            raise PriorError(f"This model has no parameter {name!r}. {choices(name, known)}")
    return {offer.name: _choose(offer, given) for offer in offers}


def _choose(offer: Offer, given: Mapping[str, str]) -> Parameter:
    named = [name for name in (offer.name, *offer.instead) if name in given]
    if len(named) > 1:
        raise PriorError(f"{named[0]} and {named[1]} are two forms of one prior. Give only one.")
    if not named:
        if isinstance(offer.default, PriorError):
            raise offer.default
        return Parameter(offer.name, offer.range, offer.default, default=True)
    (name,) = named
    try:
        chosen = parse_prior(given[name])
    except PriorError as error:
        raise PriorError(f"The prior for {name}: {error}") from None
    if offer.range == CORRELATION and chosen.kind in ("flat", "jeffreys"):
        chosen = prior("lkj", 1)
    if chosen.kind == "jeffreys":
        if offer.jeffreys is None:
            raise PriorError(
                f"{name} has no usable Jeffreys prior. Set priors by name, and leave {name} to "
                f"its default or give it a proper prior."
            )
        chosen = offer.jeffreys
    return _checked(Parameter(name, offer.range, chosen))


def _checked(parameter: Parameter) -> Parameter:
    name, chosen, allowed = parameter.name, parameter.prior, parameter.range
    if (chosen.kind == "lkj") != (allowed == CORRELATION):
        raise PriorError(f"{name} cannot take {chosen}: correlations, and only they, take lkj.")
    if chosen.per_sigma and name != "mu":
        raise PriorError(f"{name} cannot take {chosen}: only mu's prior may depend on sigma.")
    if chosen.fixed:
        (value,) = chosen.arguments
        if not allowed.lower <= value <= allowed.upper or value == allowed.lower == 0:
            raise PriorError(f"{name} cannot be {chosen}: it lies inside {allowed}.")
    elif parameter.bounds.lower >= parameter.bounds.upper:
        raise PriorError(f"{chosen} gives no probability to the range of {name}, {allowed}.")
    return parameter


def posterior_moments(parameter: Parameter, low: ArrayLike, high: ArrayLike) -> Array:
    """The order below which the posterior has moments; at most 0 where it is improper.

    The likelihood goes as x^low near 0. It goes as |x|^high far out, or, for a probability, as
    (1 − x)^high near 1. Adding the prior's exponents settles every integral without computing it.
    """
    low, high = np.broadcast_arrays(np.asarray(low, float), np.asarray(high, float))
    chosen, bounds = parameter.prior, parameter.bounds
    if chosen.fixed:
        return np.full(low.shape, inf)
    improper = np.zeros(low.shape, bool)
    if bounds.lower == 0 and isfinite(chosen.near_zero):
        improper |= chosen.near_zero + low <= -1
    if bounds.upper == 1:
        near_one = high if parameter.range == UNIT else 0.0
        improper |= (chosen.kernel or Kernel()).complement + near_one <= -1
    far_out = -1.0 if chosen.per_sigma else chosen.far_out
    moments = np.full(low.shape, inf) if all(bounds.finite) else -(far_out + high) - 1
    return np.where(improper, 0.0, moments)


class Priors(Mapping[str, str]):
    """The priors in force: names and text at full precision. It prints as a table."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self._parameters = {parameter.name: parameter for parameter in parameters}

    def __getitem__(self, name: str) -> str:
        return str(self._parameters[name].prior)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def table(self) -> Table:
        rows = [
            {
                "parameter": parameter.name,
                "prior": _readable(parameter),
                "range": "any" if parameter.bounds == REAL else str(parameter.bounds),
                "source": "default" if parameter.default else "given",
            }
            for parameter in self._parameters.values()
        ]
        return Table(rows)

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str | None:
        return self.table()._repr_html_()


def _readable(parameter: Parameter) -> str:
    """Defaults come from the data, so they are shown to the digits that their scale supports."""
    chosen = parameter.prior
    if not parameter.default or not chosen.arguments or chosen.arguments[-1] <= 0:
        return str(chosen)
    decimals = 1 - int(np.floor(np.log10(chosen.arguments[-1])))
    unscaled = chosen.arguments[:1] if chosen.kind == "student_t" else ()  # degrees of freedom
    return chosen.text(lambda x: f"{x if x in unscaled else round(x, decimals) + 0.0:.15g}")
