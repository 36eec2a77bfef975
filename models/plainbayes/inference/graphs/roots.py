"""The root of a small covariance matrix, as a PyTensor operation with its own gradient."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from plainbayes.inference.graphs.signature import edition
from plainbayes.maths.arrays import Array, Tensor


class InverseRoot(Op):
    """R = L⁻¹ and the logarithms of its diagonal, where L Lᵀ = I + X diag(weight) Xᵀ.

    X is data, shaped (k, rows), so only the weights have a gradient.
    """

    __props__ = ()

    def make_node(self, columns: Tensor, weight: Tensor) -> Any:
        return Apply(self, [columns, weight], [pt.dmatrix(), pt.dvector()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = _inverse_root(*inputs)

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return [shapes[0][:1] * 2, shapes[0][:1]]

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Tensor]:
        return [pt.zeros_like(inputs[0]), _OfWeights()(inputs[0], outputs[0], *gradients)]


class _OfWeights(Op):
    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Any:
        return Apply(self, inputs, [pt.dvector()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = _of_weights(*inputs)

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return [shapes[0][1:]]


def _inverse_root(columns: Array, weight: Array) -> tuple[Array, Array]:
    """Cholesky's method, row by row. Rounding that spoils a pivot gives NaN, and no exception."""
    size, count = columns.shape
    weighed = np.empty((size, count))
    for i in range(size):
        for row in range(count):
            weighed[i, row] = columns[i, row] * weight[row]
    lower, root, logs = weighed @ columns.T, np.zeros((size, size)), np.empty(size)
    for i in range(size):
        for j in range(i + 1):
            left = lower[i, j]
            for k in range(j):
                left -= lower[i, k] * lower[j, k]
            lower[i, j] = left * root[j, j] if j < i else np.sqrt(1 + left)
        root[i, i], logs[i] = 1 / lower[i, i], -np.log(lower[i, i])
        for k in range(i):
            for j in range(k + 1):
                root[i, j] -= lower[i, k] * root[k, j] * root[i, i]
    return root, logs


def _of_weights(columns: Array, root: Array, of_root: Array, of_logs: Array) -> Array:
    """−xᵀRᵀS R x for each row's x, where S is the lower half of R̄ Rᵀ + diag(`of_logs`)."""
    half = of_root @ root.T
    for i in range(len(half)):
        half[i, i] = (half[i, i] + of_logs[i]) / 2
        for j in range(i + 1, len(half)):
            half[i, j] = 0.0
    turned, found = root.T @ half @ root @ columns, np.zeros(columns.shape[1])
    for i in range(len(half)):
        for row in range(len(found)):
            found[row] -= columns[i, row] * turned[i, row]
    return found


@register_funcify_and_cache_key(InverseRoot)
def _compile_root(op: InverseRoot, **_: Any) -> tuple[Any, str]:
    return numba_njit(_inverse_root), f"root{edition()}"


@register_funcify_and_cache_key(_OfWeights)
def _compile_gradient(op: _OfWeights, **_: Any) -> tuple[Any, str]:
    return numba_njit(_of_weights), f"weights{edition()}"
