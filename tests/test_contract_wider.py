"""The contract for outcomes whose answer is not a mean: categories, times, limits and zeros."""

import html
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from monte_carlo import Z
from truth import SLOPE, WIDER

import plainbayes as pb

NEW = {"x": [-1.0, 2.0]}


def assert_near(quantity, truth):
    assert (np.abs(quantity.mean() - np.array(truth)) < Z * quantity.sd() + 0.002).all()


def share(world, ask):
    """`ask` takes the value that the share is above, or None for the categories' shares."""
    if not isinstance(world.mark, str):
        return ask(world.mark)
    found = ask(None)
    return found[[name for name in found.names if name.endswith(f"{world.mark}]")]]


def forecast(world, fit, new):
    return share(world, lambda at: fit.predict(new, "survival" if at else "probability", at=at))


@pytest.mark.parametrize("name", WIDER)
def test_the_whole_journey(name, tmp_path):
    world = WIDER[name]
    table = world.table(240, seed=2)
    table["noise"] = np.random.default_rng(3).permutation(table["x"])
    # With no predictor at all, a smooth baseline would compile a second model.
    texts = ("y ~ x", "y ~ noise" if name == "survival" else "y")
    fit, plain = (world.model(table, text).fit(seed=1, draws=500) for text in texts)
    assert_near(fit[world.slope], SLOPE)
    assert_near(forecast(world, fit, NEW), [world.share(x) for x in NEW["x"]])
    assert_near(share(world, lambda at: fit.average(above=at)), world.share(table["x"]))
    change = world.share(table["x"] + 1) - world.share(table["x"])
    assert_near(share(world, lambda at: fit.average_effect("x", above=at)), change)

    ratio = fit.effects().set_index("variable").loc[world.slope]
    assert abs(np.log(ratio["estimate"]) - SLOPE) < Z * fit[world.slope].sd()
    assert fit.check(along="x", seed=1)["p_value"].min() > 0.001
    assert plain.check(along="x", seed=1).set_index("check")["verdict"]["trend"] == "fail"
    scores = pb.compare(true=fit, plain=plain).set_index("model")
    assert scores["elpd_diff"]["plain"] < -2 * scores["dse"]["plain"]

    loaded = pb.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(pd.DataFrame(loaded.summary()), pd.DataFrame(fit.summary()))
    assert forecast(world, loaded, NEW).draws() == pytest.approx(forecast(world, fit, NEW).draws())

    page = html.unescape(re.sub(r"<[^>]+>", " ", fit.report()))
    assert "240 rows" in page
    assert not re.search(r"\b(nan|given1)\b", page)
    plt.close(fit.model.plot_graph())


@pytest.mark.parametrize("name", ["weibull", "survival", "hurdle"])
def test_units_change_no_default_prior(name):
    world = WIDER[name]
    table = world.table(100, seed=3)
    scaled = table.assign(y=1e6 * table["y"], x=2000 + 1e3 * table["x"])
    ours, theirs = (world.model(one).sample_prior(seed=1, draws=20_000) for one in (table, scaled))
    middle = ours.predict(NEW, "median").quantile(0.7).to_numpy()
    moved = theirs.predict({"x": 2000 + 1e3 * np.array(NEW["x"])}, "median")
    for one, cut in zip(moved, middle, strict=True):
        assert one.prob(below=1e6 * cut) == pytest.approx(0.7, abs=Z * (2 * 0.21 / 20_000) ** 0.5)
