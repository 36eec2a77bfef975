"""A fit's level and its predictors' effects, each told by the measure that suits the outcome."""

from collections.abc import Callable, Sequence

import numpy as np

from plainbayes.answers.averages.changes import levels_of
from plainbayes.answers.averages.population import population_of
from plainbayes.answers.averages.scenarios import Scenario
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.shares import is_told_by_shares, main_share, shares_of
from plainbayes.answers.survival import FollowUp, is_of_times
from plainbayes.errors import DataError
from plainbayes.modelling.structure import Structure
from plainbayes.output.words.effects import of_effects, of_groups
from plainbayes.output.words.sentences import Words
from plainbayes.output.words.shares import averaged, of_categories, of_zeros
from plainbayes.output.words.story import MOST_RANKED, Lead
from plainbayes.output.words.survival import of_times

MOST_MOVED = 2  # categories that get a sentence for each predictor


def of_fit(words: Words) -> list[str]:
    return sorted(_of_fit(words), key=lambda sentence: not isinstance(sentence, Lead))


def _of_fit(words: Words) -> list[str]:
    structure = words.fit.structure
    if is_told_by_shares(structure):
        return _by_shares(words)
    found, zeros = [], structure.request.zeros
    if zeros:
        mean = words.about(words.three(averaged(words.fit)))
        found += [f"The {words.subject}, zeros included, is {mean}.", *of_zeros(words)]
        found += of_groups(words, _only(words.fit))
    elif structure.regression is None and structure.copies == 1:
        found += words.level()
    for regression in structure.regressions.values():
        if zeros and regression.argument == structure.family.arguments[-1]:
            found += of_effects(words, regression, _only(words.fit), beside=structure.regression)
            found += of_effects(words, regression, _only(shares_of(words.fit)[0].view))
        else:
            found += of_effects(words, regression)
    return [*_closing_last(found), *of_limits(structure)]


def of_limits(structure: Structure) -> list[str]:
    """What a mean is the mean of, where the rows are censored or truncated."""
    censoring, outcome = structure.request.censoring, structure.response.outcome
    if censoring is None or is_told_by_shares(structure):
        return []
    how = "censoring" if censoring.is_censored else "truncation"
    return [
        f"This is for {outcome} as it would be with no {how}. Beyond the limits, it rests on the "
        f"shape of the {structure.family.title} distribution."
    ]


def _by_shares(words: Words) -> list[str]:
    fit, structure = words.fit, words.fit.structure
    main = main_share(fit)
    views = _only(main.view) if main else lambda name: _most_moved(fit, name)
    times = is_of_times(structure)
    found = of_times(words, FollowUp.usual(fit)) if times else of_categories(words)
    found += of_groups(words, views)
    for regression in structure.regressions.values():
        # With a formula for the shape too, no one ratio holds at all times.
        ratios = times and len(structure.regressions) == 1 and regression is structure.regression
        found += of_effects(words, regression, views, ratios)
        if regression.argument.prefix:  # the other categories have the same formula
            break
    return _closing_last(found)


def _closing_last(sentences: list[str]) -> list[str]:
    """Each once. One that closes several parts comes after the last."""
    return list(dict.fromkeys(sentences[::-1]))[::-1]


def _only(view: Fitted) -> Callable[[str], Sequence[Fitted]]:
    return lambda name: [view]


def _most_moved(fit: Fitted, name: str) -> list[Fitted]:
    """The categories whose shares change most with a column; with none, the commonest."""
    structure, views = fit.structure, [one.view for one in shares_of(fit)]
    if len(views) == 2:
        return views[1:]
    population, values = population_of(structure).thinned(100), fit.values(50)
    settings: list[dict[str, object]] = [{}]
    if name:
        places = list((levels_of(structure, name) or {}).values())
        if not places:
            column = population.frame[name].sort_values()
            places = list(column.iloc[len(column) * np.array([1, 5, 9]) // 10])
        settings = [{name: value} for value in places[:MOST_RANKED]]

    def movement(view: Fitted) -> float:
        found = [Scenario(view, population, x).averages(values, fit.seed).mean() for x in settings]
        return float(np.ptp(found) if name else found[0])

    try:
        return sorted(views, key=movement, reverse=True)[:MOST_MOVED]
    except DataError:  # the sentence then says that the column cannot be set
        return views[:1]
