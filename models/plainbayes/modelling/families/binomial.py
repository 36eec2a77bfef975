"""successes ~ Binomial(trials, p).

The default prior is Jeffreys', beta(1/2, 1/2). A beta(a, b) prior gives the posterior
Beta(a + Σ successes, b + Σ failures), and a beta-binomial forecast.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import UNIT
from plainbayes.maths.distributions import continuous, counts
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.linked import LinkedBinomial
from plainbayes.modelling.families.base import Argument, Conjugate, Exponents, Family
from plainbayes.modelling.families.linked_pymc import FromLogs
from plainbayes.modelling.links import CLOGLOG, LOG, LOGIT, PROBIT, Linked
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Default, Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import SUCCESSES, TRIALS
from plainbayes.modelling.symbolic import Symbol, log_beta_tail


def _jeffreys(pilot: Pilot, name: str) -> Default:
    return Default(prior("beta", 0.5, 0.5), jeffreys=prior("beta", 0.5, 0.5))


P = Argument("p", UNIT, _jeffreys, (LOGIT, PROBIT, CLOGLOG, LOG), "probability", is_mean=True)


def smoothed_share(cells: Cells, typical: float) -> Array:
    return np.minimum((cells.outcome + typical) / (cells.size + 1), 1 - 2e-16)


class Binomial(Family):
    """Successes out of `trials`, or one trial a row: outcome ~ Binomial(trials, p).

    >>> import plainbayes as pb
    >>> pb.binomial([1, 0, 1, 1], priors={"p": "beta(1, 1)"}).fit()["p"].mean()
    0.6666666666666666
    """

    name = "binomial"
    title = "Binomial"
    support = SUCCESSES
    size = TRIALS
    arguments = (P,)
    reduction = "sums"
    wider = "beta_binomial"

    def distribution(self, trials: Array, p: Array) -> Distribution:
        if origin := Linked.origin_of(p):
            return LinkedBinomial(trials, p, *origin)
        return counts.Binomial(trials, p)

    def pymc(self, trials: Tensor, p: Tensor) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        n = trials.astype("int64")
        if logs := Symbol.logs_of(p):
            return FromLogs(self.title, _draw, _kernel), {"n": n, "logs": logs}
        return pm.Binomial, {"n": n, "p": p}

    def conjugate(self, cells: Cells, p: Parameter) -> Conjugate | None:
        kernel = p.prior.kernel
        if kernel is None or kernel.terms & {"rate", "scale"} or p.bounds != UNIT:
            return None
        a, b = p.prior.arguments if p.prior.kind == "beta" else (kernel.power + 1, 1.0)
        a_after, b_after = a + cells.outcome, b + (cells.size - cells.outcome)
        return Conjugate(
            {"p": continuous.Beta(a_after, b_after)},
            lambda groups, trials: counts.BetaBinomial(trials, a_after[groups], b_after[groups]),
        )

    def smoothed(self, cells: Cells, typical: float) -> Array:
        return smoothed_share(cells, typical)

    def tails(self, cells: Cells, strata: Strata, p: Parameter) -> Sequence[Exponents]:
        return [(strata.total(cells.outcome), strata.total(cells.size - cells.outcome))]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        k, (p,) = data["outcome"], symbols
        return log_beta_tail(data["size"] - k, k + 1, pt.exp(p.log_complement), p.x, upper)

    def cell_inputs(self, cells: Cells) -> Values:
        # Counting the rarer result keeps n of n as precise as 0 of n.
        failures = cells.size - cells.outcome
        sign = np.where(cells.outcome <= failures, 1.0, -1.0)
        return {"sign": sign, "rarer": np.minimum(cells.outcome, failures), "trials": cells.size}

    def symbolic_cells(self, data: Mapping[str, Tensor], p: Symbol) -> Tensor:
        import pytensor.tensor as pt

        log_odds = data["sign"] * p.logit
        return data["rarer"] * log_odds - data["trials"] * pt.softplus(log_odds)


FAMILY = Binomial()


def _draw(n: Tensor, p: Tensor, q: Tensor, size: Tensor) -> Tensor:
    import pymc as pm

    return pm.Binomial.dist(n, p, size=size)


def _kernel(successes: Tensor, failures: Tensor, log_p: Tensor, log_q: Tensor) -> Tensor:
    return successes * log_p + failures * log_q
