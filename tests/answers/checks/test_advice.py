"""Each piece of advice is pasted: the call must build a model."""

import re

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb


def paste(advice, data):
    return eval(advice[advice.index("pb.") :], {"pb": pb, "data": data})


def advice_for(checks, name):
    return checks.set_index("check").loc[name, "advice"]


YEARS = np.arange(1976, 1986)
DATES = pd.to_datetime([f"{year}-07-01" for year in YEARS])
LABELS = list("JIHGFEDCBA")


@pytest.mark.parametrize(
    "when",
    [
        YEARS * 1e-9,
        DATES,
        DATES.tz_localize("UTC"),
        DATES - DATES[0],
        DATES.date,
        DATES.to_period("Y"),
        DATES.strftime("%Y-%m"),
        pd.Categorical(LABELS, LABELS, ordered=True),
    ],
    ids=lambda when: str(when.dtype),
)
def test_a_trend_along_any_kind_of_column_is_found_and_mended(airline, when):
    data = airline.assign(**{"the time": when}).sample(frac=1, random_state=0)
    checks = pb.poisson("accidents", data, exposure="miles").fit().check(along="the time")
    assert "fall along the time" in checks["detail"][1]
    assert paste(checks.advice, data).fit().check(along="the time").passed


@pytest.fixture
def data():
    """Everything is wrong at once."""
    rng, n = np.random.default_rng(0), 240
    t, unit = np.linspace(-1, 1, n), np.arange(n) % 12
    eta = t + 1.5 * t**2 + 0.5 * np.sin(12 * t) + rng.normal(0, 0.7, 12)[unit]
    kept = rng.random(n) > 0.1
    return pd.DataFrame(
        {
            "t": t,
            "the unit": unit,
            "g": np.arange(n) % 2,
            "e": 2.0,
            "n": 40,
            'odd "y"': rng.poisson(20 * np.exp(eta)) * kept,
            "wins": rng.binomial(40, 1 / (1 + np.exp(-eta))) * kept,
            "level": eta + 0.1 * rng.normal(size=n) + 9 * (np.arange(n) == 7),
        }
    )


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        ("poisson", 'odd "y"', {"exposure": "e"}),
        ("poisson", 'odd "y" ~ t + offset(log(e))', {}),
        ("poisson", 'odd "y" ~ offset(log(e))', {"missing": "drop"}),
        ("poisson", 'odd "y" ~ C(g)', {"reference": {"g": 1}}),
        ("poisson", 'odd "y"', {"by": "g"}),
        ("negative_binomial", 'odd "y"', {}),
        ("binomial", "wins", {"trials": "n", "by": "g", "pool": True}),
        ("normal", "level", {"se": "e", "priors": {"mu": "normal(50, 1)"}}),
        ("normal", "level", {"priors": {"sigma": "constant(0.1)"}}),
        ("normal", "level", {"by": "g", "priors": "jeffreys"}),
    ],
)
def test_every_failure_has_advice_that_runs(data, family, formula, options):
    data = data.assign(e=0.2) if "se" in options else data
    model = getattr(pb, family)(formula, data, **options)
    checks = model.fit().check(along="t", by="the unit")
    failed = checks["verdict"] == "fail"
    assert ((checks["advice"] != "") == failed).all()
    calls = [advice for advice in checks["advice"] if "pb." in advice]
    assert len(calls) >= 2
    for advice in calls:
        assert paste(advice, data).structure.request != model.structure.request
    grave = [name for name in ("trend", "groups") if checks.harms.get(name) != "forecasts"]
    assert checks.advice == advice_for(checks, grave[0])
    assert repr(checks.advised) == repr(paste(checks.advice, data))


def test_the_wider_family_keeps_the_groups(data):
    checks = pb.binomial("wins", data, trials="n", by="g", pool=True).fit().check()
    assert advice_for(checks, "dispersion").endswith(
        'pb.beta_binomial("wins ~ (1 | g)", data, trials="n")'
    )


def test_a_line_that_is_in_the_model_is_told_to_bend():
    t = np.linspace(-1, 1, 240)
    data = {"t": t, "level": t + 1.5 * t**2 + np.random.default_rng(0).normal(size=240)}
    checks = pb.normal("level ~ t", data).fit().check(along="t")
    assert checks.advice.endswith('pb.normal("level ~ t + I(center(t)^2)", data)')


@pytest.mark.parametrize(("rows", "hold"), [(200, False), (60_000, True)])
@pytest.mark.parametrize("buying", [0.06, 1])
def test_lopsided_measurements_are_not_sent_to_the_student_t(rows, hold, buying):
    rng = np.random.default_rng(0)
    revenue = rng.lognormal(3, 1, rows) * (rng.random(rows) < buying)
    checks = pb.normal(revenue, by=np.arange(rows) % 2, priors="jeffreys").fit().check()
    assert "would not estimate their mean" in checks.advice
    assert names_only_the_gamma(checks)
    assert ('zeros="hurdle"' in checks.advice) == (buying < 1)
    assert ("intervals stand" in checks.sentence()) == hold
    assert ("Do not rely" in checks.sentence()) != hold


@pytest.mark.parametrize(("labels", "term"), [(["pc", "phone"], "device"), ([1, 2], "C(device)")])
def test_few_units_get_effects_that_are_not_pooled(labels, term):
    table = {"y": [10, 50, 12, 47, 9, 55, 11, 49], "device": labels * 4}
    checks = pb.poisson("y", table).fit().check(by="device")
    assert checks.advice.endswith(f'pb.poisson("y ~ {term}", data)')


def test_advice_on_plain_numbers_needs_no_table():
    for model in (pb.poisson([1, 50, 3]), pb.normal([1, 50, 3], se=1)):
        advice = model.fit().check().advice
        assert (
            eval(advice[advice.index("pb.") :], {"pb": pb, "pd": pd}).structure.response.mean > 17
        )


def names_only_the_gamma(checks):
    return set(re.findall(r"pb\.(\w+)", " ".join(checks["advice"]))) == {"gamma"}


@pytest.mark.parametrize(("rows", "shift"), [(12, 0), (40, 0), (400, 0), (400, -1), (400, 100)])
def test_skew_is_known_at_any_size_and_place(rows, shift):
    samples = np.random.default_rng(0).lognormal(0, 0.8, (8, rows)) + shift
    advice = [pb.normal(y, priors="jeffreys").fit().check().advice for y in samples]
    assert any(advice)
    for one in filter(None, advice):
        assert "pb.gamma(" in one if shift >= 0 else "pb." not in one


@pytest.fixture
def costs():
    rng, arm = np.random.default_rng(0), np.arange(400) % 2
    cost = rng.gamma(0.7, 100 + 50 * arm)
    return pd.DataFrame({"cost": cost, "arm": np.where(arm, "B", "A"), "x": rng.random(400)})


@pytest.mark.parametrize("builder", [pb.normal, pb.lognormal])
def test_positive_amounts_are_sent_to_the_gamma_which_finds_their_mean(costs, builder):
    advice = builder("cost", costs, by="arm").fit().check().advice
    assert advice.endswith('pb.gamma("cost", data, by="arm")')
    fit = paste(advice, costs).fit()
    assert fit.check().passed
    means = costs.groupby("arm")["cost"].mean().tolist()
    assert fit["mean"].quantile(0.5).tolist() == pytest.approx(means, rel=0.01)


@pytest.mark.parametrize(
    ("formula", "options", "call"),
    [
        ("cost ~ x", {"link": "identity"}, '"cost ~ x", data'),
        ("cost", {"by": "arm", "pool": True}, '"cost ~ (1 | arm)", data'),
        ("cost", {"formulas": {"sigma": "sigma ~ arm"}}, '"cost", data, formulas={"shape": "arm"}'),
    ],
)
def test_the_gamma_keeps_the_predictors_and_groups(costs, formula, options, call):
    advice = pb.normal(formula, costs, **options).fit(seed=1).check().advice
    assert advice.endswith(f"pb.gamma({call})")
    assert ("effects are ratios" in advice) == ("~" in call)
    paste(advice, costs)


@pytest.mark.parametrize(
    "model",
    [
        lambda costs: pb.normal(5000 - costs["cost"]),
        lambda costs: pb.normal("cost", costs, se=140),
        lambda costs: pb.normal("cost ~ arm + offset(x)", costs),
        lambda costs: pb.gamma(np.r_[1e4, costs["cost"]]),
    ],
    ids=["a long lower tail", "known errors", "an offset", "a gamma"],
)
def test_the_gamma_is_not_advised_where_it_cannot_serve(costs, model):
    advice = advice_for(model(costs).fit().check(), "extremes")
    assert advice and ("pb." not in advice or advice.endswith("cluster=True)"))


def test_a_student_t_is_not_said_to_estimate_the_mean_of_skewed_values():
    y = np.random.default_rng(0).lognormal(0, 0.6, 3000) - 1
    checks = pb.student_t(y, priors={"nu": "constant(30)"}).fit().check()
    assert "A Normal model estimates the means" in checks.advice
    assert checks.harm == "estimate"


def test_symmetric_heavy_tails_still_get_the_student_t():
    y = 50 + np.random.default_rng(0).standard_t(2, 300)
    assert "pb.student_t(" in pb.normal(y, priors="jeffreys").fit().check().advice


@pytest.mark.parametrize("formula", ["y", "y ~ t"])
@pytest.mark.parametrize("seasonal", [False, True])
def test_a_wandering_level_or_a_season_gets_no_curve(formula, seasonal):
    rng, t = np.random.default_rng(0), np.arange(120)
    y = (
        3 * np.sin(t * np.pi / 6) + rng.normal(size=120)
        if seasonal
        else rng.normal(size=120).cumsum()
    )
    checks = pb.normal(formula, {"y": y, "t": t}, priors="flat").fit().check(along="t")
    assert ("s(t, period=12)" if seasonal else "walk(t)") in advice_for(checks, "autocorrelation")
    assert not any("^" in advice or "bs(" in advice for advice in checks["advice"])


def clicks(rates_differ_by_size):
    """With the flag, clicks per view fall from arm A to B while the typical user's rate rises."""
    rng, heavy, b = np.random.default_rng(0), np.arange(600) % 10 == 0, np.arange(600) >= 300
    views = np.where(heavy, 400, 10)
    rate = np.where(heavy, 0.22 - 0.04 * b, 0.08 + 0.04 * b) if rates_differ_by_size else 0.2
    won = rng.binomial(views, rng.beta(20 * rate, 20 * (1 - rate), 600))
    return pd.DataFrame({"clicks": won, "views": views, "arm": np.where(b, "B", "A")})


@pytest.mark.parametrize(("family", "size"), [("binomial", "trials"), ("poisson", "exposure")])
@pytest.mark.parametrize(
    ("formula", "by"), [("clicks", None), ("clicks", "arm"), ("clicks ~ arm", None)]
)
def test_more_spread_is_advised_only_where_it_keeps_the_ratio_of_totals(family, size, formula, by):
    harmful, harmless = (
        getattr(pb, family)(formula, clicks(differ), by=by, **{size: "views"}).fit().check()
        for differ in (True, False)
    )
    assert harmful.advice.endswith("cluster=True)") and "ratio of totals" in harmful.advice
    assert harmless.advice.startswith("Allow more spread: pb.")


def test_units_are_not_pooled_where_that_changes_the_ratio_of_totals():
    users = clicks(True).assign(user=range(600))
    checks = pb.binomial("clicks", pd.concat([users] * 2), trials="views").fit().check(by="user")
    assert checks.advice.endswith('cluster="user")')


def test_extra_zeros_are_not_turned_into_another_question():
    rng, unit = np.random.default_rng(0), np.arange(300)
    y = rng.poisson(30, 300) * (rng.random(300) > 0.1)
    checks = pb.negative_binomial("y", {"y": y, "unit": unit}).fit().check()
    assert checks.advice.endswith('pb.negative_binomial("y", data, zeros="inflated")')


def test_a_number_is_not_taken_for_the_category_whose_name_starts_with_its_own():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.uniform(0, 3, 300), "agency": np.arange(300) % 2})
    data["y"] = rng.normal(0, np.exp(data["age"]))
    checks = pb.normal("y ~ age + C(agency)", data).fit().check().set_index("check")
    assert checks["advice"]["spread"].endswith('formulas={"sigma": "age"})')


def test_one_zero_among_a_few_differences_is_no_hurdle():
    checks = pb.normal([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]).fit().check()
    assert not checks.passed and checks.advised is None
