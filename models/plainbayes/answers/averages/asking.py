"""Averages and average effects, as quantities."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.answers.averages.changes import Change, changes_of, check_column, held_conditions
from plainbayes.answers.averages.population import Population, population_of
from plainbayes.answers.averages.scenarios import Scenario
from plainbayes.answers.contrast import SCALES, WORDS, contrast, refuse_ratio_of_logs
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecast_draws import Forecast
from plainbayes.answers.forecasts import predict
from plainbayes.answers.link_range import PLAUSIBLE, held_notes
from plainbayes.answers.moments import forecast_moments
from plainbayes.answers.new_groups import new_group_notes
from plainbayes.answers.yardstick import past_follow_up
from plainbayes.data.labels import label
from plainbayes.errors import InputError
from plainbayes.inference.posterior import LATTICE, within_limit
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT, Bounds
from plainbayes.maths.distributions.empirical import Draws, tail_order
from plainbayes.maths.special import quiet
from plainbayes.modelling.description import mean_label
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.modelling.structure import Structure
from plainbayes.progress import stage
from plainbayes.quantity.arguments import check_option
from plainbayes.quantity.quantity import Quantity

FEW_ROWS = 2000  # an exact fit averages more than these over fewer of its even points
MOST_KEPT = 4  # scenarios whose designs are held at once

type Compute = Callable[[Values, int], Array]


@stage("averaging over the rows")
def average(
    fit: Fitted,
    at: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
    over: object = None,
    weights: str | ArrayLike | None = None,
) -> Quantity:
    """One variable for each combination of the values in `at`, and within it for each subgroup.

    >>> import plainbayes as pb
    >>> fit = pb.poisson("accidents ~ year", pb.example("airline")).fit()
    >>> fit.average(at={"year": [1976, 1985]}).quantile(0.5).round().tolist()
    [28.0, 20.0]
    """
    settings = _combinations(fit, at)
    population = population_of(fit.structure, by, over, weights, settings[0])
    return average_over(fit, population, settings)


def average_over(
    fit: Fitted,
    population: Population,
    settings: Sequence[Mapping[str, Any]],
    of: Argument | None = None,
) -> Quantity:
    """For each of some settings of the same columns."""
    structure, population = fit.structure, population.merged(_replaced(settings[0]))
    scenarios = [Scenario(fit, population, one, of=of) for one in settings]
    name = f"average {_subject(structure)}"
    names = _names(name, [_parts(one) for one in settings], population)
    notes = _notes(scenarios[0], "average")
    if scenarios[0].is_one_row_each:
        found = predict(fit, _stacked(scenarios), "rate", {}, False)
        return replace(found, names=names, notes=_distinct(*notes, *found.notes))

    def compute(values: Values, seed: int) -> Array:
        return np.hstack([one.averages(values, seed) for one in scenarios])

    bounds = structure.family.mean_range if of is None else of.range
    with _keeping_designs(scenarios):
        return _quantity(scenarios, compute, names, mean_label(structure), notes, bounds, False)


@stage("averaging over the rows")
def average_effect(
    fit: Fitted,
    variable: str,
    scale: str = "difference",
    by: str | Sequence[str] | None = None,
    over: object = None,
    total: bool = False,
    weights: str | ArrayLike | None = None,
    at: Mapping[str, Any] | None = None,
    baseline: object = None,
    step: float | None = None,
) -> Quantity:
    """One variable for each change of `variable`, each combination of `at`, and each subgroup.

    >>> import plainbayes as pb
    >>> fit = pb.poisson("accidents ~ year", pb.example("airline")).fit()
    >>> round(fit.average_effect("year").quantile(0.5), 1)
    -0.9
    """
    _refuse_options(fit, scale, total)
    changes, settings = changes_of(fit.structure, variable, baseline, step), _combinations(fit, at)
    if variable in settings[0]:
        raise InputError(f"at= cannot set {variable}, whose effect is asked for. Use average().")
    supplied = [*settings[0], *([] if changes[0].step else [variable])]
    population = population_of(fit.structure, by, over, weights, supplied, total)
    return effect_over(fit, population, variable, changes, settings, scale, bool(total))


def effect_over(
    fit: Fitted,
    population: Population,
    variable: str,
    changes: Sequence[Change],
    settings: Sequence[Mapping[str, Any]] = ({},),
    scale: str = "difference",
    total: bool = False,
    of: Argument | None = None,
) -> Quantity:
    """For changes from one baseline, under each of some settings of other columns."""
    structure, states = fit.structure, []
    if changes[0].step:
        trends = [one for one in structure.regressions.values() if one.has_trend(variable)]
        states = [term for one in trends for term in one.series if term.along == (variable,)]
        settings = [{**held_conditions(structure, variable), **one} for one in settings]
    cases = list(product(changes, settings))
    population = population.merged(_replaced({**settings[0], variable: changes[0].old}))

    def scenario(value: object, held: Mapping[str, Any]) -> Scenario:
        return Scenario(fit, population, {**held, variable: value}, total, of, states)

    news = [scenario(change.new, held) for change, held in cases]
    olds = [scenario(changes[0].old, held) for held in settings]
    name = f"{WORDS[scale]} {'total' if total else 'average'} {_subject(structure)}"
    names = _names(name, [[change.name, *_parts(held)] for change, held in cases], population)
    notes = _notes(news[0], "effect")
    if news[0].is_one_row_each:
        found = contrast(fit, _stacked(news), _stacked(olds * len(changes)), scale, "rate")
        return replace(found, names=names, label=name, notes=_distinct(*notes, *found.notes))

    @quiet
    def compute(values: Values, seed: int) -> Array:
        new, old = (np.hstack([x.averages(values, seed) for x in side]) for side in (news, olds))
        old = np.tile(old, len(changes))
        if scale == "difference":
            return new - old
        if (chance := (old <= 0).mean(axis=0).max()) > PLAUSIBLE:
            raise InputError(
                f"The baseline's average is 0 or less with probability {chance:.1%}, so a ratio to "
                f"it means nothing. Use scale='difference'."
            )
        return new / old * ((1 - old) / (1 - new) if scale == "odds_ratio" else 1)

    is_ratio = scale != "difference"
    bounds = POSITIVE if is_ratio and structure.family.mean_range.lower >= 0 else REAL
    with _keeping_designs([*olds, *news]):
        found = _quantity([*news, *olds], compute, names, name, notes, bounds, is_ratio)
    if scale == "lift":
        return replace(found - 1, names=names, label=name, derived=False)
    return found


def _subject(structure: Structure) -> str:
    family = structure.family
    is_own = family.levels or not isinstance(family, Measured)
    return structure.response.outcome if is_own else family.mean_name


def _refuse_options(fit: Fitted, scale: str, total: object) -> None:
    check_option("scale", scale, SCALES)
    refuse_ratio_of_logs(fit.structure, scale)
    if not isinstance(total, bool | np.bool_):
        raise InputError(f"total must be True or False, not {total!r}. For subgroups, give by=.")
    if scale == "odds_ratio" and (total or fit.structure.family.mean_range != UNIT):
        raise InputError(
            "An odds ratio compares proportions, so it needs a model of them, and no total. "
            "Use scale='ratio'."
        )


def _combinations(fit: Fitted, at: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    if at is not None and not isinstance(at, Mapping):
        raise InputError("at must map columns to values, as in at={'smoke': [0, 1]}.")
    options = {}
    for name, values in (at or {}).items():
        check_column(fit.structure, "at", name)
        options[name] = list(values) if pd.api.types.is_list_like(values) else [values]
        if name in fit.structure.cells.keys.select_dtypes(bool):
            options[name] = [bool(x) if x in (0, 1) else x for x in options[name]]
        if not options[name]:
            raise InputError(f"at: {name} has no values. Give at least one.")
    return [dict(zip(options, values, strict=True)) for values in product(*options.values())]


@contextmanager
def _keeping_designs(scenarios: Sequence[Scenario]) -> Iterator[None]:
    with ExitStack() as stack:
        for scenario in scenarios[:MOST_KEPT]:
            stack.enter_context(scenario.keeping_design())
        yield


def _quantity(
    scenarios: Sequence[Scenario],
    compute: Compute,
    names: list[str],
    axis: str,
    notes: Sequence[str],
    bounds: Bounds,
    is_ratio: bool,
) -> Quantity:
    fit, population = scenarios[0].fit, scenarios[0].population
    posterior, moments = fit.posterior, np.inf
    for scenario in scenarios:
        frame, rows = scenario.coded()
        forecast = Forecast(fit, frame, rows, "rate")
        notes = (*notes, *held_notes(forecast, scenario.population.weight))
        moments = min(moments, forecast_moments(forecast).min())
        notes = (*notes, *(new_group_notes(fit.structure, frame) if rows.unseen.any() else ()))
    is_of_mean = scenarios[0].of is None
    notes = _distinct(*notes, *(past_follow_up(fit) if is_of_mean else ()), *fit.notes)

    @lru_cache(maxsize=1)
    def drawn(n: int | None, seed: int | None) -> Array:
        within_limit(n or fit.size, len(names))
        return compute(fit.joint_values(n, seed), fit.seed if seed is None else seed)

    def joint(index: Array, n: int | None, seed: int | None) -> Array:
        return drawn(n, seed)[:, index]

    origin = fit.origin(len(population.frame) * len(scenarios) // 4 + len(fit.structure.strata))
    if fit.linear and not is_ratio:
        exact = fit.linear(lambda values: compute(values, fit.seed), 0.0)
        return Quantity(names, exact, joint, axis, notes, origin=origin)
    if posterior.evenly:
        few = len(population.frame) * len(scenarios) <= FEW_ROWS
        points = compute(posterior.evenly(LATTICE if few else 4096), fit.seed)
    else:
        points = drawn(None, None)
        if posterior.chains is None:
            notes = (*notes, f"This is from {fit.size:,} simulated draws.")
    order: Array | float = moments
    if is_ratio:  # a baseline that can be negative passes through 0, which leaves no moments
        signed = not any(fit.structure.family.mean_range.finite)
        order = 0.0 if signed else np.minimum(moments, tail_order(points))
    return Quantity(
        names, Draws(points, bounds, order, whole=False), joint, axis, notes, origin=origin
    )


def _replaced(settings: Mapping[str, Any]) -> list[str]:
    """The columns whose own values no longer matter. A function of the rows may read any."""
    return [] if any(map(callable, settings.values())) else list(settings)


def _stacked(scenarios: Sequence[Scenario]) -> pd.DataFrame:
    return pd.concat([one.coded()[0] for one in scenarios], ignore_index=True)


def _parts(settings: Mapping[str, Any]) -> list[str]:
    return [f"{name}={label(value)}" for name, value in settings.items() if not callable(value)]


def _names(name: str, cases: Sequence[list[str]], population: Population) -> list[str]:
    column = f"{population.by[0]}=" if len(population.by) == 1 else ""
    subgroups = [[column + text] for text in population.labels] or [[]]
    inside = [SEPARATOR.join([*case, *subgroup]) for case, subgroup in product(cases, subgroups)]
    return [f"{name}[{text}]" if text else name for text in inside]


def _notes(scenario: Scenario, subject: str) -> tuple[str, ...]:
    if scenario.fit.method == "prior":
        return (*scenario.population.notes, "This is from the prior alone.")
    if not scenario.sampled:
        return scenario.population.notes
    groups = " and ".join(scenario.sampled)
    whose = f"This is the {subject} in the population that the groups of {groups} come from."
    return (*scenario.population.notes, whose)


def _distinct(*notes: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notes))
