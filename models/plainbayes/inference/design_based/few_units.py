"""The allowance for a variance that is itself estimated from a few units, and the note on it."""

import numpy as np
from scipy import special

from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.sampling_design import options_of, unit_name
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.digits import format_number

LEVEL = 0.975
FEWEST_EFFECTIVE = 1.25  # as when one unit has nine tenths of the rows


def widening(effective: Array) -> Array:
    """Student's t quantile over the Normal's, for so many units of equal size.

    >>> widening(np.array([5, 10, 1000])).round(3).tolist()
    [1.417, 1.154, 1.001]
    """
    return special.stdtrit(np.maximum(effective - 1, 1), LEVEL) / special.ndtri(LEVEL)


def refuse_dominated(structure: Structure, effective: Array, subject: str) -> None:
    """`effective` is 1 / Σ share², of the units' shares in an estimate."""
    if np.min(effective) < FEWEST_EFFECTIVE:
        request = structure.request
        raise DataError(
            f"One of the {unit_name(request)} all but decides {subject}, so with "
            f"{options_of(request)} nothing shows how uncertain that is. Look for one with most of "
            f"the rows or of the weight, or with an extreme predictor, and analyse it apart."
        )


def design_note(structure: Structure, effects: Array) -> str:
    units = structure.observations.units
    assert units is not None
    low, high = (format_number(float(x), 2) for x in (np.min(effects), np.max(effects)))
    whose = (
        " Estimates are for the weighted population." if structure.request.survey_weights else ""
    )
    return (
        f"The uncertainty comes from how the {units.count:,} {unit_name(structure.request)} vary. "
        f"The design effect is {low if low == high else f'{low} to {high}'}: the variance, over "
        f"what the model gives for independent rows.{whose}"
    )
