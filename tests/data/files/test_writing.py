import os
import subprocess
import sys

import pandas as pd
import pytest

from plainbayes.data.files import atomic_path, read_table, write_table
from plainbayes.errors import PlainbayesError


def test_formulas_are_neutralised_and_numbers_untouched(tmp_path):
    text = ["=cmd()", "+1", "-a", "@b", "\tc", "a\r=b"]
    frame = pd.DataFrame({"=g": text, "kind": pd.Categorical(text), "y": -1 / 3})
    write_table(frame, tmp_path / "a.csv")
    back = pd.read_csv(tmp_path / "a.csv")
    assert back["'=g"].tolist() == [f"'{cell}" for cell in text[:5]] + text[5:]
    assert back["kind"].equals(back["'=g"])
    assert (back["y"] == -1 / 3).all()
    assert frame["=g"].tolist() == text


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_tables_come_back_as_written(tmp_path, suffix):
    frame = pd.DataFrame({"variable": ["p[Zoë, 1]", "p[007]"], "estimate": [4e-11, 0.1 + 0.2]})
    write_table(frame, tmp_path / f"a{suffix}")
    assert read_table(tmp_path / f"a{suffix}").to_dict("list") == frame.to_dict("list")


def test_an_interrupt_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "a.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_permissions_are_ordinary(tmp_path):
    (tmp_path / "plain").touch()
    with atomic_path(tmp_path / "atomic") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "atomic").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("name", ["", "file/a.csv", "a.xlsx"])
def test_impossible_targets_are_refused(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(PlainbayesError, match="Cannot write"):
        write_table(pd.DataFrame({"y": [1]}), tmp_path / name)


WRITER = """
import sys
from plainbayes.data.files import atomic_path
with atomic_path(sys.argv[1]) as temporary:
    print(temporary.name, flush=True)
    input()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot lock a folder")
def test_a_killed_writer_is_cleared_up_after_and_a_live_one_is_left_alone(tmp_path):
    def after_a_write():
        write_table(pd.DataFrame({"y": [1]}), tmp_path / "a.csv")
        return {file.name for file in tmp_path.iterdir()}

    command, pipe = [sys.executable, "-c", WRITER, tmp_path / "a.csv"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as writer:
        part = writer.stdout.readline().strip()
        assert after_a_write() == {"a.csv", part}
        writer.kill()
    assert after_a_write() == {"a.csv"}


def test_another_machines_part_file_stays_for_a_day(tmp_path):
    fresh, old = (tmp_path / f".plainbayes-00000000-{digit * 12}.part.nc" for digit in "12")
    users = tmp_path / ".mine.part.nc"
    for file in (fresh, old, users):
        file.touch()
    for file in (old, users):
        os.utime(file, (0, 0))
    write_table(pd.DataFrame({"y": [1]}), tmp_path / "a.csv")
    assert set(tmp_path.iterdir()) == {fresh, users, tmp_path / "a.csv"}
