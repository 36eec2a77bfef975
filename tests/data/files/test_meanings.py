"""Headers, codes, dates and categories are read as the table's author meant them."""

import io
import json

import openpyxl
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.cli import main
from plainbayes.data.files import source

BODY = "North,31,35,6120,6200\nSouth,48,41,9433,9510\nEast,17,22,4051,4100\n"
JOINED = ["region", "deaths 2019", "deaths 2020", "people 2019", "people 2020"]


def opened(text, **options):
    return pb.open_table(io.StringIO(text), **options)


def read(text, **options):
    return pb.read_table(io.StringIO(text), **options)


def workbook(rows, merged=(), hidden=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for row in hidden:
        book.active.row_dimensions[row].hidden = True
    book.save(stream := io.BytesIO())
    return io.BytesIO(stream.getvalue())


@pytest.fixture(params=["loaded", "lazy"])
def file(request, tmp_path, monkeypatch):
    if request.param == "lazy":
        monkeypatch.setattr(source, "LARGE_BYTES", 1000)
        monkeypatch.setattr(source, "HEAD_BYTES", 600)

    def save(header, rows, last=""):
        (tmp_path / "table.csv").write_text(f"{header}\n{rows * 100}{last}")
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    "header",
    [
        "region,deaths,,people,\n,2019,2020,2019,2020\n",
        ",deaths,,people,\nregion,2019,2020,2019,2020\n",
        "region,deaths,deaths,people,people\nregion,2019,2020,2019,2020\n",
        "Table 1\n\nregion,deaths,,people,\n,2019,2020,2019,2020\n",
    ],
)
def test_two_header_rows_are_joined(header):
    table = read(header + BODY)
    assert list(table.columns) == JOINED
    assert table["deaths 2019"].tolist() == [31, 48, 17]
    assert "joined" in table.attrs["notes"][-1]


def test_other_second_headers():
    words = read("region,deaths,,people,\n,men,women,men,women\n" + BODY)
    assert list(words.columns[:3]) == ["region", "deaths men", "deaths women"]
    unmerged = read("region,deaths,people\n,2020,2020\nNorth,31,6120\nSouth,48,9433\n")
    assert unmerged["people 2020"].tolist() == [6120, 9433]
    rows = [["region", "deaths", None], [None, 2019, 2020], ["a", 3, 4], ["b", 8, 6]]
    merged = pb.read_table(workbook(rows, ["A1:A2", "B1:C1"]))
    assert merged.to_dict("list")["deaths 2020"] == [4, 6]


def test_a_first_row_of_data_is_no_header():
    assert len(read("g,born,died\n,1950,2020\nb,1931,1999\nc,1940,2011\n")) == 3
    assert len(read("g,y,\na,1,checked\nb,5,\nc,3,late\n")) == 3
    told = read("region,deaths,,people,\n,2019,2020,2019,2020\n" + BODY, header_row=1)
    assert len(told) == 4
    assert "both look like column names" in told.attrs["notes"][0]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["1.1", "1.10", "1.2"], ("1.1", "1.10", "1.2")),
        (["1.9", "1.10", "2.5"], ("1.10", "1.9", "2.5")),
        (["0", "1", "2", "3+"], ("0", "1", "2", "3+")),
        (["10.0", "2.0", "-1.0"], ("-1", "2", "10")),
        (["yes", "no"], ("False", "True")),
    ],
)
def test_categories_stay_as_written_where_numbers_would_spoil_them(file, cells, levels):
    path = file("x,y", "".join(f"{cell},{y}\n" for cell in cells for y in (4, 7)))
    assert pb.normal("y ~ C(x)", path).structure.regression.design.levels == {"x": levels}


def test_a_formula_may_copy_the_spaces_around_a_name_in_the_file(file):
    path = file("y , x ", "4,1\n7,2\n5,4\n9,5\n")
    copied, plain = pb.normal("`y ` ~ ` x `", path), pb.normal("y ~ x", path)
    pd.testing.assert_frame_equal(copied.fit().summary(), plain.fit().summary())


def test_a_thousands_point_in_a_comma_file_is_a_doubt():
    text = "g,y\na,2.590\nb,766\nc,1.210\n"
    with pytest.raises(pb.DataError, match=r"'2.590' could be 2.59 or 2590"):
        read(text)
    assert read(text, decimal=",")["y"].tolist() == [2590, 766, 1210]


def test_na_among_labels_is_a_doubt():
    text = "g,y\na,1\nNA,5\nb,2\n"
    assert "--na-values NA" in " ".join(pb.poisson("y", opened(text), by="g").structure.notes)
    model = pb.poisson("y", opened(text, na_values="NA"), by="g", missing="drop")
    assert model.fit().variables == ["rate[a]", "rate[b]"]


def test_declared_codes_are_missing():
    text = "g,age,y\na,999,999\nb,40,-99.0\nc,31,refused\nd,9990,5\n"
    table = read(text, na_values=[999, -99, "refused"])
    assert table[["age", "y"]].isna().sum().tolist() == [1, 3]
    assert "(999): 1" in table.attrs["notes"][0]
    assert opened(text, na_values={"y": 999}).select(["age"])["age"].iloc[0] == 999
    with pytest.raises(pb.DataError, match="Did you mean 'age'"):
        read(text, na_values={"Age": 999})


@pytest.mark.parametrize("codes", [["999,-99"], ["y=999", "y=-99"]])
def test_codes_and_grouped_trials_on_the_command_line(tmp_path, capsys, codes):
    (tmp_path / "a.csv").write_text("y\n30\n999\n-99\n45\n")
    words = ["fit", str(tmp_path / "a.csv"), "y", "--family", "binomial", "--trials", "1,200"]
    flags = [word for code in codes for word in ("--na-values", code)]
    (tmp_path / "new.csv").write_text("trials\n100\n")
    flags += ["--predict", str(tmp_path / "new.csv")]
    assert main([*words, *flags, "--drop-missing", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)["summary"]
    assert row["estimate"] == pytest.approx(75 / 2400, rel=0.02)


def test_a_comma_in_counts_groups_thousands(file):
    path = file("y,n", '30,"1,200"\n45,"2,000"\n')
    assert pb.binomial("y", path, trials="n").structure.cells.size.tolist() == [320_000]
    with pytest.raises(pb.DataError, match="could be"):
        pb.poisson("y", path, exposure="n")


def test_a_workbooks_merged_numbers_truths_and_hidden_rows():
    rows = [["year", "ok", "y"], [2019, True, 3], [None, False, 5], [2020, True, 9]]
    table = pb.read_table(workbook(rows, ["A2:A3"], hidden=[3]))
    assert table["year"].tolist() == [2019, 2019, 2020]
    merged, hidden = table.attrs["notes"]
    assert "2019 does in rows 2 to 3" in merged
    assert "by a filter" in hidden
    fit = pb.poisson("y", pb.open_table(workbook(rows)), by="ok").fit()
    assert fit.variables == ["rate[False]", "rate[True]"]
    assert fit.predict({"ok": [True]}, kind="rate").mean() == fit["rate[True]"].mean()


@pytest.mark.parametrize(
    "footnote",
    [
        "Source: ONS, 2020",
        "Figures are provisional, and may change.",
        "\nSmall counts, rounded up",
        "\n* Provisional data, 2020",
    ],
)
def test_a_footnote_with_a_comma(footnote):
    assert read(f"g,y\na,1\nb,5\nc,3\n{footnote}\n")["y"].tolist() == [1, 5, 3]


def test_a_last_record_with_words_for_a_number_is_no_footnote():
    with pytest.raises(pb.DataError, match="'not yet reported' is not a number"):
        read("g,y\na,1\nb,5\nRoyal Free London NHS Trust,not yet reported\n")


def test_dates_with_named_months(file):
    spelt = ["15 Jan 2023", "5-Feb-2023", '"March 1, 2023"', "2nd sept 2024"]
    table = pb.open_table(file("date,y", "".join(f"{date},1\n" for date in spelt)))
    found = table.select(["date"])
    dates = (found if isinstance(found, pd.DataFrame) else found.df())["date"].tolist()
    assert dates[:4] == ["2023-01-15", "2023-02-05", "2023-03-01", "2024-09-02"]
    assert pb.poisson("y ~ date", table).structure.regression.design.dates == {"date"}


@pytest.mark.parametrize("limit", ["<5", "> 100", "≤0.8"])
def test_a_limit_is_censored_in_the_outcome_and_refused_elsewhere(file, limit):
    path = file("g,y", "1,7\n2,12\n", f"3,{limit}\n4,9\n")
    for data in (path, {"y": [7, 12, limit], "g": [1, 2, 3]}):
        cells = pb.normal("y", data).structure.cells
        assert cells.count[cells.limits[:, 0] < cells.limits[:, 1]].sum() == 1
    with pytest.raises(pb.DataError, match="Only the outcome can be censored"):
        pb.normal("g ~ y", path)


@pytest.mark.parametrize("limit", ["<LOD", "ND"])
def test_a_limit_without_a_number_is_never_called_missing(file, limit):
    path = file("g,y", "a,7\nb,12\n", f"c,{limit}\nd,9\n")
    for data in (path, {"y": [7, 12, limit]}):
        with pytest.raises(pb.DataError, match=r"as in <0\.5") as caught:
            pb.normal("y", data)
        assert not any(word in str(caught.value) for word in ("blank", "na_values", "leave"))
