"""count ~ Poisson(rate × exposure).

The default prior is Jeffreys', gamma(1/2, 0). A gamma(a, b) prior gives the posterior
Gamma(a + Σ count, b + Σ exposure), and a negative binomial forecast.
"""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, ClassVar

import narwhals as nw
import numpy as np

from plainbayes.data.cells import Cells, Reduction
from plainbayes.data.validation import Rule, counts, finite
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions import counts as discrete
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Conjugate, Family, Overview, Tails, Tensor, Values
from plainbayes.modelling.families.pilot import Pilot
from plainbayes.modelling.priors.parameter import Offer, Parameter
from plainbayes.modelling.priors.prior import prior


class Poisson(Family):
    name = "poisson"
    title = "Poisson"
    location = "rate"
    range = POSITIVE
    size = "exposure"
    links = ("log", "identity")
    reduction: ClassVar[Reduction] = "sums"
    counts = True
    wider: ClassVar[str | None] = "negative_binomial"

    def rules(self, outcome: str, size: str | None) -> list[Rule]:
        advice = f"{self.title} outcomes are counts; for a rate, give the count and exposure=."
        if size is None:
            return counts(outcome, advice)
        impossible = (nw.col(outcome) > 0) & (nw.col(size) == 0)
        reason = "events cannot happen in zero exposure ({other}). Check the two columns."
        return [*counts(outcome, advice), Rule(outcome, impossible, reason, size)]

    def size_rules(self, size: str) -> list[Rule]:
        reason = "is negative, and an exposure cannot be. Give the exposure, not its logarithm."
        return [Rule(size, nw.col(size) < 0, reason), *finite(size)]

    def location_offer(self, pilot: Pilot) -> Offer:
        jeffreys = prior("gamma", 0.5, 0)
        return Offer("rate", POSITIVE, jeffreys, jeffreys)

    def typical(self, data: Overview) -> tuple[float, float]:
        rate = data.mean + 0.5 / (data.weight or 1)
        return rate, rate

    def tails(
        self, cells: Cells, total: Callable[[Array], Array], priors: Mapping[str, Parameter]
    ) -> Tails:
        return {"rate": (total(cells.outcome), np.where(total(cells.size) > 0, -inf, 0.0))}

    def outcome(self, location: Array, size: Array, others: Values) -> Distribution:
        return discrete.Poisson(location * size)

    def conjugate(self, cells: Cells, priors: Mapping[str, Parameter]) -> Conjugate | None:
        chosen = priors["rate"].prior
        if (
            chosen.kernel is None
            or "scale" in chosen.kernel.terms
            or priors["rate"].bounds != POSITIVE
        ):
            return None
        before = chosen.arguments[0] if chosen.kind == "gamma" else chosen.kernel.power + 1
        shape, rate = before + cells.outcome, chosen.kernel.rate + cells.size
        return Conjugate(
            {"rate": continuous.Gamma(shape, rate)},
            lambda groups, exposure: discrete.NegativeBinomial(
                exposure * shape[groups] / rate[groups], shape[groups]
            ),
        )

    def smoothed(self, cells: Cells, typical: float) -> Array:
        return (cells.outcome + 0.5) / (cells.size + 0.5 / typical)

    def observe(
        self, name: str, location: Tensor, size: Tensor, others: dict[str, Tensor], **options: Any
    ) -> Tensor:
        import pymc as pm

        return pm.Poisson(name, mu=location * size, **options)

    def statistics(self, cells: Cells, common: bool) -> Values:
        # Measuring eta from each cell's own estimate keeps the terms small at counts of 1e12.
        own = (cells.outcome + 0.5) / np.where(cells.size > 0, cells.size, 1.0)
        return {"events": cells.outcome, "log_own": np.log(own), "expected": own * cells.size}

    def kernel(self, data: dict[str, Tensor], eta: Tensor, others: dict[str, Tensor]) -> Tensor:
        import pytensor.tensor as pt

        excess = eta - data["log_own"]
        return pt.sum(data["events"] * excess - data["expected"] * pt.exp(excess))
