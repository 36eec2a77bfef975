"""Integrate one density, or a batch of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.errors import NoExactAnswerError
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.laplace import Frame
from plainbayes.maths.quadrature.grid import ProductGrid, first_grids
from plainbayes.maths.quadrature.joint import draw, normal_scores
from plainbayes.maths.quadrature.marginal import tabulate
from plainbayes.maths.quadrature.modes import find_modes
from plainbayes.maths.quadrature.refine import EFFORTS, Solution, converge
from plainbayes.maths.quadrature.target import Axis, BatchDensity, Target
from plainbayes.maths.special import quiet


@dataclass(frozen=True)
class BatchIntegral:
    """Independent distributions of the same parameters. Each marginal has shape (size,)."""

    marginals: list[Distribution]
    _target: Target
    _solutions: list[Solution]

    @quiet
    def transform(self, uniforms: Array, elements: Array | None = None) -> Array:
        """Joint draws from uniforms, both (n, elements, d). The density is evaluated again."""
        result = np.empty(uniforms.shape)
        elements = np.arange(self._target.size) if elements is None else elements
        for solution in self._solutions:
            places = np.flatnonzero(np.isin(elements, solution.grid.elements))
            if not len(places):
                continue
            order = np.argsort(solution.grid.elements)
            within = np.searchsorted(solution.grid.elements, elements[places], sorter=order)
            grid = solution.grid.take(order[within])
            tables = normal_scores(grid.weigh(self._target, grid.nodes(solution.counts)))
            for rows in chunks(len(uniforms), 100 * len(grid.elements)):
                chosen = uniforms[rows, places]
                result[rows, places] = _draw(self._target.axes, grid, tables, chosen)
        return result


@dataclass(frozen=True)
class Integral:
    """The joint distribution of up to three parameters. Each marginal has shape (1,)."""

    marginals: list[Distribution]
    _axes: tuple[Axis, ...]
    _solution: Solution
    _log_weights: Array

    @quiet
    def transform(self, uniforms: Array) -> Array:
        """Joint draws from uniforms, both (n, d), by the inverse Rosenblatt map."""
        result = np.empty(uniforms.shape)
        for rows in chunks(len(uniforms), 400):
            chosen = uniforms[rows, None]
            result[rows] = _draw(self._axes, self._solution.grid, self._tables, chosen)[:, 0]
        return result

    @quiet
    def nodes(self) -> tuple[Array, Array]:
        """Points (m, d) and weights (m,) that sum to 1, without those of negligible weight."""
        weights = np.exp(self._log_weights[..., 0] - self._log_weights.max())
        keep, grid = np.nonzero(weights > 1e-18), self._solution.grid
        y = [nodes[i] for nodes, i in zip(grid.nodes(self._solution.counts), keep, strict=True)]
        return _natural(self._axes, grid.free(y))[:, 0], weights[keep] / weights[keep].sum()

    @cached_property
    def _tables(self) -> list[Array]:
        return normal_scores(self._log_weights)


def integrate(
    log_density: Callable[[list[Array]], Array],
    axes: Sequence[Axis],
    starts: Sequence[Frame],
    *,
    cost: int = 1,
) -> Integral:
    """Normalise a density of one to three parameters, or raise NoExactAnswerError.

    `log_density` takes one array a parameter, on the natural scale, which broadcast together.
    `starts` are rough places and scales for modes, in unconstrained coordinates, the likeliest
    first. `cost` is the number of data cells behind each point. Marginal quantiles from 0.05% to
    99.95% are right to 1e-4 sd, or 1e-3 sd with three parameters.

    >>> from plainbayes.maths.bounds import UNIT
    >>> def six_of_nine(values):
    ...     return 6 * np.log(values[0]) + 3 * np.log1p(-values[0])
    >>> (p,) = integrate(six_of_nine, [Axis(UNIT)], [Frame(np.zeros(1), np.eye(1))]).marginals
    >>> p.sf(0.5).round(6), p.mean().round(6)
    (array([0.828125]), array([0.636364]))
    """
    target = Target(lambda values, elements: log_density(values), axes, 1, cost)
    centres = np.array([[start.centre] for start in starts], dtype=float)
    frames = np.array([[start.axes] for start in starts], dtype=float)
    marginals, (solution,) = _solve(target, centres, frames)
    assert solution.log_weights is not None
    return Integral(marginals, target.axes, solution, solution.log_weights)


def integrate_batch(
    log_density: BatchDensity,
    axes: Sequence[Axis],
    starts: Sequence[tuple[Array, Array]],
    size: int,
    *,
    cost: int = 1,
) -> BatchIntegral:
    """Normalise `size` independent densities at once, as `integrate` does one.

    `log_density(values, elements)` takes arrays whose last axis follows `elements`, an index array
    that may hold repeats. A start is a centre and a scale that broadcast to (size, d).

    >>> from plainbayes.maths.bounds import POSITIVE
    >>> counts = np.array([1, 10, 1000])
    >>> def poisson(values, elements):
    ...     return counts[elements] * np.log(values[0]) - values[0]
    >>> start = np.zeros((3, 1)), np.ones((3, 1))
    >>> integrate_batch(poisson, [Axis(POSITIVE)], [start], 3).marginals[0].mean().round(4)
    array([   2.,   11., 1001.])
    """
    target, d = Target(log_density, axes, size, cost), len(axes)
    centres, scales = (
        np.array([np.broadcast_to(part, (size, d)) for part in parts], dtype=float)
        for parts in zip(*starts, strict=True)
    )
    marginals, solutions = _solve(target, centres, scales[..., None] * np.eye(d))
    return BatchIntegral(marginals, target, solutions)


@quiet
def _solve(
    target: Target, centres: Array, frames: Array
) -> tuple[list[Distribution], list[Solution]]:
    """Every marginal, and the grids that the first parameter leads."""
    d = len(target.axes)
    if d not in EFFORTS:
        raise NoExactAnswerError(f'Quadrature takes 1 to 3 parameters, not {d}. Use method="nuts".')
    if target.budget < 100 + 20**d:
        target.charge(np.arange(1), 100 + 20**d)
    solutions: list[Solution] = []
    for piece in chunks(target.size, 500):
        elements = np.arange(piece.start, piece.stop)
        modes = find_modes(target, elements, centres[:, piece], frames[:, piece])
        for grid, wanted in first_grids(target, elements, modes):
            solutions.extend(converge(target, grid, wanted))
    marginals: list[Distribution] = [
        tabulate(solutions, k, axis, target.size) for k, axis in enumerate(target.axes)
    ]
    leading = [solution for solution in solutions if 0 in solution.marginals]
    return marginals, [Solution(s.grid, s.counts, {}, s.log_weights) for s in leading]


def _draw(axes: Sequence[Axis], grid: ProductGrid, tables: list[Array], uniforms: Array) -> Array:
    uniforms = np.where([axis.falls for axis in axes], 1 - uniforms, uniforms)
    return _natural(axes, draw(grid, tables, uniforms))


def _natural(axes: Sequence[Axis], free: Sequence[Array]) -> Array:
    return np.stack([a.bounds.constrain(x) for a, x in zip(axes, free, strict=True)], axis=-1)
