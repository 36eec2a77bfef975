"""Changes of variables that take the funnels out of a model with group terms, and walls out of any.

Each returns the model's variables and its log Jacobian. They are only changes of variables: a poor
approximation in them costs time, never accuracy.
"""

from collections.abc import Mapping, Sequence

import pytensor.tensor as pt

from plainbayes.inference.graphs.vectorising import MatrixVector
from plainbayes.maths.arrays import Tensor
from plainbayes.modelling.terms.group import dot


def centre(
    z: Sequence[Tensor],
    factor: Sequence[Sequence[Tensor]],
    variance: Tensor,
    eta: Tensor,
    data: Mapping[str, Tensor],
) -> tuple[list[Tensor], Tensor]:
    """Each group's standard variables, as their conditional mean plus conditional sd times z.

    With effects L a, where a is standard Normal, and a Gaussian approximation to a group's
    likelihood with precision H and score b, a has precision P = I + LᵀH L = C Cᵀ and mean P⁻¹Lᵀb.
    So z = Cᵀ(a − mean) is nearly standard Normal, whether a group has 5 rows or 5,000.
    """
    span = range(len(z))
    gap, empty = data["working"] - eta, pt.zeros_like(data["gram0_0"])
    score = [empty[data["index"]].inc(data[f"pull{i}"] * gap) for i in span]

    def precision(i: int, j: int) -> Tensor:
        parts = (
            factor[a][i] * factor[b][j] / variance * data[f"gram{max(a, b)}_{min(a, b)}"]
            for a in span[i:]
            for b in span[j:]
        )
        return sum(parts, float(i == j))

    root: list[list[Tensor]] = [[] for _ in span]
    for i in span:
        for j in range(i + 1):
            left = precision(i, j) - dot(root[i][:j], root[j][:j])
            root[i].append(pt.sqrt(left) if i == j else left / root[j][j])
    forward: list[Tensor] = []
    for i in span:
        pulled = sum(factor[a][i] / variance * score[a] for a in span[i:])
        forward.append((pulled - dot(root[i][:i], forward)) / root[i][i])
    standard: list[Tensor] = []
    for i in reversed(span):
        later = dot([root[a][i] for a in span[i + 1 :]], standard)
        standard.insert(0, (forward[i] + z[i] - later) / root[i][i])
    return standard, -sum(pt.log(root[i][i]) for i in span)


def stretch(
    free: Tensor, sds: Sequence[Tensor], data: Mapping[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """Coefficients whose distance from `anchor` grows with their sd, given the groups' spreads.

    With few groups the spread is uncertain, and an intercept is known to within the spread over
    the root of their number. Without this, chains stay out of the spread's upper tail.
    """
    variance = sum((pt.sqr(sd) * data[f"share{j}"] for j, sd in enumerate(sds)), 1.0)
    squared = data["usual"] / (data["prior"] + 1 / variance)
    along = MatrixVector()(data["inverse"], free - data["anchor"])
    moved = data["anchor"] + MatrixVector()(data["axes"], pt.sqrt(squared) * along)
    return moved, pt.sum(pt.log(squared)) / 2


def lower(eta: Tensor, sharpness: Tensor) -> tuple[Tensor, Tensor]:
    """The shift of all the linear predictors that keeps the largest below 0.

    The largest, m, becomes −softplus(−k m) / k, which is m itself where it is well below 0.
    """
    log_jacobian = -pt.softplus(sharpness * eta[pt.argmax(eta)])
    return log_jacobian / sharpness, log_jacobian
