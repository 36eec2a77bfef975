"""exp, log and log1p as straight-line arithmetic, which a compiler runs on several rows at once.

A call to the C library keeps a loop to one row at a time, and Numba has no vector library. These
are within a few units in the last place, and treat 0, infinities and NaN as NumPy does.
"""

from math import factorial, inf, nan, sqrt

import numba
import numpy as np

# Reordering the sums would lose the low parts, so only fused multiply-adds are allowed.
_inlined = numba.njit(fastmath={"contract"}, forceinline=True, error_model="numpy")

# log 2 in two parts. The first has few enough bits for its whole multiples to be exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # a sum with this is rounded to a whole number, held in its lowest bits
_ROOT_HALF_BITS = int(np.float64(sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / factorial(k) for k in range(2, 14))
_ATANH_SERIES = tuple(2 / k for k in range(3, 23, 2))


@_inlined
def exp(x: float) -> float:
    """2^k × e^r, with |r| ≤ log(2) / 2."""
    x = -750.0 if x < -750.0 else x
    x = 750.0 if x > 750.0 else x
    k = np.rint(x * (1 / _LOG_2_HIGH))
    r = x - k * _LOG_2_HIGH - k * _LOG_2_LOW
    half = np.floor(k / 2)  # 2^k itself may be out of range when the result is not
    return (1 + (r + r * r * _series(_EXP_SERIES, r))) * _two_to(half) * _two_to(k - half)


@_inlined
def log(x: float) -> float:
    """k log 2 + 2 atanh((m − 1) / (m + 1)), where x = 2^k × m and √½ ≤ m < √2."""
    tiny = x < 2.0**-1000
    bits = np.float64(x * 2.0**100 if tiny else x).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> 52
    m = np.int64(bits - (power << 52)).view(np.float64)
    k = np.float64(np.int32(power)) - (100.0 if tiny else 0.0)
    s = (m - 1) / (m + 1)
    found = k * _LOG_2_HIGH + (2 * s + (s * s * s * _series(_ATANH_SERIES, s * s) + k * _LOG_2_LOW))
    found = found if x < inf else x
    found = found if x != 0 else -inf
    return nan if x < 0 else found


@_inlined
def log1p(x: float) -> float:
    """log(1 + x), plus what rounding 1 + x took away."""
    total = 1 + x
    lost = (x - (total - 1)) / total
    return log(total) + (lost if abs(lost) < 1 else 0.0)


@_inlined
def _two_to(k: float) -> float:
    return np.int64(np.float64(k + (_ROUNDER + 1023)).view(np.int64) << 52).view(np.float64)


@_inlined
def _series(coefficients: tuple[float, ...], x: float) -> float:
    """A polynomial of odd degree. Its even and odd terms are summed apart, and so side by side."""
    even, odd = coefficients[-2], coefficients[-1]
    for k in range(len(coefficients) - 4, -1, -2):
        even, odd = even * (x * x) + coefficients[k], odd * (x * x) + coefficients[k + 1]
    return even + x * odd
