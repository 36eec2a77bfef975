import numpy as np
import pandas as pd
import polars as pl
import pytest

import plainbayes as pb
from plainbayes.answers.comparison.table import stacking_weights
from plainbayes.data import observations


@pytest.fixture
def fits(airline):
    return {
        "per mile": pb.poisson("accidents", airline, exposure="miles").fit(),
        "per year": pb.poisson("accidents", airline).fit(),
        "trend": pb.poisson("accidents ~ year", airline, exposure="miles").fit(),
    }


def test_the_table_is_sorted_and_says_what_is_clear(fits):
    table = pb.compare(fits)
    assert list(table.columns[:7]) == ["model", "elpd", "se", "elpd_diff", "dse", "p", "weight"]
    assert table["elpd"].is_monotonic_decreasing
    assert table["model"].iloc[-1] == "per mile"
    assert table["elpd_diff"].to_numpy() == pytest.approx(table["elpd"] - table["elpd"][0])
    assert table["weight"].sum() == pytest.approx(1)
    assert "about equally well" in table.notes[0]
    assert "clearly better than 'per mile'" in table.notes[1]
    assert "With 10 rows" in table.notes[2]
    assert table.equals(pb.compare(fits))


def test_a_large_gap_that_rests_on_one_row_is_not_called_clear():
    y = [2, 3, 2, 4, 3, 3, 2, 30]
    table = pb.compare(pb.poisson(y).fit(), pb.poisson(y, priors={"rate": "constant(2.5)"}).fit())
    assert "but not clearly" in table.notes[0]


def test_fits_are_named_in_three_ways(fits):
    a, b = fits["per mile"], fits["per year"]
    assert set(pb.compare(a=a, b=b)["model"]) == {"a", "b"}
    assert set(pb.compare(a, b)["model"]) == {
        "poisson: accidents",
        "poisson: accidents, exposure miles",
    }
    twins = pb.compare([b, b])
    assert twins["model"].is_unique
    assert twins["weight"].tolist() == pytest.approx([0.5, 0.5])


def test_shuffled_rows_are_paired_by_their_numbers(airline, fits):
    shuffled = pb.poisson("accidents", airline.sample(frac=1, random_state=1)).fit()
    table = pb.compare(a=fits["per year"], b=shuffled)
    assert table["dse"].to_numpy() == pytest.approx(0, abs=1e-12)


def test_a_loaded_fit_and_a_grid_compare_like_the_original(fits, tmp_path):
    trend = fits["trend"]
    others = pb.load(trend.save(tmp_path / "a.nc")), trend.model.fit("grid", points=20)
    assert pb.compare(trend, *others)["elpd"].nunique() == 1


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: pb.binomial([1, 2, 4], trials=9), "in row 2, y is 3 in one"),
        (lambda: pb.binomial([1, 2], trials=9), "3 rows and 2"),
        (lambda: pb.binomial([3, 2, 1], trials=9), "but for their order"),
        (lambda: pb.binomial([1, 2, 3], trials=[9, 8, 9]), "trials in row 1 are 9 and 8"),
        (lambda: pb.normal([1, 2, 3]), "densities"),
    ],
)
def test_fits_of_different_data_are_refused(other, message):
    with pytest.raises(pb.DataError, match=message):
        pb.compare(pb.binomial([1, 2, 3], trials=9).fit(), other().fit())


def test_different_dropped_rows_are_refused_even_if_the_outcomes_coincide():
    table = pd.DataFrame(
        {"y": [1, 1, 1, 0], "a": ["u", None, "u", "u"], "b": ["v", "v", None, "v"]}
    )
    with pytest.raises(pb.DataError, match="has row 2"):
        pb.compare([pb.binomial("y", table, by=by, missing="drop").fit() for by in "ab"])


def test_what_is_not_a_fit_is_refused():
    model = pb.binomial(6, trials=9)
    for arguments in [(), (model,), (model.sample_prior(),)]:
        with pytest.raises(pb.InputError, match="compare"):
            pb.compare(*arguments)


def test_a_sample_of_a_lazy_table_is_refused(monkeypatch):
    monkeypatch.setattr(observations, "SAMPLE_ROWS", 50)
    with pytest.raises(pb.LimitError, match="needs every row"):
        pb.compare(pb.poisson("y", pl.LazyFrame({"y": np.arange(500)})).fit())


def test_stacking_recovers_the_shares_of_a_mixture():
    # Each model explains only its own rows, and the last explains none.
    elpd = np.where(np.arange(4)[:, None] == np.repeat([0, 1, 2], [70, 29, 1]), 0.0, -800.0)
    assert stacking_weights(elpd) == pytest.approx([0.7, 0.29, 0.01, 0], abs=1e-5)
