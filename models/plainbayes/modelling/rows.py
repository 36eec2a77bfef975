"""Observed or new rows, ready to meet values of the parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from plainbayes.maths.arrays import Array, Index, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.links import Link
from plainbayes.modelling.parts.pooled import Pooled
from plainbayes.modelling.parts.regression import Linear
from plainbayes.modelling.strata import of_strata


@dataclass(frozen=True)
class Rows:
    """Values are shaped (draws, k), and results (draws, the rows chosen by `index`).

    `groups` gives each row's position among the groups of `by`. If rows may be in groups that are
    new, pass the values through `with_new_groups` first. Where the rows leave a grouping out,
    `mean` averages over its population, and each outcome is from a new group of its own.
    """

    family: Family
    size: Array
    groups: Array
    linear: Mapping[str, Linear]
    pooled: Pooled | None = None
    left_out: bool = False

    def __len__(self) -> int:
        return len(self.size)

    @cached_property
    def unseen(self) -> Array:
        """Which rows are in a new group."""
        unseen = self.groups >= (len(self.pooled.strata) if self.pooled else np.inf)
        for linear in self.linear.values():
            unseen = unseen | linear.unseen
        return unseen

    def with_new_groups(
        self, values: Values, rng: np.random.Generator, outcomes: bool = False
    ) -> Values:
        """Groups that are left out are drawn only for `outcomes`: a mean needs none."""
        if self.pooled and (outcomes or not self.left_out):
            values = values | self.pooled.with_new_groups(values, self.groups, rng)
        for linear in self.linear.values():
            drawn = linear if outcomes else linear.without_left_out
            values = values | drawn.with_new_groups(values, rng)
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
        if self.left_out:
            return self._each(self._over_groups(values, index), index)
        if self.family.first.is_mean:
            return self._each(self.argument(self.family.first, values, index), index)
        return self.family.mean(*self.arguments(values, index))

    def expected(self, values: Values, index: Index = slice(None)) -> Array:
        return self.mean(values, index) * (self.size[index] if self.family.size.scales else 1.0)

    def outcome(self, values: Values, index: Index = slice(None)) -> Distribution:
        return self.family.distribution(self.size[index], *self.arguments(values, index))

    @np.errstate(over="ignore")
    def _over_groups(self, values: Values, index: Index) -> Array:
        """The mean over a population of groups, by a rule for each predictor's Normal effect."""
        if self.pooled:
            return values[self.pooled.population.mean_name]
        family, rules = self.family, []
        for argument in family.arguments[:1] if family.first.is_mean else family.arguments:
            if linear := self.linear.get(argument.name):
                centre = linear.without_left_out.predictor(values, index)
                spread = linear.spread(values, index)
                if linear.link.is_linear and argument.is_mean:
                    return centre
                rules.append(partial(_across, linear.link, centre, spread))
            else:
                rules.append(partial(iter, [(self.argument(argument, values, index), 1.0)]))

        def average(given: list[Array], weight: float) -> Array | float:
            if len(given) == len(rules):
                return weight * family.mean(*given)
            return sum(average([*given, x], weight * w) for x, w in rules[len(given)]())

        return np.asarray(average([], 1.0))

    def _each(self, found: Array, index: Index) -> Array:
        return np.broadcast_to(found, (len(found), len(self.size[index])))


def _across(link: Link, centre: Array, spread: Array) -> Iterator[tuple[Array, float]]:
    """A trapezoid rule for link⁻¹(centre + spread × a standard Normal): values and weights.

    A wide spread needs short steps under the logit link, and a long reach under the log link.
    """
    wide = min(float(np.quantile(spread, 0.99)), 10.0)
    step = min(1.0, 1.6 / wide) if wide else np.inf
    count = int((5.5 + wide * np.isinf(link.range.upper)) / step)
    nodes = np.arange(-count, count + 1) * min(step, 1.0)
    weights = np.exp(-(nodes**2) / 2)
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        yield link.invert(centre + spread * node), weight
