import numpy as np
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.data.cells import reduce_rows, worth_merging

ROWS = pd.DataFrame({"y": [4.0, 1, 1, 3], "n": [2.0, 1, 1, 0.5], "g": list("baab")})


@pytest.mark.parametrize(
    ("kind", "outcome", "size", "count", "squares"),
    [
        ("sums", [2, 7], [2, 2.5], [2, 2], [0, 0]),
        ("moments", [1, 13 / 4.25], [2, 4.25], [2, 2], [0, 1 / 4.25]),
        ("rows", [1, 3, 4], [1, 0.5, 2], [2, 1, 1], [0, 0, 0]),
    ],
)
def test_each_reduction_by_hand(kind, outcome, size, count, squares):
    cells = reduce_rows(ROWS, kind, "y", "n", ["g"])
    found = [cells.outcome, cells.size, cells.count, cells.squares]
    np.testing.assert_allclose(found, [outcome, size, count, squares])


def test_a_far_value_of_no_weight_does_not_spoil_the_squares():
    rows = pd.DataFrame({"y": [1.0, 3.0, 1e12], "se": [1.0, 1.0, 1e20]})
    assert reduce_rows(rows, "moments", "y", "se", []).squares == pytest.approx([2], rel=1e-12)


def test_squares_that_overflow_are_refused():
    with pytest.raises(pb.DataError, match="too large"):
        pb.normal([1e99, -1e99], se=1e-99)


def test_merging_is_skipped_only_when_rows_hardly_repeat():
    x = np.random.default_rng(1).normal(size=(40_000, 3)).round(2)
    assert not worth_merging(pd.DataFrame(x), [0, 1, 2])
    assert worth_merging(pd.DataFrame(x), [0])
    assert worth_merging(pd.DataFrame(x.repeat(2, axis=0)), [0, 1, 2])


def test_groups_are_merged_however_few_repeat():
    labels = [*np.arange(20_000) + 0.5, 0.5]
    assert len(pb.poisson(np.ones(20_001), by=labels).structure.cells) == 20_000


def test_unmerged_rows_give_the_same_fit(monkeypatch):
    rng = np.random.default_rng(2)
    x = rng.normal(size=12_000)
    x[:20] = 0
    data = {"x": x, "y": x + rng.normal(size=len(x))}
    apart = pb.normal("y ~ x", data, priors="jeffreys")
    monkeypatch.setattr("plainbayes.data.observing.worth_merging", lambda *_: True)
    merged = pb.normal("y ~ x", data, priors="jeffreys")
    assert len(apart.structure.cells) - len(merged.structure.cells) == 19
    np.testing.assert_allclose(apart.fit().summary()["upper"], merged.fit().summary()["upper"])
