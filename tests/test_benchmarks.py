"""The benchmark's own logic: what it runs, what it calls a miss, and what it leaves running."""

import sys
import time

import psutil
import pytest

from benchmarks import catalogue, features, run
from benchmarks.posterior import distance
from benchmarks.process import Usage, timed
from benchmarks.rows import ROWS
from benchmarks.verdicts import OURS, Result, Run, _line
from plainbayes.cli.commands import commands

NAMED = {row.name: row for row in ROWS}
CHAIN = """
import os, subprocess, sys, time
script, record, depth = sys.argv[1:]
with open(record, "a") as file:
    print(os.getpid(), file=file)
if int(depth):
    command = [sys.executable, "-S", "-c", script, script, record, str(int(depth) - 1)]
    subprocess.Popen(command, start_new_session=True)
time.sleep(30)
"""


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_cap_ends_descendants_in_sessions_of_their_own(tmp_path):
    record = tmp_path / "pids"
    usage = timed([sys.executable, "-S", "-c", CHAIN, CHAIN, record, 2], tmp_path, cap=2)
    pids, deadline = [*map(int, record.read_text().split())], time.monotonic() + 5
    while any(map(running, pids)) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert usage.capped and len(pids) == 3
    assert not any(map(running, pids))


@pytest.mark.parametrize(
    ("theirs", "agrees"),
    [
        ({"x": {"coefficient": 2.09}}, True),
        ({"x": {"coefficient": 1.89}}, False),
        ({"x": {"spread": 1.71}}, True),
        ({"x": {"spread": 2.51}}, False),
        ({"x": {"coefficient": float("nan")}}, False),
        ({"other": {"coefficient": 2.0}}, False),
    ],
)
def test_a_point_estimate_is_held_to_our_posterior(theirs, agrees):
    ours = {"x": {"mean": 2.0, "sd": 0.2, "lower": 1.7, "upper": 2.5}}
    assert (distance(ours, theirs)[0] <= 1) == agrees


def ran(side, seconds, mebibytes=300, ess=None):
    return Run(side, Usage(seconds, mebibytes, False, None, seconds), seconds, ess)


@pytest.mark.parametrize(
    ("seconds", "mebibytes", "verdict"), [(4, 900, "met"), (6, 900, "MISSED"), (4, 1100, "MISSED")]
)
def test_a_row_with_no_peer_has_an_absolute_target(seconds, mebibytes, verdict):
    ours = ran(OURS, seconds, mebibytes)
    line = _line(Result(NAMED["30"], "warm", "", ours, None, [ours]))
    assert f"5 s, under 1,024 MiB: {verdict}" in line


def test_a_first_fit_is_judged_by_bambis_time_whatever_its_ess():
    row = NAMED["8"].with_empty_caches()
    assert row.peers and all(peer.startswith("bambi") for peer in row.peers)
    runs = [ran(OURS, 25, ess=4000), ran(row.peers[0], 16, ess=100)]
    assert "1×: MISSED" in _line(Result(row, "empty", "", *runs, runs))


def test_row_31_is_every_row_with_a_bambi_peer_and_only_with_empty_caches():
    planned = {row.name: caches for row, caches in run.plan(["31", "1", "4"], cold=False).items()}
    assert (planned["1"], planned["4"], planned["22"]) == ([False], [False, True], [True])
    assert not {"9", "16", "27", "30"} & planned.keys()


def test_every_timed_command_is_one_that_the_program_takes():
    names = [feature.name.split()[0] for feature in catalogue.FEATURES]
    jobs = features.chosen(names, [*catalogue.MODELS], ["command"])
    assert {model for _, model, _ in jobs} == catalogue.MODELS.keys()
    for feature, model, _ in jobs:
        name, *words = feature.command.split()
        if "MODEL" in words:
            words += catalogue.MODELS[model].arguments
        commands.commands[name].make_context(name, words)
