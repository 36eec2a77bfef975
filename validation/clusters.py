"""False alarms and coverage under cluster= and survey_weights=: python -m validation.clusters

Each table is simulated with NumPy, fitted with the default priors, and judged by what a user would
read: decide()'s winner, or a 95% interval.
"""

import argparse
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import plainbayes as pb

type Trial = Callable[[np.random.Generator], bool]


def visits(rng: np.random.Generator, users: int, rate: float = 0.1) -> pd.DataFrame:
    """Two equal arms. Users return five times on average, and each has a rate of their own."""
    user = np.repeat(np.arange(users), rng.geometric(0.2, users))
    own, before = rng.beta(0.5, 0.5 / rate - 0.5, users), rng.normal(size=users)
    bought = rng.random(len(user)) < own[user]
    columns = {
        "user": user,
        "arm": np.array(["A", "B"])[user % 2],
        "device": rng.choice(["pc", "phone"], len(user)),
        "before": before[user],
        "bought": bought,
        "revenue": bought * rng.gamma(2, 10 * np.exp(rng.normal(0, 0.5, users))[user]),
        "minutes": (before + rng.normal(size=users))[user] + rng.normal(size=len(user)),
    }
    return pd.DataFrame(columns)


def false_alarm(build: Callable[..., pb.Model], users: int, rate: float = 0.1) -> Trial:
    def trial(rng: np.random.Generator) -> bool:
        overall = build(visits(rng, users, rate)).fit().decide(group="arm")
        return bool(overall["p_best"].max() >= 0.975)

    return trial


def covers(quantity: pb.Quantity, truth: float) -> bool:
    lower, upper = quantity.quantile([0.025, 0.975])
    return bool(lower <= truth <= upper)


def of_mean(rng: np.random.Generator, users: int) -> bool:
    return covers(pb.normal("minutes", visits(rng, users), cluster="user").fit()["mu"], 0)


def of_share(rng: np.random.Generator, users: int) -> bool:
    return covers(pb.binomial("bought", visits(rng, users, 0.3), cluster="user").fit()["p"], 0.3)


def of_arm(rng: np.random.Generator, users: int) -> bool:
    fit = pb.normal("minutes ~ arm + before", visits(rng, users), cluster="user").fit()
    return covers(fit["arm[B]"], 0)


def survey(rng: np.random.Generator) -> pd.DataFrame:
    """In the population, logit P(yes) is x. Those who say yes, or have a high x, answer more."""
    x = rng.normal(size=3000)
    yes = rng.random(len(x)) < expit(x)
    chance = expit(0.5 * x + yes - 2)
    return pd.DataFrame({"x": x, "yes": yes, "weight": 1 / chance})[rng.random(len(x)) < chance]


def of_survey(rng: np.random.Generator) -> bool:
    return covers(pb.binomial("yes ~ x", survey(rng), survey_weights="weight").fit()["x"], 1)


_CONVERSION = partial(pb.binomial, "bought", by="arm", cluster="user")
_IGNORING = partial(_CONVERSION, cluster=None)
_SEGMENTS = partial(_CONVERSION, by=["arm", "device"])
_REVENUE = partial(pb.normal, "revenue", by="arm", cluster="user")
CASES: list[tuple[str, Trial, int]] = [
    ("False alarms: conversion, 2,000 users, no `cluster=`", false_alarm(_IGNORING, 2000), 1000),
    ("False alarms: conversion, 2,000 users", false_alarm(_CONVERSION, 2000), 1000),
    ("Coverage: a proportion, 10 users", partial(of_share, users=10), 400),
    ("Coverage: a mean, 10 users", partial(of_mean, users=10), 300),
    ("Coverage: `arm` in `minutes ~ arm + before`, 12 users", partial(of_arm, users=12), 300),
    ("Coverage: the same, 100 users", partial(of_arm, users=100), 300),
    ("Coverage: a logistic slope, with survey weights", of_survey, 300),
    ("False alarms: conversion of 0.5%, 1,000 users", false_alarm(_CONVERSION, 1000, 0.005), 300),
    ("False alarms: by arm and device, 500 users", false_alarm(_SEGMENTS, 500), 300),
    ("False alarms: revenue by `pb.normal`, 1,000 users", false_alarm(_REVENUE, 1000), 300),
]


def measure(trial: Trial, count: int, seed: int) -> str:
    """The share of the tables that were not refused, with its Monte Carlo standard error."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(count):
        with suppress(pb.DataError):
            found.append(trial(rng))
    share = np.mean(found)
    error = np.sqrt(share * (1 - share) / len(found))
    return f"{count:,} | {count - len(found)} | {share:.1%} ± {100 * error:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, help="for each case, in place of its own number")
    parser.add_argument("--cases", type=int, nargs="+", help="their positions, from 0")
    options = parser.parse_args()
    print("| Case | Tables | Refused | Share |\n|---|---|---|---|")
    for position in options.cases or range(len(CASES)):
        name, trial, count = CASES[position]
        print(f"| {name} | {measure(trial, options.tables or count, position)} |", flush=True)


if __name__ == "__main__":
    main()
