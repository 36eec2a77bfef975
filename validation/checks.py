"""Measure the false alarms and the power of fit.check(): python -m validation.checks

Every table is simulated here with NumPy, fitted by the exact route and checked
along t and by unit.
"""

import argparse
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import plainbayes as pb
from plainbayes.maths.arrays import Array

type Rng = np.random.Generator
type Outcome = Callable[[Rng, pd.DataFrame], Array]
type Builder = Callable[[pd.DataFrame], pb.Model]


@dataclass(frozen=True)
class Scenario:
    """`watch` is the check to count. Without it the model is right, and any failure counts."""

    name: str
    rows: int
    outcome: Outcome
    model: Builder
    watch: str = ""
    statistic: Any = None


def layout(rng: Rng, rows: int) -> pd.DataFrame:
    """Time runs from -1 to 1, and exposure doubles over it. A unit has five scattered rows."""
    t = np.linspace(-1, 1, rows)
    columns = {"t": t, "exposure": 2 ** (t / 2), "trials": rng.integers(10, 60, rows)}
    columns |= {"unit": rng.permutation(rows) // 5, "id": np.arange(rows)}
    return pd.DataFrame({**columns, "arm": rng.permutation(rows) % 2, "x": rng.normal(size=rows)})


def events(rate: float, factor: Callable[[Rng, pd.DataFrame], Any] = lambda rng, d: 1) -> Outcome:
    return lambda rng, d: rng.poisson(rate * factor(rng, d) * d["exposure"].to_numpy())


def noise(shape: float) -> Outcome:
    return lambda rng, d: rng.gamma(shape, 1 / shape, len(d))


def of_units(shape: float) -> Outcome:
    return lambda rng, d: rng.gamma(shape, 1 / shape, len(d))[d["unit"]]


def gaussian(rng: Rng, d: pd.DataFrame) -> Array:
    return rng.standard_normal(len(d))


def wandering(rng: Rng, d: pd.DataFrame) -> Array:
    values = gaussian(rng, d)
    for i in range(1, len(d)):
        values[i] = 0.6 * values[i - 1] + 0.8 * values[i]
    return values


def poisson(formula: str = "y", **options: Any) -> Builder:
    return lambda d: pb.poisson(formula, d, exposure="exposure", **options)


def binomial(data: pd.DataFrame) -> pb.Model:
    return pb.binomial("y", data, trials="trials")


def normal(data: pd.DataFrame) -> pb.Model:
    return pb.normal("y", data, priors="jeffreys")


def lifetimes(shape: float) -> Outcome:
    """Arm 1 lives longer, and has this Weibull shape where arm 0 has 1."""
    return lambda rng, d: (1 + d["arm"]) * rng.weibull(np.where(d["arm"], shape, 1))


def followed(data: pd.DataFrame) -> pb.Model:
    """Follow-up ends at twice the exposure, which censors about a quarter of the rows."""
    end = 2 * data["exposure"]
    seen = data.assign(y=np.minimum(data["y"], end), died=data["y"] < end)
    return pb.weibull("y ~ arm", seen, event="died")


def ratings(stretch: float) -> Outcome:
    def draw(rng: Rng, d: pd.DataFrame) -> Array:
        liking = d["arm"] / 2 + rng.logistic(size=len(d)) * np.where(d["arm"], stretch, 1)
        return np.digitize(liking, [-1, 1])

    return draw


def chances(predictor: Callable[[pd.DataFrame], Array]) -> Outcome:
    return lambda rng, d: 1 * (rng.logistic(size=len(d)) < predictor(d))


def model(family: str, formula: str, **options: Any) -> Builder:
    return lambda d: getattr(pb, family)(formula, d, **options)


LINE = model("normal", "y ~ x + arm", priors="flat")
ORDER = "trend or autocorrelation"
GAMMA_PRIOR = {"rate": "gamma(10, 2)"}

RIGHT = [
    Scenario("Poisson, 24 events a row", 10, events(24), poisson()),
    Scenario("Poisson by unit, 0.1 events a row", 300, events(0.1), poisson(by="unit")),
    Scenario("Poisson with a trend", 30, events(3, lambda _, d: np.exp(d["t"])), poisson("y ~ t")),
    Scenario(
        "Poisson, the rate drawn from its prior",
        20,
        events(1, lambda rng, d: rng.gamma(10, 1 / 2)),
        poisson(priors=GAMMA_PRIOR),
    ),
    Scenario("Binomial", 30, lambda rng, d: rng.binomial(d["trials"], 0.1), binomial),
    Scenario(
        "One trial a row",
        100,
        lambda rng, d: rng.binomial(1, 0.3, len(d)),
        lambda d: pb.binomial("y", d),
    ),
    Scenario(
        "Negative binomial",
        30,
        events(10, noise(2)),
        lambda d: pb.negative_binomial("y", d, exposure="exposure"),
    ),
    Scenario("Normal, with the user's min", 20, gaussian, normal, statistic=np.min),
    Scenario("Normal with two predictors", 100, lambda rng, d: d["x"] + gaussian(rng, d), LINE),
    Scenario("Logistic", 300, chances(lambda d: d["x"] - 1), model("binomial", "y ~ x")),
    Scenario("Weibull, censored", 200, lifetimes(1), followed),
    Scenario("Ordinal", 200, ratings(1), model("ordinal", "y ~ arm")),
    Scenario("Categorical", 200, ratings(1), model("categorical", "y")),
    Scenario(
        "Gamma with a hurdle",
        100,
        lambda rng, d: rng.gamma(2, 1, len(d)) * (rng.random(len(d)) > 0.3),
        model("gamma", "y", zeros="hurdle"),
    ),
]

WRONG = [
    Scenario("Variance 3 times the mean", 30, events(20, noise(10)), poisson(), "dispersion"),
    Scenario(
        "Rate falls 10% a row",
        10,
        events(24, lambda _, d: 0.9 ** (d["id"] - 4.5)),
        poisson(),
        "trend",
    ),
    Scenario("Lag-one correlation 0.6", 50, wandering, normal, "autocorrelation"),
    Scenario(
        "20% extra zeros, 3 events a row",
        50,
        events(3, lambda rng, d: rng.random(len(d)) > 0.2),
        poisson(),
        "zeros",
    ),
    Scenario(
        "One value moved by 5 sd",
        50,
        lambda rng, d: gaussian(rng, d) + 5 * (d["id"] == 20),
        normal,
        "extremes",
    ),
    Scenario("Units' rates vary by 70%", 100, events(1, of_units(2)), poisson(), "groups"),
    Scenario(
        "Rate 12 under gamma(10, 2)", 20, events(12), poisson(priors=GAMMA_PRIOR), "prior conflict"
    ),
    Scenario(
        "One arm has twice the sd",
        100,
        lambda rng, d: gaussian(rng, d) * (1 + d["arm"]),
        LINE,
        "spread",
    ),
    Scenario("Weibull shapes 1 and 2, censored", 200, lifetimes(2), followed, "spread"),
    Scenario(
        "One arm's ratings twice as spread", 400, ratings(2), model("ordinal", "y ~ arm"), "spread"
    ),
    Scenario("Gamma of shape 3 as a Normal", 100, noise(3), normal, "shape"),
    Scenario(
        "A square of 0.4 sd",
        100,
        lambda rng, d: 0.4 * d["x"] ** 2 + gaussian(rng, d),
        LINE,
        "curve",
    ),
    Scenario(
        "A probability that levels off at a half",
        600,
        chances(lambda d: np.minimum(2 * d["x"], 0)),
        model("binomial", "y ~ x"),
        "calibration",
    ),
]

# The model is wrong, but not in the way that the watched check looks for.
DECOYS = [
    Scenario("Variance 90 times the mean", 10, events(700, noise(8)), poisson(), ORDER),
    Scenario("Skewed overdispersion", 50, events(20, noise(0.5)), poisson(), ORDER),
]


def measure(scenario: Scenario, tables: int, seed: int) -> tuple[float, float]:
    """The shares of tables in which any check fails, and in which the watched one does."""
    rng, counts = np.random.default_rng([seed, *scenario.name.encode()]), np.zeros(2)
    for table in range(tables):
        data = layout(rng, scenario.rows)
        fit = scenario.model(data.assign(y=scenario.outcome(rng, data))).fit("exact")
        checks = fit.check(along="t", by="unit", statistic=scenario.statistic, seed=table)
        failed = set(checks["check"][checks["verdict"] == "fail"])
        counts += bool(failed), bool(failed & set(scenario.watch.split(" or ")))
    return counts[0] / tables, counts[1] / tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="a pattern for the lines to run")
    options = parser.parse_args()
    print("| Data | Rows | Check | It fails | Any check fails |\n|---|--:|---|--:|--:|")
    for title, scenarios in (("Right model", RIGHT), ("Fault", WRONG), ("Other fault", DECOYS)):
        print(f"| **{title}** | | | | |")
        for one in (one for one in scenarios if re.search(options.only, one.name)):
            anything, watched = measure(one, options.tables, options.seed)
            own = f"{watched:.1%}" if one.watch else ""
            print(f"| {one.name} | {one.rows} | {one.watch} | {own} | {anything:.1%} |", flush=True)
    print(f"\n{options.tables} tables a line, {time.process_time():.0f} s of CPU time.")


if __name__ == "__main__":
    main()
