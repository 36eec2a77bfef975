"""The parameters' log posterior, in a form that quadrature can afford at thousands of points.

With many groups the log likelihood is nearly a polynomial of low degree wherever the posterior
lies, so that a few dozen points determine it. It is used only if it matches at further points.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from math import comb
from typing import NoReturn

import numpy as np

from plainbayes.errors import NoExactAnswerError
from plainbayes.inference.integrated.conditional import PER_CALL
from plainbayes.inference.integrated.likelihood import Integrated
from plainbayes.inference.integrated.polynomials import determining, terms_at, up_to
from plainbayes.inference.posterior import lattice
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.laplace import Frame, climb
from plainbayes.maths.quadrature.refine import EFFORTS
from plainbayes.maths.special import quiet
from plainbayes.modelling.starts import starts

type LogDensity = Callable[[Values], Array]

USUAL_POINTS = {1: 400, 2: 2500, 3: 50_000}  # that quadrature takes, by the number of parameters
FEW_DENSITIES = 1e6  # no polynomial is tried in the place of so little work
FEWEST_GROUPS = 20
SEARCHED_GROUPS = 300  # of the distinct ones, in the first search for the peak
DEGREES = {1: (4, 8, 14), 2: (4, 8, 14), 3: (4, 7, 10)}
RADIUS = 7.5  # in sds, of the ball in which the polynomial is fitted
WIDENING = 1.3  # of that radius, if the posterior reaches past it
NEGLIGIBLE = -14.0  # the log posterior at that radius, from the peak's
DEEPEST = 300.0  # below the peak, in log density


@dataclass(frozen=True)
class Density:
    """Work is counted in the family's densities. Past the `budget` there is no exact answer.

    A polynomial may miss it by `tolerance`, if that is more than quadrature's own. Below `floor` it
    is taken as −inf: so far out the effects' integrals are rough, and would show false peaks.
    """

    integrated: Integrated
    budget: float
    tolerance: float = 0.0
    floor: float = -np.inf
    spent: list[float] = field(default_factory=list)

    def __call__(self, values: Values) -> Array:
        heights = self.integrated.structure.log_prior(values) + self._log_likelihood(values)
        return np.where(heights < self.floor, -np.inf, heights)

    def _log_likelihood(self, values: Values) -> Array:
        points = np.broadcast_shapes(*(values[name].shape for name in self.integrated.needs))
        self._afford(np.prod(points) * self.integrated.cost)
        found, work = self.integrated.log_likelihood(values)
        self.spent.append(work)
        return found.log

    def _afford(self, work: float) -> None:
        if sum(self.spent) + work > self.budget:
            self._refuse(f"it would take too long, with {len(self.integrated):,} distinct groups")

    def _refuse(self, reason: str) -> NoReturn:
        raise NoExactAnswerError(f'Quadrature found no exact answer: {reason}. Use method="nuts".')

    @quiet
    def for_quadrature(self) -> tuple[LogDensity, list[Frame]]:
        """Itself or its polynomial, and where to seek its peaks."""
        integrated, structure = self.integrated, self.integrated.structure
        frames, d = [start.frame() for start in starts(structure)], len(structure.free)
        may_expand = len(frames) == 1 and len(integrated.kinds) >= FEWEST_GROUPS
        fewest = 2 * comb(d + DEGREES[d][0], d) if may_expand else USUAL_POINTS[d]
        self._afford(fewest * integrated.cost)
        if len(frames) > 1:
            return self, frames
        frame = self._peak(replace(self, integrated=integrated.thinned(SEARCHED_GROUPS)), frames[0])
        values = integrated.values(frame.centre[None])
        near = replace(self, integrated=integrated.about(values))
        top = near(values).item()
        cost = max(self.spent[-1] - 4 * PER_CALL, integrated.cost)
        is_dear = USUAL_POINTS[d] * cost > FEW_DENSITIES
        if is_dear and may_expand and (found := near._polynomial(frame, cost)):
            return found
        self._afford(USUAL_POINTS[d] * cost)
        return replace(near, floor=top - DEEPEST), [frame]

    def confirm(self, values: Values) -> None:
        """That the effects' own integrals have converged, at points that cover the posterior."""
        tolerance = EFFORTS[len(self.integrated.structure.free)].tolerance
        if not self.integrated.log_likelihood(values)[0].error.mean() < 10 * tolerance:
            self._refuse("the groups' effects could not be integrated out closely enough")

    def _unconstrained(self, density: LogDensity, points: Array) -> Array:
        """At the rows of an array, with the Jacobian."""
        pairs = zip(self.integrated.structure.free, points.T, strict=True)
        log_jacobian = sum(one.bounds.log_jacobian(x) for one, x in pairs)
        return density(self.integrated.values(points))[:, 0] + log_jacobian

    def _peak(self, density: LogDensity, frame: Frame) -> Frame:
        height, units = partial(self._unconstrained, density), np.eye(d := len(frame.centre))
        steps = 0.2 * np.vstack([np.zeros(d), units, -units, *map(sum, combinations(units, 2))])

        def derivatives(at: Frame) -> tuple[Array, Array]:
            heights = height(at.centre + steps @ at.axes.T)
            found = np.linalg.solve(terms_at(steps, up_to(2, d)), heights - heights[0])
            hessian = np.zeros((d, d))
            hessian[np.triu_indices(d)] = found[1 + d :]
            return found[1 : 1 + d], hessian + hessian.T

        return climb(lambda x: height(x[None])[0], derivatives, frame, 30)

    def _polynomial(self, frame: Frame, cost: float) -> tuple[LogDensity, list[Frame]] | None:
        integrated, d = self.integrated, len(frame.centre)
        if len(integrated) > SEARCHED_GROUPS:  # a parabola through all the groups finds it again
            parabola = self._fitted(_Ball.about(integrated, frame, 1.0), 2)[0]
            frame = self._peak(replace(parabola, falls_away=False), frame)
        radius = RADIUS
        for degree in DEGREES[d]:
            ball, terms = _Ball.about(integrated, frame, radius), comb(d + degree, d)
            edge = ball.unconstrained(ball.possible(_points(d)[0]))
            self._afford(cost * terms)
            polynomial, error = self._fitted(ball, degree, checks=max(4, terms // 4))
            heights = self._unconstrained(polynomial, np.vstack([frame.centre, edge]))
            if not heights[1:].max() < heights[0] + NEGLIGIBLE:
                radius *= WIDENING
            elif error < max(EFFORTS[d].tolerance, self.tolerance):
                return polynomial, [frame]
        return None

    def _fitted(self, ball: "_Ball", degree: int, checks: int = 0) -> tuple["_Polynomial", float]:
        """With its largest error at some further points, in the inner half of the ball."""
        d = len(ball.frame.centre)
        edge, inside = _points(d)
        candidates, inner = ball.possible(np.vstack([edge, inside])), ball.possible(inside * 0.47)
        terms = terms_at(candidates, up_to(degree, d))
        chosen = determining(terms)
        checked = inner[np.linspace(0, len(inner) - 1, checks).astype(int)]
        points = ball.unconstrained(np.vstack([candidates[chosen], checked]))
        heights = self._log_likelihood(self.integrated.values(points))[:, 0]
        heights -= heights.max()
        coefficients = np.linalg.solve(terms[chosen], heights[: len(chosen)])
        errors = terms_at(checked, up_to(degree, d)) @ coefficients - heights[len(chosen) :]
        return _Polynomial(ball, degree, coefficients), float(np.abs(errors).max(initial=0))


def _points(d: int) -> tuple[Array, Array]:
    """Some on the unit sphere, and some within it."""
    cube = 2 * lattice(400 * d, d) - 1
    lengths = np.linalg.norm(cube, axis=1, keepdims=True)
    return (cube / lengths)[::4], cube[lengths[:, 0] < 1]


@dataclass(frozen=True)
class _Ball:
    """Coordinates for the polynomial, in which the posterior lies within 1 of the origin.

    They are unconstrained parameters in a `frame`. But the sd, at `place`, goes as
    asinh(sd / unit): the likelihood follows its logarithm above a group's standard error, and its
    square below.
    """

    integrated: Integrated
    frame: Frame
    place: int | None
    unit: float

    @classmethod
    def about(cls, integrated: Integrated, frame: Frame, radius: float) -> "_Ball":
        centre, axes, (sd,) = frame.centre.copy(), radius * frame.axes, integrated.term.parameters
        free, unit = integrated.structure.free, integrated.standard_error
        place = next(
            (k for k, one in enumerate(free) if one.name == sd.name and sd.bounds == POSITIVE), None
        )
        if place is not None:
            ratio = np.exp(centre[place]) / unit
            centre[place], axes[place] = np.arcsinh(ratio), axes[place] * ratio / np.hypot(1, ratio)
        return cls(integrated, Frame(centre, axes), place, unit)

    def possible(self, points: Array) -> Array:
        """Those at which the sd is above 0."""
        return points[np.isfinite(self.unconstrained(points)).all(axis=1)]

    def unconstrained(self, points: Array) -> Array:
        found = self.frame.centre + points @ self.frame.axes.T
        if self.place is not None:
            found[:, self.place] = np.log(self.unit * np.sinh(found[:, self.place]))
        return found

    def coordinates(self, values: Values) -> Array:
        """Along the last axis."""
        columns = [
            np.arcsinh(values[one.name] / self.unit)
            if k == self.place
            else one.bounds.unconstrain(values[one.name])
            for k, one in enumerate(self.integrated.structure.free)
        ]
        points = np.stack(np.broadcast_arrays(*columns), axis=-1) - self.frame.centre
        return points @ np.linalg.inv(self.frame.axes).T


@dataclass(frozen=True)
class _Polynomial:
    """The log posterior with a polynomial for its likelihood, which `falls_away` past the ball."""

    ball: _Ball
    degree: int
    coefficients: Array
    falls_away: bool = True

    def __call__(self, values: Values) -> Array:
        points = self.ball.coordinates(values)
        flat, monomials = points.reshape(-1, points.shape[-1]), up_to(self.degree, points.shape[-1])
        beyond = np.maximum(np.linalg.norm(flat, axis=1) * self.falls_away, 1)
        heights = RADIUS**2 * (1 - beyond**2) / 2
        for part in chunks(len(flat), 8 * len(monomials)):
            heights[part] += (
                terms_at(flat[part] / beyond[part, None], monomials) @ self.coefficients
            )
        return heights.reshape(points.shape[:-1]) + self.ball.integrated.structure.log_prior(values)
