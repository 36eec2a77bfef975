"""An outcome that is one of a few labels. In the model's rows, each stands as its score."""

from collections.abc import Sequence

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.labels import factorize, label, locate
from plainbayes.data.lazy import any_of, engine_errors, gaps_in, to_pandas
from plainbayes.data.sources import Frame, Source
from plainbayes.data.validation import row_namer
from plainbayes.errors import DataError, LimitError, choices
from plainbayes.maths.arrays import Array

MOST_CATEGORIES = 200


def scores_of(levels: Sequence[str]) -> Array:
    """The labels themselves if they are rising whole numbers, and otherwise 1, 2, 3, ….

    >>> scores_of(["0", "5", "10"]).tolist(), scores_of(["low", "high"]).tolist()
    ([0.0, 5.0, 10.0], [1.0, 2.0])
    """
    numbers = _as_numbers(levels)
    if (np.abs(numbers) < 1e9).all() and (numbers % 1 == 0).all() and (np.diff(numbers) > 0).all():
        return numbers
    return np.arange(1.0, len(levels) + 1)


def with_scores(
    source: Source, outcome: str, levels: Sequence[str] | None, ordered: bool, also: Sequence[str]
) -> tuple[Source, tuple[str, ...]]:
    """The table with its outcome as scores, and the levels.

    Without `levels`, they are those of the rows that are complete in the columns `also`.
    """
    texts = [outcome] if source.needs_text(outcome) else []
    distinct = _distinct(source, outcome, texts, also)
    if distinct[outcome].dtype.kind == "b":  # a file's yes and no stay as they were written
        texts = [outcome]
        distinct = _distinct(source, outcome, texts, also)
    levels = tuple(levels or _levels(distinct, outcome, ordered))
    _refuse_count(levels, outcome)
    places = locate(distinct, [outcome], "", levels)
    for position in np.flatnonzero(places >= len(levels)).tolist():
        found = label(distinct[outcome].iloc[position])
        where = f", {row_namer(distinct)(position)}" if distinct.attrs["has_rows"] else ""
        raise DataError(
            f"{outcome}{where}: {found!r} is not among the levels. {choices(found, levels)}"
        )
    scores = dict(zip(distinct[outcome].tolist(), scores_of(levels)[places].tolist(), strict=True))

    def add(frame: Frame, columns: Sequence[str]) -> Frame:
        if isinstance(frame, pd.DataFrame):
            return frame.assign(
                **{outcome: frame[outcome].astype(object).map(scores).astype(float)}
            )
        column, score = nw.col(outcome), nw.lit(0.0, nw.Float64)
        if isinstance(next(iter(scores)), str):
            column = column.cast(nw.String)
        for value, number in scores.items():
            score = score + (column == value).cast(nw.Float64) * number
        return frame.with_columns(
            nw.when(~any_of(gaps_in(frame, [outcome]))).then(score).alias(outcome)
        )

    return source.with_derived(outcome, [outcome], add, texts), levels


def _distinct(source: Source, outcome: str, texts: list[str], also: Sequence[str]) -> pd.DataFrame:
    """The first row of each label."""
    names = list(dict.fromkeys([outcome, *also]))
    frame = source.select(names, [*texts, *filter(source.needs_text, also)])
    if has_rows := isinstance(frame, pd.DataFrame):
        found = frame.dropna()[[outcome]]
        found = found[~pd.Series(factorize(found, [outcome], "")[0]).duplicated().to_numpy()]
    else:
        with engine_errors():
            complete = frame.filter(~any_of(gaps_in(frame, names)))
            found = to_pandas(complete.select(outcome).unique().head(MOST_CATEGORIES + 1))
    if found.empty:
        raise DataError(f"{outcome} has no values in a complete row, so there is nothing to fit.")
    found.attrs["has_rows"] = has_rows
    return found


def _levels(distinct: pd.DataFrame, outcome: str, ordered: bool) -> tuple[str, ...]:
    levels, kind = factorize(distinct, [outcome], "")[1], distinct[outcome].dtype
    if isinstance(kind, pd.CategoricalDtype) and kind.ordered:
        return levels
    if not np.isnan(numbers := _as_numbers(levels)).any():
        return tuple(levels[k] for k in np.argsort(numbers, kind="stable").tolist())
    if ordered and kind.kind != "b":
        _refuse_count(levels, outcome)
        raise DataError(
            f"{outcome} has labels whose order is not plain. Give them from lowest to highest, by "
            f"putting these in order: levels={list(levels)!r}. If they have no order, use "
            f"pb.categorical."
        )
    return levels


def _refuse_count(levels: Sequence[str], outcome: str) -> None:
    if len(levels) > MOST_CATEGORIES:
        raise LimitError(
            f"{outcome} has more than {MOST_CATEGORIES} different values, which is the limit for "
            f"categories. Merge rare ones; or for measurements, use pb.normal."
        )
    if len(levels) < 2:
        raise DataError(
            f"{outcome} is {levels[0]!r} in every row. Name the answers that were possible, with "
            f"levels=."
        )


def _as_numbers(levels: Sequence[str]) -> Array:
    return pd.to_numeric(pd.Series(list(levels)), errors="coerce").to_numpy(float)
