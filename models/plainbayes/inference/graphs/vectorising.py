"""Operations that let a regression's loops over rows use the processor's vector instructions."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.graph.rewriting.basic import MergeOptimizer, dfs_rewriter, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor.basic import Split
from pytensor.tensor.elemwise import CAReduce, Elemwise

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


class AddEffects(Op):
    """eta + effects[index] × column. A loop that looks values up cannot vectorise, so it is kept
    apart from the likelihood's."""

    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Any:
        return Apply(self, inputs, [pt.dvector()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        eta, effects, index, column = inputs
        outputs[0][0] = eta + effects[index] * column

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return [shapes[2]]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True], [True], [False], [False]]

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Tensor]:
        sums = _GroupSums()(gradients[0], *inputs[1:])
        return [gradients[0], sums, disconnected_type(), disconnected_type()]


class _GroupSums(Op):
    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Any:
        return Apply(self, inputs, [pt.dvector()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        x, effects, index, column = inputs
        outputs[0][0] = np.bincount(index, x * column, len(effects))


class _DownColumns(Op):
    """Each column of a matrix, reduced by NumPy's `add` or `maximum`."""

    __props__ = ("function",)

    def __init__(self, function: str) -> None:
        self.function = function

    def make_node(self, x: Tensor) -> Any:
        return Apply(self, [x], [pt.tensor(dtype=x.dtype, shape=x.type.shape[1:])])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = getattr(np, self.function).reduce(*inputs)


class _Each(Op):
    """A function of `maths.elementary`, in a loop of its own: a fused one may not vectorise."""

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


@register_funcify_and_cache_key(AddEffects)
def _compile_adding(op: AddEffects, **_: Any) -> tuple[Any, str]:
    def add(eta: Array, effects: Array, index: Array, column: Array) -> Array:
        found = np.empty(len(index))
        for i in range(len(index)):
            found[i] = eta[i] + effects[np.uint32(index[i])] * column[i]
        return found

    return numba_njit(add), f"add{edition()}"


@register_funcify_and_cache_key(_GroupSums)
def _compile_sums(op: _GroupSums, **_: Any) -> tuple[Any, str]:
    def sums(x: Array, effects: Array, index: Array, column: Array) -> Array:
        """From both halves at once: in sorted rows, each sum would wait for the one before."""
        found, half = np.zeros(len(effects)), len(index) // 2
        for i in range(half):
            found[np.uint32(index[i])] += x[i] * column[i]
            j = np.uint64(half + i)
            found[np.uint32(index[j])] += x[j] * column[j]
        if len(index) % 2:
            found[index[-1]] += x[-1] * column[-1]
        return found

    return numba_njit(sums), f"sums{edition()}"


@register_funcify_and_cache_key(_DownColumns)
def _compile_reduction(op: _DownColumns, **_: Any) -> tuple[Any, str]:
    function, start = getattr(np, op.function), 0.0 if op.function == "add" else -np.inf

    def reduced(x: Array) -> Array:
        found = np.full(x.shape[1], start)
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                found[j] = function(found[j], x[i, j])
        return found

    return numba_njit(reduced, fastmath=False), f"down_{op.function}{edition()}"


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
_REDUCTIONS: dict[type, str] = {ps.Add: "add", ps.Maximum: "maximum"}


@node_rewriter([Elemwise])
def _replace(graph: Any, node: Any) -> list[Tensor] | None:
    replacement = _REPLACEMENTS.get(type(node.op.scalar_op))
    if replacement is None or node.outputs[0].broadcastable != (False,):
        return None
    return [replacement(*node.inputs)]


@node_rewriter([CAReduce])
def _down_columns(graph: Any, node: Any) -> list[Tensor] | None:
    """PyTensor's own reduction of a matrix allows for any layout, and takes 4 s to compile."""
    (x,), function = node.inputs, _REDUCTIONS.get(type(node.op.scalar_op))
    if function is None or x.ndim != 2 or x.dtype != "float64" or node.op.axis == (1,):
        return None
    columns = _DownColumns(function)(x)
    return [columns if node.op.axis == (0,) else node.op.clone(axis=None)(columns)]


@node_rewriter([Split])
def _as_slices(graph: Any, node: Any) -> list[Tensor] | None:
    """Numba takes a second to compile a split, which is the gradient of a join."""
    whole, lengths = node.inputs[0], node.inputs[-1]
    ends = [0, *accumulate(lengths[k] for k in range(len(node.outputs)))]
    return [whole[start:stop] for start, stop in pairwise(ends)] if whole.ndim == 1 else None


def vectorised(mode: Any) -> Any:
    """Functions are replaced after PyTensor has stabilised the graph, and before it fuses it."""
    return mode.register(
        (dfs_rewriter(_as_slices), 0.5),
        (dfs_rewriter(_replace, _down_columns), 47),
        (MergeOptimizer(), 47.1),
    )
