import numpy as np
import pytest
from matplotlib.figure import Figure

import plainbayes as pb
from plainbayes.quantity.drawing.look import png

KINDS = ["forest", "shrinkage", "funnel"]


def points(figure, label):
    return next(line for line in figure.axes[0].lines if line.get_label() == label).get_xydata()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [3, 3000])
def test_pictures_stay_small_with_few_labels(kind, count):
    exposure = np.r_[0, np.geomspace(1, 1000, count - 1)]
    labels, priors = [f"${k}^$" for k in range(count)], {"rate": "gamma(1, 1)"}
    fit = pb.poisson(exposure // 3, exposure=exposure, by=labels, priors=priors).fit()
    figure = fit.plot(kind)
    assert png(figure).startswith(b"\x89PNG")
    assert figure.get_figheight() < 6 and len(figure.axes[0].get_yticklabels()) < 15


def test_the_pictures_show_the_league_tables_numbers():
    fit = pb.binomial([10, 45, 11, 9], trials=[100] * 4, by=list("abcd")).fit()
    league = fit.league()
    forest, shrinkage, funnel = (fit.plot(kind, ax=Figure().subplots()) for kind in KINDS)
    assert [text.get_text() for text in forest.axes[0].get_yticklabels()] == league[
        "group"
    ].tolist()
    assert points(forest, "median")[:, 0] == pytest.approx(league["estimate"])
    assert points(shrinkage, "raw")[:, 0] == pytest.approx(league["raw"])
    assert points(funnel, "1 outside").tolist() == [[100, 0.45]]


def test_a_funnel_of_known_errors_is_normal():
    fit = pb.normal([0.0, 1.0, -4.0], se=[1, 0.5, 1], by=list("abc")).fit()
    precision, lower = points(fit.plot("funnel", ax=Figure().subplots()), "95% limits").T
    assert lower == pytest.approx(-1.959964 / np.sqrt(precision))


def test_without_groups_only_a_regression_has_a_forest(airline):
    fit = pb.normal("deaths ~ year", airline).fit()
    figure = fit.plot("forest", ax=Figure().subplots())
    assert points(figure, "median")[0, 0] == pytest.approx(fit["year"].quantile(0.5))
    with pytest.raises(pb.PlainbayesError, match="no groups"):
        fit.plot("funnel")


@pytest.mark.parametrize("kind", [*KINDS, "posterior", "fit"])
def test_per_scales_the_axis_and_names_it(kind):
    table = {"deaths": [10, 45, 11], "people": [1e5, 2e5, 3e5], "town": list("abc")}
    fit = pb.poisson("deaths", table, exposure="people", by="town").fit(seed=1)
    plain, scaled = (fit.plot(kind, per=per).axes[0] for per in (None, 100_000))
    axis = "y" if kind in ("funnel", "fit") else "x"
    before, after = (np.array(getattr(ax, f"get_{axis}lim")()) for ax in (plain, scaled))
    assert after == pytest.approx(before * 100_000, rel=1e-3, abs=1e-3)
    assert getattr(scaled, f"get_{axis}label")().endswith("deaths per 100,000 people")
    with pytest.raises(pb.PlainbayesError, match="positive number"):
        fit.plot(kind, per=0)


def test_a_funnel_s_limits_start_left_of_its_dots_and_these_can_be_seen(drawn):
    trials = np.arange(1, 61)
    figure = pb.binomial(trials // 3, trials=trials, by=trials).fit().plot("funnel")
    (dots,) = drawn(figure, "within")
    assert points(figure, "95% limits")[0, 0] < dots.get_xdata().min()
    assert dots.get_markersize() >= 4
