"""Powers and exponentials of a distribution."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, Parameter, Parametric, floats
from plainbayes.maths.distributions.composite.affine import Affine
from plainbayes.maths.distributions.composite.mixture import Mixture
from plainbayes.maths.distributions.continuous import InverseGamma, LogNormal, Normal, StudentT
from plainbayes.maths.distributions.numerical import quantile_moments
from plainbayes.maths.special import quiet


@dataclass(frozen=True, eq=False)
class _Increasing(Parametric):
    """A smooth increasing function of a continuous variable, with values from zero up."""

    base: Distribution

    @abstractmethod
    def _forward(self, y: Array) -> Array: ...

    @abstractmethod
    def _back(self, x: Array) -> Array: ...

    @abstractmethod
    def _log_density_inside(self, x: Array) -> Array: ...

    @abstractmethod
    def _towards_zero(self) -> tuple[Array, Array]:
        """Two values of the base whose images are tiny, the second more so."""

    @abstractmethod
    def _mean_and_sd(self) -> tuple[Array, Array]: ...

    @quiet
    def support(self) -> tuple[Array, Array]:
        lower, upper = self.base.support()
        return self._forward(lower), self._forward(upper)

    def _preimage(self, x: Array) -> Array:
        """Rounding must not move the image of an end off that end."""
        y = self._back(np.maximum(x, 0))
        for end in self.base.support():
            y = np.where(self._forward(end) == x, end, y)
        return y

    def _log_density(self, x: Array) -> Array:
        result = np.where((x < 0) | (x == np.inf), -np.inf, self._log_density_inside(x))
        if not np.any(x == 0):
            return result
        # At zero the density and the Jacobian can be 0 and inf. The trend on the way decides.
        near, nearer = (self._log_density_inside(self._forward(y)) for y in self._towards_zero())
        limit = np.where(
            np.abs(nearer - near) < 1e-6, nearer, np.where(nearer > near, np.inf, -np.inf)
        )
        return np.where(x == 0, limit, result)

    def _cdf(self, x: Array, upper: bool) -> Array:
        return self.base.tail(self._preimage(x), upper)

    def _quantile(self, q: Array, upper: bool) -> Array:
        return self._forward(self.base.tail_quantile(q, upper))

    def mean(self) -> Array:
        return self._mean_and_sd()[0]

    def sd(self) -> Array:
        return self._mean_and_sd()[1]


@dataclass(frozen=True, eq=False)
class Power(_Increasing):
    """X^exponent, for a positive continuous X and a positive exponent.

    >>> print(Power(InverseGamma(3, 2), 2).mean())
    2.0
    """

    exponent: Parameter

    def _forward(self, y: Array) -> Array:
        return y**self.exponent

    def _back(self, x: Array) -> Array:
        return x ** (1 / self.exponent)

    def _log_density_inside(self, x: Array) -> Array:
        stretch = special.xlogy(1 / self.exponent - 1, x) - np.log(self.exponent)
        return self.base.log_density(self._preimage(x)) + stretch

    def _towards_zero(self) -> tuple[Array, Array]:
        root = 1 / np.maximum(self.exponent, 1)
        return 1e-200**root, 1e-250**root

    @quiet
    def _mean_and_sd(self) -> tuple[Array, Array]:
        base, exponent = self.base, self.exponent
        if not isinstance(base, InverseGamma):
            return quantile_moments(base, self._forward, self.shape)
        mean, square = base.moment(exponent), base.moment(2 * exponent)
        sd = np.where(np.isinf(square), np.inf, np.sqrt(square - mean**2))
        cancelled = square < mean**2 * (1 + 1e-4)
        if cancelled.any():
            # So narrow a variable is all but a quadratic in a normal score.
            z, weights = np.polynomial.hermite_e.hermegauss(5)
            values = self.quantile(special.ndtr(z).reshape(-1, *[1] * len(self.shape)))
            narrow = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
            sd = np.where(cancelled, narrow, sd)
        return mean, sd


@dataclass(frozen=True, eq=False)
class Exp(_Increasing):
    """exp(X), for a continuous X.

    >>> print(Exp(StudentT(30, 0, 1)).mean())
    inf
    """

    def _forward(self, y: Array) -> Array:
        return np.exp(y)

    def _back(self, x: Array) -> Array:
        return np.log(x)

    def _log_density_inside(self, x: Array) -> Array:
        return self.base.log_density(self._preimage(x)) - np.log(x)

    def _towards_zero(self) -> tuple[Array, Array]:
        return floats(-600), floats(-700)

    def _mean_and_sd(self) -> tuple[Array, Array]:
        base, scale, shift = self.base, floats(1), floats(0)
        while isinstance(base, Affine):
            scale, shift = scale * base.scale, scale * base.shift + shift
            base = base.base
        known: Distribution
        if isinstance(base, Normal):
            known = LogNormal(scale * base.loc + shift, np.abs(scale) * base.scale)
        elif isinstance(base, Mixture):
            # A variable that lacks some moment has no exponential moment at all.
            moments = np.inf if base.moments == np.inf else 0
            known = Mixture(Exp(Affine(base.components, scale, shift)), base.weights, moments)
        elif isinstance(base, StudentT):
            return self._full(np.inf), self._full(np.inf)
        else:
            return quantile_moments(self.base, np.exp, self.shape)
        return known.mean(), known.sd()
