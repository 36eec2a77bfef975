"""amount ~ Gamma(shape, shape / mean), whose sd is mean / √shape.

The defaults are wide log-normal priors about the pilot's mean and shape.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.amounts import default_amount, default_shape
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.links import LOG
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import AMOUNTS
from plainbayes.modelling.symbolic import Symbol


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
        Argument("mean", POSITIVE, default_amount, (LOG,), "mean", is_mean=True),
        Argument("shape", POSITIVE, default_shape, (LOG,), "shape"),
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

    def symbolic_inputs(self, outcome: Array, size: Array) -> Values:
        return {"log_amount": np.log(outcome)}

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        mean, shape = symbols
        excess, constant = data["log_amount"] - mean.log, shape.x * shape.log - pt.gammaln(shape.x)
        return shape.x * (excess - pt.exp(excess)) + constant - data["log_amount"]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        mean, shape = symbols
        scaled = shape.x * pt.exp(data["log_amount"] - mean.log)
        return pt.log((pt.gammaincc if upper else pt.gammainc)(shape.x, scaled))


FAMILY = Gamma()
