"""Choose the route."""

from plainbayes.errors import InputError, NoExactAnswerError
from plainbayes.inference.exact import exact_posterior
from plainbayes.inference.grid import grid_posterior
from plainbayes.inference.posterior import Chains, Posterior, Settings, from_chains
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.structure import Structure

METHODS = ("auto", "nuts", "pymc", "exact", "grid")


def solve(structure: Structure, settings: Settings) -> Posterior:
    if structure.observations.units is None:
        return _of_independent_rows(structure, settings)
    from plainbayes.inference.design_based.route import design_posterior

    return design_posterior(structure, settings.method, lambda x: _of_independent_rows(x, settings))


def restored(structure: Structure, chains: Chains, method: str) -> Posterior:
    """From the chains of a posterior that `solve` gave before."""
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
    reference: dict[str, Distribution] = {}
    try:
        exact = exact_posterior(structure)
    except NoExactAnswerError:
        if settings.method == "exact":
            raise
    else:
        if not must_sample:
            return exact
        reference = dict(exact.marginals)
        # What both routes draw is no reference.
        if structure.pooled or structure.reports_mean or structure.family.derived:
            names = (structure.stand_ins.get(one.name, one.name) for one in structure.free)
            reference = {name: reference[name] for name in names}
    from plainbayes.inference.nuts.route import sample_posterior

    return sample_posterior(structure, settings, reference)
