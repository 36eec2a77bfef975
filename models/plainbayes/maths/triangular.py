"""Small lower triangular matrices, as lists of rows. Only operators are used, for PyTensor."""

from collections.abc import Sequence
from typing import Any

type Triangle = Sequence[Sequence[Any]]


def dot(left: Sequence[Any], right: Sequence[Any]) -> Any:
    return sum(a * b for a, b in zip(left, right, strict=True))


def inverse(rows: Triangle) -> list[list[Any]]:
    """
    >>> inverse([[2.0], [1.0, 4.0]])
    [[0.5], [-0.125, 0.25]]
    """
    found: list[list[Any]] = []
    for i, row in enumerate(rows):
        below = [-dot(row[j:i], [one[j] for one in found[j:]]) / row[i] for j in range(i)]
        found.append([*below, 1 / row[i]])
    return found


def gram(rows: Triangle) -> list[Any]:
    """The lower half of RᵀR, row by row.

    >>> gram([[2], [1, 4]])
    [5, 4, 16]
    """
    pairs = [(i, j) for i in range(len(rows)) for j in range(i + 1)]
    return [sum(row[i] * row[j] for row in rows[i:]) for i, j in pairs]
