"""successes ~ Binomial(trials, p).

The default prior is Jeffreys', beta(1/2, 1/2). A beta(a, b) prior gives the posterior
Beta(a + Σ successes, b + Σ failures), and a beta-binomial forecast.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import narwhals as nw
import numpy as np

from plainbayes.data.cells import Cells, Reduction
from plainbayes.data.validation import Rule, counts
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import UNIT
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions import counts as discrete
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Conjugate, Family, Overview, Tails, Tensor, Values
from plainbayes.modelling.families.pilot import Pilot
from plainbayes.modelling.priors.parameter import Offer, Parameter
from plainbayes.modelling.priors.prior import prior


class Binomial(Family):
    name = "binomial"
    title = "Binomial"
    location = "p"
    range = UNIT
    size = "trials"
    links = ("logit",)
    reduction: ClassVar[Reduction] = "sums"
    counts = True
    wider: ClassVar[str | None] = "beta_binomial"

    def rules(self, outcome: str, size: str | None) -> list[Rule]:
        whole = counts(
            outcome, "Outcomes are counts; for a proportion, give the count and trials=."
        )
        if size is None:
            advice = "is not 0 or 1. Without trials= each row is one trial; give trials=."
            return [*whole, Rule(outcome, nw.col(outcome) > 1, advice)]
        advice = "successes are more than the trials ({other}). Check the two columns."
        return [*whole, Rule(outcome, nw.col(outcome) > nw.col(size), advice, size)]

    def size_rules(self, size: str) -> list[Rule]:
        return counts(size, "Trials are counted; for time or distance use a Poisson exposure=.")

    def location_offer(self, pilot: Pilot) -> Offer:
        jeffreys = prior("beta", 0.5, 0.5)
        return Offer("p", UNIT, jeffreys, jeffreys)

    def typical(self, data: Overview) -> tuple[float, float]:
        p = (data.mean * data.weight + 0.5) / (data.weight + 1)
        return p, p * (1 - p)

    def tails(
        self, cells: Cells, total: Callable[[Array], Array], priors: Mapping[str, Parameter]
    ) -> Tails:
        return {"p": (total(cells.outcome), total(cells.size - cells.outcome))}

    def outcome(self, location: Array, size: Array, others: Values) -> Distribution:
        return discrete.Binomial(size, location)

    def conjugate(self, cells: Cells, priors: Mapping[str, Parameter]) -> Conjugate | None:
        kernel = priors["p"].prior.kernel
        if kernel is None or kernel.terms & {"rate", "scale"} or priors["p"].bounds != UNIT:
            return None
        a, b = (
            priors["p"].prior.arguments
            if priors["p"].prior.kind == "beta"
            else (kernel.power + 1, 1.0)
        )
        a_after, b_after = a + cells.outcome, b + (cells.size - cells.outcome)
        return Conjugate(
            {"p": continuous.Beta(a_after, b_after)},
            lambda groups, trials: discrete.BetaBinomial(trials, a_after[groups], b_after[groups]),
        )

    def smoothed(self, cells: Cells, typical: float) -> Array:
        return np.minimum((cells.outcome + typical) / (cells.size + 1), 1 - 2e-16)

    def observe(
        self, name: str, location: Tensor, size: Tensor, others: dict[str, Tensor], **options: Any
    ) -> Tensor:
        import pymc as pm

        return pm.Binomial(name, n=size.astype("int64"), p=location, **options)

    def statistics(self, cells: Cells, common: bool) -> Values:
        # Counting the rarer result keeps n of n as precise as 0 of n.
        failures = cells.size - cells.outcome
        sign = np.where(cells.outcome <= failures, 1.0, -1.0)
        return {"sign": sign, "rarer": np.minimum(cells.outcome, failures), "trials": cells.size}

    def kernel(self, data: dict[str, Tensor], eta: Tensor, others: dict[str, Tensor]) -> Tensor:
        import pytensor.tensor as pt

        log_odds = data["sign"] * eta
        return pt.sum(data["rarer"] * log_odds - data["trials"] * pt.softplus(log_odds))
