"""The models that are calibrated, and their data, simulated with NumPy alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import plainbayes as pb
from plainbayes.data.sources import as_source
from plainbayes.modelling.assemble import assemble
from validation.outcomes import KNOTS, OUTCOMES, Rng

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
SHAPE, ZERO = "lognormal(0.3, 0.4)", {"zero": "beta(2, 4)"}
WIDER = {
    "beta": {"concentration": "inv_gamma(6, 150)"},
    "weibull": {"shape": SHAPE},
    "survival": dict.fromkeys(["shape1", "shape2", "shape3"], SHAPE),
    "ordinal": dict.fromkeys(["gap2", "gap3"], "gamma(3, 3)"),
    "poisson+inflated": ZERO,
    "negative_binomial+hurdle": {"shape": "inv_gamma(4, 10)", **ZERO},
    "gamma+hurdle": {"shape": "inv_gamma(4, 10)", **ZERO},
    "normal+censored": {"sigma": HALF_T},
    "lognormal+banded": {"sigma": "lognormal(0, 0.3)"},
    "binomial+probit": {},
    "binomial+cloglog": {},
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
SPREAD_LINE = {"sigma~Intercept": "normal(0, 0.5)", "sigma~x": "normal(0, 0.5)"}
CORRELATION = "cor(Intercept,x|g)"
ALONG = {
    "normal/smooth": ("t + s(t, k=8)", {"t": "normal(0, 0.03)", "sd(s(t))": HALF_T}),
    "poisson/season": ("season(t, period=12)", {"sd(season(t))": HALF_T}),
    "normal/walk": ("walk(t)", {"sd(walk(t))": "lognormal(-1.5, 0.5)"}),
    "poisson/ar": ("ar(t)", {"sd(ar(t))": HALF_T, "rho(ar(t))": "uniform(-0.9, 0.9)"}),
}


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
        outcome = OUTCOMES[self.family]
        if outcome.size:
            options[outcome.size[0]] = outcome.size[0]
        if "sigma~x" in self.priors:
            options["formulas"] = {"sigma": "x"}
        build = partial(getattr(pb, self.family.partition("+")[0]), self.formula, table)
        if "shape1" not in self.priors:
            return build(priors=self.priors, **options, **outcome.options)
        # The baseline's knots must not depend on the data.
        request = replace(build(**outcome.options).structure.request, knots=KNOTS)
        return pb.Model(assemble(replace(request, priors=self.priors), as_source(table)))

    def draw(self, rng: Rng) -> tuple[dict[str, float], pd.DataFrame]:
        """True values, by the names that a fit gives them, and a table that follows from them."""
        truth = {name: _from_prior(name, text, rng) for name, text in self.priors.items()}
        # x is not centred, so a prior that slipped to the centred intercept would show.
        x, g = np.linspace(-0.5, 2, self.rows), np.arange(self.rows) % GROUPS
        columns = {"x": x, "g": g, "trials": 4 + 3 * g, "exposure": 0.5 + g / 4}
        outcome = OUTCOMES[self.family]
        name, size = outcome.location, columns[outcome.size[0]] if outcome.size else 1
        if self.pool:
            members = _members(self.family, truth, rng)
            location, truth[f"{name}[0]"] = members[g], members[0]
        elif name in truth:
            location = np.full(self.rows, truth[name])
        else:
            eta = truth["Intercept"] + truth["x"] * x
            for (term, effects), column in zip(_effects(truth, rng).items(), (1, x), strict=False):
                eta, truth[f"{term}|g[0]"] = eta + effects[g] * column, effects[0]
            location = outcome.invert(eta)
        others: dict[str, Any] = {key: truth.get(key) for key in outcome.others}
        if "sigma~x" in truth:
            others["sigma"] = np.exp(truth["sigma~Intercept"] + truth["sigma~x"] * x)
        return truth, pd.DataFrame({**columns, **outcome.columns(rng, location, size, **others)})


@dataclass(frozen=True)
class Layout(Simulation):
    """Groupings g and h, with so many `groups` each. Row k is in group k modulo that number.

    So h is nested in g if its number is a multiple of g's, and crossed with it if they share no
    factor. Many rows or groups bring a shortcut into play.
    """

    groups: tuple[int, ...] = ()

    @property
    def routes(self) -> tuple[str, ...]:
        return ("nuts",)

    def draw(self, rng: Rng) -> tuple[dict[str, float], pd.DataFrame]:
        truth = {name: _from_prior(name, text, rng) for name, text in self.priors.items()}
        rows, outcome = np.arange(self.rows), OUTCOMES[self.family]
        columns = {"x": rng.uniform(-0.5, 2, self.rows), "trials": 4 + 3 * (rows % 5)}
        columns["exposure"] = 0.5 + rows % 5 / 4
        eta = truth["Intercept"] + truth.get("x", 0.0) * columns["x"]
        for name, count in zip("gh", self.groups, strict=False):
            effects = rng.normal(0, truth[f"sd(Intercept|{name})"], count)
            columns[name], truth[f"Intercept|{name}[0]"] = rows % count, effects[0]
            eta = eta + effects[rows % count]
        size = columns[outcome.size[0]] if outcome.size else 1
        others = {key: truth[key] for key in outcome.others}
        seen = outcome.columns(rng, outcome.invert(eta), size, **others)
        return truth, pd.DataFrame({**columns, **seen})


class Choices(Simulation):
    """Three categories: each with a line of its own, or with shares under dirichlet(2, 1, 3)."""

    def draw(self, rng: Rng) -> tuple[dict[str, float], pd.DataFrame]:
        x = np.linspace(-0.5, 2, self.rows)
        if "p" in self.priors:
            shares = rng.dirichlet([2, 1, 3])
            truth = {f"p[{label}]": share for label, share in zip("ABC", shares, strict=True)}
            odds = [np.log(share / shares[0]) + 0 * x for share in shares[1:]]
        else:
            truth = {name: _from_prior(name, text, rng) for name, text in self.priors.items()}
            odds = [truth[f"{label}~Intercept"] + truth[f"{label}~x"] * x for label in "BC"]
        seen = OUTCOMES[self.family].columns(rng, odds[0], 1, other=odds[1])
        return truth, pd.DataFrame({"x": x, **seen})


class Along(Simulation):
    """A line in x, and a curve or a series along t, whose steps are whole but not even."""

    @property
    def routes(self) -> tuple[str, ...]:
        return ("nuts",)

    def draw(self, rng: Rng) -> tuple[dict[str, float], pd.DataFrame]:
        truth = {name: _from_prior(name, text, rng) for name, text in self.priors.items()}
        term = next(name[3:-1] for name in self.priors if name.startswith("sd("))
        rows, outcome = np.arange(self.rows), OUTCOMES[self.family]
        columns = {"t": rows + rows // 4, "x": rows * 7 % 11 / 4 - 0.5, "exposure": 2 + rows % 3}
        table = pd.DataFrame({**columns, "y": rows % 5})
        root, slope = self._root(term, table, truth), truth.get("t", 0.0)
        standard = rng.standard_normal(int(root.shape[1]))
        effect = root @ (truth[f"sd({term})"] * standard)
        if term.startswith(("walk", "ar")):
            truth[f"{term}[{columns['t'][-1]}]"] = effect[-1]
        else:
            truth[f"{term}[1]"] = truth[f"sd({term})"] * standard[0]
        eta = truth["Intercept"] + truth["x"] * columns["x"] + slope * columns["t"] + effect
        others = {key: truth[key] for key in outcome.others}
        seen = outcome.columns(rng, outcome.invert(eta), columns["exposure"], **others)
        return truth, table.assign(**seen)

    def _root(self, term: str, table: pd.DataFrame, truth: dict[str, float]) -> np.ndarray:
        """Of the term's covariance. A curve's is the model's basis, which depends on t alone."""
        t = table["t"].to_numpy()
        if term.startswith("walk"):
            return np.linalg.cholesky(1 + np.minimum(t, t[:, None]))
        if term.startswith("ar"):
            return np.linalg.cholesky(truth[f"rho({term})"] ** abs(t - t[:, None]))
        return self.model(table).structure.rows(table).linear[self._first].coded[-1].columns

    @property
    def _first(self) -> str:
        return OUTCOMES[self.family].location


def _from_prior(name: str, text: str, rng: Rng) -> float:
    """A prior is cut to its parameter's range, so a draw outside it is drawn again."""
    kind, _, inside = text.removesuffix(")").partition("(")
    samplers: dict[str, Callable[..., float]] = {
        "normal": rng.normal,
        "lognormal": rng.lognormal,
        "beta": rng.beta,
        "uniform": rng.uniform,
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
    for family, others in WIDER.items():
        found[f"{family}/predictor"] = Simulation(family, "y ~ x", LINE | others, 20)
    for family in ("beta", "weibull", "ordinal", "gamma+hurdle", "normal+censored"):
        grouped = LINE | WIDER[family] | spread
        found[f"{family}/groups"] = Simulation(family, "y ~ x + (1 | g)", grouped, 30)
    lines = {f"{label}~{name}": text for label in "BC" for name, text in LINE.items()}
    found["categorical/predictor"] = Choices("categorical", "y ~ x", lines, 20)
    found["categorical/plain"] = Choices("categorical", "y", {"p": "dirichlet(2, 1, 3)"}, 8)
    for name, (terms, priors) in ALONG.items():
        family = name.partition("/")[0]
        found[name] = Along(family, f"y ~ x + {terms}", LINE | OTHERS[family] | priors, 24)
    both, two = spread | {"sd(Intercept|h)": HALF_T}, "y ~ x + (1 | g) + (1 | h)"
    for family in ("normal", "poisson"):
        priors = LINE | OTHERS[family] | both
        found[f"{family}/crossed"] = Layout(family, two, priors, 30, groups=(5, 4))
        found[f"{family}/nested"] = Layout(family, two, priors, 30, groups=(5, 10))
    level = {"Intercept": LINE["Intercept"]} | spread
    return found | {
        "poisson/expanded": Layout("poisson", "y ~ x", LINE, 1200),
        "binomial/integrated": Layout("binomial", "y ~ (1 | g)", level, 2000, groups=(2000,)),
        "normal/many effects": Layout(
            "normal", two, LINE | OTHERS["normal"] | both, 6000, groups=(20, 1500)
        ),
    }


SIMULATIONS = _simulations()
