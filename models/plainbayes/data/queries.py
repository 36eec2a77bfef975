"""A formula's arithmetic as a query, so that a lazy table need not be loaded to compute it."""

import operator
from collections.abc import Callable

import narwhals as nw

from plainbayes.data.expressions import Expression

_OPERATIONS: dict[str, Callable[..., nw.Expr]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "abs": nw.Expr.abs,
    "exp": nw.Expr.exp,
    "sqrt": nw.Expr.sqrt,
    "log": nw.Expr.log,
    "log2": lambda x: x.log(2),
    "log10": lambda x: x.log(10),
    "log1p": lambda x: (x + 1).log(),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "logical_and": lambda x, y: (x != 0) & (y != 0),
    "logical_or": lambda x, y: (x != 0) | (y != 0),
    "logical_not": lambda x: x == 0,
}


def as_query(expression: Expression, schema: nw.Schema) -> nw.Expr | None:
    """The expression in floats, or None if engines cannot compute it, as with dates."""
    operation = expression.operation
    if operation == "number":
        return nw.lit(expression.numbers[0], nw.Float64)
    if operation == "column":
        kind = schema[expression.text]
        numeric = kind.is_numeric() or kind == nw.Boolean
        return nw.col(expression.text).cast(nw.Float64) if numeric else None
    if operation == "is":
        (name,) = expression.variables
        if schema[name] not in (nw.String, nw.Categorical, nw.Enum):
            return None
        same = nw.col(name).cast(nw.String) == expression.text
        return nw.when(~nw.col(name).is_null()).then(same.cast(nw.Float64))
    parts = (as_query(argument, schema) for argument in expression.arguments)
    arguments = [part for part in parts if part is not None]
    if operation == "fill" and len(arguments) == 2:
        value = arguments[0].fill_null(expression.arguments[1].numbers[0])
        return nw.when(value.is_nan()).then(arguments[1]).otherwise(value)
    if operation not in _OPERATIONS or len(arguments) < len(expression.arguments):
        return None
    query = _OPERATIONS[operation](*arguments)
    if not expression.is_test:
        return query
    # Engines differ on comparing with NaN. Adding 0 times each side carries it to the result.
    return sum((side * 0 for side in arguments), query.cast(nw.Float64))
