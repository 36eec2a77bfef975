"""The arithmetic inside a formula: a small tree, interpreted with NumPy and never run as code."""

import ast
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from plainbayes.data import curves, dates
from plainbayes.data.labels import factorize, locate
from plainbayes.data.validation import RowNamer
from plainbayes.errors import DataError, FormulaError, choices
from plainbayes.maths.arrays import Array

MOST_DEGREE = 20

_FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
_ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_ARITHMETIC |= {ast.Pow: "power"}
_COMPARISONS = {ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater"}
_COMPARISONS |= {ast.GtE: "greater_equal", ast.Eq: "equal", ast.NotEq: "not_equal"}
_CONNECTIVES = {ast.And: "logical_and", ast.Or: "logical_or"}
_TESTS = (*_COMPARISONS.values(), *_CONNECTIVES.values(), "logical_not")
_UFUNCS = {name: getattr(np, name) for name in (*_FUNCTIONS, *_ARITHMETIC.values(), *_TESTS)}
WHOLE_TERMS = ("C", "factor", "poly", "bs", "offset")


@dataclass(frozen=True)
class Expression:
    """An operation on its arguments.

    Besides NumPy's functions there are `column` (named by `text`), `number`, `is` (the argument
    has the label `text`), `fill` (a column, and a number for its blanks), and `center`,
    `scale`, `poly`, `bs` and `knots` (a bs with its knots given), which `learn` turns into
    arithmetic, a `polynomial` or a `spline` that holds the training values in `numbers`. It also
    puts `years` around a column of dates, or within a comparison `calendar` (in the time zone
    `text`), and turns a quoted `date` into a number.
    """

    operation: str
    arguments: tuple["Expression", ...] = ()
    text: str = ""
    numbers: tuple[float, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that it reads."""
        if self.operation == "column":
            return (self.text,)
        return tuple(dict.fromkeys(name for part in self.arguments for name in part.variables))

    @property
    def required(self) -> tuple[str, ...]:
        """The columns that it reads outside `fill`, and so has no value without."""
        if self.operation in ("column", "fill"):
            return self.variables if self.operation == "column" else ()
        return tuple(name for part in self.arguments for name in part.required)

    @property
    def parts(self) -> tuple["Expression", ...]:
        """Itself, and all that is inside it."""
        return (self, *(part for argument in self.arguments for part in argument.parts))

    @property
    def dates(self) -> tuple[str, ...]:
        """The columns that it reads as dates, once learnt."""
        if self.operation in ("years", "calendar"):
            return self.variables
        return tuple(name for part in self.arguments for name in part.dates)

    @property
    def is_test(self) -> bool:
        """Whether its values are True and False."""
        return self.operation in (*_TESTS, "is")

    @property
    def is_logarithm(self) -> bool:
        return self.operation in ("log", "log2", "log10", "log1p")

    @property
    def width(self) -> int:
        """How many columns it gives, once learnt."""
        size = len(self.numbers)
        return {"polynomial": size // 2, "spline": size + 1}.get(self.operation, 1)


def number(value: float) -> Expression:
    """A constant."""
    return Expression("number", numbers=(float(value),))


def read(node: ast.expr, meanings: Mapping[str, Expression | str], term: str) -> Expression:
    """Translate the allowed part of Python's syntax. A name stands for a leaf or quoted text."""

    def inner(part: ast.expr) -> Expression:
        return read(part, meanings, term)

    def compare(left: ast.expr, operation: str, right: ast.expr) -> Expression:
        for subject, other in ((left, right), (right, left)):
            text = meanings.get(other.id) if isinstance(other, ast.Name) else None
            if isinstance(text, str) and operation in ("equal", "not_equal"):
                column = inner(subject)
                if column.operation == "column":
                    test = Expression("is", (column,), text)
                    return test if operation == "equal" else Expression("logical_not", (test,))
        return _apply(operation, term, side(left), side(right))

    def side(part: ast.expr) -> Expression:
        text = meanings.get(part.id) if isinstance(part, ast.Name) else None
        if not isinstance(text, str):
            return inner(part)
        if dates.as_dates(pd.Series([text])).isna().any():
            raise FormulaError(
                f"{term} cannot be read: {text!r} is not a date, written as 2022-03-31 is. Other "
                f"text can only be compared with a column, by == or !=."
            )
        return Expression("date", text=text)

    match node:
        case ast.Name(id=name) if isinstance(leaf := meanings.get(name), Expression):
            return leaf
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return inner(operand)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _apply("multiply", term, number(-1), inner(operand))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            return _apply(_ARITHMETIC[type(op)], term, inner(left), inner(right))
        case ast.Compare(left=left, ops=[test], comparators=[right]):
            return compare(left, _COMPARISONS[type(test)], right)
        case ast.BoolOp(op=connective, values=[first, *operands]):
            result = inner(first)
            for other in operands:
                result = _apply(_CONNECTIVES[type(connective)], term, result, inner(other))
            return result
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords) if (
            name not in meanings
        ):
            if name in WHOLE_TERMS:
                raise FormulaError(f"{term}: {name}() cannot stand inside another function.")
            if name == "fill":
                parts = tuple(map(inner, arguments))
                if keywords or [part.operation for part in parts] != ["column", "number"]:
                    raise FormulaError(f"{term}: fill() takes a column and a number: fill(y, 0).")
                return Expression(name, parts)
            if len(arguments) != 1 or keywords:
                raise FormulaError(f"{term}: {name}() takes one argument, as in {name}(x).")
            argument = inner(arguments[0])
            if name in ("center", "scale"):
                if not argument.variables:
                    raise FormulaError(f"{term}: {name}() needs a column, as in {name}(x).")
                return Expression(name, (argument,))
            return argument if name == "I" else _apply(name, term, argument)
    raise FormulaError(
        f"{term} cannot be read. A function's brackets may hold columns, numbers, + - * / ^, "
        'and comparisons such as x > 3 or area == "B", joined by & or |.'
    )


def function_name(written: str) -> str:
    """The allowed function that is meant: `np.log` is `log`."""
    if (name := written.removeprefix("np.")) in _FUNCTIONS:
        return name
    allowed = (*_FUNCTIONS, "I", "center", "scale", "fill", *WHOLE_TERMS)
    if written not in allowed:
        raise FormulaError(
            f"{written}() is not a function that formulas know. Compute it as a column of the "
            f"table first, or use another. {choices(written, allowed)}"
        )
    return written


def _apply(operation: str, term: str, *arguments: Expression) -> Expression:
    """Constants are worked out at once, in floating point, so 9^9^9 overflows and never hangs."""
    if any(argument.operation != "number" for argument in arguments):
        return Expression(operation, arguments)
    with np.errstate(all="ignore"):
        value = _UFUNCS[operation](*(argument.numbers[0] for argument in arguments))
    if not np.isfinite(value):
        raise FormulaError(f"{term} holds a constant that is not a finite number.")
    return number(value)


def is_learnt(expression: Expression, *, outermost: bool = True) -> bool:
    """Whether `evaluate` can take it. This is the check on a tree that comes from a file."""
    operation, numbers = expression.operation, expression.numbers
    count = len(expression.arguments)
    match operation:
        case "column":
            sound = count == 0
        case "number":
            sound = count == 0 and len(numbers) == 1
        case "is" | "years":
            sound = count == 1 and expression.arguments[0].operation == "column"
        case "calendar":
            sound = count == 1 and expression.arguments[0].operation == "column"
            sound = sound and dates.is_zone(expression.text)
        case "polynomial":
            sound = outermost and count == 1 and len(numbers) >= 3 and len(numbers) % 2 == 1
        case "spline":
            sound = outermost and count == 1 and len(numbers) >= 2 and all(np.diff(numbers) > 0)
        case _:
            sound = operation in _UFUNCS and count == _UFUNCS[operation].nin
    return sound and all(is_learnt(part, outermost=False) for part in expression.arguments)


def degrees(expression: Expression) -> Counter[Expression]:
    """The highest powers in it: (x - 3)^2 * log(z) has x twice and log(z) once."""
    parts = [degrees(argument) for argument in expression.arguments]
    last = expression.arguments[-1].numbers if parts and not parts[-1] else ()
    match expression.operation:
        case "number":
            return Counter()
        case "multiply":
            return parts[0] + parts[1]
        case "divide":
            reciprocal = replace(expression, arguments=(number(1), expression.arguments[1]))
            return parts[0] if last else parts[0] + Counter([reciprocal])
        case "add" | "subtract":
            return parts[0] | parts[1]
        case "power" if last and last[0] % 1 == 0 and 0 < last[0] * parts[0].total() <= MOST_DEGREE:
            return Counter({base: count * int(last[0]) for base, count in parts[0].items()})
    return Counter([expression])


@dataclass(frozen=True)
class Scope:
    """A table to evaluate on, with the words that errors use for its rows and for the term."""

    frame: pd.DataFrame
    name_row: RowNamer
    term: str

    def refuse(self, bad: Array, expression: Expression, rule: str) -> None:
        """Raise for the first row marked as bad, if there is one."""
        if bad.any():
            row = int(np.argmax(bad))
            cells = {name: self.frame[name].iloc[[row]].item() for name in expression.variables}
            shown = ", ".join(f"{name} is {value!r}" for name, value in cells.items())
            raise DataError(f"{self.term}, {self.name_row(row)}: {shown}. {rule}")


def evaluate(expression: Expression, rows: Scope) -> Array:
    """The values of a learnt expression: (n,), or (n, width) for a polynomial or a spline."""
    operation = expression.operation
    if operation == "number":
        return np.broadcast_to(expression.numbers[0], len(rows.frame))
    if operation == "is":
        return locate(rows.frame, expression.variables, "", (expression.text,)) == 0
    if operation == "fill":
        filled = rows.frame[list(expression.variables)].fillna(expression.arguments[1].numbers[0])
        return evaluate(expression.arguments[0], replace(rows, frame=filled))
    if operation in ("years", "calendar"):
        column = rows.frame[expression.arguments[0].text]
        if operation == "years":
            years = dates.in_years(dates.as_dates(column))
        else:
            years = dates.in_calendar_years(column, expression.text)
        rows.refuse(np.isnan(years), expression, "A date is needed here, written as 2022-03-31 is.")
        return years
    arguments = [_floats(argument, rows) for argument in expression.arguments]
    with np.errstate(all="ignore"):
        if operation == "column":
            values = _column(expression, rows)
        elif operation == "polynomial":
            values = curves.polynomial(arguments[0], expression.numbers)
        elif operation == "spline":
            values = _spline(arguments[0], expression, rows)
        else:
            values = _UFUNCS[operation](*arguments)
    rule = "The term has no finite value there. Correct the row, or change the term."
    if operation in ("log", "log2", "log10"):
        rule = "A logarithm needs a value above 0. Correct the row, or try log1p() or sqrt()."
    finite = np.isfinite(values)
    rows.refuse(~(finite if finite.ndim == 1 else finite.all(axis=1)), expression, rule)
    return values


def _floats(expression: Expression, rows: Scope) -> Array:
    return evaluate(expression, rows).astype(np.float64, copy=False)


def _column(expression: Expression, rows: Scope) -> Array:
    name = expression.text
    values = rows.frame[name]
    if values.dtype.kind not in "biuf":
        if pd.api.types.infer_dtype(values).startswith("time"):
            raise DataError(
                f"{name} holds times or durations, which have no unit as a number. Add a column "
                f"such as days since the start, or write C({name}) for one level a time."
            )
        numeric = [isinstance(value, Real | Decimal | np.bool_) for value in values.tolist()]
        rule = f"A number is needed here. Correct the row, or fit C({name}) as categories."
        rows.refuse(~np.array(numeric, dtype=bool), expression, rule)
    return values.to_numpy(dtype=np.float64)


def learn(
    expression: Expression, rows: Scope, weights: Array, find_text: bool = True
) -> Expression:
    """Fix the training values, counting each row `weights` times.

    With `find_text`, text that a column is compared with must be in one of the rows.
    """
    operation = expression.operation
    if operation == "column":
        return _learn_column(expression, rows)
    if operation == "is" and not find_text:
        return expression
    if operation == "is":
        labels = factorize(rows.frame, expression.variables, "")[1]
        if expression.text not in labels:
            raise FormulaError(
                f"{rows.term}: no row has {expression.text!r}. {choices(expression.text, labels)}"
            )
        return expression
    arguments = tuple(
        learn(argument, rows, weights, find_text) for argument in expression.arguments
    )
    if operation in _COMPARISONS.values():
        return replace(expression, arguments=_by_calendar(arguments, rows))
    if operation not in ("center", "scale", "poly", "bs", "knots"):
        return replace(expression, arguments=arguments)
    values = _floats(arguments[0], rows)
    if operation == "bs":
        knots = curves.knots(values, weights, int(expression.numbers[0]), rows.term)
        return Expression("spline", arguments, numbers=knots)
    if operation == "knots":
        knots = curves.with_ends(values, expression.numbers, rows.term)
        return Expression("spline", arguments, numbers=knots)
    mean = float(values @ (weights / weights.sum()))
    centred = Expression("subtract", (arguments[0], number(mean)))
    if operation == "center":
        return centred
    degree = int(expression.numbers[0]) if operation == "poly" else 1
    if (distinct := len(pd.unique(values))) <= degree:
        raise DataError(
            f"{rows.term} needs at least {degree + 1} different values, and the data have "
            f"{distinct}. Use a simpler term, or leave it out."
        )
    deviations = _floats(centred, rows)
    # Dividing by the largest deviation keeps the squares within floating point in any units.
    reach = np.abs(deviations).max()
    sd = reach * np.sqrt(weights @ (deviations / reach) ** 2 / (weights.sum() - 1))
    scaled = Expression("divide", (centred, number(sd)))
    if operation == "scale":
        return scaled
    recurrence = curves.recurrence(deviations / sd, weights, degree)
    return Expression("polynomial", (scaled,), numbers=recurrence)


def _by_calendar(sides: tuple[Expression, ...], rows: Scope) -> tuple[Expression, ...]:
    """The sides of a comparison, with dates counted so that 2020 begins on 1 January 2020.

    Years of 365.25 days suit a slope, but put New Year up to a day out.
    """
    columns = [name for side in sides for name in side.dates]
    zone = dates.zone_of(rows.frame[columns[0]]) if columns else ""

    def convert(part: Expression) -> Expression:
        if part.operation == "years":
            return replace(part, operation="calendar", text=zone)
        if part.operation != "date":
            return replace(part, arguments=tuple(map(convert, part.arguments)))
        if not columns:
            raise FormulaError(
                f"{rows.term}: {part.text!r} is a date, and what it is compared with is not. "
                f"Compare with a number, or give the column as dates."
            )
        return number(dates.in_calendar_years(pd.Series([part.text]), zone)[0])

    return tuple(map(convert, sides))


def _learn_column(column: Expression, rows: Scope) -> Expression:
    values = rows.frame[column.text]
    if dates.holds_local_dates(values):
        raise DataError(
            f"{column.text} holds dates such as {values.iloc[0]!r}, where the day and the month "
            f"could be mistaken for each other. Write them as 2022-03-31 is, or put the column "
            f"in C() for one level a date."
        )
    return Expression("years", (column,)) if dates.holds_dates(values) else column


def _spline(values: Array, expression: Expression, rows: Scope) -> Array:
    low, high = expression.numbers[0], expression.numbers[-1]
    rule = (
        f"The spline is known only over its training range, {low:.15g} to {high:.15g}. "
        "To go beyond it, fit a straight line or poly()."
    )
    rows.refuse((values < low) | (values > high), expression, rule)
    return curves.spline(values, expression.numbers)
