"""What a picture needs of a quantity."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, Self, runtime_checkable

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution


@runtime_checkable
class Drawable(Protocol):
    """Named variables with a distribution. `Quantity` is one, and its `plot` calls this folder."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def label(self) -> str: ...

    @property
    def distribution(self) -> Distribution: ...

    def draws(self) -> Array: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Self]: ...

    def __getitem__(self, key: Any) -> Self: ...
