"""A frequency table that was fitted as one case a row."""

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb

CELLS = {"arm": list("aabb"), "cured": [0, 1, 0, 1], "Freq": [70, 30, 40, 60]}
KICKS = {"deaths": [0, 1, 2, 3, 4], "n": [109, 65, 22, 3, 1]}


@pytest.mark.parametrize(
    ("build", "mean"),
    [
        (lambda: pb.binomial("cured ~ arm", CELLS), 90 / 200),
        (lambda: pb.poisson("deaths", KICKS), 122 / 200),
    ],
)
def test_it_fails_and_the_advice_counts_the_cases(build, mean):
    checks = build().fit().check()
    assert checks.harms["frequencies"] == "estimate" and "weights=" in checks.advice
    advised = checks.advised.fit()
    assert advised.average().quantile(0.5) == pytest.approx(mean, abs=0.01)
    assert "frequencies" not in set(advised.check()["check"])


def test_other_columns_of_counts_are_left_alone():
    rng = np.random.default_rng(0)
    means = pd.DataFrame({"y": rng.normal(size=12), "n": rng.integers(2, 40, 12)})
    cases = pd.DataFrame({"y": rng.poisson(2, 60), "arm": list("ab") * 30, "count": range(60)})
    for model in (
        pb.normal("y", means),
        pb.normal("y ~ arm", means.assign(arm=list("ab") * 6)),
        pb.poisson("y ~ arm", cases),
        pb.poisson("Freq ~ arm + cured", CELLS),
    ):
        assert "frequencies" not in set(model.fit().check()["check"])
