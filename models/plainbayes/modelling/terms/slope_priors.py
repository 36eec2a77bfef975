"""Default priors for coefficients, which leave alone whatever the data determine.

A coefficient starts with a Normal prior that lets one step of its column move the linear predictor
by 2.5 units. That is widened until it is five times as wide as the pilot's estimate is far from its
centre, and ten times its standard error. Priors on correlated coefficients add up, so each is
widened again by the root of the sum of its correlations (Gershgorin's bound).

What the data do not determine keeps a narrow prior, worth about half an event. For a level without
events that prior is on the level's own linear predictor, so that it cannot drag the other levels.
"""

from collections.abc import Sequence

import numpy as np

from plainbayes.data.design import Design
from plainbayes.maths.arrays import Array
from plainbayes.modelling.pilot import ONLY_A_LIMIT, listed, reach
from plainbayes.modelling.priors.prior import Prior, prior
from plainbayes.modelling.terms.base import RoughFit
from plainbayes.modelling.terms.basis import Basis
from plainbayes.modelling.terms.empty import EmptyLevel

RUNAWAY = 30.0  # a standard error this many times Firth's has run away


def default_priors(
    rough: RoughFit,
    design: Design,
    centred: Basis,
    empty: Sequence[EmptyLevel],
    meaning: Array,
    steps: Sequence[float],
) -> list[tuple[Prior, str]]:
    """For each row of `meaning`, a prior on that sum of plain coefficients, and any note on it."""
    is_intercept = np.array([name == "Intercept" for name in design.names])
    constant = np.eye(len(centred.rows))[0]
    # The centred coefficients that come nearest to a linear predictor of 1 everywhere.
    ones = 1.0 * is_intercept if is_intercept.any() else np.linalg.lstsq(centred.rows, constant)[0]
    missed = np.linalg.norm(centred.rows @ ones - constant)
    centres = rough.level * ones + 0.0
    widths = np.where(is_intercept, 5, 2.5) * np.hypot(rough.unit, rough.level * missed) / steps
    is_empty = np.zeros(len(centres), bool)
    is_empty[[level.column for level in empty]] = True
    centres[is_empty], widths[is_empty] = rough.level, 2.5
    needed, separated = _needed(rough, meaning, centres, is_empty)
    notes = _notes(rough, is_intercept, empty, separated)
    pairs = zip(centres, np.fmax(widths, needed), strict=True)
    return [(prior("normal", *pair), notes.get(k, "")) for k, pair in enumerate(pairs)]


def _needed(rough: RoughFit, meaning: Array, centres: Array, empty: Array) -> tuple[Array, Array]:
    """The least width of each prior, and which coefficients the data separate along."""
    estimates, root = meaning @ rough.coefficients, meaning @ rough.root
    separated = np.zeros(len(centres), bool)
    if rough.firth is not None:
        adjusted, adjusted_root = (meaning @ part for part in rough.firth)
        separated = _lengths(root) > RUNAWAY * _lengths(adjusted_root)
        if separated.any():
            estimates, root = adjusted, adjusted_root
    gaps, errors = estimates - centres, _lengths(root)
    correlations = np.abs((root / errors[:, None]) @ (root / errors[:, None]).T)
    between = 0.0 if rough.between is None else _lengths(meaning @ rough.between)
    wide = np.hypot(np.hypot(5 * gaps, reach(rough.freedom) * errors), between)
    wide = wide * np.sqrt(correlations @ ~(separated | empty))
    # A Normal prior pulls with gap / width², and half an event with about 0.7 / error.
    narrow = np.sqrt(1.4 * np.hypot(gaps, errors) * errors)
    narrow = narrow * np.sqrt(np.where(empty, 1, correlations @ (separated & ~empty)))
    return np.where(separated | empty, narrow, wide), separated & ~empty


def _notes(
    rough: RoughFit, is_intercept: Array, empty: Sequence[EmptyLevel], separated: Array
) -> dict[int, str]:
    """One sentence for each kind of trouble, under every column that it concerns."""
    notes: dict[int, str] = {}
    for end, noun in ((-1, "events"), (1, "failures")):
        if levels := [one for one in empty if one.end == end]:
            where = listed([one.description for one in levels])
            note = f"There are no {noun}{f' where {where}' if where else ''}, {ONLY_A_LIMIT}"
            notes |= dict.fromkeys([one.column for one in levels], note)
    if separated.any():
        slopes = separated & ~is_intercept
        along = listed(
            [rough.names[k] for k in np.flatnonzero(slopes if slopes.any() else separated).tolist()]
        )
        note = rough.runaway.format(along)
        notes |= dict.fromkeys(np.flatnonzero(separated).tolist(), note)
    return notes


def _lengths(root: Array) -> Array:
    return np.linalg.norm(root, axis=1)
