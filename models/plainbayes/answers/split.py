"""The arms' sizes against their planned shares: the check for a sample ratio mismatch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from plainbayes.answers.groups import Groups
from plainbayes.answers.tables import Alert
from plainbayes.data.labels import label, locate
from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.maths.arrays import Array
from plainbayes.modelling.sampling_design import unit_name
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.quantity.arguments import as_numbers, check_option
from plainbayes.quantity.digits import format_number

ALARM = 0.001
FEWEST = 5  # units expected in an arm, for the chi-squared approximation

type Plan = str | Mapping[object, float] | Sequence[float]


def arm_sizes(arms: Groups) -> tuple[Array, str]:
    """How many units were assigned to each arm, and what they are called."""
    structure = arms.fit.structure
    if units := structure.observations.units:
        keys = units.cells.keys
        columns = [arms.factor] if arms.factor in keys else arms.factor.split(SEPARATOR)
        index = locate(keys, columns, SEPARATOR, arms.labels)
        return units.in_each(index, len(arms)), unit_name(structure.request)
    if structure.family.size.caps and structure.response.size:
        return arms.weight, structure.response.size.removesuffix(" (given)")
    return arms.total(structure.cells.count), "rows"


@dataclass(frozen=True)
class Split:
    """`planned` are shares. `p_value` is of Pearson's chi-squared test."""

    labels: Sequence[str]
    sizes: Array
    unit: str
    planned: Array

    @property
    def p_value(self) -> float:
        expected = self.planned * self.sizes.sum()
        statistic = np.sum((self.sizes - expected) ** 2 / expected)
        return float(special.chdtrc(len(self.sizes) - 1, statistic))

    @property
    def passed(self) -> bool:
        return self.p_value >= ALARM

    def sentence(self) -> str:
        shares = self.sizes / self.sizes.sum()
        furthest = np.argsort(-np.abs(shares - self.planned), kind="stable")[:4]
        arms = "; ".join(
            f"{self.labels[k]} has {format_number(100 * shares[k])}% for a planned "
            f"{format_number(100 * self.planned[k])}%"
            for k in sorted(furthest)
        )
        p = "p < 1e-6" if self.p_value < 1e-6 else f"p = {format_number(self.p_value, 2)}"
        found = f"of the {self.sizes.sum():,.0f} {self.unit}, {arms} ({p})"
        if self.passed:
            return f"The split is as planned, within chance: {found}."
        return Alert(
            f"Sample ratio mismatch: {found}. The assignment or the logging is probably at "
            f"fault, which can bias every number here. Find the cause first."
        )


def check_split(arms: Groups, plan: Plan) -> Split:
    planned, (sizes, unit) = planned_shares(plan, arms.labels), arm_sizes(arms)
    if (planned * sizes.sum()).min() < FEWEST:
        raise InputError(
            f"split: {sizes.sum():,.0f} {unit} are too few to check; each arm should expect "
            f"{FEWEST}. Give one row for each unit that was assigned, or leave out split=."
        )
    return Split(arms.labels, sizes, unit, planned)


def planned_shares(plan: Plan, labels: Sequence[str]) -> Array:
    """From "equal", or from shares, percentages or odds, by name or in the order of `labels`.

    >>> planned_shares({"B": 10, "A": 90}, ["A", "B"]).tolist()
    [0.9, 0.1]
    """
    if isinstance(plan, str):
        check_option("split", plan, ("equal",))
        plan = [1.0] * len(labels)
    if isinstance(plan, Mapping):
        named = {label(name): share for name, share in plan.items()}
        for name in named.keys() - {*labels}:
            raise UnknownNameError(f"split: {name!r} is not an arm. {choices(name, labels)}")
        plan = [named[name] for name in labels if name in named]
    shares = np.atleast_1d(as_numbers("split", plan))
    if len(shares) != len(labels) or not np.all((shares > 0) & np.isfinite(shares)):
        raise InputError(
            f"split: give a positive share for each of the {len(labels)} arms: {', '.join(labels)}."
        )
    if shares.max() < 1 and abs(shares.sum() - 1) > 0.011:
        raise InputError(f"split: the shares add up to {shares.sum():g}. Make them add up to 1.")
    return shares / shares.sum()
