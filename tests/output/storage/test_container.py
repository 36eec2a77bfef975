import json
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest
import xarray as xr

import plainbayes as pb
from plainbayes.output.storage import container


@pytest.fixture
def fit():
    return pb.binomial(6, trials=9).fit(draws=10)


@pytest.fixture
def path(fit, tmp_path):
    return fit.save(tmp_path / "fit.nc")


def test_any_flipped_bit_or_cut_is_found(path):
    whole = path.read_bytes()
    places = [*np.linspace(0, len(whole) - 97, 40, dtype=int), *range(len(whole) - 96, len(whole))]
    for place in places:
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (flipped, whole[:place]):
            path.write_bytes(damaged)
            with pytest.raises(pb.SavedFitError, match=r"damaged|later version"):
                pb.load(path)


def test_what_is_not_a_saved_fit_is_neither_loaded_nor_overwritten(fit, path, tmp_path):
    (tmp_path / "notes.txt").write_text("my thesis")
    xr.Dataset({"x": ("n", [1.0])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    later = path.read_bytes().replace(b"format 0002", b"format 0003")
    (tmp_path / "later.nc").write_bytes(later)
    with h5py.File(path, "r+") as edited:
        edited["posterior/p"][0, 0] = 0.5
    cases = {"notes.txt": "not a saved fit", "other.nc": "not a saved", "later.nc": "3.*Upgrade"}
    for name, message in {**cases, "fit.nc": "damaged"}.items():
        before = (tmp_path / name).read_bytes()
        for attempt in (pb.load, fit.save):
            with pytest.raises(pb.SavedFitError, match=message):
                attempt(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_missing_file_a_folder_and_a_non_path(tmp_path):
    for given, message in [(tmp_path / "no", "no such"), (tmp_path, "not a file"), (3, "path")]:
        with pytest.raises(pb.SavedFitError, match=message):
            pb.load(given)


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest.pop("settings"),
        lambda manifest: manifest["model"]["request"].update(family="cauchy"),
        lambda manifest: manifest["model"]["priors"]["p"].update(prior="exit()"),
    ],
)
def test_nonsense_under_a_good_seal_is_still_one_error(path, edit):
    with h5py.File(path, "r+") as file:
        manifest = json.loads(file["plainbayes"].attrs["manifest"])
        edit(manifest)
        file["plainbayes"].attrs["manifest"] = json.dumps(manifest)
    container.seal(path)
    with pytest.raises(pb.SavedFitError, match="contents are damaged"):
        pb.load(path)


def test_an_interrupted_save_leaves_the_old_file(fit, path, monkeypatch):
    def interrupt(path):
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(container, "seal", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


FULL_DISK = """
import resource, sys, plainbayes as pb
fit = pb.binomial(6, trials=9).fit()
pb.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
try:
    fit.save(sys.argv[1])
except pb.InputError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_full_disk_is_one_plain_line(path):
    before = path.read_bytes()
    ended = subprocess.run(
        [sys.executable, "-B", "-c", FULL_DISK, path], capture_output=True, text=True
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    assert re.fullmatch(r"Cannot write '.*fit\.nc': [\w ]+\. Free some space.*\n", ended.stdout)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]
