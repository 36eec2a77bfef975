"""Link functions. Each works on NumPy arrays and on PyTensor variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Link:
    """`slope(mean)` is d mean / d eta. The symbolic pair are names in `pytensor.tensor`."""

    name: str
    apply: Callable[[Any], Any]
    invert: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    symbolic: tuple[str, str]


LINKS = {
    "identity": Link("identity", np.asarray, np.asarray, np.ones_like, ("identity", "identity")),
    "log": Link("log", np.log, np.exp, np.asarray, ("log", "exp")),
    "logit": Link(
        "logit", special.logit, special.expit, lambda p: p * (1 - p), ("logit", "sigmoid")
    ),
}
