"""ArviZ's functions on a fit's DataTree."""

import pickle

import arviz as az
import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import plainbayes as pb
from plainbayes.output import idata

TABLE = {"y": [3, 9, 4, 8, 1, 6, 2, 7, 12], "x": range(9), "g": list("abc") * 3}


@pytest.mark.parametrize(
    "make",
    [
        lambda: pb.binomial(6, trials=9, priors={"p": "beta(1, 1)"}),
        lambda: pb.poisson("y", TABLE, priors={"rate": "gamma(0.5, 0)"}),
        lambda: pb.poisson("y", TABLE, by="g", priors={"rate": "gamma(2, 1)"}),
        lambda: pb.poisson("y", TABLE, by="g", pool=True),
        lambda: pb.poisson("y ~ x", TABLE),
        lambda: pb.normal("y", TABLE, by="g"),
        lambda: pb.normal("y ~ x", TABLE, priors="flat"),
        lambda: pb.normal("y", TABLE, priors={"mu": "flat", "sigma": "exponential(1)"}),
    ],
)
def test_sensitivity_and_the_picture_of_prior_and_posterior(make):
    tree = make().fit(seed=1, draws=100).idata
    assert np.isfinite(az.psense_summary(tree)[["prior", "likelihood"]].to_numpy(float)).all()
    figure = az.plot_prior_posterior(tree).get_viz("figure")
    assert any(np.isfinite(line.get_ydata()).any() for line in figure.axes[0].lines)
    pyplot.close(figure)


def test_the_prior_groups_are_those_of_the_stated_prior():
    tree = pb.poisson("y", TABLE, priors={"rate": "gamma(30, 20)"}).fit(seed=1).idata
    prior = stats.gamma(30, scale=1 / 20)
    assert stats.kstest(tree["prior"]["rate"].values.ravel(), prior.cdf).pvalue > 1e-4
    gap = tree["log_prior"]["joint"].values - prior.logpdf(tree["posterior"]["rate"].values)
    assert np.ptp(gap) < 1e-9
    assert az.psense_summary(tree)["prior"]["rate"] > 0.05


def test_a_flat_prior_has_no_draws_and_no_influence():
    tree = pb.normal("y", TABLE, priors="flat").fit(seed=1).idata
    assert np.isnan(tree["prior"]["mu"]).all()
    assert (az.psense_summary(tree)["prior"] < 0.005).all()


def test_each_group_is_drawn_from_its_own_prior_beside_an_improper_one():
    priors = {"mu": "normal(0, 1)", "mu[b]": "normal(50, 1)", "sigma": "jeffreys"}
    drawn = pb.normal("y", TABLE, by="g", priors=priors).fit(seed=1).idata["prior"]
    assert drawn["mu"].mean(("chain", "draw")).values == pytest.approx([0, 50, 0], abs=0.08)
    assert np.isnan(drawn["sigma"]).all()


def test_loo_past_a_thousand_rows_costs_nothing_until_it_is_asked_for(monkeypatch):
    y = np.random.default_rng(0).poisson(3, 1001)
    fit = pb.poisson(y).fit(seed=1)
    with monkeypatch.context() as patch:
        patch.setattr(idata, "chunks", None)
        assert "log_likelihood" in repr(fit.idata.copy(deep=True))
    rate = fit["rate"].draws().reshape(4, 1000, 1)
    assert np.allclose(fit.idata["log_likelihood"]["y"][..., :5], stats.poisson.logpmf(y[:5], rate))
    assert az.loo(fit.idata).n_data_points == 1001
    assert "log_likelihood" not in fit.to_idata(pointwise=False)


def test_the_tree_can_be_pickled_and_written(tmp_path):
    tree = pb.binomial(6, trials=9).fit(draws=10).idata
    assert pickle.loads(pickle.dumps(tree)).equals(tree)
    tree.to_netcdf(tmp_path / "tree.nc", engine="h5netcdf")
    with az.from_netcdf(tmp_path / "tree.nc") as back:
        assert np.array_equal(back["prior"]["p"], tree["prior"]["p"])
