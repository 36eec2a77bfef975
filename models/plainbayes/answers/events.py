"""Rows as counts of events, for outcomes whose plain average is not what groups are compared on."""

from dataclasses import replace

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups
from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array
from plainbayes.modelling.families import family_named
from plainbayes.modelling.response import Response


def as_counts(groups: Groups, family: str, events: Array, size: Array, noun: str) -> Groups:
    """The same groups and cells, as if they held `events` in so many trials or so much exposure.

    They serve to set observed against expected, and have no posterior of their own.
    """
    fit, structure = groups.fit, groups.fit.structure
    own, observations = structure.cells, structure.observations
    cells = Cells("sums", own.keys, events, size, own.count, 0 * size)
    columns = replace(observations.columns, outcome=noun, computed_from=(), censoring=None)
    response = Response(
        family_named(family), replace(observations, columns=columns, cells=cells), cells
    )
    counted = replace(structure, response=response, parts={})
    return replace(groups, fit=Fitted(counted, fit.posterior, fit.settings))


def watched(cells: Cells) -> tuple[Array, Array, Array] | None:
    """When each cell's rows came in and left, and their events; or None for other censoring."""
    assert cells.limits is not None
    low, high, entry, ceiling = cells.limits.T
    if np.isfinite(ceiling).any() or ((low < high) & np.isfinite(high)).any():
        return None
    return entry, low, cells.count * (low == high)


def nelson_aalen(entry: Array, leaving: Array, events: Array, count: Array) -> Array:
    """The hazard that each row met while it was watched, if all rows share one.

    >>> times, ones = np.array([1.0, 2.0]), np.ones(2)
    >>> nelson_aalen(0 * times, times, ones, ones).tolist()
    [0.5, 1.5]
    """
    times, place = np.unique(leaving, return_inverse=True)
    first = np.minimum(np.searchsorted(times, entry, side="right"), place + (events == 0))
    change = np.bincount(first, count, len(times) + 1) - np.bincount(place + 1, count)
    at_risk = np.maximum(np.cumsum(change)[:-1], 1)
    hazard = np.r_[0, np.cumsum(np.bincount(place, events) / at_risk)]
    return hazard[place + 1] - hazard[first]
