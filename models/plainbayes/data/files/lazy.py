"""DuckDB relations over files too large to load.

The file's head decides the dialect and the types. The query then holds every other row to those
decisions, and fails on a cell that breaks them. Names and cells enter it only through `_name`
and `_text`.
"""

import atexit
import glob
import io
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plainbayes.data.files import spelling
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
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}


@dataclass(frozen=True)
class LargeText:
    """A large file of UTF-8 text, with the layout of its first rows."""

    path: Path
    name: str
    delimiter: str
    head: Layout


def _connect() -> Any:
    import duckdb

    # DuckDB makes this folder only if it has to spill; by default it would do so in the user's.
    spill = Path(tempfile.gettempdir(), f"plainbayes-{secrets.token_hex(8)}")
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config={**offline, "temp_directory": str(spill)})
    connection.execute("SET enable_progress_bar = false")
    return connection


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def _literal_path(path: Path) -> str:
    return _text(glob.escape(str(path)))


@dataclass(frozen=True)
class ParquetColumn:
    """A column of a large Parquet file. It goes by place, since DuckDB renames some.

    `levels` are those of an ordered categorical, and `missing` the values that stand for none.
    `outsized` is a value that exceeds the sum of the file's first rows. `tick` is the unit of
    a duration, which DuckDB reads as a bare integer.
    """

    place: int
    levels: list[str]
    missing: list[Any]
    outsized: float | None
    tick: str | None


def parquet_relation(
    path: Path,
    wanted: dict[str, ParquetColumn],
    labelled: tuple[int, str] | None,
    totals: str | None,
) -> Any:
    """A bare projection, unless there are totals. `labelled` is their labels' place and pattern."""
    connection, columns = _connect(), []
    rows = f"FROM read_parquet({_literal_path(path)}, hive_partitioning = false) WHERE true"
    if labelled:
        rows += _label_filter(f"#{labelled[0] + 1}", labelled[1], totals)
    for name, column in wanted.items():
        value = f"#{column.place + 1}"
        if column.tick:
            value = f"to_microseconds(({value} * {_MICROSECONDS[column.tick]})::BIGINT)"
        for code in column.missing:
            value = f"nullif({value}, {_text(str(code))})"
        rows += _sum_filter(connection, rows, name, value, column.outsized, totals)
        columns.append(f"{value}{_as_enum(column.levels)} AS {_name(name)}")
    return connection.sql(f"SELECT {', '.join(columns)} {rows}")


def _as_enum(levels: list[str]) -> str:
    return f"::ENUM({', '.join(map(_text, levels))})" if levels else ""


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


def whole_lines(data: bytes) -> bytes:
    """A file's head up to the end of a row, which is not inside quotes if that can be helped."""
    last = end = max(data.rfind(b"\n"), data.rfind(b"\r"))
    for _ in range(50):
        if end > 0 and data.count(b'"', 0, end) % 2 == 0:
            return data[:end]
        end = data.rfind(b"\n", 0, max(end, 0))
    return data[:last]


def text_relation(
    file: LargeText,
    columns: dict[str, tuple[int, TypedColumn]],
    codes: dict[int, str],
    totals: str | None,
) -> Any:
    """The typed columns of the rows that are data.

    `columns` maps names to places and types, and `codes` places to the patterns of missing cells.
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
        f"read_csv({_literal_path(file.path)}, columns = {{{types}}}, auto_detect = false, "
        f"header = false, skip = {head.body.rows[0] - 1}, delim = {_text(file.delimiter)}, "
        f"quote = '\"', escape = '\"', compression = 'none', hive_partitioning = false, "
        f"null_padding = {ragged}, parallel = {not ragged})"
    )
    not_data = [[""] * width, head.header, *map(tail.line, remarks)]
    # The first cell alone clears nearly every row.
    starts = [f"starts_with(c0, {_text(line[0])})" for line in not_data if line[0]]
    suspect = " OR ".join(["c0 IS NULL", "unicode(c0) NOT BETWEEN 33 AND 126", *starts])
    unlike = " AND ".join(f"NOT ({_equals(line)})" for line in not_data)
    rows = f"FROM {scan} WHERE CASE WHEN {suspect} THEN {unlike} ELSE true END"
    for place in range(len(head.header), width):
        rows += f" AND ({_cell(place)} = '' OR error('A row has more cells than the header.'))"
    connection = _connect()
    if totals != "keep":
        data = np.array([any(tail.line(i)) and i not in remarks for i in range(len(tail))])
        rows += _total_filter(file, connection, rows, tail.keep(data), totals)
    typed = []
    for name, (place, column) in columns.items():
        value = _typed(name, place, column, file.delimiter)
        if codes[place]:
            value = f"CASE WHEN NOT {_matches(_cell(place), codes[place])} THEN {value} END"
        if totals != "keep" and column.is_numeric:
            largest = outsized(np.fmax.reduce(column.values), column.values)
            rows += _sum_filter(connection, rows, name, value, largest, totals)
        typed.append(f"{value} AS {_name(name)}")
    return connection.sql(f"SELECT {', '.join(typed)} {rows}")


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
    tidied = f"nfc_normalize(coalesce(trim({cell}, {_text(PADDING)}), ''))"
    return f"(CASE WHEN {clean} THEN {cell} ELSE {tidied} END)"


def _equals(line: list[str]) -> str:
    return " AND ".join(f"{_cell(place)} = {_text(cell)}" for place, cell in enumerate(line))


def _matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {_text(pattern)}, 'i')"


def _rewritten(cell: str, rewrites: Sequence[tuple[str, str]]) -> str:
    for pattern, replacement in rewrites:
        cell = f"regexp_replace({cell}, {_text(pattern)}, {_text(replacement)}, 'g')"
    return cell


def _typed(name: str, place: int, column: TypedColumn, delimiter: str) -> str:
    cell = _cell(place)

    def refuse(reason: str) -> str:
        return f"error({_text(name + ': ')} || chr(39) || {cell} || chr(39) || {_text(reason)})"

    missing = f"lower({cell}) IN ({', '.join(map(_text, spelling.MISSING))})"
    if column.truths:
        true, false = column.truths
        neither = refuse(f" is neither {true} nor {false}.")
        return (
            f"CASE WHEN lower({cell}) = {_text(true)} THEN true "
            f"WHEN lower({cell}) = {_text(false)} THEN false "
            f"WHEN {missing} THEN NULL ELSE {neither} END"
        )
    if column.named_dates:
        return f"nullif({_rewritten(cell, spelling.TO_ISO)}, '')"
    if not column.is_numeric:
        return f"nullif({cell}, '')"
    # Always DOUBLE: a cast to an integer would round a 2.5 that comes after the head.
    mark = column.decimal or ("," if delimiter == ";" else ".")
    number = _rewritten(cell, spelling.REWRITES)
    valid = _matches(number, spelling.number_pattern(mark))
    unit = f"regexp_extract({cell}, {_text(spelling.UNIT)})"
    valid += f" AND ({unit} = {_text(column.unit)} OR " + (
        f"{cell} = '0')" if column.unit == "%" else f"{unit} = '')"
    )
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
        branches.append(f"WHEN {_matches(number, spelling.AMBIGUOUS)} THEN {doubt}")
    branches.append(f"WHEN {valid} THEN {_rewritten(number, spelling.to_plain(mark))}::DOUBLE")
    if column.decimal is None and mark == ",":
        point = _matches(cell, r"-?[0-9]+\.[0-9]+(?:e[+-]?[0-9]+)?")
        branches.append(f"WHEN {point} THEN {cell}::DOUBLE")
    branches.append(f"WHEN {_matches(cell, spelling.LIMIT)} THEN {refuse(' ' + spelling.CENSORED)}")
    stray = refuse(f" is not a number like those at the top of the column. {IF_MISSING}")
    return f"CASE {' '.join(branches)} ELSE {stray} END"


def _total_filter(
    file: LargeText, connection: Any, rows: str, tail: RawTable, totals: str | None
) -> str:
    """A condition that drops the totals, or fails on one: their sums are not checked here."""
    body, condition = file.head.body, ""
    if len(tail) and _ends_in_total(file, connection, rows, tail):
        last = tail.line(-1)
        if totals is None:
            raise DataError(f"The last row of {file.name} ({quoted(last)}) is a total. {WAY_OUT}")
        condition = f" AND NOT ({_equals(last)})"
    words = [p for p in file.head.places if not read_numbers(body.columns[p][:100]).numbers.all()]
    patterns = dict.fromkeys(sorted({file.head.places[0], *words}), TOTAL)
    # If the head has subtotals, labels such as "Kent total" or "Persons" are not data anywhere.
    if labelled := labels_of_totals(body, totals, file.name):
        patterns = dict.fromkeys(patterns, f"{TOTAL}|{PHRASE}") | dict([labelled])
    for place, pattern in patterns.items():
        condition += _label_filter(f"c{place}", pattern, totals)
    return condition


def _label_filter(cell: str, pattern: str, totals: str | None) -> str:
    action = "false" if totals else f"error({_text(f'A row is labelled as a total. {WAY_OUT}')})"
    total = _matches(f"coalesce({cell}, '')", f" *(?:{pattern}) *")
    return f" AND CASE WHEN {total} THEN {action} ELSE true END"


def _sum_filter(
    connection: Any, rows: str, name: str, value: str, largest: float | None, totals: str | None
) -> str:
    """A condition that drops the row with the `largest` value, if that is the sum of the rest."""
    if largest is None:
        return ""
    same = f"{_text(repr(float(largest)))}::DOUBLE"
    statistics = f"sum(x), count(*) FILTER (x <> 0), count(*) FILTER (x = {same})"
    query = f"SELECT {statistics} FROM (SELECT {value} AS x {rows})"
    total, parts, twins = connection.sql(query).fetchall()[0]
    if parts <= 6 or twins != 1 or not np.isclose(float(total), 2 * largest, rtol=1e-6):
        return ""
    if totals is None:
        raise DataError(
            f"The row where {name} is {largest:.15g} equals the sum of the other rows. {WAY_OUT}"
        )
    return f" AND ({value}) IS DISTINCT FROM {same}"


def _ends_in_total(file: LargeText, connection: Any, rows: str, tail: RawTable) -> bool:
    """By its label, or because a value larger than the whole head is its column's sum."""
    for place, (first, cells) in enumerate(zip(file.head.body.columns, tail.columns, strict=False)):
        if matches(cells[-1:], TOTAL)[0]:
            return True
        if matches(cells[-1:], PHRASE)[0] and not matches(first, PHRASE).any():
            return True
        for mark in ".,":
            last = read_numbers(cells[-1:]).under(mark)[0]
            near = np.nansum(np.abs(read_numbers(cells[:-1]).under(mark)))
            if np.isfinite(last) and abs(last) > near > 0:
                number = _rewritten(_cell(place), (*spelling.REWRITES, *spelling.to_plain(mark)))
                query = f"SELECT sum(try_cast({number} AS DOUBLE)) {rows}"
                if np.isclose(connection.sql(query).fetchall()[0][0] or 0, 2 * last, rtol=1e-6):
                    return True
    return False
