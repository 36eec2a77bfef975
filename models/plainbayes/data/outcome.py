"""An outcome that is computed, as in `log(y) ~ x`.

It becomes a column of the table, named as it was written, so that all else treats it as a column.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.dates import holds_dates
from plainbayes.data.expressions import Expression, Scope, evaluate, learn
from plainbayes.data.labels import look_alikes
from plainbayes.data.lazy import Lazy, any_of, engine_errors, gaps_in, to_pandas
from plainbayes.data.queries import as_query
from plainbayes.data.sources import Frame, Source
from plainbayes.data.validation import RowNamer, as_numbers, by_values, row_namer
from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array


@dataclass(frozen=True)
class ComputedOutcome:
    """It is missing in a row that lacks one of its own columns, or one of those in `also`."""

    name: str
    expression: Expression
    also: tuple[str, ...] = ()

    def added_to(self, source: Source) -> Source:
        """The table with the outcome as one more column."""
        return source.with_derived(self.name, self._needs, self._add, self._texts)

    def checked(self, source: Source, labels: Sequence[str], partial: bool = False) -> list[str]:
        """Notes on the outcome. A lazy table's bad rows are refused here, as a query cannot.

        A `partial` table need not hold every label that the outcome names.
        """
        frame = source.select(self._needs, [*labels, *self._texts])
        if not isinstance(frame, pd.DataFrame):
            with engine_errors():
                self._refuse_bad_row(frame)
        notes = self._on_scale()
        for test in self._tests:
            column = source.select(test.variables, self._texts)
            values = (
                column.drop_duplicates() if isinstance(column, pd.DataFrame) else column.unique()
            )
            distinct = to_pandas(values).dropna().astype(object).infer_objects()
            if len(distinct) and not partial:
                learn(test, Scope(distinct, by_values(distinct), self.name), np.ones(len(distinct)))
            notes += look_alikes(distinct)
        return notes

    @property
    def _needs(self) -> list[str]:
        return list(dict.fromkeys([*self.expression.variables, *self.also]))

    @property
    def _required(self) -> list[str]:
        return list(dict.fromkeys([*self.expression.required, *self.also]))

    @property
    def _tests(self) -> list[Expression]:
        """Its comparisons of a column with text."""
        return [part for part in self.expression.parts if part.operation == "is"]

    @property
    def _texts(self) -> list[str]:
        """The columns that a file must leave as text, so that "yes" and "01" are found."""
        return [test.variables[0] for test in self._tests if test.text not in ("True", "False")]

    def _on_scale(self) -> list[str]:
        if not self.expression.is_logarithm:
            return []
        note = f"The outcome is {self.name}, so estimates and forecasts are on the log scale."
        if self.expression.operation == "log1p":
            return [note]
        (inner,) = self.expression.arguments
        amount = inner.text if inner.operation == "column" else "the amount"
        return [f"{note} For answers on the scale of {amount} itself, fit it with pb.lognormal."]

    def _add(self, frame: Frame, columns: Sequence[str]) -> Frame:
        if not isinstance(frame, pd.DataFrame):
            if (query := as_query(self.expression, frame.collect_schema())) is not None:
                return frame.with_columns(query.alias(self.name)).select(columns)
            frame = to_pandas(frame)
        present = frame[self._required].notna().all(axis=1).to_numpy()
        values = np.full(len(frame), np.nan)
        if present.any():
            complete = frame.loc[present, list(self.expression.variables)]
            values[present] = self._values(complete, row_namer(complete))
        return frame.assign(**{self.name: values})[list(columns)]

    def _values(self, frame: pd.DataFrame, name_row: RowNamer) -> Array:
        tested = [test.variables[0] for test in self._tests]
        for name in self.expression.variables:
            if name not in tested and not holds_dates(frame[name]):
                frame = frame.assign(**{name: as_numbers(frame, name, name_row).to_numpy()})
        rows = Scope(frame, name_row, self.name)
        # Text is looked for once, in the whole table, by `checked`.
        return evaluate(learn(self.expression, rows, np.ones(len(frame)), find_text=False), rows)

    def _refuse_bad_row(self, frame: Lazy) -> None:
        """An engine gives NaN for the logarithm of -1, which must not pass for a missing value."""
        if (query := as_query(self.expression, frame.collect_schema())) is None:
            return
        gaps = gaps_in(frame, self._required)
        complete = frame.filter(~any_of(gaps)) if gaps else frame
        computed = complete.with_columns(query.alias(self.name))
        bad = any_of([nw.col(self.name).is_null(), ~nw.col(self.name).is_finite()])
        row = to_pandas(computed.filter(bad).drop(self.name).head(1))
        if len(row):
            self._values(row, by_values(row))
            raise DataError(f"{self.name}, {by_values(row)(0)}: it has no finite value there.")
