"""Bases of smooth curves, scaled so that the penalty is the sum of the squared coefficients.

Under standard Normal coefficients, a curve's mean square over the data is 1.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array, chunks

KNOTS = 4  # for each basis function
MOST_CANDIDATES = 5000  # among which the knots of a surface are chosen


@dataclass(frozen=True)
class ThinPlate:
    """The smoothest directions of a thin-plate spline (Wood 2003), less their straight part.

    In one dimension that is a natural cubic spline, which is straight past its last knot. Points
    are (n, d), and are taken from `centre` in units of `scale`. `mixing` turns the knots' radial
    functions, the constant and the coordinates into the basis.
    """

    centre: Array
    scale: Array
    knots: Array
    mixing: Array

    @classmethod
    def learn(cls, points: Array, counts: Array, size: int) -> Self:
        """`size` counts the constant and the straight lines, which are left out."""
        share = counts / counts.sum()
        centre = share @ points
        scale = np.sqrt(share @ (points - centre) ** 2)
        standard = (points - centre) / scale
        distinct = np.unique(standard, axis=0)
        # A curve that may bend on its way to a few far values is all but free there.
        low, high = np.quantile(standard, [0.01, 0.99], 0, method="inverted_cdf", weights=counts)
        reach = (high - low) / 2
        low = np.where(distinct.min(axis=0) < low - reach, low, -np.inf)
        high = np.where(distinct.max(axis=0) > high + reach, high, np.inf)
        near = distinct[((low <= distinct) & (distinct <= high)).all(axis=1)]
        knots = _spread_out(near if len(near) >= size else distinct, KNOTS * size)
        straight = 1 + points.shape[1]
        bends = np.linalg.qr(_with_constant(knots), mode="complete")[0][:, straight:]
        variances, directions = np.linalg.eigh(bends.T @ _radial(knots, knots) @ bends)
        kept = np.flatnonzero(variances > 1e-13 * variances[-1])[::-1][: size - straight]
        radial = bends @ directions[:, kept] / np.sqrt(variances[kept])
        columns = cls(centre, scale, knots, np.pad(radial, [(0, straight), (0, 0)]))(points)
        lines, root = _with_constant(standard), np.sqrt(share)[:, None]
        slopes = np.linalg.lstsq(lines * root, columns * root)[0]
        typical = np.linalg.norm((columns - lines @ slopes) * root)
        return cls(centre, scale, knots, np.vstack([radial, -slopes]) / typical)

    def __call__(self, points: Array) -> Array:
        standard = (points - self.centre) / self.scale
        found = _with_constant(standard) @ self.mixing[len(self.knots) :]
        for part in chunks(len(points), 8 * self.knots.size):
            found[part] += _radial(standard[part], self.knots) @ self.mixing[: len(self.knots)]
        return found

    def saved_form(self) -> dict[str, Any]:
        return {name: value.tolist() for name, value in vars(self).items()}


@dataclass(frozen=True)
class Fourier:
    """Sines and cosines of a cycle of length 1. The penalty is on the second derivative."""

    harmonics: int

    @classmethod
    def learn(cls, points: Array, counts: Array, size: int) -> Self:
        return cls(size // 2)

    def __call__(self, points: Array) -> Array:
        orders = np.arange(1.0, self.harmonics + 1)
        angles, sds = 2 * np.pi * points * orders, orders**-2 / np.linalg.norm(orders**-2)
        return np.hstack([np.cos(angles) * sds, np.sin(angles) * sds])

    def saved_form(self) -> dict[str, Any]:
        return {"harmonics": self.harmonics}


def restored(saved: dict[str, Any]) -> ThinPlate | Fourier:
    if "harmonics" in saved:
        return Fourier(int(saved["harmonics"]))
    return ThinPlate(**{name: np.array(value, float) for name, value in saved.items()})


def _radial(points: Array, knots: Array) -> Array:
    """r³ on a line, and r² log r in a plane."""
    squares = sum((x[:, None] - at) ** 2 for x, at in zip(points.T, knots.T, strict=True))
    return squares * np.sqrt(squares) if points.shape[1] == 1 else special.xlogy(squares, squares)


def _with_constant(points: Array) -> Array:
    return np.column_stack([np.ones(len(points)), points])


def _spread_out(distinct: Array, count: int) -> Array:
    """Quantiles of sorted points on a line. In a plane, each is the farthest from those before."""
    is_line = distinct.shape[1] == 1
    most = min(count if is_line else MOST_CANDIDATES, len(distinct))
    candidates = distinct[np.linspace(0, len(distinct) - 1, most).round().astype(int)]
    if len(candidates) <= count:
        return candidates
    chosen, nearest = [0], np.full(len(candidates), np.inf)
    while len(chosen) < count:
        squares = ((candidates - candidates[chosen[-1]]) ** 2).sum(axis=1)
        nearest = np.minimum(nearest, squares.round(9))  # rounding must not break a grid's ties
        chosen.append(int(nearest.argmax()))
    return candidates[chosen]
