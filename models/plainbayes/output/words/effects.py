"""A regression in words: for each predictor, how the average outcome changes with it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from plainbayes.answers.effects import one_sided_levels
from plainbayes.answers.fitted import Fitted
from plainbayes.data.labels import listed
from plainbayes.modelling.parts.regression import Regression
from plainbayes.output.words.curves import TimeStory
from plainbayes.output.words.predictors import interactions, is_plain_slope, predictor_names
from plainbayes.output.words.sentences import Words
from plainbayes.output.words.story import Lead, Story

MOST_PREDICTORS = 12  # past these, a plain slope is told only by its direction

type Views = Callable[[str], Sequence[Fitted]]
"""For a predictor, the views of a fit that each get a sentence."""


def of_effects(
    words: Words,
    regression: Regression,
    views: Views | None = None,
    ratios: bool = False,
    beside: Regression | None = None,
) -> list[str]:
    """A sentence for each predictor, on the outcome's scale, or else for each of its `views`.

    `ratios` asks for those of hazards or of times. The predictors of `beside` are left out.
    """
    structure = words.fit.structure
    is_first = regression is structure.regression
    of = None if is_first or views else regression.argument

    def stories(name: str) -> list[Story]:
        found = views(name) if views else [words.fit]
        return [Story.of_view(replace(words, fit=x), regression, of, ratios) for x in found]

    story, told = stories("")[0], predictor_names(beside) if beside else []
    population, names = story.population, [x for x in predictor_names(regression) if x not in told]
    names.sort(key=lambda name: name != words.focus)
    is_direct = is_first and not views and len(structure.regressions) == 1
    brief = [x for x in names[MOST_PREDICTORS:] if is_direct and is_plain_slope(regression, x)]
    found = [
        sentence
        for name in names
        if name not in brief
        for one in stories(name)
        for sentence in one.of_predictor(name)
    ]
    if views and not is_first and structure.regression and not names:
        return []
    found += story.of_directions(brief)
    of_time = TimeStory(story.words, regression, population, story.subject, story.about).sentences()
    is_about_time = any(words.focus in x.along for x in (*regression.curves, *regression.series))
    found += map(Lead, of_time) if is_about_time else of_time
    if len(names) > 1:
        found.append(
            "Each comparison holds the other predictors fixed, and averages over the rows."
        )
    found += [
        f"The effect of {first} can differ with {listed(others)}."
        for first, *others in interactions(regression)[:MOST_PREDICTORS]
    ]
    is_told = views or (is_first and structure.request.zeros)  # their level comes before this
    is_level = not names and len(of_time) <= sum("rho" in x.roles for x in regression.series)
    if is_level and not is_told:
        found.insert(0, f"The {story.subject} is {story.about(story.averages([{}]))}.")
    elif is_first and structure.family.size.scales and not (is_told or structure.request.censoring):
        overall = words.scale(structure.response.mean).exactly(structure.response.mean)
        found.append(f"Over all the rows, the observed {words.subject} is {overall}.")
    if regression.groups:
        groups = listed(dict.fromkeys(term.grouping.factor for term in regression.groups))
        whose = f"This is for the whole population of {groups}, and not for any one of them."
        found.append(f"The ratios are within one {groups}." if ratios else whose)
    one_sided = one_sided_levels(structure) if is_first and not structure.family.levels else []
    return [*found, *(one.note for one in one_sided[:MOST_PREDICTORS])]


def of_groups(words: Words, views: Views) -> list[str]:
    """How the groups of `by` differ, told as a predictor's levels are."""
    return [
        sentence
        for name in words.fit.structure.request.by
        for view in views(name)
        for sentence in Story.of_view(replace(words, fit=view), None).of_predictor(name)
    ]
