"""log(amount) ~ Normal(mu, sigma). The median is exp(mu), and the mean exp(mu + sigma² / 2)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.special import LOG_TWO_PI
from plainbayes.modelling.families.location_scale import MU, SIGMA, LocationScale
from plainbayes.modelling.support import AMOUNTS
from plainbayes.modelling.symbolic import Symbol


class LogNormal(LocationScale):
    """Positive amounts whose logarithm is Normal(mu, sigma).

    Without predictors, the fit also reports the `mean` of the amounts themselves.

    >>> import plainbayes as pb
    >>> round(pb.lognormal([1, 10, 100]).fit()["mu"].exp().quantile(0.5), 2)
    10.0
    """

    name = "lognormal"
    title = "Lognormal"
    support = AMOUNTS
    arguments = (
        replace(MU, meaning="mean of the logarithm", is_mean=False, is_log=True),
        replace(SIGMA, meaning="standard deviation of the logarithm"),
    )

    def distribution(self, size: Array, mu: Array, sigma: Array) -> Distribution:
        return continuous.LogNormal(mu, sigma)

    def pymc(self, size: Tensor, mu: Tensor, sigma: Tensor) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        return pm.LogNormal, {"mu": mu, "sigma": sigma}

    def statistic(self, cells: Cells) -> Array:
        return np.log(cells.outcome)

    def symbolic_inputs(self, outcome: Array, size: Array) -> Values:
        return {"log_amount": np.log(outcome)}

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        mu, sigma = symbols
        z = (data["log_amount"] - mu.x) / sigma.x
        return -(z * z + LOG_TWO_PI) / 2 - sigma.log - data["log_amount"]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        mu, sigma = symbols
        return Symbol.of_probit((data["log_amount"] - mu.x) / sigma.x).log_tail(upper)


FAMILY = LogNormal()
