"""Decisions after any model, in segments, with a planned split; and planning."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import plainbayes as pb
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.questions import Questions
from tests.monte_carlo import Z
from validation import power, stopping

# A has most of the easy desktop traffic, and so the higher raw rate, but B wins on both devices.
SIMPSON = pd.DataFrame(
    {
        "variant": list("AABB"),
        "device": ["desktop", "mobile"] * 2,
        "n": [8000, 2000, 2000, 8000],
        "y": [1600, 80, 460, 440],
    }
)


def segmented(table=SIMPSON, **options):
    return pb.binomial("y", table, trials="n", by=["variant", "device"], **options).fit(seed=1)


def two_arms(y=(100, 160), trials=(2000, 2000)):
    return pb.binomial(list(y), trials=list(trials), by=["A", "B"]).fit()


def said(fit, **asked):
    return Findings(fit, Questions(**asked)).answer


@pytest.fixture(scope="module")
def spending():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"arm": ["blue", "control"] * 200, "pre": rng.normal(50, 10, 400)})
    table["device"] = rng.choice(["pc", "phone"], 400)
    return table.assign(y=table["pre"] + 0.3 * (table["arm"] == "blue") + rng.normal(0, 2, 400))


@pytest.fixture(scope="module")
def adjusted(spending):
    return pb.normal("y ~ arm + pre", spending, priors="jeffreys").fit()


@pytest.mark.parametrize("pool", [False, True])
def test_overall_compares_the_arms_on_one_mix_of_segments(pool):
    table = segmented(pool=pool).decide()
    assert table["segment"].tolist() == ["overall"] * 2 + ["desktop"] * 2 + ["mobile"] * 2
    p = SIMPSON["y"] / SIMPSON["n"]
    gap, se = p @ [-0.5, -0.5, 0.5, 0.5], np.sqrt(np.sum(p * (1 - p) / SIMPSON["n"])) / 2
    ends = table.loc[1, ["difference_lower", "difference", "difference_upper"]].tolist()
    assert ends == pytest.approx(gap + se * np.array([-1.96, 0, 1.96]), abs=0.2 * se)


def test_a_segment_is_exactly_its_rows_fitted_alone():
    table = segmented().decide(margin="2%")
    alone = pb.binomial("y", SIMPSON[1::2], trials="n", by="variant").fit().decide(margin="2%")
    mobile = table[table["segment"] == "mobile"].drop(columns="segment").reset_index(drop=True)
    pd.testing.assert_frame_equal(mobile, alone)
    assert max(map(len, repr(table).splitlines())) <= 100


def test_an_exact_decision_does_not_depend_on_the_seed():
    fit = segmented()
    pd.testing.assert_frame_equal(fit.decide("variant"), fit.model.fit(seed=2).decide("variant"))


def test_the_columns_of_by_can_take_any_role():
    fit = segmented()
    assert fit.decide(group="device")["group"].tolist() == ["desktop", "mobile"]
    assert set(fit.decide(within="variant")["segment"]) == {"overall", "A", "B"}
    assert fit.decide(group=["variant", "device"])["group"][3] == "B, mobile"


def test_a_segment_that_lacks_an_arm_is_left_out_and_named():
    more = pd.DataFrame({"variant": ["A"], "device": ["tv"], "n": [5000], "y": [4000]})
    table = segmented(pd.concat([SIMPSON, more])).decide()
    assert "device tv" in " ".join(table.notes) and table["p_best"][1] > 0.999
    nested = segmented(SIMPSON.assign(device=list("pqrs")))
    assert nested.decide()["group"][0] == "A, p"
    with pytest.raises(pb.InputError, match="No device has every variant"):
        nested.decide(group="variant")


def test_an_adjusted_decision_is_the_t_of_least_squares(spending, adjusted):
    row = adjusted.decide("arm").iloc[0]
    x = np.column_stack([spending["arm"] == "blue", np.ones(400), spending["pre"]])
    (gap, *_), (squares,), *_ = np.linalg.lstsq(x, spending["y"])
    truth = stats.t(397, gap, np.sqrt(squares / 397 * np.linalg.inv(x.T @ x)[0, 0]))
    found = truth.cdf(row[["difference_lower", "difference", "difference_upper"]].to_numpy(float))
    assert [*found, row["p_better"]] == pytest.approx(
        [0.025, 0.5, 0.975, truth.sf(0)], abs=Z * 0.5 / 40_000**0.5
    )


def test_a_model_without_the_interaction_says_so(spending):
    for formula, is_said in (("y ~ arm + device", True), ("y ~ arm * device", False)):
        table = pb.normal(formula, spending).fit().decide("arm", within="device")
        assert ("same effect in every device" in " ".join(table.notes)) == is_said


@pytest.mark.parametrize(("best", "sign"), [("highest", 1), ("lowest", -1)])
def test_a_relative_margin_by_both_routes(best, sign):
    table = pd.DataFrame({"arm": ["A", "B"], "y": [400, 400 + 50 * sign]})
    a, b = table["y"] + 0.5
    below = stats.betaprime(b, a).cdf(1 + 0.1 * sign)
    expected = 1 - below if sign > 0 else below
    exact = pb.poisson("y", table, by="arm").fit().decide(best=best, margin="10%")
    assert exact["p_better"][1] == pytest.approx(expected, abs=1e-7)
    drawn = pb.poisson("y ~ arm", table).fit().decide("arm", best=best, margin="10%")
    assert drawn["p_better"][1] == pytest.approx(expected, abs=Z * 0.5 / 40_000**0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "group="),
        ({"group": "pre"}, r"C\(pre\)"),
        ({"group": "arm", "within": "device"}, "Add it to by=, or to the formula"),
        ({"group": "arm", "within": "arm"}, "names the arms"),
        ({"group": "arm", "margin": "2"}, "'2%'"),
        ({"group": "arm", "split": "even"}, "equal"),
        ({"group": "arm", "split": [1, 1, 1]}, "each of the 2 arms"),
        ({"group": "arm", "split": [0.5, 0.3]}, "add up to 0.8"),
        ({"group": "arm", "split": {"blue": 1, "red": 1}}, "'red' is not an arm"),
    ],
)
def test_refusals(adjusted, options, message):
    with pytest.raises(pb.InputError, match=message):
        adjusted.decide(**options)


def test_a_mismatch_heads_the_table_and_withholds_the_verdict():
    fit = two_arms(trials=(2000, 2250))
    table, p = fit.decide(split="equal"), stats.chisquare([2000, 2250]).pvalue
    assert repr(table).startswith("Sample ratio mismatch") and f"p = {p:.2g}" in table.notes[0]
    assert table._repr_html_().startswith("<p><strong>Sample ratio mismatch")
    assert "Choos" not in " ".join(said(fit, best="highest", split="equal"))
    for plan in ([8, 9], {"B": 0.53, "A": 0.47}):
        assert "mismatch" not in repr(fit.decide(split=plan))


def test_totals_of_exposure_are_not_taken_for_units():
    with pytest.raises(pb.InputError, match="one row for each unit"):
        pb.poisson([3, 9], exposure=[10, 90], by=["A", "B"]).fit().decide(split="equal")


@pytest.mark.parametrize(
    ("y", "asked", "headline"),
    [
        ((100, 160), {"best": "highest"}, "Choose group B."),
        ((100, 160), {"best": "lowest"}, "Choose group A."),
        ((100, 160), {}, "The proportion of y is higher for group B."),
        ((100, 120), {"best": "highest"}, "Too close to call."),
        ((100, 160), {"best": "highest", "margin": "50%"}, "Too close to call: group B is ahead"),
    ],
)
def test_the_verdict_comes_first(y, asked, headline):
    sentences = said(two_arms(y), **asked)
    assert sentences[0].startswith(headline)
    assert ("choos" in " ".join(sentences).lower()) == ("best" in asked)


def test_the_page_has_the_mismatch_the_verdict_the_counts_and_the_lift_in_order():
    page = segmented().report(best="highest", split=[60, 40], check=False)
    marks = ["Sample ratio mismatch", "No verdict", "10,000", "<img", "For each device"]
    places = [page.index(mark) for mark in marks]
    assert places == sorted(places) and "Choose" not in page


def test_sample_sizes_against_their_formulas():
    assert pb.sample_size("binomial", baseline=0.05, lift=0.1) == pytest.approx(31_200, abs=50)
    reach = special.ndtri(0.95) + special.ndtri(0.9)
    rate = pb.sample_size("poisson", baseline=0.04, difference=-0.03, probability=0.95, power=0.9)
    assert rate == np.ceil(reach**2 / 2 / (0.2 - 0.1) ** 2)
    means = pb.sample_size("normal", baseline=50, lift=0.02, sd=10)
    assert stats.nct(2 * means - 2, 0.1 * (means / 2) ** 0.5).sf(1.961) == pytest.approx(
        0.8, abs=0.002
    )


def test_a_planned_experiment_has_its_power():
    plan, rng = {"baseline": 0.02, "lift": -0.3}, np.random.default_rng(0)
    size = pb.sample_size("poisson", **plan, power=0.5)
    found = np.mean([power.finds_winner("poisson", plan, size, rng) for _ in range(100)])
    assert found == pytest.approx(0.5, abs=Z * 0.05)


@pytest.mark.parametrize(
    ("family", "plan", "message"),
    [
        ("binomial", {"baseline": 5, "lift": 0.1}, "give 0.05"),
        ("binomial", {"baseline": 0.6, "lift": 1}, "1.2 is not"),
        ("binomial", {"baseline": 0.5}, "lift= or as difference="),
        ("binomial", {"baseline": 0.5, "lift": 0}, "change of 0"),
        ("poisson", {"baseline": 2, "lift": 0.1, "power": 80}, "give 0.8"),
        ("normal", {"difference": 1}, "needs sd="),
        ("gamma", {"difference": 1}, "family normal"),
    ],
)
def test_plans_that_are_refused(family, plan, message):
    with pytest.raises(pb.InputError, match=message):
        pb.sample_size(family, **plan)


def test_one_look_has_5_percent_false_winners_and_five_looks_have_14():
    """14.2% is the chance that a random walk crosses ±1.96 sd at one of five even steps."""
    for looks, expected in ((1, 0.05), (5, 0.142)):
        stopped = stopping.simulate("0", looks, 20_000, np.random.default_rng(0))
        assert stopped["false"].mean() == pytest.approx(expected, abs=Z * stopped["false"].sem())
    assert stopping.gaps_from_decide(stopped[:3])[0] < 0.001
