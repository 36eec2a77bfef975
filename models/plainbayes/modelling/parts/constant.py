"""An argument with one value for all the rows, or one for each group of `by`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, Self

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, REAL
from plainbayes.modelling.families.base import Exponents, SecondForm
from plainbayes.modelling.parts.base import Part
from plainbayes.modelling.pilot import Pilot, reach
from plainbayes.modelling.priors.parameter import Default, Parameter, PriorSlot, posterior_moments
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.variables import Role, Variable


@dataclass(frozen=True, eq=False)
class Constant(Part):
    """`known` says that the rows' sizes take its place, so that it is 1 and is not reported."""

    dimension: str | None = None
    labels: tuple[str, ...] = ()
    known: bool = False
    priors: Mapping[str, Parameter] = field(default_factory=dict)

    def slots(self, pilot: Pilot) -> list[PriorSlot]:
        if self.known:
            return []
        argument = self.argument
        instead = (argument.second_form.name,) if argument.second_form else ()
        return [
            PriorSlot(argument.name, argument.range, self._default(pilot), instead, self.labels)
        ]

    def _default(self, pilot: Pilot) -> Default:
        """A first argument that the data bound on one side gets half an event's worth.

        Where one event is expected, the log prior falls by 1/2 in each error, as Jeffreys' does.
        """
        argument, value = self.argument, pilot.values[self.argument.name]
        default = argument.default(pilot, argument.name)
        note = "" if np.isinf(value).any() else pilot.ran_away(argument.name, argument.meaning)
        if not note:
            return default
        if argument.name == next(iter(pilot.values)) and argument.range in (POSITIVE, REAL):
            errors = np.where(pilot.runaway[argument.name], 2.5, reach(pilot.freedom)) * pilot.error
            shift = -pilot.side * 2.5 * errors / 2
            form = (
                ("lognormal", np.log(value) + shift / value, errors / value)
                if argument.range == POSITIVE
                else ("normal", value + shift, errors)
            )
            default = default._replace(prior=prior(*form))
        return default._replace(note=note)

    def with_priors(self, stated: Mapping[str, Parameter]) -> Self:
        return replace(self, priors=stated)

    @property
    def parameter(self) -> Parameter:
        if self.known:
            return Parameter(self.argument.name, self.argument.range, prior("constant", 1))
        return self.priors[self.argument.name]

    @property
    def parameters(self) -> list[Parameter]:
        return [self.parameter]

    @property
    def form(self) -> SecondForm | None:
        """The second form, if the prior is on that."""
        return self.argument.second_form if self.parameter.name != self.argument.name else None

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        if self.form is None:
            return {}
        return {self.argument.name: self.form.to_argument(values[self.form.name], values)}

    def exponents(self, of_argument: Exponents) -> Exponents:
        """The same for the parameter that the prior is on."""
        if self.form is None:
            return of_argument
        low, high = (np.divide(one, self.form.power) for one in of_argument)
        return (low, high) if self.form.power > 0 else (high, low)

    def variables(
        self, exponents: Mapping[str, Exponents], earlier: Sequence[Variable]
    ) -> list[Variable]:
        if self.known:
            return []
        parameter, name = self.parameter, self.argument.name
        order = np.atleast_1d(posterior_moments(parameter, *exponents[name]))
        stated = Variable(
            parameter.name,
            Role.ARGUMENT,
            parameter.bounds,
            order,
            self.dimension,
            self.labels,
            self.argument.shown,
        )
        if self.form is None:
            return [stated]
        order = self.form.power * order if self.form.power > 0 else self._inverse_order(exponents)
        return [replace(stated, name=name, bounds=self.argument.range, moments=order), stated]

    def _inverse_order(self, exponents: Mapping[str, Exponents]) -> Array:
        """A ratio has the tail of its denominator near 0, and those of the other parameters."""
        parameter, name = self.parameter, self.argument.name
        near_zero = parameter.prior.near_zero + np.asarray(exponents[name][0]) + 1
        others = (
            np.min(posterior_moments(self.priors[key], *pair))
            for key, pair in exponents.items()
            if key != name
        )
        return np.minimum(inf if parameter.bounds.lower else near_zero, min(others, default=inf))
