"""Files of format 1 open as they are, and answer as they did when they were saved."""

import json
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot
from monte_carlo import Z

import plainbayes as pb

FIXTURES = Path(__file__).parent / "fixtures"
ANSWERS = json.loads((FIXTURES / "answers-format-1.json").read_text())
FIGURES = ["estimate", "lower", "upper", "mean", "sd"]


def assert_close(summary, recorded, widths):
    """Each figure is within so many widths of its variable's interval, or is as infinite."""
    assert summary["variable"].tolist() == [row[0] for row in recorded]
    for found, (_, *figures) in zip(summary[FIGURES].to_numpy(), recorded, strict=True):
        assert found == pytest.approx(figures, abs=widths * (figures[2] - figures[1]))


def assert_answers(fit, recorded):
    assert fit.method == recorded["method"]
    assert dict(fit.model.priors) == recorded["priors"]
    assert fit.model.priors.table()["source"].tolist() == recorded["sources"]
    assert_close(fit.summary(), recorded["summary"], 1e-5)
    for kind in ("expected", "outcome"):
        forecast = fit.predict(recorded["new"], kind)
        if not any("new group" in note for note in forecast.notes):
            assert_close(forecast.summary(), recorded[kind], 1e-4)
            continue
        for one, row in zip(forecast, recorded[kind], strict=True):
            assert_same_but_for_noise(one, row)


def assert_same_but_for_noise(forecast, recorded):
    """A new group is not in the file. Both its recorded figures and these are from 4,000 draws."""
    for level, value in zip((0.5, 0.025, 0.975), recorded[1:4], strict=True):
        error = Z * (2 * level * (1 - level) / 4000) ** 0.5
        assert forecast.prob(below=value) - error < level < forecast.prob(at_most=value) + error


@pytest.mark.parametrize("name", ANSWERS)
def test_it_answers_as_it_did_and_again_in_the_present_format(name, tmp_path):
    fit = pb.load(FIXTURES / f"{name}-format-1.nc")
    assert_answers(fit, ANSWERS[name])
    assert_answers(pb.load(fit.save(tmp_path / "fit.nc")), ANSWERS[name])


@pytest.mark.parametrize("name", ANSWERS)
def test_it_can_be_checked(name):
    checks = pb.load(FIXTURES / f"{name}-format-1.nc").check(seed=1)
    assert len(checks) > 0
    assert checks["verdict"].notna().all()


@pytest.mark.parametrize("name", ANSWERS)
def test_it_can_be_drawn(name):
    figure = pb.load(FIXTURES / f"{name}-format-1.nc").plot()
    assert figure.axes[0].has_data()
    pyplot.close(figure)


def test_a_matching_file_is_reused_and_left_as_it_is(tmp_path):
    file = Path(shutil.copy(FIXTURES / "by-binomial-format-1.nc", tmp_path))
    before, table = file.read_bytes(), pb.load(file).structure.observations.rows()
    fit = pb.binomial("wins", table, trials="n", by="arm").fit(chains=2, draws=50, file=file)
    assert (fit.seed, file.read_bytes()) == (1, before)


def test_an_exact_fit_of_format_1():
    fit = pb.load(FIXTURES / "airline-format-1.nc")
    assert fit.predict({"miles": 8e11}).quantile([0.025, 0.975]).tolist() == [22, 46]
    assert dict(fit.model.priors) == {"rate": "gamma(0.5, 0)"}
    assert fit.structure.observations.rows("year")["year"].tolist() == list(range(1976, 1986))


def test_a_nuts_fit_of_format_1():
    fit = pb.load(FIXTURES / "herds-format-1.nc")
    assert (fit.method, fit.seed, fit.size, fit.audit.passed) == ("nuts", 1, 400, True)
    assert fit["period"].mean() == pytest.approx(-0.51165963)
    assert fit["sd(Intercept|herd)"].mean() == pytest.approx(0.803492241)
    assert fit.predict({"period": 2, "herd": 3}, "rate").mean() == pytest.approx(0.146388224)
    assert set(fit.model.priors.table()["source"]) == {"default", "given"}
    assert (fit.audit.density, fit.audit.divergences, fit.audit.attempts) == (None, 0, 3)
