import numpy as np
import pytest

from plainbayes.maths.laplace import Frame, climb


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_a_normal_peak_is_found_from_any_scale(scale):
    rng = np.random.default_rng(0)
    root = rng.normal(size=(30, 30)) * np.geomspace(0.1, 10, 30)
    precision, peak = root @ root.T, rng.normal(size=30) * 100

    def derivatives(frame):
        return (
            peak - frame.centre
        ) @ precision @ frame.axes, -frame.axes.T @ precision @ frame.axes

    found = climb(
        lambda x: float(-(x - peak) @ precision @ (x - peak) / 2),
        derivatives,
        Frame(np.zeros(30), scale * np.eye(30)),
    )
    assert np.abs((found.centre - peak) @ root).max() < 1e-3
    np.testing.assert_allclose(found.axes.T @ precision @ found.axes, np.eye(30), atol=1e-3)


def test_many_poisson_rates_are_climbed_at_once():
    counts = np.array([[0.5], [30], [1e6], [1e12]])

    def derivatives(frame):
        rate = np.exp(frame.centre)
        return (counts - rate) * frame.axes[..., 0], -rate[..., None] * frame.axes**2

    found = climb(
        lambda x: (counts * x - np.exp(x))[:, 0],
        derivatives,
        Frame(np.array([[50.0], [-50], [0], [0]]), np.ones((4, 1, 1))),
    )
    assert np.abs((found.centre - np.log(counts)) * np.sqrt(counts)).max() < 0.1
    np.testing.assert_allclose(np.abs(found.axes[..., 0]), counts**-0.5, rtol=0.05)


def test_a_start_with_no_density_is_given_up_quickly():
    calls = []

    def derivatives(frame):
        calls.append(frame)
        return np.full(1, np.nan), np.full((1, 1), np.nan)

    found = climb(lambda x: -np.inf, derivatives, Frame(np.ones(1), np.eye(1)))
    assert found.centre == 1
    assert len(calls) < 20
