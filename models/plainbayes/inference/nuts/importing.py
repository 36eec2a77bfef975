"""Import nutpie and PyTensor without what their own imports would cost or demand."""

import atexit
import os
import re
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any


class _OnFirstUse(ModuleType):
    """Stands in for a module, and imports it when something asks for one of its names."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def import_nutpie() -> Any:
    """Import nutpie without the plotting libraries that it brings in.

    nutpie imports `arviz`, which imports Matplotlib's pyplot: a seventh of a whole run on a small
    table. It needs `arviz` only to convert a trace, which plainbayes does not ask it to do.
    """
    stand_in = _OnFirstUse("arviz")
    sys.modules.setdefault("arviz", stand_in)
    try:
        return import_module("nutpie")
    finally:
        if sys.modules.get("arviz") is stand_in:
            del sys.modules["arviz"]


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
