"""Sample, audit, and try harder until the draws are sound or the efforts are spent."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.errors import FitError, PlainbayesError, PlainbayesWarning
from plainbayes.inference.integrated.route import summed_posterior
from plainbayes.inference.nuts.importing import import_pytensor
from plainbayes.inference.nuts.judge import Effort, Run, judge
from plainbayes.inference.posterior import Chains, Posterior, Settings, from_chains, within_limit
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.reductions import is_normal_linear
from plainbayes.modelling.structure import Structure
from plainbayes.progress import Progress, stage

if TYPE_CHECKING:
    from plainbayes.inference.nuts.whitening import Whitened

EFFORTS = (Effort(200, 0.85), Effort(500, 0.95, thin=2), Effort(1000, 0.995, thin=4))
# The first effort in five or more dimensions, where leapfrog steps have to be short. In fewer
# there is little to gain, and a skewed posterior loses draws in its tails.
NEARLY_NORMAL = Effort(200, 0.88, rotating=True)
# Very many effects, whitened together, leave warm-up little to learn. Few, long steps then halve
# the work, and are tried first.
BRISK = Effort(100, 0.65, rotating=True, short=True)
MANY_EFFECTS = 1000
# Among as many states of a series, shorter steps mend a stray divergence far sooner than leapfrog.
CAREFUL = Effort(300, 0.97, rotating=True)
# A step that passes over no rows costs so little that thinning is the cheapest way to independent
# draws. So it is on an expansion, and on a Normal regression's cross-products.
ROWLESS = Effort(200, 0.88, thin=3, rotating=True)
FEW_COEFFICIENTS = 32
# Where a series can stand in for the family's own noise, their shares are far from Normal.
SHARED_NOISE = Effort(250, 0.92)
# The ordinary model of groups has a funnel, which the first of these seldom gets through.
PYMC_EFFORTS = (Effort(300, 0.85), Effort(600, 0.95), Effort(1000, 0.99, thin=2))
MOST_THINNED = 20_000_000  # numbers; thinning multiplies the sampler's memory

type Sample = Callable[[Effort, int], Run]


class _FastPathError(Exception):
    """The fast path could not run, as when a private name of Numba's or nutpie's has gone."""


def sample_posterior(
    structure: Structure, settings: Settings, exact: Mapping[str, Distribution]
) -> Posterior:
    """The best attempt. Its audit says whether it can be trusted."""
    with one_blas_thread(), stage() as progress:
        if settings.method != "pymc":
            try:
                fast = partial(_fast, settings=settings, exact=exact, progress=progress)
                summed = summed_posterior(structure, settings.chains * settings.draws, fast)
                return summed or from_chains(structure, fast(structure))
            except _FastPathError as error:
                warnings.warn(
                    f'The fast sampler could not run ({error}), so this fit uses method="pymc", '
                    f"which is slower. The installed Numba or nutpie may not suit this version of "
                    f"plainbayes.",
                    PlainbayesWarning,
                    skip_file_prefixes=(str(Path(__file__).parents[2]),),
                )
        return from_chains(structure, _through_pymc(structure, settings, exact, progress), "pymc")


def _fast(
    structure: Structure,
    whitened: Callable[[], "Whitened"] | None = None,
    *,
    settings: Settings,
    exact: Mapping[str, Distribution],
    progress: Progress,
) -> Chains:
    within_limit(settings.chains * settings.draws, sum(map(len, structure.variables)))
    with _on_private_names():
        from plainbayes.inference.nuts.coordinates import Coordinates
        from plainbayes.inference.nuts.expansion import Expansion, expand, is_worth_trying
        from plainbayes.inference.nuts.sampler import run_chains
        from plainbayes.inference.nuts.whitening import whiten

        state = whitened() if whitened else whiten(Coordinates(structure))
        costly = is_worth_trying(structure) and not state.split
        expansion = expand(state.program(), settings.chains * settings.draws) if costly else None

    def sample(effort: Effort, seed: int, expansion: Expansion | None = None) -> Run:
        with _on_private_names():
            run = run_chains(
                state, settings.chains, settings.draws, seed, effort, progress, expansion
            )
        progress.stage = "checking the draws"
        return run

    if expansion is not None:
        with suppress(FitError):
            chains = best_attempt(
                structure, settings, exact, partial(sample, expansion=expansion), [ROWLESS]
            )
            if not (chains.audit.failures or chains.audit.warnings):
                return chains
    return best_attempt(structure, settings, exact, sample, [*_first_efforts(state), *EFFORTS[1:]])


def _first_efforts(state: "Whitened") -> list[Effort]:
    structure, size = state.coordinates.structure, len(state.centre)
    if state.coordinates.noise:
        return [SHARED_NOISE]
    if size >= MANY_EFFECTS:
        is_joint = any(x.joint for x in state.coordinates.shapes)
        return [BRISK, NEARLY_NORMAL] if is_joint else [NEARLY_NORMAL, CAREFUL]
    if size < 5:
        return [EFFORTS[0]]
    is_compressed = is_normal_linear(structure.cells, structure.regressions)
    is_cheap = is_compressed and not structure.latent_terms and size <= FEW_COEFFICIENTS
    return [ROWLESS if is_cheap else NEARLY_NORMAL]


@contextmanager
def _on_private_names() -> Iterator[None]:
    """A library that has changed can raise anything, even a Rust panic, which is no Exception."""
    try:
        yield
    except (PlainbayesError, MemoryError, Warning):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        reason = str(error).strip().partition("\n")[0]
        raise _FastPathError(f"{type(error).__name__}: {reason}") from error


def _through_pymc(
    structure: Structure, settings: Settings, exact: Mapping[str, Distribution], progress: Progress
) -> Chains:
    within_limit(settings.chains * settings.draws, sum(map(len, structure.variables)))
    if structure.cells.count.sum() < structure.observations.count:
        raise FitError("The ordinary PyMC model has every row, so it cannot leave one out.")
    # The ordinary model holds the user's rows, which PyTensor would write into its cache.
    flags = import_pytensor().config.change_flags(floatX="float64", numba__cache=False)
    from plainbayes.inference.nuts.ordinary_whitening import WhitenedOrdinary
    from plainbayes.inference.nuts.pymc_sampler import run_chains

    def sample(effort: Effort, seed: int) -> Run:
        with np.errstate(all="ignore"):
            run = run_chains(state, settings.chains, settings.draws, seed, effort, progress)
        progress.stage = "checking the draws"
        return run

    with flags:
        state = WhitenedOrdinary(structure)
        efforts = PYMC_EFFORTS[1:] if structure.pooled or structure.latent_terms else PYMC_EFFORTS
        return best_attempt(structure, settings, exact, sample, efforts)


def best_attempt(
    structure: Structure,
    settings: Settings,
    exact: Mapping[str, Distribution],
    sample: Sample,
    efforts: Sequence[Effort],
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
        values = structure.finish(run.values, rng) | run.values
        attempts.append(judge(structure, replace(run, values=values), exact))
        audit = attempts[-1].audit
        if audit.hopeless or not (audit.failures or audit.warnings):
            break
    # Between attempts in equal trouble, the later one has had the more care.
    best = min(
        reversed(attempts), key=lambda one: (len(one.audit.failures), len(one.audit.warnings))
    )
    return replace(best, audit=replace(best.audit, attempts=number + 1))
