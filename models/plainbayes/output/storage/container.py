"""The file: ArviZ's groups, a JSON manifest, blobs of bytes, and a seal after netCDF's end.

The seal is one line with the format and the SHA-256 of all that precedes it. netCDF readers stop
before it. It is checked first, because HDF5 can crash or hang on a damaged file.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from plainbayes.data.files.writing import atomic_path
from plainbayes.errors import SavedFitError
from plainbayes.maths.arrays import Array
from plainbayes.output.storage.migration import from_format_1

if TYPE_CHECKING:
    from xarray import DataTree

type Json = dict[str, Any]
type FilePath = str | os.PathLike[str]

FORMAT = 2
GROUP = "plainbayes"
_SEAL = re.compile(rb"\nplainbayes format (\d{4}) sha256 ([0-9a-f]{64})\n")
_SEAL_BYTES = 96
_PIECE_BYTES = 1 << 20


@dataclass(frozen=True)
class Contents:
    """An open saved fit. Its manifest is in the present format, whatever the file's."""

    manifest: Json
    netcdf: Any

    def array(self, group: str, name: str) -> Array:
        return self.netcdf[group].variables[name][...]

    @cached_property
    def blobs(self) -> list[Array]:
        return np.split(self.array(GROUP, "blobs"), self.array(GROUP, "blob_ends")[:-1])


def pack_number(value: float) -> str:
    """As text that `float` reads, because JSON has no inf or NaN."""
    return repr(float(value))


def write(path: FilePath, tree: "DataTree", manifest: Json, blobs: Sequence[Array]) -> None:
    import xarray as xr

    tree.attrs["plainbayes_format"] = FORMAT
    variables = {
        "blobs": ("byte", np.concatenate(blobs)),
        "blob_ends": ("blob", np.cumsum([len(blob) for blob in blobs])),
    }
    tree[GROUP] = xr.Dataset(variables, attrs={"manifest": json.dumps(manifest)})
    # HDF5 writes to memory, because it cannot recover from a disk that fills up.
    with tree.to_netcdf(engine="h5netcdf") as content, atomic_path(path) as temporary:
        with temporary.open("wb") as file:  # write_bytes would leave a view of it in a traceback
            file.write(content)
        seal(temporary)


def seal(path: Path) -> None:
    with path.open("r+b") as file:
        digest = _digest(file, path.stat().st_size)
        file.write(f"\nplainbayes format {FORMAT:04} sha256 {digest}\n".encode())
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def read(path: FilePath) -> Iterator[Contents]:
    """Whatever goes wrong, here or while the block interprets the contents, is a SavedFitError."""
    import h5netcdf

    target, name = locate(path), os.fspath(path)
    try:
        if not target.is_file():
            problem = "it is not a file" if target.exists() else "there is no such file"
            raise SavedFitError(f"{problem}. Check the path.")
        with target.open("rb") as file:
            file_format = _verified_format(file)
            with h5netcdf.File(file, "r") as netcdf:
                manifest = json.loads(netcdf[GROUP].attrs["manifest"])
                yield Contents(from_format_1(manifest) if file_format == 1 else manifest, netcdf)
    except SavedFitError as error:
        raise SavedFitError(f"Cannot read {name!r}: {error}") from None
    except PermissionError as error:
        raise SavedFitError(f"Cannot read {name!r}: {error.strerror}.") from error
    except MemoryError:
        raise
    except Exception as error:  # HDF5, Arrow, JSON and the model each have their own types
        raise SavedFitError(
            f"Cannot read {name!r}: its contents are damaged ({type(error).__name__}: {error}). "
            f"Fit again."
        ) from error


def locate(path: FilePath) -> Path:
    """The path as given: no suffix is added."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise SavedFitError(f"A saved fit needs a file's path, such as 'fit.nc', not {path!r:.80}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


def require_writable(path: FilePath) -> None:
    """Fail now, as `write` would after a long fit."""
    with suppress(_RehearsalOverError), atomic_path(path):
        raise _RehearsalOverError


class _RehearsalOverError(Exception):
    """Leaves `atomic_path` before it replaces anything."""


def _verified_format(file: BinaryIO) -> int:
    length = max(0, file.seek(0, os.SEEK_END) - _SEAL_BYTES)
    file.seek(length)
    found = _SEAL.fullmatch(file.read())
    if found is None or not int(found[1]):
        raise SavedFitError(
            "it is not a saved fit, or it is damaged: cut short, or edited by another program. "
            "Only files written by fit.save or fit(file=...) can be loaded."
        )
    if int(found[1]) > FORMAT:
        raise SavedFitError(
            f"it is a saved fit of format {int(found[1])}, from a later version, and this version "
            f"reads up to format {FORMAT}. Upgrade plainbayes."
        )
    if _digest(file, length) != found[2].decode():
        raise SavedFitError("it is damaged: its checksum does not match. Restore it, or fit again.")
    return int(found[1])


def _digest(file: BinaryIO, length: int) -> str:
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, length, _PIECE_BYTES):
        digest.update(file.read(min(_PIECE_BYTES, length - start)))
    return digest.hexdigest()
