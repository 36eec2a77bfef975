import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import special

import plainbayes as pb


def arms(successes=(120, 145, 138), trials=(2400, 2380, 2410), **options):
    labels = list("ABCDEF")[: len(successes)]
    return pb.binomial(list(successes), trials=list(trials), by=labels, **options)


def test_the_three_arms():
    table = arms(priors={"p": "beta(1, 1)"}).fit().decide()
    assert table["p_best"].tolist() == pytest.approx([0.023493, 0.689725, 0.286782], abs=1e-6)
    assert table["expected_loss"].tolist() == pytest.approx(
        [0.012246, 0.001328, 0.004992], abs=1e-6
    )
    closed_sum = sum(
        np.exp(
            special.betaln(121 + i, 2281 + 2236)
            - special.betaln(1 + i, 2236)
            - special.betaln(121, 2281)
        )
        / (2236 + i)
        for i in range(146)
    )
    assert table["p_better"][1] == pytest.approx(closed_sum, abs=1e-8)
    assert table["lift"].tolist() == (table["ratio"] - 1).tolist()
    assert table.loc[0, ["difference", "ratio", "lift"]].tolist() == [0, 1, 0]


def test_it_prints_within_100_columns_and_survives_selection():
    table = arms().fit().decide()
    assert max(map(len, repr(table).splitlines())) <= 100
    assert "The baseline is A" in repr(table)
    assert "difference_lower" in repr(table[["group", "difference_lower"]])
    assert "%" in table._repr_html_()


@pytest.mark.parametrize("best", ["highest", "lowest"])
def test_zero_events_and_a_margin_against_mpmath(best):
    row = arms([0, 0], [10, 40]).fit().decide(best=best, margin=0.01).iloc[1]

    def below(d):
        """P(B − A ≤ d), with A = t² to remove the pole."""
        start = max(-d, 0) ** 0.5
        return float(
            mpmath.quad(
                lambda t: (
                    2
                    * (1 - t * t) ** 9.5
                    * special.betainc(0.5, 40.5, np.clip(float(t * t + d), 0, 1))
                ),
                np.linspace(start, 1, 6),
            )
            / mpmath.beta(0.5, 10.5)
        )

    assert row["p_better"] == pytest.approx(
        1 - below(0.01) if best == "highest" else below(-0.01), abs=1e-7
    )
    assert row["p_best"] == pytest.approx(1 - below(0) if best == "highest" else below(0), abs=1e-7)
    found = [below(row[f"difference{end}"]) for end in ("_lower", "", "_upper")]
    assert found == pytest.approx([0.025, 0.5, 0.975], abs=1e-7)


def test_a_billion_trials_are_normal():
    table = arms([500_000_000, 500_030_000], [10**9, 10**9]).fit().decide()
    sd = (0.5 / 1e9) ** 0.5
    z = 3e-5 / sd
    assert table.loc[1, ["p_best", "p_better"]].tolist() == pytest.approx(
        [special.ndtr(z)] * 2, abs=1e-7
    )
    loss = sd * (np.exp(-z * z / 2) / (2 * np.pi) ** 0.5 - z * special.ndtr(-z))
    assert table["expected_loss"][1] == pytest.approx(loss, rel=1e-6)
    assert table["difference_upper"][1] == pytest.approx(3e-5 + special.ndtri(0.975) * sd, rel=1e-6)


def test_no_failures_mirror_no_successes():
    trials = [10**12, 3 * 10**12]
    ones, zeros = (
        arms(trials, trials).fit().decide(),
        arms([0, 0], trials).fit().decide(best="lowest"),
    )
    assert ones["p_best"].tolist() == pytest.approx([1 / 3, 2 / 3], abs=1e-7)
    for name in ("p_best", "expected_loss", "p_better"):
        assert ones[name][1] == pytest.approx(zeros[name][1], rel=1e-6, abs=0)


def test_a_pole_at_each_end_beside_a_very_narrow_group():
    table = arms([0, 30], [0, 10**9]).fit().decide()
    assert table["p_best"][1] == pytest.approx(
        2 / np.pi * special.poch(30.5, 0.5) / 1e9**0.5, abs=1e-8
    )
    assert table["expected_loss"][1] == pytest.approx(0.5, abs=1e-6)


def test_many_exponential_rates_race_in_proportion_to_their_exposure():
    exposure = np.geomspace(1, 1e4, 300)
    fit = pb.poisson(np.zeros(300), exposure=exposure, by=np.arange(300), priors="flat").fit()
    table = fit.decide(best="lowest")
    assert table["p_best"].to_numpy() == pytest.approx(exposure / exposure.sum(), abs=1e-8)
    assert table["expected_loss"].to_numpy() == pytest.approx(1 / exposure - 1 / exposure.sum())


def test_student_tails():
    two = pb.normal([1.0, 3.0, 2.0, 6.0], by=list("aabb"), priors="jeffreys").fit().decide()
    assert two["p_best"][1] == pytest.approx(0.5 + np.arctan(2 / 3) / np.pi, abs=1e-7)
    assert np.isinf(two["expected_loss"]).all()
    assert two[["ratio", "lift"]].isna().all().all()
    values = [-1.0, 0.0, 1.0, -1e-9, 0.0, 1e-9]
    three = pb.normal(values, by=list("aaabbb"), priors="jeffreys").fit().decide()
    assert three["expected_loss"].tolist() == pytest.approx([6**-0.5] * 2, abs=1e-7)


def test_quadrature_marginals_against_a_fine_grid():
    fit = pb.poisson([3, 8], by=["a", "b"], priors={"rate": "lognormal(1, 1)"}).fit()
    assert fit.posterior.route == "quadrature"
    t = np.linspace(-8, 5, 200_001)
    a, b = (np.exp(y * t - np.exp(t) - (t - 1) ** 2 / 2) for y in (3, 8))
    expected = (np.cumsum(a) - a / 2) @ b / a.sum() / b.sum()
    assert fit.decide().loc[1, ["p_best", "p_better"]].tolist() == pytest.approx(
        [expected] * 2, abs=1e-6
    )


def test_draws_agree_with_integration():
    model = arms([3, 9, 6], [30, 30, 30])
    fit = model.fit("nuts", seed=1)
    drawn, exact = (
        fit.decide(best="lowest", margin=0.02),
        model.fit().decide(best="lowest", margin=0.02),
    )
    error = 5 / fit.summary()["ess_bulk"].min() ** 0.5
    for name, sd in {
        "p_best": 0.5,
        "p_better": 0.5,
        "expected_loss": 0.11,
        "difference": 0.14,
    }.items():
        assert drawn[name].tolist() == pytest.approx(
            exact[name].tolist(), abs=error * sd, nan_ok=True
        )
    assert "4,000 joint draws" in repr(drawn)


def test_an_exact_pooled_decision_does_not_depend_on_the_seed():
    first, second = (arms(pool=True).fit(seed=seed).decide() for seed in (1, 2))
    pd.testing.assert_frame_equal(first, second)
    assert first["p_best"].sum() == pytest.approx(1)


def test_baselines_by_number_and_by_tuple():
    data = pd.DataFrame({"y": [3, 4, 5, 6], "arm": [1, 1, 2, 2], "device": list("dmdm")})
    assert pb.poisson("y", data, by="arm").fit().decide(baseline=2)["ratio"][1] == 1
    assert (
        pb.poisson("y", data, by=["arm", "device"]).fit().decide(baseline=(2, "d"))["ratio"][2] == 1
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "Z"}, "'Z' is not a group"),
        ({"best": "max"}, "highest, lowest"),
        ({"margin": np.inf}, "finite"),
        ({"width": 95}, "give 0.95"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pb.PlainbayesError, match=message):
        arms().fit().decide(**options)


def test_a_decision_needs_two_groups():
    with pytest.raises(pb.PlainbayesError, match="by="):
        pb.binomial(1, trials=2).fit().decide()
    with pytest.raises(pb.PlainbayesError, match="only one group"):
        arms([1], [2]).fit().decide()


def test_a_group_is_found_by_its_bare_label():
    p = pb.binomial([1, 5], trials=9, by=["blue", "red"]).fit()["p"]
    assert p["red"].names == ["p[red]"] and p["red"].mean() == pytest.approx(0.55)
