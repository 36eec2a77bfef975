"""Cells as the spreadsheet shows them, before any has been given a meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type ArrowArray = Any

PADDING = " \t\r\n\0\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"


@dataclass(frozen=True)
class RawTable:
    """Columns of stripped text, with each row's number.

    `lengths` counts the fields of each line of a text file. `stored` marks, by row and column,
    the cells that a workbook holds as numbers: no decimal mark is in doubt there.
    """

    columns: list[ArrowArray]
    rows: np.ndarray
    lengths: np.ndarray | None = None
    stored: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def line(self, position: int) -> list[str]:
        """The cells of one row."""
        return [column[int(position)].as_py() for column in self.columns]

    def head(self, count: int) -> list[list[str]]:
        """The cells of the first rows."""
        columns = (column[:count].to_pylist() for column in self.columns)
        return [list(line) for line in zip(*columns, strict=True)]

    def keep(self, wanted: np.ndarray) -> "RawTable":
        """The rows marked true. One unbroken run of them costs no copy."""
        places = np.flatnonzero(wanted)
        if len(places) and places[-1] - places[0] + 1 == len(places):
            columns = [column.slice(places[0], len(places)) for column in self.columns]
        else:
            columns = [column.take(places) for column in self.columns]
        lengths, stored = (None if x is None else x[places] for x in (self.lengths, self.stored))
        return RawTable(columns, self.rows[places], lengths, stored)


def stripped(cells: ArrowArray) -> ArrowArray:
    """Cells without the spaces, visible or not, around them."""
    return pc.utf8_trim(cells, PADDING)


def raw_table(lines: Sequence[Sequence[str]]) -> RawTable:
    """From rows of any lengths."""
    columns = [stripped(pa.array(c, pa.string())) for c in zip_longest(*lines, fillvalue="")]
    return RawTable(columns, np.arange(1, len(lines) + 1), np.array([len(line) for line in lines]))


def is_text(kind: Any) -> bool:
    """Whether an Arrow type is text, or categories of it."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def flags(truths: ArrowArray) -> np.ndarray:
    """Arrow's booleans as NumPy's, with null as false."""
    return np.array(truths.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def matches(cells: ArrowArray, pattern: str) -> np.ndarray:
    """Which cells match a regular expression from end to end, in any letter case."""
    return flags(pc.match_substring_regex(cells, f"(?i)^(?:{pattern})$"))


def quoted(line: Sequence[object]) -> str:
    """A row as a message shows it.

    >>> quoted(["Total", "", "12"])
    "'Total, 12'"
    """
    text = ", ".join(str(cell) for cell in line if cell not in ("", None))
    return repr(text if len(text) <= 60 else text[:57] + "...")
