"""NUTS on a polynomial in the place of many rows: when it is used, and when it gives way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from monte_carlo import Z
from scipy import special

import plainbayes as pb
from plainbayes.inference.nuts import expansion


def logistic(level, slope, rows=3000):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("xzw"))
    table["y"] = rng.binomial(1, special.expit(level + slope * table["x"] + table["z"] / 3))
    return pb.binomial("y ~ x + z + w", table)


def assert_same_posterior(one, other):
    first, second = (fit.summary().set_index("variable") for fit in (one, other))
    assert (abs(first["mean"] - second["mean"]) < Z * np.hypot(first.mcse, second.mcse)).all()
    # A Normal's 2.5% point has 2.7 times the error of its mean.
    error = 2.7 * first["sd"] * np.sqrt(1 / first.ess_tail + 1 / second.ess_tail)
    for end in ("lower", "upper"):
        assert (abs(first[end] - second[end]) < Z * error).all()


@pytest.mark.parametrize(("level", "slope"), [(-1, 0.5), (-3.5, 0.5)])
def test_it_gives_the_posterior_of_all_the_rows(monkeypatch, level, slope):
    model = logistic(level, slope)
    fit = model.fit(seed=1)
    assert fit.audit.expansion_error < 4000**-0.5
    assert "polynomial expansion" in repr(fit.audit)
    monkeypatch.setattr(expansion, "FEWEST_CELLS", np.inf)
    plain = model.fit(seed=1)
    assert plain.audit.expansion_error is None
    assert_same_posterior(fit, plain)


@pytest.mark.parametrize(("level", "slope"), [(-7, 0.5), (0, 500)], ids=["rare", "separated"])
def test_it_gives_way_where_the_posterior_is_far_from_normal(level, slope):
    audit = logistic(level, slope).fit(seed=1).audit
    assert audit.expansion_error is None and audit.passed


def test_a_wrong_polynomial_is_caught_at_its_own_draws(monkeypatch):
    def spoilt(*arguments, right=expansion.expand):
        found = right(*arguments)
        return replace(found, coefficients=1.05 * found.coefficients)

    monkeypatch.setattr(expansion, "expand", spoilt)
    audit = logistic(-1, 0.5).fit(seed=1).audit
    assert audit.expansion_error is None and audit.passed


def test_a_saved_fit_says_that_it_ran_on_one(tmp_path):
    fit = logistic(-1, 0.5).fit(seed=1, draws=200)
    assert pb.load(fit.save(tmp_path / "fit.nc")).audit.expansion_error == fit.audit.expansion_error
    assert fit.audit.expansion_error > 0
