"""pandas tables as JSON and blobs, keeping every type that decides a label or an order.

A column of one type is one blob, in Arrow's IPC format. A categorical is its codes and its
categories. A column of Python objects is its codes and its distinct values as tagged text.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from plainbayes.data.labels import label
from plainbayes.maths.arrays import Array
from plainbayes.output.storage.container import Json

# The first type that fits is taken. Any other object is kept as its label.
_OBJECTS: dict[str, tuple[Any, Callable[[str], object]]] = {
    "text": (str, str),
    "boolean": (bool | np.bool_, lambda text: text == "True"),
    "integer": (Integral, int),
    "float": (float | np.floating, float),
    "decimal": (Decimal, Decimal),
    "fraction": (Fraction, Fraction),
    "datetime": (datetime, pd.Timestamp),
    "date": (date, date.fromisoformat),
}


def pack_table(frame: pd.DataFrame, blobs: list[Array]) -> Json:
    """Add the table's bytes to `blobs`, and return the JSON that finds them again.

    >>> blobs, frame = [], pd.DataFrame({"group": ["01", 1, True]}, index=[2, 3, 5]).iloc[:2]
    >>> unpack_table(pack_table(frame, blobs), blobs).to_dict()
    {'group': {2: '01', 3: 1}}
    """
    columns = {name: pack_column(column, blobs) for name, column in frame.items()}
    return {"index": _pack_index(frame.index, blobs), "columns": columns}


def unpack_table(packed: Json, blobs: Sequence[Array]) -> pd.DataFrame:
    index = _unpack_index(packed["index"], blobs)
    columns = {
        name: _unpack_column(column, blobs).set_axis(index)
        for name, column in packed["columns"].items()
    }
    return pd.DataFrame(columns, index, copy=False)


def pack_column(column: pd.Series, blobs: list[Array]) -> Json:
    """Categories that no row has are left out, because they name rows that are not in the table."""
    if isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(
        column.dtype.pyarrow_dtype
    ):
        column = pa.array(column).to_pandas()
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.remove_unused_categories()
        return {
            "codes": pack_column(column.cat.codes, blobs),
            "categories": pack_column(pd.Series(column.cat.categories), blobs),
            "ordered": bool(column.cat.ordered),
        }
    if column.dtype == object:
        codes, distinct = pd.factorize(column)
        objects = [_tagged(value) for value in distinct]
        return {"codes": pack_column(pd.Series(codes), blobs), "objects": objects}
    if isinstance(column.dtype, pd.SparseDtype):
        return pack_column(column.sparse.to_dense(), blobs)
    table = pa.Table.from_pandas(column.to_frame("values"), preserve_index=False)
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    blobs.append(np.frombuffer(sink.getvalue(), np.uint8))
    return {"blob": len(blobs) - 1}


def _unpack_column(packed: Json, blobs: Sequence[Array]) -> pd.Series:
    if "blob" in packed:
        table = pa.ipc.open_stream(blobs[packed["blob"]].tobytes()).read_all()
        table.validate(full=True)
        return table.to_pandas()["values"]
    codes = _unpack_column(packed["codes"], blobs).to_numpy()
    if "objects" in packed:
        distinct = [_OBJECTS[tag][1](text) for tag, text in packed["objects"]]
        return pd.Series(np.array([*distinct, None], object)[codes], dtype=object)  # -1 is a gap
    categories = pd.Index(_unpack_column(packed["categories"], blobs)).rename(None)
    return pd.Series(pd.Categorical.from_codes(codes, categories, packed["ordered"]))


def _tagged(value: object) -> tuple[str, str]:
    for tag, (kind, _) in _OBJECTS.items():
        if isinstance(value, kind):
            return tag, str(value)
    return "text", label(value)


def _pack_index(index: pd.Index, blobs: list[Array]) -> Json:
    names = [None if name is None else str(name) for name in index.names]
    if isinstance(index, pd.RangeIndex):
        return {"names": names, "range": [index.start, index.stop, index.step]}
    levels = (pd.Series(index.get_level_values(k)) for k in range(index.nlevels))
    return {"names": names, "levels": [pack_column(level, blobs) for level in levels]}


def _unpack_index(packed: Json, blobs: Sequence[Array]) -> pd.Index:
    if "range" in packed:
        return pd.RangeIndex(*packed["range"]).set_names(packed["names"])
    levels = [_unpack_column(level, blobs) for level in packed["levels"]]
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
    return index.set_names(packed["names"])
