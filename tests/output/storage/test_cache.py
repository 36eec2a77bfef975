from dataclasses import replace

import pandas as pd
import pytest

import plainbayes as pb
from plainbayes import model


@pytest.fixture
def runs(monkeypatch):
    """One entry for each time that a model was really fitted."""
    made, solve = [], model.solve
    monkeypatch.setattr(model, "solve", lambda *arguments: made.append(1) or solve(*arguments))
    return made


def test_a_match_is_reused_whatever_the_progress_and_with_no_seed(runs, tmp_path):
    file = tmp_path / "new" / "cards"
    first = pb.binomial(3, trials=10).fit("nuts", seed=5, file=file)
    for options in ({"seed": 5}, {}, {"progress": False}):
        again = pb.binomial(3, trials=10).fit("nuts", file=file, **options)
        assert again.seed == 5
        assert again.summary().equals(first.summary())
    assert len(runs) == 1
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("changed", "settings"),
    [
        (lambda: pb.binomial(7, trials=10), {}),
        (lambda: pb.binomial(3, trials=11), {}),
        (lambda: pb.binomial([1, 2], trials=5), {}),
        (lambda: pb.poisson(3, exposure=10), {}),
        (lambda: pb.binomial(3, trials=10, priors={"p": "beta(0.5, 0.5000001)"}), {}),
        (lambda: pb.binomial(3, trials=10), {"seed": 2}),
        (lambda: pb.binomial(3, trials=10), {"draws": 500}),
        (lambda: pb.binomial(3, trials=10), {"chains": 2}),
        (lambda: pb.binomial(3, trials=10), {"method": "grid"}),
    ],
)
def test_a_stale_file_is_refitted_and_replaced(changed, settings, runs, tmp_path):
    file = tmp_path / "fit.nc"
    pb.binomial(3, trials=10).fit(seed=1, file=file)
    fit = changed().fit(**{"seed": 1, **settings}, file=file)
    assert len(runs) == 2
    assert pb.load(file).draws().equals(fit.draws())


def test_the_reference_and_the_order_of_groups_count_but_unused_columns_do_not(runs, tmp_path):
    table, file = pd.DataFrame({"y": [3, 9, 4, 8], "g": list("abab"), "t": 0}), tmp_path / "fit.nc"
    pb.poisson("y ~ g", table).fit(file=file)
    reused = pb.poisson("y ~ g", table.assign(t=1)).fit(file=file)
    assert len(runs) == 1
    assert reused.structure.observations.rows("t")["t"].all()
    assert "g[a]" in pb.poisson("y ~ g", table, reference={"g": "b"}).fit(file=file)
    pb.poisson("y", table, by="g").fit(file=file)
    table["g"] = pd.Categorical(table["g"], ["b", "a"], ordered=True)
    pb.poisson("y", table, by="g").fit(file=file)
    assert len(runs) == 4


def test_the_prior_of_any_one_group_counts(runs, tmp_path):
    table, file = {"y": [3, 9, 4], "g": list("abc")}, tmp_path / "fit.nc"
    for last in ("gamma(2, 1)", "gamma(2, 1)", "gamma(2, 3)"):
        priors = {"rate": "gamma(1, 1)", "rate[c]": last}
        pb.poisson("y", table, by="g", priors=priors).fit(file=file)
    assert len(runs) == 2
    assert pb.load(file).model.priors["rate[c]"] == "gamma(2, 3)"


def test_a_path_that_cannot_be_used_is_found_before_fitting(runs, tmp_path):
    (file := tmp_path / "data.csv").write_text("y\n1\n")
    with pytest.raises(pb.SavedFitError, match="not overwritten"):
        pb.binomial(3, trials=10).fit(file=file)
    with pytest.raises(pb.InputError, match="Cannot write"):
        pb.binomial(3, trials=10).fit(file=file / "fit.nc")
    assert (file.read_text(), runs) == ("y\n1\n", [])


def test_an_interrupted_fit_writes_nothing(tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(model, "solve", interrupt)
    with pytest.raises(KeyboardInterrupt):
        pb.binomial(3, trials=10).fit(file=tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())


def test_trouble_is_repeated_and_a_rejected_fit_is_never_reused(runs, tmp_path):
    cards, file = pb.binomial(3, trials=10), tmp_path / "fit.nc"
    fit = cards.fit("nuts", seed=1)

    def save_with(**trouble):
        chains = replace(fit.posterior.chains, audit=replace(fit.audit, **trouble))
        replace(fit, posterior=replace(fit.posterior, chains=chains)).save(file)

    save_with(warnings=("Few draws.",))
    with pytest.warns(pb.PlainbayesWarning, match="Few draws"):
        cards.fit("nuts", file=file)
    save_with(failures=("Stuck.",))
    assert "Stuck." in pb.load(file).notes
    assert cards.fit("nuts", file=file).audit.passed
    assert len(runs) == 2


def test_a_formula_for_sigma_counts_and_comes_back(runs, tmp_path):
    table = {"y": [1.0, 2.5, 4.0, 1.8, 9.0, -5.0, 7.0, 0.0], "arm": list("aaaabbbb")}
    file, new = tmp_path / "fit.nc", {"arm": ["a", "b"]}
    for formulas in (None, {"sigma": "arm"}, {"sigma": "arm"}):
        fit = pb.normal("y", table, formulas=formulas).fit(seed=1, file=file)
    assert len(runs) == 2
    loaded = pb.load(file)
    assert "sigma~arm[b]" in loaded
    assert repr(loaded) == repr(fit)
    assert loaded.predict(new).summary().equals(fit.predict(new).summary())
