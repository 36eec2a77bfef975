"""Find the table among titles, units, empty rows and footnotes."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from plainbayes.data.files.options import spelt
from plainbayes.data.files.raw import RawTable, flags, quoted
from plainbayes.data.files.spelling import MISSING, UNIT, is_limit, is_number, is_value
from plainbayes.errors import DataError

HEAD_ROWS = 120
_YEAR = re.compile(r"(19|20)\d\d([-–/]\d{2,4})?")
_REMARK = re.compile(
    r"#+ |```|sep=|[*†‡©]+ ?\w+ \w|[^:]{1,30}:$|"
    r"(sources?|notes?|quelle|fuente|fonte|bron|nota|hinweis|anmerkung|remarque|exported) ?:",
    re.IGNORECASE,
)
_UNITS = re.compile(
    rf"[(\[][^0-9].*[)\]]|{UNIT}|[kmµμnc]?[glms]|[µμm]?(g|mol)/[dm]?l|km/h|m/s|°[cf]|mmhg|lbs?|"
    r"h|min|sec|(year|month|day|hour|minute|second|mile|count|unit)s?|number|percent|per .*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """Where a file's table lies: its columns' names and places, its rows, and what was left."""

    names: list[str]
    places: list[int]
    header: list[str]
    body: RawTable
    notes: list[str]


def find_table(raw: RawTable, header_row: int | None, name: str) -> Layout:
    """Separate the header and the data from the rest."""
    filled = _filled(raw)
    counts = filled.sum(axis=0)
    if not counts.any():
        raise DataError(f"{name} is empty.")
    if header_row is None:
        first = int(np.argmax(counts > 0))
        top = first + _find_header(raw.keep(np.arange(len(raw)) >= first), name)
    elif header_row > len(raw) or not counts[header_row - 1]:
        raise DataError(f"{name}, row {header_row} is empty, so it cannot be the header.")
    else:
        top = header_row - 1
    header = raw.line(top)
    below = np.arange(len(raw)) > top
    aside = (~below | _repeats(raw, header)) & (counts > 0)
    aside[top] = False
    aside[footnotes(raw, top + 1, header)] = True
    wanted = below & (counts > 0) & ~aside
    names, joined = header, []
    if two := _two_row_header(raw, top, wanted):
        other, both = two
        rows = f"Rows {min(top, other) + 1} and {max(top, other) + 1}"
        if header_row is None:
            names, aside[other], wanted[other] = both, False, False
            joined = [f"{rows} were joined into the column names: {quoted(both)}."]
        elif other > top:
            joined = [f"{rows} both look like column names. To join them, name no header row."]
    if wanted.sum() > 1:
        first, second = np.flatnonzero(wanted)[:2]
        if _is_units(raw.line(first), raw.line(second)):
            aside[first], wanted[first] = True, False
    if not wanted.any():
        raise DataError(f"{name} has no rows of data under {quoted(header)}.")

    notes = _left_out(raw, np.flatnonzero(aside)) + joined
    places = [place for place, cell in enumerate(names) if cell or (filled[place] & wanted).any()]
    body = raw.keep(wanted)
    if raw.lengths is not None:
        notes += _check_lengths(body, int(raw.lengths[top]), places[-1] + 1, name)
    gaps = raw.rows[(counts == 0) & (raw.rows > body.rows[0]) & (raw.rows < body.rows[-1])]
    if len(gaps):  # each may be a record whose values are all missing
        notes.append(f"Empty rows were passed over: {len(gaps):,}, first row {gaps[0]}.")
    names = [" ".join(names[place].split()) or f"column_{place + 1}" for place in places]
    return Layout(names, places, header, body, notes)


def footnotes(raw: RawTable, start: int, header: list[str]) -> list[int]:
    """The positions of the remarks that end the table, from `start` on."""
    width, found = sum(map(bool, header)), []
    for position in range(len(raw) - 1, max(start, len(raw) - HEAD_ROWS), -1):
        line = raw.line(position)
        cells = [cell for cell in line if cell]
        if not cells:
            continue
        marked = _REMARK.match(cells[0]) and not (len(cells) > 1 and cells[0].endswith(":"))
        words = len(cells[0].split())
        apart = not any(raw.line(position - 1))
        data = raw.line(min(start + 1, position - 1))
        unlike_data = len(cells) < max(width, 2) or not is_value(cells[-1])
        remark = marked and (apart or ":" in cells[0] or unlike_data)
        if remark or _is_split_sentence(line, data, apart):
            found.append(position)
        elif len(cells) == 1 and not is_value(cells[0]) and cells[0].casefold() not in MISSING:
            # A lone label is a row with missing values; a sentence is a remark.
            under_number = is_number(data[line.index(cells[0])])
            prose = words > (2 if under_number else 6) or (apart and (words > 1 or width > 1))
            if not prose or (width == 1 and not any(map(is_value, raw.line(start)))):
                break
            found.append(position)
        else:
            break
    return found


def _is_split_sentence(line: list[str], data: list[str], apart: bool) -> bool:
    """Whether a line is prose that its commas cut into cells, and so has words under numbers."""
    under_numbers = [cell for cell, above in zip(line, data, strict=True) if is_number(above)]
    if any(is_value(cell) or is_limit(cell) for cell in under_numbers):
        return False
    if all(cell.casefold() in MISSING for cell in under_numbers):
        return False
    text = " ".join(line).strip()
    if apart:
        return len(text.split()) > 2
    # With a cell for each column it may be a record, such as a long name and "not reported".
    shorter = sum(map(bool, line)) < sum(map(bool, data))
    return len(text.split()) > 4 and (shorter or text.endswith("."))


def _two_row_header(raw: RawTable, top: int, data: np.ndarray) -> tuple[int, list[str]] | None:
    """The position of a second row of names next to `top`, and the names that the two make."""
    header = raw.line(top)
    first = [raw.line(position) for position in np.flatnonzero(data)[:HEAD_ROWS]]
    if len(first) > 1 and data[top + 1] and _completes(header, first[0], first[1:]):
        other, names = top + 1, _joined(header, first[0])
    elif top and _has_twins(header):
        # A name that needs no help from the row above stays as it is.
        both = zip(header, _joined(raw.line(top - 1), header), strict=True)
        other = top - 1
        names = [short if short and header.count(short) == 1 else full for short, full in both]
    else:
        return None
    return None if _has_twins(names) else (other, names)


def _completes(header: list[str], line: list[str], rest: list[list[str]]) -> bool:
    """Whether the line under a header holds the rest of its names, such as years."""
    columns = {p: cells for p, cells in enumerate(zip(*rest, strict=True)) if any(cells)}
    if not columns:
        return False
    # A merged name leaves blanks to its right, or is repeated.
    shared = [p for p in columns if any(header[:p]) and header[p] in ("", header[p - 1])]
    stub = min(columns)
    no_label = line[stub] in ("", header[stub]) and bool(columns[stub][0])
    numeric = [p for p in columns if p != stub and any(map(is_number, columns[p]))]
    years = bool(numeric) and all(
        _YEAR.fullmatch(line[p]) and not all(_YEAR.fullmatch(cell) for cell in columns[p] if cell)
        for p in numeric
    )
    if shared:
        return all(line[p] for p in shared) and (no_label or (years and len(numeric) > 1))
    return no_label and years and len(numeric) > 1


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """Each lower name after the upper one that spans it.

    >>> _joined(["region", "deaths", "", "people", ""], ["", "2019", "2020", "2019", "2020"])
    ['region', 'deaths 2019', 'deaths 2020', 'people 2019', 'people 2020']
    """
    names, span = [], ""
    for above, below in zip(upper, lower, strict=True):
        span = above or span
        names.append(f"{span} {below}".strip() if below not in ("", above) else above)
    return names


def _has_twins(names: list[str]) -> bool:
    return len(set(filter(None, names))) < sum(map(bool, names))


def _filled(raw: RawTable) -> np.ndarray:
    filled = [pc.binary_length(column).to_numpy() > 0 for column in raw.columns]
    return np.array(filled, dtype=bool).reshape(len(raw.columns), len(raw))


def _find_header(raw: RawTable, name: str) -> int:
    """The fullest row above the first values; of equals, the first that no gap cuts off."""
    lines = raw.head(HEAD_ROWS)
    rows = [i for i, line in enumerate(lines) if any(line) and not _is_remark(line)] or [0]
    filled = np.array([[bool(cell) for cell in line] for line in lines])
    values = np.array([[is_value(cell) for cell in line] for line in lines])
    later = rows[len(rows) // 2 :]
    used = 2 * filled[later].sum(axis=0) >= len(later)
    numeric = 2 * values[later].sum(axis=0) > filled[later].sum(axis=0)
    cover = (filled & used).sum(axis=1)
    wide = [i for i in rows if 2 * cover[i] > used.sum()] or rows
    data = next((i for i in wide if (values[i] & numeric).any()), None)
    if data is None:
        return wide[0]
    above = [i for i in rows if i < data]
    after_gap = [i for i in wide if data < i < 12 and not filled[i - 1].any() and i != wide[-1]]
    if not above and after_gap and not values[after_gap[0]].any():
        return after_gap[0]  # under details such as "Year, 2020"
    if not above or (2 * cover[above].max() < used.sum() and _are_names(lines[data], numeric)):
        if _are_names(lines[data], numeric):
            return data
        row = str(raw.rows[data])
        raise DataError(
            f"{name}, row {row}: {quoted(lines[data])} looks like data, and no column names are "
            f"above it. Add a row of names or, if these are the names, give "
            f"{spelt('header_row', row)}."
        )
    # A row with no values but a label is data whose values are missing.
    named = [i for i in above if not _only_gaps(lines[i], numeric)] or above
    best = [i for i in named if cover[i] == cover[named].max()]
    while len(best) > 1 and (
        not filled[best[0] : best[1]].any(axis=1).all()
        or (used.sum() == 1 and _is_title(lines[best[0]], lines[best[1]]))
    ):
        best.pop(0)
    return best[0]


def _is_remark(line: list[str]) -> bool:
    cells = [cell for cell in line if cell]
    if cells[0].startswith("#") and len(cells) > 1 and len(cells) == len(line):
        return ":" in cells[0]  # "# of cases" is a name
    return bool(_REMARK.match(cells[0])) and len(cells) <= 2


def _is_title(line: list[str], next_line: list[str]) -> bool:
    name = "".join(next_line)
    return " " in "".join(line) and name.isidentifier() and not _UNITS.fullmatch(name)


def _only_gaps(line: list[str], numeric: np.ndarray) -> bool:
    return all(line[place].casefold() in MISSING for place in np.flatnonzero(numeric))


def _are_names(line: list[str], numeric: np.ndarray) -> bool:
    """Whether a row with numbers in it can be a header, as in `region, 2019, 2020`."""
    cells = [line[place] for place in np.flatnonzero(numeric)]
    if any(not is_value(cell) and cell.casefold() not in MISSING for cell in cells):
        return True
    return len(cells) > 1 and all(_YEAR.fullmatch(cell) for cell in cells)


def _is_units(line: list[str], next_line: list[str]) -> bool:
    said = [(a, b) for a, b in zip(line, next_line, strict=True) if a.casefold() not in MISSING]
    if not said:
        return "-" in line and "" in line
    return all(_UNITS.fullmatch(cell) for cell, _ in said) and any(is_number(b) for _, b in said)


def _repeats(raw: RawTable, header: list[str]) -> np.ndarray:
    """The rows that repeat the header, as where two files were joined."""
    same = np.full(len(raw), sum(map(bool, header)) > 1)
    for column, cell in zip(raw.columns, header, strict=True):
        if same.sum() > 1:
            same &= flags(pc.equal(column, cell))
    return same


def _left_out(raw: RawTable, positions: np.ndarray) -> list[str]:
    notes = [
        f"Row {raw.rows[position]} is not data and was left out: {quoted(raw.line(position))}."
        for position in positions[:8]
    ]
    more = len(positions) - len(notes)
    return [*notes, f"So were {more:,} more rows of text."] if more else notes


def _check_lengths(body: RawTable, fields: int, width: int, name: str) -> list[str]:
    """Refuse cells past the header's end: a stray delimiter has shifted that row."""
    assert body.lengths is not None
    if width > fields:
        position = int(np.argmax(_filled(body)[fields:].any(axis=0)))
        raise DataError(
            f"{name}, row {body.rows[position]}: {quoted(body.line(position))} has "
            f"{body.lengths[position]} cells, but the header has {fields}. Put quotes around "
            f"cells that hold the delimiter, name every column, or say which row has the names: "
            f"{spelt('header_row', 'N')}."
        )
    short = body.rows[body.lengths < width]
    if not len(short):
        return []
    return [
        f"Rows with fewer cells than the header were read as ending in blanks: {len(short):,}, "
        f"first row {short[0]}."
    ]
