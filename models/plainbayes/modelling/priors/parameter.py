"""A parameter with its prior, and how the user's priors are matched to parameters."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isfinite
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.errors import PriorError, choices
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import REAL, UNIT, Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Truncated
from plainbayes.maths.distributions.continuous import Uniform
from plainbayes.modelling.priors.prior import (
    Kernel,
    Prior,
    in_general_form,
    parse_prior,
    prior,
    side_by_side,
)
from plainbayes.quantity.table import Table

type PriorText = Mapping[str, str] | str | None

CORRELATION = Bounds(-1.0, 1.0)  # this very range marks a correlation matrix, which takes lkj


@dataclass(frozen=True)
class Parameter:
    """`range` is what the parameter can be; the prior may narrow it to `bounds`.

    `labels` names the groups, where each has a prior of its own. `named` are those of them whose
    prior the user gave.
    """

    name: str
    range: Bounds
    prior: Prior
    default: bool = False
    labels: tuple[str, ...] = ()
    named: frozenset[str] = frozenset()

    def take(self, groups: Array | slice | int) -> "Parameter":
        """The parameter of some groups, or of one."""
        return replace(self, prior=self.prior.take(groups), labels=())

    def each(self) -> list["Parameter"]:
        """The parameter itself, or one for each group if their priors differ."""
        if not self.prior.varies:
            return [self]
        return [
            replace(
                self.take(k),
                name=f"{self.name}[{label}]",
                default=self.default and label not in self.named,
            )
            for k, label in enumerate(self.labels)
        ]

    def is_given_and_proper(self, groups: Array) -> Array:
        """For each of those groups, whether the user gave its prior, and it is proper."""
        given = np.full(len(groups), not self.default)
        if self.default and self.named:
            given = np.array([self.labels[k] in self.named for k in groups], bool)
        if self.distribution is None:
            given &= [self.prior.varies and self.take(k).distribution is not None for k in groups]
        return given

    @property
    def bounds(self) -> Bounds:
        return self.range & self.prior.support

    @property
    def distribution(self) -> Distribution | None:
        """The prior cut to the range. None if it is improper."""
        whole, bounds = self.prior.distribution, self.bounds
        if whole is None:
            kernel = self.prior.kernel
            flat = kernel is not None and not kernel.terms and all(bounds.finite)
            return Uniform(bounds.lower, bounds.upper) if flat else None
        if self.prior.fixed or bounds == self.prior.support:
            return whole
        return Truncated(whole, bounds.lower, bounds.upper)


class Default(NamedTuple):
    """`prior` is a PriorError where the data leave no sensible default.

    `note` is what to tell the user if it is in force, and the data alone would give no answer.
    """

    prior: Prior | PriorError
    jeffreys: Prior | None = None
    note: str = ""


@dataclass(frozen=True)
class PriorSlot:
    """A place for a prior. The user may name it, or name one of `instead`.

    With `labels`, a prior can also be given for each group, as `p[A]`. `default_name` is what the
    default is on, if that is not `name`. `sets` name it together with others, the smallest set
    first, as "area" and "slopes" do for `area[B]`. A set's prior is on the `plain` form.
    """

    name: str
    range: Bounds
    default: Default
    instead: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    default_name: str = ""
    sets: tuple[str, ...] = ()
    plain: str = ""


def readable_priors(given: PriorText) -> dict[str, Prior]:
    """Those of the user's priors that can be read. `resolve` refuses the others."""
    found = {}
    for name, text in given.items() if isinstance(given, Mapping) else ():
        with suppress(PriorError):
            found[name] = parse_prior(text)
    return found


def resolve(given: PriorText, slots: Sequence[PriorSlot]) -> dict[str, Parameter]:
    """One parameter for each slot, keyed by the slot's name and named as its prior is."""
    if isinstance(given, str):
        if given.strip().lower() not in ("flat", "jeffreys"):
            raise PriorError(
                f"priors={given!r}: only 'flat' or 'jeffreys' can stand for all priors. Name the "
                f"parameter, as in priors={{{slots[0].name!r}: {given!r}}}."
            )
        given = {slot.name: given for slot in slots}
    if given is not None and not isinstance(given, Mapping):
        raise PriorError("priors must map names to text, as in priors={'p': 'beta(4, 4)'}.")
    given = given or {}
    known = dict.fromkeys(name for slot in slots for name in (*slot.instead, slot.name))
    # A parameter's own name wins over a set's, as a gamma's shape does over a factor named shape.
    slots = [replace(one, sets=tuple(x for x in one.sets if x not in known)) for one in slots]
    known |= dict.fromkeys(name for slot in slots for name in slot.sets)
    if given.keys() - known.keys():
        known |= dict.fromkeys(f"{one.name}[{label}]" for one in slots for label in one.labels)
    for name in given:
        if name not in known:
            raise PriorError(f"This model has no parameter {name!r}. {choices(name, known)}")
    return {slot.name: _with_groups(_choose(slot, given), slot, given) for slot in slots}


def _choose(slot: PriorSlot, given: Mapping[str, str]) -> Parameter:
    named = [name for name in (slot.name, *slot.instead) if name in given]
    if len(named) > 1:
        raise PriorError(f"{named[0]} and {named[1]} are two forms of one prior. Give only one.")
    if not named and (whole := next((name for name in slot.sets if name in given), None)):
        return _checked(Parameter(slot.plain, slot.range, _read(whole, given[whole], slot)))
    if not named:
        if isinstance(slot.default.prior, PriorError):
            raise slot.default.prior
        return Parameter(
            slot.default_name or slot.name, slot.range, slot.default.prior, True, slot.labels
        )
    (name,) = named
    return _checked(Parameter(name, slot.range, _read(name, given[name], slot)))


def _with_groups(shared: Parameter, slot: PriorSlot, given: Mapping[str, str]) -> Parameter:
    """Groups that the user named take their own priors, and the others keep the shared one."""
    if not any(str(name).startswith(f"{slot.name}[") for name in given) or not slot.labels:
        return shared
    if shared.name != slot.name:
        raise PriorError(f"{shared.name} and {slot.name} are two forms of one prior. Give one.")
    names, priors = [f"{slot.name}[{label}]" for label in slot.labels], []
    for k, name in enumerate(names):
        own = _read(name, given[name], slot) if name in given else shared.prior.take(k)
        priors.append(_checked(replace(shared, prior=own)).prior)
    if side_by_side(priors) is None:
        priors = [in_general_form(one, slot.range) for one in priors]
    if (joined := side_by_side(priors)) is None:
        odd = next(k for k, one in enumerate(priors) if side_by_side([priors[0], one]) is None)
        rest = f"the default, a {shared.prior.kind} prior" if shared.default else shared.prior
        first, other = (f"{names[k]} has {given.get(names[k], rest)}" for k in (0, odd))
        raise PriorError(
            f"The groups' priors for {slot.name} may differ in their numbers, but not in their "
            f"kind or range: {first}, and {other}. Use one kind for all, where {slot.name!r} sets "
            f"the prior of the groups that are not named; or fit each group by itself."
        )
    named = frozenset(k for k, name in zip(slot.labels, names, strict=True) if name in given)
    default = shared.default and len(named) < len(names)
    return Parameter(slot.name, slot.range, joined, default, slot.labels, named)


def _read(name: str, text: str, slot: PriorSlot) -> Prior:
    try:
        chosen = parse_prior(text)
    except PriorError as error:
        raise PriorError(f"The prior for {name}: {error}") from None
    if slot.range is CORRELATION and chosen.kind in ("flat", "jeffreys"):
        return prior("lkj", 1)
    of_shares = slot.default.jeffreys is not None and slot.default.jeffreys.kind == "dirichlet"
    if of_shares and chosen.kind == "flat":
        return prior("dirichlet", 1)
    if chosen.kind != "jeffreys" and of_shares != (chosen.kind == "dirichlet"):
        raise PriorError(
            f"{name} cannot take {chosen}: the shares of categories, and only they, take dirichlet."
        )
    if chosen.kind != "jeffreys":
        return chosen
    if slot.default.jeffreys is None:
        raise PriorError(
            f"{name} has no usable Jeffreys prior. Set priors by name, and leave {name} to "
            f"its default or give it a proper prior."
        )
    return slot.default.jeffreys


def _checked(parameter: Parameter) -> Parameter:
    name, chosen, allowed = parameter.name, parameter.prior, parameter.range
    if (chosen.kind == "lkj") != (allowed is CORRELATION):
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
    if chosen.varies and chosen.distribution is None:  # some groups' priors may be proper
        ends = enumerate(np.broadcast(low, high, chosen.arguments[0]))
        return np.array([posterior_moments(parameter.take(k), a, b) for k, (a, b, _) in ends])
    improper = np.zeros(low.shape, bool)
    if bounds.lower == 0 and isfinite(chosen.near_zero):
        improper |= chosen.near_zero + low <= -1
    if bounds.upper == 1:
        near_one = high if parameter.range == UNIT else 0.0
        improper |= np.min((chosen.kernel or Kernel()).complement) + near_one <= -1
    far_out = -1.0 if chosen.per_sigma else chosen.far_out
    moments = np.full(low.shape, inf) if all(bounds.finite) else -(far_out + high) - 1
    return np.where(improper, 0.0, moments)


class Priors(Mapping[str, str]):
    """The priors in force: names and text at full precision. It prints as a table."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self._whole = parameters

    @cached_property
    def _parameters(self) -> dict[str, Parameter]:
        return {one.name: one for parameter in self._whole for one in parameter.each()}

    def __getitem__(self, name: str) -> str:
        return str(self._parameters[name].prior)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def table(self) -> Table:
        """A row for each prior. Where more than 100 groups have their own, they share a row."""
        rows = [
            {
                "parameter": parameter.name,
                "prior": readable(parameter),
                "range": "any" if parameter.bounds == REAL else str(parameter.bounds),
                "source": "default" if parameter.default else "given",
            }
            for whole in self._whole
            for parameter in (whole.each() if len(whole.labels) <= 100 else [whole])
        ]
        return Table(rows)

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str | None:
        return self.table()._repr_html_()


def readable(parameter: Parameter) -> str:
    """Defaults come from the data, so they are shown to the digits that mean something.

    A scale or a shape gets two of its own. A centre gets those that its scale supports.
    """
    chosen = parameter.prior
    if not parameter.default or not chosen.arguments or chosen.varies:
        return str(chosen)
    rounded = [float(f"{value:.2g}") for value in chosen.arguments]
    if chosen.kind in ("normal", "lognormal", "student_t"):
        decimals = 1 - int(np.floor(np.log10(rounded[-1])))
        rounded[-2] = round(float(chosen.arguments[-2]), decimals) + 0.0
    return replace(chosen, arguments=tuple(rounded)).text(lambda value: f"{value:.15g}")
