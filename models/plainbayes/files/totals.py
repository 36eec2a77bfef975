"""Keep rows of totals from being counted as data."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plainbayes.errors import DataError
from plainbayes.files.columns import plain_numbers, read_numbers
from plainbayes.files.grid import Cells, Grid, flags, matches, quoted
from plainbayes.files.options import spelt
from plainbayes.files.spelling import MISSING, is_number

_WORDS = (
    "(?:grand |sub[- ]?|sous[- ])?(?:totals?|totale|totaal|totalt|totaux)|total g[ée]n[ée]ral|"
    "sum|summe|summa|somme|somma|suma|soma|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|"
    "ergebnis|eindtotaal|i alt|yhteensä|razem|ogółem|celkem|spolu|összesen|toplam|σύνολο|"
    "итого|всего|合計|合计|总计|總計|総計|小計|小计|합계|총계|المجموع"
)
TOTAL = f"(?:{_WORDS}) ?[:.*]?"
# "Total knee replacement" and "All" may be ordinary labels: only the sums can tell.
PHRASE = f"(?:{_WORDS})[ :(,].*|.* \\(?(?:{_WORDS})\\)?:?"
_VAGUE = "all|all .*|overall|combined|alle|ensemble|tous|todos"
_AVERAGE = "(?:mean|average|avg|mittelwert|durchschnitt|moyenne|promedio):?"
WAY_OUT = f'To leave it out give {spelt("totals", "drop")}; if it is data, give "keep" instead.'

type Numbers = Callable[[int], list[np.ndarray]]


def without_totals(body: Grid, used: Sequence[int], totals: str | None) -> tuple[Grid, list[str]]:
    """Leave out the rows that are totals of others. `used` are the places of wanted numbers."""
    if totals == "keep":
        return body, []
    numbers = cache(lambda place: _numbers(body.columns[place]))
    drop, phrase, vague, average = _labelled(body)
    notes = []

    def shown(position: int) -> str:
        return f"Row {body.rows[position]} ({quoted(body.line(position))})"

    def first_misfit(rows: np.ndarray, others: np.ndarray, places: Sequence[int]) -> int | None:
        positions = map(int, np.flatnonzero(rows))
        return next((p for p in positions if not _adds_up(body, numbers, places, p, others)), None)

    for maybe in (phrase & ~drop, vague & ~drop, _unlabelled(body) & ~drop & ~phrase):
        # With a weaker label, every column has to bear the total out.
        misfit = first_misfit(maybe, drop | maybe, range(len(body.columns)))
        if misfit is None and maybe.sum() < (~drop & ~maybe).sum():
            drop = drop | maybe
    if (doubtful := phrase & ~drop).any():
        if doubtful.sum() == 1 and doubtful[-1]:
            drop = drop | doubtful
        else:
            first = shown(int(np.argmax(doubtful)))
            notes.append(f"{first} was counted as data: it is not the sum of other rows.")
    if totals is None and (misfit := first_misfit(drop, drop, used)) is not None:
        raise DataError(
            f"{shown(misfit)} is labelled as a total, but is not the sum of the rows above it. "
            f"{WAY_OUT}"
        )
    for position in map(int, np.flatnonzero(average[-3:]) + max(len(body) - 3, 0)):
        if average.sum() == 1 and _is_average(numbers, used, position, ~drop & ~average):
            if totals is None:
                raise DataError(f"{shown(position)} is the average of the other rows. {WAY_OUT}")
            drop[position] = True
    if not drop.any() and (evidence := _last_row_evidence(body, numbers)):
        if totals == "drop" or (evidence >= 6 and not _has_label(body, -1)):
            drop[-1] = True
        elif evidence >= 6:
            raise DataError(f"{shown(-1)} equals the sum of the rows above it. {WAY_OUT}")
        elif evidence >= 3:
            notes.append(
                f"{shown(-1)} was counted as data, though it equals the sum of the rows above. "
                f"To leave it out give {spelt('totals', 'drop')}."
            )
    if drop.all():
        raise DataError(f"{shown(0)} is a total, and there are no other rows of data.")
    if drop.any():
        more = f", as were {drop.sum() - 1:,} more" if drop.sum() > 1 else ""
        notes.append(f"{shown(int(np.argmax(drop)))} is a total and was left out{more}.")
    return body.keep(~drop), notes


def _is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def _labelled(body: Grid) -> list[np.ndarray]:
    """For each kind of label, the rows that have one in any column."""
    patterns = (TOTAL, PHRASE, _VAGUE, _AVERAGE)
    found = [np.zeros(len(body), dtype=bool) for _ in patterns]
    for cells in filter(_is_text, body.columns):
        if (pc.max(cells).as_py() or "") < "A":  # no cell starts with a letter
            continue
        distinct = pc.unique(cells)
        distinct = distinct.filter(matches(distinct, "|".join(patterns)))
        for rows, pattern in zip(found, patterns, strict=True) if len(distinct) else ():
            rows |= flags(pc.is_in(cells, distinct.filter(matches(distinct, pattern))))
    return found


def _unlabelled(body: Grid) -> np.ndarray:
    """The rows with a blank where the labels are: in the first column, or just the last row."""
    blanks = [flags(pc.equal(cells, "")) for cells in body.columns if _is_text(cells)]
    blanks = [blank for blank in blanks if not blank.all()]
    rows = np.zeros(len(body), dtype=bool)
    if blanks and not blanks[0][:2].any():
        rows |= blanks[0]
    rows[-1] |= any(blank[-1] and blank.sum() == 1 for blank in blanks)
    rows[-1] &= len(body) > 2 and not _has_label(body, -1)
    return rows


def _has_label(body: Grid, position: int) -> bool:
    cells = (cell for cell in body.line(position) if isinstance(cell, str))
    return any(cell.casefold() not in MISSING and not is_number(cell) for cell in cells)


def _numbers(cells: Cells) -> list[np.ndarray]:
    """A column's values under each decimal mark that might apply; NaN where there is none."""
    if not _is_text(cells):
        return [cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)]
    plain = plain_numbers(cells)
    if plain is not None and (plain.dtype.kind == "i" or len(cells) > 10_000):
        return [plain.astype(float)]
    readings = read_numbers(cells)
    ways = [readings.point, readings.comma]
    fewest = min(np.isnan(values).sum() for values in ways)
    return [values for values in ways if np.isnan(values).sum() == fewest]


def _is_sum(total: float, parts: np.ndarray, rounded: bool) -> bool:
    """Counts must add up exactly; fractions may have been rounded after they were summed."""
    parts = parts[np.isfinite(parts)]
    slack = 5e-3 if rounded and (parts != np.rint(parts)).any() else 1e-12
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(len(parts) and abs(parts.sum() - total) <= slack * abs(total) < np.inf)


def _adds_up(
    body: Grid, numbers: Numbers, used: Sequence[int], position: int, totals: np.ndarray
) -> bool:
    """Whether a row sums the rows since an earlier total, or all the other rows.

    One column must add up. Another in use may instead hold an average or an overall rate.
    """
    starts = [*np.flatnonzero(totals[:position])[::-1][:100] + 1, 0]
    for start, stop in [*((start, position) for start in starts), (0, len(body))]:
        rows = start + np.flatnonzero(~totals[start:stop])
        summed, contradicted = False, False
        for place in range(len(body.columns)) if len(rows) else ():
            ways = [(x[position], x[rows]) for x in numbers(place) if not np.isnan(x[position])]
            if any(_is_sum(total, parts, rounded=True) for total, parts in ways):
                summed |= any(total != 0 for total, _ in ways) or totals.sum() > 1
            elif ways and place in used:
                contradicted |= not any(
                    (parts <= total).any() and (parts >= total).any() for total, parts in ways
                )
        if summed and not contradicted:
            return True
    return False


def _is_average(numbers: Numbers, used: Sequence[int], position: int, rows: np.ndarray) -> bool:
    ways = [x for place in used for x in numbers(place) if np.isfinite(x[position])]
    parts = [(x[position], x[rows & np.isfinite(x)]) for x in ways]
    return any(len(x) > 2 and np.isclose(mean, x.mean(), rtol=5e-3) for mean, x in parts)


def _last_row_evidence(body: Grid, numbers: Numbers) -> int:
    """How many non-zero cells the last row sums, or 0 unless it sums every column of numbers.

    1, 2, 3 adds up by chance; six cells seldom do.
    """
    evidence = 0
    for place, cells in enumerate(body.columns):
        if np.isnan(_numbers(cells[-1:])[0][0]):
            continue
        sums = [x for x in numbers(place) if _is_sum(x[-1], x[:-1], rounded=False)]
        if not sums:
            return 0
        parts = np.abs(np.nan_to_num(sums[0][:-1]))
        if abs(sums[0][-1]) > parts.max():
            evidence += int(np.count_nonzero(parts))
    return evidence
