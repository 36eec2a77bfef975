"""One run of nutpie on a whitened model."""

from importlib import import_module
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa

from plainbayes.errors import FitError
from plainbayes.inference.nuts.against_density import checked_draws
from plainbayes.inference.nuts.judge import STATISTICS, Effort, Run
from plainbayes.inference.nuts.progress import Progress
from plainbayes.inference.nuts.whitening import Whitened
from plainbayes.maths.arrays import Array

_RENAMED = {
    "lp": "logp",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "acceptance_rate": "mean_tree_accept",
}
NUTPIE_NAMES = {name: _RENAMED.get(name, name) for name in STATISTICS}
# Left alone the step would grow to π, and each draw would only mirror the one before.
ROTATING = {"exact_normal_trajectory": True, "max_step_size": 1.2}


def run_chains(
    state: Whitened,
    chains: int,
    draws: int,
    seed: int,
    effort: Effort,
    progress: Progress,
) -> Run:
    def count(states: list[Any]) -> None:
        done = sum(chain.finished_draws for chain in states)
        progress.sampled(done / sum(chain.total_draws for chain in states))

    sampler = nutpie.sample(
        _nutpie_model(state),
        draws=draws * effort.thin,
        tune=effort.tune,
        chains=chains,
        seed=seed,
        target_accept=effort.target_accept,
        progress_bar=progress.bars,
        progress_callback=count if progress.shown else None,
        return_raw_trace=True,
        blocking=False,  # a blocking call would swallow Ctrl-C and return a partial trace
        **(ROTATING if effort.rotating else {}),
    )
    try:
        import_module("arviz_stats.base")  # for the diagnostics; a spare core does it meanwhile
        positions, statistics = sampler.wait().get_arrow_trace()
    except BaseException as error:
        sampler.cancel()
        if isinstance(error, RuntimeError) or type(error).__name__ == "PanicException":
            raise FitError(f"The sampler failed: {str(error).splitlines()[0]}") from error
        raise

    def by_chain(batches: list[Any], name: str) -> list[Array]:
        columns = (pa.array(batch.column(name)) for batch in batches)
        flat = (column.flatten() if hasattr(column, "flatten") else column for column in columns)
        shape = (effort.tune + draws * effort.thin, -1)
        return [part.to_numpy(zero_copy_only=False).reshape(shape)[effort.tune :] for part in flat]

    kept = np.vstack([part[:: effort.thin] for part in by_chain(positions, "position")])
    del positions
    found = effort.thinned(
        {ours: np.stack(by_chain(statistics, name))[..., 0] for ours, name in NUTPIE_NAMES.items()}
    )
    chosen = checked_draws(len(kept))
    density = found["lp"].ravel()[chosen] - state.log_jacobian(kept[chosen])
    return Run(state.values(kept), found, density, state.split)


def _nutpie_model(state: Whitened) -> Any:
    """nutpie's compiled PyMC model, filled in by hand, as its own compiler keeps no cache."""
    program, size = state.program(), len(state.centre)
    return nutpie.compile_pymc.CompiledPyMCModel(
        dims={},
        compiled_logp_func=program.log_density,
        compiled_expand_func=program.expand,
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
        shared_data={},
        shared_var_keys={},
        user_data=program.table,
        n_expanded=size,
        shape_info=(["position"], None, [(size,)]),
        logp_func=program,  # keeps the inputs alive while the sampler reads them
        expand_func=None,
        _n_dim=size,
        _shapes={"position": (size,)},
        _coords={},
    )
