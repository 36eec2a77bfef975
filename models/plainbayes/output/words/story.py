"""One predictor in words: how an average changes between its levels, or along it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.answers.averages.asking import average_over, effect_over
from plainbayes.answers.averages.changes import (
    Change,
    changes_of,
    conditions,
    held_conditions,
    is_date,
    levels_of,
)
from plainbayes.answers.averages.population import Population, population_of
from plainbayes.answers.curves import Profile
from plainbayes.answers.effects import one_sided_levels
from plainbayes.data.dates import as_dates
from plainbayes.data.labels import label, listed
from plainbayes.errors import DataError
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.parts.regression import Regression
from plainbayes.output.words.numbers import PERCENT, PROBABLE, Scale, cell, chance, upright
from plainbayes.output.words.predictors import is_straight, names_of, smooths_along
from plainbayes.output.words.sentences import Words
from plainbayes.output.words.steps import of_change, usual_step
from plainbayes.output.words.survival import of_ratio
from plainbayes.quantity.digits import format_number, format_width, legible
from plainbayes.quantity.quantity import Quantity

MOST_LEVELS = 4  # that each get a sentence; three times as many for the predictor of interest
MOST_RANKED = 60


class Lead(str):
    """A sentence on the predictor of interest, which goes before the others."""


@dataclass(frozen=True)
class Story:
    """`of` is the argument that is averaged, where that is not the outcome's mean."""

    words: Words
    regression: Regression | None
    population: Population
    of: Argument | None
    ratios: bool

    @classmethod
    def of_view(
        cls,
        words: Words,
        regression: Regression | None,
        of: Argument | None = None,
        ratios: bool = False,
    ) -> "Story":
        structure = words.fit.structure
        # Group effects add noise to a sample of the rows, so it has to be larger.
        most_rows = 10_000 if structure.latent_terms else 2000
        most_rows //= 8 if isinstance(structure.family, Measured) else 1  # each row costs more
        population = replace(population_of(structure), most_rows=most_rows)
        return cls(words, regression, population, of, ratios)

    @property
    def multiplies(self) -> bool:
        is_view = isinstance(self.words.fit.structure.family, Measured)
        return self.regression is not None and self.regression.measure == "ratio" and not is_view

    @property
    def subject(self) -> str:
        return self.words.subject if self.of is None else self.of.meaning

    def scale(self, typical: float) -> Scale:
        return self.words.scale(typical) if self.of is None else Scale()

    def averages(self, settings: list[dict[str, Any]]) -> Quantity:
        return average_over(self.words.fit, self.population, settings, self.of)

    def about(self, average: Quantity) -> str:
        three = self.words.three(average)
        return self.scale(three[0]).about(three, self.words.width)

    def of_predictor(self, name: str) -> list[str]:
        if name == self.words.focus:
            return list(map(Lead, self._of_predictor(name, 3 * MOST_LEVELS)))
        return self._of_predictor(name, MOST_LEVELS)

    def of_directions(self, names: Sequence[str]) -> list[str]:
        """Plain slopes, gathered by direction. Each average would take a pass over every column."""
        found: dict[str, list[str]] = {}
        for name in names:
            slope = self.words.fit[name]
            _, low, high = self.words.three(slope)
            rising = slope.prob(above=0)
            way = "rises" if rising >= 0.5 else "falls"
            opening = f"The {self.subject} {'probably ' if low < 0 < high else ''}{way}"
            if low < 0 < high and max(rising, 1 - rising) < PROBABLE:
                opening = f"It is unclear whether the {self.subject} rises or falls"
            found.setdefault(opening, []).append(name)
        told = [f"{x} with {listed(found[x])}." for x in sorted(found, reverse=True)]
        return [*told, "The table of estimates has the sizes of those."] if told else []

    def _of_predictor(self, name: str, most_levels: int) -> list[str]:
        levels = levels_of(self.words.fit.structure, name)
        try:
            if levels is None:
                assert self.regression is not None
                is_line = is_straight(self.regression, name)
                return [self._of_slope(name) if is_line else self._of_curve(name)]
            if len(levels) > most_levels:
                return [self._of_many_levels(name, levels)]
            return self._of_levels(name, levels)
        except DataError:  # as where an interaction has empty cells
            return [
                f"No one number gives the effect of {name}: the model cannot set it in every row."
            ]

    def _of_levels(self, name: str, levels: Mapping[str, Any]) -> list[str]:
        """Each average is a pass over the rows, so the changes share that of their baseline."""

        @cache
        def middles() -> dict[str, float]:
            averages = self.averages([{name: value} for value in levels.values()])
            return dict(zip(levels, averages.quantile(0.5), strict=True))

        @cache
        def unadjusted() -> dict[str, Quantity]:
            return self._in_own_rows(name)

        def ends(change: Change) -> str:
            if self._is_tied(name):
                return ""
            old, new = middles()[label(change.old)], middles()[label(change.new)]
            scale = self.scale(old)
            reversal = self._reversal(unadjusted(), change, new > old)
            return f": from {scale.from_to(old, new)}{reversal}"

        changes = changes_of(self.words.fit.structure, name)
        told = {change.name: self._bound(name, change) for change in changes}
        if sized := [change for change in changes if not told[change.name]]:
            for change, text in zip(sized, self._changed(name, sized, ends), strict=True):
                told[change.name] = text
        return [f"{of_change(self.words.fit.structure, name, x)}, {told[x.name]}." for x in changes]

    def _in_own_rows(self, name: str) -> dict[str, Quantity]:
        """Each level's average over the rows that have it, if other predictors can differ there."""
        structure = self.words.fit.structure
        keys = structure.observations.columns.keys
        if self.of is not None or name not in keys or len(keys) == 1:
            return {}
        try:
            rows = population_of(structure, name)
        except DataError:  # a level has no trials or exposure
            return {}
        rows = replace(rows, fitted=False, most_rows=self.population.most_rows)
        return dict(zip(rows.labels, average_over(self.words.fit, rows, [{}]), strict=True))

    def _reversal(self, unadjusted: Mapping[str, Quantity], change: Change, rises: bool) -> str:
        """Simpson's paradox, where a reader's own tally would contradict the sentence."""
        if not unadjusted:
            return ""
        pair = unadjusted[label(change.old)], unadjusted[label(change.new)]
        old, new = (float(one.quantile(0.5)) for one in pair)
        if (new > old) == rises:
            return ""
        _, low, high = self.words.three(pair[1] - pair[0])
        if low <= 0 <= high:
            return ""
        return (
            f". Without allowing for the other predictors, it goes the other way: from about "
            f"{self.scale(old).from_to(old, new)}"
        )

    def _is_tied(self, name: str) -> bool:
        """Whether two conditions read one column, so that setting one can make impossible rows."""
        found = conditions(self.words.fit.structure)
        own = {*found[name].expression.variables} if name in found else set()
        return any(own & {*one.expression.variables} for key, one in found.items() if key != name)

    def _of_many_levels(self, name: str, levels: Mapping[str, Any]) -> str:
        if len(levels) > MOST_RANKED:
            return f"{name} has {len(levels):,} levels, which are in the table of estimates."
        averages = self.averages([{name: value} for value in levels.values()])
        middles, labels = averages.quantile(0.5).to_numpy(), list(levels)
        high, low = int(middles.argmax()), int(middles.argmin())
        pairs = len(levels) * (len(levels) - 1)  # any of which could have been the two ends
        is_clear = (averages[high] - averages[low]).prob(below=0) < (1 - self.words.width) / pairs
        doubt = "" if is_clear else " Among so many levels, chance alone could make that gap."
        return (
            f"Of the {len(levels)} levels of {name}, the {self.subject} is highest for "
            f"{labels[high]}, at {self.about(averages[high])}, and lowest for {labels[low]}, at "
            f"{self.about(averages[low])}.{doubt}"
        )

    def _of_slope(self, name: str) -> str:
        structure = self.words.fit.structure
        (change,) = changes_of(structure, name, step=usual_step(structure, name))
        (changed,) = self._changed(name, [change], lambda _: "")
        return f"{of_change(structure, name, change)}, {changed}."

    def _of_curve(self, name: str) -> str:
        assert self.regression is not None
        structure = self.words.fit.structure
        column, dated = self.population.frame[name], is_date(structure, name)
        column = as_dates(column) if dated else column.astype(float)
        order = column.argsort().to_numpy()
        shares = np.cumsum(self.population.weight[order]) / self.population.weight.sum()
        points = column.iloc[order[np.searchsorted(shares, [0.1, 0.5, 0.9])]].drop_duplicates()
        smooths = smooths_along(self.regression, name)
        if smooths and all(x.along == (name,) and not x.by for x in smooths):
            marks = Profile(self.words.fit, self.regression, smooths, name, {}).landmarks
            turns = pd.Series([*marks.values()])
            turns = (as_dates(turns) if dated else turns.astype(float)).drop_duplicates()
            points = pd.concat(
                [turns, points.iloc[1:2]] if len(turns) < 3 else [turns]
            ).sort_values()
        held = held_conditions(structure, name)
        settings = [{**held, name: x} for x in points]
        middles = np.atleast_1d(self.averages(settings).quantile(0.5))
        scale = self.scale(float(np.median(middles)))
        places = [cell(x) if dated else legible(format_number(x, 4)) for x in points]
        values = (f"{scale.exactly(y)} at {x}" for y, x in zip(middles, places, strict=True))
        return f"The {self.subject} follows a curve in {name}: it is about {listed(values)}."

    def _effects(self, name: str, changes: Sequence[Change], scale: str) -> Quantity:
        return effect_over(self.words.fit, self.population, name, changes, scale=scale, of=self.of)

    def _changed(
        self, name: str, changes: Sequence[Change], ends: Callable[[Change], str]
    ) -> list[str]:
        """A clause for each change. `ends` is called only for those whose direction is clear."""
        if self.ratios:
            return [of_ratio(self.words, self.population, name, change) for change in changes]
        effects = self._effects(name, changes, "lift" if self.multiplies else "difference")
        return [
            self._of_effect(effect, partial(ends, change))
            for change, effect in zip(changes, effects, strict=True)
        ]

    def _of_effect(self, effect: Quantity, ends: Callable[[], str]) -> str:
        """An amount; or where the model multiplies, a percentage or, if it is large, a factor."""
        width, factor, multiplies = self.words.width, None, self.multiplies
        three, rising = self.words.three(effect), effect.prob(above=0)
        scale = PERCENT if multiplies else self.scale(abs(three[0])).of_differences
        if multiplies and (three[2] > 2 or three[1] < -0.99):
            factor = Scale().about(1 + three, width)
        if three[1] < 0 < three[2]:
            size = f"factor is {factor}" if factor else f"change is {scale.about(three, width)}"
            way, p = ("rise", rising) if rising >= 0.5 else ("fall", 1 - rising)
            opening = f"it is unclear whether the {self.subject} rises or falls"
            opening = f"the {self.subject} probably {way}s" if p >= PROBABLE else opening
            return f"{opening}: the {size}, and the probability of a {way} is {chance(p)}"
        if factor:
            return f"the {self.subject} is multiplied by {factor}{ends()}"
        falls, three = upright(three)
        verb = "falls" if falls else "rises"
        return f"the {self.subject} {verb} by {scale.about(three, width)}{ends()}"

    def _bound(self, name: str, change: Change) -> str:
        """For a ratio with a level that has no events, the one end that the data support."""
        if self.regression is None or self.of is not None or not self.multiplies:
            return ""
        structure, predictors = self.words.fit.structure, self.regression.design.predictors
        empty = {
            predictors[one.predictor].levels[one.level]
            for one in one_sided_levels(structure)
            if name in names_of(predictors[one.predictor])
        }
        new, old = label(change.new), label(change.old)
        if not {new, old} & empty:
            return ""
        if {new, old} <= empty:
            return f"the data cannot say how the {self.subject} would change"
        three = self.words.three(self._effects(name, [change], "ratio"))
        word, end = ("most", three[2]) if new in empty else ("least", three[1])
        return (
            f"the {self.subject} is multiplied by at {word} {Scale().exactly(end, 2)} "
            f"({format_width((1 + self.words.width) / 2)} probability)"
        )
