"""Link functions, from a family's argument to its linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array, Tensor
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT, Bounds
from plainbayes.modelling.symbolic import Symbol


@dataclass(frozen=True, repr=False)
class Link:
    """`invert` takes a linear predictor to a value within `range`, as `symbolic` does in PyTensor.

    `slope(value)` is d value / d predictor, and `bend(value)` the derivative of its logarithm.
    `measure` is what a coefficient is, once it is taken off the link's scale.
    """

    name: str
    range: Bounds
    apply: Callable[[Array], Array]
    invert: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    bend: Callable[[Array], Array]
    symbolic: Callable[[Tensor], Symbol]
    measure: str

    def __repr__(self) -> str:
        return self.name

    @property
    def is_linear(self) -> bool:
        """Whether the predictor is in the argument's own units."""
        return self.range == REAL


IDENTITY = Link(
    "identity", REAL, np.asarray, np.asarray, np.ones_like, np.zeros_like, Symbol.of, "difference"
)
LOG = Link("log", POSITIVE, np.log, np.exp, np.asarray, np.ones_like, Symbol.of_log, "ratio")
LOGIT = Link(
    "logit",
    UNIT,
    special.logit,
    special.expit,
    lambda p: p * (1 - p),
    lambda p: 1 - 2 * p,
    Symbol.of_logit,
    "odds ratio",
)
