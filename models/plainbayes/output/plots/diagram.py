"""Nodes, arrows and plates, measured in points and drawn with Matplotlib alone."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Rectangle
from matplotlib.textpath import text_to_path

from plainbayes.quantity.drawing.look import BLUE, FAINT, GREY, INK, PALE, plain
from plainbayes.quantity.drawing.panels import panel

GAP = 16.0
_LINE, _LETTERS = 12.5, 66

ROLES: dict[str, dict[str, Any]] = {
    "unknown": {"facecolor": "white", "edgecolor": BLUE, "linewidth": 1.4},
    "observed": {"facecolor": PALE, "edgecolor": BLUE, "linewidth": 1.4},
    "given": {"facecolor": FAINT, "edgecolor": GREY, "linewidth": 1},
    "computed": {"facecolor": "white", "edgecolor": GREY, "linewidth": 1.1, "linestyle": "--"},
}


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


@dataclass(eq=False)
class Node:
    """A name in bold over lines of text, centred at (x, y)."""

    name: str
    lines: Sequence[str] = ()
    role: str = "unknown"
    parents: list[Node] = field(default_factory=list)
    x: float = 0.0
    y: float = 0.0

    @property
    def texts(self) -> tuple[list[str], list[str]]:
        lines = [part for line in self.lines for part in plain(line, _LETTERS).split("\n")]
        return plain(self.name, 30).split("\n"), lines

    @property
    def width(self) -> float:
        name, lines = self.texts
        return max(40, *(1.17 * _length(line) for line in name), *map(_length, lines)) + 24

    @property
    def height(self) -> float:
        return 15 + _LINE * sum(map(len, self.texts))

    @property
    def box(self) -> Box:
        across, up = self.width / 2, self.height / 2
        return Box(self.x - across, self.y - up, self.x + across, self.y + up)


class Plate(NamedTuple):
    label: str
    box: Box


def _length(text: str) -> float:
    """Points at size 9. Wide scripts take a whole em, whichever font draws them."""
    narrow = "".join(c for c in text if unicodedata.east_asian_width(c) not in "WF")
    font = FontProperties(size=9)
    measured = text_to_path.get_text_width_height_descent(narrow, font, False)[0]
    return measured + 10.5 * (len(text) - len(narrow))


def around(boxes: Sequence[Box], pad: float = 0) -> Box:
    left, bottom, right, top = zip(*boxes, strict=True)
    return Box(min(left) - pad, min(bottom) - pad, max(right) + pad, max(top) + pad)


def plate(label: str, inside: Sequence[Node | Plate]) -> Plate:
    """A frame with its label at the foot."""
    box, label = around([one.box for one in inside], 9), plain(label, 60)
    spare = max(_length(label.split("\n")[0]) + 14 - (box.right - box.left), 0) / 2
    foot = 11 * (label.count("\n") + 1)
    return Plate(label, Box(box.left - spare, box.bottom - foot, box.right + spare, box.top))


def line_up(nodes: Sequence[Node], bottom: float, centre: float = 0, gap: float = GAP) -> float:
    """Set nodes side by side on a line, and return the height of their top."""
    left = centre - (sum(node.width + gap for node in nodes) - gap) / 2
    for node in nodes:
        node.x, node.y = left + node.width / 2, bottom + node.height / 2
        left += node.width + gap
    return max(node.box.top for node in nodes)


def draw(nodes: Sequence[Node], plates: Sequence[Plate], ax: Axes | None) -> Figure:
    """At full size in a new figure, or shrunk to fit the user's axes."""
    whole = around([*(node.box for node in nodes), *(one.box for one in plates)], 10)
    width, height = whole.right - whole.left, whole.top - whole.bottom
    is_new = ax is None
    figure, ax = panel(ax, (width / 72, height / 72))
    if is_new:
        figure.set_layout_engine("none")
        ax.set_position((0, 0, 1, 1))
    scale = float(min(ax.bbox.width / width, ax.bbox.height / height) * 72 / figure.dpi)
    ax.set(xlim=(whole.left, whole.right), ylim=(whole.bottom, whole.top), aspect="equal")
    ax.set_axis_off()
    for label, box in plates:
        extent = (box.left, box.bottom), box.right - box.left, box.top - box.bottom
        ax.add_patch(Rectangle(*extent, fill=False, edgecolor=GREY, linewidth=0.9, gid="plate"))
        style: dict[str, Any] = {"ha": "right", "va": "bottom", "color": GREY, "size": 8.5 * scale}
        ax.text(box.right - 5, box.bottom + 3, label, **style)
    patches = {}
    for node in nodes:
        shape = f"round,pad=0,rounding_size={2 if node.role == 'given' else 13}"
        patch = FancyBboxPatch(node.box[:2], node.width, node.height, shape, **ROLES[node.role])
        patch.set(gid=node.role, label=plain(node.name), zorder=2)
        patches[node] = ax.add_patch(patch)
        name, lines = node.texts
        for k, text in enumerate([*name, *lines]):
            weight = "bold" if k < len(name) else "normal"
            y = node.box.top - 17 - k * _LINE
            ax.text(node.x, y, text, ha="center", size=9 * scale, weight=weight, color=INK)
    for node in nodes:
        for parent in node.parents:
            start, end = _ends(parent, node)
            arrow = FancyArrowPatch(start, end, arrowstyle="-|>", mutation_scale=11 * scale)
            arrow.set(color=INK, linewidth=1, gid="arrow", patchA=patches[parent])
            arrow.set_patchB(patches[node])
            ax.add_patch(arrow)
    return figure


def _ends(parent: Node, child: Node) -> tuple[tuple[float, float], tuple[float, float]]:
    """An arrow from above leaves its node's foot, so that it passes behind no neighbour."""
    if parent.box.bottom <= child.box.top:
        return (parent.x, parent.y), (child.x, child.y)
    reach = child.width / 2 - 14
    lean = min(max((parent.x - child.x) / 4, -reach), reach)
    return (parent.x, parent.box.bottom + 1), (child.x + lean, child.box.top - 1)
