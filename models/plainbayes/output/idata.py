"""A fit as the DataTree that every ArviZ function takes."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Self

import numpy as np
import xarray as xr
from xarray.core import indexing

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecasts import Forecast
from plainbayes.inference.posterior import MOST_VALUES, within_limit
from plainbayes.inference.simulation import prior_as_posterior
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.names import Names
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.variables import Variable

POINTWISE_NUMBERS = 4_000_000


class _Deferred(xr.backends.BackendArray):
    """An array that is worked out when xarray first reads it, as it would read one from a file."""

    def __init__(self, shape: tuple[int, ...], make: Callable[[], Array]) -> None:
        self.shape, self.dtype, self._make = shape, np.dtype(float), cache(make)

    def __getitem__(self, key: Any) -> Any:
        whole = self._make().reshape(self.shape)
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, whole.__getitem__)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> Any:
        return _Deferred, (self.shape, partial(np.asarray, self._make()))


def to_idata(
    fit: Fitted,
    pointwise: bool | None = None,
    priors: bool = True,
    draws: bool = True,
    hidden: bool = True,
) -> xr.DataTree:
    """Exact and grid fits give independent draws, arranged as chains.

    `priors` adds draws from the prior, and its log density at the posterior's draws. A saved fit
    needs the `hidden` variables, which only the engines move, and not those that the chains defer.
    """
    chosen = fit.posterior.variables if hidden else fit.shown
    if hidden and (chains := fit.posterior.chains):
        chosen = [one for one in chosen if one.name not in chains.deferred]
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

    def deferred(make: Callable[[], Array], dimension: str | None, length: int) -> xr.Variable:
        sizes = {"chain": shape[0], "draw": shape[1]} | ({dimension: length} if dimension else {})
        array: Any = indexing.LazilyIndexedArray(_Deferred(tuple(sizes.values()), make))
        return xr.Variable(tuple(sizes), indexing.CopyOnWriteArray(array))

    def typed(outcome: Array) -> Array:
        fits = structure.family.support.whole and np.abs(outcome).max() < 2**62
        return outcome.astype(np.int64) if fits else outcome

    observed = frame[columns.outcome].to_numpy()
    groups = {"observed_data": xr.Dataset({names.outcome: (names.row, typed(observed))}, by_row)}
    if names.size:
        groups["constant_data"] = xr.Dataset(
            {names.size: (names.row, frame[columns.size].to_numpy())}, by_row
        )
    if structure.family.levels:
        groups["observed_data"].attrs["levels"] = list(structure.family.levels)
    if columns.censoring and columns.censoring.is_censored:  # an outcome may be only a limit
        ends = zip(("lower", "upper"), columns.censoring.limits(frame, observed).T, strict=False)
        limits = {f"{names.outcome}_{end}": (names.row, limit) for end, limit in ends}
        groups["constant_data"] = groups.get("constant_data", xr.Dataset(coords=by_row)).assign(
            limits
        )
    if not draws:
        return xr.DataTree.from_dict(groups)
    values, kind = fit.values(), "prior" if fit.method == "prior" else "posterior"

    def own_draws(variable: Variable) -> Any:
        drawn, dimension = values[variable.name], names.dimension(variable)
        if isinstance(drawn, np.ndarray):
            return of_draws(drawn, dimension)
        return deferred(partial(np.asarray, drawn), dimension, len(variable))

    variables = {names.variable(variable.name): own_draws(variable) for variable in chosen}
    groups[kind] = xr.Dataset(variables, {**sampled, **names.coordinates}, attrs)
    if fit.posterior.chains is not None:
        statistics = {
            name: of_draws(value, None) for name, value in fit.posterior.chains.statistics.items()
        }
        groups["sample_stats"] = xr.Dataset(statistics, sampled, attrs)
    if priors and kind == "posterior" and structure.free:
        drawn = cache(lambda: _prior_draws(fit))
        before = {
            names.variable(variable.name): deferred(
                partial(lambda name: drawn()[name], variable.name),
                names.dimension(variable),
                len(variable),
            )
            for variable in chosen
        }
        groups["prior"] = xr.Dataset(before, {**sampled, **names.coordinates}, attrs)
        density = deferred(lambda: _log_prior(structure, values, fit.size), None, 1)
        groups["log_prior"] = xr.Dataset({"joint": density}, sampled, attrs)

    def log_likelihood() -> Array:
        rows, terms = structure.rows(frame), np.empty((fit.size, len(frame)))
        for part in chunks(len(rows), fit.size):
            terms[:, part] = structure.response.log_density(rows.outcome(values, part), frame, part)
        return terms

    def pointwise_group(variable: object) -> xr.Dataset:
        return xr.Dataset({names.outcome: variable}, {**sampled, **by_row}, attrs)

    numbers, every_row = len(frame) * fit.size, len(frame) == structure.observations.count
    if structure.observations.units and pointwise is None:
        pointwise = False  # ArviZ would take the rows as independent
    if numbers <= POINTWISE_NUMBERS if pointwise is None else pointwise:
        within_limit(fit.size, 2 * len(frame))
        simulate = Forecast(fit, frame, structure.rows(frame), "outcome").simulator(values, None)
        replicates = typed(simulate(np.arange(len(frame))))
        groups[f"{kind}_predictive"] = pointwise_group(of_draws(replicates, names.row))
        groups["log_likelihood"] = pointwise_group(of_draws(log_likelihood(), names.row))
    elif pointwise is None and every_row and numbers <= MOST_VALUES:
        groups["log_likelihood"] = pointwise_group(deferred(log_likelihood, names.row, len(frame)))
    return xr.DataTree.from_dict(groups)


def _prior_draws(fit: Fitted) -> Values:
    """Nothing can be drawn from an improper prior, so whatever may depend on one is NaN."""
    structure = fit.structure
    if all(one.distribution is not None for one in structure.parameters):
        prior = prior_as_posterior(structure, 10, fit.seed)
        return prior.sample(fit.size, structure.stream(fit.seed, 8))
    values = {
        variable.name: np.full((fit.size, len(variable)), np.nan)
        for variable in structure.variables
    }
    rng = structure.stream(fit.seed, 8)
    for one in structure.parameters:
        if one.name in values and one.distribution is not None and not one.prior.per_sigma:
            count = fit.size if one.prior.varies else values[one.name].size
            values[one.name] = one.distribution.sample(count, rng)
    return values


def _log_prior(structure: Structure, values: Values, size: int) -> Array:
    """The joint log density of the stated priors at each draw, up to a constant."""
    values = structure.with_stand_ins(values)
    # The partial correlations of group effects are not among the draws.
    absent = {one.name: np.array(0.5) for one in structure.free if one.name not in values}
    total = (structure.log_prior(values | absent) + np.zeros((size, 1))).sum(axis=1)
    # ArviZ refuses weights that are all equal, as a flat prior's are. This ramp moves no result.
    return total if np.ptp(total) else np.linspace(0, 1e-9, size)
