"""successes ~ BetaBinomial(trials, p × concentration, (1 − p) × concentration).

It is a binomial whose p varies from row to row as a Beta with mean p.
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
from plainbayes.maths.distributions.linked import LOG_LEAST, LinkedBetaBinomial
from plainbayes.modelling.families.base import Argument, Exponents, Family
from plainbayes.modelling.families.binomial import P, smoothed_share
from plainbayes.modelling.families.linked_pymc import FromLogs
from plainbayes.modelling.families.overdispersion import log_rising, tally
from plainbayes.modelling.links import LOG, Linked
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Default, Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import SUCCESSES, TRIALS
from plainbayes.modelling.symbolic import Symbol


def _default_concentration(pilot: Pilot, name: str) -> Default:
    """Half-normal in 1 / √concentration, so that rows that do not differ at all can say so.

    A rare event needs a larger concentration for the same relative spread. The prior falls away
    steeply below its scale, so that is kept under the pilot's concentration.
    """
    p, concentration = pilot.values.values()
    scale = np.minimum(0.25 / np.minimum(p, 1 - p), 0.4 * concentration)
    note = pilot.unlimited(name, "no more spread than a binomial allows")
    return Default(prior("inv_gamma", 0.5, scale), note=note)


class BetaBinomial(Family):
    """Successes that vary more than a binomial's: each row's p is Beta with some concentration."""

    name = "beta_binomial"
    title = "Beta-binomial"
    support = SUCCESSES
    size = replace(
        TRIALS, needed="A beta-binomial model needs trials=: single trials cannot be overdispersed."
    )
    arguments = (
        P,
        Argument("concentration", POSITIVE, _default_concentration, (LOG,), "concentration"),
    )

    def distribution(self, trials: Array, p: Array, concentration: Array) -> Distribution:
        if origin := Linked.origin_of(p):
            return LinkedBetaBinomial.of(trials, p, concentration, *origin)
        a, b = p * concentration, (1 - p) * concentration
        return counts.BetaBinomial(trials, np.maximum(a, 1e-300), np.maximum(b, 1e-300))

    def pymc(
        self, trials: Tensor, p: Tensor, concentration: Tensor
    ) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        n = trials.astype("int64")
        if logs := Symbol.logs_of(p):
            keywords = {"n": n, "logs": logs, "others": [concentration]}
            return FromLogs("BetaBinomial", _draw, _kernel), keywords
        return pm.BetaBinomial, {"n": n, **_shapes(p, 1 - p, concentration)}

    def guess_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        variance = cells.size * first * (1 - first)
        squares = (cells.outcome - first * cells.size) ** 2
        excess = strata.total(cells.repeats * (squares - variance))
        noise = np.sqrt(strata.total(cells.repeats * variance**2) + 1)
        return [1 + strata.total(cells.weight * variance) / np.maximum(excess, noise)]

    def smoothed(self, cells: Cells, typical: float) -> Array:
        return smoothed_share(cells, typical)

    def tails(
        self, cells: Cells, strata: Strata, p: Parameter, concentration: Parameter
    ) -> Sequence[Exponents]:
        some, short = cells.outcome > 0, cells.outcome < cells.size
        counted = [strata.total(cells.repeats * flags) for flags in (some, short, some & short)]
        return [(counted[0], counted[1]), (counted[2], 0)]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        """There is no formula, so the probabilities of all the counts are added up."""
        import pytensor.tensor as pt

        p, concentration = symbols
        a, b = (
            pt.exp(log) * concentration.x + 0 * data["size"] for log in (p.log, p.log_complement)
        )
        n, counts = data["size"], pt.arange(data["size"].max() + 1)[:, None]
        k = pt.minimum(counts, n)
        logs = pt.gammaln(a + k) + pt.gammaln(b + n - k) - pt.gammaln(k + 1) - pt.gammaln(n - k + 1)
        weights = pt.exp(logs - logs.max(axis=0)) * (counts <= n)
        wanted = counts > data["outcome"] if upper else counts <= data["outcome"]
        return pt.log((weights * wanted).sum(axis=0) / weights.sum(axis=0))

    def fast_inputs(self, cells: Cells, shared: Container[str]) -> Values:
        one_p, one_concentration = (name in shared for name in self.names)
        columns = {
            "wins": (cells.outcome, one_p and one_concentration),
            "losses": (cells.size - cells.outcome, one_p and one_concentration),
            "trials": (cells.size, one_concentration),
        }
        data = {}
        for name, (values, merge) in columns.items():
            data[name], data[f"{name}_frequency"] = tally(values, cells.repeats, merge)
        return data

    def fast_log_likelihood(
        self, data: Mapping[str, Tensor], p: Symbol, concentration: Symbol
    ) -> Tensor:
        import pytensor.tensor as pt

        def part(name: str, log_share: Tensor) -> Tensor:
            terms = _rising(data[name], log_share, concentration.x)
            return pt.sum(data[f"{name}_frequency"] * terms)

        return part("wins", p.log) + part("losses", p.log_complement) - part("trials", pt.zeros(()))


FAMILY = BetaBinomial()


def _rising(count: Tensor, log_share: Tensor, concentration: Tensor) -> Tensor:
    """log Γ(a + count) − log Γ(a) − count × log concentration, for a = share × concentration.

    A share that could underflow is held up, and counts just once for the rest of its logarithm.
    """
    import pytensor.tensor as pt

    held = pt.switch(log_share < LOG_LEAST, LOG_LEAST, log_share)
    lost = (count > 0) * (log_share - held)
    return log_rising(pt.exp(held) * concentration, count) + count * held + lost


def _kernel(
    successes: Tensor, failures: Tensor, log_p: Tensor, log_q: Tensor, concentration: Tensor
) -> Tensor:
    both = _rising(successes, log_p, concentration) + _rising(failures, log_q, concentration)
    return both - log_rising(concentration, successes + failures)


def _shapes(p: Tensor, q: Tensor, concentration: Tensor) -> dict[str, Tensor]:
    """Under a wide prior p rounds to 0 or 1, and PyMC cannot draw with a shape of 0."""
    import pytensor.tensor as pt

    a, b = (pt.maximum(share * concentration, 1e-300) for share in (p, q))
    return {"alpha": a, "beta": b}


def _draw(n: Tensor, p: Tensor, q: Tensor, concentration: Tensor, size: Tensor) -> Tensor:
    import pymc as pm

    return pm.BetaBinomial.dist(n=n, **_shapes(p, q, concentration), size=size)
