"""Machine code for a recipe, kept on disk, in the form that nutpie calls without the GIL.

Each recipe gets a small source file of C callbacks, and Numba caches their machine code beside it.
The callbacks read their inputs through a table of addresses and shapes, so no data are compiled
in. With a warm cache, PyMC's model is not even built.
"""

import hashlib
import os
import sys
import threading
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import batched
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs

from plainbayes.errors import PlainbayesError
from plainbayes.files.writing import atomic_path
from plainbayes.graphs.recipe import Recipe
from plainbayes.numerics.arrays import Array

_SOURCE = """\
def log_density_{key}(dim, position, gradient, logp, addresses):
    try:
        table = carray(addresses, {cells}, np.int64)
        value, slope = density({arguments})
        logp[0] = value[()]
        check = logp[0]
        for i in range(dim):
            gradient[i] = slope[i]
            check += slope[i]
        return 0 if np.isfinite(check) else 3
    except Exception:
        return 1


def expand_{key}(dim, size, position, out, addresses):
    try:
        table = carray(addresses, {cells}, np.int64)
        found = {effects}
        kept = np.int64(size) - len(found)
        for i in range(kept):
            out[i] = position[i]
        for i in range(len(found)):
            out[kept + i] = found[i]
        return 0
    except Exception:
        return -2
"""

_doubles = numba.types.CPointer(numba.types.double)
_SIGNATURES = {
    "log_density": numba.int64(numba.uint64, _doubles, _doubles, _doubles, numba.types.voidptr),
    "expand": numba.int64(numba.uint64, numba.uint64, _doubles, _doubles, numba.types.voidptr),
}
_compiling = threading.Lock()


@numba.extending.intrinsic
def _pointer(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), generate


@dataclass(frozen=True)
class Callbacks:
    log_density: Any
    expand: Any


class Program:
    """A recipe's callbacks together with one set of inputs."""

    def __init__(self, recipe: Recipe, inputs: Mapping[str, Array]) -> None:
        with _compiling:
            self.callbacks = _callbacks(recipe)
        self._arrays = [np.require(inputs[name], dtype, "C") for name, dtype, _ in recipe.inputs]
        self.table = np.array(
            [[a.ctypes.data, *(*a.shape, 0, 0)[:2]] for a in self._arrays], np.int64
        )

    def density(self, position: Array) -> tuple[float, Array]:
        """The log density and its gradient; -inf and NaN where either is not finite."""
        position = np.array(position, float)
        gradient, logp = np.empty_like(position), np.empty(1)
        if self._call(self.callbacks.log_density, [len(position)], position, gradient, logp):
            return -np.inf, np.full_like(position, np.nan)
        return float(logp[0]), gradient

    def effects(self, position: Array, size: int) -> Array:
        out = np.full(size, np.nan)
        self._call(self.callbacks.expand, [len(position), size], np.array(position, float), out)
        return out

    def _call(self, callback: Any, sizes: list[int], *arrays: Array) -> int:
        function = callback.ctypes
        pointers = [array.ctypes.data_as(function.argtypes[len(sizes)]) for array in arrays]
        return int(function(*sizes, *pointers, self.table.ctypes.data))


def cache_folder() -> Path:
    return Path(os.environ.get("PLAINBAYES_CACHE") or platformdirs.user_cache_dir("plainbayes"))


@cache
def _edition() -> str:
    """Changes with any code that a compiled model could depend on."""
    package = Path(__file__).parents[2]
    files = [*package.glob("families/*.py"), *package.glob("graphs/*.py")]
    digest = hashlib.sha256(sys.version.encode())
    for file in sorted([*files, package / "structures/effects.py", Path(__file__)]):
        digest.update(file.read_bytes())
    digest.update(str([version(name) for name in ("pymc", "pytensor", "numba", "scipy")]).encode())
    return digest.hexdigest()[:16]


@cache
def _callbacks(recipe: Recipe) -> Callbacks:
    key = hashlib.sha256(f"{_edition()}{recipe!r}".encode()).hexdigest()[:24]
    source, path = _source(recipe, key), cache_folder() / _edition() / f"model_{key}.py"
    try:
        if not path.exists():
            with atomic_path(path) as temporary:
                temporary.write_text(source)
        on_disk = True
    except (OSError, PlainbayesError):  # nowhere to write: compile for this process alone
        on_disk = False
    scope: dict[str, Any] = {
        "__name__": __name__,
        "np": np,
        "carray": numba.carray,
        "pointer": _pointer,
    }
    exec(compile(source, path, "exec"), scope)

    def load(from_disk: bool) -> Callbacks:
        return Callbacks(
            *(
                numba.cfunc(signature, cache=from_disk)(scope[f"{name}_{key}"])
                for name, signature in _SIGNATURES.items()
            )
        )

    try:
        return load(on_disk)
    except numba.TypingError:  # not on disk, so Numba looked for the model's functions
        pass
    except Exception:  # a damaged file; Numba raises whatever unpickling it does
        for damaged in path.parent.glob(f"__pycache__/*{key}*"):
            damaged.unlink(missing_ok=True)
    with warnings.catch_warnings():
        from plainbayes.graphs.sampling import compile_functions

        warnings.simplefilter("ignore", numba.NumbaWarning)
        scope.update(compile_functions(recipe))
        return load(on_disk)


def _source(recipe: Recipe, key: str) -> str:
    arrays = ["carray(position, dim)"]
    for k, (_, dtype, rank) in enumerate(recipe.inputs):
        shape = "".join(f"table[{3 * k + 1 + axis}], " for axis in range(rank))
        arrays.append(f"carray(pointer(table[{3 * k}]), ({shape}), np.{dtype})")
    # Numba cannot compile a call, or a tuple, that is written with more than 30 items.
    arguments = "*" + " + ".join(f"({', '.join(batch)},)" for batch in batched(arrays, 25))
    effects = f"effects({arguments})[0]" if recipe.terms else "table[:0]"
    cells = 3 * len(recipe.inputs)
    return _SOURCE.format(key=key, cells=cells, arguments=arguments, effects=effects)
