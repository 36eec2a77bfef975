from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import plainbayes as pb
from plainbayes.quantity.drawing.look import png
from plainbayes.quantity.drawing.panels import panel

pytestmark = pytest.mark.filterwarnings("error")

CARD = {"trials": 9, "priors": {"p": "beta(4, 4)"}}


def band(artist):
    """The x values of a band, with its lower and upper edges."""
    points = pd.DataFrame(artist.get_paths()[0].vertices).groupby(0)[1]
    return points.min().index.to_numpy(), points.min().to_numpy(), points.max().to_numpy()


def notes(figure):
    return " ".join(text.get_text() for text in figure.axes[0].texts).replace("\n", " ")


def test_unknown_kinds_and_options_list_the_choices():
    fit = pb.binomial(6, **CARD).fit()
    with pytest.raises(pb.InputError, match="posterior, update, trace, fit, forest"):
        fit.plot("pie")
    with pytest.raises(pb.InputError, match="variables, widths, interval, exact, per, ax"):
        fit.plot(colour="red")
    with pytest.raises(pb.InputError, match="Did you mean 'p'"):
        fit.plot(variables="P")
    with pytest.raises(pb.InputError, match="no column 'x'"):
        fit.plot("fit", along="x")


def test_the_posterior_has_a_panel_for_each_free_parameter(drawn, gaussian):
    fit = pb.normal("y", gaussian, priors="jeffreys").fit()
    figure = fit.plot()
    assert [ax.get_xlabel() for ax in figure.axes] == ["mu: mean y", "sigma"]
    (interval,) = drawn(figure.axes[0], "95%")[0].get_segments()
    assert interval[:, 0] == pytest.approx([120.3679, 123.6281])
    known = pb.normal("y", gaussian, priors={"sigma": "constant(3)"}).fit()
    assert len(known.plot().axes) == 1
    with pytest.raises(pb.InputError, match="variables='mu'"):
        fit.plot(ax=panel()[1])


def test_many_parameters_are_capped_and_the_picture_says_so():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 14))).add_prefix("x")
    fit = pb.normal("x0 ~ " + " + ".join(table.columns[1:]), table, priors="flat").fit()
    figure = fit.plot("posterior")
    assert len(figure.axes) == 12
    assert figure.get_supxlabel().startswith("Showing 12 of 15")
    assert [ax.get_xlabel() for ax in fit.plot(variables=["sigma", "x13"]).axes] == ["sigma", "x13"]


def test_the_trace_shows_the_chains_at_their_true_scale(airline):
    model = pb.poisson("accidents", airline, exposure="miles")
    fit = model.fit("nuts", seed=1)
    density, trace = (figure := fit.plot("trace")).axes
    chains = np.array([line.get_ydata() for line in trace.lines])
    assert chains == pytest.approx(fit.idata.posterior["rate"].to_numpy(), rel=1e-9, abs=0)
    for x, height in (line.get_data() for line in density.lines):
        assert np.trapezoid(height, x) == pytest.approx(1, abs=0.01)
    assert 2e-11 < density.get_xlim()[0] < density.get_xlim()[1] < 6e-11
    assert png(figure)
    legend = fit.plot(exact=model.fit("exact")).axes[0].get_legend()
    assert legend.get_texts()[-1].get_text() == "exact"


def test_a_trace_drawn_in_another_thread_stays_out_of_pyplot():
    pyplot.close("all")
    with ThreadPoolExecutor(1) as pool:
        figure = pool.submit(pb.binomial(6, **CARD).fit().plot, "trace").result()
    assert pyplot.get_fignums() == []
    assert png(figure)


def test_the_update_of_the_card_game(drawn):
    figure = pb.binomial(6, **CARD).fit().plot("update")
    for role, shapes in {"prior": (4, 4), "likelihood": (7, 4), "posterior": (10, 7)}.items():
        x, height = drawn(figure, role)[0].get_data()
        assert height == pytest.approx(stats.beta(*shapes).pdf(x))
    assert drawn(figure, "best")[0].get_xdata()[0] == pytest.approx(2 / 3)


def test_the_update_on_a_grid_is_its_table(drawn):
    fit = pb.binomial(6, **CARD).fit("grid")
    figure = fit.plot("update")
    for role in ("prior", "likelihood", "posterior"):
        column = fit.grid[role].to_numpy()
        assert drawn(figure, role)[0].get_ydata() == pytest.approx(column / column.sum())


@pytest.mark.parametrize("method", ["exact", "grid"])
@pytest.mark.parametrize("variable", ["mu", "sigma"])
@pytest.mark.parametrize("priors", [{"mu": "normal(118, 1)", "sigma": "cauchy(0, 1)"}, "jeffreys"])
def test_the_drawn_curves_obey_bayes_rule(drawn, gaussian, method, variable, priors):
    figure = pb.normal("y", gaussian, priors=priors).fit(method).plot("update", variable=variable)
    x, posterior = drawn(figure, "posterior")[0].get_data()
    x, posterior = (one[posterior > posterior.max() / 20] for one in (x, posterior))
    prior, likelihood = (
        np.interp(x, *drawn(figure, r)[0].get_data()) for r in ("prior", "likelihood")
    )
    ratio = prior * likelihood / posterior
    assert ratio / ratio.mean() == pytest.approx(1, abs=0.01)


def test_the_update_shows_a_likelihood_far_from_the_prior(drawn):
    fit = pb.binomial(90, trials=100, priors={"p": "beta(200, 800)"}).fit()
    x, height = drawn(fit.plot("update"), "likelihood")[0].get_data()
    assert x[height.argmax()] == pytest.approx(0.9, abs=0.005)


def test_the_update_names_the_variables_that_have_a_prior(airline):
    fit = pb.poisson("accidents ~ year", airline).fit()
    with pytest.raises(pb.InputError, match="The choices are: year"):
        fit.plot("update", variable="Intercept")


def test_bands_agree_with_predict(drawn):
    rng = np.random.default_rng(0)
    x = np.linspace(0, 10, 30)
    fit = pb.normal("y ~ x", {"x": x, "y": 2 * x + rng.normal(size=30)}).fit(seed=1)
    figure = fit.plot("fit", new={"x": [15]})
    for name, kind in {"mean": "expected", "outcome": "outcome"}.items():
        at, lower, upper = band(drawn(figure, name)[0])
        assert [at[0], at[-1]] == [0, 15]
        expected = fit.predict({"x": at[[0, 30, -1]]}, kind).summary()
        # A 2.5% quantile of 4,000 draws has a standard error of 0.042 sd.
        for edge, end in ((lower, "lower"), (upper, "upper")):
            assert (abs(edge[[0, 30, -1]] - expected[end]) < 0.2 * expected["sd"]).all()
    assert len(drawn(figure, "data")[0].get_xdata()) == 30


def test_counts_with_varying_exposure_are_shown_as_rates(drawn, airline):
    fit = pb.poisson("deaths", airline, exposure="miles").fit(seed=1)
    figure = fit.plot("fit", along="year", new={"year": [1986], "miles": [8e11]})
    year, rate = drawn(figure, "data")[0].get_data()
    assert rate[year.argsort()] * 1e8 == pytest.approx(airline["death_rate"].to_numpy())
    (forecast,) = drawn(figure, "forecast")[0].get_segments()
    assert forecast[:, 0].tolist() == [1986, 1986]
    assert forecast[:, 1] * 8e11 == pytest.approx([904, 1034], abs=5)
    with pytest.raises(pb.DataError, match="'year'"):
        fit.plot("fit", along="year", new={"miles": [8e11]})


def test_a_straight_line_is_cut_at_zero(drawn, airline):
    fit = pb.poisson("accidents ~ I(year - 1975)", airline, link="identity", priors="flat").fit()
    figure = fit.plot("fit", new={"year": [2030]})
    assert band(drawn(figure, "mean")[0])[1].min() == 0
    assert "cut" in notes(figure)


def test_a_few_categories_get_a_curve_each(drawn):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.tile(np.arange(20.0), 2), "k": np.repeat(["_a", "b"], 20)})
    table["y"] = table["x"] + 10 * (table["k"] == "b") + rng.normal(0, 0.01, 40)
    fit = pb.normal("y ~ x + k", table).fit()
    for line, lift in zip(drawn(fit.plot("fit"), "line"), (0, 10), strict=True):
        assert line.get_ydata() == pytest.approx(line.get_xdata() + lift, abs=0.05)
    figure = fit.plot("fit", along="k")
    means = [segment[0, 1] for segment in drawn(figure, "line")[0].get_segments()]
    assert means == pytest.approx([9.5, 19.5], abs=0.05)
    assert "Averaged over x" in notes(figure)


def test_the_band_covers_a_large_table_with_other_predictors(drawn):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 100_000))
    y = x + 3 * (x + z) + noise
    figure = pb.normal("y ~ x + w", {"x": x, "w": x + z, "y": y}).fit(seed=1).plot("fit")
    at, lower, upper = band(drawn(figure, "outcome")[0])
    y -= 3 * (x + z - np.mean(x + z))  # the points are adjusted for w, and so is the band
    covered = (np.interp(x, at, lower) < y) & (y < np.interp(x, at, upper))
    assert covered.mean() == pytest.approx(0.95, abs=0.015)
    assert "3,000 of 100,000 rows" in notes(figure)


def test_yes_or_no_outcomes_are_shown_as_shares(drawn):
    table = {"won": [1, 0, 0, 0, 1, 1, 1, 0], "side": list("aaaabbbb")}
    figure = pb.binomial("won", table, by="side").fit().plot("fit")
    assert drawn(figure, "data")[0].get_ydata().tolist() == [0.25, 0.75]
    assert not drawn(figure, "outcome")


def test_rows_without_exposure_dates_and_gaps(drawn):
    days = pd.date_range("2024-01-01", periods=4)
    table = pd.DataFrame(
        {"y": [1, 0, 4, 2], "t": [1, 0, 2, 4], "day": days, "gap": [1, None, 2, 3]}
    )
    fit = pb.poisson("y", table, exposure="t").fit()
    figure = fit.plot("fit", along="day", new={"t": [1], "day": ["2024-01-09"]})
    assert sorted(drawn(figure, "data")[0].get_ydata()) == [0.5, 1, 2]
    assert "no exposure are left out" in notes(figure)
    assert png(figure)
    with pytest.raises(pb.DataError, match="gap"):
        fit.plot("fit", along="gap")


def test_a_pooled_group_has_one_smooth_peak(drawn):
    fit = pb.binomial([50, 51, 49, 50], trials=200, by=list("abcd"), pool=True).fit()
    x, height = drawn(fit["p[a]"].plot(), "slab")[0].get_data()
    assert np.trapezoid(height, x) == pytest.approx(1, abs=0.005)
    assert np.abs(np.diff(height, 2)).max() < height.max() / 20
