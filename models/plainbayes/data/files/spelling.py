"""How people spell numbers, truths and gaps.

The patterns keep to the syntax that Python, Arrow and DuckDB share, so that a file means the
same whichever of them reads it.
"""

import re
from collections.abc import Iterable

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
# As in ages of 20-, 40- and 60+. Among other numbers, 20- is an accountant's −20.
BAND = r"[0-9]+[-–]"
# One mark before three digits: either a decimal or a thousands separator.
AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}(?:e-2)?"
# Known only to lie beyond some value, as a laboratory or a capped scale reports it.
LIMIT = (
    r"(?:[<>≤≥＜＞]|(?:below|above|under|over|less than|more than) ) ?[^<>]+|"
    r"[0-9.,]+ ?(?:\+|or more|or less)|n\.?d\.?|not detected|bdl|blq|bql|l?lo[dq]|trace"
)
# The marks of such a value: less than, at most, more than, and at least.
MARKS = (
    r"^(?:[<＜]|below |under |less than )",
    r"^(?:<=|≤)|or less$",
    r"^(?:[>＞]|above |over |more than )",
    r"^(?:>=|≥)|[0-9] ?\+$|or more$",
)
ANY_MARK = (
    r"(?i)^(?:[<>]=?|[≤≥＜＞]|(?:below|above|under|over|less than|more than) ) *|"
    r" *(?:\+|or more|or less)$"
)
CENSORED = (
    "is a limit, not a measurement. Only the outcome can be censored, and its limit must be a "
    "number, as in <0.5. Keep such rows in, or the answer is biased. For log(y), fit y with "
    "pb.lognormal. In a file of over 100 MB, give the limit alone, and its side with censored=."
)

_MONTHS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_DAY, _YEAR = "([0-9]{1,2})(?:st|nd|rd|th)?", r"\.?,?[-/ ]([0-9]{4})"
NAMED_DATE = f"(?:{_DAY}[-/ ](?:{'|'.join(_MONTHS)})|(?:{'|'.join(_MONTHS)})\\.? {_DAY}){_YEAR}"
# Applied in order, these take 5 Jan 2023 and January 5, 2023 to 2023-01-05.
TO_ISO = (
    *(
        (f"(?i)^{order}{_YEAR}$", rf"\2-{number:02}-\1")
        for number, month in enumerate(_MONTHS, start=1)
        for order in (f"{_DAY}[-/ ]{month}", rf"{month}\.? {_DAY}")
    ),
    ("^([0-9]{4}-[0-9]{2}-)([0-9])$", r"\10\2"),
)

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


def is_limit(cell: str) -> bool:
    """Whether a cell gives a limit in place of a measurement.

    >>> [is_limit(cell) for cell in ("<0.5", "> 100 mg", "3+", "ND", "12a")]
    [True, True, True, True, False]
    """
    return bool(re.fullmatch(LIMIT, cell.strip(), re.IGNORECASE))


def literal(text: str) -> str:
    """A pattern for just this text. `re.escape` writes escapes that Arrow and DuckDB refuse."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def code_pattern(codes: Iterable[str], decimal: str) -> str:
    """Cells that are one of the codes. The code 999 is also written 999.0.

    >>> code_pattern(["999", "?"], ".")
    '999(?:[.]0+)?|\\\\?'
    """
    patterns = []
    for code in codes:
        number = re.fullmatch(r"(-?[0-9]+)(?:\.([0-9]*?)0*)?", code)
        if number is None:
            patterns.append(literal(code))
        elif number[2]:
            patterns.append(f"{number[1]}[.{decimal}]{number[2]}0*")
        else:
            patterns.append(f"{number[1]}(?:[{decimal}]0+)?")
    return "|".join(patterns)


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a truth, and so unlikely to be a name."""
    return cell.casefold() in _WORDS or cell in ("no", "NO") or is_number(cell)
