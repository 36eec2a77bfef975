"""Link functions, from a family's argument to its linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array, Tensor
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT, Bounds
from plainbayes.maths.distributions.linked import Logs
from plainbayes.maths.special import LOG_TWO_PI, log_complement, quiet
from plainbayes.modelling.symbolic import Symbol


@dataclass(frozen=True, repr=False)
class Link:
    """`invert` takes a linear predictor to a value within `range`, as `symbolic` does in PyTensor.

    `logs(predictor)` gives log value and log(1 − value), precise where the value rounds to 0 or 1.
    `slope(value)` is d value / d predictor, and `bend(value)` the derivative of its logarithm.
    `measure` is what a coefficient is, once it is taken off the link's scale. `step` is the
    longest step in the predictor at which a trapezoid rule follows the value.
    """

    name: str
    range: Bounds
    apply: Callable[[Array], Array]
    invert: Callable[[Array], Array]
    logs: Logs
    slope: Callable[[Array], Array]
    bend: Callable[[Array], Array]
    symbolic: Callable[[Tensor], Symbol]
    measure: str
    step: float = 1.6

    def __repr__(self) -> str:
        return self.name

    @property
    def is_linear(self) -> bool:
        """Whether the predictor is in the argument's own units."""
        return self.name == "identity"

    def left_undone(self) -> "Link":
        """For an argument that is itself the linear predictor, on this link's scale."""
        return replace(IDENTITY, name=self.name, measure=self.measure, step=self.step)

    def value(self, predictor: Array) -> Array:
        """As `invert`, but the values keep their predictor."""
        if self.range == REAL:
            return self.invert(predictor)
        values = np.asarray(self.invert(predictor)).view(Linked)
        values.origin = predictor, self.logs
        return values

    @quiet
    def within(self, predictor: Array, allowed: Bounds) -> Array:
        """The nearest predictor whose value is in a range."""
        if not self.can_leave(allowed):
            return predictor
        both = self.range & allowed
        return np.clip(predictor, *self.apply(np.array([both.lower, both.upper])))

    def can_leave(self, allowed: Bounds) -> bool:
        """Whether some predictors give a value outside a range."""
        return self.range & allowed != self.range


class Linked(np.ndarray):
    """Values that keep their predictor and their link's `logs`: NumPy's twin of a `Symbol`.

    Whatever is computed or taken from them keeps neither.

    >>> p = PROBIT.value(np.array([40.0]))
    >>> predictor, logs = Linked.origin_of(p)
    >>> p.item(), round(logs(predictor)[1].item(), 2), Linked.origin_of(1 - p)
    (1.0, -804.61, None)
    """

    origin: tuple[Array, Logs] | None = None

    @classmethod
    def origin_of(cls, values: Array) -> tuple[Array, Logs] | None:
        return values.origin if isinstance(values, cls) else None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


@quiet
def _logs_of_identity(x: Array) -> tuple[Array, Array]:
    return np.log(x), np.log1p(-x)


@quiet
def _logs_of_log(eta: Array) -> tuple[Array, Array]:
    return eta, log_complement(eta)


@quiet
def _logs_of_cloglog(eta: Array) -> tuple[Array, Array]:
    hazard = np.exp(eta)
    return np.where(eta < -40, eta, log_complement(-hazard)), -hazard


IDENTITY = Link(
    name="identity",
    range=REAL,
    apply=np.asarray,
    invert=np.asarray,
    logs=_logs_of_identity,
    slope=np.ones_like,
    bend=np.zeros_like,
    symbolic=Symbol.of,
    measure="difference",
)
LOG = Link(
    name="log",
    range=POSITIVE,
    apply=np.log,
    invert=np.exp,
    logs=_logs_of_log,
    slope=np.asarray,
    bend=np.ones_like,
    symbolic=Symbol.of_log,
    measure="ratio",
)
LOGIT = Link(
    name="logit",
    range=UNIT,
    apply=special.logit,
    invert=special.expit,
    logs=lambda eta: (special.log_expit(eta), special.log_expit(-eta)),
    slope=lambda p: p * (1 - p),
    bend=lambda p: 1 - 2 * p,
    symbolic=Symbol.of_logit,
    measure="odds ratio",
)
PROBIT = Link(
    name="probit",
    range=UNIT,
    apply=special.ndtri,
    invert=special.ndtr,
    logs=lambda eta: (special.log_ndtr(eta), special.log_ndtr(-eta)),
    slope=lambda p: np.exp(-(special.ndtri(p) ** 2 + LOG_TWO_PI) / 2),
    bend=lambda p: -special.ndtri(p),
    symbolic=Symbol.of_probit,
    measure="probit difference",
    step=0.8,
)
CLOGLOG = Link(
    name="cloglog",
    range=UNIT,
    apply=quiet(lambda p: np.log(-np.log1p(-p))),
    invert=quiet(lambda eta: -np.expm1(-np.exp(eta))),
    logs=_logs_of_cloglog,
    slope=lambda p: -special.xlog1py(1 - p, -p),
    bend=lambda p: 1 + np.log1p(-p),
    symbolic=Symbol.of_cloglog,
    measure="hazard ratio",
    step=0.8,
)
