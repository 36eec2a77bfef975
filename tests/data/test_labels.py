from datetime import date

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.data.labels import factorize, locate
from plainbayes.errors import DataError


@pytest.mark.parametrize(
    ("values", "labels", "index"),
    [
        (["10", "01", "1"], ("01", "1", "10"), [2, 0, 1]),
        ([10, 9, 10], ("9", "10"), [1, 0, 1]),
        ([3.0, 2.5, -0.0], ("0", "2.5", "3"), [2, 1, 0]),
        (np.array([0.2, 0.1], dtype="float32"), ("0.1", "0.2"), [1, 0]),
        (pd.array([2**60 + 1, 2**60], dtype="Int64"), (str(2**60), str(2**60 + 1)), [1, 0]),
        ([True, False], ("False", "True"), [1, 0]),
        (["b", 10, 9.5, date(2020, 1, 2)], ("9.5", "10", "2020-01-02", "b"), [3, 1, 0, 2]),
        (pd.to_datetime(["2021-01-01", "2020-05-01"]), ("2020-05-01", "2021-01-01"), [1, 0]),
        (pd.Categorical(["hi", "lo"], ["lo", "mid", "hi"], ordered=True), ("lo", "hi"), [1, 0]),
        (pd.Categorical(["hi", "lo"], ["lo", "mid", "hi"]), ("hi", "lo"), [0, 1]),
        (pd.Categorical([10, 9], [10, 9]), ("9", "10"), [1, 0]),
    ],
)
def test_labels_are_sorted_and_found_again(values, labels, index):
    frame = pd.DataFrame({"g": values})
    found = factorize(frame, ["g"], ":")
    assert (found[0].tolist(), found[1]) == (index, labels)
    assert locate(frame, ["g"], ":", labels).tolist() == index


def test_a_number_matches_however_it_is_stored():
    frame = pd.DataFrame({"g": pd.Series([3, 3.0, "3", "03"], dtype=object), "h": "x"})
    assert locate(frame, ["g", "h"], ":", ("1:x", "3:x")).tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [1, "1"]}, "share the label '1'"),
        ({"a": ["x:y", "x"], "b": ["z", "y:z"]}, "share the label 'x:y:z'"),
        ({"a": ["x", None]}, "missing"),
        ({"a": [[1], [2]]}, "compound"),
    ],
)
def test_refusals(columns, message):
    with pytest.raises(DataError, match=message):
        factorize(pd.DataFrame(columns), list(columns), ":")


def test_combinations_past_the_range_of_an_integer_stay_apart():
    values = np.arange(10_000)[::-1]
    frame = pd.DataFrame(dict.fromkeys("abcdef", values))
    index, labels = factorize(frame, list("abcdef"), ", ")
    np.testing.assert_array_equal(index, values)
    assert labels[10] == "10, 10, 10, 10, 10, 10"


def test_a_fit_points_out_labels_that_look_alike_once(tmp_path):
    fit = pb.poisson([1, 2, 3], by=["Kent", "kent.", "Avon"]).fit()
    for one in (fit, pb.load(fit.save(tmp_path / "fit.nc"))):
        for shown in (one, one.model, one.league(), one.decide()):
            assert repr(shown).count("has both 'Kent' and 'kent.'") == 1
    assert not pb.poisson([1, 2], by=["Kent", "Avon"]).fit().notes


@pytest.mark.parametrize("storage", ["pyarrow", "python"])
@pytest.mark.parametrize("extra", [[], ["10", "9"]])
def test_text_sorts_the_same_however_it_is_stored(storage, extra):
    texts = ["b", "B", "é", "\uff21", "\U0001f600", "", "a b", "-1", "b", *extra]
    stored, loose = (
        factorize(pd.DataFrame({"g": pd.Series(texts, dtype=dtype)}), ["g"], ":")
        for dtype in (pd.StringDtype(storage), object)
    )
    assert (stored[0].tolist(), stored[1]) == (loose[0].tolist(), loose[1])
