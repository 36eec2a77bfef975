"""fit("pymc"), and the fallback on it."""

import sys
import warnings

import numba.core.codegen
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor
import pytest
from monte_carlo import Z, assert_follows
from scipy import stats

import plainbayes as pb
from plainbayes import progress
from plainbayes.inference import solve
from plainbayes.inference.graphs import ordinary
from plainbayes.inference.nuts import compiled, route
from plainbayes.inference.nuts.judge import Effort

SHORT = {"seed": 1, "chains": 2, "draws": 150}
SMALL = pb.poisson(30)

pytestmark = pytest.mark.filterwarnings("ignore:The (chains disagree|draws of)")


@pytest.fixture
def uncompiled(monkeypatch):
    """A model this small is sampled sooner than it is compiled."""
    monkeypatch.setattr(route, "PYMC_EFFORTS", [Effort(60, 0.85)] * 2)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def test_it_gives_an_audited_fit_that_repeats_under_a_seed(uncompiled, capfd, monkeypatch):
    fit = SMALL.fit("pymc", **SHORT)
    assert capfd.readouterr() == ("", "")
    assert (fit.method, fit.audit.comparisons) == ("pymc", ("exact answer", "density of the rows"))
    assert_follows(fit["rate"].draws(), stats.gamma(30.5), chains=2)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(progress, "INTERVAL", 0.002)
    again = SMALL.fit("pymc", progress=True, **SHORT)
    assert "Fitting: sampling" in capfd.readouterr().err
    assert (again["rate"].draws() == fit["rate"].draws()).all()
    other = SMALL.fit("pymc", **SHORT | {"seed": 2})
    assert (other["rate"].draws() != fit["rate"].draws()).all()
    fast = SMALL.fit("nuts", **SHORT)
    assert fit.posterior.chains.statistics.keys() == fast.posterior.chains.statistics.keys()


@pytest.mark.costly
def test_raw_years_millions_and_groups_give_the_fast_paths_answer_under_default_priors():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"g": np.arange(60) % 12, "year": np.arange(60) // 12 + 2000})
    table["people"] = rng.uniform(1e6, 9e7, 60)
    table["y"] = rng.normal(size=12)[table["g"]] + table["people"] / 1e8 + rng.normal(size=60)
    model = pb.normal("y ~ year + I(year^2) + people + (1 | g)", table)
    slow, fast = model.fit("pymc", seed=1, chains=2, draws=400), model.fit(seed=1)
    assert slow.audit.comparisons == ("density of the rows",)
    one, other = slow.summary(), fast.summary()
    assert one["variable"].equals(other["variable"])
    assert ((one["mean"] - other["mean"]).abs() < Z * np.hypot(one["mcse"], other["mcse"])).all()
    # A direction that the whitening had lost would pass the audit, with too narrow an answer.
    for row, size in zip(other.itertuples(), one["ess_tail"], strict=True):
        error = np.sqrt(0.05 * 0.95 * (1 / size + 1 / row.ess_tail))
        outside = 1 - slow[row.variable].prob(above=row.lower, below=row.upper)
        assert abs(outside - 0.05) < Z * error, row.variable


def test_an_error_in_the_ordinary_model_fails_the_audit(uncompiled, monkeypatch):
    def with_another_prior(name, *arguments, right=ordinary.ordinary):
        variable = right(name, *arguments)
        pm.Potential("planted", pm.math.log(variable) / 2)
        return variable

    monkeypatch.setattr(ordinary, "ordinary", with_another_prior)
    with pytest.raises(pb.FitError, match="log density is not the model's"):
        SMALL.fit("pymc", **SHORT)


@pytest.mark.parametrize(("chains", "step"), [(2, 5), (2, 80), (2, 95), (2, 170), (1, 5)])
def test_ctrl_c_gives_no_partial_trace(uncompiled, monkeypatch, chains, step):
    """In warm-up and after it, in the first chain and the last. Each chain has 90 steps."""
    steps = []

    def interrupted(self, point, right=pm.NUTS.step):
        steps.append(point)
        if len(steps) == step:
            raise KeyboardInterrupt
        return right(self, point)

    monkeypatch.setattr(pm.NUTS, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        SMALL.fit("pymc", seed=1, chains=chains, draws=30)
    assert len(steps) <= step + 1


def at_import(monkeypatch):
    for name in ("sampler", "whitening", "compiled", "machine_code"):
        monkeypatch.delitem(sys.modules, f"plainbayes.inference.nuts.{name}", raising=False)
    monkeypatch.delattr("numba.core.codegen.JITCPUCodegen")
    return "JITCPUCodegen"


def at_compiling(monkeypatch):
    monkeypatch.setattr(compiled, "_log_density", compiled._log_density.__wrapped__)
    monkeypatch.delattr(numba.core.codegen.CPUCodegen, "magic_tuple")
    return "magic_tuple"


def at_sampling(monkeypatch):
    monkeypatch.delattr(nutpie._lib, "PyMcModel")
    return "PyMcModel"


@pytest.mark.parametrize("remove_a_name", [at_import, at_compiling, at_sampling])
def test_it_is_the_fallback_when_a_private_name_has_gone(uncompiled, monkeypatch, remove_a_name):
    name = remove_a_name(monkeypatch)
    with pytest.warns(pb.PlainbayesWarning, match=f'{name}.*method="pymc"') as shown:
        fit = SMALL.fit("nuts", **SHORT)
    assert fit.method == "pymc" and fit.audit.compared
    assert [one.filename for one in shown if name in str(one.message)] == [__file__]


def test_a_failed_audit_is_no_reason_to_fall_back(monkeypatch):
    truth = solve.exact_posterior(pb.poisson(60).structure)
    monkeypatch.setattr(solve, "exact_posterior", lambda structure: truth)
    with (
        warnings.catch_warnings(action="error", category=pb.PlainbayesWarning),
        pytest.raises(pb.FitError, match="contradict") as refusal,
    ):
        SMALL.fit("nuts", **SHORT)
    assert refusal.value.fit.method == "nuts"


def test_there_must_be_something_to_sample():
    with pytest.raises(pb.InputError, match="nothing to sample"):
        pb.poisson(3, priors={"rate": "constant(2)"}).fit("pymc")
