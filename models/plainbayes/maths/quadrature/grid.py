"""Where the nodes of a grid lie."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.quadrature.chebyshev import on_grid
from plainbayes.maths.quadrature.modes import Modes
from plainbayes.maths.quadrature.stretch import Stretch
from plainbayes.maths.quadrature.target import Target

STRONG_CORRELATION = 0.8


@dataclass(frozen=True)
class ProductGrid:
    """A product grid for each of some elements of a batch, which run along every last axis.

    Along axis k the nodes are evenly spaced from `lower[k]` to `upper[k]` in the coordinate t of
    `stretches[k]`, with y = stretch.inverse(t). The unconstrained parameters are
    x[k] = y[k] + Σ shear[k, j] (y[j] − mode[j]), so a grid can lie along a narrow ridge.
    """

    elements: Array
    stretches: tuple[Stretch, ...]
    shear: Array
    lower: Array
    upper: Array

    def take(self, index: Array) -> "ProductGrid":
        return ProductGrid(
            self.elements[index],
            tuple(stretch.take(index) for stretch in self.stretches),
            self.shear[..., index],
            self.lower[:, index],
            self.upper[:, index],
        )

    def free(self, y: Sequence[Array]) -> list[Array]:
        """The unconstrained parameters at grid coordinates y."""
        x = list(y)
        for k, j in np.argwhere(self.shear.any(-1)):
            x[k] = x[k] + self.shear[k, j] * (y[j] - self.stretches[j].centres[0])
        return x

    def nodes(self, counts: Sequence[int]) -> list[Array]:
        """The coordinates y along each axis, shaped (count, elements)."""
        return [
            stretch.inverse(np.linspace(lower, upper, count))
            for stretch, lower, upper, count in zip(
                self.stretches, self.lower, self.upper, counts, strict=True
            )
        ]

    def weigh(self, target: Target, nodes: Sequence[Array]) -> Array:
        """The log density with respect to t at every node, shaped (*counts, elements)."""
        if target.interpolated:
            log_weights = self._interpolate(target, [line[:, 0] for line in nodes])[..., None]
        else:
            log_weights = target(self.free(_mesh(nodes)), self.elements)
        log_weights -= target.peak[self.elements]
        for stretch, along in zip(self.stretches, _mesh(nodes), strict=True):
            log_weights -= np.log(stretch.slope(along))
        return log_weights

    def _interpolate(self, target: Target, lines: list[Array]) -> Array:
        """Only the points that are evaluated are charged, and never more than the whole grid's."""
        unpaid = prod(map(len, lines))

        def at(some: Sequence[Array]) -> Array:
            nonlocal unpaid
            target.charge(self.elements, due := min(prod(map(len, some)), unpaid))
            unpaid -= due
            return target(self.free(_mesh([line[:, None] for line in some])), self.elements)[..., 0]

        return on_grid(at, lines)


def _mesh(lines: Sequence[Array]) -> list[Array]:
    return [np.expand_dims(x, tuple({*range(len(lines))} - {k})) for k, x in enumerate(lines)]


def first_grids(
    target: Target, elements: Array, modes: Modes
) -> Iterator[tuple[ProductGrid, list[int]]]:
    """Grids to start from, each with the parameters whose marginals it is to give.

    A grid gives the marginals of the parameters that it does not shear. So where two are strongly
    correlated, each leads a grid of its own.
    """
    d = len(target.axes)
    missing = np.ones((d, len(elements)), dtype=bool)
    for lead in range(d):
        (index,) = np.nonzero(missing[lead])
        if not len(index):
            continue
        chosen_modes = Modes(
            modes.centres[:, index], modes.axes[:, index], modes.landmarks[:, index]
        )
        grid = _around(target, elements[index], chosen_modes, _shear(chosen_modes.axes[0], lead))
        wanted = missing[:, index] & ~grid.shear.any(1)
        missing[:, index] &= ~wanted
        kinds = np.vstack([np.isfinite(chosen_modes.centres[..., 0]).sum(0), wanted])
        for (count, *flags), alike in groups(kinds):
            part = grid.take(alike)
            stretches = tuple(Stretch(s.centres[:count], s.widths[:count]) for s in part.stretches)
            yield replace(part, stretches=stretches), np.flatnonzero(flags).tolist()


def groups(keys: Array) -> Iterator[tuple[list[int], Array]]:
    """Each distinct column of whole numbers, and where it occurs."""
    order = np.lexsort(keys)
    for index in np.split(order, np.flatnonzero(np.diff(keys[:, order]).any(0)) + 1):
        yield keys[:, index[0]].tolist(), index


def _shear(axes: Array, lead: int) -> Array:
    """Regress each parameter on the coordinates before it, keeping only the strong terms."""
    size, d = axes.shape[:2]
    shear, rows = np.zeros((size, d, d)), axes.copy()
    order = [lead, *(k for k in range(d) if k != lead)]
    for place, k in enumerate(order[1:], 1):
        earlier = rows[:, order[:place]]
        slopes, residual = _regress(rows[:, k], earlier)
        explained = np.abs(slopes) * np.linalg.norm(earlier, axis=-1)
        slopes *= explained / np.hypot(explained, residual[:, None]) > STRONG_CORRELATION
        shear[:, k, order[:place]] = slopes
        rows[:, k] -= (slopes[..., None] * earlier).sum(1)
    return shear


def _regress(row: Array, regressors: Array) -> tuple[Array, Array]:
    """Slopes and residual sd of one linear function of standard Normals on others."""
    if not regressors.shape[-2]:
        return regressors[..., 0], np.linalg.norm(row, axis=-1)
    sd = np.linalg.norm(regressors, axis=-1)
    inverse = np.linalg.pinv(np.nan_to_num(regressors / sd[..., None]))
    slopes = (row[..., None] * inverse).sum(-2) / sd
    return slopes, np.linalg.norm(row - (slopes[..., None] * regressors).sum(-2), axis=-1)


def _around(target: Target, elements: Array, modes: Modes, shear: Array) -> ProductGrid:
    """A grid that reaches 6.5 sd from each mode, and every landmark."""
    d, origin = len(target.axes), modes.centres[0]
    # A shear is nilpotent, so this is the exact inverse of the identity plus it.
    undo = np.eye(d) - shear + shear @ shear
    centres, landmarks = (
        x + ((undo - np.eye(d)) @ (x - origin)[..., None])[..., 0]
        for x in (modes.centres, modes.landmarks)
    )
    axes = undo @ modes.axes
    stretches, lower, upper = [], [], []
    for k, axis in enumerate(target.axes):
        # On a log scale, even a broad mode has a side that falls away within a few units.
        broadest = 1.5 if axis.bounded else np.inf
        centre, sd = centres[..., k], np.linalg.norm(axes[..., k, :], axis=-1)
        width = 2 * np.minimum(_regress(axes[..., k, :], np.delete(axes, k, -2))[1], broadest)
        absent = np.isnan(centre)
        stretch = Stretch(np.where(absent, 0, centre), np.where(absent, np.inf, width))
        reach = 6.5 * np.minimum(sd, broadest)
        ends = stretch.forward(np.vstack([centre - reach, centre + reach, landmarks[..., k]]))
        stretches.append(stretch)
        lower.append(np.fmin.reduce(ends))
        upper.append(np.fmax.reduce(ends))
    return ProductGrid(
        elements, tuple(stretches), np.moveaxis(shear, 0, -1), np.array(lower), np.array(upper)
    )
