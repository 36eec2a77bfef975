"""A coordinate in which evenly spaced nodes crowd at each mode and thin out along the tails."""

from dataclasses import dataclass

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.roots import refine_root


@dataclass(frozen=True)
class Stretch:
    """t(x) = Σ asinh((x − centre) / width) over the modes, for each element of a batch.

    Both fields are (modes, elements). An element with fewer modes is padded with infinite widths.
    """

    centres: Array
    widths: Array

    def take(self, index: Array) -> "Stretch":
        return Stretch(self.centres[:, index], self.widths[:, index])

    def forward(self, x: Array) -> Array:
        terms = [np.arcsinh((x - c) / w) for c, w in zip(self.centres, self.widths, strict=True)]
        return sum(terms[1:], terms[0])

    def slope(self, x: Array) -> Array:
        terms = [1 / np.hypot(x - c, w) for c, w in zip(self.centres, self.widths, strict=True)]
        return sum(terms[1:], terms[0])

    def inverse(self, t: Array) -> Array:
        if np.isinf(self.widths[1:]).all():
            return self.centres[0] + self.widths[0] * np.sinh(t)
        # Solve for the nearest mode's own term, y. t rises at least as fast, which brackets y.
        centre, width, gap = np.zeros_like(t), np.ones_like(t), np.full_like(t, np.inf)
        for c, w in zip(self.centres, self.widths, strict=True):
            offset = t - self.forward(c)
            nearer = (np.abs(offset) < np.abs(gap)) & np.isfinite(w)
            centre, width, gap = np.where(
                nearer, np.broadcast_arrays(c, w, offset), [centre, width, gap]
            )

        def excess(y: Array) -> tuple[Array, Array]:
            x = centre + width * np.sinh(y)
            miss, slope = self.forward(x) - t, self.slope(x)
            rounding = slope * np.spacing(np.abs(x))
            return np.where(np.abs(miss) < rounding, 0, miss), slope * width * np.cosh(y)

        y = refine_root(excess, np.minimum(gap, 0), np.maximum(gap, 0), gap)
        return centre + width * np.sinh(y)
