"""Refuse an output path before the fit, not after it."""

import os
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from plainbayes.errors import InputError

SUFFIXES = {
    "output": (".csv", ".tsv", ".parquet"),
    "pointwise": (".csv", ".tsv", ".parquet"),
    "plot": (".png", ".svg", ".pdf"),
    "report": (".html", ".htm"),
    "save": (),
}
# Flags that mean nothing without the flag of a file.
OWNERS = {
    "predict_sheet": "predict",
    "predict_header_row": "predict",
    **{f"plot_{name}": "plot" for name in ("kind", "along", "by", "at", "lines", "prior")},
    "title": "report",
    "keep": "save",
}


def check_outputs(given: dict[str, Any], inputs: Iterable[str | None]) -> None:
    """Each output must be writable, and be neither an input nor another output."""
    for flag, owner in OWNERS.items():
        if given.get(flag) not in (None, (), {}) and given[owner] is None:
            raise InputError(f"--{flag.replace('_', '-')} belongs to --{owner} FILE.")
    taken = {_identity(name): f"the input {name!r}" for name in inputs if name}
    for flag, suffixes in SUFFIXES.items():
        if (name := given.get(flag)) is None:
            continue
        refusal = f"--{flag} {name!r}"
        if not name or name.startswith("-"):
            raise InputError(f"{refusal} is not a file's name. Give one after --{flag}.")
        if (identity := _identity(name)) in taken:
            raise InputError(f"{refusal} would overwrite {taken[identity]}. Choose another name.")
        if suffixes and Path(name).suffix.lower() not in suffixes:
            raise InputError(f"{refusal} must end in {' or '.join(suffixes)}.")
        if reason := _obstacle(name):
            raise InputError(f"{refusal} cannot be written: {reason}. Choose another place.")
        if flag == "save":
            from plainbayes.output.storage.fits import about_to_replace

            with about_to_replace(name):  # refuses to replace anything but a saved fit
                pass
        taken[identity] = f"the file of --{flag}"


def _resolved(name: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111


def _identity(name: str) -> object:
    """The same for all the names of one file: through links, or as redirected standard input."""
    with suppress(OSError, AttributeError):
        status = os.fstat(sys.stdin.fileno()) if name == "-" else _resolved(name).stat()
        return status.st_dev, status.st_ino
    return _resolved(name)


def _obstacle(name: str) -> str | None:
    path = _resolved(name)
    try:
        if name.endswith(("/", os.sep)) or (path.exists() and not path.is_file()):
            return "it is a folder or a device"
        if path.exists() and not os.access(path, os.W_OK):
            return "it is read-only"
        with tempfile.TemporaryFile(dir=next(one for one in path.parents if one.exists())):
            return None
    except OSError as error:
        return error.strerror
