"""Sample, audit, and try harder until the draws are sound or the efforts are spent."""

import sys
from collections.abc import Mapping
from dataclasses import replace

from plainbayes.errors import FitError
from plainbayes.inference.nuts.inputs import Layout
from plainbayes.inference.nuts.judge import HOPELESS, judge
from plainbayes.inference.nuts.progress import Progress, in_notebook
from plainbayes.inference.nuts.sampler import Effort, run_chains
from plainbayes.inference.nuts.whitening import whiten
from plainbayes.inference.posterior import Chains, Posterior, Settings, from_chains, within_limit
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.structures.base import Structure

EFFORTS = (Effort(200, 0.85), Effort(500, 0.95, thin=2), Effort(1000, 0.995, thin=4))
# The first effort in five or more dimensions, where leapfrog steps have to be short. In fewer
# there is little to gain, and a skewed posterior loses draws in its tails.
NEARLY_NORMAL = Effort(200, 0.88, rotating=True)
MOST_THINNED = 20_000_000  # numbers; thinning multiplies the sampler's memory


def sample_posterior(
    structure: Structure, settings: Settings, exact: Mapping[str, Distribution]
) -> Posterior:
    """The best attempt. Its audit says whether it can be trusted."""
    total = settings.chains * settings.draws
    size = within_limit(total, sum(len(block) for block in structure.blocks))
    bars = _is_watched() if settings.progress is None else settings.progress
    line = settings.progress is None and not bars and in_notebook()
    attempts: list[Chains] = []
    with one_blas_thread(), Progress(line) as progress:
        state = whiten(Layout(structure))
        first = NEARLY_NORMAL if len(state.centre) >= 5 else EFFORTS[0]
        for number, effort in enumerate([first, *EFFORTS[1:]]):
            rng = structure.stream(settings.seed, 3, number)
            effort = effort if size <= MOST_THINNED else replace(effort, thin=1)
            try:
                values, statistics = run_chains(
                    state,
                    settings.chains,
                    settings.draws,
                    int(rng.integers(2**63)),
                    effort,
                    bars,
                    progress.count if line else None,
                )
            except FitError:
                if number == len(EFFORTS) - 1 and not attempts:
                    raise
                continue
            progress.stage = "checking the draws"
            values = structure.draw_groups(values, rng, observed=True)
            attempts.append(judge(structure, values, statistics, exact, state.split))
            audit = attempts[-1].audit
            if not (audit.failures or audit.warnings) or any(
                HOPELESS in one for one in audit.failures
            ):
                break
    # Between attempts in equal trouble, the later one has had the more care.
    best = min(
        reversed(attempts), key=lambda one: (len(one.audit.failures), len(one.audit.warnings))
    )
    return from_chains(structure, replace(best, audit=replace(best.audit, attempts=number + 1)))


def _is_watched() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())
