"""Observed or new rows, ready to meet values of the parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from plainbayes.maths.arrays import Array, Index, Values
from plainbayes.maths.bounds import Bounds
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
        """It may have one column for all the rows. Its link can take it out of its range."""
        if argument.name in self.linear:
            return np.asarray(self.linear[argument.name].value(values, index))
        return of_strata(values[argument.name], self.groups[index])

    def arguments(self, values: Values, index: Index = slice(None)) -> list[Array]:
        """In the family's order, and within their ranges. The first has a column for each row."""
        return [self._within(one, values, index) for one in self.family.arguments]

    @np.errstate(over="ignore")
    def _within(self, argument: Argument, values: Values, index: Index) -> Array:
        if linear := self.linear.get(argument.name):
            link = linear.link
            return link.value(link.within(linear.predictor(values, index), argument.range))
        found = self.argument(argument, values, index)
        return self._each(found, index) if argument == self.family.first else found

    def mean(self, values: Values, index: Index = slice(None)) -> Array:
        """For one trial, one unit of exposure or one measurement. A probability is held at 1."""
        if self.left_out:
            return self._each(self._over_groups(values, index), index)
        if (first := self.family.first).is_mean:
            found = self.argument(first, values, index)
            linear = self.linear.get(first.name)
            if linear and linear.link.range.upper > first.range.upper:
                found = np.minimum(found, first.range.upper)
            return self._each(found, index)
        return self.family.mean(*self.arguments(values, index), size=self.size[index])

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
                rules.append(partial(_across, linear.link, argument.range, centre, spread))
            else:
                rules.append(partial(iter, [(self.argument(argument, values, index), 1.0)]))

        def average(given: list[Array], weight: float) -> Array | float:
            if len(given) == len(rules):
                return weight * family.mean(*given, size=self.size[index])
            return sum(average([*given, x], weight * w) for x, w in rules[len(given)]())

        return np.asarray(average([], 1.0))

    def _each(self, found: Array, index: Index) -> Array:
        return np.broadcast_to(found, (len(found), len(self.size[index])))


def _across(
    link: Link, allowed: Bounds, centre: Array, spread: Array
) -> Iterator[tuple[Array, float]]:
    """A trapezoid rule for link⁻¹(centre + spread × a standard Normal): values and weights.

    A wide spread needs short steps under the logit link, and a long reach under the log link.
    Where the values are held within `allowed`, the corner needs shorter steps still.
    """
    wide = min(float(np.quantile(spread, 0.99)), 10.0)
    step = min(1.0, link.step / wide) if wide else np.inf
    if link.can_leave(allowed):
        step /= 4
    count = int((5.5 + wide * np.isinf((link.range & allowed).upper)) / step)
    nodes = np.arange(-count, count + 1) * min(step, 1.0)
    weights = np.exp(-(nodes**2) / 2)
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        yield link.invert(link.within(centre + spread * node, allowed)), weight
