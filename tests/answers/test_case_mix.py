"""Leagues and funnels that allow for the rows that each group has."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import plainbayes as pb
from plainbayes.answers import case_mix
from plainbayes.output.report import tables
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.questions import Questions


def hospitals(**others):
    """Eight like hospitals, and others as (deaths of the well, the well, of the sick, the sick)."""
    rows = dict.fromkeys("abcdefgh", (16, 800, 80, 200)) | others
    died, n = np.reshape([*rows.values()], (-1, 2)).T
    table = {"h": np.repeat([*rows], 2), "sick": [0, 1] * len(rows), "y": died, "n": n}
    return pb.binomial("y ~ sick + (1 | h)", table, trials="n").fit(seed=1, draws=500)


@pytest.fixture(scope="module")
def mixed():
    return hospitals(bad=(45, 950, 32, 50), ill=(8, 400, 240, 600))


def line(fit, kind, label):
    lines = fit.plot(kind, ax=Figure().subplots()).axes[0].lines
    return next(one for one in lines if one.get_label() == label).get_xydata()


def test_like_hospitals_are_all_at_the_overall_rate_and_so_is_the_line():
    fit = hospitals()
    league, near = fit.league(), pytest.approx(0.096, abs=0.001)  # a third of its posterior sd
    assert league["estimate"].to_numpy() == near
    assert league["observed"].tolist() == [96] * 8
    assert league["expected"].to_numpy() == pytest.approx(96)
    for kind in ("forest", "shrinkage"):
        assert line(fit, kind, "average of the groups")[0, 0] == near
    assert line(fit, "funnel", "overall average")[0, 1] == pytest.approx(0.096)


def test_the_funnel_flags_the_bad_hospital_and_not_the_one_with_sick_patients(mixed, tmp_path):
    table = mixed.outliers()
    assert table.loc[0, ["group", "verdict"]].tolist() == ["bad", "very high"]
    assert set(table["verdict"][1:]) == {"within"}
    assert line(mixed, "funnel", "1 outside both")[0, 1] == table["adjusted"][0]
    league = mixed.league().set_index("group")
    assert league["raw"].idxmax() == "ill" and league["estimate"].idxmax() == "bad"
    assert league["expected"].sum() == pytest.approx(league["observed"].sum())
    assert league["ratio_lower"]["bad"] > 1 > league["ratio_lower"]["ill"]
    pd.testing.assert_frame_equal(pb.load(mixed.save(tmp_path / "a.nc")).outliers(), table)


def test_the_report_scales_rates_but_not_totals_and_its_tables_are_narrow(mixed):
    findings = Findings(mixed, Questions(per=1000))
    assert findings.league["expected"].tolist() == mixed.league()["expected"].tolist()
    rates = ["raw", "adjusted", "chance_lower", "wider_upper"]
    assert np.allclose(findings.outliers[rates], 1000 * mixed.outliers()[rates])
    shown = dict(tables.comparisons(findings))
    assert shown["Outliers"]["group"].tolist() == ["bad"] and "Observed against expected" in shown
    assert max(len(text) for one in shown.values() for text in repr(one).splitlines()) <= 100
    assert "bad (high) is outside even" in findings.answer[-1]


@pytest.mark.parametrize("budget", [np.inf, 1])
@pytest.mark.parametrize("family", ["binomial", "poisson", "lognormal"])
def test_an_estimate_is_the_average_of_all_rows_put_in_that_group(family, budget, monkeypatch):
    """With a slope of its own, a parent and a crossed effect, by every row and by the fewest."""
    monkeypatch.setattr(case_mix, "BUDGET", budget)
    rng = np.random.default_rng(0)
    ward = rng.integers(0, 4, 600)
    table = pd.DataFrame({"w": ward, "h": ward // 2, "c": rng.integers(0, 30, 600)})
    table = table.assign(x=rng.normal(size=600), z=rng.normal(size=600), y=1)
    priors = {"Intercept": "normal(-2, 0.1)", "x": "normal(0.2, 0.1)", "z": "normal(1, 0.1)"}
    spreads = ["Intercept|w", "x|w", "Intercept|h", "Intercept|c"]
    priors |= {f"sd({name})": "gamma(40, 100)" for name in spreads}
    if family == "lognormal":
        priors["sigma"] = "gamma(40, 100)"
    table.loc[::2, "y"] = 2 if family == "lognormal" else 0
    model = getattr(pb, family)("y ~ x + z + (x || w) + (1 | h) + (1 | c)", table, priors=priors)
    fit = model.sample_prior(seed=1)
    found = fit.league("w").set_index("group")["estimate"]
    for w in (0, 3):
        right = fit.average(at={"w": w, "h": w // 2}).quantile(0.5)
        assert found[str(w)] == pytest.approx(right, rel=1e-9 if budget > 1 else 0.02)
    for group in ("w", "h"):
        league = fit.league(group)
        weight = league["size"] if family == "lognormal" else 1
        assert (league["expected"] * weight).sum() == pytest.approx(table["y"].sum())


def test_ratios_have_jeffreys_intervals():
    y, n, q = np.array([30, 12, 3]), np.array([100, 80, 50]), [[0.025], [0.975]]
    ends = ["ratio_lower", "ratio_upper"]
    counts = pb.poisson(y, exposure=n, by=list("abc")).fit().league()
    expected = n * y.sum() / n.sum()
    assert np.allclose(counts[["expected", "ratio"]].T, [expected, y / expected])
    assert np.allclose(counts[ends].T, stats.gamma(y + 0.5).ppf(q) / expected)
    shares = pb.binomial(y, trials=n, by=list("abc")).fit().league()
    assert np.allclose(shares[ends].T, stats.beta(y + 0.5, n - y + 0.5).ppf(q) * n / expected)
    means = pb.normal([12.0, 8.0], se=1, by=list("ab")).fit().league()
    assert np.allclose(means[["observed", "expected", "ratio"]].T, [[12, 8], [10, 10], [1.2, 0.8]])
    assert np.allclose(means[ends].T, stats.norm([12, 8]).ppf(q) / 10)


def test_real_variation_widens_the_limits_and_an_outlier_does_not():
    true = stats.norm.ppf((np.arange(200) + 0.5) / 200, scale=np.hypot(3, 1))
    for last in (true[-1], 1000):
        table = pb.normal([*true[:-1], last], se=1, by=range(200)).fit().outliers()
        if last < 1000:
            assert table["verdict"].isin(["high", "low"]).mean() == pytest.approx(0.33, abs=0.01)
        assert table["wider_upper"].to_numpy() == pytest.approx(3.09 * np.hypot(3, 1), rel=0.02)
        assert table["verdict"].str.startswith("very").sum() == (last == 1000)


def test_groups_without_data_or_events_are_no_outliers():
    table = pb.binomial([0, 0, 0], trials=[0, 5, 9], by=list("abc")).fit().outliers()
    assert table[["group", "verdict"]].to_numpy().tolist() == [["b", "within"], ["c", "within"]]


def test_survivals_mirror_deaths_in_hospitals_with_wards():
    table = pd.DataFrame({"h": np.repeat(range(4), 4), "w": np.repeat(range(8), 2), "n": 100})
    table = table.assign(x=np.arange(16) % 3, died=np.arange(16) + 3)
    found = []
    for y, slope in ((table["died"], 1), (100 - table["died"], -1)):
        priors = {"Intercept": 0, "x": slope, "sd(Intercept|h)": 1e-6, "sd(Intercept|w)": 1.0}
        priors = {name: f"constant({value})" for name, value in priors.items()}
        model = pb.binomial("y ~ x + (1|h) + (1|w)", table.assign(y=y), trials="n", priors=priors)
        found.append(model.sample_prior(seed=1).outliers("h").sort_values("group")["adjusted"])
    assert found[0].to_numpy() == pytest.approx(1 - found[1].to_numpy())
