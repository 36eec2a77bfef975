"""A cubic in the place of a log density of many rows, so that a gradient costs nothing a row.

With many rows and few parameters, the whitened posterior is nearly a standard Normal, and a cubic
follows what is left. It is fitted to the full density's gradient where the posterior lies. If the
two log densities differ by an error of sd e there, no mean moves by more than e posterior sds, and
n draws have a Monte Carlo error of 1 / √n. So the cubic is used only while e is below that.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from plainbayes.inference.nuts.compiled import Callbacks, Program, from_source
from plainbayes.maths.arrays import Array
from plainbayes.maths.threads import in_parallel
from plainbayes.progress import stage

FEWEST_CELLS = 1000  # with fewer, sampling takes less time than start-up
MOST_VARIABLES = 32  # the fit needs about d² gradients, and each step d³ products
CHECKS = (8, 48)  # draws at which it is held against the full density; the first if that settles it
FIRST_POINTS = 6

_SOURCE = """\
def {name}(dim, v, out, logp, addresses):
    d = np.int64(dim)
    c = carray(addresses, (d, d + 1, d + 1), np.float64)
    total = 0.0
    for i in range(d):
        second = third = 0.0
        for j in range(d):
            inner = 0.0
            for k in range(d):
                inner += c[i, j, k] * v[k]
            second += c[i, j, d] * v[j]
            third += inner * v[j]
        out[i] = c[i, d, d] + second + third
        total += v[i] * (c[i, d, d] + second / 2 + third / 3)
    logp[0] = total
    return 0 if abs(total) < np.inf else 3
"""


@dataclass(frozen=True)
class Cubic:
    """slope·v + curve(v, v) / 2 + skew(v, v, v) / 3, in the place of `full`."""

    full: Program
    slope: Array
    curve: Array
    skew: Array

    def callbacks(self) -> Callbacks:
        d = len(self.slope)
        table = np.zeros((d, d + 1, d + 1))
        table[:, :d, :d], table[:, :d, d], table[:, d, d] = self.skew, self.curve, self.slope
        return Callbacks(d, from_source(_SOURCE), table)

    def error_at(self, draws: Array, sampled: Array) -> float:
        """The sd of the error in the `sampled` log density.

        One that grows in the tails shows at the draws furthest from the peak. Each of those stands
        for itself alone, and the typical ones for all the rest.
        """
        by_distance = np.argsort(-(draws**2).sum(axis=1))
        for count in CHECKS:
            spread = np.linspace(0, len(draws) - 1, count).astype(int)
            chosen = np.r_[spread, by_distance[: count // 2]]
            errors = _evaluate(self.full, draws[chosen])[0] - sampled[chosen]
            typical, far = errors[:count], errors[count:] - errors[:count].mean()
            error = float(np.sqrt(typical.var(ddof=1) + far @ far / len(draws)))
            if error < allowed_error(len(draws)) / 10:
                break
        return error


def allowed_error(draws: int) -> float:
    """One Monte Carlo error, and no more with fewer draws than usual."""
    return float(max(draws, 4000) ** -0.5)


@np.errstate(all="ignore")
@stage("expanding the density")
def expand(program: Program, draws: int) -> Cubic | None:
    """None if no cubic is likely to be close enough. The program is whitened about the peak."""
    if (d := program.size) > MOST_VARIABLES:
        return None
    rows, columns = np.triu_indices(d)
    points = np.random.default_rng(0).standard_normal((8 + 5 * len(rows) // 4, d))
    first, rest = np.split(points, [FIRST_POINTS])
    heights, odd, even = _either_side(program, first)
    if not np.std(np.vecdot(first, odd) / 2 - heights) < 4 * allowed_error(draws):  # the quartic
        return None
    odd, even = map(np.vstack, zip((odd, even), _either_side(program, rest)[1:], strict=True))
    if not np.isfinite([odd, even]).all():
        return None
    curve = np.linalg.lstsq(points, odd)[0]
    products = np.column_stack([np.ones(len(points)), points[:, rows] * points[:, columns]])
    slope, *pairs = np.linalg.solve(products.T @ products, products.T @ even)
    skew = np.zeros((d, d, d))
    skew[rows, columns] = pairs
    skew = np.mean([skew.transpose(order) for order in permutations(range(3))], axis=0)
    return Cubic(program, slope, (curve + curve.T) / 2, skew)


def _either_side(program: Program, points: Array) -> tuple[Array, Array, Array]:
    """The even part of the log density, and the odd and even parts of its gradient."""
    (up, ahead), (down, behind) = (_evaluate(program, side) for side in (points, -points))
    return (up + down) / 2, (ahead - behind) / 2, (ahead + behind) / 2


def _evaluate(program: Program, points: Array) -> tuple[Array, Array]:
    """The log density and its gradient at each."""
    halves = in_parallel(lambda part: [*map(program.density, part)], np.array_split(points, 2))
    heights, gradients = zip(*halves[0], *halves[1], strict=True)
    return np.array(heights), np.array(gradients)
