"""The linear predictor in PyMC, for the ordinary model and the sampled one alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.modelling.terms.base import Coded

SPARSE = 12  # an entry that is looked up costs about as much as this many in a dense product
MANY_CELLS = 10_000  # with fewer, a look-up saves less than its own compiled model costs

type Coefficients = Callable[[Tensor], Sequence[Tensor]]
"""A term's coefficients, given the linear predictor of the terms before it."""


def linear_predictor(
    offset: Tensor,
    terms: Iterable[tuple[Mapping[str, Tensor], Coefficients]],
    product: Callable[[Tensor, Tensor], Tensor],
    add: Callable[..., Tensor] = lambda eta, effects, index, column: eta + effects[index] * column,
) -> Tensor:
    """Each term comes with its `column_inputs`. `product` multiplies a matrix and a vector.

    `add` gives each row the effect of its group.
    """
    eta = offset
    for data, coefficients in terms:
        for k, coefficient in enumerate(coefficients(eta)):
            if "index" in data:
                eta = add(eta, coefficient, data["index"], data[f"column{k}"])
            elif "columns" in data:
                part = product(data["columns"].T, coefficient)
                eta = eta + (part[data["alike"]] if "alike" in data else part)
            else:
                plain = product(data["basis"], coefficient)
                eta = eta + (data["entries"] * plain[data["places"]]).sum(axis=0)
    return eta


def column_inputs(coded: Coded, basis: Array | None = None) -> Values:
    """A term's columns, for coefficients that `basis` turns into the reported ones."""
    columns = coded.columns if basis is None else coded.columns @ basis
    if coded.index is not None:
        each = {f"column{k}": column for k, column in enumerate(columns.T)}
        return {"index": coded.index.astype(np.int32), **each}
    if basis is not None and (sparse := _sparse(coded.columns, basis, columns)):
        return sparse
    return _distinct(columns) or {"columns": columns.T}


def first_row(inputs: Values) -> Values:
    """Those of a term's `column_inputs` that have an entry for each row, for its first alone."""
    of_rows = ("alike",) if "alike" in inputs else ("index", "column", "places", "entries")
    return {name: x[..., :1] for name, x in inputs.items() if name.startswith(of_rows)}


def _distinct(columns: Array) -> Values | None:
    """The distinct rows, and which each cell has, if they are few: as with a curve in an age."""
    if len(columns) < MANY_CELLS or 2 * columns.shape[1] < SPARSE:
        return None
    mixed = np.einsum("ij,j->i", columns, np.random.default_rng(0).random(columns.shape[1]))
    alike, found = pd.factorize(mixed, use_na_sentinel=False)
    if 4 * len(found) > len(columns):
        return None
    rows = columns[np.unique(alike, return_index=True)[1]]
    if not np.array_equal(rows[alike], columns):
        return None
    return {"columns": rows.T, "alike": alike.astype(np.int32)}


def _sparse(plain: Array, basis: Array, columns: Array) -> Values | None:
    """The places and values of each row's non-zero entries, both shaped (most, cells).

    None unless they are few, as with a category of many levels, and centring can wait until after
    the product without losing digits.
    """
    counts = np.count_nonzero(plain, axis=1)
    if not basis.size or SPARSE * counts.max() >= basis.shape[1]:
        return None
    if (_largest(plain) @ np.abs(basis) > 1e5 * _largest(columns)).any():
        return None
    rows, used = np.nonzero(plain)
    depths = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    places = np.zeros((counts.max(), len(counts)), np.int32)
    entries = np.zeros(places.shape)
    places[depths, rows], entries[depths, rows] = used, plain[rows, used]
    return {"places": places, "entries": entries, "basis": basis}


def _largest(columns: Array) -> Array:
    return np.maximum(columns.max(axis=0), -columns.min(axis=0))
