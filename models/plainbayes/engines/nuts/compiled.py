"""Machine code for a recipe, kept on disk, in the form that nutpie calls without the GIL.

Each recipe gets a small source file with its C callback, and Numba caches the machine code beside
it. With a warm cache, PyMC's model is not even built.
"""

import ctypes
import hashlib
import os
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs

from plainbayes.engines.nuts.callback import FRAME, callback_source
from plainbayes.errors import PlainbayesError
from plainbayes.files.writing import atomic_path
from plainbayes.graphs.recipe import Recipe
from plainbayes.numerics.arrays import Array

_COPY = """\
def {name}(dim, size, position, out, addresses):
    for i in range(size):
        out[i] = position[i]
    return 0
"""

_doubles, _void = numba.types.CPointer(numba.types.double), numba.types.voidptr
_DENSITY_SIGNATURE = numba.int64(numba.uint64, _doubles, _doubles, _doubles, _void)
_COPY_SIGNATURE = numba.int64(numba.uint64, numba.uint64, _doubles, _doubles, _void)
_CALLABLE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
_compiling = threading.Lock()


@numba.extending.intrinsic
def _pointer(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), generate


class Program:
    """A recipe's callbacks with one set of inputs, which it reads in place."""

    def __init__(self, recipe: Recipe, inputs: Mapping[str, Array]) -> None:
        with _compiling:
            self.log_density, self.expand = _log_density(recipe), _expand()
        described = [*FRAME, *recipe.inputs]
        self._arrays = [np.require(inputs[name], dtype, "C") for name, dtype, _ in described]
        entries = [(array.ctypes.data, *(*array.shape, 0, 0)[:2]) for array in self._arrays]
        self.table = np.array([0, *chain.from_iterable(entries)], np.int64)
        self._call = _CALLABLE(self.log_density.address)

    def density(self, v: Array) -> tuple[float, Array]:
        """The log density and its gradient; -inf and NaN where either is not finite."""
        v = np.array(v, float)
        gradient, logp = np.empty_like(v), np.empty(1)
        if self._call(len(v), *(array.ctypes.data for array in (v, gradient, logp, self.table))):
            return -np.inf, np.full_like(v, np.nan)
        return float(logp[0]), gradient

    def put_effects(self, rows: Array) -> None:
        """In each row of a C-ordered array of positions, replace every z by its group effect."""
        table = self.table.copy()
        table[0] = 1
        first, size, flagged = rows.ctypes.data, rows.shape[1], table.ctypes.data
        for row, address in enumerate(range(first, first + rows.nbytes, 8 * size)):
            if self._call(size, address, address, None, flagged):
                rows[row] = np.nan


def cache_folder() -> Path:
    return Path(os.environ.get("PLAINBAYES_CACHE") or platformdirs.user_cache_dir("plainbayes"))


@cache
def _edition() -> str:
    """Changes with any code that a compiled model could depend on."""
    package = Path(__file__).parents[2]
    files = [*package.glob("families/*.py"), *package.glob("graphs/*.py")]
    digest = hashlib.sha256(sys.version.encode())
    for file in sorted(
        [
            *files,
            package / "structures/effects.py",
            Path(__file__),
            Path(__file__).with_name("callback.py"),
        ]
    ):
        digest.update(file.read_bytes())
    digest.update(str([version(name) for name in ("pymc", "pytensor", "numba", "scipy")]).encode())
    return digest.hexdigest()[:16]


@cache
def _log_density(recipe: Recipe) -> Any:
    def build() -> dict[str, Any]:
        from plainbayes.graphs.sampling import compile_density

        return {"density": compile_density(recipe)}

    name = f"model_{hashlib.sha256(f'{_edition()}{recipe!r}'.encode()).hexdigest()[:24]}"
    return _callback(name, callback_source(recipe, name), _DENSITY_SIGNATURE, build)


@cache
def _expand() -> Any:
    """nutpie stores the sampler's vector as it is; it is mapped to parameters later, in bulk."""
    return _callback("copy_position", _COPY.format(name="copy_position"), _COPY_SIGNATURE, dict)


def _callback(name: str, source: str, signature: Any, build: Callable[[], dict[str, Any]]) -> Any:
    """Load the function from disk, or compile it with the names that `build` gives."""
    path, on_disk = cache_folder() / _edition() / f"{name}.py", True
    try:
        if not path.exists():
            with atomic_path(path) as temporary:
                temporary.write_text(source)
    except (OSError, PlainbayesError):  # nowhere to write: compile for this process alone
        on_disk = False
    scope = {"__name__": __name__, "np": np, "carray": numba.carray, "pointer": _pointer}
    exec(compile(source, path, "exec"), scope)
    load = numba.cfunc(signature, cache=on_disk, fastmath={"reassoc", "contract"})
    try:
        return load(scope[name])
    except numba.TypingError:  # not on disk, so Numba looked for the names and found none
        pass
    except Exception:  # a damaged file; Numba raises whatever unpickling it does
        for damaged in path.parent.glob(f"__pycache__/{name}*"):
            damaged.unlink(missing_ok=True)
    scope.update(build())
    with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        return load(scope[name])
