"""Observed or new rows, ready to meet values of the parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.maths.arrays import Array, Index, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.parts.pooled import Pooled
from plainbayes.modelling.parts.regression import Linear
from plainbayes.modelling.strata import of_strata


@dataclass(frozen=True)
class Rows:
    """Values are shaped (draws, k), and results (draws, the rows chosen by `index`).

    `groups` gives each row's position among the groups of `by`. If rows may be in groups that are
    new, pass the values through `with_new_groups` first.
    """

    family: Family
    size: Array
    groups: Array
    linear: Mapping[str, Linear]
    pooled: Pooled | None = None

    def __len__(self) -> int:
        return len(self.size)

    @cached_property
    def unseen(self) -> Array:
        """Which rows are in a new group."""
        unseen = self.groups >= (len(self.pooled.strata) if self.pooled else np.inf)
        for linear in self.linear.values():
            unseen = unseen | linear.unseen
        return unseen

    def with_new_groups(self, values: Values, rng: np.random.Generator) -> Values:
        if self.pooled:
            values = values | self.pooled.with_new_groups(values, self.groups, rng)
        for linear in self.linear.values():
            values = values | linear.with_new_groups(values, rng)
        return values

    def argument(self, argument: Argument, values: Values, index: Index = slice(None)) -> Array:
        """It may have one column for all the rows. A straight line can take it out of its range."""
        if argument.name in self.linear:
            return self.linear[argument.name].value(values, index)
        return of_strata(values[argument.name], self.groups[index])

    def arguments(self, values: Values, index: Index = slice(None)) -> list[Array]:
        """In the family's order, and within their ranges. The first has a column for each row."""
        first, *others = (self.argument(one, values, index) for one in self.family.arguments)
        return [self._each(np.maximum(first, self.family.first.range.lower), index), *others]

    def mean(self, values: Values, index: Index = slice(None)) -> Array:
        """For one trial, one unit of exposure or one measurement."""
        if self.family.first.is_mean:
            return self._each(self.argument(self.family.first, values, index), index)
        return self.family.mean(*self.arguments(values, index))

    def expected(self, values: Values, index: Index = slice(None)) -> Array:
        return self.mean(values, index) * (self.size[index] if self.family.size.scales else 1.0)

    def outcome(self, values: Values, index: Index = slice(None)) -> Distribution:
        return self.family.distribution(self.size[index], *self.arguments(values, index))

    def _each(self, found: Array, index: Index) -> Array:
        return np.broadcast_to(found, (len(found), len(self.size[index])))
