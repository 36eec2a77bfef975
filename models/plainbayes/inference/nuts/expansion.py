"""A polynomial in the place of a log density of many rows, so that a step costs nothing a row.

With many rows and few parameters, the whitened posterior is nearly a standard Normal, and a cubic
or a quartic follows what is left. It is fitted to the full density's gradient where the posterior
lies. If the two log densities differ there by an error of sd e, no mean moves by more than e
posterior sds. It is used only while e is below the Monte Carlo error of n draws, which is 1 / √n.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from plainbayes.inference.nuts.compiled import Callbacks, Program, from_source
from plainbayes.maths.arrays import Array
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.structure import Structure

FEWEST_CELLS = 1000  # with fewer, sampling takes less time than start-up
MOST_VARIABLES = 32  # a cubic needs about d² gradients, and has d³ / 6 terms
MOST_FOR_A_QUARTIC = 12
CHECKS = (8, 48)  # draws at which it is held against the full density; the first if that settles it
FIRST_POINTS = 6

# The table has the number of terms, and for each its coefficient and its four variables. Variable
# d is the number 1.
_SOURCE = """\
def {name}(dim, v, out, logp, addresses):
    d, count = np.int64(dim), np.int64(carray(addresses, 1, np.float64)[0])
    terms = carray(addresses, (count + 1, 5), np.float64)
    variables = carray(addresses, (count + 1, 5), np.uint64)
    x, gradient, total = np.ones(d + 1), np.zeros(d + 1), 0.0
    for i in range(d):
        x[i] = v[i]
    for t in range(1, count + 1):
        i, j, k, m = variables[t, 1], variables[t, 2], variables[t, 3], variables[t, 4]
        first, second = terms[t, 0] * x[i] * x[j], terms[t, 0] * x[k] * x[m]
        total += first * x[k] * x[m]
        gradient[i] += second * x[j]
        gradient[j] += second * x[i]
        gradient[k] += first * x[m]
        gradient[m] += first * x[k]
    for i in range(d):
        out[i] = gradient[i]
    logp[0] = total
    return 0 if abs(total) < np.inf else 3
"""


@dataclass(frozen=True)
class Expansion:
    """In the place of `full`. Each row of `variables` is a term, and its product is taken."""

    full: Program
    coefficients: Array
    variables: Array

    def callbacks(self) -> Callbacks:
        # Neighbouring terms then seldom add to one entry of the gradient, and so need not wait.
        order = np.random.default_rng(0).permutation(len(self.variables))
        terms = np.column_stack([self.coefficients, self.variables.view(float)])[order]
        return Callbacks(self.full.size, from_source(_SOURCE), np.vstack([[len(terms)] * 5, terms]))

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


def is_worth_trying(structure: Structure) -> bool:
    """Not where a link can leave its argument's range, as a polynomial would not see the wall."""
    walled = any(one.link.can_leave(one.argument.range) for one in structure.regressions.values())
    return len(structure.reduced[0]) >= FEWEST_CELLS and not walled


def allowed_error(draws: int) -> float:
    """One Monte Carlo error, and no more with fewer draws than usual."""
    return float(max(draws, 4000) ** -0.5)


@np.errstate(all="ignore")
def expand(program: Program, draws: int) -> Expansion | None:
    """None if none is likely to be close enough. The program is whitened about the peak."""
    if (d := program.size) > MOST_VARIABLES:
        return None
    rng = np.random.default_rng(0)
    first = rng.standard_normal((FIRST_POINTS, d))
    heights, odd, even = _either_side(program, first)
    quartic = np.std(np.vecdot(first, odd) / 2 - heights) / allowed_error(draws)
    degree = 4 if quartic > 0.25 and d <= MOST_FOR_A_QUARTIC else 3
    if not quartic < (10 if degree == 4 else 3):
        return None
    # The gradient has terms of one degree less, and its odd and even ones are fitted apart. If
    # next to nothing is left over, the even ones can do without the opposite points.
    odds, evens = (_monomials(d, range(lowest, degree, 2)) for lowest in (1, 0))
    count = 5 * max(len(odds), len(evens)) // 4
    pairs = max(d + 2 - FIRST_POINTS, 2) if quartic < 0.01 else count
    paired, single = np.split(
        rng.standard_normal((max(count - FIRST_POINTS, pairs) + 2, d)), [pairs]
    )
    odd, even = map(np.vstack, zip((odd, even), _either_side(program, paired)[1:], strict=True))
    alone = _evaluate(program, single)[1]
    if not np.isfinite(np.vstack([odd, even, alone])).all():
        return None
    of_odds = _fitted(_design(np.vstack([first, paired]), odds), odd)
    even = np.vstack([even, alone - _design(single, odds) @ of_odds])
    of_evens = _fitted(_design(np.vstack([first, paired, single]), evens), even)
    terms = _integrated(np.vstack([odds, evens]), np.vstack([of_odds, of_evens]))
    return Expansion(program, *terms)


def _design(points: Array, monomials: Array) -> Array:
    return np.column_stack([points, np.ones(len(points))])[:, monomials].prod(axis=2)


def _fitted(design: Array, gradients: Array) -> Array:
    return np.linalg.solve(design.T @ design, design.T @ gradients)


def _monomials(d: int, degrees: range) -> Array:
    each = (one for k in degrees for one in combinations_with_replacement(range(d), k))
    return np.array([(*one, d, d, d)[:3] for one in each])


def _integrated(monomials: Array, slopes: Array) -> tuple[Array, Array]:
    """From the gradient's terms to the polynomial's: a term of degree k is v·(its gradient) / k."""
    count, d = slopes.shape
    raised = np.column_stack([np.repeat(monomials, d, axis=0), np.tile(np.arange(d), count)])
    keys, place = np.unique(
        np.ravel_multi_index(np.sort(raised).T, [d + 1] * 4), return_inverse=True
    )
    variables = np.column_stack(np.unravel_index(keys, [d + 1] * 4)).astype(np.uint64)
    return np.bincount(place, slopes.ravel()) / (variables < d).sum(axis=1), variables


def _either_side(program: Program, points: Array) -> tuple[Array, Array, Array]:
    """The even part of the log density, and the odd and even parts of its gradient."""
    (up, ahead), (down, behind) = (_evaluate(program, side) for side in (points, -points))
    return (up + down) / 2, (ahead - behind) / 2, (ahead + behind) / 2


def _evaluate(program: Program, points: Array) -> tuple[Array, Array]:
    """The log density and its gradient at each."""
    halves = in_parallel(lambda part: [*map(program.density, part)], np.array_split(points, 2))
    heights, gradients = zip(*halves[0], *halves[1], strict=True)
    return np.array(heights), np.array(gradients)
