"""What the families of times to an event share: a likelihood from the cumulative hazard H."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Tensor
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.support import TIMES
from plainbayes.modelling.symbolic import Symbol


class Lifetimes(Family):
    """P(time > t) = exp(−H(t))."""

    support = TIMES
    is_glm = False

    @abstractmethod
    def symbolic_hazard(
        self, data: Mapping[str, Tensor], *symbols: Symbol
    ) -> tuple[Tensor, Tensor]:
        """log H, and the logarithm of its slope against log time. `data` has `log_time`."""

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        log_hazard, log_slope = self.symbolic_hazard(data, *symbols)
        return log_hazard - pt.exp(log_hazard) + log_slope - data["log_time"]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        return Symbol.of_cloglog(self.symbolic_hazard(data, *symbols)[0]).log_tail(upper)


def rough_weibull(cells: Cells) -> tuple[float, float]:
    """The scale and shape whose logarithm has the mean and sd of the rows' logarithms."""
    logs = np.log(cells.outcome)
    middle = np.average(logs, weights=cells.count)
    shape = 1.28 / np.sqrt(np.average((logs - middle) ** 2, weights=cells.count))
    shape = shape if shape < 1e6 else 1.0
    return float(np.exp(middle + 0.577 / shape)), float(shape)
