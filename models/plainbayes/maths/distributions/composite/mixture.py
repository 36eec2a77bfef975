"""Weighted mixtures of distributions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import Distribution, Parameter, floats
from plainbayes.maths.distributions.continuous import Beta, Gamma, Normal
from plainbayes.maths.distributions.numerical import missing_mean, missing_sd, search_quantile
from plainbayes.maths.special import quiet


@dataclass(frozen=True, eq=False)
class Mixture(Distribution):
    """k mixtures of n components each: `components` has shape (n, k) and `weights` shape (n,).

    The components are counts or continuous. Moments of order `moments` and above are reported as
    missing, for finite mixtures that stand for a distribution with heavier tails.

    >>> print(Mixture(Normal([[-5], [5]], 1)).quantile(0.975).round(3))
    [6.645]
    """

    components: Distribution
    weights: Parameter = None
    moments: float = np.inf

    def __post_init__(self) -> None:
        assert self.whole_numbers or not self.discrete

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
        # A matrix product would round differently on different numbers of threads.
        return np.einsum("n,...nk->...k", self._shares[self._shares > 0], self._present(values))

    def _log_average(self, logs: Array) -> Array:
        peak = self._present(logs).max(axis=-2, keepdims=True)
        peak = np.where(np.isfinite(peak), peak, 0)
        return np.log(self._average(np.exp(logs - peak))) + peak[..., 0, :]

    def _probability(self, values: Array) -> Array:
        """An average that is exactly 1 where all its terms are."""
        return np.where(
            self._present(values).min(axis=-2) == 1, 1, np.minimum(self._average(values), 1)
        )

    def _combine(self, x: Array, combine: Callable[[Distribution, Array], Array]) -> Array:
        """combine(components, x) in pieces, with an axis for the components put into x."""
        n, k = self.components.shape
        shape = np.broadcast_shapes(x.shape, (k,))
        rows = np.broadcast_to(x, shape).reshape(-1, k)
        result = np.empty(rows.shape)
        for elements in chunks(k, 8 * n):
            part = self.components.take(elements)
            for piece in chunks(len(rows), 8 * n * part.shape[-1]):
                result[piece, elements] = combine(part, rows[piece, None, elements])
        return result.reshape(shape)

    def support(self) -> tuple[Array, Array]:
        lower, upper = self.components.support()
        return self._present(lower).min(axis=0), self._present(upper).max(axis=0)

    def _log_density(self, x: Array) -> Array:
        return self._combine(x, lambda part, x: self._log_average(part.log_density(x)))

    def _cdf(self, x: Array, upper: bool) -> Array:
        return self._combine(x, lambda part, x: self._probability(part.tail(x, upper)))

    def _quantile(self, q: Array, upper: bool) -> Array:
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
        start = stand_in.tail_quantile(q, upper) - 0.5 * self.discrete
        return search_quantile(self, q, upper, start, sd)

    @cached_property
    @quiet
    def _mean_and_sd(self) -> tuple[Array, Array]:
        n, k = self.components.shape
        mean, sd = np.empty((2, k))
        for elements in chunks(k, n):
            part = self.components.take(elements)
            means, sds = part.mean(), part.sd()
            mean[elements] = self._average(means)
            offsets = means - mean[elements]
            unit = self._present(np.maximum(sds, np.abs(offsets))).max(axis=0) + 1e-300
            spread = unit * np.sqrt(self._average((sds / unit) ** 2 + (offsets / unit) ** 2))
            sd[elements] = np.where(np.isfinite(unit), spread, np.inf)
        return mean, sd

    def mean(self) -> Array:
        mean = self._mean_and_sd[0].copy()
        return mean if self.moments > 1 else missing_mean(self, mean)

    def sd(self) -> Array:
        sd = self._mean_and_sd[1].copy()
        return sd if self.moments > 2 else missing_sd(self, sd)

    def take(self, index: Array | slice) -> "Mixture":
        return replace(self, components=self.components.take(index))
