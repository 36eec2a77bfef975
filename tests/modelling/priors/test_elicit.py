import numpy as np
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.modelling.priors.prior import parse_prior

SCIPY = {
    "beta": stats.beta,
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "normal": stats.norm,
    "lognormal": lambda mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
    "student_t": stats.t,
    "cauchy": stats.cauchy,
    "inv_gamma": lambda shape, scale: stats.invgamma(shape, scale=scale),
    "uniform": lambda lower, upper: stats.uniform(lower, upper - lower),
}
RANGES = [(0.4, 0.8), (3e-11, 5e-11), (0.49999, 0.50001), (1e-6, 0.9), (0.99, 0.99999)]


@pytest.mark.parametrize("kind", SCIPY)
@pytest.mark.parametrize("mass", [0.5, 0.9, 0.999])
@pytest.mark.parametrize(("lower", "upper"), RANGES)
def test_mass_and_equal_tails_agree_with_scipy(kind, lower, upper, mass):
    found = SCIPY[kind](*parse_prior(pb.find_prior(kind, lower, upper, mass)).arguments)
    below, above = found.cdf(lower), found.sf(upper)
    allowed = min(0.001, (1 - mass) / 50)
    assert 1 - below - above == pytest.approx(mass, abs=allowed)
    assert (below, above) == pytest.approx([(1 - mass) / 2] * 2, abs=allowed)


def test_text_is_short_and_a_model_takes_it():
    assert pb.find_prior("normal", 999_999.9, 1_000_000.1) == "normal(1000000, 0.0608)"
    assert pb.find_prior("lognormal", 0.1, 10) == "lognormal(0, 1.4)"
    assert pb.find_prior("student_t", -5, 5).startswith("student_t(3, 0, 2.1")
    text = pb.find_prior("gamma", 3e-11, 5e-11)
    nothing_seen = pb.poisson(0, exposure=0, priors={"rate": text}).fit()
    assert nothing_seen["rate"].quantile([0.05, 0.95]) == pytest.approx([3e-11, 5e-11], rel=0.002)


@pytest.mark.parametrize(("lower", "upper"), [(0, 10), (0.05, 3), (1e-13, 4e-11)])
def test_exponential_holds_the_mass(lower, upper):
    (rate,) = parse_prior(pb.find_prior("exponential", lower, upper)).arguments
    assert np.exp(-rate * lower) - np.exp(-rate * upper) == pytest.approx(0.9, abs=0.001)


def test_exponential_has_equal_tails_where_the_range_allows():
    assert pb.find_prior("exponential", -np.log(0.95) / 2, -np.log(0.05) / 2) == "exponential(2)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("exponential", 0.4, 0.8), "at most 0.25 of its mass"),
        (("beta", 0, 0.8), "strictly inside"),
        (("beta", 40, 80), "strictly inside"),
        (("gamma", -1, 3), "strictly inside"),
        (("normal", 2, 1), "lower must be below upper"),
        (("normal", 0, np.inf), "finite number"),
        (("normal", np.nan, 1), "finite number"),
        (("normal", "0", 1), "finite number"),
        (("normal", 0, 1, 90), "0.9 for 90%"),
        (("gama", 1, 2), "Did you mean 'gamma'"),
        (("normal", 1e-200, 2e-200), "usable numbers"),
        (("gamma", 1e-200, 2e-200), "usable numbers"),
        (("beta", 1e-200, 2e-200), "usable numbers"),
    ],
)
def test_impossible_requests_are_refused(arguments, message):
    with pytest.raises(pb.PriorError, match=message):
        pb.find_prior(*arguments)
