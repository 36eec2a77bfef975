"""The names of variables: finding one by a bare label, and writing a function of some."""

import re
from collections.abc import Sequence

SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**"}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 4}
_INNERMOST = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def written(function: str, operands: Sequence[str]) -> str:
    """A NumPy function of some names, with no more brackets than it needs.

    >>> written("divide", ["a - b", "p[x - 1]"]), written("absolute", ["a - b"])
    ('(a - b) / p[x - 1]', 'abs(a - b)')
    """
    if function == "negative":
        return f"-{_bracketed(operands[0], 2, signed=False)}"
    if function not in SYMBOLS:
        return f"{function.replace('absolute', 'abs')}({', '.join(operands)})"
    symbol, (left, right) = SYMBOLS[function], operands
    binding = _BINDING[symbol]
    left = _bracketed(left, binding + (symbol == "**"), signed=symbol != "**")
    return f"{left} {symbol} {_bracketed(right, binding + (symbol in '-/'), signed=True)}"


def _bracketed(text: str, least: int, signed: bool) -> str:
    outside, count = text, 1
    while count:
        outside, count = _INNERMOST.subn("", outside)
    loose = any(_BINDING.get(word, least) < least for word in outside.split())
    return f"({text})" if loose or (text.startswith("-") and not signed) else text


def with_label(names: Sequence[str], label: str) -> list[str]:
    """The names that a bare label may stand for: those that end in it, or else that hold it.

    A variable's own name also finds an expression of it.

    >>> with_label(["y[arm=A, old]", "y[arm=B, old]", "y[arm=AB, old]"], "B")
    ['y[arm=B, old]']
    """
    if found := [name for name in names if name.endswith(f"[{label}]")]:
        return found
    part = re.compile(rf"(?:\[|=|, ){re.escape(label)}(?:\]|, | vs )")
    operand = re.compile(rf"(?:^|[-( ]){re.escape(label)}(?:$|[), ])")
    return list(filter(part.search, names)) or [
        name for name in names if operand.search(name) and _is_expression(name)
    ]


def _is_expression(name: str) -> bool:
    return name.startswith("-") or any(word in _BINDING for word in name.split())
