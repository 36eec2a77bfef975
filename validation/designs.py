"""The designs on which default priors are judged: fixed true values, and data from NumPy alone.

A family joins with an entry in `outcomes.OUTCOMES`, which gives it the usual designs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import plainbayes as pb
from validation.outcomes import FIRST, OUTCOMES, Outcome, Rng, beta_about

type Truth = dict[str, float]


@dataclass(frozen=True)
class Drawn:
    """Rows before their outcome is drawn. `others` replaces the family's, row by row."""

    formula: str
    columns: Mapping[str, ArrayLike]
    location: np.ndarray
    truth: Truth
    options: Mapping[str, Any] = field(default_factory=dict)
    others: Mapping[str, np.ndarray] = field(default_factory=dict)


type Layout = Callable[[Rng, Outcome, int], Drawn]


def plain(rng: Rng, outcome: Outcome, rows: int) -> Drawn:
    location = float(outcome.invert(outcome.level))
    return Drawn("y", {}, np.full(rows, location), {outcome.location: location})


def by(*steps: float, sigmas: tuple[float, ...] = ()) -> Layout:
    """Unpooled groups, each some step from the usual level."""

    def layout(rng: Rng, outcome: Outcome, rows: int) -> Drawn:
        g, means = np.arange(rows) % len(steps), outcome.invert(outcome.level + np.array(steps))
        truth = {f"{outcome.location}[{k}]": float(mean) for k, mean in enumerate(means)}
        truth |= {f"sigma[{k}]": sigma for k, sigma in enumerate(sigmas)}
        others = {"sigma": np.array(sigmas)[g]} if sigmas else {}
        return Drawn("y", {"g": g}, means[g], truth, {"by": "g"}, others)

    return layout


def unequal(ratio: float) -> Layout:
    """Two arms, with a formula for the family's second parameter, which differs by this ratio."""

    def layout(rng: Rng, outcome: Outcome, rows: int) -> Drawn:
        (name, value), arm = next(iter(outcome.others.items())), np.arange(rows) % 2
        truth = {"arm": 0.5, f"{name}~Intercept": np.log(value), f"{name}~arm": np.log(ratio)}
        location, others = outcome.invert(outcome.level + 0.5 * arm), {name: value * ratio**arm}
        return Drawn("y ~ arm", {"arm": arm}, location, truth, {"formulas": {name: "arm"}}, others)

    return layout


def pooled(groups: int, lopsided: bool = False, **spread: float) -> Layout:
    """Groups drawn afresh from a fixed population. If `lopsided`, one has most of the rows."""

    def layout(rng: Rng, outcome: Outcome, rows: int) -> Drawn:
        mean = float(outcome.invert(outcome.level))
        ((name, value),) = spread.items()
        members = {
            "population_sd": lambda: rng.normal(mean, value, groups),
            "concentration": lambda: beta_about(rng, np.full(groups, mean), value),
            "shape": lambda: rng.gamma(value, mean / value, groups),
        }[name]()
        g = np.arange(rows) % groups
        g[4 * groups if lopsided else rows :] = 0
        truth = {"population_mean": mean, name: value, f"{outcome.location}[1]": members[1]}
        return Drawn("y", {"g": g}, members[g], truth, {"by": "g", "pool": True})

    return layout


PREDICTORS: dict[str, Callable[[Rng, int], np.ndarray]] = {
    "even": lambda rng, rows: np.linspace(-1, 1, rows)[None],
    "skewed": lambda rng, rows: rng.lognormal(0, 2, (1, rows)),
    "doses": lambda rng, rows: np.resize([0.0, 1, 3, 10, 30, 100, 300, 1000], (1, rows)),
    "three": lambda rng, rows: rng.standard_normal((3, rows)),
    "twins": lambda rng, rows: 20 * rng.standard_normal(rows) + rng.normal(0, 0.5, (2, rows)),
    "mixed": lambda rng, rows: np.vstack(
        [PREDICTORS["twins"](rng, rows), np.minimum(rng.lognormal(0, 1.5, rows), 40)]
    ),
    "years": lambda rng, rows: np.resize(np.arange(2000.0, 2020), rows) ** [[1], [2]],
}


def line(kind: str, *slopes: float) -> Layout:
    def layout(rng: Rng, outcome: Outcome, rows: int) -> Drawn:
        x, names = PREDICTORS[kind](rng, rows), [f"x{k + 1}" for k in range(len(slopes))]
        truth = {"Intercept": outcome.level, **dict(zip(names, slopes, strict=True))}
        location = outcome.invert(outcome.level + np.array(slopes) @ x)
        return Drawn(f"y ~ {' + '.join(names)}", dict(zip(names, x, strict=True)), location, truth)

    return layout


def levels(*steps: float) -> Layout:
    """A categorical predictor: the reference, and a level for each step from it."""

    def layout(rng: Rng, outcome: Outcome, rows: int) -> Drawn:
        g, labels = np.arange(rows) % (len(steps) + 1), np.array(list("ABCDEFGH"))
        truth = {f"g[{label}]": step for label, step in zip(labels[1:], steps, strict=False)}
        location = outcome.invert(outcome.level + np.array([0, *steps])[g])
        return Drawn("y ~ g", {"g": labels[g]}, location, {"Intercept": outcome.level, **truth})

    return layout


def groups(count: int, sd: float, slope_sd: float = 0.0) -> Layout:
    """Group terms, beside a predictor that varies within groups and one that does not."""

    def layout(rng: Rng, outcome: Outcome, rows: int) -> Drawn:
        g, x = np.arange(rows) % count, rng.standard_normal(rows)
        own, slopes = rng.normal(0, [[sd], [slope_sd]], (2, count))
        truth = {"Intercept": outcome.level, "x": 0.5, "arm": 0.7, "sd(Intercept|g)": sd}
        truth |= {"sd(x|g)": slope_sd} if slope_sd else {}
        eta = outcome.level + own[g] + (0.5 + slopes[g]) * x + 0.7 * (g % 2)
        formula = f"y ~ x + arm + ({'x' if slope_sd else 1} | g)"
        return Drawn(formula, {"x": x, "arm": g % 2, "g": g}, outcome.invert(eta), truth)

    return layout


@dataclass(frozen=True)
class Design:
    """`changes` replaces the family's usual `level`, `size` or other parameters.

    Where counts are `tiny`, no interval keeps its coverage, and Jeffreys' sets the standard.
    """

    family: str
    title: str
    layout: Layout
    rows: int
    fits: int
    changes: Mapping[str, float] = field(default_factory=dict)
    tiny: bool = False
    link: str | None = None

    @property
    def name(self) -> str:
        return f"{self.family}/{self.title}/{self.rows}"

    def draw(self, rng: Rng) -> tuple[Truth, pd.DataFrame, Callable[..., pb.Model]]:
        """The true values, a table, and a function from `priors=` to the model of that table."""
        usual, changes = OUTCOMES[self.family], dict(self.changes)
        outcome = replace(usual, level=changes.pop("level", usual.level))
        if self.link == "identity":
            outcome = replace(outcome, invert=np.asarray)
        role, size = usual.size or ("", 1)
        size, others = changes.pop("size", size), {**usual.others, **changes}
        drawn = self.layout(rng, outcome, self.rows)
        seen = outcome.columns(rng, drawn.location, size, **(others | dict(drawn.others)))
        table = pd.DataFrame({**drawn.columns, **seen, "size": size})
        options = {"link": self.link, **usual.options, **drawn.options}
        options |= {role: "size"} if role else {}
        build = getattr(pb, self.family.partition("+")[0])

        def model(priors: Mapping[str, str] | None = None) -> pb.Model:
            return build(drawn.formula, table, priors=priors, **options)

        shared = {name: value for name, value in others.items() if name not in drawn.others}
        truth = {usual.renamed(name): value for name, value in (drawn.truth | shared).items()}
        return {name: value for name, value in truth.items() if name}, table, model


def _common(family: str) -> list[Design]:
    """A family with further parameters is slower to fit, and gets fewer fits."""
    fits = {0: 100, 1: 50, 2: 20}[len(OUTCOMES[family].others)]
    return [
        Design(family, "plain", plain, 5, fits),
        Design(family, "plain", plain, 200, fits),
        Design(family, "mixed", line("mixed", 1, -1, 0.1), 60, 40),
        Design(family, "groups", groups(8, 0.8), 48, 30),
    ]


def _wider(family: str) -> list[Design]:
    """These rows say less than a measurement does, so the smallest tables are larger."""
    designs = [Design(family, "line", line("even", 1), 40, 40)]
    if family in ("beta", "weibull", "survival", "ordinal", "categorical", "gamma+hurdle"):
        designs.append(Design(family, "twins", line("twins", 0.5, -0.5), 400, 20))
    if family in ("beta", "weibull", "ordinal", "gamma+hurdle", "normal+censored"):
        designs.append(Design(family, "groups", groups(8, 0.8), 96, 20))
    if OUTCOMES[family].location not in ("hazard", "location", "odds", "p"):
        designs.append(Design(family, "plain", plain, 20, 40))
    return designs


YEARS = line("years", -0.02 * 2 * 2010, 0.02)
ONE = {"size": 1}
SPECIAL = [
    Design("normal", "plain", plain, 3, 150),
    Design("normal", "plain", plain, 10, 100),
    Design("normal", "plain", plain, 10_000, 50, {"level": 1e9, "sigma": 1e-2}),
    Design("normal", "by-unlike", by(0, 40, 3000, sigmas=(0.1, 3, 300)), 9, 60),
    Design("normal", "by-unlike", by(0, 40, 3000, sigmas=(0.1, 3, 300)), 300, 30),
    Design("normal", "pooled", pooled(6, population_sd=0.5), 24, 20),
    Design("normal", "pooled-lopsided", pooled(8, True, population_sd=15), 400, 20),
    Design("normal", "line", line("even", 1), 4, 150),
    Design("normal", "strong", line("even", 1000), 6, 150),
    Design("normal", "skewed", line("skewed", 3), 30, 100),
    Design("normal", "twins", line("twins", 5, -5), 10, 100),
    Design("normal", "years", YEARS, 40, 100, {"level": 0.02 * 2010**2}),
    Design("normal", "three", line("three", 1, 0, 100), 10_000, 40),
    Design("normal", "levels-unlike", levels(1, 50, 3000), 8, 100),
    Design("normal", "groups-far", groups(6, 100), 30, 30),
    Design("normal", "slopes", groups(10, 1, 2), 80, 20),
    Design("binomial", "plain", plain, 3, 200),
    Design("binomial", "rare", plain, 10_000, 200, {"level": -8.5, **ONE}, tiny=True),
    Design("binomial", "by-unlike", by(0, -5, 6), 3, 200, {"size": 5000}),
    Design("binomial", "by-rare", by(0, 1, 2), 3, 200, {"level": -5, "size": 100}, tiny=True),
    Design("binomial", "pooled", pooled(8, concentration=10), 8, 50, {"size": 50}),
    Design(
        "binomial",
        "pooled-lopsided",
        pooled(16, True, concentration=60),
        5000,
        40,
        {"level": -2.6, "size": 50},
    ),
    Design("binomial", "line", line("even", 1), 3, 60),
    Design("binomial", "strong", line("even", 6), 40, 60, ONE),
    Design("binomial", "doses", line("doses", 0.36), 8, 60, {"level": -3.7, "size": 50}),
    Design("binomial", "skewed", line("skewed", 0.9), 2000, 15, {"level": -2, **ONE}),
    Design("binomial", "three", line("three", 2, 0, -1), 40, 40, ONE),
    Design("binomial", "mixed-rare", line("mixed", 1, -1, 0.1), 10_000, 8, {"level": -6, **ONE}),
    Design("binomial", "levels-rare", levels(1.5), 2, 80, {"level": -5, "size": 200}, tiny=True),
    Design("binomial", "groups-binary", groups(30, 2), 180, 20, ONE),
    Design("poisson", "plain", plain, 3, 200),
    Design("poisson", "rare", plain, 10_000, 200, {"level": -9.5}, tiny=True),
    Design("poisson", "by-unlike", by(0, 5, 15), 9, 200),
    Design("poisson", "by-rare", by(0, 1, 2), 3, 200, {"level": -1.5}, tiny=True),
    Design("poisson", "pooled", pooled(8, shape=3), 8, 50),
    Design("poisson", "pooled-lopsided", pooled(12, True, shape=0.5), 2000, 40),
    Design("poisson", "line", line("even", 0.5), 3, 60),
    Design("poisson", "strong", line("even", 8), 12, 60),
    Design("poisson", "identity", line("even", 15), 10, 40, {"level": 20}, link="identity"),
    Design("poisson", "levels-unlike", levels(3, 7, 12), 8, 40),
    Design("poisson", "levels-rare", levels(-1.5), 2, 80, {"level": 0.5}, tiny=True),
    Design("poisson", "groups-far", groups(10, 3), 40, 20, {"level": 4}),
    Design("negative_binomial", "wild", plain, 500, 40, {"shape": 0.01}),
    Design("negative_binomial", "tame", plain, 30, 40, {"shape": 100}),
    Design("negative_binomial", "levels-unlike", levels(3, 7, 12), 24, 40),
    Design("beta_binomial", "wild", plain, 100, 40, {"concentration": 0.2}),
    Design(
        "beta_binomial", "rare", plain, 30, 40, {"level": -6, "size": 2000, "concentration": 1000}
    ),
    Design("normal", "unequal", unequal(3), 10, 40),
    Design("normal", "unequal", unequal(1000), 200, 40),
    Design("gamma", "wild", plain, 100, 40, {"shape": 0.2}),
    Design("gamma", "levels-unlike", levels(3, 7, 12), 16, 40),
    Design("gamma", "unequal", unequal(10), 40, 40),
    Design("lognormal", "by-unlike", by(0, 5, 15, sigmas=(0.1, 1, 3)), 12, 40),
    Design("student_t", "outliers", line("three", 1, 0, 100), 100, 40, {"nu": 1.5}),
    Design("weibull", "few-failures", plain, 200, 40, {"level": 4}),
    Design("weibull", "strong", line("even", 4), 60, 40),
    Design("ordinal", "strong", line("even", 6), 200, 30),
    Design("poisson+inflated", "hardly-any", plain, 200, 40, {"zero": 0.03}),
]
USUAL = [one for name in OUTCOMES for one in (_common if name in FIRST else _wider)(name)]
DESIGNS = {one.name: one for one in [*USUAL, *SPECIAL]}
