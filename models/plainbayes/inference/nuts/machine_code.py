"""C functions compiled by Numba, and kept on disk as their object code alone.

Numba's own cache gets its whole compiler ready, and imports every module that the code came from,
before it loads anything. That takes several times as long as sampling a small model.
"""

import gc
import hashlib
import os
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.codegen import JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from plainbayes.data.files.writing import atomic_path
from plainbayes.errors import PlainbayesError
from plainbayes.inference.graphs.signature import edition
from plainbayes.maths.compiled_special import link_all
from plainbayes.progress import stage


@dataclass(frozen=True)
class MachineCode:
    """A C function's address, which is valid while its library lives."""

    address: int
    library: Any


def cache_folder() -> Path:
    return Path(os.environ.get("PLAINBAYES_CACHE") or platformdirs.user_cache_dir("plainbayes"))


def c_function(signature: Any, function: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        return numba.cfunc(signature, fastmath={"reassoc", "contract"})(function)


@global_compiler_lock
def machine_code(key: str, build: Callable[[str], Any]) -> MachineCode:
    """Load the code kept under `key`, or keep that of the `c_function` that `build(name)` gives."""
    context = cpu_target.target_context
    processor = context.codegen().magic_tuple()
    name = f"code_{_digest(repr((edition(), processor, key)).encode()).hex()[:24]}"
    path = cache_folder() / edition() / name
    if (kept := _read(path)) is None:
        with stage("compiling, once for this kind of model"), _uncollected():
            function = build(name)
        kept = function.native_name, function._library.serialize_using_object_code()
        if not function._library.has_dynamic_globals:  # else it holds addresses of this process
            _write(path, kept)
    symbol, state = kept
    rtsys.initialize(context)
    link_all(pickle.dumps(state))
    # In Numba's shared linker, inner functions would bind to copies that were compiled earlier and
    # round differently. A seed's draws would then depend on what the process had done before.
    library = JITCPUCodegen(name).unserialize_library(state)
    return MachineCode(library.get_pointer_to_function(symbol), library)


@contextmanager
def _uncollected() -> Iterator[None]:
    """The compiler makes millions of objects, and searching them for garbage adds a tenth."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _read(path: Path) -> Any:
    """None for a file that is missing or damaged."""
    with suppress(OSError):
        content = path.read_bytes()
        if content[:32] == _digest(content[32:]):
            return pickle.loads(content[32:])
    return None


def _write(path: Path, value: object) -> None:
    """With nowhere to write, the code serves this process alone."""
    content = pickle.dumps(value)
    with suppress(PlainbayesError), atomic_path(path) as temporary:
        temporary.write_bytes(_digest(content) + content)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
