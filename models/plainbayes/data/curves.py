"""The columns of poly() and bs(), and the training values that fix them."""

from typing import Any

import numpy as np
import pandas as pd

from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array


def recurrence(values: Array, weights: Array, degree: int) -> tuple[float, ...]:
    """b0, a1, b1, a2, ... for orthonormal p0 = 1 / b0, b_k p_k = (x - a_k) p_k-1 - b_k-1 p_k-2."""
    numbers = [float(np.sqrt(weights.sum()))]
    before, current = np.zeros_like(values), np.full_like(values, 1 / numbers[0])
    for _ in range(degree):
        centre = float(weights @ (values * current**2))
        following = (values - centre) * current - numbers[-1] * before
        numbers += [centre, float(np.sqrt(weights @ following**2))]
        before, current = current, following / numbers[-1]
    return tuple(numbers)


def polynomial(values: Array, numbers: tuple[float, ...]) -> Array:
    """p1, p2, ... from the numbers of `recurrence`."""
    columns: list[Any] = [0.0, np.divide(1, numbers[0])]
    for previous, centre, norm in zip(numbers[:-1:2], numbers[1::2], numbers[2::2], strict=True):
        columns.append(((values - centre) * columns[-1] - previous * columns[-2]) / norm)
    return np.array(columns[2:]).T


def knots(values: Array, weights: Array, size: int, term: str) -> tuple[float, ...]:
    """The range and evenly spaced quantiles, as `np.quantile` gives them for repeated rows."""
    order = np.argsort(values)
    ends = np.cumsum(weights[order])
    ranks = (ends[-1] - 1) * np.arange(size - 1) / (size - 2)
    low, high = (
        values[order[np.searchsorted(ends[:-1], rank, side="right")]]
        for rank in (np.floor(ranks), np.ceil(ranks))
    )
    found = low + (high - low) * (ranks % 1)
    if len(pd.unique(values)) <= size or (np.diff(found) <= 0).any():
        raise DataError(
            f"{term}: the data have too few different values, or too many ties, for a spline "
            f"of {size} columns. Lower df, or use poly() or C()."
        )
    return tuple(found.tolist())


def with_ends(values: Array, inner: tuple[float, ...], term: str) -> tuple[float, ...]:
    """The user's knots, in order, between the ends of the data's range."""
    low, high = float(values.min()), float(values.max())
    for knot in inner:
        if not low < knot < high:
            raise DataError(
                f"{term}: the knot {knot:.15g} is not inside the data's range, {low:.15g} to "
                f"{high:.15g}. Leave it out: the ends are knots already."
            )
    places, distinct = (low, *inner, high), np.unique(values)
    # Each B-spline needs a value of its own where it is above 0 (Schoenberg and Whitney).
    padded, taken = np.pad(places, 3, mode="edge"), low
    for start, end in zip(padded[1:-5], padded[5:-1], strict=True):
        taken = distinct[np.searchsorted(distinct, max(start, taken), side="right")]
        if taken >= end:
            raise DataError(
                f"{term}: the data have too few different values from {start:.15g} to "
                f"{end:.15g} for the knots there. Use fewer knots, or move them."
            )
    return places


def spline(values: Array, places: tuple[float, ...]) -> Array:
    """Cubic B-splines with knots at `places`, less the first, whose part the intercept takes."""
    from scipy.interpolate import BSpline

    return BSpline(np.pad(places, 3, mode="edge"), np.eye(len(places) + 2)[:, 1:], 3)(values)
