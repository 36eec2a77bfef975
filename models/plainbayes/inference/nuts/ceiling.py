"""Keep a probability under the log link below 1, by the change of variables `changes.lower`.

A path that met the wall at p = 1 would count as divergent. This moves the wall to infinity.
The coefficients that it moves are those of term 0, the fixed term of the model's formula.
"""

import numpy as np
from scipy import special

from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.maths.arrays import Array, Values, chunks


def ceiling_inputs(coordinates: Coordinates) -> Values:
    """There are none unless unbounded coefficients can move every row alike, by `direction`.

    1 / `sharpness` is about the standard error of the overall level.
    """
    structure, regression = coordinates.structure, coordinates.structure.regression
    if not regression or regression.link.range.upper <= regression.argument.range.upper:
        return {}
    fixed, response = regression.fixed, structure.response
    if not fixed.free or any(any(one.bounds.finite) for one in fixed.free):
        return {}
    columns = (fixed.coded.columns @ fixed.basis)[:, coordinates.order_within(0)]
    lengths = np.linalg.norm(columns, axis=0)
    direction = np.linalg.lstsq(columns / lengths, np.ones(len(columns)))[0] / lengths
    if np.abs(columns @ direction - 1).max() > 1e-9:
        return {}
    assert regression.rough is not None
    weights = np.minimum(regression.rough.weights, structure.cells.weight / (1 - response.typical))
    sharpness = np.array(np.sqrt(1 + weights.sum()))
    return {"ceiling.direction": direction, "ceiling.sharpness": sharpness}


def lower(coordinates: Coordinates, inputs: Values, x: Array) -> Array:
    """Move each row of x, in place, and give its log Jacobian."""
    log_jacobian, structure = np.zeros(len(x)), coordinates.structure
    if "ceiling.direction" not in inputs:
        return log_jacobian
    linear = structure.reduced[1][structure.family.first.name]
    places, sharpness = coordinates.places(0), inputs["ceiling.sharpness"]
    for part in chunks(len(x), len(linear.offset) + x.shape[1]):
        top = linear.predictor(coordinates.values(x[part].copy())).max(axis=1)
        log_jacobian[part] = special.log_expit(-sharpness * top)
        x[part, places] += np.outer(log_jacobian[part] / sharpness, inputs["ceiling.direction"])
    return log_jacobian
