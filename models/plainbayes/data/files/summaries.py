"""Find the rows that summarise others by their arithmetic, whatever they are called.

Each search gives the odds against its finding being a coincidence. A total of S units with k
parts comes about by chance roughly once in S × k times, and columns multiply these odds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import comb, log

import numpy as np
import pandas as pd

SURE = log(200)
POSSIBLE = log(14)
HEAD_ROWS = 2000
FOOTER_ROWS = 8


@dataclass(frozen=True)
class SummaryRows:
    """The positions of some rows, what they seem to be, and the log odds against chance."""

    rows: np.ndarray
    what: str
    odds: float
    is_sum: bool = True


def find_summaries(
    values: np.ndarray, labels: Sequence[np.ndarray], called_average: np.ndarray
) -> SummaryRows | None:
    """The likeliest summary rows. `values` is rows by columns, and `labels` are integer codes.

    >>> table = np.array([[120.0, 9.5], [431, 9.9], [211, 10.4], [100, 9.1]])
    >>> find_summaries(table, [], np.zeros(4, bool)).rows.tolist()
    [1]
    """
    if len(values) < 3 or not values.size:
        return None
    units = np.array([_unit(column[:HEAD_ROWS]) for column in values.T])
    with np.errstate(all="ignore"):
        found = [*_grand_totals(values, units), *_margins(values, units, labels)]
        for step in (1, -1):
            order, ordered = np.arange(len(values))[::step], values[::step]
            ends = [*_footers(ordered, called_average[::step])]
            if len(values) <= HEAD_ROWS or any(_subtotals(ordered[:HEAD_ROWS], units)):
                ends += _subtotals(ordered, units)
            found += [replace(one, rows=np.sort(order[one.rows])) for one in ends]
    possible = (one for one in found if one.odds >= POSSIBLE)
    return max(possible, key=lambda one: (one.odds, -len(one.rows)), default=None)


def holds_its_sum(values: np.ndarray) -> bool:
    """Whether the largest value of a column is about the sum of the others."""
    largest = np.fmax.reduce(values)
    if outsized(largest, values[:HEAD_ROWS]) is None:
        return False
    total = np.nansum(values, dtype=float)
    return bool(abs(total / 2 - largest) <= 5e-3 * largest)


def outsized(largest: float, head: np.ndarray) -> float | None:
    """A large file's largest value, if it exceeds the sum of the head and so may be the total."""
    rest = np.nansum(head[head != largest], dtype=float)
    return float(largest) if max(rest, 10) < largest < np.inf else None


def _last_digits(values: np.ndarray) -> np.ndarray:
    """The step of each value's last decimal, down to the eighth."""
    scaled = values[..., None] * 10.0 ** np.arange(8)
    return 10.0 ** -(np.abs(scaled - np.rint(scaled)) > 1e-6).cumprod(axis=-1).sum(axis=-1)


def _unit(column: np.ndarray) -> float:
    """The largest step that all the values are multiples of: round numbers add up more easily."""
    column = column[np.abs(column) < 1e15]
    step = float(_last_digits(column).min(initial=1))
    return step * max(int(np.gcd.reduce(np.rint(column / step).clip(-1e18, 1e18).astype(int))), 1)


def _agree(totals: np.ndarray, sums: np.ndarray, parts: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Counts add up exactly. Numbers that were rounded may be off by half a unit each."""
    rounding = np.where(unit == 1, 0, np.minimum(unit * (parts + 1) / 2, 5e-3 * np.abs(totals)))
    return np.abs(totals - sums) <= rounding + 1e-11 * np.abs(totals)


def _odds(
    totals: np.ndarray, sums: np.ndarray, parts: np.ndarray, units: np.ndarray, runs: bool = False
) -> float:
    """The log odds for some rows, given the sums of their parts and how many are not zero.

    A column that does not add up may hold rates, but is a chance that was missed. A size counts
    once, since designs repeat themselves. `runs` could have had any length, which is k chances.
    """
    if not len(totals):
        return 0.0
    telling = np.isfinite(totals) & ((totals != 0) | (sums != 0))
    agree = _agree(totals, sums, parts, units) & telling
    tried = telling.any(axis=0)
    summed = tried & (agree.sum(axis=0) >= 0.8 * telling.sum(axis=0))
    counted = agree & summed & (parts > 1)
    if not counted.any():
        return 0.0
    sizes = np.abs(totals) / (units + 2 * np.abs(totals - sums))
    distinct, first = np.unique(sizes[counted].round(), return_index=True)
    k = parts[counted][first]
    odds = float(np.log(np.maximum(distinct / k if runs else distinct * k, 1)).sum())
    if not runs and len(totals) == 1:  # 1, 2, 3 adds up by chance; six cells seldom do
        odds = max(odds, parts[counted].sum() / 6 * SURE)
    too_large = (np.abs(totals) * parts > 1.5 * np.abs(sums)) & telling
    against = ~summed & tried & (2 * too_large.sum(axis=0) > telling.sum(axis=0))
    return odds - log(comb(tried.sum(), summed.sum())) - against.sum() * log(10)


def _grand_totals(values: np.ndarray, units: np.ndarray) -> Iterator[SummaryRows]:
    """A row that is the sum of all the others."""
    filled = np.nan_to_num(values)
    sums, parts = filled.sum(axis=0), np.count_nonzero(filled, axis=0)
    for row in np.unique(np.abs(filled).argmax(axis=0)):
        candidate = filled[[row]]
        # One of two equal outliers is nearly the sum of the rest, but has only one real part.
        has_twin = (filled == candidate).sum(axis=0) > 1
        odds = _odds(
            values[[row]], sums - candidate, np.where(has_twin, 1, parts - (candidate != 0)), units
        )
        places = 1 if row in (0, len(values) - 1) else len(values) / 2
        yield SummaryRows(np.array([row]), "equals the sum of the other rows", odds - log(places))


def _margins(
    values: np.ndarray, units: np.ndarray, labels: Sequence[np.ndarray]
) -> Iterator[SummaryRows]:
    """A label whose rows each sum those of the other labels, as Persons does Men and Women.

    Rows belong together by their turn within their label, or by another column such as the year.
    """
    filled = np.nan_to_num(values)
    for codes in labels:
        counts = np.bincount(codes)
        shares = np.array([np.bincount(codes, column) / column.sum() for column in filled.T])
        halves = (np.abs(shares - 0.5) < 0.03).any(axis=0)
        for code in np.flatnonzero(halves & (counts > 1) & (counts < 0.4 * len(codes))):
            candidate = codes == code
            turn = pd.Series(codes).groupby(codes).cumcount().to_numpy()
            for key in (turn, *labels, *values.T):
                if not (wanted := pd.Index(key[candidate])).is_unique:
                    continue
                group = wanted.get_indexer(key[~candidate]) + 1  # 0 for a row that belongs to none
                sums, parts = (
                    np.array([np.bincount(group, x, len(wanted) + 1)[1:] for x in rest.T]).T
                    for rest in (filled[~candidate], filled[~candidate] != 0)
                )
                odds = _odds(values[candidate], sums, parts, units) - log(len(counts) * len(labels))
                yield SummaryRows(np.flatnonzero(candidate), "equals the sum of other rows", odds)


def _subtotals(values: np.ndarray, units: np.ndarray) -> Iterator[SummaryRows]:
    """Rows that sum the run under them: all through the table, or beyond doubt in two columns."""
    filled, size = np.nan_to_num(values), len(values)
    running, nonzero = np.cumsum(filled, axis=0), np.cumsum(filled != 0, axis=0)
    unique = np.array([~pd.Index(column).duplicated(keep=False) for column in values.T]).T
    what, needed = "equals the sum of the rows next to it", SURE + log(50 * size * len(units))
    for place in np.flatnonzero((filled >= 0).all(axis=0)):
        reach = running[:, place] + filled[:, place] + units[place] / 2
        ends = np.searchsorted(running[:, place], reach) - 1
        exact = np.abs(reach - running[ends, place]) < units[place]
        rows = np.flatnonzero(exact & (ends > np.arange(size) + 1))
        sums, parts = (x[ends[rows]] - x[rows] for x in (running, nonzero))
        # Three parts, and a value that no other row has: a menu's 10 pieces are its 4 and its 6.
        agreeing = _agree(values[rows], sums, parts, units) & (parts > 2) & unique[rows]
        columns_odds = np.log(np.maximum(np.abs(filled[rows]) / units / np.maximum(parts, 1), 1))
        beyond_doubt = (columns_odds * agreeing).sum(axis=1) > needed
        strong = np.flatnonzero(beyond_doubt & (agreeing.sum(axis=1) > 1))
        for chosen, bar in ((_tiling(rows, ends, size), SURE + log(len(units))), (strong, needed)):
            odds = _odds(values[rows[chosen]], sums[chosen], parts[chosen], units, runs=True)
            if odds >= bar:
                yield SummaryRows(rows[chosen], what, odds)


def _tiling(rows: np.ndarray, ends: np.ndarray, size: int) -> np.ndarray:
    """Which of `rows` head runs that follow one another through nearly the whole table."""
    places = {row: place for place, row in enumerate(rows.tolist())}
    for first in rows[:5].tolist():
        chain, row = [], first
        while row in places:
            chain.append(places[row])
            row = int(ends[row]) + 1
        if len(chain) > 1 and row - first >= 0.85 * size:
            return np.array(chain)
    return np.array([], int)


def _footers(values: np.ndarray, called_average: np.ndarray) -> Iterator[SummaryRows]:
    """Last rows that each hold another statistic of the rows above, to the digits that they show.

    One of them must be the mean, or be called an average.
    """
    first = max(len(values) - FOOTER_ROWS, 3)
    steps = _last_digits(values[first:])
    varies = np.fmax.reduce(values[:first]) > np.fmin.reduce(values[:first])
    if not varies.any():
        return
    for start in range(first, len(values)):
        above, footer = values[:start, varies], values[start:, varies]
        step, called = steps[start - first :, varies], called_average[start:]
        is_mean = np.abs(footer - np.nanmean(above, axis=0)) <= 0.501 * step
        if not (is_mean.any() or called.any()):
            continue
        statistics, kinds, odds = _statistics(above), set[int](), 0.0
        for line, digit, is_called in zip(footer, step, called, strict=True):
            close = np.abs(statistics - line) <= 0.501 * digit
            close[list(kinds)] = False
            kinds.add(kind := int(close.sum(axis=1).argmax()))
            needed = (0.5 if called.any() else 0.75) * np.isfinite(line).sum()
            if close[kind].sum() < max(needed, 1):
                break
            if kind < 3:  # the others are often values of the data, and so no evidence
                new = close[kind] & ~(above == line).any(axis=0)
                odds += np.log(np.maximum(statistics[1] / digit, 1))[new].sum()
            odds += 2 * SURE * (is_called and kind < 5)
        else:
            if odds >= SURE + log(10):
                what = "holds an average or spread of the other rows"
                yield SummaryRows(np.arange(start, len(values)), what, odds, is_sum=False)


def _statistics(values: np.ndarray) -> np.ndarray:
    """Of each column: mean, sd, se, the sd with divisor n, median, variance, ends, sum, count."""
    count, sd = np.isfinite(values).sum(axis=0), np.nanstd(values, axis=0, ddof=1)
    mean, median = np.nanmean(values, axis=0), np.nanmedian(values, axis=0)
    ends = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    spreads = sd, sd / np.sqrt(count), sd * np.sqrt(1 - 1 / count)
    return np.array([mean, *spreads, median, sd**2, *ends, mean * count, count])
