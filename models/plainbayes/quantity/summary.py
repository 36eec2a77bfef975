"""Point estimates and intervals of a batch of distributions, as a long table."""

from math import prod

import numpy as np
import pandas as pd

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.empirical import Simulated
from plainbayes.quantity.hdi import highest_density, mode

POINTS = ("median", "mean", "mode")
INTERVALS = ("qi", "hdi")


def summarise(distribution: Distribution, widths: Array, point: str, interval: str) -> pd.DataFrame:
    """A row for each variable, width and piece of an interval, indexed by position."""
    quick = isinstance(distribution, Simulated) and distribution.shortcut
    if quick and interval == "qi" and point != "mode":
        tails = (1 - widths) / 2
        digest = distribution.digest(np.r_[0.5, tails, 1 - tails])
        (mean, sd, median), lower, upper = np.split(digest, [3, 3 + len(widths)])
        estimate = mean if point == "mean" else median
        return _with_points(_equal_tails(lower, upper, widths), estimate, mean, sd)
    found = distribution.piecewise(
        lambda piece: (_summarise(piece, widths, point, interval), prod(piece.shape))
    )
    start = 0
    for table, size in found:
        table.index += start
        start += size
    return pd.concat(table for table, _ in found)


def _summarise(
    distribution: Distribution, widths: Array, point: str, interval: str
) -> pd.DataFrame:
    size = prod(distribution.shape)
    mean, sd = (np.broadcast_to(x, size) for x in (distribution.mean(), distribution.sd()))
    if point == "mean":
        estimate = mean
    else:
        found = mode(distribution) if point == "mode" else distribution.quantile(0.5)
        estimate = np.broadcast_to(found, size)
    if interval == "hdi":
        rows = highest_density(distribution, widths)
    else:
        tails = (1 - widths[:, None]) / 2
        lower, upper = distribution.quantile(tails), distribution.quantile(1 - tails)
        rows = _equal_tails(lower, upper, widths)
    return _with_points(rows, estimate, mean, sd)


def _equal_tails(lower: Array, upper: Array, widths: Array) -> pd.DataFrame:
    size = lower.size // len(widths)
    return pd.DataFrame(
        {"lower": lower.T.ravel(), "upper": upper.T.ravel(), "width": np.tile(widths, size)},
        index=np.repeat(np.arange(size), len(widths)),
    )


def _with_points(rows: pd.DataFrame, estimate: Array, mean: Array, sd: Array) -> pd.DataFrame:
    variable = rows.index.to_numpy()
    rows.insert(0, "estimate", estimate[variable])
    rows.insert(4, "mean", mean[variable])
    rows.insert(5, "sd", sd[variable])
    return rows
