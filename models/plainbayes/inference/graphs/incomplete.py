"""The incomplete gamma and beta functions, in a form that can be kept as machine code.

PyTensor finds SciPy's functions through Python, which the kept code cannot call. These call them by
name. Their slopes in a shape are central differences: an error there costs NUTS time, not accuracy.
"""

from typing import Any

import numba
import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Apply, FunctionGraph, Op
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor.elemwise import Elemwise
from scipy import special

from plainbayes.inference.graphs.signature import edition
from plainbayes.maths.arrays import Array, Tensor
from plainbayes.maths.compiled_special import symbol_of

STEP = 1e-5  # as a share of the shape
_NAMES = {ps.GammaInc: "gammainc", ps.GammaIncC: "gammaincc", ps.BetaInc: "betainc"}


class _Incomplete(Op):
    """Its inputs are vectors of one length: one or two shapes, and then x."""

    __props__ = ("function",)

    def __init__(self, function: str) -> None:
        self.function = function

    def make_node(self, *inputs: Tensor) -> Any:
        return Apply(self, list(inputs), [pt.dvector()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = getattr(special, self.function)(*inputs)

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return shapes[:1]

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Tensor]:
        *shapes, x = inputs

        def moved(place: int, factor: float) -> Tensor:
            return self(*(one * factor if k == place else one for k, one in enumerate(inputs)))

        slopes = [
            (moved(k, 1 + STEP) - moved(k, 1 - STEP)) / (2 * STEP * shape)
            for k, shape in enumerate(shapes)
        ]
        log_density = (shapes[0] - 1) * pt.log(x) - sum(map(pt.gammaln, shapes))
        if len(shapes) == 2:
            log_density += (shapes[1] - 1) * pt.log1p(-x) + pt.gammaln(sum(shapes))
        else:
            log_density -= x
        sign = -1 if self.function == "gammaincc" else 1
        return [gradients[0] * slope for slope in (*slopes, sign * pt.exp(log_density))]


@register_funcify_and_cache_key(_Incomplete)
def _compile(op: _Incomplete, node: Any, **_: Any) -> tuple[Any, str]:
    kinds = numba.float64(*[numba.float64] * len(node.inputs), numba.intc)
    function = numba.types.ExternalFunction(symbol_of(op.function), kinds)

    def of_two(a: Array, x: Array) -> Array:
        return np.array([function(a[i], x[i], 0) for i in range(len(x))])

    def of_three(a: Array, b: Array, x: Array) -> Array:
        return np.array([function(a[i], b[i], x[i], 0) for i in range(len(x))])

    return numba_njit(of_two if len(node.inputs) == 2 else of_three), f"{op.function}{edition()}"


@node_rewriter([Elemwise])
def _replace(graph: Any, node: Any) -> list[Tensor] | None:
    if (name := _NAMES.get(type(node.op.scalar_op))) is None:
        return None
    zeros = 0.0 * sum(node.inputs)
    return [_Incomplete(name)(*(one + zeros for one in node.inputs))]


def with_own_functions(density: Tensor) -> Tensor:
    """This comes before the gradient is taken."""
    graph = FunctionGraph(outputs=[density], clone=False)
    dfs_rewriter(_replace).rewrite(graph)
    return graph.outputs[0]
