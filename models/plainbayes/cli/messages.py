"""All text on its way to the terminal: hints respelt as flags, control characters made visible."""

import ast
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

from plainbayes.modelling.families import FAMILIES
from plainbayes.progress import paused

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FAMILIES = "|".join(FAMILIES)
_FLAGS = (
    "trials|exposure|se|by|link|reference|points|limits|method|kind|along|baseline|best|margin|"
    "top|above|below|per|scale|seed|chains|draws|widths|of|versus|check_by|effect|step|over|"
    "group|within|split|lift|difference|sd|zeros|levels|event|censored|upper|truncated|weights|"
    "category|until|about"
)
_SINGULAR = {"priors": "--prior", "formulas": "--formula", "survey_weights": "--survey-weights"}
_QUOTED = r"""["']([^"']*)["']"""
_CALL = re.compile(rf'pb\.({_FAMILIES})\(".*\)$')
# The columns that a check's advice computes in Python.
_ADDED = {
    "row": "that numbers the rows",
    "step": "that numbers the periods in order",
    "days": "of days since the start",
    "side": "that has left for the lower limit, right for the upper and otherwise none",
}
# In order: the library's sentences that are wholly about Python, then its calls, then its keywords.
_RESPELLINGS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"`[^`]*` in Python, `([^`]*)` on the command line", r"\1"),
    (r"missing='drop' \(--drop-missing\)", "--drop-missing"),
    (
        r"read it with `pb\.read_table\(.*?\)` or group by it \(`by=`, `--by`\)",
        "group by it (--by)",
    ),
    (r"; pb\.read_table reads them from files", ""),
    (r" The rejected fit is this error's \.fit\.", ""),
    (r"fit\.save or fit\(file=\.\.\.\)", "--save"),
    (r"of units with by=", "of units with --check-by"),
    (r"^priors=('.*?'):", r"--prior \1:"),
    (rf"priors=\{{{_QUOTED}: {_QUOTED}\}}", r"--prior '\1=\2'"),
    (rf"priors={_QUOTED}", r"--prior \1"),
    (r"\bpriors=", "--prior"),
    (rf"formulas=\{{{_QUOTED}: {_QUOTED}\}}", r"--formula '\1=\2'"),
    (r"\bformulas=|^formulas(?=:)", "--formula"),
    (rf"predict\(\{{{_QUOTED}: \[\.\.\.\]\}}\)", r"--at '\1=VALUE'"),
    (rf"(?:fit\.)?check\(by={_QUOTED}\)", r"--check-by '\1'"),
    (r"(?:fit\.)?check\(by=(?:\.\.\.)?\)", "--check-by"),
    (r"(?:fit\.)?check\((along=[^()]*)\)", r"\1"),
    (rf"\bpb\.({_FAMILIES})\b(?:\((?:\.\.\.)?\))?", r"--family \1"),
    (r"(?<=in over=, or )weights=", "--over-weights"),
    (r"""\bevent=("[^"]*'[^"]*")""", r"--event \1"),
    (r"\blevels=(\[.*\])", lambda found: _listed(found[1])),
    (r"\bpredict\((kind='\w+')\)", r"\1"),
    (r"\bleague\(\) or decide\(\)", "--top or --group"),
    (r"\bwith decide\(\)", "with --group"),
    (r"\bbeyond=(?: to predict\(\))?", "--beyond"),
    (r"\bcontrast\(\)", "--versus"),
    (r"\baverage_effect\(\)", "--effect"),
    (r"\baverage\(\)", "--average"),
    (r"\bplot\('(\w+)'\)", r"--plot-kind \1"),
    (r"\bpb\.compare\b(?:\(\))?", "plainbayes compare"),
    (r"\bfuture=False", "--single-rows"),
    (r"\bfuture(?:=|(?=:))", "--future "),
    (r"\bleave_out(?:=|(?=:))", "--leave-out"),
    (r"--future (?=[ :])", "--future"),
    (r"(?:, )?\b(pool|total|ratio)=True", r" --\1"),
    (r"(?<=[ (]) (--pool|--total|--ratio)|^ (--pool|--total|--ratio)", r"\1\2"),
    # A keyword after a comma and inside a bracket belongs to a formula: C(x, reference="b").
    (rf"(?<![-\w'\"])(?<!\(x, )({_FLAGS})=[\"'](\w+)[\"']", r"--\1 \2"),
    (rf"(?<![-\w'\"])(?<!\(x, )({_FLAGS})={_QUOTED}", r"--\1 '\2'"),
    (rf"(?<![-\w'\"])({_FLAGS})=(?![\w\"'{{\[])", r"--\1"),
    (
        r"^(widths|seed|chains|draws|points|margin|top|baseline|best|per|limits|above|below|"
        r"within|split|lift|difference|sd|power|probability|category|until|zeros|truncated|about):",
        r"--\1:",
    ),
    (r"^group:(?= the model|.* is not a column)", "--group:"),
    ("--check_by", "--check-by"),
)


def respell(message: str, kept: Sequence[str] = ()) -> str:
    """A library message, with the flags in place of Python's keywords.

    `kept` are flags to repeat in a command that the message advises.

    >>> respell('pool=True needs by=, the column to be pooled. Use method="nuts".')
    '--pool needs --by, the column to be pooled. Use --method nuts.'
    >>> respell('Add a trend: pb.poisson("y ~ t", data, exposure="miles")')
    "Add a trend: plainbayes fit FILE 'y ~ t' --family poisson --exposure miles"
    """
    command = ""
    if call := _CALL.search(message):
        with suppress(SyntaxError, ValueError):
            message, command = message[: call.start()], _as_command(call[1], call[0], kept)
    for pattern, replacement in _RESPELLINGS:
        message = re.sub(pattern, replacement, message)
    return message + command


def _listed(code: str) -> str:
    with suppress(SyntaxError, ValueError):
        return shlex.join(_levels(ast.literal_eval(code), ","))
    return f"--levels {code}"


def _levels(levels: Iterable[object], separator: str) -> list[str]:
    """One flag with a list; or one for each label, if any holds the separator."""
    labels = [str(one) for one in levels]
    if any(separator in one for one in labels):
        return [word for one in labels for word in ("--levels", one)]
    return ["--levels", separator.join(labels)]


def _as_command(family: str, code: str, kept: Sequence[str]) -> str:
    """A builder's call, as a model check advises it. The code is parsed, never run."""
    match ast.parse(code, mode="eval").body:
        case ast.Call(args=[formula, table], keywords=keywords):
            words = ["plainbayes", "fit", "FILE", ast.literal_eval(formula), "--family", family]
        case _:
            raise ValueError(code)
    has_decimal_comma = "--decimal=," in kept or ("--decimal", ",") in pairwise(kept)
    separator = ";" if has_decimal_comma else ","
    for keyword in keywords:
        match keyword.arg, ast.literal_eval(keyword.value):
            case "cluster", True:
                words.append("--robust")
            case "missing", _:
                words.append("--drop-missing")
            case "levels", values:
                words += _levels(values, separator)
            case "truncated", values:
                words += [
                    "--truncated",
                    separator.join("" if x is None else str(x) for x in values),
                ]
            case name, True:
                words.append(f"--{name}")
            case name, value:
                pairs = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else []
                for one in pairs or (value if isinstance(value, list) else [value]):
                    words += [_SINGULAR.get(str(name), f"--{name}"), one]
    added = []
    for keyword in getattr(table, "keywords", ()):
        if codes := _blanked(keyword):
            words += ["--na-values", codes]
        else:
            added.append(str(keyword.arg))
    needs = (f"a column {name} {_ADDED.get(name.rstrip('_'), '')}".strip() for name in added)
    first = f" (first add to the file {' and '.join(needs)})" if added else ""
    return shlex.join([*words, *kept]) + first


def _blanked(column: ast.keyword) -> str:
    """The flag's value, such as age=999, if the code blanks one value of a column; or ""."""
    for node in ast.walk(column):
        match node:
            case ast.Compare(left=ast.Subscript(slice=ast.Constant(str(name))), comparators=[x]):
                return f"{name}={ast.literal_eval(x)}"
    return ""


def visible(line: str) -> str:
    r"""One line in which nothing can move the cursor, set a colour or reverse the text.

    >>> print(visible("\x1b[31mKent\n"))
    \x1b[31mKent\n
    """
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], line)


def say(lines: Iterable[str]) -> None:
    text = "\n".join(map(visible, lines))
    with paused():
        print(text, flush=True)


def note(message: str) -> None:
    _aside(f"Note: {respell(message)}")


def complain(message: str) -> None:
    _aside(f"Error: {respell(message)}")


def _aside(line: str) -> None:
    # With standard error closed there is nowhere left to speak, and the exit code must still stand.
    with paused(), suppress(OSError):
        if sys.stderr is not None:
            print(visible(line), file=sys.stderr, flush=True)
