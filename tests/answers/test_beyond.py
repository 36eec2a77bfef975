"""Forecasts of what lies past a limit, against scipy.stats at fixed parameters."""

import numpy as np
import pytest
from monte_carlo import assert_mean
from scipy import stats

import plainbayes as pb

Y = [2.0, 3.5, 3.0, 5.0, 4.0, 7.0]
AGES = np.array([0.0, 1.0, 6.0])
TRUTHS = {
    "weibull": ({"scale": 5, "shape": 2}, stats.weibull_min(2, scale=5)),
    "lognormal": ({"mu": 1, "sigma": 1.5}, stats.lognorm(1.5, scale=np.e)),
    "gamma": ({"mean": 4, "shape": 0.5}, stats.gamma(0.5, scale=8)),
    "normal": ({"mu": 4, "sigma": 2}, stats.norm(4, 2)),
}


@pytest.mark.parametrize("family", TRUTHS)
def test_every_kind_is_of_the_excess(family):
    values, truth = TRUTHS[family]
    model, reached = getattr(pb, family)(Y), truth.sf(AGES)

    def forecast(kind, **options):
        return model.simulate(values, {"age": AGES}, kind=kind, beyond="age", seed=1, **options)

    lasting, median = truth.sf(AGES + 2) / reached, truth.isf(reached / 2) - AGES
    mean = [truth.expect(lb=age, conditional=True) - age for age in AGES]
    assert np.asarray(forecast("survival", at=2).mean()) == pytest.approx(lasting)
    assert np.asarray(forecast("survival", at=2, total=True).mean()) == pytest.approx(lasting.sum())
    assert np.asarray(forecast("median").mean()) == pytest.approx(median)
    assert np.asarray(forecast("expected").mean()) == pytest.approx(mean, rel=1e-4)
    lasted = forecast("outcome").draws() > 2
    for draws, share in zip(lasted.T, lasting, strict=True):
        assert_mean(draws, share)


def test_a_closed_form_forecast_does_not_ignore_the_limit():
    fit = pb.normal(Y, priors="jeffreys").fit()
    assert fit.predict(beyond=4).quantile(0.001) > 0
    assert fit.predict(kind="expected", beyond=4).quantile(0.001) > 0


def test_a_truncated_fit_says_which_outcomes_it_forecasts():
    fit = pb.gamma("y", {"y": Y, "floor": 1.5}, truncated=("floor", None)).fit()
    assert "truncation kept out" in " ".join(fit.predict({"floor": [3]}).notes)
    past = fit.predict({"floor": [3]}, beyond="floor")
    assert past.names == ["y beyond floor"]
    assert "truncation kept out" not in " ".join(past.notes)


def test_refusals():
    with pytest.raises(pb.InputError, match="beyond= is for times"):
        pb.poisson([1, 2]).fit().predict(beyond=1)
    fit = pb.normal(Y).fit()
    with pytest.raises(pb.DataError, match="age, row 1: the value is missing"):
        fit.predict({"age": [1, np.nan]}, beyond="age")
    with pytest.raises(pb.InputError, match="names a column"):
        fit.predict(beyond="age")
    pooled = pb.normal(Y, by=list("aabbcc"), pool=True).sample_prior(draws=10, seed=1)
    with pytest.raises(pb.InputError, match="own fitted group"):
        pooled.predict(beyond=1)
