"""Shares of categories and of zeros, in the labels' own words."""

from dataclasses import replace

import numpy as np

from plainbayes.answers.averages.asking import average_over
from plainbayes.answers.averages.population import population_of
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.shares import shares_of
from plainbayes.data.labels import listed
from plainbayes.output.words.numbers import PERCENT, chance
from plainbayes.output.words.sentences import Words
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.quantity import Quantity

MOST_CATEGORIES = 7
MOST_GROUPS = 6
MOST_ROWS = 300  # that carry the uncertainty of a share


def averaged(view: Fitted, by: tuple[str, ...] = ()) -> Quantity:
    population = replace(population_of(view.structure, by), most_rows=MOST_ROWS)
    return average_over(view, population, [{}])


def of_categories(words: Words) -> list[str]:
    """Who leads and how surely, and each share: in one sample, in each group, or over all rows."""
    structure = words.fit.structure
    by, names = structure.request.by, structure.family.levels
    is_split = bool(by) and len(structure.strata) <= MOST_GROUPS
    shares = [averaged(one.view, by if is_split else ()) for one in shares_of(words.fit)]
    if structure.observations.columns.keys and not is_split:
        return [f"Over all the rows, {_each(words, names, shares)}."]
    if not by:
        each = _each(words, names, shares)
        return [*_leader(words, shares), f"{each[0].upper()}{each[1:]}."]
    labels = population_of(structure, by).labels
    return [
        f"Where {', '.join(by)} is {label}, {_each(words, names, [one[k] for one in shares])}."
        for k, label in enumerate(labels)
    ]


def _each(words: Words, names: tuple[str, ...], shares: list[Quantity]) -> str:
    """Ordered categories keep their order. Among many, only the largest are named."""
    structure, middles = words.fit.structure, np.array([one.quantile(0.5) for one in shares])
    chosen = np.argsort(-middles.ravel(), kind="stable")[:MOST_CATEGORIES]
    chosen = np.sort(chosen) if structure.family.support.ordered else chosen
    parts = (f"{PERCENT.exactly(middles.flat[k])} for {names[k]}" for k in chosen)
    which = "largest shares" if len(names) > MOST_CATEGORIES else "shares"
    return f"the {which} of {structure.response.outcome} are about {listed(parts)}"


def _leader(words: Words, shares: list[Quantity]) -> list[str]:
    structure, threshold = words.fit.structure, (1 + words.width) / 2
    names, outcome = structure.family.levels, structure.response.outcome
    draws = np.column_stack([one.draws(100_000 // len(shares) + 20_000, 0) for one in shares])
    chances = np.bincount(draws.argmax(axis=1), minlength=len(shares)) / len(draws)
    first, second = np.argsort([-one.quantile(0.5) for one in shares], kind="stable")[:2]
    lead = PERCENT.of_differences.about(words.three(shares[first] - shares[second]), words.width)
    headline = f"The commonest {outcome} is {names[first]}."
    odds = f"The probability that {names[first]} has the largest share is {chance(chances[first])}"
    if chances[first] < threshold:
        headline = f"The commonest {outcome} is too close to call."
        odds += f", and a call needs {format_width(threshold)}"
    return [
        headline,
        f"{odds}.",
        f"Its share is {PERCENT.about(words.three(shares[first]), words.width)}.",
        f"Its lead over {names[second]} is {lead}.",
    ]


def of_zeros(words: Words) -> list[str]:
    """The share of zeros, in each of a few groups or in all the rows."""
    structure, (share,) = words.fit.structure, shares_of(words.fit)
    by = structure.request.by if len(structure.strata) <= MOST_GROUPS else ()
    labels = population_of(structure, by).labels
    openings = [f"Where {', '.join(by)} is {label}, the" for label in labels] or ["The"]
    subject = replace(words, fit=share.view).subject
    return [
        f"{opening} {subject} is {PERCENT.about(words.three(one), words.width)}."
        for opening, one in zip(openings, averaged(share.view, by), strict=True)
    ]
