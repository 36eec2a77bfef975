"""Sample, audit, and try harder until the draws are sound or the efforts are spent."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace

from plainbayes.errors import FitError
from plainbayes.inference.nuts.judge import Effort, Run, judge
from plainbayes.inference.nuts.progress import Progress, in_notebook
from plainbayes.inference.posterior import Chains, Posterior, Settings, from_chains, within_limit
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.structure import Structure

EFFORTS = (Effort(200, 0.85), Effort(500, 0.95, thin=2), Effort(1000, 0.995, thin=4))
# The first effort in five or more dimensions, where leapfrog steps have to be short. In fewer
# there is little to gain, and a skewed posterior loses draws in its tails.
NEARLY_NORMAL = Effort(200, 0.88, rotating=True)
MOST_THINNED = 20_000_000  # numbers; thinning multiplies the sampler's memory


def sample_posterior(
    structure: Structure, settings: Settings, exact: Mapping[str, Distribution]
) -> Posterior:
    """The best attempt. Its audit says whether it can be trusted."""
    from plainbayes.inference.nuts.coordinates import Coordinates
    from plainbayes.inference.nuts.sampler import run_chains
    from plainbayes.inference.nuts.whitening import whiten

    within_limit(settings.chains * settings.draws, sum(map(len, structure.variables)))
    bars = _is_watched() if settings.progress is None else settings.progress
    line = settings.progress is None and not bars and in_notebook()
    with one_blas_thread(), Progress(line) as progress:
        state = whiten(Coordinates(structure))

        def sample(effort: Effort, seed: int) -> Run:
            counter = progress.count if line else None
            run = run_chains(state, settings.chains, settings.draws, seed, effort, bars, counter)
            progress.stage = "checking the draws"
            return run

        first = NEARLY_NORMAL if len(state.centre) >= 5 else EFFORTS[0]
        chains = best_attempt(structure, settings, exact, sample, [first, *EFFORTS[1:]])
    return from_chains(structure, chains)


def best_attempt(
    structure: Structure,
    settings: Settings,
    exact: Mapping[str, Distribution],
    sample: Callable[[Effort, int], Run],
    efforts: list[Effort],
) -> Chains:
    size = settings.chains * settings.draws * sum(map(len, structure.variables))
    attempts: list[Chains] = []
    for number, effort in enumerate(efforts):
        rng = structure.stream(settings.seed, 3, number)
        try:
            run = sample(
                effort if size <= MOST_THINNED else replace(effort, thin=1),
                int(rng.integers(2**63)),
            )
        except FitError:
            if number == len(efforts) - 1 and not attempts:
                raise
            continue
        attempts.append(
            judge(structure, replace(run, values=structure.finish(run.values, rng)), exact)
        )
        audit = attempts[-1].audit
        if audit.hopeless or not (audit.failures or audit.warnings):
            break
    # Between attempts in equal trouble, the later one has had the more care.
    best = min(
        reversed(attempts), key=lambda one: (len(one.audit.failures), len(one.audit.warnings))
    )
    return replace(best, audit=replace(best.audit, attempts=number + 1))


def _is_watched() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())
