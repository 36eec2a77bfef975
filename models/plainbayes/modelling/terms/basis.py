"""The linear algebra of a design: compression, centring, collinearity and separation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array, chunks


def compress(columns: Sequence[Array], weights: Array) -> Array:
    """A few rows A with AᵀA = XᵀWX / ΣW: the means, then the R factor of the centred columns."""
    share = weights / weights.sum()
    means = np.array([column[0] + share @ (column - column[0]) for column in columns])
    factor = np.zeros((len(columns), len(columns)))
    for part in chunks(len(share), min(len(columns), 8) * 30):
        rows = np.column_stack([column[part] for column in columns]) - means
        factor = np.linalg.qr(np.vstack([factor, rows * np.sqrt(share[part, None])]), mode="r")
    return np.vstack([means, factor])


@dataclass(frozen=True)
class Basis:
    """X = B @ centring, where each column of B is free of the columns that are marginal to it.

    B's coefficients, `centring @ beta`, do not depend on where a predictor's zero lies. For
    `y ~ x` they are the intercept at the mean of x, and the slope. `rows` is B, compressed.
    """

    centring: Array
    rows: Array

    @property
    def scales(self) -> Array:
        return np.linalg.norm(self.rows, axis=0)

    def is_centred(self, column: int) -> bool:
        return bool(self.centring[column, column + 1 :].any())


def centre(
    compressed: Array,
    within: Sequence[Sequence[int]],
    names: Sequence[str],
    earlier: Sequence[Sequence[float]] | None = None,
) -> Basis:
    """`earlier` is a centring to keep, which was found from some of these rows."""
    _refuse_collinear(compressed, names)
    if earlier:
        return Basis(np.array(earlier), np.linalg.solve(np.transpose(earlier), compressed.T).T)
    centring, rows = np.eye(len(names)), compressed.copy()
    for column, marginal in enumerate(map(list, within)):
        if marginal:
            scales = np.linalg.norm(rows[:, marginal], axis=0)
            shares = np.linalg.lstsq(rows[:, marginal] / scales, rows[:, column])[0] / scales
            centring[marginal, column] = shares
            rows[:, column] -= rows[:, marginal] @ shares
    return Basis(centring, rows)


def _refuse_collinear(compressed: Array, names: Sequence[str]) -> None:
    factor = np.linalg.qr(compressed, mode="r")
    spread, size = np.linalg.norm(compressed[1:], axis=0), np.linalg.norm(compressed, axis=0)
    lost = np.abs(np.diag(factor)) <= 1e-9 * spread + 1e-14 * size
    if not lost.any():
        return
    last = int(np.argmax(lost))
    shares = np.abs(np.linalg.solve(factor[:last, :last], factor[:last, last])) * size[:last]
    others = [name for name, share in zip(names, shares, strict=False) if share > 1e-7 * size[last]]
    relation = f"is collinear with {', '.join(others[:12])}" if others else "is 0 in every row"
    if others == ["Intercept"]:
        relation = "is the same in every row that is used, and so collinear with Intercept"
    raise DataError(
        f"{names[last]} {relation}, so the data cannot tell their effects apart. Leave one out of "
        f"the formula, merge sparse levels, or use a group term (1 | g)."
    )


def separating(columns: Array, ends: Array) -> Array:
    """Which columns can run to infinity together while the likelihood only rises.

    `ends` is -1 for a cell with no events, 1 for one with all successes, and 0 otherwise.
    """
    nothing = np.zeros(columns.shape[1], bool)
    if not ends.any() or not columns.size:
        return nothing
    # A subset that holds every direction in check settles it for the whole.
    subset = slice(None, None, len(ends) // 2000 + 1)
    if (
        len(ends) > 4000
        and _full_rank(columns[subset])
        and not separating(columns[subset], ends[subset]).any()
    ):
        return nothing
    orthonormal, factor = np.linalg.qr(columns)
    inside = np.linalg.qr(orthonormal[ends == 0], mode="r")
    if _full_rank(inside):
        return nothing
    from scipy.optimize import LinearConstraint, milp

    signed = orthonormal[ends != 0] * ends[ends != 0, None] * np.sqrt(len(ends))
    rules = [LinearConstraint(signed, 0, 1)]
    if len(inside):
        rules.append(LinearConstraint(inside, 0, 0))
    best = milp(-signed.sum(axis=0), constraints=rules, bounds=(-np.inf, np.inf))
    if best.x is None or -best.fun < 0.5:
        return nothing
    shares = np.abs(np.linalg.solve(factor, best.x)) * np.linalg.norm(columns, axis=0)
    return shares > 1e-6 * shares.max()


def _full_rank(matrix: Array) -> bool:
    sizes = np.linalg.norm(matrix, axis=0)
    if len(matrix) < matrix.shape[1] or sizes.min() < 1e-10 * sizes.max() or not sizes.all():
        return False
    return bool(np.linalg.matrix_rank(matrix / sizes, tol=1e-8) == matrix.shape[1])
