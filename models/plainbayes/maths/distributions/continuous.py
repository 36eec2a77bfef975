"""Continuous distributions in closed form, and the single point."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, UNIT
from plainbayes.maths.distributions.base import Parameter, Parametric, floats
from plainbayes.maths.incomplete import (
    LARGE_SHAPE,
    beta_cdf,
    beta_log_density_of_logit,
    beta_quantile,
    gamma_log_density_of_log,
    gamma_quantile,
    gamma_tail,
)
from plainbayes.maths.special import LOG_TWO_PI, log_beta, quiet


@dataclass(frozen=True, eq=False)
class Normal(Parametric):
    """Density ∝ exp(−z² / 2), where z = (x − loc) / scale.

    >>> print(Normal(120, 5).quantile(0.975).round(2))
    129.8
    """

    loc: Parameter
    scale: Parameter

    def _log_density(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        return -0.5 * z**2 - (np.log(self.scale) + LOG_TWO_PI / 2)

    def _cdf(self, x: Array, upper: bool) -> Array:
        return special.ndtr((self.loc - x if upper else x - self.loc) / self.scale)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return special.log_ndtr((self.loc - x if upper else x - self.loc) / self.scale)

    def _quantile(self, q: Array, upper: bool) -> Array:
        offset = self.scale * special.ndtri(q)
        return self.loc - offset if upper else self.loc + offset

    def mean(self) -> Array:
        return self._full(self.loc)

    def sd(self) -> Array:
        return self._full(self.scale)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.loc + self.scale * rng.standard_normal((n, *self.shape))


@dataclass(frozen=True, eq=False)
class StudentT(Parametric):
    """Density ∝ (1 + z² / nu)^(−(nu + 1) / 2), where z = (x − loc) / scale."""

    nu: Parameter
    loc: Parameter
    scale: Parameter

    @property
    def _nu(self) -> Array:
        """Finite, and where capped already Normal to rounding error."""
        return np.minimum(self.nu, 1e25)

    def _log_density(self, x: Array) -> Array:
        nu = self._nu
        width = self.scale * np.sqrt(nu)
        z = (x - self.loc) / width
        spread = np.log1p(z**2)
        if np.isinf(spread).any():
            spread = np.where(np.isinf(spread), 2 * np.log(np.abs(z)), spread)
        return -(nu + 1) / 2 * spread - (log_beta(nu / 2, floats(0.5)) + np.log(width))

    # Beyond 1e8 √nu the tail is a power law to rounding error, and SciPy's functions overflow.
    def _cdf(self, x: Array, upper: bool) -> Array:
        nu, z = self._nu, (self.loc - x if upper else x - self.loc) / self.scale
        far = np.abs(z) / np.sqrt(nu)
        if not np.any(far > 1e8):
            return special.stdtr(nu, z)
        tail = np.exp(-nu * np.log(far) - np.log(nu) - log_beta(nu / 2, floats(0.5)))
        return np.where(far > 1e8, np.where(z < 0, tail, 1 - tail), special.stdtr(nu, z))

    def _quantile(self, q: Array, upper: bool) -> Array:
        nu, tail = self._nu, np.minimum(q, 1 - q)
        far = np.exp(-(np.log(tail * nu) + log_beta(nu / 2, floats(0.5))) / nu)
        z = np.sign(q - 0.5) * np.where(far > 1e8, far * np.sqrt(nu), -special.stdtrit(nu, tail))
        return self.loc + self.scale * (-z if upper else z)

    def mean(self) -> Array:
        return self._full(np.where(self.nu > 1, self.loc, np.nan))

    @quiet
    def sd(self) -> Array:
        return self._full(np.where(self.nu > 2, self.scale / np.sqrt(1 - 2 / self.nu), np.inf))

    @quiet
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.loc + self.scale * rng.standard_t(self._nu, (n, *self.shape))


@dataclass(frozen=True, eq=False)
class Beta(Parametric):
    """Density ∝ x^(a − 1) (1 − x)^(b − 1) on [0, 1].

    >>> print(Beta(10, 7).sf(0.5).round(5))
    0.77275
    """

    a: Parameter
    b: Parameter
    bounds = UNIT

    def _log_density(self, x: Array) -> Array:
        a, b = self.a, self.b
        log_x, log_y = np.log(x), np.log1p(-x)
        result = _power(a - 1, log_x) + _power(b - 1, log_y) - log_beta(a, b)
        large = np.minimum(a, b) >= LARGE_SHAPE
        if large.any():
            careful = beta_log_density_of_logit(a, b, x, 1 - x) - (log_x + log_y)
            result = np.where(large & (x > 0) & (x < 1), careful, result)
        return _outside(result, (x < 0) | (x > 1))

    def _cdf(self, x: Array, upper: bool) -> Array:
        a, b, x = self.a, self.b, np.clip(x, 0, 1)
        return beta_cdf(b, a, 1 - x, x) if upper else beta_cdf(a, b, x, 1 - x)

    def _quantile(self, q: Array, upper: bool) -> Array:
        return beta_quantile(self.a, self.b, q, upper)

    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def sd(self) -> Array:
        total = self.a + self.b
        return np.sqrt(self.a / total) * np.sqrt(self.b / total) / np.sqrt(total + 1)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.beta(self.a, self.b, (n, *self.shape))


@dataclass(frozen=True, eq=False)
class Gamma(Parametric):
    """Density ∝ x^(alpha − 1) exp(−rate x) for x ≥ 0."""

    alpha: Parameter
    rate: Parameter
    bounds = POSITIVE

    def _log_density(self, x: Array) -> Array:
        alpha = self.alpha
        log_x, scaled = np.log(x), self.rate * x
        constant = alpha * np.log(self.rate) - special.gammaln(alpha)
        result = _power(alpha - 1, log_x) - scaled + constant
        if np.any(alpha >= LARGE_SHAPE):
            careful = gamma_log_density_of_log(alpha, scaled) - log_x
            result = np.where((alpha >= LARGE_SHAPE) & (x > 0), careful, result)
        return _outside(result, (x < 0) | (x == np.inf))

    def _cdf(self, x: Array, upper: bool) -> Array:
        return gamma_tail(self.alpha, self.rate * np.maximum(x, 0), upper)

    def _quantile(self, q: Array, upper: bool) -> Array:
        return gamma_quantile(self.alpha, q, upper) / self.rate

    def mean(self) -> Array:
        return self.alpha / self.rate

    def sd(self) -> Array:
        return np.sqrt(self.alpha) / self.rate

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.standard_gamma(self.alpha, (n, *self.shape)) / self.rate


@dataclass(frozen=True, eq=False)
class InverseGamma(Parametric):
    """Density ∝ x^(−alpha − 1) exp(−scale / x) for x > 0."""

    alpha: Parameter
    scale: Parameter
    bounds = POSITIVE

    def _log_density(self, x: Array) -> Array:
        result = Gamma(self.alpha, self.scale).log_density(1 / x) - 2 * np.log(x)
        return _outside(result, (x <= 0) | (x == np.inf))

    def _cdf(self, x: Array, upper: bool) -> Array:
        return gamma_tail(self.alpha, self.scale / np.abs(np.maximum(x, 0)), not upper)

    def _quantile(self, q: Array, upper: bool) -> Array:
        return self.scale / gamma_quantile(self.alpha, q, not upper)

    @quiet
    def mean(self) -> Array:
        return np.where(self.alpha > 1, self.scale / (self.alpha - 1), np.inf)

    @quiet
    def sd(self) -> Array:
        return np.where(self.alpha > 2, self.mean() / np.sqrt(self.alpha - 2), np.inf)

    @quiet
    def moment(self, order: Array) -> Array:
        """E[X^order], or inf."""
        moment = special.poch(self.alpha, -order) / self.scale**-order
        return np.where(self.alpha > order, moment, np.inf)

    @quiet
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.scale / rng.standard_gamma(self.alpha, (n, *self.shape))


@dataclass(frozen=True, eq=False)
class LogNormal(Parametric):
    """exp(Y) for Y ~ Normal(loc, scale)."""

    loc: Parameter
    scale: Parameter
    bounds = POSITIVE

    @property
    def _log(self) -> Normal:
        return Normal(self.loc, self.scale)

    def _log_density(self, x: Array) -> Array:
        return _outside(self._log.log_density(np.log(x)) - np.log(x), x <= 0)

    def _cdf(self, x: Array, upper: bool) -> Array:
        return self._log.tail(np.log(np.maximum(x, 0)), upper)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return self._log.log_tail(np.log(np.maximum(x, 0)), upper)

    def _quantile(self, q: Array, upper: bool) -> Array:
        return np.exp(self._log.tail_quantile(q, upper))

    @quiet
    def mean(self) -> Array:
        return np.exp(self.loc + self.scale**2 / 2)

    @quiet
    def sd(self) -> Array:
        return np.exp(self.loc + self.scale**2) * np.sqrt(-np.expm1(-(self.scale**2)))

    @quiet
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return np.exp(self._log.sample(n, rng))


@dataclass(frozen=True, eq=False)
class Uniform(Parametric):
    """Constant density on [lower, upper]."""

    lower: Parameter
    upper: Parameter

    def support(self) -> tuple[Array, Array]:
        return self._full(self.lower), self._full(self.upper)

    @property
    def _width(self) -> Array:
        return self.upper - self.lower

    def _log_density(self, x: Array) -> Array:
        return np.where((x < self.lower) | (x > self.upper), -np.inf, 0 * x - np.log(self._width))

    def _cdf(self, x: Array, upper: bool) -> Array:
        return np.clip((self.upper - x if upper else x - self.lower) / self._width, 0, 1)

    def _quantile(self, q: Array, upper: bool) -> Array:
        start, end = (self.upper, self.lower) if upper else (self.lower, self.upper)
        return start * (1 - q) + end * q

    def mean(self) -> Array:
        return (self.lower + self.upper) / 2

    def sd(self) -> Array:
        return self._width / np.sqrt(12)


@dataclass(frozen=True, eq=False)
class Point(Parametric):
    """All probability on one value."""

    value: Parameter
    discrete = True

    def support(self) -> tuple[Array, Array]:
        return self.mean(), self.mean()

    def _log_density(self, x: Array) -> Array:
        return np.where(x == self.value, 0.0, -np.inf)

    def _cdf(self, x: Array, upper: bool) -> Array:
        return floats((x >= self.value) != upper)

    def _quantile(self, q: Array, upper: bool) -> Array:
        return self.value + np.zeros(q.shape)

    def mean(self) -> Array:
        return self._full(self.value)

    def sd(self) -> Array:
        return self._full(0.0)


def _power(exponent: Array, log_x: Array) -> Array:
    """log x^exponent, with 0⁰ = 1."""
    product = exponent * log_x
    return np.where(exponent == 0, 0.0, product) if np.any(exponent == 0) else product


def _outside(log_density: Array, outside: Array) -> Array:
    return np.where(outside, -np.inf, log_density) if np.any(outside) else log_density
