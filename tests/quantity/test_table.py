import io
import pickle

import numpy as np
import pandas as pd
import pytest

from plainbayes.quantity.digits import format_interval, format_probability
from plainbayes.quantity.table import Table, display


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((1e9, 1e9 - 1e-3, 1e9 + 1e-3), "1000000000.00000 999999999.99900 1000000000.00100"),
        ((4e-11, 3e-11, 5.5e-11), "4.00e-11 3.00e-11 5.50e-11"),
        ((5e9, 5e9 - 1e5, 5e9 + 1e5), "5000000000 4999900000 5000100000"),
        ((5.71e12, 4.1e12, 7.32e12), "5.71e12 4.10e12 7.32e12"),
        ((0.02, 3e-7, 512.3), "0.020 3.0e-7 512"),
        ((-1e-9, -1.96, 1.96), "0 -1.96 1.96"),
        ((2.5, 2.5, 2.5), "2.5 2.5 2.5"),
        ((np.nan, 1.5, np.inf), "NaN 1.5 inf"),
    ],
)
def test_intervals(values, expected):
    assert " ".join(format_interval(*values)) == expected


def test_rounding_never_costs_more_than_a_hundredth_of_the_interval():
    rng = np.random.default_rng(1)
    for centre in rng.choice([-1, 1], 2000) * 10 ** rng.uniform(-30, 30, 2000):
        half = abs(centre) * 10 ** rng.uniform(-12, 3)
        values = centre, centre - half, centre + half
        shown = [float(text) for text in format_interval(*values)]
        assert shown == pytest.approx(values, abs=half / 50, rel=0)


@pytest.mark.parametrize("p", [5e-324, 1e-44, 4e-4, 0.9995, 0.99951, 1 - 1e-9, 1 - 2**-53])
def test_a_probability_is_never_rounded_to_certainty(p):
    assert 0 < float(format_probability(p)) < 1


def test_display_rounds_by_row_and_leaves_the_numbers():
    table = Table({"estimate": [24.0, 0.59177], "lower": [14, 0.35435], "upper": [34, 0.80247]})
    table["mean"] = [23.86, 0.58824]
    rows = [["24", "14", "34", "23.9"], ["0.592", "0.354", "0.802", "0.588"]]
    assert display(table).to_numpy().tolist() == rows
    assert pd.read_csv(io.StringIO(table.to_csv())).estimate[1] == 0.59177


def test_any_columns_are_shown_and_escaped():
    columns = {
        "<i>": ["<b>", None],
        "ok": [True, False],
        3: [0.123456, np.nan],
        "lower": ["a", "b"],
    }
    table = Table(columns, index=["first", "second"], notes=["<script>"])
    assert all(text in str(table) for text in ("first", "0.1235", "True", "<script>"))
    assert not any(tag in table._repr_html_() for tag in ("<i>", "<b>", "<script>"))
    assert "Empty" in repr(table.iloc[:0])
    assert "second" in repr(table.T)
    assert "second" in repr(table[[]])


def test_long_tables_are_cut():
    lines = repr(Table({"x": np.arange(100_000) / 7})).splitlines()
    assert (len(lines), lines[-2].strip(), lines[-1]) == (23, "14286", "[100,000 rows]")


def test_notes_follow_the_table():
    one, two = Table({"k": [1, 2]}, notes=["One."]), Table({"k": [2]}, notes=["Two.", "One."])
    for same in (one[one.k > 1], one[["k"]], one.copy(), pickle.loads(pickle.dumps(one))):
        assert same.notes == ("One.",)
    assert pd.concat([one, two]).notes == one.merge(two).notes == ("One.", "Two.")
    assert one.merge(pd.DataFrame({"k": [2], "v": [5]})).v.tolist() == [5]


def test_a_raw_average_has_the_digits_of_the_estimate_beside_it():
    row = {"raw": [1978.503], "estimate": [1978.49], "lower": [1978.1], "upper": [1979.2]}
    assert display(Table(row))["raw"].tolist() == ["1978.50"]
