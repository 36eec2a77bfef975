"""Fixed effects: columns of the design, each with a coefficient that has a prior of its own.

A prior can be on the plain coefficient; on the centred one, which does not depend on where the
predictors' zeros lie; or on the linear predictor of a level that has no events.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, Self

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.design import Design, Matrices
from plainbayes.data.design.coding import DesignColumn
from plainbayes.errors import PriorError
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.bounds import REAL
from plainbayes.modelling.families.base import Exponents
from plainbayes.modelling.links import Link
from plainbayes.modelling.priors.parameter import Default, Parameter, PriorSlot, posterior_moments
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.terms.base import Coded, Guess, Limits, RoughFit, Term, Training, combine
from plainbayes.modelling.terms.basis import Basis, centre, compress, separating
from plainbayes.modelling.terms.empty import EmptyLevel, empty_levels
from plainbayes.modelling.terms.slope_priors import default_priors
from plainbayes.modelling.variables import Role, Variable


@dataclass(frozen=True, eq=False, kw_only=True)
class Fixed(Term):
    """`compressed` is the columns and the working outcome of `cells`, in a few rows.

    `ends` is as `Family.ends` gives it.
    """

    name = "fixed"

    design: Design
    link: Link
    prefix: str
    cells: Cells
    compressed: Array
    centred: Basis
    ends: Array
    empty: list[EmptyLevel]
    anchor: Mapping[str, Any] | None = None  # what the priors were on before rows were added

    @classmethod
    def learn(cls, training: Training, saved: Any = None) -> list[Self]:
        design, matrices, response = training.design, training.matrices, training.response
        cells, names = response.cells, [training.prefix + name for name in design.names]
        # A measurement is compressed too: for a Normal that is the whole likelihood.
        measured = (
            training.is_first and training.link.is_linear and not response.family.support.whole
        )
        outcome = response.family.statistic(cells) if measured else 0.0
        compressed = compress([*matrices.fixed.T, outcome - matrices.offset], cells.weight)
        anchor, empty = saved[0] if saved else None, []
        centred = centre(compressed[:, :-1], design.within, names, anchor and anchor["centring"])
        ends = response.family.ends(cells, training.argument)
        if training.link.range.upper > training.argument.range.upper:
            ends = np.minimum(ends, 0)  # a finite predictor reaches the top, as 1 is under the log
        if not training.link.is_linear:
            empty = empty_levels(design, matrices.fixed, compressed[:, :-1], cells, ends)
        term = cls(
            coded=Coded(matrices.fixed),
            design=design,
            link=training.link,
            prefix=training.prefix,
            cells=cells,
            compressed=compressed,
            centred=centred,
            ends=ends,
            empty=empty,
            anchor=anchor,
        )
        return [term]

    def saved_form(self) -> Any:
        return self.anchor

    def anchored_form(self) -> Any:
        forms = zip(self._forms, self.stated, strict=True)
        rows = [{one.name: form[one.name].tolist()} for form, one in forms]
        return {"centring": self.centred.centring.tolist(), "forms": rows}

    def code(self, frame: pd.DataFrame, matrices: Matrices) -> Coded:
        return Coded(matrices.fixed)

    @cached_property
    def names(self) -> list[str]:
        return [self.prefix + name for name in self.design.names]

    @cached_property
    def whitening(self) -> Array:
        """From the coefficients of orthonormal columns to the plain ones."""
        return np.linalg.inv(np.linalg.qr(self.compressed[:, :-1], mode="r"))

    def flat_line(self, level: float) -> Array:
        """The coefficients of orthonormal columns that come nearest to `level` in every row."""
        return level * (self.compressed[0, :-1] @ self.whitening)

    # Priors

    @cached_property
    def _forms(self) -> list[dict[str, Array]]:
        """For each column, what its prior can be on: names, with their rows of plain coefficients.

        The plain coefficient comes first, and what the default is on comes last.
        """
        forms, identity = [], np.eye(len(self.names))
        for k, name in enumerate(self.names):
            centred = f"{name} (centred)" if self.centred.is_centred(k) else name
            forms.append({centred: self.centred.centring[k]})
        for level in self.empty:
            forms[level.column][f"{self.names[level.column]} (level)"] = level.mean
        for k, earlier in enumerate(self.anchor["forms"] if self.anchor else ()):
            forms[k] |= {name: np.array(row) for name, row in earlier.items()}
        return [{name: identity[k]} | forms[k] for k, name in enumerate(self.names)]

    @cached_property
    def keys(self) -> list[str]:
        """The slots' names: the centred coefficients."""
        return [list(forms)[int(self.centred.is_centred(k))] for k, forms in enumerate(self._forms)]

    def slots(self, rough: RoughFit) -> list[PriorSlot]:
        if not self.names:
            return []
        on = [list(forms)[-1] for forms in self._forms]
        meaning = np.array([forms[name] for forms, name in zip(self._forms, on, strict=True)])
        steps = [self._step(k) for k in range(len(self.names))]
        found = default_priors(rough, self.design, self.centred, self.empty, meaning, steps)
        return [
            PriorSlot(
                key,
                REAL,
                Default(chosen, prior("flat"), note),
                instead=tuple(name for name in forms if name != key),
                default_name=default_name,
                sets=self._sets(column),
                plain=self.prefix + column.name,
            )
            for column, key, forms, default_name, (chosen, note) in zip(
                self.design.columns, self.keys, self._forms, on, found, strict=True
            )
        ]

    def _sets(self, column: DesignColumn) -> tuple[str, ...]:
        """Its term and "slopes", which is neither the intercept nor the levels in its place."""
        predictors = [self.design.predictors[number] for number, _ in column.parts]
        names = [":".join(one.label for one in predictors)] if predictors else []
        is_slope = column.within or not all(one.levels for one in predictors)
        if is_slope and all(one.label != "slopes" for one in self.design.predictors):
            names.append("slopes")
        return tuple(self.prefix + name for name in names)

    def _step(self, k: int) -> float:
        """A column's sd; but on the log and logit scales, the gap of a column with two values.

        A rare level has a tiny sd, and a prior scaled by that would be far wider than the others.
        """
        column = self.design.columns[k]
        categories = all(self.design.predictors[number].levels for number, _ in column.parts)
        if not self.link.is_linear and (categories or len(column.within) <= 1):
            values = self.coded.columns[:, k][self.cells.weight > 0]
            low, high = values.min(), values.max()
            if low < high and ((values == low) | (values == high)).all():
                return float(high - low)
        return float(self.centred.scales[k])

    @cached_property
    def stated(self) -> list[Parameter]:
        """One for each column, in the form that its prior is on."""
        chosen = [self.priors[key] for key in self.keys]
        for parameter, plain in zip(chosen, self.names, strict=True):
            if parameter.prior.kind == "beta" and not self.link.is_linear:
                raise PriorError(
                    f"{parameter.name} is on the {self.link.name} scale, so {parameter.prior} does "
                    f"not suit it: a beta prior is for a probability. Try normal(0, 1.5)."
                )
            if parameter.name != plain and (parameter.bounds != REAL or parameter.prior.fixed):
                raise PriorError(
                    f"{parameter.name} cannot be bounded or fixed. Put that prior on {plain}."
                )
        return chosen

    @cached_property
    def is_free(self) -> Array:
        return np.array([not one.prior.fixed for one in self.stated], bool)

    @cached_property
    def free(self) -> list[Parameter]:
        return [one for one in self.stated if not one.prior.fixed]

    @property
    def roles(self) -> Mapping[str, Parameter | list[Parameter]]:
        return {"coefficients": self.free} if self.free else {}

    @property
    def parameters(self) -> list[Parameter]:
        return self.stated

    @cached_property
    def _mixing(self) -> Array:
        """From the plain coefficients to those that the priors speak of."""
        rows = [forms[one.name] for forms, one in zip(self._forms, self.stated, strict=True)]
        return np.reshape(rows, (len(rows), len(rows)))

    @cached_property
    def unmixing(self) -> Array:
        """Rounding is cleared from the entries that are 0, and a plain coefficient stays itself."""
        inverse = np.linalg.inv(self._mixing)
        if not np.tril(self._mixing, -1).any():
            return np.triu(inverse)
        plain = [one.name == name for one, name in zip(self.stated, self.names, strict=True)]
        inverse[plain] = np.eye(len(plain))[plain]
        sizes = np.abs(inverse) / self.centred.scales
        return np.where(sizes > 1e-14 * sizes.max(axis=1, keepdims=True), inverse, 0.0)

    @cached_property
    def _fixed_values(self) -> Array:
        return np.array([one.prior.arguments[0] for one in self.stated if one.prior.fixed], float)

    def guesses(self, rough: RoughFit) -> list[Guess]:
        """The pilot's Normal approximation, given the coefficients that priors fix."""
        if not self.free:
            return []
        estimates, root = rough.finite
        centre = self._mixing @ (estimates if rough.start is None else rough.start)
        axes = self._mixing @ root
        if not self.is_free.all():
            held, count = ~self.is_free, len(self._fixed_values)
            turn, factor = np.linalg.qr(axes[held].T, mode="complete")
            move = np.linalg.solve(factor[:count].T, self._fixed_values - centre[held])
            centre, axes = centre + axes @ turn[:, :count] @ move, axes @ turn[:, count:]
        return [Guess([one.name for one in self.free], centre[self.is_free], axes[self.is_free])]

    # Whether the posterior is proper

    @cached_property
    def is_flat(self) -> Array:
        """For each free coefficient, whether its prior is improper."""
        return np.array([one.prior.far_out >= -1 for one in self.free], bool)

    def separated(self, chosen: Array, weight: Array) -> list[str]:
        """Those of the chosen free coefficients that can run to infinity."""
        if self.link.is_linear or not chosen.any():
            return []
        columns = (self.coded.columns @ self.basis[:, chosen])[weight > 0]
        names = np.array(self.names)[self.is_free][chosen]
        return [str(name) for name in names[separating(columns, self.ends[weight > 0])]]

    def exponents(self, limits: Limits) -> dict[str, Exponents]:
        if names := self.separated(self.is_flat, limits.weight):
            raise PriorError(
                f"The data are separated along {', '.join(names)}: some rows have no events, or no "
                f"failures, and the fit improves without end, so with flat priors the posterior is "
                f"improper. Keep the default priors, or give these coefficients proper ones."
            )
        # Along a separating direction the likelihood is level, and only the prior's tail is left.
        heavy, loose = np.array([one.prior.far_out > -inf for one in self.free], bool), []
        if (heavy & ~self.is_flat).any():
            loose = self.separated(heavy, limits.weight)
        return {
            key: (0, 0) if name in loose else limits.of_coefficient
            for key, name in zip(self.keys, self.names, strict=True)
        }

    # Coefficients

    @staticmethod
    def coefficients(
        parameters: Mapping[str, Any], standard: Sequence[Any], constants: Mapping[str, Any]
    ) -> list[Any]:
        return list(parameters.values())

    @property
    def basis(self) -> Array:
        return self.unmixing[:, self.is_free]

    @property
    def held(self) -> Array | None:
        return None if self.is_free.all() else self.unmixing[:, ~self.is_free] @ self._fixed_values

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        stated = [values[parameter.name] for parameter in self.stated]
        rows = zip(self.names, self.unmixing, strict=True)
        return {name: combine(row, stated) for name, row in rows if name not in values}

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        pairs = zip(self.stated, self.names, strict=True)
        return {one.name: name for one, name in pairs if one.name != name}

    def to_stated(self, reported: Values) -> Values:
        plain = [
            one.prior.arguments[0] if one.prior.fixed else reported[name]
            for name, one in zip(self.names, self.stated, strict=True)
        ]
        rows = zip(self.stated, self._mixing, strict=True)
        return {one.name: combine(row, plain) for one, row in rows if one.name in self.stand_ins}

    def variables(self, exponents: Mapping[str, Exponents]) -> list[Variable]:
        orders = np.array(
            [np.min(posterior_moments(self.priors[key], *exponents[key])) for key in self.keys]
        )
        return [
            Variable(name, Role.COEFFICIENT, one.bounds, orders[row != 0].min())
            for name, one, row in zip(self.names, self.stated, self.unmixing, strict=True)
        ]
