"""The priors of a saved fit, as they were in force, so that no later default changes its answer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.priors.prior import parse_prior
from plainbayes.output.storage.container import Json, pack_number
from plainbayes.output.storage.tables import pack_table, unpack_table


def pack_parameter(parameter: Parameter, blobs: list[Array]) -> Json:
    """Where the groups' priors differ, `prior` is the first group's, and `groups` has them all."""
    packed: Json = {
        "name": parameter.name,
        "range": [pack_number(parameter.range.lower), pack_number(parameter.range.upper)],
        "prior": str(parameter.prior.take(0)),
        "default": parameter.default,
    }
    if parameter.prior.varies:
        groups = pd.DataFrame({"label": pd.array(parameter.labels, "str")})
        groups["named"] = groups["label"].isin(parameter.named)
        for k, argument in enumerate(parameter.prior.arguments):
            groups[f"argument {k}"] = argument
        packed["groups"] = pack_table(groups, blobs)
    return packed


def unpack_parameter(packed: Json, blobs: Sequence[Array]) -> Parameter:
    lower, upper = map(float, packed["range"])
    prior = parse_prior(packed["prior"])
    parameter = Parameter(packed["name"], Bounds(lower, upper), prior, packed.get("default", False))
    if "groups" not in packed:
        return parameter
    groups = unpack_table(packed["groups"], blobs)
    arguments = (groups[f"argument {k}"].to_numpy(float) for k in range(len(prior.arguments)))
    return replace(
        parameter,
        prior=replace(prior, arguments=tuple(arguments)),
        labels=tuple(groups["label"].tolist()),
        named=frozenset(groups["label"][groups["named"]].tolist()),
    )


def is_same_prior(one: Parameter, other: Parameter) -> bool:
    """Whether they have one density, be it given or the default."""
    return (
        (one.name, one.range) == (other.name, other.range)
        and one.prior.take(0) == other.prior.take(0)
        and np.array_equal(one.prior.arguments, other.prior.arguments)
    )
