"""A small study of the default priors, and the faults that it must catch."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.modelling.families import FAMILIES
from validation.defaults import main, real_table, study
from validation.designs import DESIGNS, OUTCOMES


def test_every_family_has_designs():
    assert {name.split("+")[0] for name in OUTCOMES} == set(FAMILIES)


@pytest.mark.parametrize(
    "name",
    [
        "normal/by-unlike/9",
        "normal/years/40",
        "normal/pooled/24",
        "binomial/doses/8",
        "poisson/levels-rare/2",
        "negative_binomial/wild/500",
    ],
)
def test_the_defaults_pass(name):
    table = study(DESIGNS[name], seed=1, share=0.1)
    assert set(table["faults"]) == {""}
    assert table["compared"].max() > 0


def test_priors_scaled_on_the_median_deviation_are_caught(monkeypatch):
    normal = pb.normal

    def narrow(formula, table, priors, **options):
        centre, scale = (
            np.median(table["y"]),
            stats.median_abs_deviation(table["y"], scale="normal"),
        )
        own = {"mu": f"student_t(3, {centre}, {scale})", "sigma": f"student_t(3, 0, {scale})"}
        return normal(formula, table, priors=priors or own, **options)

    monkeypatch.setattr(pb, "normal", narrow)
    table = study(replace(DESIGNS["normal/plain/3"], fits=25), seed=1).set_index("variable")
    assert "shift" in table["faults"]["mu"]
    assert table["mean_width"]["mu"] < 0.8


def test_intervals_that_miss_are_caught(monkeypatch):
    poisson = pb.poisson

    def overconfident(formula, table, **options):
        return poisson(formula, pd.concat([table] * 25), **options)

    monkeypatch.setattr(pb, "poisson", overconfident)
    assert study(DESIGNS["poisson/plain/3"], seed=1, share=0.05)["faults"].tolist() == ["coverage"]


def test_a_default_that_holds_in_silence_is_caught(monkeypatch):
    monkeypatch.setattr(pb.Fit, "notes", ())
    empty = replace(DESIGNS["poisson/levels-rare/2"], changes={"level": -6}, fits=1)
    assert study(empty, seed=1)["faults"].str.contains("silent").all()


def test_a_real_table_is_left_alone():
    table = real_table("datasets::iris", seed=1)
    assert table["model"].tolist() == ["normal/regression", "normal/by"]
    assert table["most_shift"].max() < 0.25
    assert set(table["faults"]) == {""}


def test_the_command_adds_to_its_table(tmp_path):
    for name in ("poisson/plain/3", "binomial/plain/3", "poisson/plain/3"):
        assert main(["--only", name, "--share", "0.03", "--out", str(tmp_path)]) == 0
    designs = pd.read_csv(tmp_path / "defaults.csv")["design"]
    assert designs.tolist() == ["binomial/plain/3", "poisson/plain/3"]
