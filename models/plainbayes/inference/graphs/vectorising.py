"""Operations that let a regression's loops over rows use the processor's vector instructions."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.graph.rewriting.basic import MergeOptimizer, dfs_rewriter, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor.basic import Split
from pytensor.tensor.elemwise import Elemwise

from plainbayes.inference.graphs.signature import edition
from plainbayes.maths import elementary
from plainbayes.maths.arrays import Array, Tensor


class MatrixVector(Op):
    """data @ vector. PyTensor would make it a product of matrices, which copies the data first."""

    __props__ = ()

    def make_node(self, data: Tensor, vector: Tensor) -> Any:
        return Apply(self, [data, vector], [pt.dvector()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = np.dot(*inputs)

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return [shapes[0][:1]]

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Tensor]:
        return [pt.outer(gradients[0], inputs[1]), self(inputs[0].T, gradients[0])]


class _Each(Op):
    """A function of `numerics.elementary`, in a loop of its own: a fused one may not vectorise."""

    __props__ = ("function",)

    def __init__(self, function: str) -> None:
        self.function = function

    def make_node(self, x: Tensor) -> Any:
        return Apply(self, [x], [x.type()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = getattr(np, self.function)(*inputs)

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return shapes


@register_funcify_and_cache_key(MatrixVector)
def _compile_product(op: MatrixVector, **_: Any) -> tuple[Any, str]:
    def product(data: Array, vector: Array) -> Array:
        return data @ vector

    return numba_njit(product), f"product{edition()}"


@register_funcify_and_cache_key(_Each)
def _compile_each(op: _Each, **_: Any) -> tuple[Any, str]:
    function = getattr(elementary, op.function)

    def each(x: Array) -> Array:
        found = np.empty(len(x))
        for i in range(len(x)):
            found[i] = function(x[i])
        return found

    return numba_njit(each, fastmath=False), f"{op.function}{edition()}"


_exp, _log, _log1p = map(_Each, ("exp", "log", "log1p"))
_REPLACEMENTS: dict[type, Callable[[Tensor], Tensor]] = {
    ps.Exp: _exp,
    ps.Log: _log,
    ps.Log1p: _log1p,
    ps.Softplus: lambda x: pt.switch(x > 0, x, 0) + _log1p(_exp(-abs(x))),
    ps.Sigmoid: lambda x: pt.switch(x > 0, 1, _exp(-abs(x))) / (1 + _exp(-abs(x))),
}


@node_rewriter([Elemwise])
def _replace(graph: Any, node: Any) -> list[Tensor] | None:
    replacement = _REPLACEMENTS.get(type(node.op.scalar_op))
    if replacement is None or node.outputs[0].broadcastable != (False,):
        return None
    return [replacement(*node.inputs)]


@node_rewriter([Split])
def _as_slices(graph: Any, node: Any) -> list[Tensor] | None:
    """Numba takes a second to compile a split, which is the gradient of a join."""
    whole, lengths = node.inputs[0], node.inputs[-1]
    ends = [0, *accumulate(lengths[k] for k in range(len(node.outputs)))]
    return [whole[start:stop] for start, stop in pairwise(ends)] if whole.ndim == 1 else None


def vectorised(mode: Any) -> Any:
    """Functions are replaced after PyTensor has stabilised the graph, and before it fuses it."""
    return mode.register(
        (dfs_rewriter(_as_slices), 0.5), (dfs_rewriter(_replace), 47), (MergeOptimizer(), 47.1)
    )
