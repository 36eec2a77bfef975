"""The pilot of any family: Newton's method on all its arguments at once, by finite differences.

Where the likelihood has no peak, the search is made again under a weak prior, and the pilot says
which arguments that prior holds.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from math import inf
from typing import NamedTuple

import numpy as np

from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.pilot import NO_LIMIT, Pilot
from plainbayes.modelling.priors.prior import Prior
from plainbayes.modelling.response import Response
from plainbayes.modelling.scoring import STEP
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.terms.base import RoughFit

FAR = 25.0  # how far an argument may move from its start
RUNAWAY = 10.0  # a standard error past which the data set no limit
WEAK = 2.5  # the sd of the prior that then holds the fit
UNLIMITED = "The data set no limit to {}. It rests on the default prior."


@dataclass(frozen=True, eq=False)
class _Block:
    """An argument's predictor is `offset` + `columns` @ its coefficients, on an unbounded scale.

    The columns are about orthonormal, in `unit`s. `whitening` takes them to the plain coefficients.
    """

    argument: Argument
    regression: Regression | None
    columns: Array
    whitening: Array
    offset: Array | float
    middle: float
    unit: float
    start: Array

    def value(self, predictor: Array) -> Array:
        if self.regression is None:
            return self.argument.range.constrain(predictor)
        link = self.regression.link
        return link.value(link.within(predictor, self.argument.range))


class _Peak(NamedTuple):
    """Each array has the groups first. `root @ root.T` is the covariance of the coefficients."""

    coefficients: Array
    root: Array
    scores: list[Array]
    weights: list[Array]


@dataclass(frozen=True)
class PilotSearch:
    """`strata` are fitted apart, which they can be only without regressions."""

    response: Response
    strata: Strata
    regressions: Mapping[str, Regression]
    given: Mapping[str, Prior]

    @property
    def family(self) -> Family:
        return self.response.family

    @np.errstate(all="ignore")
    def run(self) -> tuple[Pilot, dict[str, RoughFit]]:
        start = np.tile(np.concatenate([one.start for one in self._blocks]), (len(self.strata), 1))
        if not self.family.needs_pilot:
            root = (
                np.eye(start.shape[1])
                / np.sqrt(self.strata.total(self.response.cells.count))[:, None, None]
            )
            return self._pilot(_Peak(start, root, [], []), np.zeros(start.shape, bool)), {}
        free = held = self._climb(start, self._precision(np.zeros(start.shape)))
        far = np.abs(free.coefficients - start) > 0.8 * FAR
        runaway = far | ~(np.linalg.norm(free.root, axis=2) < RUNAWAY)
        if runaway.any():
            weak = runaway * np.where(self._is_spread, 1e4, WEAK**-2)
            held = self._climb(start, self._precision(weak))
        pilot = self._pilot(held, runaway)
        blocks = (k for k, block in enumerate(self._blocks) if block.regression)
        return pilot, {self.family.names[k]: self._rough(k, free, held, pilot) for k in blocks}

    # The blocks

    @cached_property
    def _blocks(self) -> list[_Block]:
        starts = self.family.starting_values(self.response.cells)
        return list(map(self._block, self.family.arguments, starts))

    def _block(self, argument: Argument, value: float) -> _Block:
        regression, cells = self.regressions.get(argument.name), self.response.cells
        if (given := self.given.get(argument.name)) and given.fixed:
            value = given.arguments[0]
        link = regression.link if regression else next(iter(argument.links), None)
        is_linear = link and link.is_linear and (regression or not any(argument.range.finite))
        unit = (self.response.spread or 1.0) if is_linear else 1.0
        middle = (regression.link.apply if regression else argument.range.unconstrain)(
            np.array(value)
        )
        middle = float(middle) if np.isfinite(middle) else 0.0
        if regression is None:
            one = np.full((1, 1), unit)
            return _Block(argument, None, one, one, 0.0, middle, unit, np.array([middle / unit]))
        compressed = regression.fixed.compressed[:, :-1]
        whitening = np.linalg.inv(np.linalg.qr(compressed, mode="r")) * unit
        level = middle - np.average(regression.offset, weights=cells.weight)
        start = level * (compressed[0] @ whitening) / unit**2
        columns = regression.fixed.coded.columns @ whitening
        return _Block(
            argument, regression, columns, whitening, regression.offset, middle, unit, start
        )

    @cached_property
    def _places(self) -> list[slice]:
        edges = np.cumsum([0, *(len(block.start) for block in self._blocks)]).tolist()
        return list(map(slice, edges, edges[1:]))

    @cached_property
    def _is_spread(self) -> Array:
        """Equal measurements raise the likelihood without end, so their spread is held firmly."""
        spreads = [
            k > 0
            and not (
                block.regression or self.family.support.whole or block.argument.range.finite[1]
            )
            for k, block in enumerate(self._blocks)
        ]
        return np.repeat(spreads, [len(block.start) for block in self._blocks])

    def _precision(self, weak: Array) -> Array:
        """Of a prior about the start. It also holds what is fixed, and levels with no events."""
        precision = (weak + 1e-9)[:, :, None] * np.eye(weak.shape[1])
        for block, place in zip(self._blocks, self._places, strict=True):
            given = self.given.get(block.argument.name)
            sd = 1e-6 if given and given.fixed else block.argument.held
            precision[:, place, place] += np.eye(len(block.start)) / sd**2
            for level in block.regression.fixed.empty if block.regression else ():
                row = level.mean @ block.whitening / (WEAK * block.unit)
                precision[:, place, place] += np.outer(row, row)
        return precision

    # The search

    def _predictors(self, coefficients: Array) -> list[Array]:
        found = []
        for block, place in zip(self._blocks, self._places, strict=True):
            own = coefficients[:, place]
            eta = (
                block.columns @ own[0]
                if block.regression
                else self.strata.spread(own[:, 0] * block.unit)
            )
            found.append(eta + block.offset)
        return found

    def _terms(self, predictors: list[Array]) -> Array:
        values = map(_Block.value, self._blocks, predictors)
        return self.family.log_likelihood(self.response.cells, *values)

    def _total(self, left: _Block, weight: Array, right: _Block | None = None) -> Array:
        """Σ weight × a column of one block × one of another, shaped (groups, k, l)."""
        other = np.ones((1, 1)) if right is None else right.columns
        if not (left.regression or (right and right.regression)):
            return self.strata.total(weight)[:, None, None] * left.columns * other
        return (
            (left.columns * weight[:, None]).T
            @ np.broadcast_to(other, (len(weight), other.shape[1]))
        )[None]

    def _slopes(self, predictors: list[Array]) -> tuple[Array, Array, list[Array], list[Array]]:
        """The gradient and minus the Hessian; then each block's scores and weights, by cell."""
        steps = [STEP * block.unit for block in self._blocks]

        def at(sign: int, *moved: int) -> Array:
            return self._terms(
                [x + sign * steps[k] if k in moved else x for k, x in enumerate(predictors)]
            )

        def usable(values: Array) -> Array:
            return np.where(np.isfinite(values), values, 0)

        every, size = range(len(steps)), self._places[-1].stop
        here, up, down = at(0), [at(1, k) for k in every], [at(-1, k) for k in every]
        scores = [usable((up[k] - down[k]) / (2 * steps[k])) for k in every]
        weights = [usable((2 * here - up[k] - down[k]) / steps[k] ** 2) for k in every]
        information = np.empty((len(self.strata), size, size))
        for j, k in [*combinations(every, 2), *zip(every, every, strict=True)]:
            weight = weights[k]
            if j != k:  # differences to one side err by a share of STEP, which a pilot can bear
                weight = usable((up[j] + up[k] - here - at(1, j, k)) / (steps[j] * steps[k]))
            part = self._total(self._blocks[j], weight, self._blocks[k])
            information[:, self._places[j], self._places[k]] = part
            information[:, self._places[k], self._places[j]] = part.mT
        gradient = np.hstack([*map(self._total, self._blocks, scores)])[..., 0]
        return gradient, information, scores, weights

    def _climb(self, start: Array, precision: Array) -> _Peak:
        def height(coefficients: Array) -> Array:
            away = coefficients - start
            found = self.strata.total(self._terms(self._predictors(coefficients)))
            return found - np.einsum("gj,gjk,gk->g", away, precision, away) / 2

        coefficients, best = start, height(start)
        moving = np.ones(len(start), bool)
        for _ in range(60):
            gradient, information, scores, weights = self._slopes(self._predictors(coefficients))
            gradient -= np.einsum("gjk,gk->gj", precision, coefficients - start)
            strengths, directions = np.linalg.eigh(information + precision)
            root = directions / np.sqrt(np.maximum(np.abs(strengths), 1e-9))[:, None]
            standard = np.einsum("gj,gjk->gk", gradient, root)
            moving &= (standard**2).sum(axis=1) > 1e-4
            if not moving.any():
                break
            step = np.einsum("gjk,gk->gj", root, standard) * moving[:, None]
            step *= np.minimum(1, 3 / np.abs(step).max(axis=1, keepdims=True))
            for _ in range(12):
                trial = np.clip(coefficients + step, start - FAR, start + FAR)
                if not (worse := ~((reached := height(trial)) >= best) & moving).any():
                    break
                step[worse] /= 3
            moving &= reached > best + 1e-7
            coefficients = np.where(moving[:, None], trial, coefficients)
            best = np.where(moving, reached, best)
        return _Peak(coefficients, root, scores, weights)

    # What it found

    def _pilot(self, peak: _Peak, runaway: Array) -> Pilot:
        family, strata, cells = self.family, self.strata, self.response.cells
        predictors, values, loose = self._predictors(peak.coefficients), {}, {}
        for name, block, place, eta in zip(
            family.names, self._blocks, self._places, predictors, strict=True
        ):
            typical = (
                np.array([np.mean(eta)])
                if block.regression
                else peak.coefficients[:, place.start] * block.unit
            )
            values[name], loose[name] = (
                np.asarray(block.value(typical)),
                runaway[:, place].any(axis=1),
            )
        first, telling = self._blocks[0], strata.total(cells.count * (self.response.ends == 0))
        error = np.linalg.norm(peak.root[:, 0], axis=1) * first.unit
        if not first.regression:
            error = error * np.exp(
                first.argument.range.log_jacobian(peak.coefficients[:, 0] * first.unit)
            )
        scale = family.scale
        unmeasured = scale and not self.response.spread
        return Pilot(
            self.response.outcome,
            values | self._without_limit(predictors, values),
            values,
            {
                name: np.asarray(x)
                for name, x in zip(
                    family.names, map(_Block.value, self._blocks, predictors), strict=True
                )
            },
            error,
            values[scale.name] if scale else np.zeros(len(strata)),
            np.maximum(telling - len(first.start), 2),
            (runaway & self._is_spread).any(axis=1),
            loose=bool(first.regression and first.regression.latent_terms),
            given=self.given,
            labels=strata.labels,
            constant=self.response.mean if unmeasured else None,
            runaway=loose,
        )

    def _without_limit(self, predictors: list[Array], values: Values) -> Values:
        """inf for a shape of counts that vary no more than those of the simpler family."""
        found = {}
        for k, block in enumerate(self._blocks):
            if k and self.family.support.whole and block.argument.range.finite == (True, False):
                far = [x + 18 if j == k else x for j, x in enumerate(predictors)]
                fall = self.strata.total(self._terms(predictors) - self._terms(far))
                if block.argument.links:
                    found[block.argument.name] = np.where(
                        fall < NO_LIMIT, inf, values[block.argument.name]
                    )
        return found

    def _rough(self, k: int, free: _Peak, held: _Peak, pilot: Pilot) -> RoughFit:
        block, place = self._blocks[k], self._places[k]
        assert block.regression is not None

        def plain(peak: _Peak) -> tuple[Array, Array]:
            square = np.linalg.qr(peak.root[0, place].T, mode="r").T
            return block.whitening @ peak.coefficients[0, place], block.whitening @ square

        runaway, weights = bool(pilot.runaway[block.argument.name].any()), np.abs(held.weights[k])
        unit = max(block.unit, float(pilot.unit[0])) if block.regression.link.is_linear else 1.0
        cells = self.response.cells
        level = np.average(
            self._predictors(held.coefficients)[k] - block.offset, weights=cells.weight
        )
        level = (
            block.middle - np.average(block.regression.offset, weights=cells.weight)
            if runaway
            else level
        )
        return RoughFit(
            float(level),
            unit,
            *plain(free if runaway else held),
            weights,
            partial(_spread_of_groups, held.scores[k], weights, unit),
            freedom=float(pilot.freedom[0]) if not self.family.support.whole else inf,
            firth=plain(held) if runaway else None,
            names=block.regression.fixed.names,
            runaway=UNLIMITED,
        )


def _spread_of_groups(scores: Array, weights: Array, unit: float, index: Array) -> float:
    """The sd of the groups' first Newton steps, each under the weak prior."""
    steps = np.bincount(index, scores) / (np.bincount(index, weights) + (WEAK * unit) ** -2)
    return float(steps.std(ddof=1)) if len(steps) > 1 else 0.0
