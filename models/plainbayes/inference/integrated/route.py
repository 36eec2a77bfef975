"""NUTS on the parameters alone, where groups are many. It gives way if any of its checks fails."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING
from zlib import crc32

import pandas as pd

from plainbayes.errors import FitError
from plainbayes.inference.integrated.effects import Effects
from plainbayes.inference.integrated.likelihood import Integrated, integrable_term
from plainbayes.inference.posterior import Chains, Posterior, from_chains
from plainbayes.modelling.structure import Structure

if TYPE_CHECKING:
    from plainbayes.inference.nuts.whitening import Whitened

FEWEST_GROUPS = 2000
# What a draw with the effects takes, in the work of one cell at one node for a draw without them.
JOINT_PER_CELL = 2
JOINT_PER_GROUP = 20
MOST_JOINT = 100_000_000  # draws × groups, past which memory matters more than time
MOST_UNEXPANDED = 100  # distinct cells, whose quantiles can be worked out at every draw

type Sample = Callable[[Structure, Callable[[], "Whitened"]], Chains]
"""From a structure, and a way to whiten it, to audited chains."""


def summed_posterior(structure: Structure, draws: int, sample: Sample) -> Posterior | None:
    """None if the effects are to be sampled together with the parameters."""
    term = integrable_term(structure)
    if term is None or term.coded.size < FEWEST_GROUPS or not structure.free:
        return None
    integrated = Integrated.of(structure)

    def whiten() -> "Whitened":
        from plainbayes.inference.integrated.coordinates import whiten_summed
        from plainbayes.inference.nuts.expansion import expand

        state, groups = whiten_summed(integrated), term.coded.size
        joint = JOINT_PER_CELL * len(structure.reduced[0]) + JOINT_PER_GROUP * groups
        is_slower = len(state.inputs["summed.index"]) > joint and draws * groups <= MOST_JOINT
        if is_slower and expand(state.program(), draws) is None:
            raise FitError("Summing the effects out would take longer than sampling them.")
        return state

    try:
        chains = sample(_without_effects(structure), whiten)
    except FitError:
        return None
    if not chains.audit.passed:
        return None
    effects = Effects.of(integrated, chains.values)
    can_draw = integrated.is_normal or len(integrated.cells) <= MOST_UNEXPANDED or effects.expansion
    return _with_effects(chains, effects) if can_draw else None


def restored_summed(structure: Structure, chains: Chains) -> Posterior:
    """From chains that have the parameters alone."""
    return _with_effects(chains, Effects.of(Integrated.of(structure), chains.values))


def _without_effects(structure: Structure) -> Structure:
    (term,) = structure.latent_terms
    variables = tuple(one for one in structure.variables if one.name not in term.names)
    return replace(structure, variables=variables)


def _with_effects(chains: Chains, effects: Effects) -> Posterior:
    """The sd's own draws seed the effects, so that a saved fit draws the same ones again."""
    structure, name = effects.integrated.structure, effects.variable.name
    seed = 0
    for needed in effects.integrated.needs:
        seed = crc32(chains.values[needed].tobytes(), seed)
    chains = replace(
        chains,
        values=effects.given(chains.values, seed),
        diagnostics=chains.diagnostics | {name: _diagnostics(chains, effects)},
        deferred=(name,),
    )
    posterior = from_chains(_without_effects(structure), chains)
    marginals = {**posterior.marginals, name: effects.marginal()}
    return replace(posterior, variables=structure.variables, marginals=marginals)


def _diagnostics(chains: Chains, effects: Effects) -> pd.DataFrame:
    """Given the parameters, effects are drawn independently, so they mix at least as well."""
    every, draws = pd.concat(chains.diagnostics.values()), chains.statistics["lp"].size
    bulk, tail = (min(draws, every[column].min()) for column in ("ess_bulk", "ess_tail"))
    has_sd = effects.variable.moments > 2
    mcse = effects.rough_sds() / bulk**0.5 * (1 if has_sd else float("nan"))
    return pd.DataFrame(
        {"r_hat": every["r_hat"].max(), "ess_bulk": bulk, "ess_tail": tail, "mcse": mcse}
    )
