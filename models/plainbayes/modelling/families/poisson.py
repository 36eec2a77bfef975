"""count ~ Poisson(rate × exposure).

The default prior is Jeffreys', gamma(1/2, 0). A gamma(a, b) prior gives the posterior
Gamma(a + Σ count, b + Σ exposure), and a negative binomial forecast.
"""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions import continuous, counts
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Conjugate, Exponents, Family
from plainbayes.modelling.links import IDENTITY, LOG
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Default, Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import EVENTS, EXPOSURE
from plainbayes.modelling.symbolic import Symbol

LARGEST_MEAN = 1e16  # above any exact count; PyMC cannot draw from the far larger means of a prior


def _jeffreys(pilot: Pilot, name: str) -> Default:
    return Default(prior("gamma", 0.5, 0), jeffreys=prior("gamma", 0.5, 0))


RATE = Argument("rate", POSITIVE, _jeffreys, (LOG, IDENTITY), "rate", is_mean=True)


def smoothed_rate(cells: Cells, typical: float) -> Array:
    return (cells.outcome + 0.5) / (cells.size + 0.5 / typical)


class Poisson(Family):
    """Counts of events: outcome ~ Poisson(rate × exposure).

    >>> import plainbayes as pb
    >>> pb.poisson([2, 6], exposure=[1, 3], priors={"rate": "gamma(1, 1)"}).fit()["rate"].mean()
    1.8
    """

    name = "poisson"
    title = "Poisson"
    support = EVENTS
    size = EXPOSURE
    arguments = (RATE,)
    reduction = "sums"
    wider = "negative_binomial"

    def distribution(self, exposure: Array, rate: Array) -> Distribution:
        return counts.Poisson(rate * exposure)

    def pymc(self, exposure: Tensor, rate: Tensor) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        return pm.Poisson, {"mu": pm.math.minimum(rate * exposure, LARGEST_MEAN)}

    def conjugate(self, cells: Cells, rate: Parameter) -> Conjugate | None:
        kernel = rate.prior.kernel
        if kernel is None or "scale" in kernel.terms or rate.bounds != POSITIVE:
            return None
        a = rate.prior.arguments[0] if rate.prior.kind == "gamma" else kernel.power + 1
        a_after, b_after = a + cells.outcome, kernel.rate + cells.size
        return Conjugate(
            {"rate": continuous.Gamma(a_after, b_after)},
            lambda groups, exposure: counts.NegativeBinomial(
                exposure * a_after[groups] / b_after[groups], a_after[groups]
            ),
        )

    def smoothed(self, cells: Cells, typical: float) -> Array:
        return smoothed_rate(cells, typical)

    def tails(self, cells: Cells, strata: Strata, rate: Parameter) -> Sequence[Exponents]:
        return [(strata.total(cells.outcome), np.where(strata.total(cells.size) > 0, -inf, 0.0))]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        tail = pt.gammainc if upper else pt.gammaincc
        return pt.log(tail(data["outcome"] + 1, data["size"] * symbols[0].x))

    def symbolic_zero(self, size: Tensor, *symbols: Symbol) -> Tensor:
        return -size * symbols[0].x

    def cell_inputs(self, cells: Cells) -> Values:
        # Measuring the rate from each cell's own estimate keeps the terms small at counts of 1e12.
        raw = (cells.outcome + 0.5) / np.where(cells.size > 0, cells.size, 1.0)
        return {"events": cells.outcome, "log_raw": np.log(raw), "expected": raw * cells.size}

    def symbolic_cells(self, data: Mapping[str, Tensor], rate: Symbol) -> Tensor:
        import pytensor.tensor as pt

        excess = rate.log - data["log_raw"]
        return data["events"] * excess - data["expected"] * pt.exp(excess)


FAMILY = Poisson()
