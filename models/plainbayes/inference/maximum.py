"""The maximum-likelihood estimate, to set beside the posterior."""

from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.errors import FitError, InputError, PriorError
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.starts import pilot_start, starts
from plainbayes.modelling.structure import Structure

_FAR = 12.0  # on the log scale, past which an estimate is taken to be at the end of its range


@np.errstate(all="ignore")
def maximum_likelihood(structure: Structure) -> pd.Series:
    """Fixed parameters stay fixed. No other prior counts, nor any range that a prior sets."""
    if structure.latent_terms:
        raise InputError("Maximum likelihood is for formulas without group terms.")
    for regression in structure.regressions.values():
        every = np.ones(len(regression.fixed.free), bool)
        if names := regression.fixed.separated(every, structure.cells.weight):
            raise PriorError(
                f"There is no maximum: the data are separated along {', '.join(names)}."
            )
    if not structure.free:
        values = structure.complete({})
    elif structure.is_plain and structure.family.reduction != "rows":
        values = _by_formula(structure)
    else:
        each = [_by_search(structure, group) for group in range(structure.copies)]
        values = {name: np.concatenate([np.ravel(one[name]) for one in each]) for name in each[0]}
    values = structure.with_mean(values)
    variables = [
        variable for variable in structure.variables if variable.shown and variable.name in values
    ]
    names = pd.Index([name for one in variables for name in one.names], name="variable")
    found = [np.broadcast_to(np.ravel(values[one.name]), len(one)) for one in variables]
    return pd.Series(np.concatenate(found), names, name="estimate")


def _by_formula(structure: Structure) -> Values:
    """With sufficient statistics, each group's one cell has its estimates."""
    cells, family = structure.cells, structure.family
    values = {}
    for part in structure.constants.values():
        if part.parameter.prior.fixed:
            values[part.parameter.name] = np.array(part.parameter.prior.arguments)
            values |= part.derive(values)
    first = values.get(family.first.name, np.where(cells.weight > 0, cells.mean, np.nan))
    estimates = first, *family.estimate_others(cells, structure.strata, first)
    values = dict(zip(family.names, estimates, strict=True)) | values
    for name, part in structure.constants.items():
        if part.form:
            values[part.form.name] = part.form.from_argument(values[name], values)
    return values


def _by_search(structure: Structure, group: int) -> Values:
    from scipy.optimize import minimize

    free, start, rough = structure.free, starts(structure)[0], pilot_start(structure)
    natural = [one.bounds.constrain(start.centre[group, k]) for k, one in enumerate(free)]
    centre = np.array([[one.range.unconstrain(x) for one, x in zip(free, natural, strict=True)]])
    scale = np.where(
        [one.bounds == one.range for one in free],
        start.scale[[group]],
        np.where([any(one.range.finite) for one in free], 0.3, rough.scale[[group]]),
    )
    frame = replace(start, centre=centre, scale=scale).frame()

    def at(v: Array) -> Values:
        x = frame.centre + frame.axes @ v
        return structure.complete(
            {one.name: one.range.constrain(x[[k]]) for k, one in enumerate(free)}
        )

    def height(values: Values) -> float:
        return structure.log_likelihood(values, np.array([group])).item()

    def loss(v: Array) -> float:
        return float(np.nan_to_num(-height(at(v)), nan=1e300, posinf=1e300))

    found = minimize(
        loss, np.zeros(len(free)), method="BFGS", jac="3-point", options={"gtol": 1e-8}
    )
    if not (np.abs(found.jac).max() < 0.01 and found.fun < 1e300):
        raise FitError(
            "The likelihood has no peak inside the parameters' range: it is greatest at an edge, "
            "such as a mean of 0 or a probability of 1. Use the posterior instead."
        )
    values, peak = at(found.x), at(found.x)
    for one in free:
        # Data that are no more varied than the simpler family's put a shape at infinity.
        far = peak | {one.name: peak[one.name] * np.exp(_FAR)}
        if one.range.finite == (True, False) and height(far) >= -found.fun - 1e-7:
            values[one.name] = np.array([np.inf])
    return values
