"""The hidden files that are written before they are renamed, and those that a kill leaves behind.

Every writer holds a shared lock on the folder, which the system releases if the writer dies. So
whoever can get the lock alone knows that no part file of this machine is still being written.
"""

import os
import platform
import re
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

ABANDONED_SECONDS = 24 * 3600  # for another machine's files, and for systems without the lock
_PART = re.compile(r"\.plainbayes-([0-9a-f]{8})-[0-9a-f]{12}\.part")


@contextmanager
def part_file(target: Path) -> Iterator[Path]:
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

            with suppress(OSError):
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                for _ in range(1 if alone else 100):
                    with suppress(BlockingIOError):
                        fcntl.flock(
                            handle, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB
                        )
                        locked = True
                        break
                    time.sleep(0.001)
        yield locked
