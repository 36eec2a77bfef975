"""The options that settle what a file leaves open, and how messages spell them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from plainbayes.errors import DataError

type Codes = str | float | Iterable[str | float]


@dataclass(frozen=True)
class Options:
    """What the user said about a file. None leaves the matter to the file itself."""

    sheet: str | int | None = None
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    totals: str | None = None
    na_values: Codes | Mapping[str, Codes] | None = None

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
        codes = self.na_values
        if isinstance(codes, Mapping):
            object.__setattr__(self, "na_values", {key: _texts(codes[key]) for key in codes})
        elif codes is not None:
            object.__setattr__(self, "na_values", _texts(codes))

    def missing_codes(self, column: str) -> tuple[str, ...]:
        """The cells that `na_values` declares missing in a column."""
        codes = self.na_values
        return _texts(codes.get(column, ()) if isinstance(codes, Mapping) else codes or ())


def declared_note(column: str, coded: Any) -> list[str]:
    """A note on the cells, an Arrow array, that `na_values` made missing."""
    if not len(coded):
        return []
    codes = ", ".join(map(str, coded.unique().to_pylist()[:5]))
    return [f"Cells of {column} were read as missing, as declared ({codes}): {len(coded):,}."]


def _texts(codes: Codes) -> tuple[str, ...]:
    if isinstance(codes, str) or not isinstance(codes, Iterable):
        codes = [codes]
    return tuple(str(code).strip() for code in codes)


def spelt(option: str, value: str) -> str:
    """An option as it is typed in both interfaces. Capitals stand for a value to fill in.

    >>> spelt("decimal", ",")
    '`decimal=","` in Python, `--decimal ,` on the command line'
    """
    bare = value.isdigit() or (value.isupper() and value != "NA")
    python = value if bare else f'"{value}"'
    flag = option.replace("_", "-")
    return f"`{option}={python}` in Python, `--{flag} {value}` on the command line"
