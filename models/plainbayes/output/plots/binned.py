"""What a fit says at places along an axis: the mean there, and a new outcome.

A bin holds some rows. Its mean is the rows' fitted mean, weighted by their trials or
exposure, and its new outcome is that of one of the rows, picked at random.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.rows import Rows

OUTCOMES = 20_000  # simulated at each bin, which puts a band's edge within 0.02 sd
MOST_ROWS = 200  # of a bin, for its outcomes


@dataclass(frozen=True)
class Bands:
    """`mean` and `outcome` are shaped (3, bins): lower end, median, upper end."""

    x: Array
    mean: Array
    outcome: Array
    cut: bool


@np.errstate(all="ignore")
def binned_bands(
    rows: Rows,
    values: Values,
    x: Array,
    bins: Sequence[Array],
    *,
    per: float | None,
    width: float,
    rng: np.random.Generator,
) -> Bands:
    """With `per`, counts become rates for that many trials or that much exposure.

    `cut` says that a straight line took the mean below its range, where it is held.
    """
    rates, factor = per is not None, per or 1.0
    values = rows.with_new_groups(values, rng)
    draws, lowest = len(next(iter(values.values()))), rows.family.mean_range.lower
    levels, cut = [(1 - width) / 2, 0.5, (1 + width) / 2], False
    # Every bin gets the same random numbers, so that noise does not ripple the bands.
    seed = rng.integers(2**63)
    means, outcomes = [], []
    for index in bins:
        weights = rows.size[index] if rates else np.ones(len(index))
        mean = np.zeros(draws)
        for part in chunks(len(index), draws):
            fitted = (rows.mean if rates else rows.expected)(values, index[part])
            cut |= bool(np.mean(fitted < lowest) > levels[0])
            mean += np.maximum(fitted, lowest) @ (weights[part] / weights.sum())
        rng = np.random.default_rng(seed)
        some = rng.choice(index, min(len(index), MOST_ROWS), replace=False)
        simulated = rows.outcome(values, some).sample(-(-OUTCOMES // (draws * len(some))), rng)
        means.append(np.quantile(mean, levels))
        simulated = simulated / rows.size[some] if rates else simulated
        outcomes.append(np.quantile(simulated, levels, method="inverted_cdf"))
    centres = np.array([x[index].mean() for index in bins])
    return Bands(centres, factor * np.transpose(means), factor * np.transpose(outcomes), cut)


def bin_rows(x: Array, most: int) -> list[Array]:
    """Rows by their distinct values of x, or if there are more than `most`, in bins.

    The bins have about equal counts. A large table has smaller ones at each end, to reach further.
    """
    distinct = np.unique(x)
    if len(distinct) > most:
        ends = np.array([share for share in (0.002, 0.01) if share * len(x) >= MOST_ROWS / 2])
        shares = np.r_[np.arange(most) / most, ends, 1 - ends]
        distinct = np.unique(np.quantile(x, shares, method="inverted_cdf"))
    order = np.argsort(x, kind="stable")
    return np.split(order, np.searchsorted(x[order], distinct[1:]))
