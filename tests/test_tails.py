"""Rare events, long tails, and moments that do or do not exist."""

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb

TABLE = pd.DataFrame({"y": [2, 5, 3, 8, 6, 11, 9, 14], "x": range(1, 9), "g": list("aabbccdd")})


def test_rare_proportions_pool_as_rates_do():
    counts, options = [100, 104, 97, 88, 110], {"by": list("abcde"), "pool": True}
    shares = pb.binomial(counts, trials=10**6, **options).fit()["population_mean"]
    rates = pb.poisson(counts, exposure=10**6, **options).fit()["population_mean"]
    assert shares.quantile([0.025, 0.975]) == pytest.approx(rates.quantile([0.025, 0.975]), rel=0.2)


def test_a_known_standard_error_is_not_counted_twice():
    assert pb.normal([3.0], se=[1.0]).fit()["mu"].sd() == pytest.approx(1, abs=0.01)


def test_a_row_without_exposure_does_not_constrain_a_straight_line():
    rows = pd.DataFrame({"y": [12, 13, 26, 29, 0], "x": [0, 1, 2, 3, -10], "t": [1, 1, 1, 1, 0]})
    slopes = [
        pb.poisson("y ~ x", one, exposure="t", link="identity").fit("exact")["x"]
        for one in (rows, rows[:4])
    ]
    assert slopes[0].mean() == pytest.approx(slopes[1].mean())


def test_an_extrapolated_mean_exists_only_if_the_counts_hold_it():
    def expected(first):
        table = {"y": [first, 3], "x": [0, 1]}
        return pb.poisson("y ~ x", table, priors="flat").fit().predict({"x": [2]}, "expected")

    # It is λ₁² / λ₀ with λ₀ ~ Gamma(first), which has moments below that order.
    assert [np.isfinite(expected(first).mean()) for first in (1, 2, 3)] == [False, True, True]
    assert [np.isfinite(expected(first).sd()) for first in (2, 3)] == [False, True]


def test_a_flat_intercept_has_the_tail_of_its_groups_spread():
    term = pb.normal("y ~ (1 | g)", TABLE, priors="flat").structure.variables[0]
    pooled = pb.normal("y", TABLE, by="g", pool=True, priors="flat").structure.variables[0]
    assert term.moments == pooled.moments == 2


def test_a_prior_keeps_the_moments_of_its_own_parents():
    table = pb.negative_binomial("y ~ x", TABLE).sample_prior(seed=1).summary()
    assert np.isfinite(table["mean"]).tolist() == [True, True, False]


def test_a_gammas_rate_holds_its_shape():
    priors = {"population_rate": "gamma(1, 1)"}
    assert np.isfinite(pb.poisson("y", TABLE, by="g", pool=True, priors=priors).fit()["shape"].sd())


def test_no_spread_left_is_refused_before_sampling():
    with pytest.raises(pb.PriorError, match="sigma is improper"):
        pb.normal("y ~ (1 | g)", TABLE.assign(y=[1, 1, 4, 4, 2, 2, 9, 9]))
    with pytest.raises(pb.PriorError, match="sigma is improper"):
        pb.student_t("y ~ x", TABLE.assign(y=[0, 0, 4, 0, 0, 0, 0, 9]))


def test_the_default_grid_resolves_the_posterior_or_says_that_it_cannot():
    assert pb.poisson(0).fit("grid")["rate"].mean() == pytest.approx(0.5, rel=0.05)
    rare = pb.binomial(30, trials=100_000)
    assert rare.fit("grid")["p"].mean() == pytest.approx(30.5 / 100_001, rel=1e-3)
    assert "too coarse" in repr(rare.fit("grid", points=100).summary())
    with pytest.raises(pb.InputError, match="long tail of shape"):
        pb.negative_binomial("y", TABLE).fit("grid")


def test_a_maximum_at_an_edge_is_not_misreported():
    model = pb.poisson("y ~ x", {"y": [0, 0, 1, 5, 9], "x": range(5)}, link="identity")
    with pytest.raises(pb.FitError, match="at an edge"):
        model.maximum_likelihood()


@pytest.mark.parametrize("name", ["variance", "population_rate", "rows", "rate"])
def test_a_predictor_may_share_a_name_with_another_models_parameter(name):
    renamed = pb.poisson(f"y ~ {name}", TABLE.rename(columns={"x": name})).fit()
    assert renamed[name].mean() == pytest.approx(pb.poisson("y ~ x", TABLE).fit()["x"].mean())


def test_simulation_refuses_a_spread_of_zero():
    with pytest.raises(pb.InputError, match="sigma must be"):
        pb.normal("y", TABLE).simulate({"mu": 0, "sigma": 0})


def test_a_fixed_sigma_far_below_the_datas_spread_is_still_exact():
    priors = {"mu": "student_t(3, 0, 1e6)", "sigma": "constant(0.1)"}
    assert pb.normal([-3e6, 0, 3e6, 0], priors=priors).fit("exact")["mu"].sd() == pytest.approx(
        0.05, rel=1e-5
    )
