"""What every distribution promises, checked on one table of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate

from plainbayes.maths.distributions.categories import Multinomial, Sequential, Thresholds
from plainbayes.maths.distributions.composite import Affine, Exp, Mixture, Power, Truncated
from plainbayes.maths.distributions.continuous import (
    Beta,
    Gamma,
    InverseGamma,
    LogNormal,
    Normal,
    Point,
    StudentT,
    Uniform,
)
from plainbayes.maths.distributions.counts import BetaBinomial, Binomial, NegativeBinomial, Poisson
from plainbayes.maths.distributions.lifetimes import BentWeibull, Weibull
from plainbayes.maths.distributions.zeros import Hurdle, ZeroInflated
from plainbayes.modelling.links import PROBIT

pytestmark = pytest.mark.filterwarnings("error")

inf = np.inf
CASES = {
    "normal": Normal([0, 120], 5),
    "normal scalar": Normal(0, 1),
    "student": StudentT([6, 30, inf], 1, 2),
    "beta": Beta([0.5, 1, 10, 4e11, 0.5], [10, 1, 7, 6e11, 1e12]),
    "beta scalar": Beta(2, 3),
    "beta mesh": Beta([[2], [30]], [1, 5, 800]),
    "gamma": Gamma([0.5, 1, 7, 1e12], [1e-9, 2, 3, 1e12]),
    "inverse gamma": InverseGamma([6, 1e6], 20),
    "lognormal": LogNormal([0, -20], 0.5),
    "uniform": Uniform(-1, [0, 4]),
    "point": Point([0.3, 2]),
    "poisson": Poisson([0, 0.5, 30, 1e13]),
    "poisson scalar": Poisson(3),
    "binomial": Binomial([0, 5, 5, 9, 1e12, 1e12, 1e14], [0.5, 0, 1, 0.5, 0.4, 1e-11, 1 - 1e-13]),
    "negative binomial": NegativeBinomial([0, 3, 900, 5e11, 4, 4], [1, 0.5, 3, 1e12, 1e300, inf]),
    "negative binomial mesh": NegativeBinomial([[2], [50]], [1, 5, 800]),
    "beta binomial": BetaBinomial(
        [0, 9, 40, 5000, 1e12, 1e4], [1, 1, 0.5, 3, 20, 1e300], [1, 1, 9, 4, 0.5, 2e300]
    ),
    "beta binomial scalar": BetaBinomial(20, 2, 3),
    "weibull": Weibull([1, 1e6], [0.7, 5]),
    "bent weibull": BentWeibull((np.array([0.1, 30]), 0.7, 3.0, 1.2), np.log([1.0, 2, 9])),
    "inflated": ZeroInflated(Poisson([0.5, 30]), [0.2, 0.9]),
    "hurdle": Hurdle(NegativeBinomial([0.01, 3, 40], 0.5), 0.3),
    "shares": Sequential((np.array([0.2, 0.9]), 0.5, 0.1), np.arange(1.0, 5)),
    "choices": Multinomial((np.array([-1.0, 3]), 0.5), np.arange(3.0)),
    "ratings": Thresholds(
        (np.array([-1.0, 2]), 0.5, 2.0), np.arange(1.0, 5), PROBIT.invert, PROBIT.logs
    ),
    "two modes": Mixture(Normal([[-5, 0], [5, 1]], 1), [0.4, 0.6]),
    "mixed betas": Mixture(Beta([[0.5, 30], [4, 35], [9, 20]], 50)),
    "mixed gammas": Mixture(Gamma([[0.5], [40]], 1e9), [3, 1]),
    "mixed counts": Mixture(Poisson([[1, 1e4], [20, 2e4], [inf, inf]]), [1, 2, 0]),
    "affine": Affine(Gamma(3, 1), [2, -0.1], 5),
    "affine counts": Affine(Binomial([9, 9, 30], 0.5), [1 / 7, -0.1, -3], 0.3),
    "affine point": Affine(Point([0.3, 0.7]), [3, -0.1], 0.1),
    "affine mixture": Affine(Mixture(Normal([[0], [3]], 1)), [1, -2, 3]),
    "power": Power(InverseGamma([4, 50, 1e10], 20), 0.5),
    "power of beta": Power(Beta([2, 5], 3), 2),
    "power of mixture": Power(Mixture(InverseGamma(6, [[1, 2], [3, 9]])), 0.5),
    "exp": Exp(Normal([0, 3], 0.4)),
    "exp of mixture": Exp(Mixture(Normal([[0, 1], [1, 2]], 0.3))),
    "exp of gamma": Exp(Affine(Gamma(3, 9), [1, -1])),
    "half student": Truncated(StudentT(7, 0, [1, 2.5]), 0, inf),
    "far tails": Truncated(Normal([-100, -10, 60, 0.5], 1), 0, [inf, inf, 1, 1]),
    "narrow cut": Truncated(Normal(0, 1e12), 0, 1),
    "cut gamma": Truncated(Gamma([0.5, 2, 500], 1), [0, 900, 0], [1, inf, 1]),
}


@pytest.fixture(params=CASES)
def d(request):
    return CASES[request.param]


def column(values, d):
    return np.reshape(values, (-1, *[1] * len(d.shape)))


def levels(d):
    return column([1e-4, 0.025, 0.3, 0.5, 0.9, 0.9999], d)


def test_shapes(d):
    for values in (
        *d.support(),
        d.mean(),
        d.sd(),
        d.cdf(1),
        d.sf(1),
        d.density(1),
        d.quantile(0.3),
    ):
        assert np.shape(values) == d.shape
        assert values.dtype == np.float64


def test_quantile_inverts_cdf(d):
    q = levels(d)
    x = d.quantile(q)
    assert_allclose(d.cdf(x) + d.sf(x), 1, atol=1e-9)
    assert_allclose(d.upper_quantile(1 - q), x, rtol=1e-7, atol=1e-9)
    if d.discrete:
        assert np.all(d.cdf(x) >= q - 1e-11)
        assert np.all(d.cdf(x) - d.density(x) < q)
    else:
        assert_allclose(d.cdf(x) / q, 1, rtol=1e-7)


def test_density_is_the_change_in_cdf(d):
    x = d.quantile(levels(d)[1:-1])
    if d.whole_numbers:
        assert_allclose(d.cdf(x) - d.cdf(x - 1), d.density(x), rtol=1e-7, atol=1e-9)
        assert_array_equal(d.cdf(x + 0.5), d.cdf(x))
        assert np.all(d.density(x + 0.5) == 0)
    elif d.discrete:
        assert_allclose(d.cdf(x) - d.cdf(x - 1e-6), d.density(x), rtol=1e-9)
    else:
        step = 1e-5 / d.density(x)
        assert_allclose(d.cdf(x + step) - d.cdf(x - step), 2e-5, rtol=1e-3)


def test_ends(d):
    lower, upper = d.support()
    assert_array_equal(d.quantile(0), lower)
    assert_array_equal(d.quantile(1), upper)
    for x, probability in ((-inf, 0), (lower - 1, 0), (upper, 1), (inf, 1)):
        assert_array_equal(d.cdf(x), probability)
        assert_array_equal(d.sf(x), 1 - probability)
    for x in (-inf, lower - 1, upper + 1, inf):
        assert_array_equal(d.log_density(x), -inf)
    assert not np.isnan([d.log_density(lower), d.log_density(upper)]).any()


def test_draws_match_cdf_and_moments(d):
    n = 4000
    draws = d.sample(n, np.random.default_rng(1))
    assert draws.shape == (n, *d.shape)
    assert draws.dtype == np.float64
    for x in d.quantile(levels(d)[1:-1]):
        p = d.cdf(x)
        assert np.all(np.abs((draws <= x).mean(0) - p) <= 5 * np.sqrt(p * (1 - p) / n))
    offsets = draws - d.mean()
    assert np.all(np.abs(offsets.mean(0)) <= 5 * d.sd() / np.sqrt(n))
    squares = offsets**2
    assert np.all(np.abs(squares.mean(0) - d.sd() ** 2) <= 6 * squares.std(0) / np.sqrt(n))


def test_continuous_moments_are_integrals_of_the_density():
    for name in ("half student", "far tails", "cut gamma", "power of beta", "exp of gamma"):
        batch = CASES[name]
        for i in range(batch.shape[0]):
            one = batch.take(slice(i, i + 1))
            x = one.quantile([1e-14, 1e-3, 0.5, 0.999, 1 - 1e-14])[:, None]
            mean, sd = one.mean(), one.sd()
            parts = [
                integrate.tanhsinh(
                    lambda t, one=one, mean=mean, sd=sd, p=p: (
                        ((t - mean) / sd) ** p * one.density(t)
                    ),
                    x[:-1],
                    x[1:],
                    rtol=1e-9,
                ).integral.sum()
                for p in range(3)
            ]
            assert_allclose(parts, [1, 0, 1], atol=1e-6, err_msg=name)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.shape])
@pytest.mark.parametrize("index", [slice(0, 1), np.array([-1, 0, 0])])
def test_take(name, index):
    d = CASES[name]
    assert d.take(index).shape == d.mean()[..., index].shape
    assert_allclose(d.take(index).quantile(0.3), d.quantile(0.3)[..., index], rtol=1e-9)


def test_a_ratings_shares_keep_their_digits_far_in_both_tails():
    location = np.linspace(-25, 25, 101)
    ratings = Thresholds((location, 0.5, 1e-7), np.arange(1.0, 5), PROBIT.invert, PROBIT.logs)
    for score, share in zip(ratings.scores, ratings.shares, strict=True):
        wanted = pytest.approx(np.exp(ratings.log_density(score)), rel=1e-9, abs=0)
        assert share == wanted and ratings.density(score) == wanted
