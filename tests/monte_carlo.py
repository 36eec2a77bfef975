"""Tolerances from Monte Carlo error. A correct sampler fails about one comparison in a million."""

import numpy as np
from arviz_stats.base import array_stats

Z = 5.0


def error_of_mean(series, chains=4):
    series = np.asarray(series, float).reshape(chains, -1)
    spread = series.std()
    size = array_stats.ess((series - series.mean()) / (spread or 1), method="mean")
    return spread / np.sqrt(min(size, series.size))


def assert_mean(series, expected, chains=4):
    assert abs(np.mean(series) - expected) <= Z * error_of_mean(series, chains)


def assert_follows(draws, truth, chains=4):
    """Moments, quantiles and the whole distribution of `draws` against a frozen SciPy one."""
    draws = np.asarray(draws, float)
    standard = (draws - truth.mean()) / truth.std()
    assert_mean(standard, 0, chains)
    # The fourth moment sets the error of the second, and a sample underestimates a large one.
    size = standard.var() / error_of_mean(standard, chains) ** 2
    least = np.sqrt((truth.stats("k") + 2) / size)
    assert abs(np.mean(standard**2) - 1) <= Z * max(least, error_of_mean(standard**2, chains))
    for point in np.unique(truth.ppf(np.linspace(0.025, 0.975, 39))):
        below, share = (draws <= point).reshape(chains, -1), truth.cdf(point)
        size = min(array_stats.ess(below, method="mean"), draws.size)
        assert abs(below.mean() - share) <= Z * np.sqrt(share * (1 - share) / size) + 1 / size
