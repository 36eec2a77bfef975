"""Every kind of outcome, simulated with NumPy alone. A name is a family's, or `family+variant`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special

type Rng = np.random.Generator
type Columns = dict[str, np.ndarray]

KNOTS = (0.3, 1.0, 3.0)  # of the true baseline hazard


@dataclass(frozen=True)
class Outcome:
    """`draw(rng, location, size, **others)` simulates rows; `invert` undoes the link.

    `level` is the usual linear predictor. `size` names the size option and its usual value. A
    censored outcome is drawn as several columns, which `options` name. `renamed` gives the fit's
    names for true values where they differ, and None for one that it does not estimate.
    """

    location: str
    invert: Callable[[Any], Any]
    level: float
    draw: Callable[..., np.ndarray | dict[str, np.ndarray]]
    others: Mapping[str, float] = field(default_factory=dict)
    size: tuple[str, float] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    renamed: Callable[[str], str | None] = str

    def columns(self, rng: Rng, location: np.ndarray, size: Any, **others: Any) -> dict[str, Any]:
        drawn = self.draw(rng, location, size, **others)
        return drawn if isinstance(drawn, dict) else {"y": drawn}


def beta_about(rng: Rng, mean: Any, concentration: float) -> np.ndarray:
    return rng.beta(mean * concentration + 1e-300, (1 - mean) * concentration + 1e-300)


OUTCOMES = {
    "normal": Outcome(
        "mu", np.asarray, 10, lambda r, mu, _, sigma: r.normal(mu, sigma), {"sigma": 1}
    ),
    "binomial": Outcome(
        "p", special.expit, -0.5, lambda r, p, n: r.binomial(n, p), size=("trials", 20)
    ),
    "poisson": Outcome(
        "rate", np.exp, 1.5, lambda r, rate, t: r.poisson(rate * t), size=("exposure", 2)
    ),
    "student_t": Outcome(
        "mu",
        np.asarray,
        10,
        lambda r, mu, _, sigma, nu: mu + sigma * r.standard_t(nu, len(mu)),
        {"sigma": 1, "nu": 5},
    ),
    "negative_binomial": Outcome(
        "rate",
        np.exp,
        1.5,
        lambda r, rate, t, shape: r.poisson(r.gamma(shape, rate / shape) * t),
        {"shape": 2},
        ("exposure", 2),
    ),
    "beta_binomial": Outcome(
        "p",
        special.expit,
        -0.5,
        lambda r, p, n, concentration: r.binomial(n, beta_about(r, p, concentration)),
        {"concentration": 10},
        ("trials", 20),
    ),
    "gamma": Outcome(
        "mean", np.exp, 5, lambda r, mean, _, shape: r.gamma(shape, mean / shape), {"shape": 2}
    ),
    "lognormal": Outcome(
        "mu", np.asarray, 5, lambda r, mu, _, sigma: r.lognormal(mu, sigma), {"sigma": 1}
    ),
}
FIRST = tuple(OUTCOMES)  # those with neither labels, limits nor extra zeros


def _followed_up(rng: Rng, times: np.ndarray, usual: float) -> Columns:
    """Each row is lost at a time of its own."""
    lost = rng.exponential(3 * usual, len(times))
    return {"y": np.minimum(times, lost), "event": times <= lost}


def _weibull(rng: Rng, scale: np.ndarray, _: Any, shape: Any) -> Columns:
    return _followed_up(rng, scale * rng.weibull(shape, len(scale)), 3)


def _bent(rng: Rng, hazard: np.ndarray, _: Any, **shapes: float) -> Columns:
    """The baseline's log cumulative hazard is added up on a fine grid, and inverted there."""
    grid = np.linspace(-200, 200, 80_001)
    slope = np.interp(grid, np.log(KNOTS), [*shapes.values()])
    logged = np.r_[0, np.cumsum(np.diff(grid) * (slope[1:] + slope[:-1]) / 2)]
    reached = np.log(rng.exponential(1 / hazard)) + np.interp(np.log(KNOTS[1]), grid, logged)
    return _followed_up(rng, np.exp(np.interp(reached, logged, grid)), 1)


def _ratings(rng: Rng, location: np.ndarray, _: Any, gap2: float, gap3: float) -> np.ndarray:
    return 1 + np.searchsorted([0, gap2, gap2 + gap3], rng.logistic(location))


def _choices(rng: Rng, odds: np.ndarray, _: Any, other: Any = 0.0) -> np.ndarray:
    """B has the log odds `odds` against A, and C has `other`."""
    utilities = np.array(np.broadcast_arrays(0.0, odds, other))
    return np.array(list("ABC"))[rng.gumbel(utilities).argmax(axis=0)]


def _with_zeros(name: str, hurdle: bool) -> Outcome:
    inner = OUTCOMES[name]

    def draw(rng: Rng, location: np.ndarray, size: Any, zero: Any, **others: Any) -> np.ndarray:
        y = inner.columns(rng, location, size, **others)["y"]
        while hurdle and not y.all():
            y = np.where(y == 0, inner.columns(rng, location, size, **others)["y"], y)
        return y * (rng.random(len(y)) >= zero)

    options = {"zeros": "hurdle" if hurdle else "inflated", "formulas": {"zero": "1"}}
    return replace(inner, draw=draw, others={**inner.others, "zero": 0.3}, options=options)


def _below_a_limit(rng: Rng, mu: np.ndarray, _: Any, sigma: Any) -> Columns:
    """The limit of detection differs from row to row, and owes nothing to the truth."""
    y, limit = rng.normal(mu, sigma), rng.normal(0.5, 1, len(mu))
    return {"y": np.maximum(y, limit), "side": np.where(y < limit, "left", "none")}


def _banded_after_entry(rng: Rng, mu: np.ndarray, _: Any, sigma: Any) -> Columns:
    """Only values above 1 are seen, and only to the nearest band of a factor of 2."""
    beyond = rng.random(len(mu)) * special.ndtr(mu / sigma)
    band = np.floor((mu - sigma * special.ndtri(np.maximum(beyond, 1e-300))) / np.log(2)).clip(0)
    return {"y": 2**band, "top": 2 ** (band + 1)}


def _linked(link: str, invert: Callable[[Any], Any]) -> Outcome:
    return replace(OUTCOMES["binomial"], invert=invert, options={"link": link})


OUTCOMES |= {
    "beta": Outcome(
        "mean",
        special.expit,
        -0.5,
        lambda r, mean, _, concentration: beta_about(r, mean, concentration).clip(
            1e-300, 1 - 1e-16
        ),
        {"concentration": 20},
    ),
    "weibull": Outcome("scale", np.exp, 1, _weibull, {"shape": 1.5}, options={"event": "event"}),
    "survival": Outcome(
        "hazard",
        np.exp,
        0,
        _bent,
        {"shape1": 0.7, "shape2": 2, "shape3": 1},
        options={"event": "event"},
        # Its baseline's variables depend on where the knots fall.
        renamed=lambda name: None if name.startswith(("shape", "Intercept", "hazard")) else name,
    ),
    "ordinal": Outcome(
        "location",
        np.asarray,
        1,
        _ratings,
        {"gap2": 1, "gap3": 1.2},
        options={"levels": [1, 2, 3, 4]},
    ),
    "categorical": Outcome(
        "odds",
        np.asarray,
        0.3,
        _choices,
        options={"levels": list("ABC")},
        renamed=lambda name: name.replace("sd(", "sd(B~") if "|" in name else f"B~{name}",
    ),
    "poisson+inflated": _with_zeros("poisson", hurdle=False),
    "negative_binomial+hurdle": _with_zeros("negative_binomial", hurdle=True),
    "gamma+hurdle": _with_zeros("gamma", hurdle=True),
    "normal+censored": Outcome(
        "mu", np.asarray, 1, _below_a_limit, {"sigma": 1}, options={"censored": "side"}
    ),
    "lognormal+banded": Outcome(
        "mu",
        np.asarray,
        2,
        _banded_after_entry,
        {"sigma": 1},
        options={"upper": "top", "truncated": (1, None)},
    ),
    "binomial+probit": _linked("probit", special.ndtr),
    "binomial+cloglog": _linked("cloglog", lambda eta: -np.expm1(-np.exp(eta))),
}
