"""Multiply out terms. Formulaic does the algebra, and sees only placeholder names."""

from functools import partial
from typing import Any

from plainbayes.errors import FormulaError

MOST_TERMS = 2_000
MOST_ORDER = 8
MOST_STEPS = 2_100_000  # enough to add up MOST_TERMS terms one by one

OPERATORS = ("+", "-", "*", ":", "/", "**", "^")
MINUS_ADVICE = (
    "A minus removes a term, and the term after this one is not in the model. For a difference "
    "write I(a - b)."
)
POWER_ADVICE = (
    "For a power of a column write I(x^2), or poly(x, 2) for a curve. Outside I(), ^ and ** "
    "cross a sum of terms up to a whole order, as in (a + b + c)^2."
)


class Algebra:
    """Formulaic's operators, made to refuse what they would ignore or take hours to expand."""

    def __init__(self) -> None:
        from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
        from formulaic.parser.types import Operator

        self.steps = 0
        self.usual = {
            item.symbol: item
            for item in DefaultOperatorResolver().operators
            if item.arity == 2 and item.symbol in OPERATORS
        }
        guarded = [
            Operator(
                symbol,
                arity=2,
                precedence=item.precedence,
                associativity=item.associativity,
                to_terms=partial(self.combine, symbol),
            )
            for symbol, item in self.usual.items()
        ]

        class Resolver(DefaultOperatorResolver):
            operators = guarded

        self.parser = DefaultFormulaParser(operator_resolver=Resolver(), include_intercept=False)

    def combine(self, symbol: str, left: Any, right: Any) -> Any:
        if symbol in ("**", "^"):
            if len(left) < 2 or not (order := str(next(iter(right)))).isdigit():
                raise FormulaError(POWER_ADVICE)
            terms = left
            for _ in range(int(order) - 1):
                terms = self.combine("*", terms, left)
            return terms
        if symbol == "-" and len(left - right) == len(left):
            raise FormulaError(MINUS_ADVICE)
        if symbol in "*:/" and (not left or not right or (len(left) == 1 and left == right)):
            raise FormulaError("A term is crossed with itself or with nothing. Try I(x^2).")
        # Making a product costs some forty times as much as copying a term.
        self.steps += len(left) + len(right) if symbol in "+-" else 40 * len(left) * len(right)
        if self.steps <= MOST_STEPS:
            terms = self.usual[symbol].to_terms(left, right)
            if len(terms) <= MOST_TERMS and all(len(term.factors) <= MOST_ORDER for term in terms):
                return terms
        raise FormulaError(
            f"The formula expands too far: the limits are {MOST_TERMS:,} terms and {MOST_ORDER} "
            "factors an interaction. Keep the interactions that matter, as in (a + b + c)^2."
        )
