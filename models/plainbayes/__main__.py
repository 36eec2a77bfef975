"""The `plainbayes` command as a process of its own. `python -m plainbayes` is the same."""

import gc

from plainbayes.cli import main


def command() -> int:
    """Most objects here belong to modules, so searching them for garbage is wasted time."""
    gc.set_threshold(100_000)
    code = main()
    gc.freeze()  # Python would search again as it exits
    return code


if __name__ == "__main__":
    raise SystemExit(command())
