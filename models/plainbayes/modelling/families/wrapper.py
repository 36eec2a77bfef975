"""A family that is made from another, and is like it in all that it does not change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.symbolic import Symbol

_KEPT = (
    *("name", "title", "support", "arguments", "size", "wider", "levels"),
    *("derived", "stood_in_for", "needs_pilot"),
)


class Wrapper(Family):
    """It has none of the inner family's closed forms."""

    is_glm = False

    def __init__(self, inner: Family) -> None:
        self.inner = inner
        for name in _KEPT:
            setattr(self, name, getattr(inner, name))

    def __repr__(self) -> str:
        return f"{type(self).__name__.lower()}({self.inner})"

    @property
    def mean_name(self) -> str:
        return self.inner.mean_name

    @property
    def is_proportional(self) -> bool:
        return self.inner.is_proportional

    def distribution(self, size: Array, *arguments: Array) -> Distribution:
        return self.inner.distribution(size, *arguments)

    def mean(self, *arguments: Array, size: Array | float = 1.0) -> Array:
        return self.inner.mean(*arguments, size=size)

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return self.inner.derive(values)

    def from_derived(self, values: Values) -> Values:
        return self.inner.from_derived(values)

    def outcome_moments(self, *parameters: Any) -> float:
        return self.inner.outcome_moments(*parameters[: len(self.inner.arguments)])

    def stand_ins(self, cells: Cells) -> Cells:
        """Cells that the inner family can take as they are, to start from."""
        return cells

    def statistic(self, cells: Cells) -> Array:
        return self.inner.statistic(self.stand_ins(cells))

    def starting_values(self, cells: Cells) -> Sequence[float]:
        return self.inner.starting_values(self.stand_ins(cells))

    def ends(self, cells: Cells, argument: Argument) -> Array:
        return self.inner.ends(cells, argument)

    def symbolic_inputs(self, outcome: Array, size: Array) -> Values:
        return self.inner.symbolic_inputs(outcome, size)

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        return self.inner.symbolic_density(data, *symbols)

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        return self.inner.symbolic_tail(data, upper, *symbols)

    def symbolic_draw(self, size: Tensor, arguments: Sequence[Tensor], shape: Tensor) -> Tensor:
        return self.inner.symbolic_draw(size, arguments, shape)


class Measured(Wrapper):
    """The family with another measure of a row's distribution in the place of its mean.

    So forecasts, averages and contrasts serve a category's share, a median or a chance of survival.
    `of_values` turns outcomes into numbers whose mean the measure is, or into NaN if it is no mean.
    """

    def __init__(
        self,
        inner: Family,
        name: str,
        label: str,
        bounds: Bounds,
        measure: Callable[[Distribution], Array],
        of_values: Callable[[Array], Array],
    ) -> None:
        super().__init__(inner)
        self.arguments = (replace(inner.first, is_mean=False), *inner.arguments[1:])
        self.label, self._name, self._bounds, self._measure = label, name, bounds, measure
        self.of_values = of_values

    @property
    def mean_name(self) -> str:
        return self._name

    @property
    def mean_range(self) -> Bounds:
        return self._bounds

    @property
    def is_proportional(self) -> bool:
        return not self.size.name

    def mean(self, *arguments: Array, size: Array | float = 1.0) -> Array:
        return self._measure(self.inner.distribution(size, *arguments))
