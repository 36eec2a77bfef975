"""Rates per a round number of trials or of exposure: one unit for words, tables and pictures."""

from dataclasses import dataclass, replace
from math import inf

from plainbayes.answers.fitted import Fitted, is_mean
from plainbayes.errors import InputError
from plainbayes.modelling.description import mean_label
from plainbayes.modelling.structure import Structure
from plainbayes.output.words.numbers import amount
from plainbayes.quantity.arguments import as_number
from plainbayes.quantity.quantity import Quantity

_PLURALS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds", "miles", "rows")


@dataclass(frozen=True)
class Unit:
    """A fit's proportions or rates, times `per`. None leaves them as they are.

    >>> import plainbayes as pb
    >>> Unit(pb.poisson("deaths", pb.example("airline"), exposure="miles").fit(), 1e9).label
    'deaths per billion miles'
    """

    fit: Fitted
    per: float | None

    def __post_init__(self) -> None:
        check_per(self.fit.structure, self.per)

    @property
    def factor(self) -> float:
        return self.per or 1.0

    @property
    def label(self) -> str:
        structure = self.fit.structure
        if self.per is None:
            return mean_label(structure)
        return f"{structure.response.outcome} {per_phrase(structure, self.per)}"

    def rate(self, quantity: Quantity) -> Quantity:
        return quantity if self.per is None else replace(quantity * self.per, label=self.label)

    def variable(self, name: str) -> Quantity:
        """Any variable of the fit. Coefficients and spreads have no such unit."""
        if self.per is None or not is_rate(self.fit.structure, name):
            return self.fit[name]
        return replace(self.rate(self.fit[name]), label=f"{name.partition('[')[0]}: {self.label}")


def is_rate(structure: Structure, name: str) -> bool:
    """Whether a variable, or one group's part of it, is the outcome's mean."""
    return is_mean(structure, name.partition("[")[0])


def check_per(structure: Structure, per: float | None) -> None:
    if per is None:
        return
    if not 0 < as_number("per", per) < inf:
        raise InputError(f"per: {per:g} is not a positive number. Try 100000.")
    if not structure.family.size.scales:
        raise InputError("per= is for proportions and rates, and this model is of measurements.")


def per_phrase(structure: Structure, per: float) -> str:
    """Such as "per year", "per 200,000 hours worked" or "per 1,000 units of time"."""
    size = (structure.response.size or "rows").removesuffix(" (given)")
    if per == 1:
        return f"per {size[:-1]}" if size.lower().endswith(_PLURALS) else f"per unit of {size}"
    countable = size.lower().endswith(("s", "population", "people"))
    countable |= size.lower().startswith((*_PLURALS, "population", "people"))
    return f"per {amount(per).removeprefix('1 ')} {'' if countable else 'units of '}{size}"
