"""From a path, standard input or a file object to bytes, and from bytes to text."""

import codecs
import gzip
import os
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from plainbayes.data.files.options import spelt
from plainbayes.errors import DataError

type Origin = str | os.PathLike[str] | IO[Any]

LARGE_BYTES = 100_000_000
HEAD_BYTES = 1_000_000
GZIP = b"\x1f\x8b"
PARQUET = b"PAR1"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# What spreadsheets and editors save. Every further candidate is one more way to guess wrong.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, 1250, 1251, 1252, 1253, 1254, 1255, 1256)),
    *("gb18030", "big5"),
)


@dataclass(frozen=True)
class FileBytes:
    """A file's bytes: all of them, or only the first if `path` says where the rest are."""

    name: str
    data: bytes
    path: Path | None = None
    encoding: str | None = None


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the failures of the file system and of gzip into refusals."""
    try:
        yield
    except FileNotFoundError:
        raise DataError(f"There is no file {name!r}. Give the path of a local file.") from None
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{name} cannot be read: {reason}.") from error


def load(origin: Origin, whole: bool = False) -> FileBytes:
    """Read a source. Parquet stays on disk, and so does large text unless wanted `whole`."""
    if isinstance(origin, str) and origin == "-":
        return _from_stream("standard input", getattr(sys.stdin, "buffer", sys.stdin))
    if hasattr(origin, "read"):
        return _from_stream(str(getattr(origin, "name", "the file")), origin)
    if not isinstance(origin, str | os.PathLike) or "\0" in str(origin):
        raise DataError(f'Give a path, "-" or an open file, not this {type(origin).__name__}.')
    name = os.fspath(origin)
    path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111 (Path's raises on "~$a.xlsx")
    with reading(name):
        if path.is_dir():
            raise DataError(f"{name!r} is a folder. Give the path of one file.")
        with path.open("rb") as stream:
            if not path.is_file():
                return _from_stream(name, stream)
            start = stream.read(4)
            if start == PARQUET:
                return FileBytes(name, start, path)
            if start.startswith(WORKBOOKS):
                return FileBytes(name, start + stream.read())
        with unpacked(path) as stream:
            if whole:
                return FileBytes(name, stream.read())
            if path.stat().st_size > LARGE_BYTES:
                return FileBytes(name, stream.read(HEAD_BYTES), path)
            data = stream.read(LARGE_BYTES + 1)
    if len(data) > LARGE_BYTES:  # once it was decompressed
        return FileBytes(name, data[:HEAD_BYTES], path)
    return FileBytes(name, data)


def is_gzip(path: Path) -> bool:
    """Whether the file is compressed, whatever its name says."""
    with path.open("rb") as stream:
        return stream.read(2) == GZIP


def unpacked(path: Path) -> Any:
    """The file as a binary stream, decompressed if need be."""
    return gzip.open(path) if is_gzip(path) else path.open("rb")


def _from_stream(name: str, stream: Any) -> FileBytes:
    with reading(name):
        if getattr(stream, "closed", False):
            raise DataError(f"{name} cannot be read: it is closed.")
        data = stream.read()
        if isinstance(data, str):
            return FileBytes(name, data.encode(), encoding="utf-8")
        return FileBytes(name, gzip.decompress(data) if data.startswith(GZIP) else data)


def decode(source: FileBytes, encoding: str | None) -> tuple[bytes, str, list[str]]:
    """The text as composed UTF-8, the encoding it had, and a note if that is a guess."""
    data, way_out = source.data, spelt("encoding", "NAME")
    told = source.encoding or encoding
    found = told or _detect(data)
    if found is None:
        raise DataError(
            f"{source.name} is not text, a workbook or Parquet, or it is damaged. "
            "Save the table as CSV or .xlsx."
        )
    try:
        # A large file's head may end inside a letter. The whole is read strictly later.
        text = data.decode(found, "replace" if source.path else "strict")
    except (LookupError, UnicodeError) as error:
        raise DataError(
            f"{source.name} cannot be read as {found} ({error}). Name its encoding: {way_out}."
        ) from None
    found = codecs.lookup(found).name.replace("ascii", "utf-8")  # later rows may not be ASCII
    notes = []
    if not told and not found.startswith("utf"):
        notes = [f"The text was read as {found}. If letters look wrong, give {way_out}."]
    return unicodedata.normalize("NFC", text).removeprefix("\ufeff").encode(), found, notes


def _detect(data: bytes) -> str | None:
    if data.isascii() and b"\0" not in data:
        return "ascii"  # nothing to detect, and chardet takes 0.1 s to load its models
    import chardet

    return chardet.detect(data, max_bytes=10 * HEAD_BYTES, include_encodings=ENCODINGS)["encoding"]
