"""Terms that are whitened together, with and without frozen ones. Nothing here is compiled."""

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from densities import PYTHON, sampled_density

import plainbayes as pb
from plainbayes.inference.graphs import jointly
from plainbayes.inference.nuts import approximations, coordinates, elimination, whitening
from plainbayes.inference.nuts.against_density import log_density
from plainbayes.modelling.symbolic import within

FORMULAS = {
    "nested": "y ~ x + (1 | a/b)",
    "crossed": "y ~ x + (1 | a) + (1 | c) + (1 | d)",
    "slopes, crossed": "y ~ x + (x | c) + (1 | a)",
    "a smooth": "y ~ s(x, k=5) + (1 | a)",
    "no fixed effects": "y ~ 0 + (1 | a) + (1 | c)",
}


def prepared(formula, **options):
    """The coordinates, their inputs, and the point at which those were taken."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {k: rng.integers(n, size=90) for k, n in zip("abcd", (6, 2, 9, 3), strict=True)}
    )
    table["x"] = rng.normal(size=90)
    table["y"] = table["x"] + np.sin(table["a"]) + np.cos(table["c"]) + rng.normal(size=90)
    found = coordinates.Coordinates(pb.normal(formula, table, **options).structure)
    point = np.zeros(found.edges[-1])
    near = found.values(point[None].copy()), approximations.first_predictors(found.structure)
    return found, found.inputs | approximations.centring_inputs(found, *near), point


@pytest.fixture(params=[np.inf, 60, 0], ids=["live", "some frozen", "all frozen"])
def work(request, monkeypatch):
    monkeypatch.setattr(elimination, "HEAVY_WORK", request.param)
    return request.param


@pytest.mark.parametrize("name", FORMULAS)
def test_whatever_the_spreads_a_normal_models_coefficients_become_standard(name):
    found, inputs, point = prepared(FORMULAS[name])
    density, places = sampled_density(found, inputs), found.joint_places("mu")
    rng = np.random.default_rng(2)
    for _ in range(3):
        for slot in found.spreads:
            point[found.place_of(slot)] = rng.uniform(-6, 3)
        point[places] = 0
        top = density(point)[0]
        point[places] = z = rng.normal(size=len(places))
        assert density(point)[0] - top == pytest.approx(-z @ z / 2, abs=1e-6)


@pytest.mark.parametrize("name", FORMULAS)
def test_the_gradient_and_the_jacobian_are_those_of_the_map(name, work):
    data = within(prepared(FORMULAS[name])[1], "joint.mu")
    rng, size = np.random.default_rng(2), len(data["order"])
    x, weights = pt.dvector(), rng.normal(size=size)
    constants = {key: pt.constant(value) for key, value in data.items()}
    moved, log_jacobian = jointly.whiten_jointly(x[:size], x[size:-1], x[-1], constants)
    total = moved @ weights + 0.7 * log_jacobian[0]
    function = pytensor.function([x], [total, pt.grad(total, x), moved, log_jacobian], mode=PYTHON)
    point = np.r_[rng.normal(size=size), data["usual"] * 1.3, 0.8]
    steps = 1e-5 * np.eye(len(point))
    ahead, behind = ([function(point + side * step) for step in steps] for side in (1, -1))
    slopes = [[(a[k] - b[k]) / 2e-5 for a, b in zip(ahead, behind, strict=True)] for k in (0, 2)]
    assert function(point)[1] == pytest.approx(slopes[0], rel=1e-5, abs=1e-6)
    matrix = np.array(slopes[1][:size])
    expected = np.linalg.slogdet(matrix)[1] - np.linalg.slogdet(data["axes"])[1]
    assert function(point)[3][0] == pytest.approx(expected, abs=1e-6)
    if work != 60 and "slopes" not in name:
        assert (len(data["steady"]) > 0) == (work == 0)


@pytest.mark.parametrize("name", FORMULAS)
def test_frozen_terms_keep_the_conditional_mean_to_first_order(name, monkeypatch):
    def mean(change):
        data = within(prepared(FORMULAS[name])[1], "joint.mu")
        numbers = np.zeros(len(data["order"])), data["usual"] * (1 + change), np.ones(1)
        return jointly._forward(*numbers, *(data[key] for key in jointly.INPUTS))[0]

    anchor, exact = mean(0), mean(0.01)
    monkeypatch.setattr(elimination, "HEAVY_WORK", 0)
    monkeypatch.setattr(elimination, "MOST_DENSE", 4)  # some solves are then iterative
    assert mean(0) == pytest.approx(anchor, abs=1e-6)
    # What crossed groups share is left out of their own precision, so part of the move is missed.
    assert np.linalg.norm(mean(0.01) - exact) < 0.9 * np.linalg.norm(exact - anchor)


@pytest.mark.parametrize("name", ["crossed", "slopes, crossed"])
def test_a_quadratic_form_gives_the_density_of_the_rows(name):
    found, inputs, point = prepared(FORMULAS[name])
    assert found.is_quadratic and len(inputs["cells.mean"]) == 1
    density, gaps = sampled_density(found, inputs), []
    for z in np.random.default_rng(2).normal(0, 3, (3, len(found.joint_places("mu")))):
        point[found.joint_places("mu")] = z
        height, moved = density(point)
        gaps.append(height - log_density(found.structure, found.values(moved[None]))[0])
    assert np.ptp(gaps) < 1e-8


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    "options", [{"event": "event"}, {"event": "event", "truncated": (0.1, None)}]
)
def test_the_inputs_for_moving_draws_look_up_no_cell_that_they_lack(options, first):
    """Compiled code does not check its indices."""
    rows = np.arange(30)
    table = {"t": 1 + rows / 7, "g": rows % 5, "event": (rows + first) % 2}
    found = coordinates.Coordinates(pb.weibull("t ~ (1 | g)", table, **options).structure)
    inputs = found.for_moving(found.inputs)
    places = [x for name, x in inputs.items() if name.startswith("cells.") and "index" in name]
    assert np.concatenate(places).max() < len(inputs["offset.scale"])


def test_the_search_for_the_peak_starts_from_axes_that_span_every_parameter(monkeypatch):
    """With two predictors and a scale, the sampler's order is not the structure's."""
    rows = np.arange(24)
    table = {"t": rows + rows // 4, "x": rows * 7 % 11 / 4, "y": np.sin(rows), "g": rows % 4}
    found = coordinates.Coordinates(pb.normal("y ~ x + t + (1 | g)", table).structure)
    seen = []
    monkeypatch.setattr(whitening, "climbed", lambda state: seen.append(state.axes.copy()) or state)
    whitening.whiten(found)
    assert np.linalg.cond(seen[0]) < 1e3
