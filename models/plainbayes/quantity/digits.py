"""Numbers as text, rounded to the digits that mean something."""

import re
from math import floor, inf, isfinite, log10

FLOAT_DIGITS = 16
NEGLIGIBLE = 1e-5  # of an interval's shorter arm: finer than any route can place an estimate
LARGE = ((1e12, "trillion"), (1e9, "billion"), (1e6, "million"))


def format_number(x: float, digits: int = 4) -> str:
    """Significant digits, but every digit before the point up to a billion.

    >>> [format_number(x) for x in (0.772751, 4e-11, 121348.2, 22.0, 5.7158694e12, 0.999996)]
    ['0.7728', '4e-11', '121348', '22', '5.716e12', '0.999996']
    """
    if not isfinite(x):
        return "NaN" if x != x else str(float(x))
    if x == 0:
        return "0"
    if 10 ** (digits - 1) <= abs(x) < 1e9:
        return f"{x:.0f}"
    text = _short_exponent(f"{x:.{digits}g}")
    return format_probability(x) if text == "1" and x < 1 else text


def format_probability(p: float) -> str:
    """Three decimals, or more where those would hide the distance from 0 or 1.

    >>> [format_probability(p) for p in (0.950345, 0.0032, 1.1e-44, 0.99996, 0, 1)]
    ['0.950', '0.0032', '1.1e-44', '0.99996', '0', '1']
    """
    if not 0 < p < 1:
        return format_number(p)
    if p < 0.5:
        return _to_place(p, min(-3, _exponent(p) - 1))
    return f"{p:.{max(3, -_exponent(1 - p))}f}"


def format_width(width: float) -> str:
    """An interval's probability.

    >>> format_width(0.95), format_width(0.998)
    ('95%', '99.8%')
    """
    return f"{100 * width:.10g}%"


def format_interval(estimate: float, lower: float, upper: float) -> tuple[str, str, str]:
    """An estimate and its interval, down to the third digit of the interval's length.

    >>> format_interval(121.9503, 120.3751, 123.5068)
    ('121.95', '120.38', '123.51')
    >>> format_interval(4.166e-11, 3.66e-11, 4.719e-11)
    ('4.17e-11', '3.66e-11', '4.72e-11')
    >>> format_interval(24.0, 14.0, 34.0)
    ('24', '14', '34')
    """
    values = estimate, lower, upper
    if all(float(x).is_integer() and abs(x) < 1e15 for x in values) and (upper - lower < 1e9):
        return str(int(estimate)), str(int(lower)), str(int(upper))
    middle, low, high = (format_within(x, lower, upper) for x in values)
    return middle, low, high


def format_within(x: float, lower: float, upper: float) -> str:
    """A number on the scale of an interval, to the digits that the interval supports.

    It keeps two significant digits, however long the interval is. Only an estimate that differs
    from 0 by numerical noise is shown as 0.

    >>> format_within(366.2, -87.0, 4.1e5), format_within(3e-9, -1.96, 1.96)
    ('366', '0')
    """
    length = float(upper) - float(lower)
    if x == 0 or not isfinite(x) or not isfinite(length):
        return format_number(x)
    if length <= 0:
        return format_number(x, 10 if x == lower else 4)
    if lower < 0 < upper and abs(x) < NEGLIGIBLE * min(-lower, upper):
        return "0"
    # A mean far from one piece of an interval gains no digits from that piece being short.
    place = min(_exponent(max(length, lower - x, x - upper)) - 2, _exponent(x) - 1)
    return _to_place(x, max(place, _exponent(x) - FLOAT_DIGITS))


def legible(text: str, grouped_from: float = 1e4) -> str:
    """A formatted number for a sentence or a picture. Years take no comma.

    >>> [legible(text) for text in ("19378952", "-12345.60", "1986", "5.716e12", "4e-11")]
    ['19,378,952', '-12,345.60', '1986', '5.716 trillion', '4e-11']
    """
    if found := re.fullmatch(r"(-?)(\d+)(\.\d+)?", text):
        sign, whole, fraction = found.groups("")
        return f"{sign}{int(whole):,}{fraction}" if int(whole) >= grouped_from else text
    if re.fullmatch(r"-?[\d.]+e\d+", text):
        for size, word in LARGE:
            if size <= abs(float(text)) < 1000 * size:
                return f"{float(text) / size:.12g} {word}"
    return text


def legible_interval(estimate: float, lower: float, upper: float) -> list[str]:
    """As `format_interval`, for a sentence or a picture. If one has separators, all do.

    >>> legible_interval(9500.0, 7000.0, 12000.0)
    ['9,500', '7,000', '12,000']
    """
    is_large = any(1e4 <= abs(x) < inf for x in (estimate, lower, upper))
    return [legible(x, 1e3 if is_large else 1e4) for x in format_interval(estimate, lower, upper)]


def _to_place(x: float, place: int) -> str:
    """Round at the digit worth 10^place, with an exponent where that saves a run of zeros."""
    exponent = _exponent(x)
    if exponent < -4 or exponent >= 15 or (exponent >= 9 and place > 0):
        return _short_exponent(f"{x:.{max(0, exponent - place)}e}")
    return f"{x:.{max(0, -place)}f}"


def _exponent(x: float) -> int:
    return floor(log10(abs(x)))


def _short_exponent(text: str) -> str:
    mantissa, _, exponent = text.partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa
