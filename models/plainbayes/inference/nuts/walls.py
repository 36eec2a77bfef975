"""Take a soft wall out of a regression's posterior, by the change of variables `changes.bend`.

A far row with no events bounds its linear predictor sharply above, and hardly at all below. Paths
that meet that wall diverge, unless every step is tiny. It moves the coefficients of term 0.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from plainbayes.inference.graphs.linear import MANY_CELLS
from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.symbolic import owned, within

VAGUE = 2.0  # a cell whose linear predictor has a smaller sd makes no wall
LOPSIDED = 4.0  # times as far as the wall, that the density must reach on the other side
DEEP = 8.0  # the fall in log density that marks the wall
LEFT = 0.005  # of the slope beyond it, so that every value can still be reached
STEPS = np.geomspace(0.05, 100, 60)  # in sds


def wall_inputs(
    coordinates: Coordinates, centre: Array, axes: Array, density: Callable[[Array], float]
) -> Values:
    """For the vaguest cell, if it has a wall. `density` is of v, where x = centre + axes @ v.

    With few cells there are none: short steps then cost less than another compiled model.
    """
    structure, regression = coordinates.structure, coordinates.structure.regression
    if not regression or structure.latent_terms or len(structure.reduced[0]) < MANY_CELLS:
        return {}
    fixed, places = regression.fixed, coordinates.places(0)
    is_bounded = not fixed.free or any(any(one.bounds.finite) for one in fixed.free)
    if (
        is_bounded
        or regression.link.is_linear
        or regression.link.can_leave(regression.argument.range)
    ):
        return {}
    basis = fixed.basis[:, coordinates.order_within(0)]
    variances = ((fixed.coded.columns @ (basis @ axes[places])) ** 2).sum(axis=1)
    if (sd := np.sqrt(variances.max())) < VAGUE:
        return {}
    row = fixed.coded.columns[variances.argmax()] @ basis
    along = row @ axes[places] / sd
    top = density(0 * along)
    falls = top - np.array([[density(side * x * along) for x in STEPS] for side in (1, -1)])
    falls = np.maximum.accumulate(np.nan_to_num(falls, nan=1e9).clip(1e-9, 1e9), axis=1)
    near, far = sd * np.array([[np.interp(x, one, STEPS) for one in falls] for x in (1, DEEP)])
    if far.max() < LOPSIDED * far.min():
        return {}
    side = 1 if far[0] < far[1] else -1
    found = {
        "row": side * row,
        "direction": side * (axes @ along)[places] / sd,
        "place": side * row @ centre[places] + far.min(),
        "sharpness": 2 / near.max(),
        "taken": 1 - LEFT,
    }
    return owned("wall", {name: np.array(x, float) for name, x in found.items()})


def bend(coordinates: Coordinates, inputs: Values, x: Array) -> Array:
    """Move each row of x, in place, and give its log Jacobian."""
    if not (wall := within(inputs, "wall")):
        return np.zeros(len(x))
    places = coordinates.places(0)
    past = wall["sharpness"] * (x[:, places] @ wall["row"] - wall["place"])
    shift = wall["taken"] * special.log_expit(-past) / wall["sharpness"]
    x[:, places] += np.outer(shift, wall["direction"])
    return np.log1p(-wall["taken"] * special.expit(past))
