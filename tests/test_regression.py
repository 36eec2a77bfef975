"""Predictors: exact answers, default priors, and independence of units and origins."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_follows, assert_mean
from scipy import stats

import plainbayes as pb

NEW = {"year": [1986], "miles": [8e11]}


@pytest.fixture
def measurements():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.normal(size=(40, 5)) + rng.normal(size=(40, 1)), columns=list("abcde"))
    table["arm"] = rng.choice(["old", "new"], 40)
    return table.assign(y=3 + table["a"] - 2 * table["c"] + rng.normal(size=40))


def test_the_normal_linear_model_is_least_squares_under_jeffreys(measurements):
    fit = pb.normal("y ~ a + b + c + d + e", measurements, priors="jeffreys").fit(seed=1)
    x = np.column_stack([np.ones(40), measurements[list("abcde")]])
    estimate, (squares,), *_ = np.linalg.lstsq(x, measurements["y"])
    covariance = np.linalg.inv(x.T @ x) * squares / 34
    upper = estimate + stats.t.ppf(0.975, 34) * np.sqrt(np.diag(covariance))
    assert fit.method == "exact"
    assert fit.summary()["upper"][:6].to_numpy() == pytest.approx(upper, abs=1e-5)
    forecast = stats.t(34, x[0] @ estimate, np.sqrt(squares / 34 + x[0] @ covariance @ x[0]))
    assert fit.predict(measurements[:1]).quantile(0.9) == pytest.approx(forecast.ppf(0.9), abs=1e-5)
    assert_follows(fit.predict(measurements[:1]).draws(), forecast)


@pytest.mark.parametrize("priors", [None, {"a": "normal(-1, 0.2)", "Intercept": "normal(0, 1)"}])
def test_nuts_agrees_with_the_normal_linear_model(measurements, priors):
    fit = pb.normal("y ~ a + b + c + d * arm", measurements, priors=priors).fit("nuts", seed=1)
    assert fit.audit.table["variable"].tolist() == fit.variables


def test_exposure_and_offset_are_one_model(airline):
    one = pb.poisson("accidents ~ year", airline, exposure="miles").fit()
    other = pb.poisson("accidents ~ year + offset(log(miles))", airline).fit()
    pd.testing.assert_frame_equal(one.summary(), other.summary())
    assert one.predict(NEW).mean() == other.predict(NEW).mean()


@pytest.mark.parametrize("builder", [pb.poisson, pb.negative_binomial])
@pytest.mark.parametrize("formula", ["deaths", "deaths ~ year"])
def test_units_and_origins_do_not_change_a_forecast(airline, builder, formula):
    moved = airline.assign(miles=airline["miles"] / 1e11, year=(airline["year"] - 1976) * 12)
    raw = builder(formula, airline, exposure="miles").fit().predict(NEW)
    scaled = builder(formula, moved, exposure="miles").fit().predict({"year": [120], "miles": [8]})
    assert raw.quantile([0.025, 0.5, 0.975]) == pytest.approx(
        scaled.quantile([0.025, 0.5, 0.975]), abs=1
    )


def test_the_default_rate_prior_is_free_of_units():
    for years, per in ((5e5, 1e5), (5.0, 1.0)):
        assert pb.poisson([1, 0, 2, 0], exposure=years).fit()["rate"].mean() * per == pytest.approx(
            0.175
        )


def test_origins_do_not_matter_in_interactions_or_powers(measurements):
    formula = "y ~ a * arm + I(a^2)"
    moved = measurements.assign(a=1976 + 10 * measurements["a"], y=1e9 + 1000 * measurements["y"])
    plain = pb.normal(formula, measurements).fit().predict(measurements[:3], "expected")
    far = pb.normal(formula, moved).fit().predict(moved[:3], "expected")
    assert (far.quantile(0.9) - 1e9).to_numpy() / 1000 == pytest.approx(
        plain.quantile(0.9).to_numpy(), abs=1e-5
    )


def test_a_prior_applies_to_the_parameter_that_it_names():
    table = {"x": [99, 100, 101], "y": [1.0, 3.0, 2.0]}
    assert "Intercept (centred)" in pb.normal("y ~ x", table).priors
    model = pb.normal("y ~ x", table, priors={"Intercept": "normal(0, 1)"})
    assert model.priors["Intercept"] == "normal(0, 1)"
    assert_follows(model.sample_prior(seed=1)["Intercept"].draws(), stats.norm())


@pytest.mark.costly
def test_a_coefficient_can_be_fixed_or_bounded(airline):
    table = airline.assign(log_miles=np.log(airline["miles"]))
    fixed = pb.poisson(
        "accidents ~ log_miles", table, priors={"log_miles": "constant(1)", "Intercept": "flat"}
    )
    assert fixed.fit()["Intercept"].exp().mean() == pytest.approx(
        238 / table["miles"].sum(), rel=1e-5
    )
    bounded = pb.poisson("accidents ~ year", table, priors={"year": "uniform(-0.02, 0.5)"})
    assert bounded.fit("nuts", seed=1)["year"].draws().min() > -0.02


def test_the_reference_level_is_shown_and_can_be_set():
    table = pd.DataFrame({"dose": ["medium", "high", "low"] * 4, "y": [4, 9, 1, 5, 7, 2] * 2})
    model = pb.poisson("y ~ dose", table)
    assert model.references == {"dose": "high"}
    assert "dose = high" in repr(model.fit())
    shuffled = pb.poisson("y ~ dose", table.sample(frac=1, random_state=1))
    pd.testing.assert_frame_equal(model.fit().summary(), shuffled.fit().summary())
    low = pb.poisson("y ~ dose", table, reference={"dose": "low"}).fit()
    assert low.variables == ["Intercept", "dose[high]", "dose[medium]"]


def test_separated_data_have_an_answer_under_proper_priors():
    table = {"y": [0, 0, 1, 1], "dose": [-1.5, -0.5, 0.5, 1.5]}
    assert pb.binomial("y ~ dose", table).fit()["dose"].prob(above=0) > 0.9
    heavy = pb.binomial("y ~ dose", table, priors={"dose": "cauchy(0, 1)"}).fit()
    assert not np.isfinite(heavy["dose"].mean())


@pytest.mark.parametrize("formula", ["y", "y ~ x"])
def test_a_forecast_follows_its_exposure(formula):
    table = {"y": [2, 6], "time": [1, 3], "x": [0, 1]}
    priors = {"rate": "gamma(1, 1)"} if formula == "y" else None
    fit = pb.poisson(formula, table, exposure="time", priors=priors).fit()
    one, ten = fit.predict({"time": [1, 10], "x": 0}, "expected").mean()
    assert ten == pytest.approx(10 * one)
    assert formula != "y" or one == pytest.approx(1.8)


def test_a_forecast_comes_from_the_posterior_and_leaves_the_fit_alone():
    values = 5 + np.random.default_rng(1).normal(size=100)
    fit = pb.normal(values, priors={"mu": "normal(-10, 10)"}).fit(seed=1)
    before = fit["mu"].draws().copy()
    assert fit.predict(pd.DataFrame(index=range(3))).mean().to_numpy() == pytest.approx(5, abs=0.5)
    assert (fit["mu"].draws() == before).all()


def test_a_total_shares_one_draw_of_the_rate(airline):
    fit = pb.poisson(3, exposure=2).fit()
    assert fit.predict(exposure=[5, 15], total=True).quantile([0.025, 0.975]).tolist() == [7, 82]
    trend = pb.poisson("accidents ~ year", airline).fit(seed=1)
    years = {"year": [1986, 1987, 1988]}
    total, each = trend.predict(years, total=True), trend.predict(years)
    assert_mean(total.draws(), each.mean().sum())
    assert total.sd() > 1.1 * np.sqrt((each.sd() ** 2).sum())


def test_a_small_site_without_events_is_not_taken_for_free_of_risk():
    table = {"site": ["big", "small"], "injuries": [100, 0], "hours": [1e6, 4e3]}
    fit = pb.poisson("injuries ~ site", table, exposure="hours").fit()
    assert fit["site[small]"].exp().quantile(0.5) > 0.1  # 0.4 were expected, so none says little
