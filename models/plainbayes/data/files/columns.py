"""Give a column of text its type: numbers, truths or labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plainbayes.data.files import spelling
from plainbayes.data.files.options import spelt
from plainbayes.data.files.raw import ArrowArray, RawTable, flags, matches
from plainbayes.errors import CensoredCellError, DataError

SAMPLE_ROWS = 1000
IF_MISSING = (
    f"Correct it or, if it means that nothing was recorded, give {spelt('na_values', 'CODE')}."
)
_FULL_WIDTH = tuple(zip("０１２３４５６７８９．，－％", "0123456789.,-%", strict=True))


@dataclass(frozen=True)
class TypedColumn:
    """A typed column, with the choices behind it, so that the rest of a file can follow them."""

    values: Any
    decimal: str | None = None
    unit: str = ""
    truths: tuple[str, str] | None = None
    notes: tuple[str, ...] = ()
    named_dates: bool = False

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.values, np.ndarray) and self.truths is None


@dataclass(frozen=True)
class Readings:
    """Each cell's value under a decimal point and under a decimal comma; NaN if it has none."""

    point: np.ndarray
    comma: np.ndarray

    def under(self, decimal: str) -> np.ndarray:
        return self.point if decimal == "." else self.comma

    @property
    def numbers(self) -> np.ndarray:
        return ~np.isnan(self.point) | ~np.isnan(self.comma)

    @property
    def ambiguous(self) -> np.ndarray:
        return (self.point < self.comma) | (self.point > self.comma)

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell cannot do without."""
        pairs = ((".", self.point, self.comma), (",", self.comma, self.point))
        return {mark for mark, read, other in pairs if (~np.isnan(read) & np.isnan(other)).any()}


def as_labels(cells: ArrowArray, name: str, *notes: str) -> TypedColumn:
    """Text as written, with blanks missing. NA may be Namibia, so it stays, with a note."""
    if doubtful := pc.sum(pc.equal(cells, "NA")).as_py():
        notes += (
            f"{name} has 'NA' among its labels (cells: {doubtful:,}), and it counts as one more "
            f"label. If it means missing, as R writes it, give {spelt('na_values', 'NA')}.",
        )
    labels = pc.if_else(pc.equal(cells, ""), pa.scalar(None, cells.type), cells)
    return TypedColumn(labels.to_pandas().array, notes=notes)


def keeps_categories(cells: ArrowArray, column: TypedColumn) -> bool:
    """Whether typing left each category as it was written. Versions 1.1 and 1.10 are one number."""
    if not column.is_numeric:
        return column.truths is not None
    distinct = pc.unique(cells.filter(~np.isnan(column.values)))
    padded = matches(distinct, r".*\.[0-9]+0").any() and matches(distinct, r".*\.[0-9]").any()
    return len(distinct) == pd.Series(column.values).nunique() and not padded


def type_column(
    body: RawTable,
    place: int,
    name: str,
    decimal: str | None,
    delimiter: str | None,
    counts: bool = False,
) -> TypedColumn:
    """Type one column. The delimiter, None for a workbook, hints at the writer's decimal mark.

    `counts` says that the values must be whole, so that 1,200 cannot be 1.2.
    """
    cells = body.columns[place]
    plain = plain_numbers(cells)
    if plain is not None:
        if plain.dtype.kind == "i":
            return TypedColumn(plain, decimal)
        if decimal == "." or (decimal is None and _readings(body, place, 100).marks == {"."}):
            return TypedColumn(_narrowed(plain), ".")

    encoded = cells.dictionary_encode()
    distinct, codes = encoded.dictionary, encoded.indices.to_numpy()
    lower = pc.utf8_lower(distinct)
    gaps = flags(pc.is_in(lower, pa.array(spelling.MISSING)))
    missing = gaps[codes]
    if truths := _truth_words(lower.filter(~gaps)):
        true = flags(pc.equal(lower, truths[0]))[codes]
        values = pd.arrays.BooleanArray(true, missing) if missing.any() else true
        return TypedColumn(values, truths=truths)

    def refuse(where: np.ndarray, reason: str) -> DataError:
        position = int(np.argmax(where))
        cell = cells[position].as_py()
        return DataError(f"{name}, row {body.rows[position]}: {cell!r} {reason}")

    readings = _readings(body, place)
    numbers = readings.numbers
    # Limits and spreadsheet errors stand where a number should be.
    failed = matches(distinct, r"[<>≤≥]=? ?[0-9.,]+|#[A-Z/0]+[!?]|###+")[codes]
    if not missing.all() and (not numbers.any() or 2 * (numbers | failed).sum() < (~missing).sum()):
        if 2 * matches(distinct, spelling.NAMED_DATE).sum() > (~gaps).sum():
            dates = _rewritten(distinct, spelling.TO_ISO).take(encoded.indices)
            return replace(as_labels(dates, name), named_dates=True)
        measured = (matches(distinct, r"[-+]?[0-9][0-9.,]* ?[a-zµ°/]+") | gaps).all()
        note = f"{name} was read as labels: it has text such as {distinct[0].as_py()!r}."
        return as_labels(cells, name, note) if measured or numbers.any() else as_labels(cells, name)
    if (coded := matches(distinct, spelling.CODE)).any():
        note = f"{name} was read as labels: it has codes such as {distinct.filter(coded)[0]}."
        return as_labels(cells, name, note)
    bands = matches(distinct, spelling.BAND)
    if bands.any() and (bands | gaps | matches(distinct, spelling.LIMIT)).all():
        note = f"{name} was read as labels: it has bands such as {distinct.filter(bands)[0]}."
        return as_labels(cells, name, note)
    if (stray := ~numbers & ~missing).any():
        if_labels = (
            f"If the column holds labels, write C({name}) in a formula, or read it with "
            f"`pb.read_table(..., labels=[{name!r}])` or group by it (`by=`, `--by`)."
        )
        if (limits := matches(distinct, spelling.LIMIT)[codes]).any():
            raise CensoredCellError(str(refuse(limits, f"{spelling.CENSORED} {if_labels}")), name)
        header = (
            f" If this row has the column names, give {spelt('header_row', str(body.rows[0]))}."
        )
        raise refuse(
            stray,
            f"is not a number, but {numbers.sum():,} other cells of the column are. {IF_MISSING} "
            + if_labels
            + (header if stray[0] and not any(map(spelling.is_value, body.line(0))) else ""),
        )

    mark = decimal or _decimal_mark(body, readings, delimiter, counts, refuse)
    values = readings.under(mark or ".")
    if (wrong := numbers & np.isnan(values)).any():
        raise refuse(
            wrong,
            f"is not a number with {mark!r} as its decimal mark. Write the whole column one way, "
            f"and name the mark if need be: {spelt('decimal', ',' if mark == '.' else '.')}.",
        )
    units = pc.extract_regex(distinct, f"(?P<unit>{spelling.UNIT})").flatten()[0].fill_null("")
    unit = next((found for found in pc.unique(units).to_pylist() if found), "")
    alike = flags(pc.is_in(units, pa.array([unit] if unit == "%" else [unit, ""])))[codes]
    if (other := numbers & ~alike & (values != 0)).any():
        raise refuse(other, f"is not in {unit}, as other cells are. Use one unit for the column.")
    notes = (f"{name} has percentages, read as fractions: 12% is 0.12.",) if unit == "%" else ()
    return TypedColumn(_narrowed(values), mark, unit, notes=notes)


def plain_numbers(cells: ArrowArray) -> np.ndarray | None:
    """The values, if every cell is blank or a number as programs write it."""
    zero = cells.filter(pc.and_not(pc.starts_with(cells, "0"), pc.starts_with(cells, "0.")))
    if len(zero) and pc.max(pc.binary_length(zero)).as_py() > 1:
        return None
    blank = pc.equal(cells, "")
    if pc.any(blank).as_py():
        cells = pc.if_else(blank, pa.scalar(None, cells.type), cells)
    for kind in (pa.float64(),) if cells.null_count else (pa.int64(), pa.float64()):
        try:
            cells[:SAMPLE_ROWS].cast(kind)  # a cast that fails is slow, so let it fail early
            return cells.cast(kind).to_numpy(zero_copy_only=False, writable=True)
        except pa.ArrowInvalid:
            continue
    return None


def read_numbers(cells: ArrowArray, stored: np.ndarray | None = None) -> Readings:
    """Parse each distinct cell both ways."""
    encoded = cells.dictionary_encode()
    distinct, codes = encoded.dictionary, encoded.indices.to_numpy()
    if matches(distinct, r".*[０-９].*").any():
        distinct = _rewritten(distinct, tuple((f"[{a}]", b) for a, b in _FULL_WIDTH))
    if not matches(distinct, r"[-+]?[0-9.,]*[0-9]|[a-z]*").all():
        distinct = _rewritten(distinct, spelling.REWRITES)
    values = []
    for mark in ".,":
        valid = matches(distinct, spelling.number_pattern(mark))
        parsed = np.full(len(distinct), np.nan)
        plain = _rewritten(distinct.filter(valid), spelling.to_plain(mark))
        parsed[valid] = plain.cast(pa.float64()).to_numpy()
        values.append(parsed[codes])
    point, comma = values
    return Readings(point, comma if stored is None else np.where(stored, point, comma))


def _readings(body: RawTable, place: int, rows: int | None = None) -> Readings:
    stored = None if body.stored is None else body.stored[:rows, place]
    return read_numbers(body.columns[place][:rows], stored)


def _rewritten(cells: ArrowArray, rewrites: tuple[tuple[str, str], ...]) -> ArrowArray:
    for pattern, replacement in rewrites:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _truth_words(words: ArrowArray) -> tuple[str, str] | None:
    found = set(pc.unique(words)[:3].to_pylist())
    for pair in spelling.TRUTHS:
        # A column of nothing but "F" or "N" is more likely a sex or a direction.
        if found == set(pair) or (found and found < set(pair) and len(pair[0]) > 1):
            return pair
    return None


def _decimal_mark(
    body: RawTable,
    readings: Readings,
    delimiter: str | None,
    counts: bool,
    refuse: Callable[[np.ndarray, str], DataError],
) -> str | None:
    """The mark that the column shows, else the one that the other columns agree on."""
    if marks := readings.marks:
        return max(sorted(marks), key=lambda mark: (~np.isnan(readings.under(mark))).sum())
    ambiguous = readings.ambiguous
    if not ambiguous.any():
        return None
    for other in range(len(body.columns)):
        sample = _readings(body, other, SAMPLE_ROWS)
        if 2 * sample.numbers.sum() > len(sample.numbers):
            marks |= sample.marks
    only_points = (np.abs(readings.point) < np.abs(readings.comma))[ambiguous].all()
    if marks == {"."} or (marks == {","} and delimiter != ","):
        return marks.pop()
    # Programs write 1.234 for a fraction. But 877 beside 1.066 suggests a thousands point.
    hundreds = (np.abs(readings.point[~ambiguous]) >= 100).any()
    if only_points and delimiter not in (";", None) and not hundreds and marks != {","}:
        return "."
    # Counts have no fractions, and 950 beside 1,200 shows that these are not rates given in error.
    only_commas = (np.abs(readings.point) > np.abs(readings.comma))[ambiguous].all()
    if counts and only_commas and (delimiter == "," or (readings.numbers & ~ambiguous).any()):
        return "."
    first = int(np.argmax(ambiguous))
    raise refuse(
        ambiguous,
        f"could be {readings.point[first]:.10g} or {readings.comma[first]:.10g}, and nothing in "
        f"the file settles it. Give {spelt('decimal', '.')} for the first, or "
        f"{spelt('decimal', ',')} for the second.",
    )


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Integers if all are whole, so that 12.0 and 1,200 give what 12 and 1200 give."""
    whole = (values == np.rint(values)).all() and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if whole else values
