"""Distributions of counts.

Log probabilities are written as sums of x log(x / expected), after Loader's saddle-point form,
so that they keep their digits for counts in the trillions.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.beta_order import beta_below_beta
from plainbayes.maths.distributions.base import Parameter, Parametric, floats
from plainbayes.maths.distributions.numerical import search_quantile
from plainbayes.maths.incomplete import beta_cdf, gamma_tail
from plainbayes.maths.special import log_factorial_rest, log_gamma_rest, quiet, x_log_ratio

# Summing this many probabilities costs about as much as one integral.
_FEW_TERMS = 1024


class Counts(Parametric):
    """A distribution on 0, 1, 2, …. Its quantile is the least k with cdf(k) ≥ q."""

    discrete = True
    whole_numbers = True

    @property
    def _most(self) -> Array:
        """The largest count that the formulas take."""
        return floats(np.inf)

    @abstractmethod
    def _log_probability(self, k: Array) -> Array: ...

    @abstractmethod
    def _tail(self, k: Array, upper: bool) -> Array:
        """P(X > k) if `upper`, else P(X ≤ k), for whole k from 0 to below the largest count."""

    @abstractmethod
    def _skew(self) -> Array:
        """The third central moment over the variance."""

    @quiet
    def log_likelihood(self, total: Array) -> Array:
        """`log_density`, continued between the whole numbers for a weighted total."""
        return self._log_probability(np.minimum(total, self._most))

    def _log_density(self, x: Array) -> Array:
        possible = (x >= 0) & (x == np.floor(x)) & (x < np.inf) & (x <= self._most)
        if possible.all():
            return self._log_probability(x)
        inside = self._log_probability(np.where(possible, x, 0))
        return np.where(possible, inside, np.where(np.isnan(x), np.nan, -np.inf))

    def _cdf(self, x: Array, upper: bool) -> Array:
        k = np.floor(x)
        inside = (k >= 0) & (k < self._most)
        outside = np.where(np.isnan(k), np.nan, (k < 0) == upper)
        return np.where(inside, self._tail(np.where(inside, k, 0), upper), outside)

    def _quantile(self, q: Array, upper: bool) -> Array:
        z, sd = special.ndtri(q) * (-1 if upper else 1), self.sd()
        start = self.mean() + sd * z + self._skew() * (z**2 - 1) / 6 - 0.5
        return search_quantile(self, q, upper, start, sd)


@dataclass(frozen=True, eq=False)
class Poisson(Counts):
    """P(k) = mu^k exp(−mu) / k!.

    >>> Poisson(0.5).quantile([0.5, 0.975]).tolist()
    [0.0, 2.0]
    """

    mu: Parameter

    def support(self) -> tuple[Array, Array]:
        return self._full(0.0), np.where(self.mu == 0, 0.0, np.inf)

    def _log_probability(self, k: Array) -> Array:
        excess = k - self.mu
        return excess - x_log_ratio(k, self.mu, excess) - log_factorial_rest(k)

    def _tail(self, k: Array, upper: bool) -> Array:
        return gamma_tail(k + 1, self.mu, not upper)

    def _skew(self) -> Array:
        return floats(1)

    def mean(self) -> Array:
        return self._full(self.mu)

    def sd(self) -> Array:
        return np.sqrt(self.mu)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return _draw_poisson(self.mu, (n, *self.shape), rng)


@dataclass(frozen=True, eq=False)
class Binomial(Counts):
    """P(k) = C(trials, k) p^k (1 − p)^(trials − k)."""

    trials: Parameter
    p: Parameter

    @property
    def _most(self) -> Array:
        return self.trials

    @property
    def _q(self) -> Array:
        return 1 - self.p

    def support(self) -> tuple[Array, Array]:
        return np.where(self._q == 0, self.trials, 0.0), np.where(self.p == 0, 0.0, self.trials)

    def _log_probability(self, k: Array) -> Array:
        n, p, q = self.trials, self.p, self._q
        excess = k * q - (n - k) * p
        deviance = x_log_ratio(k, n * p, excess) + x_log_ratio(n - k, n * q, -excess)
        return _log_choose_rest(n, k) - deviance

    def _tail(self, k: Array, upper: bool) -> Array:
        a, b, p, q = k + 1, self.trials - k, self.p, self._q
        return beta_cdf(a, b, p, q) if upper else beta_cdf(b, a, q, p)

    def _skew(self) -> Array:
        return 1 - 2 * self.p

    def mean(self) -> Array:
        return self.trials * self.p

    def sd(self) -> Array:
        return np.sqrt(self.trials * self.p * self._q)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return _draw_binomial(self.trials, self.p, (n, *self.shape), rng)


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Counts):
    """A Poisson whose mean is Gamma(alpha, alpha / mu): mean mu, variance mu + mu² / alpha."""

    mu: Parameter
    alpha: Parameter

    @property
    def _alpha(self) -> Array:
        """Finite, and where capped already Poisson to rounding error."""
        return np.minimum(self.alpha, 1e100)

    def _shares(self) -> tuple[Array, Array]:
        """alpha / (alpha + mu) and its complement."""
        return 1 / (1 + self.mu / self._alpha), 1 / (1 + self._alpha / self.mu)

    def support(self) -> tuple[Array, Array]:
        return self._full(0.0), self._full(np.where(self.mu == 0, 0.0, np.inf))

    def _log_probability(self, k: Array) -> Array:
        alpha, (p, q) = self._alpha, self._shares()
        total, excess = k + alpha, k * p - alpha * q
        deviance = x_log_ratio(k, total * q, excess) + x_log_ratio(alpha, total * p, -excess)
        return log_gamma_rest(total) - log_gamma_rest(alpha) - log_factorial_rest(k) - deviance

    def _tail(self, k: Array, upper: bool) -> Array:
        alpha, (p, q) = self._alpha, self._shares()
        return beta_cdf(k + 1, alpha, q, p) if upper else beta_cdf(alpha, k + 1, p, q)

    def _skew(self) -> Array:
        return 1 + 2 * self.mu / self.alpha

    def mean(self) -> Array:
        return self._full(self.mu)

    @quiet
    def sd(self) -> Array:
        return np.sqrt(self.mu) * np.sqrt(1 + self.mu / self._alpha)

    @quiet
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        size = (n, *self.shape)
        # The floor keeps an infinite mean from meeting a factor that has underflowed to zero.
        factor = np.maximum(rng.standard_gamma(self._alpha, size) / self._alpha, 5e-324)
        return _draw_poisson(self.mu * factor, size, rng)


@dataclass(frozen=True, eq=False)
class BetaBinomial(Counts):
    """A binomial whose probability is Beta(a, b).

    >>> print(BetaBinomial(9, 1, 1).cdf(4).round(12))
    0.5
    """

    trials: Parameter
    a: Parameter
    b: Parameter

    @property
    def _most(self) -> Array:
        return self.trials

    def support(self) -> tuple[Array, Array]:
        return self._full(0.0), self._full(self.trials)

    def _log_probability(self, k: Array) -> Array:
        n, a, b = self.trials, self.a, self.b
        successes, failures, total = a + k, b + (n - k), a + b + n
        p, q = successes / total, failures / total
        excess = k * (b / total) - (n - k) * (a / total)
        deviance = x_log_ratio(k, n * p, excess) + x_log_ratio(n - k, n * q, -excess)
        deviance += x_log_ratio(a, (a + b) * p, -excess) + x_log_ratio(b, (a + b) * q, excess)
        after = log_gamma_rest(successes) + log_gamma_rest(failures) - log_gamma_rest(total)
        before = log_gamma_rest(a) + log_gamma_rest(b) - log_gamma_rest(a + b)
        return _log_choose_rest(n, k) + after - before - deviance

    def _tail(self, k: Array, upper: bool) -> Array:
        k, n, a, b = np.broadcast_arrays(k, self.trials, self.a, self.b)
        shape = k.shape
        k, n, a, b = (v.ravel() for v in ((n - k - 1, n, b, a) if upper else (k, n, a, b)))
        # The side with fewer terms comes first. The other is needed only where that side is
        # so near 1 that it has lost its complement's digits.
        mirrored = n - k - 1 < k
        k, a, b = np.where(mirrored, [n - k - 1, b, a], [k, a, b])
        side = _beta_binomial_cdf(np.maximum(k, 0), n, a, b)
        rest = 1 - side
        at = np.flatnonzero((rest < 1e-3) & (k >= 0) & (k < n))
        rest[at] = _beta_binomial_cdf(n[at] - k[at] - 1, n[at], b[at], a[at])
        side[at] = 1 - rest[at]
        return np.where(mirrored, rest, side).reshape(shape)

    def _skew(self) -> Array:
        total = self.a + self.b
        return (self.b - self.a) / total * (total + 2 * self.trials) / (total + 2)

    def mean(self) -> Array:
        return self.trials * (self.a / (self.a + self.b))

    def sd(self) -> Array:
        total = self.a + self.b
        return np.sqrt(self.mean() * (self.b / total) * ((total + self.trials) / (total + 1)))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        size = (n, *self.shape)
        return _draw_binomial(self.trials, rng.beta(self.a, self.b, size), size, rng)


def _log_choose_rest(n: Array, k: Array) -> Array:
    return log_factorial_rest(n) - log_factorial_rest(k) - log_factorial_rest(n - k)


def _beta_binomial_cdf(k: Array, n: Array, a: Array, b: Array) -> Array:
    result = np.empty(k.shape)
    many = k >= _FEW_TERMS
    # At most k of n uniforms are below p when the (k + 1)th smallest is above p.
    result[many] = beta_below_beta(a[many], b[many], k[many] + 1, (n - k)[many])
    # Sums of similar length share one rectangular array.
    lengths = np.where(many, 0, np.ceil(1.5 ** np.ceil(np.log1p(k) / np.log(1.5))))
    for length in np.unique(lengths[~many]):
        elements, j = np.flatnonzero(lengths == length), np.arange(length)[:, None]
        for piece in chunks(elements.size, 30 * j.size):
            at = elements[piece]
            left = n[at] - j
            logs = np.log((left + 1) / j * ((a[at] + (j - 1)) / (b[at] + left)))
            logs[0] = BetaBinomial(n[at], a[at], b[at]).log_density(0)
            result[at] = np.exp(np.cumsum(logs, axis=0)).sum(axis=0, where=j <= k[at])
    return result


def _draw_large(mean: Array, variance: Array, skew: Array, rng: np.random.Generator) -> Array:
    """A skew-corrected normal, rounded. Its cdf is off by less than 1 / variance."""
    z = rng.standard_normal(mean.shape)
    return np.where(
        np.isinf(mean), mean, np.rint(mean + np.sqrt(variance) * z + skew * (z**2 - 1) / 6)
    )


@quiet
def _draw_poisson(mu: Array, size: tuple[int, ...], rng: np.random.Generator) -> Array:
    # NumPy's rejection step loses its digits long before its integers overflow.
    moderate = mu < 1e9
    draws = rng.poisson(np.where(moderate, mu, 0), size).astype(float)
    if not moderate.all():
        large = np.broadcast_to(~moderate, size)
        mu = np.broadcast_to(mu, size)[large]
        draws[large] = _draw_large(mu, mu, floats(1), rng)
    return draws


@quiet
def _draw_binomial(n: Array, p: Array, size: tuple[int, ...], rng: np.random.Generator) -> Array:
    if np.all(n < 1e9) and not np.isnan(p).any():
        return rng.binomial(n.astype(np.int64), p, size).astype(float)
    n, p = np.broadcast_to(n, size), np.broadcast_to(p, size)
    rarer = np.minimum(p, 1 - p)
    mean, draws = n * rarer, np.empty(size)
    large = ~(mean < 1e8)
    rare = ~large & (n >= 1e9) & (rarer < 1e-7)
    rest = ~large & ~rare
    draws[large] = _draw_large(mean[large], (mean * (1 - rarer))[large], 1 - 2 * rarer[large], rng)
    draws[rare] = rng.poisson(mean[rare])
    draws[rest] = rng.binomial(n[rest].astype(np.int64), rarer[rest])
    return np.where(p > 0.5, n - draws, draws)
