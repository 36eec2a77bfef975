"""Default priors for coefficients, which leave alone whatever the data determine.

A coefficient starts with a Normal prior that lets one step of its column move the linear predictor
by 2.5 units. That is widened until it is five times as wide as the pilot's estimate is far from its
centre, and ten times its standard error. Priors on correlated coefficients add up, so each is
widened again by the root of the sum of its correlations (Gershgorin's bound).

What the data do not determine keeps a narrow prior, worth about half an event. That includes nearly
separated data, where intervals under flat priors miss the truth too often. For a level without
events the prior is on the level's own linear predictor, so that it cannot drag the other levels.
"""

from collections.abc import Sequence

import numpy as np

from plainbayes.data.design import Design
from plainbayes.data.labels import listed
from plainbayes.maths.arrays import Array
from plainbayes.modelling.pilot import MOST_NAMED, ONLY_A_LIMIT, reach
from plainbayes.modelling.priors.prior import Prior, prior
from plainbayes.modelling.terms.base import RoughFit
from plainbayes.modelling.terms.basis import Basis
from plainbayes.modelling.terms.empty import EmptyLevel

RUNAWAY = 30.0  # a standard error this many times Firth's has run away
NEARLY = 0.5  # standard errors between an estimate and Firth's, past which few rows hold it
NEARLY_SEPARATED = (
    "The data are nearly separated along {}: few rows stand against the effect, and flat priors "
    "would overstate it. Its size rests partly on the default prior."
)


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
    centres[is_empty], widths[is_empty] = rough.level, 2.5 * rough.unit
    separated, nearly = _undetermined(rough, meaning)
    separated &= ~is_empty
    needed = _needed(rough, meaning, centres, is_empty, separated)
    if nearly:  # the data give these a scale, if a biased one
        widths[separated] = 0
    note = NEARLY_SEPARATED if nearly else rough.runaway
    notes = _notes(rough, is_intercept, empty, separated, note)
    pairs = zip(centres, np.fmax(widths, needed), strict=True)
    return [(prior("normal", *pair), notes.get(k, rough.note)) for k, pair in enumerate(pairs)]


def _undetermined(rough: RoughFit, meaning: Array) -> tuple[Array, bool]:
    """Which coefficients the data leave to the prior, and whether separation is only near."""
    if rough.firth is None:
        return np.zeros(len(meaning), bool), False
    adjusted, adjusted_root = rough.firth
    errors = _lengths(meaning @ rough.root)
    if (runaway := errors > RUNAWAY * _lengths(meaning @ adjusted_root)).any():
        return runaway, False
    gaps = np.abs(meaning @ (rough.coefficients - adjusted)) / errors
    return (gaps > NEARLY / 2) & (gaps.max() > NEARLY), True


def _needed(
    rough: RoughFit, meaning: Array, centres: Array, empty: Array, separated: Array
) -> Array:
    """The least width of each prior."""
    found = rough.finite if separated.any() else (rough.coefficients, rough.root)
    estimates, root = (meaning @ part for part in found)
    gaps, errors = estimates - centres, _lengths(root)
    correlations = np.abs((root / errors[:, None]) @ (root / errors[:, None]).T)
    between = 0.0 if rough.between is None else _lengths(meaning @ rough.between)
    wide = np.hypot(np.hypot(5 * gaps, reach(rough.freedom) * errors), between)
    wide = wide * np.sqrt(correlations @ ~(separated | empty))
    # A Normal prior pulls with gap / width², and half an event with about 0.7 / error.
    narrow = np.sqrt(1.4 * np.hypot(gaps, errors) * errors)
    narrow = narrow * np.sqrt(np.where(empty, 1, correlations @ separated))
    return np.where(separated | empty, narrow, wide)


def _notes(
    rough: RoughFit,
    is_intercept: Array,
    empty: Sequence[EmptyLevel],
    separated: Array,
    note: str,
) -> dict[int, str]:
    """One sentence for each kind of trouble, under every column that it concerns."""
    notes: dict[int, str] = {}
    for end, noun in zip((-1, 1), rough.lacking, strict=True):
        if levels := [one for one in empty if one.end == end]:
            where = listed([one.description for one in levels], MOST_NAMED)
            text = f"There are no {noun}{f' where {where}' if where else ''}, {ONLY_A_LIMIT}"
            notes |= dict.fromkeys([one.column for one in levels], text)
    if separated.any():
        slopes = separated & ~is_intercept
        along = listed(
            [
                rough.names[k]
                for k in np.flatnonzero(slopes if slopes.any() else separated).tolist()
            ],
            MOST_NAMED,
        )
        notes |= dict.fromkeys(np.flatnonzero(separated).tolist(), note.format(along))
    return notes


def _lengths(root: Array) -> Array:
    return np.linalg.norm(root, axis=1)
