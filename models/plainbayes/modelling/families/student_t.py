"""y ~ StudentT(nu, mu, sigma): a Normal with heavy tails, which an outlier does not pull.

nu is at least 1. Below that, a few tied values would make the posterior improper at sigma = 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Exponents
from plainbayes.modelling.families.location_scale import (
    MEAN,
    SIGMA,
    LocationScale,
    default_sigma,
    spread_tails,
)
from plainbayes.modelling.families.overdispersion import tally
from plainbayes.modelling.pilot import NO_LIMIT, Pilot
from plainbayes.modelling.priors.parameter import Default, Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import MEASUREMENTS
from plainbayes.modelling.symbolic import Symbol


def _default_sigma(pilot: Pilot, name: str) -> Default:
    """Outliers swell the pilot's sigma, so it is only an upper limit, unless it is borrowed.

    The prior is half way between flat and 1 / sigma, and so near the answer under either.
    """
    if pilot.loose or pilot.flat.any():
        return default_sigma(replace(pilot, given=(*pilot.given, name)), name)
    return Default(
        pilot.scaled("gamma", 0.5, 0.1 / pilot.values[name]), jeffreys=prior("power", -1)
    )


def _default_nu(pilot: Pilot, name: str) -> Default:
    note = pilot.unlimited(name, "no heavier tails than a Normal allows")
    return Default(prior("lognormal", 2, 1.5), note=note)


class StudentT(LocationScale):
    """Measurements with outliers: outcome ~ StudentT(nu, mu, sigma)."""

    name = "student_t"
    title = "Student-t"
    support = MEASUREMENTS
    arguments = (
        MEAN,
        replace(SIGMA, default=_default_sigma, meaning="scale"),
        Argument("nu", Bounds(1.0), _default_nu, meaning="degrees of freedom"),
    )

    def distribution(self, size: Array, mu: Array, sigma: Array, nu: Array) -> Distribution:
        return continuous.StudentT(nu, mu, sigma * size)

    def pymc(
        self, size: Tensor, mu: Tensor, sigma: Tensor, nu: Tensor
    ) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        return pm.StudentT, {"nu": nu, "mu": mu, "sigma": sigma}

    def guess_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        spread = strata.total(cells.count * np.abs(cells.mean - first)) / strata.total(cells.count)
        return [spread, np.full_like(spread, 6.0)]

    @np.errstate(all="ignore")
    def estimate_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        """The Normal's sigma, and whether tails heavier than a Normal's fit clearly better."""
        (normal,), heights = super().guess_others(cells, strata, first), []
        for nu in np.array([3.0, 8.0, 25.0, 1e8]):
            sigma = strata.spread(normal)
            for _ in range(4):  # EM steps
                weights = self.information(cells, first, sigma, nu) * sigma**2
                squares = strata.total(weights * (cells.mean - first) ** 2)
                sigma = strata.spread(np.sqrt(squares / strata.total(weights)))
            heights.append(strata.total(self.log_likelihood(cells, first, sigma, nu)))
        return [normal, np.where(np.max(heights, axis=0) - heights[-1] > NO_LIMIT, 4.0, inf)]

    def information(self, cells: Cells, mu: Array, sigma: Array, nu: Array) -> Array:
        return cells.count * (nu + 1) / (nu * sigma**2 + (cells.mean - mu) ** 2)

    def tails(
        self, cells: Cells, strata: Strata, mu: Parameter, sigma: Parameter, nu: Parameter
    ) -> Sequence[Exponents]:
        count, ties, least = strata.total(cells.count), strata.largest(cells.count), _least(nu)
        collapse = (1 - ties) + least * (count - ties)
        location, spread = spread_tails(count, collapse, max(0, mu.prior.far_out + 1), sigma)
        return [(0, np.maximum(location[1], -count * (least + 1))), spread, (inf, 0)]

    def regression_tails(
        self, cells: Cells, flat: int, collapse: float, sigma: Parameter, nu: Parameter
    ) -> Sequence[Exponents]:
        ties, count = tally(cells.outcome, cells.count)[1].max(), cells.count.sum()
        collapse = min(collapse, (1 - ties) + _least(nu) * (count - ties))
        return [*spread_tails(count, collapse, flat, sigma), (inf, 0)]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        mu, sigma, nu = (symbol.x for symbol in symbols)
        z = (data["outcome"] - mu) / sigma * (-1 if upper else 1)
        smaller = pt.betainc(nu / 2, 0.5, nu / (nu + z * z + 1e-14 * nu)) / 2
        return pt.log(pt.switch(z < 0, smaller, 1 - smaller))

    def outcome_moments(
        self, mu: Parameter | None, sigma: Parameter | None, nu: Parameter
    ) -> float:
        return _least(nu)


def _least(nu: Parameter) -> float:
    return nu.prior.arguments[0] if nu.prior.fixed else nu.bounds.lower + 1e-9


FAMILY = StudentT()
