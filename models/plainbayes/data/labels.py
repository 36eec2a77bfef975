"""Turn the values of one or more columns into labelled groups."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array

_TRUTHS = ("true", "false")


def label(value: object) -> str:
    """The text that stands for a value. Text stays as it is.

    >>> label(3), label(3.0), label("03"), label(2.5), label(pd.Timestamp("2020-01-31"))
    ('3', '3', '03', '2.5', '2020-01-31')
    """
    if isinstance(value, float | np.floating | Decimal):
        number = float(value)
        if number.is_integer() and abs(number) < 1e20 and value == int(value):
            return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def factorize(
    frame: pd.DataFrame, columns: Sequence[str], separator: str
) -> tuple[Array, tuple[str, ...]]:
    """Each row's group, and the groups' labels in sorted order.

    Numbers sort by size and come before text. An ordered categorical keeps its order.

    >>> factorize(pd.DataFrame({"a": [10, 9, 10], "b": ["x", "y", "x"]}), ["a", "b"], ":")
    (array([1, 0, 1]), ('9:y', '10:x'))
    """
    coded = [_code(frame[column], column) for column in columns]
    for column, (_, labels) in zip(columns, coded, strict=True):
        _require_distinct(labels, [column], "Give the column one type, such as text.")
    return _cross(coded, columns, separator)


def locate(
    frame: pd.DataFrame, columns: Sequence[str], separator: str, labels: Sequence[str]
) -> Array:
    """Each row's position in `labels`. Unseen groups are numbered from `len(labels)`.

    >>> locate(pd.DataFrame({"g": ["Z", 3.0, "Z", "Y"]}), ["g"], ":", ("1", "3"))
    array([3, 1, 3, 2])
    """
    coded = [_merge_equal(*_code(frame[column], column)) for column in columns]
    index, found = _cross(coded, columns, separator)
    known = {text: position for position, text in enumerate(labels)}
    twins = {}
    if unknown := [text for text in found if text not in known and text.lower() in _TRUTHS]:
        # A workbook writes TRUE where Python writes True.
        spelt = {text.lower(): known[text] for text in labels if text.lower() in _TRUTHS}
        twins = {text: spelt[text.lower()] for text in unknown if text.lower() in spelt}
    positions = [twins[t] if t in twins else known.setdefault(t, len(known)) for t in found]
    return np.array(positions, dtype=np.int64)[index]


def look_alikes(keys: pd.DataFrame) -> list[str]:
    """A note for each column whose labels differ only in case, width or a full stop.

    >>> look_alikes(pd.DataFrame({"town": ["Kent", "kent."]}))
    ["town has both 'Kent' and 'kent.', which are kept apart. If they are one, spell them alike."]
    """
    found = []
    for name, column in keys.items():
        if not pd.api.types.is_string_dtype(column):
            continue
        labels = column.drop_duplicates().astype(str)
        narrow = labels if labels.str.isascii().all() else labels.str.normalize("NFKC")
        folded = narrow.str.lower().str.rstrip(" .")
        if len(repeated := folded[folded.duplicated()]):
            one, other = sorted(labels[(folded == repeated.iloc[0]).to_numpy()])[:2]
            more = f" It has {len(repeated) - 1:,} more such labels." if len(repeated) > 1 else ""
            found.append(
                f"{name} has both {one!r} and {other!r}, which are kept apart. If they are "
                f"one, spell them alike.{more}"
            )
    return found


def _code(values: pd.Series, column: str) -> tuple[Array, list[str]]:
    """Number the distinct values of one column in sorted order."""
    try:
        index, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise DataError(
            f"{column} holds lists or other compound values, which cannot name a group. "
            "Give each row one number or one piece of text."
        ) from error
    if (index < 0).any():
        raise DataError(f"{column} has missing values. Give every row a group, or drop the rows.")
    if isinstance(values.dtype, pd.StringDtype) and not distinct.str.isdigit().any():
        order = distinct.argsort()  # plain text, which needs no look at each value
        return np.argsort(order)[index], distinct[order].tolist()
    categorical = isinstance(values.dtype, pd.CategoricalDtype)
    # An array keeps float32 values narrow, so that 0.1 does not read 0.10000000149.
    items = list(distinct.to_numpy()) if values.dtype.kind == "f" else distinct.tolist()
    if values.dtype.kind in "biufmM" or (categorical and values.dtype.ordered):
        order = distinct.argsort()
    else:
        keys = [_sort_key(item) for item in items]
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.int64)
    return np.argsort(order)[index], [label(items[position]) for position in order]


def _sort_key(value: Any) -> tuple[int, Any]:
    if isinstance(value, str):
        # A file's labels are text, and 1, 2, 10 should sort as they do in a table of numbers.
        digits = value.isascii() and value.isdigit() and len(value) < 100
        return (0, (int(value), value)) if digits else (2, value)
    if isinstance(value, Real | Decimal):
        return 0, (value.item() if isinstance(value, np.generic) else value, "")
    if isinstance(value, pd.Interval):
        return 1, (_sort_key(value.left), _sort_key(value.right))
    return 2, label(value)


def _merge_equal(index: Array, labels: list[str]) -> tuple[Array, list[str]]:
    """Make one group of values that read the same, such as 3 and "3"."""
    merged: dict[str, int] = {}
    positions = [merged.setdefault(text, len(merged)) for text in labels]
    return np.array(positions, dtype=np.int64)[index], list(merged)


def _cross(
    coded: list[tuple[Array, list[str]]], columns: Sequence[str], separator: str
) -> tuple[Array, tuple[str, ...]]:
    """The combinations that occur. Renumbering after each column keeps the codes small."""
    index, labels = coded[0]
    for inner, inner_labels in coded[1:]:
        size = len(inner_labels)
        index, pairs = pd.factorize(index * size + inner, sort=True)
        labels = [
            labels[pair // size] + separator + inner_labels[pair % size] for pair in pairs.tolist()
        ]
        _require_distinct(labels, columns, f"Take {separator!r} out of the values.")
    return index.astype(np.int64, copy=False), tuple(labels)


def _require_distinct(labels: list[str], columns: Sequence[str], advice: str) -> None:
    if len(set(labels)) < len(labels):
        shared = Counter(labels).most_common(1)[0][0]
        raise DataError(
            f"{', '.join(columns)}: different groups would share the label {shared!r}. {advice}"
        )


def listed(names: Iterable[str], most: int | None = None) -> str:
    """Names as a sentence lists them. Those after the first `most` are only counted.

    >>> listed(["A", "B", "C"]), listed(["A", "B", "C", "D"], most=2)
    ('A, B and C', 'A, B and 2 more')
    """
    found = list(names)
    if most is not None and len(found) > most:
        found[most:] = [f"{len(found) - most:,} more"]
    *others, last = found
    return f"{', '.join(others)} and {last}" if others else last
