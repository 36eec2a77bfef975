"""Default priors that families of positive amounts share: wide log-normals about the pilot."""

import numpy as np

from plainbayes.modelling.pilot import Pilot, reach
from plainbayes.modelling.priors.parameter import Default
from plainbayes.modelling.priors.prior import prior


def default_amount(pilot: Pilot, name: str) -> Default:
    """A few rows leave it a very long tail, so the width stops at 4 unless they need more."""
    error = pilot.error / pilot.values[name]
    width = np.clip(reach(pilot.freedom) * error, 2.5, np.maximum(4, 6 * error))
    chosen = pilot.scaled("lognormal", np.log(pilot.values[name]), width)
    return Default(chosen, jeffreys=prior("power", -1))


def default_shape(pilot: Pilot, name: str) -> Default:
    """Flat in log shape; or in 1 / √shape, if the pilot knows only that the shape is no smaller."""
    shape = pilot.values[name]
    if pilot.loose:
        return Default(pilot.scaled("inv_gamma", 0.5, 0.05 * shape), note=pilot.borrowed(name))
    chosen = pilot.scaled("lognormal", np.log(shape), pilot.log_spread_width)
    return Default(chosen, note=pilot.borrowed(name))
