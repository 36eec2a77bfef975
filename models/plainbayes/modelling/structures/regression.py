"""A model with predictors: link(location) = X β + offset + the effects of each row's groups."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.data.design import Design
from plainbayes.data.observations import Observations
from plainbayes.data.validation import RowNamer
from plainbayes.errors import DataError, FormulaError, PriorError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, REAL
from plainbayes.modelling.families.base import Values, whole_total
from plainbayes.modelling.priors.parameter import CORRELATION, Offer, Parameter
from plainbayes.modelling.structures.base import Block, Estimates, Index, Request, Rows, Structure
from plainbayes.modelling.structures.basis import centre, compress
from plainbayes.modelling.structures.defaults import Defaults
from plainbayes.modelling.structures.effects import CENTRED, LEVEL, Effects, combine, reported
from plainbayes.modelling.structures.empty import EmptyLevel, empty_levels
from plainbayes.modelling.structures.linear import Linear, as_cells
from plainbayes.modelling.structures.propriety import regression_tails


class Regression(Structure):
    layout = "regression"

    def __init__(self, request: Request, observations: Observations, design: Design) -> None:
        super().__init__(request, observations)
        self.design = design
        cells = self.cells
        if not cells.weight.any():
            raise DataError(f"{request.size} is 0 in every row, so the data say nothing.")
        for name in {*design.names} & {
            *self.family.others,
            *["variance"] * ("sigma" in self.family.others),
        }:
            raise FormulaError(f"{name} is also a parameter of this family. Rename the column.")
        self.matrices = design.matrices(cells.keys, observations.name_cell)
        # The outcome is compressed too: for measurements that is the whole likelihood.
        measured = 0.0 if self.family.counts else cells.mean
        self.compressed = compress(
            [*self.matrices.fixed.T, measured - self.matrices.offset], cells.weight
        )
        self.basis = centre(self.compressed[:, :-1], design.within, design.names)
        given = request.priors if isinstance(request.priors, Mapping) else {}
        terms = sorted(
            zip(design.groups, self.matrices.groups, strict=True), key=lambda pair: pair[1].size
        )
        self.effects = [Effects.of(term, matrix, cells.weight, given) for term, matrix in terms]

    # Priors

    @cached_property
    def level(self) -> tuple[float, float]:
        """The typical linear predictor, net of offsets, and the size of a large change in it."""
        typical, spread = self.family.typical(self.overview)
        offset = self.compressed[0, -1] - (0.0 if self.family.counts else typical)
        return float(self.link.apply(typical) + offset), spread / float(self.link.slope(typical))

    @cached_property
    def coefficient_keys(self) -> list[str]:
        return [
            name + CENTRED * self.basis.is_centred(k) for k, name in enumerate(self.design.names)
        ]

    @cached_property
    def empty(self) -> list[EmptyLevel]:
        if self.link.name == "identity":
            return []
        cells, allowed = self.cells, self.family.range
        ends = (cells.mean >= allowed.upper).astype(int) - (cells.mean <= allowed.lower)
        fixed, compressed = self.matrices.fixed, self.compressed[:, :-1]
        return empty_levels(self.design, fixed, compressed, cells.weight, ends)

    def level_name(self, column: int) -> str:
        return self.design.names[column] + LEVEL

    @cached_property
    def offers(self) -> list[Offer]:
        return Defaults(self).offers()

    @cached_property
    def coefficients(self) -> list[Parameter]:
        """One for each column: the centred coefficient, unless the user named the plain one."""
        chosen = [self.stated[key] for key in self.coefficient_keys]
        for parameter in chosen:
            name, plain = parameter.name, reported(parameter.name)
            if parameter.prior.kind == "beta" and self.link.name != "identity":
                raise PriorError(
                    f"{name} is on the {self.link.name} scale, so {parameter.prior} does not suit "
                    f"it: a beta prior is for a probability. Try normal(0, 1.5)."
                )
            if name != plain and (parameter.bounds != REAL or parameter.prior.fixed):
                raise PriorError(f"{name} cannot be bounded or fixed. Put that prior on {plain}.")
        return chosen

    @cached_property
    def parameters(self) -> list[Parameter]:
        plain = [parameter for parameter in self.priors.values() if parameter.range != CORRELATION]
        correlated = [term for term in self.effects if len(term.names) > 1]
        return plain + [
            one for term in correlated for one in term.partials(self.stated[term.correlation_prior])
        ]

    @cached_property
    def mixing(self) -> Array:
        """From the plain coefficients to those that the priors speak of."""
        centred = np.array([one.name.endswith(CENTRED) for one in self.coefficients], bool)
        mixing = np.where(centred[:, None], self.basis.centring, np.eye(len(centred)))
        if any(one.name.endswith(LEVEL) for one in self.coefficients):
            for level in self.empty:
                if self.coefficients[level.column].name.endswith(LEVEL):
                    mixing[level.column] = level.mean
        return mixing

    @cached_property
    def unmixing(self) -> Array:
        """Rounding is cleared from the entries that are 0, and a plain coefficient stays itself."""
        inverse, scales = np.linalg.inv(self.mixing), self.basis.scales
        if not np.tril(self.mixing, -1).any():
            return np.triu(inverse)
        plain = [one.name == reported(one.name) for one in self.coefficients]
        inverse[plain] = np.eye(len(plain))[plain]
        sizes = np.abs(inverse) / scales
        return np.where(sizes > 1e-14 * sizes.max(axis=1, keepdims=True), inverse, 0.0)

    def derive(self, values: dict[str, Any]) -> dict[str, Any]:
        values = super().derive(values)
        stated = [values[parameter.name] for parameter in self.coefficients]
        for name, row in zip(self.design.names, self.unmixing, strict=True):
            if name not in values:
                values[name] = combine(row, stated)
        for term in self.effects:
            values |= term.derive(values)
        return values

    def centre_coefficients(self, plain: Values) -> Values:
        """The inverse of `derive`, for the free coefficients."""
        columns = [
            one.prior.arguments[0] if one.prior.fixed else plain[name]
            for name, one in zip(self.design.names, self.coefficients, strict=True)
        ]
        pairs = zip(self.coefficients, self.mixing, strict=True)
        centred = {
            one.name: combine(row, columns) for one, row in pairs if one.name != reported(one.name)
        }
        return {**plain, **centred}

    # The likelihood

    @cached_property
    def linear(self) -> Linear:
        """Measurements without group terms reduce to one row a column, whatever their count."""
        cells, columns, offset = self.cells, self.matrices.fixed, self.matrices.offset
        if cells.kind == "moments" and not self.effects:
            cells, columns = as_cells(cells, self.compressed[:, -1]), self.compressed[:, :-1]
            offset = np.zeros(len(cells))
        elif not (used := cells.weight > 0).all():
            # A cell without exposure says nothing, so it must not constrain an identity link.
            rows = np.where(used, np.arange(len(cells)), np.argmax(used))
            columns, offset = columns[rows], offset[rows]
        fixed = np.array([one.prior.fixed for one in self.coefficients], bool)
        known = np.array([one.prior.arguments[0] for one in self.coefficients if one.prior.fixed])
        offset = offset + columns @ (self.unmixing[:, fixed] @ known)
        groups = [replace(term.matrix, columns=term.columns) for term in self.effects]
        return Linear(cells, columns, self.unmixing[:, ~fixed], offset, groups)

    @cached_property
    def free_coefficients(self) -> list[Parameter]:
        return [parameter for parameter in self.coefficients if not parameter.prior.fixed]

    def log_likelihood(self, values: Values, members: Index = slice(None)) -> Array:
        linear = self.linear
        pairs = zip(self.free_coefficients, linear.columns.T, strict=True)
        location = self.link.invert(linear.offset + sum(values[one.name] * x for one, x in pairs))
        lowest = self.family.range.lower
        terms = self.family.log_likelihood(linear.cells, np.maximum(location, lowest), values)
        return np.where(location < lowest, -inf, terms).sum(-1, keepdims=True)

    def _rows(self, frame: pd.DataFrame, size: Array, name_row: RowNamer) -> Rows:
        matrices = self.design.matrices(frame, name_row)
        groups = [
            (term, matrices.groups[self.design.groups.index(term.term)]) for term in self.effects
        ]

        def locate(values: Values, index: Index) -> Array:
            eta = matrices.offset[None, index]
            if self.design.names:
                stacked = np.hstack([values[name] for name in self.design.names])
                eta = eta + stacked @ matrices.fixed[index].T
            for term, matrix in groups:
                for name, column in zip(term.names, matrix.columns[index].T, strict=True):
                    eta = eta + values[name][:, matrix.index[index]] * column
            with np.errstate(over="ignore"):
                return self.link.invert(eta)

        def with_new_groups(values: Values, rng: np.random.Generator) -> Values:
            values = dict(values)
            for term, matrix in groups:
                if (new := matrix.size - len(term.term.levels)) > 0:
                    for name, drawn in term.draw(values, new, rng).items():
                        values[name] = np.hstack([values[name], drawn])
            return values

        unseen = np.zeros(len(size), bool)
        for term, matrix in groups:
            unseen |= matrix.index >= len(term.term.levels)
        return Rows(self.family, size, np.zeros(len(size), int), locate, with_new_groups, unseen)

    def draw_groups(self, values: Values, rng: np.random.Generator, observed: bool) -> Values:
        if observed:  # the sampler has drawn them
            return values
        for term in self.effects:
            values = values | term.draw(values, len(term.term.levels), rng)
        return values

    # What is reported

    @cached_property
    def blocks(self) -> list[Block]:
        tails = regression_tails(self)
        blocks = [
            block
            for key in self.family.others
            if key in self.stated
            for block in self._blocks(key, self._moments(key, tails), self.stated[key].range)
        ]
        moments = np.array([self._moments(key, tails)[0] for key in self.coefficient_keys])
        orders = [
            min(self._moments(key, tails)[0] for key in one.sd_priors) for one in self.effects
        ]
        for term, order in zip(self.effects, orders, strict=True):
            # A coefficient is known no better than the mean of the group effects beside it.
            for k, (name, one) in enumerate(zip(self.design.names, self.coefficients, strict=True)):
                if name in term.term.names:
                    moments[k] = min(moments[k], order - one.prior.far_out)
        coefficients = [
            Block(name, one.bounds, moments[row != 0].min())
            for name, one, row in zip(
                self.design.names, self.coefficients, self.unmixing, strict=True
            )
        ]
        spreads, effects = [], []
        for term, order in zip(self.effects, orders, strict=True):
            spreads += [Block(name, POSITIVE, order) for name in term.sd_names]
            spreads += [Block(name, CORRELATION) for name in term.correlation_names.values()]
            effects += [
                Block(name, REAL, order, term.term.factor, term.term.levels) for name in term.names
            ]
        return [*coefficients, *blocks, *spreads, *effects]

    def estimates(self) -> Estimates:
        """Least squares for measurements, and no slopes for counts, with the curvature there."""
        linear, (level, unit) = self.linear, self.level
        free = np.array([not one.prior.fixed for one in self.coefficients], bool)
        rows = self.compressed[:, :-1] @ self.unmixing
        known = np.array(
            [
                0.0 if flag else one.prior.arguments[0]
                for flag, one in zip(free, self.coefficients, strict=True)
            ]
        )
        target = level * np.eye(len(rows))[0] if self.family.counts else self.compressed[:, -1]
        orthonormal, factor = np.linalg.qr(rows[:, free])
        centre = np.linalg.solve(factor, orthonormal.T @ (target - rows @ known))
        location = self.link.invert(linear.columns @ centre + linear.offset)
        others = self._usable(self.family.guess_others(linear.cells, location, whole_total))
        typical = np.full(len(self.cells), self.family.typical(self.overview)[0])
        location = typical if self.family.counts else self.cells.mean
        information = (
            self.family.information(self.cells, location, others) @ self.link.slope(typical) ** 2
        )
        axes = np.linalg.inv(factor) / np.sqrt(max(information, 1e-300))
        errors = np.linalg.norm(axes, axis=1)
        keys = [key for key, flag in zip(self.coefficient_keys, free, strict=True) if flag]
        guesses: dict[str, Any] = {**dict(zip(keys, centre, strict=True)), **others}
        spreads: dict[str, Any] = dict(zip(keys, errors, strict=True))
        for term in self.effects:
            for key, scale in zip(term.sd_priors, term.units, strict=True):
                guesses[key], spreads[key] = 0.5 * (unit or 1) * scale, 0.1 * (unit or 1) * scale
            for name in (term.partial_name(i, j) for i in range(len(term.names)) for j in range(i)):
                guesses[name], spreads[name] = 0.5, 0.1
        found = self._estimates(guesses, spreads, self.observations.count)
        shape = np.eye(len(self.free))
        shape[: len(keys), : len(keys)] = axes / errors[:, None]
        return Estimates(found.centre, found.scale, shape)
