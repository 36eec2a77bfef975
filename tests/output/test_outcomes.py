"""Pictures, sentences and reports of times, categories, zeros, limits and weights."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.answers.kaplan_meier import estimate
from plainbayes.data.censoring import Censoring
from plainbayes.output.report import decision, reproduce
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.pictures import headline
from plainbayes.output.report.questions import Questions

LEVELS = ["poor", "fair", "good"]


def said(fit, **options):
    return Findings(fit, Questions(check=False, **options)).answer


def drawn(figure, name):
    return figure.findobj(lambda artist: artist.get_gid() == name)


def numbers(sentence):
    return [float(x) for x in re.findall(r"\d+(?:\.\d+)?", sentence)]


@pytest.fixture(scope="module")
def trial():
    """Arm b lasts three times as long, so most of it outlasts the study."""
    rng, arm = np.random.default_rng(1), np.repeat(["a", "b"], 60)
    time, end = rng.weibull(1.5, 120) * np.where(arm == "a", 10, 30), rng.uniform(5, 16, 120)
    return pd.DataFrame({"time": np.minimum(time, end), "died": time < end, "arm": arm})


@pytest.fixture(scope="module")
def lives(trial):
    return pb.weibull("time ~ arm", trial, event="died").fit(seed=1)


@pytest.fixture(scope="module")
def ratings():
    table = {"rating": LEVELS * 2, "shop": ["a"] * 3 + ["b"] * 3, "n": [30, 15, 5, 10, 15, 25]}
    return pb.ordinal("rating ~ shop", table, weights="n", levels=LEVELS).fit(seed=1)


def test_survival_is_the_model_s_average_over_kaplan_meier(lives, trial):
    figure = lives.plot()
    pairs = zip(drawn(figure, "line"), drawn(figure, "steps"), strict=True)
    for (line, steps), (arm, rows) in zip(pairs, trial.groupby("arm"), strict=True):
        x, y = line.get_data()
        assert x[-1] == rows["time"].max()
        expected = lives.predict({"arm": [arm]}, "survival", at=x[30])
        assert y[30] == pytest.approx(expected.quantile(0.5), abs=0.1 * expected.sd())
        known = stats.ecdf(stats.CensoredData.right_censored(rows["time"], ~rows["died"])).sf
        x, y = steps.get_data()
        assert y[::2] == pytest.approx(known.evaluate(x[::2]))


def test_late_rows_are_at_risk_only_once_they_enter():
    rows = pd.DataFrame({"entry": [0, 0, 0, 3, 3], "died": [1, 1, 0, 1, 0]})
    limits = Censoring("died", truncated=("entry", None)).limits(rows, np.array([2.0, 4, 6, 5, 7]))
    found = estimate(limits, np.ones(5))
    assert found.at(np.array([2, 4, 5])) == pytest.approx([2 / 3, 2 / 4, 1 / 3])
    assert np.isnan(found.at(8))
    assert estimate(limits, np.ones(5), 3).at(5) == pytest.approx(1 / 2)


def test_turnbull_is_the_isotonic_estimate_where_each_row_is_seen_once():
    """At times 1, 2 and 3, the event had come in 1 of 4, 3 of 4 and 2 of 4."""
    side = pd.DataFrame({"side": ["left", "right"] * 3})
    limits = Censoring(censored="side").limits(side, np.repeat([1.0, 2, 3], 2))
    found = estimate(limits, np.array([1.0, 3, 3, 1, 2, 2]))
    assert found.at(np.array([1, 2, 3])) == pytest.approx([3 / 4, 3 / 8, 3 / 8], abs=1e-3)


def test_times_are_told_by_medians_and_ratios_within_the_follow_up(lives):
    *_, first, second, ratio = sentences = said(lives)
    median = lives.predict({"arm": ["a"]}, "median")
    assert numbers(first)[0] == pytest.approx(median.quantile(0.5), abs=0.1 * median.sd())
    assert "where arm is b, the median is not reached within the follow-up" in second
    assert "the event comes later: the time ratio" in ratio
    assert numbers(ratio)[0] == pytest.approx(np.exp(lives["arm[b]"].quantile(0.5)), abs=0.02)
    assert not any("mean" in sentence for sentence in sentences)


def test_a_verdict_counts_events_and_averages_no_limits(lives, trial):
    table = decision.overall(Findings(lives, Questions(group="arm")).verdict)
    assert table["events"].astype(int).tolist() == trial.groupby("arm")["died"].sum().tolist()
    assert "observed mean" not in table


def test_a_picture_that_would_mislead_names_the_one_that_suits(lives, ratings):
    for fit, kind, suits in ((lives, "fit", "survival"), (ratings, "survival", "shares")):
        with pytest.raises(pb.InputError, match=f"plot.'{suits}'"):
            fit.plot(kind)


def test_ratings_are_drawn_and_told_as_shares_of_the_weighted_rows(ratings):
    seen = [line.get_ydata() for line in drawn(ratings.plot(), "data")]
    assert np.array(seen) == pytest.approx(np.array([[0.6, 0.2], [0.3, 0.3], [0.1, 0.5]]))
    change = said(ratings)[1]
    assert "the share with rating fair or higher rises" in change
    effect = ratings.average_effect("shop", above=1).quantile(0.5)
    assert numbers(change)[0] == pytest.approx(100 * effect, abs=0.1)


def test_hidden_variables_are_in_no_picture_or_table_of_estimates(ratings):
    texts = [
        text.get_text()
        for figure in (ratings.model.plot_graph(), ratings.plot("forest"))
        for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))
    ]
    texts += Findings(ratings, Questions()).summary["variable"].tolist()
    assert "cut" in texts
    assert not re.search("Intercept|gap", " ".join(texts))


def test_one_sample_says_who_leads_and_how_surely():
    poll = {"party": ["A", "B", "C"], "n": [260, 225, 15]}
    headline, odds, *_ = said(pb.categorical("party", poll, weights="n").fit())
    assert "too close to call" in headline
    assert odds.startswith("The probability that A has the largest share")
    exact = 100 * stats.beta(260.5, 225.5).sf(0.5)
    assert numbers(odds)[0] == pytest.approx(exact, abs=0.5 + 4 * 0.1)  # rounding, and 4 errors


def test_zeros_follow_the_mean_of_the_whole_outcome():
    fit = pb.lognormal([0] * 12 + [2.0, 3, 4, 3, 5, 2.5, 3.5, 4], zeros="hurdle").fit()
    mean, zeros = said(fit)
    assert numbers(mean)[0] == pytest.approx(fit["overall_mean"].quantile(0.5), abs=0.01)
    assert numbers(zeros)[0] == pytest.approx(100 * stats.beta(12.5, 8.5).median(), abs=0.1)
    assert drawn(fit.plot("shares"), "data")[0].get_xdata() == pytest.approx([0.6])


def test_limits_are_never_drawn_as_values():
    table = {"y": ["<1", "2", "2.5", "<1", "4.5", ">5"], "x": [1, 2, 3, 2, 5, 6]}
    figure = pb.normal("y ~ x", table, priors={"sigma": "constant(1)"}).fit().plot()
    heights = {name: drawn(figure, name)[0].get_ydata() for name in ("data", "at most", "at least")}
    assert list(map(list, heights.values())) == [[2, 2.5, 4.5], [1, 1], [5]]


@pytest.mark.parametrize(
    "build",
    [
        lambda: pb.ordinal(["good", "poor", "good"], levels=LEVELS, weights=[40, 7, 2]),
        lambda: pb.poisson(["<5", "7", "3", ">8"]),
        lambda: pb.normal(
            [1, 2, 4], upper=[2, None, 5], truncated=(0, None), priors={"sigma": "constant(1)"}
        ),
        lambda: pb.poisson([0, 0, 3, 4], zeros="hurdle"),
    ],
)
def test_the_code_of_a_report_gives_the_same_fit(build):
    fit, names = build().fit(seed=1), {}
    code = reproduce.python_code(Findings(fit, Questions()), None)
    exec(code.rpartition("\n")[0], names)
    assert names["fit"].summary().equals(fit.summary())


def test_a_report_of_times_leads_with_the_median_and_the_curves(lives):
    page = unescape(lives.report(check=False))
    assert '<p class="lead">Over all the rows, the median time' in page
    assert 'alt="The share still without the event' in page
    assert 'event="died"' in page


def test_a_title_names_what_the_sentence_gives():
    page = (
        pb.lognormal("loss", {"loss": ["3", "5", "8", "13", "<2", "21"]}).fit().report(check=False)
    )
    assert "<h1>Median of loss</h1>" in page and '"lead">The median of loss' in page


def test_a_caption_does_not_call_points_seen_that_may_be_adjusted(ratings):
    caption = headline(Findings(ratings, Questions(check=False))).caption
    assert caption.endswith("with the data on that basis.")
