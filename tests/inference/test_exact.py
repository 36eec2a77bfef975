"""Any prior, still exact: quadrature and grids against sums worked out here."""

import numpy as np
import pytest
from monte_carlo import assert_mean
from scipy import stats

import plainbayes as pb

PRIORS = {
    "normal(0.5, 0.1)": stats.norm(0.5, 0.1),
    "student_t(3, 0.2, 0.3)": stats.t(3, 0.2, 0.3),
    "cauchy(0, 1)": stats.cauchy(),
    "uniform(0.2, 0.6)": stats.uniform(0.2, 0.4),
    "beta(2, 5)": stats.beta(2, 5),
    "gamma(2, 3)": stats.gamma(2, scale=1 / 3),
    "inv_gamma(3, 2)": stats.invgamma(3, scale=2),
    "exponential(2)": stats.expon(scale=0.5),
    "lognormal(-1, 0.5)": stats.lognorm(0.5, scale=np.exp(-1)),
}
Y = np.array([0.1, 0.9, 0.4, 0.7, 0.3, 0.8])
MODELS = {
    "p": (
        lambda priors: pb.binomial(6, trials=9, priors=priors),
        lambda p: stats.binom.pmf(6, 9, np.minimum(p, 1)),
    ),
    "rate": (
        lambda priors: pb.poisson(4, exposure=9, priors=priors),
        lambda rate: stats.poisson.pmf(4, 9 * rate),
    ),
    "sigma": (
        lambda priors: pb.normal(Y, priors={"mu": "constant(0.5)", **priors}),
        lambda sigma: stats.norm.pdf(Y[:, None], 0.5, sigma).prod(axis=0),
    ),
}


@pytest.mark.parametrize("text", PRIORS)
@pytest.mark.parametrize("name", MODELS)
def test_any_prior_on_any_parameter(name, text):
    make, likelihood = MODELS[name]
    edges = np.linspace(0, 10, 200_001)
    points = (edges[1:] + edges[:-1]) / 2
    cumulative = np.cumsum(PRIORS[text].pdf(points) * likelihood(points))
    found, levels = make({name: text}).fit("exact")[name], [0.01, 0.5, 0.99]
    expected = np.interp(levels, cumulative / cumulative[-1], edges[1:])
    assert found.quantile(levels) == pytest.approx(expected, abs=1e-4 * found.sd() + 1e-5)


def test_a_narrow_prior_far_from_the_data_makes_two_peaks():
    fit = pb.normal([0.0], priors={"mu": "cauchy(9, 0.001)", "sigma": "constant(2)"}).fit()
    points = np.unique(
        [*np.linspace(-12, 20, 200_001), *(9 + 0.001 * np.sinh(np.linspace(-9, 9, 50_001)))]
    )
    density = stats.cauchy.pdf(points, 9, 0.001) * stats.norm.pdf(0, points, 2)
    near_prior = np.trapezoid(density * (points > 8), points) / np.trapezoid(density, points)
    assert 0.2 < near_prior < 0.8
    assert fit["mu"].prob(above=8) == pytest.approx(near_prior, abs=1e-4)
    assert len(fit["mu"].mode_hdi(0.9)) == 2


def test_auto_falls_back_to_nuts_and_exact_says_why(airline):
    model = pb.poisson("accidents ~ year + deaths + death_rate", airline)
    with pytest.raises(pb.NoExactAnswerError, match="4 free parameters"):
        model.fit("exact")
    fit = model.fit(seed=1)
    assert (fit.method, fit.audit.compared) == ("nuts", False)


@pytest.mark.parametrize("successes", [0, 3])
def test_a_grid_copes_with_jeffreys_poles(successes):
    model = pb.binomial(successes, trials=10)
    grid = model.fit("grid", points=4001)
    assert grid.grid["posterior"].sum() == pytest.approx(1)
    assert grid["p"].mean() == pytest.approx(model.fit()["p"].mean(), rel=3e-3)


def test_a_grid_finds_its_own_range_or_takes_the_users(gaussian):
    model = pb.normal("y", gaussian)
    grid, exact = model.fit("grid", points=80), model.fit()
    assert len(grid.grid) == 6400
    assert grid.summary()["mean"].to_numpy() == pytest.approx(
        exact.summary()["mean"].to_numpy(), abs=2e-3
    )
    assert grid.predict().quantile(0.975) == pytest.approx(
        exact.predict().quantile(0.975), abs=0.01
    )
    given = pb.poisson(3).fit("grid", points=11, limits={"rate": (0, 10)})
    assert given.grid["rate"].tolist() == list(range(11))


def test_a_pooled_group_has_one_smooth_peak_when_groups_do_not_differ():
    fit = pb.binomial([50, 51, 49, 50], trials=200, by=list("abcd"), pool=True).fit(seed=1)
    group = fit["p[a]"]
    densest = group.mode_hdi(0.5)
    assert len(densest) == 1
    assert densest["estimate"][0] == pytest.approx(group.quantile(0.5), abs=0.2 * group.sd())
    drawn = group.draws(40_000)
    assert_mean((drawn - group.mean()) ** 2, group.sd() ** 2)
