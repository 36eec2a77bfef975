"""Ways in which data arise, each with the model that a user would write first.

The checks were mended in the light of these. Each is simulated with NumPy alone, and returns its
table with the true effect for the table's own rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.maths.arrays import Array
from validation.outcomes import Rng

type Simulated = tuple[dict[str, Any], float]


@dataclass(frozen=True)
class Way:
    """The naive model is `family(formula, **options)`, and `right` says that it is the true one.

    The question is the average effect of the formula's first predictor, with the options `asked`.
    """

    name: str
    simulate: Callable[[Rng], Simulated]
    family: str
    formula: str
    options: Mapping[str, Any] = field(default_factory=dict)
    asked: Mapping[str, Any] = field(default_factory=dict)
    right: bool = False

    @property
    def about(self) -> str:
        return self.formula.split()[2]


RATIO = {"scale": "ratio"}


def arms(rng: Rng, rows: int) -> Array:
    return rng.permutation(rows) % 2


def unit_mean(rng: Rng, sd: float, rows: int) -> Array:
    """Lognormal, with a mean of 1."""
    return rng.lognormal(-(sd**2) / 2, sd, rows)


def fading(rng: Rng, sd: float, rho: float, rows: int) -> Array:
    """A stationary AR(1) series."""
    values = rng.normal(0, sd, rows)
    for t in range(1, rows):
        values[t] = rho * values[t - 1] + np.sqrt(1 - rho**2) * values[t]
    return values


def visitors(rng: Rng, users: int, visits: float) -> tuple[Array, Array]:
    """Each visit's user and arm. Users are randomised, and make so many visits on average."""
    user = np.repeat(np.arange(users), rng.geometric(1 / visits, users))
    return user, arms(rng, users)[user]


def costs_with_zeros(rng: Rng) -> Simulated:
    treated, age = arms(rng, 400), rng.integers(20, 80, 400)
    level = 800 * np.exp(0.015 * (age - 50))
    paid = rng.random(400) < np.where(treated, 0.6, 0.7)
    cost = paid * level * np.where(treated, 0.8, 1) * unit_mean(rng, 1.1, 400)
    return {"cost": cost, "treated": treated, "age": age}, level.mean() * (0.6 * 0.8 - 0.7)


def unequal_spread(rng: Rng) -> Simulated:
    treated = np.repeat([0, 1], [60, 15])
    return {"y": rng.normal(10 + treated, 1 + treated), "treated": treated}, 1


def returning_users(rng: Rng) -> Simulated:
    user, new = visitors(rng, 120, 4)
    chance = np.where(new, rng.beta(1, 3, 120)[user], rng.beta(0.8, 3.2, 120)[user])
    return {"bought": 1 * (rng.random(len(user)) < chance), "new": new, "user": user}, 0.05


def seasons(rng: Rng) -> Simulated:
    """The law comes in October, so it has more than its share of winter."""
    date = pd.date_range("2015-01-01", periods=99, freq="MS")
    law, angle = 1 * (date >= "2021-10-01"), 2 * np.pi * (date.month.to_numpy() - 1) / 12
    rate = 60 * 0.85**law * np.exp(0.3 * np.cos(angle) + 0.1 * np.sin(2 * angle))
    return {"crashes": rng.poisson(rate), "law": law, "date": date}, 0.85


def wandering_level(rng: Rng) -> Simulated:
    date, campaign = pd.date_range("2022-01-03", periods=120, freq="7D"), 1 * (np.arange(120) >= 80)
    sales = rng.normal(500 + rng.normal(0, 8, 120).cumsum() + 30 * campaign, 15)
    return {"sales": sales, "campaign": campaign, "date": date}, 30


def curved_confounder(rng: Rng) -> Simulated:
    """The old are treated more often, and their outcome rises ever faster."""
    age = rng.uniform(20, 80, 300).round()
    treated = 1 * (rng.random(300) < special.expit((age - 65) / 7))
    y = rng.normal(120 + 3 * np.exp((age - 50) / 13) - 5 * treated, 8)
    return {"pressure": y, "treated": treated, "age": age}, -5


def ratings(rng: Rng) -> Simulated:
    """Five stars are the commonest, and the new design is a small arm."""
    new, cuts = np.repeat([0, 1], [160, 40]), np.array([-2.5, -1.8, -1, 0.2])
    stars = 1 + np.digitize(0.8 * new + rng.logistic(size=200), cuts)
    return {"stars": stars, "new": new}, (special.expit(0.8 - cuts) - special.expit(-cuts)).sum()


def top_coded(rng: Rng) -> Simulated:
    """The instrument reads no higher than 60, which hides a quarter of the values."""
    dose = rng.uniform(0, 10, 200)
    return {"reading": np.minimum(rng.normal(42 + 2 * dose, 10), 60), "dose": dose}, 2


def crossing_hazards(rng: Rng) -> Simulated:
    """Surgery has its risk early. The question is the share who live past 180 days."""
    surgery, end = arms(rng, 300), rng.uniform(400, 1100, 300)
    days = np.where(surgery, 1100, 600) * rng.weibull(np.where(surgery, 0.7, 1.4))
    table = {"days": np.minimum(days, end), "died": days < end, "surgery": surgery}
    return table, np.exp(-((180 / 1100) ** 0.7)) - np.exp(-((180 / 600) ** 1.4))


def outliers(rng: Rng) -> Simulated:
    """One measurement in 25 has ten times the error."""
    treated, before = arms(rng, 150), rng.normal(50, 10, 150)
    y = rng.normal(20 + 0.6 * before + 3 * treated, np.where(rng.random(150) < 0.04, 50, 5))
    return {"after": y, "treated": treated, "before": before}, 3


def coded_predictor(rng: Rng) -> Simulated:
    age, female = rng.integers(20, 80, 200), arms(rng, 200)
    y = rng.normal(100 + 0.5 * age - 4 * female, 12)
    age[rng.choice(200, 6, replace=False)] = 999
    return {"pressure": y, "age": age, "female": female}, 0.5


def overdispersed(rng: Rng) -> Simulated:
    treated, years = arms(rng, 150), rng.uniform(0.5, 3, 150)
    attacks = rng.poisson(3 * 0.7**treated * years * unit_mean(rng, 0.8, 150))
    return {"attacks": attacks, "treated": treated, "years": years}, 0.7


def heavy_users(rng: Rng) -> Simulated:
    """The change helps light users and harms heavy ones, who have most of the views."""
    new, heavy = arms(rng, 400), rng.random(400) < 0.15
    views = 1 + rng.poisson(np.where(heavy, 200, 8))
    before, after = np.where(heavy, 0.22, 0.1), np.where(heavy, 0.18, 0.13)
    mean = np.where(new, after, before)
    clicks = rng.binomial(views, rng.beta(20 * mean, 20 * (1 - mean)))
    return {"clicks": clicks, "views": views, "new": new}, views @ (after - before) / views.sum()


def spending_users(rng: Rng) -> Simulated:
    """Zeros, skew and returning users at once."""
    user, new = visitors(rng, 150, 3)
    buys = rng.random(len(user)) < rng.beta(2, 3, 150)[user]
    basket = 40 * 1.2**new * unit_mean(rng, 0.6, 150)[user] * unit_mean(rng, 0.6, len(user))
    return {"spend": buys * basket, "new": new, "user": user}, 0.4 * 40 * 0.2


def busy_days(rng: Rng) -> Simulated:
    """A trend, a weekly cycle and spells of busy days at once."""
    date, t = pd.date_range("2024-01-01", periods=140), np.arange(140)
    change, weekend = 1 * (t >= 90), date.day_of_week.to_numpy() >= 5
    level = 0.003 * t - 0.4 * weekend + fading(rng, 0.12, 0.5, 140)
    calls = rng.poisson(80 * 0.8**change * np.exp(level))
    return {"calls": calls, "change": change, "date": date}, 0.8


def plain_trial(rng: Rng) -> Simulated:
    treated, before, site = arms(rng, 120), rng.normal(50, 10, 120), rng.integers(0, 8, 120)
    y = rng.normal(20 + 0.6 * before + 3 * treated, 6).round(1)
    return {"after": y, "treated": treated, "before": before, "site": site}, 3


def plain_risk(rng: Rng) -> Simulated:
    age = rng.normal(60, 12, 500).round()
    smoker = 1 * (rng.random(500) < special.expit((50 - age) / 20))
    date = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 365, 500), "D")
    risks = special.expit(-1.5 + 0.05 * (age - 60) + 0.7 * np.array([[0], [1]]))
    died = 1 * (rng.random(500) < np.where(smoker, risks[1], risks[0]))
    return {"died": died, "smoker": smoker, "age": age, "date": date}, np.diff(risks.mean(1))[0]


def plain_rates(rng: Rng) -> Simulated:
    site, year = np.divmod(np.arange(100), 10)
    guard, hours = site % 2, rng.uniform(1, 5, 100)
    injuries = rng.poisson(1.5 * 0.7**guard * hours)
    table = {"injuries": injuries, "guard": guard, "hours": hours}
    return table | {"site": site, "year": 2010 + year}, 0.7


TUNING = [
    Way("Costs with zeros", costs_with_zeros, "normal", "cost ~ treated + age"),
    Way("A small arm with twice the sd", unequal_spread, "normal", "y ~ treated"),
    Way("Returning users", returning_users, "binomial", "bought ~ new"),
    Way("A law among seasons", seasons, "poisson", "crashes ~ law", asked=RATIO),
    Way("A wandering level", wandering_level, "normal", "sales ~ campaign"),
    Way("A curved confounder", curved_confounder, "normal", "pressure ~ treated + age"),
    Way("Star ratings", ratings, "normal", "stars ~ new"),
    Way("Readings censored at a ceiling", top_coded, "normal", "reading ~ dose"),
    Way(
        "Censored times, crossing hazards",
        crossing_hazards,
        "weibull",
        "days ~ surgery",
        {"event": "died"},
        {"above": 180},
    ),
    Way("Outliers", outliers, "normal", "after ~ treated + before"),
    Way("Ages of 999", coded_predictor, "normal", "pressure ~ age + female"),
    Way(
        "Overdispersed counts",
        overdispersed,
        "poisson",
        "attacks ~ treated",
        {"exposure": "years"},
        RATIO,
    ),
    Way("Heavy and light users", heavy_users, "binomial", "clicks ~ new", {"trials": "views"}),
    Way("Zeros, skew and returning users", spending_users, "normal", "spend ~ new"),
    Way("Trend, weekends and busy spells", busy_days, "poisson", "calls ~ change", asked=RATIO),
    Way("A Normal trial", plain_trial, "normal", "after ~ treated + before", right=True),
    Way("A logistic risk", plain_risk, "binomial", "died ~ smoker + age", right=True),
    Way(
        "Poisson rates",
        plain_rates,
        "poisson",
        "injuries ~ guard",
        {"exposure": "hours"},
        RATIO,
        right=True,
    ),
]
