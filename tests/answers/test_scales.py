"""Integrated comparisons against distributions that have formulas."""

import numpy as np
import pytest
from scipy import special

from plainbayes.answers.scales import Difference, OddsRatio, Ratio
from plainbayes.maths.distributions.continuous import Beta, Gamma, Normal, StudentT
from plainbayes.maths.incomplete import beta_cdf

LEVELS = np.array([[1e-5], [0.025], [0.5], [0.9], [0.9995]])


def test_a_ratio_of_gammas_is_beta_prime_at_any_shape_and_unit():
    rng = np.random.default_rng(0)
    a, b = 10 ** rng.uniform(-1, 9, (2, 100))
    a[:30], b[20:50] = 0.5, 0.5
    first, second = 10 ** rng.uniform(-6, 12, (2, 100))
    found = Ratio.of(Gamma(a, first), Gamma(b, second)).quantile(LEVELS) * first / second
    assert np.abs(beta_cdf(a, b, found / (1 + found), 1 / (1 + found)) - LEVELS).max() < 1e-7


@pytest.mark.parametrize(("nu", "power"), [(np.inf, 2), (1, 1)])
def test_differences_of_stable_variables_at_very_unequal_widths(nu, power):
    rng = np.random.default_rng(0)
    centres, widths = rng.normal(size=(2, 40)), 10 ** rng.uniform(-3, 3, (2, 40))
    gap = Difference.of(*(StudentT(nu, *one) for one in zip(centres, widths, strict=True)))
    truth = StudentT(nu, centres[0] - centres[1], (widths**power).sum(0) ** (1 / power))
    found = gap.quantile(LEVELS)
    assert np.abs(truth.cdf(found) - LEVELS).max() < 1e-7
    assert gap.sf(found) == pytest.approx(truth.sf(found), abs=1e-7)
    assert gap.density(found[1:4]) == pytest.approx(truth.density(found[1:4]), rel=1e-3)


def test_a_ratio_of_centred_normals_is_cauchy():
    ratio = Ratio.of(Normal([0], 3), Normal([0], 1))
    x = np.array([[-50], [-1], [0], [0.3], [7]])
    assert ratio.cdf(x) == pytest.approx(StudentT(1, 0, 3).cdf(x), abs=1e-7)
    assert np.isnan(ratio.mean()) and np.isinf(ratio.sd())


def test_the_odds_ratio_of_two_uniforms():
    x = np.array([[0.01], [0.5], [3], [400]])
    found = OddsRatio.of(Beta([1], 1), Beta([1], 1)).cdf(x)
    assert found == pytest.approx(x * (x - 1 - np.log(x)) / (x - 1) ** 2, abs=1e-7)


def test_moments_of_ratios_exist_only_with_enough_events():
    ratio = Ratio.of(Gamma([4, 4, 4, 4], 1), Gamma([0.5, 1, 2, 5], 1))
    assert ratio.mean() == pytest.approx([np.inf, np.inf, 4, 1])
    assert ratio.sd() == pytest.approx([np.inf, np.inf, np.inf, (2 / 3) ** 0.5])
    odds = OddsRatio.of(Beta([5, 5], [1, 4]), Beta([6, 6], 3))
    square = special.beta(7, 2) / special.beta(5, 4) * special.beta(4, 5) / special.beta(6, 3)
    assert odds.mean() == pytest.approx([np.inf, 1])
    assert odds.sd() == pytest.approx([np.inf, (square - 1) ** 0.5])
