"""The arms of an experiment after any model: their averages, overall and in each segment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plainbayes.answers.averages.asking import average_over
from plainbayes.answers.averages.changes import levels_of
from plainbayes.answers.averages.population import Population, population_of
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups, groups_of, is_independent, is_proportional
from plainbayes.answers.measures import across, views
from plainbayes.answers.yardstick import yardstick_notes
from plainbayes.data.categories import scores_of
from plainbayes.data.labels import factorize
from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import take
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.quantity import Quantity

MOST_SEGMENTS = 40  # more than these are decided only if `within` asks
MOST_ROWS = 4000  # of a regression's rows, that many carry the uncertainty of an average

type Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Arms:
    """`overall` and each of `segments` have the same labels. `cells` marks those behind each."""

    overall: Groups
    within: str
    segments: dict[str, Groups]
    cells: list[Array]
    notes: tuple[str, ...]


def arm_columns(structure: Structure) -> tuple[str, ...]:
    """The first column of `by`; or all of them if they are nested, and so only make up a name."""
    by = structure.strata.columns
    return by if len(by) < 2 or not _shared_cells(structure, by[:1]).any() else by[:1]


def columns_of(
    structure: Structure, group: Names, within: Names
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The columns that name the arms, and those that name the segments."""
    by, keys = structure.strata.columns, structure.observations.columns.keys
    arms, segments = _checked(structure, "group", group), _checked(structure, "within", within)
    if not arms and not by:
        raise InputError(
            f"Name the column of the arms with group=. {choices('', keys)}"
            if keys
            else "A decision compares groups, and this fit has none. Name their column with by=."
        )
    if not arms and segments:
        arms = tuple(name for name in by if name not in segments) or by
    elif not arms:
        arms = arm_columns(structure)
        others = tuple(name for name in by if name not in arms)
        if others and len(_labelled(structure, others)[1]) <= MOST_SEGMENTS:
            segments = others
    for name in {*arms} & {*segments}:
        raise InputError(f"within: {name} names the arms, so it cannot name the segments too.")
    return arms, segments


def arms_of(fit: Fitted, group: Names = None, within: Names = None) -> Arms:
    """Each arm's average is over the same rows, as if they had all been in that arm."""
    structure = fit.structure
    is_default = group is None and within is None
    columns, within = columns_of(structure, group, within)
    if (
        columns == structure.strata.columns
        and not structure.regressions
        and is_proportional(structure)
    ):
        groups = groups_of(fit)
        return Arms(groups, "", {}, [np.ones(len(structure.cells), bool)], groups.notes)
    kept = _shared_cells(structure, columns)
    notes = [
        *yardstick_notes(structure),
        *_adjustment(structure, columns),
        *_left_out(structure, columns, kept),
    ]
    (overall,) = _averaged(fit, columns, _population(structure, (), kept))
    if not within:
        if is_default and columns != structure.strata.columns:
            notes.append(f"There are over {MOST_SEGMENTS} segments. To see each, give within=.")
        return Arms(overall, "", {}, [kept], (*notes, *overall.notes))
    segment, labels = _labelled(structure, within)
    cells = {labels[k]: kept & (segment == k) for k in np.unique(segment[kept])}
    if is_independent(fit) and {*columns, *within} == {*structure.strata.columns}:
        segments = {name: _exact(overall, own) for name, own in cells.items()}
    else:
        population = _population(structure, within, kept)
        segments = dict(zip(population.labels, _averaged(fit, columns, population), strict=True))
    if structure.regressions and not _interact(structure, columns, within):
        notes.append(
            f"The model gives {overall.factor} the same effect in every {SEPARATOR.join(within)}, "
            f"so it cannot find another winner in one. To allow that, put "
            f"{' * '.join([*columns, *within])} in the formula."
        )
    behind = [kept, *(cells[name] for name in segments)]
    return Arms(overall, SEPARATOR.join(within), segments, behind, (*notes, *overall.notes))


def names_the_categories(structure: Structure, group: Names) -> bool:
    """Whether the arms are the outcome's own categories, as the parties of one poll are."""
    outcome = structure.response.outcome
    if group is None:
        return bool(structure.family.levels) and not structure.observations.columns.keys
    return bool(structure.family.levels) and group in (outcome, [outcome], (outcome,))


def categories_as_arms(fit: Fitted, within: Names = None) -> Arms:
    """Each category's share of the rows. The shares add up to 1, so their draws must be joint."""
    structure, found = fit.structure, views(fit, "probability")
    levels, within = structure.family.levels, _checked(structure, "within", within)
    index = np.searchsorted(scores_of(levels), structure.cells.outcome)
    everything = np.ones(len(index), bool)

    def shares(population: Population) -> list[Groups]:
        averages = across(found, lambda view: average_over(view, population, [{}]), "share")
        arms = found[levels[0]], structure.response.outcome, levels, index
        return _as_arms(
            *arms, population, averages, np.arange(len(averages)).reshape(-1, len(levels))
        )

    (overall,) = shares(_population(structure, (), everything))
    notes = (f"Each estimate is that category's share of {overall.factor}.", *overall.notes)
    if not within:
        return Arms(overall, "", {}, [everything], notes)
    population, (segment, labels) = (
        _population(structure, within, everything),
        _labelled(structure, within),
    )
    segments = dict(zip(population.labels, shares(population), strict=True))
    behind = [everything, *(segment == labels.index(name) for name in segments)]
    return Arms(overall, SEPARATOR.join(within), segments, behind, notes)


def _checked(structure: Structure, option: str, given: Names) -> tuple[str, ...]:
    names = () if given is None else given if isinstance(given, list | tuple) else (given,)
    keys = structure.observations.columns.keys
    for name in names:
        if name not in keys:
            raise UnknownNameError(
                f"{option}: {name!r} is not a column of this model. Add it to by=, or to the "
                f"formula. {choices(name, keys) if keys else ''}".strip()
            )
        if levels_of(structure, name) is None and structure.cells.keys[name].nunique() > 2:
            raise InputError(
                f"{option}: the model takes {name} as a number, and not as groups. Write "
                f"C({name}) in the formula, or use average_effect()."
            )
    return tuple(dict.fromkeys(map(str, names)))


def _labelled(structure: Structure, columns: Sequence[str]) -> tuple[Array, tuple[str, ...]]:
    return factorize(structure.cells.keys, columns, SEPARATOR)


def _shared_cells(structure: Structure, columns: Sequence[str]) -> Array:
    """Separate groups say nothing of each other, so arms can be compared only where all are."""
    others = [name for name in structure.strata.columns if name not in columns]
    if not others or not structure.is_plain:
        return np.ones(len(structure.cells), bool)
    (arm, labels), (segment, _) = _labelled(structure, columns), _labelled(structure, others)
    present = np.bincount(np.unique([segment, arm], axis=1)[0])
    return ((present == len(labels)) & (np.bincount(segment, structure.cells.weight) > 0))[segment]


def _left_out(structure: Structure, columns: Sequence[str], kept: Array) -> list[str]:
    if kept.all():
        return []
    others = [name for name in structure.strata.columns if name not in columns]
    arm, segment = SEPARATOR.join(columns), SEPARATOR.join(others)
    if not kept.any():
        raise InputError(
            f"No {segment} has every {arm}, so there is no like to compare with like. Fit the "
            f"model with by={list(columns)!r} alone."
        )
    index, labels = _labelled(structure, others)
    names = [labels[k] for k in np.unique(index[~kept])]
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return [
        f"Left out of the comparison, for lack of data on some {arm}: {segment} "
        f"{'; '.join(names[:5])}{more}."
    ]


def _adjustment(structure: Structure, columns: Sequence[str]) -> list[str]:
    others = [name for name in structure.observations.columns.keys if name not in columns]
    if not others:
        return []
    return [
        f"Each {SEPARATOR.join(columns)} is averaged over the same rows, so the estimates are "
        f"adjusted for {', '.join(others)}."
    ]


def _population(structure: Structure, within: Sequence[str], kept: Array) -> Population:
    if not kept.all():
        cells = structure.cells
        weight = cells.weight if structure.family.size.scales else cells.count
        sizes = {} if is_proportional(structure) else {str(structure.response.size): cells.size}
        return population_of(structure, within, cells.keys.assign(**sizes)[kept], weight[kept])
    population = population_of(structure, within)
    can_thin = structure.regressions and not structure.groupings
    is_costly = isinstance(structure.family, Measured) and not structure.family.levels
    return (
        replace(population, most_rows=MOST_ROWS / (10 if is_costly else 1))
        if can_thin
        else population
    )


def _averaged(fit: Fitted, columns: Sequence[str], population: Population) -> list[Groups]:
    """One set of arms for each subgroup of the population."""
    index, labels = _labelled(fit.structure, columns)
    firsts = np.unique(index, return_index=True)[1]
    settings = fit.structure.cells.keys[list(columns)].iloc[firsts].to_dict("records")
    if {*columns} & {*fit.structure.groupings}:
        # The arms differ only by their groups' effects, whose mean must keep its uncertainty.
        population = replace(population, fitted=False)
    averages = average_over(fit, population, settings)
    places = np.arange(len(averages)).reshape(len(labels), -1).T
    return _as_arms(fit, SEPARATOR.join(columns), labels, index, population, averages, places)


def _as_arms(
    fit: Fitted,
    factor: str,
    labels: tuple[str, ...],
    index: Array,
    population: Population,
    averages: Quantity,
    places: Array,
) -> list[Groups]:
    """`places` has a row for each subgroup, with the position of each arm among `averages`."""
    draws, n, seed = fit.size, None, None
    if fit.method == "exact":  # more draws than usual, which do not depend on its seed
        work = len(labels) * min(len(population.frame), population.most_rows)
        least = 10_000 if fit.structure.regressions else 4000
        draws = int(np.clip(40_000_000 // work, least, 40_000))
        n, seed = draws, 0
    drawn, marginal = averages.joint_draws(np.arange(len(averages)), n, seed), averages.distribution
    if isinstance(marginal, Draws):
        marginal = replace(marginal, values=drawn)
    known = (*population.notes, *fit.notes)
    notes = tuple(x for x in averages.notes if x not in known and "simulated draws" not in x)

    def of_subgroup(own: Array) -> Groups:
        return Groups(
            fit,
            factor,
            labels,
            index,
            lambda: take(marginal, own),
            draws,
            lambda: (drawn[part][:, own] for part in chunks(draws, len(own))),
            notes=notes,
        )

    return [of_subgroup(own) for own in places]


def _exact(overall: Groups, cells: Array) -> Groups:
    """In a segment where each arm is one group of `by`."""
    fit, groups = overall.fit, np.empty(len(overall), int)
    groups[overall.index[cells]] = fit.structure.strata.index[cells]
    marginal = fit.posterior.marginals[fit.structure.family.mean_name].take(groups)
    return replace(overall, means=lambda: marginal, independent=True)


def _interact(structure: Structure, columns: Sequence[str], within: Sequence[str]) -> bool:
    """Whether any column of the design depends on both the arm and the segment."""
    for design in structure.designs:
        terms = [(design.columns, ()), *((one.columns, one.variables) for one in design.groups)]
        for own, grouping in terms:
            for column in own:
                read = (design.predictors[k].expression.variables for k, _ in column.parts)
                names = {*grouping}.union(*read)
                if names & {*columns} and names & {*within}:
                    return True
    return False
