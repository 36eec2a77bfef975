"""A rewritten graph as lines of Python, for a function that Numba will compile.

Numba optimises a function again inside each one that calls it, so every layer of calls costs.
PyTensor would make a function of each operation at each use, and wrap it in another for its cache.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any
from unittest.mock import patch

import numba
import pytensor.scalar as ps
from numba.extending import is_jitted
from pytensor import config
from pytensor.graph import Constant
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS
from pytensor.link.numba.dispatch import basic

_OPERATORS = {ps.Add: " + ", ps.Sub: " - ", ps.Mul: " * "}
_functions: dict[object, Any] = {}  # so that a process compiles each operation once


class Steps:
    """The `lines` compute the `outputs` from the named inputs, and what is in `scope`."""

    def __init__(self, graph: Any, inputs: Sequence[str]) -> None:
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {}
        self._names = map("_{}".format, count())
        with patch.object(basic, "numba_funcify_ensure_cache", _function_of):  # inside loops too
            self.outputs = self._write(graph, inputs)

    def _write(self, graph: Any, inputs: Sequence[str]) -> list[str]:
        names = dict(zip(graph.inputs, inputs, strict=True))

        def name_of(x: Any) -> str:
            return self._held(basic.numba_typify(x.data)) if isinstance(x, Constant) else names[x]

        for node in graph.toposort():
            outputs = self._apply(node, [*map(name_of, node.inputs)])
            names.update(zip(node.outputs, outputs, strict=True))
        return [*map(name_of, graph.outputs)]

    def _apply(self, node: Any, arguments: list[str]) -> list[str]:
        if isinstance(node.op, ps.Composite):
            return self._write(node.op.fgraph, arguments)
        if type(node.op) in _OPERATORS and node.outputs[0].dtype == "float64":
            expression = _OPERATORS[type(node.op)].join(arguments)
        else:
            expression = f"{self._held(_function_of(node.op, node)[0])}({', '.join(arguments)})"
        outputs = [next(self._names) for _ in node.outputs]
        self.lines.append(f"{', '.join(outputs)} = {expression}")
        return outputs

    def _held(self, value: Any) -> str:
        self.scope[name := next(self._names)] = value
        return name


def _function_of(op: Any, node: Any = None, **options: Any) -> tuple[Any, str | None]:
    """PyTensor's key leaves out the types, as Numba's cache tells those apart."""
    function, key = basic.numba_funcify_and_cache_key(op, node=node, **options)
    if node is None or key is None:
        return function, None
    identity = key, config.numba__cache, *(x.type for x in (*node.inputs, *node.outputs))
    if identity not in _functions:
        # On disk, it serves other kinds of model. A scalar one compiles as fast as it would load.
        if config.numba__cache and is_jitted(function) and not isinstance(op, ps.ScalarOp):
            CACHED_SRC_FUNCTIONS[function.py_func] = f"{key}_unwrapped"
            function = numba.jit(function.py_func, cache=True, **function.targetoptions)
        _functions[identity] = function
    return _functions[identity], key
