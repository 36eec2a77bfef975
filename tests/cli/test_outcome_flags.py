"""The flags for ratings, categories, zeros, censoring and weights."""

from pathlib import Path

import duckdb
import polars as pl
import pytest

import plainbayes as pb
from plainbayes.cli.messages import respell

ROWS = """\
site;level;rating;days;died;state;most;n
a;<0,5;poor;12,5;yes;dead;14,5;3
a;1,25;good;30,25;no;alive;;2
b;2,5;fair;18,5;yes;dead;20,5;1
b;<0,5;good;45,5;no;alive;;4
a;3,75;fair;7,25;yes;dead;9,5;2
b;>10;poor;22,5;yes;dead;22,5;7
"""
LEVELS = ["poor", "fair", "good"]


@pytest.fixture
def fit(run):
    Path("rows.csv").write_text(ROWS)
    return lambda outcome, flags: run("fit", "rows.csv", outcome, "--family", *flags.split())


def estimates(rows):
    return [row["estimate"] for row in rows]


@pytest.mark.parametrize(
    ("outcome", "flags", "options"),
    [
        ("level", "lognormal", {}),
        ("n", "poisson --truncated 1,", {"truncated": (1, None)}),
        ("days", "weibull --upper most --weights n", {"upper": "most", "weights": "n"}),
        ("rating", "ordinal --levels poor,fair,good", {"levels": LEVELS}),
        ("died", "poisson --zeros inflated", {"zeros": "inflated"}),
    ],
)
def test_the_flags_give_what_the_options_give(fit, outcome, flags, options):
    expected = getattr(pb, flags.split()[0])(outcome, "rows.csv", **options).fit(seed=1).summary()
    found = fit(outcome, f"{flags} --seed 1 --json").json["summary"]
    assert estimates(found) == pytest.approx(expected["estimate"].tolist())


def test_survival_at_some_times_from_a_saved_fit(fit, run):
    fit("days", "weibull --event died --weights n --by site --json --save lives.nc")
    saved, asked = pb.load("lives.nc"), ("predict", "lives.nc", "--json", "--kind", "survival")
    found = run(*asked, "--at", "site=a", "--at", "10,20").json["predictions"]
    expected = saved.predict({"site": "a"}, "survival", at=[10, 20]).quantile(0.5)
    assert estimates(found) == pytest.approx(expected)
    found = run(*asked, "--at", "20", "--effect", "site").json["averages"]
    assert estimates(found) == pytest.approx([saved.average_effect("site", above=20).quantile(0.5)])


def test_a_decision_on_one_category(fit):
    found = fit("rating", "categorical --by site --weights n --category good --json").json
    shares = [row for row in found["summary"] if row["variable"].startswith("p[good")]
    assert estimates(found["decisions"]) == pytest.approx(estimates(shares))


@pytest.mark.parametrize(
    ("outcome", "flags", "words"),
    [
        ("rating", "ordinal", "--levels fair,good,poor"),
        ("rating", "categorical --by site --best highest --json", "with --category"),
        ("days", "weibull --event state", """--event "state == 'dead'\""""),
        ("days", "weibull --event died --upper most", "--event and --upper"),
        ("days", "weibull --truncated 5", "LOW,HIGH"),
        ("days", "normal --zeros hurdle", "--zeros is not for a normal model"),
        ("days", "weibull --kind survival", "as in --at 0.1"),
        ("died", "gamma", "--zeros hurdle"),
        ("most", "weibull --upper days", "only an upper limit"),
    ],
)
def test_refusals_name_flags(fit, outcome, flags, words):
    found = fit(outcome, flags)
    assert (found.code, words in found.err) == (2, True), found.err


def test_lazy_labels_with_gaps_and_weights_give_what_pandas_gives():
    table = pl.DataFrame({"y": ["good", "Good", None, "bad", "good"], "n": [2, 1, 4, 3, 0]})
    for weights in (None, "n"):
        fits = [
            pb.categorical("y", rows, missing="drop", weights=weights).fit()
            for rows in (table.to_pandas(), table.lazy(), duckdb.from_arrow(table.to_arrow()))
        ]
        assert all(one.summary().equals(fits[0].summary()) for one in fits)
        assert "both 'Good' and 'good'" in " ".join(fits[1].notes)


def test_an_average_chance_is_not_given_the_unit_of_a_rate(fit):
    flags = "poisson --exposure days --by site --kind survival --at 0 --seed 1 --no-check"
    (plain,), (per,) = (
        estimates(fit("n", f"{flags} --average --json {unit}").json["averages"])
        for unit in ("", "--per 1000")
    )
    assert per == plain < 1
    said = fit("n", f"{flags} --average --per 1000").out
    assert f"The average chance of n above 0 is about {100 * plain:.1f}% (" in said
    said = fit("n", f"{flags} --effect site").out.split("\n\n")[-1].splitlines()[0]
    assert said.startswith("The difference in average chance of n above 0 if site were b rather")
    assert " percentage points (" in said


def test_an_average_chance_of_a_higher_rating_is_not_called_a_categorys_share(fit):
    said = fit("rating", "ordinal --levels poor,fair,good --average --kind survival --at 1").out
    assert "The average chance of rating above 1 is about " in said


@pytest.mark.parametrize(
    ("call", "kept", "flags"),
    [
        ('levels=["a", "b"]', [], "--levels a,b"),
        ('levels=["no, never", "yes"]', [], "--levels 'no, never' --levels yes"),
        ('levels=["a", "b"]', ["--decimal", ","], "--levels 'a;b' --decimal ,"),
        ("truncated=(1, None)", ["--decimal=,"], "--truncated '1;' --decimal=,"),
    ],
)
def test_advice_writes_lists_as_the_command_reads_them(call, kept, flags):
    assert respell(f'pb.ordinal("y", data, {call})', kept).endswith(f"ordinal {flags}")
