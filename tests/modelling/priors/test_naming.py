"""One prior for several coefficients, and a prior for each group."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"area": list("ABC") * 10, "x": RNG.normal(size=30), "z": RNG.normal(size=30)}
).assign(y=RNG.gamma(5, size=30))
ONE, TWO, THREE = "normal(0, 1)", "normal(0, 2)", "normal(0, 3)"


def given(model):
    table = model.priors.table()
    return dict(table[table["source"] == "given"][["parameter", "prior"]].to_numpy())


def test_the_more_particular_name_wins_and_the_priors_pass_back():
    formula, formulas = "y ~ x * area + poly(z, 2)", {"sigma": "area + x"}
    priors = {"area[C]": THREE, "slopes": ONE, "area": TWO, "poly(z, 2)": THREE, "x:area": TWO}
    priors |= {"x (centred)": THREE, "sigma~area": THREE}
    model = pb.normal(formula, TABLE, formulas=formulas, priors=priors)
    assert given(model) == {
        **dict.fromkeys(["area[B]", "x:area[B]", "x:area[C]"], TWO),
        **dict.fromkeys(["area[C]", "poly(z, 2)[1]", "poly(z, 2)[2]", "x (centred)"], THREE),
        **dict.fromkeys(["sigma~area[B]", "sigma~area[C]"], THREE),
    }
    again = pb.normal(formula, TABLE, formulas=formulas, priors=model.priors)
    assert dict(again.priors) == dict(model.priors)
    spread = pb.normal("y ~ x", TABLE, formulas={"sigma": "z"}, priors={"sigma~slopes": ONE})
    assert given(spread) == {"sigma~z": ONE}


def test_slopes_give_ridge_regression():
    priors = {"slopes": "normal(0, 0.5)", "Intercept": "flat", "sigma": "constant(2)"}
    fit = pb.normal("y ~ x * z", TABLE, priors=priors).fit()
    columns = np.column_stack([np.ones(30), TABLE.x, TABLE.z, TABLE.x * TABLE.z])
    ridge = np.linalg.solve(columns.T @ columns + np.diag([0, 16, 16, 16]), columns.T @ TABLE.y)
    assert [fit[name].mean() for name in ("Intercept", "x", "z", "x:z")] == pytest.approx(ridge)


def test_levels_in_the_intercepts_place_are_not_slopes():
    assert given(pb.normal("y ~ 0 + area + x", TABLE, priors={"slopes": ONE})) == {"x": ONE}


def test_a_name_of_the_model_wins_over_a_set():
    numeric, factor = (TABLE.rename(columns={name: "slopes"}) for name in ("z", "area"))
    assert [*given(pb.normal("y ~ slopes + x", numeric, priors={"slopes": ONE}))] == ["slopes"]
    model = pb.normal("y ~ slopes + x", factor, priors={"slopes": ONE})
    assert [*given(model)] == ["slopes[B]", "slopes[C]"]
    shapes = TABLE.rename(columns={"area": "shape"})
    assert [*given(pb.gamma("y ~ shape", shapes, priors={"shape": "gamma(2, 1)"}))] == ["shape"]
    with pytest.raises(pb.PriorError, match="no parameter 'slopes'"):
        pb.normal("y", TABLE, priors={"slopes": ONE})


@pytest.mark.parametrize(
    ("text", "shape", "rate"), [("gamma(4, 2)", 4, 2), ("exponential(3)", 1, 3), ("flat", 1, 0)]
)
def test_one_groups_rate_beside_the_improper_default(text, shape, rate):
    model = pb.poisson([3, 5], exposure=[10, 20], by=["A", "B"], priors={"rate[B]": text})
    truth = stats.gamma([3.5, 5 + shape], scale=[1 / 10, 1 / (20 + rate)])
    assert model.fit()["rate"].quantile(0.9).to_numpy() == pytest.approx(truth.ppf(0.9))
    again = pb.poisson([3, 5], exposure=[10, 20], by=["A", "B"], priors=model.priors)
    assert dict(again.priors) == dict(model.priors)


def test_each_group_needs_only_its_own_posterior_to_be_proper():
    options = {"exposure": [10, 0], "by": ["A", "B"]}
    fit = pb.poisson([3, 0], **options, priors={"rate[B]": "gamma(4, 2)"}).fit()
    assert fit["rate"].mean().to_numpy() == pytest.approx([0.35, 2])
    with pytest.raises(pb.PriorError, match="improper"):
        pb.poisson([3, 0], **options, priors={"rate[A]": "gamma(4, 2)"})


def test_a_uniform_is_a_beta_and_other_kinds_are_refused():
    options = {"trials": [10, 10], "by": ["A", "B"]}
    fit = pb.binomial([3, 5], **options, priors={"p[A]": "uniform(0, 1)"}).fit()
    assert fit["p"].mean().to_numpy() == pytest.approx([4 / 12, 5.5 / 11])
    with pytest.raises(pb.PriorError, match=r"p\[A\] has the default.*p\[B\] has uniform"):
        pb.binomial([3, 5], **options, priors={"p[B]": "uniform(0, 0.5)"})


@pytest.mark.parametrize(("text", "verdict"), [("gamma(200, 1)", "fail"), ("gamma(2, 4)", "pass")])
def test_one_groups_prior_is_checked_for_conflict(text, verdict, tmp_path):
    model = pb.poisson([3, 5], exposure=[10, 10], by=["A", "B"], priors={"rate[B]": text})
    loaded = pb.load(model.fit(seed=1).save(tmp_path / "fit.nc"))
    row = loaded.check().set_index("check").loc["prior conflict"]
    assert row["verdict"] == verdict
    assert ("rate[B]" in row["detail"]) == (verdict == "fail")
