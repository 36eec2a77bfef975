"""The compiled density that NUTS runs on, with its vectorised functions, against SciPy's."""

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.inference.nuts.whitening import whiten

RNG = np.random.default_rng(1)
ROWS = 203  # not a whole number of vectors
TABLE = pd.DataFrame({"x": RNG.normal(size=ROWS), "n": RNG.integers(20, 40, ROWS)})
TABLE["y"] = RNG.binomial(TABLE["n"], RNG.beta(2 * np.exp(TABLE["x"]), 3))


@pytest.mark.parametrize(
    ("builder", "options"),
    [
        (pb.binomial, {"trials": "n"}),
        (pb.beta_binomial, {"trials": "n"}),
        (pb.poisson, {"exposure": "n"}),
        (pb.negative_binomial, {"exposure": "n"}),
        (pb.normal, {}),
        (pb.student_t, {}),
    ],
)
def test_a_regressions_density_and_gradient_are_the_exact_routes(builder, options):
    structure = builder("y ~ x", TABLE, **options).structure
    state = whiten(Coordinates(structure))
    program, steps = state.program(), 1e-3 * np.eye(len(state.centre))

    def exact(points):
        free = state.centre + points @ state.axes.T
        values = state.coordinates.values(free)
        pairs = zip(state.coordinates.free, free.T, strict=True)
        jacobian = sum(one.bounds.log_jacobian(x) for one, x in pairs)
        return (structure.log_prior(values) + structure.log_likelihood(values))[:, 0] + jacobian

    points = np.random.default_rng(2).normal(size=(6, len(steps))) * np.c_[[0, 1, 1, 3, 10, 20]]
    heights, gradients = zip(*map(program.density, points), strict=True)
    assert np.diff(heights) == pytest.approx(np.diff(exact(points)), rel=1e-9, abs=1e-9)
    for point, gradient in zip(points, gradients, strict=True):
        slopes = (exact(point + steps) - exact(point - steps)) / 2e-3
        assert gradient == pytest.approx(slopes, rel=1e-5, abs=1e-5)
