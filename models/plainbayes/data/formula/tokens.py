"""Cut a formula's text into words and symbols."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from plainbayes.errors import FormulaError

MOST_DEPTH = 20

# A name is whatever is not punctuation: \w would split scripts that use combining marks.
_LETTER = r"""[^\s`"'~+\-*/:^|(),<>=!&%\[\]{}@#$;?\\]"""
_TOKEN = re.compile(
    rf"""(?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?!{_LETTER}))
    |(?P<name>{_LETTER}+)|(?P<quoted>`(?:[^`]|``)*+`)|(?P<text>"[^"]*"|'[^']*')
    |(?P<list>\[[^\[\]]*\])|(?P<symbol>\*\*|\|\||[<>=!]=|[~+\-*/:^|(),<>=&])|(?P<stray>\S)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    """A word or a symbol, or a pair of brackets with what is `inside`.

    The pair is a `call`, plain `brackets`, or an option's `list`: [1, 2], or R's c(1, 2).
    """

    kind: str
    source: str
    inside: tuple["Token", ...] = ()

    @property
    def value(self) -> str:
        if self.kind == "quoted":
            return self.source[1:-1].replace("``", "`")
        if self.kind == "text":
            return self.source[1:-1]
        return self.source.partition("(")[0].strip() if self.kind == "call" else self.source


type Tokens = Sequence[Token]


def tokenize(text: str, hint: str) -> Tokens:
    """Cut text into words and symbols, nested by their brackets. `hint` ends an error."""
    current: list[Token] = []
    opened: list[tuple[list[Token], str, int]] = []
    previous = 0
    for found in _TOKEN.finditer(text):
        kind, source = str(found.lastgroup), found.group()
        if kind == "list" and not _awaits_value(current):
            kind, source = "stray", "["
        if kind == "stray":
            fault = "is never closed" if source in "`'\"" else "has no meaning in a formula"
            raise FormulaError(f"The character {source} {fault}.{hint}")
        if source == "(":
            if current and current[-1].kind == "name":
                is_list = current[-1].source == "c" and _awaits_value(current[:-1])
                opened.append((current[:-1], "list" if is_list else "call", previous))
            else:
                opened.append((current, "brackets", found.start()))
            current = []
            if len(opened) > MOST_DEPTH:
                raise FormulaError(f"The formula nests brackets more than {MOST_DEPTH} deep.")
        elif source == ")":
            if not opened:
                raise FormulaError("The formula has a ) with no ( before it.")
            outer, kind, start = opened.pop()
            outer.append(Token(kind, text[start : found.end()], tuple(current)))
            current = outer
        elif kind == "list":
            current.append(Token(kind, source, tuple(tokenize(source[1:-1], hint))))
        else:
            current.append(Token(kind, source))
        previous = found.start()
    if opened:
        raise FormulaError("The formula has a ( that is never closed.")
    return current


def _awaits_value(tokens: Tokens) -> bool:
    return bool(tokens) and tokens[-1].source == "="


def quoted(column: str) -> str:
    """A column's name as a formula has it."""
    return column if column.isidentifier() else f"`{column.replace('`', '``')}`"


def backtick_hint(text: str, columns: Iterable[str]) -> str:
    """Advice for an error message, if the text holds a column's name that needs backticks."""
    for name in map(str, columns):
        plain = re.fullmatch(f"(?![0-9.]+$){_LETTER}*", name)
        if not plain and name in text and f"`{name}`" not in text:
            return f" To use the column {name!r}, put it in backticks: `{name}`."
    return ""


def split(tokens: Tokens, *symbols: str) -> list[tuple[str, list[Token]]]:
    """The runs of tokens between the symbols, each with the symbol before it."""
    runs: list[tuple[str, list[Token]]] = [("", [])]
    for token in tokens:
        if token.source in symbols:
            runs.append((token.source, []))
        else:
            runs[-1][1].append(token)
    return runs


def leaves(tokens: Tokens) -> Iterator[Token]:
    for token in tokens:
        yield from leaves(token.inside) if token.kind == "brackets" else [token]


def text_of(tokens: Tokens) -> str:
    """The text of one summand, with the usual spaces between its factors.

    >>> text_of(tokenize("a*b : log( x )", ""))
    'a * b:log( x )'
    """
    sources = (token.source for token in tokens)
    return "".join(f" {source} " if source in ("*", "/") else source for source in sources)
