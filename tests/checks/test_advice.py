"""Each piece of advice is pasted: the call must build a model."""

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb


def paste(advice, data):
    return eval(advice[advice.index("pb.") :], {"pb": pb, "data": data})


def advice_for(checks, name):
    return checks.set_index("check").loc[name, "advice"]


YEARS = np.arange(1976, 1986)
DATES = pd.to_datetime([f"{year}-07-01" for year in YEARS])
LABELS = list("JIHGFEDCBA")


@pytest.mark.parametrize(
    "when",
    [
        YEARS * 1e-9,
        DATES,
        DATES.tz_localize("UTC"),
        DATES - DATES[0],
        DATES.date,
        DATES.to_period("Y"),
        DATES.strftime("%Y-%m"),
        pd.Categorical(LABELS, LABELS, ordered=True),
    ],
    ids=lambda when: str(when.dtype),
)
def test_a_trend_along_any_kind_of_column_is_found_and_mended(airline, when):
    data = airline.assign(**{"the time": when}).sample(frac=1, random_state=0)
    checks = pb.poisson("accidents", data, exposure="miles").fit().check(along="the time")
    assert "fall along the time" in checks["detail"][1]
    assert paste(checks.advice, data).fit().check(along="the time").passed


@pytest.fixture
def data():
    """Everything is wrong at once."""
    rng, n = np.random.default_rng(0), 240
    t, unit = np.linspace(-1, 1, n), np.arange(n) % 12
    eta = t + 1.5 * t**2 + 0.5 * np.sin(12 * t) + rng.normal(0, 0.7, 12)[unit]
    kept = rng.random(n) > 0.1
    return pd.DataFrame(
        {
            "t": t,
            "the unit": unit,
            "g": np.arange(n) % 2,
            "e": 2.0,
            "n": 40,
            'odd "y"': rng.poisson(20 * np.exp(eta)) * kept,
            "wins": rng.binomial(40, 1 / (1 + np.exp(-eta))) * kept,
            "level": eta + 0.1 * rng.normal(size=n) + 9 * (np.arange(n) == 7),
        }
    )


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        ("poisson", 'odd "y"', {"exposure": "e"}),
        ("poisson", 'odd "y" ~ t + offset(log(e))', {}),
        ("poisson", 'odd "y" ~ offset(log(e))', {"missing": "drop"}),
        ("poisson", 'odd "y" ~ C(g)', {"reference": {"g": 1}}),
        ("poisson", 'odd "y"', {"by": "g"}),
        ("negative_binomial", 'odd "y"', {}),
        ("binomial", "wins", {"trials": "n", "by": "g", "pool": True}),
        ("normal", "level", {"se": "e", "priors": {"mu": "normal(50, 1)"}}),
        ("normal", "level", {"priors": {"sigma": "constant(0.1)"}}),
        ("normal", "level", {"by": "g", "priors": "jeffreys"}),
    ],
)
def test_every_failure_has_advice_that_runs(data, family, formula, options):
    data = data.assign(e=0.2) if "se" in options else data
    model = getattr(pb, family)(formula, data, **options)
    checks = model.fit().check(along="t", by="the unit")
    failed = checks["verdict"] == "fail"
    assert ((checks["advice"] != "") == failed).all()
    calls = [advice for advice in checks["advice"] if "pb." in advice]
    assert len(calls) >= 2
    for advice in calls:
        assert paste(advice, data).structure.request != model.structure.request
    assert checks.advice == advice_for(checks, "trend")


def test_the_wider_family_keeps_the_groups(data):
    checks = pb.binomial("wins", data, trials="n", by="g", pool=True).fit().check()
    assert checks.advice.endswith('pb.beta_binomial("wins ~ (1 | g)", data, trials="n")')


def test_a_line_that_is_in_the_model_is_told_to_bend(data):
    checks = pb.normal("level ~ t", data).fit().check(along="t")
    assert checks.advice.endswith('pb.normal("level ~ t + I(center(t)^2)", data)')


@pytest.mark.parametrize(("rows", "hold"), [(200, False), (60_000, True)])
@pytest.mark.parametrize("buying", [0.06, 1])
def test_lopsided_measurements_are_not_sent_to_the_student_t(rows, hold, buying):
    rng = np.random.default_rng(0)
    revenue = rng.lognormal(3, 1, rows) * (rng.random(rows) < buying)
    checks = pb.normal(revenue, by=np.arange(rows) % 2, priors="jeffreys").fit().check()
    assert "would not estimate their mean" in checks.advice and "pb." not in checks.advice
    assert ("still hold" in checks.sentence()) == hold
    assert ("Do not rely" in checks.sentence()) != hold


@pytest.mark.parametrize(("labels", "term"), [(["pc", "phone"], "device"), ([1, 2], "C(device)")])
def test_few_units_get_effects_that_are_not_pooled(labels, term):
    table = {"y": [10, 50, 12, 47, 9, 55, 11, 49], "device": labels * 4}
    checks = pb.poisson("y", table).fit().check(by="device")
    assert checks.advice.endswith(f'pb.poisson("y ~ {term}", data)')


def test_advice_on_plain_numbers_needs_no_table():
    for model in (pb.poisson([1, 50, 3]), pb.normal([1, 50, 3], se=1)):
        advice = model.fit().check().advice
        assert (
            eval(advice[advice.index("pb.") :], {"pb": pb, "pd": pd}).structure.overview.mean > 17
        )
