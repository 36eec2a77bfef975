import pandas as pd

from analyses import airline


def test_the_main_job(tmp_path, capsys):
    airline.main(["--seed", "7", "--out", str(tmp_path)])
    table = pd.read_csv(tmp_path / "forecasts.csv").set_index("model")
    table.index = [name.split(":")[0] for name in table.index]
    intervals = table[["lower", "upper"]].to_numpy().tolist()
    assert intervals[:6] == [[14, 34], [22, 46], [638, 747], [904, 1034], [9, 30], [10, 30]]

    failed = table["failed"]
    assert ["dispersion" in failed[part] for part in "acd"] == [False, True, True]
    assert "trend" in failed["b"]
    improved = table.loc[["e1", "e2", "e3"]]
    assert improved["seen"].between(improved["lower"], improved["upper"]).all()

    printed, page = capsys.readouterr().out, (tmp_path / "README.md").read_text("utf-8")
    assert printed.count("NUTS agrees with the exact answer") == 7
    miles = pd.read_csv(tmp_path / "f_miles.csv")
    for way in ("alone", "trend"):
        assert miles[way].between(miles["least"], miles["most"]).all()
    deaths = pd.read_csv(tmp_path / "f_forecasts.csv").query("model == 'd'").set_index("miles")
    widths = deaths["upper"] - deaths["lower"]
    assert widths["as rounded"] < widths["alone"] < widths["along the trend, 1986 too"] / 2
    pictures = sorted(path.name for path in tmp_path.glob("*.png"))
    assert len(pictures) == 7 * 3 + 1
    assert all(f"({name})" in page for name in pictures)
