"""Proportional hazards on a smooth baseline: H(t) = hazard × H₀(t).

In a Weibull, log H rises along log t with one slope, its shape. Here the slope has a value at each
of a few knots, and changes in a straight line between them. So the hazard can rise and then fall,
and past the outer knots it goes on as a Weibull's. H₀ is 1 at one of the knots, the anchor.

The default for each shape is log-normal about their common level, with an sd of 1.5.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.lifetimes import BentWeibull
from plainbayes.modelling.families.amounts import default_amount
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.families.lifetimes import Lifetimes, rough_weibull
from plainbayes.modelling.links import LOG
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Default
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.request import Request
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.symbolic import Symbol

BEND = 1.5  # the sd of a shape's logarithm
KNOTS = {0: 1, 10: 3, 50: 6, 2000: 10}  # from so many events on, so many knots


def _default_shape(pilot: Pilot, name: str) -> Default:
    logs = [np.log(value) for key, value in pilot.values.items() if key.startswith("shape")]
    return Default(prior("lognormal", np.mean(logs, axis=0), BEND))


def _anchor(knots: Array, cells: Cells, events: Array, strata: Strata) -> int:
    """The knot at which all the groups know their H best: after events, with rows still at risk.

    Before a group's first event, its H trades off against its shapes on a ridge that NUTS cannot
    follow.
    """

    def doubt(knot: float) -> float:
        before = strata.total(events * (cells.outcome <= knot))
        at_risk = strata.total(cells.count * (cells.outcome >= knot))
        return float((1 / (np.minimum(before, at_risk) + 0.5)).sum())

    return int(np.argmin([*map(doubt, knots)])) if len(strata) > 1 else len(knots) // 2


@dataclass(frozen=True, eq=False)
class _Anchored(BentWeibull):
    """Its first parameter is H at the knot numbered `anchor`."""

    anchor: int

    @cached_property
    def _at_first_knot(self) -> Array:
        rises = [width * (left + right) / 2 for _, width, left, right in self._pieces]
        return np.log(self.parameters[0]) - sum(rises[: self.anchor])


class Survival(Lifetimes):
    """Times to an event, with a hazard of any smooth shape that predictors multiply.

    Coefficients are log hazard ratios, as in Cox's model. `event=` names the column that is false
    where the event had not yet happened.
    """

    name = "survival"
    title = "Proportional hazards"

    def __init__(self, knots: Sequence[float] = (1.0,)) -> None:
        """The knots may be in any order, and the one in the middle place is the anchor."""
        self.log_knots = np.log(sorted(knots))
        self.anchor = sorted(knots).index(knots[len(knots) // 2])
        shapes = (
            Argument(f"shape{k + 1}", POSITIVE, _default_shape, meaning="shape", held=BEND)
            for k in range(len(knots))
        )
        hazard = Argument("hazard", POSITIVE, default_amount, (LOG,), "hazard", direction=-1)
        self.arguments = (hazard, *shapes)

    def __repr__(self) -> str:
        return f"survival({len(self.log_knots)})"

    def as_asked(self, request: Request, has_predictors: bool) -> Self:
        return type(self)(request.knots) if request.knots else self

    def settled(self, request: Request, cells: Cells) -> Request:
        """The knots are at even quantiles of the events' times."""
        if request.knots:
            return request
        times, count = cells.outcome, cells.count * (cells.outcome > 0)
        if cells.limits is not None and (happened := np.isfinite(cells.limits[:, 1])).any():
            times, count = cells.limits[:, 1], cells.count * happened * (cells.limits[:, 1] > 0)
        most = max(knots for events, knots in KNOTS.items() if count.sum() >= events)
        levels = np.linspace(0.01, 0.99, most) if most > 1 else [0.5]
        knots = np.unique(np.quantile(times, levels, weights=count, method="inverted_cdf"))
        anchor = _anchor(knots, cells, count, Strata.of(cells, request.by)[0])
        return replace(request, knots=tuple(np.roll(knots, len(knots) // 2 - anchor).tolist()))

    def distribution(self, size: Array, *arguments: Array) -> Distribution:
        return _Anchored(arguments, self.log_knots, self.anchor)

    def starting_values(self, cells: Cells) -> Sequence[float]:
        scale, shape = rough_weibull(cells)
        anchor = np.exp(self.log_knots[self.anchor])
        return [(anchor / scale) ** shape, *[shape] * len(self.log_knots)]

    def symbolic_inputs(self, outcome: Array, size: Array) -> Values:
        """Each knot's share of the slope at each time, and its integral from the anchor."""
        log_time, knots = np.log(outcome), self.log_knots
        points = np.unique(np.concatenate([log_time, knots]))
        at, anchor = (np.searchsorted(points, x) for x in (log_time, knots[self.anchor]))
        inputs = {"log_time": log_time}
        for k, peak in enumerate(np.eye(len(knots))):
            share = np.interp(points, knots, peak)
            area = np.cumsum([0, *(np.diff(points) * (share[1:] + share[:-1]) / 2)])
            inputs |= {f"share{k}": share[at], f"area{k}": area[at] - area[anchor]}
        return inputs

    def symbolic_hazard(
        self, data: Mapping[str, Tensor], *symbols: Symbol
    ) -> tuple[Tensor, Tensor]:
        import pytensor.tensor as pt

        hazard, *shapes = symbols
        rise, slope = (
            sum(shape.x * data[f"{name}{k}"] for k, shape in enumerate(shapes))
            for name in ("area", "share")
        )
        return hazard.log + rise, pt.log(slope)

    def symbolic_draw(self, size: Tensor, arguments: Sequence[Tensor], shape: Tensor) -> Tensor:
        """The time at which H reaches an exponential draw."""
        import pymc as pm
        import pytensor.tensor as pt

        hazard, *shapes = arguments
        pieces = list(zip(np.diff(self.log_knots), shapes, shapes[1:], strict=False))
        rises = [width * (left + right) / 2 for width, left, right in pieces]
        rise = pt.log(pm.Exponential.dist(hazard, size=shape)) + sum(rises[: self.anchor])
        log_time = self.log_knots[0] + pt.minimum(rise, 0) / shapes[0]
        for (width, left, right), whole in zip(pieces, rises, strict=True):
            part = pt.clip(rise, 0, whole)
            log_time += (
                2 * part / (left + pt.sqrt(abs(left**2 + 2 * (right - left) * part / width)))
            )
            rise -= whole
        return pt.exp(log_time + pt.maximum(rise, 0) / shapes[-1])


FAMILY = Survival()
