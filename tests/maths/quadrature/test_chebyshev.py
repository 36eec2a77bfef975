import numpy as np
import pandas as pd
import pytest
from scipy import special

import plainbayes as pb
from plainbayes.maths.quadrature.chebyshev import TOLERANCE, on_grid
from plainbayes.maths.quadrature.target import Target

LINES = [np.sinh(np.linspace(-2.5, 2.5, count)) for count in (41, 35, 47)]


@pytest.mark.parametrize(
    ("function", "share"),
    [
        (lambda x, y, z: 900 * (x + y + z) / 30 - 900 * np.exp((x + y + z) / 30), 0.05),
        (lambda x, y, z: -(x**2) - y * z - np.abs(z - 0.1), 0.15),  # a kink along one axis
        (lambda x, y, z: -np.log1p(1e4 * (x - y + z) ** 2), 1.5),  # a narrow ridge
        (lambda x, y, z: np.where(x + y > 3, -np.inf, -(z**2)), 1.5),  # an edge
        (lambda x, y, z: 1e-4 * np.sin(1e7 * x * y * z), 1.5),  # noise
        (lambda x, y, z: -np.exp(116.5 * x) - y - z, 1.5),  # near the largest float
    ],
)
def test_the_values_are_right_and_smoothness_saves_work(function, share):
    spent = []

    def counted(lines):
        spent.append(np.prod([len(line) for line in lines]))
        return function(*np.ix_(*lines))

    expected = function(*np.ix_(*LINES))
    np.testing.assert_allclose(on_grid(counted, LINES), expected, rtol=0, atol=3 * TOLERANCE)
    assert sum(spent) <= share * expected.size


def table(rows):
    rng = np.random.default_rng(rows)
    x, z = rng.normal(size=rows), rng.lognormal(size=rows)
    rare = rng.binomial(1, special.expit(x - 5))
    counts, measured = rng.poisson(np.exp(x / 3)), x + rng.standard_t(2, rows)
    return pd.DataFrame({"x": x, "z": z, "rare": rare, "counts": counts, "measured": measured})


@pytest.mark.parametrize(
    ("builder", "formula", "priors"),
    [
        (pb.binomial, "rare ~ x + z", None),
        (pb.poisson, "counts ~ x + z", None),
        (pb.poisson, "counts ~ z", {"z": "cauchy(0, 0.0001)"}),
        (pb.negative_binomial, "counts ~ x", None),
        (pb.student_t, "measured", None),
    ],
)
def test_a_fit_is_the_same_as_with_every_node_evaluated(monkeypatch, builder, formula, priors):
    model = builder(formula, table(200), priors=priors)
    assert len(model.structure.reduced[0]) >= 200  # the fewest cells that are interpolated
    ends = ["estimate", "lower", "upper"]
    found = model.fit("exact").summary([0.5, 0.999])[ends]
    monkeypatch.setattr(Target, "interpolated", False)
    expected = model.fit("exact").summary([0.5, 0.999])[ends]
    gaps = (found - expected).abs().max(axis=1)
    assert (gaps < 1e-5 * (expected["upper"] - expected["lower"])).all()


def test_three_coefficients_are_exact_on_twelve_thousand_distinct_rows():
    fit = pb.poisson("counts ~ x + z", table(12_000)).fit("nuts", seed=1)
    assert len(fit.audit.table) == 3
