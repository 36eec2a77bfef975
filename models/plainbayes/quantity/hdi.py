"""The mode and the highest-density region, of a distribution, a grid or draws."""

from collections.abc import Iterator
from math import prod

import numpy as np
import pandas as pd

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, take
from plainbayes.maths.distributions.composite import Affine
from plainbayes.maths.distributions.continuous import Point
from plainbayes.maths.distributions.empirical import Atoms, Draws
from plainbayes.maths.special import quiet
from plainbayes.quantity.hdi_draws import draws_mode, draws_regions
from plainbayes.quantity.hdi_exact import highest_peak, level_set
from plainbayes.quantity.unimodal import unimodal_segments

# For each piece: its variable, the position of its width, its two ends, and its probability.
COLUMNS = ["variable", "which", "lower", "upper", "mass"]


@quiet
def mode(distribution: Distribution) -> Array:
    """The most probable value of each variable, or the peak of its density.

    >>> from plainbayes.maths.distributions.continuous import Beta
    >>> mode(Beta([10, 4], [7, 1])).round(6)
    array([0.6, 1. ])
    """
    if isinstance(distribution, Affine):
        return distribution.scale * mode(_base(distribution)) + distribution.shift
    if isinstance(distribution, Draws):
        bounds, discrete = distribution.bounds, distribution.discrete
        return np.array([draws_mode(x, bounds, discrete) for x in distribution.ordered.T])
    if isinstance(distribution, Atoms | Point):
        atoms = _as_atoms(distribution)
        return np.take_along_axis(atoms.values, _likeliest_first(atoms)[:1], axis=0)[0]
    modes = np.empty(prod(distribution.shape))
    for variables, segments in unimodal_segments(distribution):
        modes[variables] = highest_peak(segments)
    return modes


@quiet
def highest_density(distribution: Distribution, widths: Array) -> pd.DataFrame:
    """Columns lower, upper and width, a row for each piece, indexed by the variable's position.

    A discrete distribution adds `mass`, the probability of all the pieces for that width.

    >>> from plainbayes.maths.distributions.counts import Poisson
    >>> highest_density(Poisson([0.5]), np.array([0.95])).round(3).to_numpy().tolist()
    [[0.0, 2.0, 0.95, 0.986]]
    """
    pieces = pd.DataFrame(np.vstack(list(_pieces(distribution, widths))), columns=COLUMNS)
    pieces = pieces.astype({"variable": int, "which": int}).sort_values(COLUMNS[:3])
    pieces["width"] = widths[pieces["which"]]
    pieces["mass"] = pieces.groupby(["variable", "which"])["mass"].transform("sum").clip(upper=1)
    shown = ["lower", "upper", "width", *(["mass"] if distribution.discrete else [])]
    return pieces.set_index("variable")[shown]


def _pieces(distribution: Distribution, widths: Array) -> Iterator[Array]:
    if isinstance(distribution, Affine):
        rows = np.vstack(list(_pieces(_base(distribution), widths)))
        size, owner = prod(distribution.shape), rows[:, :1].astype(int)
        scale, shift = (np.broadcast_to(x, size) for x in (distribution.scale, distribution.shift))
        rows[:, 2:4] = np.sort(scale[owner] * rows[:, 2:4] + shift[owner])
        yield rows
    elif isinstance(distribution, Draws):
        for variable, ordered in enumerate(distribution.ordered.T):
            for which, ends in enumerate(draws_regions(ordered, widths, distribution.discrete)):
                lower, upper = ends.T
                held = np.searchsorted(ordered, upper, "right") - np.searchsorted(ordered, lower)
                yield _rows(variable, which, lower, upper, held / len(ordered))
    elif isinstance(distribution, Atoms | Point):
        yield from _likeliest_atoms(_as_atoms(distribution), widths)
    else:
        for variables, segments in unimodal_segments(distribution):
            for which, width in enumerate(widths):
                among, lower, upper = level_set(segments, width)
                some = take(distribution, variables[among])
                mass = some.cdf(upper) - some.cdf(lower - distribution.discrete)
                yield _rows(variables[among], which, lower, upper, mass)


def _rows(*columns: Array | int) -> Array:
    return np.column_stack(np.broadcast_arrays(*columns))


def _base(distribution: Affine) -> Distribution:
    """The base, with a variable for each of the rescaled distribution's."""
    base, size = distribution.base, prod(distribution.shape)
    if prod(base.shape) == size:
        return base
    return base.take(np.zeros(size, dtype=int))


def _as_atoms(distribution: Atoms | Point) -> Atoms:
    if isinstance(distribution, Atoms):
        return distribution
    return Atoms(distribution.value.reshape(1, -1), np.ones(1))


def _likeliest_first(atoms: Atoms) -> Array:
    """Rows by falling probability. Ties, up to rounding, go to the one nearest the median."""
    off_centre = np.abs(np.cumsum(atoms.weights, axis=0) - atoms.weights / 2 - 0.5)
    return np.lexsort((off_centre, -np.log(atoms.weights).round(11)), axis=0)


def _likeliest_atoms(atoms: Atoms, widths: Array) -> Iterator[Array]:
    order = _likeliest_first(atoms)
    weights = np.take_along_axis(atoms.weights, order, axis=0)
    ahead = np.empty(weights.shape)
    np.put_along_axis(ahead, order, np.cumsum(weights, axis=0) - weights, axis=0)
    total = np.cumulative_sum(atoms.weights, axis=0, include_initial=True)
    for which, width in enumerate(widths):
        inside = (ahead < width * (1 - 1e-12)).T.astype(int)
        change = np.diff(inside, prepend=0, append=0)
        (variable, start), (_, stop) = np.nonzero(change > 0), np.nonzero(change < 0)
        lower, upper = atoms.values[start, variable], atoms.values[stop - 1, variable]
        yield _rows(variable, which, lower, upper, total[stop, variable] - total[start, variable])
