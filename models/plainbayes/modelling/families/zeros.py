"""Zeros from a process of their own, which gives one with probability `zero`.

Otherwise the outcome is from the family, which with inflation may give 0 too, and past a hurdle
may not. The default for `zero` is Jeffreys', beta(1/2, 1/2).
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import UNIT, Bounds
from plainbayes.maths.distributions import zeros
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.families.binomial import P
from plainbayes.modelling.families.wrapper import Wrapper
from plainbayes.modelling.links import LOGIT
from plainbayes.modelling.symbolic import Symbol, owned, taken, within

ZERO = Argument(
    "zero", UNIT, P.default, (LOGIT,), "chance of a zero", lacking=("zeros", "values above 0")
)


class Zeros(Wrapper):
    """The mean is that of the whole outcome, zeros included."""

    def __init__(self, inner: Family, hurdle: bool) -> None:
        super().__init__(inner)
        self.hurdle = hurdle
        self.title = f"{inner.title} {'hurdle' if hurdle else 'zero-inflated'}"
        self.support = inner.support.with_zeros(hurdle)
        apart = "where it is not 0" if hurdle else "apart from the extra zeros"
        first = replace(inner.first, is_mean=False, meaning=f"{inner.first.meaning} {apart}")
        extra = ZERO if hurdle else replace(ZERO, meaning="chance of an extra zero")
        self.arguments = (first, *inner.arguments[1:], extra)

    def __repr__(self) -> str:
        return f"{'hurdle' if self.hurdle else 'inflated'}({self.inner})"

    @property
    def mean_name(self) -> str:
        return "overall_mean"

    @property
    def mean_range(self) -> Bounds:
        return self.inner.mean_range

    @property
    def is_proportional(self) -> bool:
        return not self._is_cut

    @property
    def _is_cut(self) -> bool:
        """Whether the inner family's own zeros are cut off."""
        return self.hurdle and self.support.whole

    def distribution(self, size: Array, *arguments: Array) -> Distribution:
        kind = zeros.Hurdle if self.hurdle else zeros.ZeroInflated
        return kind(self.inner.distribution(size, *arguments[:-1]), arguments[-1])

    def mean(self, *arguments: Array, size: Array | float = 1.0) -> Array:
        if self._is_cut:
            return self.distribution(np.asarray(size), *arguments).mean() / size
        return (1 - arguments[-1]) * self.inner.mean(*arguments[:-1])

    def stand_ins(self, cells: Cells) -> Cells:
        """An amount of 0 stands as the mean of the others."""
        if self.support.whole:
            return cells
        above = cells.outcome > 0
        usual = np.average(cells.outcome, weights=cells.count * above) if above.any() else 0.5
        return replace(cells, outcome=np.where(above, cells.outcome, usual))

    def starting_values(self, cells: Cells) -> Sequence[float]:
        above = cells.outcome > 0
        share = (cells.count @ ~above + 0.5) / (cells.count.sum() + 1)
        start = super().starting_values(cells.take(above) if above.any() else cells)
        return [*start, share if self.hurdle else share / 2]

    def ends(self, cells: Cells, argument: Argument) -> Array:
        """Past a hurdle, a count of 1 is as low as one can be."""
        if argument.name == ZERO.name:
            return np.where(cells.outcome == 0, 1, -1)
        if argument != self.first:
            return np.zeros(len(cells), int)
        inner = self.inner.ends(cells, self.inner.first)
        return np.where(cells.outcome <= self._is_cut, -1, inner)

    # In PyTensor

    def _log_factor(self, size: Tensor, symbols: Sequence[Symbol]) -> Tensor:
        """What multiplies the inner family's probability of each value above 0."""
        import pytensor.tensor as pt

        *inner, zero = symbols
        if self._is_cut:
            return zero.log_complement - pt.log1mexp(self.inner.symbolic_zero(size, *inner))
        return zero.log_complement

    def symbolic_zero(self, size: Tensor, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        *inner, zero = symbols
        if self.hurdle:
            return zero.log
        return zero.log + pt.softplus(self.inner.symbolic_zero(size, *inner) - zero.logit)

    def symbolic_inputs(self, outcome: Array, size: Array) -> Values:
        """The inner family gets no amount of 0, whose logarithm would spoil the gradient."""
        above = outcome if self.support.whole else np.where(outcome > 0, outcome, 0.5)
        inner = owned("inner", self.inner.symbolic_inputs(above, size))
        return {"is_zero": 1.0 * (outcome == 0), "size": size, **inner}

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        above = self.inner.symbolic_density(within(data, "inner"), *symbols[:-1])
        above = above + self._log_factor(data["size"], symbols)
        return pt.switch(data["is_zero"], self.symbolic_zero(data["size"], *symbols), above)

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        above = self.inner.symbolic_tail(within(data, "inner"), True, *symbols[:-1])
        above = above if self.support.whole else pt.switch(data["is_zero"], 0.0, above)
        above = above + self._log_factor(data["size"], symbols)
        return above if upper else pt.log1mexp(above)

    def symbolic_draw(self, size: Tensor, arguments: Sequence[Tensor], shape: Tensor) -> Tensor:
        import pymc as pm

        if self._is_cut:
            kind, keywords = self.inner.pymc(size, *arguments[:-1])
            drawn = pm.Truncated.dist(kind.dist(**keywords), lower=1, size=shape)
        else:
            drawn = self.inner.symbolic_draw(size, arguments[:-1], shape)
        return drawn * (1 - pm.Bernoulli.dist(arguments[-1], size=shape))

    def fast_inputs(self, cells: Cells, shared: Container[str]) -> Values:
        """The rows above 0 go to the inner family's own fast form."""
        inputs: Values = {}
        for name, chosen in (("none", cells.outcome == 0), ("some", cells.outcome > 0)):
            found = {"index": np.flatnonzero(chosen).astype(np.int32), "size": cells.size[chosen]}
            inputs |= owned(name, found | {"repeats": cells.count[chosen]})
        above = cells.take(cells.outcome > 0).as_kind(self.inner.reduction)
        return inputs | owned("inner", self.inner.fast_inputs(above, shared))

    def fast_log_likelihood(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        none, some = within(data, "none"), within(data, "some")
        of_none, of_some = taken(symbols, none["index"]), taken(symbols, some["index"])
        return (
            (none["repeats"] * self.symbolic_zero(none["size"], *of_none)).sum()
            + (some["repeats"] * self._log_factor(some["size"], of_some)).sum()
            + self.inner.fast_log_likelihood(within(data, "inner"), *of_some[:-1])
        )
