"""Numbers as people say them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plainbayes.data.labels import label
from plainbayes.quantity.digits import LARGE, format_number, format_width, legible, legible_interval

PROBABLE = 0.9  # from here a direction is called probable, though its interval holds no change


def chance(p: float) -> str:
    """A probability in words that never claim certainty.

    >>> [chance(p) for p in (0.6897, 0.9503, 0.0042, 1.0)]
    ['69%', '95%', '0.4%', 'over 99.9%']
    """
    if not 0.001 <= p <= 0.999:
        return "over 99.9%" if p > 0.5 else "under 0.1%"
    return f"{p:.0%}" if 0.01 <= p <= 0.99 else f"{p:.1%}"


def amount(x: float) -> str:
    """A round number as people say it.

    >>> [amount(x) for x in (2.5, 100000, 1e11)]
    ['2.5', '100,000', '100 billion']
    """
    for size, word in LARGE:
        if size <= x < 1000 * size:
            return f"{x / size:.12g} {word}"
    return f"{x:,.12g}"


def cell(value: Any) -> str:
    """A value that the user gave, unrounded and short.

    >>> cell(8e11), cell(1986), cell(2.5), cell("007")
    ('800 billion', '1986', '2.5', '007')
    """
    is_large = isinstance(value, int | float | np.number) and value >= 1e6
    return amount(float(value)) if is_large and value % 1e5 == 0 else label(value)


@dataclass(frozen=True)
class Scale:
    """How values are said: times `factor`, with `sign` after each and `unit` after the first."""

    factor: float = 1.0
    sign: str = ""
    unit: str = ""

    def about(self, three: Iterable[float], width: float) -> str:
        """An estimate and its interval, in words.

        >>> Scale(100, "%").about([0.6606, 0.3477, 0.8958], 0.95)
        'about 66.1% (95% probability between 34.8% and 89.6%)'
        """
        middle, lower, upper = legible_interval(*(self.factor * x for x in three))
        if lower == upper:
            return f"{middle}{self.sign}{self.unit}"
        ends = f"{lower}{self.sign} and {upper}{self.sign}"
        interval = f"{format_width(width)} probability between {ends}"
        return f"about {middle}{self.sign}{self.unit} ({interval})"

    def briefly(self, three: Iterable[float]) -> str:
        """The same for a table's cell, with no unit.

        >>> Scale(100, "%").briefly([0.6606, 0.3477, 0.8958])
        '66.1% (34.8% to 89.6%)'
        """
        texts = legible_interval(*(self.factor * x for x in three))
        return "{} ({} to {})".format(*(text + self.sign for text in texts))

    def exactly(self, x: float, digits: int = 3) -> str:
        """One value, with no interval."""
        return f"{legible(format_number(self.factor * x, digits))}{self.sign}{self.unit}"

    def from_to(self, old: float, new: float) -> str:
        """Two values with the unit once, and with digits enough to tell them apart.

        >>> Scale().from_to(1978.2, 1979.3), Scale(100, "%").from_to(0.1, 0.4)
        ('1978 to 1979', '10% to 40%')
        """
        digits = next((k for k in range(3, 12) if self.exactly(old, k) != self.exactly(new, k)), 3)
        return f"{replace(self, unit='').exactly(old, digits)} to {self.exactly(new, digits)}"

    @property
    def of_differences(self) -> "Scale":
        return Scale(100, unit=" percentage points") if self.sign else self


PERCENT = Scale(100, "%")


def upright(three: Any) -> tuple[bool, Any]:
    """Whether the median is a fall, and the change in that direction, so that it is positive."""
    return (True, -three[[0, 2, 1]]) if three[0] < 0 else (False, three)
