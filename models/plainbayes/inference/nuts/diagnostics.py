"""R-hat, effective sample sizes and Monte Carlo error (Vehtari and others, 2021).

They are ArviZ's figures, with tails at 5% and 95%, and a test holds them equal. ArviZ takes over a
second to import and 4 ms a variable, so here all variables are ranked in one call, and
autocorrelations are taken only as far as they are needed. For NUTS that is a few lags; ArviZ gets
the series that need many.
"""

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.threads import in_parallel

COLUMNS = ["r_hat", "ess_bulk", "ess_tail", "mcse"]
TAILS = (0.05, 0.95)
MOST_LAGS = 200
FEWEST_DRAWS = 4


@np.errstate(all="ignore")
def effective_size(series: Array) -> Array:
    """For the mean of each series, shaped (k, chains, draws)."""
    if series.shape[-1] < FEWEST_DRAWS:
        return np.full(len(series), np.nan)
    return _effective_size(_halves(series))


def diagnose(values: Array, chains: int) -> pd.DataFrame:
    """One row for each column of `values`. A constant has no diagnostics."""
    found = np.full((values.shape[1], len(COLUMNS)), np.nan)

    @np.errstate(all="ignore")
    def fill(part: slice) -> None:
        rows = np.ascontiguousarray(values[:, part].copy().T, float)
        # ArviZ takes a spread below 1e-15 for a constant, so draws are scaled, by a power of two.
        spread = 2.0 ** np.ceil(np.log2(np.ptp(rows, axis=1)))
        moving = (spread > 0) & np.isfinite(spread)
        series = (rows[moving] / spread[moving, None]).reshape(-1, chains, len(values) // chains)
        if len(series):
            figures = _figures(series)
            figures[:, -1] *= spread[moving]
            found[part][moving] = figures

    in_parallel(fill, chunks(len(found), 8 * len(values)))
    return pd.DataFrame(found, columns=COLUMNS)


def _figures(series: Array) -> Array:
    """R-hat, bulk ESS, tail ESS and MCSE of series shaped (k, chains, draws), as four columns."""
    count, chains, draws = series.shape
    if draws < FEWEST_DRAWS:
        return np.full((count, len(COLUMNS)), np.nan)
    rows = _halves(series).reshape(count, -1)
    order, ordered = _sorted(rows)
    low, median, high = (_quantile(ordered, level) for level in (TAILS[0], 0.5, TAILS[1]))
    scores = _normal_scores(order, ordered)
    folded = _normal_scores(*_sorted(np.abs(rows - median)))

    def halves(values: Array) -> Array:
        return values.reshape(count, 2 * chains, -1)

    def size(values: Array) -> Array:
        return _effective_size(halves(values))

    return np.column_stack(
        [
            np.fmax(_r_hat(halves(scores)), _r_hat(halves(folded))),
            size(scores),
            np.minimum(*(size((rows <= end).astype(float)) for end in (low, high))),
            rows.std(axis=1, ddof=1) / np.sqrt(size(rows)),
        ]
    )


def _halves(series: Array) -> Array:
    """Each chain as two, without the middle one of an odd number of draws."""
    half = series.shape[-1] // 2
    return np.stack([series[..., :half], series[..., -half:]], 2).reshape(len(series), -1, half)


def _variances(halves: Array) -> tuple[Array, Array, Array]:
    """The centred draws, the variance within chains, and the estimate of the whole variance."""
    draws, means = halves.shape[-1], halves.mean(axis=-1, keepdims=True)
    centred = halves - means
    within = _products(centred, 0) * draws / (draws - 1)
    return centred, within, within * (draws - 1) / draws + means[..., 0].var(axis=1, ddof=1)


def _products(centred: Array, lag: int) -> Array:
    _, chains, draws = centred.shape
    return np.vecdot(centred[..., lag:], centred[..., : draws - lag]).sum(axis=1) / (chains * draws)


def _r_hat(halves: Array) -> Array:
    _, within, whole = _variances(halves)
    return np.sqrt(whole / within)


def _effective_size(halves: Array) -> Array:
    """By Geyer's initial monotone sequence of paired autocorrelations."""
    count, total = len(halves), halves[0].size
    centred, within, whole = _variances(halves)
    time, least, active = np.full(count, -1.0), np.full(count, np.inf), np.arange(count)
    for lag in range(0, min(MOST_LAGS, halves.shape[-1] - 4), 2):
        even, odd = (
            1 - (within[active] - _products(centred, one)) / whole[active]
            if one
            else np.ones(count)
            for one in (lag, lag + 1)
        )
        going = even + odd > 0
        least[active] = np.minimum(least[active], even + odd)
        time[active] += np.where(going, 2 * least[active], np.maximum(even, 0))
        if not going.all():
            active, centred = active[going], centred[going]
        if not len(active):
            break
    found = np.where(whole > 0, total / np.maximum(time, 1 / np.log10(total)), total)
    if len(active):
        from arviz_stats.base import array_stats

        chains = halves[active].reshape(len(active), halves.shape[1] // 2, -1)
        found[active] = array_stats.ess(chains, method="mean")
    return found


def _sorted(rows: Array) -> tuple[Array, Array]:
    """The flat places that sort each row, and the sorted rows.

    A sort takes a third of the time of an argsort, so each value's last bits carry its place. The
    few values that differ only in those bits are put right afterwards.
    """
    count = rows.shape[1]
    mask = (1 << count.bit_length()) - 1
    keys = rows.view(np.int64) & ~mask
    keys |= np.arange(count)
    keys.view(float).sort()
    keys &= mask
    keys += count * np.arange(len(rows))[:, None]
    ordered = rows.take(keys)
    for row in np.flatnonzero((ordered[:, 1:] < ordered[:, :-1]).any(axis=1)):
        mended = np.argsort(ordered[row], stable=True)
        keys[row], ordered[row] = keys[row, mended], ordered[row, mended]
    return keys.ravel(), ordered


def _quantile(ordered: Array, level: float) -> Array:
    """Of sorted rows, as a column."""
    below, fraction = divmod(level * (ordered.shape[1] - 1), 1)
    return np.quantile(ordered[:, int(below) : int(below) + 2], fraction, axis=1, keepdims=True)


def _normal_scores(order: Array, ordered: Array) -> Array:
    """Of the rows that `_sorted` was given. Tied values share their mean rank."""
    count = ordered.shape[1]
    table = special.ndtri((np.arange(2 * count) / 2 + 1 - 3 / 8) / (count + 1 / 4))
    ranked = np.tile(table[::2], len(ordered))
    # Runs of ties, where the sampler stayed put, are few, so they are put right afterwards.
    tied = np.zeros(ordered.size + 1, bool)
    tied[:-1].reshape(ordered.shape)[:, 1:] = ordered[:, 1:] == ordered[:, :-1]
    first, last = np.flatnonzero(tied[1:] != tied[:-1]).reshape(-1, 2).T
    shared = table[first % count + last % count]
    ranked[first], ranked[np.flatnonzero(tied)] = shared, np.repeat(shared, last - first)
    scores = np.empty(ordered.size)
    scores[order] = ranked
    return scores.reshape(ordered.shape)
