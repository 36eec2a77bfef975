import numpy as np
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.maths.distributions.composite import Mixture
from plainbayes.maths.distributions.continuous import (
    Beta,
    Gamma,
    LogNormal,
    Normal,
    Point,
    StudentT,
)
from plainbayes.maths.distributions.counts import Poisson
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.quantity.drawing.look import png
from plainbayes.quantity.drawing.panels import panels

pytestmark = pytest.mark.filterwarnings("error")


def quantity(distribution):
    return pb.Quantity(["x"], distribution)


def ends(lines):
    return np.array([segment[:, 0] for one in lines for segment in one.get_segments()])


def bars(patches):
    return np.array([(bar.get_center()[0], bar.get_height()) for bar in patches]).T


def test_a_half_eye_has_the_density_and_every_interval(drawn):
    figure = quantity(Beta(10, 7)).plot(widths=[0.5, 0.99])
    x, height = drawn(figure, "slab")[0].get_data()
    assert height == pytest.approx(stats.beta(10, 7).pdf(x))
    assert ends(drawn(figure, "50%"))[0] == pytest.approx([0.5090661, 0.6711105])
    assert ends(drawn(figure, "99%"))[0] == pytest.approx([0.2867710, 0.8528959])
    assert drawn(figure, "estimate")[0].get_xdata() == pytest.approx([0.5917735])
    assert drawn(figure, "caption")[0].get_text() == "median 0.592; 99%: 0.287 to 0.853"


@pytest.mark.parametrize(
    "distribution",
    [
        Gamma(0.5, 2),
        Beta(0.5, 0.5),
        Beta(0.01, 10.01),
        StudentT(1, 0, 1),
        Normal(1e9, 1e-3),
        Gamma(238.5, 5.7e12),
        Poisson(1e12),
        Poisson(1e-9),
        Draws(np.random.default_rng(0).standard_cauchy((4000, 1))),
    ],
)
def test_hard_shapes_fill_the_panel(distribution):
    figure = quantity(distribution).plot()
    lower, upper = quantity(distribution).quantile([0.025, 0.975])
    left, right = figure.axes[0].get_xlim()
    assert left < lower <= upper < right
    assert right - left < 2.5 * (upper - lower) + 4 * distribution.discrete
    assert png(figure)


def test_far_apart_narrow_peaks_are_both_drawn_with_their_intervals(drawn):
    two = quantity(Mixture(Normal(np.array([[-500.0], [500]]), 1)))
    figure = two.plot(interval="hdi", widths=0.95)
    x, height = drawn(figure, "slab")[0].get_data()
    assert [height[x < 0].max(), height[x > 0].max()] == pytest.approx([0.1995] * 2, rel=0.01)
    expected = [-501.96, -498.04, 498.04, 501.96]
    assert ends(drawn(figure, "95%")).ravel() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("from_draws", [False, True])
def test_a_tail_over_many_decades_gets_a_log_axis_with_true_areas(drawn, from_draws):
    wide = LogNormal(0, 3)
    source = Draws(wide.sample(4000, np.random.default_rng(0))[:, None]) if from_draws else wide
    figure = quantity(source).plot()
    x, height = drawn(figure, "slab")[0].get_data()
    assert figure.axes[0].get_xscale() == "log"
    assert np.trapezoid(height, np.log(x)) == pytest.approx(0.996, abs=0.01)


@pytest.mark.parametrize("constant", [Point(2.5), Draws(np.full((50, 1), 2.5))])
def test_a_constant_is_a_spike(drawn, constant):
    assert drawn(quantity(constant).plot(), "caption")[0].get_text() == "fixed at 2.5"


def test_counts_are_bars_of_their_probabilities(drawn):
    x, height = bars(drawn(quantity(Poisson(3)).plot(), "slab"))
    assert x == pytest.approx(np.arange(len(x)))
    assert height == pytest.approx(stats.poisson(3).pmf(x.round()))


@pytest.mark.parametrize("mean", [700, 1e12])
def test_wide_counts_are_binned_without_losing_probability(drawn, mean):
    figure = quantity(Poisson(mean)).plot()
    x, height = bars(drawn(figure, "slab"))
    assert 20 <= len(x) <= 61
    assert height.sum() == pytest.approx(1, abs=0.002)
    assert f"bins of {x[1] - x[0]:,.0f}" in figure.axes[0].get_ylabel()


def test_scaled_counts_and_grids_have_a_bar_for_each_value(drawn):
    model = pb.binomial(6, trials=9)
    wins = model.fit().predict(trials=9)
    x, height = bars(drawn((wins / 9).plot(), "slab"))
    assert x == pytest.approx(np.arange(10) / 9)
    assert height == pytest.approx(wins.density(range(10)))
    fit = model.fit("grid", points=5)
    x, height = bars(drawn(fit.plot(), "slab"))
    assert x == pytest.approx(fit.grid["p"])
    assert height == pytest.approx(fit.grid["posterior"])


def test_an_observed_value_is_in_view_or_pointed_at(drawn):
    near, far = (quantity(Poisson(969)).plot(observed=value) for value in (546, 1e7))
    assert near.axes[0].get_xlim()[0] < drawn(near, "observed")[0].get_xdata()[0] == 546
    assert far.axes[0].get_xlim()[1] < 1200
    assert drawn(far, "observed")[0].get_label() == "observed 10000000, off the scale"


@pytest.mark.parametrize("exact", [Normal(4e-11, 1e-12), Poisson(700), LogNormal(0, 3)])
def test_the_exact_answer_is_on_the_scale_of_the_draws(drawn, exact):
    draws = Draws(exact.sample(200_000, np.random.default_rng(0))[:, None])
    figure = quantity(draws).plot(exact=quantity(exact))
    x, height = bars(drawn(figure, "slab"))
    (line,) = [line for line in figure.axes[0].lines if line.get_label() == "exact"]
    # The tallest bar holds over 10,000 draws, so its standard error is under 1%.
    assert np.interp(x, *line.get_data()) == pytest.approx(height, abs=0.05 * height.max())


def test_the_quantile_interval_beside_the_hdi(drawn):
    figure = quantity(Beta(10, 7)).plot(kind="intervals", widths=0.5)
    expected = [0.5090661, 0.6711105, 0.5173218, 0.6790275]
    assert ends(drawn(figure, "50%")).ravel() == pytest.approx(expected, abs=1e-5)


def test_draws_against_their_number(drawn):
    p = pb.binomial(6, trials=9).fit(seed=1)["p"]
    number, value = drawn(p.plot(kind="draws"), "draws")[0].get_data()
    assert number.tolist() == list(range(1, 4001))
    assert value.tolist() == p.draws().tolist()


@pytest.mark.parametrize("count", [3, 25, 5000])
def test_many_variables_are_rows_in_order(drawn, count):
    many = pb.Quantity([f"v{k}" for k in range(count)], Normal(np.arange(count), 1))
    figure = many.plot(observed=np.arange(count) + 0.5)
    ax, shown = figure.axes[0], min(count, 40)
    rows = {tick.get_position()[1]: tick.get_text() for tick in ax.get_yticklabels()}
    dots = drawn(figure, "estimate")[0].get_xydata()
    assert [rows[y] for _, y in dots] == [f"v{x:.0f}" for x, _ in dots] == many.names[:shown]
    notes = [text.get_text() for text in drawn(figure, "caption")]
    assert notes == ["The first 40 of 5,000 variables."] * (count > shown)


def test_panels_that_share_axes_keep_every_bar_in_view():
    figure, axes = panels(1, 2, sharex=True, sharey=True)
    for ax, mean in zip(axes.flat, (0.1, 12), strict=True):
        assert quantity(Poisson(mean)).plot(ax=ax) is figure
    assert axes[0, 0].get_xlim()[0] < -0.5 < 20 < axes[0, 0].get_xlim()[1]
    assert np.exp(-0.1) < axes[0, 0].get_ylim()[1] < 1.3


def test_forecasts_against_what_happened(drawn, airline):
    forecasts = {
        "constant": pb.poisson("deaths", airline).fit().predict(),
        "per mile": pb.poisson("deaths", airline, exposure="miles").fit().predict(exposure=8e11),
    }
    figure = pb.plot_forecasts(forecasts, observed=546)
    assert ends(drawn(figure, "95%")).tolist() == [[638, 747], [904, 1034]]
    assert [tick.get_text() for tick in figure.axes[0].get_yticklabels()] == list(forecasts)
    assert figure.axes[0].get_xlim()[0] < 546


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "auto, intervals, draws"),
        ({"width": 0.9}, "Did you mean 'widths'"),
        ({"widths": 95}, "give 0.95"),
        ({"observed": [1, 2, 3]}, "one for each of the 2"),
        ({"observed": np.inf}, "finite"),
        ({"exact": 3}, "same variables"),
        ({"kind": "draws"}, r"quantity\['a'\]"),
    ],
)
def test_refusals_say_what_to_do(options, message):
    with pytest.raises(pb.InputError, match=message):
        pb.Quantity(["a", "b"], Normal([0, 1], 1)).plot(**options)


@pytest.mark.parametrize("forecasts", [{}, [1], {"a": 3}])
def test_forecasts_must_be_named_quantities(forecasts):
    with pytest.raises(pb.InputError, match="forecast"):
        pb.plot_forecasts(forecasts)
