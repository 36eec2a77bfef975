"""What the points behind a quantity are too few for: far tails, and moments that lie in them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.special import quiet
from plainbayes.quantity.probability import Cut

SMALL = 0.02  # a probability below this is found again, from points that reach further
POINTS = 2**17  # how many of those there are
_ORDERS = np.array([[1], [2]])


@dataclass(frozen=True)
class Tails:
    """Both functions take the positions of some variables.

    `unsettled` gives the least order of moment that the quantity's points cannot give, or inf.
    `further` gives many more weighted points for each, as (values, weights).
    """

    unsettled: Callable[[Array], Array]
    further: Callable[[Array], tuple[Array, Array]] | None = None

    def take(self, chosen: Array) -> "Tails":
        further = self.further
        return Tails(
            lambda index: self.unsettled(chosen[index]),
            further and (lambda index: further(chosen[index])),
        )

    def mapped(self, function: Callable[[Array], Array]) -> "Tails":
        if (further := self.further) is None:
            return self

        def changed(index: Array) -> tuple[Array, Array]:
            values, weights = further(index)
            return function(values), weights

        return Tails(self.unsettled, changed)

    @quiet
    def moments(self, count: int) -> tuple[Array, Array]:
        """Which means and sds are unsettled, and what `further` makes of them, or else NaN.

        Both are shaped (2, count): the means, and then the sds.
        """
        lost = self.unsettled(np.arange(count)) <= _ORDERS
        found, wanted = np.full(lost.shape, np.nan), np.flatnonzero(lost[1])
        if self.further is None:
            return lost, found
        for part in chunks(len(wanted), POINTS):
            values, weights = self.further(wanted[part])
            mean = np.average(values, axis=0, weights=weights)
            sd = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
            # Many points must carry it, or it may lie past the last of them.
            settled = unsettled_order(values - np.median(values, axis=0), weights, POINTS / 32)
            found[:, wanted[part]] = np.where(settled > _ORDERS, [mean, sd], np.nan)
        return lost, found

    def refined(self, rough: Array, lower: Cut | None, upper: Cut | None) -> Array:
        """The probabilities of a range, with those near 0 or 1 found from `further`."""
        if self.further is None:
            return rough
        found, extreme = rough.copy(), np.flatnonzero(np.minimum(rough, 1 - rough) < SMALL)
        for part in chunks(len(extreme), POINTS):
            values, weights = self.further(extreme[part])
            inside = _beyond(values, lower, True) & ~_beyond(values, upper, False)
            within, outside = (np.einsum("n,nk->k", weights, side) for side in (inside, ~inside))
            found[extreme[part]] = within / (within + outside)
        return found


def _beyond(values: Array, cut: Cut | None, without: bool) -> Array:
    """Which values lie above a cut. A count of 3 times 0.1 is the user's 0.3."""
    if cut is None:
        return np.full(values.shape, without)
    end, below = cut
    slack = min(2e-15 * abs(end), 0.25)
    return values > end + slack if below else values >= end - slack


def fewest_points(n: int, even: bool) -> float:
    """How many of n points a moment must rest on. Random draws are known to be rough."""
    return 200 if even else min(30, n / 100)


@quiet
def unsettled_order(values: Array, weights: Array | float, fewest: float) -> Array:
    """For each column, the least order of 1 and 2 whose moment rests on under `fewest` points.

    The points that a sum of terms t rests on are (Σ t)² / Σ t².
    """
    order, sizes = np.full(values.shape[1], np.inf), np.abs(values) / np.abs(values).max(axis=0)
    for power in (2, 1):
        terms = np.reshape(weights, (-1, 1)) * sizes**power
        order[terms.sum(axis=0) ** 2 / (terms**2).sum(axis=0) < fewest] = power
    return order
