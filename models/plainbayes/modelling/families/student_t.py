"""y ~ StudentT(nu, mu, sigma): a Normal with heavy tails, which an outlier does not pull.

nu is at least 1. Below that, a few tied values would make the posterior improper at sigma = 0.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import (
    Family,
    Tails,
    Tensor,
    Values,
    log_rising,
    no_limit,
    tally,
)
from plainbayes.modelling.families.normal import Normal, spread_tails
from plainbayes.modelling.families.pilot import NO_LIMIT, Pilot
from plainbayes.modelling.priors.parameter import Offer, Parameter
from plainbayes.modelling.priors.prior import prior


class StudentT(Normal):
    name = "student_t"
    title = "Student-t"
    others = ("sigma", "nu")
    size = ""
    reduction = "rows"
    wider = None

    def other_offers(self, pilot: Pilot) -> list[Offer]:
        # Outliers swell the pilot's sigma, so it is only an upper limit.
        robust = replace(pilot, freedom=np.minimum(pilot.freedom, 0))
        holds = no_limit(pilot, "nu", "Normal").replace("more spread", "heavier tails")
        nu = Offer("nu", Bounds(1.0), prior("gamma", 2, 0.1), holds=holds)
        return [*super().other_offers(robust), nu]

    def tails(
        self, cells: Cells, total: Callable[[Array], Array], priors: Mapping[str, Parameter]
    ) -> Tails:
        count, ties, nu = cells.count.sum(), cells.count.max(), self.outcome_moments(priors)
        collapse = (1 - ties) + nu * (count - ties)
        flat = max(0, priors["mu"].prior.far_out + 1)
        tails = spread_tails(count, collapse, flat, priors["sigma"])
        return {**tails, "mu": (0, np.maximum(tails["mu"][1], -count * (nu + 1))), "nu": (inf, 0)}

    def regression_tails(
        self, cells: Cells, priors: Mapping[str, Parameter], flat: int, collapse: float
    ) -> Tails:
        ties, nu = tally(cells.outcome, cells.count)[1].max(), self.outcome_moments(priors)
        collapse = min(collapse, (1 - ties) + nu * (cells.count.sum() - ties))
        return {**super().regression_tails(cells, priors, flat, collapse), "nu": (inf, 0)}

    def outcome_moments(self, priors: Mapping[str, Parameter]) -> float:
        nu = priors["nu"]
        return nu.prior.arguments[0] if nu.prior.fixed else nu.bounds.lower + 1e-9

    def outcome(self, location: Array, size: Array, others: Values) -> Distribution:
        return continuous.StudentT(others["nu"], location, others["sigma"] * size)

    def log_likelihood(self, cells: Cells, location: Array, others: Values) -> Array:
        return Family.log_likelihood(self, cells, location, others)

    def conjugate(self, cells: Cells, priors: Mapping[str, Parameter]) -> None:
        return None

    def guess_others(
        self, cells: Cells, location: Array, total: Callable[[Array], Array]
    ) -> Values:
        spread = total(cells.count * np.abs(cells.mean - location)) / total(cells.count)
        return {"sigma": spread, "nu": np.full_like(spread, 6.0)}

    def pilot_others(
        self, cells: Cells, location: Array, total: Callable[[Array], Array]
    ) -> Values:
        """The Normal's sigma, and whether tails heavier than a Normal's fit clearly better."""
        normal = Normal.guess_others(self, cells, location, total)["sigma"]
        heights = []
        with np.errstate(all="ignore"):
            for nu in (3.0, 8.0, 25.0, 1e8):
                others = {"sigma": normal, "nu": np.array([nu])}
                for _ in range(4):  # EM steps
                    weights = self.information(cells, location, others) * others["sigma"] ** 2
                    squares = total(weights * (cells.mean - location) ** 2)
                    others["sigma"] = np.sqrt(squares / total(weights))
                heights.append(total(self.log_likelihood(cells, location, others)))
            heavy = np.max(heights, axis=0) - heights[-1] > NO_LIMIT
        return {"sigma": normal, "nu": np.where(heavy, 4.0, inf)}

    def information(self, cells: Cells, location: Array, others: Values) -> Array:
        sigma, nu = others["sigma"], others["nu"]
        return cells.count * (nu + 1) / (nu * sigma**2 + (cells.mean - location) ** 2)

    def observe(
        self, name: str, location: Tensor, size: Tensor, others: dict[str, Tensor], **options: Any
    ) -> Tensor:
        import pymc as pm

        return pm.StudentT(name, nu=others["nu"], mu=location, sigma=others["sigma"], **options)

    def statistics(self, cells: Cells, common: bool) -> Values:
        return {"outcome": cells.outcome, "count": cells.count}

    def kernel(self, data: dict[str, Tensor], eta: Tensor, others: dict[str, Tensor]) -> Tensor:
        import pytensor.tensor as pt

        sigma, nu = others["sigma"], others["nu"]
        distance = pt.log1p(pt.sqr((data["outcome"] - eta) / sigma) / nu)
        constant = log_rising(nu / 2, 0.5) - pt.log(sigma)
        return pt.sum(data["count"] * (constant - (nu + 1) / 2 * distance))
