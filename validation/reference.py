"""Posteriors worked out with mpmath, sharing no code and no method with plainbayes.

Log densities are evaluated to 40 digits and rounded only once their peak is taken off. They are
summed by Gauss-Legendre panels, which are halved until each holds an error below 1e-7. Conjugate
priors go the same way, so no closed form is taken on trust. In the Normal's two dimensions the one
term that joins them, a function of mu times one of sigma, is multiplied out in floating point.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

import mpmath
import numpy as np
from numpy.polynomial import legendre

type Real = Any  # an mpmath number
type Array = np.ndarray

mp = mpmath.mp.clone()
mp.dps = 40
NODES, WEIGHTS = legendre.leggauss(12)
PRECISE_NODES = [mp.mpf(node) for node in NODES]
TO_SERIES = np.linalg.inv(legendre.legvander(NODES, len(NODES) - 1))
PANEL_ERROR = 1e-7
SLOWEST_DECAY = 0.5  # a moment that exists by less than this lies beyond the panels


class Prior(NamedTuple):
    kind: str
    numbers: tuple[Real, ...]

    @classmethod
    def read(cls, text: str) -> "Prior":
        kind, _, inside = text.removesuffix(")").partition("(")
        words = inside.removesuffix(" * sigma").split(",") if inside else []
        numbers = tuple(mp.mpf(float(word)) for word in words)
        if kind == "cauchy":
            return cls("student_t", (mp.one, *numbers))
        if kind == "exponential":
            return cls("gamma", (mp.one, *numbers))
        return cls("per_sigma" if inside.endswith("sigma") else kind, numbers)

    def log_density(self, x: Real, log_x: Real = None, log_rest: Real = None) -> Real:
        """Up to a constant. `log_rest` is log(1 − x)."""
        described: tuple[Real, ...] = (self.kind, *self.numbers)
        match described:
            case "normal", mean, sd:
                return -(((x - mean) / sd) ** 2) / 2
            case "student_t", nu, location, scale:
                return -(nu + 1) / 2 * mp.ln(nu + ((x - location) / scale) ** 2)
            case "lognormal", mean, sd:
                return -(((log_x - mean) / sd) ** 2) / 2 - log_x
            case "gamma", shape, rate:
                return (shape - 1) * log_x - rate * x
            case "inv_gamma", shape, scale:
                return -(shape + 1) * log_x - scale / x
            case "beta", a, b:
                return (a - 1) * log_x + (b - 1) * log_rest
            case "power", exponent:
                return exponent * log_x
            case ("flat",) | ("uniform" | "per_sigma", _, _):
                return mp.zero
        raise ValueError(f"The reference has no prior {self.kind}.")

    @property
    def tail(self) -> float:
        """The power of x that the density follows far out."""
        if self.kind in ("student_t", "inv_gamma"):
            return -1 - float(self.numbers[0])
        return float(sum(self.numbers)) if self.kind in ("flat", "power") else -inf

    @property
    def spike(self) -> list[tuple[Real, Real]]:
        """The place and width of a heavy-tailed prior's peak, which nothing far off points to."""
        return [self.numbers[1:]] if self.kind == "student_t" else []


class Axis:
    """Panels along a coordinate u. `at(u)` gives x, its log density in u, and a joining factor."""

    def __init__(
        self,
        at: Callable[[Real], tuple[Real, Real, Real]],
        coordinate: Callable[[Real], Real],
        landmarks: Sequence[tuple[Real, Real]],
        reach: tuple[float, float],
        moments: float = inf,
    ) -> None:
        self.coordinate, self.moments = coordinate, moments
        edges = [np.array(reach)]
        for place, width in landmarks:
            if mp.isfinite(middle := coordinate(place)):
                step = min(1.0, float(abs(coordinate(place + width) - middle)))
                steps = 3 * step * 8.0 ** np.arange(-np.log(step) // np.log(8) + 6)
                edges.append(float(middle) + np.concatenate([-steps, [0], steps]))
        self.edges = np.unique(np.clip(np.concatenate(edges), *reach))

        @cache
        def panel(low: float, high: float) -> list[tuple[float, ...]]:
            half = (mp.mpf(high) - low) / 2
            points = (at(low + half * (node + 1)) for node in PRECISE_NODES)
            return [(*_split(x), *_split(level), float(factor)) for x, level, factor in points]

        self._panel = panel

    def table(self) -> Array:
        """Five rows: x and its log density, each as two floats that add up to it; the factor."""
        return np.vstack([self._panel(*ends) for ends in pairwise(self.edges.tolist())]).T

    @property
    def weights(self) -> Array:
        return np.outer(np.diff(self.edges) / 2, WEIGHTS).ravel()

    @property
    def order(self) -> int:
        """The highest moment, up to the second, that the panels reach."""
        return int(np.clip(self.moments - SLOWEST_DECAY, 0, 2))


@dataclass(frozen=True)
class Marginal:
    """Moments exist below the order `axis.moments`. One that the panels do not reach is NaN."""

    axis: Axis
    series: Array
    mean: float
    sd: float

    def cdf(self, x: float) -> float:
        edges, u = self.axis.edges, float(self.axis.coordinate(mp.mpf(x)))
        if not edges[0] < u < edges[-1]:
            return float(u > edges[0])
        k, halves = np.searchsorted(edges, u) - 1, np.diff(edges) / 2
        part = legendre.legval((u - edges[k]) / halves[k] - 1, self.series[k])
        return float(self.series[:k].sum(1) @ halves[:k] + part * halves[k])


def binomial(successes: Array, trials: Array, priors: Mapping[str, str]) -> dict[str, Marginal]:
    y, n = mp.fsum(successes.tolist()), mp.fsum(trials.tolist())
    prior, guess = Prior.read(priors["p"]), (y + 0.5) / (n + 1)

    def density(p: Real, log_p: Real, log_rest: Real) -> tuple[Real, Real]:
        return y * log_p + (n - y) * log_rest + prior.log_density(p, log_p, log_rest), 0

    landmarks = [(guess, mp.sqrt(guess * (1 - guess) / (n + 1))), *prior.spike]
    ends = prior.numbers if prior.kind == "uniform" else (mp.zero, mp.one)
    return _integrate({"p": _between(density, landmarks, *ends)})


def poisson(counts: Array, exposure: Array, priors: Mapping[str, str]) -> dict[str, Marginal]:
    y, t = mp.fsum(counts.tolist()), mp.fsum(exposure.tolist())
    prior = Prior.read(priors["rate"])

    def density(rate: Real, log_rate: Real, _: Real) -> tuple[Real, Real]:
        return y * log_rate - t * rate + prior.log_density(rate, log_rate), 0

    return _integrate({"rate": _positive(density, prior, (y + 0.5) / t, mp.sqrt(y + 0.5) / t, 1e5)})


def normal(values: Array, priors: Mapping[str, str]) -> dict[str, Marginal]:
    n, rows = len(values), [mp.mpf(value) for value in values.tolist()]
    mean = mp.fsum(rows) / n
    squares = mp.fsum((row - mean) ** 2 for row in rows)
    of_variance = "variance" in priors
    mu, spread = (
        Prior.read(priors["mu"]),
        Prior.read(priors["variance" if of_variance else "sigma"]),
    )
    known, scaled = spread.kind == "constant", mu.kind == "per_sigma"
    sd = spread.numbers[0] if known else mp.sqrt(squares / (n - 1))
    error = sd / mp.sqrt(n)

    def at_mu(u: Real) -> tuple[Real, Real, Real]:
        grown = mp.exp(u)
        gap = error * (grown - 1 / grown) / 2
        level, factor = mu.log_density(mean + gap) + mp.ln(grown + 1 / grown), n * gap**2 / 2
        if scaled:
            factor += ((mean + gap - mu.numbers[0]) / mu.numbers[1]) ** 2 / 2
        return mean + gap, level - factor / sd**2 if known else level, factor

    def of_sigma(sigma: Real, log_sigma: Real, _: Real) -> tuple[Real, Real]:
        variance = sigma**2
        if of_variance:
            before = spread.log_density(variance, 2 * log_sigma) + log_sigma
        else:
            before = spread.log_density(sigma, log_sigma)
        return before - (n + scaled) * log_sigma - squares / (2 * variance), 1 / variance

    # Far out, sigma grows with |mu|, and the joint density follows these powers.
    tail = (2 * spread.tail + 1 if of_variance else spread.tail) - n
    mu_moments = -tail - 2 - (-1 if scaled else mu.tail)
    landmarks = [(mean, error), *mu.spike]
    axes = {
        "mu": Axis(at_mu, lambda x: mp.asinh((x - mean) / error), landmarks, (-70, 70), mu_moments)
    }
    if not known:
        moments = -tail - 1 - (mu.kind == "flat")
        axes["sigma"] = _positive(of_sigma, spread, sd, error, 70, moments)
    return _integrate(axes)


type Density = Callable[[Real, Real, Real], tuple[Real, Real]]


def _positive(
    density: Density, prior: Prior, guess: Real, error: Real, depth: float, moments: float = inf
) -> Axis:
    """u = log x, from `depth` below the guess."""
    landmarks = [(guess, error), *prior.spike]
    if prior.kind == "uniform":
        return _between(density, landmarks, *prior.numbers)

    def at(u: Real) -> tuple[Real, Real, Real]:
        level, factor = density(x := mp.exp(u), u, None)
        return x, level + u, factor

    middle = float(mp.ln(guess))
    return Axis(at, lambda x: mp.ln(max(x, 0)), landmarks, (middle - depth, middle + 70), moments)


def _between(density: Density, landmarks: list[tuple[Real, Real]], low: Real, high: Real) -> Axis:
    """u is the log odds of the share of the way from `low` to `high`."""
    width = high - low

    def at(u: Real) -> tuple[Real, Real, Real]:
        odds = mp.exp(-u)
        share = 1 / (1 + odds)
        x, rest = low + width * share, (1 - high) + width * share * odds
        level, factor = density(x, mp.ln(x), mp.ln(rest) if high <= 1 else None)
        return x, level + 2 * mp.ln(share) - u, factor

    def coordinate(x: Real) -> Real:
        return mp.ln(max(x - low, 0)) - mp.ln(max(high - x, 0))

    return Axis(at, coordinate, [*landmarks, (low + width / 2, width / 4)], (-1e5, 1e5))


def _split(number: Real) -> tuple[float, float]:
    rounded = float(number)
    return (rounded, float(number - rounded)) if rounded > -1e300 else (-1e300, 0.0)


@np.errstate(over="ignore", under="ignore")
def _integrate(axes: Mapping[str, Axis]) -> dict[str, Marginal]:
    """One axis is treated as two, of which the second has a single node."""
    for _ in range(200):
        tables = [axis.table() for axis in axes.values()]
        levels = [(table[2] - table[2].max()) + table[3] for table in tables]
        weights = [*(axis.weights for axis in axes.values()), np.ones(1)][:2]
        joint = levels[0][:, None]
        if len(axes) == 2:
            joined = np.outer(tables[0][4], np.minimum(tables[1][4], 1e300))
            joint = np.maximum(joint + levels[1] - joined, -1e300)
        joint = joint - joint.max()
        density = np.exp(np.maximum(joint, -600))
        density /= weights[0] @ density @ weights[1]
        importance, marginals = density.copy(), {}
        for k, (name, axis) in enumerate(axes.items()):
            own = density.swapaxes(0, k) @ weights[1 - k]
            marginals[name], leverage = _marginal(axis, tables[k], own)
            importance += density * np.expand_dims(leverage, 1 - k)
        settled = True
        for k, axis in enumerate(axes.values()):
            panels = importance.swapaxes(0, k).reshape(len(axis.edges) - 1, len(NODES), -1)
            errors = _errors(panels, weights[1 - k]) * np.diff(axis.edges)
            coarse = (errors > PANEL_ERROR) | _hiding(joint.max(1 - k))
            middles = (axis.edges[:-1] + axis.edges[1:]) / 2
            axis.edges, settled = np.union1d(axis.edges, middles[coarse]), settled & ~coarse.any()
        if settled:
            return marginals
    raise ArithmeticError("The reference did not converge.")


def _marginal(axis: Axis, table: Array, density: Array) -> tuple[Marginal, Array]:
    """The marginal, and what each node counts for in its highest moment."""
    masses = density * axis.weights
    origin = table[0][masses.argmax()]
    gaps = (table[0] - origin) + table[1]
    shift = masses @ gaps
    mean = origin + shift if axis.order >= 1 else np.nan
    sd = np.sqrt(masses @ (gaps - shift) ** 2) if axis.order == 2 else np.nan
    series = legendre.legint(density.reshape(-1, len(NODES)) @ TO_SERIES.T, lbnd=-1, axis=1)
    leverage = gaps**axis.order / max(masses @ np.abs(gaps) ** axis.order, 1e-300)
    return Marginal(axis, series, mean, sd), leverage


def _errors(panels: Array, weights: Array) -> Array:
    """The last terms of each panel's series, and the steps between it and its neighbours.

    A step shows a steep tail that dies out between a wide panel's edge and its first node.
    """
    ends = legendre.legvander([-1, 1], len(NODES) - 1) @ TO_SERIES @ panels
    steps = np.pad(np.abs(ends[1:, 0] - ends[:-1, 1]) @ weights, 1)
    return np.abs(TO_SERIES[-2:] @ panels).sum(1) @ weights + (steps[1:] + steps[:-1]) / 10


def _hiding(levels: Array) -> Array:
    """Panels beside a local maximum so sharp that a peak that matters could lie between nodes."""
    before, middle, after = levels[:-2], levels[1:-1], levels[2:]
    drop = middle - np.minimum(before, after)
    sharp = (middle > before) & (middle >= after) & (drop > 3) & (middle + 4 * drop > -60)
    return (np.convolve(sharp, np.ones(3)) > 0).reshape(-1, len(NODES)).any(1)
