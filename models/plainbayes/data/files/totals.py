"""Keep rows of totals from being counted as data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plainbayes.data.files.columns import plain_numbers, read_numbers
from plainbayes.data.files.options import spelt
from plainbayes.data.files.raw import ArrowArray, RawTable, flags, is_text, matches, quoted
from plainbayes.data.files.spelling import MISSING, is_number, literal
from plainbayes.data.files.summaries import HEAD_ROWS, SURE, SummaryRows, find_summaries
from plainbayes.errors import DataError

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
_AVERAGE = "(?:mean|average|avg|median|sd|mittelwert|durchschnitt|moyenne|promedio):?"
WAY_OUT = f'To leave it out give {spelt("totals", "drop")}; if it is data, give "keep" instead.'

SHORT_ROWS = 10_000
MOST_COLUMNS = 12
FIRST_ROWS = 10  # of those with a weak label

type Numbers = Callable[[int], list[np.ndarray]]


def without_totals(
    body: RawTable, used: Sequence[int], totals: str | None, thorough: bool = False
) -> tuple[RawTable, list[str]]:
    """Leave out the rows that summarise others. `used` are the places of wanted numbers.

    A row is left out unasked only if both its label and its arithmetic say so. A long table is
    searched by arithmetic if its head gives cause, or if `thorough`.
    """
    if totals == "keep":
        return body, []
    numbers = cache(lambda place: _numbers(body.columns[place]))
    drop, phrase, vague, average = _labelled(body)
    notes = []

    def shown(position: int) -> str:
        return f"Row {body.rows[position]} ({quoted(body.line(position))})"

    def first_misfit(rows: np.ndarray, parts: np.ndarray, places: Sequence[int]) -> int | None:
        positions = map(int, np.flatnonzero(rows))
        return next((p for p in positions if not _adds_up(body, numbers, places, p, parts)), None)

    for maybe in (phrase & ~drop, vague & ~drop, _unlabelled(body) & ~drop & ~phrase):
        # With a weaker label, every column has to bear the total out.
        every, parts = range(len(body.columns)), drop | maybe
        if not 0 < maybe.sum() < (~parts).sum():
            continue
        # Any row is the sum of others in a column of zeros, so most must show more than that.
        earliest = map(int, np.flatnonzero(maybe)[:FIRST_ROWS])
        telling = [_adds_up(body, numbers, every, p, parts, telling=True) for p in earliest]
        if np.mean(telling) >= 0.5 and first_misfit(maybe, parts, every) is None:
            drop = parts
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
    while found := _search(body, used, ~drop, average, thorough):
        seen = f"{shown(found.rows[0])} {found.what}"
        if len(found.rows) > 1:
            seen += f", and it is one of {len(found.rows):,} such rows"
        if found.odds < SURE and (totals is None or drop.any()):
            way_out = f" To leave it out give {spelt('totals', 'drop')}." if not drop.any() else ""
            notes.append(f"{seen}. That may be chance, so it was counted as data.{way_out}")
            break
        bare_sum = found.is_sum and found.rows[0] == len(body) - 1 and not _has_label(body, -1)
        if totals is None and not bare_sum:
            raise DataError(f"{seen}. {WAY_OUT}")
        drop[found.rows] = True
    if drop.all():
        raise DataError(f"{shown(0)} is a total, and there are no other rows of data.")
    if drop.any():
        more = f", as were {drop.sum() - 1:,} more" if drop.sum() > 1 else ""
        notes.append(f"{shown(int(np.argmax(drop)))} is a total and was left out{more}.")
    return body.keep(~drop), notes


def labels_of_totals(head: RawTable, totals: str | None, name: str) -> tuple[int, str] | None:
    """The place and the pattern of the labels that mark the totals in a large file's head."""
    dropped = ~np.isin(head.rows, without_totals(head, [], totals)[0].rows)
    if not dropped.any():
        return None
    for place, cells in enumerate(head.columns):
        if not is_text(cells.type):
            continue
        labels = pc.unique(cells.filter(dropped).fill_null(""))
        distinct = labels.filter(~matches(labels, f"{TOTAL}|{PHRASE}")).to_pylist()
        pattern = "|".join([TOTAL, PHRASE, *map(literal, distinct)])
        if len(distinct) <= 1 and not matches(cells.filter(~dropped), pattern).any():
            return place, pattern
    raise DataError(
        f"Row {head.rows[dropped][0]} of {name} is a total, and no label marks the others like it. "
        "The file is too large to search: load it with `pb.read_table`, or take the totals out."
    )


def _search(
    body: RawTable, used: Sequence[int], rows: np.ndarray, average: np.ndarray, thorough: bool
) -> SummaryRows | None:
    """The likeliest summaries among the marked rows, by their positions in `body`."""
    if len(body) > SHORT_ROWS and not thorough:
        head = body.keep(np.arange(len(body)) < HEAD_ROWS)
        if not _search(head, used, rows[:HEAD_ROWS], average[:HEAD_ROWS], True):
            return None
    values: list[np.ndarray] = []
    labels: list[np.ndarray] = []
    for place in dict.fromkeys([*used, *range(len(body.columns))]):
        cells = body.columns[place]
        if not _holds_numbers(cells):
            if len(labels) < MOST_COLUMNS:
                labels.append(cells.fill_null("").dictionary_encode().indices.to_numpy()[rows])
        elif len(values) < MOST_COLUMNS:
            values.append(_likeliest(_numbers(cells))[rows])
    found = find_summaries(np.array(values).T, labels, average[rows])
    return found and replace(found, rows=np.flatnonzero(rows)[found.rows])


def _holds_numbers(cells: ArrowArray) -> bool:
    if not is_text(cells.type):
        return True
    first = [cell for cell in cells[:20].to_pylist() if cell and cell.casefold() not in MISSING]
    return 2 * sum(map(is_number, first)) > len(first)


def _likeliest(ways: list[np.ndarray]) -> np.ndarray:
    """Of two readings of 1,200, the one that makes the column whole. Infinities are left out."""
    values = min(ways, key=lambda values: np.count_nonzero(values != np.rint(values)))
    return np.where(np.isfinite(values), values, np.nan)


def _labelled(body: RawTable) -> list[np.ndarray]:
    """For each kind of label, the rows that have one in any column."""
    patterns = (TOTAL, PHRASE, _VAGUE, _AVERAGE)
    found = [np.zeros(len(body), dtype=bool) for _ in patterns]
    for cells in body.columns:
        # Below "A", no cell starts with a letter.
        if not is_text(cells.type) or (pc.max(cells).as_py() or "") < "A":
            continue
        distinct = pc.unique(cells)
        distinct = distinct.filter(matches(distinct, "|".join(patterns)))
        for rows, pattern in zip(found, patterns, strict=True) if len(distinct) else ():
            rows |= flags(pc.is_in(cells, distinct.filter(matches(distinct, pattern))))
    return found


def _unlabelled(body: RawTable) -> np.ndarray:
    """The rows with a blank where the labels are: in the first column, or just the last row."""
    blanks = [flags(pc.equal(cells, "")) for cells in body.columns if is_text(cells.type)]
    blanks = [blank for blank in blanks if not blank.all()]
    rows = np.zeros(len(body), dtype=bool)
    if blanks and not blanks[0][:2].any():
        rows |= blanks[0]
    rows[-1] |= any(blank[-1] and blank.sum() == 1 for blank in blanks)
    rows[-1] &= len(body) > 2 and not _has_label(body, -1)
    return rows


def _has_label(body: RawTable, position: int) -> bool:
    cells = (cell for cell in body.line(position) if isinstance(cell, str))
    return any(cell.casefold() not in MISSING and not is_number(cell) for cell in cells)


def _numbers(cells: ArrowArray) -> list[np.ndarray]:
    """A column's values under each decimal mark that might apply; NaN where there is none."""
    if not is_text(cells.type):
        return [cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)]
    cells = cells.fill_null("")
    plain = plain_numbers(cells)
    if plain is not None and (plain.dtype.kind == "i" or len(cells) > SHORT_ROWS):
        return [plain.astype(float)]
    readings = read_numbers(cells)
    ways = [readings.point, readings.comma]
    fewest = min(np.isnan(values).sum() for values in ways)
    return [values for values in ways if np.isnan(values).sum() == fewest]


def _is_sum(total: float, parts: np.ndarray) -> bool:
    """Counts must add up exactly; fractions may have been rounded after they were summed."""
    parts = parts[np.isfinite(parts)]
    slack = 5e-3 if (parts != np.rint(parts)).any() else 1e-12
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(len(parts) and abs(parts.sum() - total) <= slack * abs(total) < np.inf)


def _adds_up(
    body: RawTable,
    numbers: Numbers,
    used: Sequence[int],
    position: int,
    totals: np.ndarray,
    telling: bool = False,
) -> bool:
    """Whether a row sums the rows since an earlier total, or all the other rows.

    One column must add up. Another in use may instead hold an average or an overall rate. A sum
    is `telling` if at least two of its parts are not 0.
    """
    starts = [*np.flatnonzero(totals[:position])[::-1][:100] + 1, 0]
    for start, stop in [*((start, position) for start in starts), (0, len(body))]:
        rows = start + np.flatnonzero(~totals[start:stop])
        if not len(rows):
            continue
        summed, contradicted = False, False
        for place in range(len(body.columns)):
            ways = [(x[position], x[rows]) for x in numbers(place) if not np.isnan(x[position])]
            if sums := [parts for total, parts in ways if _is_sum(total, parts)]:
                least = 2 if telling else 0 if totals.sum() > 1 else 1
                summed |= any(np.count_nonzero(np.nan_to_num(parts)) >= least for parts in sums)
            elif ways and place in used:
                contradicted |= not any(
                    (parts <= total).any() and (parts >= total).any() for total, parts in ways
                )
            if contradicted:
                break
        if summed and not contradicted:
            return True
    return False
