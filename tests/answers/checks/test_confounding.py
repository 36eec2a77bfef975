"""Faults that move an estimate while each row looks sound: uneven times, and a missed mean."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RAMP = np.repeat([0.1, 0.5], 7)


def experiment(shares, rates, seed=0):
    """The arms convert alike, and B gets these shares of each day's visitors."""
    rng = np.random.default_rng(seed)
    late = rng.binomial(6000, shares)
    visitors = np.concatenate([6000 - late, late])
    dates = np.tile(pd.date_range("2026-05-04", periods=14), 2)
    table = {"date": dates, "arm": np.repeat(["A", "B"], 14), "visitors": visitors}
    return pd.DataFrame(table).assign(orders=rng.binomial(visitors, np.tile(rates, 2)))


def checked(table, **options):
    return pb.binomial("orders", table, trials="visitors", by="arm", **options).fit().check()


@pytest.mark.parametrize("cluster", [False, True, "date"])
@pytest.mark.parametrize("shares", [RAMP, np.roll(RAMP, -3)], ids=["rising", "in the middle"])
def test_a_ramped_test_is_adjusted_for_its_dates(shares, cluster):
    checks = checked(experiment(shares, 0.035 + shares / 20), cluster=cluster)
    assert checks.harms["confounding"] == "estimate"
    assert checks.advised.structure.request.formula == "orders ~ C(date) + C(arm)"


def test_a_trend_harms_no_even_split():
    checks = checked(experiment(np.full(14, 0.3), 0.035 + RAMP / 20))
    assert "trend" in checks.harms and checks.harm != "estimate"


def test_a_ramp_without_a_trend_seldom_fails():
    found = [checked(experiment(RAMP, np.full(14, 0.05), seed)) for seed in range(15)]
    assert all("confounding" in one.evidence for one in found)
    assert sum(not one.passed for one in found) <= stats.binom.ppf(0.999, 15, 0.05)


@pytest.mark.parametrize("cluster", [False, True])
@pytest.mark.parametrize("power", [0, 1])
def test_amounts_that_do_not_follow_their_offset_miss_the_mean(power, cluster):
    rng = np.random.default_rng(0)
    years = rng.uniform(0.1, 1, 300)
    table = {"cost": rng.gamma(2, 50 * years**power), "years": years}
    checks = pb.gamma("cost ~ offset(log(years))", table, cluster=cluster).fit().check()
    assert "fitted mean" in checks.evidence
    assert checks.harms.get("fitted mean") == (None if power else "estimate")
    if not power:
        assert checks.advised.structure.request.formula == "cost ~ log(years)"


def test_a_wider_family_that_misses_the_total_is_sent_back_to_it():
    rng, years = np.random.default_rng(0), np.tile([1, 20], 150)
    table = {"y": rng.poisson(rng.gamma(3, np.sqrt(years))), "years": years}
    checks = pb.negative_binomial("y", table, exposure="years").fit().check()
    rate = checks.advised.fit()["rate"]
    assert checks.harms["fitted mean"] == "estimate"
    assert rate.mean() == pytest.approx(table["y"].sum() / years.sum(), abs=rate.sd() / 4)
