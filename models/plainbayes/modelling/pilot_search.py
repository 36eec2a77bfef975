"""The pilot of a family that is not a GLM, from the peak of its likelihood.

Where there is no peak, the search is made again under a weak prior, and the pilot says which
arguments that prior holds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf

import numpy as np

from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.newton import FAR, Block, Newton, Peak
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.pilot import NO_LIMIT, Pilot, sd_between
from plainbayes.modelling.priors.prior import Prior
from plainbayes.modelling.response import Response
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.terms.base import RoughFit

RUNAWAY = 10.0  # a standard error past which the data set no limit
WEAK = 2.5  # the sd of the prior that then holds the fit
UNLIMITED = "The data set no limit to {}. It rests on the default prior."


@dataclass(frozen=True)
class PilotSearch:
    response: Response
    strata: Strata
    regressions: Mapping[str, Regression]
    given: Mapping[str, Prior]

    @np.errstate(all="ignore")
    def run(self) -> tuple[Pilot, dict[str, RoughFit]]:
        newton, start = self._newton, self._newton.start
        if not self.response.family.needs_pilot:
            rows = self.strata.total(self.response.cells.count)[:, None, None]
            peak = Peak(start, np.eye(start.shape[1]) / np.sqrt(rows), [], [])
            return self._pilot(peak, np.zeros(start.shape, bool)), {}
        free = held = newton.climb(self._precision(np.zeros(start.shape)))
        # A line through every range needs no spread, and the search stalls at their corners.
        untold = (self._known <= len(newton.blocks[0].start))[:, None] & self._is_spread
        far = np.abs(free.coefficients - start) > np.where(untold, 0.4, 0.8) * FAR
        runaway = far | ~(np.linalg.norm(free.root, axis=2) < RUNAWAY)
        if runaway.any():
            held = newton.climb(self._precision(runaway * np.where(self._is_spread, 1e4, WEAK**-2)))
        side = np.zeros(len(start))
        if runaway[:, 0].any() and not newton.blocks[0].regression:
            held, side = self._at_the_edge(held, runaway[:, 0])
        pilot = replace(self._pilot(held, runaway), side=side)
        return pilot, {
            block.argument.name: self._rough(k, free, held, pilot)
            for k, block in enumerate(newton.blocks)
            if block.regression
        }

    @cached_property
    def _newton(self) -> Newton:
        family, blocks = self.response.family, []
        starts = family.starting_values(self.response.cells)
        for argument, value in zip(family.arguments, starts, strict=True):
            start = self._fixed.get(argument.name, value)
            regression = self.regressions.get(argument.name)
            blocks.append(Block.at(start, argument, regression, self.response))
        return Newton(self.response, self.strata, blocks)

    @cached_property
    def _fixed(self) -> dict[str, float]:
        return {name: one.arguments[0] for name, one in self.given.items() if one.fixed}

    @cached_property
    def _known(self) -> Array:
        """How many of each group's outcomes are values, and not ranges."""
        cells = self.response.cells
        known = 1 if cells.limits is None else cells.limits[:, 0] == cells.limits[:, 1]
        return self.strata.total(cells.count * known)

    @cached_property
    def _is_spread(self) -> Array:
        """Equal measurements raise the likelihood without end, so their spread is held firmly."""
        flags = np.zeros(self._newton.start.shape[1], bool)
        for block, place in zip(self._newton.blocks[1:], self._newton.places[1:], strict=True):
            flags[place] = not block.regression and block.argument.range.upper == inf
        return flags & (not self.response.family.support.whole)

    def _precision(self, weak: Array) -> Array:
        """Of a prior about the start. It also holds what is fixed, and levels with no events."""
        precision = (weak + 1e-9)[:, :, None] * np.eye(weak.shape[1])
        for block, place in zip(self._newton.blocks, self._newton.places, strict=True):
            sd = 1e-4 if block.argument.name in self._fixed else block.argument.held
            precision[:, place, place] += np.eye(len(block.start)) / sd**2
            for level in block.regression.fixed.empty if block.regression else ():
                row = level.mean @ block.whitening / (WEAK * block.unit)
                precision[:, place, place] += np.outer(row, row)
        return precision

    def _at_the_edge(self, peak: Peak, groups: Array) -> tuple[Peak, Array]:
        """The first argument where its likelihood has fallen by 1, as if one event were expected.

        Its error is the distance in which it falls by that much again, at that slope. With it
        comes the pilot's `side`.
        """
        along = np.eye(peak.coefficients.shape[1])[0] * groups[:, None]

        def height(distance: Array) -> Array:
            found = self._newton.height(peak.coefficients + along * distance[:, None])
            return np.nan_to_num(found, nan=-inf)

        reach = np.full(len(groups), FAR)
        top = np.where(height(reach) > height(-reach), reach, -reach)
        wanted, bottom = height(top) - 1, -top
        found = groups & (height(bottom) < wanted)
        side = np.sign(top) * found
        for _ in range(30):
            middle = (top + bottom) / 2
            is_high = height(middle) > wanted
            top, bottom = np.where(is_high, middle, top), np.where(is_high, bottom, middle)
        root = peak.root.copy()
        fall = np.abs(height(top + 1e-3) - height(top - 1e-3))
        root[found, 0] = (along * 2e-3 / fall[:, None])[found]
        moved = peak.coefficients + along * (top * found)[:, None]
        return peak._replace(coefficients=moved, root=root), side

    def _pilot(self, peak: Peak, runaway: Array) -> Pilot:
        response, newton, strata = self.response, self._newton, self.strata
        predictors, first = newton.predictors(peak.coefficients), newton.blocks[0]
        values, of_cells, loose = {}, {}, {}
        for block, place, eta in zip(newton.blocks, newton.places, predictors, strict=True):
            name, own = block.argument.name, peak.coefficients[:, place.start] * block.unit
            typical = eta.mean(keepdims=True) if block.regression else own
            values[name], of_cells[name] = (np.asarray(block.value(x)) for x in (typical, eta))
            loose[name] = runaway[:, place].any(axis=1)
        error = np.linalg.norm(peak.root[:, 0], axis=1) * first.unit
        if not first.regression:
            free = peak.coefficients[:, 0] * first.unit
            error = error * np.exp(first.argument.range.log_jacobian(free))
        telling = strata.total(response.cells.count * (response.ends == 0))
        scale = response.family.scale
        # Only equal values pull a spread to 0 without end. Ranges leave it to a wider prior.
        flat, freedom = (runaway & self._is_spread).any(axis=1), np.maximum(self._known - 1, 0)
        return Pilot(
            outcome=response.outcome,
            values=values | self._without_limit(predictors, values),
            guesses=values,
            of_cells=of_cells,
            error=error,
            unit=values[scale.name] if scale else np.zeros(len(strata)),
            freedom=np.where(flat, freedom, np.maximum(telling - len(first.start), 2)),
            flat=flat,
            loose=bool(first.regression and first.regression.latent_terms),
            given=self.given,
            labels=strata.labels,
            constant=response.mean if scale and not response.spread else None,
            runaway=loose,
        )

    def _without_limit(self, predictors: list[Array], values: Values) -> Values:
        """inf for a shape of counts that vary no more than those of the simpler family."""
        family, terms, found = self.response.family, self._newton.terms, {}
        for k, argument in enumerate(family.arguments[1:], 1):
            if family.support.whole and not family.levels and argument.range.upper == inf:
                far = [eta + 18 if j == k else eta for j, eta in enumerate(predictors)]
                fall = self.strata.total(terms(predictors) - terms(far))
                found[argument.name] = np.where(fall < NO_LIMIT, inf, values[argument.name])
        return found

    def _rough(self, k: int, free: Peak, held: Peak, pilot: Pilot) -> RoughFit:
        block, place = self._newton.blocks[k], self._newton.places[k]
        assert block.regression is not None

        def plain(peak: Peak) -> tuple[Array, Array]:
            square = np.linalg.qr(peak.root[0, place].T, mode="r").T
            return block.whitening @ peak.coefficients[0, place], block.whitening @ square

        runaway, weights = bool(pilot.runaway[block.argument.name].any()), np.abs(held.weights[k])
        unit = max(block.unit, float(pilot.unit[0])) if block.regression.link.is_linear else 1.0
        fitted = block.columns @ held.coefficients[0, place]
        level = np.average(fitted, weights=self.response.cells.weight)
        return RoughFit(
            block.level if runaway else float(level),
            unit,
            *plain(free if runaway else held),
            weights,
            partial(_spread_of_groups, held.scores[k], weights, unit),
            freedom=inf if self.response.family.support.whole else max(float(pilot.freedom[0]), 2),
            firth=plain(held) if runaway else None,
            names=block.regression.fixed.names,
            runaway=UNLIMITED,
        )


def _spread_of_groups(scores: Array, weights: Array, unit: float, index: Array) -> float:
    """The sd of the groups' first Newton steps, each under the weak prior."""
    steps = np.bincount(index, scores) / (np.bincount(index, weights) + (WEAK * unit) ** -2)
    return sd_between(steps)
