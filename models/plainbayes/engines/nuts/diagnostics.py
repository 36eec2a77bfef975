"""R-hat, effective sample sizes and Monte Carlo error, by ArviZ, for thousands of variables."""

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.numerics.arrays import Array, chunks

COLUMNS = ["r_hat", "ess_bulk", "ess_tail", "mcse"]


def effective_size(series: Array) -> Array:
    """For the mean of each series, shaped (k, chains, draws)."""
    from arviz_stats.base import array_stats

    return np.atleast_1d(array_stats.ess(series, method="mean"))


@np.errstate(all="ignore")
def diagnose(values: Array, chains: int) -> pd.DataFrame:
    """One row for each column of `values`. A constant has no diagnostics.

    The figures are those of az.summary, with tails at 5% and 95%. ArviZ would rank each variable
    three times, one at a time; here all are ranked at once, and it does the rest.
    """
    from arviz_stats.base import array_stats

    found = np.full((values.shape[1], len(COLUMNS)), np.nan)
    for part in chunks(values.shape[1], 8 * len(values)):
        rows = np.ascontiguousarray(values[:, part].T)
        moving = rows.max(axis=1) > rows.min(axis=1)
        if not moving.any():
            continue
        rows = rows[moving]
        scores, ordered = _normal_scores(rows)
        low, median, high = np.quantile(ordered, [0.05, 0.5, 0.95], axis=1, keepdims=True)
        folded, _ = _normal_scores(np.abs(rows - median))
        # ArviZ takes a spread below 1e-15 for a constant, so the draws are standardised.
        spread = np.abs(rows - median).max(axis=1, keepdims=True)
        standard = (rows - median) / spread
        shape = (len(rows), chains, -1)
        halves = [one.reshape(shape) for one in (scores, folded)]
        if chains == 1:  # R-hat can still compare the halves of one chain
            halves = [one[..., : len(values) // 2 * 2].reshape(len(rows), 2, -1) for one in halves]
        tails = [effective_size((rows <= end).reshape(shape)) for end in (low, high)]
        error = standard.std(axis=1, ddof=1) / np.sqrt(effective_size(standard.reshape(shape)))
        found[part][moving] = np.column_stack(
            [
                np.fmax(*(array_stats.rhat(one, method="split") for one in halves)),
                effective_size(scores.reshape(shape)),
                np.minimum(*tails),
                error * spread[:, 0],
            ]
        )
    return pd.DataFrame(found, columns=COLUMNS)


def _normal_scores(rows: Array) -> tuple[Array, Array]:
    """Each row's normal scores, with tied values sharing their mean rank, and the sorted row."""
    count = rows.shape[1]
    order = np.argsort(rows, axis=1)
    ordered = np.take_along_axis(rows, order, axis=1)
    starts = np.ones(rows.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=rows.size)
    table = special.ndtri((np.arange(2 * count) / 2 + 1 - 3 / 8) / (count + 1 / 4))
    ranked = np.repeat(table[2 * (first % count) + lengths - 1], lengths).reshape(rows.shape)
    scores = np.empty(rows.shape)
    np.put_along_axis(scores, order, ranked, axis=1)
    return scores, ordered
