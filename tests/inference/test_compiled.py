"""The cache of compiled code."""

import os
import subprocess
import sys
import time

import numpy as np

FIT = """
import sys, plainbayes as pb
fit = pb.poisson([{count}, 3], exposure=[{exposure}, 1], priors={{"rate": "gamma({shape}, 1)"}})
print(fit.fit("nuts", seed=1).audit.passed, "pytensor" in sys.modules)
"""


def caches_in(folder):
    ours, pytensors = str(folder), f"base_compiledir={folder}/ops"
    return os.environ | {"PLAINBAYES_CACHE": ours, "PYTENSOR_FLAGS": pytensors}


def start(folder, count=77123, exposure=4321.125, shape=2):
    code = FIT.format(count=count, exposure=exposure, shape=shape)
    return subprocess.Popen(
        [sys.executable, "-c", code],
        env=caches_in(folder),
        stdout=subprocess.PIPE,
        text=True,
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_cache_through_its_life(tmp_path):
    killed = start(tmp_path)
    while not list(tmp_path.glob("ops/numba/*.nbc")):
        assert killed.poll() is None
        time.sleep(0.02)
    killed.kill()
    killed.communicate()

    together = [start(tmp_path), start(tmp_path)]
    assert [process.communicate()[0].split()[0] for process in together] == ["True", "True"]

    # New data and prior values add nothing, and need neither PyMC nor PyTensor.
    filled = contents(tmp_path)
    assert start(tmp_path, 5, 2.0, 7).communicate()[0] == "True False\n"
    assert contents(tmp_path) == filled
    for secret in (np.float64(77126).tobytes(), np.float64(4322.125).tobytes(), b"4322.125"):
        assert not any(secret in content for content in filled.values())

    damaged = list(tmp_path.glob("*/code_*"))
    assert damaged
    for path in damaged:
        path.write_bytes(path.read_bytes()[:100])
    assert start(tmp_path).communicate()[0] == "True True\n"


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


def test_code_from_disk_acts_as_fresh_code_does_to_the_last_digit(tmp_path):
    environment = caches_in(tmp_path)
    fresh, loaded = (
        subprocess.check_output([sys.executable, "-c", EDGES], env=environment, text=True)
        for _ in range(2)
    )
    assert fresh.endswith("True\n")
    assert loaded == fresh.replace("True", "False")
    assert ["-inf" in line for line in loaded.splitlines()[:4]] == [False, True, True, True]


SMALL = """
import os, plainbayes as pb
flags = os.environ.get("PYTENSOR_FLAGS")
model = pb.normal([1.1, 2.3, 1.9, 3.4, 2.2, 2.8])
print(model.fit("nuts", seed=1)["mu"].mean(), os.environ.get("PYTENSOR_FLAGS") == flags)
"""


def test_pytensors_settings_its_cache_and_the_home_folder_change_nothing(tmp_path):
    def fit(environment):
        return subprocess.check_output([sys.executable, "-c", SMALL], env=environment, text=True)

    usual = caches_in(tmp_path)
    single = fit(usual | {"PYTENSOR_FLAGS": f"{usual['PYTENSOR_FLAGS']},floatX=float32"})
    assert single.endswith("True\n")
    assert fit(usual) == single

    damaged = list(tmp_path.glob("ops/numba/*.nb?"))
    assert damaged
    for path in [*damaged, *tmp_path.glob("*/code_*")]:
        path.write_bytes(b"damaged")
    assert fit(usual) == single

    # Nothing can be made inside a file, even by the superuser.
    (home := tmp_path / "home").touch()
    (temporary := tmp_path / "temporary").mkdir()
    moved = ("PLAINBAYES_CACHE", "PYTENSOR_FLAGS", "XDG_CACHE_HOME")
    homeless = {name: value for name, value in os.environ.items() if name not in moved}
    assert fit(homeless | {"HOME": str(home), "TMPDIR": str(temporary)}) == single
    assert not list(temporary.glob("plainbayes-*"))
