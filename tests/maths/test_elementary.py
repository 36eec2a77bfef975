import numba
import numpy as np
import pytest

from plainbayes.maths import elementary

TINY, HUGE = 5e-324, np.finfo(float).max
ENDS = [0.0, -0.0, 1, -1, TINY, -TINY, 2.0**-1022, 2.0**-1000, HUGE, -HUGE, np.inf, -np.inf, np.nan]
ENDS += [709.782712893384, 709.7827128933841, -745.1332191019411, -745.14, 750, -750, 1e-16 - 1]


@pytest.mark.parametrize("name", ["exp", "log", "log1p"])
def test_they_are_numpys_to_the_last_digits(name):
    rng, function = np.random.default_rng(1), getattr(elementary, name)
    sizes = np.exp(rng.uniform(-745, 709, 100_000))
    x = np.r_[ENDS, sizes, -sizes, rng.uniform(-760, 760, 100_000), rng.uniform(-2, 2, 100_000)]
    x = np.r_[x, 1 + sizes, 1 - sizes, sizes - 1]
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    found = numba.njit(lambda x: np.array([function(one) for one in x]))(x)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(found[~finite], expected[~finite])
    np.testing.assert_array_max_ulp(found[finite], expected[finite], 4)
