import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plainbayes.maths.roots import least_whole, solve_increasing

ROOTS = np.array([-1e200, -3.7, 0, 1e-200, 0.1, 5e9])


def test_halving_alone_finds_the_exact_float():
    def step(x, index):
        return np.where(x >= ROOTS[index], 1.0, -1.0), np.full(x.size, np.nan)

    assert_array_equal(solve_increasing(step, np.ones(6)), ROOTS)


def test_recovers_where_newton_diverges():
    def arctan(x, index):
        return np.arctan(x - 3), 1 / (1 + (x - 3) ** 2)

    assert_allclose(solve_increasing(arctan, np.array([-1e6, 5, 40, np.nan])), 3, rtol=1e-9)


@pytest.mark.parametrize("start", [0, 1e3, 1e30, np.nan])
@pytest.mark.parametrize("shape", [np.sign, np.cbrt, np.positive])
def test_least_whole(start, shape):
    roots = np.array([0, 1, 17, 1e12 + 1, 1e40, np.inf])
    assert_array_equal(least_whole(lambda k, i: shape(k - roots[i]), np.full(6, start)), roots)


def test_least_whole_stops_at_its_bounds():
    roots = np.array([-5, 50])
    assert_array_equal(least_whole(lambda k, i: k - roots[i], np.full(2, 4), 2, 9), [2, 9])


def test_a_nan_function_has_a_nan_root():
    assert np.isnan(least_whole(lambda k, i: k * np.nan, np.ones(1)))
    assert np.isnan(solve_increasing(lambda x, i: (x * np.nan, x), np.ones(1)))
