import numpy as np
import pytest
from scipy import stats

from plainbayes.maths.bounds import POSITIVE, REAL, UNIT, Bounds
from plainbayes.maths.distributions.empirical import Atoms, Draws, Simulated

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LEVELS = np.array([0, 0.025, 0.31, 0.5, 0.975, 1])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_quantiles_are_type_7_or_least_k(rng):
    values = rng.normal(size=(400, 3))
    assert Draws(values).quantile(LEVELS[:, None]) == pytest.approx(np.quantile(values, LEVELS, 0))
    counts = rng.poisson(3000, (400, 3))
    expected = np.quantile(counts, LEVELS, 0, method="inverted_cdf")
    assert (Draws(counts).quantile(LEVELS[:, None]) == expected).all()
    assert Draws(np.arange(1, 41)[:, None]).quantile((1 - 0.95) / 2) == 1


def test_tails_count_the_draws(rng):
    values = rng.poisson([1, 3, 9], (333, 3))
    draws = Draws(values)
    for x in (-1, 0, 2.5, 3, 99):
        assert draws.cdf(x) == pytest.approx((values <= x).mean(0))
        assert draws.sf(x) == pytest.approx((values > x).mean(0))
        assert draws.density(x) == pytest.approx((values == x).mean(0))


def test_large_floats_are_not_counts(rng):
    assert not Draws(rng.normal(1e17, 1e15, (50, 1))).discrete
    assert Draws([[5e9], [5e9 + 1]]).discrete
    assert not Draws([[1.0], [2.0]], whole=False).discrete


@pytest.mark.parametrize(("centre", "scale"), [(1e9, 1e-3), (4e-11, 1e-11)])
def test_extreme_scales_keep_their_precision(rng, centre, scale):
    z = rng.normal(size=(4000, 2))
    draws = Draws(centre + scale * z)
    assert (draws.mean() - centre) / scale == pytest.approx(z.mean(0), abs=2e-4)
    assert draws.sd() / scale == pytest.approx(z.std(0, ddof=1), rel=1e-4)
    assert draws.density(centre) * scale == pytest.approx([0.399] * 2, abs=0.05)


@pytest.mark.parametrize(
    ("bounds", "missing"), [(POSITIVE, np.inf), (Bounds(upper=9), -np.inf), (REAL, np.nan)]
)
def test_moments_that_do_not_exist_are_not_simulated(bounds, missing):
    draws = Draws(np.tile([[0.5], [1.5]], 3), bounds, np.array([1, 2, 3]))
    np.testing.assert_equal(draws.mean(), [missing, 1, 1])
    np.testing.assert_equal(draws.sd(), [np.inf, np.inf, 0.5**0.5])
    assert draws.take(np.array([1])).sd() == np.inf


@pytest.mark.parametrize(
    ("truth", "bounds", "x"),
    [
        (stats.expon(), POSITIVE, [-1, 0, 1]),
        (stats.uniform(), UNIT, [0, 0.5, 1, 1.1]),
        (stats.cauchy(), REAL, [-1, 0, 1, 30]),
    ],
)
def test_density_at_edges_and_with_heavy_tails(rng, truth, bounds, x):
    draws = Draws(truth.rvs((40_000, 1), random_state=rng), bounds)
    found = draws.density(np.array(x)[:, None])[:, 0]
    assert found == pytest.approx(truth.pdf(x), rel=0.12, abs=4e-4)


def test_density_resolves_narrow_far_peaks(rng):
    draws = Draws(rng.normal(np.repeat([0, 1e5], 10_000))[:, None])
    found = draws.density([[0], [5e4], [1e5]])[:, 0]
    assert found == pytest.approx([0.1995, 0, 0.1995], abs=0.02)


def test_simulated_agrees_with_the_kept_draws(rng, monkeypatch):
    monkeypatch.setattr("plainbayes.maths.arrays.CHUNK_ELEMENTS", 200)
    values, moments = rng.poisson(5, (100, 7)), np.arange(7.0)
    simulated = Simulated(lambda index: values[:, index], 7, 100, POSITIVE, moments)
    draws, index = Draws(values, POSITIVE, moments), np.array([6, 0, 3])
    assert simulated.discrete
    for one, other in ((simulated, draws), (simulated.take(index), draws.take(index))):
        x = np.arange(one.shape[0])
        for method, at in (("cdf", x), ("sf", 4), ("density", x), ("quantile", LEVELS[:, None])):
            assert getattr(one, method)(at) == pytest.approx(getattr(other, method)(at))
        assert one.mean() == pytest.approx(other.mean())
        assert one.sd() == pytest.approx(other.sd())


def test_the_card_game_on_a_grid():
    p = np.linspace(0, 1, 100)[:, None]
    grid = Atoms(p, p**9 * (1 - p) ** 6)
    assert grid.sf(0.5) == pytest.approx(0.7728132, abs=1e-7)
    found = grid.quantile(np.array([0.5, 0.25, 0.75, 0.1, 0.9, 0.005, 0.995])[:, None])[:, 0]
    expected = [0.5959596, 0.5050505, 0.6666667, 0.4343434, 0.7373737, 0.2828283, 0.8484848]
    assert found == pytest.approx(expected, abs=1e-7)
    assert grid.mean() == pytest.approx(10 / 17)
    assert grid.sd() == pytest.approx(stats.beta(10, 7).std())


def test_a_grid_keeps_tiny_tails_and_skips_empty_points():
    grid = Atoms(np.arange(5)[:, None], np.array([0, 1e-40, 1, 1e-50, 0])[:, None])
    assert (grid.cdf(1), grid.sf(2), grid.density(2.5)) == (1e-40, 1e-50, 0)
    assert grid.quantile(0) == 1
