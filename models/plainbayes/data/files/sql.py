"""DuckDB queries over files too large to load. Names and cells enter them only quoted."""

import glob
import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plainbayes.data.files.totals import WAY_OUT
from plainbayes.errors import DataError


def text(value: str) -> str:
    return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def path(file: Path) -> str:
    return text(glob.escape(str(file)))


def matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {text(pattern)}, 'i')"


class Query:
    """A scan of a file, narrowed step by step to the rows that are data.

    A total is left out if `totals` is "drop", and is an error if it is None.
    """

    def __init__(self, scan: str, totals: str | None) -> None:
        import duckdb

        # DuckDB makes this folder only if it has to spill; by default it would do so in the user's.
        spill = Path(tempfile.gettempdir(), f"plainbayes-{secrets.token_hex(8)}")
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self.connection = duckdb.connect(config={**offline, "temp_directory": str(spill)})
        self.connection.execute("SET enable_progress_bar = false")
        self.rows = f"FROM {scan} WHERE true"
        self.totals = totals

    def where(self, condition: str) -> None:
        self.rows += f" AND ({condition})"

    def select(self, values: Mapping[str, str]) -> Any:
        """A relation with these values, by name."""
        columns = (f"{value} AS {identifier(name)}" for name, value in values.items())
        return self.connection.sql(f"SELECT {', '.join(columns)} {self.rows}")

    def aggregate(self, value: str, statistics: str) -> tuple[Any, ...]:
        """Statistics of a value, which they call x."""
        query = f"SELECT {statistics} FROM (SELECT {value} AS x {self.rows})"
        return self.connection.sql(query).fetchall()[0]

    def exclude_labelled(self, cell: str, pattern: str) -> None:
        """Take the rows with such a label for totals. Their sums are not checked."""
        refusal = text(f"A row is labelled as a total. {WAY_OUT}")
        action = "false" if self.totals else f"error({refusal})"
        is_total = matches(f"coalesce({cell}, '')", f" *(?:{pattern}) *")
        self.where(f"CASE WHEN {is_total} THEN {action} ELSE true END")

    def exclude_sum(self, name: str, value: str, largest: float | None) -> None:
        """Take the row with the `largest` value for a total, if that is the sum of the rest."""
        if largest is None:
            return
        same = f"{text(repr(largest))}::DOUBLE"
        statistics = f"sum(x), count(*) FILTER (x <> 0), count(*) FILTER (x = {same})"
        total, parts, twins = self.aggregate(value, statistics)
        if parts <= 6 or twins != 1 or not np.isclose(float(total), 2 * largest, rtol=1e-6):
            return
        if self.totals is None:
            raise DataError(
                f"The row where {name} is {largest:.15g} equals the sum of the other rows. "
                + WAY_OUT
            )
        self.where(f"({value}) IS DISTINCT FROM {same}")
