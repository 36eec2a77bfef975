"""The distribution of one parameter, interpolated between the nodes of its grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution, level_below
from plainbayes.maths.quadrature import interpolant
from plainbayes.maths.quadrature.refine import Solution
from plainbayes.maths.quadrature.stretch import Stretch
from plainbayes.maths.quadrature.target import Axis
from plainbayes.maths.roots import refine_root


@dataclass(frozen=True)
class Tabulation:
    """Each element's nodes, laid end to end. Node i is at t = lower + i × step, in row first + i.

    `roots` are those of `interpolant`. `tails` is the probability below a node or, past the
    median, minus the probability above it, so that both tails keep their digits.
    """

    stretch: Stretch
    lower: Array
    step: Array
    first: Array
    count: Array
    mean: Array
    sd: Array
    roots: Array
    tails: Array

    def polynomial(self, row: Array) -> Array:
        return interpolant.polynomial(self.roots[np.add.outer(interpolant.STENCIL, row)])

    def locate(self, free: Array, element: Array) -> tuple[Array, Array, Array]:
        """The row of the cell that holds each point, the share across, and which are outside."""
        t = self.stretch.take(element).forward(np.clip(free, -1e150, 1e150))
        place, last = (t - self.lower[element]) / self.step[element], self.count[element] - 1
        cell = np.fmax(np.minimum(np.floor(place), last - 1), 0).astype(int)
        outside = np.where(place < 0, -1, place > last)
        return self.first[element] + cell, np.clip(place - cell, 0, 1), outside

    def point(self, row: Array, share: Array | float, element: Array) -> Array:
        place = row - self.first[element] + share
        return self.stretch.take(element).inverse(self.lower[element] + place * self.step[element])


@dataclass(frozen=True)
class Marginal(Distribution):
    """Some elements of a table, on the parameter's natural scale."""

    axis: Axis
    table: Tabulation
    elements: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.elements.shape

    @property
    def bounds(self) -> Bounds:
        return self.axis.bounds

    def take(self, index: Array | slice) -> "Marginal":
        return replace(self, elements=self.elements[..., index])

    def mean(self) -> Array:
        return self.table.mean[self.elements]

    def sd(self) -> Array:
        return self.table.sd[self.elements]

    def _cdf(self, x: Array, upper: bool) -> Array:
        tail = self._each(self._signed_tail_at, x)
        return np.clip(~np.signbit(tail) - tail if upper else np.signbit(tail) + tail, 0, 1)

    def _log_density(self, x: Array) -> Array:
        return self._each(self._log_density_at, x)

    def _quantile(self, q: Array, upper: bool) -> Array:
        return self._each(self._quantile_at, level_below(q, upper))

    def _each(self, function: Callable[[Array, Array], Array], x: Array) -> Array:
        values, elements = np.broadcast_arrays(x, self.elements)
        result = np.empty(values.size)
        for piece in chunks(values.size, 200):
            result[piece] = function(values.flat[piece], elements.flat[piece])
        return np.where(np.isnan(values), np.nan, result.reshape(values.shape))

    def _free(self, x: Array) -> Array:
        return self.bounds.unconstrain(np.clip(x, self.bounds.lower, self.bounds.upper))

    def _signed_tail_at(self, x: Array, element: Array) -> Array:
        row, share, outside = self.table.locate(self._free(x), element)
        start = self.table.tails[row]
        mass = interpolant.partial_mass(self.table.polynomial(row), share)
        tail = np.where(outside, -0.0 * outside, np.copysign(start + mass, start))
        return -tail if self.axis.falls else tail

    def _log_density_at(self, x: Array, element: Array) -> Array:
        table, stretch = self.table, self.table.stretch.take(element)

        def level(row: Array, share: Array, free: Array) -> Array:
            density = interpolant.density(table.polynomial(row), share)
            return np.log(density * stretch.slope(free) / table.step[element])

        free = self._free(x)
        if any(self.bounds.finite):
            free = np.clip(free, -745, 745)  # at a bound itself, the limit from inside
        row, share, outside = table.locate(free, element)
        result = level(row, share, free)
        if outside.any():
            # Past the grid, where the probability is negligible, the last cell's slope goes on.
            edge, inner = table.point(row, share, element), table.point(row, 1 - share, element)
            height = level(row, share, edge)
            fall = np.minimum(height - level(row, 1 - share, inner), 0)
            continued = np.fmax(height + fall * (free - edge) / (edge - inner), -np.inf)
            result = np.where(outside, continued, result)
        inside = np.isfinite(x) & (x >= self.bounds.lower) & (x <= self.bounds.upper)
        return np.where(inside, result - self.bounds.log_jacobian(free), -np.inf)

    def _quantile_at(self, q: Array, element: Array) -> Array:
        table = self.table
        below, above = (1 - q, q) if self.axis.falls else (q, 1 - q)

        def shortfall(row: Array) -> Array:
            tail = table.tails[row]
            return np.where(np.signbit(tail), -above, below) - tail

        row, end = table.first[element], table.first[element] + table.count[element] - 1
        while (end - row > 1).any():
            middle = (row + end) // 2
            short = shortfall(middle) >= 0
            row, end = np.where(short, middle, row), np.where(short, end, middle)
        coefficients, mass = table.polynomial(row), shortfall(row)

        def excess(share: Array) -> tuple[Array, Array]:
            reached = interpolant.partial_mass(coefficients, share)
            return reached - mass, interpolant.density(coefficients, share)

        guess = np.fmax(np.minimum(mass / (mass - shortfall(row + 1)), 1), 0)
        share = refine_root(excess, np.zeros_like(q), np.ones_like(q), guess)
        x = self.bounds.constrain(table.point(row, share, element))
        x = np.where(q == 0, self.bounds.lower, np.where(q == 1, self.bounds.upper, x))
        return np.where((q >= 0) & (q <= 1), x, np.nan)


def tabulate(solutions: Sequence[Solution], k: int, axis: Axis, size: int) -> Marginal:
    """Gather parameter k's marginal from the solutions that hold it."""
    solutions = [solution for solution in solutions if k in solution.marginals]
    modes = max(len(solution.grid.stretches[k].centres) for solution in solutions)
    rows = sum((s.counts[k] + 2 * interpolant.PAD) * len(s.grid.elements) for s in solutions)
    lower, step, mean, sd = np.empty((4, size))
    first, count = np.empty((2, size), dtype=int)
    roots, tails = np.empty((2, rows))
    stretch = Stretch(np.zeros((modes, size)), np.full((modes, size), np.inf))
    start = 0
    for solution in solutions:
        grid = solution.grid
        elements, stretched = grid.elements, grid.stretches[k]
        log_weights, mean[elements], sd[elements] = solution.marginals[k]
        new_roots, new_tails = _columns(log_weights)
        span = slice(start, start + new_roots.size)
        roots[span], tails[span] = new_roots.T.ravel(), new_tails.T.ravel()
        first[elements] = np.arange(span.start, span.stop, len(new_roots)) + interpolant.PAD
        count[elements], lower[elements] = len(log_weights), grid.lower[k]
        step[elements] = (grid.upper[k] - grid.lower[k]) / (len(log_weights) - 1)
        stretch.centres[: len(stretched.centres), elements] = stretched.centres
        stretch.widths[: len(stretched.widths), elements] = stretched.widths
        start = span.stop
    table = Tabulation(stretch, lower, step, first, count, mean, sd, roots, tails)
    return Marginal(axis, table, np.arange(size))


def _columns(log_weights: Array) -> tuple[Array, Array]:
    roots = interpolant.padded_roots(log_weights)
    masses = interpolant.masses(roots)
    total = masses.sum(0)
    masses = np.pad(masses / total, [(interpolant.PAD + 1, interpolant.PAD + 1), (0, 0)])
    below, above = np.cumsum(masses, axis=0)[:-1], np.cumsum(masses[::-1], axis=0)[-2::-1]
    return roots / total ** (1 / interpolant.POWER), np.where(below <= above, below, -above)
