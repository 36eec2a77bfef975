"""Groups that are drawn from one population, so that small ones borrow from the rest."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from plainbayes.data.validation import RowNamer
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Values, whole_total
from plainbayes.modelling.families.pilot import FEWEST_GROUPS
from plainbayes.modelling.families.populations import MEAN, POPULATIONS, Population
from plainbayes.modelling.priors.parameter import Offer
from plainbayes.modelling.structures.base import Block, Estimates, Index, Rows
from plainbayes.modelling.structures.defaults import few_groups
from plainbayes.modelling.structures.pilots import fit_level
from plainbayes.modelling.structures.plain import Grouped


class Pooled(Grouped):
    layout = "pooled"

    @property
    def population(self) -> Population:
        return POPULATIONS[self.family.name]

    @cached_property
    def offers(self) -> list[Offer]:
        cells, typical = self.cells, self.family.typical(self.overview)[0]
        if self.family.counts:
            found = fit_level(self.population.marginal, cells, typical, whole_total)
        else:
            within = cells.squares.sum(keepdims=True) / max(cells.count.sum() - len(cells), 1)
            found = np.array([typical]), np.zeros(1), {"sigma": np.sqrt(within)}
        pilot = self.pilot(*found, np.array([np.inf]))
        mean, spread, *others = self.population.offers(pilot, cells)
        if self.family.counts:
            mean = replace(mean, holds=self._at_an_end(pilot, whole_total))
        if len(cells) < FEWEST_GROUPS:
            spread = replace(spread, holds=few_groups(", ".join(self.request.by), len(cells)))
        elif spread.holds:
            note = (
                f"The groups differ no more than chance allows, so the data set no upper limit to "
                f"{spread.name}. Its estimate rests on the default prior."
            )
            spread = replace(spread, holds=note)
        return [mean, spread, *others]

    @cached_property
    def blocks(self) -> list[Block]:
        tails = self.population.tails(self.cells, self.priors)
        blocks = [
            block
            for key, parameter in self.stated.items()
            for block in self._blocks(key, self._moments(key, tails), parameter.range)
        ]
        if (mean := self.stated[MEAN]).name != MEAN:
            # The mean is shape / rate, so its tail is that of the rate near 0.
            near_zero = mean.prior.near_zero + np.asarray(tails[MEAN][0]) + 1
            of_shape = next(block.moments for block in blocks if block.name == "shape")
            order = np.minimum(np.inf if mean.bounds.lower else near_zero, of_shape)
            blocks[0] = replace(blocks[0], moments=order)
        moments = np.where(self.cells.size > 0, np.inf, blocks[0].moments)
        return [
            *blocks,
            Block(self.family.location, self.family.range, moments, **self._grouping()),
        ]

    def estimates(self) -> Estimates:
        typical, spread = self.family.typical(self.overview)
        guesses = self.population.guess(self.cells, typical)
        guesses |= self._usable({key: value for key, value in guesses.items() if key != MEAN})
        information = self.population.information(self.cells, guesses).sum()
        error = information**-0.5 if information > 0 else spread
        return self._estimates(guesses, {MEAN: np.array(error)}, len(self.cells))

    def conditional(self, values: Values, groups: Index = slice(None)) -> Distribution:
        """The groups' posteriors, given the population. Shaped (draws, groups)."""
        return self.population.member(values, self.cells.outcome[groups], self.cells.size[groups])

    def _unseen(self, values: Values, count: int, rng: np.random.Generator) -> Array:
        return self.population.member(values, np.zeros(count), np.zeros(count)).sample(1, rng)[0]

    def draw_groups(self, values: Values, rng: np.random.Generator, observed: bool) -> Values:
        drawn = np.empty((len(values[MEAN]), len(self.cells)))
        for part in chunks(len(self.cells), len(drawn)):
            if observed:
                drawn[:, part] = self.conditional(values, part).sample(1, rng)[0]
            else:
                drawn[:, part] = self._unseen(values, part.stop - part.start, rng)
        return {**values, self.family.location: drawn}

    def _rows(self, frame: pd.DataFrame, size: Array, name_row: RowNamer) -> Rows:
        groups, name = self._groups(frame), self.family.location
        new = int(groups.max()) + 1 - len(self.cells)

        def with_new_groups(values: Values, rng: np.random.Generator) -> Values:
            if new <= 0:
                return values
            return {**values, name: np.hstack([values[name], self._unseen(values, new, rng)])}

        return Rows(
            self.family,
            size,
            groups,
            lambda values, index: values[name][:, groups[index]],
            with_new_groups,
            groups >= len(self.cells),
        )

    def log_likelihood(self, values: Values, members: Index = slice(None)) -> Array:
        return self.population.log_likelihood(self.cells, values).sum(-1, keepdims=True)
