"""A quantity from an expression of a fit's variables. The text is parsed, and never run."""

import ast
import re
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.quantity.quantity import Quantity

LONGEST = 500
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("abs", "exp", "log", "log2", "log10", "sqrt")},
    **{"logit": special.logit, "expit": special.expit, "min": np.minimum, "max": np.maximum},
}
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_NAMED = re.compile(r"\s*(\w[\w ]*?)\s*=(.*)", re.DOTALL)


def derive(fit: Fitted, text: str) -> Quantity:
    """`text` is an expression, after "name=" if the result is to have one.

    >>> import plainbayes as pb
    >>> fit = pb.binomial([6, 2], trials=9, by=["A", "B"]).fit()
    >>> derive(fit, "log(p[A]/p[B])").names, derive(fit, "odds = p[A] / (1 - p[A])").names
    (['log(p[A] / p[B])'], ['odds'])
    """
    named = _NAMED.fullmatch(text)
    name, expression = named.groups() if named else (None, text)
    known = list(dict.fromkeys([*(one.name for one in fit.shown), *fit.variables]))
    unreadable = InputError(
        f"{expression.strip()!r:.200} cannot be read. Write variables as the summary names them, "
        f"with numbers, + - * / **, brackets, and {', '.join(FUNCTIONS)}."
    )
    if len(text) > LONGEST:
        raise unreadable
    # Names such as sd(Intercept|g) are not Python's, so each gives way to one that is.
    used = sorted((one for one in known if one in expression), key=len, reverse=True)
    stand_ins = {f"_{place}_": one for place, one in enumerate(used)}
    if used:
        pattern = rf"(?<![\w.])(?:{'|'.join(map(re.escape, used))})(?![\w(\[])"
        expression = re.sub(pattern, lambda found: f"_{used.index(found[0])}_", expression)

    def value(node: ast.expr) -> Quantity | float:
        match node:
            case ast.Constant(value=int(number) | float(number)) if abs(number) < 1e300:
                return float(number)
            case ast.Name(id=key) if key in stand_ins:
                return fit[stand_ins[key]]
            case ast.Name() | ast.Subscript():
                typed = ast.unparse(node)
                raise UnknownNameError(
                    f"This fit has no variable {typed!r}. {choices(typed, known)}"
                )
            case ast.UnaryOp(op=ast.USub()):
                return -value(node.operand)
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](value(node.left), value(node.right))
            case ast.Call(func=ast.Name(id=key), keywords=[]) if key in FUNCTIONS:
                if len(node.args) == FUNCTIONS[key].nin:
                    return FUNCTIONS[key](*map(value, node.args))
        raise unreadable

    try:
        with np.errstate(all="ignore"):
            found = value(ast.parse(expression.strip().replace("^", "**"), mode="eval").body)
    except (SyntaxError, RecursionError):
        raise unreadable from None
    if not isinstance(found, Quantity):
        raise InputError(f"{text!r} names no variable of this fit. {choices('', known)}")
    if name:
        return found.named(name)
    return replace(found, names=list(map(found.spelling, found.names)), spelling=str)
