"""Choose how to allow for the design."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plainbayes.data.units import Units, scaled
from plainbayes.inference.design_based.effective_size import by_effective_size, has_effective_size
from plainbayes.inference.design_based.few_units import design_note
from plainbayes.inference.design_based.sandwich import Sandwich, stretched
from plainbayes.inference.posterior import Posterior
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.sampling_design import refuse_under_design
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
    working, units = _weighted_within_groups(structure)
    with one_blas_thread():
        sandwich = Sandwich.of(working, units)
    return stretched(structure, solve(working), sandwich)


def with_design_note(structure: Structure, posterior: Posterior) -> Posterior:
    """For chains that were adjusted before they were saved."""
    with one_blas_thread():
        effects = Sandwich.of(*_weighted_within_groups(structure)).effects
    return replace(posterior, notes=(*posterior.notes, design_note(structure, effects)))


def _weighted_within_groups(structure: Structure) -> tuple[Structure, Units]:
    """Groups are fitted apart, so one that was oversampled need not count for less than its rows."""
    units, strata = structure.observations.units, structure.strata
    assert units is not None
    if structure.copies == 1 or not structure.request.survey_weights:
        return structure, units
    groups, count = strata.locate(units.cells.keys), units.times * units.cells.count
    factor = np.bincount(groups, count / units.weight) / np.bincount(groups, count)
    response = replace(structure.response, cells=scaled(structure.cells, factor[strata.index]))
    return replace(structure, response=response), units.scaled(factor[groups])
