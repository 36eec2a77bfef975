"""Link functions. Each works on NumPy arrays and on PyTensor variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Link:
    """`slope(mean)` is d mean / d eta.

    The last two serve PyTensor: `from_logs(x, log x, log(1 − x))` applies the link, and
    `invert_symbolic(pytensor.tensor, eta)` inverts it.
    """

    name: str
    apply: Callable[[Any], Any]
    invert: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    from_logs: Callable[[Any, Any, Any], Any]
    invert_symbolic: Callable[[Any, Any], Any]


LINKS = {
    "identity": Link(
        "identity", np.asarray, np.asarray, np.ones_like, lambda x, *_: x, lambda pt, eta: eta
    ),
    "log": Link(
        "log", np.log, np.exp, np.asarray, lambda x, log, _: log, lambda pt, eta: pt.exp(eta)
    ),
    "logit": Link(
        "logit",
        special.logit,
        special.expit,
        lambda p: p * (1 - p),
        lambda p, log, log_complement: log - log_complement,
        lambda pt, eta: pt.sigmoid(eta),
    ),
}
