"""The cache of compiled code."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest

import plainbayes as pb

# A regression, as PyTensor's cache holds only operations on arrays.
FIT = """
import os, sys, plainbayes as pb
flags = os.environ.get("PYTENSOR_FLAGS")
table = {{"y": [{count}, 30, 40], "x": [0, 1, 2], "t": [{exposure}, 1, 1]}}
model = pb.poisson("y ~ x", table, exposure="t", priors={{"x": "normal(0, {sd})"}})
fit = model.fit("nuts", seed=1)
assert fit.method == "nuts" and fit.audit.passed and os.environ.get("PYTENSOR_FLAGS") == flags
print(fit["x"].draws().sum(), "compiled" if "pytensor" in sys.modules else "loaded")
"""


def caches_in(folder, flags=""):
    ours, pytensors = str(folder), f"base_compiledir={folder}/ops{flags}"
    return os.environ | {"PLAINBAYES_CACHE": ours, "PYTENSOR_FLAGS": pytensors}


def start(environment, count=77123, exposure=4321.125, sd=2):
    code = FIT.format(count=count, exposure=exposure, sd=sd)
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def printed(process):
    words = process.communicate()[0].split()
    assert process.returncode == 0
    return words


def answer(count=77123, exposure=4321.125, sd=2):
    """That of this process, to the last digit."""
    table = {"y": [count, 30, 40], "x": [0, 1, 2], "t": [exposure, 1, 1]}
    model = pb.poisson("y ~ x", table, exposure="t", priors={"x": f"normal(0, {sd})"})
    return str(model.fit("nuts", seed=1)["x"].draws().sum())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.costly
def test_the_cache_through_its_life(tmp_path):
    usual, single = caches_in(tmp_path), caches_in(tmp_path, ",floatX=float32")
    killed = start(single)
    while not list(tmp_path.glob("ops/numba/*.nbc")):
        assert killed.poll() is None
        time.sleep(0.02)
    killed.kill()
    killed.communicate()

    # Two at once, and with a setting of PyTensor's that must not shape the code
    together = [start(single), start(single)]
    assert [printed(process)[0] for process in together] == [answer()] * 2

    # New data and prior values add nothing, and need neither PyMC nor PyTensor.
    filled = contents(tmp_path)
    assert printed(start(usual, 50, 2.0, 7)) == [answer(50, 2.0, 7), "loaded"]
    assert contents(tmp_path) == filled
    numbers = (77123, 77193, 4321.125, 4323.125, np.log(4321.125))  # cells, totals and an offset
    for secret in (*(np.float64(x).tobytes() for x in numbers), b"4321.125", b"4323.125"):
        assert not any(secret in content for content in filled.values())

    ours, pytensors = list(tmp_path.glob("*/code_*")), list(tmp_path.glob("ops/numba/*.nb?"))
    assert ours and pytensors
    for path in ours:
        path.write_bytes(path.read_bytes()[:100])
    for path in pytensors:
        path.write_bytes(b"damaged")
    assert printed(start(usual)) == [answer(), "compiled"]


@pytest.mark.costly
def test_a_home_folder_that_cannot_be_written_changes_nothing(tmp_path):
    # Nothing can be made inside a file, even by the superuser.
    (home := tmp_path / "home").touch()
    (temporary := tmp_path / "temporary").mkdir()
    moved = ("PLAINBAYES_CACHE", "PYTENSOR_FLAGS", "XDG_CACHE_HOME")
    homeless = {name: value for name, value in os.environ.items() if name not in moved}
    homeless |= {"HOME": str(home), "TMPDIR": str(temporary)}
    assert printed(start(homeless)) == [answer(), "compiled"]
    assert not list(temporary.glob("plainbayes-*"))


EDGES = """
import sys, numpy as np, plainbayes as pb
from plainbayes.inference.nuts import coordinates, whitening
model = pb.negative_binomial("y ~ x", {"y": [1, 5, 9, 0, 30], "x": [1, 2, 3, 4, 5]})
program = whitening.whiten(coordinates.Coordinates(model.structure)).program()
for v in (0.5, -1e4, 1e4, np.nan):
    print([program.density(v * axis) for axis in np.eye(3)])
rng = np.random.default_rng(1)
table = {"y": rng.normal(size=400), "x": rng.normal(size=400), "g": rng.integers(10, size=400)}
print(pb.normal("y ~ x + (1 | g)", table).fit(seed=1)["x"].mean())
print("pytensor" in sys.modules)
"""


def test_code_from_disk_acts_in_a_new_process_as_in_this_one_to_the_last_digit(capsys):
    """This one has compiled other code, and with an empty cache it compiles these models too."""
    exec(EDGES, {})
    *here, _ = capsys.readouterr().out.splitlines()
    *there, compiled = subprocess.check_output(
        [sys.executable, "-c", EDGES], text=True
    ).splitlines()
    assert (there, compiled) == (here, "False")
    assert ["-inf" in line for line in there[:4]] == [False, True, True, True]
