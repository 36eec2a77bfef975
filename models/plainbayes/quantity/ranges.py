"""What is known of a function's result without drawing it: its range, and which moments it has.

An order is that below which moments exist.
"""

from collections.abc import Sequence
from itertools import product
from math import inf

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import REAL, Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine, Power
from plainbayes.maths.distributions.continuous import InverseGamma, StudentT
from plainbayes.maths.special import quiet

type Known = Distribution | float

_LINEAR = {"add", "subtract", "absolute", "fabs", "maximum", "minimum", "fmax", "fmin", "hypot"}
_LINEAR |= {"rint", "floor", "ceil", "trunc", "logaddexp"}
_LOGARITHMS = {"log", "log2", "log10", "log1p", "logit", "ndtri", "arctanh", "arcsinh"}
_BOUNDED = {"expit", "ndtr", "tanh", "arctan", "sign"}
_EXPONENTIALS = {"exp", "exp2", "expm1", "sinh", "cosh"}
# These are monotone on each side of 0, so their extremes are at 0 or at the operands' ends.
_SIMPLE = {"multiply", "divide", "power", *_LINEAR, *_LOGARITHMS, *_BOUNDED, *_EXPONENTIALS}


def range_of(operand: Known) -> Bounds:
    if not isinstance(operand, Distribution):
        return Bounds(operand, operand)
    lower, upper = operand.support()
    return Bounds(float(np.min(lower)), float(np.max(upper)))


@quiet
def image(function: np.ufunc, operands: Sequence[Known]) -> Bounds:
    """A range that holds every result."""
    if function.__name__ not in _SIMPLE:
        return Bounds(-1.0, 1.0) if function.__name__ in ("sin", "cos") else REAL
    corners = []
    for ends in map(range_of, operands):
        inside = [x for x in (-1.0, -0.0, 0.0, 1.0) if ends.lower < x < ends.upper]
        corners.append([ends.lower or 0.0, *inside, ends.upper or -0.0])
    found = function(*np.array(list(product(*corners))).T)
    found = found[~np.isnan(found)]
    return Bounds(float(found.min()), float(found.max())) if len(found) else REAL


@quiet
def order_of(operand: Known) -> Array:
    if not isinstance(operand, Distribution):
        return np.array(inf)
    if all(range_of(operand).finite):
        return np.array(inf)
    match operand:
        case Affine():
            return order_of(operand.base)
        case Power():
            return order_of(operand.base) / operand.exponent
        case StudentT():
            return operand.nu
        case InverseGamma():
            return operand.alpha
    if (moments := getattr(operand, "moments", None)) is not None and not callable(moments):
        return np.asarray(moments, float)
    return np.select([np.isfinite(operand.sd()), np.isfinite(operand.mean())], [inf, 2], 1)


@quiet
def order_after(function: np.ufunc, operands: Sequence[Known]) -> tuple[Array, bool]:
    """The most that the result's order can be, and whether its own tail must show the rest."""
    name, first, last = function.__name__, operands[0], operands[-1]
    orders = [order_of(one) for one in operands]
    least = np.minimum(orders[0], orders[-1])
    if name in _LOGARITHMS | _BOUNDED:
        return np.array(inf), False
    if name in _LINEAR:
        return least, False
    if name == "multiply":  # by Hölder's inequality
        return 1 / (1 / orders[0] + 1 / orders[1]), False
    if name == "divide":
        return (np.array(0.0) if _crosses_zero(last) else orders[0]), True
    if name == "power" and not isinstance(last, Distribution):
        if last >= 0:
            return orders[0] / last, False
        return np.array(-1 / last if _crosses_zero(first) else inf), True
    if name in _EXPONENTIALS | {"power"}:
        return np.where(orders[-1] < inf, 0.0, inf), True
    return (np.array(0.0) if name == "tan" else least), True


def _crosses_zero(operand: Known) -> bool:
    ends = range_of(operand)
    return ends.lower < 0 < ends.upper
