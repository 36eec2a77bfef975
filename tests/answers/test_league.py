import numpy as np
import pytest

import plainbayes as pb
from plainbayes.answers import best


def test_ranks_of_groups_that_are_alike_are_uniform():
    fit = pb.poisson(np.full(30, 4), by=np.arange(30)).fit()
    table = fit.league(top=3, width=0.9)
    assert set(table["rank_lower"]) == {2} and set(table["rank_upper"]) == {29}
    assert table["p_top"].to_numpy() == pytest.approx(0.1, abs=5 * (0.09 / 40_000) ** 0.5)
    assert table["p_top"].sum() == pytest.approx(3)


def test_the_order_the_raw_values_and_agreement_with_decide():
    fit = pb.binomial([90, 0, 10, 500], trials=[100, 0, 100, 1000], by=list("abcd")).fit()
    table = fit.league(best="lowest").set_index("group")
    assert (table.index[0], table.index[-1]) == ("c", "a")
    assert table.loc[list("abcd"), "raw"].tolist() == pytest.approx(
        [0.9, np.nan, 0.1, 0.5], nan_ok=True
    )
    assert table.loc["d", "size"] == 1000
    assert table.sort_index()["p_top"].tolist() == fit.decide(best="lowest")["p_best"].tolist()


def test_measurements_count_rows_and_weigh_by_their_errors():
    table = pb.normal([1.0, 6.0, 9.0], se=[1, 2, 1], by=list("aab")).fit().league()
    assert table[["size", "raw"]].to_numpy().tolist() == [[1, 9], [2, 2]]


def test_a_long_table_prints_its_ends():
    table = pb.poisson(np.arange(300), by=np.arange(300)).fit(seed=1).league()
    lines = repr(table).splitlines()
    assert len(lines) < 30 and max(map(len, lines)) <= 100
    assert lines[1].split()[0] == "299" and table["rank_upper"].max() == 300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "at least 1"),
        ({"top": 3}, "more than the 2"),
        ({"group": "g"}, "not a grouping"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pb.PlainbayesError, match=message):
        pb.poisson([1, 2], by=["a", "b"]).fit().league(**options)


def test_leaving_out_groups_that_cannot_win_changes_no_chance(monkeypatch):
    rng = np.random.default_rng(0)
    trials = rng.integers(20, 500, 400)
    fit = pb.binomial(
        rng.binomial(trials, rng.beta(5, 50, 400)), trials=trials, by=range(400)
    ).fit()
    for sign in (1, -1):
        monkeypatch.setattr(best, "FRONT", 400)
        whole = best.chance_and_loss(fit["p"].distribution, sign)
        monkeypatch.setattr(best, "FRONT", 20)
        monkeypatch.setattr(best, "chunks", lambda n, _: (slice(k, k + 1) for k in range(n)))
        assert np.allclose(best.chance_and_loss(fit["p"].distribution, sign), whole, 0, 1e-10)


def test_ties_favour_no_label():
    fit = pb.poisson([0] * 4, by=list("abcd"), priors={"rate": "gamma(0.0001, 1)"}).fit()
    p_top = fit.league(top=2)["p_top"].to_numpy()
    assert p_top == pytest.approx(0.5, abs=5 * (0.25 / 40_000) ** 0.5)
