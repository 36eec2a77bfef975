"""Hand-written gradients, against differences. The audit checks densities, and not these."""

import numpy as np
import pytest
from densities import PYTHON
from pytensor.gradient import verify_grad

from plainbayes.inference.graphs.recursions import Carry, LaterPrecision
from plainbayes.inference.graphs.roots import InverseRoot

VALUES = np.random.default_rng(0).uniform(0.2, 1, (3, 6))


def root_and_logs(weight):
    import pytensor.tensor as pt

    root, logs = InverseRoot()(pt.as_tensor(VALUES), weight)
    return root + logs[:, None]


@pytest.mark.parametrize(
    ("operation", "inputs"),
    [
        (Carry(), VALUES[:2]),
        (Carry(backward=True), [VALUES[0], VALUES]),
        (LaterPrecision(), VALUES),
        (root_and_logs, VALUES[:1]),
    ],
)
def test_gradients(operation, inputs):
    verify_grad(operation, list(inputs), rng=np.random.default_rng(1), mode=PYTHON)
