"""How people spell numbers, truths and gaps.

The patterns keep to the syntax that Python, Arrow and DuckDB share, so that a file means the
same whichever of them reads it.
"""

import re

MISSING = (
    *("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "#nv", "nan", "null", "none", "\\n"),
    *("-", "--", "–", "—", "−", ".", "..", "...", "…", "?"),
)
TRUTHS = (
    *(("true", "false"), ("yes", "no"), ("wahr", "falsch"), ("ja", "nein"), ("vrai", "faux")),
    *(("oui", "non"), ("verdadero", "falso"), ("sí", "no"), ("y", "n"), ("t", "f")),
)
CURRENCY = r"(?:US|R|A|C|NZ|HK)?\$|[€£¥￥₹₩₽₺₪¢]|USD|EUR|GBP|CHF|JPY|zł|Kč|kr\.?"
UNIT = f"{CURRENCY}|%"
CODE = r"0[0-9]+"
# One mark before three digits: either a decimal or a thousands separator.
AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}(?:e-2)?"

_SPACES = "[\u00a0\u2007\u2009\u202f]"
# Applied in order, these leave a sign, digits with their separators, and an exponent.
REWRITES = (
    (_SPACES, " "),
    ("[−–‒‐]", "-"),
    ("’", "'"),
    (rf"^([-+(]?) *(?:{CURRENCY}) *", r"\1"),
    (rf" *(?:{CURRENCY})(\)?)$", r"\1"),
    (r"^\(([0-9.,' ]+%?)\)$", r"-\1"),
    (r"^([0-9.,' ]+)-$", r"-\1"),
    (r"^([-+]) +", r"\1"),
    (r" *%$", "e-2"),
)


def number_pattern(decimal: str) -> str:
    """A rewritten number whose decimal mark is `decimal`, with Western or Indian grouping."""
    group = f"[{',' if decimal == '.' else '.'} ']"
    grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    if decimal == ".":
        grouped += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    digits = f"(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|inf|infinity)"


def to_plain(decimal: str) -> tuple[tuple[str, str], ...]:
    """The rewrites that take a match of `number_pattern` to what a float parser reads."""
    return (("[, ']", ""),) if decimal == "." else (("[. ']", ""), (",", "."))


_NUMBER = re.compile(f"{number_pattern('.')}|{number_pattern(',')}", re.IGNORECASE)
_REWRITES = [(re.compile(pattern), replacement) for pattern, replacement in REWRITES]
_WORDS = {word for pair in TRUTHS for word in pair if len(word) > 2}


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark.

    >>> [is_number(cell) for cell in ("1.234,5 €", "(12)", "1,2,3", "12a")]
    [True, True, False, False]
    """
    cell = cell.strip()
    if _NUMBER.fullmatch(cell):
        return True
    if len(cell) > 40 or not any(map(str.isdigit, cell)):
        return False
    for pattern, replacement in _REWRITES:
        cell = pattern.sub(replacement, cell)
    return bool(_NUMBER.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a truth, and so unlikely to be a name."""
    return cell.casefold() in _WORDS or cell in ("no", "NO") or is_number(cell)
