"""A DuckDB relation over text too large to load.

The file's head decides the dialect and the types. The query then holds every other row to those
decisions, and fails on a cell that breaks them.
"""

import atexit
import io
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plainbayes.data.files import spelling, sql
from plainbayes.data.files.columns import IF_MISSING, TypedColumn, read_numbers
from plainbayes.data.files.delimited import split
from plainbayes.data.files.layout import Layout, footnotes
from plainbayes.data.files.options import spelt
from plainbayes.data.files.raw import PADDING, RawTable, matches, quoted
from plainbayes.data.files.source import is_gzip, reading, unpacked
from plainbayes.data.files.summaries import outsized
from plainbayes.data.files.totals import PHRASE, TOTAL, WAY_OUT, labels_of_totals
from plainbayes.errors import DataError

TAIL_BYTES = 65_536


@dataclass(frozen=True)
class LargeText:
    """A large file of UTF-8 text, with the layout of its first rows."""

    path: Path
    name: str
    delimiter: str
    head: Layout


def as_utf8(path: Path, encoding: str, name: str) -> Path:
    """The file itself if it is plain UTF-8, else such a copy, which lasts until Python exits."""
    if encoding in ("utf-8", "utf-8-sig") and not is_gzip(path):
        return path
    folder = tempfile.mkdtemp(prefix="plainbayes-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = Path(folder, "table.csv")
    with (
        reading(name),
        io.TextIOWrapper(unpacked(path), encoding) as text,
        copy.open("w", encoding="utf-8") as target,
    ):
        shutil.copyfileobj(text, target, 1 << 22)
    return copy


def text_relation(
    file: LargeText, columns: dict[str, tuple[int, TypedColumn, str]], totals: str | None
) -> Any:
    """The typed columns of the rows that are data.

    `columns` gives each name its place, its type, and the pattern of any cells declared missing.
    """
    head, tail = file.head, _tail(file)
    assert head.body.lengths is not None and tail.lengths is not None
    width = max(len(head.header), len(tail.columns))
    remarks = footnotes(tail, 0, head.header)
    ragged = bool(
        (head.body.lengths != width).any() or (tail.lengths[tail.lengths > 0] != width).any()
    )
    types = ", ".join(f"c{place}: 'VARCHAR'" for place in range(width))
    # DuckDB cannot both pad short rows and split the work if a cell has a line break.
    scan = (
        f"read_csv({sql.path(file.path)}, columns = {{{types}}}, auto_detect = false, "
        f"header = false, skip = {head.body.rows[0] - 1}, delim = {sql.text(file.delimiter)}, "
        f"quote = '\"', escape = '\"', compression = 'none', hive_partitioning = false, "
        f"null_padding = {ragged}, parallel = {not ragged})"
    )
    not_data = [[""] * width, head.header, *map(tail.line, remarks)]
    # The first cell alone clears nearly every row.
    starts = [f"starts_with(c0, {sql.text(line[0])})" for line in not_data if line[0]]
    suspect = " OR ".join(["c0 IS NULL", "unicode(c0) NOT BETWEEN 33 AND 126", *starts])
    unlike = " AND ".join(f"NOT ({_equals(line)})" for line in not_data)
    query = sql.Query(scan, totals)
    query.where(f"CASE WHEN {suspect} THEN {unlike} ELSE true END")
    for place in range(len(head.header), width):
        query.where(f"{_cell(place)} = '' OR error('A row has more cells than the header.')")
    if totals != "keep":
        data = np.array([any(tail.line(i)) and i not in remarks for i in range(len(tail))])
        _exclude_totals(file, query, tail.keep(data))
    values = {}
    for name, (place, column, codes) in columns.items():
        value = _typed(name, place, column, file.delimiter)
        if codes:
            value = f"CASE WHEN NOT {sql.matches(_cell(place), codes)} THEN {value} END"
        if totals != "keep" and column.is_numeric:
            query.exclude_sum(name, value, outsized(np.fmax.reduce(column.values), column.values))
        values[name] = value
    return query.select(values)


def footnote_notes(file: LargeText) -> list[str]:
    """A note on each remark at the file's end, which `text_relation` leaves out."""
    tail = _tail(file)
    return [
        f"A row at the end is not data and was left out: {quoted(tail.line(position))}."
        for position in reversed(footnotes(tail, 0, file.head.header))
    ]


def _tail(file: LargeText) -> RawTable:
    with reading(file.name), file.path.open("rb") as stream:
        stream.seek(max(file.path.stat().st_size - TAIL_BYTES, 0))
        lines = stream.read().decode(errors="replace").splitlines(keepends=True)[1:][-100:]
    # The cut may fall inside quotes; counted from the end, they pair up.
    start = next((i for i in range(len(lines)) if "".join(lines[i:]).count('"') % 2 == 0), 0)
    return split("".join(lines[start:]).encode(), file.delimiter, f"The end of {file.name}")


def _cell(place: int) -> str:
    """A stripped, composed cell. That is slow, so cells of Latin-1 with clean ends skip it."""
    cell = f"c{place}"
    clean = f"regexp_full_match({cell}, '[!-~¡-ÿ](?:[ -ÿ]*[!-~¡-ÿ])?')"
    tidied = f"nfc_normalize(coalesce(trim({cell}, {sql.text(PADDING)}), ''))"
    return f"(CASE WHEN {clean} THEN {cell} ELSE {tidied} END)"


def _equals(line: list[str]) -> str:
    return " AND ".join(f"{_cell(place)} = {sql.text(cell)}" for place, cell in enumerate(line))


def _rewritten(cell: str, rewrites: Sequence[tuple[str, str]]) -> str:
    for pattern, replacement in rewrites:
        cell = f"regexp_replace({cell}, {sql.text(pattern)}, {sql.text(replacement)}, 'g')"
    return cell


def _typed(name: str, place: int, column: TypedColumn, delimiter: str) -> str:
    cell = _cell(place)

    def refuse(reason: str) -> str:
        before, after = sql.text(f"{name}: '"), sql.text(f"'{reason}")
        return f"error({before} || {cell} || {after})"

    missing = f"lower({cell}) IN ({', '.join(map(sql.text, spelling.MISSING))})"
    if column.truths:
        true, false = column.truths
        neither = refuse(f" is neither {true} nor {false}.")
        return (
            f"CASE WHEN lower({cell}) = {sql.text(true)} THEN true "
            f"WHEN lower({cell}) = {sql.text(false)} THEN false "
            f"WHEN {missing} THEN NULL ELSE {neither} END"
        )
    if column.named_dates:
        return f"nullif({_rewritten(cell, spelling.TO_ISO)}, '')"
    if not column.is_numeric:
        return f"nullif({cell}, '')"
    # Always DOUBLE: a cast to an integer would round a 2.5 that comes after the head.
    mark = column.decimal or ("," if delimiter == ";" else ".")
    number = _rewritten(cell, spelling.REWRITES)
    valid = sql.matches(number, spelling.number_pattern(mark))
    unit = f"regexp_extract({cell}, {sql.text(spelling.UNIT)})"
    bare = f"{cell} = '0'" if column.unit == "%" else f"{unit} = ''"
    valid += f" AND ({unit} = {sql.text(column.unit)} OR {bare})"
    branches = []
    if column.unit != "%":
        # The quick way for nearly every cell, closed to what DuckDB reads more loosely than we do.
        written = f"c{place}" if mark == "." else f"replace(c{place}, ',', '.')"
        settled = column.decimal or ("." if delimiter == "," else None)
        barred = {".": "_", ",": "_.", None: "_.,"}[settled]
        quick = " AND ".join(f"NOT contains(c{place}, '{sign}')" for sign in barred)
        branches.append(
            f"WHEN {quick} AND isfinite(try_cast({written} AS DOUBLE)) THEN {written}::DOUBLE"
        )
    branches.append(f"WHEN {missing} THEN NULL")
    way_out = spelt("decimal", "MARK")
    if column.decimal is None:
        doubt = refuse(f" could have a decimal or a thousands separator. Give {way_out}.")
        branches.append(f"WHEN {sql.matches(number, spelling.AMBIGUOUS)} THEN {doubt}")
    branches.append(f"WHEN {valid} THEN {_rewritten(number, spelling.to_plain(mark))}::DOUBLE")
    if column.decimal is None and mark == ",":
        point = sql.matches(cell, r"-?[0-9]+\.[0-9]+(?:e[+-]?[0-9]+)?")
        branches.append(f"WHEN {point} THEN {cell}::DOUBLE")
    censored = refuse(f" {spelling.CENSORED}")
    branches.append(f"WHEN {sql.matches(cell, spelling.LIMIT)} THEN {censored}")
    stray = refuse(f" is not a number like those at the top of the column. {IF_MISSING}")
    return f"CASE {' '.join(branches)} ELSE {stray} END"


def _exclude_totals(file: LargeText, query: sql.Query, tail: RawTable) -> None:
    body, totals = file.head.body, query.totals
    if len(tail) and _ends_in_total(body, query, tail):
        last = tail.line(-1)
        if totals is None:
            raise DataError(f"The last row of {file.name} ({quoted(last)}) is a total. {WAY_OUT}")
        query.where(f"NOT ({_equals(last)})")
    words = [p for p in file.head.places if not read_numbers(body.columns[p][:100]).numbers.all()]
    patterns = dict.fromkeys(sorted({file.head.places[0], *words}), TOTAL)
    # If the head has subtotals, labels such as "Kent total" or "Persons" are not data anywhere.
    if labelled := labels_of_totals(body, totals, file.name):
        patterns = dict.fromkeys(patterns, f"{TOTAL}|{PHRASE}") | dict([labelled])
    for place, pattern in patterns.items():
        query.exclude_labelled(f"c{place}", pattern)


def _ends_in_total(head: RawTable, query: sql.Query, tail: RawTable) -> bool:
    """By its label, or because a value larger than the whole head is its column's sum."""
    for place, (first, cells) in enumerate(zip(head.columns, tail.columns, strict=False)):
        if matches(cells[-1:], TOTAL)[0]:
            return True
        if matches(cells[-1:], PHRASE)[0] and not matches(first, PHRASE).any():
            return True
        for mark in ".,":
            last = read_numbers(cells[-1:]).under(mark)[0]
            near = np.nansum(np.abs(read_numbers(cells[:-1]).under(mark)))
            if np.isfinite(last) and abs(last) > near > 0:
                number = _rewritten(_cell(place), (*spelling.REWRITES, *spelling.to_plain(mark)))
                (total,) = query.aggregate(number, "sum(try_cast(x AS DOUBLE))")
                if np.isclose(total or 0, 2 * last, rtol=1e-6):
                    return True
    return False
