import numpy as np
import pandas as pd
import pytest

import plainbayes as pb

A, B = {"group": "A"}, {"group": "B"}


@pytest.fixture(scope="module")
def rates():
    return pb.poisson([10, 20], exposure=[1, 1], by=["A", "B"], priors="flat").fit(seed=1)


@pytest.mark.parametrize("scale", ["difference", "ratio", "lift"])
def test_two_exact_groups_give_what_decide_gives(rates, scale):
    found = rates.contrast(B, A, scale=scale, kind="rate").quantile([0.5, 0.025, 0.975])
    row = rates.decide().loc[1, [scale, f"{scale}_lower", f"{scale}_upper"]]
    assert found == pytest.approx(row.to_numpy(float), rel=1e-12)


def test_expected_counts_use_each_sides_exposure(rates):
    new, baseline = {**B, "exposure": [1, 3]}, {**A, "exposure": 2}
    assert rates.contrast(new, baseline).mean().tolist() == pytest.approx([21 - 22, 63 - 22])
    assert rates.contrast(new, baseline, scale="ratio").mean().tolist() == pytest.approx(
        [1.05, 3.15]
    )


def test_draws_are_aligned_with_the_fits(rates):
    found = rates.contrast(B, A, kind="rate").draws()
    assert found == pytest.approx(rates["rate[B]"].draws() - rates["rate[A]"].draws())


def test_outcomes_share_the_parameters_but_not_the_noise(rates):
    row = {**A, "exposure": 1}
    assert rates.contrast(row, row).sd() == 0
    assert rates.contrast(row, row, kind="outcome").sd() == pytest.approx(
        22**0.5, rel=5 / 7000**0.5
    )


def test_a_regression_contrast_is_its_coefficient_whatever_the_seed(airline):
    model = pb.poisson("accidents ~ year", airline, exposure="miles")
    years = {"year": [1980, 1986]}, {"year": [1979, 1985]}
    first, second = (model.fit(seed=seed) for seed in (1, 2))
    found = first.contrast(*years, scale="ratio", kind="rate").quantile(0.9).tolist()
    assert found == second.contrast(*years, scale="ratio", kind="rate").quantile(0.9).tolist()
    assert found == pytest.approx([first["year"].exp().quantile(0.9)] * 2, rel=3e-4)


def test_new_groups_are_shared_between_the_sides():
    fit = pb.poisson([3, 9, 20, 14], by=list("abcd"), pool=True).fit(seed=1)
    found = fit.contrast({"group": ["Z", "Y"]}, {"group": "Z"}, scale="ratio", kind="rate")
    assert found.sd().tolist() == [0, np.inf]


def test_moments_that_do_not_exist_are_not_simulated():
    data = pd.DataFrame({"y": [1, 20, 40], "area": list("ABC")})
    fit = pb.poisson("y ~ area", data, priors="flat").fit(seed=1)
    found = fit.contrast({"area": ["C", "C"]}, {"area": ["A", "B"]}, scale="ratio")
    assert found.mean().tolist() == pytest.approx([np.inf, 40 / 19], rel=0.01)
    line = pb.normal("deaths ~ year", pb.example("airline")).fit(seed=1)
    assert np.isnan(line.contrast({"year": 1981}, {"year": 1980}, scale="ratio").mean())


def test_the_odds_ratio():
    fit = pb.binomial([5, 4], trials=[7, 7], by=["A", "B"], priors="flat").fit()
    assert fit.contrast(B, A, scale="odds_ratio").mean() == pytest.approx(5 / 3 * 3 / 5)


def test_refusals(rates):
    with pytest.raises(pb.PlainbayesError, match="one for each new row"):
        rates.contrast(B, {"group": ["A", "B"]}, kind="rate")
    with pytest.raises(pb.PlainbayesError, match="proportions"):
        rates.contrast(B, A, scale="odds_ratio")
    with pytest.raises(pb.PlainbayesError, match="0 or less"):
        rates.contrast({**B, "exposure": 1}, {**A, "exposure": 0.1}, scale="lift", kind="outcome")
    with pytest.raises(pb.PlainbayesError, match="0 or less"):
        pb.normal([0.5, 9], se=[1, 1], by=["A", "B"]).fit().contrast(B, A, scale="ratio")
