"""The parameters' log posterior, in a form that quadrature can afford at thousands of points.

With many groups it is nearly a polynomial of low degree about its peak, so that a few dozen points
determine it. The polynomial is used only if it matches at further points.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import comb
from typing import NoReturn

import numpy as np

from plainbayes.errors import NoExactAnswerError
from plainbayes.inference.integrated.conditional import PER_CALL
from plainbayes.inference.integrated.likelihood import Integrated
from plainbayes.inference.integrated.polynomials import determining, terms_at, up_to
from plainbayes.inference.posterior import lattice
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.laplace import Frame, climb
from plainbayes.maths.quadrature.refine import EFFORTS
from plainbayes.maths.special import quiet
from plainbayes.modelling.starts import starts

type LogDensity = Callable[[Values], Array]

USUAL_POINTS = {1: 400, 2: 2500, 3: 50_000}  # that quadrature takes, by the number of parameters
FEW_DENSITIES = 1e6  # no polynomial is tried in the place of so little work
FEWEST_GROUPS = 40
SEARCHED_GROUPS = 300  # of the distinct ones, in the first search for the peak
DEGREES = (2, 4, 7, 10)  # the first only finds the peak more closely
RADIUS = 7.5  # in sds
NEGLIGIBLE = -14.0  # the log density at that radius, from the peak's
CHECKS = 4
DEEPEST = 300.0  # below the peak, in log density


@dataclass(frozen=True)
class Density:
    """Work is counted in the family's densities. Past the `budget` there is no exact answer.

    Below `floor` it is taken as −inf: so far out the effects' integrals are rough, and their errors
    would pass for further peaks.
    """

    integrated: Integrated
    budget: float
    floor: float = -np.inf
    spent: list[float] = field(default_factory=list)

    def __call__(self, values: Values) -> Array:
        points = np.broadcast(*(values[name] for name in self.integrated.needs)).size
        self._afford(points * self.integrated.cost)
        found, work = self.integrated.log_likelihood(values)
        self.spent.append(work)
        heights = self.integrated.structure.log_prior(values) + found.log
        return np.where(heights < self.floor, -np.inf, heights)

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
        self._afford(
            integrated.cost * (_points_for(DEGREES[1], d) if may_expand else USUAL_POINTS[d])
        )
        if len(frames) > 1:
            return self, frames
        search = replace(self, integrated=integrated.thinned(SEARCHED_GROUPS))
        frame = _peak(search._unconstrained, frames[0])
        values = integrated.values(frame.centre[None])
        near = replace(self, integrated=integrated.about(values))
        top, cost = near(values).item(), max(self.spent[-1] - 4 * PER_CALL, integrated.cost)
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

    def _unconstrained(self, points: Array) -> Array:
        return self(self.integrated.values(points))[:, 0] + self._log_jacobian([*points.T])

    def _log_jacobian(self, columns: list[Array]) -> Array:
        pairs = zip(self.integrated.structure.free, columns, strict=True)
        return sum((one.bounds.log_jacobian(x) for one, x in pairs), np.zeros(()))

    def _polynomial(self, frame: Frame, cost: float) -> tuple[LogDensity, list[Frame]] | None:
        free = self.integrated.structure.free
        d, tolerance = len(free), EFFORTS[len(free)].tolerance
        cube = 2 * lattice(1000, d) - 1
        edge = cube / np.linalg.norm(cube, axis=1, keepdims=True)
        ball = np.vstack([edge[::4], cube[np.linalg.norm(cube, axis=1) < 1]])
        checked = edge[125 :: 1000 // CHECKS] * np.linspace(0.1, 0.45, CHECKS)[:, None]
        for degree in DEGREES:
            self._afford(cost * _points_for(max(degree, DEGREES[1]), d))
            axes = frame.axes * (RADIUS if degree > 2 else 1.0)
            terms = terms_at(ball, up_to(degree, d))
            chosen = determining(terms)
            points = np.vstack([ball[chosen], checked[: CHECKS * (degree > 2)]])
            heights = self._unconstrained(frame.centre + points @ axes.T)
            if not np.isfinite(heights).all():
                return None
            heights -= heights.max()
            coefficients = np.linalg.solve(terms[chosen], heights[: len(chosen)])
            polynomial = _Polynomial(Frame(frame.centre, axes), degree, coefficients)
            if degree == 2:
                frame = _peak(polynomial.everywhere, frame)
                continue
            errors = polynomial(frame.centre + checked @ axes.T) - heights[len(chosen) :]
            if not polynomial(frame.centre + edge @ axes.T).max() < polynomial.middle + NEGLIGIBLE:
                return None
            if np.abs(errors).max() < tolerance:
                break
        else:
            return None

        def density(values: Values) -> Array:
            columns = np.broadcast_arrays(*(x.bounds.unconstrain(values[x.name]) for x in free))
            heights = polynomial(np.column_stack([x.ravel() for x in columns]))
            return heights.reshape(columns[0].shape) - self._log_jacobian([*columns])

        return density, [frame]


@dataclass(frozen=True)
class _Polynomial:
    """In the coordinates of a frame. Outside its unit ball it falls away as a parabola."""

    frame: Frame
    degree: int
    coefficients: Array

    @property
    def middle(self) -> float:
        return float(self.coefficients[0])

    def _standard(self, points: Array) -> Array:
        return (points - self.frame.centre) @ np.linalg.inv(self.frame.axes).T

    def _at(self, standard: Array) -> Array:
        terms = terms_at(standard, up_to(self.degree, standard.shape[1]))
        return np.einsum("nk,k->n", terms, self.coefficients)

    def everywhere(self, points: Array) -> Array:
        return self._at(self._standard(points))

    def __call__(self, points: Array) -> Array:
        standard = self._standard(points)
        beyond = np.maximum(np.linalg.norm(standard, axis=1), 1)
        return self.middle + (self._at(standard / beyond[:, None]) - self.middle) * beyond**2


def _points_for(degree: int, variables: int) -> int:
    return comb(variables + degree, degree) + CHECKS


def _peak(density: Callable[[Array], Array], frame: Frame) -> Frame:
    """`density` takes points as the rows of an array."""
    monomials = up_to(2, d := len(frame.centre))
    steps = 0.2 * np.vstack(
        [
            np.zeros(d),
            np.eye(d),
            -np.eye(d),
            *(np.eye(d)[[*pair]].sum(axis=0) for pair in combinations(range(d), 2)),
        ]
    )

    def derivatives(at: Frame) -> tuple[Array, Array]:
        heights = density(at.centre + steps @ at.axes.T)
        found = np.linalg.solve(terms_at(steps, monomials), heights - heights[0])
        hessian = np.zeros((d, d))
        hessian[np.triu_indices(d)] = found[1 + d :]
        return found[1 : 1 + d], hessian + hessian.T

    return climb(lambda x: density(x[None])[0], derivatives, frame, 30)
