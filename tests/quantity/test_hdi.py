import numpy as np
import pytest
from scipy import optimize, stats

from plainbayes.maths.bounds import UNIT
from plainbayes.maths.distributions.composite import Affine, Mixture, Truncated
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
from plainbayes.maths.distributions.empirical import Atoms, Draws
from plainbayes.quantity.foreign import mode_hdi
from plainbayes.quantity.quantity import Quantity

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
Z = stats.norm.isf(0.025)
SEEDS = range(5)


def table(distribution, widths=0.95):
    names = [str(i) for i in range(int(np.prod(distribution.shape)))]
    return Quantity(names, distribution).mode_hdi(widths)


def ends(summary):
    return summary[["lower", "upper"]].to_numpy().ravel()


@pytest.mark.parametrize(
    ("distribution", "width", "mode", "expected"),
    [
        (Beta(10, 7), 0.5, 0.6, [0.5173218, 0.6790275]),
        (Beta(4, 1), 0.95, 1, [0.05**0.25, 1]),
        (Gamma(0.5, 1), 0.95, 0, [0, stats.gamma(0.5).ppf(0.95)]),
        (Gamma(0.01, 1), 0.95, 0, [0, stats.gamma(0.01).ppf(0.95)]),
        (Beta(1, 1), 0.9, 0.5, [0.05, 0.95]),
        (Uniform(2, 4), 0.5, 3, [2.5, 3.5]),
        (Point(2.5), 0.95, 2.5, [2.5, 2.5]),
        (StudentT(1, 0, 1), 0.99, 0, stats.cauchy.interval(0.99)),
        (Normal(0, 1), 0.01, 0, stats.norm.interval(0.01)),
        (Normal(0, 1), 0.999999, 0, stats.norm.interval(0.999999)),
        (Truncated(Normal(0, 1), 0, np.inf), 0.95, 0, [0, Z]),
        (Affine(Beta(4, 1), -2, 1), 0.95, -1, [-1, 1 - 2 * 0.05**0.25]),
    ],
)
def test_known_regions(distribution, width, mode, expected):
    summary = table(distribution, width)
    assert ends(summary) == pytest.approx(expected, abs=1e-7)
    assert summary.estimate[0] == pytest.approx(mode, abs=1e-7)


@pytest.mark.parametrize(
    ("distribution", "truth", "mode"),
    [
        (Gamma(238.5, 5.7e12), stats.gamma(238.5, scale=1 / 5.7e12), 237.5 / 5.7e12),
        (Beta(1.5, 300), stats.beta(1.5, 300), 0.5 / 299.5),
        (LogNormal(0, 2), stats.lognorm(2), np.exp(-4)),
        (InverseGamma(0.7, 1), stats.invgamma(0.7), 1 / 1.7),
    ],
)
def test_skewed_regions_have_equal_density_at_both_ends(distribution, truth, mode):
    def difference(p):
        return truth.logpdf(truth.ppf(p)) - truth.logpdf(truth.ppf(p + 0.9))

    p = optimize.brentq(difference, 1e-14, 0.099, xtol=1e-18)
    summary = table(distribution, 0.9)
    assert ends(summary) == pytest.approx(truth.ppf([p, p + 0.9]), rel=1e-6, abs=0)
    assert summary.estimate[0] == pytest.approx(mode, rel=1e-6, abs=0)


def test_a_narrow_peak_far_from_zero():
    assert ends(table(Normal(1e9, 1e-3))) - 1e9 == pytest.approx([-Z / 1e3, Z / 1e3], abs=3e-7)


def test_a_u_shape_has_a_piece_at_each_end():
    inner = stats.beta(0.5, 0.5).ppf(0.475)
    assert ends(table(Beta(0.5, 0.5))) == pytest.approx([0, inner, 1 - inner, 1], abs=1e-7)
    assert table(Beta(0.6, 0.5)).estimate[0] == 1


@pytest.mark.parametrize(("centre", "sd"), [(5, 1), (1e4, 1e-3)])
def test_two_peaks(centre, sd):
    found = ends(table(Mixture(Normal([[-centre], [centre]], sd))))
    expected = np.repeat([-centre, centre], 2) + sd * Z * np.array([-1, 1, -1, 1])
    assert found == pytest.approx(expected, abs=1e-6 * sd)


@pytest.mark.parametrize("width", [0.3, 0.8, 0.99])
@pytest.mark.parametrize(
    "mixture",
    [
        Mixture(Normal([[-1.5], [1.5]], 1), [0.6, 0.4]),
        Mixture(Normal([[0], [1.7]], [[1], [1e-3]]), [0.995, 0.005]),
        Mixture(Normal([[-6], [0], [7]], [[1], [0.3], [2]]), [0.5, 0.1, 0.4]),
    ],
)
def test_a_mixtures_region_is_a_level_set(mixture, width):
    found = ends(table(mixture, width))
    assert np.diff(mixture.cdf(found[:, None])[:, 0])[::2].sum() == pytest.approx(width)
    x = np.linspace(-12, 15, 100_001)
    density, inside = mixture.density(x[:, None])[:, 0], np.searchsorted(found, x) % 2 == 1
    assert density[inside].min() >= density[~inside].max() * (1 - 1e-5)


def test_members_of_a_batch_do_not_affect_each_other():
    a, b = [10, 0.5, 1, 4, 0.5], [7, 0.5, 1, 1, 9]
    alone = np.concatenate(
        [ends(table(Beta(*pair), [0.9, 0.5])) for pair in zip(a, b, strict=True)]
    )
    assert ends(table(Beta(a, b), [0.9, 0.5])) == pytest.approx(alone, abs=1e-7)


@pytest.mark.parametrize("width", [0.1, 0.5, 0.95])
@pytest.mark.parametrize(
    "counts",
    [
        Poisson(0.5),
        Poisson(3),
        Poisson(1e-9),
        Poisson(5000.3),
        Binomial(9, 0.5),
        Binomial(9, 1),
        NegativeBinomial(40, 0.7),
        BetaBinomial(20, 0.5, 0.4),
        BetaBinomial(18, 1, 1),
        Mixture(Poisson([[0.01], [8], [900]])),
    ],
)
def test_counts_give_the_smallest_most_probable_set(counts, width):
    probability = counts.density(np.arange(6000)[:, None])[:, 0]
    summary = table(counts, width)
    chosen = np.concatenate([np.arange(a, b + 1) for a, b in ends(summary).reshape(-1, 2)])
    totals = np.cumsum(np.sort(probability)[::-1])
    assert len(chosen) == np.searchsorted(totals, width) + 1
    assert probability[chosen.astype(int)].sum() == pytest.approx(totals[len(chosen) - 1])
    assert summary["mass"].to_numpy() == pytest.approx(totals[len(chosen) - 1])
    assert probability[int(summary.estimate[0])] == pytest.approx(probability.max())
    assert (summary.width == width).all()


def test_huge_and_rescaled_counts():
    assert ends(table(Poisson(1e12))) - 1e12 == pytest.approx([-Z * 1e6, Z * 1e6], rel=1e-4)
    summary = table(Affine(Poisson(0.5), 0.1))
    assert [*ends(summary), summary["mass"][0]] == pytest.approx([0, 0.2, 0.98561], abs=1e-5)


def test_grids():
    p = np.linspace(0, 1, 100)[:, None]
    summary = table(Atoms(p, p**9 * (1 - p) ** 6), 0.5)
    assert [summary.estimate[0], *ends(summary)] == pytest.approx(np.array([59, 51, 67]) / 99)
    summary = table(Atoms(np.arange(5)[:, None], [[4], [1], [0], [2], [3]]), 0.85)
    assert ends(summary).tolist() == [0, 0, 3, 4]
    assert summary["mass"].tolist() == pytest.approx([0.9, 0.9])
    assert ends(table(Atoms(np.arange(9)[:, None], np.ones((9, 1))), 0.5)).tolist() == [2, 6]
    assert ends(table(Atoms([[0.5], [2.5]], [[0.97], [0.03]]))).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "truth",
    [
        stats.gamma(3),
        stats.gamma(0.5),
        stats.beta(1, 11),
        stats.beta(0.5, 10.5),
        stats.uniform(),
        stats.cauchy(),
        stats.lognorm(3),
        stats.norm(1e9, 1e-3),
        stats.norm(4e-11, 1e-12),
    ],
)
def test_draws_of_one_mode_give_arvizs_interval(truth, seed):
    from arviz_stats.base import array_stats

    draws = truth.rvs(4000, random_state=seed)
    summary = mode_hdi(draws, [0.5, 0.95])
    assert ends(summary).tolist() == [*array_stats.hdi(draws, 0.5), *array_stats.hdi(draws, 0.95)]
    assert draws.min() <= summary.estimate[0] <= summary.upper[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_draws_split_at_real_valleys(seed):
    rng = np.random.default_rng(seed)
    two = rng.normal(rng.choice([-5, 5], 4000))
    assert ends(mode_hdi(two)) == pytest.approx([-5 - Z, -5 + Z, 5 - Z, 5 + Z], abs=0.35)
    minor = rng.normal(rng.choice([0, 50], 4000, p=[0.97, 0.03]))
    assert mode_hdi(minor, [0.5, 0.99]).width.tolist() == [0.5, 0.99, 0.99]
    close = rng.normal(rng.choice([-2, 2], 4000))
    assert mode_hdi(close, [0.5, 0.995]).width.tolist() == [0.5, 0.5, 0.995]
    u_shaped = rng.beta(0.5, 0.5, 4000)
    found = ends(mode_hdi(u_shaped))
    assert len(found) == 4
    assert found[[0, -1]] == pytest.approx([0, 1], abs=1e-3)
    assert np.mean((u_shaped > found[1]) & (u_shaped < found[2])) == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize("seed", SEEDS)
def test_repeated_and_gridded_draws_do_not_fragment(seed):
    rng = np.random.default_rng(seed)
    sticky = np.repeat(rng.normal(size=1000), rng.geometric(0.25, 1000))
    assert len(mode_hdi(sticky)) == 1
    gridded = mode_hdi(np.rint(rng.beta(10, 7, 10_000) * 99) / 99, 0.5)
    assert ends(gridded) == pytest.approx([0.517, 0.679], abs=0.035)


@pytest.mark.parametrize("seed", SEEDS)
def test_draws_of_counts(seed):
    rng = np.random.default_rng(seed)
    summary = mode_hdi(rng.poisson(0.5, 4000).astype(float))
    assert [summary.estimate[0], *ends(summary)] == [0, 0, 2]
    assert summary["mass"][0] == pytest.approx(0.9856, abs=4 * 0.0019)
    assert ends(mode_hdi(rng.poisson(3, 40_000))).tolist() == [0, 6]
    wide = mode_hdi(rng.poisson(1e6, 4000))
    assert ends(wide) - 1e6 == pytest.approx([-1960, 1960], abs=300)
    inflated = mode_hdi(rng.poisson(30, 4000) * (rng.random(4000) < 0.7))
    assert ends(inflated) == pytest.approx([0, 0, 20, 40], abs=2)


@pytest.mark.parametrize("seed", SEEDS)
def test_modes_of_draws(seed):
    rng = np.random.default_rng(seed)
    assert mode_hdi(rng.gamma(3, size=4000)).estimate[0] == pytest.approx(2, abs=4 * 0.17)
    assert mode_hdi(rng.standard_cauchy(4000)).estimate[0] == pytest.approx(0, abs=0.4)
    summary = table(Draws(rng.beta(4, 1, (4000, 1)), UNIT))
    assert [summary.estimate[0], *ends(summary)] == pytest.approx([1, 0.473, 1], abs=0.04)


@pytest.mark.parametrize("draws", [[2.5], [2.5] * 4000, [0] * 100])
def test_constant_draws_give_a_point(draws):
    summary = mode_hdi(draws)
    assert [summary.estimate[0], *ends(summary), summary.sd[0]] == [draws[0]] * 3 + [0]


@pytest.mark.parametrize("n", [2, 3, 5, 31, 60])
def test_a_few_draws_stay_in_their_range(n):
    draws = np.random.default_rng(n).normal(size=n)
    row = mode_hdi(draws).iloc[0]
    assert (
        draws.min() <= min(row.estimate, row.lower) <= max(row.estimate, row.upper) <= draws.max()
    )
