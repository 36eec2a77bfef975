"""Closed forms against SciPy at ordinary sizes, and against mpmath at extreme ones."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from plainbayes.maths.distributions.continuous import (
    Beta,
    Gamma,
    InverseGamma,
    LogNormal,
    Normal,
    StudentT,
    Uniform,
)
from plainbayes.maths.distributions.counts import BetaBinomial, Binomial, NegativeBinomial, Poisson

pytestmark = pytest.mark.filterwarnings("error")

inf = np.inf


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def log_choose(n, k):
    return -log_beta(k + 1, n - k + 1) - mp.log(n + 1)


LOG_DENSITIES = {
    Beta: lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - log_beta(a, b),
    Gamma: lambda x, a, r: a * mp.log(r * x) - r * x - mp.loggamma(a) - mp.log(x),
    InverseGamma: lambda x, a, s: a * mp.log(s / x) - s / x - mp.loggamma(a) - mp.log(x),
    StudentT: lambda x, nu, *_: (
        -(nu + 1) / 2 * mp.log1p(x * x / nu) - log_beta(nu / 2, 0.5) - mp.log(nu) / 2
    ),
    Poisson: lambda k, mu: k * mp.log(mu) - mu - mp.loggamma(k + 1),
    Binomial: lambda k, n, p: log_choose(n, k) + k * mp.log(p) + (n - k) * mp.log1p(-p),
    NegativeBinomial: lambda k, mu, a: (
        log_choose(k + a - 1, k) - k * mp.log1p(a / mu) - a * mp.log1p(mu / a)
    ),
    BetaBinomial: lambda k, n, a, b: log_choose(n, k) + log_beta(a + k, b + n - k) - log_beta(a, b),
}


def exact_log_density(family, parameters, x):
    return LOG_DENSITIES[family](mp.mpf(x), *map(mp.mpf, parameters))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Normal(1, 2), stats.norm(1, 2)),
        (StudentT(3, 1, 2), stats.t(3, 1, 2)),
        (Beta(0.5, 7), stats.beta(0.5, 7)),
        (Gamma(3, 4), stats.gamma(3, scale=0.25)),
        (InverseGamma(3, 20), stats.invgamma(3, scale=20)),
        (LogNormal(1, 2), stats.lognorm(2, scale=np.e)),
        (Uniform(1, 3), stats.uniform(1, 2)),
        (Poisson(7), stats.poisson(7)),
        (Binomial(30, 0.2), stats.binom(30, 0.2)),
        (NegativeBinomial(6, 2), stats.nbinom(2, 0.25)),
        (BetaBinomial(30, 2, 0.7), stats.betabinom(30, 2, 0.7)),
    ],
)
def test_agrees_with_scipy(ours, theirs):
    q = np.linspace(0.001, 0.998, 23)
    x = theirs.ppf(q)
    assert_allclose(ours.quantile(q), x, rtol=1e-9)
    assert_allclose(ours.cdf(x), theirs.cdf(x), rtol=1e-10)
    assert_allclose(ours.density(x), theirs.pmf(x) if ours.discrete else theirs.pdf(x), rtol=1e-10)
    assert_allclose([ours.mean(), ours.sd()], [theirs.mean(), theirs.std()], rtol=1e-12)


@pytest.mark.parametrize(
    ("family", "parameters"),
    [
        *[(Beta, p) for p in [(0.5, 1e13), (4e12, 6e12), (9e4, 1e13), (1e13, 2e5), (3, 1e300)]],
        *[(Gamma, p) for p in [(0.01, 1), (9e4, 1e-9), (1e13, 1e13), (1e13, 3)]],
        (InverseGamma, (1e13, 7)),
        *[(StudentT, (nu, 0, 1)) for nu in (0.1, 5e3, 1e13, 1e300)],
        *[(Poisson, (mu,)) for mu in (1e-9, 1000, 1e13)],
        *[(Binomial, p) for p in [(1e13, 0.3), (1e13, 1e-12), (1e13, 1 - 1e-12), (1, 1e-20)]],
        *[
            (NegativeBinomial, (mu, alpha))
            for mu in (3, 1e13)
            for alpha in (0.01, 5, 1e12, 1e20, 1e300)
        ],
        *[
            (BetaBinomial, (n, 0.3 * s, 0.7 * s))
            for n in (10, 1e13)
            for s in (0.01, 5, 1e12, 1e20, 1e300)
        ],
        (BetaBinomial, (1e13, 0.5, 1e12)),
    ],
)
def test_log_density_keeps_its_digits(family, parameters):
    d = family(*parameters)
    x = d.quantile([0.002, 0.2, 0.5, 0.9, 1 - 1e-6])
    with mp.workdps(340):
        expected = [float(exact_log_density(family, parameters, v)) for v in x]
    assert_allclose(d.log_density(x), expected, rtol=0, atol=1e-7)


def exact_tail(family, parameters, x, upper):
    """The density integrated, or summed, outwards from x in a far tail."""
    d, side = family(*parameters), 1 if upper else -1
    end = float(d.support()[upper])
    with mp.workdps(45):
        first = x + upper * d.discrete
        peak = exact_log_density(family, parameters, first)

        def relative(t):
            return mp.exp(exact_log_density(family, parameters, t) - peak)

        reach = (d.sf(x) if upper else d.cdf(x)) / float(mp.exp(peak))
        if d.discrete and min(reach * 40, abs(end - first)) < 3000:
            terms = int(min(reach * 40 + 20, abs(end - first))) + 1
            return float(mp.exp(peak) * sum(relative(first + side * j) for j in range(terms)))
        start = mp.mpf(x) + 0.5 * d.discrete
        cuts = [c for c in (0, 4, 16, 64) if c * reach < abs(end - x)]
        cuts += [abs(end - start) / reach] * (len(cuts) < 4)
        area = mp.quad(lambda u: relative(start + side * reach * u), cuts, maxdegree=3)
        return float(mp.exp(peak) * reach * area)


@pytest.mark.parametrize("q", [1e-44, 1e-9, 0.2])
@pytest.mark.parametrize(
    ("family", "parameters", "sides"),
    [
        (Beta, (0.5, 1e12), [True]),
        (Gamma, (0.5, 1e-9), [True]),
        *[
            (family, parameters, [False, True])
            for family, parameters in [
                (Beta, (4e11, 6e11)),
                (Beta, (1000, 1e9)),
                (Beta, (1e5, 3e6)),
                (Beta, (9e4, 1e12)),
                (Gamma, (9.9e4, 1)),
                (Gamma, (1e5, 1)),
                (Gamma, (1e12, 1e12)),
                (Poisson, (1e12,)),
                (Poisson, (300,)),
                (Binomial, (1e12, 0.4)),
                (Binomial, (1e12, 2e-10)),
                (NegativeBinomial, (5e11, 1e12)),
                (BetaBinomial, (1e12, 30, 50)),
                (BetaBinomial, (1e12, 4e11, 6e11)),
                (BetaBinomial, (1e12, 3e20, 5e20)),
                (BetaBinomial, (2900, 300, 400)),
            ]
        ],
    ],
)
def test_tails_and_their_quantiles(family, parameters, sides, q):
    d = family(*parameters)
    for upper in sides:
        x = float(d.upper_quantile(q) if upper else d.quantile(q))
        tail = d.sf if upper else d.cdf
        assert_allclose(tail(x), exact_tail(family, parameters, x, upper), rtol=1e-7)
        if d.discrete:
            assert min(tail([x - 1, x])) <= q * (1 + 1e-11) <= max(tail([x - 1, x])) * (1 + 1e-10)
        else:
            assert_allclose(tail(x), q, rtol=1e-7)


def test_a_beta_piled_up_at_zero():
    d, x = Beta(0.01, 10.01), [1e-300, 1e-30, 0.01, 0.9, 0.99996]
    with mp.workdps(80):
        expected = [mp.betainc(0.01, 10.01, 0, v, regularized=True) for v in x]
        complements = [float(1 - p) for p in expected]
    assert_allclose(d.cdf(x), [float(p) for p in expected], rtol=1e-12)
    assert_allclose(d.sf(x), complements, rtol=1e-10)
    assert_allclose(d.upper_quantile(complements), x, rtol=1e-8)


@pytest.mark.parametrize("family", [Beta, Gamma])
def test_quantiles_bracket_their_level_at_any_shape(family):
    rng = np.random.default_rng(0)
    d = family(*10 ** rng.uniform(-3, 13, (2, 5000)))
    q = 10 ** -(10 ** rng.uniform(-1, 2, 5000))
    for x, tail, sign in ((d.quantile(q), d.cdf, 1), (d.upper_quantile(q), d.sf, -1)):
        slack = sign * (1e-9 * np.minimum(x, d.sd()) + 1e-13 * x + 1e-290)
        assert np.all(tail(x - slack) <= q * (1 + 1e-8))
        assert np.all(tail(x + slack) >= q * (1 - 1e-8))


def test_beta_binomial_integral_matches_the_sum():
    rng = np.random.default_rng(0)
    d = BetaBinomial(4000, *10 ** rng.uniform(-3, 7, (2, 100)))
    probabilities = d.density(np.arange(4001)[:, None])
    k = np.array([0, 1, 500, 1023, 1024, 2000, 2976, 3500, 3999])
    below, above = probabilities.cumsum(0), probabilities[::-1].cumsum(0)[::-1]
    assert_allclose(d.cdf(k[:, None]), below[k], rtol=1e-7, atol=1e-200)
    assert_allclose(d.sf(k[:, None]), above[k + 1], rtol=1e-7, atol=1e-200)


@pytest.mark.parametrize("size", [1e20, 1e100, 1e300])
def test_overdispersion_vanishes_smoothly(size):
    q = [1e-30, 0.01, 0.6, 0.999]
    for ours, limit in (
        (NegativeBinomial(40, size), Poisson(40)),
        (NegativeBinomial(1e7, size), Poisson(1e7)),
        (BetaBinomial(50, size, 3 * size), Binomial(50, 0.25)),
        (BetaBinomial(1e7, size, 3 * size), Binomial(1e7, 0.25)),
    ):
        k = limit.quantile(q)
        assert_array_equal(ours.quantile(q), k)
        assert_allclose(ours.cdf(k), limit.cdf(k), rtol=1e-8)
        assert_allclose(ours.sf(k), limit.sf(k), rtol=1e-8)


def test_a_tie_goes_to_the_lower_count():
    assert_array_equal(BetaBinomial(9, 1, 1).quantile(np.arange(1, 11) / 10), np.arange(10))
    odd = np.arange(1, 200, 2)
    assert_array_equal(Binomial(odd, 0.5).quantile(0.5), odd // 2)


@pytest.mark.parametrize("nu", [0.3, 1, 3, 12, 40, 1e4])
def test_student_far_tails(nu):
    d, q = StudentT(nu, 0, 1), np.array([1e-80, 1e-44, 1e-12, 1e-3])
    x = d.quantile(q)
    exact = [
        mp.betainc(nu / 2, 0.5, 0, nu / (nu + mp.mpf(v) ** 2), regularized=True) / 2 for v in x
    ]
    assert_allclose([float(p) for p in exact], q, rtol=1e-9)
    assert_allclose(d.cdf(x), q, rtol=1e-9)


def test_densities_at_the_ends_are_limits():
    assert_allclose(Beta([0.5, 1, 2], 3).density(0), [inf, 3, 0])
    assert_allclose(Beta(1e12, [0.5, 1, 1e12]).density(1), [inf, 1e12, 0])
    assert_allclose(Gamma([0.5, 1, 2, 1e12], 3).density(0), [inf, 3, 0, 0])


def test_missing_moments():
    assert_array_equal(StudentT([1, 2], 5, 1).mean(), [np.nan, 5])
    assert_array_equal(StudentT([1, 2], 5, 1).sd(), inf)
    assert_array_equal(InverseGamma([1, 2], 3).mean(), [inf, 3])
    assert_array_equal(InverseGamma([1, 2], 3).sd(), inf)


@pytest.mark.parametrize(
    "d", [Poisson([1e15, 1e25]), Binomial([1e15, 1e25], 0.3), NegativeBinomial([1e15, 1e25], 20)]
)
def test_huge_draws_do_not_overflow(d):
    z = (d.sample(10_000, np.random.default_rng(0)) - d.mean()) / d.sd()
    assert_allclose(z.mean(0), 0, atol=0.05)
    assert_allclose(z.std(0), 1, atol=0.04)


@pytest.mark.parametrize("d", [Poisson(inf), NegativeBinomial(inf, 0.001)])
def test_an_infinite_mean_is_beyond_every_count(d):
    assert np.all(d.sample(50, np.random.default_rng(0)) == inf)
    assert (d.cdf(1e9), d.density(0), d.density(3), d.quantile(0.5)) == (0, 0, 0, inf)
