"""What the analyses share: their options, and a results folder with a page that shows it."""

import argparse
import ast
import inspect
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

import plainbayes as pb

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# As many as R prints. No answer is right to more, and the last of 17 depend on the processor.
DIGITS = 7
BATCHES = 20


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its fractional columns cut to DIGITS. Counts and text stay as they are."""
    plain = pd.DataFrame(table).copy()
    for name, column in plain.select_dtypes("floating").items():
        plain[name] = column.map(lambda value: float(f"{value:.{DIGITS}g}"), na_action="ignore")
    return plain


def monte_carlo_error(draws: np.ndarray, statistic: Callable = np.mean) -> np.ndarray:
    """From the statistic's spread among consecutive batches, which allows for autocorrelation."""
    found = [statistic(batch) for batch in np.array_split(draws, BATCHES)]
    return np.std(found, axis=0, ddof=1) / np.sqrt(BATCHES)


class Results:
    """Everything that is added is printed, saved in `folder`, and shown in its README.md.

    Use it as a context manager; the page is written on leaving.
    """

    def __init__(self, name: str, title: str, arguments: Sequence[str] | None = None) -> None:
        parser = argparse.ArgumentParser(prog=f"python -m analyses.{name}", description=title)
        parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
        parser.add_argument(
            "--out", type=Path, default=Path("results", name), help="default: %(default)s"
        )
        options = parser.parse_args(arguments)
        if options.seed < 0:
            parser.error("--seed cannot be negative")
        try:
            options.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"cannot write to {options.out}: {error.strerror}")
        self.seed: int = options.seed
        self.folder: Path = options.out
        self._page = [f"# {title}", f"Made by `{parser.prog} --seed {self.seed}`."]
        print(title)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            page = self.folder / "README.md"
            page.write_text("\n\n".join(self._page) + "\n", encoding="utf-8")
            print(f"\nTables and pictures: {page}")

    def heading(self, text: str) -> None:
        self._page.append(f"## {text}")
        print(f"\n{text}\n{'-' * len(text)}")

    def text(self, paragraph: str) -> None:
        self._page.append(paragraph)
        print(paragraph)

    def code(self) -> nullcontext:
        """The body of `with results.code():` goes on the page, so what is shown is what ran."""
        caller = sys._getframe(1)
        source = inspect.getsource(sys.modules[caller.f_globals["__name__"]])
        blocks = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.With))
        block = next(node for node in blocks if node.lineno == caller.f_lineno)
        body = textwrap.dedent("\n".join(source.splitlines()[block.lineno : block.end_lineno]))
        self._page.append(f"```python\n{body}\n```")
        return nullcontext()

    def precision(self, subject: str, draws: np.ndarray, width: float = 0.95) -> None:
        """Say how far simulation may have moved the medians and intervals of these columns."""
        levels = [0.5, (1 - width) / 2, (1 + width) / 2]
        errors = monte_carlo_error(draws, lambda batch: np.quantile(batch, levels, axis=0))
        median, end = (float(f"{x.max():.1g}") for x in (errors[:1], errors[1:]))
        self.text(
            f"The Monte Carlo error of {subject} is up to {median:g} for a median, and {end:g} for "
            f"an end of a {width:.0%} interval."
        )

    def table(self, name: str, table: pd.DataFrame, *, show: bool = True) -> None:
        """Saved to DIGITS significant digits as name.csv, and shown rounded."""
        pb.write_table(rounded(table), self.folder / f"{name}.csv")
        if show:
            shown = repr(table if isinstance(table, pb.Table) else pb.Table(table))
            self._page.append(f"```\n{shown}\n```")
            print(shown)
        self._page.append(f"[{name}.csv]({name}.csv)")

    def figure(self, name: str, figure: "Figure", description: str) -> None:
        from matplotlib import pyplot

        figure.savefig(self.folder / f"{name}.png", dpi=100, metadata={"Software": None})
        pyplot.close(figure)
        self._page.append(f"![{description}]({name}.png)")
