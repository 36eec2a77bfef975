"""What the families of measurements share: a location mu, and a scale sigma.

The defaults are a normal prior on mu and a log-normal on sigma, both so wide that the posterior of
mu is that of the t interval.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, REAL
from plainbayes.modelling.families.base import Argument, Exponents, Family, SecondForm
from plainbayes.modelling.links import IDENTITY, LOG
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Default, Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.strata import Strata

VARIANCE = SecondForm("variance", 2, lambda variance, _: variance**0.5, lambda sigma, _: sigma**2)


def _default_mu(pilot: Pilot, name: str) -> Default:
    return Default(pilot.scaled("normal", pilot.values[name], pilot.width), jeffreys=prior("flat"))


def default_sigma(pilot: Pilot, name: str) -> Default:
    """Flat in log sigma; or in sigma, if the pilot knows only that it is no larger."""
    sigma = pilot.values[name]
    if pilot.loose:
        chosen = pilot.scaled("student_t", 3, 0, 2.5 * sigma)
    else:
        chosen = pilot.scaled("lognormal", np.log(sigma), pilot.log_spread_width)
    return Default(chosen, jeffreys=prior("power", -1), note=pilot.borrowed(name))


MU = Argument("mu", REAL, _default_mu, (IDENTITY,), "mean", is_mean=True)
MEAN = replace(MU, links=(IDENTITY, LOG))
SIGMA = Argument(
    "sigma",
    POSITIVE,
    default_sigma,
    (LOG,),
    "standard deviation",
    is_scale=True,
    second_form=VARIANCE,
)


class LocationScale(Family):
    """The family's `statistic` is mu + sigma × noise."""

    def guess_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        squares = cells.squares + cells.weight * (self.statistic(cells) - first) ** 2
        return [np.sqrt(strata.total(squares) / strata.total(cells.count))]

    def estimate_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        return self.guess_others(cells, strata, first)

    def information(self, cells: Cells, *arguments: Any, **_: Any) -> Array:
        return cells.weight / arguments[1] ** 2

    def tails(
        self, cells: Cells, strata: Strata, *parameters: Any, **_: Any
    ) -> Sequence[Exponents]:
        mu, sigma = parameters[0].prior, parameters[1]
        values, count = self.statistic(cells), strata.total(cells.count)
        largest = strata.largest(values)
        level = (strata.total(cells.squares) == 0) & (largest == -strata.largest(-values))
        if pinned := mu.fixed or mu.per_sigma:
            level &= largest == mu.arguments[0]
        collapse = np.where(level, (not pinned) - count, inf)
        return spread_tails(count, collapse, max(0, mu.far_out + 1), sigma)

    def regression_tails(
        self, cells: Cells, flat: int, collapse: float, *parameters: Any, **_: Any
    ) -> Sequence[Exponents]:
        return spread_tails(cells.count.sum(), collapse, flat, parameters[0])


def spread_tails(
    count: Array | float, collapse: Array | float, flat: float, sigma: Parameter
) -> list[Exponents]:
    """Exponents of mu and sigma for `count` measurements, with `flat` locations under flat priors.

    The likelihood goes as sigma^collapse near 0. A location's tail is what is left after sigma,
    which grows with it, is integrated out.
    """
    far_out = flat - np.asarray(count, float)
    left = power_of(sigma) * (sigma.prior.far_out + 1) - min(flat, 1)
    return [(0, far_out + left), (collapse, far_out)]


def power_of(sigma: Parameter) -> float:
    """The power of sigma that its prior is on."""
    return VARIANCE.power if sigma.name == VARIANCE.name else 1
