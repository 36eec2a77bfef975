"""Choose the route."""

from contextlib import suppress

import numpy as np

from plainbayes.errors import InputError, NoExactAnswerError
from plainbayes.inference.exact import exact_parameters, exact_posterior
from plainbayes.inference.grid import grid_posterior
from plainbayes.inference.posterior import Chains, Posterior, Settings, from_chains
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.structure import Structure

METHODS = ("auto", "nuts", "pymc", "exact", "grid")
# The work that is spent on an exact answer to audit group terms with, in the family's densities.
AUDIT_PER_CELL = 500
AUDIT_DENSITIES = 4e6, 1e7  # the least and the most
AUDIT_ERROR = 0.6  # Monte Carlo errors: the most that its log density may be out


def solve(structure: Structure, settings: Settings) -> Posterior:
    if structure.observations.units is None:
        return _of_independent_rows(structure, settings)
    from plainbayes.inference.design_based.route import design_posterior

    return design_posterior(structure, settings.method, lambda x: _of_independent_rows(x, settings))


def restored(structure: Structure, chains: Chains, method: str) -> Posterior:
    """From the chains of a posterior that `solve` gave before."""
    if any(variable.name not in chains.values for variable in structure.variables):
        from plainbayes.inference.integrated.route import restored_summed

        return restored_summed(structure, chains)
    posterior = from_chains(structure, chains, method)
    if structure.observations.units is None:
        return posterior
    from plainbayes.inference.design_based.route import with_design_note

    return with_design_note(structure, posterior)


def _of_independent_rows(structure: Structure, settings: Settings) -> Posterior:
    if settings.method == "grid":
        return grid_posterior(structure, settings)
    must_sample = settings.method in ("nuts", "pymc")
    if must_sample and not structure.free:
        raise InputError(
            'Every parameter is fixed, so there is nothing to sample. Use method="auto".'
        )
    if settings.method == "exact":
        return exact_posterior(structure)
    reference: dict[str, Distribution] = {}
    with suppress(NoExactAnswerError):
        if structure.latent_terms:  # "auto" samples them, as it must most models with group terms
            reference = _affordable_reference(structure, settings.chains * settings.draws)
        elif must_sample:
            reference = _reference(structure, exact_posterior(structure))
        else:
            return exact_posterior(structure)
    from plainbayes.inference.nuts.route import sample_posterior

    return sample_posterior(structure, settings, reference)


def _affordable_reference(structure: Structure, draws: int) -> dict[str, Distribution]:
    """A comparison of models refits each many times without some rows, and does without one."""
    if round(structure.cells.count.sum()) < structure.observations.count:
        return {}
    budget = np.clip(AUDIT_PER_CELL * len(structure.cells), *AUDIT_DENSITIES)
    return exact_parameters(structure, budget, AUDIT_ERROR / draws**0.5)


def _reference(structure: Structure, exact: Posterior) -> dict[str, Distribution]:
    """What both routes draw is no reference."""
    if structure.pooled or structure.reports_mean or structure.family.derived:
        names = (structure.stand_ins.get(one.name, one.name) for one in structure.free)
        return {name: exact.marginals[name] for name in names}
    return dict(exact.marginals)
