"""Bad input, failed fits, and a world that gets in the way."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from plainbayes.cli.messages import respell
from plainbayes.model import Model

AIR = "fit air.csv accidents --family poisson"
COMMAND = [sys.executable, "-m", "plainbayes"]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("fit", '"6 of 9"'),
        ("fitt", "No such command"),
        ("fit air.csv accidents", "negative_binomial (counts"),
        ("fit air.csv accidents --family poison", "Did you mean 'poisson'?"),
        ("fit air.csv accidents '~' year --family poisson", "goes in quotes"),
        ("fit none.csv y --family normal", "no file 'none.csv'"),
        ("fit air.csv death_rate --family poisson", "death_rate, row 2"),
        (f"{AIR} --exposure mile", "Did you mean 'miles'?"),
        (f"{AIR} --trials 3", "It is for: binomial"),
        (f"{AIR} --pool", "--pool needs --by"),
        (f"{AIR} --points 5", "--points and --limits belong to --method grid"),
        (
            "fit air.csv accidents --family normal --prior 'gamma(1, 1)'",
            "--prior 'mu=gamma(1, 1)'",
        ),
        (f"{AIR} --prior rate=flat --prior rate=jeffreys", "given twice"),
        (f"{AIR} --prior flat --prior rate=flat", "stand alone"),
        (f"{AIR} --widths 95", "--widths: 95"),
        (f"{AIR} --per nan", "finite"),
        (f"{AIR} --per 0", "--per: 0"),
        (f"{AIR} --baseline A", "--baseline is for comparing groups"),
        (f"{AIR} --along yr", "Did you mean 'year'?"),
        (f"{AIR} --check-by year --no-check", "--check-by asks for"),
        (f"{AIR} --total", "--total needs rows"),
        (f"{AIR} --exposure miles --at mile=3", "Did you mean 'miles'?"),
        (f"{AIR} --exposure miles --at miles", "NAME=VALUE"),
        (f"{AIR} --exposure miles --at miles=far", "'far' is not a number"),
        (f"{AIR} --exposure miles --predict wards.csv", "--at 'miles=VALUE'"),
        (f"{AIR} --at exposure=1 --predict next.csv", "Give one of them"),
        ("fit air.csv deaths --family normal --per 100", "--per is for proportions"),
        ("fit wards.csv deaths --family beta_binomial", "--trials"),
        ("fit '12 of 9'", "12"),
        ("fit '2.5 of 9'", "not a whole number"),
        ("fit '3 in 2,500'", "--decimal"),
        ("fit '6 of 9' '3 in 2'", "one way"),
        ("fit 'a: 6 of 9' 'a: 3 of 7'", "label of its own"),
        ("fit '6 of 9' --by arm", "--by is for a file"),
        ("predict air.csv", "not a saved fit"),
        ("compare one.nc", "two or more"),
    ],
)
def test_bad_input_gets_one_message_in_the_command_lines_terms(run, typed, said):
    found = run(*shlex.split(typed))
    assert (found.code, found.out, found.err.count("\n")) == (2, "", 1)
    assert said in found.err
    assert not re.search(r"=True|[a-z]=[ ,.\"]|\bpb\.|\bfit\.[a-z]|Python", found.err)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--output air.csv", "would overwrite the input"),
        ("--output link.csv", "would overwrite the input"),
        ("--predict next.csv --output ./next.csv", "would overwrite the input"),
        ("--output a.csv --save a.csv", "would overwrite the file of --output"),
        ("--save wards.csv", "not overwritten"),
        ("--report air.csv/a.html", "cannot be written"),
        ("--save .", "folder"),
        ("--output a.xlsx", "must end in"),
        ("--report --json", "not a file's name"),
    ],
)
def test_an_output_path_is_refused_before_the_fit(run, monkeypatch, flags, said):
    Path("link.csv").hardlink_to("air.csv")
    monkeypatch.setattr(Model, "fit", lambda *_, **__: pytest.fail("fitted"))
    found = run(*shlex.split(f"{AIR} {flags}"))
    assert found.code == 2 and said in found.err


def test_no_exact_answer_is_a_failed_fit(run):
    formula = "deaths ~ (1 | ward) + (1 | sex)"
    found = run("fit", "wards.csv", formula, "--family", "poisson", "--method", "exact")
    assert (found.code, found.out) == (3, "") and "Use --method nuts." in found.err


@pytest.mark.parametrize(
    ("error", "code"), [(KeyboardInterrupt, 130), (MemoryError, 3), (ZeroDivisionError, 1)]
)
def test_a_fit_that_is_cut_short_leaves_one_line_and_no_file(run, monkeypatch, error, code):
    def fit(*_, **__):
        raise error

    monkeypatch.delenv("PLAINBAYES_DEBUG")
    monkeypatch.setattr(Model, "fit", fit)
    found = run("fit", "6 of 9", "--report", "a.html")
    assert (found.code, found.out, found.err.count("\n")) == (code, "", 1)
    assert not Path("a.html").exists()


def test_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "fit", "6 of 9"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr.count(b"\n")) == (141, 1)


def test_a_terminal_that_cannot_encode_a_label():
    done = subprocess.run(
        [*COMMAND, "fit", "東: 6 of 9", "西: 2 of 9"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stderr) == (0, b"") and rb"p[\u6771]" in done.stdout


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["fit", "--help"], "numpy pandas"),
        (["fit", "6 of 9"], "scipy.stats scipy.optimize matplotlib pymc arviz xarray jinja2"),
    ],
)
def test_nothing_heavy_is_imported_without_need(words, unwanted):
    code = f"import sys, plainbayes.cli as cli; print(cli.main({words}), *sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    status, *modules = done.stdout.splitlines()[-1].split()
    assert status == "0" and not {*modules} & {*unwanted.split()}


@pytest.mark.parametrize(
    ("python", "flags"),
    [
        ('Write C(x) or C(x, reference="b").', 'Write C(x) or C(x, reference="b").'),
        ("Name a column of units with by=.", "Name a column of units with --check-by."),
        ("and only pool=True can speak", "and only --pool can speak"),
        (
            'Try: pb.binomial("y", data.assign(row=range(len(data))), by=["a", "row"], pool=True, '
            'priors={"p": "beta(1, 1)"}, missing="drop")',
            "Try: plainbayes fit FILE y --family binomial --by a --by row --pool --prior "
            "'p=beta(1, 1)' --drop-missing "
            "(first add to the file a column row that numbers the rows)",
        ),
    ],
)
def test_respelling(python, flags):
    assert respell(python) == flags
