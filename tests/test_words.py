import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.questions import Questions


def said(model, **asked):
    return " ".join(Findings(model.fit(seed=1), Questions(**asked)).answer)


def figures(sentence):
    found = re.search(r"about (-?[\d.]+).*?between (-?[\d.]+)%? and (-?[\d.]*\d)", sentence)
    return [float(number) for number in found.groups()]


@pytest.fixture
def doses():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": np.arange(40.0), "site": ["north", "south"] * 20})
    return table.assign(y=2 * table["dose"] - 9 * (table["site"] == "south") + rng.normal(size=40))


def test_a_proportion_is_in_percent():
    sentence = said(pb.binomial(6, trials=9), widths=0.8)
    assert "(80% probability between" in sentence
    expected = 100 * stats.beta(6.5, 3.5).ppf([0.5, 0.1, 0.9])
    assert figures(sentence) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("size", "values", "per", "unit"),
    [
        ("miles", 1e12, None, "about 3.02 per 100 billion miles"),
        ("population", 1e6, 1e6, "about 30.2 per million population"),
        ("years", 10, None, "about 3.02 per year "),
        ("time", 1e4, None, "about 3.02 per 1,000 units of time"),
    ],
)
def test_a_rate_is_per_a_readable_unit(size, values, per, unit):
    assert unit in said(pb.poisson("y", {"y": [30], size: [values]}, exposure=size), per=per)


def test_a_mean_and_the_spread_around_it(gaussian):
    assert re.match(
        r"The mean of y is about 122\.0.* deviation of about 3\.5", said(pb.normal("y", gaussian))
    )


def test_a_fall_is_said_as_a_fall(airline):
    model = pb.poisson("accidents ~ year", airline, exposure="miles")
    sentence = said(model)
    assert sentence.startswith("For each increase of 1 in year, the rate of accidents falls by")
    expected = -100 * np.expm1(model.fit()["year"].quantile([0.5, 0.975, 0.025]))
    assert figures(sentence) == pytest.approx(expected, abs=0.01)


def test_a_slope_is_said_for_a_step_that_suits_its_units(airline):
    sentence = said(pb.poisson("accidents ~ miles", airline))
    assert sentence.startswith("For each increase of 100 billion in miles, it is unclear whether")


def test_levels_are_said_against_their_reference(doses):
    sentence = said(pb.normal("y ~ site + dose", doses, priors="jeffreys"))
    assert "Where site is south rather than north, the mean of y falls by about" in sentence
    assert figures(sentence)[0] == pytest.approx(9, abs=1.5)
    assert "holds the other predictors fixed" in sentence


@pytest.mark.parametrize("terms", ["dose * site", "dose + I(dose^2)", "poly(dose, 2)"])
def test_a_coefficient_that_means_nothing_alone_is_not_said(doses, terms):
    sentence = said(pb.normal(f"y ~ {terms}", doses, priors="jeffreys"))
    assert sentence.startswith("No single number") and "about" not in sentence


def test_without_an_intercept_levels_are_not_changes(doses):
    sentence = said(pb.normal("y ~ 0 + site", doses, priors="jeffreys"))
    assert sentence.startswith("For site north, the mean of y is about 3")


@pytest.mark.parametrize(("best", "winner"), [("highest", "B"), ("lowest", "A")])
def test_two_arms(best, winner):
    arms = pb.binomial([120, 145], trials=[2400, 2380], by=["A", "B"], priors="flat")
    sentence = said(arms, best=best)
    assert f"group {winner} has the {best} proportion of y is 95%" in sentence
    assert "about 1.09 percentage points higher for group B than for group A" in sentence


def test_a_tie_has_no_winner():
    assert said(pb.binomial([5, 5], trials=[9, 9], by=["A", "B"])).startswith("No group stands out")


@pytest.mark.parametrize("ranked", [True, False])
def test_a_league_names_both_ends(ranked):
    table = {"herd": range(12), "y": np.arange(12) * 10}
    sentence = said(pb.poisson("y", table, by="herd"), groups=ranked)
    assert "herd 11 has the highest" in sentence and "The lowest is herd 0" in sentence
    assert ("true rank" in sentence) == ranked


def test_no_amount_is_negative_and_lower():
    sentence = said(pb.binomial([120, 115], trials=2400, by=["A", "B"], priors="flat"))
    assert re.search(r"lower for group B than .* between [\d.]+ higher and [\d.]+ lower", sentence)
    assert "lift, is about -4." in sentence and "Choosing group A has an expected loss" in sentence


@pytest.mark.parametrize(("reference", "bound"), [("a", "at most 0."), ("b", "at least ")])
def test_a_level_without_events_has_only_a_bound(reference, bound):
    table = {"y": [30, 0, 34, 0], "site": list("abab"), "Hours Worked": 1e5}
    model = pb.poisson("y ~ site", table, exposure="Hours Worked", reference={"site": reference})
    sentence = said(model, per=200_000)
    assert bound in sentence and "100.0%" not in sentence
    assert "observed rate of y is 32 per 200,000 Hours Worked" in sentence
    for text in (sentence, repr(model.fit().effects())):
        assert "There are no events where site is b" in text


def test_an_unclear_change_gives_its_likelier_direction():
    sentence = said(pb.normal("y ~ x", {"y": [5, 6, 3, 5, 2], "x": range(5)}, priors="jeffreys"))
    assert re.search(r"unclear.*probability of a fall is 8\d%", sentence)


@pytest.fixture
def amounts():
    """The logarithm has mean 3 and sd 0.5 in arm A, and mean 4 and sd 1 in arm B."""
    scores = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    logs = np.r_[3 + 0.5 * scores, 4 + scores]
    return pd.DataFrame({"cost": np.exp(logs), "arm": np.repeat(["A", "B"], 400)})


def test_a_lognormals_mean_is_the_outcomes_and_its_spread_the_logarithms(amounts):
    mean, spread = said(pb.lognormal("cost", amounts[:400])).split(". ")
    assert mean.startswith("The mean of cost is")
    assert figures(mean)[0] == pytest.approx(np.exp(3 + 0.5**2 / 2), rel=0.01)
    assert spread.startswith("The standard deviation of the logarithm is")
    assert figures(spread)[0] == pytest.approx(0.5, rel=0.01)


def test_where_the_spread_changes_a_lognormals_ratio_is_of_medians(amounts):
    level, spread = said(pb.lognormal("cost ~ arm", amounts, formulas={"sigma": "arm"})).split(". ")
    assert "the median of cost" in level
    assert figures(level)[0] == pytest.approx(np.e, rel=0.02)
    assert "the standard deviation of the logarithm rises by" in spread
    assert figures(spread)[0] == pytest.approx(100, rel=0.03)
