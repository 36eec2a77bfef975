"""What long work shows on a terminal, in a notebook and in a pipe."""

import io
import sys
import threading
import time
from types import SimpleNamespace

import pytest

import plainbayes as pb
from plainbayes import progress
from plainbayes.cli import main
from plainbayes.inference.nuts import machine_code
from plainbayes.maths.threads import in_parallel
from plainbayes.progress import paused, stage


class Terminal(io.StringIO):
    def isatty(self):
        return True

    @property
    def screen(self):
        """The lines as they look once each carriage return has had its effect."""
        lines = []
        for line in self.getvalue().split("\n"):
            seen = ""
            for part in line.split("\r"):
                seen = part + seen[len(part) :]
            lines.append(seen.rstrip())
        return lines

    def wait_for(self, text):
        deadline = time.monotonic() + 10
        while not self.screen[-1].startswith(text):
            assert time.monotonic() < deadline, self.screen
            time.sleep(0.002)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(progress, "INTERVAL", 0.002)


@pytest.fixture
def watch(monkeypatch):
    """Pytest sets the streams again after the fixtures, so a test has to call this."""

    def start():
        monkeypatch.setattr(sys, "stderr", terminal := Terminal())
        return terminal

    return start


@pytest.fixture
def stages(monkeypatch):
    """Each shown stage, with those around it, as it ends."""
    seen, remove = set(), progress._Line.remove

    def record(line, one):
        seen.add(": ".join(x.stage for x in one.chain if x.stage))
        remove(line, one)

    monkeypatch.setattr(progress._Line, "remove", record)
    return seen


def test_a_terminal_follows_the_stages_and_is_left_clean_even_by_an_error(watch):
    terminal = watch()
    with pytest.raises(KeyboardInterrupt), stage("fitting"):
        with stage() as inner:
            inner.sampled(0.4)
            terminal.wait_for("Fitting: sampling, 40% done (")
        terminal.wait_for("Fitting (")
        with paused():
            print("Note", file=sys.stderr)
        terminal.wait_for("Fitting (")
        raise KeyboardInterrupt
    assert terminal.screen == ["Note", ""]


def test_a_narrow_screen_keeps_the_innermost_stage(watch, monkeypatch):
    terminal = watch()
    monkeypatch.setattr(progress, "WIDTH", 30)
    with stage("comparing the fits"), stage("refit 3"), stage("sampling"):
        terminal.wait_for("Refit 3: sampling (")


def test_threads_share_the_line_and_leave_none_behind(watch):
    terminal, before = watch(), set(threading.enumerate())

    @stage("piece")
    def piece(_):
        terminal.wait_for("Whole: piece (")

    threads = [
        threading.Thread(target=stage("whole")(in_parallel), args=[piece, "ab"]) for _ in "12"
    ]
    for thread in threads:
        thread.start()
    for thread in [*threads, *set(threading.enumerate()) - before]:
        thread.join(10)
        assert not thread.is_alive()
    assert "Whole: piece" in terminal.getvalue() and terminal.screen == [""]


def test_a_notebook_gets_one_closed_line(monkeypatch, capsys):
    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    deadline = time.monotonic() + 10
    with stage("fitting"):
        while "Fitting" not in capsys.readouterr().err:
            assert time.monotonic() < deadline
            time.sleep(0.002)
    assert capsys.readouterr().err.split("\r")[-1].split()[:2] == ["Ran", "for"]


def test_quick_work_is_silent(watch, monkeypatch):
    terminal = watch()
    monkeypatch.setattr(progress, "PATIENCE", 600)
    with stage("fitting"):
        time.sleep(0.02)
    assert terminal.getvalue() == ""


def test_a_fit_is_shown_when_watched_or_asked_and_not_when_refused(watch, stages, tmp_path):
    model = pb.poisson([3, 5], priors={"rate": "lognormal(0, 1)"})
    model.fit()
    assert not stages
    model.fit(progress=True)
    assert "fitting: integrating by quadrature" in stages
    stages.clear()
    watch()
    for _ in "saved", "reused":
        model.fit(progress=False, file=tmp_path / "fit.nc")
    assert not stages


def test_compiling_is_named_only_when_it_happens(watch, stages, tmp_path, monkeypatch):
    import numba

    def build(name):
        return machine_code.c_function(numba.int64(), lambda: 1)

    watch()
    monkeypatch.setenv("PLAINBAYES_CACHE", str(tmp_path))
    machine_code.machine_code("one", build)
    assert stages.pop().startswith("compiling")
    machine_code.machine_code("one", build)
    assert not stages


def test_the_command_names_its_work_and_leaves_no_trace(watch, stages, monkeypatch, tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n1,2\n2,4\n3,3\n4,9\n")
    command = ["fit", str(path), "y ~ x", "--family", "poisson", "--seed", "1", "--at", "x=2"]
    monkeypatch.setattr(sys, "stdout", terminal := watch())
    assert main(command) == 0
    named = {name for chain in stages for name in chain.split(": ")}
    assert {
        "reading the file",
        "running the pilot fit",
        "forecasting",
        "checking the model",
    } < named
    assert " s)" in terminal.getvalue()
    assert not any(line.endswith(" s)") for line in terminal.screen)
