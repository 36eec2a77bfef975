"""Choose the route."""

from plainbayes.errors import InputError, NoExactAnswerError
from plainbayes.inference.exact import exact_posterior
from plainbayes.inference.grid import grid_posterior
from plainbayes.inference.posterior import Posterior, Settings
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.structure import Structure

METHODS = ("auto", "nuts", "pymc", "exact", "grid")


def solve(structure: Structure, settings: Settings) -> Posterior:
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
