import numpy as np
import pytest
from scipy import special, stats

import plainbayes as pb
from plainbayes.errors import InputError, UnknownNameError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BIOASSAY = {"dose": [-0.86, -0.30, -0.05, 0.73], "deaths": [0, 1, 3, 5]}
CARDS = pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"}).fit(seed=1)
RATES = pb.poisson([10, 20, 1], exposure=1, by=["A", "B", "C"], priors="flat").fit(seed=1)
LEVELS = np.array([0.025, 0.5, 0.975])


def agrees(quantity, cdf):
    """Its quantiles are the true ones to within 4.5 Monte Carlo errors."""
    error = np.sqrt(LEVELS * (1 - LEVELS) / quantity.distribution.n)
    return (np.abs(cdf(quantity.quantile(LEVELS)) - LEVELS) < 4.5 * error).all()


def test_the_ld50_of_the_bioassay():
    fit = pb.binomial("deaths ~ dose", BIOASSAY, trials=5, priors="flat").fit(seed=1)
    ld50 = -fit["Intercept"] / fit["dose"]
    assert ld50.names == ["-Intercept / dose"]
    assert ld50.quantile(LEVELS) == pytest.approx([-0.276, -0.112, 0.104], abs=0.004)
    assert np.isnan(ld50.mean())
    assert ld50.sd() == np.inf
    assert "no mean" in repr(ld50)
    assert ld50.draws() == pytest.approx(-fit["Intercept"].draws() / fit["dose"].draws())
    assert ld50.named("LD50").summary()["variable"].tolist() == ["LD50"]


def test_a_ratio_has_only_the_moments_that_exist():
    ratio = RATES["rate[B]"] / RATES["rate[A]"]
    assert agrees(ratio, stats.betaprime(21, 11).cdf)
    assert ratio.mean() == pytest.approx(2.1, abs=4.5 * 0.85 / 500)
    heavy = RATES["rate[B]"] / RATES["rate[C]"]  # one over a Gamma(2) has a mean and no sd
    assert np.isfinite(heavy.mean())
    assert heavy.sd() == (heavy + RATES["rate[A]"]).sd() == np.exp(ratio).mean() == np.inf
    assert (1 / RATES["rate"]).mean().tolist() == pytest.approx([1 / 10, 1 / 20, 1])
    assert np.isinf((1 / RATES["rate"]).sd()).tolist() == [False, False, True]


def test_monotone_functions_stay_exact():
    p, beta = CARDS["p"], stats.beta(10, 7)
    for function in (np.log, np.sqrt, special.logit, lambda x: 1 / x, lambda x: 2**x, np.log10):
        found = function(p)
        assert found.quantile(LEVELS) == pytest.approx(np.sort(function(beta.ppf(LEVELS))))
        assert found.mean() == pytest.approx(beta.expect(function))
        lower, upper = found.mode_hdi(0.9)[["lower", "upper"]].iloc[0]
        assert found.density(lower) == pytest.approx(found.density(upper), rel=1e-4)
        assert found.prob(above=lower, below=upper) == pytest.approx(0.9)
    assert np.log(1 / p).quantile(0.5) == pytest.approx(-np.log(beta.median()))


def test_an_effect_size_and_a_region_of_no_importance():
    y = np.random.default_rng(0).normal(0.3, 1, 12)
    fit = pb.normal(y, priors="jeffreys").fit(seed=1)
    size, t = fit["mu"] / fit["sigma"], y.mean() / y.std(ddof=1) * np.sqrt(12)
    assert agrees(size, lambda d: stats.nct.sf(t, 11, d * np.sqrt(12)))
    inside = fit["mu"].prob(above=-0.1, below=0.1)
    assert abs(fit["mu"]).prob(below=0.1) == pytest.approx(inside, abs=4.5 * 0.5 / 512)
    with pytest.raises(InputError, match=r"log\(mu\) is undefined in"):
        np.log(fit["mu"])


def test_forecasts_contrasts_and_averages_combine():
    table = {"arm": list("AABB"), "x": [0, 1, 0, 1], "y": [20, 30, 40, 55]}
    fit = pb.binomial("y ~ arm", table, trials=100).fit(seed=1)
    averages, effect = fit.average(at={"arm": ["A", "B"]}), fit.average_effect("arm")
    assert (averages["B"] - averages["A"] - effect).sd() < 1e-12
    assert (fit.predict({"arm": "A"}, "rate") - special.expit(fit["Intercept"])).sd() < 1e-12
    assert (1 / effect).quantile(0.5) == pytest.approx(1 / effect.quantile(0.5))
    assert np.isnan((1 / effect).mean())
    lift = fit.contrast({"arm": "B"}, {"arm": "A"}, scale="lift", kind="rate")
    assert abs(lift).names == ["abs(lift in p)"]
    with pytest.raises(UnknownNameError):
        averages["C"]


def test_a_group_and_the_average_that_it_is_in_are_joint():
    fit = pb.poisson([900, 100], exposure=[9, 1], by=["A", "B"]).fit(seed=1)
    expected = 0.1 * np.sqrt(900.5 / 81 + 100.5)
    assert (fit["rate[A]"] - fit.average()).sd() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("pool", [False, True])
def test_draws_are_joint_among_very_many_groups(monkeypatch, pool):
    monkeypatch.setattr("plainbayes.inference.posterior.CHUNK_ELEMENTS", 100)
    monkeypatch.setattr("plainbayes.quantity.origin.BUDGET", 1000)
    counts, labels = np.random.default_rng(0).poisson(np.arange(120) + 5), np.arange(120)
    fit = pb.poisson(counts, by=labels, pool=pool).fit(seed=1, draws=50)
    gaps = fit["rate"] - fit["rate[7]"]
    assert np.flatnonzero(gaps.sd() == 0).tolist() == [7]
    assert (fit.predict({"group": labels}, "rate") - fit["rate"]).sd().max() == 0
    assert (fit.predict({"group": [9, 7]}, "rate")[1] - fit["rate[7]"]).sd() == 0


def test_forecasts_share_a_new_group():
    fit = pb.poisson([3, 9, 20], exposure=2, by=list("abc"), pool=True).fit(seed=1)
    one, two, other = (
        fit.predict({"group": group}, "expected", exposure=size)
        for group, size in (("x", 1), ("x", 2), ("y", 1))
    )
    assert two.draws() == pytest.approx(2 * one.draws())
    assert np.mean(one.draws() == other.draws()) < 0.1


def test_names():
    a, b = RATES["rate[A]"], RATES["rate[B]"]
    assert ((1 - a) / (a + b) * 100).names == ["(1 - rate[A]) / (rate[A] + rate[B]) * 100"]
    assert np.maximum(RATES["rate"][:2], a).names[1] == "maximum(rate[B], rate[A])"
    assert (100 * a).names == ["rate[A]"]
    assert (1 - 100 * RATES["rate"])["rate[B]"].names == ["1 - 100 * rate[B]"]


def test_a_grid_stays_a_grid():
    p = pb.binomial(6, trials=9).fit("grid", points=11)["p"]
    assert (p**2).prob(at_most=0.25) == pytest.approx(p.prob(at_most=0.5))


def test_refusals():
    with pytest.raises(InputError, match=r"different fits.*one model"):
        CARDS["p"] - RATES["rate[A]"]
    with pytest.raises(InputError, match="3 and 2 variables"):
        RATES["rate"] - RATES["rate"][:2]
