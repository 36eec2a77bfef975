"""The likelihood's derivatives in each argument's predictor, for each unit's cells.

They are finite differences, so they serve every family. A point is all the free parameters on
their unconstrained scales, each with its copies for the groups of `by`.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from plainbayes.data.units import Units
from plainbayes.errors import LimitError
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.bounds import REAL
from plainbayes.maths.laplace import Frame
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.parts.regression import Linear
from plainbayes.modelling.structure import Structure

STEP = 0.02  # in posterior standard deviations
MOST_NUMBERS = 200_000_000
MOST_PARAMETERS = 2000


@dataclass(frozen=True)
class Predictor:
    """An argument on its link's scale: `columns` times coefficients, plus any offset."""

    argument: Argument
    columns: Array
    linear: Linear | None

    def coefficients(self, values: Values) -> Array:
        if self.linear is None:
            return self.argument.range.unconstrain(values[self.argument.name])
        return np.hstack([values[name] for name in self.linear.terms[0].names])

    def at(self, values: Values) -> Array:
        offset = self.linear.offset if self.linear else 0.0
        return self.columns @ self.coefficients(values)[0] + offset

    def value(self, eta: Array) -> Array:
        if self.linear is None:
            return self.argument.range.constrain(eta)
        return self.linear.link.value(self.linear.link.within(eta, self.argument.range))


@dataclass(frozen=True)
class Derivatives:
    """In a frame's coordinates. Lists have an entry for each predictor.

    `slopes` are those of its coefficients. `scores` and `curvatures` are each cell's, in the
    predictor itself. `information` is minus the Hessian of the whole log likelihood.
    """

    slopes: list[Array]
    scores: list[Array]
    curvatures: list[Array]
    gradient: Array
    information: Array


@dataclass(frozen=True)
class Likelihood:
    structure: Structure
    units: Units

    @cached_property
    def _rows(self) -> tuple[Array, dict[str, Linear]]:
        rows = self.structure.rows(self.units.cells.keys)
        return rows.groups, dict(rows.linear)

    @cached_property
    def predictors(self) -> list[Predictor]:
        """Those of the arguments that can vary."""
        structure, (groups, linear) = self.structure, self._rows
        size = len(structure.free) * structure.copies
        if size > MOST_PARAMETERS or size * len(groups) > MOST_NUMBERS:
            raise LimitError(
                f"{size:,} parameters are too many to allow for the design of {len(groups):,} "
                f"distinct rows. Use fewer groups or predictors, or a sample of the units."
            )
        each = np.eye(structure.copies)[groups]
        found = []
        for one in structure.family.arguments:
            if one.name in linear and linear[one.name].terms[0].names:
                found.append(Predictor(one, linear[one.name].coded[0].columns, linear[one.name]))
            elif one.name not in linear and not structure.constants[one.name].parameter.prior.fixed:
                found.append(Predictor(one, each, None))
        return found

    def has_no_units(self, predictor: Predictor) -> bool:
        """Whether it is on a log or logit scale, where information is counted in events."""
        family, argument = self.structure.family, predictor.argument
        if family.scale and argument == family.first:
            return False
        return not (predictor.linear and predictor.linear.link.is_linear and argument.range != REAL)

    def values(self, points: Array) -> Values:
        """From (n, size) to every parameter, each shaped (n, copies)."""
        free = self.structure.free
        parts = zip(free, np.split(points, len(free), axis=1), strict=True)
        return self.structure.complete({one.name: one.bounds.constrain(x) for one, x in parts})

    def points(self, values: Values) -> Array:
        stated = self.structure.with_stand_ins(values)
        found = np.hstack([one.bounds.unconstrain(stated[one.name]) for one in self.structure.free])
        return np.nan_to_num(found, posinf=37.0, neginf=-745.0)  # a draw that rounds to a bound

    def log_prior(self, points: Array) -> Array:
        free = self.structure.free
        parts = zip(free, np.split(points, len(free), axis=1), strict=True)
        stretch = sum(one.bounds.log_jacobian(x) for one, x in parts)
        return np.sum(self.structure.log_prior(self.values(points)) + stretch, axis=1)

    def log_posterior(self, point: Array) -> float:
        likelihood = self.structure.log_likelihood(self.values(point[None])).sum()
        return float(likelihood + self.log_prior(point[None])[0])

    def of_prior(self, frame: Frame) -> tuple[Array, Array]:
        """The gradient and the information, with the parameters taken as independent."""
        steps = STEP * np.linalg.norm(frame.axes, axis=1)
        up, down = (self.log_prior(frame.centre + sign * np.diag(steps)) for sign in (1, -1))
        bend = (2 * self.log_prior(frame.centre[None]) - up - down) / steps**2
        information = frame.axes.T * np.maximum(bend, 0) @ frame.axes
        return (up - down) / (2 * steps) @ frame.axes, information

    def derivatives(self, frame: Frame) -> Derivatives:
        predictors, times = self.predictors, self.units.times
        centre = self.values(frame.centre[None])
        up, down = (self.values(frame.centre + sign * STEP * frame.axes.T) for sign in (1, -1))
        slopes = [(x.coefficients(up) - x.coefficients(down)).T / (2 * STEP) for x in predictors]
        etas, steps = [one.at(centre) for one in predictors], []
        for one, slope in zip(predictors, slopes, strict=True):
            sd = np.linalg.norm(one.columns @ np.linalg.qr(slope.T, mode="r").T, axis=1)
            steps.append(STEP * np.where(sd > 0, sd, sd.max() or 1.0))
        groups, linear = self._rows
        held = {
            name: linear[name].value(centre)[0] if name in linear else centre[name][0, groups]
            for name in self.structure.family.names
        }

        def height(sign: int, *moved: int) -> Array:
            named = {
                one.argument.name: one.value(etas[k] + sign * (k in moved) * steps[k])
                for k, one in enumerate(predictors)
            }
            family = self.structure.family
            return family.log_likelihood(self.units.cells, *family.in_order(held | named))

        def summed(j: int, k: int, of_cells: Array) -> Array:
            inner = predictors[j].columns.T * (times * of_cells) @ predictors[k].columns
            return slopes[j].T @ inner @ slopes[k]

        middle, scores, bends = height(0), [], []
        for k, step in enumerate(steps):
            above, below = height(1, k), height(-1, k)
            scores.append((above - below) / (2 * step))
            bends.append(2 * middle - above - below)
        curvatures = [bend / step**2 for bend, step in zip(bends, steps, strict=True)]
        information = sum(summed(k, k, curvature) for k, curvature in enumerate(curvatures))
        for j, k in combinations(range(len(steps)), 2):
            both = 2 * middle - height(1, j, k) - height(-1, j, k) - bends[j] - bends[k]
            cross = summed(j, k, both / (2 * steps[j] * steps[k]))
            information = information + cross + cross.T
        each = zip(predictors, scores, slopes, strict=True)
        gradient = sum((times * score) @ one.columns @ slope for one, score, slope in each)
        return Derivatives(slopes, scores, curvatures, gradient, np.asarray(information))
