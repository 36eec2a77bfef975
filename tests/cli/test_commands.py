import io
import shlex
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.answers.contrast import SCALES
from plainbayes.answers.forecasts import KINDS
from plainbayes.answers.measures import MEASURES
from plainbayes.cli import flags
from plainbayes.cli.messages import respell
from plainbayes.inference.solve import METHODS
from plainbayes.modelling.families import FAMILIES
from plainbayes.output.plots import KINDS as PICTURES
from plainbayes.quantity.summary import INTERVALS, POINTS

AIR = ("fit", "air.csv", "accidents", "--family", "poisson", "--exposure", "miles")
TREND = ("fit", "air.csv", "accidents ~ year", *AIR[3:])
WARDS = ("fit", "wards.csv", "deaths", "--family", "binomial", "--trials", "operations")


def test_json_has_the_librarys_numbers_to_the_last_digit(run, airline):
    found = run(*AIR, "--at", "miles=8e11", "--json", "--seed", 3).json
    fit = pb.poisson("accidents", "air.csv", exposure="miles").fit()
    assert (found["method"], found["seed"], found["audit"]) == ("exact", 3, None)
    assert found["summary"] == fit.summary().to_dict("records")
    assert [(row["lower"], row["upper"]) for row in found["predictions"]] == [(22, 46)]
    assert "checks" not in found


def test_a_moment_that_does_not_exist_is_null(run):
    Path("two.csv").write_text("y\n1\n4\n")
    found = run("fit", "two.csv", "y", "--family", "normal", "--prior", "jeffreys", "--json").json
    assert [row["sd"] for row in found["summary"]] == [None, None]


def test_a_nuts_fit_reports_its_audit(run):
    found = run(*AIR, "--method", "nuts", "--chains", 2, "--draws", 600, "--seed", 1, "--json").json
    assert found["method"] == "nuts"
    assert found["audit"]["passed"] and found["audit"]["table"][0]["variable"] == "rate"
    assert "NUTS agrees with the exact answer" in run(*AIR, "--method", "nuts", "--seed", 1).out


@pytest.mark.parametrize("words", [["6 of 9"], ["6/9"], ["6 out of 9 games"], ["6", "of", "9"]])
def test_typed_counts(run, words):
    found = run("fit", *words, "--prior", "p=beta(4, 4)", "--above", 0.5, "--json").json
    assert found["probabilities"][0]["probability"] == pytest.approx(stats.beta(10, 7).sf(0.5))


def test_a_typed_rate_and_its_forecast(run):
    (row,) = run("fit", "3 in 2 years", "--at", "years=20", "--json").json["predictions"]
    assert (row["lower"], row["upper"]) == (7, 82)


def test_the_first_typed_count_is_the_baseline(run):
    found = run("fit", "old: 120 of 2,400", "new=145 of 2380", "--prior", "flat", "--json").json
    better = {row["group"]: row["p_better"] for row in found["decisions"]}
    assert better == {"old": None, "new": pytest.approx(0.950345, abs=1e-6)}


def test_per_scales_rates_limits_and_margins_alike(run):
    arms = ("fit", "30 in 200000", "45 in 190000", "--json")
    plain = run(*arms, "--margin", 2e-5, "--above", 2e-4).json
    scaled = run(*arms, "--margin", 2, "--above", 20, "--per", 100000).json
    for table, column, factor in [
        ("summary", "upper", 1e5),
        ("decisions", "difference", 1e5),
        ("decisions", "lift", 1),
        ("decisions", "p_better", 1),
        ("probabilities", "probability", 1),
    ]:
        assert scaled[table][1][column] == pytest.approx(plain[table][1][column] * factor)


@pytest.mark.parametrize("by", [("--by", "ward,sex"), ("--by", "ward", "--by", "sex")])
def test_groups_keep_their_labels(run, by):
    names = [row["variable"] for row in run(*WARDS, *by, "--json").json["summary"]]
    assert names[::2] == ["p[007, f]", "p[7, f]", "p[NA, f]"]


def test_a_size_may_be_a_number_and_the_table_may_be_piped(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n2\n4\n"))
    found = run("fit", "-", "y", "--family", "binomial", "--trials", 5, "--prior", "flat", "--json")
    assert found.json["summary"][0]["mean"] == pytest.approx(7 / 12)


def test_summary_options_and_a_grid(run):
    options = ("--widths", "0.5,0.8", "--widths", 0.9, "--point", "mode", "--interval", "hdi")
    grid = ("--method", "grid", "--points", 201, "--limits", "p=0,1")
    found = run("fit", "3 of 4", "--prior", "flat", *options, *grid, "--json").json
    assert found["method"] == "grid"
    assert [(row["width"], row["estimate"]) for row in found["summary"]] == [
        (width, pytest.approx(0.75)) for width in (0.5, 0.8, 0.9)
    ]


def test_reading_options_reach_both_files(run):
    Path("a.csv").write_text("y;t\n3;1,500\n4;2,000\n")
    Path("b.csv").write_text("t\n1,750\n")
    words = ("fit", "a.csv", "y", "--family", "poisson", "--exposure", "t", "--predict", "b.csv")
    assert "--decimal" in run(*words).err
    found = run(*words, "--decimal", ",", "--kind", "expected", "--json").json
    assert found["predictions"][0]["mean"] == pytest.approx(7.5 / 3.5 * 1.75)


def test_yes_and_no_mean_the_same_in_a_forecast(run):
    words = (*WARDS[:2], "deaths ~ night", *WARDS[3:], "--kind", "rate", "--json")
    night, day = (run(*words, "--at", f"night={one}").json for one in ("yes", "FALSE"))
    assert night["predictions"][0]["estimate"] == pytest.approx(24 / 165, abs=0.01)
    assert day["predictions"][0]["estimate"] == pytest.approx(10 / 135, abs=0.01)


def test_a_contrast(run):
    words = ("--at", "year=1981", "--versus", "year=1980", "--kind", "rate", "--scale", "ratio")
    found = run(*TREND, *words, "--json").json
    slope = found["summary"][1]["estimate"]
    assert found["predictions"][0]["estimate"] == pytest.approx(np.exp(slope), rel=1e-3)


def test_a_failed_check_is_an_answer_and_its_advice_runs(run):
    found = run("fit", "air.csv", "deaths", *AIR[3:])
    assert found.code == 0 and "does not describe these data" in found.out
    advice = found.out.splitlines()[-1].partition("plainbayes ")[2]
    assert "--family negative_binomial" in advice
    assert "No fault was found" in run(*shlex.split(advice)).out


@pytest.mark.parametrize(
    "words",
    [
        ("k.csv", "y", "--family", "binomial", "--trials", 20),
        ("90 of 100", "--prior", "p=beta(10, 1000)"),
    ],
)
def test_advice_runs_when_the_size_is_not_a_column(run, words):
    Path("k.csv").write_text("y\n0\n20\n1\n19\n2\n18\n0\n20\n")
    advice = run("fit", *words).out.splitlines()[-1].partition("plainbayes ")[2]
    assert run(*shlex.split(advice), "--json").json["method"] == "exact"


@pytest.mark.parametrize("label", ["kent", "Kent.", "Ｋｅｎｔ"])
def test_labels_that_look_alike_are_pointed_out(run, label):
    Path("k.csv").write_text(f"area,y\nKent,3\n{label},4\nAvon,5\n", encoding="utf-8")
    found = run("fit", "k.csv", "y", "--family", "poisson", "--by", "area", "--json")
    assert len(found.json["summary"]) == 3 and f"both 'Kent' and {label!r}" in found.err


def test_json_has_checks_when_asked(run):
    for asking in (("--check",), ("--along", "year")):
        verdicts = {
            row["check"]: row["verdict"] for row in run(*AIR, *asking, "--json").json["checks"]
        }
        assert verdicts["trend"] == "fail"


def test_notes_go_to_standard_error(run):
    Path("gap.csv").write_text("y,x\n1,a\n,b\n3,c\n")
    found = run("fit", "gap.csv", "y", "--family", "poisson", "--drop-missing", "--json")
    assert found.json["notes"] == ["Dropped 1 row with missing values."]
    assert found.err == "Note: Dropped 1 row with missing values.\n"


def test_save_predict_and_compare(run):
    direct = run(*TREND, "--predict", "next.csv", "--save", "trend.nc", "--json").json
    again = run("predict", "trend.nc", "next.csv", "--json", "--output", "out.csv").json
    assert again["predictions"] == direct["predictions"]
    assert pd.read_csv("out.csv")["year"].tolist() == [1986, 1987]
    assert "2 new rows together" in run("predict", "trend.nc", "next.csv", "--total").out
    run(*AIR, "--save", "constant.nc", "--no-check")
    ranked = run("compare", "constant.nc", "trend.nc", "--json").json["comparison"]
    assert [row["model"] for row in ranked] == ["trend", "constant"]
    assert "elpd" in run("compare", "constant.nc", "trend.nc").out


def test_the_reports_command_gives_the_same_page(run):
    assert run("fit", "6 of 9", "--report", "a.html", "--plot", "a.png").code == 0
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    page = Path("a.html").read_text()
    Path("a.html").unlink()
    command = unescape(page.partition("<pre>")[2].partition("</pre>")[0])
    run(*shlex.split(command)[1:])
    assert Path("a.html").read_text() == page


def test_demo(run):
    assert "the forecast of accidents is about 19 " in run("demo").out


def test_many_groups_print_compactly_and_export_whole(run):
    rng = np.random.default_rng(0)
    pd.DataFrame({"g": range(2000), "y": rng.poisson(5, 2000)}).to_csv("many.csv", index=False)
    words = ("fit", "many.csv", "y", "--family", "poisson", "--by", "g", "--top", 5)
    assert len(run(*words, "--output", "out.csv").out.splitlines()) < 60
    assert pd.read_csv("out.csv")["p_top"].sum() == pytest.approx(5)


def test_users_text_stays_text(run):
    labels = ["=cmd()", "[red]", "\x1b[2Jgone", "two\nlines", "\x9b1m\u202e"]
    pd.DataFrame({'a "b"': labels, "y": range(5)}).to_csv("odd.csv", index=False)
    words = ("fit", "odd.csv", "y", "--family", "poisson", "--by", 'a "b"')
    found = run(*words, "--best", "lowest", "--output", "out.csv")
    text = found.out + run(*words, "--baseline", "none").err
    assert "[red]" in text and r"\x1b[2Jgone" in text and r"two\nlines" in text
    assert text.replace("\n", "").isprintable()
    assert "'=cmd()" in pd.read_csv("out.csv")["group"].tolist()


def test_the_flags_offer_all_that_the_library_does():
    every = [*flags.FITTING, *flags.SUMMARY, *flags.FORECAST, *flags.FIT_OUTPUT]
    offered = {flag.name: set(getattr(flag.type, "choices", ())) for flag in every}
    known = {"method": METHODS, "point": POINTS, "interval": INTERVALS, "kind": KINDS + MEASURES}
    for name, values in (known | {"scale": SCALES, "plot_kind": PICTURES}).items():
        assert offered[name] == set(values)
    assert list(flags.FAMILIES) == list(FAMILIES)


@pytest.mark.parametrize("command", ["fit", "predict", "compare", "demo"])
def test_help_ends_with_its_own_flag_and_lists_no_argument_beside_it(run, command):
    last_section = run(command, "--help").out.split("\nHelp:\n")[1]
    assert [line.split()[0] for line in last_section.splitlines()] == ["-h,"]


def test_few_groups_are_compared_in_json_and_best_is_explained(run):
    assert len(run(*WARDS, "--by", "ward", "--json").json["decisions"]) == 3
    assert run(*WARDS, "--by", "ward").out.count("If lower is better, give --best lowest.") == 1
    assert "--best lowest" not in run(*WARDS, "--by", "ward", "--best", "lowest").out


@pytest.mark.parametrize("other", ["blue", "red"])
def test_a_group_named_control_is_the_baseline(run, other):
    found = run("fit", f"{other}: 5 of 9", "control: 6 of 9", "--json").json["decisions"]
    assert [row["group"] for row in found if row["p_better"] is None] == ["control"]


def test_a_percentage_is_not_taken_for_a_proportion(run):
    assert "For 50%, give 0.5." in run("fit", "6 of 9", "--above", 50).err
    assert "give 0.05." in run("fit", "6 of 9", "7 of 9", "--margin", 5).err
    assert run("fit", "6 of 9", "--above", 50, "--per", 100, "--json").code == 0
    assert run("fit", "6 of 9", "--above", 50, "--at", "trials=90", "--json").code == 0


def test_advice_keeps_the_unit(run):
    assert run(*AIR, "--per", "200,000", "--along", "year").out.endswith("miles --per 200000\n")
    assert "--check-by 'ward'" in run(*WARDS, "--along", "ward").err


def test_the_only_prior_needs_no_name_and_its_weight_is_in_the_answer(run):
    assert run("fit", "6 of 9", "--prior", "beta(4,4)", "--json").json["priors"] == {
        "p": "beta(4, 4)"
    }
    assert "The priors matter" in run("fit", "9 of 9", "--prior", "beta(4,4)").out.splitlines()[-1]


def test_the_rows_that_checks_could_not_use_are_counted(run):
    Path("few.csv").write_text("g,y\na,3\na,5\na,4\nb,9\n")
    found = run("fit", "few.csv", "y", "--family", "poisson", "--by", "g")
    assert "alone in their group cannot be checked: 1 of 4." in found.out


def test_a_formula_for_the_spread_is_fitted_and_audited(run):
    words = ["fit", "wards.csv", "deaths ~ night", "--family", "normal", "--formula", "sigma=sex"]
    found = run(*words, "--seed", 1, "--method", "nuts", "--json").json
    assert "sigma~sex[m]" in [row["variable"] for row in found["summary"]]
    assert "density of the rows" in found["audit"]["comparisons"]
    assert found["audit"]["density"]["passed"]


def test_advice_carries_the_formulas():
    advice = 'Try: pb.student_t("y", data, formulas={"sigma": "arm + x"})'
    command = "plainbayes fit FILE y --family student_t --formula 'sigma=arm + x'"
    assert respell(advice) == f"Try: {command}"


def test_segments_get_a_decision_each_and_none_wins_as_an_arm(run):
    words = (*WARDS, "--by", "ward,sex", "--best", "lowest")
    found = run(*words, "--json").json
    assert [row["segment"] for row in found["decisions"]][::3] == ["overall", "f", "m"]
    assert {row["group"] for row in found["decisions"]} == {"007", "7", "NA"}
    assert found["verdict"]["choice"] is None
    assert run(*words).out.startswith("Too close to call overall")
    assert len(run(*words, "--group", "ward,sex", "--json").json["decisions"]) == 6


def test_a_decision_after_a_formula(run):
    words = ("fit", "wards.csv", "deaths ~ night", "--family=poisson", "--exposure=operations")
    found = run(*words, "--group", "night", "--margin", "5%", "--best", "lowest", "--json").json
    assert found["decisions"][0]["p_best"] > 0.9
    assert "with --group" in run(*words, "--margin", "5%").err


def test_typed_shares_follow_the_typed_counts(run):
    counts = ("fit", "old: 90 of 1800", "new: 25 of 200", "--best", "highest")
    assert run(*counts, "--split", "90,10").out.startswith("Choose new.")
    assert run(*counts, "--split", "new=90%,old=10%").out.startswith("Sample ratio mismatch")


def test_sample_size(run):
    assert "31,218 trials" in run("sample-size", "--baseline", "5%", "--lift", "10%").out
    assert "needs --sd" in run("sample-size", "--family", "normal", "--difference", 1).err
