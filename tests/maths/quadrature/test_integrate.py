import numpy as np
import pytest
from scipy import special, stats

from plainbayes.errors import NoExactAnswerError
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT, Bounds
from plainbayes.maths.laplace import Frame
from plainbayes.maths.quadrature import Axis, integrate

pytestmark = pytest.mark.filterwarnings("error")

LEVELS = np.array([0.0005, 0.005, 0.025, 0.2, 0.45, 0.8, 0.975, 0.995, 0.9995])
YEARS = np.arange(1976.0, 1986)
LINE = Axis(REAL)


def start(centre, scale=1.0):
    centre = np.atleast_1d(centre).astype(float)
    return Frame(centre, scale * np.eye(len(centre)))


def uniforms(d):
    return np.random.default_rng(0).uniform(0.001, 0.999, (3000, d))


def assert_matches(marginal, reference, tolerance=1e-4):
    mean, sd = reference.mean(), reference.std()
    width = sd if np.isfinite(sd) else reference.ppf(0.84) - reference.ppf(0.5)
    assert marginal.shape == (1,)
    assert marginal.quantile(LEVELS) == pytest.approx(
        reference.ppf(LEVELS), abs=tolerance * width, rel=0
    )
    if np.isfinite(mean):
        assert abs(marginal.mean()[0] - mean) < tolerance * width
    else:
        assert not np.isfinite(marginal.mean()[0])
    assert marginal.sd()[0] == pytest.approx(sd if np.isfinite(sd) else np.inf, tolerance, abs=0)


def beta(a, b):
    return lambda p: (a - 1) * np.log(p) + (b - 1) * np.log1p(-p), Axis(UNIT), stats.beta(a, b)


def gamma(a, rate):
    return (
        lambda x: (a - 1) * np.log(x * rate / a) - (rate * x - a),
        Axis(POSITIVE),
        stats.gamma(a, scale=1 / rate),
    )


def from_scipy(reference, moments=np.inf):
    return reference.logpdf, Axis(Bounds(*reference.support()), moments), reference


ONE_PARAMETER = {
    "beta": beta(10, 7),
    "underflows to 0": beta(0.01, 10.01),
    "rounds to 1": beta(10.01, 0.01),
    "both": beta(0.01, 0.01),
    "tiny proportion": beta(3, 1e12),
    "long log tail": gamma(0.001, 1),
    "tiny rate": gamma(238, 5.7e12),
    "huge count": gamma(1e12, 1),
    "no mean": from_scipy(stats.cauchy(3, 2), 1),
    "mean in the tail": from_scipy(stats.invgamma(1.05), 1.05),
    "sd past the largest float": from_scipy(stats.invgamma(2.01), 2.01),
    "sd in both tails": from_scipy(stats.t(2.2), 2.2),
    "log-normal": from_scipy(stats.lognorm(5)),
    "pressed on a bound": from_scipy(stats.truncnorm(-19, -10, loc=20)),
    "upper bound alone": from_scipy(stats.weibull_max(2, loc=5)),
}


@pytest.mark.parametrize("case", ONE_PARAMETER)
@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
def test_one_parameter_matches_its_closed_form(case, scale):
    density, axis, reference = ONE_PARAMETER[case]
    found = integrate(lambda values: density(*values), [axis], [start(0, scale)])
    assert_matches(found.marginals[0], reference)


@pytest.mark.parametrize("case", ["beta", "tiny rate", "no mean", "upper bound alone"])
def test_a_marginal_is_a_whole_distribution(case):
    density, axis, reference = ONE_PARAMETER[case]
    found = integrate(lambda values: density(*values), [axis], [start(0)])
    (marginal,) = found.marginals
    x = reference.ppf([1e-9, *LEVELS, 1 - 1e-9])
    np.testing.assert_allclose(marginal.cdf(x), reference.cdf(x), rtol=1e-3)
    np.testing.assert_allclose(marginal.sf(x), reference.sf(x), rtol=1e-3)
    np.testing.assert_allclose(marginal.log_density(x), reference.logpdf(x), atol=1e-3)
    np.testing.assert_equal(marginal.cdf([-np.inf, np.inf, np.nan]), [0, 1, np.nan])
    np.testing.assert_equal(marginal.sf([-np.inf, np.inf]), [1, 0])
    np.testing.assert_equal(marginal.density([-np.inf, np.inf]), [0, 0])
    np.testing.assert_equal(marginal.quantile([0, 1]), reference.support())
    assert marginal.sample(5, np.random.default_rng(0)).shape == (5, 1)
    u = uniforms(1)
    np.testing.assert_allclose(reference.cdf(found.transform(u)), u, atol=1e-4)
    points, weights = found.nodes()
    assert weights @ reference.cdf(points[:, 0]) ** 2 == pytest.approx(1 / 3, abs=1e-6)


def test_the_density_at_a_bound_is_its_limit():
    (marginal,) = integrate(lambda v: -2 * v[0], [Axis(POSITIVE)], [start(0)]).marginals
    assert marginal.density([-1, 0, 1e-30]) == pytest.approx([0, 2, 2], rel=1e-3)


def normal_model(n, mean=0.0, sd=1.0, **options):
    def density(values):
        mu, sigma = values
        return -(n + 1) * np.log(sigma) - ((n - 1) * sd**2 + n * (mu - mean) ** 2) / (2 * sigma**2)

    axes = [Axis(REAL, n - 1), Axis(POSITIVE, n - 1)]
    return integrate(density, axes, [start([mean, np.log(sd)]), start([0, 0], 10)], **options)


@pytest.mark.parametrize(("n", "cost"), [(2, 1), (3, 1), (4, 1), (20, 1), (50_000, 50_000)])
def test_the_normal_funnel(n, cost):
    found = normal_model(n, 5.0, cost=cost)
    mu, sigma = found.marginals
    assert_matches(mu, stats.t(n - 1, 5, n**-0.5))
    variance = stats.invgamma((n - 1) / 2, scale=(n - 1) / 2)
    np.testing.assert_allclose(variance.cdf(sigma.quantile(LEVELS) ** 2), LEVELS, atol=1e-6)
    assert sigma.mean() ** 2 + sigma.sd() ** 2 == pytest.approx(variance.mean(), rel=1e-5)
    u = uniforms(2)
    x = found.transform(u)
    given = stats.invgamma(n / 2, scale=(n - 1 + n * (x[:, 0] - 5) ** 2) / 2)
    assert np.abs(special.ndtri(given.cdf(x[:, 1] ** 2)) - special.ndtri(u[:, 1])).max() < 3e-3


def test_a_peak_a_thousand_floats_wide_is_right_to_a_float():
    mu, _ = normal_model(100, 1e9, 1e-3).marginals
    error = mu.quantile(LEVELS) - stats.t(99, 1e9, 1e-4).ppf(LEVELS)
    assert np.abs(error).max() <= np.spacing(1e9)
    assert mu.sd() == pytest.approx(stats.t(99, 0, 1e-4).std(), rel=1e-4)


@pytest.mark.parametrize(("n", "cost"), [(10, 10), (1000, 1000)])
def test_regression_on_raw_years_with_unknown_sigma(n, cost):
    x = np.resize(YEARS, n)
    design = np.column_stack([np.ones(n), x])
    best, spread = np.array([80, -0.04]), ((x - x.mean()) ** 2).sum()

    def squares(a, b):
        a, b = a - best[0], b - best[1]
        return n - 2 + n * (a + b * x.mean()) ** 2 + spread * b**2

    def density(values):
        a, b, sigma = values
        assert np.broadcast(*values).size <= 1e6 / cost
        return -(n + 1) * np.log(sigma) - squares(a, b) / (2 * sigma**2)

    found = integrate(density, [LINE, LINE, Axis(POSITIVE)], [start([1, 0, 0])], cost=cost)
    scales = np.linalg.norm(np.linalg.pinv(design), axis=1)
    for k in range(2):
        assert_matches(found.marginals[k], stats.t(n - 2, best[k], scales[k]), 1e-3)
    u = uniforms(3)
    a, b, sigma = found.transform(u).T
    levels = stats.chi2(n).sf(squares(a, b) / sigma**2)
    assert np.abs(special.ndtri(levels) - special.ndtri(u[:, 2])).max() < 1e-2
    assert np.abs(special.ndtri(levels) - special.ndtri(u[:, 2])).mean() < 1e-3


def test_a_dear_poisson_trend_stays_within_its_budget():
    counts, points = 5000 * np.array([24, 25, 31, 31, 22, 21, 26, 20, 16, 22]), []

    def density(values):
        points.append(np.broadcast(*values).size)
        link = values[0][..., None] + values[1][..., None] * YEARS
        return (counts * link - np.exp(link)).sum(-1)

    found = integrate(density, [LINE, LINE], [start([11, 0]), start([0, 0], 10)], cost=50_000)
    assert max(points) <= 20
    assert sum(points) < 2500
    # With a flat prior the intercept integrates out, leaving a multinomial likelihood.
    slope = found.marginals[1]
    b = np.linspace(-0.042, -0.036, 2001)
    logs = special.log_softmax(b[:, None] * YEARS, axis=1) @ counts
    weights = special.softmax(logs)
    sd = np.sqrt(weights @ (b - weights @ b) ** 2)
    assert slope.mean() == pytest.approx(weights @ b, abs=1e-4 * sd)
    assert slope.sd() == pytest.approx(sd, rel=1e-4)


@pytest.mark.parametrize("scale", [2.5, 30])
def test_a_wedge_like_that_of_separated_data(scale):
    def density(values):
        a, b = values
        return special.log_ndtr(b - 2 * a) - (a**2 + b**2) / (2 * scale**2)

    a, b = integrate(density, [LINE, LINE], [start([0, 0])]).marginals
    assert_matches(a, stats.skewnorm(-2 * scale / np.hypot(1, scale), scale=scale))
    assert_matches(b, stats.skewnorm(scale / np.hypot(1, 2 * scale), scale=scale))


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize(
    ("far", "narrow", "starts"),
    [(1e6, 1e-3, [0, 1e6]), (1e6, 1e4, [0, 1e6]), (40, 1, [0]), (5e3, 100, [0, 1e4])],
)
def test_two_modes(d, far, narrow, starts):
    near, other = stats.norm(), stats.norm(far, narrow)

    def density(values):
        first, second = near.logpdf(values[0]), other.logpdf(values[0])
        if d == 2:
            first, second = first + near.logpdf(values[1]), second + near.logpdf(values[1] - 3)
        return np.logaddexp(np.log(0.7) + first, np.log(0.3) + second)

    found = integrate(density, [LINE] * d, [start([x, 0][:d], 10) for x in starts])
    x = found.marginals[0].quantile(LEVELS)
    np.testing.assert_allclose(0.7 * near.cdf(x) + 0.3 * other.cdf(x), LEVELS, atol=1e-5)
    sd = np.sqrt(0.7 + 0.3 * narrow**2 + 0.21 * far**2)
    assert found.marginals[0].sd() == pytest.approx(sd, rel=1e-5)
    u = uniforms(d)
    x = found.transform(u)[:, 0]
    np.testing.assert_allclose(0.7 * near.cdf(x) + 0.3 * other.cdf(x), u[:, 0], atol=3e-4)


def test_a_light_far_mode_counts_in_the_sd():
    def density(values):
        return np.logaddexp(-(values[0] ** 2) / 2, np.log(1e-18) - (values[0] - 1e9) ** 2 / 2)

    (marginal,) = integrate(density, [LINE], [start(0), start(1e9)]).marginals
    assert marginal.sd() == pytest.approx(np.sqrt(2), rel=1e-4)


def test_a_wall_that_the_density_falls_to():
    def density(values):
        a, b = values
        return 3 * np.log(b - a) - (b - a) - a**2 / 2

    a, b = integrate(density, [LINE, LINE], [start([0, 0])]).marginals
    assert_matches(a, stats.norm())
    assert (b.mean()[0], b.sd()[0]) == pytest.approx((4, np.sqrt(5)), abs=1e-4)


@pytest.mark.parametrize(
    ("density", "axes", "reason"),
    [
        (lambda x: -np.exp(x), [LINE], "improper"),
        (lambda x: -np.log(x) - x, [Axis(POSITIVE)], "improper"),
        (lambda x: 0 * x, [Axis(POSITIVE)], "improper"),
        (lambda x: -np.log1p(x**2), [LINE], "does not die away"),
        (lambda a, b: -((a + b) ** 2), [LINE, LINE], "ridge|improper"),
        (lambda x: np.where(x < 1, -(x**2), -np.inf), [LINE], "edge"),
        (lambda x: np.nan * x, [LINE], "zero wherever"),
        (lambda x: -(((x - 1) / 1e-15) ** 2), [LINE], "floating point"),
        (lambda x: -np.log(x) - (np.log(x) / 300) ** 2, [Axis(POSITIVE, 0)], "floating point"),
        (lambda *x: 0, [LINE] * 4, "1 to 3 parameters"),
    ],
)
def test_refusals_name_the_reason(density, axes, reason):
    with pytest.raises(NoExactAnswerError, match=reason):
        integrate(lambda values: density(*values), axes, [start(np.zeros(len(axes)))])


def test_too_much_data_is_refused_before_any_work():
    with pytest.raises(NoExactAnswerError, match="too long"):
        integrate(lambda values: 1 / 0, [LINE] * 3, [start([0, 0, 0])], cost=1_000_000)


@pytest.mark.parametrize(
    ("log_density", "bounds", "distance"),
    [
        (lambda p: -(((1 - p) / 2e-12 - 40) ** 2) / 2, UNIT, stats.norm(8e-11, 2e-12)),
        (
            lambda p: np.log1p(-p),
            Bounds(1 - 2.0**-33, 1.0),
            stats.beta(2, 1, scale=2.0**-33),
        ),
    ],
    ids=["a peak", "a narrow range"],
)
def test_where_floats_are_coarse_beside_1(log_density, bounds, distance):
    (p,) = integrate(lambda x: log_density(x[0]), [Axis(bounds)], [start(0)]).marginals
    allowed = 1e-4 * distance.std() + np.spacing(1.0)
    assert 1 - p.quantile(LEVELS) == pytest.approx(distance.isf(LEVELS), abs=allowed, rel=0)


@pytest.mark.parametrize("last_digits", [0, 1, 4, 6])
def test_a_wedge_with_heavy_tails_is_refused_before_the_finest_grids(last_digits):
    """The density's last digits are varied, as another processor would vary them."""
    points = []

    def separated(values):
        intercept, slope = values
        points.append(np.broadcast(intercept, slope).size)
        rows = zip([1, 2, 3, 4], [-1, -1, 1, 1], strict=True)
        likelihood = sum(special.log_expit(sign * (intercept + slope * x)) for x, sign in rows)
        prior = -(((intercept + 2.5 * slope) / 10) ** 2) / 2 - np.log1p(slope**2)
        return (likelihood + prior) * (1 + last_digits * np.finfo(float).eps)

    with pytest.raises(NoExactAnswerError, match="did not converge"):
        integrate(separated, [Axis(REAL, 1.0)] * 2, [start([0, 0])])
    assert sum(points) < 6_000_000


def test_a_log_density_rounded_to_a_staircase_is_refused():
    with pytest.raises(NoExactAnswerError, match="rounding hides its shape"):
        integrate(lambda x: -1.8e14 - x[0] ** 2 / 2, [LINE], [start(0)])
    (x,) = integrate(lambda x: -3e13 - x[0] ** 2 / 2, [LINE], [start(0)]).marginals
    assert_matches(x, stats.norm())
