"""Recursions along a series, as PyTensor operations with their own gradients. Each takes O(n)."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from plainbayes.inference.graphs.signature import edition
from plainbayes.maths.arrays import Array, Tensor


class Carry(Op):
    """What reaches each place from those before it: y[0] = 0 and y[t + 1] = x[t] + share[t] y[t].

    x may have a row for each of several series. Run `backward`, it is its own transpose.
    """

    __props__ = ("backward",)

    def __init__(self, backward: bool = False) -> None:
        self.backward = backward

    def make_node(self, share: Tensor, x: Tensor) -> Any:
        return Apply(self, [share, x], [pt.tensor(dtype="float64", shape=(None,) * x.ndim)])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = _carrying(self.backward, inputs[1].ndim)(*inputs)

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return [shapes[1]]

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Tensor]:
        back = Carry(not self.backward)(inputs[0], gradients[0])
        of_share = back * outputs[0]
        return [of_share.sum(axis=0) if of_share.ndim > 1 else of_share, back]


class LaterPrecision(Op):
    """The precision that later data give each state: a Kalman information filter, run backward.

    With J = own + later, later[t − 1] = carried[t]² J[t] / (1 + noise[t]² J[t]). The inputs are
    `own` and those two squares.
    """

    __props__ = ()

    def make_node(self, own: Tensor, carried: Tensor, noise: Tensor) -> Any:
        return Apply(self, [own, carried, noise], [pt.dvector()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = _later_precision(*inputs)

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return [shapes[0]]

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Tensor]:
        own, carried, noise = inputs
        total = own + outputs[0]
        kept = 1 / (1 + noise * total)
        share = carried * pt.sqr(kept)
        back = Carry()(share, gradients[0])
        return [back * share, back * total * kept, -back * share * pt.sqr(total)]


def _carrying(backward: bool, rank: int) -> Any:
    step = -1 if backward else 1

    def of_vector(share: Array, x: Array) -> Array:
        found, t, carried = np.empty(len(x)), len(x) - 1 if backward else 0, 0.0
        for _ in range(len(x)):
            found[t] = carried
            carried = x[t] + share[t] * carried
            t += step
        return found

    def of_rows(share: Array, x: Array) -> Array:
        found, t = np.zeros(x.shape), len(share) - 1 if backward else 0
        for _ in range(len(share) - 1):
            for row in range(len(x)):
                found[row, t + step] = x[row, t] + share[t] * found[row, t]
            t += step
        return found

    return of_vector if rank == 1 else of_rows


def _later_precision(own: Array, carried: Array, noise: Array) -> Array:
    later = np.zeros(len(own))
    for t in range(len(own) - 1, 0, -1):
        total = own[t] + later[t]
        later[t - 1] = carried[t] * total / (1 + noise[t] * total)
    return later


@register_funcify_and_cache_key(Carry)
def _compile_carry(op: Carry, node: Any, **_: Any) -> tuple[Any, str]:
    rank = node.inputs[1].ndim
    return numba_njit(_carrying(op.backward, rank)), f"carry{op.backward}{rank}{edition()}"


@register_funcify_and_cache_key(LaterPrecision)
def _compile_precision(op: LaterPrecision, **_: Any) -> tuple[Any, str]:
    return numba_njit(_later_precision), f"later{edition()}"
