"""Link functions. Each works on NumPy arrays and on PyTensor variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Link:
    """`slope(mean)` is d mean / d eta. The symbolic pair take `pytensor.tensor` and a variable."""

    name: str
    apply: Callable[[Any], Any]
    invert: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    apply_symbolic: Callable[[Any, Any], Any] = lambda pt, mean: mean
    invert_symbolic: Callable[[Any, Any], Any] = lambda pt, eta: eta


LINKS = {
    "identity": Link("identity", np.asarray, np.asarray, np.ones_like),
    "log": Link(
        "log",
        np.log,
        np.exp,
        np.asarray,
        lambda pt, mean: pt.log(mean),
        lambda pt, eta: pt.exp(eta),
    ),
    "logit": Link(
        "logit",
        special.logit,
        special.expit,
        lambda p: p * (1 - p),
        # In this form PyTensor cancels it against a sigmoid, so p near 1 keeps its digits.
        lambda pt, p: pt.log(p) - pt.log1p(-p),
        lambda pt, eta: pt.sigmoid(eta),
    ),
}
