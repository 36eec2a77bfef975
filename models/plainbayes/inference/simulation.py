"""The prior, or fixed values, in the posterior's place, so that both can be simulated alike."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.errors import InputError, PriorError, choices
from plainbayes.inference.posterior import LATTICE, Nodes, Posterior, within_limit
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.modelling.families.base import Values
from plainbayes.modelling.structures.base import Structure
from plainbayes.modelling.structures.moments import prior_blocks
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

    def sample(n: int, rng: np.random.Generator) -> Values:
        within_limit(n, sum(len(block) for block in structure.blocks))
        shape = (n, structure.members)
        free = {
            name: one.sample(n if one.shape else n * structure.members, rng).reshape(shape)
            for name, one in priors.items()
        }
        for parameter in structure.parameters:
            if parameter.prior.per_sigma:
                centre = parameter.prior.arguments[0]
                free[parameter.name] = (
                    centre + (free[parameter.name] - centre) * structure.derive(free)["sigma"]
                )
        return structure.draw_groups(structure.derive(free), rng, observed=False)

    blocks = prior_blocks(structure)
    scaled = {one.name for one in structure.parameters if one.prior.per_sigma}
    values = sample(draws, structure.stream(seed, 0))
    marginals = {
        block.name: priors[block.name]
        if block.name in priors.keys() - scaled and not block.labels
        else Draws(values[block.name], block.bounds, block.moments, whole=False)
        for block in blocks
    }

    def nodes() -> Nodes:
        (parameter,) = structure.free
        even = priors[parameter.name].quantile((np.arange(LATTICE)[:, None] + 0.5) / LATTICE)
        return Nodes(structure.complete({parameter.name: even}), np.full(LATTICE, 1 / LATTICE))

    single = len(structure.free) == 1 and not scaled and all(not block.labels for block in blocks)
    return Posterior(
        "prior", "the prior", blocks, marginals, sample, nodes=nodes if single else None
    )


def fixed_as_posterior(structure: Structure, given: Mapping[str, ArrayLike]) -> Posterior:
    """`given` has every parameter of the summary; pooled groups and effects are drawn afresh."""
    grouped = structure.layout != "plain"
    second_forms = {
        one.name for one in structure.stated.values() if one.name in ("variance", "population_rate")
    }
    wanted = {
        block.name: block
        for block in structure.blocks
        if not (grouped and block.labels) and block.name not in second_forms
    }
    known: dict[str, Array] = {
        one.name: np.array(one.prior.arguments) for one in structure.parameters if one.prior.fixed
    }
    if "variance" in known:
        known["sigma"] = known["variance"] ** 0.5
    for name, value in given.items():
        if name not in wanted:
            raise InputError(f"This model has no parameter {name!r}. {choices(name, wanted)}")
        known[name] = np.atleast_1d(as_numbers(name, value))
        allowed = structure.stated[name].range if name in structure.stated else wanted[name].bounds
        inside = (
            np.isfinite(known[name])
            & (known[name] >= allowed.lower)
            & (known[name] <= allowed.upper)
        )
        if name in structure.family.others or (
            structure.layout == "pooled" and name in structure.stated and allowed.lower == 0
        ):
            inside &= known[name] > 0
        if not inside.all() or len(known[name]) not in (1, len(wanted[name])):
            raise InputError(f"{name} must be one number, or one for each group, inside {allowed}.")
    if missing := [name for name in wanted if name not in known]:
        raise InputError(
            f"To simulate, give a value for every parameter. Missing: {', '.join(missing)}."
        )

    def repeated(n: int) -> Values:
        return {
            name: np.broadcast_to(value, (n, structure.members)) for name, value in known.items()
        }

    def sample(n: int, rng: np.random.Generator) -> Values:
        return structure.draw_groups(repeated(n), rng, observed=False)

    blocks = [replace(block, moments=np.inf) for block in structure.blocks]
    exact = not any(grouped and block.labels for block in blocks)
    nodes = (lambda: Nodes(repeated(1), np.ones(1))) if exact else None
    return Posterior("fixed", "fixed values", blocks, {}, sample, nodes=nodes)
