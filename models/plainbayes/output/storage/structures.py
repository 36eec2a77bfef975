"""The model of a saved fit: the request, what each regression learnt, the priors and the data."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from plainbayes.data.formula.tokens import Tokens, tokenize
from plainbayes.data.labels import label
from plainbayes.maths.arrays import Array
from plainbayes.modelling.assemble import Learnt, put_together
from plainbayes.modelling.formulas import parse
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.request import Request
from plainbayes.modelling.structure import Structure
from plainbayes.output.storage.container import Json
from plainbayes.output.storage.designs import pack_design, unpack_design
from plainbayes.output.storage.observations import (
    pack_censoring,
    pack_observations,
    unpack_censoring,
    unpack_observations,
)
from plainbayes.output.storage.priors import is_same_prior, pack_parameter, unpack_parameter

_CONSTANTS = ("pi", "np.pi", "True", "False")  # in a formula, unless a column has that name


def pack_structure(structure: Structure, blobs: list[Array], keep: Sequence[str]) -> Json:
    return {
        "request": _pack_request(structure.request),
        "regressions": {name: _pack_regression(one) for name, one in structure.regressions.items()},
        "priors": {key: pack_parameter(one, blobs) for key, one in structure.stated.items()},
        "observations": pack_observations(structure.observations, blobs, keep),
    }


def unpack_structure(packed: Json, blobs: Sequence[Array]) -> Structure:
    request, regressions = _unpack_request(packed["request"]), packed.get("regressions", {})
    designs = {name: unpack_design(saved["design"]) for name, saved in regressions.items()}
    outcome = packed["observations"]["columns"]["outcome"]
    texts = [request.formula, *(saved["formula"] for saved in regressions.values())]
    named = [column for text in texts for column in _columns_named(text, outcome)]
    for design in designs.values():
        named += [column for offset in design.exposure for column in offset.expression.variables]
    observations = unpack_observations(packed["observations"], blobs, named)
    columns = [*observations.columns.used, *named]
    learnt = {
        name: Learnt(parse(saved["formula"], columns), designs[name], saved.get("terms", {}))
        for name, saved in regressions.items()
    }
    stated = {key: unpack_parameter(one, blobs) for key, one in packed["priors"].items()}
    return put_together(request, observations, learnt, stated)


def is_same_model(packed: Json, blobs: Sequence[Array], structure: Structure) -> bool:
    """Whether all that decides the posterior is as it was saved, but for the data."""
    regressions, priors = packed.get("regressions", {}), packed["priors"]
    return (
        _deciding(_unpack_request(packed["request"])) == _deciding(structure.request)
        and regressions.keys() == structure.regressions.keys()
        and all(_is_same(regressions[name], one) for name, one in structure.regressions.items())
        and priors.keys() == structure.stated.keys()
        and all(
            is_same_prior(unpack_parameter(priors[key], blobs), one)
            for key, one in structure.stated.items()
        )
    )


# The request


def _pack_request(request: Request) -> Json:
    return {
        "family": request.family,
        "formula": request.formula,
        "formulas": dict(request.formulas or {}),
        "size": request.size,
        "by": list(request.by),
        "pool": request.pool,
        "link": request.link,
        "reference": {name: label(level) for name, level in (request.reference or {}).items()},
        "priors": dict(request.priors) if isinstance(request.priors, Mapping) else request.priors,
        "drop_missing": request.drop_missing,
        "zeros": request.zeros,
        "levels": list(request.levels),
        "knots": list(request.knots),
        "weights": request.weights,
        "cluster": request.cluster,
        "survey_weights": request.survey_weights,
        "censoring": pack_censoring(request.censoring),
    }


def _unpack_request(packed: Json) -> Request:
    return Request(
        family=packed["family"],
        formula=packed["formula"],
        formulas=packed.get("formulas") or None,
        size=packed.get("size"),
        by=tuple(packed.get("by", ())),
        pool=packed.get("pool", False),
        link=packed.get("link"),
        reference=packed.get("reference") or None,
        priors=packed.get("priors"),
        drop_missing=packed.get("drop_missing", False),
        zeros=packed.get("zeros"),
        levels=tuple(packed.get("levels", ())),
        knots=tuple(packed.get("knots", ())),
        weights=packed.get("weights"),
        cluster=packed.get("cluster", False),
        survey_weights=packed.get("survey_weights"),
        censoring=unpack_censoring(packed.get("censoring")),
    )


def _deciding(request: Request) -> Json:
    """Without the options that are compared by their effect on the design, priors and data."""
    return _pack_request(
        replace(request, link=None, reference=None, priors=None, drop_missing=False)
    )


# Regressions


def _pack_regression(regression: Regression) -> Json:
    return {
        "formula": regression.text,
        "link": regression.link.name,
        "design": pack_design(regression.design),
        "terms": regression.saved_form(),
    }


def _is_same(packed: Json, regression: Regression) -> bool:
    terms = json.loads(json.dumps(regression.saved_form()))  # as a file gives them back
    return (
        packed["link"] == regression.link.name
        and unpack_design(packed["design"]) == regression.design
        and packed.get("terms", {}) == terms
    )


def _columns_named(formula: str, outcome: str) -> list[str]:
    """Those right of ~, which parsing needs even if the model does not, as in `a + b - b`."""

    def names(tokens: Tokens) -> Iterator[str]:
        for token, following in zip_longest(tokens, tokens[1:]):
            yield from names(token.inside)
            is_option = following is not None and following.source == "="
            if token.kind in ("name", "quoted") and not (is_option or token.source in _CONSTANTS):
                yield token.value

    return list(names(tokenize(formula.strip().removeprefix(outcome.strip()), "")))
