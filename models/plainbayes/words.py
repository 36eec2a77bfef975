"""An answer in plain words, for the command line and the report.

Sentences give medians and equal-tailed intervals, which mean the same on every scale.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import floor, isfinite, log10
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.data.labels import label
from plainbayes.fit import Fit
from plainbayes.quantity.digits import format_interval, format_number
from plainbayes.quantity.quantity import Quantity
from plainbayes.structures.base import Structure
from plainbayes.structures.regression import Regression

MOST_EFFECTS = 5
_LARGE = ((1e12, "trillion"), (1e9, "billion"), (1e6, "million"))
_PLURALS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds", "miles", "rows")

type Three = Iterable[float]
"""An estimate, and the lower and upper ends of its interval."""


def chance(p: float) -> str:
    """A probability in words that never claim certainty.

    >>> [chance(p) for p in (0.6897, 0.9503, 0.0042, 1.0)]
    ['69%', '95%', '0.4%', 'over 99.9%']
    """
    if not 0.001 <= p <= 0.999:
        return "over 99.9%" if p > 0.5 else "under 0.1%"
    return f"{p:.0%}" if 0.01 <= p <= 0.99 else f"{p:.1%}"


def amount(x: float) -> str:
    """A round number as people say it.

    >>> [amount(x) for x in (2.5, 100000, 1e11)]
    ['2.5', '100,000', '100 billion']
    """
    for size, word in _LARGE:
        if size <= x < 1000 * size:
            return f"{x / size:.12g} {word}"
    return f"{x:,.12g}"


def cell(value: Any) -> str:
    """A value that the user gave, unrounded and short.

    >>> cell(8e11), cell(1986), cell(2.5), cell("007")
    ('800 billion', '1986', '2.5', '007')
    """
    is_large = isinstance(value, int | float | np.number) and value >= 1e6
    return amount(float(value)) if is_large and value % 1e5 == 0 else label(value)


@dataclass(frozen=True)
class Scale:
    """How values are said: times `factor`, with `sign` after each and `unit` after the first."""

    factor: float = 1.0
    sign: str = ""
    unit: str = ""

    def about(self, three: Three, width: float) -> str:
        """>>> Scale(100, "%").about([0.6606, 0.3477, 0.8958], 0.95)
        'about 66.1% (95% probability between 34.8% and 89.6%)'
        """
        middle, lower, upper = format_interval(*(self.factor * x for x in three))
        if lower == upper:
            return f"{middle}{self.sign}{self.unit}"
        ends = f"{lower}{self.sign} and {upper}{self.sign}"
        return f"about {middle}{self.sign}{self.unit} ({100 * width:g}% probability between {ends})"


@dataclass(frozen=True)
class Words:
    """Sentences on one fit. `per` is the unit of its rates, if the user chose one.

    >>> import plainbayes as pb
    >>> Words(pb.poisson("accidents", pb.example("airline"), exposure="miles").fit()).level()[0]
    'The rate of accidents is about 4.17 per 100 billion miles (95% probability between 3.66 and 4.72).'
    """  # noqa: E501

    fit: Fit
    width: float = 0.95
    per: float | None = None

    @property
    def subject(self) -> str:
        """What the model's location measures, as a noun without its article."""
        family, columns = self.fit.structure.family, self.fit.structure.observations.columns
        if not family.counts:
            return f"mean of {columns.outcome}"
        if family.size != "trials":
            return f"{'rate' if columns.size else 'average count'} of {columns.outcome}"
        if columns.size is None:
            return f"chance of {columns.outcome}"
        whole = "" if columns.size.startswith("trials") else f" out of {columns.size}"
        return f"proportion of {columns.outcome}{whole}"

    def scale(self, typical: float) -> Scale:
        """Percent for a proportion; for a rate, the power of ten that puts `typical` in 1 to 10."""
        family, size = self.fit.structure.family, self.fit.structure.observations.columns.size
        if not family.counts or (size is None and family.size != "trials" and not self.per):
            return Scale()
        if family.size == "trials" and not self.per and not 0 < typical < 1e-4:
            return Scale(100, "%")
        per = self.per or (10.0 ** -floor(log10(typical)) if 1e-30 < typical < 0.1 else 1.0)
        return Scale(per, unit=f" {self.unit(per)}")

    def unit(self, per: float) -> str:
        size = self.fit.structure.observations.columns.size or "rows"
        size = size.removesuffix(" (given)")
        if per == 1:
            plain = size.lower().endswith(_PLURALS)
            return f"per {size[:-1]}" if plain else f"per unit of {size}"
        countable = size.lower().endswith(("s", "population", "people"))
        return f"per {amount(per).removeprefix('1 ')} {'' if countable else 'units of '}{size}"

    def level(self) -> list[str]:
        """The proportion, rate or mean of all the rows, or of the population of pooled groups."""
        structure = self.fit.structure
        if structure.request.pool:
            three = self._three(self.fit["population_mean"])
            level = self.scale(three[0]).about(three, self.width)
            return [f"On average across groups, the {self.subject} is {level}."]
        three = self._three(self.fit[structure.family.location][0])
        found = [f"The {self.subject} is {self.scale(three[0]).about(three, self.width)}."]
        if structure.family.others == ("sigma",) and "sigma" in self.fit:
            spread = Scale().about(self._three(self.fit["sigma"][0]), self.width)
            found.append(f"Single values vary around it with a standard deviation of {spread}.")
        return found

    def effects(self) -> list[str]:
        """A sentence for each coefficient that means something alone."""
        structure = self.fit.structure
        assert isinstance(structure, Regression)
        design = structure.design
        terms = {tuple(place for place, _ in column.parts) for column in design.columns}
        uses = Counter(name for term in terms for name in self._variables(term))
        tangled = [name for name, count in uses.items() if count > 1]
        for term in terms:
            curved = any(
                design.predictors[place].width > 1 and not design.predictors[place].levels
                for place in term
            )
            tangled += self._variables(term) if curved or len(term) > 1 else []
        simple = [
            place
            for place, column in enumerate(design.columns)
            if len(column.parts) == 1 and not {*self._variables([column.parts[0][0]])} & {*tangled}
        ]
        found = [self._effect(structure, place) for place in simple[:MOST_EFFECTS]]
        if len(simple) > MOST_EFFECTS:
            found.append(f"The table of estimates has {len(simple) - MOST_EFFECTS:,} more.")
        if tangled:
            found.append(
                f"No single number says how the {self.subject} changes with "
                f"{_listed(sorted({*tangled}))}, because the model has a curve or an interaction "
                f"there. Compare forecasts instead."
            )
        elif len({column.parts[0][0] for column in design.columns if column.parts}) > 1:
            found.append("Each comparison holds the other predictors fixed.")
        if not uses and "Intercept" in design.names and not design.offsets:
            three = structure.link.invert(self._three(self.fit["Intercept"]))
            level = self.scale(three[0]).about(three, self.width)
            found.append(f"In a typical group, the {self.subject} is {level}.")
        return found

    def decision(self, table: pd.DataFrame, best: str, margin: float) -> list[str]:
        """The likeliest winner of `Fit.decide`, and how it stands against the baseline."""
        table = table.assign(group=table["group"].map(self._named))
        winner = table.iloc[int(table["p_best"].argmax())]
        scale = self.scale(table["estimate"].median())
        level = scale.about(_ends(winner), self.width)
        found = [
            f"The probability that {winner['group']} has the {best} {self.subject} is "
            f"{chance(winner['p_best'])}, more than for any other group."
            if np.sum(table["p_best"] > winner["p_best"] - 0.005) == 1
            else f"No group stands out: {winner['group']} has the {best} {self.subject} with "
            f"probability {chance(winner['p_best'])}, and another is as likely to.",
            f"For {winner['group']} it is {level}.",
        ]
        own = table["p_better"].isna()
        if own.sum() != 1 or own.all():
            return found
        baseline, rivals = table["group"][own].iloc[0], table[~own]
        rival = rivals.iloc[int(rivals["p_best"].argmax())]
        gap = Scale(100, unit=" percentage points") if scale.sign else scale
        by = f" by more than {format_number(margin * gap.factor)}{gap.unit}" if margin else ""
        falls, three = _upright(np.array(_ends(rival, "difference")))
        sides = f" {'lower' if falls else 'higher'} for {rival['group']} than for {baseline}"
        difference = replace(gap, unit=gap.unit + sides).about(three, self.width)
        found.append(f"The {self.subject} is {difference}.")
        if len(table) > 2 or margin:
            found.append(
                f"The probability that {rival['group']} is {best.removesuffix('est')}er than "
                f"{baseline}{by} is {chance(rival['p_better'])}."
            )
        return found

    def league(self, table: pd.DataFrame, best: str) -> list[str]:
        """Both ends of `Fit.league`, and how little the order between them is settled."""
        order = table["estimate"].to_numpy()
        ends = [table.iloc[int(order.argmax())], table.iloc[int(order.argmin())]]
        first, last = ends if best == "highest" else ends[::-1]
        scale, other = self.scale(np.median(order)), "lowest" if best == "highest" else "highest"
        settled = "Where groups are many, chance alone makes some look extreme."
        if "rank" in table:
            low, high = int(first["rank_lower"]), int(first["rank_upper"])
            rank = f"{low:,}" if low == high else f"between {low:,} and {high:,}"
            settled = f"Its true rank is {rank}, with probability {100 * self.width:g}% or more."
        return [
            f"Of the {len(table):,} groups, {self._named(first['group'])} has the {best} estimated "
            f"{self.subject}: {scale.about(_ends(first), self.width)}.",
            settled,
            f"The {other} is {self._named(last['group'])}, at "
            f"{scale.about(_ends(last), self.width)}.",
        ]

    def forecast(self, quantity: Quantity, kind: str, total: bool, where: str) -> str:
        """The first row's forecast. `where` describes that row."""
        three, outcome = self._three(quantity[0]), self.fit.structure.observations.columns.outcome
        scale = self.scale(three[0]) if kind == "rate" else Scale()
        what = {
            "outcome": f"forecast of {'total ' * total}{outcome}",
            "expected": f"expected value of {'total ' * total}{outcome}",
            "rate": self.subject,
        }[kind]
        opening = f"For {where}, the" if where else "The"
        return f"{opening} {what} is {scale.about(three, self.width)}."

    def contrast(self, quantity: Quantity, where: str, against: str) -> str:
        found = Scale().about(self._three(quantity[0]), self.width)
        return f"For {where} against {against}, the {quantity.names[0]} is {found}."

    def _named(self, group: str) -> str:
        """A bare "3" or "A" would read as part of the sentence, so it becomes "herd 3"."""
        if len(group) > 2 and any(map(str.isalpha, group)):
            return group
        return f"{(ranked_factors(self.fit.structure) or ['group'])[0]} {group}"

    def _three(self, quantity: Quantity) -> Any:
        return quantity.quantile([0.5, (1 - self.width) / 2, (1 + self.width) / 2])

    def _variables(self, term: Iterable[int]) -> list[str]:
        structure = self.fit.structure
        assert isinstance(structure, Regression)
        predictors = [structure.design.predictors[place] for place in term]
        return list({name: 0 for one in predictors for name in one.expression.variables})

    def _effect(self, structure: Regression, place: int) -> str:
        column = structure.design.columns[place]
        predictor, level = structure.design.predictors[column.parts[0][0]], column.parts[0][1]
        coefficient, step = self.fit[column.name], 1.0
        three, name = self._three(coefficient), predictor.label
        if predictor.levels:
            name = _listed(predictor.expression.variables) if name.startswith("C(") else name
            parts = [one.parts for one in structure.design.columns]
            if ((column.parts[0][0], predictor.reference),) in parts:  # a level, not a contrast
                return self._cell(structure, f"{name} {predictor.levels[level]}", three)
            opening = (
                f"Where {name} is {predictor.levels[level]} rather than "
                f"{predictor.levels[predictor.reference]}"
            )
        else:
            step = _step(float(np.ptp(structure.matrices.fixed[:, place])))
            opening = f"For each increase of {amount(step)} in {name}"
        return f"{opening}, {self._change(structure, step * three, coefficient.prob(above=0))}."

    def _cell(self, structure: Regression, name: str, three: Any) -> str:
        three = structure.link.invert(three)
        others = " and any other predictors at zero" * (len(structure.design.predictors) > 1)
        level = self.scale(three[0]).about(three, self.width)
        return f"For {name}{others}, the {self.subject} is {level}."

    def _change(self, structure: Regression, linked: Any, rising: float) -> str:
        """A change on the link scale, as an amount, a percentage or, if it is large, a factor."""
        subject, s, be = self.subject, "s", "is"
        if structure.link.name == "logit":
            subject, s, be = f"odds of {structure.observations.columns.outcome}", "", "are"
        factor = None
        if structure.link.name == "identity":
            three, scale = linked, self.scale(abs(linked[0]))
            scale = Scale(100, unit=" percentage points") if scale.sign else scale
        else:
            with np.errstate(over="ignore"):
                three, scale = np.expm1(linked), Scale(100, "%")
                factor = Scale().about(np.exp(linked), self.width) if three[2] > 2 else None
        if linked[1] < 0 < linked[2]:
            size = (
                f"factor is {factor}" if factor else f"change is {scale.about(three, self.width)}"
            )
            return (
                f"it is unclear whether the {subject} rise{s} or fall{s}: the {size}, and the "
                f"probability of a rise is {chance(rising)}"
            )
        if factor:
            return f"the {subject} {be} multiplied by {factor}"
        falls, three = _upright(three)
        return f"the {subject} {'fall' if falls else 'rise'}{s} by {scale.about(three, self.width)}"


def ranked_factors(structure: Structure) -> list[str]:
    """The groupings that can be ranked: that of `by`, or a formula's terms with an intercept."""
    if isinstance(structure, Regression):
        return [group.factor for group in structure.design.groups if "Intercept" in group.names]
    return [", ".join(structure.request.by)] if structure.request.by else []


def event(above: float | None, below: float | None) -> str:
    """>>> event(0.5, None), event(20, 30)
    ('above 0.5', 'above 20 and below 30')
    """
    limits = (("above", above), ("below", below))
    return " and ".join(f"{side} {limit:.12g}" for side, limit in limits if limit is not None)


def _upright(three: Any) -> tuple[bool, Any]:
    """Whether the median is a fall, and the change in that direction, so that it is positive."""
    return (True, -three[[0, 2, 1]]) if three[0] < 0 else (False, three)


def _step(span: float) -> float:
    """One unit of a predictor, unless that is far more or far less than the data cover."""
    if 1 <= span < 200 or span == 0 or not isfinite(span):
        return 1.0
    return 10.0 ** floor(log10(span / 2))


def _ends(row: pd.Series, name: str = "") -> list[float]:
    names = (name, f"{name}_lower", f"{name}_upper") if name else ("estimate", "lower", "upper")
    return [float(row[one]) for one in names]


def _listed(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last
