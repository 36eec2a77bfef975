"""Import nutpie without the plotting libraries that it brings in.

nutpie imports `arviz`, which imports Matplotlib's pyplot: a seventh of a whole run on a small
table. It needs `arviz` only to convert a trace, which plainbayes does not ask it to do.
"""

import sys
from importlib import import_module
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
    stand_in = _OnFirstUse("arviz")
    sys.modules.setdefault("arviz", stand_in)
    try:
        return import_module("nutpie")
    finally:
        if sys.modules.get("arviz") is stand_in:
            del sys.modules["arviz"]
