"""Measures of an outcome other than its mean: shares of categories, quantiles and survival.

A fit is viewed with one of them in the place of its mean. Whatever answers for a mean then answers
for that measure, from the same draws.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.data.categories import scores_of
from plainbayes.data.labels import label
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import UNIT, Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.counts import Counts
from plainbayes.maths.distributions.numerical import TIE
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.quantity.arguments import as_numbers
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.stacking import stack

MEASURES = ("probability", "median", "quantile", "survival")

type Views = Mapping[str, Fitted]
"""By the category, the level or the time that each is for."""


def views(fit: Fitted, kind: str, at: object = None) -> Views:
    """`at` has the levels of quantiles, or the times of survival."""
    family = fit.structure.family
    if (at is None) == (kind in ("quantile", "survival")):
        raise InputError(
            "at= gives the times for kind='survival', or the levels for kind='quantile', as in "
            "at=0.1. No other kind takes it."
        )
    if kind == "probability":
        if not family.levels:
            raise InputError(
                "kind='probability' is for ordinal and categorical models. For a proportion, use "
                "kind='rate'; for the chance of a value above some limit, kind='survival'."
            )
        return {level: of_category(fit, level) for level in family.levels}
    if not family.support.ordered:
        raise InputError(f"These categories have no order, and so no {kind}.")
    if kind == "median":
        return {"": of_quantile(fit, 0.5)}
    if not len(numbers := as_numbers("at", at).ravel().tolist()):
        raise InputError("at= has no values. Give at least one.")
    view = of_quantile if kind == "quantile" else of_survival
    return {label(number): view(fit, number) for number in numbers}


def of_category(fit: Fitted, level: str) -> Fitted:
    family, outcome = fit.structure.family, fit.structure.response.outcome
    score = scores_of(family.levels)[family.levels.index(level)]
    words = f"share with {outcome} {level}"
    return _viewed(
        fit,
        f"p[{level}]",
        words,
        UNIT,
        lambda row: row.density(score),
        lambda y: 1.0 * (y == score),
    )


def of_quantile(fit: Fitted, level: float) -> Fitted:
    if not 0 < level < 1:
        raise InputError(f"at: {level:g} is not between 0 and 1. For a B10 life, give 0.1.")
    structure = fit.structure
    name = "median" if level == 0.5 else f"{100 * level:g}% quantile of"
    name, bounds = f"{name} {structure.response.outcome}", structure.family.support.bounds
    if structure.family.support.whole and len(structure.family.arguments) == 1:
        return _viewed(fit, name, name, bounds, partial(_stepwise_quantile, level))
    return _viewed(fit, name, name, bounds, lambda row: row.quantile(level))


def _stepwise_quantile(level: float, counts: Distribution) -> Array:
    """With one argument, a count's quantile rises in steps with its mean.

    So a row's draws of least and greatest mean bracket the rest, which then need little search.
    """
    if not isinstance(counts, Counts) or len(counts.shape) != 2:
        return counts.quantile(level)
    mean, found = counts.mean(), np.full(counts.shape, np.nan)
    ends = (mean == mean.min(axis=0)) | (mean == mean.max(axis=0))
    found[ends] = counts.at(ends).quantile(level)
    low, high = np.fmin.reduce(found), np.fmax.reduce(found)
    found[:] = low
    if (one_step := np.broadcast_to(high == low + 1, found.shape)).any():
        reached = level - TIE * min(level, 1 - level)
        found[one_step] += counts.at(one_step).cdf(found[one_step]) < reached
    if (wider := np.broadcast_to(~(high <= low + 1), found.shape)).any():
        found[wider] = counts.at(wider).quantile(level)
    return found


def of_survival(fit: Fitted, time: float, start: float | None = None) -> Fitted:
    """Among those who reach `start`, if there is one."""

    def share(row: Distribution) -> Array:
        if start is None:
            return row.sf(time)
        return np.exp(row.log_tail(time, True) - row.log_tail(start, True))

    words = f"share with {fit.structure.response.outcome} above {label(time)}"
    return _viewed(fit, f"survival[{label(time)}]", words, UNIT, share)


def of_at_least(fit: Fitted, level: str) -> Fitted:
    """An ordered category and those above it, together."""
    levels, outcome = fit.structure.family.levels, fit.structure.response.outcome
    if level == levels[-1]:
        return of_category(fit, level)
    below = scores_of(levels)[levels.index(level)] - 0.5
    words = f"share with {outcome} {level} or higher"
    return _viewed(fit, f"at_least[{level}]", words, UNIT, lambda row: row.sf(below))


def of_zeros(fit: Fitted) -> Fitted:
    """From either process. It is a share of rows, so each counts once, whatever its size."""
    words = f"share of zeros in {fit.structure.response.outcome}"
    view = _viewed(fit, "share of zeros", words, UNIT, lambda row: row.cdf(0.0))
    family = view.structure.family
    family.size = replace(family.size, scales=False)
    return view


def of_mean_until(fit: Fitted, end: float) -> Fitted:
    """The restricted mean, E min(outcome, end): the area under the survival curve up to `end`.

    The rule's panels are cut at even steps, and at quantiles of the data, where the curve falls.
    """
    cuts = np.quantile(fit.structure.cells.outcome, [0, 0.03, 0.15, 0.4, 0.7, 0.9, 1])
    edges = np.unique(np.minimum(np.r_[np.linspace(0, end, 5), cuts], end))
    nodes, weights = np.polynomial.legendre.leggauss(3)
    half = np.diff(edges)[:, None] / 2
    rule = list(
        zip((edges[:-1, None] + half * (1 + nodes)).flat, (half * weights).flat, strict=True)
    )

    def area(row: Distribution) -> Array:
        return np.asarray(sum(weight * row.sf(time) for time, weight in rule))

    name = f"mean {fit.structure.response.outcome} up to {end:g}"
    return _viewed(fit, name, name, Bounds(0, end), area, partial(np.minimum, end))


def _viewed(
    fit: Fitted,
    name: str,
    words: str,
    bounds: Bounds,
    measure: Callable[[Distribution], Array],
    of_values: Callable[[Array], Array] = lambda y: np.nan * y,
) -> Fitted:
    family = Measured(fit.structure.family, name, words, bounds, measure, of_values)
    structure = replace(fit.structure, response=replace(fit.structure.response, family=family))
    return Fitted(structure, fit.posterior, fit.settings)


def across(found: Views, answer: Callable[[Fitted], Quantity], words: str) -> Quantity:
    """An answer for each view, with those for one row or scenario together."""
    parts = []
    for key, view in found.items():
        one, own = answer(view), view.structure.family.mean_name
        parts.append(replace(one, names=[*map(partial(_keyed, own, key), one.names)]))
    return parts[0] if len(parts) == 1 else stack(parts, words, interleaved=True)


def _keyed(own: str, key: str, name: str) -> str:
    """The name, with the key last in its brackets, unless the measure's `own` name says it.

    >>> _keyed("p[B]", "B", "p[B][0]"), _keyed("p[B]", "B", "average vote")
    ('p[0, B]', 'average vote[B]')
    """
    if not own.endswith("]"):
        return name
    name = name.replace(own, own.partition("[")[0], 1)
    return f"{name[:-1]}, {key}]" if name.endswith("]") else f"{name}[{key}]"


def on_average(fit: Fitted, above: object, answer: Callable[[Fitted], Quantity]) -> Quantity:
    """The answer for the mean; or for the share `above` some values, or in each category."""
    if above is None and not fit.structure.family.levels:
        return answer(fit)
    found = views(fit, "probability") if above is None else views(fit, "survival", above)
    return across(found, answer, f"share of {fit.structure.response.outcome}")
