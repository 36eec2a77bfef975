"""Summaries of draws that come from elsewhere: lists, arrays, tables and xarray objects."""

from itertools import groupby, product
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.table import Table

SAMPLE_DIMENSIONS = ("chain", "draw", "sample")


def median_qi(draws: Any, widths: ArrayLike = 0.95) -> Table:
    """The median and equal-tailed intervals of a quantity, or of anybody's draws.

    A (chain, draw) array is pooled. A DataFrame has a variable in each column.

    >>> median_qi(range(1, 101), 0.9)
    variable estimate lower upper width mean sd
           x       50     5    95   0.9 50.5 29
    """
    return pd.concat([one.median_qi(widths) for one in _quantities(draws)], ignore_index=True)


def mode_hdi(draws: Any, widths: ArrayLike = 0.95) -> Table:
    """The mode and highest-density regions of whatever `median_qi` takes, a row for each piece."""
    return pd.concat([one.mode_hdi(widths) for one in _quantities(draws)], ignore_index=True)


def _quantities(source: Any) -> list[Quantity]:
    """The variables in order. Counts and measurements never share a quantity."""
    if isinstance(source, Quantity):
        return [source]
    variables = [(name, _checked(name, values)) for name, values in _variables(source)]
    if not variables:
        raise DataError("The table of draws has no columns. Give one column for each variable.")
    quantities = []
    for whole, run in groupby(variables, lambda variable: variable[1].discrete):
        names, draws = zip(*run, strict=True)
        values = np.hstack([one.values for one in draws])
        quantities.append(Quantity(list(names), Draws(values, whole=whole)))
    return quantities


def _variables(source: Any) -> list[tuple[str, Any]]:
    if isinstance(source, pd.DataFrame):
        return [(str(name), column) for name, column in source.items()]
    if nw.dependencies.is_into_dataframe(source):
        return [
            (column.name, column.to_numpy()) for column in nw.from_native(source).iter_columns()
        ]
    given = getattr(source, "name", None)
    name = "x" if given is None or given == "" else str(given)
    pooled = [d for d in getattr(source, "dims", ()) if d in SAMPLE_DIMENSIONS]
    if not pooled or not hasattr(source, "dtype") or len(pooled) == source.ndim:
        return [(name, source)]
    kept = [d for d in source.dims if d not in pooled]
    labels = list(product(*(source[d].to_numpy() for d in kept)))
    rows = source.transpose(*kept, *pooled).to_numpy().reshape(len(labels), -1)
    return [
        (f"{name}[{', '.join(map(str, at))}]", row) for at, row in zip(labels, rows, strict=True)
    ]


def _checked(name: str, source: Any) -> Draws:
    values = _numbers(name, source)
    if not values.size:
        raise DataError(f"{name}: there are no draws. Give at least one.")
    if values.ndim not in (1, 2):
        raise DataError(
            f"{name}: draws shaped {values.shape} cannot be read. Give a list of draws, "
            "a (chain, draw) array, or a DataFrame with a column for each variable."
        )
    values = values.reshape(-1, 1)
    for position in np.flatnonzero(~np.isfinite(values)):
        raise DataError(
            f"{name}, draw {position + 1}: {values[position, 0]} is not a finite number. "
            "Remove missing (NaN) and infinite draws first."
        )
    return Draws(values)


def _numbers(name: str, source: Any) -> Array:
    refusal = (
        f"{name}: this {type(source).__name__} does not hold draws. Draws must all be numbers, "
        "none missing, and chains must have one length."
    )
    try:
        values = np.asarray(source)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise DataError(refusal) from error
    numeric = pd.api.types.infer_dtype(values.ravel(), skipna=False) in (
        "floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty",
    )  # fmt: skip
    if not numeric or np.ma.is_masked(source):
        raise DataError(refusal)
    return values.astype(float)
