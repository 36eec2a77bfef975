"""Parquet files, whose columns keep the types they were saved with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from plainbayes.errors import DataError
from plainbayes.files.grid import Grid
from plainbayes.files.source import Source
from plainbayes.files.totals import without_totals

LARGE_ROWS = 2_000_000


@contextmanager
def opened(source: Source) -> Iterator[Any]:
    """The file, with damage anywhere in it turned into a refusal."""
    from pyarrow.parquet import ParquetFile

    try:
        stream = pa.OSFile(str(source.path)) if source.path else pa.BufferReader(source.data)
        with stream:
            yield ParquetFile(stream)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{source.name} is a damaged Parquet file: {error}") from None


def ordered_levels(source: Source, names: Sequence[str]) -> list[list[str]]:
    """For each column, the levels of an ordered categorical, which DuckDB reads as plain text."""
    found = []
    with opened(source) as file:
        for name in names:
            kind, levels = file.schema_arrow.field(name).type, []
            if pa.types.is_dictionary(kind) and kind.ordered and _is_text(kind):
                for group in range(file.num_row_groups):
                    for batch in islice(file.iter_batches(1, [group], [name]), 1):
                        levels += batch.column(0).dictionary.to_pylist()
            found.append(list(dict.fromkeys(levels)))
    return found


def read_columns(
    source: Source, names: Sequence[str], labels: Sequence[str], totals: str | None
) -> pd.DataFrame:
    """Load the named columns, and look in the columns of text for the label of a total."""
    with opened(source) as file:
        fields = file.schema_arrow
        text = [field.name for field in fields if _is_text(field.type)]
        table = file.read(list(dict.fromkeys([*names, *text])))
    columns = [
        column.cast(pa.float64())
        if pa.types.is_decimal(column.type) and name not in labels
        else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    searched = [
        column.cast(pa.large_string()) if _is_text(column.type) else column
        for column in columns
        if _is_text(column.type)
        or pa.types.is_integer(column.type)
        or pa.types.is_floating(column.type)
    ]
    grid = Grid([column.combine_chunks() for column in searched], np.arange(1, len(table) + 1))
    kept, notes = without_totals(grid, range(len(searched)), totals)
    frame = pa.table(columns, names=table.column_names).select(names).to_pandas()
    frame.index = pd.Index(grid.rows, name="row")
    if len(kept) < len(grid):
        frame = frame.loc[kept.rows]
    frame.attrs["notes"] = notes
    return frame


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())
