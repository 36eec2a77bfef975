"""A small calibration, and the errors that it must catch."""

import numpy as np
import pandas as pd
import pytest

from validation.calibration import PLANTED, calibrate, plot, with_verdicts
from validation.simulations import SIMULATIONS


def test_both_routes_are_calibrated(tmp_path):
    jobs = [
        *((f"{family}/plain", "exact", 60) for family in ("binomial", "poisson", "normal")),
        ("poisson/plain", "nuts", 25),
        ("binomial/groups", "nuts", 12),
        ("normal/slopes", "nuts", 8),
    ]
    table = with_verdicts(pd.concat([calibrate(*job, seed=1) for job in jobs], ignore_index=True))
    assert table["calibrated"].all()
    assert table["refused"].max() <= 1
    assert {"Intercept|g[0]", "cor(Intercept,x|g)"} <= set(table["variable"])
    plot(table, tmp_path / "ranks.png")
    assert (tmp_path / "ranks.png").read_bytes().startswith(b"\x89PNG")


def test_ranks_catch_a_missing_jacobian():
    table = with_verdicts(calibrate(PLANTED["exact"], "exact", 150, seed=1, planted=True))
    assert not table["calibrated"].any()


def test_the_audit_catches_a_missing_jacobian():
    table = calibrate(PLANTED["nuts"], "nuts", 4, seed=1, planted=True)
    assert table["refused"].tolist() == [4]


@pytest.mark.parametrize("name", SIMULATIONS)
def test_no_prior_comes_from_the_data(name):
    simulation = SIMULATIONS[name]
    _, table = simulation.draw(np.random.default_rng(1))
    assert dict(simulation.model(table).priors) == simulation.priors
