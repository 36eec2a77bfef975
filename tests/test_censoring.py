"""Censored and truncated outcomes, against likelihoods written with scipy.stats."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from monte_carlo import assert_follows
from scipy import stats

import plainbayes as pb

ROWS = pd.DataFrame(
    {
        "y": [2.0, 3, 3, 5, 4, 7, 2, 9],
        "event": [1, 1, 0, 1, 0, 1, 1, 1],
        "side": ["none", "left", "right", "None", "none", " LEFT", "none", "none"],
        "top": [2, 4, np.nan, 5, 6, 7, 3, 9],
        "entry": [1.0, 1, 2, 4, 1, 1, 1, 5],
    }
)
FROZEN = {
    "poisson": lambda rate: stats.poisson(rate),
    "negative_binomial": lambda rate, shape: stats.nbinom(shape, shape / (shape + rate)),
    "normal": lambda mu, sigma: stats.norm(mu, sigma),
    "student_t": lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    "gamma": lambda mean, shape: stats.gamma(shape, scale=mean / shape),
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    "weibull": lambda scale, shape: stats.weibull_min(shape, scale=scale),
}
SIDE = ROWS["side"].str.strip().str.lower()
WAYS = {
    "event": (ROWS["y"], ROWS["y"].where(ROWS["event"] == 1, np.inf)),
    "censored": (
        ROWS["y"].where(SIDE != "left", -np.inf),
        ROWS["y"].where(SIDE != "right", np.inf),
    ),
    "upper": (ROWS["y"], ROWS["top"].fillna(np.inf)),
}
COLUMNS = {"event": "event", "censored": "side", "upper": "top"}


@pytest.mark.parametrize("truncated", [(None, None), ("entry", 12)])
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("family", FROZEN)
def test_the_likelihood_is_the_probability_of_what_was_seen(family, way, truncated):
    """For a count, both ends of a range are in it."""
    model = getattr(pb, family)("y", ROWS, **{way: COLUMNS[way]}, truncated=truncated)
    floor, ceiling = (ROWS["entry"], 12) if truncated[0] else (-np.inf, np.inf)
    low, high = np.maximum(WAYS[way][0], floor), np.minimum(WAYS[way][1], ceiling)
    step, names = model.structure.family.support.whole, model.structure.family.names
    for point in ([3.0, 1.5, 4.0], [1.2, 2.5, 9.0]):
        frozen = FROZEN[family](*point[: len(names)])
        at = frozen.pmf(low) if step else frozen.pdf(low)
        seen = np.where(low == high, at, frozen.sf(low - step) - frozen.sf(high))
        expected = np.log(seen / (frozen.sf(floor - step) - frozen.sf(ceiling))).sum()
        values = {name: np.array([x]) for name, x in zip(names, point, strict=False)}
        assert model.structure.log_likelihood(values).item() == pytest.approx(expected)


def test_a_censored_exponential_has_its_gamma_posterior():
    priors = {"scale": "inv_gamma(2, 3)", "shape": "constant(1)"}
    fit = pb.weibull("y", ROWS, event="event", truncated=("entry", None), priors=priors).fit()
    truth = stats.invgamma(2 + ROWS["event"].sum(), scale=3 + (ROWS["y"] - ROWS["entry"]).sum())
    levels = [0.025, 0.5, 0.975]
    assert fit["scale"].quantile(levels) == pytest.approx(truth.ppf(levels), rel=1e-4)
    life = fit.predict(kind="quantile", at=0.1).quantile(levels)
    assert life == pytest.approx(-np.log(0.9) * truth.ppf(levels), rel=2e-3)
    survived = fit.predict(kind="survival", at=4).quantile(levels)
    assert survived == pytest.approx(np.exp(-4 / truth.ppf(levels)), rel=2e-3)


def test_a_limit_far_in_the_tail_keeps_its_likelihood():
    structure = pb.normal([0.1, -0.3, 50.0], event=[1, 1, 0]).structure
    found = structure.log_likelihood({"mu": np.zeros(1), "sigma": np.ones(1)}).item()
    assert found == pytest.approx(stats.norm.logpdf([0.1, -0.3]).sum() + stats.norm.logsf(50))


def test_an_imputed_value_follows_the_distribution_between_its_limits():
    priors = {"mu": "normal(0, 1e-6)", "sigma": "constant(1)"}
    fit = pb.normal([0.3, 1.0, 9.0], upper=[0.3, 2.0, None], priors=priors).fit(seed=1)
    between, beyond = fit.imputed()
    assert_follows(between.draws(), stats.truncnorm(1, 2))
    assert_follows(beyond.draws(), stats.truncnorm(9, np.inf))


@pytest.mark.parametrize(
    "text",
    [
        "id,lead\n1,<0.8\n2,1.5\n3,2.25\n4,> 9\n5,0.9\n6,≤0.8\n7,3\n",
        "id;lead\n1;<0,8\n2;1,5\n3;2,25\n4;9+\n5;0,9\n6;below 0,8\n7;3\n",
    ],
)
def test_cells_with_marks_are_censored_values(text, tmp_path):
    (path := tmp_path / "lead.csv").write_text(text)
    sides = ["left", "none", "none", "right", "none", "left", "none"]
    clean = pb.lognormal([0.8, 1.5, 2.25, 9, 0.9, 0.8, 3], censored=sides).maximum_likelihood()
    model = pb.lognormal("lead", path)
    pd.testing.assert_series_equal(model.maximum_likelihood(), clean)
    assert "only a lower limit in 1, and only an upper limit in 2 of the 7 rows" in repr(model)


def test_a_count_below_five_is_at_most_four():
    marked = pb.poisson([7, "<5", ">10", "<=5", "8+"]).fit()
    plain = pb.poisson([7, 4, 11, 5, 8], censored=["none", "left", "right", "left", "right"]).fit()
    assert marked["rate"].mean() == plain["rate"].mean()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("engine", [lambda rows: pl.from_pandas(rows).lazy(), duckdb.from_df])
def test_a_lazy_table_gives_the_same(engine, way):
    options = {way: COLUMNS[way], "truncated": ("entry", None)}
    lazy, eager = (pb.weibull("y", rows, **options) for rows in (engine(ROWS), ROWS))
    pd.testing.assert_series_equal(lazy.maximum_likelihood(), eager.maximum_likelihood())


@pytest.mark.parametrize("family", ["normal", "lognormal", "gamma", "weibull"])
def test_two_bands_leave_the_spread_wide_open(family):
    """Any small spread about their common edge gives these rows."""
    bands = {"low": [5] * 5 + [10] * 8, "high": [10] * 5 + [20] * 8}
    fit = getattr(pb, family)("low", bands, upper="high").fit()
    low, high = fit[fit.variables[1]].quantile([0.025, 0.975])
    assert high > 5 * low
    assert "default prior" in fit.notes[-1]


def test_a_line_through_every_range_does_not_make_the_spread_vanish():
    table = {"low": [1, 2, 2, 4, 5], "high": [2, 3, None, 5, 5], "x": [1, 2, 3, 4, 5]}
    model = pb.normal("low ~ x", table, upper="high")
    assert model.sample_prior(seed=1)["sigma"].quantile(0.5) > 0.5
    assert "default prior" in " ".join(model.structure.notes)


def test_no_failures_leave_the_life_to_the_prior_and_say_so():
    fit = pb.weibull([500.0] * 20, event=[0] * 20, priors={"shape": "constant(2)"}).fit()
    assert any("rest on the default prior" in note for note in fit.notes)
    # With no failure in 20 tries, the usual 97.5% bound on the chance of one is about 3 / 20.
    assert 0.08 < 1 - fit.predict(kind="survival", at=500).quantile(0.025) < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": "y"}, r"y, row 0.*not true or false.*event=\"y == 2\""),
        ({"censored": "event"}, r"event, row 0.*not left, right or none"),
        ({"upper": "entry"}, r"y, row 0.*above its upper limit \(entry is 1\)"),
        ({"truncated": (3, None)}, r"y, row 0.*below the limit of truncation \(3\)"),
        ({"truncated": (5, 3)}, "is not below the high one"),
        ({"truncated": 3}, r"truncated is \(low, high\)"),
        ({"event": "event", "upper": "top"}, "both say what is censored"),
        ({"event": "event", "se": "entry"}, "se= cannot go with censoring"),
        ({"event": "event", "by": "entry", "pool": True}, r"add \(1 \| entry\)"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pb.InputError, match=message):
        pb.normal("y", ROWS, **options)


def test_a_limit_without_a_number_is_refused():
    with pytest.raises(pb.DataError, match=r"row 1: 'ND'.*as in <0\.5"):
        pb.lognormal([1.2, "ND", "<0.5", 3.0])


@pytest.mark.parametrize("units", [3, 20, 500])
@pytest.mark.parametrize(("build", "spread"), [(pb.weibull, "shape"), (pb.lognormal, "sigma")])
def test_no_failures_promise_no_more_than_the_binomial(build, spread, units):
    fit = build([1000.0] * units, event=[0] * units, priors={spread: "constant(2)"}).fit()
    failing = 1 - fit.predict(kind="survival", at=1000).quantile(0.025)
    assert 1 <= failing / stats.beta(0.5, units + 0.5).ppf(0.975) < 1.25


def test_limits_on_one_side_need_a_fixed_spread_or_a_prior():
    survivors = {"outcome": [1000.0] * 20, "event": [0] * 20}
    for priors in (None, {"shape": "lognormal(0.7, 0.3)"}):
        with pytest.raises(pb.DataError, match=r"only lower limits.*pb\.binomial"):
            pb.weibull(**survivors, priors=priors)
    pb.weibull(**survivors, priors={"scale": "lognormal(8, 1)"})
    with pytest.raises(pb.DataError, match="only upper limits, which say nothing of sigma"):
        pb.lognormal(["<1", "<2"] * 4)
    table = {"y": [3.0, 5, 6, 9, 9, 9], "event": [1, 1, 1, 0, 0, 0], "g": list("aaabbb")}
    with pytest.raises(pb.DataError, match=r"b has only lower limits.*'y ~ g'"):
        pb.weibull("y", table, event="event", by="g")
    pb.weibull("y ~ g", table, event="event")


def test_groups_have_their_hazard_where_each_has_had_events():
    rng = np.random.default_rng(0)
    times = np.ceil(np.r_[30 * rng.weibull(0.7, 600), 90 * rng.weibull(6, 200)])
    table = {"y": np.minimum(times, 72), "event": times <= 72, "g": ["a"] * 600 + ["b"] * 200}
    model = pb.survival("y", table, event="event", by="g")
    knots, family = model.structure.request.knots, model.structure.family
    anchor = knots[len(knots) // 2]
    assert times[600:].min() < anchor == max(knots)
    shapes = np.linspace(0.5, 3, len(knots))
    assert family.distribution(1.0, 0.3, *shapes).sf(anchor) == pytest.approx(np.exp(-0.3))
    data = family.symbolic_inputs(np.array([anchor]), np.ones(1))
    assert not any(data[f"area{k}"] for k in range(len(knots)))
