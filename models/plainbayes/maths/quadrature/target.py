"""The density to integrate, as a function of unconstrained coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, log, prod
from typing import NoReturn

import numpy as np

from plainbayes.errors import NoExactAnswerError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.threads import in_parallel

type BatchDensity = Callable[[list[Array], Array], Array]

BUDGET_CELLS = 2e8
PIECE_CELLS = 1_000_000
PIECE_POINTS = 100_000
LOG_LARGEST = 300.0  # the squares of e^300 and e^-300 are still ordinary floats


@dataclass(frozen=True)
class Axis:
    """One parameter: its range, and the lowest order of moment that does not exist."""

    bounds: Bounds
    moments: float = inf

    @property
    def bounded(self) -> bool:
        return any(self.bounds.finite)

    @property
    def falls(self) -> bool:
        """Under an upper bound alone, the unconstrained coordinate falls as the value rises."""
        return self.bounds.finite == (False, True)

    @property
    def order(self) -> int:
        """The highest moment to compute: 2 for the sd, 1 for the mean alone, or 0."""
        return int(self.moments > 1) + int(self.moments > 2)

    @property
    def reach(self) -> tuple[float, float]:
        """The unconstrained range over which floats can tell the parameter from its bounds."""
        if not self.bounded:
            return -inf, inf
        near = [
            max(log(2 * np.spacing(abs(bound))), -LOG_LARGEST)
            for bound in (self.bounds.lower, self.bounds.upper)
            if np.isfinite(bound)
        ]
        if len(near) == 1:
            return near[0], LOG_LARGEST
        width = log(self.bounds.upper - self.bounds.lower)
        return near[0] - width, width - near[1]


class Target:
    """A batch of log densities with the Jacobian added, and the work spent on each so far."""

    def __init__(self, density: BatchDensity, axes: Sequence[Axis], size: int, cost: int) -> None:
        self.density, self.axes, self.size, self.cost = density, tuple(axes), size, max(cost, 1)
        self.budget = BUDGET_CELLS / self.cost
        self.spent = np.zeros(size)
        self.peak = np.full(size, inf)  # until the modes are found
        self._reach = [axis.reach for axis in axes]
        # Near a bound other than 0, rounding moves a value by much of its distance from the bound.
        self._exact = [
            (low + 20 * (low > 50 - LOG_LARGEST), high - 20 * (high < LOG_LARGEST - 50))
            for low, high in self._reach
        ]

    @property
    def lean(self) -> bool:
        """Whether points are so dear that there are few to spare."""
        return self.budget < 20_000

    @property
    def interpolated(self) -> bool:
        """Whether points are dear enough for a grid to be filled in from a coarser one."""
        return self.size == 1 and self.cost >= 200

    def refuse(self, element: int, reason: str) -> NoReturn:
        which = f" for group {element + 1} of {self.size:,}" if self.size > 1 else ""
        raise NoExactAnswerError(
            f'Quadrature found no exact answer{which}: {reason}. Use method="nuts".'
        )

    def charge(self, elements: Array, points: Array | int) -> None:
        """Count points against each element's budget before they are evaluated."""
        np.add.at(self.spent, elements, points)
        over = self.spent[elements] > self.budget
        if over.any():
            reason = f"it would take too long, with {self.cost:,} data cells behind each point"
            self.refuse(elements[over][0], reason)

    def at(self, points: Array, elements: Array) -> Array:
        """The log density for a search, at points shaped (..., elements, d). NaN is skipped.

        It falls away beyond each axis's reach, so that no search follows an extrapolation.
        """
        result = np.full(points.shape[:-1], -inf)
        live = np.isfinite(points).all(-1).reshape(-1, len(elements)).any(0)
        if live.any():
            self.charge(elements[live], prod(points.shape[:-2]))
            wanted = [points[..., live, k] for k in range(len(self.axes))]
            free = [x.clip(*reach) for x, reach in zip(wanted, self._reach, strict=True)]
            excess = sum(np.abs(x - y) for x, y in zip(wanted, free, strict=True))
            result[..., live] = np.fmax(self(free, elements[live]) - excess, -inf)
        return result

    def __call__(self, free: list[Array], elements: Array) -> Array:
        """The log density on a mesh whose last axis runs over `elements`, in small pieces."""
        shape = np.broadcast_shapes(*(x.shape for x in free))
        if prod(shape) <= max(1, min(PIECE_POINTS, PIECE_CELLS // self.cost)):
            return self._evaluate(free, elements, shape)
        along = int(np.argmax(shape))

        def evaluate(half: slice) -> Array:
            index = (slice(None),) * along + (half,)
            part = [x[index] if x.shape[along] > 1 else x for x in free]
            return self(part, elements[half] if along == len(shape) - 1 else elements)

        halves = slice(shape[along] // 2), slice(shape[along] // 2, None)
        return np.concatenate(in_parallel(evaluate, halves), axis=along)

    def _evaluate(self, free: list[Array], elements: Array, shape: tuple[int, ...]) -> Array:
        values, jacobian, rounded = [], np.zeros(()), []
        for k, (axis, x) in enumerate(zip(self.axes, free, strict=True)):
            if axis.bounded:
                jacobian = jacobian + axis.bounds.log_jacobian(x)
                if (coarse := (x < self._exact[k][0]) | (x > self._exact[k][1])).any():
                    x = np.clip(x, *self._reach[k])
                    beyond = x != free[k]
                    ways = (coarse & ~beyond, self._between_floats), (beyond, self._power_law)
                    rounded += [
                        (k, np.broadcast_to(at, shape), way) for at, way in ways if at.any()
                    ]
            values.append(axis.bounds.constrain(x))
        result = np.empty(shape)
        result[...] = natural = self.density(values, elements)
        result += jacobian
        for k, where, correct in rounded:
            *point, wanted, level, height, owners = (
                np.broadcast_to(x, shape)[where]
                for x in (*values, free[k], natural, result, elements)
            )
            result[where] += correct(k, point, wanted, level, height, owners)
        result[~np.isfinite(result)] = -inf
        return result

    def _from_bound(self, k: int, value: Array, wanted: Array) -> tuple[Array, Array]:
        """The nearer bound, and how far the log distance from it falls short of that wanted."""
        bounds = self.axes[k].bounds
        ends = [end for end in (bounds.lower, bounds.upper) if np.isfinite(end)]
        end = np.where(wanted > 0, ends[-1], ends[0])
        if len(ends) == 2:
            wanted = np.log(bounds.upper - bounds.lower) - np.logaddexp(0, np.abs(wanted))
        return end, wanted - np.log(np.abs(value - end))

    def _between_floats(
        self,
        k: int,
        point: list[Array],
        wanted: Array,
        level: Array,
        height: Array,
        elements: Array,
    ) -> Array:
        """The change in log density on the way to the next float, linear in the log distance."""
        end, shift = self._from_bound(k, point[k], wanted)
        moved = np.nextafter(point[k], np.copysign(inf, (point[k] - end) * shift))
        rise = self.density([*point[:k], moved, *point[k + 1 :]], elements) - level
        return rise * shift / np.log1p((moved - point[k]) / (point[k] - end))

    def _power_law(
        self,
        k: int,
        point: list[Array],
        wanted: Array,
        level: Array,
        height: Array,
        elements: Array,
    ) -> Array:
        """The change in log density from the last float to where parameter k was wanted.

        At a distance d from its bound (or at 1 / d, towards infinity) the log density is taken to
        be a log d + b d + c. Values at d, 2d and 4d give a, and those at 2d, 4d and 8d check it.
        """
        end, shift = self._from_bound(k, point[k], wanted)
        endless = (wanted > self._reach[k][1]) & (not all(self.axes[k].bounds.finite))
        ratio = np.where(endless, 0.5, 2.0)
        levels = [level]
        for power in 1, 2, 3:
            moved = end + (point[k] - end) * ratio**power
            levels.append(self.density([*point[:k], moved, *point[k + 1 :]], elements))
        rises = np.diff(np.broadcast_arrays(*levels), axis=0)
        slope, check = (2 * rises[:2] - rises[1:]) / np.log(ratio)
        doubt = np.abs((slope - check) * shift) * np.exp(
            np.minimum(height + slope * shift - self.peak[elements], 0)
        )
        if (doubt > 2e-5).any():
            reason = f"parameter {k + 1} has probability where floating point cannot follow it"
            self.refuse(elements[doubt > 2e-5][0], reason)
        return slope * shift
