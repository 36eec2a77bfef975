"""Survival curves, each averaged over a group's own rows, and the follow-up that bounds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import floor, log10

import numpy as np
import pandas as pd

from plainbayes.answers.averages.changes import levels_of
from plainbayes.answers.averages.population import Population
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.kaplan_meier import Steps, at_risk, estimate, last_seen
from plainbayes.answers.measures import of_survival
from plainbayes.data.censoring import Censoring
from plainbayes.data.dates import as_dates, holds_dates
from plainbayes.data.labels import factorize, label
from plainbayes.data.validation import refuse_missing, row_namer
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.special import quiet
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.digits import format_number

FEW_GROUPS = 6
FEW_VALUES = 4  # a number with more is cut into thirds
FEWEST_AT_RISK = 10  # among fewer, one early event drags down all the rest of the steps
MOST_ROWS = 120  # that stand for all of them in the curves


def could_be_times(structure: Structure) -> bool:
    support = structure.family.support
    return support.bounds == POSITIVE and not support.whole


def is_of_times(structure: Structure) -> bool:
    """Whether the outcome is a time to an event: by its family, or by having `event=`."""
    family, censoring = structure.family, structure.request.censoring
    if isinstance(family, Measured) or structure.request.zeros:
        return False
    has_event = censoring is not None and censoring.event is not None
    return family.support.is_time or (has_event and could_be_times(structure))


def mean_is_unseen(structure: Structure) -> bool:
    """Whether a model with no predictors has a mean that rests on a long tail past the limits."""
    if not (structure.reports_mean and structure.request.censoring):
        return False
    return is_of_times(structure) or (structure.family.first.is_log and not structure.request.zeros)


def limits_of(structure: Structure, frame: pd.DataFrame) -> Array:
    censoring = structure.observations.columns.censoring or Censoring()
    return censoring.limits(frame, frame[structure.response.outcome].to_numpy(float))


def usual_groups(structure: Structure) -> tuple[str, ...]:
    """Those of `by`; or the first predictor with a few levels; or else the first predictor."""
    if structure.request.by:
        return structure.request.by
    used = [x for one in structure.designs for p in one.predictors for x in p.expression.variables]
    few = [x for x in used if 0 < len(levels_of(structure, x) or ()) <= FEW_GROUPS]
    return tuple((few or [x for x in used if not levels_of(structure, x)])[:1])


@dataclass(frozen=True)
class FollowUp:
    """The fitted rows, in groups by some columns."""

    fit: Fitted
    by: Sequence[str]

    @classmethod
    def usual(cls, fit: Fitted) -> "FollowUp":
        return cls(fit, usual_groups(fit.structure))

    @cached_property
    def frame(self) -> pd.DataFrame:
        frame = self.fit.structure.observations.table(*self.by)
        refuse_missing(frame[list(self.by)], row_namer(frame), "Fill it in, or choose another by=.")
        return frame

    @cached_property
    def limits(self) -> Array:
        return limits_of(self.fit.structure, self.frame)

    @cached_property
    def count(self) -> Array:
        return self.fit.structure.observations.weights(self.frame)

    @cached_property
    def groups(self) -> dict[str, Array]:
        """The positions of each group's rows."""
        frame, structure = self.frame, self.fit.structure
        if not self.by:
            return {"": np.arange(len(frame))}
        name, column = self.by[0], frame[self.by[0]]
        is_key = name in structure.observations.columns.keys
        is_number = column.dtype.kind in "iuf" or holds_dates(column)
        is_number = is_number and not (is_key and levels_of(structure, name))
        if len(self.by) == 1 and is_number and column.nunique() > FEW_VALUES:
            return _thirds(column, self.count)
        index, labels = factorize(frame, self.by, ", ")
        order = np.argsort(index, kind="stable")
        return dict(zip(labels, np.split(order, np.cumsum(np.bincount(index))[:-1]), strict=True))

    @cached_property
    def start(self) -> float:
        """0; or with late entry, the first time when each group has enough rows at risk."""
        if not (self.limits[:, 2] > 0).any():
            return 0.0
        found, few = [], len(self.groups) <= FEW_GROUPS
        for rows in self.groups.values() if few else [slice(None)]:
            entries = np.unique(np.maximum(self.limits[rows, 2], 0))
            risk = at_risk(self.limits[rows], self.count[rows], np.nextafter(entries, np.inf))
            found.append(entries[np.argmax(risk >= min(FEWEST_AT_RISK, risk.max() / 2))])
        return float(max(min(found), min(max(found), self._usual_time(slice(None)))))

    @property
    def name(self) -> str:
        """The outcome's, unless that column is only one end of an interval."""
        structure = self.fit.structure
        is_interval = structure.request.censoring and structure.request.censoring.upper
        return "time" if is_interval else structure.response.outcome

    def end(self, rows: Array | slice = slice(None)) -> float:
        return float(last_seen(self.limits[rows]).max())

    def _usual_time(self, rows: Array | slice) -> float:
        times, count = last_seen(self.limits[rows]), self.count[rows]
        return float(np.quantile(times, 0.5, weights=count, method="inverted_cdf"))

    @cached_property
    def landmark(self) -> float:
        """A round time near the middle of those seen, and inside each group's follow-up."""
        ends = [self.end(rows) for rows in self.groups.values()]
        ends = [x for x in ends if x > self.start and len(ends) <= FEW_GROUPS] or [self.end()]
        later = last_seen(self.limits) > self.start
        if not later.any():
            return self.start
        middle = min(self._usual_time(later), *ends)
        digits = -floor(log10(middle - self.start))
        time = round(middle, digits)
        return time if time <= min(ends) else round(time - 10.0**-digits, digits)

    @property
    def surviving(self) -> Fitted:
        """The fit, viewed by the share that outlasts the landmark."""
        return of_survival(self.fit, self.landmark, self.start or None)

    def seen_surviving(self, frame: pd.DataFrame) -> float:
        """The same share among some rows, with no model."""
        structure = self.fit.structure
        count = structure.observations.weights(frame)
        steps = estimate(limits_of(structure, frame), count, self.start)
        return np.nan if steps is None else float(steps.at(self.landmark))

    def steps(self, rows: Array) -> Steps | None:
        return estimate(self.limits[rows], self.count[rows], self.start)

    def events(self, rows: Array) -> float:
        return float(self.count[rows] @ (self.limits[rows, 1] < self.limits[rows, 3]))

    def times(self, rows: Array) -> Array:
        """Even steps through some rows' follow-up, with more where their times are dense."""
        seen = np.maximum(last_seen(self.limits[rows]), self.start)
        dense = np.quantile(seen, np.linspace(0, 1, 25))
        return np.unique(np.r_[np.linspace(self.start, seen.max(), 40), dense])

    @cached_property
    def _values(self) -> Values:
        fit = self.fit
        if len(self.groups) > FEW_GROUPS:
            return fit.values(200)
        return fit.posterior.evenly(4096) if fit.posterior.evenly else fit.values()

    @quiet
    def curves(self, rows: Array, times: Array) -> Array:
        """The share of some rows that outlasts each time. Shaped (draws, times)."""
        structure, values = self.fit.structure, self._values
        frame = self.frame[list(structure.observations.columns.keys)].iloc[rows]
        own = Population(frame, self.count[rows], np.zeros(len(rows), int), (), (), False, ())
        own = own.merged(()) if len(frame.columns) else own.thinned(1)
        if len(own.frame) > MOST_ROWS:
            centre = {name: np.median(x, axis=0, keepdims=True) for name, x in values.items()}
            spread = self.surviving.structure.rows(own.frame).mean(centre)[0]
            own = own.thinned(MOST_ROWS, spread)
        outcome, weight = structure.rows(own.frame).outcome(values), own.weight / own.weight.sum()
        before = outcome.log_tail(self.start, True) if self.start else 0.0
        return np.column_stack([np.exp(outcome.log_tail(t, True) - before) @ weight for t in times])

    def medians(self, rows: Array) -> Array:
        """For each draw, when the curve falls to a half: inf if that is after the follow-up."""
        times = self.times(rows)
        curves = self.curves(rows, times)
        after = np.maximum(np.argmax(curves <= 0.5, axis=1), 1) % len(times)
        above, below = (curves[np.arange(len(curves)), k] for k in (after - 1, after))
        with np.errstate(all="ignore"):
            part = (above - 0.5) / (above - below)
            found = times[after - 1] + part * (times[after] - times[after - 1])
        return np.where(curves[:, -1] <= 0.5, found, np.inf)


def _thirds(column: pd.Series, count: Array) -> dict[str, Array]:
    dated = holds_dates(column)
    values = as_dates(column) if dated else column
    rank = values.rank(method="dense").to_numpy()
    cuts = np.quantile(rank, [1 / 3, 2 / 3], weights=count, method="inverted_cdf")
    index, found = np.searchsorted(np.minimum(cuts, rank.max() - 1), rank), {}
    for part in np.unique(index):
        own = values[index == part]
        ends = [label(x) for x in (own.min(), own.max())]
        if not dated and max(map(len, ends)) > 6:
            ends = [format_number(x, 4) for x in (own.min(), own.max())]
        found[" to ".join(dict.fromkeys(ends))] = np.flatnonzero(index == part)
    return found
