import numpy as np
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.answers.checks.baseline import make_baselines
from plainbayes.answers.checks.calibration import REPLICATES_ALARM, Evidence, judge
from plainbayes.answers.checks.replicates import share_totals
from plainbayes.answers.checks.sample import take_sample


def evidence(values, row=0):
    return [Evidence(one[row], np.delete(one, row), "", k % 2) for k, one in enumerate(values)]


def test_exactly_the_allowed_share_of_exchangeable_tables_fails():
    values = np.random.default_rng(0).normal(size=(6, 200))
    alarms = sum(any(judge([evidence(values, row)])[0]) for row in range(200))
    assert alarms == 200 * REPLICATES_ALARM


def test_a_gross_fault_fails_however_many_checks_share_few_replicates():
    values = np.random.default_rng(0).normal(size=(40, 200))
    values[1::2, 1] = 0
    values[0, 0] = 30
    assert judge([evidence(values)])[0][0]


def test_a_statistic_that_cannot_vary_costs_nothing():
    values = np.random.default_rng(0).normal(size=(2, 2000))
    padded = np.vstack([values, np.zeros((3, 2000))])
    assert judge([evidence(padded)])[1] == judge([evidence(values)])[1]


@pytest.mark.parametrize("trials", [True, False])
def test_replicates_share_out_each_groups_total(trials):
    sizes, by = np.array([3, 5, 9, 12, 20, 4, 7]), list("aaaaabb")
    counts = [1, 2, 3, 4, 5, 0, 6]
    model = (
        pb.binomial(counts, trials=sizes, by=by)
        if trials
        else pb.poisson(counts, exposure=sizes, by=by)
    )
    (baseline,) = make_baselines(
        model.structure, take_sample(model.structure), model.fit().values(3)
    )
    dealt = share_totals(baseline, 20_000, np.random.default_rng(0))
    assert (baseline.groups.total(dealt) == [15, 6]).all()
    for size, drawn in zip(sizes[:5], dealt.T, strict=False):
        exact = stats.hypergeom(49, 15, size) if trials else stats.binom(15, size / 49)
        chances = exact.pmf(np.arange(16))
        seen = np.bincount(drawn.astype(int), minlength=16)
        assert (np.abs(seen - 20_000 * chances) <= 5 * np.sqrt(20_000 * chances) + 2).all()
