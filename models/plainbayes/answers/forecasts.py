"""Forecasts: a future outcome, its expected value, or the rate behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from plainbayes.answers.beyond import Beyond, with_limits
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecast_draws import Forecast, from_draws
from plainbayes.answers.link_range import refuse_out_of_range
from plainbayes.answers.many_rows import MANY_ROWS, ManyRows
from plainbayes.answers.measures import MEASURES, across, views
from plainbayes.answers.moments import forecast_moments, unsettled_means
from plainbayes.answers.new_rows import input_columns, needs_size, new_rows
from plainbayes.answers.totals import totals
from plainbayes.data.labels import factorize
from plainbayes.errors import InputError
from plainbayes.inference.posterior import LATTICE, count_draws
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine, Mixture
from plainbayes.maths.distributions.empirical import Draws, Simulated
from plainbayes.maths.distributions.zeros import ZeroInflated
from plainbayes.modelling.description import mean_label
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.modelling.structure import Structure
from plainbayes.progress import stage
from plainbayes.quantity import transforms
from plainbayes.quantity.arguments import check_option
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.tails import Tails

KINDS = ("outcome", "expected", "rate")


@stage("forecasting")
def predict(
    fit: Fitted,
    new: object,
    kind: str | None,
    sizes: Mapping[str, object],
    total: object,
    at: object = None,
    beyond: object = None,
) -> Quantity:
    """A forecast for each new row, for their sum, or for a sum for each value of some columns."""
    kind = _kind(fit, kind)
    answer = partial(_of_rows, new=new, sizes=sizes, by=_total_columns(total), beyond=beyond)
    fit = fit if beyond is None else Beyond.view(fit)
    if kind in MEASURES or at is not None:
        is_share = kind == "survival" and not fit.structure.family.size.scales
        adds = kind == "probability" or is_share  # shares of rows add up to counts
        of_view = "expected" if total and adds else "rate"
        found = _measured(fit, kind, at, partial(answer, kind=of_view))
    else:
        found = answer(fit, kind)
    return found if beyond is None else Beyond.named(found, beyond)


def _of_rows(
    fit: Fitted,
    kind: str,
    new: object,
    sizes: Mapping[str, object],
    by: tuple[str, ...] | None,
    beyond: object,
) -> Quantity:
    structure = fit.structure
    frame, rows = new_rows(structure, new, sizes, needs_size(structure, kind), by or ())
    if beyond is not None:
        frame, rows = with_limits(frame, rows, new, beyond)
    unused = [name for name in by or () if name not in input_columns(structure)]
    forecast = Forecast(fit, frame.drop(columns=unused), rows, kind)
    if by is None:
        return _each_row(forecast)
    if not by:
        return _each_total(forecast, np.zeros(len(frame), int), ())
    return _each_total(forecast, *factorize(frame, by, SEPARATOR))


@stage("forecasting")
def posterior_predictive(fit: Fitted, kind: str | None, at: object = None) -> Quantity:
    """The forecast for each of the rows that were fitted."""
    kind = _kind(fit, kind)
    if kind in MEASURES or at is not None:
        return _measured(fit, kind, at, partial(posterior_predictive, kind="rate"))
    frame = fit.structure.observations.table()
    return _each_row(Forecast(fit, frame, fit.structure.rows(frame), kind))


def usual_kind(structure: Structure) -> str:
    """A category with no order is not a number, so its forecast is each one's probability."""
    return "outcome" if structure.family.support.ordered else "probability"


def _kind(fit: Fitted, kind: str | None) -> str:
    if kind is None:
        return usual_kind(fit.structure)
    check_option("kind", kind, (*KINDS, *MEASURES))
    if kind in KINDS:
        refuse_scores(fit.structure)
    return kind


def refuse_scores(structure: Structure) -> None:
    """The numbers that stand for categories with no order mean nothing."""
    if not structure.family.support.ordered and not isinstance(structure.family, Measured):
        raise InputError(
            f"The categories of {structure.response.outcome} have no order, and so no value or "
            f"mean. Ask for their shares, with average() or predict(kind='probability')."
        )


def _measured(fit: Fitted, kind: str, at: object, answer: Callable[[Fitted], Quantity]) -> Quantity:
    return across(views(fit, kind, at), answer, f"{kind} of {fit.structure.response.outcome}")


def _total_columns(total: object) -> tuple[str, ...] | None:
    """None for no total, and no columns for the grand total."""
    if total is None or isinstance(total, bool | np.bool_):
        return () if total else None
    names = tuple(total) if isinstance(total, list | tuple) else (total,)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(
            f"total must be True, False, or the names of columns to total by, not {total!r}."
        )
    return tuple(dict.fromkeys(names))


def _each_row(forecast: Forecast) -> Quantity:
    name, count = forecast.name, len(forecast.rows)
    names = [name] if count == 1 else [f"{name}[{row}]" for row in forecast.frame.index]
    label = mean_label(forecast.fit.structure) if forecast.kind == "rate" else name
    refuse_out_of_range(forecast)
    distribution, further = _exact(forecast), None
    exact = distribution is not None
    even = not exact and forecast.can_use_even_points(count)
    if distribution is None:
        values, moments = forecast.points(even), forecast_moments(forecast)
        simulate, n = forecast.simulator(values, None), count_draws(values)
        distribution = from_draws(simulate, count, n, forecast.bounds, moments, forecast.whole)
        if isinstance(distribution, Simulated) and count > MANY_ROWS:
            shortcut = ManyRows(forecast, values, distribution).digest
            distribution = replace(distribution, shortcut=shortcut)
        further = forecast.further(forecast.simulator)
    tails = Tails(partial(unsettled_means, forecast, even=even, weighted=exact), further)
    joint = forecast.joint(forecast.simulator)
    notes = forecast.notes("forecast", simulated=not (exact or even))
    return Quantity(names, distribution, joint, label, notes, tails=tails, origin=forecast.origin)


def _each_total(forecast: Forecast, index: Array, labels: Sequence[str]) -> Quantity:
    if forecast.kind == "rate":
        raise InputError("Only amounts add up. Ask for the total of kind='outcome' or 'expected'.")
    name, structure, rows = f"total {forecast.name}", forecast.fit.structure, forecast.rows
    names = [f"{name}[{label}]" for label in labels] or [name]
    firsts = np.unique(index, return_index=True)[1]
    at_one_rate = not structure.regressions and (rows.groups == rows.groups[firsts][index]).all()
    if structure.family.reduction != "sums" or not at_one_rate:
        return totals(forecast, index, names, name)
    # Counts at one rate add up to a count of the same family.
    frame = forecast.frame.iloc[firsts]
    merged = replace(structure.rows(frame), size=np.bincount(index, rows.size))
    return replace(_each_row(replace(forecast, frame=frame, rows=merged)), names=names, label=name)


def _exact(forecast: Forecast) -> Distribution | None:
    """The rows' distribution without draws, where the posterior allows it."""
    posterior, rows = forecast.fit.posterior, forecast.rows
    if isinstance(rows.family, Beyond):
        return None  # a mixture needs the moments of all its parts, and these are integrals
    if posterior.predictive and forecast.kind == "outcome":
        return posterior.predictive(rows.groups, rows.size)
    if forecast.fit.linear:
        return forecast.linear(rows.mean, rows.size)
    if posterior.chains is not None or rows.unseen.any():
        return None
    return _mixture(forecast) if forecast.kind == "outcome" else _scaled_marginal(forecast)


def _mixture(forecast: Forecast) -> Distribution | None:
    nodes, rows = forecast.fit.posterior.nodes, forecast.rows
    if nodes is None or len(rows) > CHUNK_ELEMENTS // LATTICE:
        return None
    values, weights = nodes()
    if len(weights) * len(rows) > CHUNK_ELEMENTS:
        return None
    if isinstance(outcome := rows.outcome(values), ZeroInflated) and not outcome.discrete:
        return None  # it has both a lump and a density
    return Mixture(outcome, weights, forecast_moments(forecast).min())


def _scaled_marginal(forecast: Forecast) -> Distribution | None:
    structure, rows, scale = forecast.fit.structure, forecast.rows, forecast.multiplier
    if structure.request.pool and len(rows) > max(len(structure.strata), 500):
        return None  # each row would get a copy of its group's mixture
    marginal = forecast.fit.posterior.marginals.get(structure.family.mean_name)
    if not marginal or not marginal.shape or structure.regression or not scale.all():
        return None
    if not structure.family.is_proportional and (rows.size != 1).any():
        return None
    chosen = marginal.take(rows.groups)
    if np.ptp(scale):
        return None if isinstance(chosen, Draws) else Affine(chosen, scale)
    return chosen if scale[0] == 1 else transforms.affine(chosen, float(scale[0]), 0)
