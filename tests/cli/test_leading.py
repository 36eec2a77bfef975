"""What the command and the report say first, and what they hold back."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb

TEST = ("fit", "days.csv", "sales", "--family", "binomial", "--trials", "visits", "--by", "arm")


def page():
    return unescape(Path("page.html").read_text())


@pytest.fixture
def days(run):
    """Days differ far more than chance allows, and the arms by less than that explains."""
    sales = np.array([60, 140, 75, 125, 50, 150, 90, 110, 70, 130] * 2)
    table = {"arm": ["old"] * 20 + ["new"] * 20, "sales": np.r_[sales, sales + 10], "visits": 1000}
    pd.DataFrame(table).to_csv("days.csv", index=False)


def test_a_failed_check_leaves_no_verdict_and_leads_with_what_to_run(run, days):
    words = (*TEST, "--best", "highest")
    assert run(*words, "--no-check").out.startswith("Choose new.")
    out = run(*words, "--report", "page.html").out
    headline, why, advice = out.splitlines()[:3]
    assert headline == "No verdict: the model failed a check." and "Do not rely" in why
    command = advice[advice.index("plainbayes fit") :]
    assert page().index(headline) < page().index(command) < page().index("<table")
    for text in (out, page()):
        assert not re.search("Choos|chance high|probability that|expected loss", text)
    assert run(*words, "--json", "--check").json["verdict"]["choice"] is None
    assert run(*words, "--robust").out.startswith("Too close to call")


def test_doubts_come_before_any_other_answer(run, days):
    out = run(*TEST[:-2], "--report", "page.html").out
    assert out.startswith("The model does not describe") and "plainbayes fit" in out.split("\n")[1]
    assert page().index("What to do instead") < page().index('<p class="lead">')


@pytest.mark.parametrize(
    ("new", "best", "headline"),
    [
        (50010, "highest", "Non-inferior: new is not lower than control by more than 4% of its"),
        (49000, "highest", "Non-inferior: new is not lower"),  # though control is clearly ahead
        (51000, "lowest", "Non-inferior: new is not higher"),
        (48000, "highest", "Too close to call: new may be lower than control by more than 4%"),
        (46000, "highest", "Choose control."),
        (52000, "highest", "Choose new."),
    ],
)
def test_a_negative_margin_asks_for_non_inferiority(run, new, best, headline):
    counts = ("control: 50000 of 1000000", f"new: {new} of 1000000")
    assert run("fit", *counts, "--best", best, "--margin=-4%").out.startswith(headline)


def test_what_was_asked_for_leads(run):
    words = ("fit", "6 of 9", "--prior", "flat", "--derive", "odds=p/(1-p)")
    closing = run(*words, "--report", "page.html").out.split("\n\n")[-1].splitlines()[0]
    assert closing.startswith("The value of odds is about 1.8")
    assert f'<p class="lead">{closing}' in page() and "<h2>Derived quantities" in page()
    assert run("fit", "6 of 9", "--at", "trials=9").out.split("\n\n")[-1].startswith("For trials")


def test_an_effect_within_subgroups_tells_the_change_from_the_rows(run):
    words = ("fit", "wards.csv", "deaths ~ sex", "--family", "normal", "--no-check")
    out = run(*words, "--effect", "sex", "--average-by", "ward").out
    assert "For the rows with ward=7, the difference in average deaths if sex were m rather" in out


def test_large_numbers_have_separators_in_sentences_only(run):
    words = ("fit", "2000000 in 1", "--at", "exposure=10")
    assert re.search(r"events is about 20,000,\d{3} \(", run(*words).out)
    assert run(*words, "--json").json["predictions"][0]["estimate"] == pytest.approx(2e7, 1e-4)


@pytest.mark.parametrize(
    "words", [("a: 5.0% of 2400", "b: 6.1% of 2380"), ("a: 5 of 9", "b: 6%"), ("5%", "of", "90")]
)
def test_percentages_are_sent_back_for_their_counts(run, words):
    found = run("fit", *words)
    assert found.code == 2 and "Give the counts" in found.err and "--family" not in found.err


def test_a_rating_is_forecast_alike_by_both_commands_and_python(run):
    Path("r.csv").write_text("shop,stars,n\na,1,9\na,2,5\na,3,2\nb,1,3\nb,2,5\nb,3,9\n")
    words = ("fit", "r.csv", "stars", "--family", "ordinal", "--by", "shop", "--weights", "n")
    first, second = (*words, "--seed", 1, "--save", "r.nc"), ("predict", "r.nc")
    tables = [run(*x, "--at", "shop=a", "--json").json["predictions"] for x in (first, second)]
    assert tables[0] == tables[1]
    assert tables[0][0]["mean"] == pytest.approx(pb.load("r.nc").predict({"shop": "a"}).mean())
    for one in (first, second):
        assert "For shop = a, the chances of each stars are" in run(*one, "--at", "shop=a").out


def test_what_lies_past_a_limit_is_forecast_and_named(run):
    hours = np.random.default_rng(0).weibull(1.5, 40) * 100
    pd.DataFrame({"hours": hours}).to_csv("lives.csv", index=False)
    pd.DataFrame({"age": [20, 90, 150]}).to_csv("running.csv", index=False)
    words = ("fit", "lives.csv", "hours", "--family", "weibull", "--seed", "1", "--no-check")
    fit = pb.weibull("hours", "lives.csv").fit(seed=1)
    (row,) = run(*words, "--beyond", "50", "--json").json["predictions"]
    assert row["estimate"] == pytest.approx(fit.predict(beyond=50).quantile(0.5))
    survivors = ("--predict", "running.csv", "--kind", "survival", "--at", "30", "--total")
    out = " ".join(run(*words, *survivors, "--beyond", "age").out.split())
    assert "For the new rows together, the expected number with hours beyond age above 30" in out


def test_an_exposure_for_amounts_is_refused_with_the_ratio_of_totals(run):
    pd.DataFrame({"cost": [0, 0, 30, 80], "years": [1, 0.5, 1, 2]}).to_csv("p.csv", index=False)
    words = ("fit", "p.csv", "cost", "--family", "gamma", "--zeros", "hurdle")
    assert "--survey-weights years" in run(*words, "--exposure", "years").err
