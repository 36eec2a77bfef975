import numpy as np
import pandas as pd
import polars as pl
import pytest

import plainbayes as pb
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import as_source


def fingerprint(model):
    return model.structure.observations.fingerprint


@pytest.mark.parametrize(
    "table",
    [
        {"y": [1, 2], "n": 5},
        [{"y": 1, "n": 5}, {"y": 2, "n": 5}],
        pd.DataFrame({"y": [1, 2]}, index=pd.Index([5, 5], name="n")),
        pl.DataFrame({"y": [1, 2], "n": 5, "unused": pl.Series([object()] * 2, dtype=pl.Object)}),
    ],
)
def test_ways_to_give_a_table(table):
    assert to_pandas(as_source(table).select(["y", "n"])).to_numpy().tolist() == [[1, 5], [2, 5]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (3, "must be a table"),
        ({"Y": [1]}, "Did you mean 'Y'"),
        ({"y": [1, 2], "n": [1]}, "1 values, and there are 2 rows"),
        ({"y": np.ones((2, 2))}, "flat list"),
        ({"y": pd.Series([1, 2]), "n": pd.Series([3, 4], [1, 0])}, "indexed differently"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "more than one column"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(pb.DataError, match=message):
        as_source(table).select(["y"])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"y": [1, 2], "g": ["a", [1]]}),
        pl.DataFrame({"y": [1, 2], "g": [[1], [2]]}),
        pl.LazyFrame({"y": [1, 2], "g": [[1], [2]]}),
    ],
)
def test_lists_cannot_name_groups(table):
    with pytest.raises(pb.DataError, match="g holds lists"):
        pb.poisson("y", table, by="g")


def test_a_lazy_table_takes_one_number_but_no_array():
    with pytest.raises(pb.DataError, match="one number"):
        pb.binomial("y", pl.LazyFrame({"y": [1, 2]}), trials=[5])


def test_a_file_gives_its_rows_when_no_column_is_needed(tmp_path):
    (tmp_path / "new.csv").write_text("name,age\nA,1\nB,7\n")
    assert len(pb.binomial(6, trials=9).fit().predict(tmp_path / "new.csv", trials=3)) == 2


def test_later_edits_do_not_reach_a_model():
    table = pd.DataFrame({"y": [1.0, 2.0], "x": [3, 4]})
    model = pb.poisson("y", table)
    table.loc[0] = 9
    assert model.structure.observations.rows("x").to_numpy().tolist() == [[1, 3], [2, 4]]


def test_the_fingerprint_tells_apart_what_a_model_does():
    columns = [
        [1, 2, 1, 2],
        ["1", "2", "1", "2"],
        pd.Categorical([1, 2, 1, 2]),
        pd.Categorical(["1", "2", "1", "2"], ["2", "1"], ordered=True),
        [2**60, 5, 2**60, 5],
        [2**60 + 1, 5, 2**60 + 1, 5],
        [1.0, 2.0, 1.0, 2.0],
    ]
    found = [fingerprint(pb.poisson("y", {"y": [1, 2, 3, 4], "g": g}, by="g")) for g in columns]
    assert len(set(found)) == 6
    assert found[0] == found[-1]
