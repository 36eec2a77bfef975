"""Weighted sums of the means of rows, in bounded memory."""

from itertools import batched

import numpy as np

from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.rows import Rows


def weighted_means(
    rows: Rows, values: Values, weight: Array, index: Array, of: Argument | None = None
) -> Array:
    """Σ weight × the row's mean, for each run of the sorted `index`, a few rows at a time."""
    draws = max(map(len, values.values()))
    sums = np.zeros((draws, int(index[-1]) + 1))

    def add_up(part: slice) -> tuple[Array, Array]:
        present, starts = np.unique(index[part], return_index=True)
        means = rows.mean(values, part) if of is None else rows.argument(of, values, part)
        if len(present) == 1:
            return present, means @ weight[part, None]
        return present, np.add.reduceat(means * weight[part], starts, axis=1)

    for batch in batched(chunks(len(rows), 8 * draws), 128):
        for present, found in in_parallel(add_up, batch):
            sums[:, present] += found
    return sums
