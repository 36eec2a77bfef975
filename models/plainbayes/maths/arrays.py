"""Array types, and the size of the pieces that large arrays are worked on in."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Index = Array | slice
type Values = dict[str, Array]
type Tensor = Any  # a PyTensor variable

CHUNK_ELEMENTS = 2_000_000


def chunks(length: int, width: int) -> Iterator[slice]:
    """Cut `length` items, each `width` numbers wide, into pieces of about 16 MB."""
    step = max(1, CHUNK_ELEMENTS // max(1, width))
    for start in range(0, length, step):
        yield slice(start, min(start + step, length))
