"""Decisions, rankings and effects for ratings, categories, zeros and censored times."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import plainbayes as pb
from plainbayes.answers.events import nelson_aalen
from plainbayes.answers.measures import of_mean_until

# Freireich's weeks of remission, in R's MASS::gehan. A negative number is censored.
TREATED = [6, 6, 6, 7, 10, 13, 16, 22, 23, -6, -9, -10, -11, -17, -19, -20, -25, -32, -32, -34, -35]
CONTROL = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]
WEEKS = np.array(TREATED + CONTROL)
TRIAL = pd.DataFrame(
    {"weeks": np.abs(WEEKS), "relapsed": WEEKS > 0, "arm": ["drug"] * 21 + ["control"] * 21}
)
COUNTS = np.array([[30, 50, 20], [20, 45, 35]])
LEVELS = ["poor", "fair", "good"]
SHOPS = pd.DataFrame({"rating": LEVELS * 2, "shop": list("aaabbb"), "n": COUNTS.ravel()})


@pytest.fixture(scope="module")
def remission():
    return pb.weibull("weeks", TRIAL, event="relapsed", by="arm").fit(seed=1)


@pytest.fixture(scope="module")
def ratings():
    return pb.ordinal("rating", SHOPS, levels=LEVELS, weights="n", by="shop").fit(seed=1)


def test_which_category_of_one_sample_leads():
    poll = pb.categorical("party", {"party": list("ABC"), "n": [260, 225, 15]}, weights="n").fit()
    table = poll.decide()
    # Given A or B, the share of A is a Beta. Independent marginals would give 0.987.
    assert table["p_best"][0] == pytest.approx(stats.beta(260.5, 225.5).sf(0.5), abs=0.005)
    assert table["estimate"][2] == pytest.approx(stats.beta(15.5, 486).median(), abs=2e-4)
    with pytest.raises(pb.InputError, match="do not apply"):
        poll.decide(category="A")


def test_ratings_are_compared_by_their_mean_score_or_by_one_share(ratings):
    rng = np.random.default_rng(0)
    a, b = (rng.dirichlet(row + 0.5, 100_000) for row in COUNTS)
    assert ratings.decide()["p_best"][1] == pytest.approx(
        ((b - a) @ [1, 2, 3] > 0).mean(), abs=0.003
    )
    good = ratings.decide(category="good")
    assert good["p_best"][1] == pytest.approx((b[:, 2] > a[:, 2]).mean(), abs=0.002)
    assert good["estimate"][0] == pytest.approx(stats.beta(20.5, 81).median())
    leads = ratings.decide("rating", within="shop").query("segment == 'b'")["p_best"]
    assert leads.tolist() == pytest.approx(np.bincount(b.argmax(axis=1)) / len(b), abs=0.008)
    with pytest.raises(pb.InputError, match="no level 'great'"):
        ratings.decide(category="great")


def test_a_league_and_a_funnel_of_ratings(ratings):
    assert ratings.league()["observed"].tolist() == pytest.approx([2.15, 1.9])
    shares = ratings.league(category="good")
    assert shares["observed"].tolist() == [35, 20]
    assert shares["expected"].tolist() == pytest.approx([27.5, 27.5])
    row = ratings.outliers().iloc[0]
    assert (row["chance_upper"] - row["chance_lower"]) / 2 == pytest.approx(
        3.09 * 0.0714, abs=0.015
    )


def test_categories_with_no_order_need_one_named_and_have_no_value():
    fit = pb.categorical("rating", SHOPS, weights="n", by="shop").fit(seed=1)
    for ask in (fit.decide, fit.league, fit.outliers):
        with pytest.raises(pb.InputError, match="category="):
            ask()
    for ask in (fit.r2, lambda: fit.predict({"shop": "a"}, "outcome")):
        with pytest.raises(pb.InputError, match="no order"):
            ask()
    assert fit.predict({"shop": ["a"] * 10}, total=True).mean().sum() == pytest.approx(10)
    assert list(fit.idata.posterior) == ["p[fair]", "p[good]", "p[poor]"]


def test_an_average_over_many_small_groups_counts_the_prior_once():
    table = pd.DataFrame({"y": ["rare"] * 4 + ["usual"] * 116, "g": np.arange(120) % 40})
    share = pb.categorical("y", table, by="g").fit(seed=1).average()[0]
    assert share.mean() == pytest.approx(4.5 / 121, abs=0.003)  # each group's own would give 0.15


@pytest.mark.parametrize(("shape", "end"), [(0.5, 35), (1.4, 20), (6, 35), (1.4, 200)])
def test_the_restricted_mean_is_the_area_under_the_curve(remission, shape, end):
    area = of_mean_until(remission, end).structure.family.mean(np.array(15.0), np.array(shape))
    exact = 15 * special.gamma(1 + 1 / shape) * special.gammainc(1 / shape, (end / 15) ** shape)
    assert area == pytest.approx(exact, rel=2e-3)


def test_censored_times_are_compared_up_to_the_end_of_follow_up(remission):
    table = remission.decide()
    assert "mean weeks up to 35" in " ".join(table.notes)
    # Kaplan-Meier gives 8.67 and 23.3, with standard errors 1.4 and 2.8.
    assert table["estimate"].tolist() == pytest.approx([8.67, 23.3], abs=1.2)
    assert "extrapolated" in " ".join(remission.decide(until=100).notes)
    assert "follow-up ends" in " ".join(remission.average().notes)


def test_observed_and_expected_events_are_those_of_the_log_rank_test(remission):
    table = remission.league()
    assert "raw" not in table
    assert table["observed"].tolist() == [9, 21]
    assert table["expected"].tolist() == pytest.approx([19.25, 10.75], abs=0.005)
    assert remission.outliers().set_index("group")["raw"]["drug"] == pytest.approx(9 / 19.25, 1e-3)


def test_a_row_that_enters_late_meets_no_earlier_hazard():
    entry, leaving, ones = np.array([0, 0, 1.5]), np.array([1.0, 2, 3]), np.ones(3)
    assert nelson_aalen(entry, leaving, ones, ones).tolist() == [0.5, 1.0, 1.5]


def test_limits_of_detection_give_no_raw_average():
    fit = pb.normal(["<1", "2", "3", "2.5", "4", "5", "6", "4.5"], by=list("aaaabbbb")).fit()
    assert not {"raw", "observed", "expected"} & {*fit.league()}
    with pytest.raises(pb.InputError, match="no observed average"):
        fit.outliers()


def test_revenue_is_compared_by_its_whole_mean():
    rng = np.random.default_rng(1)
    spent = np.r_[rng.gamma(3, 30, 100), np.zeros(900), rng.gamma(3, 20, 300), np.zeros(700)]
    fit = pb.gamma(spent, by=["A"] * 1000 + ["B"] * 1000, zeros="hurdle").fit()
    table = fit.decide()
    assert table["estimate"].tolist() == pytest.approx(spent.reshape(2, -1).mean(axis=1), rel=0.01)
    assert table["p_best"][1] > 0.999  # though each of B's buyers spends less


@pytest.mark.parametrize(("family", "zeros"), [("gamma", "hurdle"), ("poisson", "inflated")])
def test_zeros_follow_the_predictors_unless_told_not_to(family, zeros):
    """B's visitors buy three times as often, and spend less."""
    rng = np.random.default_rng(1)
    spent = np.r_[rng.poisson(90, 100), np.zeros(900), rng.poisson(60, 300), np.zeros(700)]
    table = {"y": spent, "arm": ["A"] * 1000 + ["B"] * 1000, "o": rng.normal(0, 1e-6, 2000)}
    offset = " + offset(o)" if zeros == "inflated" else ""  # past a hurdle it is refused
    model = getattr(pb, family)(f"y ~ arm{offset}", table, zeros=zeros)
    assert model.maximum_likelihood()["zero~arm[B]"] == pytest.approx(np.log(7 / 27), abs=1e-3)
    shared = getattr(pb, family)("y ~ arm", table, zeros=zeros, formulas={"zero": "1"})
    assert shared.maximum_likelihood()["zero"] == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize(
    ("formula", "name", "log_odds"),
    [
        ("y ~ arm + offset (o)", "zero~arm[B]", np.log(7 / 27)),
        ("y ~ offset(abs(abs(abs(abs(o))))) + arm", "zero~arm[B]", np.log(7 / 27)),
        ("y ~ 0 + arm + offset(o)", "zero~arm[B]", np.log(7 / 3)),
        ("y ~ `offset(b)`", "zero~offset(b)", np.log(7 / 27)),
        ("y~z ~ arm", "zero~arm[B]", np.log(7 / 27)),
        ("y`s ~ arm", "zero~arm[B]", np.log(7 / 27)),
    ],
)
def test_zeros_take_the_terms_and_no_offset_however_they_are_written(formula, name, log_odds):
    spent = np.r_[np.arange(1, 11), np.zeros(90), np.arange(1, 31), np.zeros(70)]
    is_b = np.repeat([0, 1], 100)
    table = {"arm": np.where(is_b, "B", "A"), "o": is_b, "offset(b)": is_b}
    table |= dict.fromkeys(["y", "y~z", "y`s"], spent / 100)
    found = pb.beta(formula, table, zeros="hurdle").maximum_likelihood()
    assert found[name] == pytest.approx(log_odds, abs=1e-3)


def test_a_hurdle_count_asks_what_zero_follows_however_its_exposure_is_written():
    table = {"y": [0, 1, 3, 2, 0, 4, 6, 2], "t": [1, 2] * 4, "g": list("aaaabbbb")}
    for offset, exposure in (("log(t)", "t"), ("log(t / 10)", "t / 10")):
        with pytest.raises(pb.InputError, match=rf'"g \+ log\({exposure}\)"'):
            pb.poisson(f"y ~ g + offset({offset})", table, zeros="hurdle")


def test_a_hurdle_count_with_exposures_is_decided_but_not_ranked():
    table = {"y": [0, 1, 3, 2, 0, 4, 6, 2], "t": [1, 2] * 4, "g": list("aaaabbbb")}
    options = {"exposure": "t", "zeros": "hurdle"}
    for formula, by in (("y", "g"), ("y ~ g", None)):
        with pytest.raises(pb.InputError, match=r'does not follow t.*"g \+ log\(t\)"'):
            pb.poisson(formula, table, by=by, **options)
    fit = pb.poisson("y", table, by="g", formulas={"zero": "1"}, **options).fit()
    averages = fit.average(at={"g": ["a", "b"]}).quantile(0.5)
    assert fit.decide()["estimate"].tolist() == pytest.approx(averages, rel=0.03)
    with pytest.raises(pb.InputError, match="decide"):
        fit.league()
    for ask in (lambda rows: fit.predict(rows, "median"), lambda rows: fit.average(over=rows)):
        with pytest.raises(pb.InputError, match="exposure"):
            ask({"g": ["a", "b"]})


def test_effects_are_named_for_what_they_multiply():
    times = pb.weibull("weeks ~ arm", TRIAL, event="relapsed").fit().effects()
    assert times["measure"].tolist() == ["time ratio"]
    assert np.log(times["estimate"][0]) == pytest.approx(1.267, abs=0.311 / 4)  # survreg's, and se
    rated = pb.ordinal("rating ~ shop", SHOPS, levels=LEVELS, weights="n", link="cloglog").fit()
    assert rated.effects()["measure"].tolist() == ["inverse hazard ratio"]
    assert list(rated.model.fit("grid", points=8).grid)[:3] == ["shop[b]", *rated.variables[1:]]


def test_setting_one_of_several_pooled_columns_keeps_its_uncertainty():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"arm": ["A", "B"] * 6, "site": np.arange(12) // 2, "n": 400})
    table["y"] = rng.binomial(400, np.tile([0.2, 0.25], 6) + rng.normal(0, 0.03, 12))
    fit = pb.binomial("y", table, trials="n", by=["arm", "site"], pool=True).fit(seed=1)
    a, b = fit["p"].draws().reshape(-1, 2, 6).mean(axis=2).T
    assert fit.average_effect("arm").sd() == pytest.approx((b - a).std(), rel=0.06)


def test_an_update_counts_all_the_censored_rows():
    fit = pb.lognormal(["<1", "2", "3", "4"]).fit().update(["<1", "2"])
    assert fit.notes == ("y is only an upper limit in 2 of the 6 rows.",)
    with pytest.raises(pb.DataError, match="this fit's had none"):
        pb.lognormal([1, 2, 3, 4]).fit().update(["<1"])


@pytest.mark.parametrize(
    ("formula", "options"), [("cost ~ g + offset(log(t))", {}), ("cost ~ g", {"exposure": "t"})]
)
def test_a_hurdle_amount_with_an_exposure_is_sent_to_the_ratio_of_totals(formula, options):
    rng = np.random.default_rng(0)
    t = rng.uniform(0.05, 1, 400)
    table = pd.DataFrame({"cost": rng.gamma(rng.poisson(t), 100), "t": t, "g": ["a", "b"] * 200})
    call = 'pb.gamma("I(cost / t) ~ g", data, zeros="hurdle", survey_weights="t")'
    with pytest.raises(pb.InputError) as refusal:
        pb.gamma(formula, table, zeros="hurdle", **options)
    assert str(refusal.value).endswith(call)
    fit = pb.gamma("I(cost / t)", table, by="g", zeros="hurdle", survey_weights="t").fit()
    premium, totals = fit["overall_mean"], table.groupby("g").sum()
    gaps = premium.quantile(0.5) - (totals["cost"] / totals["t"]).to_numpy()
    assert (abs(gaps) < premium.sd() / 4).all()
    pb.gamma("cost ~ g + offset(log(t))", table, zeros="hurdle", formulas={"zero": "g"})
