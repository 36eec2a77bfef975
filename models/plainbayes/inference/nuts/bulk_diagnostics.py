"""ArviZ's diagnostics (Vehtari and others, 2021) for many variables at once.

Every variable is ranked in one call, and autocorrelations are taken only as far as they are
needed, which for NUTS is a few lags. A test holds the figures equal to ArviZ's.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array

_MOST_LAGS = 64


def bulk_diagnostics(
    series: Array, tails: tuple[float, float], slow: Callable[[Array], Array]
) -> Array:
    """R-hat, bulk ESS, tail ESS and MCSE of series shaped (k, chains, draws), as four columns.

    `slow` gives the ESS of the few series whose autocorrelation outlasts the lags taken here.
    """
    count, chains, draws = series.shape
    half = draws // 2
    kept = np.concatenate([series[..., :half], series[..., -half:]], axis=-1)
    rows = kept.reshape(count, -1)
    scores, ordered = _normal_scores(rows)
    low, median, high = np.quantile(ordered, [tails[0], 0.5, tails[1]], axis=1, keepdims=True)
    folded, _ = _normal_scores(np.abs(rows - median))

    def halves(values: Array) -> Array:
        return values.reshape(count, 2 * chains, half)

    def size(values: Array) -> Array:
        found = _effective_size(halves(values))
        if (left := np.isnan(found)).any():
            found[left] = slow(values[left].reshape(-1, chains, 2 * half))
        return found

    return np.column_stack(
        [
            np.fmax(_r_hat(halves(scores)), _r_hat(halves(folded))),
            size(scores),
            np.minimum(*(size((rows <= end).astype(float)) for end in (low, high))),
            rows.std(axis=1, ddof=1) / np.sqrt(size(rows)),
        ]
    )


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
    """By Geyer's initial monotone sequence of paired autocorrelations; NaN if it has not ended."""
    count, total = len(halves), halves[0].size
    centred, within, whole = _variances(halves)
    time, least, active = np.full(count, -1.0), np.full(count, np.inf), np.arange(count)
    for lag in range(0, min(_MOST_LAGS, halves.shape[-1] - 4), 2):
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
    time[active] = np.nan
    return total / np.maximum(time, 1 / np.log10(total))


def _normal_scores(rows: Array) -> tuple[Array, Array]:
    """Each row's normal scores, with tied values sharing their mean rank, and the sorted row."""
    count = rows.shape[1]
    order = (np.argsort(rows, axis=1) + count * np.arange(len(rows))[:, None]).ravel()
    ordered = rows.ravel()[order].reshape(rows.shape)
    table = special.ndtri((np.arange(2 * count) / 2 + 1 - 3 / 8) / (count + 1 / 4))
    ranked = np.tile(table[::2], len(rows))
    # Runs of ties, where the sampler stayed put, are few, so they are put right afterwards.
    tied = np.zeros(rows.size + 1, bool)
    tied[:-1].reshape(rows.shape)[:, 1:] = ordered[:, 1:] == ordered[:, :-1]
    first, last = np.flatnonzero(tied[1:] != tied[:-1]).reshape(-1, 2).T
    shared = table[first % count + last % count]
    ranked[first], ranked[tied[:-1]] = shared, np.repeat(shared, last - first)
    scores = np.empty(rows.size)
    scores[order] = ranked
    return scores.reshape(rows.shape), ordered
