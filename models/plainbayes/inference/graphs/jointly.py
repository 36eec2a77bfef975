"""A regression's coefficients, all together, as their conditional mean plus a root times z.

Given the spreads, the coefficients are about Normal, with the sparse precision (H + Q) / scale².
H is the data's, and Q the terms' own, whose few distinct entries are the vector q. With
H + Q = L D Lᵀ, the coefficients are anchor + (H + Q)⁻¹(Q₀ − Q) anchor + scale L⁻ᵀD^(−1/2) z. So z
is nearly standard Normal whatever the spreads, for nested and crossed terms alike.

`nuts/elimination.py` prepares the inputs, and `INPUTS` says what each is.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy import uint32 as index  # an unsigned index is not tested for being negative
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from plainbayes.inference.graphs.signature import edition
from plainbayes.maths.arrays import Array, Tensor

INPUTS = (
    # The entries that change with q, column by column, each column's diagonal first
    "base",
    "starts",
    "rows",
    "slots",  # to which of them an entry of q is added,
    "which",  # and which entry that is
    "reach",  # where a column's entries stop changing later columns
    "targets",  # the entry that each such change is made to
    # The entries below the diagonal that never change
    "steady",
    "steady_starts",
    "steady_rows",
    # The mean
    "usual",  # q at the anchor
    "pulls",  # what each entry of q adds to Q @ anchor
    "carried",  # and what the steady entries pass on of that, to first order
    "fading",  # how soon they pass on less than in proportion
    "order",  # each column's place in z
    "anchor",
    "axes",  # the units of the first few coefficients, which are the fixed ones
    # Work that can be spared
    "spared",  # the first columns, which have only a diagonal; and 1 if no gradient is wanted
)


def whiten_jointly(
    z: Tensor, q: Tensor, scale: Tensor, data: Mapping[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """The coefficients and the log Jacobian."""
    found = _Whiten()(z, q, pt.as_tensor(scale, dtype="float64")[None], *(data[x] for x in INPUTS))
    return found[0], found[1]


class _Whiten(Op):
    """Its last four outputs are only for the gradient."""

    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Any:
        return Apply(self, inputs, [pt.dvector() for _ in range(6)])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        for output, found in zip(outputs, _forward(*inputs), strict=True):
            output[0] = found

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[k < 3] * 2 + [False] * 4 for k in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Tensor]:
        found = _Pullback()(*gradients[:2], *outputs[2:], *inputs)
        return [*found, *(disconnected_type() for _ in INPUTS)]


class _Pullback(Op):
    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Any:
        return Apply(self, inputs, [pt.dvector() for _ in range(3)])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        for output, found in zip(outputs, _backward(*inputs), strict=True):
            output[0] = found


def _forward(z: Array, q: Array, scale: Array, *data: Array) -> tuple[Array, ...]:
    base, starts, rows, slots, which, reach, targets, steady, steady_starts, steady_rows = data[:10]
    usual, pulls, carried, fading, order, anchor, axes, spared = data[10:]
    size, a, r, x = len(z), np.empty(len(base)), np.zeros(len(z)), np.empty(len(z))
    for i in range(len(base)):
        a[i] = base[i]
    for i in range(len(slots)):
        a[index(slots[i])] += q[index(which[i])]
    for k in range(len(q)):
        change = q[k] - usual[k]
        faded = change / (1 + fading[k] * change)
        for j in range(size):
            r[j] -= pulls[k, j] * change + carried[k, j] * faded
    t, lone = 0, spared[0]
    for j in range(lone, size):  # eliminate, from the matrix and from the right-hand side
        first, end = starts[j], starts[j + 1]
        inverse = 1 / a[first]
        y = r[j] * inverse
        for i in range(first + 1, end):
            r[index(rows[index(i)])] -= a[index(i)] * y
        for i in range(first + 1, reach[j]):
            share = a[index(i)] * inverse
            for k in range(i, end):
                a[index(targets[index(t)])] -= share * a[index(k)]
                t += 1
    units, logs, product = np.empty(size), 0.0, 1.0  # the units are D^(−1/2)
    for j in range(size):
        units[j], x[j] = a[index(starts[j])], z[index(order[j])]
    for j in range(size):
        units[j] = 1 / np.sqrt(units[j])
        x[j] = (r[j] * units[j] + scale[0] * x[j]) * units[j]
    found = np.empty(size)
    for step in range(size):  # substitute back
        at, total = index(size - 1 - step), 0.0
        for i in range(steady_starts[at], steady_starts[at + 1]):
            total += steady[index(i)] * x[index(steady_rows[index(i)])]
        if at >= lone:
            for i in range(starts[at] + 1, starts[at + 1]):
                total += a[index(i)] * x[index(rows[index(i)])]
        x[at] -= total * units[at] * units[at]
        product *= units[at]
        if not 1e-50 < product < 1e50:  # a logarithm costs more than all the rest of a column
            logs, product = logs + np.log(product), 1.0
    for j in range(size):
        found[index(order[j])] = anchor[index(order[j])] + (x[j] if order[j] >= len(axes) else 0.0)
    for j in range(size):
        if order[j] < len(axes):
            for i in range(len(axes)):
                found[i] += axes[i, order[j]] * x[j]
    log_jacobian = np.empty(1)
    log_jacobian[0] = logs + np.log(product) + size * np.log(scale[0])
    return found, log_jacobian, a, r, x, units


def _backward(
    of_found: Array, of_jacobian: Array, a: Array, r: Array, x: Array, units: Array, *inputs: Array
) -> tuple[Array, ...]:
    """`_forward`, step by step in reverse. of_y is the gradient with respect to y."""
    z, q, scale, _, starts, rows, slots, which, reach, targets = inputs[:10]
    steady, steady_starts, steady_rows, usual, pulls, carried, fading, order = inputs[10:18]
    axes, spared = inputs[19:]
    size, of_a, of_r, of_z = len(z), np.empty(len(a)), np.empty(len(z)), np.zeros(len(z))
    lone, of_q, of_scale = spared[0], np.zeros(len(q)), np.zeros(1)
    if spared[1]:
        return of_z, of_q, of_scale
    for j in range(size):
        of_r[j] = of_found[index(order[j])]
        if order[j] < len(axes):
            of_r[j] = 0.0
            for i in range(len(axes)):
                of_r[j] += axes[i, order[j]] * of_found[i]
    for j in range(size):
        of_r[j] = of_total = of_r[j] * (units[j] * units[j])
        for i in range(steady_starts[j], steady_starts[j + 1]):
            of_r[index(steady_rows[index(i)])] -= steady[index(i)] * of_total
        if j >= lone:
            for i in range(starts[j] + 1, starts[j + 1]):
                of_r[index(rows[index(i)])] -= a[index(i)] * of_total
                of_a[index(i)] = -of_total * x[index(rows[index(i)])]
    total, factor, of_log = 0.0, scale[0], of_jacobian[0]
    for j in range(size):
        first, place = index(starts[j]), index(order[j])
        of_z[place] = own = of_r[j] * factor * a[first] * units[j]
        total += own * z[place]
        of_a[first] = (own * z[place] - of_log) * units[j] * units[j] / 2 - of_r[j] * x[j]
    of_scale[0] = (total + of_log * size) / factor
    t = len(targets)
    for j in range(size - 1, lone - 1, -1):
        first, end = starts[j], starts[j + 1]
        inverse, of_y, of_inverse = 1 / a[first], 0.0, 0.0
        y = r[j] * inverse
        for i in range(reach[j] - 1, first, -1):
            share, of_share = a[index(i)] * inverse, 0.0
            t -= end - i
            for k in range(i, end):
                of_target = of_a[index(targets[index(t + k - i)])]
                of_share -= of_target * a[index(k)]
                of_a[index(k)] -= of_target * share
            of_a[index(i)] += of_share * inverse
            of_inverse += of_share * a[index(i)]
        for i in range(first + 1, end):
            later = of_r[index(rows[index(i)])]
            of_y -= a[index(i)] * later
            of_a[index(i)] -= y * later
        of_r[j] += of_y * inverse
        of_a[first] -= (of_inverse + of_y * r[j]) * inverse * inverse
    for k in range(len(q)):
        total, kept = 0.0, 1 / (1 + fading[k] * (q[k] - usual[k]))
        for j in range(size):
            total += (pulls[k, j] + carried[k, j] * kept * kept) * of_r[j]
        of_q[k] = -total
    total = 0.0
    for i in range(len(slots)):  # run by run, as each sum into memory would wait for the last
        total += of_a[index(slots[i])]
        if i + 1 == len(slots) or which[i + 1] != which[i]:
            of_q[index(which[i])] += total
            total = 0.0
    return of_z, of_q, of_scale


@register_funcify_and_cache_key(_Whiten)
def _compile_forward(op: _Whiten, **_: Any) -> tuple[Any, str]:
    return numba_njit(_forward, error_model="numpy"), f"jointly{edition()}"


@register_funcify_and_cache_key(_Pullback)
def _compile_backward(op: _Pullback, **_: Any) -> tuple[Any, str]:
    return numba_njit(_backward, error_model="numpy"), f"jointly_back{edition()}"
