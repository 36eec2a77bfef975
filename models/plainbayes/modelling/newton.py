"""Newton's method on the likelihood of any family, in all its arguments, by finite differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.response import Response
from plainbayes.modelling.scoring import STEP
from plainbayes.modelling.strata import Strata

FAR = 25.0  # how far a coefficient may move from its start


@dataclass(frozen=True, eq=False)
class Block:
    """An argument's predictor is `offset` + `columns` @ its coefficients, on an unbounded scale.

    The columns are about orthonormal, in `unit`s. `whitening` takes their coefficients to the plain
    ones. At the coefficients `start`, the predictor less its offset is about `level`.
    """

    argument: Argument
    regression: Regression | None
    columns: Array
    whitening: Array
    offset: Array | float
    level: float
    unit: float
    start: Array

    @classmethod
    def at(
        cls, value: float, argument: Argument, regression: Regression | None, response: Response
    ) -> "Block":
        in_units = regression.link.is_linear if regression else not any(argument.range.finite)
        unit = (response.spread or 1.0) if in_units else 1.0
        unbounded = regression.link.apply if regression else argument.range.unconstrain
        level = float(np.nan_to_num(unbounded(np.array(value)), posinf=0, neginf=0))
        if regression is None:
            one = np.full((1, 1), unit)
            return cls(argument, None, one, one, 0.0, level, unit, np.array([level / unit]))
        fixed, offset = regression.fixed, regression.offset
        whitening = fixed.whitening * unit
        level -= float(np.average(offset, weights=response.cells.weight))
        start = fixed.flat_line(level) / unit
        columns = fixed.coded.columns @ whitening
        return cls(argument, regression, columns, whitening, offset, level, unit, start)

    def value(self, predictor: Array) -> Array:
        if self.regression is None:
            return self.argument.range.constrain(predictor)
        link = self.regression.link
        return link.value(link.within(predictor, self.argument.range))


class Peak(NamedTuple):
    """`root @ root.T` is the covariance of the coefficients. Both have the groups first.

    `scores` and `weights` are each block's slopes and curvatures, cell by cell.
    """

    coefficients: Array
    root: Array
    scores: list[Array]
    weights: list[Array]


@dataclass(frozen=True)
class Newton:
    """`strata` are fitted apart, which they can be only without regressions."""

    response: Response
    strata: Strata
    blocks: Sequence[Block]

    @cached_property
    def places(self) -> list[slice]:
        """Where each block's coefficients are."""
        edges = np.cumsum([0, *(len(block.start) for block in self.blocks)]).tolist()
        return list(map(slice, edges, edges[1:]))

    @cached_property
    def start(self) -> Array:
        return np.tile(np.concatenate([one.start for one in self.blocks]), (len(self.strata), 1))

    def predictors(self, coefficients: Array) -> list[Array]:
        return [
            block.columns @ coefficients[0, place] + block.offset
            if block.regression
            else self.strata.spread(coefficients[:, place.start] * block.unit)
            for block, place in zip(self.blocks, self.places, strict=True)
        ]

    def terms(self, predictors: Sequence[Array]) -> Array:
        """Each cell's log likelihood."""
        values = map(Block.value, self.blocks, predictors)
        return self.response.family.log_likelihood(self.response.cells, *values)

    def height(self, coefficients: Array) -> Array:
        return self.strata.total(self.terms(self.predictors(coefficients)))

    def climb(self, precision: Array) -> Peak:
        """Under a Normal prior about the start, with that precision for each group."""

        def height(coefficients: Array) -> Array:
            away = coefficients - self.start
            return self.height(coefficients) - np.einsum("gj,gjk,gk->g", away, precision, away) / 2

        coefficients, best = self.start, height(self.start)
        moving = np.ones(len(coefficients), bool)
        for _ in range(60):
            gradient, information, scores, weights = self._slopes(self.predictors(coefficients))
            gradient -= np.einsum("gjk,gk->gj", precision, coefficients - self.start)
            strengths, directions = np.linalg.eigh(information + precision)
            root = directions / np.sqrt(np.maximum(np.abs(strengths), 1e-9))[:, None]
            standard = np.einsum("gj,gjk->gk", gradient, root)
            moving &= (standard**2).sum(axis=1) > 1e-6
            if not moving.any():
                break
            step = np.einsum("gjk,gk->gj", root, standard) * moving[:, None]
            step *= np.minimum(1, 3 / np.abs(step).max(axis=1, keepdims=True))
            for _ in range(12):
                trial = np.clip(coefficients + step, self.start - FAR, self.start + FAR)
                reached = height(trial)
                if not (worse := moving & ~(reached >= best)).any():
                    break
                step[worse] /= 3
            moving &= reached > best + 1e-8
            coefficients = np.where(moving[:, None], trial, coefficients)
            best = np.where(moving, reached, best)
        return Peak(coefficients, root, scores, weights)

    def _slopes(self, predictors: list[Array]) -> tuple[Array, Array, list[Array], list[Array]]:
        """The gradient, minus the Hessian, and the cells' scores and weights."""
        blocks, places = self.blocks, self.places
        steps, every = [STEP * block.unit for block in blocks], range(len(blocks))

        def at(sign: int, *moved: int) -> Array:
            return self.terms(
                [x + sign * steps[k] if k in moved else x for k, x in enumerate(predictors)]
            )

        here, up, down = at(0), [at(1, k) for k in every], [at(-1, k) for k in every]
        scores = [_finite((up[k] - down[k]) / (2 * steps[k])) for k in every]
        weights = [_finite((2 * here - up[k] - down[k]) / steps[k] ** 2) for k in every]
        information = np.empty((len(self.strata), places[-1].stop, places[-1].stop))
        for j, k in combinations_with_replacement(every, 2):
            weight = weights[k]
            if j != k:
                both = at(1, j, k) + at(-1, j, k) - (up[j] + down[j] + up[k] + down[k]) + 2 * here
                weight = _finite(-both / (2 * steps[j] * steps[k]))
            part = self._total(blocks[j].columns, weight, blocks[k].columns)
            information[:, places[j], places[k]] = part
            information[:, places[k], places[j]] = part.mT
        sums = (self._total(blocks[k].columns, scores[k], np.ones((1, 1))) for k in every)
        return np.hstack([*sums])[..., 0], information, scores, weights

    def _total(self, left: Array, weight: Array, right: Array) -> Array:
        """Σ weight × a column on the left × one on the right, shaped (groups, left, right)."""
        if len(self.strata) > 1:
            return self.strata.total(weight)[:, None, None] * left * right
        right = np.broadcast_to(right, (len(weight), right.shape[1]))
        return ((left * weight[:, None]).T @ right)[None]


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)
