"""Sample, audit, and try harder until the draws are sound or the efforts are spent."""

import sys
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.distributions.base import Distribution
from plainbayes.engines.nuts.audit import Audit, compare
from plainbayes.engines.nuts.diagnostics import diagnose
from plainbayes.engines.nuts.inputs import Layout
from plainbayes.engines.nuts.sampler import Effort, run_chains
from plainbayes.engines.nuts.whitening import whiten
from plainbayes.engines.posterior import Chains, Posterior, Settings, from_chains, within_limit
from plainbayes.errors import FitError
from plainbayes.families.base import Values
from plainbayes.numerics.threads import one_blas_thread
from plainbayes.structures.base import Structure

EFFORTS = (Effort(200, 0.85), Effort(500, 0.95, thin=2), Effort(1000, 0.995, thin=4))
MOST_THINNED = 20_000_000  # numbers; thinning multiplies the sampler's memory


def sample_posterior(
    structure: Structure, settings: Settings, exact: Mapping[str, Distribution]
) -> Posterior:
    """The best attempt. Its audit says whether it can be trusted."""
    total = settings.chains * settings.draws
    size = within_limit(total, sum(len(block) for block in structure.blocks))
    progress = _is_watched() if settings.progress is None else settings.progress
    attempts: list[Chains] = []
    with one_blas_thread():
        state = whiten(Layout(structure))
        for number, effort in enumerate(EFFORTS):
            rng = np.random.default_rng([settings.seed, number])
            effort = effort if size <= MOST_THINNED else replace(effort, thin=1)
            try:
                values, statistics = run_chains(
                    state,
                    settings.chains,
                    settings.draws,
                    int(rng.integers(2**63)),
                    effort,
                    progress,
                )
            except FitError:
                if number == len(EFFORTS) - 1 and not attempts:
                    raise
                continue
            values = structure.draw_groups(values, rng, observed=True)
            attempts.append(_judge(structure, settings, values, statistics, exact, state.split))
            if attempts[-1].audit.passed and not attempts[-1].audit.warnings:
                break
    # Between attempts in equal trouble, the later one has had the more care.
    best = min(
        reversed(attempts), key=lambda one: (len(one.audit.failures), len(one.audit.warnings))
    )
    return from_chains(structure, replace(best, audit=replace(best.audit, attempts=number + 1)))


def _is_watched() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())


def _judge(
    structure: Structure,
    settings: Settings,
    values: Values,
    statistics: Values,
    exact: Mapping[str, Distribution],
    split: bool,
) -> Chains:
    blocks, total = structure.blocks, settings.chains * settings.draws
    diagnostics = {block.name: diagnose(values[block.name], settings.chains) for block in blocks}
    for block in blocks:
        diagnostics[block.name].loc[np.broadcast_to(block.moments, len(block)) <= 2, "mcse"] = (
            np.nan
        )
    every = pd.concat(diagnostics.values(), ignore_index=True)
    names = [name for block in blocks for name in block.names]
    r_hat, ess = (
        every["r_hat"].fillna(1.0),
        every[["ess_bulk", "ess_tail"]].min(axis=1).fillna(total),
    )
    divergences = int(statistics["diverging"].sum())
    table, threshold = compare(values, settings.chains, blocks, exact)

    failures: list[str] = []
    warnings: list[str] = []
    if len(table) and table["z"].max() > threshold:
        failures.append(
            f"The draws of {table['variable'][table['z'].idxmax()]} contradict the exact posterior."
        )
    if split and not len(table):
        failures.append(
            "The posterior has separate peaks, one at the data and one at a prior, and NUTS cannot weigh them."
        )
    if not all(np.isfinite(values[block.name]).all() for block in blocks):
        failures.append("Some draws are not finite.")
    if (np.diff(statistics["lp"], axis=1) == 0).all(axis=1).any():
        failures.append("A chain never moved.")
    # Among many variables, chance alone takes the largest R-hat a little past 1.01.
    if r_hat.max() > (1.01 if len(names) <= 100 else 1.02):
        found = (
            f"The chains disagree about {names[int(r_hat.argmax())]}: R-hat is {r_hat.max():.3f}."
        )
        (failures if r_hat.max() > 1.05 else warnings).append(found)
    if divergences:
        found = f"{divergences} of {total:,} draws diverged, so the tails may be wrong."
        (failures if divergences > 0.1 * total else warnings).append(found)
    if ess.min() < min(400, total / 10):
        warnings.append(
            f"The draws of {names[int(ess.argmin())]} are worth only {ess.min():.0f} independent ones; ask for more draws."
        )
    audit = Audit(
        table,
        threshold,
        float(r_hat.max()),
        float(ess.min()),
        divergences,
        1,
        tuple(warnings),
        tuple(failures),
    )
    kept = {*(block.name for block in blocks), *structure.family.others}
    return Chains(
        {name: values[name] for name in values if name in kept}, statistics, diagnostics, audit
    )
