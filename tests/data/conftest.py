from itertools import count

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plainbayes.data.files import parquet, source


@pytest.fixture
def convert(tmp_path, monkeypatch):
    """A pandas or Arrow table in another engine. Files count as large whatever their size."""
    monkeypatch.setattr(parquet, "LARGE_ROWS", 0)
    monkeypatch.setattr(source, "LARGE_BYTES", 100)
    monkeypatch.setattr(source, "HEAD_BYTES", 600)
    paths = (tmp_path / f"table{number}" for number in count())

    def to(engine, table):
        if isinstance(table, pd.DataFrame):
            frame, arrow = table, pa.Table.from_pandas(table, preserve_index=False)
        else:
            frame, arrow = table.to_pandas(types_mapper=pd.ArrowDtype), table
        if engine == "dask":
            return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
        if engine in ("parquet", "csv"):
            path = next(paths)
            if engine == "csv":
                frame.to_csv(path, index=False)
            else:
                pq.write_table(arrow, path, row_group_size=max(1, len(arrow) // 3))
            return path
        return {
            "pandas": lambda: frame,
            "arrow": lambda: arrow,
            "polars": lambda: pl.from_arrow(arrow),
            "polars-lazy": lambda: pl.from_arrow(arrow).lazy(),
            "duckdb": lambda: duckdb.connect().from_arrow(arrow),
        }[engine]()

    return to
