"""Which moments a forecast has, and which of those its points are too few to give."""

from collections.abc import Collection
from dataclasses import replace
from math import inf

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecast_draws import Forecast, Simulator
from plainbayes.inference.posterior import count_draws
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.bounds import POSITIVE
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.rows import Rows
from plainbayes.quantity.tails import fewest_points, unsettled_order


def forecast_moments(forecast: Forecast) -> Array:
    """For each row, the least order at which anything that it depends on lacks moments."""
    fit, rows = forecast.fit, forecast.rows
    structure, family = fit.structure, rows.family
    order = _of_mean(fit, rows)
    if structure.regression and fit.is_posterior:
        order = np.minimum(order, _under_loose_priors(fit, structure.regression, rows))
    if forecast.kind != "outcome" or family.scale is None:
        return order
    if family.scale.name in structure.regressions:
        spread = _of_regression(fit, structure.regressions[family.scale.name], rows)
    else:
        spread = _least(fit, rows, [family.scale.name])
    # At fixed values the forecast is a mixture of one, which knows its own moments.
    constants = {name: part.parameter for name, part in structure.constants.items()}
    given = (
        inf if fit.method == "fixed" else family.outcome_moments(*map(constants.get, family.names))
    )
    return np.minimum(np.minimum(order, spread), given)


def _of_mean(fit: Fitted, rows: Rows) -> Array:
    structure, family = fit.structure, fit.structure.family
    if all(family.mean_range.finite):
        return np.full(len(rows), inf)
    if structure.regression:
        return _of_regression(fit, structure.regression, rows)
    order = _least(fit, rows, [family.first.name])
    if pooled := structure.pooled:
        unbounded = not any(pooled.argument.range.finite)
        population = _least(fit, rows, pooled.population.names[: 1 + unbounded])
        return np.where(rows.unseen, population, order)
    return _exponentiated(order) if family.first.is_log else order


def _of_regression(fit: Fitted, regression: Regression, rows: Rows) -> Array:
    """In a posterior, the effects of known groups are held by their data."""
    order = _least(fit, rows, regression.fixed.names)
    effects = _least(fit, rows, [name for term in regression.latent_terms for name in term.names])
    order = np.minimum(order, np.where(rows.unseen | (not fit.is_posterior), effects, inf))
    return _exponentiated(order) if regression.measure == "ratio" else order


def _exponentiated(order: Array) -> Array:
    """The exponential of a heavy tail has no moments."""
    return np.where(order < inf, 0.0, inf)


def _least(fit: Fitted, rows: Rows, names: Collection[str]) -> Array:
    order, wanted = np.full(len(rows), inf), set(names)
    for variable in fit.posterior.variables:
        if variable.name in wanted:
            moments = np.atleast_1d(variable.moments)
            order = np.minimum(order, moments[np.minimum(rows.groups, len(moments) - 1)])
    return order


def _under_loose_priors(fit: Fitted, regression: Regression, rows: Rows) -> Array:
    """Under the log link, what coefficients with flat or heavy-tailed priors leave of a mean.

    The m-th moment at x is the posterior's total with m more events there and no exposure. That
    is finite if Xᵀy + m x lies inside the cone of the rows of X.
    """
    structure, fixed, order = fit.structure, regression.fixed, np.full(len(rows), inf)
    loose = np.array([one.prior.far_out > -inf for one in fixed.stated], bool)
    if regression.measure != "ratio" or not loose.any() or structure.family.size.caps:
        return order
    family, cells = structure.family, structure.cells
    if family.reduction != "sums":
        return np.zeros(len(rows))  # the likelihood itself falls only as a power of the mean
    from scipy.optimize import nnls

    basis = fixed.unmixing[:, loose]
    orthonormal, factor = np.linalg.qr((fixed.coded.columns @ basis)[cells.weight > 0])
    columns = rows.linear[family.first.name].coded[0].columns
    new = np.linalg.solve(factor.T, (columns @ basis).T).T
    events = orthonormal.T @ (cells.outcome[cells.weight > 0] - 1e-6)
    values = rows.with_new_groups(fit.values(200, 0), np.random.default_rng(0))
    with np.errstate(all="ignore"):
        spreads = [np.log(rows.mean(values, part)).std(axis=0) for part in chunks(len(rows), 200)]
    # A mean that is known to within a third has both moments, so few rows need the test.
    for row in np.flatnonzero(~(np.concatenate(spreads) < 0.3)):
        for m in (2, 1):
            if nnls(orthonormal.T, events + m * new[row])[1] > 1e-9 * np.linalg.norm(events):
                order[row] = m
    return order


def unsettled_means(forecast: Forecast, index: Array, even: bool, weighted: bool = False) -> Array:
    """`unsettled` for the means of some rows. Only an exponential stretches their tails."""
    regression, family = forecast.fit.structure.regression, forecast.rows.family
    stretched = not family.first.is_mean or (regression and regression.measure == "ratio")
    if not stretched or (not family.first.is_mean and family.mean_range != POSITIVE):
        return np.full(len(index), inf)
    return unsettled(forecast, replace(forecast, kind="rate").simulator, index, even, weighted)


@np.errstate(all="ignore")
def unsettled(
    forecast: Forecast, simulator: Simulator, index: Array, even: bool, weighted: bool = False
) -> Array:
    """For positive variables, the least order of moment that rests on too few points."""
    fit, order = forecast.fit, np.full(len(index), inf)
    if not fit.is_posterior or fit.method == "grid":
        return order
    weights: Array | float = 1.0
    if weighted and fit.posterior.nodes:
        values, weights = fit.posterior.nodes()
    else:
        values = forecast.points(even)
    # A few points show that most variables are narrow, and so need no test.
    n = count_draws(values)
    roughly = simulator({name: value[:: max(n // 64, 1)] for name, value in values.items()}, None)
    spreads = [np.log(roughly(index[part])).std(axis=0) for part in chunks(len(index), 128)]
    wide = np.flatnonzero(~(np.concatenate(spreads) < 0.5))
    simulate, fewest = simulator(values, None), fewest_points(n, even or weighted)
    for part in chunks(len(wide), n):
        order[wide[part]] = unsettled_order(simulate(index[wide[part]]), weights, fewest)
    return order
