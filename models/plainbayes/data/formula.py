"""Read a formula. Formulaic does the algebra of terms, and sees only placeholder names."""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

from plainbayes.data import expressions
from plainbayes.data.expressions import Expression
from plainbayes.data.labels import label
from plainbayes.errors import FormulaError, choices

MOST_CHARACTERS = 50_000
MOST_TERMS = 2_000
MOST_ORDER = 8
MOST_STEPS = 2_100_000  # enough to add up MOST_TERMS terms one by one
MOST_DEPTH = 20
MOST_CALL_TOKENS = 200

# A name is whatever is not punctuation: \w would split scripts that use combining marks.
_LETTER = r"""[^\s`"'~+\-*/:^|(),<>=!&%\[\]{}@#$;?\\]"""
_TOKEN = re.compile(
    rf"""(?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?!{_LETTER}))
    |(?P<name>{_LETTER}+)|(?P<quoted>`(?:[^`]|``)*+`)|(?P<text>"[^"]*"|'[^']*')
    |(?P<symbol>\*\*|\|\||[<>=!]=|[~+\-*/:^|(),<>=&])|(?P<stray>\S)""",
    re.VERBOSE,
)
_OPERATORS = ("+", "-", "*", ":", "/", "**", "^")
_PYTHON_SYMBOLS = {"^": "**", "&": "and", "|": "or"}
_SIZES = {"poly": range(1, expressions.MOST_DEGREE + 1), "bs": range(3, 201)}
_USAGE = {
    "C": ("reference", 'C(x) or C(x, reference="b")'),
    "factor": ("reference", 'factor(x) or factor(x, reference="b")'),
    "poly": ("degree", f"poly(x, 2), with a degree from 1 to {_SIZES['poly'][-1]}"),
    "bs": ("df", f"bs(x, df=5), with df from 3 to {_SIZES['bs'][-1]}"),
    "offset": ("", "offset(x) or offset(log(x))"),
}
_MINUS_ADVICE = (
    "A minus removes a term, and the term after this one is not in the model. For a difference "
    "write I(a - b)."
)
_POWER_ADVICE = (
    "For a power of a column write I(x^2), or poly(x, 2) for a curve. Outside I(), ^ and ** "
    "cross a sum of terms up to a whole order, as in (a + b + c)^2."
)
_OUTCOME_ADVICE = (
    "The outcome, left of ~, must be one column as it stands. Compute a transformed outcome as a "
    'new column first. For successes out of trials, write "successes ~ ..." and give trials=.'
)


@dataclass(frozen=True)
class Factor:
    """One thing that terms multiply. `categorical` and `reference` are what C() asked for."""

    label: str = field(compare=False)
    expression: Expression
    categorical: bool = False
    reference: str | None = None


type Term = tuple[Factor, ...]  # the intercept is the empty product


@dataclass(frozen=True)
class Grouping:
    """`(terms | variables)`, or with `||` if not correlated."""

    terms: tuple[Term, ...]
    variables: tuple[str, ...]
    correlated: bool


@dataclass(frozen=True)
class Formula:
    """A formula that has been read. `exposure` is the x of `offset(log(x))`."""

    text: str
    outcome: str
    terms: tuple[Term, ...] = ((),)
    groupings: tuple[Grouping, ...] = ()
    offsets: tuple[Factor, ...] = ()
    exposure: str | None = None

    @property
    def factors(self) -> tuple[Factor, ...]:
        """The factors of the fixed terms and of the group terms' slopes."""
        terms = [*self.terms, *(term for group in self.groupings for term in group.terms)]
        return tuple(dict.fromkeys(factor for term in terms for factor in term))

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that the predictors, the offsets and the group terms need."""
        needs = [factor.expression.variables for factor in (*self.factors, *self.offsets)]
        needs += [group.variables for group in self.groupings]
        return tuple(dict.fromkeys(name for names in needs for name in names))

    @property
    def has_predictors(self) -> bool:
        """Whether there is more than an intercept and an exposure."""
        return bool(self.variables)


class _Token(NamedTuple):
    """A word or a symbol, or a pair of brackets (`call` or `brackets`) with what is `inside`."""

    kind: str
    source: str
    inside: tuple["_Token", ...] = ()

    @property
    def value(self) -> str:
        if self.kind == "quoted":
            return self.source[1:-1].replace("``", "`")
        if self.kind == "text":
            return self.source[1:-1]
        return self.source.partition("(")[0].strip() if self.kind == "call" else self.source


type _Tokens = Sequence[_Token]


def parse_formula(text: str, columns: Sequence[str]) -> Formula:
    """Read `outcome ~ terms` for a table that has these columns.

    >>> formula = parse_formula("y ~ log(x) + (1 | g) + offset(log(n))", ["y", "x", "g", "n"])
    >>> formula.outcome, formula.variables, formula.exposure
    ('y', ('x', 'g'), 'n')
    """
    if not isinstance(text, str):
        raise FormulaError(f'A formula is text, such as "y ~ x", not {type(text).__name__}.')
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"The formula is longer than {MOST_CHARACTERS:,} characters.")
    reader = _Reader(text, dict.fromkeys(columns))
    outcome, right = reader.sides()
    terms, specials = reader.terms(right)
    groupings, offsets = [], []
    for token in specials:
        if token.kind == "brackets":
            groupings += reader.groupings(token)
        else:
            offsets.append(reader.factor(token))
    if not terms and not groupings:
        raise FormulaError("The formula leaves nothing to estimate. Keep the intercept: y ~ 1.")
    if len(set(offsets)) < len(offsets):
        raise FormulaError("The formula has the same offset twice. Keep one.")
    _refuse_repeats(groupings)
    exposure = next(filter(_is_exposure, offsets), None)
    others = tuple(offset for offset in offsets if offset is not exposure)
    column = exposure.expression.variables[0] if exposure else None
    formula = Formula(text, outcome, terms, tuple(groupings), others, column)
    if outcome in (*formula.variables, column):
        raise FormulaError(f"{outcome} is the outcome, so it cannot also stand right of ~.")
    return formula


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


@dataclass(frozen=True)
class _Reader:
    """The steps of reading that need the table's columns."""

    text: str
    columns: dict[str, None]

    @cached_property
    def algebra(self) -> "_Algebra":
        return _Algebra()

    def sides(self) -> tuple[str, _Tokens]:
        """The outcome, and the tokens right of ~."""
        only_intercept = [_Token("number", "1")]
        for whole in (self.text, self.text.strip()):
            if whole in self.columns:
                return whole, only_intercept
        most = 1 + max((str(name).count("~") for name in self.columns), default=0)
        for tilde in reversed(list(re.finditer("~", self.text))[:most]):
            if (name := self.text[: tilde.start()].strip()) in self.columns:
                return name, self.tokens(self.text[tilde.end() :])
        (_, left), *rest = _split(self.tokens(self.text), "~")
        if len(rest) > 1:
            raise FormulaError("A formula has one ~, with the outcome on its left.")
        if not left or any(token.inside or token.kind == "symbol" for token in left):
            raise FormulaError(_OUTCOME_ADVICE + self.backtick_hint())
        outcome = self.column(" ".join(token.value for token in left))
        return outcome, rest[0][1] if rest else only_intercept

    def tokens(self, text: str) -> _Tokens:
        """Cut text into words and symbols, nested by their brackets."""
        current: list[_Token] = []
        opened: list[tuple[list[_Token], str, int]] = []
        previous = 0
        for found in _TOKEN.finditer(text):
            kind, source = str(found.lastgroup), found.group()
            if kind == "stray":
                fault = "is never closed" if source in "`'\"" else "has no meaning in a formula"
                raise FormulaError(f"The character {source} {fault}.{self.backtick_hint()}")
            if source == "(":
                if current and current[-1].kind == "name":
                    opened.append((current[:-1], "call", previous))
                else:
                    opened.append((current, "brackets", found.start()))
                current = []
                if len(opened) > MOST_DEPTH:
                    raise FormulaError(f"The formula nests brackets more than {MOST_DEPTH} deep.")
            elif source == ")":
                if not opened:
                    raise FormulaError("The formula has a ) with no ( before it.")
                outer, kind, start = opened.pop()
                outer.append(_Token(kind, text[start : found.end()], tuple(current)))
                current = outer
            else:
                current.append(_Token(kind, source))
            previous = found.start()
        if opened:
            raise FormulaError("The formula has a ( that is never closed.")
        return current

    def backtick_hint(self) -> str:
        for name in map(str, self.columns):
            plain = re.fullmatch(f"(?![0-9.]+$){_LETTER}*", name)
            if not plain and name in self.text and f"`{name}`" not in self.text:
                return f" To use the column {name!r}, put it in backticks: `{name}`."
        return ""

    def column(self, name: str) -> str:
        if name in self.columns:
            return name
        if name == ".":
            raise FormulaError(
                "A dot for all other columns is not supported, because unused columns must never "
                "change an answer. Name the predictors: y ~ a + b."
            )
        raise FormulaError(
            f"The table has no column {name!r}.{self.backtick_hint()} {choices(name, self.columns)}"
        )

    def terms(self, tokens: _Tokens) -> tuple[tuple[Term, ...], list[_Token]]:
        """A sum's terms, lower orders first, and apart from them its group terms and offsets."""
        if any(token.source in ("|", "||") for token in tokens):
            raise FormulaError("A group term needs its own brackets: y ~ x + (1 | g).")
        intercept, specials, rest = True, [], []
        summands = _split(tokens, "+", "-")
        for position, (sign, summand) in enumerate(summands):
            if not summand:
                following = summands[position + 1][0] if position + 1 < len(summands) else ""
                if following and (not sign or sign + following == "+-"):
                    continue
                raise FormulaError("A term is missing. Write, for example, y ~ 1 or y ~ a + b.")
            if len(summand) == 1 and summand[0].source in ("0", "1"):
                intercept = (summand[0].source == "1") != (sign == "-")
            elif len(summand) == 1 and sign != "-" and _is_special(summand[0]):
                specials.append(summand[0])
            else:
                rest += [_Token("symbol", sign or "+"), *summand]
        terms = self.expand(rest) if rest else ()
        return ((), *terms) if intercept else terms, specials

    def expand(self, tokens: _Tokens) -> tuple[Term, ...]:
        """Multiply out the terms."""
        if tokens[0].source == "-":
            raise FormulaError(_MINUS_ADVICE)
        factors: dict[Factor, int] = {}
        text = " ".join(self.placeholders(tokens[tokens[0].source == "+" :], factors))
        terms = self.algebra.parser.get_terms(text).root
        found = list(factors)
        expanded = [tuple(found[int(part.expr[1:])] for part in term.factors) for term in terms]
        return tuple(sorted(expanded, key=len))

    def placeholders(self, tokens: _Tokens, factors: dict[Factor, int]) -> Iterator[str]:
        """Terms and operators in turn, with each factor replaced by f0, f1, ..."""
        edge = _Token("symbol", "")
        for before, token in pairwise([edge, *tokens, edge]):
            if (before.kind == "symbol") == (token.kind == "symbol"):
                near = f"{before.source} {token.source}".strip() or "()"
                raise FormulaError(
                    f"The formula cannot be read near {near!r}. Put one of + - * : / between "
                    f"each two terms.{self.backtick_hint()}"
                )
            if token.kind == "symbol":
                if token.source == "~":
                    raise FormulaError("A formula has one ~, with the outcome on its left.")
                if token.source not in ("", *_OPERATORS):
                    raise FormulaError(
                        f"{token.source} cannot join terms. A comparison goes inside I(), as in "
                        f"I(x > 3).{self.backtick_hint()}"
                    )
                yield token.source
            elif before.source in ("**", "^"):
                if not re.fullmatch("[1-9]", token.source):
                    raise FormulaError(_POWER_ADVICE)
                yield token.source
            elif _is_special(token):
                raise FormulaError(
                    f"{token.source} must be added on its own, as in y ~ x + {token.source}."
                )
            elif token.kind == "brackets":
                yield from ("(", *self.placeholders(token.inside, factors), ")")
            else:
                yield f"f{factors.setdefault(self.factor(token), len(factors))}"

    def groupings(self, token: _Token) -> list[Grouping]:
        """`(x | a/b)` is `(x | a) + (x | a:b)`."""
        (_, left), (bar, right), *more = _split(token.inside, "|", "||")
        terms, specials = self.terms(left)
        if more or specials or not terms or not right:
            raise FormulaError(f"{token.source} is not a group term such as (1 | g) or (x | g).")
        if any(part.kind == "call" for part in _leaves(right)):
            raise FormulaError(f"{token.source}: right of | go plain columns, as in (1 | g).")
        if not (nests := self.expand(right)):
            raise FormulaError(f"{token.source} names no groups. Write, for example, (1 | g).")
        return [Grouping(terms, tuple(part.label for part in nest), bar == "|") for nest in nests]

    def factor(self, token: _Token) -> Factor:
        """A column, or a function of columns."""
        if token.kind in ("name", "quoted"):
            return Factor(token.value, Expression("column", text=self.column(token.value)))
        source = token.source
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
            raise FormulaError(f"{source} cannot be read.{self.backtick_hint()}") from error
        assert isinstance(node, ast.Call)
        factor = _read_call(token.value, node, meanings, source)
        if not factor.expression.variables:
            raise FormulaError(f"{source} is a constant. A term must use a column.")
        return factor

    def python(self, tokens: _Tokens, meanings: dict[str, Expression | str]) -> Iterator[str]:
        """Python's spelling, with placeholders for the user's words, which it would normalise."""
        for token, after in pairwise([*tokens, _Token("symbol", "")]):
            if token.kind in ("call", "brackets"):
                name = expressions.function_name(token.value) if token.kind == "call" else ""
                yield from (f"{name}(", *self.python(token.inside, meanings), ")")
            elif token.kind == "symbol":
                yield _PYTHON_SYMBOLS.get(token.source, token.source)
            elif after.source == "=":
                yield token.source if token.source in ("reference", "degree", "df") else "unknown"
            else:
                meanings[name := f"v{len(meanings)}"] = self.leaf(token)
                yield name

    def leaf(self, token: _Token) -> Expression | str:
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
    given = [*node.args[1:], *(item.value for item in node.keywords)]
    if not node.args or len(given) > bool(keyword) or any(k.arg != keyword for k in node.keywords):
        raise misuse
    subject = expressions.read(node.args[0], meanings, source)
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


def _split(tokens: _Tokens, *symbols: str) -> list[tuple[str, list[_Token]]]:
    """The runs of tokens between the symbols, each with the symbol before it."""
    runs: list[tuple[str, list[_Token]]] = [("", [])]
    for token in tokens:
        if token.source in symbols:
            runs.append((token.source, []))
        else:
            runs[-1][1].append(token)
    return runs


def _leaves(tokens: _Tokens) -> Iterator[_Token]:
    for token in tokens:
        yield from _leaves(token.inside) if token.kind == "brackets" else [token]


def _is_special(token: _Token) -> bool:
    """Whether it is a group term or an offset."""
    if token.kind == "brackets":
        return any(part.source in ("|", "||") for part in token.inside)
    return token.kind == "call" and token.value == "offset"


class _Algebra:
    """Formulaic's operators, made to refuse what they would ignore or take hours to expand."""

    def __init__(self) -> None:
        from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
        from formulaic.parser.types import Operator

        self.steps = 0
        self.usual = {
            item.symbol: item
            for item in DefaultOperatorResolver().operators
            if item.arity == 2 and item.symbol in _OPERATORS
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
                raise FormulaError(_POWER_ADVICE)
            terms = left
            for _ in range(int(order) - 1):
                terms = self.combine("*", terms, left)
            return terms
        if symbol == "-" and len(left - right) == len(left):
            raise FormulaError(_MINUS_ADVICE)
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
