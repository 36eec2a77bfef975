"""A Normal regression's sum of squares as a sparse quadratic form, with no pass over the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy import uint32 as index
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from plainbayes.inference.graphs.signature import edition
from plainbayes.maths.arrays import Array, Tensor


def sum_of_squares(coefficients: Tensor, data: Mapping[str, Tensor]) -> Tensor:
    """`least` + slope·d + 2 dᵀ M d, where d is measured from `centre`, so that digits are kept.

    M, given by rows, is the lower half of the columns' products, with its diagonal halved.
    """
    gap = coefficients - data["centre"]
    form = _Form()(gap, data["starts"], data["columns"], data["entries"])[0]
    return data["least"] + pt.sum(data["slope"] * gap) + 2 * form


class _Form(Op):
    """xᵀ M x, as a vector of one, and its gradient."""

    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Any:
        return Apply(self, inputs, [pt.dvector(), pt.dvector()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = _form(*inputs)

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[k == 0, False] for k in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Tensor]:
        return [gradients[0][0] * outputs[1], *(disconnected_type() for _ in inputs[1:])]


def _form(x: Array, starts: Array, columns: Array, entries: Array) -> tuple[Array, Array]:
    form, gradient = np.zeros(1), np.zeros(len(x))
    for row in range(len(starts) - 1):
        own, total = x[row], 0.0
        for i in range(starts[row], starts[row + 1]):
            column, entry = index(columns[index(i)]), entries[index(i)]
            total += entry * x[column]
            gradient[column] += entry * own
        gradient[row] += total
        form[0] += total * own
    return form, gradient


@register_funcify_and_cache_key(_Form)
def _compile_form(op: _Form, **_: Any) -> tuple[Any, str]:
    return numba_njit(_form), f"form{edition()}"
