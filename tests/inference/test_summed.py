"""NUTS on the parameters alone, where groups are many. One compiled model serves them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special

import plainbayes as pb
from plainbayes.errors import LimitError
from plainbayes.inference import deferred, posterior
from plainbayes.inference.integrated import coordinates, route
from plainbayes.inference.integrated.effects import Effects

SD, EFFECT = "sd(Intercept|g)", "Intercept|g"
GROUPS = 2600


def model_of(count, trials, intercept, sd):
    rng = np.random.default_rng(5)
    n = rng.integers(*trials, count, endpoint=True)
    events = rng.binomial(n, special.expit(rng.normal(intercept, sd, count)))
    return pb.binomial(
        "y ~ (1 | g)", pd.DataFrame({"y": events, "n": n, "g": range(count)}), trials="n"
    )


def assert_same_posterior(fit, reference):
    found, truth = fit.summary(), reference.summary()
    for column, limit in {"mean": 0.1, "lower": 0.15, "upper": 0.15}.items():
        assert (abs(found[column] - truth[column]) / truth["sd"]).max() < limit


def is_summed(fit):
    return fit.posterior.chains.deferred == (EFFECT,)


@pytest.fixture(scope="module")
def fit():
    return model_of(GROUPS, (5, 40), -1.5, 0.5).fit(seed=1)


def test_it_is_audited_against_the_exact_answer(fit):
    assert is_summed(fit) and fit.method == "nuts"
    assert fit.audit.comparisons == ("exact answer", "density of the rows")
    assert (fit.audit.attempts, fit.audit.table["variable"].tolist()) == (1, ["Intercept", SD])


def test_a_summary_of_the_effects_is_that_of_their_draws(fit):
    rows, drawn = fit.summary([0.5, 0.95]).query("width == 0.95")[2:202], fit[EFFECT][:200].draws()
    assert rows["variable"].tolist() == fit[EFFECT].names[:200]
    sd = drawn.std(axis=0)
    assert (abs(rows["mean"] - drawn.mean(axis=0)) < 5 * rows["mcse"]).all()
    assert (abs(rows["upper"] - np.quantile(drawn, 0.975, axis=0)) < 5 * 2.7 * sd / 4000**0.5).all()
    assert rows["mcse"].to_numpy() == pytest.approx(sd / rows["ess_bulk"] ** 0.5, rel=0.15)
    assert rows["r_hat"].between(0.99, 1.01).all() and rows["ess_tail"].between(1000, 4000).all()


def test_draws_are_joint_and_do_not_depend_on_what_else_is_asked(fit):
    one = fit[EFFECT]["17"]
    assert one.draws() == pytest.approx(fit[EFFECT][10:20].draws()[:, 7], abs=1e-12)
    rate = fit.predict({"g": [17]}, "rate")
    assert rate.draws() == pytest.approx(special.expit((fit["Intercept"] + one).draws()))
    assert not np.array_equal(one.draws(), fit.model.fit(seed=2)[EFFECT]["17"].draws())


def test_questions_need_no_array_of_all_the_draws(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(posterior, "MOST_VALUES", fit.size * GROUPS // 4)
    again = fit.model.fit(seed=1)
    with pytest.raises(LimitError):
        np.asarray(again.values()[EFFECT])
    assert again.predict({"g": ["3", "new"]}, trials=10).mean().between(0.5, 4).all()
    assert again.average().mean() == pytest.approx(0.194, abs=0.01)
    assert len(again.outliers()) == GROUPS
    assert len(again.check()) and again.idata.posterior[EFFECT].shape == (4, 1000, GROUPS)
    assert len(pickle.dumps(again)) < 1e6 and again.save(tmp_path / "fit.nc").stat().st_size < 1e6
    for other in (again, pickle.loads(pickle.dumps(fit)), pb.load(tmp_path / "fit.nc")):
        assert is_summed(other) and other.summary().equals(fit.summary())
        assert np.array_equal(other[EFFECT]["17"].draws(), fit[EFFECT]["17"].draws())


def test_questions_about_every_group_are_answered(monkeypatch):
    monkeypatch.setattr(route, "FEWEST_GROUPS", 100)
    monkeypatch.setattr(deferred, "MOST_KEPT", 0)
    fit = model_of(150, (100, 300), -1.5, 0.5).fit(seed=1, draws=250)
    drawn = fit.idata.posterior[EFFECT].to_numpy().reshape(fit.size, -1)
    assert is_summed(fit) and drawn == pytest.approx(fit[EFFECT].draws())
    best = fit.league().iloc[0]
    assert best["p_top"] == pytest.approx((drawn.argmax(axis=1) == int(best["group"])).mean())
    assert (
        fit.average(by="g").mean().corr(pd.Series(drawn.mean(axis=0), fit.average(by="g").names))
        > 0.98
    )


@pytest.mark.parametrize(
    ("trials", "intercept", "sd"),
    [
        pytest.param((1, 2), -1, 3, id="tiny groups"),
        pytest.param((3, 5), 0, 5, id="near separation"),
        pytest.param((20, 30), -6, 1, id="rare events", marks=pytest.mark.costly),
        pytest.param((3, 9), 0, 0, id="no spread", marks=pytest.mark.costly),
    ],
)
def test_hard_tables_get_the_exact_answer(trials, intercept, sd):
    model = model_of(2000, trials, intercept, sd)
    fit = model.fit(seed=1, draws=4000)  # so that the limits are at least four Monte Carlo errors
    assert is_summed(fit)
    assert_same_posterior(fit, model.fit("exact"))


def too_few_nodes(monkeypatch):
    monkeypatch.setattr(coordinates, "NODES", (1, 3))


def a_wrong_sum(monkeypatch):
    """It agrees with itself at any number of nodes, so only SciPy's density can show it."""
    right = coordinates.Summed._nodes

    def wrong(self):
        inputs = right(self)
        return inputs | {"log_weights": inputs["log_weights"] - 0.01 * inputs["nodes"] ** 2}

    monkeypatch.setattr(coordinates.Summed, "_nodes", wrong)


def no_way_to_draw_effects(monkeypatch):
    monkeypatch.setattr(Effects, "expansion", None)
    monkeypatch.setattr(route, "MOST_UNEXPANDED", 0)


@pytest.mark.parametrize("fault", [None, too_few_nodes, a_wrong_sum, no_way_to_draw_effects])
def test_a_fault_makes_it_give_way_to_sampling_the_effects(fault, monkeypatch):
    monkeypatch.setattr(route, "FEWEST_GROUPS", 50)
    model = model_of(60, (10, 30), -1.5, 1)
    if fault:
        fault(monkeypatch)
    fit = model.fit(seed=1)
    assert is_summed(fit) == (fault is None) and fit.audit.passed and fit.audit.compared


def test_separated_groups_are_beyond_the_nodes():
    structure = model_of(2000, (3, 5), 0, 15).structure
    assert route.summed_posterior(structure, 4000, lambda _, whiten: whiten()) is None
