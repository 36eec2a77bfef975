"""R-hat, effective sample sizes and Monte Carlo error, with tails at 5% and 95%.

They are ArviZ's. It takes 4 ms a variable, which for thousands of groups is longer than sampling,
so large blocks get the same figures from `bulk_diagnostics`.
"""

import numpy as np
import pandas as pd

from plainbayes.inference.nuts.bulk_diagnostics import bulk_diagnostics
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.threads import in_parallel

COLUMNS = ["r_hat", "ess_bulk", "ess_tail", "mcse"]
TAILS = (0.05, 0.95)
MOST_BY_ARVIZ = 10


def effective_size(series: Array) -> Array:
    """For the mean of each series, shaped (k, chains, draws)."""
    from arviz_stats.base import array_stats

    return np.atleast_1d(array_stats.ess(series, method="mean"))


def diagnose(values: Array, chains: int) -> pd.DataFrame:
    """One row for each column of `values`. A constant has no diagnostics."""
    found = np.full((values.shape[1], len(COLUMNS)), np.nan)

    @np.errstate(all="ignore")
    def fill(part: slice) -> None:
        rows = np.ascontiguousarray(values[:, part].T)
        # ArviZ takes a spread below 1e-15 for a constant, so draws are scaled, by a power of two.
        spread = 2.0 ** np.ceil(np.log2(np.ptp(rows, axis=1)))
        moving = (spread > 0) & np.isfinite(spread)
        series = (rows[moving] / spread[moving, None]).reshape(-1, chains, len(values) // chains)
        if not len(series):
            return
        if len(found) <= MOST_BY_ARVIZ:
            figures = _by_arviz(series)
        else:
            figures = bulk_diagnostics(series, TAILS, effective_size)
        figures[:, -1] *= spread[moving]
        found[part][moving] = figures

    in_parallel(fill, chunks(len(found), 8 * len(values)))
    return pd.DataFrame(found, columns=COLUMNS)


def _by_arviz(series: Array) -> Array:
    from arviz_stats.base import array_stats

    count, chains, draws = series.shape
    # R-hat can still compare the halves of a single chain.
    compared = series if chains > 1 else series[..., : draws // 2 * 2].reshape(count, 2, -1)
    return np.column_stack(
        [
            array_stats.rhat(compared),
            array_stats.ess(series, method="bulk"),
            array_stats.ess(series, method="tail", prob=TAILS),
            array_stats.mcse(series, method="mean"),
        ]
    )
