"""A saved or pickled fit holds the columns that the model uses, and those that `keep` names."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import plainbayes as pb
from plainbayes.output.storage import container

WARDS = ["east", "west"] * 5
SECRETS = ("patient", "born", "diagnosis", "asthma", "7700", "1931", "Hospice", "Smith")


def everything_in(manifest, blobs):
    """The blobs are compressed, so the bytes of a file would hide what it holds."""
    columns = (pa.ipc.open_stream(blob.tobytes()).read_all().column(0) for blob in blobs)
    text = [chunk.to_string(window=1000) for column in columns for chunk in column.chunks]
    return " ".join([json.dumps(manifest), *text])


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "y": [3, 5, 4, 9, 2, 6, 4, 7, 1, 8],
            "ward": WARDS,
            "patient": 770_000 + np.arange(10) ** 2,
            "born": pd.date_range("1931-01-01", periods=10),
            "diagnosis": ["asthma", "gout"] * 5,
        }
    )


@pytest.mark.parametrize("options", [{"formula": "y ~ ward"}, {"formula": "y", "by": "ward"}])
@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: t.set_index("patient"),
        lambda t: t.set_index(["ward", "born"]),
        lambda t: t.set_axis(t["patient"].to_numpy()),
        lambda t: t.set_axis([f"Smith {k}" for k in range(10)]),
        lambda t: t.assign(ward=pd.Categorical(WARDS, ["Hospice", "west", "east"], ordered=True)),
        lambda t: pa.table(t.assign(ward=pd.Categorical(WARDS, ["Hospice", "west", "east"]))),
    ],
)
def test_nothing_else_is_in_a_file_or_a_pickle(table, change, options, tmp_path):
    fit = pb.poisson(options["formula"], change(table), by=options.get("by")).fit(seed=1, draws=10)
    with container.read(fit.save(tmp_path / "fit.nc")) as saved:
        manifest = {name: saved.manifest[name] for name in ("model", "posterior")}
        in_file = everything_in(manifest, saved.blobs)
    in_pickle = everything_in(*fit.model.__reduce__()[1])
    for held in (in_file, in_pickle):
        assert "west" in held
        assert [secret for secret in SECRETS if secret in held] == []
    for other in (pb.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert other.draws().equals(fit.draws())
        with pytest.raises(pb.DataError, match=r"'born' was not saved.*keep=\['born'\]"):
            other.check(along="born")


def test_kept_columns_serve_checks_and_travel_with_a_pickle(table, tmp_path):
    site = pd.Categorical(list("aabbaabbab"), ["b", "Hospice", "a"])
    table["site"] = pd.array(pa.array(site), pd.ArrowDtype(pa.array(site).type))
    fit = pb.poisson("y", table).fit()
    loaded = pb.load(fit.save(tmp_path / "a.nc", keep=["born", "diagnosis", "site", "y"]))
    for other in (loaded, pickle.loads(pickle.dumps(loaded)), copy.deepcopy(fit), copy.copy(fit)):
        for options in ({"along": "born"}, {"by": "diagnosis"}, {"by": "site"}):
            assert repr(other.check(**options)) == repr(fit.check(**options))
    with container.read(tmp_path / "a.nc") as saved:
        held = everything_in(saved.manifest, saved.blobs)
    assert "asthma" in held and "Hospice" not in held and "patient" not in held


@pytest.mark.parametrize(
    ("keep", "message"),
    [
        ("bron", "no column 'bron'.*born"),
        ([3], "list of column names"),
        ("lists", "cannot be saved"),
    ],
)
def test_what_cannot_be_kept_is_refused(table, keep, message, tmp_path):
    fit = pb.poisson("y", table.assign(lists=[[1]] * 10)).fit()
    with pytest.raises(pb.InputError, match=message):
        fit.save(tmp_path / "fit.nc", keep=keep)
    assert list(tmp_path.iterdir()) == []
    assert pb.load(fit.save(tmp_path / "fit.nc")).summary().equals(fit.summary())


def test_saving_an_old_file_again_drops_its_unused_columns(tmp_path):
    old = pb.load(Path(__file__).parent / "fixtures" / "airline-format-1.nc")
    new = pb.load(old.save(tmp_path / "fit.nc", keep="year"))
    assert set(new.structure.observations.source.columns) == {"accidents", "miles", "year"}
    assert repr(new.check(along="year")) == repr(old.check(along="year"))


def test_a_column_that_the_model_passed_over_is_still_passed_over(tmp_path):
    fit = pb.poisson("y", {"y": [3, 5], "exposure": [10, 20]}).fit()
    loaded, new = pb.load(fit.save(tmp_path / "fit.nc")), {"exposure": [1000]}
    assert loaded.predict(new).mean() == fit.predict(new).mean() < 10


def test_a_picture_along_a_column_that_was_not_saved_names_keep(table, tmp_path):
    loaded = pb.load(pb.poisson("y", table).fit().save(tmp_path / "fit.nc"))
    with pytest.raises(pb.DataError, match="keep="):
        loaded.plot("fit", along="born")
