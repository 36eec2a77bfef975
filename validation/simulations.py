"""The models that are calibrated, and their data, simulated with NumPy alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import plainbayes as pb

type Rng = np.random.Generator

GROUPS = 5
LINE = {"Intercept": "normal(0.5, 1)", "x": "normal(0, 0.5)"}
HALF_T = "student_t(7, 0, 0.7)"
LOCATIONS = {
    "binomial": {"p": "beta(2, 3)"},
    "poisson": {"rate": "gamma(2, 2)"},
    "normal": {"mu": "student_t(7, 1, 2)"},
    "negative_binomial": {"rate": "lognormal(1, 0.7)"},
    "beta_binomial": {"p": "beta(2, 3)"},
    "student_t": {"mu": "student_t(7, 1, 2)"},
    "gamma": {"mean": "lognormal(1, 0.7)"},
    "lognormal": {"mu": "student_t(7, 1, 2)"},
}
OTHERS = {
    "binomial": {},
    "poisson": {},
    "normal": {"sigma": HALF_T},
    "negative_binomial": {"shape": "inv_gamma(4, 10)"},
    "beta_binomial": {"concentration": "inv_gamma(4, 30)"},
    "student_t": {"sigma": HALF_T, "nu": "gamma(4, 0.5)"},
    "gamma": {"shape": "inv_gamma(4, 10)"},
    "lognormal": {"sigma": HALF_T},
}
POPULATIONS = {
    "binomial": {"population_mean": "beta(4, 6)", **OTHERS["beta_binomial"]},
    "poisson": {"population_mean": "lognormal(1, 0.7)", **OTHERS["negative_binomial"]},
    "normal": {"population_mean": "student_t(7, 1, 2)", "population_sd": HALF_T, "sigma": HALF_T},
}
SIZES = {
    "binomial": "trials",
    "beta_binomial": "trials",
    "poisson": "exposure",
    "negative_binomial": "exposure",
}
INVERSES: dict[str, Callable[[Any], Any]] = {
    "p": special.expit,
    "rate": np.exp,
    "mean": np.exp,
    "mu": np.asarray,
}
SPREAD_LINE = {"sigma~Intercept": "normal(0, 0.5)", "sigma~x": "normal(0, 0.5)"}
CORRELATION = "cor(Intercept,x|g)"


@dataclass(frozen=True)
class Simulation:
    """Every prior is named, so none depends on the data. Few rows keep the priors in play."""

    family: str
    formula: str
    priors: dict[str, str]
    rows: int
    pool: bool = False

    @property
    def routes(self) -> tuple[str, ...]:
        exact = "|" not in self.formula and len(self.priors) <= 3
        return ("exact", "nuts") if exact else ("nuts",)

    def model(self, table: pd.DataFrame) -> pb.Model:
        options: dict[str, Any] = {"by": "g", "pool": True} if self.pool else {}
        if size := SIZES.get(self.family):
            options[size] = size
        if "sigma~x" in self.priors:
            options["formulas"] = {"sigma": "x"}
        return getattr(pb, self.family)(self.formula, table, priors=self.priors, **options)

    def draw(self, rng: Rng) -> tuple[dict[str, float], pd.DataFrame]:
        """True values, by the names that a fit gives them, and a table that follows from them."""
        truth = {name: _from_prior(name, text, rng) for name, text in self.priors.items()}
        # x is not centred, so a prior that slipped to the centred intercept would show.
        x, g = np.linspace(-0.5, 2, self.rows), np.arange(self.rows) % GROUPS
        columns = {"x": x, "g": g, "trials": 4 + 3 * g, "exposure": 0.5 + g / 4}
        (name,) = LOCATIONS[self.family]
        if self.pool:
            members = _members(self.family, truth, rng)
            location, truth[f"{name}[0]"] = members[g], members[0]
        elif name in truth:
            location = np.full(self.rows, truth[name])
        else:
            eta = truth["Intercept"] + truth["x"] * x
            for (term, effects), column in zip(_effects(truth, rng).items(), (1, x), strict=False):
                eta, truth[f"{term}|g[0]"] = eta + effects[g] * column, effects[0]
            location = INVERSES[name](eta)
        y = _outcome(self.family, location, columns, truth, rng)
        return truth, pd.DataFrame({**columns, "y": y})


def _from_prior(name: str, text: str, rng: Rng) -> float:
    """A prior is cut to its parameter's range, so a draw outside it is drawn again."""
    kind, _, inside = text.removesuffix(")").partition("(")
    samplers: dict[str, Callable[..., float]] = {
        "normal": rng.normal,
        "lognormal": rng.lognormal,
        "beta": rng.beta,
        "student_t": lambda nu, location, scale: location + scale * rng.standard_t(nu),
        "gamma": lambda shape, rate: rng.gamma(shape) / rate,
        "inv_gamma": lambda shape, scale: scale / rng.gamma(shape),
        "lkj": lambda eta: 2 * rng.beta(eta, eta) - 1,  # of a 2 × 2 matrix
    }
    least = 0 if text == HALF_T else 1 if name == "nu" else -np.inf
    while (value := samplers[kind](*map(float, inside.split(",")))) <= least:
        pass
    return float(value)


def _effects(truth: dict[str, float], rng: Rng) -> dict[str, np.ndarray]:
    first, second = rng.standard_normal((2, GROUPS))
    correlation = truth.get(CORRELATION, 0.0)
    scores = {"Intercept": first, "x": correlation * first + np.sqrt(1 - correlation**2) * second}
    return {k: truth[f"sd({k}|g)"] * z for k, z in scores.items() if f"sd({k}|g)" in truth}


def _members(family: str, truth: dict[str, float], rng: Rng) -> np.ndarray:
    return _scattered(family, np.full(GROUPS, truth["population_mean"]), truth, rng)


def _scattered(family: str, mean: np.ndarray, truth: dict[str, float], rng: Rng) -> np.ndarray:
    """Beta, Gamma or Normal values about a mean."""
    if family == "binomial":
        return rng.beta(mean * truth["concentration"], (1 - mean) * truth["concentration"])
    if family == "poisson":
        return rng.gamma(truth["shape"], mean / truth["shape"])
    return rng.normal(mean, truth["population_sd"])


def _outcome(
    family: str, location: np.ndarray, columns: dict, truth: dict[str, float], rng: Rng
) -> np.ndarray:
    if narrower := {"beta_binomial": "binomial", "negative_binomial": "poisson"}.get(family):
        family, location = narrower, _scattered(narrower, location, truth, rng)
    if family == "binomial":
        return rng.binomial(columns["trials"], location)
    if family == "poisson":
        return rng.poisson(location * columns["exposure"])
    if family == "gamma":
        return rng.gamma(truth["shape"], location / truth["shape"])
    if family == "lognormal":
        return rng.lognormal(location, truth["sigma"])
    if "sigma~x" in truth:
        log_sigma = truth["sigma~Intercept"] + truth["sigma~x"] * columns["x"]
        return rng.normal(location, np.exp(log_sigma))
    if family == "normal":
        return rng.normal(location, truth["sigma"])
    return location + truth["sigma"] * rng.standard_t(truth["nu"], len(location))


def _simulations() -> dict[str, Simulation]:
    found, spread = {}, {"sd(Intercept|g)": HALF_T}
    for family, others in OTHERS.items():
        plain = LOCATIONS[family] | others
        found[f"{family}/plain"] = Simulation(family, "y", plain, 3 * len(plain))
        found[f"{family}/predictor"] = Simulation(family, "y ~ x", LINE | others, 8)
        grouped = LINE | others | spread
        found[f"{family}/groups"] = Simulation(family, "y ~ x + (1 | g)", grouped, 20)
    for family, priors in POPULATIONS.items():
        found[f"{family}/pooled"] = Simulation(family, "y", priors, 15, pool=True)
    slopes = LINE | OTHERS["normal"] | spread | {"sd(x|g)": HALF_T, CORRELATION: "lkj(2)"}
    found["normal/slopes"] = Simulation("normal", "y ~ x + (x | g)", slopes, 25)
    found["normal/sigma"] = Simulation("normal", "y ~ x", LINE | SPREAD_LINE, 15)
    found["poisson/lognormal"] = Simulation("poisson", "y", {"rate": "lognormal(0, 1)"}, 3)
    return found


SIMULATIONS = _simulations()
