"""Outcomes that are known only to lie in a range, and rows that could be seen only in one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import Frame, Source
from plainbayes.data.validation import ANSWERS, Rule, as_numbers, row_namer
from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array

SIDES = ("left", "right", "none")

type Limit = float | str | None


@dataclass(frozen=True)
class Censoring:
    """The builders' options of these names. At most one of the first three is given."""

    event: str | None = None
    censored: str | None = None
    upper: str | None = None
    truncated: tuple[Limit, Limit] = (None, None)

    @property
    def is_censored(self) -> bool:
        return bool(self.event or self.censored or self.upper)

    @property
    def numbers(self) -> list[str]:
        return [name for name in (self.event, self.upper, *self.truncated) if isinstance(name, str)]

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *filter(None, [self.censored])]

    def limits(self, frame: pd.DataFrame, outcome: Array) -> Array:
        """For each row: the least and the most that its outcome is, and that could have been seen.

        >>> Censoring("died").limits(pd.DataFrame({"died": [1, 0]}), np.array([5.0, 7.0])).tolist()
        [[5.0, 5.0, -inf, inf], [7.0, inf, -inf, inf]]
        """
        low = high = outcome
        if self.event:
            high = np.where(frame[self.event].to_numpy(float), outcome, inf)
        elif self.censored:
            side = frame[self.censored].astype(str).str.strip().str.lower().to_numpy()
            low = np.where(side == "left", -inf, outcome)
            high = np.where(side == "right", inf, outcome)
        elif self.upper:
            high = frame[self.upper].to_numpy(float)
        floor, ceiling = (
            frame[end].to_numpy(float) if isinstance(end, str) else none if end is None else end
            for end, none in zip(self.truncated, (-inf, inf), strict=True)
        )
        ends = np.maximum(low, floor), np.minimum(high, ceiling), floor, ceiling
        return np.column_stack(np.broadcast_arrays(*ends))

    def may_be_higher(self, outcome: str) -> nw.Expr:
        """True where the outcome is only a lower limit."""
        if self.event:
            return nw.col(self.event) == 0
        if self.censored:
            return self._side == "right"
        return nw.col(self.upper or outcome) > nw.col(outcome)

    @property
    def _side(self) -> nw.Expr:
        assert self.censored is not None
        return nw.col(self.censored).cast(nw.String).str.strip_chars().str.to_lowercase()

    def rules(self, outcome: str) -> list[Rule]:
        rules, value = [], nw.col(outcome)
        if self.event:
            reason = (
                f"is not true or false, 1 or 0. Say which value marks an event, as in "
                f'event="{self.event} == 2".'
            )
            rules.append(Rule(self.event, ~nw.col(self.event).is_in([0.0, 1.0]), reason))
        if self.censored:
            reason = (
                "is not left, right or none. For a column that is true where the event was seen, "
                "use event=."
            )
            rules.append(Rule(self.censored, ~self._side.is_in(SIDES), reason))
        if self.upper:
            reason = "is above its upper limit ({other}). Check the two columns."
            rules.append(Rule(outcome, value > nw.col(self.upper), reason, self.upper))
        for end, side in zip(self.truncated, ("below", "above"), strict=True):
            if end is not None:
                column = end if isinstance(end, str) else None
                limit = nw.col(column) if column else nw.lit(end)
                reason = (
                    f"is {side} the limit of truncation ({'{other}' if column else f'{end:g}'}), "
                    f"so it could not have been seen. Check the row and truncated=."
                )
                broken = value < limit if side == "below" else value > limit
                rules.append(Rule(outcome, broken, reason, column))
        return rules

    def refuse_words(self, source: Source) -> None:
        """Of "dead" and "alive", only the user knows which is the event."""
        if not self.event or self.event not in source.columns:
            return
        for word in to_pandas(source.select([self.event]).head(20))[self.event]:
            if (
                isinstance(word, str)
                and word.strip().isalpha()
                and word.strip().lower() not in ANSWERS
            ):
                raise DataError(
                    f"{self.event} holds {word!r}, which is not true or false, 1 or 0. Say which "
                    f"""value marks an event, as in event="{self.event} == {word!r}"."""
                )

    def without_blanks(self, source: Source) -> Source:
        """A blank upper limit is none."""
        return _blank_as_infinite(source, self.upper) if self.upper else source


def _blank_as_infinite(source: Source, name: str) -> Source:
    def add(frame: Frame, columns: Sequence[str]) -> Frame:
        if isinstance(frame, pd.DataFrame):
            return frame.assign(**{name: as_numbers(frame, name, row_namer(frame)).fillna(inf)})
        if not frame.collect_schema()[name].is_numeric():
            return add(to_pandas(frame), columns)
        value = nw.col(name).cast(nw.Float64).fill_null(inf)
        return frame.with_columns(nw.when(value.is_nan()).then(inf).otherwise(value).alias(name))

    return source.with_derived(name, [name], add)


def with_marks_read(source: Source, outcome: str, sides: str, whole: bool) -> Source:
    """The table with cells such as `<5` as numbers, and with their side in the column `sides`.

    Among counts, `<5` is at most 4.
    """
    unmarked = source.unmarked(outcome) if source.unmarked else source

    def fetch(columns: Sequence[str], labels: Sequence[str]) -> Frame:
        if not {outcome, sides} & {*columns}:
            return source.select(columns, labels)
        needed = [outcome, *(name for name in columns if name != sides)]
        frame = to_pandas(unmarked.select(needed, [name for name in labels if name != sides]))
        written = frame[outcome]
        if written.dtype.kind in "iuf":
            written = to_pandas(source.select([outcome], [outcome]))[outcome].reindex(frame.index)
        side, step = _sides(written.astype(str))
        found = {outcome: _numbers(frame, outcome) + step * whole, sides: side}
        return frame.assign(**found)[list(columns)]

    return replace(source, columns=(*source.columns, sides), fetch=fetch, counting=None)


def _sides(written: pd.Series) -> tuple[Array, Array]:
    """Each cell's side, and the step to the nearest whole number that it allows."""
    from plainbayes.data.files.spelling import MARKS

    text = written.str.strip()
    less, at_most, more, at_least = (
        text.str.contains(mark, case=False, na=False).to_numpy(bool) for mark in MARKS
    )
    side = np.select([less | at_most, more | at_least], SIDES[:2], SIDES[2])
    return side, 1.0 * (more & ~at_least) - (less & ~at_most)


def _numbers(frame: pd.DataFrame, outcome: str) -> pd.Series:
    from plainbayes.data.files.spelling import ANY_MARK, is_limit

    cells = frame[outcome]
    if cells.dtype.kind in "iuf":
        return cells
    text = cells.astype(str).str.strip().str.replace(ANY_MARK, "", regex=True)
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    for position in np.flatnonzero(numbers.isna() & cells.notna()).tolist():
        cell = str(cells.iloc[position])
        advice = "Write its limit, as in <0.5." if is_limit(cell) else "Correct it."
        raise DataError(
            f"{outcome}, {row_namer(frame)(position)}: {cell!r} is not a number. {advice}"
        )
    return numbers
