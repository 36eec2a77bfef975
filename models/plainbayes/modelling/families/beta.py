"""share ~ Beta(mean × concentration, (1 − mean) × concentration).

Its variance is mean (1 − mean) / (1 + concentration). The default for the mean is beta(1/2, 1/2).
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor
from plainbayes.maths.bounds import POSITIVE, UNIT
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.amounts import default_shape
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.families.binomial import P
from plainbayes.modelling.links import CLOGLOG, LOG, LOGIT, PROBIT
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import FRACTIONS
from plainbayes.modelling.symbolic import Symbol, log_beta_tail


class Beta(Family):
    """Shares between 0 and 1 that are measured, not counted, such as a share of income.

    >>> import plainbayes as pb
    >>> print(pb.beta([0.2, 0.3, 0.25, 0.4, 0.35]).maximum_likelihood()["mean"].round(2))
    0.3
    """

    name = "beta"
    title = "Beta"
    support = FRACTIONS
    arguments = (
        Argument("mean", UNIT, P.default, (LOGIT, PROBIT, CLOGLOG), "mean", is_mean=True),
        Argument("concentration", POSITIVE, default_shape, (LOG,), "concentration"),
    )
    is_glm = False

    def distribution(self, size: Array, mean: Array, concentration: Array) -> Distribution:
        a, b = mean * concentration, (1 - mean) * concentration
        return continuous.Beta(np.maximum(a, 1e-300), np.maximum(b, 1e-300))

    def pymc(
        self, size: Tensor, mean: Tensor, concentration: Tensor
    ) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        # Under a wide prior the mean rounds to 0 or 1, and PyMC cannot draw with a shape of 0.
        a, b = (pm.math.maximum(share * concentration, 1e-300) for share in (mean, 1 - mean))
        return pm.Beta, {"alpha": a, "beta": b}

    def guess_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        squares = strata.total(cells.count * (cells.outcome - first) ** 2)
        return [strata.total(cells.count * first * (1 - first)) / squares]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        (mean, concentration), share = symbols, data["outcome"]
        a, b = mean.x * concentration.x, pt.exp(mean.log_complement) * concentration.x
        return log_beta_tail(a, b, share, 1 - share, upper)

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        (mean, concentration), share = symbols, data["outcome"]
        a, b = mean.x * concentration.x, pt.exp(mean.log_complement) * concentration.x
        gammas = pt.gammaln(concentration.x) - pt.gammaln(a) - pt.gammaln(b)
        return gammas + (a - 1) * pt.log(share) + (b - 1) * pt.log1p(-share)


FAMILY = Beta()
