"""The data of a saved fit: its cells, and the columns that the model uses or `keep` names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from reprlib import repr as brief

import pandas as pd
import pyarrow as pa

from plainbayes.data.cells import Cells
from plainbayes.data.censoring import Censoring
from plainbayes.data.observations import Columns, Observations
from plainbayes.data.sources import Frame, Source
from plainbayes.data.units import Units
from plainbayes.errors import DataError, InputError, choices
from plainbayes.maths.arrays import Array
from plainbayes.output.storage.container import Json
from plainbayes.output.storage.tables import pack_column, pack_table, unpack_table

# A forecast passes over a column of one of these names if the model did, so that is remembered.
_ROLES = ("trials", "exposure")
_STATISTICS = ("outcome", "size", "count", "squares")
_LIMITS = ("low", "high", "floor", "ceiling")
_OF_UNITS = ("index", "times", "weight")


@dataclass(frozen=True, kw_only=True)
class SavedSource(Source):
    """What a saved fit has left of a table. Only the columns in `saved` have values.

    `numbered` says that its index is known to do no more than count rows.
    """

    saved: tuple[str, ...]
    numbered: bool

    def select(self, columns: Sequence[str], labels: Sequence[str] = ()) -> Frame:
        for name in columns:
            if name not in self.saved:
                raise DataError(
                    f"The column {name!r} was not saved with this fit, which holds only the "
                    f"columns that the model uses and those that keep= names. Fit again from the "
                    f"table, and save it with keep=[{name!r}]. {choices(name, self.saved)}"
                )
        return super().select(columns, labels)


def pack_observations(observations: Observations, blobs: list[Array], keep: Sequence[str]) -> Json:
    cells, columns, used = observations.cells, observations.columns, observations.columns.used
    rows, wide = observations.table(), with_kept(observations, keep)
    if columns.unit and columns.unit not in (*keep, *columns.numbers, *columns.distinguishing):
        rows, wide = _anonymous(rows, columns.unit), _anonymous(wide, columns.unit)
    named = all(name in wide.columns for name in wide.index.names)
    if not (named or _counts_rows(wide.index, observations)):
        rows, wide = rows.reset_index(drop=True), wide.reset_index(drop=True)
    packed_rows = pack_table(rows, blobs)
    # An engine may draw another sample of a lazy table when it is asked for more columns.
    same = not keep or wide[used].equals(rows[used])
    table = packed_rows if same else pack_table(wide[used], blobs)
    kept = {name: _pack_kept(wide[name], blobs) for name in keep if name not in used}
    return {
        "columns": {
            "outcome": columns.outcome,
            "size": columns.size,
            "keys": columns.keys,
            "labels": columns.labels,
            "computed_from": columns.computed_from,
            "weights": columns.weights,
            "cluster": columns.cluster,
            "survey_weights": columns.survey_weights,
            "censoring": pack_censoring(columns.censoring),
        },
        **_pack_cells(cells, blobs),
        "units": observations.units and _pack_units(observations.units, blobs),
        "rows": packed_rows,
        "table": {**table, "columns": table["columns"] | kept},
        "names": [name for name in observations.source.columns if name in wide or name in _ROLES],
        "numbered": not named,
        "notes": observations.notes,
        "fingerprint": observations.fingerprint,
    }


def unpack_observations(packed: Json, blobs: Sequence[Array], named: Sequence[str]) -> Observations:
    """`named` are the columns in the model's formulas, which the table had, saved or not."""
    rows, table = (unpack_table(packed[part], blobs) for part in ("rows", "table"))
    roles = packed["columns"]
    columns = Columns(
        outcome=roles["outcome"],
        size=roles.get("size"),
        keys=tuple(roles.get("keys", ())),
        labels=tuple(roles.get("labels", ())),
        computed_from=tuple(roles.get("computed_from", ())),
        weights=roles.get("weights"),
        censoring=unpack_censoring(roles.get("censoring")),
        cluster=roles.get("cluster", False),
        survey_weights=roles.get("survey_weights"),
    )
    cells, notes = _unpack_cells(packed, blobs), tuple(packed.get("notes", ()))
    units = _unpack_units(packed["units"], blobs) if packed.get("units") else None
    source = SavedSource(
        tuple(dict.fromkeys([*packed.get("names", table.columns), *named])),
        lambda names, _: table[list(names)],
        saved=tuple(table.columns),
        numbered=packed.get("numbered", False),
    )
    observations = Observations(columns, cells, source, notes, {(): rows}, units)
    vars(observations)["fingerprint"] = packed["fingerprint"]  # a sample could not give it again
    return observations


def _pack_cells(cells: Cells, blobs: list[Array]) -> Json:
    statistics = pd.DataFrame({name: getattr(cells, name) for name in _STATISTICS}, copy=False)
    if cells.limits is not None:
        statistics[list(_LIMITS)] = cells.limits
    keys = pack_table(cells.keys, blobs)
    return {"kind": cells.kind, "keys": keys, "statistics": pack_table(statistics, blobs)}


def _unpack_cells(packed: Json, blobs: Sequence[Array]) -> Cells:
    keys, statistics = (unpack_table(packed[part], blobs) for part in ("keys", "statistics"))
    numbers = {name: statistics[name].to_numpy(float, copy=True) for name in _STATISTICS}
    limits = statistics[list(_LIMITS)].to_numpy(float) if _LIMITS[0] in statistics else None
    return Cells(kind=packed["kind"], keys=keys, limits=limits, **numbers)


def _pack_units(units: Units, blobs: list[Array]) -> Json:
    table = pack_table(pd.DataFrame({name: getattr(units, name) for name in _OF_UNITS}), blobs)
    return {**_pack_cells(units.cells, blobs), "table": table, "scale": units.scale}


def _unpack_units(packed: Json, blobs: Sequence[Array]) -> Units:
    table = unpack_table(packed["table"], blobs)
    index, times, weight = (table[name].to_numpy() for name in _OF_UNITS)
    return Units(_unpack_cells(packed, blobs), index, times, weight, packed["scale"])


def _anonymous(rows: pd.DataFrame, unit: str) -> pd.DataFrame:
    """With the units numbered as they come, in place of their names."""
    rows = rows.reset_index(drop=True) if unit in rows.index.names else rows
    return rows.assign(**{unit: pd.factorize(rows[unit])[0]})


def pack_censoring(censoring: Censoring | None) -> Json | None:
    if censoring is None:
        return None
    return {
        "event": censoring.event,
        "censored": censoring.censored,
        "upper": censoring.upper,
        "truncated": list(censoring.truncated),
    }


def unpack_censoring(packed: Json | None) -> Censoring | None:
    if packed is None:
        return None
    low, high = packed["truncated"]
    return Censoring(packed["event"], packed["censored"], packed["upper"], (low, high))


def names_to_keep(keep: object) -> list[str]:
    """`keep` is None, one column's name, or several."""
    if keep is None:
        return []
    names = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"keep: {brief(keep)} is not a list of column names, such as ['year'].")
    return list(dict.fromkeys(map(str, names)))


def saved_columns(observations: Observations) -> tuple[str, ...]:
    """Those that a loaded fit's file kept. A fit that was not loaded has none."""
    return observations.source.saved if isinstance(observations.source, SavedSource) else ()


def with_kept(observations: Observations, keep: Sequence[str]) -> pd.DataFrame:
    """The rows with the kept columns. The copy leaves those columns out of the fit's memory."""
    return replace(observations, _fetched={}).table(*keep) if keep else observations.table()


def _pack_kept(column: pd.Series, blobs: list[Array]) -> Json:
    try:
        return pack_column(column, blobs)
    except (pa.ArrowException, TypeError, ValueError, NotImplementedError) as error:
        raise DataError(
            f"The column {column.name!r} cannot be saved: it must hold one number, date or label "
            f"in each row. Convert it, or leave it out of keep=."
        ) from error


def _counts_rows(index: pd.Index, observations: Observations) -> bool:
    """Whether an index only numbers the table's rows. Any other index may identify people."""
    source = observations.source
    if index.nlevels > 1 or index.dtype.kind not in "iu":
        return False
    if index.name is not None:
        return index.name == "row"  # a file's rows, as its spreadsheet numbers them
    if isinstance(index, pd.RangeIndex):
        return True
    if isinstance(source, SavedSource):
        return source.numbered
    whole = source.select([observations.columns.outcome])  # before any rows were dropped
    return isinstance(whole, pd.DataFrame) and isinstance(whole.index, pd.RangeIndex)
