"""One run of nutpie on a whitened model."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from plainbayes.errors import FitError
from plainbayes.inference import on_disk
from plainbayes.inference.nuts.against_density import checked_draws
from plainbayes.inference.nuts.compiled import Callbacks
from plainbayes.inference.nuts.expansion import Expansion, allowed_error
from plainbayes.inference.nuts.importing import nutpie_core
from plainbayes.inference.nuts.judge import STATISTICS, Effort, Run
from plainbayes.inference.nuts.positions import Positions
from plainbayes.inference.nuts.whitening import Whitened
from plainbayes.maths.arrays import Array, Values
from plainbayes.progress import Progress

_RENAMED = {
    "lp": "logp",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "acceptance_rate": "mean_tree_accept",
}
NUTPIE_NAMES = {name: _RENAMED.get(name, name) for name in STATISTICS}
# Left alone the step would grow to π, and each draw would only mirror the one before.
ROTATING = {"exact_normal_trajectory": True, "max_step_size": 1.2}
SHORT = {"target_integration_time": 2.5, "max_step_size": 0.9}
SCATTERED = 50  # variables


def run_chains(
    state: Whitened,
    chains: int,
    draws: int,
    seed: int,
    effort: Effort,
    progress: Progress,
    expansion: Expansion | None = None,
) -> Run:
    """Raises FitError if the sampler fails, or `expansion` is not the density at its draws."""
    program = expansion.callbacks() if expansion else state.program()
    sample = partial(_sample, program, chains, draws, seed, effort, progress)
    chosen, error = checked_draws(chains * draws), None
    if not expansion and chains * draws * program.size > on_disk.MOST_IN_MEMORY:
        with Positions(program.size) as positions:
            numbers, statistics = sample(positions)
            jacobian = state.log_jacobian(positions.read(numbers[chosen]))
            values = positions.values(state, numbers)
        return Run(values, statistics, statistics["lp"].ravel()[chosen] - jacobian, state.split)
    kept, statistics = sample()
    density = statistics["lp"].ravel()[chosen]
    if expansion:
        if not (error := expansion.error_at(kept, statistics["lp"].ravel())) < allowed_error(
            len(kept)
        ):
            raise FitError("The expansion is too far from the full density.")
        density = np.array([expansion.full.density(draw)[0] for draw in kept[chosen]])
    density -= state.log_jacobian(kept[chosen])
    return Run(state.values(kept), statistics, density, state.split, expansion_error=error)


def _sample(
    program: Callbacks,
    chains: int,
    draws: int,
    seed: int,
    effort: Effort,
    progress: Progress,
    log: Positions | None = None,
) -> tuple[Array, Values]:
    """The positions, shaped (chains × draws, size), or their numbers in `log`; and statistics."""

    def count(states: list[Any]) -> None:
        done = sum(chain.finished_draws for chain in states)
        progress.sampled(done / sum(chain.total_draws for chain in states))

    options = {
        "num_tune": effort.tune,
        "num_draws": draws * effort.thin,
        "num_chains": chains,
        "target_accept": effort.target_accept,
        **(ROTATING if effort.rotating else {}),
        **(SHORT if effort.short else {}),
    }
    sampler = start(program, seed, options, count if progress.shown else None, log)
    try:
        sampler.wait(None)
        positions, statistics = sampler.take_results().get_arrow_trace()
    except BaseException as error:
        if not sampler.is_empty(ignore_error=True):
            sampler.abort()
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
    return kept, found


def start(
    program: Callbacks,
    seed: int,
    options: dict[str, Any],
    watch: Callable[[Any], None] | None,
    log: Positions | None = None,
) -> Any:
    """A running sampler. It is given our callbacks, as nutpie's own compiler keeps no cache."""
    core, size, table = nutpie_core(), program.size, program.table.ctypes.data
    settings = core.PyNutsSettings.Diag(seed)
    settings.update(options)
    width, expand = (1, log.address) if log else (size, program.expand.address)
    lengths: dict[str, int] = {}  # nutpie fills it in
    model = core.PyMcModel(
        core.LogpFunc(program.log_density.address, table, program),  # which it keeps alive
        core.ExpandFunc(size, width, expand, table, (program, log)),
        core.PyVariable.new_variables(["position"], ["float64"], [(width,)], lengths, {}),
        size,
        lengths,
        {},
        partial(_first_position, size),
        None,
    )
    cores = min(options["num_chains"], os.cpu_count() or 1)
    silent, store = core.ProgressType.none(), core.PyStorage.arrow()
    return core.PySampler.from_pymc(settings, cores, model, silent, watch, 100, store)


def _first_position(size: int, seed: int) -> Array:
    """nutpie takes each variable's first scale from its gradient there, so none starts near 0.

    Parameters come first, and start far apart, so that R-hat can tell chains that have not met.
    """
    rng, distance = np.random.default_rng(seed), np.ones(size)
    distance[:SCATTERED] = rng.uniform(0.7, 2, min(size, SCATTERED))
    return rng.choice([-1, 1], size) * distance
