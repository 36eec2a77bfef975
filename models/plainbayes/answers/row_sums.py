"""Sums over sets of rows at each draw, in bounded memory."""

from collections.abc import Callable
from itertools import batched

import numpy as np

from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.rows import Rows


def sums_by(
    index: Array,
    of_rows: Callable[[slice], Array],
    draws: int,
    weight: Array | None = None,
    copies: int = 1,
) -> Array:
    """For each number in `index`, the sum of its rows' draws. Shaped (draws, numbers).

    `of_rows` gives the draws of a few rows at a time, and holds `copies` arrays of that size.

    >>> sums_by(np.array([1, 0, 1]), lambda rows: np.array([[1.0, 2, 4]])[:, rows], 1).tolist()
    [[2.0, 5.0]]
    """
    sums = np.zeros((draws, int(index.max()) + 1))

    def add_up(part: slice) -> tuple[Array, Array]:
        drawn, own = of_rows(part), index[part]
        if weight is not None:
            if not np.ptp(own):
                return own[:1], drawn @ weight[part, None]
            drawn = drawn * weight[part]
        if (np.diff(own) < 0).any():
            order = np.argsort(own, kind="stable")
            drawn, own = drawn[:, order], own[order]
        present, starts = np.unique(own, return_index=True)
        if len(present) == 1:
            return present, drawn.sum(axis=1, keepdims=True)
        return present, np.add.reduceat(drawn, starts, axis=1)

    for batch in batched(chunks(len(index), copies * draws), 16 * copies):
        for present, found in in_parallel(add_up, batch):
            sums[:, present] += found
    return sums


def weighted_means(
    rows: Rows, values: Values, weight: Array, index: Array, of: Argument | None = None
) -> Array:
    """Σ weight × the row's mean, or its argument `of`, for each number in `index`."""

    def means(part: slice) -> Array:
        return rows.mean(values, part) if of is None else rows.argument(of, values, part)

    return sums_by(index, means, max(map(len, values.values())), weight, copies=8)
