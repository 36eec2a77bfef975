"""What a notebook shows while NUTS runs."""

import sys
import time
from types import SimpleNamespace

import pytest

import plainbayes as pb
from plainbayes.inference.nuts import progress, sampler


@pytest.fixture
def notebook(monkeypatch):
    pb.binomial(6, trials=9).fit("nuts")  # compiled, and all is imported
    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))


@pytest.fixture
def slow(monkeypatch):
    def run_slowly(*arguments, run=sampler.run_chains):
        found = run(*arguments)
        time.sleep(0.3)
        return found

    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(progress, "INTERVAL", 0.01)
    monkeypatch.setattr(sampler, "run_chains", run_slowly)


def test_a_long_fit_says_how_far_it_is_unless_told_not_to(notebook, slow, capsys):
    pb.binomial(6, trials=9).fit("nuts", seed=1)
    shown = capsys.readouterr().err
    assert "% done" in shown and "The fit ran for" in shown and shown.count("\n") == 1
    pb.binomial(6, trials=9).fit("nuts", seed=1, progress=False)
    assert capsys.readouterr().err == ""


def test_a_quick_fit_is_silent(notebook, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 600)
    pb.binomial(6, trials=9).fit("nuts", seed=1)
    assert capsys.readouterr().err == ""


def test_a_script_is_silent(slow, capsys):
    pb.binomial(6, trials=9).fit("nuts", seed=1)
    assert capsys.readouterr().err == ""
