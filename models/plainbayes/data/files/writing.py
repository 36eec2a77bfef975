"""Write files whole or not at all, and tables that a spreadsheet will not run."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from plainbayes.data.files.parts import part_file
from plainbayes.errors import InputError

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
        with part_file(target) as temporary:
            if target.exists():
                temporary.chmod(target.stat().st_mode & 0o777)
            yield temporary
            temporary.replace(target)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        way_out = " Free some space, or choose another folder." if full else ""
        raise InputError(f"Cannot write {name!r}: {reason}.{way_out}") from None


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
