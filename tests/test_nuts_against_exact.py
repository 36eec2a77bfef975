"""NUTS draws, and the forecasts made from them, against conjugate answers worked out here."""

import numpy as np
import pytest
from monte_carlo import assert_follows
from scipy import stats

import plainbayes as pb
from plainbayes.inference import solve

MILES = 5.7158694e12
Y = pb.example("gaussian")["y"].to_numpy()
T_SCALE = Y.std(ddof=1) / np.sqrt(20)


def gamma(shape, rate):
    return stats.gamma(float(shape), scale=1 / rate)


def negative_binomial(shape, rate, exposure):
    return stats.nbinom(shape, rate / (rate + exposure))


def airline(*arguments, **options):
    return pb.poisson(*arguments, pb.example("airline"), **options)


# The model, its parameter's posterior, the rows to forecast, and the forecast
CASES = {
    "binomial": (
        lambda: pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"}),
        ("p", stats.beta(10, 7)),
        ({"trials": [9]}, stats.betabinom(9, 10, 7)),
    ),
    "one trial a row": (
        lambda: pb.binomial([1] * 30 + [0] * 70),
        ("p", stats.beta(30.5, 70.5)),
        (None, stats.bernoulli(30.5 / 101)),
    ),
    "normal": (
        lambda: pb.normal(Y, priors="jeffreys"),
        ("mu", stats.t(19, Y.mean(), T_SCALE)),
        (None, stats.t(19, Y.mean(), T_SCALE * np.sqrt(21))),
    ),
    "poisson": (
        lambda: airline("deaths"),
        ("rate", gamma(6919.5, 10)),
        (None, negative_binomial(6919.5, 10, 1)),
    ),
    "exposure": (
        lambda: airline("accidents", exposure="miles"),
        ("rate", gamma(238.5, MILES)),
        ({"miles": [8e11]}, negative_binomial(238.5, MILES, 8e11)),
    ),
    "all zeros": (
        lambda: pb.poisson([0] * 10),
        ("rate", gamma(0.5, 10)),
        ({"exposure": [100]}, negative_binomial(0.5, 10, 100)),
    ),
    "0 of n": (
        lambda: pb.binomial(0, trials=10),
        ("p", stats.beta(0.5, 10.5)),
        ({"trials": [50]}, stats.betabinom(50, 0.5, 10.5)),
    ),
    "n of n": (
        lambda: pb.binomial(10, trials=10),
        ("p", stats.beta(10.5, 0.5)),
        ({"trials": [50]}, stats.betabinom(50, 10.5, 0.5)),
    ),
    "a count of 1e12": (
        lambda: pb.poisson(10**12),
        ("rate", stats.norm(1e12 + 0.5, 1e6)),
        (None, stats.norm(1e12 + 0.5, np.sqrt(2e12))),
    ),
    "1e12 trials": (
        lambda: pb.binomial(4 * 10**11, trials=10**12),
        ("p", stats.norm(0.4, np.sqrt(0.24e-12))),
        ({"trials": [10**12]}, stats.norm(4e11, np.sqrt(0.48e12))),
    ),
    "mean 1e9, sd 1e-3": (
        lambda: pb.normal(1e9 + (Y - Y.mean()) / Y.std(ddof=1) * 1e-3, priors="jeffreys"),
        ("mu", stats.t(19, 1e9, 1e-3 / np.sqrt(20))),
        (None, stats.t(19, 1e9, 1e-3 * np.sqrt(21 / 20))),
    ),
}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_draws_follow_the_conjugate_posterior_and_forecast(case, seed):
    make, (name, posterior), (new, forecast) = CASES[case]
    fit = make().fit("nuts", seed=seed)
    assert fit.method == "nuts"
    assert fit.audit.compared
    assert_follows(fit[name].draws(), posterior)
    assert_follows(fit.predict(new).draws(), forecast)


@pytest.mark.parametrize("case", CASES)
def test_closed_forms_match_scipy(case):
    make, (name, posterior), (new, forecast) = CASES[case]
    fit, levels = make().fit(), [0.025, 0.5, 0.975]
    assert (fit.method, fit.posterior.route) == ("exact", "closed form")
    for found, truth in ((fit[name], posterior), (fit.predict(new), forecast)):
        assert found.quantile(levels) == pytest.approx(truth.ppf(levels), abs=1e-3 * truth.std())


def test_sigma_follows_its_inverse_gamma():
    draws = pb.normal(Y, priors="jeffreys").fit("nuts", seed=3)["sigma"].draws()
    assert_follows(draws**2, stats.invgamma(9.5, scale=9.5 * Y.var(ddof=1)))


def test_the_conjugate_normal_prior_by_both_routes():
    model = pb.normal(Y, priors={"mu": "normal(120, 2 * sigma)", "variance": "inv_gamma(3, 20)"})
    weight, shape = 20.25, 13
    centre = (120 / 4 + Y.sum()) / weight
    scale = 20 + (20 * Y.var() + 5 / weight * (Y.mean() - 120) ** 2) / 2
    mu, variance = (
        stats.t(26, centre, np.sqrt(scale / shape / weight)),
        stats.invgamma(shape, scale=scale),
    )
    exact, sampled = model.fit("exact"), model.fit("nuts", seed=1)
    assert exact["mu"].quantile(0.9) == pytest.approx(mu.ppf(0.9))
    assert exact["sigma"].quantile(0.9) == pytest.approx(np.sqrt(variance.ppf(0.9)))
    for fit in (exact, sampled):
        assert_follows(fit["mu"].draws(), mu)
        assert_follows(fit["variance"].draws(), variance)


def test_a_known_sigma():
    fit = pb.normal(Y, priors={"mu": "normal(120, 5)", "sigma": "constant(3)"}).fit()
    precision = 1 / 25 + 20 / 9
    assert fit["mu"].mean() == pytest.approx((120 / 25 + Y.sum() / 9) / precision)
    assert fit.predict().sd() == pytest.approx(np.sqrt(9 + 1 / precision))
    assert (fit["sigma"].mean(), fit["sigma"].sd()) == (3, 0)


def test_a_trillion_of_a_trillion_is_as_precise_as_none():
    fit = pb.binomial(10**12, trials=10**12).fit("nuts", seed=1)
    assert fit.audit.divergences == 0
    assert_follows(1 - fit["p"].draws(), gamma(0.5, 1e12))


def test_the_comparison_rejects_a_wrong_posterior():
    draws = pb.poisson(3, priors="flat").fit("nuts", seed=1)["rate"].draws()
    assert_follows(draws, gamma(4, 1))
    with pytest.raises(AssertionError):
        assert_follows(draws, gamma(3.5, 1))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (lambda: airline("accidents", exposure="miles"), lambda: airline("accidents")),
        (lambda: pb.poisson(3), lambda: pb.poisson(3, priors="flat")),
        (lambda: pb.binomial(1, trials=20), lambda: pb.binomial(1, trials=20, priors="flat")),
    ],
    ids=["forgotten exposure", "flat for Jeffreys, Poisson", "flat for Jeffreys, binomial"],
)
def test_a_wrong_model_fails_the_audit(right, wrong, monkeypatch):
    truth = solve.exact_posterior(right().structure)
    monkeypatch.setattr(solve, "exact_posterior", lambda structure: truth)
    with pytest.raises(pb.FitError, match="contradict the exact posterior") as refusal:
        wrong().fit("nuts", seed=1)
    audit = refusal.value.fit.audit
    assert (audit.passed, audit.attempts) == (False, 3)
    assert "contradict" in repr(refusal.value.fit.summary())


@pytest.mark.parametrize("successes", [0, 10])
def test_where_nuts_cannot_do_it_there_is_an_error(successes):
    model = pb.binomial(successes, trials=10, priors={"p": "beta(0.01, 0.01)"})
    with pytest.raises(pb.FitError, match=r'powers of ten.*method="exact"'):
        model.fit("nuts", seed=1, draws=250)
    assert model.fit()["p"].mean() == pytest.approx((successes + 0.01) / 10.02)


def test_moments_that_do_not_exist_are_not_simulated():
    model = pb.normal([1.0, 2.0, 4.0], priors="jeffreys")
    for method in ("exact", "nuts"):
        fit = model.fit(method, seed=1)
        assert np.isfinite(fit.summary()["mean"]).all()
        assert np.isinf(fit.summary()["sd"]).all()
        assert np.isinf(fit.predict().sd())
