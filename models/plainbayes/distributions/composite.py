"""Distributions made from others: mixed, rescaled, transformed or cut to a range."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plainbayes.distributions.base import Distribution, Fieldwise, Parameter, floats
from plainbayes.distributions.continuous import Beta, Gamma, LogNormal, Normal, StudentT
from plainbayes.distributions.numerical import TIE, log_mass, quantile_moments, search_quantile
from plainbayes.errors import InputError
from plainbayes.numerics.arrays import Array, chunks
from plainbayes.numerics.special import quiet


@dataclass(frozen=True, eq=False)
class Mixture(Distribution):
    """k mixtures of n components each: `components` has shape (n, k) and `weights` shape (n,).

    Moments of order `moments` and above are reported as missing, for finite mixtures that stand
    for a distribution with heavier tails.

    >>> print(Mixture(Normal([[-5], [5]], 1)).quantile(0.975).round(3))
    [6.645]
    """

    components: Distribution
    weights: Parameter = None
    moments: float = np.inf

    @property
    def shape(self) -> tuple[int, ...]:
        return self.components.shape[1:]

    @property
    def discrete(self) -> bool:
        return self.components.discrete

    @property
    def whole_numbers(self) -> bool:
        return self.components.whole_numbers

    @cached_property
    def _shares(self) -> Array:
        weights = (
            np.ones(self.components.shape[0]) if self.weights is None else floats(self.weights)
        )
        return weights / weights.sum()

    def _present(self, values: Array) -> Array:
        """Without the components of weight zero, whose infinities must not count."""
        return values if self._shares.all() else values[..., self._shares > 0, :]

    def _average(self, values: Array) -> Array:
        return self._shares[self._shares > 0] @ self._present(values)

    def _log_average(self, logs: Array) -> Array:
        peak = self._present(logs).max(axis=-2, keepdims=True)
        peak = np.where(np.isfinite(peak), peak, 0)
        return np.log(self._average(np.exp(logs - peak))) + peak[..., 0, :]

    def _probability(self, values: Array) -> Array:
        """An average that is exactly 1 where all its terms are."""
        return np.where(
            self._present(values).min(axis=-2) == 1, 1, np.minimum(self._average(values), 1)
        )

    @quiet
    def _combine(self, method: str, x: ArrayLike, combine: Callable[[Array], Array]) -> Array:
        n, k = self.components.shape
        shape = np.broadcast_shapes(np.shape(x), (k,))
        rows = np.broadcast_to(floats(x), shape).reshape(-1, k)
        result = np.empty(rows.shape)
        for members in chunks(k, 8 * n):
            part = self.components.take(members)
            for piece in chunks(len(rows), 8 * n * part.shape[-1]):
                result[piece, members] = combine(getattr(part, method)(rows[piece, None, members]))
        return result.reshape(shape)

    def support(self) -> tuple[Array, Array]:
        lower, upper = self.components.support()
        return self._present(lower).min(axis=0), self._present(upper).max(axis=0)

    def log_density(self, x: ArrayLike) -> Array:
        return self._combine("log_density", x, self._log_average)

    def cdf(self, x: ArrayLike) -> Array:
        return self._combine("cdf", x, self._probability)

    def sf(self, x: ArrayLike) -> Array:
        return self._combine("sf", x, self._probability)

    def quantile(self, q: ArrayLike) -> Array:
        return self._search(floats(q), upper=False)

    def upper_quantile(self, q: ArrayLike) -> Array:
        return self._search(floats(q), upper=True)

    @quiet
    def _search(self, q: Array, upper: bool) -> Array:
        mean, sd = self._mean_and_sd
        lowest, highest = self.support()
        stand_in: Distribution = Normal(mean, sd)
        if not np.isfinite(sd).all():
            stand_in = Normal(np.median(self.components.quantile(0.5), axis=0), 0)
        elif np.all((lowest == 0) & (highest == 1)) and not self.discrete:
            total = mean * (1 - mean) / sd**2 - 1
            stand_in = Beta(mean * total, (1 - mean) * total)
        elif np.all(lowest == 0):
            stand_in = Gamma((mean / sd) ** 2, mean / sd**2)
        start = stand_in.upper_quantile(q) if upper else stand_in.quantile(q)
        return search_quantile(self, q, upper, start - 0.5 * self.whole_numbers, sd)

    @cached_property
    @quiet
    def _mean_and_sd(self) -> tuple[Array, Array]:
        n, k = self.components.shape
        mean, sd = np.empty((2, k))
        for members in chunks(k, n):
            part = self.components.take(members)
            means, sds = part.mean(), part.sd()
            mean[members] = self._average(means)
            offsets = means - mean[members]
            unit = self._present(np.maximum(sds, np.abs(offsets))).max(axis=0) + 1e-300
            spread = unit * np.sqrt(self._average((sds / unit) ** 2 + (offsets / unit) ** 2))
            sd[members] = np.where(np.isfinite(unit), spread, np.inf)
        return mean, sd

    def mean(self) -> Array:
        mean = self._mean_and_sd[0].copy()
        return mean if self.moments > 1 else _missing_mean(self, mean)

    def sd(self) -> Array:
        sd = self._mean_and_sd[1].copy()
        return sd if self.moments > 2 else _missing_sd(self, sd)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        size, k = self.components.shape
        chosen = rng.choice(size, (n, k), p=self._shares)
        picked = _pick(self.components, chosen, np.arange(k))
        return super().sample(n, rng) if picked is None else picked.sample(1, rng)[0]

    def take(self, index: Array | slice) -> "Mixture":
        return replace(self, components=self.components.take(index))


@dataclass(frozen=True, eq=False)
class Affine(Fieldwise):
    """scale X + shift, for any scale but zero.

    >>> print(Affine(Gamma(1, 1), -2, 10).mean())
    8.0
    """

    base: Distribution
    scale: Parameter
    shift: Parameter = 0.0

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    @quiet
    def _forward(self, y: Array) -> Array:
        return self.scale * y + self.shift

    @quiet
    def _back(self, x: ArrayLike) -> Array:
        y = (floats(x) - self.shift) / self.scale
        # Rounding must not move the image of a whole number, or of an end, off that value.
        for exact in (*self.base.support(), *([np.rint(y)] if self.discrete else [])):
            slack = 4e-16 * self.discrete * (np.abs(self.scale * exact) + np.abs(self.shift))
            y = np.where(np.isfinite(exact) & (np.abs(self._forward(exact) - x) <= slack), exact, y)
        return y

    def _by_sign(self, positive: Callable[[], Array], negative: Callable[[], Array]) -> Array:
        if np.all(self.scale > 0):
            return positive()
        return np.where(self.scale > 0, positive(), negative())

    def _atom(self, y: Array) -> Array | float:
        return self.base.density(y) if self.discrete else 0.0

    def _below(self, y: Array) -> Array:
        """P(X < y)."""
        if self.base.whole_numbers:
            return self.base.cdf(np.ceil(y) - 1)
        return np.maximum(self.base.cdf(y) - self._atom(y), 0)

    def _at_least(self, y: Array) -> Array:
        if self.base.whole_numbers:
            return self.base.sf(np.ceil(y) - 1)
        return np.minimum(self.base.sf(y) + self._atom(y), 1)

    def support(self) -> tuple[Array, Array]:
        first, second = (self._forward(end) for end in self.base.support())
        return np.minimum(first, second), np.maximum(first, second)

    def log_density(self, x: ArrayLike) -> Array:
        stretch = 0.0 if self.discrete else np.log(np.abs(self.scale))
        return self.base.log_density(self._back(x)) - stretch

    def cdf(self, x: ArrayLike) -> Array:
        y = self._back(x)
        return self._by_sign(lambda: self.base.cdf(y), lambda: self._at_least(y))

    def sf(self, x: ArrayLike) -> Array:
        y = self._back(x)
        return self._by_sign(lambda: self.base.sf(y), lambda: self._below(y))

    def _past_tie(self, q: ArrayLike, direction: int) -> Array:
        """Mirrored, a discrete quantile has to break ties the other way."""
        q = floats(q)
        return q + direction * self.discrete * 4 * TIE * np.minimum(q, 1 - q)

    def quantile(self, q: ArrayLike) -> Array:
        base, mirrored = self.base, self._past_tie(q, -1)
        return self._forward(
            self._by_sign(lambda: base.quantile(q), lambda: base.upper_quantile(mirrored))
        )

    def upper_quantile(self, q: ArrayLike) -> Array:
        base, mirrored = self.base, self._past_tie(q, 1)
        return self._forward(
            self._by_sign(lambda: base.upper_quantile(q), lambda: base.quantile(mirrored))
        )

    def mean(self) -> Array:
        return self._forward(self.base.mean())

    def sd(self) -> Array:
        return self._full(np.abs(self.scale) * self.base.sd())

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        if self.base.shape != self.shape:
            return super().sample(n, rng)
        return self._forward(self.base.sample(n, rng))


@dataclass(frozen=True, eq=False)
class _Increasing(Fieldwise):
    """A smooth increasing function of a continuous variable, with values from zero up."""

    base: Distribution

    @abstractmethod
    def _forward(self, y: Array) -> Array: ...

    @abstractmethod
    def _back(self, x: Array) -> Array: ...

    @abstractmethod
    def _log_density_inside(self, x: Array) -> Array: ...

    @abstractmethod
    def _mean_and_sd(self) -> tuple[Array, Array]: ...

    @quiet
    def support(self) -> tuple[Array, Array]:
        lower, upper = self.base.support()
        return self._forward(lower), self._forward(upper)

    def _preimage(self, x: ArrayLike) -> Array:
        """Rounding must not move the image of an end off that end."""
        y = self._back(np.maximum(floats(x), 0))
        for end in self.base.support():
            y = np.where(self._forward(end) == x, end, y)
        return y

    @quiet
    def log_density(self, x: ArrayLike) -> Array:
        x = floats(x)
        result = np.where((x < 0) | (x == np.inf), -np.inf, self._log_density_inside(x))
        if not np.any(x == 0):
            return result
        # At zero the density and the Jacobian can be 0 and inf. The trend on the way decides.
        near, nearer = (self._log_density_inside(self._forward(y)) for y in self._towards_zero())
        limit = np.where(
            np.abs(nearer - near) < 1e-6, nearer, np.where(nearer > near, np.inf, -np.inf)
        )
        return np.where(x == 0, limit, result)

    @abstractmethod
    def _towards_zero(self) -> tuple[Array, Array]:
        """Two values of the base whose images are tiny, the second more so."""

    @quiet
    def cdf(self, x: ArrayLike) -> Array:
        return self.base.cdf(self._preimage(x))

    @quiet
    def sf(self, x: ArrayLike) -> Array:
        return self.base.sf(self._preimage(x))

    @quiet
    def quantile(self, q: ArrayLike) -> Array:
        return self._forward(self.base.quantile(q))

    @quiet
    def upper_quantile(self, q: ArrayLike) -> Array:
        return self._forward(self.base.upper_quantile(q))

    @quiet
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        if self.base.shape != self.shape:
            return super().sample(n, rng)
        return self._forward(self.base.sample(n, rng))


@dataclass(frozen=True, eq=False)
class Power(_Increasing):
    """X^exponent, for a positive continuous X and a positive exponent.

    >>> print(Power(Gamma(1, 1), 2).mean())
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
        if isinstance(base, Mixture):
            powers = Power(base.components, exponent)
            mixture = Mixture(powers, base.weights, base.moments / exponent.max())
            return mixture.mean(), mixture.sd()
        if not hasattr(base, "moment"):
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

    def mean(self) -> Array:
        return self._mean_and_sd()[0]

    def sd(self) -> Array:
        return self._mean_and_sd()[1]


@dataclass(frozen=True, eq=False)
class Exp(_Increasing):
    """exp(X), for a continuous X. Moments of order `moments` and above are reported as missing.

    >>> print(Exp(StudentT(30, 0, 1)).mean())
    inf
    """

    moments: float = field(default=np.inf, metadata={"batched": False})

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
            base, scale, shift = base.base, scale * base.scale, scale * base.shift + shift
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

    def mean(self) -> Array:
        return self._mean_and_sd()[0] if self.moments > 1 else self._full(np.inf)

    def sd(self) -> Array:
        return self._mean_and_sd()[1] if self.moments > 2 else self._full(np.inf)


@dataclass(frozen=True, eq=False)
class Truncated(Fieldwise):
    """A continuous X given that lower ≤ X ≤ upper.

    >>> print(Truncated(StudentT(1, 0, 1), 0, np.inf).quantile(0.5).round(9))
    1.0
    """

    base: Distribution
    lower: Parameter
    upper: Parameter

    def __post_init__(self) -> None:
        super().__post_init__()
        lower, upper = self.support()
        if self.base.discrete or np.any(lower >= upper):
            raise InputError(
                f"{self.base} has no density between {self.lower} and {self.upper}. "
                "Choose a continuous distribution that covers some of that range."
            )

    def support(self) -> tuple[Array, Array]:
        lower, upper = self.base.support()
        return self._full(np.maximum(lower, self.lower)), self._full(np.minimum(upper, self.upper))

    @cached_property
    def _log_mass(self) -> Array:
        return log_mass(self.base, *self.support())

    def log_density(self, x: ArrayLike) -> Array:
        x = floats(x)
        inside = self.base.log_density(x) - self._log_mass
        return np.where((x < self.lower) | (x > self.upper), -np.inf, inside)

    def cdf(self, x: ArrayLike) -> Array:
        lower, upper = self.support()
        return self._share(lower, np.clip(floats(x), lower, upper))

    def sf(self, x: ArrayLike) -> Array:
        lower, upper = self.support()
        return self._share(np.clip(floats(x), lower, upper), upper)

    @quiet
    def _share(self, lower: Array, upper: Array) -> Array:
        return np.minimum(np.exp(log_mass(self.base, lower, upper) - self._log_mass), 1)

    def quantile(self, q: ArrayLike) -> Array:
        q = floats(q)
        return search_quantile(self, q, False, self._guess(q, 1 - q))

    def upper_quantile(self, q: ArrayLike) -> Array:
        q = floats(q)
        return search_quantile(self, q, True, self._guess(1 - q, q))

    @quiet
    def _guess(self, below: Array, above: Array) -> Array:
        """The quantile by way of the base's, which is exact unless its tails lose the range."""
        (lower, upper), mass = self.support(), np.exp(self._log_mass)
        left, right = self.base.cdf(lower) + below * mass, self.base.sf(upper) + above * mass
        guess = np.where(left < right, self.base.quantile(left), self.base.upper_quantile(right))
        # Otherwise: an exponential density falling from the higher end.
        at_lower, at_upper = self.density(lower), self.density(upper)
        falling = np.where(
            at_lower > at_upper, lower - np.log(above) / at_lower, upper + np.log(below) / at_upper
        )
        return np.where((guess > lower) & (guess < upper), guess, falling)

    @cached_property
    def _mean_and_sd(self) -> tuple[Array, Array]:
        return quantile_moments(self, floats, self.shape)

    def mean(self) -> Array:
        mean = self._mean_and_sd[0]
        return np.where(np.isfinite(self.base.mean()), mean, _missing_mean(self, mean))

    def sd(self) -> Array:
        sd = self._mean_and_sd[1]
        return np.where(np.isfinite(self.base.sd()), sd, _missing_sd(self, sd))


def _missing_mean(distribution: Distribution, if_bounded: Array) -> Array:
    left, right = np.isinf(distribution.support())
    return np.select([left & right, left, right], [np.nan, -np.inf, np.inf], if_bounded)


def _missing_sd(distribution: Distribution, if_bounded: Array) -> Array:
    return np.where(np.isinf(distribution.support()).any(axis=0), np.inf, if_bounded)


def _pick(distribution: Distribution, rows: Array, columns: Array) -> Distribution | None:
    """The members [rows, columns] of a two-dimensional batch, if it is made of arrays alone."""
    if not isinstance(distribution, Fieldwise):
        return None
    picked = {}
    for name, value in distribution._batched().items():
        if isinstance(value, Distribution):
            picked[name] = _pick(value, rows, columns)
        else:
            value = np.atleast_2d(value)
            picked[name] = value[rows % value.shape[0], columns % value.shape[1]]
    return None if any(v is None for v in picked.values()) else replace(distribution, **picked)
