"""A fit as the DataTree that every ArviZ function takes."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from plainbayes.engines.posterior import within_limit
from plainbayes.numerics.arrays import Array, chunks
from plainbayes.predict import Forecast
from plainbayes.structures.names import Names

if TYPE_CHECKING:
    from plainbayes.fit import Fit

POINTWISE_NUMBERS = 4_000_000


def to_idata(fit: "Fit", pointwise: bool | None = None, draws: bool = True) -> xr.DataTree:
    """Exact and grid fits give independent draws, arranged as chains."""
    structure, names = fit.structure, Names(fit.structure)
    frame, columns = structure.observations.rows(), structure.observations.columns
    shape = (fit.settings.chains, fit.settings.draws)
    sampled = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    by_row = {names.row: np.arange(len(frame))}
    attrs = {
        "inference_library": "plainbayes",
        "sample_dims": ["chain", "draw"],
        "method": fit.method,
    }

    def of_draws(values: Array, dimension: str | None) -> tuple[Any, ...]:
        if dimension is None:
            return ("chain", "draw"), values.reshape(shape)
        return ("chain", "draw", dimension), values.reshape(*shape, -1)

    def typed(outcome: Array) -> Array:
        fits = structure.family.counts and np.abs(outcome).max() < 2**62
        return outcome.astype(np.int64) if fits else outcome

    observed = frame[columns.outcome].to_numpy()
    groups = {"observed_data": xr.Dataset({names.outcome: (names.row, typed(observed))}, by_row)}
    if names.size:
        groups["constant_data"] = xr.Dataset(
            {names.size: (names.row, frame[columns.size].to_numpy())}, by_row
        )
    if not draws:
        return xr.DataTree.from_dict(groups)
    values, kind = fit.values(), "prior" if fit.method == "prior" else "posterior"
    variables = {
        names.variable(block.name): of_draws(values[block.name], names.dimension(block))
        for block in fit.posterior.blocks
    }
    groups[kind] = xr.Dataset(variables, {**sampled, **names.coordinates}, attrs)
    if fit.posterior.chains is not None:
        statistics = {
            name: of_draws(value, None) for name, value in fit.posterior.chains.statistics.items()
        }
        groups["sample_stats"] = xr.Dataset(statistics, sampled, attrs)
    if len(frame) * fit.size <= POINTWISE_NUMBERS if pointwise is None else pointwise:
        within_limit(fit.size, 2 * len(frame))
        rows = structure.rows(frame)
        replicates = Forecast(fit, frame, rows, "outcome").simulator(values, None)(
            np.arange(len(rows))
        )
        terms = [
            rows.outcome(values, part).log_density(observed[part])
            for part in chunks(len(rows), fit.size)
        ]
        for group, table in {
            f"{kind}_predictive": typed(replicates),
            "log_likelihood": np.hstack(terms),
        }.items():
            groups[group] = xr.Dataset(
                {names.outcome: of_draws(table, names.row)}, {**sampled, **by_row}, attrs
            )
    return xr.DataTree.from_dict(groups)
