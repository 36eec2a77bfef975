"""count ~ NegativeBinomial(mean = rate × exposure, shape), with variance mean + mean² / shape.

It is a Poisson whose rate varies from row to row as a Gamma. Jeffreys' Poisson prior would leave
the posterior improper, so the default for the rate is a wide log-normal about the pilot's.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions import counts as discrete
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Tails, Tensor, Values, log_rising, no_limit, tally
from plainbayes.modelling.families.pilot import Pilot
from plainbayes.modelling.families.poisson import Poisson
from plainbayes.modelling.priors.parameter import Offer, Parameter
from plainbayes.modelling.priors.prior import prior


class NegativeBinomial(Poisson):
    name = "negative_binomial"
    title = "Negative binomial"
    others = ("shape",)
    reduction = "rows"
    wider = None

    def location_offer(self, pilot: Pilot) -> Offer:
        relative = np.where(np.isinf(pilot.others["shape"]), 0, pilot.error / pilot.location)
        wide = prior("lognormal", np.log(pilot.location), np.clip(10 * relative, 2.5, 10))
        return Offer("rate", POSITIVE, wide, jeffreys=prior("power", -1))

    def other_offers(self, pilot: Pilot) -> list[Offer]:
        # Nearly flat in 1 / √shape near 0, so that data as regular as a Poisson's can say so.
        # It falls away steeply below its scale, so that is kept under the pilot's shape.
        default = prior("inv_gamma", 0.4, 0.3 * np.minimum(pilot.others["shape"], 1))
        return [Offer("shape", POSITIVE, default, holds=no_limit(pilot, "shape", "Poisson"))]

    def tails(
        self, cells: Cells, total: Callable[[Array], Array], priors: Mapping[str, Parameter]
    ) -> Tails:
        shape = priors["shape"]
        least = shape.prior.arguments[0] if shape.prior.fixed else max(shape.bounds.lower, 1e-9)
        events = total(cells.repeats * (cells.outcome > 0))
        return {
            "rate": (events, -least * total(cells.repeats * (cells.size > 0))),
            "shape": (events, 0),
        }

    def outcome(self, location: Array, size: Array, others: Values) -> Distribution:
        return discrete.NegativeBinomial(location * size, others["shape"])

    def conjugate(self, cells: Cells, priors: Mapping[str, Parameter]) -> None:
        return None

    def guess_others(
        self, cells: Cells, location: Array, total: Callable[[Array], Array]
    ) -> Values:
        expected = location * cells.size
        excess = total(cells.repeats * ((cells.outcome - expected) ** 2 - expected))
        scale = total(cells.repeats * expected**2) + 1
        return {"shape": np.clip(scale / np.maximum(excess, np.sqrt(scale)), 0.2, None)}

    def observe(
        self, name: str, location: Tensor, size: Tensor, others: dict[str, Tensor], **options: Any
    ) -> Tensor:
        import pymc as pm

        # PyMC wants a mean above 0, and a row without exposure has none.
        mean = pm.math.maximum(location * size, 1e-300)
        return pm.NegativeBinomial(name, mu=mean, alpha=others["shape"], **options)

    def statistics(self, cells: Cells, common: bool) -> Values:
        distinct, frequency = tally(cells.outcome, cells.repeats)
        rows = {"events": cells.outcome, "exposure": cells.size, "repeats": cells.repeats}
        return {**rows, "distinct": distinct, "frequency": frequency}

    def kernel(self, data: dict[str, Tensor], eta: Tensor, others: dict[str, Tensor]) -> Tensor:
        import pytensor.tensor as pt

        shape, events = others["shape"], data["events"]
        terms = events * eta - (events + shape) * pt.log1p(data["exposure"] * pt.exp(eta) / shape)
        gammas = data["frequency"] * log_rising(shape, data["distinct"])
        return pt.sum(data["repeats"] * terms) + pt.sum(gammas)
