"""Every family, with each kind of term, through everything that a fit can be asked.

Each answer is held against the truth that the table was simulated from.

A family costs one compiled signature here, that of `y ~ x`. Layouts that only NUTS can fit cost one
more each, so the journey takes them with the families in SAMPLED, or with all under --every-world.
"""

import html
import re
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from densities import assert_compiled_density
from monte_carlo import Z, assert_mean
from scipy import stats
from truth import GROUP_SD, SLOPE, TRUTHS, WIDER, WORLDS, World

import plainbayes as pb
from plainbayes.modelling.families import FAMILIES

ROWS = 240
EXACT = ("plain", "by", "predictor")
# Other tests compile these signatures anyway. A layout that is not listed is taken by the Normal.
SAMPLED = {
    "groups": ("binomial", "poisson", "normal", "gamma"),
    "second formula": ("normal", "lognormal"),
}
RARE = stats.norm.sf(Z - 0.5)  # each of some thousand comparisons may fail this often by chance
NEW = pd.DataFrame({"x": [-1.0, 1.0], "z": [1.0, -1.0], "arm": ["A", "B"], "g": [0, 1], "n": 12})


def assert_holds(quantity, truth):
    for name, value in zip(quantity.names, np.atleast_1d(truth), strict=True):
        one = quantity[name]
        # Draws cannot show a chance as small as RARE, so it is taken from a Normal of their width.
        low, middle, high = one.quantile([0.025, 0.5, 0.975])
        reach = (Z - 0.5) / 1.96 * 1.3  # and allows for skew
        assert middle - reach * (middle - low) < value < middle + reach * (high - middle), name


def test_every_family_has_a_truth_and_a_builder():
    assert {*TRUTHS, *(one.family for one in WIDER.values())} == set(FAMILIES) <= set(pb.__all__)


def label(world):
    return f"{world.family}, {world.layout}"


def pytest_generate_tests(metafunc):
    if metafunc.function is test_the_whole_journey:
        every = metafunc.config.getoption("every_world", False)
        worlds = [
            one
            for one in WORLDS
            if every or one.layout in EXACT or one.family in SAMPLED.get(one.layout, ["normal"])
        ]
        metafunc.parametrize("world", worlds, ids=label)


@cache
def without_terms(world):
    return world.model(world.table(ROWS, seed=2), "plain").fit()


def test_the_whole_journey(world, tmp_path):
    table = world.table(ROWS, seed=2)
    fit = world.model(table).fit(seed=1, draws=500)
    for step in (estimates, forecasts, checks, comparison, effects, averages, pictures, units):
        step(world, table, fit)
    saved(fit, tmp_path)
    sentences(world, table, fit)


def estimates(world, table, fit):
    truth = world.variables()
    assert set(truth) <= set(fit.variables)
    for name, value in truth.items():
        if name.startswith("nu"):  # its tail is too long for `assert_holds`
            assert RARE < fit[name].prob(below=value) < 1 - RARE
        else:
            assert_holds(fit[name], value)
    assert fit.audit is None or "density of the rows" in fit.audit.comparisons
    assert dict(world.model(table, priors=fit.model.priors).priors) == dict(fit.model.priors)


def forecasts(world, table, fit):
    size = NEW["n"].to_numpy() if world.truth.size else 1
    assert_holds(fit.predict(NEW, "rate"), world.mean(NEW))
    assert_holds(fit.predict(NEW, "expected"), world.mean(NEW) * size)
    # Fresh outcomes must fall evenly through their forecasts. Ties are broken at random.
    fresh, rng = world.table(300, seed=3), np.random.default_rng(4)
    drawn, seen = fit.predict(fresh).draws(), fresh["y"].to_numpy()
    ranks = (drawn < seen).mean(axis=0) + rng.random(len(seen)) * (drawn == seen).mean(axis=0)
    error = np.sqrt(1 / len(fresh) + 1 / ROWS)  # the fit's own error is shared by all the rows
    assert abs(ranks.mean() - 0.5) < Z * error * 12**-0.5
    assert abs(np.abs(2 * ranks - 1).mean() - 0.5) < Z * error * 12**-0.5


def checks(world, table, fit):
    """The true model is not condemned, and the one that leaves out its predictor is."""
    assert fit.check(along="x", seed=1)["p_value"].min() > 0.001
    if world.layout == "predictor":
        wrong = without_terms(world).check(along="x")
        assert wrong.set_index("check")["verdict"]["trend"] == "fail"


def comparison(world, table, fit):
    """Its score is that of the true distribution, and it beats a model without its terms."""
    if world.layout == "plain":
        return
    found = pb.compare(true=fit, plain=without_terms(world)).set_index("model")
    assert found["elpd_diff"]["plain"] < -2 * found["dse"]["plain"]
    assert 0.3 * len(fit.structure.free) < found["p"]["true"] < 2 * len(fit.variables)


def effects(world, table, fit):
    if world.layout == "by":
        means = world.mean(NEW)
        arm = fit.decide().set_index("group").loc["B"]
        assert arm["p_best"] > 0.999
        error = (arm["difference_upper"] - arm["difference_lower"]) / 3.92
        assert abs(arm["difference"] - (means[1] - means[0])) < Z * error
    elif world.layout != "plain":
        slope = fit.effects().set_index("variable").loc["x"]
        is_ratio = world.truth.link != "identity" or world.family == "lognormal"
        assert (slope["measure"] != "difference") == is_ratio
        ends = slope[["estimate", "lower", "upper"]].to_numpy(float)
        middle, low, high = np.log(ends) if is_ratio else ends
        assert abs(middle - SLOPE) < Z * (high - low) / 3.92
        ratio = fit.contrast(NEW.assign(x=1.0), NEW.assign(x=0.0), scale="ratio", kind="rate")
        assert_holds(ratio, world.mean(NEW.assign(x=1.0)) / world.mean(NEW.assign(x=0.0)))
    if world.layout == "groups":
        league = fit.league().set_index("group")["estimate"]
        assert stats.spearmanr(league[map(str, range(12))], world.effects).statistic > 0.7


def pictures(world, table, fit):
    """The picture of the fit has a line through the true means."""
    plt.close(fit.plot())
    plt.close(fit.plot("posterior"))
    plt.close(fit.model.plot_graph())
    if world.layout != "predictor":
        return
    figure = fit.plot("fit")
    curves = [line.get_xydata() for line in figure.axes[0].lines if len(line.get_xdata()) > 5]
    plt.close(figure)
    truth = world.mean(NEW)
    gaps = [np.interp(NEW["x"], *curve[np.argsort(curve[:, 0])].T) / truth - 1 for curve in curves]
    assert min(np.abs(gap).max() for gap in gaps) < Z * np.max(
        fit.predict(NEW, "rate").sd() / truth
    )


def units(world, table, fit):
    """Other units and another origin change no answer, and no default prior's meaning."""
    if world.layout == "by":  # another test finds each group to be what it would be alone
        return
    outcome = 1e6 if world.truth.unit == "outcome" else 1
    size = 1e-4 if world.truth.unit == "size" else 1

    def converted(rows):
        return rows.assign(x=2000 + 1e3 * rows["x"], z=rows["z"] / 50, n=size * rows["n"])

    other = world.model(converted(table).assign(y=outcome * table["y"])).fit(seed=1, draws=500)
    ours, theirs = fit.predict(NEW, "expected"), other.predict(converted(NEW), "expected") / outcome
    for level in (0.1, 0.5, 0.9):
        for k, cut in enumerate(ours.quantile(level)):
            if fit.method == "exact":
                assert theirs[k].prob(below=cut) == pytest.approx(level, abs=0.003)
            else:
                assert_mean(
                    np.subtract(theirs[k].draws() < cut, ours[k].draws() < cut, dtype=float), 0
                )


def saved(fit, folder):
    loaded = pb.load(fit.save(folder / "fit.nc"))
    assert dict(loaded.model.priors) == dict(fit.model.priors)
    assert loaded.notes == fit.notes
    pd.testing.assert_frame_equal(pd.DataFrame(loaded.summary()), pd.DataFrame(fit.summary()))
    np.testing.assert_allclose(loaded.predict(NEW).draws(), fit.predict(NEW).draws())


def true_average(world, rows):
    return np.average(world.mean(rows), weights=rows["n"] if world.truth.size else None)


def averages(world, table, fit):
    assert_holds(fit.average(), true_average(world, table))
    if world.layout == "by":
        low, high = (true_average(world, table.assign(arm=arm)) for arm in "AB")
        assert_holds(fit.average_effect("arm", "ratio"), high / low)
    elif world.layout != "plain":
        low, high = (true_average(world, table.assign(x=table["x"] + k)) for k in (0, 1))
        assert_holds(fit.average_effect("x"), high - low)


def sentences(world, table, fit):
    """The report's words give the true mean, the true winner or the true effect."""
    text = html.unescape(re.sub(r"<[^>]+>", " ", fit.report(check=False)))
    if world.layout == "by":
        assert re.search(r"probability that arm B has the highest .* is (over|more than|99)", text)
        return
    opening = "is" if world.layout == "plain" else r"For each increase of 1 in x, .*? by"
    number = r"(-?[\d,.]+)"
    found = re.search(rf"{opening} about {number}(%?).*? between {number}%? and {number}", text)
    middle, low, high = (float(found[k].rstrip(".").replace(",", "")) for k in (1, 3, 4))
    if world.layout == "plain":
        truth = world.mean(NEW)[0] * (100 if found[2] else 1)
    else:
        before, after = (true_average(world, table.assign(x=table["x"] + k)) for k in (0, 1))
        points = 100 if "percentage points" in found[0] else 1
        truth = 100 * (after / before - 1) if found[2] else points * (after - before)
    assert low < middle < high
    assert abs(middle - truth) < Z * (high - low) / 3.92


@pytest.fixture(params=TRUTHS)
def plain(request):
    world = World(request.param, "plain")
    return world, world.model(world.table(60, seed=5))


@pytest.mark.parametrize("family", TRUTHS)
def test_the_compiled_density_and_gradient_are_the_exact_routes(family):
    world = World(family, "predictor")
    table = world.table(203, seed=5)  # not a whole number of the processor's vectors
    assert_compiled_density(world.model(table.assign(x=table["x"] + table.index / 1000)).structure)


@pytest.mark.parametrize("family", TRUTHS)
def test_both_routes_agree(family):
    world = World(family, "predictor")
    regression = world.model(world.table(60, seed=5))
    sampled = regression.fit("nuts", seed=1)
    try:
        exact = regression.fit("exact")
    except pb.NoExactAnswerError:
        assert len(regression.structure.free) > 3
        assert sampled.audit.comparisons == ("density of the rows",)
        return
    assert sampled.audit.comparisons == ("exact answer", "density of the rows")
    assert sampled.variables == exact.variables
    middle = exact.predict(NEW[:1]).quantile(0.7)
    share = exact.predict(NEW[:1]).prob(at_most=middle)
    assert_mean(sampled.predict(NEW[:1]).draws() <= middle, share)


def test_rate_expected_count_and_outcome_are_three_things(plain):
    world, model = plain
    fit, new = model.fit(), {"n": [1, 10]}
    rate, expected, outcome = (fit.predict(new, kind) for kind in ("rate", "expected", "outcome"))
    scale = np.array(new["n"]) if world.truth.size else 1
    assert expected.mean().to_numpy() == pytest.approx(rate.mean().to_numpy() * scale, rel=1e-4)
    assert outcome.mean().to_numpy() == pytest.approx(expected.mean().to_numpy(), rel=2e-3)
    assert (outcome.sd().to_numpy() > expected.sd().to_numpy()).all()


def test_simulation_at_fixed_values_has_the_right_mean(plain):
    world, model = plain
    outcome = model.simulate(world.truth.arguments, {"n": [12]}, seed=1)
    mean = world.mean(NEW)[0] * (12 if world.truth.size else 1)
    assert outcome.mean() == pytest.approx(mean)
    assert_mean(outcome.draws(), mean)


class FreshGroups(World):
    """Each row has a group of its own."""

    @property
    def effects(self):
        return np.random.default_rng(9).normal(0, GROUP_SD, 4000 * len(NEW))


@pytest.mark.parametrize("world", [one for one in WORLDS if one.layout not in EXACT], ids=label)
def test_simulation_at_fixed_values_follows_every_term(world):
    """This needs no fit, so every family meets the layouts that only NUTS can fit."""
    values = {name: value for name, value in world.variables().items() if "[" not in name}
    ours = world.model(world.table(60, seed=5)).simulate(values, NEW, seed=1).draws()
    rows = NEW.iloc[np.tile(range(len(NEW)), len(ours))].assign(g=range(ours.size))
    arguments = FreshGroups(world.family, world.layout).arguments(rows)
    theirs = world.truth.draw(np.random.default_rng(8), rows["n"].to_numpy(), *arguments)
    for one, other in zip(ours.T, theirs.reshape(ours.shape).T, strict=True):
        assert stats.ks_2samp(one, other, method="asymp").pvalue > RARE


def test_the_maximum_is_a_maximum(plain):
    world, model = plain
    best = model.maximum_likelihood()[list(world.truth.arguments)].to_dict()

    def height(values):
        return model.structure.log_likelihood({k: np.array([x]) for k, x in values.items()}).item()

    for name in best:
        for factor in (0.999, 1.001):
            assert height(best | {name: best[name] * factor}) < height(best)


def test_groups_of_by_are_what_they_would_be_alone(plain):
    world = World(plain[0].family, "by")
    table = world.table(60, seed=6)
    both, alone = world.model(table).fit(), world.model(table[table["arm"] == "B"], "plain").fit()
    for name in world.truth.arguments:
        ends = alone[name].quantile([0.025, 0.5, 0.975])
        gaps = both[f"{name}[B]"].quantile([0.025, 0.5, 0.975]) - ends
        assert np.abs(gaps).max() < 0.01 * np.ptp(ends)
