"""What the terms that are written as functions share: their names, options and columns."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from plainbayes.data.design.coding import Predictor
from plainbayes.data.expressions import Expression
from plainbayes.data.formula.terms import Call, Factor, Formula, Product
from plainbayes.errors import DataError, FormulaError
from plainbayes.modelling.terms.base import Term, Training


@dataclass(frozen=True, eq=False, kw_only=True)
class CallTerm(Term):
    """A term that one call makes. Its coefficients are one variable, `title`, and share an sd."""

    title: str
    call: Call

    @classmethod
    def calls_in(cls, formula: Formula) -> list[Call]:
        return [call for call in formula.calls if call.name in cls.calls]

    @property
    def along(self) -> tuple[str, ...]:
        return self.call.columns

    @property
    def by(self) -> str | None:
        return self.call.by

    @property
    def names(self) -> list[str]:
        return [self.title]

    @property
    def sd_name(self) -> str:
        return f"sd({self.title})"


def check_call(call: Call, most: int, options: Collection[str], usage: str) -> None:
    """It may have up to `most` different columns, and each of `options` once."""
    given = [name for name, _ in call.options]
    columns = [one for one in call.factors if not one.categorical and one.expression.width == 1]
    if not (
        0 < len(set(columns)) == len(call.factors) <= most
        and len({*given} & {*options}) == len(given)
    ):
        raise FormulaError(f"{call.source} cannot be read. Write {usage}.")
    if call.by in call.columns:
        raise FormulaError(f"{call.source}: by= takes another column, which names the groups.")


def name_of(call: Call, formula: Formula) -> str:
    """Such as "walk(year)". Options are part of it only where they tell two terms apart."""
    alike = [one for one in formula.calls if (one.name, one.factors) == (call.name, call.factors)]

    def named(one: Call) -> str:
        options = [f"{k}={x}".removesuffix(".0") for k, x in one.options if k != "k"]
        words = [factor.label for factor in one.factors]
        return f"{one.name}({', '.join(words + options if len(alike) > 1 else words)})"

    if [named(one) for one in alike].count(named(call)) > 1:
        raise FormulaError(f"The formula has {named(call)} twice. Keep one.")
    return named(call)


def predictors_of(call: Call, training: Training) -> tuple[Predictor, ...]:
    """The call's columns as the design has learnt them: numbers, or dates."""
    labels = {one: one.label for one in training.formula.factors}
    numeric = {one.label: one for one in training.design.predictors if not one.levels}
    for factor in call.factors:
        if labels[factor] not in numeric or numeric[labels[factor]].width > 1:
            raise DataError(
                f"{call.source} needs numbers, or dates written as 2022-03-31 is, and "
                f"{factor.label} holds neither. For categories, write + {factor.label} or "
                f"+ (1 | {factor.label})."
            )
    return tuple(numeric[labels[factor]] for factor in call.factors)


def as_category(formula: Formula, column: str) -> Factor:
    """The column as the formula already has it, or else as C(column)."""
    expression = Expression("column", text=column)
    found = (one for term in formula.terms for one in term if one.expression == expression)
    return next(found, Factor(column, expression, categorical=True))


def with_levels(formula: Formula, by: str | None) -> Formula:
    """With a level for each group of `by`, unless a group term gives it one."""
    if by is None or any(one.variables == (by,) and () in one.terms for one in formula.groupings):
        return formula
    return with_terms(formula, (as_category(formula, by),))


def with_terms(formula: Formula, *terms: Product) -> Formula:
    distinct: dict[frozenset[Factor], Product] = {}
    for term in (*formula.terms, *terms):
        distinct.setdefault(frozenset(term), term)
    return replace(formula, terms=tuple(sorted(distinct.values(), key=len)))


def refuse_numeric_groups(call: Call, training: Training, count: int) -> None:
    for one in training.design.predictors:
        if one.label == call.by and not one.levels and count > 2:
            raise FormulaError(
                f"{call.source} takes {call.by} as categories, and the rest of the formula takes "
                f"it as a number. Write C({call.by}) there."
            )
