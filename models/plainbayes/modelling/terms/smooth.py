"""s(x) and season(date): a basis of curves, whose coefficients are Normal(0, sd).

A smooth's straight part has no penalty, so it is added to the formula's fixed effects.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.data.dates import in_calendar_years, in_days, on_clock, zone_of
from plainbayes.data.design import Matrices
from plainbayes.data.design.coding import Predictor, check_size, coded
from plainbayes.data.expressions import Expression, Scope
from plainbayes.data.formula.terms import Call, Factor, Formula
from plainbayes.data.labels import factorize, locate
from plainbayes.data.validation import row_namer
from plainbayes.errors import DataError, FormulaError, LimitError, choices
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.bounds import POSITIVE, REAL
from plainbayes.modelling.families.base import Exponents
from plainbayes.modelling.priors.parameter import Default, Parameter, PriorSlot, posterior_moments
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.terms import calls
from plainbayes.modelling.terms.base import Centring, Coded, Guess, Limits, RoughFit, Training
from plainbayes.modelling.terms.splines import Fourier, ThinPlate, restored
from plainbayes.modelling.variables import Role, Variable

USUAL_SIZES = {1: 20, 2: 40}  # of the basis, by the number of columns
SIZES = range(4, 201)
MOST_COLUMNS = 600
MOST_TESTED = 10_000  # cells in which a pattern is sought that the basis cannot follow
DAYS = {"day": 1.0, "week": 7.0, "year": None}
_PLACES = {1.0: "%H:%M", 7.0: "%A", None: "%B", 365.0: "%B", 365.25: "%B"}
_USAGE = {
    "s": "s(x) or s(x, z), with any of by=g, k=30 and, for one column, period=24",
    "season": 'season(date), with any of period="week", by=g and k=30',
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Smooth(calls.CallTerm):
    """With `by`, each of `levels` has a curve of its own, and they share the sd.

    `period` is in days for dates, where a cyclic smooth without one follows the calendar's year.
    """

    name = "smooth"
    calls = ("s", "season")
    centring = Centring.DENSE

    predictors: tuple[Predictor, ...]
    period: float | None
    zone: str
    levels: tuple[str, ...]
    curves: ThinPlate | Fourier
    cells: pd.DataFrame
    in_units: bool

    @classmethod
    def completed(cls, formula: Formula) -> Formula:
        for call in cls.calls_in(formula):
            most = 1 if _is_cyclic(call) else 2
            calls.check_call(call, most, ("by", "k", "period"), _USAGE[call.name])
            formula = calls.with_levels(formula, call.by)
            for factor in () if _is_cyclic(call) else call.factors:
                line = Factor(_line(factor.label), Expression("center", (factor.expression,)))
                line = factor if (factor,) in formula.terms else line
                groups = [(line, calls.as_category(formula, call.by))] if call.by else []
                formula = calls.with_terms(formula, (line,), *groups)
        return formula

    @classmethod
    def learn(cls, training: Training, saved: Any = None) -> list[Self]:
        own = cls.calls_in(training.formula)
        return [cls._of(call, training, saved and saved[k]) for k, call in enumerate(own)]

    @classmethod
    def _of(cls, call: Call, training: Training, saved: Any) -> Self:
        cells, predictors = training.response.cells, calls.predictors_of(call, training)
        term = cls(
            coded=Coded(np.empty(0)),
            title=training.prefix + calls.name_of(call, training.formula),
            call=call,
            predictors=predictors,
            period=_period(call, predictors[0]),
            zone=zone_of(cells.keys[call.columns[0]]),
            levels=factorize(cells.keys, [call.by], "")[1] if call.by else (),
            curves=Fourier(0),
            cells=cells.keys,
            in_units=training.link.is_linear,
        )
        calls.refuse_numeric_groups(call, training, len(term.levels))
        if saved:
            term = replace(term, curves=restored(saved["curves"]), levels=tuple(saved["levels"]))
        else:
            points = term._points(cells.keys)
            kind = Fourier if _is_cyclic(call) else ThinPlate
            size = term._size(points)
            check_size(len(cells), size * max(len(term.levels), 1), ())
            term = replace(term, curves=kind.learn(points, cells.count, size))
        return replace(term, coded=term.code(cells.keys, training.matrices))

    def _size(self, points: Array) -> int:
        """The usual size is cut down to what the data can tell apart."""
        source, cyclic = self.call.source, self.is_cyclic
        distinct, least = _count_distinct(points, cyclic), 2 if cyclic else points.shape[1] + 2
        if distinct < least:
            what = "places in the cycle" if cyclic else "values"
            raise DataError(
                f"{source} needs at least {least} different {what}, and the data have {distinct}. "
                + ("Check period=, which for dates is in days." if cyclic else "Use a plain term.")
            )
        size = self.call.option("k", min(USUAL_SIZES[points.shape[1]], distinct))
        if self.call.option("k") is not None and size not in SIZES:
            raise FormulaError(f"{source}: k is a whole number from {SIZES[0]} to {SIZES[-1]}.")
        if size > distinct:
            raise DataError(
                f"{source}: the data have only {distinct} different values, so k can be no more "
                f"than that. Lower it, or leave it out."
            )
        if size * len(self.levels) > MOST_COLUMNS:
            raise LimitError(
                f"{source} needs {size:g} basis functions for each of {len(self.levels):,} groups, "
                f"and the limit is {MOST_COLUMNS} in all. Give a smaller k=, or use one curve with "
                f"a group term such as (1 | {self.call.by})."
            )
        return int(size)

    def saved_form(self) -> Any:
        return {"curves": self.curves.saved_form(), "levels": list(self.levels)}

    @property
    def is_cyclic(self) -> bool:
        return _is_cyclic(self.call)

    def describe(self, value: Any) -> str:
        """In a cycle of dates, that is the month, the day of the week or the time of day."""
        operation = self.predictors[0].expression.operation
        if not self.is_cyclic or operation != "years":
            if self.period and operation == "column":  # the same place in the first cycle
                start = self.cells[self.along[0]].min()
                value = start + (value - start) % self.period
            return super().describe(value)
        form = _PLACES.get(self.period, "%Y-%m-%d")
        return on_clock(pd.Series([value]), self.zone).iloc[0].strftime(form)

    @property
    def lines(self) -> list[str]:
        return [_line(factor.label) for factor in self.call.factors]

    def _points(self, frame: pd.DataFrame) -> Array:
        """The rows' coordinates, or their places in a cycle of length 1."""
        rows = Scope(frame, row_namer(frame), self.title)
        points = np.hstack([coded(one, rows) for one in self.predictors])
        if not self.is_cyclic:
            return points
        if self.predictors[0].expression.operation == "years":
            count = in_days if self.period else in_calendar_years
            points = count(frame[self.along[0]], self.zone)[:, None]
        return points / (self.period or 1) % 1

    def code(self, frame: pd.DataFrame, matrices: Matrices) -> Coded:
        return Coded(self._by_group(frame, self.curves(self._points(frame))))

    def _by_group(self, frame: pd.DataFrame, columns: Array) -> Array:
        if not self.by:
            return columns
        index = locate(frame, [self.by], "", self.levels)
        Scope(frame, row_namer(frame), self.title).refuse(
            index >= len(self.levels),
            Expression("column", text=self.by),
            f"The model has no curve for that group. {choices('', self.levels)}",
        )
        return np.hstack([columns * (index == k)[:, None] for k in range(len(self.levels))])

    # Priors

    def slots(self, rough: RoughFit) -> list[PriorSlot]:
        """A curve with sharp bends needs an sd several times its height."""
        scale = (10 if self.in_units else 5) * rough.unit
        return [PriorSlot(self.sd_name, POSITIVE, Default(prior("student_t", 3, 0, scale)))]

    @property
    def roles(self) -> dict[str, Parameter]:
        return {"sd": self.priors[self.sd_name]}

    def guesses(self, rough: RoughFit) -> list[Guess]:
        sd = np.array([rough.unit or 1.0])
        return [Guess([self.sd_name], sd, np.diag(sd / 4))]

    def exponents(self, limits: Limits) -> dict[str, Exponents]:
        """Each cell that bounds the curve holds a coefficient, after the flat priors' share."""
        holding = int(((limits.ends == 0) & (limits.weight > 0)).sum()) - limits.flat.shape[1]
        return {self.sd_name: (0, -int(np.clip(holding, 0, self.latent[1])))}

    # Coefficients

    @property
    def latent(self) -> tuple[int, int]:
        return 1, self.coded.columns.shape[1]

    @staticmethod
    def coefficients(
        parameters: Mapping[str, Any], standard: Sequence[Any], constants: Mapping[str, Any]
    ) -> list[Any]:
        return [parameters["sd"] * standard[0]]

    def standardiser(self, values: Values) -> Any:
        from scipy import sparse

        return sparse.eye_array(self.latent[1]) / values[self.sd_name].item()

    def variables(self, exponents: Mapping[str, Exponents]) -> list[Variable]:
        order = float(np.min(posterior_moments(self.roles["sd"], *exponents[self.sd_name])))
        labels = tuple(str(k + 1) for k in range(self.latent[1]))
        return [
            Variable(self.sd_name, Role.SPREAD, POSITIVE, order),
            Variable(self.title, Role.EFFECT, REAL, order, f"{self.title} basis", labels, False),
        ]

    def distance(self, values: Values) -> Array:
        return ((values[self.title] / values[self.sd_name]) ** 2).sum(axis=1)

    def draw(self, values: Values, rng: np.random.Generator, coded: Coded | None = None) -> Values:
        if coded is not None:
            return {}
        sd = values[self.sd_name]
        return {self.title: sd * rng.standard_normal((len(sd), self.latent[1]))}

    def notes(self, score: Array, weight: Array) -> list[str]:
        """An F test of whether a basis three times the size explains the residuals."""
        used = np.flatnonzero(weight > 0)
        used = used[:: len(used) // MOST_TESTED + 1]
        frame, root = self.cells.iloc[used], np.sqrt(weight[used])
        points, groups = self._points(frame), max(len(self.levels), 1)
        cyclic = self.is_cyclic
        size = self.latent[1] // groups + (0 if cyclic else 1 + points.shape[1])
        larger = min(3 * size, _count_distinct(points, cyclic))
        if larger <= size + 1:
            return []
        curves = self.curves.learn(points, np.ones(len(used)), larger)
        columns, residuals = (
            self._by_group(frame, curves(points)) * root[:, None],
            score[used] / root,
        )
        explained = columns @ np.linalg.lstsq(columns, residuals)[0]
        extra, left = (larger - size) * groups, len(used) - larger * groups
        # One more row at the model's own variance keeps the test defined when none are left.
        noise = max((((residuals - explained) ** 2).sum() + 1) / (max(left, 0) + 1), 1.0)
        if special.fdtrc(extra, max(left, 30), explained @ explained / extra / noise) > 1e-3:
            return []
        return [
            f"The basis of {self.title} is too small: the residuals have a pattern along "
            f"{' and '.join(self.along)} that its {size} functions cannot follow. Give it a larger "
            f"k=, such as {min(larger, SIZES[-1])}; or for a series in time, add ar()."
        ]


def _line(label: str) -> str:
    return f"line({label})"


def _is_cyclic(call: Call) -> bool:
    return call.name == "season" or call.option("period") is not None


def _period(call: Call, predictor: Predictor) -> float | None:
    given, dated = call.option("period"), predictor.expression.operation == "years"
    if given is None and _is_cyclic(call) and not dated:
        raise FormulaError(
            f"{call.source}: {predictor.label} holds numbers, not dates, so it needs the length of "
            f"a cycle, as in period=12 for months or period=1 for years."
        )
    if dated and given in DAYS:
        return DAYS[given]
    if given is not None and not (isinstance(given, float) and 0 < given < np.inf):
        raise FormulaError(
            f'{call.source}: period is a number above 0. For dates it is in days, or is "day", '
            f'"week" or "year".'
        )
    return given


def _count_distinct(points: Array, cyclic: bool) -> int:
    """In a cycle, places that only leap days set apart count as one."""
    if not cyclic:
        return len(np.unique(points, axis=0))
    places = np.unique(points.round(9) % 1)
    gaps = np.diff(places, append=places[0] + 1)
    return int((gaps > np.quantile(gaps, 0.8) / 10).sum())
