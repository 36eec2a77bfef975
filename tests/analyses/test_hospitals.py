import pandas as pd

from analyses import hospitals


def test_only_the_adjusted_funnel_finds_the_bad_hospital(tmp_path):
    hospitals.main(["--out", str(tmp_path)])
    crude, adjusted = (
        pd.read_csv(tmp_path / f"{name}_outliers.csv", index_col="group")["verdict"]
        for name in ("crude", "adjusted")
    )
    assert (crude[hospitals.SICK], adjusted[hospitals.SICK]) == ("very high", "within")
    assert crude[hospitals.BAD] != "very high" and adjusted[hospitals.BAD] == "very high"
