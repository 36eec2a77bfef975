"""The maximum-likelihood estimate, to set beside the posterior."""

from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.errors import FitError, InputError, PriorError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.families.base import Values
from plainbayes.modelling.structures.base import Structure
from plainbayes.modelling.structures.propriety import separated
from plainbayes.modelling.structures.regression import Regression
from plainbayes.modelling.structures.starts import as_frame, starts

_FAR = 12.0  # on the log scale, past which an estimate is taken to be at the end of its range


@np.errstate(all="ignore")
def maximum_likelihood(structure: Structure) -> pd.Series:
    """Fixed parameters stay fixed. No other prior counts, nor any range that a prior sets."""
    if isinstance(structure, Regression):
        if structure.effects:
            raise InputError("Maximum likelihood is for formulas without group terms.")
        if names := separated(structure, np.ones(len(structure.free_coefficients), bool)):
            raise PriorError(
                f"There is no maximum: the data are separated along {', '.join(names)}."
            )
    if not structure.free:
        values = structure.complete({})
    elif structure.layout == "plain" and structure.family.reduction != "rows":
        values = _by_formula(structure)
    else:
        values = _by_search(structure)
    blocks = [block for block in structure.blocks if block.name in values]
    names = pd.Index([name for block in blocks for name in block.names], name="variable")
    found = [np.broadcast_to(np.ravel(values[block.name]), len(block)) for block in blocks]
    return pd.Series(np.concatenate(found), names, name="estimate")


def _by_formula(structure: Structure) -> Values:
    cells, family = structure.cells, structure.family
    fixed = structure.derive(
        {one.name: np.array(one.prior.arguments) for one in structure.parameters if one.prior.fixed}
    )
    location = fixed.get(family.location, np.where(cells.weight > 0, cells.mean, np.nan))
    values = {
        family.location: location,
        **family.guess_others(cells, location, np.asarray),
        **fixed,
    }
    return values | ({"variance": values["sigma"] ** 2} if "sigma" in values else {})


def _by_search(structure: Structure) -> Values:
    from scipy.optimize import minimize

    free = structure.free
    start = starts(structure)[0]
    natural = [one.bounds.constrain(start.centre[0, k]) for k, one in enumerate(free)]
    centre = np.array(
        [[one.range.unconstrain(value) for one, value in zip(free, natural, strict=True)]]
    )
    rough = structure.estimates()
    scale = np.where(
        [one.bounds == one.range for one in free],
        start.scale,
        np.where([any(one.range.finite) for one in free], 0.3, rough.scale),
    )
    frame = as_frame(replace(start, centre=centre, scale=scale))

    def at(v: Array) -> Values:
        x = frame.centre + frame.axes @ v
        return structure.complete(
            {one.name: one.range.constrain(x[[k]]) for k, one in enumerate(free)}
        )

    def loss(v: Array) -> float:
        return float(
            np.nan_to_num(-structure.log_likelihood(at(v)).item(), nan=1e300, posinf=1e300)
        )

    found = minimize(
        loss, np.zeros(len(free)), method="BFGS", jac="3-point", options={"gtol": 1e-8}
    )
    if not (np.abs(found.jac).max() < 0.01 and found.fun < 1e300):
        raise FitError(
            "The likelihood has no peak inside the parameters' range: it is greatest at an edge, "
            "such as a mean of 0. Use the posterior instead."
        )
    best = found.x
    values, peak = at(best), at(best)
    for one in free:
        # Data that are no more varied than the simpler family's put a shape at infinity.
        if (
            one.range.finite == (True, False)
            and structure.log_likelihood(peak | {one.name: peak[one.name] * np.exp(_FAR)}).item()
            >= -loss(best) - 1e-7
        ):
            values[one.name] = np.array([np.inf])
    return values
