"""The present format names its own fields, and reads files that have fewer or more."""

import json
from dataclasses import replace

import h5py
import pytest

import plainbayes as pb
from plainbayes.modelling.terms.fixed import Fixed
from plainbayes.output.storage import container
from plainbayes.output.storage.structures import is_same_model, pack_structure, unpack_structure

TABLE = {"y": [3, 9, 4, 8], "x": [1, 2, 3, 5]}


@pytest.fixture
def fit():
    return pb.poisson("y ~ x", TABLE).fit(draws=10)


def rewrite(path, edit):
    with h5py.File(path, "r+") as file:
        file["plainbayes"].attrs["manifest"] = json.dumps(
            json.loads(file["plainbayes"].attrs["manifest"], object_hook=edit)
        )
    container.seal(path)


def without_empty_fields(part):
    needed = ("seed", "blob")  # which can be 0
    return {name: value for name, value in part.items() if value or name in needed}


def with_a_new_field(part):
    is_record = {"request", "family", "prior", "design", "operation", "seed", "kind"} & part.keys()
    return {**part, "added later": 1} if is_record else part


@pytest.mark.parametrize("edit", [without_empty_fields, with_a_new_field])
def test_absent_fields_take_their_defaults_and_unknown_ones_are_passed_over(fit, edit, tmp_path):
    path = fit.save(tmp_path / "fit.nc")
    before = path.read_bytes()
    rewrite(path, edit)
    edited = path.read_bytes()
    assert edited != before
    assert repr(pb.load(path)) == repr(fit)
    assert fit.model.fit(draws=10, file=path).seed == fit.seed
    assert path.read_bytes() == edited


def test_further_formulas_are_saved_and_decide_a_match(fit):
    def with_formulas(formulas):
        return replace(fit.structure, request=replace(fit.structure.request, formulas=formulas))

    blobs = []
    packed = pack_structure(with_formulas({"shape": "x"}), blobs, ())
    assert unpack_structure(packed, blobs).request.formulas == {"shape": "x"}
    assert is_same_model(packed, blobs, with_formulas({"shape": "x"}))
    assert not is_same_model(packed, blobs, with_formulas({"shape": "log(x)"}))
    assert not is_same_model(packed, blobs, with_formulas(None))


def test_a_term_gets_back_what_it_saved(fit, tmp_path, monkeypatch):
    given, learn = [], Fixed.learn
    monkeypatch.setattr(Fixed, "saved_form", lambda self: {"knots": (1.5, 2.5)})
    monkeypatch.setattr(Fixed, "learn", lambda data, saved: given.append(saved) or learn(data))
    path = fit.save(tmp_path / "fit.nc")
    pb.load(path)
    assert given == [[{"knots": [1.5, 2.5]}]]
    assert fit.model.fit(draws=10, file=path).seed == fit.seed
    monkeypatch.setattr(Fixed, "saved_form", lambda self: {"knots": (1.5, 3.5)})
    assert fit.model.fit(draws=10, file=path).seed != fit.seed
