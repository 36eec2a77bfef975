"""The distribution of a comparison between two independent variables, by integration."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plainbayes.answers import panels
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import Distribution, floats
from plainbayes.maths.roots import solve_increasing
from plainbayes.maths.special import LOG_TWO_PI, quiet
from plainbayes.maths.threads import in_parallel

TOLERANCE = 1e-8  # for each panel, relative to the tail that is sought


@dataclass(frozen=True, eq=False)
class Pair(Distribution):
    """A comparison V of X (`first`) with Y (`second`): P(V ≤ v) = ∫ F_X(partner(y, v)) dF_Y(y).

    The panels are cut at quantiles of both, so neither can be too narrow to be seen. A panel is
    halved until its rule recovers the probability that each variable is known to have there.
    """

    first: Distribution
    second: Distribution
    knots: Array

    @classmethod
    def of(cls, first: Distribution, second: Distribution) -> Self:
        """Two continuous batches of the same length."""
        return cls(first, second, np.stack([panels.knots(first), panels.knots(second)]))

    @abstractmethod
    def _compare(self, x: Array, y: Array) -> Array: ...

    @abstractmethod
    def _partner(self, y: Array, v: Array) -> Array:
        """The x that compares with y as v."""

    @abstractmethod
    def _origin(self, x: Array, v: Array) -> Array:
        """The y whose partner is x."""

    @abstractmethod
    def _slopes(self, y: Array, v: Array) -> tuple[Array | float, Array | float]:
        """The derivatives of the partner by v, and in absolute value by y."""

    @abstractmethod
    def _guess(self, x: Array, y: Array, far_x: Array, far_y: Array) -> Array:
        """A rough quantile, from the medians and from each variable's own quantile."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.knots.shape[-1:]

    def take(self, index: Array | slice) -> Self:
        first, second = self.first.take(index), self.second.take(index)
        return replace(self, first=first, second=second, knots=self.knots[..., index])

    @quiet
    def support(self) -> tuple[Array, Array]:
        (x_low, x_high), (y_low, y_high) = self.first.support(), self.second.support()
        lowest, highest = self._compare(x_low, y_high), self._compare(x_high, y_low)
        return np.fmax(lowest, -np.inf), np.fmin(highest, np.inf)

    def cdf(self, x: ArrayLike) -> Array:
        return self._at(x, upper=False)[0]

    def sf(self, x: ArrayLike) -> Array:
        return self._at(x, upper=True)[0]

    @quiet
    def log_density(self, x: ArrayLike) -> Array:
        x = floats(x)
        above = x > self._compare(*self.knots[:, panels.KNOTS // 2])
        return np.log(np.where(above, self._at(x, upper=True)[1], self._at(x, upper=False)[1]))

    def quantile(self, q: ArrayLike) -> Array:
        q = floats(q)
        return self._invert(np.minimum(q, 1 - q), q > 0.5)

    def upper_quantile(self, q: ArrayLike) -> Array:
        q = floats(q)
        return self._invert(np.minimum(q, 1 - q), q < 0.5)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self._compare(self.first.sample(n, rng), self.second.sample(n, rng))

    def _at(self, x: ArrayLike, upper: bool) -> Array:
        """The tail and the density."""
        values, members = np.broadcast_arrays(floats(x), np.arange(self.shape[0]))
        lowest, highest = self.support()
        found = np.stack([values <= lowest if upper else values >= highest, np.zeros(values.shape)])
        inside = (values > lowest) & (values < highest)
        found[:, inside] = self.take(members[inside])._tail(values[inside], upper)
        return found

    @quiet
    def _invert(self, tails: Array, upper: Array) -> Array:
        tails, upper, members = np.broadcast_arrays(tails, upper, np.arange(self.shape[0]))
        lowest, highest = self.support()
        found = np.where(upper, highest, lowest)
        for side in (False, True):
            if (at := (upper == side) & (tails > 0)).any():
                found[at] = self.take(members[at])._solve(tails[at], side)
        return found

    def _solve(self, tails: Array, upper: bool) -> Array:
        """Newton's method on the normal score, which is nearly linear."""
        target, sign = special.ndtri(tails), -1 if upper else 1

        def gap(v: Array, index: Array) -> tuple[Array, Array]:
            tail, density = self.take(index)._tail(v, upper)
            score = special.ndtri(tail)
            return sign * (score - target[index]), density * np.exp((score**2 + LOG_TWO_PI) / 2)

        far_x = self.first.upper_quantile(tails) if upper else self.first.quantile(tails)
        far_y = self.second.quantile(tails) if upper else self.second.upper_quantile(tails)
        x, y = self.knots[:, panels.KNOTS // 2]
        return solve_increasing(gap, self._guess(x, y, far_x, far_y), *self.support(), 1e-4)

    def _tail(self, v: Array, upper: bool) -> Array:
        found = np.empty((2, len(v)))

        def fill(part: slice) -> None:
            found[:, part] = self.take(part)._integrate(v[part], upper)

        in_parallel(fill, chunks(len(v), 200 * panels.KNOTS))
        return found

    @quiet
    def _integrate(self, v: Array, upper: bool) -> tuple[Array, Array]:
        def x_tail(x: Array, member: Array) -> Array:
            first = self.first.take(member)
            return first.sf(x) if upper else first.cdf(x)

        def measure(y: Array, member: Array) -> Array:
            x = self._partner(y, v[member])
            return np.stack([y, self.second.take(member).cdf(y), x, x_tail(x, member)])

        edges, member = self._edges(v)
        measured, joined = measure(edges, member), np.flatnonzero(np.diff(member) == 0)
        left, right, member = measured[:, joined], measured[:, joined + 1], member[joined]
        shared = np.sort(self._origin(np.stack(self.first.support()), v), axis=0)
        floor, ceiling = self.second.support()
        floor, ceiling = np.fmax(floor, shared[0]), np.fmin(ceiling, shared[1])
        least = np.bincount(member, (right[1] - left[1]) * np.minimum(left[3], right[3]), len(v))
        tolerance = TOLERANCE * np.maximum(least, 1e-7)
        tail, density = np.zeros((2, len(v)))
        for halvings in range(panels.MOST_HALVINGS, -1, -1):
            y_mass, x_range, x_mass = np.abs(right - left)[1:]
            # The tail of X is monotone, so a trapezoid errs by less than the product of the masses.
            by_v = self._slopes((left[0] + right[0]) / 2, v[member])[0]
            level = (left[3] + right[3]) / 2
            height = np.where(x_range > 0, x_mass / x_range * np.abs(by_v), 0)
            at = np.flatnonzero(y_mass * x_mass > tolerance[member] / 100)
            own = member[at]
            y, weights = panels.rule(left[0, at], right[0, at], floor[own], ceiling[own])
            x, (slope, by_y) = self._partner(y, v[own]), self._slopes(y, v[own])
            y_terms = weights * self.second.take(own).density(y)
            x_density = self.first.take(own).density(x)
            y_found, x_found = y_terms.sum(0), (weights * x_density * by_y).sum(0)
            error = (
                np.abs(y_found - y_mass[at]) * x_mass[at]
                + np.abs(x_found - x_mass[at]) * y_mass[at]
            )
            good, shares = error <= tolerance[own], y_terms / y_found
            level[at[good]] = (shares * x_tail(x, own)).sum(0)[good]
            scaled = np.nan_to_num(x_density * (x_mass[at] / x_found), posinf=0)
            height[at[good]] = (shares * scaled * np.abs(slope)).sum(0)[good]
            again = ~good & panels.can_halve(left[0, at], right[0, at]) & (halvings > 0)
            again &= np.bincount(own)[own] <= panels.MOST_PANELS
            y_mass[at[again]] = 0
            # Dividing by a negative y turns the inequality round.
            tail += np.bincount(member, y_mass * np.where(by_v < 0, 1 - level, level), len(v))
            density += np.bincount(member, np.where(y_mass > 0, y_mass * height, 0), len(v))
            if not again.any():
                break
            middle = measure(y[panels.NODES // 2, again], own[again])
            left = np.hstack([left[:, at[again]], middle])
            right = np.hstack([middle, right[:, at[again]]])
            member = np.tile(own[again], 2)
        return np.clip(tail, 0, 1), density

    def _edges(self, v: Array) -> tuple[Array, Array]:
        """Each member's distinct edges in ascending order, laid end to end, and their members."""
        of_x, of_y = self.knots
        edges = np.vstack([of_y, self._origin(of_x, v), np.zeros(len(v))])
        edges = np.sort(np.fmin(np.fmax(edges, of_y[0]), of_y[-1]).T)
        distinct = np.diff(edges, prepend=-np.inf) > 0
        return edges[distinct], np.nonzero(distinct)[0]
