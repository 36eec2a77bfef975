import json
from dataclasses import dataclass

import pytest

from plainbayes.cli import main


@dataclass(frozen=True)
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(capsys, monkeypatch, tmp_path, airline):
    """Run the command in this process, in a folder with three small tables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLAINBAYES_DEBUG", "1")
    airline.to_csv("air.csv", index=False)
    (tmp_path / "next.csv").write_text("year,miles\n1986,8e11\n1987,9e11\n")
    (tmp_path / "wards.csv").write_text(
        "ward,sex,deaths,operations,night\n"
        "007,f,3,40,yes\n007,m,5,45,no\n7,f,9,55,yes\n7,m,4,60,no\nNA,f,1,30,no\nNA,m,12,70,yes\n"
    )

    def command(*words):
        code = main([str(word) for word in words])
        return Run(code, *capsys.readouterr())

    return command
