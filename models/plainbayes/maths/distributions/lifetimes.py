"""Times to an event, given by their cumulative hazard H: P(T > t) = exp(−H(t))."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions.base import Distribution, Parameter, Parametric, Several
from plainbayes.maths.special import log_complement, quiet


class Lifetime(Distribution):
    bounds = POSITIVE

    @abstractmethod
    def _log_hazard(self, log_time: Array) -> tuple[Array, Array]:
        """log H, and its slope against the log of time."""

    @abstractmethod
    def _log_time(self, log_hazard: Array) -> Array:
        """The inverse."""

    def _log_density(self, x: Array) -> Array:
        log_hazard, slope = self._log_hazard(np.log(x))
        found = log_hazard - np.exp(log_hazard) + (np.log(slope) - np.log(x))
        outside = (x <= 0) | (x == np.inf)
        return np.where(outside, -np.inf, found) if outside.any() else found

    def _log_tail(self, x: Array, upper: bool) -> Array:
        above = -np.exp(self._log_hazard(np.log(np.maximum(x, 0)))[0])
        return above if upper else log_complement(above)

    def _cdf(self, x: Array, upper: bool) -> Array:
        above = self._log_tail(x, upper=True)
        return np.exp(above) if upper else -np.expm1(above)

    def _quantile(self, q: Array, upper: bool) -> Array:
        return np.exp(self._log_time(np.log(-np.log(q) if upper else -np.log1p(-q))))


@dataclass(frozen=True, eq=False)
class Weibull(Lifetime, Parametric):
    """H(t) = (t / scale)^power.

    >>> print(Weibull(100, 2).quantile(0.1).round(1))
    32.5
    """

    scale: Parameter
    power: Parameter

    def _log_hazard(self, log_time: Array) -> tuple[Array, Array]:
        return self.power * (log_time - np.log(self.scale)), self.power

    def _log_time(self, log_hazard: Array) -> Array:
        return np.log(self.scale) + log_hazard / self.power

    @quiet
    def mean(self) -> Array:
        return self.scale * special.gamma(1 + 1 / self.power)

    @quiet
    def sd(self) -> Array:
        excess = special.gammaln(1 + 2 / self.power) - 2 * special.gammaln(1 + 1 / self.power)
        return self.mean() * np.sqrt(np.expm1(excess))


@dataclass(frozen=True, eq=False)
class BentWeibull(Lifetime, Several):
    """A Weibull whose power changes in a straight line between `knots`, which are logs of times.

    The parameters are H at the middle knot, and the power at each knot. Past the outer knots the
    power stays as it is.

    >>> bent = BentWeibull((1.0, 2.0, 2.0), np.log([50.0, 100.0]))
    >>> print(bent.quantile(0.1).round(1), bent.mean().round(2), Weibull(100, 2).mean().round(2))
    32.5 88.62 88.62
    """

    knots: Array

    @property
    def _pieces(self) -> zip:
        """Between each two knots: its start, its width, and the power at each end."""
        powers = self.parameters[1:]
        return zip(self.knots, np.diff(self.knots), powers, powers[1:], strict=False)

    @cached_property
    def _at_first_knot(self) -> Array:
        rises = [width * (left + right) / 2 for _, width, left, right in self._pieces]
        return np.log(self.parameters[0]) - sum(rises[: len(self.knots) // 2])

    def _log_hazard(self, log_time: Array) -> tuple[Array, Array]:
        slope = self.parameters[1]
        rise = slope * np.minimum(log_time - self.knots[0], 0)
        rise = rise + self.parameters[-1] * np.maximum(log_time - self.knots[-1], 0)
        for start, width, left, right in self._pieces:
            along = np.clip(log_time - start, 0, width)
            change = (right - left) * (along / width)
            rise, slope = rise + along * (left + change / 2), slope + change
        return self._at_first_knot + rise, np.maximum(slope, 1e-300)

    def _log_time(self, log_hazard: Array) -> Array:
        return self._reached(log_hazard - self._at_first_knot)

    def _reached(self, rise: Array) -> Array:
        """The log of the time by which log H has risen so far from the first knot."""
        found = self.knots[0] + np.minimum(rise, 0) / self.parameters[1]
        for _, width, left, right in self._pieces:
            whole = width * (left + right) / 2
            part = np.clip(rise, 0, whole)
            end = np.sqrt(np.maximum(left**2 + 2 * (right - left) * part / width, 0))
            found, rise = found + 2 * part / (left + end), rise - whole
        return found + np.maximum(rise, 0) / self.parameters[-1]

    @quiet
    def _moment(self, order: int) -> Array:
        """A trapezoid rule in log H. Rows that share their powers share its times."""
        level = np.atleast_1d(self._at_first_knot)
        shared = level.max(axis=-1, keepdims=True)
        if not (reach := float((shared - level).max())) < 30:
            shared, reach = level, 0.0
        gap, step = level - shared, 0.4
        factor, total = np.exp(gap), np.zeros(())
        for node in np.arange(-12, 4.5 + reach, step):
            weight = step * np.exp(node + order * self._reached(node - shared))
            total = total + weight * np.exp(-np.exp(node) * factor)
        return np.where(np.isnan(total), np.inf, total * factor).reshape(self.shape)

    def mean(self) -> Array:
        return self._moment(1)

    @quiet
    def sd(self) -> Array:
        return np.sqrt(self._moment(2) - self._moment(1) ** 2)
