"""Things that must not change the answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import plainbayes as pb
from plainbayes.modelling.priors.prior import KINDS, parse_prior

quickly = settings(max_examples=25, deadline=None, derandomize=True, database=None)
sparingly = settings(quickly, max_examples=12)  # where each example integrates or saves

counts = st.integers(0, 10**6)
exposures = st.floats(1e-3, 1e6)
rows = st.lists(st.tuples(counts, exposures), min_size=2, max_size=8)
values = st.lists(st.integers(-1000, 1000), min_size=4, max_size=12, unique=True)


def table_of(pairs):
    return pd.DataFrame(pairs, columns=["y", "time"])


def ends(fit):
    return fit.summary()[["lower", "estimate", "upper"]].to_numpy()


def assert_same(one, other, tolerance=1e-3):
    """To within a share of each interval's width."""
    assert (np.abs(one - other) <= tolerance * (one[:, 2:] - one[:, :1])).all()


@sparingly
@given(rows, st.randoms(use_true_random=False), st.sampled_from([pb.poisson, pb.negative_binomial]))
def test_row_order(pairs, random, builder):
    fits = [
        builder("y", table_of(one), exposure="time").fit("exact")
        for one in (pairs, random.sample(pairs, len(pairs)))
    ]
    assert_same(*map(ends, fits), 1e-6)


@sparingly
@given(rows, st.floats(0.1, 0.9))
def test_splitting_a_row(pairs, share):
    table = table_of(pairs).assign(x=range(len(pairs)))
    (count, time), rest = pairs[0], table[1:]
    halves = pd.DataFrame(
        {"y": [count // 2, count - count // 2], "time": [time * share, time * (1 - share)], "x": 0}
    )
    for formula in ("y", "y ~ x"):
        fits = [
            pb.poisson(formula, one, exposure="time").fit("exact")
            for one in (table, pd.concat([halves, rest]))
        ]
        assert_same(*map(ends, fits))


@quickly
@given(st.lists(st.booleans(), min_size=1, max_size=50))
def test_merging_single_trials(results):
    merged = pb.binomial(sum(results), trials=len(results))
    assert (ends(pb.binomial(results).fit()) == ends(merged.fit())).all()


@quickly
@given(rows, st.integers(-9, 9))
def test_units_of_exposure(pairs, power):
    table = table_of(pairs)
    scaled = table.assign(time=table["time"] * 10.0**power)
    one, other = (ends(pb.poisson("y", t, exposure="time").fit()) for t in (table, scaled))
    assert_same(one, other * 10.0**power, 1e-6)


@sparingly
@given(
    values,
    st.integers(-6, 6),
    st.integers(-(10**6), 10**6),
    st.sampled_from([pb.normal, pb.student_t]),
)
def test_units_and_origin_of_measurements(numbers, power, origin, builder):
    scale, numbers = 10.0**power, np.array(numbers, float)
    one, other = (ends(builder(y).fit("exact"))[:2] for y in (numbers, (numbers + origin) * scale))
    assert_same(one, other / scale - [[origin], [0]])


@quickly
@given(rows, st.lists(st.text(min_size=1, max_size=4), min_size=8, max_size=8, unique=True))
def test_relabelling_groups(pairs, labels):
    table = table_of(pairs).assign(number=range(len(pairs)), name=labels[: len(pairs)])
    numbered, named = (
        pb.poisson("y", table, exposure="time", by=by).fit() for by in ("number", "name")
    )
    for number, name in zip(table["number"], table["name"], strict=True):
        assert numbered[f"rate[{number}]"].mean() == named[f"rate[{name}]"].mean()


@quickly
@given(values, st.floats(-5, 5), st.floats(0.5, 50))
def test_reduced_against_full_likelihood(numbers, slope, sigma):
    table = pd.DataFrame({"y": numbers, "x": np.arange(len(numbers)) % 3})
    assume(
        np.std(table["y"] - np.polyval(np.polyfit(table["x"], table["y"], 1), table["x"])) > 0.01
    )
    structure = pb.normal("y ~ x", table).structure
    values = structure.complete(
        {
            "Intercept (centred)": np.array([[1.0]]),
            "x": np.array([[slope]]),
            "sigma": np.array([[sigma]]),
        }
    )
    full = structure.rows(table).outcome(values).log_density(table["y"].to_numpy()).sum()
    constant = len(table) / 2 * np.log(2 * np.pi)
    assert structure.log_likelihood(values).item() - constant == pytest.approx(full)


@quickly
@given(rows)
def test_updating_in_two_steps(pairs):
    table = table_of(pairs)
    first = pb.poisson("y", table[:1], exposure="time").fit()["rate"]
    rate = first.mean() / first.sd() ** 2
    learnt = {"rate": f"gamma({first.mean() * rate!r}, {rate!r})"}
    second = pb.poisson("y", table[1:], exposure="time", priors=learnt).fit()
    assert_same(ends(second), ends(pb.poisson("y", table, exposure="time").fit()), 1e-6)


@sparingly
@given(rows, st.sampled_from(["y", "y ~ time"]))
def test_save_then_load(tmp_path_factory, pairs, formula):
    assume(np.ptp([time for _, time in pairs]) > 1e-3)
    fit = pb.poisson(formula, table_of(pairs)).fit("exact", seed=1, draws=20)
    loaded = pb.load(fit.save(tmp_path_factory.mktemp("fits") / "fit.nc"))
    assert (ends(loaded) == ends(fit)).all()
    assert (loaded.predict({"time": [1.0]}).draws() == fit.predict({"time": [1.0]}).draws()).all()


number_like = st.one_of(
    st.floats().map(repr), st.integers().map(str), st.text("0123456789.e-+/*sigma ", max_size=8)
)
prior_like = st.builds(
    lambda kind, arguments: f"{kind}({', '.join(arguments)})",
    st.sampled_from(sorted(KINDS)),
    st.lists(number_like, max_size=3),
)


@settings(quickly, max_examples=400)
@given(st.one_of(st.text(), prior_like))
def test_any_text_gives_a_prior_or_our_own_error(text):
    try:
        prior = parse_prior(text)
    except pb.PriorError as error:
        assert str(error)
    else:
        assert parse_prior(str(prior)) == prior


@settings(quickly, max_examples=150)
@given(prior_like)
def test_any_prior_gives_an_answer_or_our_own_error(text):
    try:
        row = pb.poisson(3, priors={"rate": text}).fit("exact").summary().iloc[0]
    except pb.PlainbayesError as error:
        assert str(error)
    else:
        assert 0 <= row["lower"] <= row["estimate"] <= row["upper"] < np.inf
