"""The smaller forms of a linear predictor give the likelihood of the whole one."""

import numpy as np
import pandas as pd
import pytest
from densities import assert_compiled_density, sampled_density

import plainbayes as pb
from plainbayes.inference.graphs import linear
from plainbayes.inference.nuts import approximations
from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.modelling.reductions import reduce_cells


def table(rows=3000):
    rng = np.random.default_rng(1)
    found = pd.DataFrame({"x": rng.normal(size=rows), "g": rng.integers(12, size=rows)})
    found.loc[:2, "g"] = 12, 13, 13  # groups with no more rows than effects
    found.loc[found["g"] == 0, "x"] = 0.25  # and one whose slope cannot be told from its level
    found["h"], found["k"] = rng.integers(4, size=rows), rng.integers(60, size=rows).astype(str)
    found["z"], found["se"] = rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    found["y"] = found["x"] + np.sin(found["g"]) + rng.normal(size=rows)
    return found.assign(count=rng.poisson(np.exp(found["x"] / 3)), time=found["x"] + 1e9)


def squares(cells, linear, values):
    return cells.squares.sum() + cells.weight @ (cells.mean - linear.predictor(values)[0]) ** 2


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + (1 | g)", {}),
        ("y ~ x + z + (x | g)", {"se": "se"}),
        ("y ~ z + offset(x) + (x || g) + (1 | h)", {}),
        ("y ~ x + z + (1 | g/h)", {"priors": {"z": "constant(2)"}}),
        ("y ~ 0 + (x | g)", {}),
    ],
)
def test_rotated_rows_have_the_same_sum_of_squares(formula, options):
    structure, rng = pb.normal(formula, table(), **options).structure, np.random.default_rng(2)
    whole = structure.cells, structure.regression.linear
    cells, rotated = reduce_cells(structure.cells, structure.regressions, known_scale=False)
    assert len(cells) < len(structure.cells) / 10
    assert cells.count.sum() == 3000
    for _ in range(5):
        values = {one.name: rng.normal(size=(1, len(one))) for one in structure.variables}
        expected = squares(*whole, values)
        assert squares(cells, rotated["mu"], values) == pytest.approx(expected, rel=1e-12)


def test_rotated_rows_keep_a_spread_of_a_thousandth_at_a_mean_of_1e9():
    rows = table(200_000)
    rows["y"] = 1e9 + rows["y"] / 1000
    far, near = (
        pb.normal("y ~ x + (1 | g)", one).fit(seed=1).summary().set_index("variable")
        for one in (rows, rows.assign(y=rows["y"] - 1e9))
    )
    names = ["x", "sigma", "sd(Intercept|g)", "Intercept|g[3]"]
    error = np.hypot(far["mcse"], near["mcse"])[names]
    assert ((far["mean"] - near["mean"]).abs()[names] < 5 * error).all()


@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        ("count ~ x + k", None),
        ("count ~ 0 + k + x", {"x": "constant(0.3)", "k[7]": "student_t(3, 0, 1)"}),
        ("count ~ x * k + (1 | g)", None),
    ],
)
def test_a_sparse_design_gives_the_density_of_the_dense_one(monkeypatch, formula, priors):
    structure = pb.poisson(formula, table(), priors=priors).structure
    sparse = Coordinates(structure)
    point = np.random.default_rng(2).normal(0, 0.1, sparse.edges[-1])

    predictors = approximations.first_predictors(structure)

    def density(coordinates, kind):
        inputs = coordinates.inputs
        assert f"term0.{kind}" in inputs
        if structure.latent_terms:
            values = coordinates.values(point[None].copy())
            inputs |= approximations.centring_inputs(coordinates, values, predictors)
        return sampled_density(coordinates, inputs)(point)

    found = density(sparse, "entries")
    monkeypatch.setattr(linear, "_sparse", lambda *_: None)
    expected = density(Coordinates(structure), "columns")
    assert found[0] == pytest.approx(expected[0], rel=1e-12)
    assert found[1] == pytest.approx(expected[1], abs=1e-9)


def test_a_sparse_design_compiles_to_the_right_density_and_gradient():
    structure = pb.poisson("count ~ x + k", table()).structure
    assert "term0.entries" in Coordinates(structure).inputs
    assert_compiled_density(structure)


def test_a_design_stays_dense_where_centring_must_come_first():
    assert "term0.columns" in Coordinates(pb.poisson("count ~ time + k", table()).structure).inputs
