"""Split delimited text into cells."""

import csv
import io
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plainbayes.data.files.options import spelt
from plainbayes.data.files.raw import RawTable, raw_table, stripped
from plainbayes.data.files.spelling import is_number
from plainbayes.errors import DataError

SAMPLE_BYTES = 100_000
NO_DELIMITER = "\x1f"  # for a single column, in which a comma belongs to the number
_END = "\x1e"
_MARKUP = re.compile(r'\s*(<(!doctype|html|\?xml|table)|\[?\s*\{\s*"|%PDF)', re.IGNORECASE)
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(\r\n|\r|\n)', re.IGNORECASE)


def find_delimiter(data: bytes) -> str:
    r"""The mark that splits the most lines alike, one of them into names alone.

    `csv.Sniffer` is no use here: titles defeat it, and it takes decimal commas for delimiters.

    >>> find_delimiter(b"Weights, in kg\nname;weight\nA;1,5\nB;2,5\n")
    ';'
    """
    sample = _sample(data)
    if declared := _DECLARED.match(sample):
        return declared[1]
    scores: dict[str, tuple[int, bool]] = {}
    for mark in "\t;|, ":
        lines = [line for line in islice(_reader(sample, mark), 200) if "".join(line).strip()]
        split = [line for line in lines if len(line) > 1]
        if len(split) < min(2, len(lines)) or not split:
            continue
        width, count = Counter(map(len, split)).most_common(1)[0]
        if mark == " ":
            numbers = len(lines) > 1 and any(map(is_number, lines[-1]))
            if scores or count < len(lines) or not numbers:
                continue
        if all(is_number(mark.join(line)) for line in split[1:]) and len(lines[0]) == 1:
            continue
        named = any(len(line) == width and not any(map(is_number, line)) for line in split)
        scores[mark] = (count * (2 if named else 1), named)
    return max(scores, key=scores.__getitem__, default=NO_DELIMITER)


def split(data: bytes, delimiter: str, name: str) -> RawTable:
    """Every line of UTF-8 text as a row of cells."""
    if _MARKUP.match(_sample(data)):
        raise DataError(f"{name} holds HTML, XML, JSON or PDF. Save the table as CSV or .xlsx.")
    data = data.removesuffix(b"\x1a")
    try:
        regular = _split_regular(data, delimiter) if len(data) > SAMPLE_BYTES else None
        return regular or raw_table(_split_any(data.decode(), delimiter, name))
    except csv.Error as error:
        raise DataError(
            f"{name} cannot be split into cells ({error}). Look for a quote mark that is never "
            f"closed, or name the delimiter: {spelt('delimiter', 'MARK')}."
        ) from None


def whole_lines(data: bytes) -> bytes:
    """A file's head up to the end of a row, which is not inside quotes if that can be helped."""
    last = end = max(data.rfind(b"\n"), data.rfind(b"\r"))
    for _ in range(50):
        if end > 0 and data.count(b'"', 0, end) % 2 == 0:
            return data[:end]
        end = data.rfind(b"\n", 0, max(end, 0))
    return data[:last]


def _sample(data: bytes) -> str:
    return data[:SAMPLE_BYTES].decode(errors="ignore")


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    stream = io.StringIO(text, newline="")
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _split_any(text: str, delimiter: str, name: str) -> list[list[str]]:
    reader = _reader(f"{text}\n{_END}", delimiter)
    lines = list(reader)
    if lines[-1] != [_END]:
        raise DataError(f"{name}, row {len(lines)}: a quote mark is never closed. Remove it.")
    if reader.line_num > len(lines):
        # Two stray quote marks would swallow the rows between them.
        row = 0
        try:
            for _ in _reader(text, delimiter, strict=True):
                row += 1
        except csv.Error:
            raise DataError(
                f"{name}, row {row + 1}: a quote mark has no pair. Remove it."
            ) from None
    return lines[:-1]


def _split_regular(data: bytes, delimiter: str) -> RawTable | None:
    """The same cells many times faster, if each line is one row and all are equally long."""
    from pyarrow import csv as arrow_csv

    if delimiter == " " or not delimiter.isascii():
        return None
    names = [str(place) for place in range(len(next(_reader(_sample(data), delimiter))) or 1)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n")) + 1
    if len(table) != lines:
        return None
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = list(pool.map(lambda column: stripped(column).combine_chunks(), table.columns))
    # Arrow takes a quote mark after a space for part of the cell.
    if any(pc.any(pc.starts_with(column, '"')).as_py() for column in columns):
        return None
    return RawTable(columns, np.arange(1, len(table) + 1), np.full(len(table), len(names)))
