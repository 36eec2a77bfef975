import pandas as pd

from analyses._output import Results


def test_tables_are_written_without_the_digits_that_depend_on_the_processor(tmp_path):
    table = pd.DataFrame({"rate": [4.172593018e-11, 0.1 + 0.2, None], "count": 123_456_789})
    with Results("trial", "A trial", ["--out", str(tmp_path)]) as results:
        results.table("here", table)
        results.table("there", table.assign(rate=table["rate"] * (1 + 1e-14)))
    lines = ["rate,count", "4.172593e-11,123456789", "0.3,123456789", ",123456789"]
    for name in ("here", "there"):
        assert (tmp_path / f"{name}.csv").read_text().splitlines() == lines
