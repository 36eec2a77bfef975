"""Read one factor: a column, or a function of columns."""

import ast
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from plainbayes.data import expressions
from plainbayes.data.expressions import Expression
from plainbayes.data.formula.terms import Factor
from plainbayes.data.formula.tokens import Token, Tokens, backtick_hint
from plainbayes.data.labels import label
from plainbayes.errors import FormulaError, choices

MOST_CALL_TOKENS = 200

_PYTHON_SYMBOLS = {"^": "**", "&": "and", "|": "or"}
_SIZES = {"poly": range(1, expressions.MOST_DEGREE + 1), "bs": range(3, 201)}
_KEYWORDS = ("reference", "degree", "df", "knots")
_USAGE = {
    "C": ("reference", 'C(x) or C(x, reference="b")'),
    "factor": ("reference", 'factor(x) or factor(x, reference="b")'),
    "poly": ("degree", f"poly(x, 2), with a degree from 1 to {_SIZES['poly'][-1]}"),
    "bs": ("df", f"bs(x, df=5), with df from 3 to {_SIZES['bs'][-1]}, or bs(x, knots=[20, 40])"),
    "offset": ("", "offset(x) or offset(log(x))"),
}


@dataclass(frozen=True)
class FactorReader:
    """Reads the names and calls of one formula's `text`, for a table with these `columns`."""

    text: str
    columns: dict[str, None]

    @property
    def hint(self) -> str:
        return backtick_hint(self.text, self.columns)

    def column(self, name: str) -> str:
        for spelt in (name, name.strip()):  # a file's names lose the spaces around them
            if spelt in self.columns:
                return spelt
        if name == ".":
            raise FormulaError(
                "A dot for all other columns is not supported, because unused columns must never "
                "change an answer. Name the predictors: y ~ a + b."
            )
        raise FormulaError(
            f"The table has no column {name!r}.{self.hint} {choices(name, self.columns)}"
        )

    def factor(self, token: Token, written: str = "") -> Factor:
        """A column, or a function of columns. `written` is its text, if that is not the token's."""
        if token.kind in ("name", "quoted"):
            name = self.column(token.value)
            return Factor(name, Expression("column", text=name))
        source = written or token.source
        if token.kind != "call":
            raise FormulaError(
                f"{source} is not a term. Arithmetic goes inside I(), as in I(2 * x), and a "
                "column's name goes bare or in backticks."
            )
        meanings: dict[str, Expression | str] = {}
        words = list(self.python([token], meanings))
        if len(words) > MOST_CALL_TOKENS:
            raise FormulaError(f"{source} is too long. Compute it as a column of the table first.")
        try:
            node = ast.parse(" ".join(words), mode="eval").body
        except SyntaxError as error:
            raise FormulaError(f"{source} cannot be read.{self.hint}") from error
        assert isinstance(node, ast.Call)
        factor = _read_call(token.value, node, meanings, source)
        if not factor.expression.variables:
            raise FormulaError(f"{source} is a constant. A term must use a column.")
        return factor

    def python(self, tokens: Tokens, meanings: dict[str, Expression | str]) -> Iterator[str]:
        """Python's spelling, with placeholders for the user's words, which it would normalise."""
        for token, after in pairwise([*tokens, Token("symbol", "")]):
            if token.kind in ("call", "brackets"):
                name = expressions.function_name(token.value) if token.kind == "call" else ""
                yield from (f"{name}(", *self.python(token.inside, meanings), ")")
            elif token.kind == "list":
                yield from ("[", *self.python(token.inside, meanings), "]")
            elif token.kind == "symbol":
                yield _PYTHON_SYMBOLS.get(token.source, token.source)
            elif after.source == "=":
                yield token.source if token.source in _KEYWORDS else "unknown"
            else:
                meanings[name := f"v{len(meanings)}"] = self.leaf(token)
                yield name

    def leaf(self, token: Token) -> Expression | str:
        if token.kind == "text":
            return token.value
        if token.kind == "number":
            if not math.isfinite(float(token.source)):
                raise FormulaError(f"{token.source} is too large a number.")
            return expressions.number(float(token.source))
        if token.source not in self.columns:
            if token.source in ("pi", "np.pi"):
                return expressions.number(math.pi)
            if token.source in ("True", "False"):
                return token.source
        return Expression("column", text=self.column(token.value))


def _read_call(
    name: str, node: ast.Call, meanings: dict[str, Expression | str], source: str
) -> Factor:
    """Read a function that makes a whole factor. Only these take a setting."""
    if name not in _USAGE:
        return Factor(source, expressions.read(node, meanings, source))
    keyword, usage = _USAGE[name]
    misuse = FormulaError(f"{source} cannot be read. Write {usage}.")
    if name == "bs" and [item.arg for item in node.keywords] == ["knots"]:
        keyword = "knots"
    given = [*node.args[1:], *(item.value for item in node.keywords)]
    if not node.args or len(given) > bool(keyword) or any(k.arg != keyword for k in node.keywords):
        raise misuse
    subject = expressions.read(node.args[0], meanings, source)
    if keyword == "knots":
        knots = _read_knots(given[0], meanings, source)
        return Factor(source, Expression("knots", (subject,), numbers=knots))
    setting: str | float | None = None
    if given and isinstance(text := meanings.get(getattr(given[0], "id", "")), str):
        setting = text
    elif given:
        constant = expressions.read(given[0], meanings, source)
        if constant.operation != "number":
            raise misuse
        setting = constant.numbers[0]
    if name == "offset":
        return Factor(source, subject)
    if keyword == "reference":
        shown = subject.text if subject.operation == "column" else source
        return Factor(shown, subject, True, None if setting is None else label(setting))
    if not isinstance(setting, float) or setting not in _SIZES[name]:
        raise misuse
    return Factor(source, Expression(name, (subject,), numbers=(setting,)))


def _read_knots(
    node: ast.expr, meanings: dict[str, Expression | str], source: str
) -> tuple[float, ...]:
    listed = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    knots = [expressions.read(item, meanings, source) for item in listed]
    if not knots or any(knot.operation != "number" for knot in knots):
        raise FormulaError(f"{source}: knots are numbers, as in bs(x, knots=[20, 40]).")
    if len(set(knots)) < len(knots):
        raise FormulaError(f"{source} has the same knot twice. Keep one.")
    return tuple(sorted(knot.numbers[0] for knot in knots))
