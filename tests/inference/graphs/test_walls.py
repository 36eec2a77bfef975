"""The change of variables that takes a far row's wall out of a regression."""

import numpy as np
import pandas as pd
import pytest
from densities import sampled_density

import plainbayes as pb
from plainbayes.inference.nuts import walls
from plainbayes.inference.nuts.coordinates import Coordinates


@pytest.mark.parametrize("side", [1, -1])
def test_a_wall_is_found_and_bending_it_keeps_the_posterior(side, monkeypatch):
    monkeypatch.setattr(walls, "MANY_CELLS", 1)
    table = pd.DataFrame({"x": [0, 0.5, 1, 500 * side], "y": [5, 4, 5, 0]})
    coordinates = Coordinates(pb.poisson("y ~ x", table).structure)
    plain = sampled_density(coordinates, coordinates.inputs)
    fixed = coordinates.structure.regression.fixed
    axes = np.linalg.solve(fixed.basis, np.diag([0.3, 0.1]))
    centre = np.linalg.solve(fixed.basis, [1.5, -0.05 * side])
    with np.errstate(all="ignore"):
        wall = walls.wall_inputs(coordinates, centre, axes, lambda v: plain(centre + axes @ v)[0])
    assert wall["wall.row"] @ wall["wall.direction"] == pytest.approx(1)
    assert 0 < wall["wall.place"] < 5  # where the far row would expect several events
    bent = sampled_density(coordinates, coordinates.inputs | wall)
    for point in centre + np.outer([-50, 0, 50, 300], wall["wall.direction"]):
        moved = np.vstack([point, point + 1e-5 * axes.T])
        log_jacobian = walls.bend(coordinates, wall, moved)[0]
        slopes = np.linalg.solve(axes, (moved[1:] - moved[0]).T / 1e-5)
        assert np.log(np.linalg.det(slopes)) == pytest.approx(log_jacobian, abs=1e-3)
        assert bent(point)[0] == pytest.approx(plain(moved[0])[0] + log_jacobian)
