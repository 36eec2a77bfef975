"""PyMC's distributions of successes, with densities that work from log p and log(1 − p).

PyMC's own take p, and so give a failure no probability once p rounds to 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from plainbayes.maths.arrays import Tensor


@dataclass(frozen=True)
class FromLogs:
    """It is called as a PyMC distribution is, with the keywords `n`, `logs` and maybe `others`.

    `draw(n, p, q, *others, size)` gives PyMC's own distribution, and
    `kernel(successes, failures, log_p, log_q, *others)` the log density of one order of the trials.
    """

    title: str
    draw: Callable[..., Tensor]
    kernel: Callable[..., Tensor]

    def __call__(self, name: str, n: Tensor, logs: Sequence[Tensor], **rest: Any) -> Tensor:
        """The variable's tag has `log_p` for the rows with trials, which a sampler may need."""
        import pymc as pm

        variable = self._made(pm.CustomDist, name, n, *logs, **rest)
        variable.tag.log_p = pm.math.switch(n > 0, logs[0], float("-inf"))
        return variable

    def dist(self, n: Tensor, logs: Sequence[Tensor], **rest: Any) -> Tensor:
        import pymc as pm

        return self._made(pm.CustomDist.dist, n, *logs, **rest)

    def _made(self, make: Any, *first: Any, others: Any = (), **rest: Any) -> Tensor:
        functions = {"dist": self._draw, "logp": self._log_density}
        return make(*first, *others, **functions, class_name=self.title, dtype="int64", **rest)

    def _draw(self, n: Tensor, log_p: Tensor, log_q: Tensor, *others: Tensor) -> Tensor:
        """Under the log link a prior can take p past 1, where it is held."""
        import pytensor.tensor as pt

        inside = log_p <= 0
        p, q = pt.switch(inside, pt.exp(log_p), 1.0), pt.switch(inside, pt.exp(log_q), 0.0)
        return self.draw(n, p, q, *others)

    def _log_density(
        self, y: Tensor, n: Tensor, log_p: Tensor, log_q: Tensor, *others: Tensor
    ) -> Tensor:
        import pytensor.tensor as pt

        log_p, log_q = (pt.switch(n > 0, log, -1.0) for log in (log_p, log_q))
        orders = pt.gammaln(n + 1.0) - pt.gammaln(y + 1.0) - pt.gammaln(n - y + 1.0)
        found = orders + self.kernel(y, n - y, log_p, log_q, *others)
        return pt.switch((y >= 0) & (y <= n) & (log_p <= 0), found, float("-inf"))
