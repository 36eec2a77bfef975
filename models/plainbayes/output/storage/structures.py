"""The model of a saved fit: the request, the design and the priors, as they were in force."""

from collections.abc import Mapping, Sequence

from plainbayes.data.design.saving import from_json, to_json
from plainbayes.data.labels import label
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.priors.prior import parse_prior
from plainbayes.modelling.structures.assemble import put_together
from plainbayes.modelling.structures.base import Request, Structure
from plainbayes.modelling.structures.regression import Regression
from plainbayes.output.storage.container import Json
from plainbayes.output.storage.observations import pack_observations, unpack_observations


def specification(structure: Structure) -> Json:
    """All that decides the posterior, but for the data."""
    request = structure.request
    priors = {
        key: {
            "name": one.name,
            "range": [repr(float(end)) for end in (one.range.lower, one.range.upper)],
            "prior": str(one.prior),
        }
        for key, one in structure.stated.items()
    }
    return {
        "family": request.family,
        "formula": request.formula,
        "size": request.size,
        "by": list(request.by),
        "pool": request.pool,
        "link": structure.link.name,
        "design": to_json(structure.design) if isinstance(structure, Regression) else None,
        "priors": priors,
    }


def pack_structure(structure: Structure, blobs: list[Array], keep: Sequence[str]) -> Json:
    request = structure.request
    asked = {
        "link": request.link,
        "reference": {name: label(level) for name, level in (request.reference or {}).items()},
        "priors": dict(request.priors) if isinstance(request.priors, Mapping) else request.priors,
        "drop_missing": request.drop_missing,
    }
    return {
        "specification": specification(structure),
        "asked": asked,
        "defaults": [key for key, one in structure.stated.items() if one.default],
        "observations": pack_observations(structure.observations, blobs, keep),
    }


def unpack_structure(packed: Json, blobs: Sequence[Array]) -> Structure:
    model, asked = packed["specification"], packed["asked"]
    request = Request(
        model["family"],
        model["formula"],
        model["size"],
        tuple(model["by"]),
        model["pool"],
        asked["link"],
        asked["reference"] or None,
        asked["priors"],
        asked["drop_missing"],
    )
    stated = {
        key: Parameter(
            one["name"],
            Bounds(*map(float, one["range"])),
            parse_prior(one["prior"]),
            key in packed["defaults"],
        )
        for key, one in model["priors"].items()
    }
    design = from_json(model["design"]) if model["design"] else None
    observations = unpack_observations(packed["observations"], blobs)
    return put_together(request, observations, design, stated)
