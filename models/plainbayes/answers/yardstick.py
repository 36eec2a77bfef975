"""The one number on which groups are compared: a mean, a category's share or a restricted mean."""

from math import isfinite

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.measures import of_category, of_mean_until
from plainbayes.data.categories import scores_of
from plainbayes.data.labels import label
from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.arguments import as_number


def compared(fit: Fitted, category: object = None, until: float | None = None) -> Fitted:
    """The fit, viewed so that its mean is that number.

    The mean of times that outlast the study rests on a tail that nobody saw. So they are compared
    by the mean up to the end of follow-up.
    """
    structure = fit.structure
    family, outcome = structure.family, structure.response.outcome
    if until is not None and not is_amount(structure):
        raise InputError(f"until= is for times to an event, and this is a {family.title} model.")
    if category is not None:
        if not family.levels:
            raise InputError("category= is for ordinal and categorical models.")
        if (level := label(category)) not in family.levels:
            raise UnknownNameError(
                f"category: {outcome} has no level {level!r}. {choices(level, family.levels)}"
            )
        return of_category(fit, level)
    if isinstance(family, Measured):
        return fit
    if not family.support.ordered:
        raise InputError(
            f"The categories of {outcome} have no mean, so groups are compared by the share of "
            f"one. Name it with category=. {choices('', family.levels)}"
        )
    end = end_of_follow_up(structure) if until is None else as_number("until", until)
    if end is not None and not (isfinite(end) and end > 0):
        raise InputError(f"until: {end:g} is not a time above 0.")
    return fit if end is None else of_mean_until(fit, end)


def end_of_follow_up(structure: Structure) -> float | None:
    """The last time at which every separate group is still watched. None if no row outlasts it."""
    cells = structure.cells
    if cells.limits is None or not is_amount(structure):
        return None
    low, high = cells.limits.T[:2]
    if not (outlasts := np.isinf(high) & (low > 0)).any():
        return None
    last, group = np.where(np.isinf(high), low, high), structure.strata.index
    longest = np.zeros(len(structure.strata))
    np.maximum.at(longest, group, last)
    cut_short = last[outlasts & (last == longest[group])]
    return float(cut_short.min(initial=longest.max()))


def yardstick_notes(structure: Structure) -> list[str]:
    """What the estimates are, where that is not the plain mean."""
    family, outcome = structure.family, structure.response.outcome
    if isinstance(family, Measured):
        notes = [f"Each estimate is the {family.label}."]
        if family.levels:
            return notes
        if family.mean_range.upper > (last := end_of_follow_up(structure) or np.inf):
            return [*notes, f"Follow-up ends at {last:g}, and the rest is extrapolated."]
        return [f"{notes[0]} To set another end, give until=."]
    if not family.levels:
        return []
    levels = family.levels
    scored = f", from 1 for {levels[0]} to {len(levels)} for {levels[-1]}"
    if tuple(map(label, scores_of(levels))) == levels:
        scored = ""
    return [f"Each estimate is the mean score of {outcome}{scored}. For one share, give category=."]


def past_follow_up(fit: Fitted) -> list[str]:
    """For an answer about the whole mean."""
    structure = fit.structure
    if isinstance(structure.family, Measured) or not fit.is_posterior:
        return []
    if (end := end_of_follow_up(structure)) is None:
        return []
    return [
        f"A mean includes values past {end:g}, where follow-up ends and only the model's tail "
        f"speaks. A median, or the chance of survival to a time, need not."
    ]


def is_amount(structure: Structure) -> bool:
    """Whether the outcome is continuous and starts at 0, as a time does."""
    return structure.family.support.is_amount
