"""The probability of a range, with its ends open or closed."""

from math import inf

import numpy as np

from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine
from plainbayes.maths.distributions.empirical import Atoms, Draws
from plainbayes.quantity.arguments import as_number

# An end of a range, and whether the value itself belongs with those below it.
type Cut = tuple[float, bool]


def cuts(
    above: float | None, below: float | None, at_least: float | None, at_most: float | None
) -> tuple[Cut | None, Cut | None]:
    """The lower and upper ends that the user's keywords describe."""
    lower = _cut("above", above, "at_least", at_least)
    upper = _cut("at_most", at_most, "below", below)
    if lower is None and upper is None:
        raise InputError("prob needs a limit: give above=, below=, at_least= or at_most=.")
    if lower and upper and lower[0] > upper[0]:
        raise InputError(
            f"prob: the lower limit {lower[0]:g} is above the upper limit {upper[0]:g}. "
            "For the chance of being outside a range, add the two tails."
        )
    return lower, upper


def _cut(past: str, just_past: float | None, before: str, just_before: float | None) -> Cut | None:
    if just_past is not None and just_before is not None:
        raise InputError(f"prob: {past}= and {before}= set the same limit. Give only one.")
    if just_past is not None:
        return as_number(past, just_past), True
    return None if just_before is None else (as_number(before, just_before), False)


def probability(distribution: Distribution, lower: Cut | None, upper: Cut | None) -> Array:
    """P(lower < X < upper), taken from the nearer tail so that a tiny answer keeps its digits."""
    start, stop = (None if cut is None else _place(distribution, *cut) for cut in (lower, upper))
    if start is None:
        return distribution.cdf(inf if stop is None else stop)
    if stop is None:
        return distribution.sf(start)
    before = distribution.cdf(start)
    from_below, from_above = (
        distribution.cdf(stop) - before,
        distribution.sf(start) - distribution.sf(stop),
    )
    return np.maximum(np.where(before < 0.5, from_below, from_above), 0)


def _place(distribution: Distribution, x: float, past: bool) -> float | Array:
    """A point just past or just before x, so that ≤ and > at that point give the strictness."""
    if not np.isfinite(x):
        return x
    if not distribution.discrete and not isinstance(distribution, Draws):
        return x
    size: float | Array = abs(x)
    if isinstance(distribution, Affine):
        size += np.abs(distribution.shift)
    elif isinstance(distribution, Atoms | Draws) and distribution.discrete:
        size += np.ptp(distribution.values, axis=0)
    # A grid's 0.30000000000000004, and a count of 3 times 0.1, are both the user's 0.3.
    slack = np.minimum((2e-15 if distribution.discrete else 3e-16) * size, 0.25)
    return x + slack if past else np.minimum(x - slack, np.nextafter(x, -inf))
