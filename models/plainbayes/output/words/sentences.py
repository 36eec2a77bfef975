"""What a fit measures, its level, and its forecasts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import floor, log10
from typing import Any

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups, levels
from plainbayes.answers.measures import MEASURES
from plainbayes.answers.shares import is_told_by_shares
from plainbayes.answers.survival import mean_is_unseen
from plainbayes.data.labels import label, listed
from plainbayes.maths.bounds import UNIT
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.output.words.numbers import PERCENT, Scale
from plainbayes.output.words.units import per_phrase
from plainbayes.quantity.quantity import Quantity

MOST_NAMED = 4  # variables of one quantity that each get a sentence


@dataclass(frozen=True)
class Words:
    """Sentences on one fit. `per` is the unit of its rates, if the user chose one.

    >>> import plainbayes as pb
    >>> Words(pb.poisson("accidents", pb.example("airline"), exposure="miles").fit()).level()[0]
    'The rate of accidents is about 4.17 per 100 billion miles (95% probability between 3.66 and 4.72).'
    """  # noqa: E501

    fit: Fitted
    width: float = 0.95
    per: float | None = None
    noun: str = ""  # in the place of the usual subject
    focus: str | None = None  # the predictor of interest

    @property
    def subject(self) -> str:
        """The outcome's mean, as a noun without its article."""
        response, size = self.fit.structure.response, self.fit.structure.family.size
        if self.noun:
            return self.noun
        if isinstance(family := self.fit.structure.family, Measured):
            return family.label
        if not size.scales:
            return f"{'mean score' if family.levels else 'mean'} of {response.outcome}"
        if not size.caps:
            return f"{'rate' if response.size else 'average count'} of {response.outcome}"
        if response.size is None:
            return f'chance of "{response.outcome}"'
        whole = "" if response.size.startswith(size.name) else f" out of {response.size}"
        return f"proportion of {response.outcome}{whole}"

    def of_groups(self, groups: Groups) -> "Words":
        """In the measure by which they are compared. They may be the outcome's own categories."""
        structure = self.fit.structure
        are_categories = structure.family.levels and groups.factor == structure.response.outcome
        return replace(self, fit=groups.fit, noun="share" if are_categories else "")

    def subject_of(self, argument: Argument) -> str:
        """An argument as a noun. One that is a logarithm is spoken of with that undone."""
        if argument.is_log:
            return f"median of {self.fit.structure.response.outcome}"
        return self.subject if argument.is_mean else argument.meaning

    def scale(self, typical: float) -> Scale:
        """Percent for a proportion; for a rate, the power of ten that puts `typical` in 1 to 10."""
        size, column = self.fit.structure.family.size, self.fit.structure.response.size
        family = self.fit.structure.family
        if isinstance(family, Measured):
            return PERCENT if family.mean_range == UNIT else Scale()
        if not size.scales or (column is None and not size.caps and not self.per):
            return Scale()
        if size.caps and not self.per and not 0 < typical < 1e-4:
            return PERCENT
        per = self.per or (10.0 ** -floor(log10(typical)) if 1e-30 < typical < 0.1 else 1.0)
        return Scale(per, unit=f" {per_phrase(self.fit.structure, per)}")

    def three(self, quantity: Quantity) -> Any:
        """The median, and the ends of the interval."""
        return quantity.quantile(levels(self.width))

    def about(self, three: Any) -> str:
        """A proportion, rate or mean, in the unit that suits it."""
        return self.scale(three[0]).about(three, self.width)

    def value(self, argument: Argument, three: Any) -> str:
        """The value of what `subject_of` names, from that of the argument."""
        if argument.is_mean:
            return self.about(three)
        return Scale().about(np.exp(three) if argument.is_log else three, self.width)

    @property
    def topic(self) -> str:
        """What the sentences on the fit are about, as a noun."""
        structure = self.fit.structure
        family, outcome = structure.family, structure.response.outcome
        if is_told_by_shares(structure):
            return f"{'shares' if family.levels else 'survival curve'} of {outcome}"
        is_level = structure.regression is None and structure.copies == 1
        has_mean = structure.reports_mean and not mean_is_unseen(structure)
        if is_level and not (has_mean or structure.pooled or structure.request.zeros):
            return self.subject_of(family.first)
        return self.subject

    def level(self) -> list[str]:
        """The proportion, rate or mean of all the rows, or of the population of pooled groups."""
        structure, first = self.fit.structure, self.fit.structure.family.first
        if structure.pooled:
            level = self.about(self.three(self.fit[structure.pooled.population.mean_name]))
            return [f"On average across groups, the {self.subject} is {level}."]
        if mean_is_unseen(structure):
            median = self.value(first, self.three(self.fit[first.name][0]))
            return [f"The {self.subject_of(first)} is {median}."]
        if structure.reports_mean:
            three = self.three(self.fit[structure.family.mean_name][0])
            return [f"The {self.subject} is {self.about(three)}.", *self._spread()]
        level = self.value(first, self.three(self.fit[first.name][0]))
        return [f"The {self.subject_of(first)} is {level}.", *self._spread()]

    def _spread(self) -> list[str]:
        """A scale is in the outcome's units only where the first argument is the mean."""
        family, scale = self.fit.structure.family, self.fit.structure.family.scale
        if scale is None or scale.name not in self.fit:
            return []
        spread = self.value(scale, self.three(self.fit[scale.name][0]))
        if family.first.is_mean:
            return [f"Single values vary around it with a {scale.meaning} of {spread}."]
        return [f"The {scale.meaning} is {spread}."]

    def forecast(
        self, quantity: Quantity, kind: str, total: bool, where: str, beyond: object = None
    ) -> str:
        """The first row's forecast. `where` describes that row."""
        three, outcome = self.three(quantity[0]), self.fit.structure.response.outcome
        if beyond is not None:
            outcome = f"{outcome} beyond {label(beyond)}"
        scale = self.scale(three[0]) if kind == "rate" else Scale()
        opening = f"For {where}, the" if where else "The"
        if kind == "probability":
            labels = self.fit.structure.family.levels
            shares = (PERCENT.exactly(one.quantile(0.5)) for one in quantity[: len(labels)])
            parts = listed(f"{x} for {level}" for x, level in zip(shares, labels, strict=True))
            return f"{opening} chances of each {outcome} are about {parts}."
        if kind in MEASURES:
            scale = PERCENT if kind == "survival" and not total else scale
            name = quantity.names[0].removesuffix("]")
            time = name.rpartition("[")[2].rpartition(", ")[2]
            what = name.split("[")[0]
            if kind == "survival":
                what = f"{'expected number with' if total else 'chance of'} {outcome} above {time}"
            return f"{opening} {what} is {scale.about(three, self.width)}."
        what = {
            "outcome": f"forecast of {'total ' * total}{outcome}",
            "expected": f"expected value of {'total ' * total}{outcome}",
            "rate": self.subject,
        }[kind]
        return f"{opening} {what} is {scale.about(three, self.width)}."

    def averages(
        self, quantity: Quantity, of_levels: bool, changes: Mapping[str, str], of_survival: bool
    ) -> list[str]:
        """The first few. `of_levels` says that they are neither ratios nor totals.

        An effect has `changes`, which put the start of each variable's name into words.
        Those `of_survival` are chances whatever the outcome's unit, and their names end in a time.
        """
        structure, found = self.fit.structure, []
        outcome = structure.response.outcome
        for one in quantity[:MOST_NAMED]:
            three, (what, _, where) = self.three(one), one.names[0].partition("[")
            where = where.removesuffix("]")
            scale = self.scale(abs(three[0])) if of_levels else Scale()
            if of_survival:
                where, _, time = where.rpartition(", ")
                what = what.removesuffix(outcome if structure.family.levels else "survival")
                what += f"chance of {outcome} above {time}"
                scale = PERCENT if of_levels else scale
            elif of_levels and structure.family.levels:
                scale, what = PERCENT, what.replace("average", "share of", 1)
            if what.startswith("lift"):
                scale = PERCENT
            elif changes:
                scale = scale.of_differences
            opening = f"For {where}, the" if where else "The"
            if starts := [name for name in changes if f"{where}, ".startswith(f"{name}, ")]:
                name = max(starts, key=len)
                what, rest = f"{what} {changes[name]}", where[len(name) + 2 :]
                opening = f"For the rows with {rest}, the" if rest else "The"
            found.append(f"{opening} {what} is {scale.about(three, self.width)}.")
        return found

    def contrast(self, quantity: Quantity, where: str, against: str) -> str:
        found = Scale().about(self.three(quantity[0]), self.width)
        return f"For {where} against {against}, the {quantity.names[0]} is {found}."
