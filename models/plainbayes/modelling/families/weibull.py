"""P(time > t) = exp(−(t / scale)^shape). The hazard rises with age if the shape is above 1.

Predictors stretch time, so a coefficient is the logarithm of a ratio of times. The defaults are
wide log-normal priors about the pilot's scale and shape.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions import lifetimes
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.amounts import default_amount, default_shape
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.families.lifetimes import Lifetimes, rough_weibull
from plainbayes.modelling.links import LOG
from plainbayes.modelling.symbolic import Symbol


class Weibull(Lifetimes):
    """Times to a failure or another event, whose hazard rises or falls as a power of time.

    `event=` names the column that is false where the event had not yet happened.

    >>> import plainbayes as pb
    >>> lives = {"hours": [210, 340, 405, 480, 500, 500], "failed": [1, 1, 1, 1, 0, 0]}
    >>> round(pb.weibull("hours", lives, event="failed").maximum_likelihood()["scale"])
    488
    """

    name = "weibull"
    title = "Weibull"
    arguments = (
        Argument("scale", POSITIVE, default_amount, (LOG,), "time"),
        Argument("shape", POSITIVE, default_shape, (LOG,), "shape"),
    )

    def distribution(self, size: Array, scale: Array, shape: Array) -> Distribution:
        return lifetimes.Weibull(scale, shape)

    def pymc(self, size: Tensor, scale: Tensor, shape: Tensor) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        return pm.Weibull, {"alpha": shape, "beta": scale}

    def starting_values(self, cells: Cells) -> Sequence[float]:
        return rough_weibull(cells)

    def symbolic_inputs(self, outcome: Array, size: Array) -> Values:
        return {"log_time": np.log(outcome)}

    def symbolic_hazard(
        self, data: Mapping[str, Tensor], *symbols: Symbol
    ) -> tuple[Tensor, Tensor]:
        scale, shape = symbols
        return shape.x * (data["log_time"] - scale.log), shape.log


FAMILY = Weibull()
