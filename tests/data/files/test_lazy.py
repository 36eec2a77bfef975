import gzip

import duckdb
import narwhals as nw
import pandas as pd
import pytest

from plainbayes.data.files import open_table, parquet, read_table, source
from plainbayes.errors import DataError

ROWS = "007,1,yes\nNA,2,no\n" * 500


@pytest.fixture
def large(tmp_path, monkeypatch):
    """Save a file under an awkward name, with the threshold of size lowered below it."""
    monkeypatch.setattr(source, "LARGE_BYTES", 2000)
    monkeypatch.setattr(source, "HEAD_BYTES", 1000)

    def save(text):
        (tmp_path / "it's 1.csv").write_text("a decoy for the pattern\n")
        path = tmp_path / "it's [1]*.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save


PLAIN = "g,y,ok\n" + ROWS
SAME = {
    "plain": PLAIN,
    "a late fraction": PLAIN + "b,2.5,no\n" + ROWS,
    "late oddities": PLAIN + ' é ,−3 ,NO\nb,NA,\n\n,,\nb,"1,234.5",no\nb,1e-3,no\n' + ROWS,
    "title and footnote": '"A\ntitle"\n\n' + PLAIN + "\nSource: a survey\n",
    "windows": ("\ufeffTitle,,\n\n" + PLAIN).replace("\n", "\r\n"),
    "joined": PLAIN + PLAIN,
    "line breaks": PLAIN + '"a\nb",3,no\n' * 200,
    "semicolons": PLAIN.replace(",", ";") + "b;2,5;no\nb;1.234,5;no\n",
    "percent": PLAIN.replace(",1,", ",1%,").replace(",2,", ",2.5%,"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "names": 'g,"y""; --",Y\n' + ROWS,
}


@pytest.mark.parametrize("way", SAME)
def test_a_relation_has_what_loading_gives(large, way):
    path = large(SAME[way])
    table = open_table(path)
    relation = table.select(table.columns)
    assert isinstance(relation, duckdb.DuckDBPyRelation)
    loaded = read_table(path).reset_index(drop=True)
    pd.testing.assert_frame_equal(relation.df(), loaded, check_dtype=False, check_exact=True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,12a,no", "y: '12a' is not a number"),
        ("b,1_0,no", "'1_0' is not a number"),
        ("b,1e,no", "'1e' is not a number"),
        ("b,5%,no", "'5%' is not a number"),
        ('b,"1,234",no', "--decimal"),
        ("b,1,maybe", "neither yes nor no"),
        ("Subtotal,1500,", "total"),
        ("b,1,234,no", "Columns"),
    ],
)
def test_a_bad_cell_far_down_raises(large, row, message):
    relation = open_table(large(f"{PLAIN}{row}\n{ROWS}")).select(["y", "ok"])
    with pytest.raises(duckdb.Error, match=message):
        relation.fetchall()


@pytest.mark.parametrize("last", ["Total,1500,", ",1500,"])
def test_a_final_total_is_not_counted(large, last):
    path = large(f"{PLAIN}{last}\n")
    with pytest.raises(DataError, match="--totals drop"):
        open_table(path).select(["y"])
    assert open_table(path, totals="drop").select(["y"]).sum("y").fetchall() == [(1500,)]
    assert open_table(path, totals="keep").select(["y"]).sum("y").fetchall() == [(3000,)]


def test_subtotals_are_not_counted(large):
    path = large("g,y\n" + "a,1\na,2\na total,3\n" * 500 + "Grand total,1500\n")
    assert open_table(path, totals="drop").select(["y"]).sum("y").fetchall() == [(1500,)]


def test_large_parquet_is_grouped_through_narwhals(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "LARGE_ROWS", 2)
    path = tmp_path / "g=x" / "it's [1].parquet"
    path.parent.mkdir()
    pd.DataFrame({"Y": 0, "g": ["a", "a", "b"], "y": [1, 2, 4]}).to_parquet(path)
    relation = open_table(path).select(["g", "y"], labels=["g"])
    sums = nw.from_native(relation).group_by("g").agg(nw.col("y").sum()).sort("g")
    assert sums.to_native().fetchall() == [("a", 3), ("b", 4)]
