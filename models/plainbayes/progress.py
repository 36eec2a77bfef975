"""One line on standard error that says what long work is doing. Quick work shows nothing.

`stage(name)` is a context manager or a decorator. Stages nest, also into the threads of
`in_parallel`, and the line names the newest one with those around it.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import monotonic

PATIENCE = 2.0  # seconds before the line appears
INTERVAL = 0.25
WIDTH = 100  # where there is no terminal to ask


@dataclass(eq=False)
class Progress:
    """A stage that is running. Any thread may rename it, by setting `stage`."""

    stage: str
    shown: bool
    outer: "Progress | None"
    start: float = field(default_factory=monotonic)

    def done(self, name: str, share: float) -> None:
        self.stage = f"{name}, {share:.0%} done"

    def sampled(self, share: float) -> None:
        self.done("sampling", share)

    @property
    def chain(self) -> list["Progress"]:
        return [*self.outer.chain, self] if self.outer else [self]


@contextmanager
def stage(name: str = "", shown: bool | None = None) -> Iterator[Progress]:
    """By default a stage is shown if the one around it is, or else if someone is watching."""
    outer = _current.get()
    if shown is None:
        shown = outer.shown if outer else _on_terminal() or in_notebook()
    progress, line = Progress(name, shown, outer), _line
    token = _current.set(progress)
    try:
        if shown:
            line.add(progress)
        yield progress
    finally:
        _current.reset(token)
        if shown:
            line.remove(progress)


@contextmanager
def paused() -> Iterator[None]:
    """Take the line away while something else is printed."""
    with _line.lock:
        _line.replace("")
        yield


def in_notebook() -> bool:
    """Whether a Jupyter kernel runs this code, as in JupyterLab, Colab and VS Code."""
    ipython = sys.modules.get("IPython")
    return hasattr(getattr(ipython, "get_ipython", lambda: None)(), "kernel")


def _on_terminal() -> bool:
    with suppress(AttributeError, OSError, ValueError):  # it may be missing or closed
        return sys.stderr.isatty()
    return False


class _Line:
    """The process's one line. A thread draws it for as long as any stage is running."""

    def __init__(self) -> None:
        self.lock, self._over = threading.RLock(), threading.Event()
        self._running: list[Progress] = []
        self._text = ""

    def add(self, progress: Progress) -> None:
        with self.lock:
            self._running.append(progress)
            if len(self._running) == 1:
                self._over = threading.Event()
                threading.Thread(target=self._draw, args=[self._over], daemon=True).start()

    def remove(self, progress: Progress) -> None:
        with self.lock:
            self._running = [one for one in self._running if one is not progress]
            if self._running:
                return
            self._over.set()
            if self._text and not _on_terminal():  # only a terminal can take a line back
                self.replace(f"Ran for {monotonic() - progress.chain[0].start:.0f} s.", "\n")
            self.replace("")

    def replace(self, text: str, end: str = "") -> None:
        """On a terminal the cursor goes back, so that a warning starts at the margin."""
        if text == self._text:
            return
        padded, self._text = text.ljust(len(self._text)), "" if end else text
        with suppress(AttributeError, OSError, ValueError):
            sys.stderr.write(f"\r{padded}{end or '\r' * _on_terminal()}")
            sys.stderr.flush()

    def _draw(self, over: threading.Event) -> None:
        while not over.wait(INTERVAL):
            with self.lock:
                if over.is_set():
                    return
                chains, now = [one.chain for one in self._running], monotonic()
                if due := [chain for chain in chains if now - chain[0].start >= PATIENCE]:
                    self.replace(_worded(due[-1], now))


def _worded(chain: list[Progress], now: float) -> str:
    """A line that wrapped could not be rewritten, so outer stages give way on a narrow screen."""
    names, width = [*dict.fromkeys(one.stage for one in chain if one.stage)] or ["working"], WIDTH
    with suppress(AttributeError, OSError, ValueError):
        width = os.get_terminal_size(sys.stderr.fileno()).columns if _on_terminal() else WIDTH
    for first in range(len(names)):
        text = f"{': '.join(names[first:])} ({now - chain[0].start:.0f} s)"
        if len(text) < (width or WIDTH):
            break
    return (text[0].upper() + text[1:])[: (width or WIDTH) - 1]


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, one of which may have held the lock."""
    global _line
    _line = _Line()


_current: ContextVar[Progress | None] = ContextVar("stage", default=None)
_line = _Line()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
