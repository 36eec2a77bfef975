"""Choose how to allow for the design."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plainbayes.data.units import Units, scaled
from plainbayes.inference.design_based.effective_size import by_effective_size, has_effective_size
from plainbayes.inference.design_based.few_units import design_note
from plainbayes.inference.design_based.sandwich import Sandwich, stretched
from plainbayes.inference.posterior import Posterior
from plainbayes.maths.arrays import Array
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.sampling_design import groupings, refuse_under_design
from plainbayes.modelling.structure import Structure


def design_posterior(
    structure: Structure, method: str, solve: Callable[[Structure], Posterior]
) -> Posterior:
    """`solve` gives the posterior of a structure whose rows are taken as independent."""
    if method in ("grid", "pymc"):
        refuse_under_design(structure, f'method="{method}"', 'Use method="auto".')
    if not structure.free:
        return solve(structure)
    if method != "nuts" and has_effective_size(structure):
        return by_effective_size(structure)
    working, units = _rescaled(structure)
    with one_blas_thread():
        sandwich = Sandwich.of(working, units)
    return stretched(structure, solve(working), sandwich)


def with_design_note(structure: Structure, posterior: Posterior) -> Posterior:
    """For chains that were adjusted before they were saved."""
    with one_blas_thread():
        effects = Sandwich.of(*_rescaled(structure)).effects
    return replace(posterior, notes=(*posterior.notes, design_note(structure, effects)))


def _rescaled(structure: Structure) -> tuple[Structure, Units]:
    """With survey weights such that no group counts for much less than its rows.

    An oversampled group would otherwise have the skewed posterior of a handful of rows, which no
    stretching mends. Groups of `by` are fitted apart, so each can have a scale of its own.
    """
    units, strata = structure.observations.units, structure.strata
    assert units is not None
    if not structure.request.survey_weights:
        return structure, units
    count = units.times * units.cells.count

    def shortfall(groups: Array) -> Array:
        return np.bincount(groups, count / units.weight) / np.bincount(groups, count)

    if structure.is_plain:
        factor = shortfall(groups := strata.locate(units.cells.keys))
        cells, units = scaled(structure.cells, factor[strata.index]), units.scaled(factor[groups])
    else:
        most = max((shortfall(x).max() for _, x, _ in groupings(structure, units)), default=1.0)
        if most < 2:
            return structure, units
        cells, units = scaled(structure.cells, most), units.scaled(most)
    return replace(structure, response=replace(structure.response, cells=cells)), units
