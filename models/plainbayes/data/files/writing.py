"""Write files whole or not at all, and tables that a spreadsheet will not run.

A file is written as a hidden part file and then renamed. Every writer holds a shared lock on the
folder, which the system releases if the writer dies. So whoever can get the lock alone knows that
no part file of this machine is still being written, and clears up those that a kill left behind.
"""

import errno
import os
import platform
import re
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pandas as pd

from plainbayes.errors import InputError
from plainbayes.progress import stage

ABANDONED_SECONDS = 24 * 3600  # for another machine's files, and for systems without the lock
_PART = re.compile(r"\.plainbayes-([0-9a-f]{8})-[0-9a-f]{12}\.part")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary sibling of `path`, which replaces it once the block has ended without error.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with atomic_path(Path(folder, "new", "a.txt")) as temporary:
    ...         _ = temporary.write_text("whole")
    ...     [file.name for file in Path(folder, "new").iterdir()]
    ['a.txt']
    """
    name = os.fspath(path)
    target = Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111
    try:
        if name.endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
            raise InputError(f"Cannot write {name!r}: it is a folder or a device. Name a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with _part_file(target) as temporary:
            if target.exists():
                temporary.chmod(target.stat().st_mode & 0o777)
            yield temporary
            temporary.replace(target)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        way_out = " Free some space, or choose another folder." if full else ""
        raise InputError(f"Cannot write {name!r}: {reason}.{way_out}") from None


@stage("writing the table")
def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Save the columns of a table at full precision: as CSV or, by suffix, TSV or Parquet.

    In CSV and TSV, text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f"Cannot write a {suffix} file. Use .csv, which spreadsheets open.")
    with atomic_path(path) as temporary:
        if suffix == ".parquet":
            frame.to_parquet(temporary, index=False)
            return
        safe = frame.set_axis(range(frame.shape[1]), axis="columns")
        for place, column in safe.items():
            if column.dtype.kind == "O":
                safe[place] = column.astype(object).map(_inert)
        header = [_inert(name) for name in frame.columns]
        # Excel reads UTF-8 only after a byte-order mark, which plain ASCII does not need.
        text = safe.to_csv(
            index=False, header=header, sep="\t" if suffix == ".tsv" else ",", lineterminator="\r\n"
        )
        temporary.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


@contextmanager
def _part_file(target: Path) -> Iterator[Path]:
    """A new, empty sibling of `target`. It is deleted after the block, unless it was renamed."""
    machine = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
    with suppress(OSError):
        _sweep(target.parent, machine)
    part = target.parent / f".plainbayes-{machine}-{os.urandom(6).hex()}.part{target.suffix[:16]}"
    with _lock(target.parent, alone=False):
        try:
            part.touch(exist_ok=False)
            yield part
        finally:
            with suppress(OSError):
                part.unlink()


def _sweep(folder: Path, machine: str) -> None:
    # They are listed first, so that a writer who starts after the lock was tried is not among them.
    parts = [found for name in os.listdir(folder) if (found := _PART.match(name))]  # noqa: PTH208
    if not parts:
        return
    with _lock(folder, alone=True) as locked:
        idle = locked
    for found in parts:
        path = folder / found.string
        with suppress(OSError):
            old = time.time() - path.stat().st_mtime > ABANDONED_SECONDS
            if old or (idle and found[1] == machine):
                path.unlink()


@contextmanager
def _lock(folder: Path, alone: bool) -> Iterator[bool]:
    """Whether the folder could be locked. A writer waits a moment, in case a sweep has the lock."""
    locked = False
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            kind = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
            with suppress(OSError):
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                for _ in range(1 if alone else 100):
                    with suppress(BlockingIOError):
                        fcntl.flock(handle, kind | fcntl.LOCK_NB)
                        locked = True
                        break
                    time.sleep(0.001)
        yield locked
