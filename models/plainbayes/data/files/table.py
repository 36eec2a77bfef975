"""Open a table in a file, and type the columns that are asked for."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plainbayes.data.files import delimited, parquet
from plainbayes.data.files.columns import TypedColumn, as_labels, keeps_categories, type_column
from plainbayes.data.files.large import LargeText, as_utf8, footnote_notes, text_relation
from plainbayes.data.files.layout import Layout, find_table
from plainbayes.data.files.options import Codes, Options, declared_note
from plainbayes.data.files.raw import RawTable, matches
from plainbayes.data.files.source import PARQUET, WORKBOOKS, FileBytes, Origin, decode, load
from plainbayes.data.files.spelling import ANY_MARK, code_pattern
from plainbayes.data.files.summaries import holds_its_sum
from plainbayes.data.files.totals import SHORT_ROWS, without_totals
from plainbayes.data.files.workbook import read_sheet
from plainbayes.errors import DataError, choices
from plainbayes.progress import stage


@dataclass(frozen=True)
class FileTable(ABC):
    """A table whose columns are known by name, but not yet typed.

    `notes` says what was passed over in finding it. `counts` names the columns whose values a
    model needs whole, which settles a cell such as 1,200. In the column `unmarked`, a cell such as
    <5 is read as 5.
    """

    name: str
    columns: list[str]
    notes: list[str]
    options: Options = field(repr=False)
    counts: tuple[str, ...] = field(default=(), repr=False, kw_only=True)
    unmarked: str | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if isinstance(self.options.na_values, Mapping):
            self._places(self.options.na_values)  # refuses a name that is misspelt

    @stage("reading the file")
    def select(self, columns: Iterable[str], labels: Iterable[str] = ()) -> Any:
        """The named columns, typed; those also in `labels` stay text.

        The result is a pandas table indexed by the spreadsheet's row numbers, with remarks in
        `attrs["notes"]`, or a lazy DuckDB relation if the file is large.
        """
        places = self._places(columns)
        if not places:
            raise DataError(f"Name at least one column of {self.name}.")
        return self._select(places, {*self._places(labels).values()})

    def notes_on(self, columns: Iterable[str], labels: Iterable[str] = ()) -> list[str]:
        """The remarks for a lazy `select`, whose result has nowhere to keep them."""
        return self.notes

    def needs_text(self, column: str) -> bool:
        """Whether a column's categories would be merged or refused if it were typed."""
        return False

    @abstractmethod
    def _select(self, places: dict[str, int], labels: set[int]) -> Any: ...

    def _places(self, names: Iterable[str]) -> dict[str, int]:
        listed = [names] if isinstance(names, str) else names
        return {name: self._place(name) for name in listed}

    def _place(self, name: str) -> int:
        spellings = (name, unicodedata.normalize("NFC", str(name)))
        found = [place for place, column in enumerate(self.columns) if column in spellings]
        if not found:
            raise DataError(f"{self.name} has no column {name!r}. {choices(name, self.columns)}")
        if len(found) > 1:
            raise DataError(f"{self.name} has {len(found)} columns named {name!r}. Rename one.")
        return found[0]


@dataclass(frozen=True)
class _TextTable(FileTable):
    """Delimited text or a sheet. For a large file, `layout` covers only its head."""

    layout: Layout = field(repr=False)
    delimiter: str | None = None
    large: LargeText | None = field(default=None, repr=False)

    def notes_on(self, columns: Iterable[str], labels: Iterable[str] = ()) -> list[str]:
        if not self.large:
            return self.notes
        _, _, notes = self._columns(self._places(columns), {*self._places(labels).values()})
        return notes + footnote_notes(self.large)

    def needs_text(self, column: str) -> bool:
        place = self._place(column)
        try:
            body, typed, _ = self._columns({column: place}, set())
        except DataError:
            return True
        found = typed[column]
        # Of a large file only the head is known, and 1.10 may come after it.
        if self.large and found.is_numeric and np.nansum(found.values % 1):
            return True
        return not keeps_categories(body.columns[self.layout.places[place]], found)

    def _select(self, places: dict[str, int], labels: set[int]) -> Any:
        body, typed, notes = self._columns(places, labels)
        if self.large:
            columns = {
                name: (self.layout.places[place], typed[name], self._codes(place))
                for name, place in places.items()
            }
            return text_relation(self.large, columns, self.options.totals)
        values = {name: column.values for name, column in typed.items()}
        frame = pd.DataFrame(values, index=pd.Index(body.rows, name="row"), copy=False)
        frame.attrs["notes"] = notes
        return frame

    def _columns(
        self, places: dict[str, int], labels: set[int], thorough: bool = False
    ) -> tuple[RawTable, dict[str, TypedColumn], list[str]]:
        where = self.layout.places
        used = [where[place] for place in places.values() if place not in labels]
        body, declared = self._without_codes(places)
        body, notes = without_totals(body, used, self.options.totals, thorough)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            jobs = {
                name: pool.submit(self._typed, body, name, where[place], place in labels)
                for name, place in places.items()
            }
        typed = {name: job.result() for name, job in jobs.items()}
        numbers = (column.values for column in typed.values() if column.is_numeric)
        if len(body) > SHORT_ROWS and not thorough and any(map(holds_its_sum, numbers)):
            return self._columns(places, labels, thorough=True)
        notes += [note for column in typed.values() for note in column.notes]
        return body, typed, self.notes + declared + notes

    def _codes(self, place: int) -> str:
        """The pattern of the cells that `na_values` declares missing. Empty if there are none."""
        decimal = self.options.decimal or ("," if self.delimiter == ";" else ".")
        return code_pattern(self.options.missing_codes(self.columns[place]), decimal)

    def _without_codes(self, places: dict[str, int]) -> tuple[RawTable, list[str]]:
        columns, notes = list(self.layout.body.columns), []
        for name, place in places.items():
            where = self.layout.places[place]
            if pattern := self._codes(place):
                coded = matches(columns[where], pattern)
                if not self.large:
                    notes += declared_note(name, columns[where].filter(coded))
                columns[where] = pc.if_else(coded, "", columns[where])
            if name == self.unmarked and not self.large:
                columns[where] = pc.replace_substring_regex(columns[where], ANY_MARK, "")
        return replace(self.layout.body, columns=columns), notes

    def _typed(self, body: RawTable, name: str, place: int, is_label: bool) -> TypedColumn:
        if is_label:
            return as_labels(body.columns[place], name)
        decimal = self.options.decimal
        return type_column(body, place, name, decimal, self.delimiter, name in self.counts)


@dataclass(frozen=True)
class _ParquetTable(FileTable):
    source: FileBytes = field(repr=False)
    is_large: bool

    def _select(self, places: dict[str, int], labels: set[int]) -> Any:
        if self.is_large:
            return parquet.relation(self.source, places, labels, self.options)
        names = [self.columns[place] for place in places.values()]
        as_saved = [self.columns[place] for place in labels]
        return parquet.read_columns(self.source, names, as_saved, self.options)


def open_table(
    source: Origin,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    totals: str | None = None,
    na_values: Codes | Mapping[str, Codes] | None = None,
) -> FileTable:
    r"""Find the table in delimited text, a workbook or Parquet.

    `source` is a local path, "-" for standard input, or an open file. Its content tells the
    format. The options are needed only where the file is ambiguous, and an error then says so.
    `na_values` lists codes that mean missing, such as 999, or gives such a list for each column.

    >>> import io
    >>> table = open_table(io.StringIO("Trial 7\n\nsite;dose;remark\n007;1,5;<5\n012;2,25;3\n"))
    >>> table.columns
    ['site', 'dose', 'remark']
    >>> table.select(["dose"])["dose"].to_dict()
    {4: 1.5, 5: 2.25}
    """
    options = Options(sheet, decimal, delimiter, encoding, header_row, totals, na_values)
    return _open(source, options, whole=False)


def read_table(source: Origin, *, labels: Iterable[str] = (), **options: Any) -> pd.DataFrame:
    r"""Load every column of a table, however large. Columns in `labels` stay text.

    The options are `sheet`, `decimal`, `delimiter`, `encoding`, `header_row`, `totals` and
    `na_values`. The index is the row number that a spreadsheet shows, and `attrs["notes"]` lists
    any remarks.

    >>> import io
    >>> table = read_table(io.StringIO('arm,visitors\nA,"1,200.0"\nB,950\nTotal,2150\n'))
    >>> table["visitors"].tolist()
    [1200, 950]
    >>> table.attrs["notes"]
    ["Row 4 ('Total, 2150') is a total and was left out."]
    """
    table = _open(source, Options(**options), whole=True)
    return table.select(table.columns, labels)


@stage("reading the file")
def _open(origin: Origin, options: Options, whole: bool) -> FileTable:
    source = load(origin, whole)
    name = source.name
    if source.data.startswith(WORKBOOKS):
        raw, notes = read_sheet(source, options.sheet)
        layout = find_table(raw, options.header_row, name)
        return _TextTable(name, layout.names, notes + layout.notes, options, layout)
    if options.sheet is not None:
        raise DataError(f"{name} is not a workbook, so it has no sheet {options.sheet!r}.")
    if not source.data.lstrip(b" \t\r\n,;"):
        raise DataError(f"{name} is empty.")
    if source.data.startswith(PARQUET):
        with parquet.opened(source) as file:
            names, rows = file.schema_arrow.names, file.metadata.num_rows
        if not rows:
            raise DataError(f"{name} has no rows of data.")
        is_large = rows > parquet.LARGE_ROWS and source.path is not None and not whole
        return _ParquetTable(name, names, [], options, source, is_large)
    data, encoding, notes = decode(source, options.encoding)
    if source.path:
        data = delimited.whole_lines(data)
    delimiter = options.delimiter or delimited.find_delimiter(data)
    layout = find_table(delimited.split(data, delimiter, name), options.header_row, name)
    large = None
    if source.path:
        large = LargeText(as_utf8(source.path, encoding, name), name, delimiter, layout)
    return _TextTable(name, layout.names, notes + layout.notes, options, layout, delimiter, large)
