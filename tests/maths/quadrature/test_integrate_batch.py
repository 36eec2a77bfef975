import numpy as np
import pytest
from scipy import special, stats

from plainbayes.errors import NoExactAnswerError
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT
from plainbayes.maths.quadrature import Axis, integrate_batch

pytestmark = pytest.mark.filterwarnings("error")

LEVELS = np.array([0.0005, 0.025, 0.4, 0.975, 0.9995])[:, None]


def assert_matches(marginal, reference):
    sd = reference.std()
    assert marginal.shape == sd.shape
    assert np.abs((marginal.quantile(LEVELS) - reference.ppf(LEVELS)) / sd).max() < 1e-4
    assert np.abs((marginal.mean() - reference.mean()) / sd).max() < 1e-4
    np.testing.assert_allclose(marginal.sd(), sd, rtol=1e-4)


def test_thousands_of_proportions():
    a, b = 10 ** np.random.default_rng(0).uniform(-2, 6, (2, 5000))

    def density(values, members):
        return (a[members] - 1) * np.log(values[0]) + (b[members] - 1) * np.log1p(-values[0])

    start = np.zeros((5000, 1)), np.ones((5000, 1))
    (p,) = integrate_batch(density, [Axis(UNIT)], [start], 5000).marginals
    assert_matches(p, stats.beta(a, b))
    index = np.array([4999, 7, 7])
    assert_matches(p.take(index), stats.beta(a[index], b[index]))


def test_normal_groups_of_every_size_and_scale():
    rng = np.random.default_rng(0)
    n, sd = rng.choice([4, 5, 10, 100, 10_000], 200), 10 ** rng.uniform(-6, 6, 200)
    mean = rng.normal(0, 100 * sd)

    def squares(mu, i):
        return (n[i] - 1) * sd[i] ** 2 + n[i] * (mu - mean[i]) ** 2

    def density(values, members):
        mu, sigma = values
        return -(n[members] + 1) * np.log(sigma) - squares(mu, members) / (2 * sigma**2)

    start = np.column_stack([mean, np.log(sd)]), np.column_stack([sd, np.ones(200)])
    found = integrate_batch(density, [Axis(REAL), Axis(POSITIVE)], [start], 200)
    reference = stats.t(n - 1, mean, sd / np.sqrt(n))
    assert_matches(found.marginals[0], reference)
    u = rng.uniform(0.001, 0.999, (50, 200, 2))
    mu, sigma = np.moveaxis(found.transform(u), -1, 0)
    levels = np.stack([reference.cdf(mu), stats.chi2(n).sf(squares(mu, ...) / sigma**2)], axis=-1)
    assert np.abs(special.ndtri(levels) - special.ndtri(u)).max() < 3e-3


def test_only_some_members_are_correlated():
    rho = np.array([0, 0.5, -0.9, 0.999999, 0.1])

    def density(values, members):
        x, y = values
        return -(x**2) / 2 - (y - 7 - rho[members] * x) ** 2 / (2 - 2 * rho[members] ** 2)

    found = integrate_batch(density, [Axis(REAL)] * 2, [(np.zeros(2), np.ones(2))], 5)
    assert_matches(found.marginals[0], stats.norm(np.zeros(5)))
    assert_matches(found.marginals[1], stats.norm(np.full(5, 7)))
    z = np.random.default_rng(0).uniform(-3, 3, (100, 5, 2))
    y = 7 + rho * z[..., 0] + np.sqrt(1 - rho**2) * z[..., 1]
    np.testing.assert_allclose(found.transform(special.ndtr(z))[..., 1], y, atol=1e-3)


def test_only_some_members_have_two_modes():
    far = np.array([0, 1e6, 1, -30])

    def density(values, members):
        return np.logaddexp(-(values[0] ** 2) / 2, -((values[0] - far[members]) ** 2) / 2)

    starts = [(np.zeros(1), np.ones(1)), (far[:, None], np.ones(1))]
    (marginal,) = integrate_batch(density, [Axis(REAL)], starts, 4).marginals
    x = marginal.quantile(LEVELS)
    assert np.abs((special.ndtr(x) + special.ndtr(x - far)) / 2 - LEVELS).max() < 1e-6
    assert np.abs(marginal.cdf(x) - LEVELS).max() < 1e-9


def test_a_refusal_names_the_group():
    counts = np.array([3, 0, 5])

    def density(values, members):
        return (counts[members] - 1) * np.log(values[0]) - values[0]

    with pytest.raises(NoExactAnswerError, match=r"group 2 of 3.*improper"):
        integrate_batch(density, [Axis(POSITIVE)], [(np.zeros(1), np.ones(1))], 3)
