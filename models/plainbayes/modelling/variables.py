"""What a fit reports."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from math import inf

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds


class Role(IntEnum):
    """In the order in which a summary lists them."""

    COEFFICIENT = 0
    ARGUMENT = 1
    MEAN = 2  # the outcome's, where it is not an argument
    SPREAD = 3  # of a term's effects
    EFFECT = 4  # a group's own value, which has no prior but its population


@dataclass(frozen=True)
class Variable:
    """One number, or one for each of `labels` along `dimension`.

    Its posterior has moments of the orders below `moments`. NaN leaves that to be read from draws.
    One that is not `shown` is kept in draws and saved fits, and left out of summaries.
    """

    name: str
    role: Role
    bounds: Bounds
    moments: Array | float = inf
    dimension: str | None = None
    labels: tuple[str, ...] = ()
    shown: bool = True

    def __len__(self) -> int:
        return len(self.labels) or 1

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.name}[{label}]" for label in self.labels] or [self.name]
