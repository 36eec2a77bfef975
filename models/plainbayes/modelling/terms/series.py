"""walk(t) and ar(t): a state for each time, which is a share of the one before plus Normal noise.

    state = carried × previous state + noise × standard Normal

Both factors follow from the gap between the two times, so gaps and uneven steps are exact.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from math import inf
from typing import Any, Self

import numpy as np
import pandas as pd

from plainbayes.data.design import Matrices
from plainbayes.data.design.coding import Predictor, coded
from plainbayes.data.expressions import Scope
from plainbayes.data.formula.terms import Call, Formula
from plainbayes.data.labels import factorize, label, locate
from plainbayes.data.validation import row_namer
from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT, Bounds
from plainbayes.modelling.families.base import Exponents
from plainbayes.modelling.priors.parameter import (
    Default,
    Parameter,
    PriorSlot,
    posterior_moments,
)
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.terms import calls
from plainbayes.modelling.terms.base import (
    Centring,
    Coded,
    Guess,
    Limits,
    RoughFit,
    Training,
    count_bounded,
)
from plainbayes.modelling.terms.clock import Clock, usual_step
from plainbayes.modelling.terms.paths import draw_between, step_constants, with_steps_up_to
from plainbayes.modelling.variables import Role, Variable

FEWEST_TIMES = 3
THIN_TAIL = 30  # a tail of this power holds too little to move a forecast's mean under a log link


@dataclass(frozen=True, eq=False, kw_only=True)
class Series(calls.CallTerm):
    """`coded.places` has each state's series + 1j × its position in steps, which sorts by both.

    `levels` name the series of `by`, and `labels` the states.
    """

    centring = Centring.CHAIN

    time: Predictor
    clock: Clock
    levels: tuple[str, ...]
    labels: tuple[str, ...] = ()

    @classmethod
    def completed(cls, formula: Formula) -> Formula:
        for call in cls.calls_in(formula):
            calls.check_call(call, 1, ("by",), f"{call.name}(year) or {call.name}(year, by=site)")
        return formula

    @classmethod
    def learn(cls, training: Training, saved: Any = None) -> list[Self]:
        """Terms with fewer states come first."""
        clocks = {one["title"]: Clock(**one["clock"]) for one in saved or ()}
        own = cls.calls_in(training.formula)
        return sorted((cls._of(call, training, clocks) for call in own), key=lambda x: x.coded.size)

    @classmethod
    def _of(cls, call: Call, training: Training, clocks: Mapping[str, Clock]) -> Self:
        keys, (time,) = training.response.cells.keys, calls.predictors_of(call, training)
        title = training.prefix + calls.name_of(call, training.formula)
        series, levels = factorize(keys, [call.by], "") if call.by else (np.zeros(len(keys)), ())
        column = keys[call.columns[0]]
        reading = Clock.reading(column) if time.expression.operation == "years" else Clock()
        clock, empty = clocks.get(title, reading), Coded(np.empty(0))
        term = cls(coded=empty, title=title, call=call, time=time, clock=clock, levels=levels)
        if title not in clocks:
            places = np.unique(series + 1j * term._times(keys))
            gaps = np.diff(places.imag)[np.diff(places.real) == 0]
            if len(gaps) < FEWEST_TIMES - 1:
                within = f" within a group of {call.by}" if call.by else ""
                raise DataError(
                    f"{call.source} needs at least {FEWEST_TIMES} different times{within}, to see "
                    f"how one follows from another. Leave it out, or use a plain term."
                )
            clock = replace(clock, origin=float(places.imag.min()), step=usual_step(gaps))
            term = replace(term, clock=clock)
        places, firsts, index = np.unique(term._places(keys), True, True)
        labels = [label(x) for x in column.iloc[firsts]]
        if levels:
            labels = [f"{levels[int(k)]}, {x}" for k, x in zip(places.real, labels, strict=True)]
        found = Coded(np.ones((len(keys), 1)), index, len(places), places=places)
        return replace(term, coded=found, labels=tuple(labels))

    def saved_form(self) -> Any:
        return {"title": self.title, "clock": asdict(self.clock)}

    @property
    def index(self) -> Array:
        """Each cell's state."""
        assert self.coded.index is not None
        return self.coded.index

    @property
    def places(self) -> Array:
        assert self.coded.places is not None
        return self.coded.places

    def _times(self, frame: pd.DataFrame) -> Array:
        if self.clock.unit:
            return self.clock.times(frame[self.along[0]])
        return coded(self.time, Scope(frame, row_namer(frame), self.title))[:, 0]

    def _places(self, frame: pd.DataFrame) -> Array:
        series = locate(frame, [self.by], "", self.levels) if self.by else 0
        return series + 1j * self.clock.positions(self._times(frame))

    def code(self, frame: pd.DataFrame, matrices: Matrices) -> Coded:
        """States at new times come after the fitted ones. Without `by`, each row is a series."""
        known = self.places
        if self.by and self.by not in frame:
            rows, reach = (
                np.arange(len(frame)),
                self._reach(self.clock.positions(self._times(frame))),
            )
            places = np.concatenate([known, len(self.levels) + rows])
            return Coded(reach[:, None], len(known) + rows, len(places), True, places)
        asked = self._places(frame)
        new = with_steps_up_to(np.setdiff1d(asked, known), known)
        index = np.where(
            np.isin(asked, new),
            len(known) + np.searchsorted(new, asked),
            np.searchsorted(known, asked),
        )
        places = np.concatenate([known, new])
        return Coded(np.ones((len(frame), 1)), index, len(places), places=places)

    def _reach(self, positions: Array) -> Array:
        """The sd of a new series' state at these positions, over that of its first."""
        return np.ones(len(positions))

    def variance(self, values: Values, columns: Array) -> Array:
        """Of a new series' state, for rows that name none. Shaped (draws, rows)."""
        return (values[self.sd_name] * columns[:, 0]) ** 2

    # Priors

    def slots(self, rough: RoughFit) -> list[PriorSlot]:
        return [self._sd_slot(2.5 * rough.unit)]

    def _sd_slot(self, scale: float) -> PriorSlot:
        return PriorSlot(self.sd_name, POSITIVE, Default(prior("student_t", 3, 0, scale)))

    @property
    def roles(self) -> dict[str, Parameter]:
        return {"sd0": self.priors[self.sd_name]}

    def guesses(self, rough: RoughFit) -> list[Guess]:
        sd = np.array([(rough.spread(self.index) or rough.unit or 1.0) / 3])
        return [Guess([self.sd_name], sd, np.diag(sd / 5))]

    def exponents(self, limits: Limits) -> dict[str, Exponents]:
        """The sd is held by the states that the data bound, less what flat priors absorb."""
        bounded = count_bounded(self.index, limits.ends, limits.weight)
        return {self.sd_name: (0, -max(0, bounded - limits.flat.shape[1]))}

    # States

    @property
    def latent(self) -> tuple[int, int]:
        return 1, self.coded.size

    @cached_property
    def constants(self) -> Values:
        follows = np.diff(self.places.real, prepend=-1) == 0
        return step_constants(np.diff(self.places.imag, prepend=0), follows)

    @staticmethod
    @abstractmethod
    def transition(parameters: Mapping[str, Any], constants: Mapping[str, Any]) -> tuple[Any, Any]:
        """`carried` and `noise` for each state. Only operators are used."""

    @classmethod
    def coefficients(
        cls, parameters: Mapping[str, Any], standard: Sequence[Any], constants: Mapping[str, Any]
    ) -> list[Any]:
        """Each pass doubles how far back the states reach, so PyTensor needs no loop."""
        carried, noise = cls.transition(parameters, constants)
        states, order = noise * standard[0], np.arange(len(constants["gap"]))
        starts = np.flatnonzero(np.append(constants["follows"], 0) == 0)
        for power in range(int(np.diff(starts).max() - 1).bit_length()):
            earlier = np.maximum(order - 2**power, 0)
            states, carried = (
                states + carried * states[..., earlier],
                carried * carried[..., earlier],
            )
        return [states]

    def _by_role(self, values: Values) -> Values:
        return {role: values[one.name] for role, one in self.roles.items()}

    def standardiser(self, values: Values) -> Any:
        from scipy import sparse

        carried, noise = map(np.ravel, self.transition(self._by_role(values), self.constants))
        return sparse.diags_array([1 / noise, -(carried / noise)[1:]], offsets=[0, -1])

    def variables(self, exponents: Mapping[str, Exponents]) -> list[Variable]:
        order = float(np.min(posterior_moments(self.roles["sd0"], *exponents[self.sd_name])))
        of_states = inf if order > THIN_TAIL else order
        states = f"{self.title} state", self.labels
        return [
            Variable(self.sd_name, Role.SPREAD, POSITIVE, order),
            Variable(self.title, Role.EFFECT, REAL, of_states, *states, shown=False),
        ]

    def draw(self, values: Values, rng: np.random.Generator, coded: Coded | None = None) -> Values:
        if coded is None:
            shape = len(values[self.sd_name]), self.coded.size
            return self.effects(values, [rng.standard_normal(shape)])
        if coded.places is None or coded.size == self.coded.size:
            return {}
        parameters = self._by_role(values)

        def transition(gap: float, follows: bool) -> tuple[Array, Array]:
            return self.transition(parameters, step_constants(np.array([gap]), np.array([follows])))

        return {self.title: draw_between(values[self.title], coded.places, transition, rng)}

    def notes(self, score: Array, weight: Array) -> list[str]:
        if self.clock.length == "1":
            return []
        return [f"One step of {self.title} is {self.clock.length}."]


@dataclass(frozen=True, eq=False, kw_only=True)
class Walk(Series):
    """A random walk, which leaves 0 one step before its first time. `sd` is that of one step."""

    name = "walk"
    calls = ("walk",)
    law = "RandomWalk(sd)"

    @classmethod
    def completed(cls, formula: Formula) -> Formula:
        """A walk has no level to return to, so each series needs one to start from."""
        formula = super().completed(formula)
        for call in cls.calls_in(formula):
            formula = calls.with_levels(formula, call.by)
        return formula

    def _reach(self, positions: Array) -> Array:
        return np.sqrt(1 + np.abs(positions))

    @staticmethod
    def transition(parameters: Mapping[str, Any], constants: Mapping[str, Any]) -> tuple[Any, Any]:
        return constants["follows"], parameters["sd0"] * constants["gap"] ** 0.5

    def distance(self, values: Values) -> Array:
        states, same = values[self.title], np.diff(self.places.real) == 0
        steps = np.diff(states)[:, same] ** 2 / np.diff(self.places.imag)[same]
        firsts = states[:, np.append(True, ~same)] ** 2
        return (steps.sum(axis=1) + firsts.sum(axis=1)) / values[self.sd_name][:, 0] ** 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Autoregression(Series):
    """Every state is Normal(0, sd), and two that are k steps apart have correlation rho^k."""

    name = "autoregression"
    calls = ("ar",)
    law = "AR1(sd, rho)"

    @property
    def rho_name(self) -> str:
        return f"rho({self.title})"

    def slots(self, rough: RoughFit) -> list[PriorSlot]:
        """Both lean a little against rho near 1 with an sd far beyond what the data show.

        A negative correlation has no meaning for a part of a step.
        """
        allowed = UNIT if (self.constants["gap"] % 1).any() else Bounds(-1.0, 1.0)
        return [
            self._sd_slot(max(rough.unit, rough.spread(self.index))),
            PriorSlot(self.rho_name, allowed, Default(prior("normal", 0, 0.7))),
        ]

    @property
    def roles(self) -> dict[str, Parameter]:
        return super().roles | {"rho": self.priors[self.rho_name]}

    def guesses(self, rough: RoughFit) -> list[Guess]:
        return [*super().guesses(rough), Guess([self.rho_name], np.array([0.6]), np.eye(1) / 10)]

    @staticmethod
    def transition(parameters: Mapping[str, Any], constants: Mapping[str, Any]) -> tuple[Any, Any]:
        rho = parameters["rho"]
        sign = constants["follows"] * (1 + (rho < 0) * (constants["sign"] - 1))
        carried = sign * abs(rho) ** constants["gap"]
        return carried, parameters["sd0"] * (1 - carried**2) ** 0.5

    def distance(self, values: Values) -> Array:
        states, same = values[self.title] / values[self.sd_name], np.diff(self.places.real) == 0
        correlation = ((values[self.rho_name] + 0j) ** np.diff(self.places.imag)[same]).real
        surprises = states[:, 1:][:, same] - correlation * states[:, :-1][:, same]
        firsts = states[:, np.append(True, ~same)] ** 2
        return (surprises**2 / (1 - correlation**2)).sum(axis=1) + firsts.sum(axis=1)

    def variables(self, exponents: Mapping[str, Exponents]) -> list[Variable]:
        rho = Variable(self.rho_name, Role.SPREAD, self.roles["rho"].bounds)
        return [*super().variables(exponents), rho]
