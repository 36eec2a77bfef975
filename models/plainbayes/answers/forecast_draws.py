"""Draws for the rows of a forecast. Forecasts, totals and contrasts are all made from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import groupby

import numpy as np
import pandas as pd

from plainbayes.answers.beyond import UNTRUNCATED, UNTRUNCATED_AMOUNT, Beyond
from plainbayes.answers.extrapolation import extrapolation_notes
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.new_groups import new_group_notes
from plainbayes.answers.yardstick import past_follow_up
from plainbayes.data.categories import scores_of
from plainbayes.data.labels import label
from plainbayes.inference.posterior import LATTICE, count_draws, draw_few_groups, within_limit
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, Values
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.empirical import Draws, Simulated
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.rows import Rows
from plainbayes.quantity.origin import Origin
from plainbayes.quantity.quantity import Joint
from plainbayes.quantity.tails import POINTS

MOST_EVEN = 1000  # variables for which even points are worth their time
MOST_FURTHER = 200  # outcomes, or parameters, that are simulated again for a small probability
MOST_INTEGRATED = 5  # the same for means that are integrals
_BLOCK = 32  # rows that share one stream of random numbers

type Simulate = Callable[[Array], Array]
"""From the positions of some variables to their draws."""
type Simulator = Callable[[Values, int | None], Simulate]
"""From draws of the parameters, and a seed if it is not the fit's."""


@dataclass(frozen=True)
class Forecast:
    """`kind` says what is forecast for each row: its "outcome", "expected" value or "rate"."""

    fit: Fitted
    frame: pd.DataFrame
    rows: Rows
    kind: str

    @property
    def name(self) -> str:
        if self.kind == "rate":
            return self.rows.family.mean_name
        outcome, family = self.fit.structure.response.outcome, self.rows.family
        if isinstance(family, Measured) and not family.levels:
            outcome = family.mean_name
        return outcome if self.kind == "outcome" else f"expected {outcome}"

    @property
    def bounds(self) -> Bounds:
        family = self.rows.family
        is_measure = self.kind == "rate" or isinstance(family, Measured)
        return family.mean_range if is_measure else family.support.bounds

    @property
    def whole(self) -> bool:
        return self.kind == "outcome" and self.rows.family.support.whole

    @property
    def multiplier(self) -> Array:
        """What takes each row's rate to its expected value, if that is what is forecast."""
        scales = self.kind == "expected" and self.rows.family.size.scales
        return self.rows.size if scales else np.ones(len(self.rows))

    def notes(self, subject: str, simulated: bool) -> tuple[str, ...]:
        """The fit's notes, the groups that are new, and whether an exact fit needed draws."""
        notes = list(self.fit.notes)
        notes += extrapolation_notes(self.fit.structure, self.frame)
        if self.rows.unseen.any():
            notes += new_group_notes(self.fit.structure, self.frame)
        if self.kind == "outcome" and self.fit.structure.observations.units:
            notes.append(
                "A forecast of outcomes has the model's own spread, as if trials and rows were "
                "independent, and may be too narrow. That of kind='expected' allows for the design."
            )
        censoring = self.fit.structure.request.censoring
        if subject == "forecast" and censoring and censoring.truncated != (None, None):
            notes.append(UNTRUNCATED if self.rows.family.support.whole else UNTRUNCATED_AMOUNT)
        levels = self.rows.family.levels
        if levels and not isinstance(self.rows.family, Measured):
            scores = [*map(label, scores_of(levels))]
            if scores != [*levels]:
                notes.append(f"Here {', '.join(map('{} is {}'.format, levels, scores))}.")
        notes += past_follow_up(self.fit) if self.kind != "outcome" else []
        if simulated and self.fit.method in ("exact", "grid"):
            notes.append(f"This {subject} is from {self.fit.size:,} simulated draws.")
        return tuple(notes)

    # The parameters

    def values(self, n: int | None = None, seed: int | None = None) -> Values:
        """Joint draws of the parameters. Among very many groups, only the rows' own are drawn."""
        fit = self.fit
        chosen = n or fit.size, fit.seed if seed is None else seed
        few = draw_few_groups(fit.structure, fit.posterior, self.known_groups, *chosen)
        return few or fit.values(n, seed)

    @cached_property
    def known_groups(self) -> Array:
        groups = np.unique(self.rows.groups)
        return groups[groups < len(self.fit.structure.strata)]

    def can_use_even_points(self, variables: int) -> bool:
        possible = self.fit.posterior.evenly is not None and self.kind != "outcome"
        return possible and variables <= MOST_EVEN

    def points(self, even: bool) -> Values:
        """Points that cover the posterior evenly, or else draws."""
        evenly = self.fit.posterior.evenly
        return evenly(LATTICE) if even and evenly else self.values()

    # The rows

    def simulator(self, values: Values, seed: int | None) -> Simulate:
        """Draws for any rows. A row's draws do not depend on which others are asked for."""
        fit, rows = self.fit, self._rows_for(values)
        source = partial(fit.structure.stream, fit.seed if seed is None else seed, 2)
        stream = partial(source, self._salt)
        if rows.left_out and self.kind == "outcome":
            within_limit(count_draws(values), len(rows))
        values = rows.with_new_groups(values, source(self._group_salt, 0), self.kind == "outcome")
        if self.kind != "outcome":
            function = rows.mean if self.kind == "rate" else rows.expected
            return lambda index: np.maximum(function(values, index), self.bounds.lower)

        @lru_cache(maxsize=1)
        def block(number: int) -> Array:
            outcome = rows.outcome(values, slice(number * _BLOCK, (number + 1) * _BLOCK))
            return outcome.sample(1, stream(1 + number))[0]

        def simulate(index: Array) -> Array:
            runs = groupby(index.tolist(), lambda row: row // _BLOCK)
            return np.vstack([block(k).T[[row % _BLOCK for row in run]] for k, run in runs]).T

        return simulate

    def _rows_for(self, values: Values) -> Rows:
        """The rows, with their groups renumbered if `values` holds no others."""
        structure, rows, name = self.fit.structure, self.rows, self.rows.family.first.name
        drawn = self.fit.method == "exact" and structure.request.by
        if not drawn or values[name].shape[1] == len(structure.strata):
            return rows
        return replace(rows, groups=np.unique(rows.groups, return_inverse=True)[1])

    @cached_property
    def _salt(self) -> int:
        """Forecasts for different rows get different noise, so that their draws can be added."""
        if not len(self.frame.columns):
            return len(self.frame)
        return int(pd.util.hash_pandas_object(self.frame, index=False).sum()) % 2**63

    @cached_property
    def _group_salt(self) -> int:
        """Forecasts that name the same new groups share their draws, whatever their other rows."""
        named = self.fit.structure.groupings
        if self.rows.left_out or not self.rows.unseen.any():
            return self._salt
        if not named:  # only times are new, and a series has one path
            return 0
        labels = self.frame[named][self.rows.unseen].astype(str).drop_duplicates()
        return int(pd.util.hash_pandas_object(labels, index=False).sum()) % 2**63

    # The rows, or variables that another `simulator` makes from them

    def joint(self, simulator: Simulator) -> Joint:
        """Draws that are aligned with the fit's other quantities."""

        def draws(index: Array, n: int | None, seed: int | None) -> Array:
            within_limit(n or self.fit.size, len(index))
            return simulator(self.fit.joint_values(n, seed, self.known_groups), seed)(index)

        return draws

    @property
    def origin(self) -> Origin:
        return self.fit.origin(len(self.rows))

    def further(self, simulator: Simulator) -> Callable[[Array], tuple[Array, Array]] | None:
        """For an exact fit, what `simulator` gives at many more points, and their weights."""
        posterior = self.fit.posterior
        means = MOST_INTEGRATED if isinstance(self.rows.family, Beyond) else MOST_EVEN
        most = MOST_FURTHER if self.kind == "outcome" else means
        if self.fit.method != "exact" or len(self.rows) > most:
            return None
        variables = sum(map(len, posterior.variables))
        if not posterior.far_out and variables > MOST_FURTHER:
            return None

        @cache
        def prepared() -> tuple[Simulate, Array]:
            if posterior.far_out:
                values, weights = posterior.far_out()
                return simulator(values, None), weights
            return simulator(self.fit.values(POINTS, 0), None), np.ones(POINTS)

        return lambda index: (prepared()[0](index), prepared()[1])

    def linear(self, means: Callable[[Values], Array], errors: Array) -> Distribution | None:
        """In a Normal linear model, the exact distribution of the rows, their sums or differences.

        `means` gives their means from the parameters, and `errors` is their noise in sigmas.
        """
        linear = self.fit.linear
        return linear(means, errors if self.kind == "outcome" else 0.0) if linear else None


def from_draws(
    simulate: Simulate, count: int, n: int, bounds: Bounds, moments: Array, whole: bool
) -> Distribution:
    """n draws of `count` variables: kept if they are few, and otherwise made again as needed."""
    if n * count <= CHUNK_ELEMENTS:
        return Draws(simulate(np.arange(count)), bounds, moments, whole)
    return Simulated(simulate, count, n, bounds, moments, whole)
