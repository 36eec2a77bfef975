"""Summaries of very many rows come from a sketch, but only where all the draws bear it out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import plainbayes as pb
from plainbayes.answers import forecasts, sketches

ROWS, DRAWS = 1050, 4000
LEVELS = {"lower": 0.025, "estimate": 0.5, "upper": 0.975}


@pytest.fixture(autouse=True)
def many_is_few(monkeypatch):
    monkeypatch.setattr(forecasts, "MANY_ROWS", 1000)


@pytest.fixture(scope="module")
def fits():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300).round(1)
    table = {"x": x, "won": rng.binomial(1, expit(x - 1)), "count": rng.poisson(np.exp(4 + x / 5))}
    table |= {"rare": 1 * (np.arange(300) < 3), "cost": rng.lognormal(x / 3)}
    return {
        "won": pb.binomial("won ~ x", table).fit(seed=1),
        "rare": pb.binomial("rare ~ x", table).fit(seed=1),
        "count": pb.poisson("count ~ x", table).fit(seed=1),
        "cost": pb.lognormal("cost ~ x", table).fit(seed=1),
    }


def new_rows(*far):
    return {"x": np.r_[far, np.random.default_rng(2).normal(size=ROWS - len(far))]}


def plain(quantity):
    return replace(quantity, distribution=replace(quantity.distribution, shortcut=None))


def from_sketch(quantity):
    """The summary, and which of its rows are not the plain route's."""
    found = quantity.summary()
    return found, ~np.isclose(found["sd"], plain(quantity).summary()["sd"], 1e-12, 0, True)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("won", "expected"), ("rare", "rate"), ("cost", "expected"), ("count", "outcome")],
)
def test_every_row_is_within_monte_carlo_error_of_all_the_draws(fits, name, kind):
    forecast = fits[name].predict(new_rows(-6, 6), kind)
    found, sketched = from_sketch(forecast)
    drawn = forecast.distribution.simulate(np.arange(ROWS))
    assert sketched.mean() > 0.9 or name == "rare"  # three events may be too skewed
    assert (abs(found["mean"] - drawn.mean(0)) < 5.5 * drawn.std(0) / DRAWS**0.5).all()
    squares = (drawn - drawn.mean(0)) ** 2
    assert (abs(found["sd"] ** 2 - squares.mean(0)) < 5.5 * squares.std(0) / DRAWS**0.5).all()
    for column, level in LEVELS.items():
        x, error = found[column].to_numpy(), 5.5 * (level * (1 - level) / DRAWS) ** 0.5
        assert ((drawn < x).mean(0) < level + error).all()
        assert ((drawn <= x).mean(0) > level - error).all()


def test_a_row_far_outside_the_data_takes_the_plain_route_alone(fits):
    _, sketched = from_sketch(fits["count"].predict(new_rows(400), "expected"))
    assert not sketched[0] and sketched.mean() > 0.9


def test_a_sketch_that_is_a_tenth_of_an_sd_out_gives_way(fits, monkeypatch):
    features = sketches.OfMeans.features

    def shifted(self, index):
        sd, mean, skewness = features(self, index)
        return np.array([sd, mean + sd / 10, skewness])

    monkeypatch.setattr(sketches.OfMeans, "features", shifted)
    assert not from_sketch(fits["won"].predict(new_rows(), "expected"))[1].any()


def test_far_tails_other_units_and_few_rows_are_not_sketched(fits):
    forecast = fits["won"].predict(new_rows(), "expected")
    pd.testing.assert_series_equal(forecast.quantile(0.001), plain(forecast).quantile(0.001))
    assert np.allclose((100 * forecast).mean(), 100 * plain(forecast).mean(), rtol=1e-12)
    assert np.allclose(forecast[5:8].mean(), plain(forecast).mean()[5:8], rtol=1e-12)
    few = fits["won"].predict({"x": np.linspace(-1, 1, 600)})
    assert few.distribution.shortcut is None


def test_the_summary_and_the_methods_give_one_answer(fits):
    forecast = fits["count"].predict(new_rows() | {"exposure": np.arange(ROWS) % 3}, "expected")
    found = forecast.summary([0.5, 0.95])
    assert np.allclose(found["mean"][::2], forecast.mean(), rtol=1e-12)
    assert np.allclose(found["upper"][::2], forecast.quantile(0.75), rtol=1e-12)
    assert np.allclose(found["lower"][1::2], forecast.quantile([0.025]).iloc[0], rtol=1e-12)
    assert np.allclose(found["mean"][::2], plain(forecast).mean(), rtol=1e-4)


def test_shares_of_categories_keep_their_rows():
    rng = np.random.default_rng(3)
    x = rng.integers(-2, 3, 500)
    table = {"x": x, "rating": np.digitize(rng.logistic(x / 2), [-1, 1])}
    forecast = pb.ordinal("rating ~ x", table).fit(seed=1).predict(new_rows(), "probability")
    found, chosen = forecast.summary()[:30], forecast[:30].summary()
    assert (found["variable"] == chosen["variable"]).all() and (found["sd"] != chosen["sd"]).any()
    assert (abs(found["mean"] - chosen["mean"]) < 2 * chosen["sd"] / DRAWS**0.5).all()


@pytest.mark.parametrize("level", [0.1, 0.5])
def test_a_counts_quantile_at_each_draw_is_found_between_its_extreme_draws(fits, level):
    """The rows' quantiles take one value, two or many, and one row has no exposure."""
    fit, x, exposure = fits["count"], np.linspace(-2, 2, 40), np.r_[0, np.geomspace(0.005, 5, 39)]
    drawn = fit.predict({"x": x, "exposure": exposure}, "quantile", at=level).draws(200, seed=1)
    means = fit.predict({"x": x, "exposure": exposure}, "expected").draws(200, seed=1)
    assert {0, 1, 2} < set(np.ptp(drawn, axis=0))
    assert (drawn == stats.poisson.ppf(level, means)).all()
