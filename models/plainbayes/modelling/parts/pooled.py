"""Groups that are drawn from one population, so that small ones borrow from the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Index, Values, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Exponents
from plainbayes.modelling.families.populations import MEAN, Population
from plainbayes.modelling.parts.base import Part
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.variables import Role, Variable


@dataclass(frozen=True, eq=False)
class Pooled(Part):
    """The engines fit the population, with the groups integrated out. `cells` has one for each."""

    population: Population
    strata: Strata
    cells: Cells

    def conditional(self, values: Values, groups: Index = slice(None)) -> Distribution:
        """The groups' posteriors, given the population. Shaped (draws, groups)."""
        return self.population.member(values, self.cells.outcome[groups], self.cells.size[groups])

    def unseen(self, values: Values, count: int) -> Distribution:
        """Groups of which nothing is known."""
        return self.population.member(values, np.zeros(count), np.zeros(count))

    def draw_groups(self, values: Values, rng: np.random.Generator, observed: bool) -> Values:
        drawn = np.empty((len(values[MEAN]), len(self.cells)))
        for part in chunks(len(self.cells), len(drawn)):
            count = part.stop - part.start
            groups = self.conditional(values, part) if observed else self.unseen(values, count)
            drawn[:, part] = groups.sample(1, rng)[0]
        return {self.argument.name: drawn}

    def with_new_groups(self, values: Values, groups: Array, rng: np.random.Generator) -> Values:
        """The groups in `values`, and after them any further ones that `groups` numbers."""
        known = values[self.argument.name]
        if (new := int(groups.max()) + 1 - known.shape[1]) <= 0:
            return {}
        return {self.argument.name: np.hstack([known, self.unseen(values, new).sample(1, rng)[0]])}

    def variables(
        self, exponents: Mapping[str, Exponents], earlier: Sequence[Variable]
    ) -> list[Variable]:
        moments = np.where(self.cells.size > 0, np.inf, earlier[0].moments)
        groups = self.strata.name, self.strata.labels
        return [Variable(self.argument.name, Role.EFFECT, self.argument.range, moments, *groups)]
