"""Measurements under the log link: a value can be 0 or less, but a mean cannot."""

import numpy as np

from plainbayes.data.labels import label
from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.links import Link
from plainbayes.modelling.response import Response
from plainbayes.modelling.strata import Strata

CLEAR = 5.0  # standard errors above 0, past which the likelihood at 0 is negligible


def refuse_means_below(link: Link, response: Response, strata: Strata) -> None:
    """Of all the rows, or of each group of `by`."""
    cells = response.cells
    if link.range.lower <= response.family.first.range.lower:
        return
    if (low := strata.total(cells.weight * cells.mean) <= 0).any():
        chosen = np.broadcast_to(strata.spread(np.arange(len(low))) == low.argmax(), len(cells))
        where = f" {_where(response, chosen)}" if len(low) > 1 else ""
        raise _not_positive(response, chosen, where)


def note_on_low_means(response: Response, columns: Array, root: Array, fitted: Array) -> str:
    """For the pilot's fit, where `root` is that of the covariance of the columns' coefficients.

    A mean of 0 or less draws its predictor down without end, and is refused. One near 0 leaves
    the likelihood level down there, if the other rows do not hold the coefficients.
    """
    errors = np.linalg.norm(columns @ root, axis=1)
    near = errors > 1 / CLEAR
    if not near.any() or np.linalg.matrix_rank(columns[~near], rtol=1e-9) == columns.shape[1]:
        return ""
    if (lost := (errors > 1e3) & (fitted < 1e-3 * response.typical)).any():
        raise _not_positive(response, lost, f" in some rows, as {_where(response, lost)}")
    return (
        f"The mean of {response.outcome} is not clearly above 0 {_where(response, near)}, so on "
        f"the log scale the data give only an upper limit. The rest comes from the default prior; "
        f"the identity link needs none of it."
    )


def _where(response: Response, chosen: Array) -> str:
    keys, first = response.cells.keys, int(np.argmax(chosen))
    return "where " + " and ".join(f"{name} is {label(x.iloc[first])}" for name, x in keys.items())


def _not_positive(response: Response, chosen: Array, where: str) -> DataError:
    mean = np.average(response.cells.mean[chosen], weights=response.cells.weight[chosen])
    return DataError(
        f"{response.outcome} has a mean of {mean:.3g}{where}, and under the log link every mean "
        f"is above 0. Check the column, or use the identity link."
    )
