import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.pictures import headline
from plainbayes.output.report.questions import Questions
from plainbayes.output.report.tables import comparisons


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
    assert sentence.startswith("For each increase of 100 billion in miles, the average count")


def test_levels_are_said_against_their_reference(doses):
    sentence = said(pb.normal("y ~ site + dose", doses, priors="jeffreys"))
    assert "Where site is south rather than north, the mean of y falls by about" in sentence
    assert figures(sentence)[0] == pytest.approx(9, abs=1.5)
    assert "holds the other predictors fixed" in sentence


def test_beside_an_interaction_an_effect_is_the_average_over_the_rows(doses):
    steeper = doses.assign(y=doses["y"] + doses["dose"] * (doses["site"] == "south"))
    dose, site, *_ = said(pb.normal("y ~ dose * site", steeper, priors="jeffreys")).split(". ")
    assert figures(dose)[0] == pytest.approx(2.5, abs=0.05)
    assert figures(site)[0] == pytest.approx(19.5 - 9, abs=1)


@pytest.mark.parametrize("terms", ["dose + I(dose^2)", "poly(dose, 2)", "bs(dose, df=4)"])
def test_a_curve_is_said_by_its_heights_and_not_by_a_slope(doses, terms):
    bowl = doses.assign(y=(doses["dose"] - 19) ** 2 + np.sin(doses["dose"]) / 10 + 100)
    sentence = said(pb.normal(f"y ~ {terms}", bowl, priors="jeffreys"))
    assert sentence.endswith("curve in dose: it is about 356 at 3, 100 at 19 and 356 at 35.")


def test_a_step_and_the_trend_beside_it_are_said_apart(doses):
    stepped = doses.assign(
        y=doses["y"] + 9 * (doses["site"] == "south") + 80 * (doses["dose"] > 19)
    )
    trend, step, _ = said(pb.normal("y ~ dose + I(dose > 19)", stepped)).split(". ")
    assert figures(trend)[0] == pytest.approx(2, abs=0.1)
    assert figures(step)[0] == pytest.approx(80, abs=2)


def test_no_category_crowds_out_another_predictor(doses):
    sentence = said(
        pb.normal(
            "y ~ month + site",
            doses.assign(month=list("abcdefghij") * 4)[::-1].assign(
                site=["north"] * 20 + ["south"] * 20
            ),
        )
    )
    assert sentence.startswith("Of the 10 levels of month") and "Where site is south" in sentence


def test_without_an_intercept_the_same_is_said(doses):
    with_one, without = (
        said(pb.normal(f"y ~ {x}site", doses, priors="jeffreys")) for x in ("", "0 + ")
    )
    assert with_one == without


def test_a_risk_is_said_in_percentage_points():
    table = {"y": [100, 400], "arm": ["A", "B"]}
    sentence = said(pb.binomial("y ~ arm", table, trials=1000))
    assert "rises by about 30.0" in sentence and "percentage points" in sentence
    ends = re.search(r"from ([\d.]+)% to ([\d.]+)%", sentence).groups()
    assert list(map(float, ends)) == pytest.approx([10, 40], abs=0.1) and "odds" not in sentence


@pytest.mark.parametrize(("best", "winner"), [("highest", "B"), ("lowest", "A")])
def test_two_arms(best, winner):
    arms = pb.binomial([120, 145], trials=[2400, 2380], by=["A", "B"], priors="flat")
    sentence = said(arms, best=best)
    assert f"group {winner} has the {best} proportion of y is 95%" in sentence
    assert "about 1.09 percentage points higher for group B than for group A" in sentence


def test_a_tie_has_no_winner():
    assert said(pb.binomial([5, 5], trials=[9, 9], by=["A", "B"])).startswith("Too close to call.")


@pytest.mark.parametrize("ranked", [True, False])
def test_a_league_names_both_ends(ranked):
    table = {"herd": range(12), "y": np.arange(12) * 10}
    sentence = said(pb.poisson("y", table, by="herd"), groups=ranked)
    assert "herd 11 has the highest" in sentence and "The lowest is herd 0" in sentence
    assert ("true rank" in sentence) == ranked


def test_no_amount_is_negative_and_lower():
    sentence = said(pb.binomial([120, 115], trials=2400, by=["A", "B"], priors="flat"))
    assert re.search(r"lower for group B than .* between [\d.]+ higher and [\d.]+ lower", sentence)
    assert "lift, is about -4." in sentence and "Choos" not in sentence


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


def test_where_the_spread_changes_a_lognormals_ratio_is_still_of_means(amounts):
    level, spread = said(pb.lognormal("cost ~ arm", amounts, formulas={"sigma": "arm"})).split(". ")
    assert "the mean of cost is multiplied by" in level
    assert figures(level)[0] == pytest.approx(np.exp(1 + (1 - 0.25) / 2), rel=0.02)
    assert "the standard deviation of the logarithm rises by" in spread
    assert figures(spread)[0] == pytest.approx(100, rel=0.03)


def test_the_predictor_of_interest_leads(doses):
    fit = pb.normal("y ~ dose + site", doses, priors={"sigma": "constant(1)"}).fit()
    for name, opening in (("dose", "For each increase of 1 in dose"), ("site", "Where site is")):
        findings = Findings(fit, Questions(about=name))
        assert findings.answer[0].startswith(opening)
        assert sorted(findings.answer) == sorted(Findings(fit, Questions()).answer)
        assert headline(findings).figure.axes[0].get_xlabel() == name
    with pytest.raises(pb.InputError, match="about: 'sight' is not a predictor"):
        fit.report(about="sight")


def test_a_likely_direction_is_not_called_unclear():
    table = {"died": [1] * 12 + [0] * 28 + [1] * 5 + [0] * 30, "female": [0] * 40 + [1] * 35}
    assert re.match(
        r'Where female is 1 rather than 0, the chance of "died" probably falls.* fall is 9\d%',
        said(pb.binomial("died ~ female", table)),
    )


def test_every_predictor_of_many_is_told():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 15))).add_prefix("x").assign(arm=["A", "B"] * 50)
    table = pd.concat([table, table.assign(x14=-table["x14"])], ignore_index=True)
    y = table["x12"] - table["x13"] + np.tile(rng.normal(size=100), 2)
    text = said(pb.normal(f"y ~ {' + '.join(table)}", table.assign(y=y)))
    assert "The mean of y rises with x12. The mean of y falls with x13." in text
    assert "rises or falls with x14." in text and "Where arm is B rather than A" in text


@pytest.mark.parametrize(
    ("apart", "unit", "steps"),
    [("1h", "hour", 1), ("1D", "day", 1), ("3D", "week", 7 / 3), ("30D", "month", 30.4375 / 30)],
)
def test_dates_are_told_in_a_unit_that_suits_their_span(apart, unit, steps):
    rows = {"date": pd.date_range("2026-05-04", periods=14, freq=apart)}
    rows["y"] = 10 * np.arange(14) + np.resize([0.01, -0.01], 14)
    sentence = said(pb.normal("y ~ date", rows))
    assert sentence.startswith(f"For each {unit} of date, the mean of y rises")
    assert figures(sentence)[0] == pytest.approx(10 * steps, rel=1e-3)


def test_a_few_far_rows_do_not_set_the_step():
    income = np.r_[np.linspace(20_000, 150_000, 98), 2e6, 3e6]
    table = {"income": income, "y": income / 1e4 + np.sin(income)}
    sentence = said(pb.normal("y ~ income", table, priors="jeffreys"))
    assert sentence.startswith("For each increase of 10,000 in income")
    assert figures(sentence)[0] == pytest.approx(1, abs=0.01)


def test_the_table_of_effects_takes_the_step_of_the_sentence(airline):
    findings = Findings(pb.poisson("accidents ~ miles", airline).fit(seed=1), Questions())
    (row,) = dict(comparisons(findings))["Effects"].itertuples()
    assert row.variable == "miles (per 100 billion)"
    assert row.estimate == pytest.approx(np.exp(1e11 * findings.fit["miles"].quantile(0.5)))
    assert abs(row.percent_change) == pytest.approx(abs(figures(findings.answer[0])[0]), abs=0.1)
    assert findings.effects["variable"].tolist() == ["miles"]


@pytest.mark.parametrize(("slope", "is_reversed"), [(2, True), (-2, False), (0, False)])
def test_an_effect_that_the_plain_averages_reverse_says_so(doses, slope, is_reversed):
    south = doses["dose"] >= 20
    y = 100 + slope * doses["dose"] - 9 * south + np.sin(doses["dose"] ** 2)
    table = doses.assign(site=np.where(south, "south", "north"), y=y)
    sentence = said(pb.normal("y ~ site + dose", table, priors="jeffreys"))
    found = re.search(r"the other way: from about ([\d.]+) to ([\d.]*\d)", sentence)
    assert "north, the mean of y falls" in sentence and bool(found) == is_reversed
    if found:
        assert list(map(float, found.groups())) == pytest.approx(y.groupby(south).mean(), abs=0.6)


def test_the_two_ends_of_a_change_are_told_apart(doses):
    table = doses.assign(y=5000 + 0.2 * (doses["site"] == "south") + np.sin(doses["dose"]) / 100)
    assert "from 5000 to 5000.2" in said(pb.normal("y ~ site", table, priors="jeffreys"))


@pytest.mark.parametrize(("gap", "is_doubted"), [(0.8, True), (3, False)])
def test_the_ends_of_many_levels_allow_for_their_number(gap, is_doubted):
    """At 0.8 the two ends are 2.5 standard errors apart, which one pair in 28 may well be."""
    y = np.tile([-1.0, 1.0], 80) + np.repeat([gap, *[gap / 2] * 6, 0], 20)
    table = {"day": np.repeat(list("abcdefgh"), 20), "y": y}
    sentence = said(pb.normal("y ~ day", table, priors="jeffreys"))
    assert ("chance alone could make that gap" in sentence) == is_doubted


@pytest.mark.parametrize(("step", "is_flat"), [(0, True), (10, False)])
def test_a_league_of_alike_groups_opens_by_saying_so(step, is_flat):
    table = {"herd": range(12), "y": 50 + np.arange(12) % 3 + step * np.arange(12)}
    assert said(pb.poisson("y", table, by="herd")).startswith("No group is clearly") == is_flat
