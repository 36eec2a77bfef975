"""Running queries on lazy tables, and the two that Narwhals cannot write: samples and checksums."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.errors import DataError, PlainbayesError

type Lazy = nw.LazyFrame[Any]

# Multiples of the golden ratio, here as a fraction of 2³¹, fall evenly on rows of any period.
_TURN = 2**31
_GOLDEN = 1_327_217_885
MOST_SETTLED_ROWS = 5_000_000
# A Polars plan lists its last step first. The first of these steps in it decides the rows' order.
_ORDERING_STEP = re.compile(
    r"^ *(?:(?P<varies>(?:AGGREGATE|UNIQUE)\[maintain_order: false)|SORT BY|DF \[|.* SCAN \[)",
    re.MULTILINE,
)


@contextmanager
def engine_errors() -> Iterator[None]:
    """Turn an engine's failures, whose types are its own, into DataError."""
    try:
        yield
    except (PlainbayesError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt):  # DuckDB wraps Ctrl-C
            raise KeyboardInterrupt from None
        raise DataError(f"The table could not be read: {error}") from error


def require_usable(frame: Lazy, names: Sequence[str]) -> None:
    engine = frame.implementation
    if not (engine.is_duckdb() or engine.is_polars() or _is_dask(frame) or engine.is_spark_like()):
        raise DataError(
            f"A lazy table must be from DuckDB, Polars, Dask or Spark, not "
            f"{type(frame.to_native()).__module__}. Load it, or save it as Parquet."
        )
    folded = [name.lower() for name in names]
    for name in names:
        if folded.count(name.lower()) > 1 and (engine.is_duckdb() or engine.is_spark_like()):
            raise DataError(
                f"{name!r} and another column differ only in letter case, which the engine for "
                f"this table ignores. Rename one."
            )
        if name == "*" or (engine.is_polars() and name.startswith("^") and name.endswith("$")):
            raise DataError(f"The table's engine takes {name!r} for a pattern. Rename the column.")


def in_fixed_order(frame: Lazy) -> nw.DataFrame[Any] | Lazy:
    """Polars gives the rows of a group-by in a new order each time, so they are loaded and sorted.

    Any other table, and one too long to load, stays as it is.
    """
    if not frame.implementation.is_polars():
        return frame
    step = _ORDERING_STEP.search(frame.to_native().explain(optimized=False))
    if not (step and step["varies"]):
        return frame
    found = frame.head(MOST_SETTLED_ROWS + 1).collect(engine="streaming")
    keys = [name for name, kind in found.schema.items() if not kind.is_nested()]
    return found.sort(keys) if keys and len(found) <= MOST_SETTLED_ROWS else frame


def to_pandas(frame: pd.DataFrame | Lazy) -> pd.DataFrame:
    """Run the query, if there is one, and bring the result into memory."""
    if isinstance(frame, pd.DataFrame):
        return frame
    with engine_errors():
        streaming: Any = {"engine": "streaming"} if frame.implementation.is_polars() else {}
        found = frame.collect(**streaming)
        return columns_to_pandas(found, found.columns, frame.collect_schema())


def columns_to_pandas(
    frame: nw.DataFrame[Any], names: Sequence[str], schema: nw.Schema
) -> pd.DataFrame:
    """The named columns, with the order of their categories and every digit of their integers."""
    if frame.implementation.is_pandas_like():
        return frame.to_pandas()[list(names)].reset_index(drop=True)
    columns = {}
    for name in names:
        values, kind = frame.get_column(name).to_arrow(), schema[name]
        gapped = kind.is_integer() and values.null_count
        column = values.to_pandas(
            date_as_object=False, types_mapper=pd.ArrowDtype if gapped else None
        )
        if isinstance(kind, nw.Enum):
            column = column.cat.set_categories(list(kind.categories), ordered=True)
        columns[name] = column
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)), copy=False)


def gaps_in(frame: Lazy, names: Sequence[str]) -> list[nw.Expr]:
    """For each column, where it is null or NaN."""
    schema = frame.collect_schema()
    gaps = {name: nw.col(name).is_null() for name in names}
    for name in names:
        if schema[name].is_float():
            gaps[name] = any_of([gaps[name], nw.col(name).is_nan()])
    return list(gaps.values())


def any_of(flags: Sequence[nw.Expr]) -> nw.Expr:
    return nw.any_horizontal(flags, ignore_nulls=True) if flags else nw.lit(False)


def count_rows(frame: Lazy) -> int:
    return int(to_pandas(frame.select(nw.len())).iat[0, 0])


def sample_rows(frame: Lazy, share: float) -> pd.DataFrame:
    """That share of the rows, spread evenly. Their positions choose them, never their values."""
    native, limit = frame.to_native(), round(share * _TURN)
    if frame.implementation.is_spark_like():  # its rows have no positions
        return to_pandas(nw.from_native(native.sample(fraction=share, seed=1)))
    if _is_dask(frame):
        starts = np.cumsum([0, *native.map_partitions(len).compute()])
        parts = native.map_partitions(_sample_partition, tuple(starts), limit, meta=native)
        return to_pandas(nw.from_native(parts))
    name = nw.generate_temporary_column_name(8, frame.collect_schema().names())
    if frame.implementation.is_duckdb():
        numbered = native.project(f'*, row_number() OVER () AS "{name}"')
    else:
        numbered = native.with_row_index(name, offset=1)
    chosen = _is_chosen(nw.col(name).cast(nw.Int64), limit)
    return to_pandas(nw.from_native(numbered).filter(chosen).drop(name))


def checksum(frame: Lazy) -> int:
    """The sum of the rows' hashes modulo 2⁶⁴, which no order of rows or threads can change."""
    native = frame.to_native()
    if frame.implementation.is_duckdb():
        places = ", ".join(f"#{place + 1}" for place in range(len(native.columns)))
        # Hashed again, so that the sum cannot miss two rows that trade one column's values.
        total = native.project(f"hash(hash({places})) AS h").sum("h").fetchall()[0][0]
    elif frame.implementation.is_polars():
        import polars as pl

        # The codes of a categorical depend on what else the process has read.
        plain = native.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
        hashes = plain.select(pl.struct(pl.all()).hash().hash().sum())
        total = hashes.collect(engine="streaming").item()
    elif _is_dask(frame):
        total = sum(map(int, native.map_partitions(_hash_partition, meta=(None, "u8")).compute()))
    else:
        hashes = native.selectExpr("sum(cast(xxhash64(*) AS decimal(38, 0)))")
        total = hashes.first()[0]
    return int(total or 0) % 2**64


def _is_dask(frame: Lazy) -> bool:
    return nw.dependencies.is_dask_dataframe(frame.to_native())


def _is_chosen(position: Any, limit: int) -> Any:
    return position % _TURN * _GOLDEN % _TURN < limit


def _sample_partition(
    part: pd.DataFrame, starts: Sequence[int], limit: int, partition_info: Any = None
) -> pd.DataFrame:
    return part[_is_chosen(starts[partition_info["number"]] + np.arange(1, len(part) + 1), limit)]


def _hash_partition(part: pd.DataFrame) -> pd.Series:
    return pd.Series([pd.util.hash_pandas_object(part, index=False).to_numpy().sum()], dtype="u8")
