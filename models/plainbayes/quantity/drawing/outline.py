"""The shape of one variable's distribution: which range to show, and a curve or bars over it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine, Mixture
from plainbayes.maths.distributions.empirical import Atoms, Draws
from plainbayes.maths.special import quiet
from plainbayes.quantity.drawing.drawable import Drawable

FEW_BARS = 30
MOST_BARS = 60
MOST_GRID_BARS = 200

type Range = tuple[float, float]


@dataclass(frozen=True)
class Outline:
    """A curve through (x, height), or bars between the edges x. With `log`, on a log axis."""

    x: Array
    height: Array
    measure: str
    log: bool = False

    @property
    def bars(self) -> bool:
        return len(self.x) > len(self.height)

    @property
    def centres(self) -> Array:
        return self.x[:-1] + np.diff(self.x) / 2 if self.bars else self.x


def sole(quantity: Drawable) -> Distribution:
    """The distribution of a quantity of one variable, with any draws made once."""
    return next(quantity.distribution.pieces())


@quiet
def at(function: Callable[[Array], Array], x: ArrayLike) -> Array:
    """A method of a distribution of one variable, at a list of values."""
    return np.ravel(function(np.asarray(x, dtype=float)[:, None]))


def view(distribution: Distribution, width: float = 0.95) -> Range:
    """Nearly all the probability, but of a heavy tail only a little past the widest interval."""
    tail = min((1 - width) / 2, 0.025)
    levels = [tail / 50, tail, 1 - tail, 1 - tail / 50]
    far_low, low, high, far_high = at(distribution.quantile, levels).clip(-1e150, 1e150).tolist()
    reach = (high - low) / 2 or math.inf
    low, high = max(far_low, low - reach), min(far_high, high + reach)
    lower, upper = (float(np.ravel(end)[0]) for end in distribution.support())
    near = (high - low) / 3
    if isinstance(distribution, Atoms) and len(distribution.values) <= FEW_BARS:
        return lower, upper
    if is_count(distribution) and high - low < 3:
        low, high = max(low - 2, lower), min(high + 2, upper)
    return lower if low - lower <= near else low, upper if upper - high <= near else high


def outline(distribution: Distribution, shown: Range, histogram: bool = False) -> Outline:
    """Bars for what is discrete and a curve otherwise, or bars throughout if `histogram`."""
    low, high = shown
    if high - low <= 64 * math.ulp(low) and not distribution.discrete:
        low = high
    if low == high and not is_count(distribution):
        return Outline(np.array([low]), np.ones(1), "probability")
    if distribution.discrete:
        return _bars(distribution, low, high)
    if not histogram:
        return _curve(distribution, low, high)
    edges = np.linspace(low, high, 41)
    return Outline(edges, np.diff(at(distribution.cdf, edges)) / np.diff(edges), "density")


def spans_decades(distribution: Distribution) -> bool:
    """Whether a positive variable's tail is so long that a plain axis would show only a spike."""
    if distribution.discrete:
        return False
    least, middle, high, most = at(distribution.quantile, [0.001, 0.5, 0.975, 0.999]).tolist()
    return 0 < most / 1e15 < least and high > 30 * middle


def log_outline(distribution: Distribution, histogram: bool = False) -> Outline:
    """The density of log x, so that on a log axis equal areas are still equal probabilities."""
    low, high = at(distribution.quantile, [0.002, 0.998])
    if histogram:
        edges = np.geomspace(low, high, 41)
        mass = np.diff(at(distribution.cdf, edges))
        return Outline(edges, mass / np.diff(np.log(edges)), "density", log=True)
    x = np.geomspace(low, high, 301)
    if isinstance(distribution, Draws):
        logs = Draws(np.log(distribution.values.clip(low / 1e9)), whole=False)
        return Outline(x, at(logs.density, np.log(x)), "density", log=True)
    return Outline(x, x * at(distribution.density, x), "density", log=True)


def over(distribution: Distribution, other: Outline) -> Outline:
    """A distribution on the scale of another's outline, to be drawn over it."""
    if other.log:
        return log_outline(distribution)
    if other.measure == "density" and not distribution.discrete:
        return _curve(distribution, other.x[0], other.x[-1])
    mass = np.diff(at(distribution.cdf, other.x))
    height = mass / np.diff(other.x) if other.measure == "density" else mass
    return Outline(other.x, height, other.measure)


def is_count(distribution: Distribution) -> bool:
    if isinstance(distribution, Draws):
        return distribution.discrete and bool(np.all(distribution.values % 1 == 0))
    return distribution.whole_numbers


def _curve(distribution: Distribution, low: float, high: float) -> Outline:
    if isinstance(distribution, Mixture) and distribution.components.shape[0] > 50:
        # Its many components stand for a smooth whole, and the narrowest would show as spikes.
        edges = np.linspace(low, high, 81)
        steps = np.diff(at(distribution.cdf, edges)) / np.diff(edges)
        x = np.r_[low, edges[:-1] + np.diff(edges) / 2, high]
        return Outline(x, np.pad(steps, 1, mode="edge"), "density")
    x = np.linspace(low, high, 301)
    height = np.nan_to_num(at(distribution.density, x), posinf=np.inf)
    if np.isinf(height[[0, -1]]).any():
        # A pole is cut off at a height that leaves the rest of the curve visible.
        inner = height[3:-3]
        return Outline(x, height.clip(max=inner[np.isfinite(inner)].max(initial=0)), "density")
    if np.abs(np.diff(height)).max() > height.max() / 5 or np.trapezoid(height, x) < 0.9:
        # Even steps are too coarse for a narrow peak.
        x = np.union1d(x, at(distribution.quantile, np.linspace(0.001, 0.999, 200)).clip(low, high))
        height = at(distribution.density, x)
    finite = np.isfinite(height)
    return Outline(x[finite], height[finite], "density")


def _bars(distribution: Distribution, low: float, high: float) -> Outline:
    most = MOST_BARS
    if is_count(distribution):
        step, origin = 1.0, 0.0
    elif isinstance(distribution, Affine) and distribution.base.whole_numbers:
        step, origin = float(np.abs(distribution.scale).item()), low
    else:
        if isinstance(distribution, Atoms | Draws):
            values = np.unique(distribution.values)
        else:
            values = np.unique(at(distribution.quantile, np.linspace(0.001, 0.999, 500)))
        values = np.union1d(values[(values >= low) & (values <= high)], [low, high])
        step, origin = float(np.diff(values).min()), low
        most = MOST_GRID_BARS if isinstance(distribution, Atoms) else most
    each = _round_up(((high - low) / step + 1) / most)
    first, last = (round((end - origin) / step) // each for end in (low, high))
    edges = origin + step * (each * (float(first) + np.arange(last - first + 2)) - 0.5)
    measure = "probability" if each == 1 else f"probability, in bins of {each * step:,.6g}"
    return Outline(edges, np.diff(at(distribution.cdf, edges)), measure)


def _round_up(least: float) -> int:
    """The first of 1, 2, 5, 10, 20, ... that is at least `least`."""
    power = 10 ** math.floor(math.log10(max(least, 1)))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
