"""amount ~ Gamma(shape, shape / mean), whose sd is mean / √shape.

The defaults are wide log-normal priors about the pilot's mean and shape.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.links import LOG
from plainbayes.modelling.pilot import Pilot, reach
from plainbayes.modelling.priors.parameter import Default
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import AMOUNTS


def _default_mean(pilot: Pilot, name: str) -> Default:
    """A few rows leave the mean a very long tail, so the width stops at 4 unless they need more."""
    error = pilot.error / pilot.values[name]
    width = np.clip(reach(pilot.freedom) * error, 2.5, np.maximum(4, 6 * error))
    chosen = pilot.scaled("lognormal", np.log(pilot.values[name]), width)
    return Default(chosen, jeffreys=prior("power", -1))


def _default_shape(pilot: Pilot, name: str) -> Default:
    """Flat in log shape; or in 1 / √shape, if the pilot knows only that the shape is no smaller."""
    shape = pilot.values[name]
    if pilot.loose:
        return Default(pilot.scaled("inv_gamma", 0.5, 0.05 * shape), note=pilot.borrowed(name))
    chosen = pilot.scaled("lognormal", np.log(shape), pilot.log_spread_width)
    return Default(chosen, note=pilot.borrowed(name))


class Gamma(Family):
    """Positive amounts, such as costs, whose sd is in proportion to their mean.

    >>> import plainbayes as pb
    >>> round(pb.gamma([120, 80, 310, 95, 150, 205]).maximum_likelihood()["mean"])
    160
    """

    name = "gamma"
    title = "Gamma"
    support = AMOUNTS
    arguments = (
        Argument("mean", POSITIVE, _default_mean, (LOG,), "mean", is_mean=True),
        Argument("shape", POSITIVE, _default_shape, (LOG,), "shape"),
    )

    def distribution(self, size: Array, mean: Array, shape: Array) -> Distribution:
        return continuous.Gamma(shape, shape / mean)

    def pymc(self, size: Tensor, mean: Tensor, shape: Tensor) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        return pm.Gamma, {"alpha": shape, "beta": shape / mean}

    def guess_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        """Within 1.5% of the likeliest shape, which solves log k − ψ(k) = the mean deviance / 2."""
        excess = cells.outcome / first - 1
        deviance = cells.count * (excess - np.log(cells.outcome / first))
        half = strata.total(deviance) / strata.total(cells.count)
        return [(3 - half + np.sqrt((half - 3) ** 2 + 24 * half)) / (12 * half)]

    estimate_others = guess_others


FAMILY = Gamma()
