"""Tables with known true values for every family and kind of term, simulated with NumPy alone.

A new family joins the contract by a line of TRUTHS; or of WIDER, if its mean is not its answer.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

import plainbayes as pb


@dataclass(frozen=True)
class Truth:
    """`draw(rng, size, *arguments)` gives outcomes, and `mean(*arguments)` their mean for size 1.

    `unit` is that of the outcome and its size: "outcome", "size", or "" if neither has one.
    """

    arguments: dict[str, float]
    link: str
    draw: Callable
    size: str = ""
    unit: str = ""
    mean: Callable = lambda first, *others: first


def _beta_binomial(rng, n, p, concentration):
    return rng.binomial(n, rng.beta(p * concentration, (1 - p) * concentration))


TRUTHS = {
    "binomial": Truth({"p": 0.3}, "logit", lambda rng, n, p: rng.binomial(n, p), "trials"),
    "poisson": Truth(
        {"rate": 0.4}, "log", lambda rng, t, rate: rng.poisson(t * rate), "exposure", "size"
    ),
    "normal": Truth(
        {"mu": 5.0, "sigma": 0.7},
        "identity",
        lambda rng, _, mu, sigma: rng.normal(mu, sigma),
        unit="outcome",
    ),
    "negative_binomial": Truth(
        {"rate": 0.8, "shape": 4.0},
        "log",
        lambda rng, t, rate, shape: rng.poisson(rng.gamma(shape, t * rate / shape)),
        "exposure",
        "size",
    ),
    "beta_binomial": Truth({"p": 0.3, "concentration": 8.0}, "logit", _beta_binomial, "trials"),
    "student_t": Truth(
        {"mu": 5.0, "sigma": 0.7, "nu": 5.0},
        "identity",
        lambda rng, _, mu, sigma, nu: mu + sigma * rng.standard_t(nu),
        unit="outcome",
    ),
    "gamma": Truth(
        {"mean": 300.0, "shape": 3.0},
        "log",
        lambda rng, _, mean, shape: rng.gamma(shape, mean / shape),
        unit="outcome",
    ),
    "lognormal": Truth(
        {"mu": 6.0, "sigma": 0.7},
        "identity",
        lambda rng, _, mu, sigma: rng.lognormal(mu, sigma),
        unit="outcome",
        mean=lambda mu, sigma: np.exp(mu + sigma**2 / 2),
    ),
    "beta": Truth(
        {"mean": 0.3, "concentration": 12.0},
        "logit",
        lambda rng, _, mean, total: rng.beta(mean * total, (1 - mean) * total),
    ),
}
LINKS = {
    "identity": (np.asarray, np.asarray),
    "log": (np.log, np.exp),
    "logit": (special.logit, special.expit),
}
LAYOUTS = ("plain", "by", "predictor", "groups", "second formula")
SLOPE, ARM, GROUP_SD, SECOND_SLOPE, GROUPS = 0.5, 0.9, 0.6, 0.6, 12


@dataclass(frozen=True)
class World:
    """One family in one layout. The second argument of a family is on the log scale."""

    family: str
    layout: str

    @property
    def truth(self):
        return TRUTHS[self.family]

    @property
    def effects(self):
        return np.random.default_rng(1).normal(0, GROUP_SD, GROUPS)

    def arguments(self, rows):
        """Each row's true arguments."""
        (link, invert), (first, *others) = LINKS[self.truth.link], self.truth.arguments.values()
        eta = np.full(len(rows), link(first), float)
        others = [np.full(len(rows), value) for value in others]
        if self.layout == "by":
            eta += ARM * (rows["arm"] == "B").to_numpy()
        if self.layout in ("predictor", "groups", "second formula"):
            eta += SLOPE * rows["x"].to_numpy()
        if self.layout == "groups":
            eta += self.effects[rows["g"]]
        if self.layout == "second formula":
            others[0] = others[0] * np.exp(SECOND_SLOPE * rows["z"].to_numpy())
        return [invert(eta), *others]

    def mean(self, rows):
        return self.truth.mean(*self.arguments(rows))

    def table(self, count, seed):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame(
            {
                "x": rng.integers(0, 6, count) / 2 - 1,
                "z": rng.integers(-1, 2, count).astype(float),
                "arm": rng.choice(["A", "B"], count),
                "g": np.arange(count) % GROUPS,
                "n": rng.integers(10, 14, count),
            }
        )
        return rows.assign(y=self.truth.draw(rng, rows["n"].to_numpy(), *self.arguments(rows)))

    def variables(self):
        """The true value of each variable, by the name that a fit gives it."""
        (name, first), *others = self.truth.arguments.items()
        if self.layout == "plain":
            return dict(self.truth.arguments)
        if self.layout == "by":
            each = self.arguments(pd.DataFrame({"arm": ["A", "B"]}))
            pairs = zip(self.truth.arguments, each, strict=True)
            return {f"{name}[{arm}]": x[k] for name, x in pairs for k, arm in enumerate("AB")}
        found = {"Intercept": float(LINKS[self.truth.link][0](first)), "x": SLOPE, **dict(others)}
        if self.layout == "groups":
            found["sd(Intercept|g)"] = GROUP_SD
            found |= {f"Intercept|g[{k}]": effect for k, effect in enumerate(self.effects)}
        if self.layout == "second formula":
            name = others[0][0]
            found |= {f"{name}~Intercept": np.log(found.pop(name)), f"{name}~z": SECOND_SLOPE}
        return found

    def model(self, table, layout=None, **options):
        layout = layout or self.layout
        formula = {"plain": "y", "by": "y", "groups": "y ~ x + (1 | g)"}.get(layout, "y ~ x")
        if layout == "by":
            options["by"] = "arm"
        if layout == "second formula":
            options["formulas"] = {list(self.truth.arguments)[1]: "z"}
        if self.truth.size:
            options[self.truth.size] = "n"
        return getattr(pb, self.family)(formula, table, **options)


WORLDS = [
    World(family, layout)
    for family, truth in TRUTHS.items()
    for layout in LAYOUTS
    if layout != "second formula" or len(truth.arguments) > 1
]


@dataclass(frozen=True)
class Wider:
    """`draw(rng, eta)` gives outcomes, for a linear predictor of SLOPE × x named `slope`.

    `seen(rng, y)` gives their columns. Answers are about the share above `mark`, or in it.
    """

    family: str
    draw: Callable
    mark: object
    options: dict = field(default_factory=dict)
    seen: Callable = lambda rng, y: {"y": y}
    slope: str = "x"

    def table(self, count, seed):
        rng = np.random.default_rng(seed)
        x = rng.integers(0, 6, count) - 2.0
        return pd.DataFrame({"x": x, **self.seen(rng, self.draw(rng, SLOPE * x))})

    def share(self, x):
        """To within 0.001."""
        y = self.draw(np.random.default_rng(0), SLOPE * np.resize(x, 600_000))
        return np.mean(y == self.mark if isinstance(self.mark, str) else y > self.mark)

    def model(self, table, formula="y ~ x"):
        return getattr(pb, self.family)(formula, table, **self.options)


def _followed(rng, y):
    lost = rng.exponential(4, len(y))
    return {"y": np.minimum(y, lost), "event": y <= lost}


def _choice(rng, eta):
    return np.array(list("ABC"))[rng.gumbel([0 * eta, eta, 0 * eta]).argmax(axis=0)]


def _sometimes(rng, y):
    return y * (rng.random(len(y)) > 0.3)


WIDER = {
    "weibull": Wider(
        "weibull",
        lambda rng, eta: np.exp(eta) * rng.weibull(1.5, len(eta)),
        1,
        {"event": "event"},
        _followed,
    ),
    # The baseline is log-logistic: its hazard rises and then falls.
    "survival": Wider(
        "survival",
        lambda rng, eta: np.expm1(rng.exponential(np.exp(-eta))) ** (1 / 3),
        1,
        {"event": "event"},
        _followed,
    ),
    "ordinal": Wider(
        "ordinal",
        lambda rng, eta: np.array(["low", "fair", "high"])[
            np.digitize(rng.logistic(eta), [-1, 0.5])
        ],
        "high",
        {"levels": ["low", "fair", "high"]},
    ),
    "categorical": Wider("categorical", _choice, "B", slope="B~x"),
    "inflated": Wider(
        "poisson",
        lambda rng, eta: _sometimes(rng, rng.poisson(2 * np.exp(eta))),
        2,
        {"zeros": "inflated", "formulas": {"zero": "1"}},
    ),
    "hurdle": Wider(
        "gamma",
        lambda rng, eta: _sometimes(rng, rng.gamma(3, np.exp(eta))),
        2,
        {"zeros": "hurdle", "formulas": {"zero": "1"}, "priors": {"shape": "constant(3)"}},
    ),
    "below a limit": Wider(
        "lognormal",
        lambda rng, eta: rng.lognormal(eta, 0.8),
        1,
        seen=lambda rng, y: {"y": np.where(y < 0.6, "<0.6", y.astype(str))},
    ),
}
