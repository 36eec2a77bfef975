import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from plainbayes.inference.nuts.diagnostics import diagnose, effective_size


@pytest.mark.parametrize("draws", [20, 500])
def test_many_variables_get_the_figures_that_arviz_gives_each(draws):
    rng = np.random.default_rng(1)
    noise = rng.standard_t(4, size=(4 * draws, 14))
    memory = np.linspace(-0.9, 0.995, 14)
    values = np.column_stack(
        [lfilter([1], [1, -m], x) for m, x in zip(memory, noise.T, strict=True)]
    )
    values[1::7] = values[::7][: len(values[1::7])]  # a sampler that stays put makes ties
    values[:, 3] += np.repeat(np.arange(4), draws)  # chains that disagree
    values[:, 4] *= 1e-20
    scale = 2.0 ** np.ceil(np.log2(np.ptp(values, axis=0)))
    series = (values / scale).T.reshape(14, 4, draws)
    one_by_one = np.column_stack(
        [
            array_stats.rhat(series),
            array_stats.ess(series, method="bulk"),
            array_stats.ess(series, method="tail", prob=(0.05, 0.95)),
            array_stats.mcse(series, method="mean") * scale,
        ]
    )
    assert effective_size(series) == pytest.approx(array_stats.ess(series, method="mean"))
    assert diagnose(values, 4).to_numpy() == pytest.approx(one_by_one, rel=1e-9, abs=0)
    assert one_by_one[3, 0] > 1.1


def test_a_constant_has_no_diagnostics():
    assert diagnose(np.ones((100, 12)), 4).isna().all(axis=None)
