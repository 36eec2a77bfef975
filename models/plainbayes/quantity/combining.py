"""A NumPy function of the quantities of one fit: exact where that is simple, else from draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, log
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.errors import InputError
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite.monotone import Function, Monotone
from plainbayes.maths.distributions.empirical import Atoms, Draws, Simulated, tail_order
from plainbayes.maths.special import quiet
from plainbayes.quantity.origin import MOST_DRAWS, Origin, shared
from plainbayes.quantity.ranges import Known, image, order_after, range_of
from plainbayes.quantity.tails import Tails

# Functions that rise wherever they are defined: the inverse of each, and its derivative.
_RISING: dict[str, tuple[Function, Function]] = {
    "log": (np.exp, lambda x: 1 / x),
    "log2": (np.exp2, lambda x: 1 / (x * log(2))),
    "log10": (lambda y: 10**y, lambda x: 1 / (x * log(10))),
    "log1p": (np.expm1, lambda x: 1 / (1 + x)),
    "expm1": (np.log1p, np.exp),
    "logit": (special.expit, lambda x: 1 / (x * (1 - x))),
    "expit": (special.logit, lambda x: special.expit(x) * special.expit(-x)),
}
SIMULATED = "simulated draws."
_MOST_EXACT = 1000  # variables, each of whose moments takes hundreds of quantiles


class Operand(Protocol):
    """What is needed of a Quantity."""

    @property
    def distribution(self) -> Distribution: ...
    @property
    def origin(self) -> Origin | None: ...
    @property
    def tails(self) -> Tails | None: ...
    def __len__(self) -> int: ...
    def joint_draws(self, index: Array, n: int | None, seed: int | None) -> Array: ...


@dataclass(frozen=True, eq=False)
class Combination:
    """`function(*operands)`, variable by variable. One variable stands against each of many."""

    function: np.ufunc
    operands: Sequence[Operand | float]
    names: Sequence[str]

    @cached_property
    def quantities(self) -> list[Operand]:
        return [one for one in self.operands if not isinstance(one, float)]

    @cached_property
    def origin(self) -> Origin | None:
        origin = shared([one.origin for one in self.quantities])
        return origin and replace(origin, work=max(origin.work, 8 * len(self.names)))

    @property
    def draws(self) -> int | None:
        return self.origin.draws if self.origin else MOST_DRAWS

    def joint(self, index: Array, n: int | None, seed: int | None) -> Array:
        parts = [one.joint_draws(self._own(one, index), n, seed) for one in self.quantities]
        return self._of(*parts)

    def diagnostics(self, index: Array) -> pd.DataFrame:
        """The sampler's columns. A mean without an sd has no Monte Carlo error."""
        assert self.origin and self.origin.diagnose
        parts = (self.joint(index[part], None, None) for part in chunks(len(index), self._count))
        found = pd.concat(map(self.origin.diagnose, parts), ignore_index=True)
        return found.assign(mcse=found["mcse"].where(np.isfinite(self.distribution.sd())[index]))

    @property
    def tails(self) -> Tails | None:
        tailed = [(one, one.tails) for one in self.quantities if one.tails]
        if not tailed:
            return None
        if len(self.quantities) == 1:
            return tailed[0][1].mapped(self._of)
        return Tails(
            lambda index: np.min(
                [tails.unsettled(self._own(one, index)) + 0 * index for one, tails in tailed], 0
            )
        )

    @property
    def distribution(self) -> Distribution:
        return self._exact or self._from_points or self._from_draws

    @property
    def notes(self) -> list[str]:
        sampled, found = self.origin and self.origin.diagnose, []
        if not (self._exact or self._from_points or sampled):
            found.append(f"This is from {self._count:,} {SIMULATED}")
        if self.function is np.divide and not self._order[0].any():
            ends = range_of(self._known[-1])
            if ends.lower < 0 < ends.upper:
                found.append(
                    "A ratio to something that can pass through 0 has no mean or sd. Read the "
                    "median and the interval."
                )
                found += self._either_sign()
        return found

    def _either_sign(self) -> list[str]:
        below = np.atleast_1d(self.quantities[-1].distribution.cdf(0.0))
        if (chance := np.minimum(below, 1 - below).max()) < 0.025:
            return []
        return [
            f"The divisor has the other sign with probability {chance:.0%}, so the ratio may be "
            f"huge in either direction, and values near 0 may be unlikely though inside the "
            f"interval. Report the divisor itself too."
        ]

    def _own(self, quantity: Operand, index: Array) -> Array:
        return index if len(quantity) == len(self.names) else np.zeros(1, int)

    @quiet
    def _of(self, *values: Array) -> Array:
        given = iter(values)
        return self.function(*(x if isinstance(x, float) else next(given) for x in self.operands))

    @property
    def _known(self) -> list[Known]:
        return [one if isinstance(one, float) else one.distribution for one in self.operands]

    @cached_property
    def _order(self) -> tuple[Array, bool]:
        return order_after(self.function, self._known)

    @property
    def _count(self) -> int:
        return self.draws or (self.origin.size if self.origin else MOST_DRAWS)

    @cached_property
    def _exact(self) -> Distribution | None:
        """Of one quantity: any function on a grid, or a monotone one of a continuous variable."""
        source = self.quantities[0].distribution
        if len(self.quantities) > 1 or isinstance(source, Draws | Simulated):
            return None
        if isinstance(source, Atoms):
            values = self._of(source.values)
            if not np.isfinite(values).all():
                return None
            order = np.argsort(values, axis=0)
            weights = np.take_along_axis(source.weights, order, 0)
            values = np.take_along_axis(values, order, 0)
            return Atoms(values, weights) if np.diff(values, axis=0).all() else None
        if source.discrete or len(self.names) > _MOST_EXACT:
            return None
        ends, inverse = range_of(source), self._inverse(source)
        if inverse is None or np.isnan(self._of(np.array([ends.lower, ends.upper]))).any():
            return None
        moments, in_tail = self._order
        if in_tail:
            moments = np.minimum(moments, self._far_order(source))
        return Monotone(source, self._of, *inverse, moments)

    def _inverse(self, source: Distribution) -> tuple[Function, Function] | None:
        positive = range_of(source).lower >= 0
        match self.function.__name__, self.operands:
            case "power", [_, float(k)] if positive and k:
                return lambda y: y ** (1 / k), lambda x: k * x ** (k - 1)
            case "power", [float(c), _] if c > 0 and c != 1:
                return lambda y: np.log(y) / log(c), lambda x: log(c) * c**x
            case "divide", [float(c), _] if positive and c:
                return lambda y: np.abs(c / y), lambda x: c / x**2
        return _RISING.get(self.function.__name__)

    @quiet
    def _far_order(self, source: Distribution) -> Array:
        """The exponent of the result's tails, with slack so that 1 or 2 does not pass for more."""
        levels = np.array([[1e-9], [1e-12]])
        ends = (source.quantile(levels), source.upper_quantile(levels))
        growth = np.max([np.diff(np.log(np.abs(self._of(x))), axis=0)[0] for x in ends], axis=0)
        return np.where(growth <= 0, inf, np.nan_to_num(log(1000) / growth) - 0.01)

    @cached_property
    def _from_points(self) -> Distribution | None:
        """Of one quantity's own points, unless many more can be drawn."""
        source = self.quantities[0].distribution
        if len(self.quantities) > 1 or not isinstance(source, Draws):
            return None
        if self.origin and 16 * source.n < self._count:
            return None
        return self._empirical(lambda index: self._of(source.values[:, index]), source.n)

    @cached_property
    def _from_draws(self) -> Distribution:
        return self._empirical(lambda index: self.joint(index, self.draws, None), self._count)

    def _empirical(self, simulate: Callable[[Array], Array], n: int) -> Distribution:
        """The draws are kept if they are few, and otherwise made again as needed."""
        everyone, bounds = np.arange(len(self.names)), image(self.function, self._known)
        moments, in_tail = self._order
        moments = np.broadcast_to(moments, everyone.shape).astype(float)
        few = n * len(everyone) <= 4 * CHUNK_ELEMENTS
        for part in [slice(None)] if few else chunks(len(everyone), n):
            values = simulate(everyone[part])
            self._refuse_undefined(values, everyone[part])
            if in_tail and moments[part].any():
                moments[part] = np.minimum(moments[part], tail_order(np.abs(values)))
        whole = None if all(one.distribution.discrete for one in self.quantities) else False
        if few:
            return Draws(values, bounds, moments, whole)
        return Simulated(simulate, len(everyone), n, bounds, moments, whole)

    def _refuse_undefined(self, values: Array, index: Array) -> None:
        if (share := np.isnan(values).mean(axis=0)).any():
            raise InputError(
                f"{self.names[index[share.argmax()]]} is undefined in {100 * share.max():.2g}% of "
                f"the draws, as is 0 / 0, or the logarithm or root of a negative number. Use a "
                f"function that is defined for every value, such as a difference."
            )
