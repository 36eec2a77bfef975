"""From text to a Formula, refusing what repeats itself or leaves nothing to estimate."""

from collections.abc import Sequence

from plainbayes.data.formula.reader import Reader
from plainbayes.data.formula.terms import Factor, Formula, Grouping
from plainbayes.data.formula.tokens import Tokens, split, text_of
from plainbayes.errors import FormulaError

MOST_CHARACTERS = 50_000


def parse_formula(text: str, columns: Sequence[str], calls: Sequence[str] = ()) -> Formula:
    """Read `outcome ~ terms` for a table that has these columns. `calls` are terms' functions.

    >>> formula = parse_formula("y ~ log(x) + (1 | g) + offset(log(n))", ["y", "x", "g", "n"])
    >>> formula.outcome, formula.variables, formula.exposure
    ('y', ('x', 'g'), 'n')
    """
    if not isinstance(text, str):
        raise FormulaError(f'A formula is text, such as "y ~ x", not {type(text).__name__}.')
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"The formula is longer than {MOST_CHARACTERS:,} characters.")
    reader = Reader(text, dict.fromkeys(columns), calls)
    outcome, computed, right = reader.sides()
    terms, specials = reader.terms(right)
    groupings, offsets, claimed = [], [], []
    for token in specials:
        if token.kind == "brackets":
            groupings += reader.groupings(token)
        elif token.value in calls:
            claimed.append(reader.call(token))
        else:
            offsets.append(reader.factor(token))
    if not (terms or groupings or claimed):
        raise FormulaError("The formula leaves nothing to estimate. Keep the intercept: y ~ 1.")
    if len(set(offsets)) < len(offsets):
        raise FormulaError("The formula has the same offset twice. Keep one.")
    _refuse_repeats(groupings)
    exposure = next(filter(_is_exposure, offsets), None)
    plain_offsets = tuple(offset for offset in offsets if offset is not exposure)
    column = exposure.expression.variables[0] if exposure else None
    formula = Formula(
        text,
        outcome,
        terms,
        tuple(groupings),
        plain_offsets,
        column,
        calls=tuple(claimed),
        computed=computed,
        predictors=_without_offsets(right),
    )
    for factor in (*formula.factors, *formula.offsets):
        if any(part.operation == "fill" for part in factor.expression.parts):
            raise FormulaError(f"{factor.label}: fill() is only for the outcome, left of ~.")
    if {*formula.outcome_columns} <= {*formula.variables, column}:
        outcome = " with ".join(formula.outcome_columns)
        raise FormulaError(f"{outcome} is the outcome, so it cannot also stand right of ~.")
    return formula


def _without_offsets(right: Tokens) -> str:
    """The text of a sum that has been read, in which an offset can only stand on its own."""
    kept = []
    for sign, summand in split(right, "+", "-"):
        if summand and not (summand[0].kind == "call" and summand[0].value == "offset"):
            kept.append(f"{sign or '+'} {text_of(summand)}")
    return " ".join(kept).removeprefix("+ ")


def _is_exposure(offset: Factor) -> bool:
    expression = offset.expression
    return expression.operation == "log" and expression.arguments[0].operation == "column"


def _refuse_repeats(groupings: list[Grouping]) -> None:
    seen = set()
    for group in groupings:
        for term in group.terms:
            if (key := (frozenset(group.variables), frozenset(term))) in seen:
                effect = ":".join(factor.label for factor in term) or "Intercept"
                raise FormulaError(
                    f"{effect} varies by {':'.join(group.variables)} twice. Keep one; (x | g) "
                    "includes an intercept, and (0 + x | g) does not."
                )
            seen.add(key)
