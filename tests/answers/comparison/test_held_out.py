"""Scores of the future and of whole groups, against fitting again without those rows."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import Z
from scipy import special, stats

import plainbayes as pb
from plainbayes.answers.comparison import folds, held_out
from plainbayes.answers.comparison.cases import Cases
from plainbayes.answers.comparison.unseen import densities
from plainbayes.cli import main

RATE, LINE = {"rate": "gamma(2, 1)"}, {"Intercept": "normal(1, 2)", "x": "normal(0, 1)"}
POPULATION = {"population_mean": "lognormal(1, 1)", "shape": "inv_gamma(4, 10)"}
SIGMA = {"sigma": "lognormal(0.5, 0.5)"}
MODELS = {
    "conjugate": ("poisson", "y", {"priors": RATE, "exposure": "size"}),
    "apart": ("poisson", "y", {"priors": RATE, "by": "site"}),
    "line": ("poisson", "y ~ x", {"priors": LINE}),
    "weighted": ("normal", "y ~ x", {"priors": LINE | SIGMA, "weights": "size"}),
    "censored": ("normal", "y", {"priors": {"mu": "normal(3, 3)"} | SIGMA, "event": "seen"}),
    "pooled": ("poisson", "y", {"priors": POPULATION, "by": "site", "pool": True}),
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    site, x = np.arange(24) % 4, rng.normal(size=24).round(1)
    columns = {"site": np.array(list("abcd"))[site], "year": 2000 + np.arange(24) // 4, "x": x}
    columns |= {"size": rng.integers(1, 3, 24), "seen": rng.random(24) < 0.8}
    columns["y"] = rng.poisson(np.exp(1 + 0.2 * x + 0.15 * site))
    return pd.DataFrame(columns).sample(frac=1, random_state=1)


def fitted(name, rows):
    family, formula, options = MODELS[name]
    return getattr(pb, family)(formula, rows, **options).fit(seed=1)


@pytest.mark.parametrize("option", ["future", "leave_out"])
@pytest.mark.parametrize("name", MODELS)
def test_against_fits_of_the_other_rows(table, name, option):
    column = "year" if option == "future" else "site"
    found = pb.compare({name: fitted(name, table)}, **{option: column})
    scores = found.pointwise[name]
    scored = table[table["year"] >= 2003] if option == "future" else table
    assert scores.index.tolist() == scored.index.tolist()
    weight = scored["size"] if name == "weighted" else 1
    sums = (scores * weight).groupby(scored[column]).sum()
    assert found["elpd"].item() == pytest.approx(sums.sum())
    assert found["se"].item() == pytest.approx(np.sqrt(len(sums)) * sums.std())
    held = scored[scored[column] == scored[column].max()]
    rest = table.drop(held.index)
    if (name, option) == ("apart", "leave_out"):  # the prior's own negative binomial
        expected = np.log((held["y"] + 1) / 2.0 ** (held["y"] + 2))
        assert scores[held.index].to_numpy() == pytest.approx(expected.to_numpy())
        return
    fit, draws = fitted(name, rest), 20_000
    rows = fit.structure.rows(held)
    values = rows.with_new_groups(fit.values(draws), np.random.default_rng(0), True)
    logs = fit.structure.response.log_density(rows.outcome(values), held)
    expected = special.logsumexp(logs, axis=0) - np.log(draws)
    error = np.exp(logs - expected).std(axis=0) / np.sqrt(held_out.LEAST_SHARE * held_out.DRAWS)
    assert (abs(scores[held.index] - expected) < 3 * error).all()


def test_a_step_that_is_yet_to_come_is_drawn_from_its_prior(table):
    table = table.assign(late=(table["year"] == 2005).astype(int))
    priors = {"Intercept": "normal(0, 5)", "late": "normal(1, 2)", "sigma": "constant(2)"}
    found = pb.compare(step=pb.normal("y ~ late", table, priors=priors).fit(), future="year")
    early, late = (table.loc[table["late"] == k, "y"] for k in (0, 1))
    variance = 1 / (1 / 25 + len(early) / 4)
    expected = stats.norm.logpdf(late, variance * early.sum() / 4 + 1, np.sqrt(variance + 8))
    assert found.pointwise["step"][late.index].to_numpy() == pytest.approx(expected, abs=0.1)
    with pytest.raises(pb.InputError, match="Before year 2003 the posterior is improper"):
        pb.compare(pb.normal("y ~ late", table, priors="flat").fit(), future="year")


def test_the_work_is_bounded_and_the_notes_say_how(table, monkeypatch):
    monkeypatch.setattr(folds, "MOST_GROUPS", 3)
    monkeypatch.setattr(held_out, "MOST_REFITS", 2)
    monkeypatch.setattr(held_out, "LEAST_SHARE", 1)
    found = pb.compare(fitted("line", table), leave_out="site")
    assert "18 rows, in a random 3 of the 4 groups" in found.notes[0]
    assert "3 groups needed a refit and shared 2" in found.notes[-1]
    assert found[["refitted", "route"]].iloc[0].tolist() == [18, "PSIS and 2 refits"]


def test_single_rows_have_scores_and_a_fit_may_be_named_future(table):
    found = pb.compare(past=fitted("conjugate", table), future=fitted("apart", table))
    assert found.pointwise.sum().to_dict() == pytest.approx(dict(found[["model", "elpd"]].values))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"future": "year", "leave_out": "site"}, "Give one of them"),
        ({"future": "yaer"}, "no fit's table has a column 'yaer'"),
        ({"future": True}, "takes the name of a column"),
        ({"future": "site"}, "site, row .* has no place in time"),
        ({"leave_out": "site"}, "Without site a the posterior is improper"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(pb.InputError, match=message):
        pb.compare(pb.poisson("y", table, by="site").fit(), **options)


def test_the_command(table, tmp_path, capsys):
    fits = {name: fitted(name, table) for name in ("conjugate", "apart")}
    paths = [str(fit.save(tmp_path / f"{name}.nc", keep=["year"])) for name, fit in fits.items()]
    out = tmp_path / "rows.csv"
    assert main(["compare", *paths, "--future", "year", "--pointwise", str(out)]) == 0
    assert "2003 to 2005" in " ".join(capsys.readouterr().out.split())
    expected = pb.compare(fits, future="year").pointwise
    assert pd.read_csv(out, index_col="row").to_numpy() == pytest.approx(expected.to_numpy())
    assert main(["compare", *paths, "--future", "year", "--leave-out", "site"]) != 0
    assert "--future and --leave-out ask" in capsys.readouterr().err


def test_a_left_out_group_is_new_to_a_group_term():
    rng, g = np.random.default_rng(2), np.arange(36) // 3
    table = pd.DataFrame({"g": g, "x": rng.normal(size=36), "n": 10})
    table["y"] = rng.binomial(10, special.expit(table["x"] / 2 + rng.normal(size=12)[g]))
    priors = {"Intercept": "normal(0, 2)", "x": "normal(0, 1)"}
    priors["sd(Intercept|g)"] = "student_t(30, 0, 1)"

    def fit_of(rows):
        return pb.binomial("y ~ x + (1 | g)", rows, trials="n", priors=priors).fit(seed=1)

    found = pb.compare(groups=fit_of(table), leave_out="g")
    assert found["refitted"].item() < len(table) / 2
    for group in (0, 5, 11):
        rest, held = fit_of(table[g != group]), table[g == group]
        rows = rest.structure.rows(held)
        chances = rows.outcome(rows.with_new_groups(rest.values(40_000, 1), rng))
        expected = np.log(chances.density(held["y"].to_numpy()).mean(axis=0))
        # With the group averaged out, a density varies over the draws by under half its size.
        slack = Z / 2 / np.sqrt(held_out.LEAST_SHARE * rest.size)
        scores = found.pointwise["groups"][held.index].to_numpy()
        assert scores == pytest.approx(expected, abs=slack)


@pytest.mark.parametrize("column", ["year", "site"])
def test_new_states_of_many_series_follow_their_own_last(table, column):
    structure = pb.normal("y ~ ar(year, by=site)", table).structure
    cases, term, states = Cases.of(structure), structure.terms[1], np.linspace(-2, 2, 24)
    given = {"Intercept": 3, "sigma": 2, term.sd_name: 1.5, term.rho_name: 0.8, term.title: states}
    values = {name: np.tile(x, (500, 1)).astype(float) for name, x in given.items()}
    known = (cases.frame[column] != cases.frame[column].max()).to_numpy()
    held = np.flatnonzero(~known)
    found = densities(cases, held, known, values, 32, np.random.default_rng(1))
    carried, index = 0.8 * (column == "year"), cases.rows.linear["mu"].coded[1].index[held]
    mean, sd = 3 + carried * states[index - 1], np.sqrt(4 + 1.5**2 * (1 - carried**2))
    ratios = np.exp(found.each - stats.norm.logpdf(cases.outcome[held], mean, sd))
    assert (abs(ratios.mean(axis=0) - 1) < Z * ratios.std(axis=0) / np.sqrt(500)).all()
