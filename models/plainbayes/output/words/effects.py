"""A regression in words: for each predictor, how the average outcome changes with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import floor, isfinite, log10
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
from plainbayes.answers.fitted import Fitted
from plainbayes.data.dates import as_dates, in_years
from plainbayes.data.design.coding import Predictor
from plainbayes.data.expressions import degrees
from plainbayes.data.labels import label, listed
from plainbayes.errors import DataError
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.terms.base import Term
from plainbayes.output.words.curves import TimeStory
from plainbayes.output.words.numbers import PROBABLE, Scale, amount, cell, chance, upright
from plainbayes.output.words.sentences import Words
from plainbayes.output.words.survival import of_ratio
from plainbayes.quantity.digits import format_number, format_width
from plainbayes.quantity.quantity import Quantity

MOST_PREDICTORS = 12  # past these, a plain slope is told only by its direction
MOST_LEVELS = 4  # that each get a sentence; three times as many for the predictor of interest
MOST_RANKED = 60


type Views = Callable[[str], Sequence[Fitted]]
"""For a predictor, the views of a fit that each get a sentence."""


class Lead(str):
    """A sentence on the predictor of interest, which goes before the others."""


def of_effects(
    words: Words,
    regression: Regression,
    views: Views | None = None,
    ratios: bool = False,
    beside: Regression | None = None,
) -> list[str]:
    """A sentence for each predictor, on the outcome's scale, or else for each of its `views`.

    `ratios` asks for those of hazards or of times. The predictors of `beside` are left out.
    """
    structure = words.fit.structure
    is_first = regression is structure.regression
    of = None if is_first or views else regression.argument

    def stories(name: str) -> list[_Story]:
        found = views(name) if views else [words.fit]
        return [_Story.of_view(replace(words, fit=x), regression, of, ratios) for x in found]

    story, told = stories("")[0], _predictors(beside) if beside else []
    population, names = story.population, [x for x in _predictors(regression) if x not in told]
    names.sort(key=lambda name: name != words.focus)
    is_direct = is_first and not views and len(structure.regressions) == 1
    brief = [x for x in names[MOST_PREDICTORS:] if is_direct and story.is_plain_slope(x)]
    found = [
        sentence
        for name in names
        if name not in brief
        for one in stories(name)
        for sentence in one.of_predictor(name)
    ]
    if views and not is_first and structure.regression and not names:
        return []
    found += story.of_directions(brief)
    of_time = TimeStory(story.words, regression, population, story.subject, story.about).sentences()
    is_about_time = any(words.focus in x.along for x in (*regression.curves, *regression.series))
    found += map(Lead, of_time) if is_about_time else of_time
    if len(names) > 1:
        found.append(
            "Each comparison holds the other predictors fixed, and averages over the rows."
        )
    found += [
        f"The effect of {first} can differ with {listed(others)}."
        for first, *others in _interactions(regression)[:MOST_PREDICTORS]
    ]
    is_told = views or (is_first and structure.request.zeros)  # their level comes before this
    is_level = not names and len(of_time) <= sum("rho" in x.roles for x in regression.series)
    if is_level and not is_told:
        found.insert(0, f"The {story.subject} is {story.about(story.averages([{}]))}.")
    elif is_first and structure.family.size.scales and not (is_told or structure.request.censoring):
        overall = words.scale(structure.response.mean).exactly(structure.response.mean)
        found.append(f"Over all the rows, the observed {words.subject} is {overall}.")
    if regression.groups:
        groups = listed(dict.fromkeys(term.grouping.factor for term in regression.groups))
        whose = f"This is for the whole population of {groups}, and not for any one of them."
        found.append(f"The ratios are within one {groups}." if ratios else whose)
    one_sided = one_sided_levels(structure) if is_first and not structure.family.levels else []
    return [*found, *(one.note for one in one_sided[:MOST_PREDICTORS])]


def of_groups(words: Words, views: Views) -> list[str]:
    """How the groups of `by` differ, told as a predictor's levels are."""
    return [
        sentence
        for name in words.fit.structure.request.by
        for view in views(name)
        for sentence in _Story.of_view(replace(words, fit=view), None).of_predictor(name)
    ]


@dataclass(frozen=True)
class _Story:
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
    ) -> "_Story":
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

    def is_plain_slope(self, name: str) -> bool:
        """Whether one coefficient of that name gives the column's direction in every row."""
        assert self.regression is not None
        crossed = any(name in term for term in _interactions(self.regression))
        return name in self.regression.fixed.names and self._is_straight(name) and not crossed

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
                return [self._of_slope(name) if self._is_straight(name) else self._of_curve(name)]
            if len(levels) > most_levels:
                return [self._of_many_levels(name, levels)]
            return self._of_levels(name, levels)
        except DataError:  # as where an interaction has empty cells
            return [
                f"No one number gives the effect of {name}: the model cannot set it in every row."
            ]

    def _of_levels(self, name: str, levels: Mapping[str, Any]) -> list[str]:
        averages = self.averages([{name: value} for value in levels.values()]).quantile(0.5)
        middles = dict(zip(levels, averages, strict=True))
        found = []
        for change in changes_of(self.words.fit.structure, name):
            new, old = label(change.new), label(change.old)
            opening = f"Where {name} is {new} rather than {old}"
            if bound := self._bound(name, change, new, old):
                found.append(f"{opening}, {bound}.")
                continue
            scale = self.scale(middles[old])
            ends = (
                f"{replace(scale, unit='').exactly(middles[old])} to {scale.exactly(middles[new])}"
            )
            ends = "" if self._is_tied(name) else f": from {ends}"
            found.append(f"{opening}, {self._changed(name, change, ends)}.")
        return found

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
        return (
            f"Of the {len(levels)} levels of {name}, the {self.subject} is highest for "
            f"{labels[high]}, at {self.about(averages[high])}, and lowest for {labels[low]}, at "
            f"{self.about(averages[low])}."
        )

    def _is_straight(self, name: str) -> bool:
        """Whether every term that has the column is a straight line in it."""
        assert self.regression is not None
        own = [one for one in _with_columns(self.regression) if name in _names(one)]
        if self._smooths(name):
            return False
        bases = [base for one in own for base in degrees(one.expression).elements()]
        bases = [base for base in bases if name in base.variables]
        return len(bases) == 1 and bases[0].operation in ("column", "years")

    def _smooths(self, name: str) -> tuple[Term, ...]:
        curves = self.regression.curves if self.regression else ()
        return tuple(x for x in curves if name in x.along and not x.is_cyclic)

    def _of_slope(self, name: str) -> str:
        structure = self.words.fit.structure
        column, dated = structure.cells.keys[name], is_date(structure, name)
        step = _step(float(np.ptp(in_years(as_dates(column)) if dated else column.to_numpy(float))))
        opening = f"For each increase of {amount(step)} in {name}"
        if dated:
            opening = f"For each {'year' if step == 1 else f'{amount(step)} years'} of {name}"
        (change,) = changes_of(structure, name, step=step)
        return f"{opening}, {self._changed(name, change)}."

    def _of_curve(self, name: str) -> str:
        assert self.regression is not None
        structure = self.words.fit.structure
        column, dated = self.population.frame[name], is_date(structure, name)
        column = as_dates(column) if dated else column.astype(float)
        order = column.argsort().to_numpy()
        shares = np.cumsum(self.population.weight[order]) / self.population.weight.sum()
        points = column.iloc[order[np.searchsorted(shares, [0.1, 0.5, 0.9])]].drop_duplicates()
        if (smooths := self._smooths(name)) and all(
            x.along == (name,) and not x.by for x in smooths
        ):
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
        places = [cell(x) if dated else format_number(x, 4) for x in points]
        values = (f"{scale.exactly(y)} at {x}" for y, x in zip(middles, places, strict=True))
        return f"The {self.subject} follows a curve in {name}: it is about {listed(values)}."

    def _effect(self, name: str, change: Change, scale: str) -> Quantity:
        fit = self.words.fit
        return effect_over(fit, self.population, name, [change], scale=scale, of=self.of)

    def _changed(self, name: str, change: Change, ends: str = "") -> str:
        """An amount; or where the model multiplies, a percentage or, if it is large, a factor."""
        if self.ratios:
            return of_ratio(self.words, self.population, name, change)
        width, factor, multiplies = self.words.width, None, self.multiplies
        effect = self._effect(name, change, "lift" if multiplies else "difference")
        three, rising = self.words.three(effect), effect.prob(above=0)
        scale = Scale(100, "%") if multiplies else self.scale(abs(three[0])).of_differences
        if multiplies and (three[2] > 2 or three[1] < -0.99):
            factor = Scale().about(1 + three, width)
        if three[1] < 0 < three[2]:
            size = f"factor is {factor}" if factor else f"change is {scale.about(three, width)}"
            way, p = ("rise", rising) if rising >= 0.5 else ("fall", 1 - rising)
            opening = f"it is unclear whether the {self.subject} rises or falls"
            opening = f"the {self.subject} probably {way}s" if p >= PROBABLE else opening
            return f"{opening}: the {size}, and the probability of a {way} is {chance(p)}"
        if factor:
            return f"the {self.subject} is multiplied by {factor}{ends}"
        falls, three = upright(three)
        verb = "falls" if falls else "rises"
        return f"the {self.subject} {verb} by {scale.about(three, width)}{ends}"

    def _bound(self, name: str, change: Change, new: str, old: str) -> str:
        """For a ratio with a level that has no events, the one end that the data support."""
        if self.regression is None or self.of is not None or not self.multiplies:
            return ""
        structure, predictors = self.words.fit.structure, self.regression.design.predictors
        empty = {
            predictors[one.predictor].levels[one.level]
            for one in one_sided_levels(structure)
            if name in _names(predictors[one.predictor])
        }
        if not {new, old} & empty:
            return ""
        if {new, old} <= empty:
            return f"the data cannot say how the {self.subject} would change"
        three = self.words.three(self._effect(name, change, "ratio"))
        word, end = ("most", three[2]) if new in empty else ("least", three[1])
        return (
            f"the {self.subject} is multiplied by at {word} {Scale().exactly(end, 2)} "
            f"({format_width((1 + self.words.width) / 2)} probability)"
        )


def _with_columns(regression: Regression) -> list[Predictor]:
    """Without the predictors that only a cycle or a series reads."""
    design = regression.design
    used = {k for owner in (design, *design.groups) for one in owner.columns for k, _ in one.parts}
    return [design.predictors[k] for k in sorted(used)]


def _predictors(regression: Regression) -> list[str]:
    return list(dict.fromkeys(name for one in _with_columns(regression) for name in _names(one)))


def _names(predictor: Predictor) -> tuple[str, ...]:
    """What can be set to change it: its columns, or a condition as a whole."""
    return (predictor.label,) if predictor.is_condition else predictor.expression.variables


def _interactions(regression: Regression) -> list[tuple[str, ...]]:
    design = regression.design
    terms = (
        dict.fromkeys(
            name for place, _ in column.parts for name in _names(design.predictors[place])
        )
        for column in design.columns
        if len(column.parts) > 1
    )
    crossed = [*map(tuple, terms), *(term.along for term in regression.curves)]
    return list(dict.fromkeys(term for term in crossed if len(term) > 1))


def _step(span: float) -> float:
    """One unit of a predictor, unless that is far more or far less than the data cover."""
    if 1 <= span < 200 or span == 0 or not isfinite(span):
        return 1.0
    return 10.0 ** floor(log10(span / 2))
