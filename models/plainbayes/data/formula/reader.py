"""Read a formula's two sides, its sums of terms and its group terms."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from plainbayes.data.expressions import WHOLE_TERMS, Expression
from plainbayes.data.formula.algebra import MINUS_ADVICE, OPERATORS, POWER_ADVICE, Algebra
from plainbayes.data.formula.factors import FactorReader
from plainbayes.data.formula.terms import Call, Factor, Grouping, Product
from plainbayes.data.formula.tokens import Token, Tokens, leaves, split, tokenize
from plainbayes.errors import FormulaError

_ONE_TILDE = "A formula has one ~, with the outcome on its left."
_OUTCOME_ADVICE = (
    "The outcome, left of ~, must be one column, or arithmetic such as log(y) or I(a / b). For "
    'successes out of trials, write "successes ~ ..." and give trials=.'
)


@dataclass(frozen=True)
class Reader(FactorReader):
    """Reads how factors are joined. `calls` are the functions that are terms of their own."""

    calls: Sequence[str] = ()

    @cached_property
    def algebra(self) -> Algebra:
        return Algebra()

    def sides(self) -> tuple[str, Expression | None, Tokens]:
        """The outcome, its arithmetic unless a column has that name, and the tokens right of ~."""
        only_intercept = [Token("number", "1")]
        for whole in (self.text, self.text.strip()):
            if whole in self.columns:
                return whole, None, only_intercept
        most = 1 + max((str(name).count("~") for name in self.columns), default=0)
        for tilde in reversed(list(re.finditer("~", self.text))[:most]):
            if (name := self.text[: tilde.start()].strip()) in self.columns:
                return name, None, tokenize(self.text[tilde.end() :], self.hint)
        (_, left), *rest = split(tokenize(self.text, self.hint), "~")
        if len(rest) > 1:
            raise FormulaError(_ONE_TILDE)
        right = rest[0][1] if rest else only_intercept
        if left and not any(token.inside or token.kind == "symbol" for token in left):
            return self.column(" ".join(token.value for token in left)), None, right
        # Without a ~, "a + b" is more likely a formula that has lost its outcome than a sum.
        if not left or (len(left) > 1 and not rest):
            raise FormulaError(_OUTCOME_ADVICE + self.hint)
        return *self.computed_outcome(left), right

    def computed_outcome(self, tokens: Tokens) -> tuple[str, Expression]:
        """The left side as it was written, and its arithmetic."""
        end = 0
        for token in tokens:
            end = self.text.index(token.source, end) + len(token.source)
            is_term = token.kind == "call" and token.value in (*WHOLE_TERMS, *self.calls, "cbind")
            if is_term or token.source in ("|", "||", ":", ","):
                raise FormulaError(_OUTCOME_ADVICE + self.hint)
        written = self.text[:end].strip()
        return written, self.factor(
            Token("call", f"I({written})", tuple(tokens)), written
        ).expression

    def terms(self, tokens: Tokens) -> tuple[tuple[Product, ...], list[Token]]:
        """A sum's terms, lower orders first, and apart from them its group terms and offsets."""
        if any(token.source in ("|", "||") for token in tokens):
            raise FormulaError("A group term needs its own brackets: y ~ x + (1 | g).")
        intercept, specials, rest = True, [], []
        summands = split(tokens, "+", "-")
        for position, (sign, summand) in enumerate(summands):
            if not summand:
                following = summands[position + 1][0] if position + 1 < len(summands) else ""
                if following and (not sign or sign + following == "+-"):
                    continue
                raise FormulaError("A term is missing. Write, for example, y ~ 1 or y ~ a + b.")
            if len(summand) == 1 and summand[0].source in ("0", "1"):
                intercept = (summand[0].source == "1") != (sign == "-")
            elif len(summand) == 1 and sign != "-" and self.is_special(summand[0]):
                specials.append(summand[0])
            else:
                rest += [Token("symbol", sign or "+"), *summand]
        terms = self.expand(rest) if rest else ()
        return ((), *terms) if intercept else terms, specials

    def expand(self, tokens: Tokens) -> tuple[Product, ...]:
        """Multiply out the terms."""
        if tokens[0].source == "-":
            raise FormulaError(MINUS_ADVICE)
        if tokens[0].source == "+":
            tokens = tokens[1:]
        factors: dict[Factor, int] = {}
        text = " ".join(self.placeholders(tokens, factors))
        terms = self.algebra.parser.get_terms(text).root
        found = list(factors)
        expanded = [tuple(found[int(part.expr[1:])] for part in term.factors) for term in terms]
        return tuple(sorted(expanded, key=len))

    def placeholders(self, tokens: Tokens, factors: dict[Factor, int]) -> Iterator[str]:
        """Terms and operators in turn, with each factor replaced by f0, f1, ..."""
        edge = Token("symbol", "")
        for before, token in pairwise([edge, *tokens, edge]):
            if (before.kind == "symbol") == (token.kind == "symbol"):
                near = f"{before.source} {token.source}".strip() or "()"
                raise FormulaError(
                    f"The formula cannot be read near {near!r}. Put one of + - * : / between "
                    f"each two terms.{self.hint}"
                )
            if token.kind == "symbol":
                if token.source == "~":
                    raise FormulaError(_ONE_TILDE)
                if token.source not in ("", *OPERATORS):
                    raise FormulaError(
                        f"{token.source} cannot join terms. A comparison goes inside I(), as in "
                        f"I(x > 3).{self.hint}"
                    )
                yield token.source
            elif before.source in ("**", "^"):
                if not re.fullmatch("[1-9]", token.source):
                    raise FormulaError(POWER_ADVICE)
                yield token.source
            elif self.is_special(token):
                groups = " For one in each group, give it by=." if token.value in self.calls else ""
                raise FormulaError(
                    f"{token.source} must be added on its own, as in y ~ x + {token.source}."
                    + groups
                )
            elif token.kind == "brackets":
                yield from ("(", *self.placeholders(token.inside, factors), ")")
            else:
                yield f"f{factors.setdefault(self.factor(token), len(factors))}"

    def groupings(self, token: Token) -> list[Grouping]:
        """`(x | a/b)` is `(x | a) + (x | a:b)`."""
        (_, left), (bar, right), *more = split(token.inside, "|", "||")
        terms, specials = self.terms(left)
        if more or specials or not terms or not right:
            raise FormulaError(f"{token.source} is not a group term such as (1 | g) or (x | g).")
        if any(part.kind == "call" for part in leaves(right)):
            raise FormulaError(f"{token.source}: right of | go plain columns, as in (1 | g).")
        if not (nests := self.expand(right)):
            raise FormulaError(f"{token.source} names no groups. Write, for example, (1 | g).")
        return [Grouping(terms, tuple(part.label for part in nest), bar == "|") for nest in nests]

    def call(self, token: Token) -> Call:
        factors: list[Factor] = []
        options: list[tuple[str, str | float]] = []
        for _, words in split(token.inside, ","):
            sources = [word.source for word in words]
            if len(words) == 1 and not options:
                factors.append(self.factor(words[0]))
            elif len(words) == 3 and sources[1] == "=" and not words[2].inside:
                options.append((sources[0], self.option(sources[0], words[2])))
            else:
                raise FormulaError(
                    f"{token.source} cannot be read. It takes columns, then options such as "
                    f"by=site. Arithmetic goes inside I(), and an option's number is above 0."
                )
        return Call(token.source, token.value, tuple(factors), tuple(options))

    def option(self, name: str, value: Token) -> str | float:
        if name == "by":
            return self.column(value.value)
        return float(value.source) if value.kind == "number" else value.value

    def is_special(self, token: Token) -> bool:
        """Whether it is a group term, an offset or one of `calls`."""
        if token.kind == "brackets":
            return any(part.source in ("|", "||") for part in token.inside)
        return token.kind == "call" and token.value in ("offset", *self.calls)
