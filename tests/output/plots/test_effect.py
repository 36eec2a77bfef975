import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import plainbayes as pb
from plainbayes.cli import main
from plainbayes.output.report import pictures
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.questions import Questions

pytestmark = pytest.mark.filterwarnings("error")

# A median of 1,000 draws has a standard error of 0.04 sd.
MEDIAN = 4 * 0.04


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 200))
    day = pd.date_range("2020-01-01", periods=200, tz="Asia/Tokyo")
    table = pd.DataFrame({"x": x, "w": x + z, "k": rng.choice(["007", "b"], 200), "day": day})
    return table.assign(y=x - 3 * table["w"] + x * table["w"] + noise)


@pytest.fixture(scope="module")
def crossed(table):
    return pb.normal("y ~ x * w + k", table, priors="flat").fit(seed=1)


def assert_is_average(line, fit, along, **at):
    x, y = line.get_xydata()[::12].T
    expected = fit.average(at={along: x, **at})
    assert (abs(y - expected.quantile(0.5)) < MEDIAN * expected.sd()).all()


def test_a_curve_is_the_average_with_the_rest_averaged_or_held(drawn, crossed):
    (line,) = drawn(crossed.plot("effect", along="x"), "line")
    assert_is_average(line, crossed, "x")
    (line,) = drawn(crossed.plot("effect", along="x", at={"w": 2, "x": [-5, 5]}), "line")
    assert line.get_xdata()[[0, -1]].tolist() == [-5, 5]
    assert_is_average(line, crossed, "x", w=2)


@pytest.mark.parametrize("kind", [None, "fit"])
def test_two_numbers_that_interact_give_three_smooth_lines(drawn, crossed, table, kind):
    held = np.quantile(table["w"], [0.1, 0.5, 0.9], method="nearest")
    for line, w in zip(drawn(crossed.plot(kind), "line"), held, strict=True):
        assert_is_average(line, crossed, "x", w=w)


def test_the_points_are_partial_residuals(drawn, table):
    figure = pb.normal("y ~ x + w", table, priors="flat").fit(seed=1).plot()
    slope = np.linalg.lstsq(table[["x", "w"]].assign(one=1), table["y"])[0][1]
    expected = table["y"] - slope * (table["w"] - table["w"].mean())
    # The slope's sd is 0.13, w reaches 4, and 400 draws are averaged.
    assert drawn(figure, "data")[0].get_ydata() == pytest.approx(expected, abs=4 * 0.13 * 4 / 20)


def test_shares_are_adjusted_for_a_confounder(drawn):
    cells = {"arm": list("aabb"), "sick": [0, 1, 0, 1], "n": [800, 200, 200, 800]}
    rows = pd.DataFrame(cells).loc[lambda d: d.index.repeat(d["n"])]
    rows["y"] = (rows.groupby(level=0).cumcount() < rows["n"] * (0.1 + 0.4 * rows["sick"])) * 1
    figure = pb.binomial("y ~ 0 + arm + sick", rows).fit(seed=1, draws=500).plot()
    # The raw shares are 18% and 42%.
    assert drawn(figure, "data")[0].get_ydata() == pytest.approx([0.3, 0.3], abs=0.01)


def test_a_large_table_keeps_its_average(drawn):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 100_000))
    fit = pb.normal("y ~ x + w", {"x": x, "w": z, "y": x + 3 * z + noise}).fit(seed=1)
    at, y = drawn(fit.plot(), "line")[0].get_data()
    # 600 rows taken at random would be off by 0.12.
    assert np.interp(0, at, y) == pytest.approx(np.mean(3 * z + noise), abs=0.005)


def test_categories_and_dates(drawn, table):
    fit = pb.normal("y ~ bs(day, df=5) + k + x", table, priors="flat").fit(seed=1)
    x, y = drawn(fit.plot(), "line")[0].get_data()
    ends = fit.average(at={"day": table["day"].iloc[[0, -1]]})
    assert (x[-1] - x[0]) == pytest.approx(199)
    assert (abs(y[[0, -1]] - ends.quantile(0.5)) < MEDIAN * ends.sd()).all()
    boxes = drawn(fit.plot(along="k", by="x", at={"x": [0, 1]}), "line")
    heights = [segment[0, 1] for box in boxes for segment in box.get_segments()]
    expected = fit.average(at={"x": [0, 1], "k": ["007", "b"]})
    assert (abs(heights - expected.quantile(0.5)) < MEDIAN * expected.sd()).all()


def test_a_line_for_each_group(drawn):
    rng = np.random.default_rng(0)
    g = np.arange(12).repeat(10)
    x = g / 4 + rng.normal(size=120)
    rows = {"g": g, "x": x, "y": x - g + rng.normal(0, 2, 120)}
    fit = pb.normal("y ~ x + (1 | g)", rows).fit(seed=1, draws=500)
    for group, line in zip(range(12), drawn(fit.plot(by="g"), "group"), strict=True):
        assert line.get_xdata()[0] == x[g == group].min()
        assert_is_average(line, fit, "x", g=group)
    # The raw data fall, and within each group they rise.
    slope = np.polyfit(*drawn(fit.plot(), "data")[0].get_data(), 1)[0]
    assert slope == pytest.approx(fit["x"].mean(), abs=fit["x"].sd())
    assert drawn(fit.plot("fit", new={"x": [1, 1, 2]}), "forecast")


def test_lines_are_draws_from_the_prior_or_the_posterior(drawn, table):
    priors = {"Intercept": "normal(0, 1)", "x": "normal(5, 2)", "sigma": "exponential(1)"}
    model = pb.normal("y ~ x", table, priors=priors)
    prior = model.sample_prior(seed=1)
    assert len(drawn(prior.plot(), "draw")) == 50
    slopes = [np.polyfit(*one.get_data(), 1)[0] for one in drawn(prior.plot(lines=200), "draw")]
    assert stats.kstest(slopes, stats.norm(5, 2).cdf).pvalue > 1e-4


def test_the_default_picture(crossed, tmp_path):
    assert crossed.plot().axes[0].get_ylabel() == "mean y"
    assert pb.load(crossed.save(tmp_path / "a.nc")).plot(by="k").axes[0].get_xlabel() == "x"
    assert crossed.plot(variables="w").axes[0].get_xlabel() == "w"
    assert len(crossed.plot(widths=0.9).axes) == len(crossed.variables)
    findings = Findings(crossed, Questions())
    assert pictures.headline(findings).figure.axes[0].get_ylabel() == "mean y"
    assert list(pictures.of_checks(findings))[-1].figure.axes[0].get_xlabel() == "y"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"along": "day"}, "not a predictor"),
        ({"along": "x", "by": "x"}, "both 'x'"),
        ({"by": "k", "at": {"k": ["c"]}}, "no level 'c'"),
        ({"along": "x", "by": "k", "at": {"w": [1, 2]}}, "several values"),
        ({"along": "x", "at": {"x": 1}}, "two ends"),
        ({"lines": -1}, "lines"),
    ],
)
def test_refusals(crossed, options, message):
    with pytest.raises(pb.InputError, match=message):
        crossed.plot("effect", **options)


def test_pairs_are_joint_draws(drawn, crossed):
    (points,) = drawn(crossed.plot("pairs", variables=["x", "w"]), "draws")
    joint = np.column_stack([crossed["x"].draws(), crossed["w"].draws()])
    assert points.get_xydata() == pytest.approx(joint[::2])
    with pytest.raises(pb.InputError, match="two variables"):
        pb.binomial(6, trials=9).fit().plot("pairs")


@pytest.mark.parametrize("family", ["normal", "lognormal"])
def test_densities_have_the_shape_of_the_outcome(drawn, family):
    y = special.ndtri((np.arange(4000) + 0.5) / 4000)
    fit = getattr(pb, family)("y", {"y": y if family == "normal" else np.exp(y)}).fit(seed=1)
    figure = fit.plot("density")
    x, height = drawn(figure, "data")[0].get_data()
    smoothed = stats.norm(0, np.hypot(1, 0.9 * 4000**-0.2)).pdf(
        x if family == "normal" else np.log(x)
    )
    assert height == pytest.approx(smoothed, abs=0.003)
    replicates = np.mean([line.get_ydata() for line in drawn(figure, "replicate")], axis=0)
    assert replicates == pytest.approx(smoothed, abs=0.01)  # their mean has an sd of 0.002
    with pytest.raises(pb.InputError, match="rootogram"):
        pb.poisson(3).fit().plot("density")


def test_the_command_line(table, tmp_path, capsys):
    table.to_csv(tmp_path / "a.csv", index=False)
    words = ["fit", str(tmp_path / "a.csv"), "y ~ x * w + k", "--family=normal", "--json"]
    words += ["--plot", str(tmp_path / "a.svg")]
    assert main([*words, "--plot-along=w", "--plot-by=x", "--plot-at=k=007", "--plot-prior"]) == 0
    assert "At k = 007." in (text := (tmp_path / "a.svg").read_text())
    assert "draws from the prior" in text
    assert main([*words, "--plot-by=q"]) != 0
    assert "--plot-by: 'q' is not a predictor" in capsys.readouterr().err


def test_a_few_tested_values_each_keep_their_own_point(drawn):
    rows = pd.DataFrame({"heat": np.repeat([150, 170, 190, 220], 10)})
    rows["failed"] = np.tile(np.arange(10), 4) < np.repeat([1, 3, 5, 9], 10)
    (dots,) = drawn(pb.binomial("failed ~ heat", rows).fit(seed=1).plot("effect"), "data")
    expected = [[150, 0.1], [170, 0.3], [190, 0.5], [220, 0.9]]
    assert dots.get_xydata() == pytest.approx(np.array(expected))


def test_under_binned_points_a_rug_shows_that_one_row_holds_the_far_end(drawn, crossed, table):
    rows = table.assign(x=np.r_[-30, table["x"][1:]], y=table["w"] > 0)
    fit = pb.binomial("y ~ x", rows).fit(seed=1)
    (rug,) = drawn(fit.plot(), "rug")
    assert [tick[0, 0] for tick in rug.get_segments()] == sorted(rows["x"])
    assert not drawn(fit.plot(data=False), "rug") and not drawn(crossed.plot(), "rug")
