"""A whole model: for each argument of the family, how it gets its value in each row."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.design import Design
from plainbayes.data.observations import Observations
from plainbayes.data.validation import RowNamer, row_namer
from plainbayes.errors import DataError, choices
from plainbayes.maths.arrays import Array, Index, Values
from plainbayes.modelling.families.base import Conjugate, Family
from plainbayes.modelling.formulas import parse
from plainbayes.modelling.parts.base import Part
from plainbayes.modelling.parts.constant import Constant
from plainbayes.modelling.parts.pooled import Pooled
from plainbayes.modelling.parts.regression import Linear, Regression
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.reductions import reduce_cells
from plainbayes.modelling.request import Request
from plainbayes.modelling.response import Response
from plainbayes.modelling.rows import Rows
from plainbayes.modelling.strata import SEPARATOR, Strata
from plainbayes.modelling.terms.base import Term
from plainbayes.modelling.variables import Variable


@dataclass(frozen=True, eq=False)
class Structure:
    """Made by `assemble`.

    `parts` has one for each argument, and for those of a pooled population. `stated` holds the
    priors as the user sees them, by slot. `parameters` are what the engines move: the same, but
    for helpers that are fixed and for correlations. The rest of `variables` is derived from them.
    """

    request: Request
    response: Response
    strata: Strata
    parts: Mapping[str, Part]
    pilot: Pilot
    stated: Mapping[str, Parameter]
    notes: tuple[str, ...] = ()
    variables: tuple[Variable, ...] = ()

    @property
    def family(self) -> Family:
        return self.response.family

    @property
    def observations(self) -> Observations:
        return self.response.observations

    @property
    def cells(self) -> Cells:
        return self.response.cells

    def with_priors(self, stated: Mapping[str, Parameter]) -> "Structure":
        """`variables` are left as they were: `propriety.checked` works them out again."""
        parts = {name: part.with_priors(stated) for name, part in self.parts.items()}
        return replace(self, parts=parts, stated=stated)

    def stream(self, seed: int, *purpose: int) -> np.random.Generator:
        """Random numbers for one purpose.

        The data's totals go into the seed. Otherwise two arms fitted with one seed would get
        nearly the same noise, and the difference of their draws would be far too certain.
        """
        totals = f"{self.response.mean:.9e} {self.response.weight:.9e}"
        return np.random.default_rng([seed, zlib.crc32(totals.encode()), *purpose])

    # Its parts, by what they can do

    @cached_property
    def constants(self) -> dict[str, Constant]:
        return {name: part for name, part in self.parts.items() if isinstance(part, Constant)}

    @cached_property
    def regressions(self) -> dict[str, Regression]:
        return {name: part for name, part in self.parts.items() if isinstance(part, Regression)}

    @cached_property
    def pooled(self) -> Pooled | None:
        return next((part for part in self.parts.values() if isinstance(part, Pooled)), None)

    @property
    def regression(self) -> Regression | None:
        """That of the model's formula, if it has predictors."""
        return self.regressions.get(self.family.first.name)

    @property
    def designs(self) -> list[Design]:
        return [regression.design for regression in self.regressions.values()]

    @property
    def has_predictors(self) -> bool:
        """Whether any formula has more than intercepts, of all rows or of groups, and offsets."""
        return any(design.predictors for design in self.designs)

    @property
    def terms(self) -> list[Term]:
        return [term for regression in self.regressions.values() for term in regression.terms]

    @property
    def latent_terms(self) -> list[Term]:
        return [term for term in self.terms if term.latent[0]]

    @cached_property
    def groupings(self) -> list[str]:
        """The columns that only name groups from a population, and so may be left out of rows."""
        named = [name for one in self.designs for group in one.groups for name in group.variables]
        predictors = [item for one in self.designs for item in (*one.predictors, *one.offsets)]
        needed = {name for item in predictors for name in item.expression.variables}
        pooled = self.strata.columns if self.pooled else ()
        return [name for name in dict.fromkeys([*named, *pooled]) if name not in needed]

    @cached_property
    def is_logged(self) -> bool:
        """Whether the formula takes the outcome's logarithm, whose zero depends on the units."""
        columns = self.observations.columns
        if not columns.computed_from:
            return False
        computed = parse(columns.outcome, columns.computed_from).computed
        return computed is not None and computed.is_logarithm

    @property
    def is_plain(self) -> bool:
        """Whether each argument is one number, or one for each group apart."""
        return not self.regressions and not self.pooled

    @property
    def copies(self) -> int:
        """How many independent copies there are of every parameter."""
        return len(self.strata) if self.is_plain else 1

    @property
    def marginal_family(self) -> Family:
        """The family that the engines see: with pooling, that of the groups' totals."""
        return self.pooled.population if self.pooled else self.family

    # Parameters

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [parameter for part in self.parts.values() for parameter in part.parameters]

    @cached_property
    def free(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if not parameter.prior.fixed]

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """Parameters such as a centred intercept, and the variables that they stand in for."""
        return {name: plain for term in self.terms for name, plain in term.stand_ins.items()}

    def with_stand_ins(self, reported: Values) -> Values:
        for term in self.terms:
            reported = reported | term.to_stated(reported)
        return reported

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Add what follows from the parameters. Only operators are used, so PyTensor can run it."""
        found = dict(values)
        for part in self.parts.values():
            found |= part.derive(found)
        return found | self.family.derive(found)

    def complete(self, free: Values) -> Values:
        """The free parameters with the fixed and the derived ones, broadcast together."""
        shape = np.broadcast_shapes(*(np.shape(value) for value in free.values()))
        fixed = {
            parameter.name: np.broadcast_to(parameter.prior.arguments[0], shape)
            for parameter in self.parameters
            if parameter.prior.fixed
        }
        return self.derive({**fixed, **free})

    @property
    def reports_mean(self) -> bool:
        """Whether the outcome's mean is a variable of its own, beside the family's arguments."""
        family = self.family
        if not family.support.ordered or (self.response.size and not family.is_proportional):
            return False
        return self.is_plain and not family.first.is_mean

    def finish(self, values: Values, rng: np.random.Generator, observed: bool = True) -> Values:
        """Add the variables that the engines leave out: groups, and the outcome's mean.

        Groups are drawn given their data if `observed`, and otherwise from their population.
        """
        for part in self.parts.values():
            values = values | part.draw_groups(values, rng, observed)
        return self.with_mean(values)

    def with_mean(self, values: Values) -> Values:
        if not self.reports_mean:
            return values
        return values | {self.family.mean_name: self.family.mean(*self.family.in_order(values))}

    # Rows

    def rows(self, frame: pd.DataFrame, name_row: RowNamer | None = None) -> Rows:
        """`frame` has the model's key columns, and its size column if sizes are not all 1."""
        name_row, strata = name_row or row_namer(frame), self.strata
        left_out = not {*self.groupings} <= {*frame.columns}
        if self.pooled and left_out:
            groups = len(strata) + np.arange(len(frame))
        else:
            groups = strata.locate(frame)
        if not self.pooled and (unseen := groups >= len(strata)).any():
            position = int(np.argmax(unseen))
            label = SEPARATOR.join(map(str, frame[list(strata.columns)].iloc[position]))
            raise DataError(
                f"{strata.name}, {name_row(position)}: {label!r} is not a group of this fit, and "
                f"only pool=True can speak of new groups. {choices(label, strata.labels)}"
            )
        linear = {name: one.code(frame, name_row) for name, one in self.regressions.items()}
        return Rows(self.family, self.response.sizes(frame), groups, linear, self.pooled, left_out)

    # The density, on SciPy

    def conjugate(
        self, cells: Cells | None = None, groups: Index = slice(None)
    ) -> Conjugate | None:
        """The posterior in closed form; or that from other `cells`, under some groups' priors."""
        if not self.is_plain or not self.free:
            return None
        parameters = (part.parameter.take(groups) for part in self.constants.values())
        return self.family.conjugate(self.cells if cells is None else cells, *parameters)

    @cached_property
    def reduced(self) -> tuple[Cells, dict[str, Linear]]:
        """The fewest cells that give the same likelihood, and each regression coded for them."""
        scale = self.family.scale
        known = scale and scale.name in self.constants and self.constants[scale.name].parameter
        return reduce_cells(self.cells, self.regressions, bool(known and known.prior.fixed))

    def log_likelihood(self, values: Values, groups: Index = slice(None)) -> Array:
        """Up to a constant. Values broadcast together; their last axis is 1, or has `groups`."""
        (cells, linear), family = self.reduced, self.marginal_family
        strata = Strata.whole(len(cells))
        if self.copies > 1:
            strata, chosen = self.strata.take(groups)
            cells = cells.take(chosen)
        first, *others = (
            linear[name].value(values) if name in linear else strata.spread(values[name])
            for name in family.names
        )
        allowed = family.first.range
        if not (self.regression and self.regression.link.can_leave(allowed)):
            return strata.total(family.log_likelihood(cells, first, *others))
        link, eta = self.regression.link, linear[family.first.name].predictor(values)
        inside = link.within(eta, allowed)
        terms = family.log_likelihood(cells, link.value(inside), *others)
        return strata.total(np.where(inside == eta, terms, -inf))

    def log_prior(self, values: Values, groups: Index = slice(None)) -> Array:
        """Of the free parameters, up to a constant."""
        total: Array = np.zeros(())
        for parameter in self.free:
            total = total + parameter.prior.take(groups).log_density_among(values, parameter.name)
        return total
