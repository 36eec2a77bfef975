"""A small study of the advice, and the faults that it must catch."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.answers.checks import Checks
from validation.advice import WAYS, interval, main, missed, study

BY_NAME = {way.name: way for ways in WAYS.values() for way in ways}


def test_a_third_of_the_ways_are_held_out_and_each_has_its_question():
    assert len(BY_NAME) >= 25 and 3 * len(WAYS["held out"]) >= len(BY_NAME)
    for way in BY_NAME.values():
        table, truth = way.simulate(np.random.default_rng(0))
        assert way.about in pd.DataFrame(table) and np.isfinite(truth)


def test_the_command_follows_the_advice_to_the_truth(tmp_path):
    main(["--only", "Ages of 999", "--tables", "3", "--out", str(tmp_path)])
    row = pd.read_csv(tmp_path / "advice.csv").iloc[0]
    assert row["naive"] == 0 and row["met"] and row["path"].endswith("missing=drop)")


def test_advice_that_names_no_model_is_caught(monkeypatch, tmp_path):
    monkeypatch.setattr(Checks, "advised", None)
    assert main(["--only", "Ages of 999", "--tables", "2", "--out", str(tmp_path)]) == 1
    found = missed(pd.read_csv(tmp_path / "advice.csv"))
    assert found == ["coverage of Ages of 999", "paths that end in a pass"]


def test_a_right_model_that_is_condemned_is_caught():
    table = pd.DataFrame([study(replace(BY_NAME["Ages of 999"], right=True), 1, seed=1)])
    assert "right models told not to be relied on" in missed(table)


def test_a_pattern_that_matches_nothing_is_refused():
    with pytest.raises(SystemExit):
        main(["--only", "no such way"])


def test_an_effect_that_is_refused_covers_nothing():
    way = BY_NAME["Skew and a detection limit"]  # asks for a ratio of means
    table = pd.DataFrame({"lead": [-1.0, 1.0, 2.0, 4.0] * 10, "near": [0, 0, 1, 1] * 10})
    assert np.isnan(interval(way, pb.normal(way.formula, table).fit())).all()
