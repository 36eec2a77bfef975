"""Indirect standardisation: what each group's own rows would give if all groups were alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from plainbayes.answers.case_mix import parents, shares
from plainbayes.answers.events import as_counts, nelson_aalen, watched
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups, levels
from plainbayes.answers.yardstick import is_amount
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.distributions import continuous
from plainbayes.maths.roots import solve_increasing
from plainbayes.maths.special import quiet
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.parts.regression import Linear
from plainbayes.modelling.rows import Rows

EVENTS = (
    "Observed and expected are events, and allow for how long each row was watched. A ratio above "
    "1 means that events come sooner."
)
NO_INTERVAL = "That ratio has no interval here, since its events are not independent."


@dataclass(frozen=True)
class Expected:
    """`of_cells` is each cell's mean under one common effect, and `arguments` are the family's.

    Everything is for one trial, one unit of exposure or one measurement, unless it says otherwise.
    Times to an event and a category's share are counted as events, and `groups` then holds those.
    """

    groups: Groups
    of_cells: Array
    arguments: list[Array]
    notes: tuple[str, ...] = ()
    has_posterior: bool = True  # on the scale of what `groups` holds

    @cached_property
    @quiet
    def mean(self) -> Array:
        weight = self.groups.fit.structure.cells.weight
        return self.groups.total(weight * self.of_cells) / self.groups.weight

    @cached_property
    def level(self) -> float:
        """The average over all the table's rows."""
        structure = self.groups.fit.structure
        if not self.groups.is_adjusted:
            return structure.response.mean
        return float(shares(structure) @ self.of_cells)

    @cached_property
    @quiet
    def stretch(self) -> Array:
        """What takes a group's excess to the table's case mix: level / mean, or 1 if it has no 0.

        Proportions go by the rarer outcome, so deaths and survivals give the same answer.
        """
        allowed = self.groups.fit.structure.family.mean_range
        if not self.groups.is_adjusted or not any(allowed.finite):
            return np.ones(len(self.groups))
        end = min(allowed.lower, allowed.upper, key=lambda end: abs(end - self.level))
        return np.where(self.mean == end, 1.0, (self.level - end) / (self.mean - end))

    @property
    def adjusted(self) -> Array:
        """Each group's raw average, moved to the table's case mix, and not shrunk."""
        groups, allowed = self.groups, self.groups.fit.structure.family.mean_range
        if not groups.is_adjusted:
            return groups.raw
        found = self.level + (groups.raw - self.mean) * self.stretch
        return np.clip(found, allowed.lower, allowed.upper)

    @quiet
    def variance(self, times: Array | None = None) -> Array:
        """Of each group's raw average by chance, if its mean is the expected one, or `times` it."""
        groups, structure = self.groups, self.groups.fit.structure
        family, cells, (first, *others) = structure.family, structure.cells, self.arguments
        mean = self.of_cells if times is None else self.of_cells * times[groups.index]
        is_average = cells.kind == "moments"
        size = cells.size**-0.5 if is_average else cells.size
        outcome = family.distribution(size, mean if family.first.is_mean else first, *others)
        sd = outcome.sd()
        if np.isinf(sd).any():  # tails so heavy are matched by a Normal of the same reach
            sd = np.where(np.isinf(sd), (outcome.quantile(0.999) - outcome.quantile(0.001)) / 6, sd)
        if not family.first.is_mean and not family.levels:
            sd = sd * mean / family.mean(first, *others)
        of_totals = cells.repeats * (sd * cells.size if is_average else sd) ** 2
        return groups.total(np.where(cells.size > 0, of_totals, 0)) / groups.weight**2

    @quiet
    def columns(self, width: float) -> dict[str, Array]:
        """Observed and expected, as totals if they are counts, and their ratio."""
        groups, family = self.groups, self.groups.fit.structure.family
        observed, expected = groups.raw, self.mean
        has_zero = np.nanmin([np.inf, *observed]) >= 0 and not groups.fit.structure.is_logged
        known = (expected > 0) & has_zero
        ratio, lower, upper = np.where(known, [observed, *self._interval(width)] / expected, np.nan)
        if family.size.scales:
            observed, expected = (np.nan_to_num(x * groups.weight) for x in (observed, expected))
        return {
            "observed": np.rint(observed).astype(int) if family.size.scales else observed,
            "expected": expected,
            "ratio": ratio,
            "ratio_lower": lower,
            "ratio_upper": upper,
        }

    def _interval(self, width: float) -> Array:
        """Jeffreys' for the raw average, from as many events as would give the model's variance."""
        raw, mean, q = self.groups.raw, self.mean, levels(width)[1:, None]
        family = self.groups.fit.structure.family
        if self.groups.fit.structure.observations.units:  # the model's variance does not hold
            ends = self.groups.marginal.quantile(q)
            return ends if self.has_posterior else np.full_like(ends, np.nan)
        if not any(family.mean_range.finite):
            return continuous.Normal(raw, np.sqrt(self.variance())).quantile(q)
        if family.size.caps:
            size = _usable(mean * (1 - mean) / self.variance(), _usable(self.groups.weight))
            events = np.nan_to_num(raw) * size
            lower, upper = continuous.Beta(events + 0.5, size - events + 0.5).quantile(q)
            return np.array([np.minimum(lower, raw), np.maximum(upper, raw)])
        own = np.where(raw > 0, raw, mean)
        size = _usable(own / self.variance(_usable(own / mean)))
        lower, upper = continuous.Gamma(np.nan_to_num(raw) * size + 0.5, size).quantile(q)
        return np.array([np.minimum(lower, raw), upper])


def has_expected(groups: Groups) -> bool:
    """Whether what was seen can be set against an expected value."""
    structure = groups.fit.structure
    if structure.cells.limits is None:
        return True
    is_time = is_amount(structure) and not structure.request.zeros
    return (is_time and watched(structure.cells) is not None) or not np.isnan(groups.seen).any()


@quiet
def expected_of(groups: Groups) -> Expected:
    """The common effect is that which makes expected and observed agree over the whole table."""
    structure = groups.fit.structure
    family, cells, overall = structure.family, structure.cells, structure.response.mean
    if not has_expected(groups):
        raise InputError(
            f"With limits of this kind on {structure.response.outcome}, a group has no observed "
            f"average to set against an expected one. Compare the groups with league() or decide()."
        )
    linears = {name: _alike(one.linear, groups) for name, one in structure.regressions.items()}
    values = _typical_values(groups.fit, linears)
    inner = any(coded.left_out for linear in linears.values() for coded in linear.coded)
    rows = Rows(family, np.ones(len(cells)), structure.strata.index, linears, None, inner)
    alike = replace(rows, linear={name: one.without_left_out for name, one in linears.items()})
    if np.isnan(groups.seen).any():
        return _of_events(groups, alike, values)
    if isinstance(family, Measured) and family.levels:
        return _of_share(groups, rows.mean(values)[0])
    if isinstance(family, Measured):  # with no limits, the plain mean can be seen
        whole = replace(structure, response=replace(structure.response, family=family.inner))
        return expected_of(replace(groups, fit=replace(groups.fit, structure=whole)))
    of_cells = np.full(len(cells), overall)
    if groups.is_adjusted:
        argument = next(one for one in family.arguments if one.name in linears)
        name = argument.name

        def mean(shift: Array) -> Array:
            moved = replace(linears[name], offset=linears[name].offset + shift)
            return replace(rows, linear=linears | {name: moved}).mean(values)[0]

        allowed = family.mean_range
        of_cells = np.clip(_matched(mean, cells.weight, overall), allowed.lower, allowed.upper)
    return Expected(groups, of_cells, [x[0] for x in alike.arguments(values)])


def _matched(mean: Callable[[Array], Array], weight: Array, overall: float) -> Array:
    """The cells' means, under the shift that makes their average `overall`."""
    sign = 1 if weight @ (mean(np.full(1, 0.01)) - mean(np.zeros(1))) >= 0 else -1

    def excess(shift: Array, _: Array) -> tuple[Array, Array]:
        found = weight @ mean(sign * shift) / weight.sum() - overall
        return np.array([found]), np.array([np.nan])

    return mean(sign * solve_increasing(excess, np.zeros(1), -1e300, 1e300))


def _of_share(groups: Groups, shares: Array) -> Expected:
    """The rows of one category, as successes."""
    structure, count = groups.fit.structure, groups.fit.structure.cells.count
    counted = as_counts(groups, "binomial", count * groups.seen, count, structure.family.mean_name)
    overall = counted.fit.structure.response.mean
    of_cells = np.full(len(count), overall)
    if groups.is_adjusted and 0 < overall < 1:
        of_cells = _matched(lambda x: special.expit(special.logit(shares) + x), count, overall)
    return Expected(counted, of_cells, [of_cells])


def _of_events(groups: Groups, alike: Rows, values: Values) -> Expected:
    """A row is expected to have the hazard that it met while it was watched, as in a log-rank test.

    That hazard stands as its exposure, so a group's rate is observed / expected.
    """
    cells = groups.fit.structure.cells
    found = watched(cells)
    assert found is not None
    entry, leaving, events = found
    if groups.is_adjusted:
        outcome = alike.outcome(values)
        hazard = (outcome.log_tail(np.maximum(entry, 0), True) - outcome.log_tail(leaving, True))[0]
    else:
        hazard = nelson_aalen(entry, leaving, events, cells.count)
    expected = cells.count * hazard * events.sum() / (cells.count @ hazard or 1)
    counted = as_counts(groups, "poisson", events, expected, "events")
    ones = np.ones(len(cells))
    notes = (EVENTS, NO_INTERVAL) if groups.fit.structure.observations.units else (EVENTS,)
    return Expected(replace(counted, is_adjusted=False), ones, [ones], notes, has_posterior=False)


def _alike(linear: Linear, groups: Groups) -> Linear:
    """Without the effects of the group and of those that it is in.

    Those of the groups inside it, as of a hospital's wards, are averaged over: they are its own
    doing, and must not excuse it.
    """
    linear = linear.only(lambda term: parents(groups.index, term.coded.index) is None)
    coded = [
        replace(one, left_out=True)
        if one.index is not None and parents(one.index, groups.index) is not None
        else one
        for one in linear.coded
    ]
    return replace(linear, coded=coded)


def _typical_values(fit: Fitted, linears: Mapping[str, Linear]) -> Values:
    """The predictors' coefficients at their means, and other parameters at their medians.

    Means add up as medians do not. Effects that the predictors leave out are not read.
    """
    structure = fit.structure
    terms = (term for linear in linears.values() for term in linear.without_left_out.terms)
    wanted = [name for term in terms for name in term.names]
    coefficients = {name for term in structure.terms for name in term.names}
    # A mean has the common value in its place. Any other first argument is needed for its spread.
    found = dict.fromkeys(structure.family.names, np.ones((1, 1)))
    unused = {structure.family.mean_name, *coefficients}
    for name, marginal in fit.posterior.marginals.items():
        if name not in unused:
            found[name] = np.atleast_2d(marginal.quantile(0.5))
    return found | {name: fit.values()[name].mean(axis=0, keepdims=True) for name in wanted}


def _usable(x: Array, otherwise: Array | float = 1.0) -> Array:
    """A positive number, even for a group with no data or no variance."""
    return np.where(np.isfinite(x) & (x > 0), x, otherwise)
