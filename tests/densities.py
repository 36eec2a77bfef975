"""A model of any family on one table, and its PyMC densities with nothing compiled.

`assert_compiled_density` alone compiles.
"""

import numpy as np
import pandas as pd
import pytensor
import pytest
from pytensor.compile.mode import Mode

import plainbayes as pb
from plainbayes.inference.graphs.sampling import sampling_model
from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.inference.nuts.whitening import whiten
from plainbayes.modelling.families import family_named

PYTHON = Mode("py", None)
ROWS = 120


def table_for(family):
    """g and h are crossed, k has many levels, and counts have no events at one level of `arm`."""
    rng, row = np.random.default_rng(1), np.arange(ROWS)
    table = pd.DataFrame({"x": rng.normal(3, 1, ROWS), "z": rng.normal(size=ROWS)})
    table = table.assign(g=row % 4, h=row % 3, k=(row % 30).astype(str), size=10 + row % 7)
    table["repeats"] = row % 4
    table["arm"] = np.where(row < 10, "rare", np.where(row % 2, "a", "b"))
    eta = 0.3 * table["z"] + np.sin(table["g"]) / 2 + rng.normal(0, 0.5, ROWS)
    table["event"], table["side"] = row % 3 > 0, np.array(["none", "left", "right"])[row % 3]
    if family.support.labelled:
        return table.assign(y=np.digitize(eta * (row >= 10) - (row < 10), [-0.3, 0.2, 0.7]))
    if family.support.whole:
        return table.assign(y=rng.binomial(table["size"], 1 / (1 + np.exp(-eta))) * (row >= 10))
    return table.assign(y=family.support.bounds.constrain(eta))


def model_of(name, formula, **options):
    family = family_named(name)
    if family.size.scales:
        options[family.size.name] = "size"
    table = table_for(family)
    if "zeros" in options:
        table["y"] *= table.index % 5 > 0
    if "upper" in options:
        table["top"] = (table["y"] + table.index % 3).where(table.index % 7 > 0)
    return getattr(pb, name)(formula, table, **options)


def sampled_density(coordinates, inputs):
    """A function from the sampler's vector to its log density, and to the vector once moved."""
    signature = coordinates.signature(inputs)
    model, data, moved = sampling_model(signature)
    for name, value in inputs.items():
        data[name].set_value(value)
    names, is_vector = zip(*signature.variables, strict=True)
    function = pytensor.function(
        [model.rvs_to_values[model[name]] for name in names],
        [sum(part.sum() for part in model.logp(sum=False)), *model.replace_rvs_by_values(moved)],
        mode=PYTHON,
        on_unused_input="ignore",
    )

    def density(x):
        parts = dict(zip(names, np.split(x, coordinates.edges[1:-1]), strict=True))
        pairs = zip(parts.values(), is_vector, strict=True)
        height, *found = function(*(part if vector else part[0] for part, vector in pairs))
        parts.update(zip(signature.moved, found, strict=True))
        return float(height), np.concatenate([*parts.values()])

    return density


def assert_compiled_density(structure):
    """What NUTS runs on, with its vectorised functions, against SciPy's, far into the tails."""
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
