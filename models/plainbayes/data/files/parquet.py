"""Parquet files, whose columns keep the types they were saved with."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plainbayes.data.files import sql
from plainbayes.data.files.options import Options, declared_note
from plainbayes.data.files.raw import RawTable, is_text
from plainbayes.data.files.source import FileBytes
from plainbayes.data.files.summaries import HEAD_ROWS, holds_its_sum, outsized
from plainbayes.data.files.totals import SHORT_ROWS, labels_of_totals, without_totals
from plainbayes.errors import DataError

LARGE_ROWS = 2_000_000
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}


@contextmanager
def opened(source: FileBytes) -> Iterator[Any]:
    """The file, with damage anywhere in it turned into a refusal."""
    from pyarrow.parquet import ParquetFile

    try:
        stream = pa.OSFile(str(source.path)) if source.path else pa.BufferReader(source.data)
        with stream:
            yield ParquetFile(stream)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{source.name} is a damaged Parquet file: {error}") from None


def relation(source: FileBytes, places: dict[str, int], labels: set[int], options: Options) -> Any:
    """The wanted columns of a large file. Its first rows and its statistics betray any totals."""
    assert source.path is not None
    scan = f"read_parquet({sql.path(source.path)}, hive_partitioning = false)"
    query, values = sql.Query(scan, options.totals), {}
    search = options.totals != "keep"
    with opened(source) as file:
        head = pa.table(next(file.iter_batches(HEAD_ROWS)))
        raw, searched = _searchable(head.columns)
        if search and (found := labels_of_totals(raw, options.totals, source.name)):
            query.exclude_labelled(f"#{searched[found[0]] + 1}", found[1])
        for name, place in places.items():
            field = head.field(place)
            value = f"#{place + 1}"  # by place, since DuckDB renames some columns
            if pa.types.is_duration(field.type):  # which DuckDB reads as a bare integer
                value = f"to_microseconds(({value} * {_MICROSECONDS[field.type.unit]})::BIGINT)"
            for code in _missing_values(options.missing_codes(field.name), field.type):
                value = f"nullif({value}, {sql.text(str(code))})"
            if search and _is_number(field.type) and place not in labels:
                largest = outsized(_largest(file, field.name), _floats(head[place]))
                query.exclude_sum(name, value, largest)
            if levels := _ordered_levels(file, field):
                value += f"::ENUM({', '.join(map(sql.text, levels))})"
            values[name] = value
    return query.select(values)


def read_columns(
    source: FileBytes, names: Sequence[str], labels: Sequence[str], options: Options
) -> pd.DataFrame:
    """Load the named columns, and the columns of text, which may label a total."""
    with opened(source) as file:
        text = [field.name for field in file.schema_arrow if is_text(field.type)]
        table = file.read(list(dict.fromkeys([*names, *text])))
    columns, declared = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_decimal(column.type) and name not in labels:
            column = column.cast(pa.float64())
        if name in names and (missing := _missing_values(options.missing_codes(name), column.type)):
            plain = column.cast(pa.large_string() if is_text(column.type) else pa.float64(), False)
            coded = pc.is_in(plain, pa.array(missing, plain.type))
            declared += declared_note(name, column.filter(coded))
            column = column.take(pa.array(np.arange(len(column)), mask=coded.to_numpy()))
        columns.append(column)
    raw, searched = _searchable(columns)
    numbers = (_floats(column) for column in columns if _is_number(column.type))
    thorough = len(raw) > SHORT_ROWS and any(map(holds_its_sum, numbers))
    kept, notes = without_totals(raw, range(len(searched)), options.totals, thorough)
    frame = pa.table(columns, names=table.column_names).select(names).to_pandas()
    frame.index = pd.Index(raw.rows, name="row")
    if len(kept) < len(raw):
        frame = frame.loc[kept.rows]
    frame.attrs["notes"] = declared + notes
    return frame


def _searchable(columns: Sequence[Any]) -> tuple[RawTable, list[int]]:
    """The columns of text and of numbers, and their places."""
    found = {
        place: column if _is_number(column.type) else column.cast(pa.large_string())
        for place, column in enumerate(columns)
        if is_text(column.type) or _is_number(column.type)
    }
    cells = [column.combine_chunks() for column in found.values()]
    return RawTable(cells, np.arange(1, len(columns[0]) + 1)), list(found)


def _ordered_levels(file: Any, field: Any) -> list[str]:
    """The levels of an ordered categorical, which DuckDB reads as plain text."""
    levels = []
    if pa.types.is_dictionary(field.type) and field.type.ordered and is_text(field.type):
        for group in range(file.num_row_groups):
            for batch in islice(file.iter_batches(1, [group], [field.name]), 1):
                levels += batch.column(0).dictionary.to_pylist()
    return list(dict.fromkeys(levels))


def _largest(file: Any, name: str) -> float:
    """A column's largest value, by the statistics that the file keeps for each group of rows."""
    place = [column.path for column in file.schema].index(name)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    kept = (group.column(place).statistics for group in groups)
    found = (one.max for one in kept if one is not None and one.has_min_max)
    return max((value for value in found if isinstance(value, int | float)), default=0)


def _missing_values(codes: Sequence[str], kind: Any) -> list[Any]:
    """The codes that a column of this type can hold."""
    if is_text(kind):
        return list(codes)
    numbers = [float(code) for code in codes if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", code)]
    if pa.types.is_integer(kind):
        limits = np.iinfo(kind.to_pandas_dtype())
        return [int(x) for x in numbers if x.is_integer() and limits.min <= x <= limits.max]
    if pa.types.is_floating(kind):
        return pa.array(numbers, pa.float64()).cast(kind, safe=False).to_pylist()
    return numbers if pa.types.is_decimal(kind) else []


def _floats(column: Any) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy()


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
