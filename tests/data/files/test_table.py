import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from plainbayes.data.files import open_table, read_table
from plainbayes.errors import DataError

AIRLINE = Path(__file__).parents[3] / "data" / "airline.csv"
CLEAN = AIRLINE.read_text()
GERMAN = CLEAN.replace(",", ";").replace(".", ",").replace("1066", "1.066")
HEADER, ROWS = CLEAN.split("\n", 1)


def read(text, **options):
    return read_table(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


def workbook(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


SAVED = {
    "german": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "old mac": CLEAN.replace("\n", "\r"),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "declared": "sep=;\n" + GERMAN,
    "title": "Accidents, worldwide, by year\n\n" + GERMAN,
    "long title": "Accidents, worldwide, by year, all carriers\n\n" + CLEAN,
    "details": "Author,Ann\nEdition,2\n\n" + CLEAN,
    "two headers": ",Counts,,Rates\n" + CLEAN,
    "units": f"{HEADER}\n,(count),(count),per 1e8 miles\n{ROWS}",
    "footnotes": CLEAN + "\nProvisional\nSource: ICAO, 1986\n",
    "joined": CLEAN.replace("1981", HEADER + "\n1981"),
    "thousands": CLEAN.replace("1066", '"1,066"'),
    "total": CLEAN + "Total,238,6919,0.13\n",
    "german total": GERMAN + "Summe;238;6.919;\n",
    "total first": f"{HEADER}\nTotal,238,6919,\n{ROWS}",
    "total in a phrase": CLEAN + "Total 1976-85,238,6919,\n",
    "unlabelled total": CLEAN + ",238,6919,1.26\n",
    "all": CLEAN + "All years,238,6919,0.126\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_table(way):
    pd.testing.assert_frame_equal(read(SAVED[way]).reset_index(drop=True), pd.read_csv(AIRLINE))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["München", "Köln", "Zürich"]),
        ("cp1252", ["São Paulo", "Bogotá", "Malmö"]),
        ("cp1252", ["Besançon", "Orléans", "Nîmes"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1251", ["Москва", "Казань", "Самара"]),
        ("cp932", ["東京", "大阪", "さいたま"]),
    ],
)
def test_windows_encodings_are_read_with_a_note(encoding, names):
    table = read(("city,n\n" + "".join(f"{name},5\n" for name in names)).encode(encoding))
    assert table["city"].tolist() == names
    assert "--encoding" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1 234,5", "1\u202f000", "−2,5"], [1234.5, 1000, -2.5]),
        (["1'234.5", "1’000"], [1234.5, 1000]),
        (["1,23,456", "7"], [123456, 7]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["12%", "7,5 %", "0"], [0.12, 0.075, 0]),
        (["$1,200.50", "($3)", "-$4", "5"], [1200.5, -3, -4, 5]),
        (["12,5 €", "3-"], [12.5, -3]),
        (["1", "NA", "#N/A", "-", ""], [1, np.nan, np.nan, np.nan, np.nan]),
        (["5000000000", "+1"], [5_000_000_000, 1]),
        (["0.1234567890123456789", "1e-320"], [0.1234567890123456789, 1e-320]),
        (["Yes", "no", "NO"], [True, False, False]),
        (["007", "1", "01"], ["007", "1", "01"]),
        (["1935-", "1940-"], ["1935-", "1940-"]),
        (["<20", "20-", "40-", "60+"], ["<20", "20-", "40-", "60+"]),
        (["NA", "EU", "None"], ["NA", "EU", "None"]),
        (["F", "F"], ["F", "F"]),
        (["0x1F", "0x20"], ["0x1F", "0x20"]),
    ],
)
def test_cells_are_typed_as_people_mean_them(cells, values):
    table = read("g;y\n" + "".join(f"a;{cell}\n" for cell in cells))
    np.testing.assert_equal(table["y"].tolist(), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('g,y\na,5\nb,"1,234"\n', r'y, row 3: .1,234.*decimal=",".*--decimal ,'),
        ("g;y\na;1.234\n", r"y, row 2: '1.234' could be 1.234 or 1234"),
        ("g\ty\na\t877\nb\t1.066\n", "row 3: '1.066' could be"),
        ("y\n1,234\n2,345\n", "row 2: '1,234' could be"),
        ("g;y\na;1,5\nb;2.5\nc;3,5\n", "row 3: '2.5' is not a number with ','"),
        ("g,y\na,1\n\nb,12a\nc,3\n", "y, row 4: '12a' is not a number.*labels"),
        ("g,y\na,<5\nb,<5\nc,30\n", "row 2: '<5'"),
        ("g,y\na,5%\nb,7\n", "row 3: '7' is not in %"),
        ("g,y\na,$5\nb,€7\n", "row 3.*one unit"),
        ("g,y\na,1\nb,1,234\nc,2\n", "row 3.*3 cells"),
        ("g,y\na,1,5\nb,2,5\n", "row 2.*3 cells"),
        ('g,y\n"a,1\nb,2\n', "row 2: a quote"),
        ('g,y\n"a,1\nb,2\n"c,3\n', "row 2: a quote"),
        (ROWS, "no column names"),
        ("y,y\n1,2\n", "2 columns named 'y'"),
        ("g,y\na,1\nb,2\nTotal,4\n", "Row 4.*not the sum.*--totals drop"),
        ("g,y\na,1\nb,2\nc,6\nAverage,3\n", "Row 5.*average"),
        ("g,y,n\na,1,10\nb,2,20\nc,4,40\nWorld,7,70\n", "Row 5.*equals the sum"),
        ("", "empty"),
        (" \n,,\n", "empty"),
        ("g,y\n", "no rows"),
        ('[{"y": 1}]', "JSON"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"PAR1 cut short", "damaged"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:40], "cannot be read"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("g;y\na;1.234\n", {"decimal": ","}, [1234]),
        ("g;y\na;1.234\n", {"decimal": "."}, [1.234]),
        ("g,y\na,1.234\n", {}, [1.234]),
        ("y\n1,5\n2,25\n", {}, [1.5, 2.25]),
        ("Body weights\ny\n1\n5\n", {}, [1, 5]),
        (",y\n0,4\n1,5\n", {}, [4, 5]),
        ("g,y\na,\nb,5\n", {}, [np.nan, 5]),
        ("g,y\na,5\nb,\n", {}, [5, np.nan]),
        ("g,y\nNew York,5\nSan Luis Obispo County,\n", {}, [5, np.nan]),
        ("g,y\n#1,5\n#2,6\n", {}, [5, 6]),
        ("g,y\na,b\nc,d\n", {}, ["b", "d"]),
        ("y,2019,2020\na,1,2\nb,5,6\n", {}, ["a", "b"]),
        ("y,1,2\na,1,2\nb,5,6\n", {"header_row": 1}, ["a", "b"]),
        ("a,b\nx,y\n1,2\n", {"header_row": 2}, [2]),
        ("g:y\na:1\n", {"delimiter": ":"}, [1]),
        ("y\n1\n1.0\n10\n", {"labels": ["y"]}, ["1", "1.0", "10"]),
        ("g,y\na,1\nTotal,4\n", {"totals": "keep"}, [1, 4]),
        ("g,y\na,1\nTotal,4\n", {"totals": "drop"}, [1]),
        ("y\n1\n2\n3\n", {}, [1, 2, 3]),
        ("y\n5\n7\n4\n9\n6\n8\n39\n", {}, [5, 7, 4, 9, 6, 8]),
        ("g,y,x\na,1,5\nb,2,6\nc,3,\n", {}, [1, 2, 3]),
        ("g,y\nTotal hip,4\nHernia,3\nTotal knee,9\n", {}, [4, 3, 9]),
        ("g,y\nGood,4\nAverage,9\nPoor,2\n", {}, [4, 9, 2]),
        ("g,y\na,1\na,2\na Total,3\nb,4\nb,5\nb Total,9\nGrand Total,12\n", {}, [1, 2, 4, 5]),
        ("g,y\na,1\na,2\n,3\nb,4\nb,5\n,9\n", {}, [1, 2, 4, 5]),
    ],
)
def test_data_rows_are_kept_and_no_others(text, options, values):
    np.testing.assert_equal(read(text, **options)["y"].tolist(), values)


def test_rows_and_notes_follow_the_spreadsheet():
    table = read('Trial 7\n\ng,y\n"two\nlines",1\n\nb,2\nTotal,3\n')
    assert (table.index.name, table.index.tolist()) == ("row", [4, 6])
    assert [note[:5] for note in table.attrs["notes"]] == ["Row 1", "Empty", "Row 7"]


def test_unused_columns_never_matter():
    table = open_table(io.StringIO('y,a,a,,b\n1,"1,234",x,5,1\n5,3,2,6,12a\n'))
    assert table.select(["y"])["y"].tolist() == [1, 5]
    with pytest.raises(DataError, match="Did you mean 'y'"):
        table.select(["Y"])


@pytest.mark.parametrize("title", ["", "A title\n"])
def test_long_files_are_read_exactly(title):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"g": rng.choice(["NA", "a, b", "é"], 9000), "y": rng.normal(size=9000)})
    table = read(title + frame.to_csv(index=False))
    pd.testing.assert_frame_equal(table.reset_index(drop=True), frame, check_exact=True)


def test_workbooks():
    rows = [[], [None, "g", "y", "ok"], [None, "007", 1.234, True], [None, None, "2,5", False]]
    table = read(workbook(merge="B3:B4", notes=[["Read me"]], data=rows))
    assert table.to_dict("list") == {"g": ["007", "007"], "y": [1.234, 2.5], "ok": [True, False]}
    assert table.index.tolist() == [3, 4]
    two = workbook(first=rows, second=[["y"], [1], [5]], blank=[])
    with pytest.raises(DataError, match=r"'first', 'second'.*--sheet"):
        read(two)
    assert read(two, sheet="second")["y"].tolist() == read(two, sheet=2)["y"].tolist() == [1, 5]
    with pytest.raises(DataError, match="Did you mean 'first'"):
        read(two, sheet="First")


def test_parquet_keeps_its_types_and_loses_its_total(tmp_path):
    frame = pd.DataFrame({"g": pd.Categorical(["1", "2", "Total"]), "y": [1.5, 2, 3.5]})
    frame.to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").to_dict("list") == {"g": ["1", "2"], "y": [1.5, 2]}


def test_paths_are_only_paths(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    with pytest.raises(DataError, match="no file"):
        open_table(tmp_path / "*.csv")
    with pytest.raises(DataError, match="folder"):
        open_table(tmp_path)


def test_standard_input_needs_nothing_heavy():
    script = (
        "import sys; from plainbayes.data.files import read_table; print(len(read_table('-')), "
        "{'chardet', 'duckdb', 'python_calamine', 'pyarrow.parquet'} & set(sys.modules))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], input=CLEAN, text=True, capture_output=True
    )
    assert run.stdout == "10 set()\n"
