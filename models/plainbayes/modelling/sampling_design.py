"""What a model with cluster= or survey_weights= needs, and what it cannot be asked."""

from collections.abc import Iterator, Sequence

import numpy as np

from plainbayes.data.labels import factorize
from plainbayes.data.units import Units
from plainbayes.errors import DataError, InputError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.request import Request
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.modelling.structure import Structure

FEWEST_UNITS = 10
FEWEST_IN_A_GROUP = 5


def options_of(request: Request) -> str:
    """Those that were given, for a message; or ""."""
    given = {"cluster=": request.cluster, "survey_weights=": request.survey_weights}
    return " and ".join(name for name, value in given.items() if value)


def unit_name(request: Request) -> str:
    return f"units of {request.cluster}" if isinstance(request.cluster, str) else "rows"


def refuse_under_design(structure: Structure, subject: str, way_out: str = "") -> None:
    """For what takes the likelihood at its word."""
    if options := options_of(structure.request):
        cluster = structure.request.cluster
        instead = f", with + (1 | {cluster}) in the formula" if isinstance(cluster, str) else ""
        raise InputError(
            f"{subject} takes the rows as independent and equally weighted, and with {options} "
            f"they are not. {way_out or f'Fit the model without {options}{instead}.'}"
        )


def check_units(structure: Structure) -> None:
    """Refuse a model whose uncertainty cannot be had from how its units vary."""
    request, units = structure.request, structure.observations.units
    if units is None:
        return
    options, noun = options_of(request), unit_name(request)
    if structure.pooled or structure.latent_terms:
        raise InputError(
            f"{options} cannot be used with pool=True, group terms, smooths or series, whose "
            f"priors are learnt from independent rows. Keep the groups apart, and write a curve "
            f"as bs(x, df=4); or leave out {options}."
        )
    needed = max(FEWEST_UNITS, len(structure.free) + FEWEST_IN_A_GROUP)
    if units.count < needed:
        raise DataError(
            f"With {options}, the uncertainty comes from how the {noun} vary. This model needs "
            f"{needed} of them, and there are {units.count}. {_way_out(request)}"
        )
    for name, index, labels in groupings(structure, units):
        counts = units.in_each(index, len(labels))
        if counts[fewest := int(np.argmin(counts))] < FEWEST_IN_A_GROUP:
            raise DataError(
                f"With {options}, each group needs {FEWEST_IN_A_GROUP} {noun}, and "
                f"{name} = {labels[fewest]} has {counts[fewest]:.0f}. Merge "
                f"small groups, or leave out that column. {_way_out(request)}"
            )


def groupings(structure: Structure, units: Units) -> Iterator[tuple[str, Array, Sequence[str]]]:
    """Each one's name, the group of each of the units' cells, and the groups' labels."""
    for columns in _grouping_columns(structure, units):
        yield SEPARATOR.join(columns), *factorize(units.cells.keys, columns, SEPARATOR)


def _grouping_columns(structure: Structure, units: Units) -> list[Sequence[str]]:
    """The columns of `by`, or else each predictor that is a category or has two values."""
    if not structure.regressions:
        return [structure.request.by] if structure.request.by else []
    predictors = [one for design in structure.designs for one in design.predictors]
    named = {x.expression.text for x in predictors if x.levels}
    keys = units.cells.keys
    return [[name] for name in keys if name in named or keys[name].nunique() == 2]


def _way_out(request: Request) -> str:
    if not isinstance(request.cluster, str):
        return f"With so few rows, fit the model without {options_of(request)}."
    return f"With few units, write + (1 | {request.cluster}) in a formula, in place of cluster=."
