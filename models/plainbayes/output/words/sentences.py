"""What a fit measures, its level, and its forecasts."""

from dataclasses import dataclass
from math import floor, log10
from typing import Any

from plainbayes.answers.groups import levels
from plainbayes.fit import Fit
from plainbayes.output.words.numbers import Scale
from plainbayes.output.words.units import per_phrase
from plainbayes.quantity.quantity import Quantity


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
        return Scale(per, unit=f" {per_phrase(self.fit.structure, per)}")

    def three(self, quantity: Quantity) -> Any:
        """The median, and the ends of the interval."""
        return quantity.quantile(levels(self.width))

    def about(self, three: Any) -> str:
        """A proportion, rate or mean, in the unit that suits it."""
        return self.scale(three[0]).about(three, self.width)

    def level(self) -> list[str]:
        """The proportion, rate or mean of all the rows, or of the population of pooled groups."""
        structure = self.fit.structure
        if structure.request.pool:
            three = self.three(self.fit["population_mean"])
            level = self.about(three)
            return [f"On average across groups, the {self.subject} is {level}."]
        three = self.three(self.fit[structure.family.location][0])
        found = [f"The {self.subject} is {self.about(three)}."]
        if structure.family.others == ("sigma",) and "sigma" in self.fit:
            spread = Scale().about(self.three(self.fit["sigma"][0]), self.width)
            found.append(f"Single values vary around it with a standard deviation of {spread}.")
        return found

    def forecast(self, quantity: Quantity, kind: str, total: bool, where: str) -> str:
        """The first row's forecast. `where` describes that row."""
        three, outcome = self.three(quantity[0]), self.fit.structure.observations.columns.outcome
        scale = self.scale(three[0]) if kind == "rate" else Scale()
        what = {
            "outcome": f"forecast of {'total ' * total}{outcome}",
            "expected": f"expected value of {'total ' * total}{outcome}",
            "rate": self.subject,
        }[kind]
        opening = f"For {where}, the" if where else "The"
        return f"{opening} {what} is {scale.about(three, self.width)}."

    def contrast(self, quantity: Quantity, where: str, against: str) -> str:
        found = Scale().about(self.three(quantity[0]), self.width)
        return f"For {where} against {against}, the {quantity.names[0]} is {found}."
