"""The prior, or fixed values, in the posterior's place, so that both can be simulated alike."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.errors import InputError, PriorError, choices
from plainbayes.inference.posterior import LATTICE, Nodes, Posterior, as_draws, within_limit
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling import propriety
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.variables import Role, Variable
from plainbayes.quantity.arguments import as_numbers


def prior_as_posterior(structure: Structure, draws: int, seed: int) -> Posterior:
    priors: dict[str, Distribution] = {}
    for parameter in structure.parameters:
        if (distribution := parameter.distribution) is None:
            raise PriorError(
                f"The prior {parameter.prior} on {parameter.name} is improper: its total is "
                f"infinite, so nothing can be drawn from it. The posterior is still proper. To "
                f"simulate, give {parameter.name} a proper prior."
            )
        priors[parameter.name] = distribution
    scaled = [one for one in structure.parameters if one.prior.per_sigma]

    def sample(n: int, rng: np.random.Generator) -> Values:
        within_limit(n, sum(map(len, structure.variables)))
        free = {
            name: one.sample(n if one.shape else n * structure.copies, rng).reshape(n, -1)
            for name, one in priors.items()
        }
        for parameter in scaled:
            centre, sigma = parameter.prior.arguments[0], structure.derive(free)["sigma"]
            free[parameter.name] = centre + (free[parameter.name] - centre) * sigma
        return structure.finish(structure.derive(free), rng, observed=False)

    variables, values = _prior_variables(structure), sample(draws, structure.stream(seed, 0))
    alone = priors.keys() - {one.name for one in scaled}
    marginals = {
        one.name: priors[one.name]
        if one.name in alone and not one.labels
        else as_draws(one, values)
        for one in variables
    }

    def nodes() -> Nodes:
        (parameter,) = structure.free
        even = priors[parameter.name].quantile((np.arange(LATTICE)[:, None] + 0.5) / LATTICE)
        return Nodes(structure.complete({parameter.name: even}), np.full(LATTICE, 1 / LATTICE))

    single = len(structure.free) == 1 and not scaled and not any(one.labels for one in variables)
    return Posterior(
        "prior", "the prior", variables, marginals, sample, nodes=nodes if single else None
    )


def _prior_variables(structure: Structure) -> list[Variable]:
    """With the moments of the prior, which is the posterior of a likelihood that is level."""
    slots = (key for key, one in structure.stated.items() if one.prior.kind != "lkj")
    found = propriety.variables(structure, dict.fromkeys([*slots, *structure.constants], (0, 0)))
    orders = {variable.name: variable.moments for variable in found}
    for parameter in structure.parameters:
        if parameter.prior.per_sigma:
            orders[parameter.name] = orders.get("sigma", inf)
    if pooled := structure.pooled:
        mean, spread = (orders[name] for name in pooled.population.names[:2])
        unbounded = not any(pooled.argument.range.finite)
        orders[pooled.argument.name] = np.minimum(mean, spread if unbounded else inf)
    return [replace(variable, moments=orders[variable.name]) for variable in found]


def fixed_as_posterior(structure: Structure, given: Mapping[str, ArrayLike]) -> Posterior:
    """`given` has every parameter of the summary; pooled groups and effects are drawn afresh."""
    constants = structure.constants.values()
    second_forms = {part.form.name for part in constants if part.form}
    wanted = {
        one.name: one
        for one in structure.variables
        if one.shown and one.role not in (Role.EFFECT, Role.MEAN) and one.name not in second_forms
    }
    known: dict[str, Array] = {
        one.name: np.array(one.prior.arguments) for one in structure.parameters if one.prior.fixed
    }
    for part in constants:
        if part.form and part.form.power > 0 and part.form.name in known:
            known |= part.derive(known)
    for name, value in given.items():
        if name not in wanted:
            raise InputError(f"This model has no parameter {name!r}. {choices(name, wanted)}")
        known[name] = _checked_value(structure, wanted[name], value)
    if missing := [name for name in wanted if name not in known]:
        raise InputError(
            f"To simulate, give a value for every parameter. Missing: {', '.join(missing)}."
        )
    known |= structure.family.from_derived(known)

    def repeated(n: int) -> Values:
        return {name: np.broadcast_to(x, (n, structure.copies)) for name, x in known.items()}

    def sample(n: int, rng: np.random.Generator) -> Values:
        return structure.finish(repeated(n), rng, observed=False)

    variables = [replace(variable, moments=inf) for variable in structure.variables]
    exact = not any(variable.role == Role.EFFECT for variable in variables)
    nodes = (lambda: Nodes(repeated(1), np.ones(1))) if exact else None
    return Posterior("fixed", "fixed values", variables, {}, sample, nodes=nodes)


def _checked_value(structure: Structure, variable: Variable, value: ArrayLike) -> Array:
    """A probability or a rate can be 0, but no other argument can."""
    name, values = variable.name, np.atleast_1d(as_numbers(variable.name, value))
    allowed = structure.stated[name].range if name in structure.stated else variable.bounds
    inside = np.isfinite(values) & (values >= allowed.lower) & (values <= allowed.upper)
    may_be_zero = name == structure.family.first.name and structure.family.support.whole
    if name in structure.constants and allowed.lower == 0 and not may_be_zero:
        inside &= values > 0
    if not inside.all() or len(values) not in (1, len(variable)):
        raise InputError(f"{name} must be one number, or one for each group, inside {allowed}.")
    return values
