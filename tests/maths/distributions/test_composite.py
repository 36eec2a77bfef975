import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from plainbayes.errors import InputError
from plainbayes.maths.distributions.composite import Affine, Exp, Mixture, Power, Truncated
from plainbayes.maths.distributions.continuous import (
    Beta,
    Gamma,
    InverseGamma,
    Normal,
    Point,
    StudentT,
    Uniform,
)
from plainbayes.maths.distributions.counts import Poisson

pytestmark = pytest.mark.filterwarnings("error")

inf = np.inf


@pytest.mark.parametrize("family", [Beta, Normal, Poisson])
def test_a_mixture_quantile_takes_few_passes(family, monkeypatch):
    rng = np.random.default_rng(0)
    first = rng.uniform(5, 500, 50) * rng.lognormal(0, 0.05, (64, 50))
    mixture = Mixture(family(first) if family is Poisson else family(first, 300))
    evaluated = []
    original = family.cdf

    def counted(self, x):
        evaluated.append(np.size(x))
        return original(self, x)

    monkeypatch.setattr(family, "cdf", counted)
    mixture.quantile(0.025)
    assert 50 <= sum(evaluated) <= 3.2 * 50


def test_awkward_mixtures():
    q = np.array([1e-44, 1e-6, 0.1, 0.499, 0.501, 0.9])[:, None]
    for components in (
        Normal([[-1e3], [1e3]], [[1e-3], [10]]),
        Gamma([[0.2], [1e6]], [[1e9], [1e-9]]),
        StudentT(0.5, [[0], [4]], 1),
    ):
        d = Mixture(components)
        assert_allclose(d.cdf(d.quantile(q)), q, rtol=1e-7)
        assert_allclose(d.sf(d.upper_quantile(q)), q, rtol=1e-7)


def test_mixture_moments_can_be_declared_missing():
    both, positive = Normal([[0], [2]], 1), Gamma([[1], [3]], 1)
    assert np.isnan(Mixture(both, moments=1).mean())
    assert Mixture(positive, moments=1).mean() == inf
    assert Mixture(positive, moments=2).mean() == 2
    assert Mixture(positive, moments=2).sd() == inf
    assert_allclose(Mixture(both, moments=2.5).sd(), np.sqrt(2))


def test_a_rate_keeps_the_probabilities_of_its_count():
    k, counts = np.arange(60), Poisson(20)
    assert_array_equal(Affine(counts, 1 / 49).density(k / 49), counts.density(k))
    assert_array_equal(Affine(counts, -1 / 49).cdf(-k / 49), counts.sf(k - 1))


def test_sigma_from_a_variance():
    sigma = Power(InverseGamma([0.5, 1, 3, 1e12], 4), 0.5)
    mean = 2 * special.gamma(2.5) / 2
    assert_allclose(sigma.mean(), [inf, 2 * np.sqrt(np.pi), mean, 2e-6])
    assert_allclose(sigma.sd(), [inf, inf, np.sqrt(2 - mean**2), 1e-12], rtol=1e-7)


def test_transformed_densities_at_zero():
    assert_allclose(Power(Gamma([0.25, 0.5, 1], 1), 0.5).density(0), [inf, 2 / np.sqrt(np.pi), 0])
    assert_allclose(Exp(Affine(Gamma(1, [0.5, 1, 2]), -1)).density(0), [inf, 1, 0])
    assert Exp(StudentT(3, 0, 1)).density(0) == inf
    assert Exp(Normal(0, 1)).density(0) == 0


def test_exponential_moments():
    assert_allclose(Exp(Gamma(2, [0.9, 1.5, 4])).mean(), [inf, 9, 16 / 9])
    assert_allclose(Exp(Gamma(2, [0.9, 1.5, 4])).sd(), [inf, inf, np.sqrt(4 - (16 / 9) ** 2)])
    assert_allclose(Exp(Uniform(0, 1)).mean(), np.e - 1)
    assert Exp(Affine(StudentT(1e6, 0, 1), 0.1)).mean() == inf
    assert Exp(Mixture(StudentT(50, [[0], [1]], 0.01))).mean() == inf


@pytest.mark.parametrize("ends", [(0, inf), (8, inf), (50, inf), (-inf, -200), (40, 40.01)])
def test_truncated_normal(ends):
    ours, theirs = Truncated(Normal(0, 1), *ends), stats.truncnorm(*ends)
    q = np.array([0.001, 0.3, 0.99])
    x = theirs.ppf(q)
    assert_allclose(ours.quantile(q), x, rtol=1e-10)
    assert_allclose(ours.cdf(x), q, rtol=1e-6)
    assert_allclose(ours.log_density(x), theirs.logpdf(x), atol=1e-8)
    assert_allclose(ours.mean(), theirs.mean(), rtol=1e-9)


def test_truncated_moments_exist_only_where_the_heavy_tails_are_cut():
    cauchy = Truncated(StudentT(1, 0, 1), [0, -inf, -inf, 0], [inf, 0, inf, 1e6])
    assert_allclose(
        cauchy.mean(), [inf, -inf, np.nan, np.log1p(1e12) / 2 / np.arctan(1e6)], rtol=1e-6
    )
    assert_array_equal(np.isinf(cauchy.sd()), [True, True, True, False])
    nu = np.array([1.01, 2, 2.01, 3])
    half = Truncated(StudentT(nu, 0, 1), 0, inf)
    mean = 2 * np.sqrt(nu) / (nu - 1) / special.beta(nu / 2, 0.5)
    assert_allclose(half.mean(), mean, rtol=1e-7)
    assert_allclose(
        half.sd(), [inf, inf, *np.sqrt(nu[2:] / (nu[2:] - 2) - mean[2:] ** 2)], rtol=1e-7
    )


@pytest.mark.parametrize("base", [Uniform(2, 3), Point(0.5)])
def test_a_cut_needs_some_density(base):
    with pytest.raises(InputError, match="no density between"):
        Truncated(base, 0, 1)
