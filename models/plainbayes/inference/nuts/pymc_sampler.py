"""One run of PyMC's own NUTS on the ordinary model. It needs nothing of nutpie's."""

from typing import Any

import pymc as pm
from pymc.exceptions import SamplingError

from plainbayes.errors import FitError
from plainbayes.inference.nuts.against_density import checked_draws
from plainbayes.inference.nuts.judge import STATISTICS, Effort, Run
from plainbayes.inference.nuts.ordinary_whitening import WhitenedOrdinary
from plainbayes.progress import Progress


class _Interrupted(Exception):
    """Ctrl-C, in a form that PyMC does not swallow."""


def run_chains(
    state: WhitenedOrdinary,
    chains: int,
    draws: int,
    seed: int,
    effort: Effort,
    progress: Progress,
) -> Run:
    length, done = effort.tune + draws * effort.thin, 0

    def count(trace: Any, draw: Any) -> None:
        """On Ctrl-C PyMC cuts one chain short and starts the next, which shows in the count."""
        nonlocal done
        if done != draw.chain * length + draw.draw_idx:
            raise _Interrupted
        done += 1
        progress.sampled(done / (chains * length))

    progress.stage = "compiling for PyMC's sampler"
    try:
        trace = pm.sample(
            draws * effort.thin,
            tune=effort.tune,
            chains=chains,
            cores=1,  # forking is not safe beside threads, nor allowed in a worker process
            blas_cores=None,
            random_seed=seed,
            nuts_sampler="pymc",
            target_accept=effort.target_accept,
            progressbar=False,
            quiet=True,
            compute_convergence_checks=False,
            discard_tuned_samples=False,  # or a chain that is cut short in warm-up is an error
            callback=count,
            model=state.model,
        )
    except _Interrupted:
        raise KeyboardInterrupt from None
    except SamplingError as error:
        raise FitError(f"The sampler failed: {str(error).splitlines()[0]}") from error
    if done < chains * length:
        raise KeyboardInterrupt
    kept = trace.posterior["v"].to_numpy()[:, :: effort.thin].reshape(chains * draws, -1)
    statistics = effort.thinned({name: trace.sample_stats[name].to_numpy() for name in STATISTICS})
    values, log_jacobian = state.values(kept)
    density = (statistics["lp"].ravel() - log_jacobian)[checked_draws(len(kept))]
    return Run(values, statistics, density, state.split, pooled_sampled=True)
