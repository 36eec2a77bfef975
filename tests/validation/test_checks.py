"""A small run of the published measurement."""

import runpy
from pathlib import Path

import pytest
from scipy import stats

script = runpy.run_path(str(Path(__file__).parents[2] / "validation" / "checks.py"))
measure = script["measure"]


def alarms(scenarios, tables, which):
    found = sum(round(tables * measure(one, tables, seed=2)[which]) for one in scenarios)
    return found, tables * len(scenarios)


@pytest.mark.costly
def test_a_right_model_seldom_fails():
    found, tables = alarms(script["RIGHT"], 15, 0)
    assert found <= stats.binom.ppf(0.999, tables, 0.05)


def test_overdispersion_is_not_taken_for_a_pattern():
    found, tables = alarms(script["DECOYS"], 25, 1)
    assert found <= stats.binom.ppf(0.999, tables, 0.03)


@pytest.mark.parametrize("scenario", script["WRONG"], ids=lambda scenario: scenario.watch)
def test_each_fault_is_usually_found(scenario):
    found, tables = alarms([scenario], 12, 1)
    assert found >= stats.binom.ppf(0.001, tables, 0.75)
