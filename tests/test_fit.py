"""What a fit hands to other tools, and what stays the same from run to run."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import arviz as az
import numpy as np
import pymc as pm
import pytest
from matplotlib import pyplot
from monte_carlo import assert_follows, assert_mean
from scipy import stats

import plainbayes as pb

SUMMARY = ["variable", "estimate", "lower", "upper", "width", "mean", "sd"]


@pytest.fixture
def model(airline):
    return pb.poisson("accidents", airline, exposure="miles")


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_the_summary_has_a_row_for_each_width(model):
    assert list(model.fit().summary([0.5, 0.9]).columns) == SUMMARY
    table = model.fit("nuts", seed=1).summary([0.5, 0.9])
    assert list(table.columns) == [*SUMMARY, "r_hat", "ess_bulk", "ess_tail", "mcse"]
    assert table["width"].tolist() == [0.5, 0.9]


def test_diagnostics_are_those_of_arviz(gaussian):
    fit = pb.normal("y", gaussian).fit("nuts", seed=1)
    ours, theirs = fit.summary(), az.summary(fit.idata, round_to="none")
    tails = az.ess(fit.idata, method="tail", prob=(0.05, 0.95))
    for column, their in (("r_hat", "r_hat"), ("ess_bulk", "ess_bulk"), ("mcse", "mcse_mean")):
        assert ours[column].to_numpy() == pytest.approx(theirs[their].to_numpy())
    assert ours["ess_tail"].tolist() == pytest.approx([tails["mu"].item(), tails["sigma"].item()])


@pytest.mark.parametrize("method", ["nuts", "exact"])
def test_arviz_takes_the_idata_as_it_is(model, method):
    idata = model.fit(method, seed=1, draws=200).idata
    assert az.summary(idata, round_to="none")["mean"]["rate"] == pytest.approx(4.17e-11, rel=0.02)
    for plot in (az.plot_trace_dist, az.plot_ppc_rootogram):
        assert plot(idata).get_viz("figure").axes
    pyplot.close("all")
    assert az.loo(idata).n_data_points == 10


def test_pymc_samples_the_ordinary_model(model):
    ordinary = model.to_pymc()
    idata = pm.sample(model=ordinary, chains=4, cores=1, random_seed=1, progressbar=False)
    assert_follows(idata.posterior["rate"], stats.gamma(238.5, scale=1 / 5.7158694e12))
    assert ordinary["accidents"] in ordinary.observed_RVs


def test_an_exact_answer_needs_no_heavy_library():
    loaded = python(
        """
import sys, plainbayes as pb
def show(*more):
    print([m for m in ('pymc', 'arviz', 'matplotlib', 'scipy.stats', *more) if m in sys.modules])
pb.binomial([1, 2], trials=[9, 9], by=['a', 'b']).fit().decide()
show('scipy.optimize')
pb.poisson(3).fit().predict(exposure=2).summary()
str(pb.poisson([1, 50, 3]).fit().check())
pb.plot_forecasts
show()
"""
    )
    assert loaded.split() == ["[]", "[]"]


def test_sampling_from_the_cache_on_one_core_gives_the_same_draws_and_needs_no_pymc():
    """Nor does it need ArviZ, and it leaves nutpie whole."""
    expected = sampled(1)[0]  # compiling needs PyMC, and so everything else
    found = python(
        """
import os, sys
if hasattr(os, 'sched_setaffinity'):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
import plainbayes as pb
fit = pb.poisson([3, 5], exposure=[2, 4]).fit('nuts', seed=1)
print(fit['rate'].draws().sum(), 'pymc' in sys.modules, {'arviz', 'arviz_stats'} & {*sys.modules})
import nutpie, numpy as np
from nutpie.compiled_pyfunc import from_pyfunc
density, expand = lambda: lambda x: (-x @ x / 2, -x), lambda *_: lambda x: {'x': x}
model = from_pyfunc(1, density, expand, [np.dtype(float)], [(1,)], ['x'])
print('posterior' in nutpie.sample(model, draws=10, chains=1, progress_bar=False))
"""
    )
    assert found.split() == [str(expected), "False", "set()", "True"]


def sampled(seed):
    fit = pb.poisson([3, 5], exposure=[2, 4]).fit("nuts", seed=seed)
    return [fit["rate"].draws().sum(), fit.predict(exposure=9).draws().sum()]


def test_a_seed_gives_the_same_result_in_threads_and_processes():
    expected = [sampled(seed) for seed in range(4)]
    assert expected[0] != expected[1]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(sampled, range(4))) == expected
    with ProcessPoolExecutor(1, get_context("spawn")) as processes:
        model = pb.poisson([3, 5], exposure=[2, 4])
        fit = processes.submit(pb.Model.fit, model, "nuts", seed=2).result()
    assert [fit["rate"].draws().sum(), fit.predict(exposure=9).draws().sum()] == expected[2]


@pytest.mark.parametrize("method", ["exact", "nuts"])
def test_two_arms_fitted_with_one_seed_have_independent_draws(method):
    a, b = (pb.binomial(30, trials=n).fit(method, seed=1)["p"].draws() for n in (100, 110))
    assert_mean((a - a.mean()) * (b - b.mean()), 0)


def test_an_unseeded_fit_records_its_seed(model):
    first = model.fit("nuts")
    assert (model.fit("nuts", seed=first.seed)["rate"].draws() == first["rate"].draws()).all()


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_gives_no_fit_and_no_file(tmp_path):
    code = f"""
import plainbayes as pb
from plainbayes.inference.nuts import sampler
model, start = pb.poisson(3), sampler.start
def announce(*arguments):
    running = start(*arguments)
    print("sampling", flush=True)
    return running
sampler.start = announce
try:
    model.fit("nuts", draws=2_000_000, file={str(tmp_path / "fit.nc")!r})
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "sampling\n"
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == "interrupted\n"
    assert not list(tmp_path.iterdir())


def test_draws_come_as_a_long_table(gaussian):
    fit = pb.normal("y", gaussian).fit(seed=1, chains=2, draws=50)
    table = fit.draws()
    assert list(table.columns) == ["chain", "draw", "variable", "value"]
    wide = table.pivot(index=["chain", "draw"], columns="variable", values="value")
    assert (wide["sigma"].to_numpy() == fit["sigma"].draws()).all()


def test_models_and_fits_show_as_tables_with_text_kept_as_text():
    model = pb.poisson("<b>", {"<b>": [1, 2]})
    for page in (model._repr_html_(), model.fit()._repr_html_()):
        assert "<table" in page
        assert "<b>" not in page


def test_the_prior_can_be_simulated():
    model = pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"})
    wins = model.prior_predictive(seed=1)
    assert wins.density(range(10)) == pytest.approx(
        stats.betabinom(9, 4, 4).pmf(range(10)), abs=1e-4
    )
    assert_follows(wins.draws(), stats.betabinom(9, 4, 4))
    cut = pb.normal([1.0, 2.0], priors={"mu": "cauchy(0, 1)", "sigma": "normal(0, 2)"})
    assert_follows(cut.sample_prior(seed=1)["sigma"].draws(), stats.halfnorm(0, 2))
    assert np.isnan(cut.prior_predictive(seed=1).mean()).all()


def test_the_prior_and_fixed_values_give_survival_for_the_models_own_rows():
    priors = {"Intercept": "normal(0, 1)", "x": "normal(0, 1)", "sigma": "exponential(1)"}
    model = pb.normal("y ~ x", {"y": [1.0, 3.0, 2.0], "x": [0.0, 1.0, 2.0]}, priors=priors)
    fixed = model.simulate({"Intercept": 0, "x": 1, "sigma": 1}, kind="survival", at=1)
    assert fixed.mean().tolist() == pytest.approx(stats.norm.sf([1, 0, -1]))
    before = model.prior_predictive(kind="survival", at=0, seed=1)
    assert before.mean().tolist() == pytest.approx([0.5] * 3, abs=0.03)
