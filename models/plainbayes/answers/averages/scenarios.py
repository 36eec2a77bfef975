"""A population with some columns set, and its average at each draw of the parameters."""

import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.answers.averages.changes import conditions
from plainbayes.answers.averages.population import Population
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.new_rows import new_rows
from plainbayes.answers.row_sums import sums_by, weighted_means
from plainbayes.answers.totals import shared_prior
from plainbayes.data.expressions import Expression
from plainbayes.inference.posterior import count_draws
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.rows import Rows
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.terms.base import Coded, Term
from plainbayes.modelling.terms.group import Group


@dataclass(frozen=True, eq=False)
class Scenario:
    """`settings` has, for some columns or conditions, one value or a function of the rows.

    With `total`, rows are added up by their weights, and keep their own groups. `of` is an argument
    of the family to average in place of the outcome's mean. Each row keeps its own state in the
    series that are `held`, whatever time it is set to.
    """

    fit: Fitted
    population: Population
    settings: Mapping[str, Any]
    total: bool = False
    of: Argument | None = None
    held: Collection[Term] = ()
    _kept: list[tuple[pd.DataFrame, Rows]] = field(default_factory=list, init=False)

    @contextmanager
    def keeping_design(self) -> Iterator[None]:
        self._kept.append(self.coded())
        try:
            yield
        finally:
            self._kept.pop()

    def coded(self) -> tuple[pd.DataFrame, Rows]:
        """Worked out afresh, unless it is being kept, so that answers hold no designs."""
        if self._kept:
            return self._kept[0]
        structure, own = self.fit.structure, self.population.frame
        given = {name: x(own) if callable(x) else x for name, x in self.settings.items()}
        forced = {name: given.pop(name) for name in self._conditions}
        frame, rows = new_rows(structure, own.assign(**given), {}, False)
        if forced:
            rows = _reading(structure, forced).rows(frame.assign(**forced))
        if self.held:
            unset = new_rows(structure, own.assign(**(given | self._own_times)), {}, False)[1]
            linear = {
                name: x.holding(self.held, unset.linear[name]) for name, x in rows.linear.items()
            }
            rows = replace(rows, linear=linear)
        return frame, rows

    @property
    def _own_times(self) -> dict[str, pd.Series]:
        return {name: self.population.frame[name] for term in self.held for name in term.along}

    @property
    def _conditions(self) -> list[str]:
        return [name for name in conditions(self.fit.structure) if name in self.settings]

    @cached_property
    def sampled(self) -> list[str]:
        """The grouping columns whose fitted groups stand for a population."""
        if self.total or not (self.population.fitted and self.fit.is_posterior):
            return []
        frame, index = self.population.frame, self.population.index
        free = [name for name in self.fit.structure.groupings if name not in self.settings]
        if self.fit.structure.pooled and len(free) < len(self.fit.structure.groupings):
            return []  # a setting picks some of the pooled groups, whose own mean is then in doubt
        # A subgroup of one group is that very group, whatever column it is asked for by.
        return [name for name in free if frame[name].groupby(index).nunique().max() > 1]

    @property
    def is_one_row_each(self) -> bool:
        """Whether each subgroup's average is simply a forecast."""
        alone = len(self.population.frame) == len(self.population)
        return alone and not (
            self.total or self.sampled or self.of or self._conditions or self.held
        )

    def averages(self, values: Values, seed: int) -> Array:
        """Shaped (draws, subgroups)."""
        population = self.population
        if len(population.frame) <= population.most_rows or count_draws(values) < 100:
            return self._averages(values, seed)
        few = replace(self, population=population.thinned(int(population.most_rows)))
        centre = {name: np.median(x, axis=0, keepdims=True) for name, x in values.items()}
        with few.keeping_design():
            error = few._averages(centre, seed) - self._averages(centre, seed)
            return few._averages(values, seed) - error

    def _averages(self, values: Values, seed: int) -> Array:
        fit, population, rows = self.fit, self.population, self.coded()[1]
        weight = population.weight
        if not self.total:
            weight = weight / population.totals[population.index]
        if len(rows) > len(population) and (shared := shared_prior(fit, rows, population.index)):
            rows, sample = shared
            rng = fit.structure.stream(seed, 10, _checksum(self.settings))
            values = sample(count_draws(values), rng, seed)
            return weighted_means(rows, values, weight, population.index)
        values = self._with_new_groups(rows, values, seed)
        if self.sampled and fit.structure.pooled:
            return self._of_pooled(rows, values, weight, seed)
        if self.sampled:
            rows, values = self._of_group_terms(rows, values, seed)
        return weighted_means(rows, values, weight, population.index, self.of)

    def _with_new_groups(self, rows: Rows, values: Values, seed: int) -> Values:
        """Scenarios share the draws of a new group, unless they set its name."""
        structure = self.fit.structure
        named = {name: x for name, x in self.settings.items() if name in structure.groupings}
        return rows.with_new_groups(values, structure.stream(seed, 11, _checksum(named)))

    def _of_group_terms(self, rows: Rows, values: Values, seed: int) -> tuple[Rows, Values]:
        """The fitted groups, with the uncertainty of the population that they came from.

        The data fix the sum of a coefficient and the mean of its group effects far better than the
        coefficient, which is the population's. So each draw of that mean is moved to its posterior
        mean: the estimate stays that of the fitted rows, and the interval becomes the population's.
        A subgroup is a smaller sample, and also gets the gap that fresh groups leave by chance.
        """
        index, linear = self.population.index, dict(rows.linear)
        rng = self.fit.structure.stream(seed, 12)
        usual = self._with_new_groups(rows, self.fit.values(), self.fit.seed)
        for argument, regression in self.fit.structure.regressions.items():
            terms, coded = [*linear[argument].terms], [*linear[argument].coded]
            for term in regression.groups:
                variables = {*term.grouping.variables}
                if not variables & {*self.sampled} or variables & {*self.settings}:
                    continue
                own, shift = coded[terms.index(term)], replace(term, prefix=f"mean {term.prefix}")
                assert own.index is not None
                mean = _mean_of_groups(0 * index, own.index)
                chance = self._fresh_gaps(term, own.index, values, rng)
                for name, moved in zip(term.names, shift.names, strict=True):
                    gap = mean(np.mean(usual[name], axis=0, keepdims=True)) - mean(values[name])
                    values = values | {moved: gap + chance.get(name, 0.0)}
                terms.append(shift)
                coded.append(Coded(own.columns, index, len(self.population)))
            linear[argument] = replace(linear[argument], terms=terms, coded=coded)
        return replace(rows, linear=linear), values

    @np.errstate(divide="ignore")
    def _of_pooled(self, rows: Rows, values: Values, weight: Array, seed: int) -> Array:
        """The same for pooled groups, on the link's scale."""
        pooled, index = self.fit.structure.pooled, self.population.index
        assert pooled is not None
        link, mean = pooled.argument.links[0], _mean_of_groups(0 * index, rows.groups)

        def gap(drawn: Values) -> Array:
            of_sample = mean(drawn[pooled.argument.name])
            return link.apply(drawn[pooled.population.mean_name]) - link.apply(of_sample)

        shift = gap(values) - np.median(gap(self.fit.values()))
        if len(self.population) > 1:
            fresh = pooled.draw_groups(values, self.fit.structure.stream(seed, 12), observed=False)
            shift = shift + self._by_chance(fresh[pooled.argument.name], rows.groups, link.apply)
        return link.invert(link.apply(weighted_means(rows, values, weight, index)) + shift)

    def _fresh_gaps(
        self, term: Group, groups: Array, values: Values, rng: np.random.Generator
    ) -> Values:
        """`_by_chance` for each of a term's effects, a few draws at a time."""
        if len(self.population) == 1:
            return {}
        gaps: dict[str, list[Array]] = {name: [] for name in term.names}
        for part in chunks(count_draws(values), term.coded.size // 4):
            for name, fresh in term.draw({key: x[part] for key, x in values.items()}, rng).items():
                gaps[name].append(self._by_chance(fresh, groups))
        return {name: np.vstack(parts) for name, parts in gaps.items()}

    def _by_chance(
        self, fresh: Array, groups: Array, scale: Callable[[Array], Array] = np.asarray
    ) -> Array:
        """How far each subgroup's mean of some fresh groups is from the mean of them all."""
        index, groups = self.population.index, groups % fresh.shape[1]
        own, whole = (_mean_of_groups(one, groups)(fresh) for one in (index, 0 * index))
        return scale(own) - scale(whole)


def _reading(structure: Structure, labels: Collection[str]) -> Structure:
    """The structure, with some conditions read from columns of their own names."""
    parts = dict(structure.parts)
    for name, regression in structure.regressions.items():
        predictors = tuple(
            replace(one, expression=Expression("column", text=one.label))
            if one.label in labels
            else one
            for one in regression.design.predictors
        )
        parts[name] = replace(regression, design=replace(regression.design, predictors=predictors))
    return replace(structure, parts=parts)


def _mean_of_groups(index: Array, groups: Array) -> Callable[[Array], Array]:
    """From draws of each group to their mean in each subgroup, where every group counts once."""
    subgroups, members = np.unique([index, groups], axis=1)
    _, places, counts = np.unique(subgroups, return_inverse=True, return_counts=True)

    def mean(drawn: Array) -> Array:
        return sums_by(places, lambda part: drawn[:, members[part]], len(drawn)) / counts

    return mean


def _checksum(settings: Mapping[str, Any]) -> int:
    return zlib.crc32(repr(sorted((name, str(x)) for name, x in settings.items())).encode())
