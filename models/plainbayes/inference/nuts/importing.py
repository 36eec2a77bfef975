"""Import PyTensor without the writable folder that it would demand, and nutpie without ArviZ."""

import atexit
import os
import re
import shutil
import sys
import tempfile
import threading
from importlib import import_module, util
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

_loading = threading.Lock()


def nutpie_core() -> Any:
    """nutpie's compiled sampler. The package around it imports all of ArviZ, which takes 2 s."""
    name = "nutpie._lib"
    with _loading:
        if name not in sys.modules:
            package = util.find_spec("nutpie")
            found = package and PathFinder.find_spec(name, package.submodule_search_locations)
            if not (found and found.loader):
                raise ModuleNotFoundError(f"No module named {name!r}")
            found.loader.exec_module(module := util.module_from_spec(found))
            sys.modules[name] = module
        return sys.modules[name]


def import_pytensor() -> Any:
    """PyTensor needs a folder to write in. Where it has none, it gets one for this process."""
    flags = os.environ.get("PYTENSOR_FLAGS")
    if "pytensor" in sys.modules or _can_write_in(_pytensors_folder(flags or "")):
        return import_module("pytensor")
    folder = tempfile.mkdtemp(prefix="plainbayes-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["PYTENSOR_FLAGS"] = f"{flags or ''},base_compiledir='{folder}'"
    try:
        return import_module("pytensor")
    finally:
        del os.environ["PYTENSOR_FLAGS"]
        if flags is not None:
            os.environ["PYTENSOR_FLAGS"] = flags


def _pytensors_folder(flags: str) -> Path:
    if named := re.findall(r"""base_compiledir=["']?([^,"']+)""", flags):
        return Path(os.path.expanduser(named[-1]))  # noqa: PTH111 (Path's raises without a home)
    if sys.platform == "win32" and "LOCALAPPDATA" in os.environ:
        return Path(os.environ["LOCALAPPDATA"], "PyTensor")
    return Path(os.path.expanduser("~/.pytensor"))  # noqa: PTH111


def _can_write_in(folder: Path) -> bool:
    """Tried in the nearest folder that exists, since permissions do not tell of a full disk."""
    try:
        nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"0")
    except OSError:
        return False
    return True
