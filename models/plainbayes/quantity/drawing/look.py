"""The one look of every picture: colours, fonts and labels."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE = "#0072B2"  # the model's answer
ORANGE = "#E69F00"  # a second answer beside it
GREEN = "#009E73"
RED = "#D55E00"  # what was observed, or what needs attention
PURPLE = "#CC79A7"
SKY = "#56B4E9"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
PALE = "#C6DEED"  # areas and bands under BLUE
INK = "#22272B"  # text and data points
GREY = "#7A838A"  # reference lines and notes
FAINT = "#E6E9EB"  # grid lines

SIZE = (6.4, 3.6)

# Tried in turn for a character that DejaVu Sans lacks.
_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans JP", "Noto Sans SC", "Noto Sans KR"),
    *("Source Han Sans", "IPAexGothic", "IPAGothic", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei"),
    *("NanumGothic", "Droid Sans Fallback", "Hiragino Sans", "PingFang SC", "Apple SD Gothic Neo"),
    *("Yu Gothic", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Ebrima"),
    *("Noto Sans Devanagari", "Noto Sans Bengali", "Noto Sans Tamil", "Noto Sans Telugu"),
    *("Noto Sans Thai", "Noto Sans Ethiopic", "Arial Unicode MS", "FreeSerif", "Unifont"),
)


@cache
def _style() -> dict[Any, Any]:
    from matplotlib import font_manager, rcsetup

    installed = set(font_manager.get_font_names())
    return {
        "font.family": ["DejaVu Sans", *(name for name in _OTHER_SCRIPTS if name in installed)],
        "font.size": 9.5,
        "text.color": INK,
        "text.usetex": False,
        "text.parse_math": True,  # otherwise the backslashes that `plain` adds would show
        "figure.dpi": 110,
        "figure.max_open_warning": 0,  # outside a notebook, `make_room` keeps the number down
        "figure.facecolor": "white",
        "figure.titlesize": 11.5,
        "figure.labelsize": 9.5,
        "figure.constrained_layout.h_pad": 0.07,
        "figure.constrained_layout.w_pad": 0.09,
        "axes.facecolor": "white",
        "axes.edgecolor": GREY,
        "axes.linewidth": 0.8,
        "axes.labelcolor": INK,
        "axes.labelsize": 9.5,
        "axes.titlesize": 10.5,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": False,
        "axes.axisbelow": True,
        "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
        "grid.color": FAINT,
        "lines.linewidth": 1.6,
        "legend.frameon": False,
        "legend.fontsize": 8.5,
        **{f"{axis}tick.color": GREY for axis in "xy"},
        **{f"{axis}tick.labelcolor": INK for axis in "xy"},
        **{f"{axis}tick.labelsize": 9 for axis in "xy"},
    }


@contextmanager
def look() -> Iterator[None]:
    """Draw in the plainbayes look, as `with look():` or `@look()`. Global settings stay as set."""
    import matplotlib

    style = _style()
    # rc_context would also undo what a backend sets as it starts, a notebook's interactive mode.
    before = {key: matplotlib.rcParams[key] for key in style}
    matplotlib.rcParams.update(style)
    try:
        with warnings.catch_warnings():
            # A character in no installed font shows as a box, which says so well enough.
            warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from")
            warnings.filterwarnings("ignore", "Matplotlib currently does not support")
            yield
    finally:
        matplotlib.rcParams.update(before)


def png(figure: Figure, dpi: float = 110) -> bytes:
    """The figure as a PNG file. It is closed, so no window or notebook shows it afterwards."""
    from matplotlib import pyplot

    file = BytesIO()
    figure.savefig(file, format="png", dpi=dpi, metadata={"Software": None})
    pyplot.close(figure)
    return file.getvalue()


def plain(text: object, width: int = 40) -> str:
    r"""A user's text as a label: never read as maths, never hidden, in at most three lines.

    >>> print(plain("$x^2$"))
    \$x^2\$
    >>> print(plain("accidents per mile flown", width=14))
    accidents per
    mile flown
    """
    printable = "".join(" " if ord(letter) < 32 else letter for letter in str(text))
    lines = textwrap.wrap(printable, width)
    if len(lines) > 3:
        # Long labels often differ only in how they end.
        lines = [*lines[:2], "…" + printable[1 - width :]]
    label = "\n".join(lines).replace("$", r"\$")
    # A legend skips labels that start with an underscore.
    return "\N{ZERO WIDTH SPACE}" + label if label.startswith("_") else label


def shortened(name: str, most: int) -> str:
    """A name in one line of `most` letters, without its middle.

    >>> shortened("Royal Infirmary of Edinburgh", 12)
    'Royal…nburgh'
    """
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"
