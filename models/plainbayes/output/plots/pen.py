"""The marks of one line of a picture: its band, its curve and its points."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from plainbayes.maths.arrays import Array
from plainbayes.output.plots.curves import Curve
from plainbayes.output.plots.scene import Scene
from plainbayes.quantity.drawing.look import COLOURS, INK, RED

MARKERS = "os^DvP"
LIMITS = {"at most": r"$\downarrow$", "at least": r"$\uparrow$"}
"""A limit's marker points to where the value lies."""


def as_percent(share: float, position: object = None) -> str:
    return f"{100 * share:.10g}%"


def draw_rug(ax: Axes, scene: Scene) -> None:
    if len(x := scene.rug):
        style: dict[str, Any] = {"color": INK, "alpha": 0.4, "lw": 0.7, "gid": "rug"}
        ticks = [[(place, 0), (place, 0.025)] for place in x]
        rug = LineCollection(ticks, transform=ax.get_xaxis_transform(), **style)
        ax.add_collection(rug, autolim=False)


@dataclass(frozen=True)
class Pen:
    """Draws the series at `place` among `crowd`: along x, or as boxes where places are `apart`."""

    ax: Axes
    place: int
    crowd: int
    apart: bool
    factor: float
    lowest: float

    @property
    def colour(self) -> str:
        return COLOURS[self.place]

    @property
    def half(self) -> float:
        return 0.3 if self.crowd == 1 else 0.36 / self.crowd

    def beside(self, x: Array) -> Array:
        return x + self.apart * 0.8 * (self.place % self.crowd - (self.crowd - 1) / 2) / self.crowd

    def scaled(self, y: Array) -> Array:
        return self.factor * np.maximum(y, self.lowest)

    def band(self, x: Array, ends: Array, name: str, alpha: float) -> None:
        _, low, high = self.scaled(ends)
        style: dict[str, Any] = {"color": self.colour, "alpha": alpha, "linewidth": 0, "gid": name}
        if self.apart:
            self.ax.use_sticky_edges = False
            self.ax.bar(self.beside(x), high - low, 2 * self.half, low, **style)
        else:
            self.ax.fill_between(x, low, high, **style)

    def mean(self, curve: Curve, levels: Array, lines: int) -> None:
        if lines:
            some = np.random.default_rng(0).permutation(len(curve.means))[:lines]
            self.thin(curve.x, curve.means[some], "draw")
            return
        ends, x = np.quantile(curve.means, levels, axis=0), self.beside(curve.x)
        self.band(curve.x, ends, "mean", 0.32 if self.crowd <= 2 or self.apart else 0.16)
        style: dict[str, Any] = {"color": self.colour, "gid": "line", "zorder": 4.5}
        if self.apart:
            self.ax.hlines(self.scaled(ends[0]), x - self.half, x + self.half, **style)
        else:
            self.ax.plot(x, self.scaled(ends[0]), **style)

    def thin(self, x: Array, ys: Array, name: str) -> None:
        alpha = float(np.clip(15 / len(ys), 0.05, 0.6))
        style: dict[str, Any] = {
            "color": self.colour,
            "lw": 0.8,
            "marker": "_" if len(x) == 1 else "",
        }
        self.ax.plot(self.beside(x), self.scaled(ys).T, alpha=alpha, gid=name, **style)

    def points(
        self, x: Array, low: Array, high: Array, scene: Scene, style: Mapping[str, Any]
    ) -> None:
        """Values as dots, limits as arrows, and intervals as lines."""
        alpha = 1.0 if scene.is_binned else float(np.clip(150 / scene.where.observed, 0.2, 0.9))
        if scene.where.levels and len(x) > len(np.unique(x)):
            x = x + np.random.default_rng(0).uniform(-0.6, 0.6, len(x)) * self.half
        size = 4.5 if alpha > 0.5 and len(scene.series) <= len(COLOURS) else 3
        marker = {"ls": "", "ms": size, "mew": 0, "alpha": alpha, **style}
        x, low, high = self.beside(x), self.factor * low, self.factor * high
        self.ax.plot(x[low == high], low[low == high], gid="data", zorder=4, **marker)
        colour = RED if style["color"] == INK else style["color"]
        kinds = {"at most": (np.isneginf(low), high), "at least": (np.isposinf(high), low)}
        for name, (rows, y) in kinds.items():
            if rows.any():
                arrow: dict[str, Any] = marker | {"marker": LIMITS[name], "ms": 9, "color": colour}
                self.ax.plot(x[rows], y[rows], gid=name, zorder=4, **arrow)
        if (rows := np.isfinite(high - low) & (low < high)).any():
            line: dict[str, Any] = {"alpha": alpha, "lw": 0.8, "gid": "between"}
            self.ax.vlines(x[rows], low[rows], high[rows], colour, **line)
