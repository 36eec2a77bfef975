"""The shares by which an outcome is told where a mean would not do, with what the data show."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.measures import of_at_least, of_category, of_zeros
from plainbayes.answers.survival import FollowUp, is_of_times, limits_of
from plainbayes.data.categories import scores_of
from plainbayes.modelling.structure import Structure


class Share(NamedTuple):
    """`seen` gives it among some rows with no model, or NaN where they do not tell."""

    name: str
    view: Fitted
    seen: Callable[[pd.DataFrame], float]


def is_told_by_shares(structure: Structure) -> bool:
    """Categories have no mean worth the name, and that of times lies beyond the follow-up."""
    return bool(structure.family.levels) or is_of_times(structure)


def shares_of(fit: Fitted) -> list[Share]:
    """Of each category; or the one that survives a round time; or that of zeros; or none."""
    structure, levels = fit.structure, fit.structure.family.levels
    if levels:
        return [
            Share(level, of_category(fit, level), partial(_seen, structure, score, score))
            for level, score in zip(levels, scores_of(levels), strict=True)
        ]
    if is_of_times(structure):
        follow_up = FollowUp.usual(fit)
        return [Share("", follow_up.surviving, follow_up.seen_surviving)]
    if structure.request.zeros:
        return [Share("", of_zeros(fit), partial(_seen, structure, 0.0, 0.0))]
    return []


def main_share(fit: Fitted) -> Share | None:
    """The one share that sums up a time, or a rating: that above its most even split."""
    structure, family = fit.structure, fit.structure.family
    if not (family.levels and family.support.ordered):
        return shares_of(fit)[0] if is_of_times(structure) else None
    cells, scores = structure.cells, scores_of(family.levels)
    above = [np.average(cells.outcome >= score, weights=cells.count) for score in scores[1:]]
    k = 1 + int(np.argmin(np.abs(np.subtract(above, 0.5))))
    view = of_at_least(fit, family.levels[k])
    return Share(family.levels[k], view, partial(_seen, structure, scores[k], np.inf))


def _seen(structure: Structure, least: float, most: float, frame: pd.DataFrame) -> float:
    """NaN if some row may be either in the range or out of it, or could not have been seen."""
    low, high, floor, ceiling = limits_of(structure, frame).T
    low = np.maximum(low, structure.family.support.bounds.lower)
    inside, outside = (least <= low) & (high <= most), (high < least) | (low > most)
    if not (inside | outside).all() or np.isfinite([floor, ceiling]).any():
        return np.nan
    return float(np.average(inside, weights=structure.observations.weights(frame)))
