"""Python's operators and NumPy's functions on a quantity, and the numbers that they accept."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import isfinite
from typing import Any, NoReturn, Self

import numpy as np

from plainbayes.errors import InputError
from plainbayes.quantity.arguments import as_number

_COMPARED = "A quantity is uncertain, so compare it by probability: q.prob(above=0)."


class Arithmetic(ABC):
    """Each operator is its NumPy function. Comparisons are refused."""

    @abstractmethod
    def _apply(self, function: np.ufunc, *given: object) -> Self:
        """The function of some quantities and numbers, of which this is one."""

    def __array_ufunc__(self, function: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        if all(types.endswith(("?", "O")) for types in function.types):
            raise InputError(_COMPARED)
        if method != "__call__" or options or function.nout > 1 or function.signature:
            raise InputError(
                f"numpy.{function.__name__} can only be taken of a quantity variable by variable, "
                f"and with no options. Apply it to q.draws(), and give that to pb.median_qi."
            )
        return self._apply(function, *given)

    def __add__(self, other: "Arithmetic | float") -> Self:
        return self._apply(np.add, self, other)

    def __sub__(self, other: "Arithmetic | float") -> Self:
        return self._apply(np.subtract, self, other)

    def __mul__(self, other: "Arithmetic | float") -> Self:
        return self._apply(np.multiply, self, other)

    def __truediv__(self, other: "Arithmetic | float") -> Self:
        return self._apply(np.divide, self, other)

    def __pow__(self, other: "Arithmetic | float") -> Self:
        return self._apply(np.power, self, other)

    def __radd__(self, number: float) -> Self:
        return self._apply(np.add, number, self)

    def __rsub__(self, number: float) -> Self:
        return self._apply(np.subtract, number, self)

    def __rmul__(self, number: float) -> Self:
        return self._apply(np.multiply, number, self)

    def __rtruediv__(self, number: float) -> Self:
        return self._apply(np.divide, number, self)

    def __rpow__(self, number: float) -> Self:
        return self._apply(np.power, number, self)

    def __neg__(self) -> Self:
        return self._apply(np.negative, self)

    def __abs__(self) -> Self:
        return self._apply(np.absolute, self)

    def __gt__(self, other: object) -> NoReturn:
        raise InputError(_COMPARED)

    __lt__ = __le__ = __ge__ = __gt__


def as_line(function: str, operands: Sequence[Arithmetic | float]) -> tuple[float, float] | None:
    """The scale and the shift, if that is all that the function does to one quantity."""
    match function, operands:
        case "negative", _:
            return -1, 0
        case "add", [_, float(number)] | [float(number), _]:
            return 1, number
        case "subtract", [_, float(number)]:
            return 1, -number
        case "subtract", [float(number), _]:
            return -1, number
        case "multiply", [_, float(number)] | [float(number), _]:
            return _factor(number), 0
        case "divide", [_, float(number)]:
            return 1 / _factor(number), 0
    return None


def as_operand(number: object) -> float:
    if isinstance(number, np.ndarray) and number.ndim == 0:
        number = number.item()
    if not isfinite(value := as_number("arithmetic on a quantity", number)):
        raise InputError(f"arithmetic on a quantity: {value} is not a finite number.")
    return float(value)


def _factor(value: float) -> float:
    if value == 0:
        raise InputError("A quantity cannot be multiplied or divided by 0. Check the factor.")
    return value
