"""The data of a saved fit: its cells, its rows, and the unused columns that a check may name."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace

import pandas as pd
import pyarrow as pa

from plainbayes.data.cells import Cells
from plainbayes.data.observations import Columns, Observations
from plainbayes.data.sources import Source
from plainbayes.errors import DataError, choices
from plainbayes.numerics.arrays import Array
from plainbayes.storage.container import Json
from plainbayes.storage.tables import pack_column, pack_table, unpack_table

_STATISTICS = ("outcome", "size", "count", "squares")
_NUMBERS_AND_DATES = (
    *("integer", "floating", "mixed-integer-float", "decimal", "boolean"),
    *("datetime64", "datetime", "date", "timedelta64", "period"),
)


def pack_observations(observations: Observations, blobs: list[Array]) -> Json:
    cells, used = observations.cells, observations.columns.used
    statistics = pd.DataFrame({name: getattr(cells, name) for name in _STATISTICS}, copy=False)
    rows, wide = observations.rows(), _with_unused(observations)
    packed_rows = pack_table(rows, blobs)
    # An engine may draw another sample of a lazy table when it is asked for more columns.
    same = wide[used].equals(rows[used])
    table = packed_rows if same else pack_table(wide[used], blobs)
    unused = {}
    for name, column in wide.drop(columns=used).items():
        with suppress(pa.ArrowException, TypeError, ValueError, NotImplementedError):
            if isinstance(column.dtype, pd.CategoricalDtype):  # they may name rows left out
                column = column.cat.remove_unused_categories()
            if _is_kept(column):
                unused[name] = pack_column(column, blobs)
    return {
        "columns": asdict(observations.columns),
        "kind": cells.kind,
        "keys": pack_table(cells.keys, blobs),
        "statistics": pack_table(statistics, blobs),
        "rows": packed_rows,
        "table": {**table, "columns": table["columns"] | unused},
        "names": observations.source.columns,
        "notes": observations.notes,
        "fingerprint": observations.fingerprint,
    }


def unpack_observations(packed: Json, blobs: Sequence[Array]) -> Observations:
    keys, statistics, rows, table = (
        unpack_table(packed[part], blobs) for part in ("keys", "statistics", "rows", "table")
    )
    roles = packed["columns"]
    columns = Columns(roles["outcome"], roles["size"], tuple(roles["keys"]), tuple(roles["labels"]))
    numbers = (statistics[name].to_numpy(float, copy=True) for name in _STATISTICS)

    def fetch(names: Sequence[str], labels: Sequence[str]) -> pd.DataFrame:
        for name in names:
            if name not in table:
                raise DataError(
                    f"The column {name!r} was not saved with this fit. Of the columns that the "
                    f"model does not use, only numbers, dates and labels that repeat are saved. "
                    f"Fit again from the table to use it. {choices(name, table)}"
                )
        return table[list(names)]

    cells, source = Cells(packed["kind"], keys, *numbers), Source(tuple(packed["names"]), fetch)
    observations = Observations(columns, cells, source, tuple(packed["notes"]), {(): rows})
    vars(observations)["fingerprint"] = packed["fingerprint"]  # a sample could not give it again
    return observations


def _with_unused(observations: Observations) -> pd.DataFrame:
    """The rows with every column that can be read. Unused columns never stop a fit being saved."""

    def attempt(*names: str) -> pd.DataFrame | None:
        # Each engine has error types of its own. The copy keeps the columns out of the fit's cache.
        with suppress(Exception):
            return replace(observations, _fetched={}).rows(*names)
        return None

    names = [name for name in observations.source.columns if name not in observations.columns.used]
    wide = attempt(*names) if names else None
    if wide is None and (readable := [name for name in names if attempt(name) is not None]):
        wide = attempt(*readable)
    return observations.rows() if wide is None else wide


def _is_kept(column: pd.Series) -> bool:
    """Text that seldom repeats is a name, an identifier or a comment, and stays out of the file."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        kind = pd.api.types.infer_dtype(column.cat.categories)
    else:
        kind = pd.api.types.infer_dtype(column)
    return kind in _NUMBERS_AND_DATES or 2 * column.nunique() <= column.count()
