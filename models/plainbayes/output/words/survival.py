"""Times to an event in words: medians, and the share that survives a round time."""

from typing import Any

import numpy as np

from plainbayes.answers.averages.asking import effect_over
from plainbayes.answers.averages.changes import Change
from plainbayes.answers.averages.population import Population
from plainbayes.answers.groups import levels
from plainbayes.answers.survival import FEW_GROUPS, FollowUp
from plainbayes.data.cells import Cells
from plainbayes.data.labels import label
from plainbayes.maths.arrays import Array
from plainbayes.output.words.numbers import PERCENT, PROBABLE, Scale, cell, chance
from plainbayes.output.words.sentences import Words
from plainbayes.quantity.digits import format_number, format_width, legible


def of_times(words: Words, follow_up: FollowUp) -> list[str]:
    """For all the rows, and then for each curve of the usual picture."""
    outcome, everyone = follow_up.name, np.arange(len(follow_up.frame))
    median, share = _summary(words, follow_up, everyone)
    time, groups = legible(cell(follow_up.landmark)), follow_up.groups
    opening = "Over all the rows, the" if follow_up.by else "The"
    found = [
        f"{opening} median {outcome} {median}.",
        f"The share surviving, with {outcome} above {time}, is {share}.",
        *([late_entry(follow_up)] if follow_up.start else []),
    ]
    for name, rows in groups.items() if 1 < len(groups) <= FEW_GROUPS else ():
        if follow_up.end(rows) > follow_up.start:
            median, share = _summary(words, follow_up, rows)
            found.append(
                f"Among the rows where {', '.join(follow_up.by)} is {name}, the median {median}, "
                f"and the share surviving past {time} is {share}."
            )
    return found


def of_ratio(words: Words, population: Population, name: str, change: Change) -> str:
    """Of hazards, where a higher one brings the event sooner; or of times."""
    fit = words.fit
    first = fit.structure.family.first
    scale = "difference" if first.is_log else "ratio"
    ratio = effect_over(fit, population, name, [change], scale=scale, of=first)
    three, above = words.three(ratio), ratio.prob(above=0 if first.is_log else 1)
    three = np.exp(three) if first.is_log else three
    later, what = (above, "time") if first.direction > 0 else (1 - above, "hazard")
    way, size = "later" if later > 0.5 else "sooner", Scale().about(three, words.width)
    if empty := _without_events(fit.structure.cells, name, change):
        is_high = (empty == [change.new]) == (first.direction > 0)
        word, end = ("least", three[1]) if is_high else ("most", three[2])
        if len(empty) == 2:
            return "neither has an event, so the data give no ratio"
        return (
            f"the {what} ratio is at {word} {Scale().exactly(end, 2)} "
            f"({format_width((1 + words.width) / 2)} probability); with no events where "
            f"it is {label(empty[0])}, the data set no other limit"
        )
    if three[1] < 1 < three[2]:
        p, opening = max(later, 1 - later), "it is unclear whether the event comes sooner or later"
        opening = f"the event probably comes {way}" if p >= PROBABLE else opening
        return f"{opening}: the {what} ratio is {size}, and the probability of {way} is {chance(p)}"
    return f"the event comes {way}: the {what} ratio is {size}"


def _without_events(cells: Cells, name: str, change: Change) -> list[Any]:
    """Those of two levels in which every time is only a lower limit."""
    if change.step or cells.limits is None or name not in cells.keys:
        return []
    seen = cells.keys[name][np.isfinite(cells.limits[:, 1])]
    return [level for level in (change.new, change.old) if not (seen == level).any()]


def late_entry(follow_up: FollowUp) -> str:
    outcome, start = follow_up.name, cell(follow_up.start)
    return f"Rows enter late, so shares and medians are among those whose {outcome} passes {start}."


def _summary(words: Words, follow_up: FollowUp, rows: Array) -> tuple[str, str]:
    q, end = levels(words.width), _time(follow_up.end(rows))
    three = np.quantile(follow_up.medians(rows), q, method="inverted_cdf")
    median = f"is not reached within the follow-up, which ends at {end}"
    if np.isfinite(three).all():
        median = f"is {Scale().about(three, words.width)}"
    elif np.isfinite(three[0]):
        middle, least = (Scale().exactly(x) for x in three[:2])
        median = (
            f"is about {middle} ({format_width((1 + words.width) / 2)} probability above {least}; "
            f"the follow-up ends at {end}, too soon to set an upper limit)"
        )
    three = np.quantile(follow_up.curves(rows, np.array([follow_up.landmark])), q)
    if three[1] > 0.999 or three[2] < 0.001:
        return median, chance(three[0])
    return median, PERCENT.about(three, words.width)


def _time(x: float) -> str:
    return legible(min(cell(x), format_number(x, 4), key=len))
