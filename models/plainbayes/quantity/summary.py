"""Point estimates and intervals of a batch of distributions, as a long table."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.empirical import Simulated
from plainbayes.quantity.hdi import highest_density, mode

POINTS = ("median", "mean", "mode")
INTERVALS = ("qi", "hdi")


def pieces(distribution: Distribution) -> Iterator[Distribution]:
    """The batch in consecutive parts, so that simulated draws are made only once."""
    if isinstance(distribution, Simulated):
        return (draws for _, draws in distribution.pieces())
    return iter([distribution])


def piecewise[Result](
    function: Callable[[Distribution], Result], distribution: Distribution
) -> list[Result]:
    """The function of each of `pieces`, several at a time."""
    if isinstance(distribution, Simulated):
        return distribution.piecewise(function)
    return [function(distribution)]


def summarise(distribution: Distribution, widths: Array, point: str, interval: str) -> pd.DataFrame:
    """A row for each variable, width and piece of an interval, indexed by position."""
    found = piecewise(
        lambda piece: (_summarise(piece, widths, point, interval), int(np.prod(piece.shape))),
        distribution,
    )
    start = 0
    for table, size in found:
        table.index += start
        start += size
    return pd.concat(table for table, _ in found)


def _summarise(
    distribution: Distribution, widths: Array, point: str, interval: str
) -> pd.DataFrame:
    size = int(np.prod(distribution.shape))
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
        rows = pd.DataFrame(
            {"lower": lower.T.ravel(), "upper": upper.T.ravel(), "width": np.tile(widths, size)},
            index=np.repeat(np.arange(size), len(widths)),
        )
    variable = rows.index.to_numpy()
    rows.insert(0, "estimate", estimate[variable])
    rows.insert(4, "mean", mean[variable])
    rows.insert(5, "sd", sd[variable])
    return rows
