import numpy as np
import pytest
from matplotlib import pyplot

import plainbayes as pb
from plainbayes.quantity.drawing.look import png

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def points(figure):
    """The data's marks, as sorted (x, y) rows."""
    lines = [line for line in figure.axes[0].lines if line.get_label().startswith("data")]
    return np.array(sorted(tuple(xy) for line in lines for xy in line.get_xydata()))


def test_a_panel_for_each_statistic_marks_the_data(airline):
    checks = pb.poisson("deaths", airline).fit().check(along="year", statistic={"$max$": np.max})
    figure = checks.plot()
    drawn = [ax.lines[0].get_xdata()[0] for ax in figure.axes]
    assert drawn == checks.dropna(subset="p_value")["observed"].tolist()
    assert figure.axes[0].get_title("left").startswith("dispersion: fail")
    assert png(figure)


def test_one_statistic_goes_on_the_users_axes(airline):
    checks, (figure, ax) = pb.poisson("deaths", airline).fit().check(), pyplot.subplots()
    assert checks.plot("dispersion", ax) is figure
    for name, message in (("Zeros", "Did you mean"), ("groups", "by="), (None, "name it")):
        with pytest.raises(pb.PlainbayesError, match=message):
            checks.plot(name, ax)


def test_a_table_without_checks_says_so():
    assert "No check" in pb.poisson(3).fit().check().plot().axes[0].texts[0].get_text()


def test_the_rootogram_counts_each_outcome():
    found = points(pb.poisson([0, 0, 1, 1, 1, 4]).fit().check().rootogram())
    assert found[found[:, 1] > 0].tolist() == [[0, 2], [1, 3], [4, 1]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pb.poisson([0, 0, 0]),
        lambda: pb.poisson([1e12, 1e12 + 2e6, 1e12 - 1e6]),
        lambda: pb.normal([1e9 + 0.1, 1e9 + 0.2, 1e9 + 0.7], priors="jeffreys"),
        lambda: pb.normal([1e-9, 2e-9, 9e-9], priors="jeffreys"),
    ],
)
def test_the_rootogram_shows_every_row(make):
    figure = make().fit().check().rootogram()
    assert points(figure)[:, 1].sum() == 3
    assert png(figure)


def test_single_trials_get_a_calibration_plot():
    data = {"won": [1] * 10 + [0] * 30 + [1] * 30 + [0] * 10, "arm": ["a"] * 40 + ["b"] * 40}
    found = points(pb.binomial("won", data, by="arm").fit().check().rootogram())
    assert found[:, 1].tolist() == [0.25, 0.75]
    assert found[:, 0] == pytest.approx([10.5 / 41, 30.5 / 41], abs=0.01)
