"""A signature's log density in the form that nutpie calls without the GIL.

With its machine code on disk, PyMC's model is not even built.
"""

import ctypes
import threading
from collections.abc import Mapping
from functools import cache
from itertools import chain
from typing import Any

import numba
import numpy as np

from plainbayes.inference.graphs.signature import FRAME, Signature
from plainbayes.inference.nuts.importing import import_pytensor
from plainbayes.inference.nuts.machine_code import MachineCode, c_function, machine_code
from plainbayes.maths.arrays import Array

# nutpie stores the sampler's vector as it is; it is mapped to parameters later, in bulk.
_COPY = """\
def {name}(dim, size, position, out, addresses):
    for i in range(size):
        out[i] = position[i]
    return 0
"""

# The code is kept under its signature alone, so the user's settings for PyTensor must not shape it.
_FLAGS = {
    "floatX": "float64",
    "warn_float64": "ignore",
    "cast_policy": "custom",
    "numba__fastmath": True,
}

_doubles, _void = numba.types.CPointer(numba.types.double), numba.types.voidptr
_DENSITY_SIGNATURE = numba.int64(numba.uint64, _doubles, _doubles, _doubles, _void)
_COPY_SIGNATURE = numba.int64(numba.uint64, numba.uint64, _doubles, _doubles, _void)
_CALLABLE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
_compiling = threading.Lock()


@numba.extending.intrinsic(prefer_literal=True)
def _view(typing: Any, table: Any, place: Any, rank: Any, dtype: Any) -> Any:
    """The array whose address and shape are in the table from `place` on.

    `numba.carray` would do, but it takes a tenth of a second to compile at each use.
    """
    kind = numba.types.Array(getattr(numba, dtype.literal_value), rank.literal_value, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        from numba.np.arrayobj import populate_array

        whole, array = (
            context.get_value_type(numba.int64),
            context.make_array(kind)(context, builder),
        )
        entries = builder.bitcast(arguments[0], whole.as_pointer())
        places = range(place.literal_value, place.literal_value + 1 + kind.ndim)
        address, *shape = (builder.load(builder.gep(entries, [whole(k)])) for k in places)
        size = whole(kind.dtype.bitwidth // 8)
        strides = [*(builder.mul(size, length) for length in shape[1:]), size]
        data = builder.inttoptr(address, array.data.type)
        return populate_array(array, data, shape, strides, size, None)._getvalue()

    return kind(table, place, rank, dtype), generate


class Callbacks:
    """What nutpie calls for a density of `size` variables. Each call is given `table`."""

    def __init__(self, size: int, log_density: MachineCode, table: Array) -> None:
        self.size, self.log_density, self.table = size, log_density, table
        with _compiling:
            self.expand = from_source(_COPY, _COPY_SIGNATURE)


class Program(Callbacks):
    """A signature's callbacks with one set of inputs, which it reads in place."""

    def __init__(self, signature: Signature, inputs: Mapping[str, Array]) -> None:
        with _compiling:
            log_density = _log_density(signature)
        described = [*FRAME, *signature.inputs]
        self._arrays = [np.require(inputs[name], dtype, "C") for name, dtype, _ in described]
        entries = [(array.ctypes.data, *(*array.shape, 0, 0)[:2]) for array in self._arrays]
        table = np.array([0, *chain.from_iterable(entries)], np.int64)
        super().__init__(len(inputs["centre"]), log_density, table)
        self._call = _CALLABLE(self.log_density.address)

    def density(self, v: Array) -> tuple[float, Array]:
        """The log density and its gradient; -inf and NaN where either is not finite."""
        v = np.array(v, float)
        gradient, logp = np.empty_like(v), np.empty(1)
        if self._call(len(v), *(array.ctypes.data for array in (v, gradient, logp, self.table))):
            return -np.inf, np.full_like(v, np.nan)
        return float(logp[0]), gradient

    def move(self, rows: Array) -> None:
        """In a C-ordered array, replace each position by the model's unconstrained variables."""
        table = self.table.copy()
        table[0] = 1
        first, size, flagged = rows.ctypes.data, rows.shape[1], table.ctypes.data
        for row, address in enumerate(range(first, first + rows.nbytes, 8 * size)):
            if self._call(size, address, address, None, flagged):
                rows[row] = np.nan


@cache
def _log_density(signature: Signature) -> MachineCode:
    def build(name: str, **flags: bool) -> Any:
        with import_pytensor().config.change_flags(**_FLAGS, **flags):
            from pytensor.link.numba.dispatch.basic import numba_njit

            from plainbayes.inference.nuts.callback import GUARD, density_source

            source, scope = density_source(signature)
            density = numba_njit(_defined("density", source, **scope))
            guard = _defined(name, GUARD.format(name=name), density=density)
            return c_function(_DENSITY_SIGNATURE, guard)

    def build_despite_the_cache(name: str) -> Any:
        try:
            return build(name)
        except Exception:  # PyTensor's cache is made of pickles, and a damaged one raises anything
            return build(name, numba__cache=False)

    return machine_code(repr(signature), build_despite_the_cache)


@cache
def from_source(source: str, signature: Any = _DENSITY_SIGNATURE) -> MachineCode:
    """A callback that is written out, with `{name}` for its name."""
    return machine_code(
        source, lambda name: c_function(signature, _defined(name, source.format(name=name)))
    )


def _defined(name: str, source: str, **names: Any) -> Any:
    scope = {"__name__": __name__, "np": np, "carray": numba.carray, "view": _view, **names}
    exec(source, scope)
    return scope[name]
