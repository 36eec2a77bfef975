"""Successes whose p comes from a linear predictor, precise where p rounds to 0 or 1.

Once the rarer result's share is below `LEAST`, a log probability is linear in the share's
logarithm. So it is taken at `LEAST`, and the rest of the logarithm is added.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Parameter
from plainbayes.maths.distributions.counts import BetaBinomial, Binomial
from plainbayes.maths.special import quiet

LEAST = 1e-100
LOG_LEAST = float(np.log(LEAST))

type Logs = Callable[[Array], tuple[Array, Array]]
"""From a linear predictor to log p and log(1 − p)."""


@dataclass(frozen=True, eq=False)
class LinkedBinomial(Binomial):
    """`predictor` has the shape of `p`. Its logarithms are taken only where p has lost digits."""

    predictor: Parameter
    logs: Logs

    def _batched(self) -> dict[str, Any]:
        return {"trials": self.trials, "p": self.p, "predictor": self.predictor}

    @cached_property
    def _q(self) -> Array:
        return complement(self.p, self.predictor, self.logs)

    def _log_probability(self, k: Array) -> Array:
        found = super()._log_probability(k)
        if not (far := (self.p < LEAST) | (self._q < LEAST)).any():
            return found
        found, far = np.array(found), np.broadcast_to(far, found.shape)
        k, n, eta = (np.broadcast_to(x, far.shape)[far] for x in (k, self.trials, self.predictor))
        log_p, log_q = self.logs(eta)
        rarer, lost = np.where(log_p < log_q, k, n - k), np.minimum(log_p, log_q) - LOG_LEAST
        found[far] = Binomial(n, LEAST).log_density(rarer) + np.where(rarer > 0, rarer * lost, 0)
        return found


@dataclass(frozen=True, eq=False)
class LinkedBetaBinomial(BetaBinomial):
    """`lost_a` and `lost_b` are what the logarithms of a and b lose by being held at `LEAST`."""

    lost_a: Parameter
    lost_b: Parameter

    @classmethod
    @quiet
    def of(
        cls, trials: Array, p: Array, concentration: Array, predictor: Array, logs: Logs
    ) -> BetaBinomial:
        shares = p, complement(p, predictor, logs)
        a, b = (np.maximum(np.maximum(x, LEAST) * concentration, 1e-300) for x in shares)
        found = cls(trials, a, b, 0.0, 0.0)
        if not any((share < LEAST).any() for share in shares):
            return found
        lost_a, lost_b = (np.minimum(log - LOG_LEAST, 0) for log in logs(predictor))
        return replace(found, lost_a=lost_a, lost_b=lost_b)

    def _log_probability(self, k: Array) -> Array:
        lost = np.where(k > 0, self.lost_a, 0) + np.where(k < self.trials, self.lost_b, 0)
        return super()._log_probability(k) + lost


def complement(p: Array, predictor: Array, logs: Logs) -> Array:
    """1 − p, to at least twelve digits."""
    q = np.asarray(1 - p)
    if (small := q < 1e-4).any():
        q[small] = np.exp(logs(predictor[small])[1])
    return q
