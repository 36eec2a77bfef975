"""successes ~ BetaBinomial(trials, p × concentration, (1 − p) × concentration).

It is a binomial whose p varies from row to row as a Beta with mean p.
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
from plainbayes.modelling.families.binomial import Binomial
from plainbayes.modelling.families.pilot import Pilot
from plainbayes.modelling.priors.parameter import Offer, Parameter
from plainbayes.modelling.priors.prior import prior


class BetaBinomial(Binomial):
    name = "beta_binomial"
    title = "Beta-binomial"
    others = ("concentration",)
    reduction = "rows"
    wider = None

    def other_offers(self, pilot: Pilot) -> list[Offer]:
        # Half-normal in 1 / √concentration, so that rows that do not differ at all can say so.
        # A rare event needs a larger concentration for the same relative spread.
        # It falls away steeply below its scale, so that is kept under the pilot's concentration.
        rarer = np.minimum(pilot.location, 1 - pilot.location)
        scale = np.minimum(0.25 / rarer, 0.4 * pilot.others["concentration"])
        holds = no_limit(pilot, "concentration", "binomial")
        return [Offer("concentration", POSITIVE, prior("inv_gamma", 0.5, scale), holds=holds)]

    def tails(
        self, cells: Cells, total: Callable[[Array], Array], priors: Mapping[str, Parameter]
    ) -> Tails:
        some, short = cells.outcome > 0, cells.outcome < cells.size
        return {
            "p": (total(cells.repeats * some), total(cells.repeats * short)),
            "concentration": (total(cells.repeats * (some & short)), 0),
        }

    def outcome(self, location: Array, size: Array, others: Values) -> Distribution:
        concentration = others["concentration"]
        a, b = location * concentration, (1 - location) * concentration
        return discrete.BetaBinomial(size, np.maximum(a, 1e-300), np.maximum(b, 1e-300))

    def conjugate(self, cells: Cells, priors: Mapping[str, Parameter]) -> None:
        return None

    def guess_others(
        self, cells: Cells, location: Array, total: Callable[[Array], Array]
    ) -> Values:
        variance = cells.size * location * (1 - location)
        excess = total(cells.repeats * ((cells.outcome - location * cells.size) ** 2 - variance))
        noise = np.sqrt(total(cells.repeats * variance**2) + 1)
        return {"concentration": 1 + total(cells.weight * variance) / np.maximum(excess, noise)}

    def observe(
        self, name: str, location: Tensor, size: Tensor, others: dict[str, Tensor], **options: Any
    ) -> Tensor:
        import pymc as pm

        a, b = location * others["concentration"], (1 - location) * others["concentration"]
        return pm.BetaBinomial(name, n=size.astype("int64"), alpha=a, beta=b, **options)

    def statistics(self, cells: Cells, common: bool) -> Values:
        data = {}
        columns = {
            "wins": cells.outcome,
            "losses": cells.size - cells.outcome,
            "trials": cells.size,
        }
        for name, values in columns.items():
            merge = common or name == "trials"
            pair = tally(values, cells.repeats) if merge else (values, cells.repeats)
            data[name], data[f"{name}_frequency"] = pair
        return data

    def kernel(self, data: dict[str, Tensor], eta: Tensor, others: dict[str, Tensor]) -> Tensor:
        import pytensor.tensor as pt

        def part(name: str, log_share: Tensor) -> Tensor:
            a = pt.exp(log_share) * others["concentration"]
            terms = log_rising(a, data[name]) + data[name] * log_share
            return pt.sum(data[f"{name}_frequency"] * terms)

        log_p, log_q = -pt.softplus(-eta), -pt.softplus(eta)
        return part("wins", log_p) + part("losses", log_q) - part("trials", 0.0)
