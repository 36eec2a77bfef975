import numpy as np
import pandas as pd
import pytest
from scipy import special

import plainbayes as pb

DATA = pd.DataFrame({"y": [10, 20], "n": [40, 50], "area": ["A", "B"]})


def test_a_rate_ratio_under_flat_priors_is_beta_prime():
    table = pb.poisson("y ~ area", DATA, priors="flat").fit().effects([0.5, 0.95])
    share = special.betaincinv(20, 10, [0.5, 0.025, 0.975])
    row = table.iloc[1]
    assert row[["variable", "measure", "width"]].tolist() == ["area[B]", "rate ratio", 0.95]
    assert row[["estimate", "lower", "upper"]].tolist() == pytest.approx(
        share / (1 - share), rel=1e-5
    )
    assert row["percent_lower"] == pytest.approx(100 * (row["lower"] - 1))
    assert row["p_positive"] == pytest.approx(special.betainc(10, 20, 0.5), abs=1e-6)
    assert "area = A" in repr(table)


def test_the_measure_follows_the_link(airline):
    assert pb.binomial("y ~ area", DATA, trials="n").fit().effects()["measure"][0] == "odds ratio"
    row = pb.normal("deaths ~ year", airline, priors="flat").fit().effects().iloc[0]
    assert row["measure"] == "difference" and np.isnan(row["percent_change"])
    assert row["estimate"] == pytest.approx(np.polyfit(airline["year"], airline["deaths"], 1)[0])


@pytest.mark.parametrize("formula", ["y", "y ~ 0 + area"])
def test_levels_are_not_passed_off_as_ratios(formula):
    with pytest.raises(pb.PlainbayesError, match="intercept and predictors"):
        pb.poisson(formula, DATA).fit().effects()


def test_a_curve_is_given_by_its_heights_and_not_by_its_basis():
    x = np.arange(1.0, 101)
    table = {"x": x, "y": (x - 50) ** 2 / 100 + np.sin(x) / 100}
    found = pb.normal("y ~ bs(x, df=4)", table).fit().effects().set_index("variable")["estimate"]
    expected = {"x=30 vs 10": -12, "x=50 vs 10": -16, "x=70 vs 10": -12, "x=90 vs 10": 0}
    assert found.to_dict() == pytest.approx(expected, abs=0.01)


def test_a_main_effect_says_where_it_applies():
    rng = np.random.default_rng(0)
    table = {"age": np.arange(30.0, 70), "arm": ["A", "B"] * 20, "y": rng.normal(size=40)}
    printed = " ".join(repr(pb.normal("y ~ arm * age", table).fit().effects()).split())
    assert "arm alone applies only where age is 0" in printed
    assert "age alone applies only where arm is A" in printed


DOSES = pd.DataFrame({"dose": np.repeat([1, 2, 3], 20), "sex": ["f", "m"] * 30})
DOSES["y"] = DOSES["dose"] ** 2 + np.tile([-1.0, -1, 1, 1], 15)


def test_a_polynomial_is_compared_once_at_each_value():
    table = pb.normal("y ~ poly(dose, 2) + sex", DOSES, priors="flat").fit().effects()
    assert table["variable"].tolist() == ["sex[m]", "dose=2 vs 1", "dose=3 vs 1"]
    assert table["estimate"].tolist() == pytest.approx([0, 3, 8], abs=1e-6)


def test_a_polynomial_in_another_formula_is_named_for_its_argument():
    model = pb.normal("y ~ poly(dose, 2)", DOSES, formulas={"sigma": "poly(dose, 2)"})
    names = model.sample_prior(seed=1).effects()["variable"].tolist()
    assert names == ["dose=2 vs 1", "dose=3 vs 1", "sigma~dose=2 vs 1", "sigma~dose=3 vs 1"]
