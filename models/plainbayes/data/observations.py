"""The user's rows, validated, together with their sufficient statistics."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.censoring import Censoring
from plainbayes.data.lazy import (
    Lazy,
    any_of,
    checksum,
    count_rows,
    engine_errors,
    gaps_in,
    sample_rows,
    to_pandas,
)
from plainbayes.data.sources import Frame, Source
from plainbayes.data.units import Units
from plainbayes.data.validation import (
    as_numbers,
    by_values,
    row_namer,
)
from plainbayes.errors import DataError

SAMPLE_ROWS = 200_000
MOST_REPEATED = 2_000_000  # rows that frequency weights are written out as
CHANGED = "The table changed after it was first read. Build the model again."


@dataclass(frozen=True)
class Columns:
    """The columns that a model uses. `labels` are the keys that name groups or categories.

    `computed_from` are the columns behind an outcome such as `log(y)`, and `weights` says
    how many rows each row stands for. `cluster` names the units, or is True if each row is one.
    """

    outcome: str
    size: str | None
    keys: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    computed_from: tuple[str, ...] = ()
    weights: str | None = None
    censoring: Censoring | None = None
    cluster: str | bool = False
    survey_weights: str | None = None

    @property
    def unit(self) -> str | None:
        return self.cluster if isinstance(self.cluster, str) else None

    @property
    def weighting(self) -> list[str]:
        return [name for name in (self.weights, self.survey_weights) if name]

    @property
    def numbers(self) -> list[str]:
        limits = self.censoring.numbers if self.censoring else []
        return list(
            dict.fromkeys(filter(None, [self.outcome, self.size, *self.weighting, *limits]))
        )

    @property
    def distinguishing(self) -> list[str]:
        """The keys, and the other columns that keep rows from being merged."""
        limits = self.censoring.columns if self.censoring else []
        return list(dict.fromkeys([*self.keys, *limits]))

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.numbers, *self.distinguishing, self.unit])))

    def as_floats(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table with its `numbers` as float64."""
        rows = frame.copy(deep=False)
        rows.attrs = {}
        for name in self.numbers:
            rows[name] = as_numbers(frame, name, row_namer(frame)).to_numpy()
        return rows

    def counted(self, frame: Any) -> Any:
        """A pandas or lazy table without the rows whose weight is 0."""
        if not (names := self.weighting):
            return frame
        if isinstance(frame, pd.DataFrame):
            return frame[(frame[names] != 0).all(axis=1)]
        return frame.filter(*((nw.col(name) != 0).fill_null(True) for name in names))


@dataclass(frozen=True)
class Observations:
    """`cells` cover every row. `rows()` gives the rows themselves, or a sample if they are many."""

    columns: Columns
    cells: Cells
    source: Source
    notes: tuple[str, ...] = ()
    _fetched: dict[tuple[str, ...], pd.DataFrame] = field(default_factory=dict, repr=False)
    units: Units | None = None

    @cached_property
    def count(self) -> int:
        return round(self.cells.count.sum())

    def rows(self, *extra: str) -> pd.DataFrame:
        """`table`, with each row as often as its weight says; past MOST_REPEATED, in proportion."""
        table = self.table(*extra)
        if not self.columns.weights:
            return table
        reached = table[self.columns.weights].cumsum().to_numpy()
        most = reached[-1] if reached[-1] <= MOST_REPEATED else SAMPLE_ROWS
        places = np.searchsorted(reached, (np.arange(most) + 0.5) * (reached[-1] / most))
        return table.iloc[places].assign(**{self.columns.weights: 1.0})

    def weights(self, frame: pd.DataFrame) -> np.ndarray:
        """How much each row counts for: its `repeats`, times its survey weight scaled to mean 1."""
        if not (self.units and (name := self.columns.survey_weights)):
            return self.repeats(frame)
        return self.repeats(frame) * frame[name].to_numpy(float) * self.units.scale

    def repeats(self, frame: pd.DataFrame) -> np.ndarray:
        """How many rows each stands for."""
        name = self.columns.weights
        return frame[name].to_numpy(float) if name else np.ones(len(frame))

    @cached_property
    def is_whole(self) -> bool:
        """Whether `table` has every row."""
        return bool(self.repeats(self.table()).sum() >= self.count)

    def table(self, *extra: str) -> pd.DataFrame:
        """The columns that the model uses, and any `extra` ones of the same table.

        A lazy table of more than SAMPLE_ROWS rows gives about that many, the same ones each time.
        """
        extra = tuple(name for name in extra if name not in self.columns.used)
        if extra not in self._fetched:
            frame = self._complete(*extra)
            if not isinstance(frame, pd.DataFrame):
                frame = self._fetch(frame)
            self._fetched[extra] = self.columns.counted(self.columns.as_floats(frame))
        return self._fetched[extra]

    def _complete(self, *extra: str) -> Frame:
        used = self.columns.used
        frame = self.source.select([*used, *extra], self.columns.labels)
        if isinstance(frame, pd.DataFrame):
            return frame.dropna(subset=used)
        with engine_errors():
            return frame.filter(~any_of(gaps_in(frame, used)))

    def _fetch(self, frame: Lazy) -> pd.DataFrame:
        length = count_rows(frame) if self.columns.weighting else self.count
        if length > SAMPLE_ROWS:
            with engine_errors():
                return sample_rows(frame, SAMPLE_ROWS / length)
        rows = to_pandas(frame.head(length + 1))
        if self.repeats(self.columns.counted(rows)).sum() != self.count:
            raise DataError(CHANGED)
        return rows

    def name_cell(self, position: int) -> str:
        """The first row of a cell, for an error message."""
        rows, keys = self.table(), self.cells.keys
        if not self.is_whole:
            return by_values(keys)(position)
        same = np.ones(len(rows), bool)
        for name, values in keys.items():
            same &= (rows[name] == values.iloc[position]).to_numpy(bool)
        return row_namer(rows)(int(np.argmax(same)))

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of what the model uses: the rows in order, or a large lazy table's checksum.

        Sums of floats stay out of it, since their last digits depend on the engine's threads.
        """
        digest = hashlib.sha256(repr((self.columns.used, self.count)).encode())
        unfetched = self.count > SAMPLE_ROWS and not (() in self._fetched and self.is_whole)
        frame = self._complete() if unfetched else self.table()
        if not isinstance(frame, pd.DataFrame):
            with engine_errors():
                digest.update(str(checksum(frame.select(self.columns.used))).encode())
            frame = self.cells.keys  # for the order of their categories
        for _, column in frame.items():
            digest.update(_hashed(column))
        return digest.hexdigest()


def _hashed(column: pd.Series) -> bytes:
    """The same for 3 and 3.0, but not for a number, its text and a category of it."""
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(float) + 0.0
        if column.dtype.kind == "f" or np.abs(numbers).max() < 2**53:
            return numbers.tobytes()
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    order = list(map(str, column.cat.categories)) if categorical and column.cat.ordered else []
    values = column.dtype.categories if categorical else column
    kind = categorical and values.dtype.kind in "iuf", pd.api.types.infer_dtype(values), order
    return repr(kind).encode() + pd.util.hash_array(column.astype(str).to_numpy()).tobytes()
