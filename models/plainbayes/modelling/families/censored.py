"""The likelihood of outcomes that are censored or truncated.

A row that is known only to lie in a range counts as the probability of that range. A row that could
be seen only within a range is divided by the probability of that one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.special import log_between, quiet
from plainbayes.modelling import symbolic
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.families.wrapper import Wrapper
from plainbayes.modelling.symbolic import Symbol, owned, taken, within

SIGNS = {"seen": 1, "visible": -1}


class Range(NamedTuple):
    """Some rows, whose range is above `low` and at most `high`. None is no limit."""

    rows: Array
    low: Array | None
    high: Array | None


def half_open(family: Family, low: Array, high: Array, size: Array) -> tuple[Array, Array]:
    """Ranges that hold both their ends, as (above, at most]. The support's ends are infinite."""
    support = family.support
    above = np.ceil(low) - 1 if support.whole else low
    top = size if family.size.caps else support.bounds.upper
    return np.where(low <= support.bounds.lower, -inf, above), np.where(high >= top, inf, high)


class Censored(Wrapper):
    """Its cells have `limits`. Its forecasts are of the outcome itself, uncensored."""

    def _ranges(self, limits: Array, size: Array) -> Iterator[tuple[str, str, Range]]:
        """For what was seen and what was visible, the rows with each kind of range."""
        unknown = limits[:, 0] < limits[:, 1]
        for role, chosen, ends in zip(SIGNS, (unknown, True), np.split(limits.T, 2), strict=True):
            low, high = half_open(self, ends[0], ends[1], size)
            for kind, has in (("above", (1, 0)), ("below", (0, 1)), ("between", (1, 1))):
                index = np.flatnonzero(chosen & ((low > -inf) == has[0]) & ((high < inf) == has[1]))
                if len(index):
                    own = low[index] if has[0] else None, high[index] if has[1] else None
                    yield role, kind, Range(index, *own)

    @quiet
    def log_seen(self, outcome: Distribution, limits: Array, size: Array) -> Array:
        """Of each row, which is along the last axis of the distribution."""
        found = np.zeros(np.broadcast_shapes(outcome.shape, size.shape))

        def part(index: Array) -> Distribution:
            return outcome.take(index) if outcome.shape[-1:] not in ((), (1,)) else outcome

        known = np.flatnonzero(limits[:, 0] == limits[:, 1])
        found[..., known] = part(known).log_density(limits[known, 0])
        for role, _, (index, low, high) in self._ranges(limits, size):
            rows = part(index)
            if low is None or high is None:
                (end,) = (x for x in (low, high) if x is not None)
                logs = rows.log_tail(end, upper=high is None)
            else:
                logs = log_between(
                    *((rows.log_tail(x, False), rows.log_tail(x, True)) for x in (low, high))
                )
            found[..., index] += SIGNS[role] * logs
        return np.where(found < inf, found, -inf)

    def log_likelihood(self, cells: Cells, *arguments: Array) -> Array:
        assert cells.limits is not None
        outcome = self.distribution(cells.size, *arguments)
        return cells.repeats * self.log_seen(outcome, cells.limits, cells.size)

    def cost(self, cells: Cells) -> int:
        """A tail is worth two densities, and a range with two ends takes four tails."""
        assert cells.limits is not None
        ranges = self._ranges(cells.limits, cells.size)
        return len(cells) + sum(len(x.rows) * (8 if k == "between" else 2) for _, k, x in ranges)

    def stand_ins(self, cells: Cells) -> Cells:
        """The middle of an interval; and for a lower limit of 0, which says nothing, the mean."""
        if self.support.whole:
            return cells
        assert cells.limits is not None
        low, high = cells.limits.T[:2]
        middle = np.where(np.isfinite(low) & np.isfinite(high), low / 2 + high / 2, cells.outcome)
        middle = np.where(middle < self.support.bounds.upper, middle, cells.outcome)
        empty = (low < high) & (middle <= self.support.bounds.lower)
        usual = middle[~empty].mean() if not empty.all() else 0.5
        return replace(cells, outcome=np.where(empty, usual, middle))

    def ends(self, cells: Cells, argument: Argument) -> Array:
        assert cells.limits is not None
        inner, (low, high) = self.inner.ends(cells, argument), cells.limits.T[:2]
        if argument != self.first:
            return inner
        above, at_most = half_open(self, low, high, cells.size)
        pushed = argument.direction * (np.isinf(at_most).astype(int) - np.isinf(above))
        return np.where(low == high, inner, pushed)

    # In PyTensor

    def row_inputs(self, cells: Cells) -> Values:
        assert cells.limits is not None
        inputs: Values = {}

        def add(name: str, index: Array, **values: Array | None) -> None:
            found = {"index": index.astype(np.int32), "repeats": cells.repeats[index]}
            for end, value in values.items():
                if value is not None:
                    found |= owned(end, self.inner.symbolic_inputs(value, cells.size[index]))
            inputs.update(owned(name, found))

        if len(known := np.flatnonzero(cells.limits[:, 0] == cells.limits[:, 1])):
            add("known", known, at=cells.limits[known, 0])
        for role, kind, (index, low, high) in self._ranges(cells.limits, cells.size):
            add(f"{role}_{kind}", index, low=low, high=high)
        return inputs

    def _terms(
        self, data: Mapping[str, Tensor], symbols: Sequence[Symbol]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """For each kind of row that there is: their positions, and their log likelihoods."""
        for name in dict.fromkeys(key.partition(".")[0] for key in data):
            rows = within(data, name)
            own, (role, _, kind) = taken(symbols, rows["index"]), name.partition("_")

            def tail(end: str, upper: bool, rows: Values = rows, own: list[Symbol] = own) -> Tensor:
                return self.inner.symbolic_tail(within(rows, end), upper, *own)

            if role == "known":
                logs = self.inner.symbolic_density(within(rows, "at"), *own)
            elif kind == "between":
                logs = symbolic.log_between(
                    *((tail(x, False), tail(x, True)) for x in ("low", "high"))
                )
            else:
                logs = tail("low", True) if kind == "above" else tail("high", False)
            yield rows["index"], SIGNS.get(role, 1) * rows["repeats"] * logs

    def symbolic_rows(self, data: Mapping[str, Tensor], count: int, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        total = pt.zeros(count, dtype="float64")
        for index, logs in self._terms(data, symbols):
            total = total[index].inc(logs)
        return total

    def fast_log_likelihood(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        return sum(logs.sum() for _, logs in self._terms(data, symbols))
