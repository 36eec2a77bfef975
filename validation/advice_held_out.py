"""Ways that were written after the checks were mended, and that no check was tuned on."""

import numpy as np
import pandas as pd
from scipy import special

from validation.advice_ways import RATIO, Simulated, Way, arms, fading, unit_mean
from validation.outcomes import Rng


def pupils_in_schools(rng: Rng) -> Simulated:
    """Schools are randomised, and their pupils are tested."""
    school = np.repeat(np.arange(24), rng.integers(8, 30, 24))
    tutored, before = arms(rng, 24)[school], rng.normal(50, 10, len(school))
    score = rng.normal(15 + 0.7 * before + 2 * tutored + rng.normal(0, 3, 24)[school], 7)
    return {"score": score.round(), "tutored": tutored, "before": before, "school": school}, 2


def never_users(rng: Rng) -> Simulated:
    """Some people never see a doctor, and the visits of the others are overdispersed."""
    insured, age = arms(rng, 400), rng.integers(18, 80, 400)
    goes = rng.random(400) < np.where(insured, 0.75, 0.6)
    rate = 4 * 1.1**insured * np.exp(0.01 * (age - 50)) * rng.gamma(3, 1 / 3, 400)
    return {"visits": goes * rng.poisson(rate), "insured": insured, "age": age}, 1.1 * 0.75 / 0.6


def detection_limit(rng: Rng) -> Simulated:
    """A value under the limit is written as the limit. The question is the ratio of true means."""
    near = arms(rng, 160)
    lead = np.maximum(rng.lognormal(0.6 * near, 0.9), 0.8).round(2)
    return {"lead": lead, "near": near}, np.exp(0.6)


def coded_outcome(rng: Rng) -> Simulated:
    """Hours a week, with -99 for a refusal."""
    parent, age = 1 * (rng.random(250) < 0.4), rng.integers(22, 60, 250)
    hours = rng.normal(38 - 4 * parent + 0.05 * age, 7).round()
    hours[rng.random(250) < np.where(parent, 0.08, 0.03)] = -99
    return {"hours": hours, "parent": parent, "age": age}, -4


def risk_at_both_ends(rng: Rng) -> Simulated:
    """The thin and the heavy both die more often, and both are given the drug more often."""
    bmi = rng.normal(27, 5, 600).round(1)
    far = ((bmi - 26) / 5) ** 2
    drug = 1 * (rng.random(600) < special.expit(0.6 * far - 1))
    risks = special.expit(-1.6 + 0.45 * far - 0.5 * np.array([[0], [1]]))
    died = 1 * (rng.random(600) < np.where(drug, risks[1], risks[0]))
    return {"died": died, "drug": drug, "bmi": bmi}, np.diff(risks.mean(axis=1))[0]


def stores_over_time(rng: Rng) -> Simulated:
    """Stores differ, each has its own spells, and half are refitted at a week of their own."""
    store, week = np.divmod(np.arange(16 * 26), 26)
    start = np.where(arms(rng, 16), rng.integers(8, 20, 16), 26)
    refitted = 1 * (week >= start[store])
    spells = np.concatenate([fading(rng, 6, 0.7, 26) for _ in range(16)])
    sales = rng.normal(100 + rng.normal(0, 12, 16)[store] + spells + 5 * refitted, 3)
    return {"sales": sales, "refitted": refitted, "store": store, "week": week}, 5


def growing_bills(rng: Rng) -> Simulated:
    """Skew, a spread that grows with the mean, and a curve at once."""
    rooms, metered = rng.integers(1, 9, 200), 1 * (rng.random(200) < 0.25)
    level = 90 * rooms**0.8
    bill = level * 0.85**metered * unit_mean(rng, 0.5, 200)
    return {"bill": bill, "metered": metered, "rooms": rooms}, -0.15 * level.mean()


def plain_lifetimes(rng: Rng) -> Simulated:
    coated, load = arms(rng, 150), rng.uniform(1, 3, 150)
    scales = 2000 * np.exp(-0.4 * load) * np.array([[1], [1.3]])
    hours = np.where(coated, scales[1], scales[0]) * rng.weibull(1.8, 150)
    table = {"hours": np.minimum(hours, 1200), "failed": hours < 1200, "coated": coated}
    return table | {"load": load}, np.diff(np.exp(-((800 / scales) ** 1.8)).mean(axis=1))[0]


def plain_days(rng: Rng) -> Simulated:
    """Overdispersed daily counts, with an offer on days chosen at random."""
    date, offer = pd.date_range("2024-03-01", periods=180), arms(rng, 180)
    orders = rng.poisson(20 * 1.15**offer * rng.gamma(8, 1 / 8, 180))
    return {"orders": orders, "offer": offer, "date": date}, 1.15


HELD_OUT = [
    Way("Pupils in randomised schools", pupils_in_schools, "normal", "score ~ tutored + before"),
    Way("Counts with extra zeros", never_users, "poisson", "visits ~ insured + age", asked=RATIO),
    Way("Skew and a detection limit", detection_limit, "normal", "lead ~ near", asked=RATIO),
    Way("Outcomes of -99", coded_outcome, "normal", "hours ~ parent + age"),
    Way("A risk that rises at both ends", risk_at_both_ends, "binomial", "died ~ drug + bmi"),
    Way("Stores, each with its own spells", stores_over_time, "normal", "sales ~ refitted"),
    Way("Skew, growing spread and a curve", growing_bills, "normal", "bill ~ metered + rooms"),
    Way(
        "Censored Weibull lifetimes",
        plain_lifetimes,
        "weibull",
        "hours ~ coated + load",
        {"event": "failed"},
        {"above": 800},
        right=True,
    ),
    Way(
        "Negative binomial days",
        plain_days,
        "negative_binomial",
        "orders ~ offer",
        asked=RATIO,
        right=True,
    ),
]
