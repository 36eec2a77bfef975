import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.answers.bayes_factor import _from_draws
from plainbayes.answers.derived import derive
from plainbayes.errors import DataError, InputError, PriorError, UnknownNameError
from plainbayes.maths.bounds import UNIT
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.quantity.quantity import Quantity

CARDS = pb.binomial(6, trials=9, priors={"p": "beta(1, 1)"}).fit(seed=1)
X = np.linspace(0, 10, 40)
LINE = pd.DataFrame({"x": X, "y": 1 + 0.5 * X + np.random.default_rng(0).normal(size=40)})


def test_r2_is_that_of_each_draw():
    fit = pb.normal("y ~ x", LINE).fit(seed=1)
    explained = fit["x"].draws() ** 2 * X.var()
    assert fit.r2().draws() == pytest.approx(explained / (explained + fit["sigma"].draws() ** 2))
    assert CARDS.r2().mean() == 0


def test_r2_does_not_depend_on_how_trials_are_added_up_or_on_units():
    rows = {"y": [1, 0, 0, 0, 1, 1, 1, 0], "g": list("AAAABBBB")}
    one = pb.binomial("y", rows, by="g").fit(seed=1).r2()
    other = pb.binomial([1, 3], trials=4, by=["A", "B"]).fit(seed=1).r2()
    assert one.draws() == pytest.approx(other.draws())
    fit = pb.poisson([10, 80], exposure=[1e3, 3e3], by=["A", "B"]).fit(seed=1)
    a, b = fit["rate"].draws().T
    between = 3 / 16 * (a - b) ** 2
    assert fit.r2().draws() == pytest.approx(between / (between + (a + b) / 4e3))


def test_bayes_factors():
    assert CARDS.bayes_factor("p", 0.5) == pytest.approx(1.640625)
    known = {"Intercept": "normal(0, 3)", "x": "normal(0, 0.5)", "sigma": "constant(5)"}
    null = 25 * np.eye(40) + 9
    ratio = [
        stats.multivariate_normal(cov=c).pdf(LINE.y) for c in (null, null + np.outer(X, X) / 4)
    ]
    found = pb.normal("y ~ x", LINE, priors=known).fit().bayes_factor("x", 0)
    assert found == pytest.approx(ratio[0] / ratio[1])
    arms = pb.binomial([6, 2], trials=9, by=["A", "B"], priors={"p[A]": "beta(1, 1)"}).fit()
    assert arms.bayes_factor("p[A]", 0.5) == pytest.approx(1.640625)
    with pytest.raises(PriorError, match="default"):
        arms.bayes_factor("p[B]", 0.5)


def test_bayes_factors_that_are_refused():
    with pytest.raises(PriorError, match="proper"):
        pb.poisson(3, priors="flat").fit().bayes_factor("rate", 1)
    with pytest.raises(InputError, match="inside the prior's range"):
        CARDS.bayes_factor("p", 50)
    with pytest.raises(InputError, match="is below"):
        pb.binomial(60, trials=90, priors={"p": "normal(0.5, 0.2)"}).fit().bayes_factor("p", 0.1)
    with pytest.raises(InputError, match="grid"):
        CARDS.model.fit("grid").bayes_factor("p", 0.5)


def test_a_density_from_draws():
    draws = Draws(stats.beta(7, 4).ppf((np.arange(4000)[:, None] + 0.5) / 4000), UNIT)
    for value in (0.35, 0.5, 0.85):
        found = _from_draws(Quantity(["p"], draws), draws, value)
        assert found == pytest.approx(stats.beta(7, 4).logpdf(value), abs=0.01)
    with pytest.raises(InputError, match="cannot give the density"):
        _from_draws(Quantity(["p"], draws), draws, 0.2)


def test_updating_with_plain_numbers_and_closed_forms_by_name():
    assert "p ~ Beta(10, 5)" in repr(CARDS.update(3, trials=4))
    assert "p ~ Beta(4.5, 3.5)" in repr(pb.binomial([1, 0, 1]).fit().update(2, trials=4))
    rates = pb.poisson(
        [3, 4], exposure=2, by=[1, 2], priors={"rate[2]": "gamma(2, 1)", "rate": "gamma(1, 1)"}
    ).fit()
    shown = repr(rates.update([1, 5], exposure=1, by=["2", "0"]))
    for part in ("rate[0] ~ Gamma(6, 2)", "rate[1] ~ Gamma(4, 3)", "rate[2] ~ Gamma(7, 4)"):
        assert part in shown


def test_an_update_is_the_old_posterior_times_the_new_likelihood(tmp_path):
    priors = {"Intercept (centred)": "normal(0, 0.3)", "sigma": "constant(1)"}
    scaled = {"Intercept": "normal(0, 0.3)", "sigma": "constant(1)"}
    old = pb.normal("y ~ scale(x)", LINE[:20], priors=scaled).fit(seed=1)
    new = pb.load(old.save(tmp_path / "old.nc")).update(LINE[20:])
    assert dict(new.model.priors) == dict(old.model.priors)
    plain = pb.normal("y ~ x", LINE[:20], priors=priors).fit(seed=1)
    centre, sd = plain.structure.stated["x"].prior.arguments
    design, precision = np.c_[np.ones(40), X - X[:20].mean()], np.diag([0.3**-2, sd**-2])
    mean = np.linalg.solve(
        design.T @ design + precision, design.T @ LINE.y + precision @ [0, centre]
    )
    again = pb.load(plain.update(LINE[20:30]).save(tmp_path / "new.nc")).update(LINE[30:])
    for fit in (new, again):
        assert fit.predict({"x": 0}).mean() == pytest.approx(mean[0] - mean[1] * X[:20].mean())


def test_updating_a_level_that_had_no_events():
    table = {"site": ["big", "small"], "y": [100, 0], "t": [100, 4]}
    fit = pb.poisson("y ~ site + offset(log(t))", table).fit(seed=1)
    new = fit.update({"site": "small", "y": 400, "t": 96})
    assert dict(new.model.priors) == dict(fit.model.priors)
    assert new.predict({"site": "small"}, "rate").mean() == pytest.approx(4, rel=0.02)
    with pytest.raises(DataError, match="new level 'other'"):
        fit.update({"site": "other", "y": 1, "t": 1})
    with pytest.raises(DataError, match="need their exposure"):
        fit.update({"site": "big", "y": 1})


@pytest.mark.parametrize("text", ["p +", "open('x')", "p.mean", "[p]", "log(p, 2)", "'p'", "2"])
def test_expressions_that_are_refused(text):
    with pytest.raises(InputError):
        derive(CARDS, text)


def test_an_unknown_name_in_an_expression():
    with pytest.raises(UnknownNameError, match="'q'"):
        derive(CARDS, "p / q")


def test_the_command(tmp_path, capsys):
    from plainbayes.cli.commands import commands

    def run(*words):
        commands.main(list(words), standalone_mode=False, obj=list(words))
        return capsys.readouterr().out

    saved = str(CARDS.save(tmp_path / "cards.nc"))
    asked = ["--bayes-factor", "p=0.5", "--derive", "odds=p/(1-p)", "--above", "2", "--r2"]
    found = json.loads(run("predict", saved, *asked, "--json"))
    assert found["bayes_factors"][0]["bayes_factor"] == pytest.approx(1.640625)
    assert [row["variable"] for row in found["derived"]] == ["odds", "r2"]
    chance = found["probabilities"][0]["probability"]
    assert chance == pytest.approx(stats.beta(7, 4).sf(2 / 3), abs=4.5 * 0.5 / 512)
    assert "Beta(10, 5)" in run("update", saved, "3 of 4", "--no-check")


def test_a_computed_outcome_is_updated_as_its_column_would_be():
    died = pb.binomial('I(status == "died")', {"status": ["died", "well", "well"]}).fit()
    later = died.update({"status": ["well", "well"]})
    assert later["p"].mean() == pytest.approx(1.5 / 6)
    amounts = [1.0, 3, 9, 4, 20, 7]
    first, whole = (
        pb.normal("log(y)", {"y": y}, priors="jeffreys") for y in (amounts[:3], amounts)
    )
    found = first.fit().update({"y": amounts[3:]})["mu"].quantile(0.9)
    assert found == pytest.approx(whole.fit()["mu"].quantile(0.9))
    with pytest.raises(pb.InputError, match="depends on every row"):
        pb.normal("scale(y)", {"y": amounts}).fit().update({"y": [1, 2]})
