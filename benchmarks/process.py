"""Time one fresh process. Import nothing large here: a child's peak memory starts at ours."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import psutil

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Usage:
    """`mebibytes` is the peak resident memory of the largest single process."""

    seconds: float
    mebibytes: float
    capped: bool
    error: str | None
    processor_seconds: float


def timed(command: Sequence[object], cache: Path, cap: float) -> Usage:
    """Run a command with its compiled code kept in `cache`, and end it after `cap` seconds."""
    environment = os.environ | {
        "PLAINBAYES_CACHE": str(cache / "plainbayes"),
        "PYTENSOR_FLAGS": f"base_compiledir={cache / 'pytensor'}",
        "XDG_CACHE_HOME": str(cache.parent / "fonts"),  # not compiled code, so never emptied
    }
    environment.pop("NUMBA_CACHE_DIR", None)
    with tempfile.TemporaryFile("w+") as log:
        start = perf_counter()
        child = subprocess.Popen(
            list(map(str, command)),
            cwd=ROOT,
            env=environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        timer = threading.Timer(cap, _end, [child.pid])
        timer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        except KeyboardInterrupt:
            _end(child.pid)
            raise
        finally:
            timer.cancel()
        seconds = perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        capped = child.returncode == -signal.SIGKILL and seconds >= cap
        log.seek(0)
        failed = child.returncode and not capped
        error = f"{log.read()[-2000:].strip()} (exit {child.returncode})" if failed else None
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Usage(seconds, mebibytes, capped, error, usage.ru_utime + usage.ru_stime)


def _end(leader: int) -> None:
    """End a process with its group and all its descendants, even those in sessions of their own.

    Each is stopped before its children are listed, so that it can start no more. The leader goes
    last, because its end starts the next run.
    """
    family, waiting = [], [leader]
    while waiting:
        with suppress(psutil.NoSuchProcess):
            family.append(process := psutil.Process(waiting.pop()))
            process.suspend()
            waiting += [child.pid for child in process.children()]
    for process in reversed(family):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def write_table(name: str, size: int, seed: int, folder: Path) -> Path:
    """One of the tables of tables.py, made in a process of its own."""
    stem = f"{name}-{size}"
    if not any(folder.glob(f"{stem}.*")):
        command = [sys.executable, "-m", "benchmarks.tables", name, size, seed, folder / stem]
        subprocess.run(list(map(str, command)), cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return next(folder.glob(f"{stem}.*"))


def markdown(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    cells = [header, ["---"] * len(header), *lines]
    return "\n".join(f"| {' | '.join(x.replace('|', r'\|') for x in line)} |" for line in cells)
