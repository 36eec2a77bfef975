"""A line that tells a notebook's user how a long fit is getting on. A quick fit shows nothing."""

import sys
import threading
import time
from typing import Self

PATIENCE = 3.0  # seconds before the line appears
INTERVAL = 1.0
WIDTH = 72


def in_notebook() -> bool:
    """Whether a Jupyter kernel runs this code, as in JupyterLab, Colab and VS Code."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    """While its block runs, `stage` is rewritten on one line of standard error, if `shown`.

    `bars` asks the sampler for its own progress bars.
    """

    def __init__(self, shown: bool, bars: bool = False) -> None:
        self.bars = bars
        self.stage = "preparing; a new kind of model is compiled once"
        self.shown, self._over = shown, threading.Event()
        self._thread = threading.Thread(target=self._tell, daemon=True)

    def __enter__(self) -> Self:
        if self.shown:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if self.shown:
            self._thread.join()

    def sampled(self, share: float) -> None:
        self.stage = f"sampling, {share:.0%} done"

    def _tell(self) -> None:
        start = time.monotonic()
        if self._over.wait(PATIENCE):
            return
        while not self._over.is_set():
            _rewrite(f"Fitting for {time.monotonic() - start:.0f} s: {self.stage}.")
            self._over.wait(INTERVAL)
        _rewrite(f"The fit ran for {time.monotonic() - start:.0f} s.", end="\n")


def _rewrite(line: str, end: str = "") -> None:
    print(f"\r{line:<{WIDTH}}", end=end, file=sys.stderr, flush=True)
