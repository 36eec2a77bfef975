"""count ~ NegativeBinomial(mean = rate × exposure, shape), with variance mean + mean² / shape.

It is a Poisson whose rate varies from row to row as a Gamma. Jeffreys' Poisson prior would leave
the posterior improper, so the default for the rate is a wide log-normal about the pilot's.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions import counts
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Exponents, Family
from plainbayes.modelling.families.overdispersion import log_rising, tally
from plainbayes.modelling.families.poisson import LARGEST_MEAN, RATE, smoothed_rate
from plainbayes.modelling.links import LOG
from plainbayes.modelling.pilot import Pilot, reach
from plainbayes.modelling.priors.parameter import Default, Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import EVENTS, EXPOSURE
from plainbayes.modelling.symbolic import Symbol, log_beta_tail

FEWEST_EVENTS = 8  # rows with events; fewer leave the mean with a tail that only the prior ends


def _default_rate(pilot: Pilot, name: str) -> Default:
    rate, dispersed = pilot.values[name], np.isfinite(pilot.values["shape"])
    sparse = dispersed & (pilot.freedom + 1 < FEWEST_EVENTS) & ("shape" not in pilot.given)
    wide = np.clip(reach(pilot.freedom) * pilot.error / rate, 2.5, 10)
    held = sparse | (pilot.freedom < 2)  # with hardly an event, the error says nothing
    chosen, note = prior("lognormal", np.log(rate), np.where(held, 2.5, wide)), ""
    if sparse.any():
        note = (
            f"{pilot.subject(sparse)} fewer than {FEWEST_EVENTS} counts above 0, which say little "
            f"about how large one can be. The top of the interval for the mean rests on the "
            f"default prior."
        )
    return Default(chosen, jeffreys=prior("power", -1), note=note)


def _default_shape(pilot: Pilot, name: str) -> Default:
    """Nearly flat in 1 / √shape near 0, so that data as regular as a Poisson's can say so.

    It falls away steeply below its scale, so that is kept under the pilot's shape.
    """
    note = pilot.unlimited(name, "no more spread than a Poisson allows")
    return Default(prior("inv_gamma", 0.4, 0.3 * np.minimum(pilot.values[name], 1)), note=note)


class NegativeBinomial(Family):
    """Counts that vary more than a Poisson's: the variance is mean + mean² / shape."""

    name = "negative_binomial"
    title = "Negative binomial"
    support = EVENTS
    size = EXPOSURE
    arguments = (
        replace(RATE, default=_default_rate),
        Argument("shape", POSITIVE, _default_shape, (LOG,), "shape"),
    )

    def distribution(self, exposure: Array, rate: Array, shape: Array) -> Distribution:
        return counts.NegativeBinomial(rate * exposure, shape)

    def pymc(self, exposure: Tensor, rate: Tensor, shape: Tensor) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        # PyMC wants a mean above 0, and a row without exposure has none.
        return pm.NegativeBinomial, {
            "mu": pm.math.clip(rate * exposure, 1e-300, LARGEST_MEAN),
            "alpha": shape,
        }

    def guess_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        expected = first * cells.size
        excess = strata.total(cells.repeats * ((cells.outcome - expected) ** 2 - expected))
        scale = strata.total(cells.repeats * expected**2) + 1
        return [np.maximum(scale / np.maximum(excess, np.sqrt(scale)), 0.2)]

    def smoothed(self, cells: Cells, typical: float) -> Array:
        return smoothed_rate(cells, typical)

    def tails(
        self, cells: Cells, strata: Strata, rate: Parameter, shape: Parameter
    ) -> Sequence[Exponents]:
        least = shape.prior.arguments[0] if shape.prior.fixed else max(shape.bounds.lower, 1e-9)
        events = strata.total(cells.repeats * (cells.outcome > 0))
        return [(events, -least * strata.total(cells.repeats * (cells.size > 0))), (events, 0)]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        mean, shape = data["size"] * symbols[0].x, symbols[1].x
        return log_beta_tail(
            shape, data["outcome"] + 1, shape / (shape + mean), mean / (shape + mean), upper
        )

    def symbolic_zero(self, size: Tensor, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        rate, shape = symbols
        return -shape.x * pt.log1p(size * rate.x / shape.x)

    def fast_inputs(self, cells: Cells, shared: Container[str]) -> Values:
        distinct, frequency = tally(cells.outcome, cells.repeats, merge="shape" in shared)
        rows = {"events": cells.outcome, "exposure": cells.size, "repeats": cells.repeats}
        return {**rows, "distinct": distinct, "frequency": frequency}

    def fast_log_likelihood(
        self, data: Mapping[str, Tensor], rate: Symbol, shape: Symbol
    ) -> Tensor:
        import pytensor.tensor as pt

        events, expected = data["events"], data["exposure"] * rate.x
        terms = events * rate.log - (events + shape.x) * pt.log1p(expected / shape.x)
        gammas = data["frequency"] * log_rising(shape.x, data["distinct"])
        return pt.sum(data["repeats"] * terms) + pt.sum(gammas)


FAMILY = NegativeBinomial()
