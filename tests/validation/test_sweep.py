"""A small sweep, the reference against closed forms, and wrong answers that must be called so."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from validation.problems import Problem, problem
from validation.sweep import judge, passed, sweep, tally, threshold

VALUES = np.array([4.0, 5.0, 9.0, 2.0, 5.0])


@pytest.mark.parametrize(
    ("case", "name", "known"),
    [
        (Problem("binomial", "", np.array([6]), np.array([9]), {"p": "beta(4, 4)"}), "p",
         stats.beta(10, 7)),
        (Problem("binomial", "", np.array([3]), np.array([20]), {"p": "beta(1147.8, 22027.6)"}),
         "p", stats.beta(1150.8, 22044.6)),
        (Problem("poisson", "", np.array([0]), np.array([1e-9]), {"rate": "gamma(0.1, 0)"}), "rate",
         stats.gamma(0.1, scale=1e9)),
        (Problem("poisson", "", np.array([10**5]), np.array([1.0]), {"rate": "gamma(2, 99)"}),
         "rate", stats.gamma(10**5 + 2, scale=0.01)),
        (Problem("normal", "", VALUES, None, {"mu": "flat", "sigma": "power(-1)"}), "mu",
         stats.t(4, 5, np.sqrt(26 / 4 / 5))),
    ],
)  # fmt: skip
def test_the_reference_matches_closed_forms(case, name, known):
    found, levels = case.truth()[name], [0.001, 0.3, 0.5, 0.99]
    assert [found.cdf(x) for x in known.ppf(levels)] == pytest.approx(levels, abs=1e-8)
    assert (found.mean, found.sd) == pytest.approx((known.mean(), known.std()), rel=1e-8)


def test_a_small_sweep_agrees():
    defaults = [number for number in range(90) if not problem(1, number).priors]
    rows = pd.DataFrame([*sweep(range(36), 1, ("exact",)), *sweep(defaults, 1, ("nuts",))])
    assert passed(rows)
    assert (tally(rows)["agree"] > 0).sum() == 8  # three families and their total, by two routes


@pytest.mark.parametrize(("route", "shape"), [("exact", 0.5001), ("nuts", 1.5)])
def test_the_answer_to_another_prior_is_wrong(route, shape):
    case = Problem("poisson", "vague", np.array([3]), np.array([2.0]), {"rate": "gamma(0.5, 0)"})
    other = replace(case, priors={"rate": f"gamma({shape}, 0)"})
    assert judge(case, route, case.truth(), 1, threshold(2000))["verdict"] == "agree"
    assert judge(other, route, case.truth(), 1, threshold(2000))["verdict"] == "wrong"


def test_refusals_are_counted():
    case = Problem("poisson", "vague", np.array([0]), np.array([2.0]), {"rate": "gamma(0, 0)"})
    row = judge(case, "exact", {}, 1, threshold(1))
    assert row["verdict"] == "refused"
    assert not passed(pd.DataFrame([row]))
