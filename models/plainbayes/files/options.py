"""The options that settle what a file leaves open, and how messages spell them."""

from dataclasses import dataclass

from plainbayes.errors import DataError


@dataclass(frozen=True)
class Options:
    """What the user said about a file. None leaves the matter to the file itself."""

    sheet: str | int | None = None
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    totals: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if self.totals not in (None, "keep", "drop"):
            raise DataError(f'totals must be "keep" or "drop", not {self.totals!r}.')
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        mark = self.delimiter
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise DataError(f'delimiter must be one character, such as ";", or "tab": {mark!r}.')
        row = self.header_row
        if row is not None and (not isinstance(row, int) or row < 1):
            raise DataError(f"header_row is a row number, counted from 1, not {row!r}.")


def spelt(option: str, value: str) -> str:
    """An option as it is typed in both interfaces. Capitals stand for a value to fill in.

    >>> spelt("decimal", ",")
    '`decimal=","` in Python, `--decimal ,` on the command line'
    """
    python = value if value.isupper() or value.isdigit() else f'"{value}"'
    flag = option.replace("_", "-")
    return f"`{option}={python}` in Python, `--{flag} {value}` on the command line"
