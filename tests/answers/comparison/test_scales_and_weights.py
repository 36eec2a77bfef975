"""Comparisons with censoring, zeros, categories and frequency weights."""

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb

TABLE = pd.DataFrame(
    {"y": [1, 2, 3, 4, 60, 2, 3], "x": [0, 0, 1, 1, 1, 2, 2], "n": [5, 3, 4, 2, 1, 2, 6]}
).assign(seen=lambda rows: rows["y"] < 4, spent=lambda rows: rows["y"] - 1)
REPEATED = TABLE.loc[TABLE.index.repeat(TABLE["n"])].reset_index(drop=True)


@pytest.mark.parametrize(
    ("build", "formula", "options"),
    [(pb.poisson, "y ~ x", {}), (pb.normal, "y ~ x", {}), (pb.weibull, "y", {"event": "seen"})],
)
def test_weights_give_what_repeated_rows_give_refits_included(build, formula, options):
    weighted = build(formula, TABLE, weights="n", **options).fit(seed=1)
    repeated = build(formula, REPEATED, **options).fit(seed=1)
    one, other = (pb.compare(fit).drop(columns=["model", "route"]) for fit in (weighted, repeated))
    assert one["refitted"][0] == 1
    pd.testing.assert_frame_equal(pd.DataFrame(one), pd.DataFrame(other), rtol=1e-6)
    assert pb.compare(weighted, repeated)["dse"][1] == pytest.approx(0, abs=1e-4)


def test_weights_of_many_millions_are_scored_by_their_distinct_rows():
    n = np.array([5e7, 3e7, 2e7])
    table = pb.compare(pb.categorical(list("abc"), weights=n).fit(seed=1))
    each = np.log((n - 0.5) / (n.sum() + 0.5))
    assert table["elpd"][0] == pytest.approx(n @ each, abs=0.3)
    assert table["se"][0] == pytest.approx(np.sqrt(n @ (each - n @ each / n.sum()) ** 2), 1e-4)


def test_categories_are_matched_by_label_whatever_their_order():
    labels = ["low"] * 5 + ["mid"] * 9 + ["high"] * 3
    ordered = pb.ordinal(labels, levels=["low", "mid", "high"]).fit(seed=1)
    exact = sum(n * np.log((n - 0.5) / 17.5) for n in (5, 9, 3))
    table = pb.compare(ordered, pb.categorical(labels).fit(seed=1))
    assert table["elpd"].tolist() == pytest.approx([exact, exact], abs=0.2)


def test_the_same_censoring_can_be_spelt_in_two_ways():
    table = REPEATED.assign(most=REPEATED["y"].where(REPEATED["seen"]))
    fits = [
        pb.lognormal("y", table, **x).fit(seed=1) for x in ({"event": "seen"}, {"upper": "most"})
    ]
    assert pb.compare(fits)["elpd_diff"][1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        ((pb.lognormal, "y", {"event": "seen"}), (pb.lognormal, "y", {}), "censored or truncated"),
        (
            (pb.gamma, "spent", {"zeros": "hurdle"}),
            (pb.normal, "spent", {}),
            "a zero a probability",
        ),
        ((pb.ordinal, "x", {}), (pb.poisson, "x", {}), "a few categories"),
        ((pb.ordinal, "x", {}), (pb.ordinal, "x", {"levels": range(4)}), "different categories"),
        ((pb.poisson, "y", {"weights": "n"}), (pb.poisson, "y", {}), "has the weights 5 and 1"),
    ],
)
def test_scores_that_are_not_on_one_scale_are_refused(one, other, words):
    fits = [build(outcome, TABLE, **options).fit() for build, outcome, options in (one, other)]
    with pytest.raises(pb.DataError, match=words):
        pb.compare(fits)
