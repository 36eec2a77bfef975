"""What each censored outcome was, given its limits and the model."""

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecast_draws import Forecast, Simulate, from_draws
from plainbayes.answers.moments import forecast_moments
from plainbayes.answers.survival import limits_of
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.families.censored import half_open
from plainbayes.quantity.quantity import Quantity


def imputed(fit: Fitted) -> Quantity:
    """One variable for each censored row.

    >>> import plainbayes as pb
    >>> lead = pb.lognormal(["<0.8", "1.2", "3.1", "0.9", "2.2", "1.7"]).fit().imputed()
    >>> lead.names, lead.prob(below=0.8)
    (['y[0]'], 1.0)
    """
    structure = fit.structure
    frame = structure.observations.table()
    limits = limits_of(structure, frame)
    if not (unknown := limits[:, 0] < limits[:, 1]).any():
        raise InputError("No outcome of this fit is censored, so there is nothing to impute.")
    frame, (least, most) = frame[unknown], limits[unknown].T[:2]
    forecast = Forecast(fit, frame, rows := structure.rows(frame), "outcome")
    above, at_most = half_open(structure.family, least, most, rows.size)

    def simulator(values: Values, seed: int | None) -> Simulate:
        def simulate(index: Array) -> Array:
            """A uniform point between the limits, in whichever tail keeps its digits."""
            outcome, ends = rows.outcome(values, index), (above[index], at_most[index])
            streams = (structure.stream(fit.seed if seed is None else seed, 13, k) for k in index)
            share = np.column_stack([rng.random(outcome.shape[0]) for rng in streams])
            below, beyond = (
                share * tail(ends[0]) + (1 - share) * tail(ends[1])
                for tail in (outcome.cdf, outcome.sf)
            )
            found = np.where(below < 0.5, outcome.quantile(below), outcome.upper_quantile(beyond))
            return np.clip(found, least[index], most[index])

        return simulate

    moments = np.where(np.isfinite(most - least), np.inf, forecast_moments(forecast))
    simulate, name = simulator(fit.values(), None), forecast.name
    draws = from_draws(simulate, len(frame), fit.size, forecast.bounds, moments, forecast.whole)
    names, joint = [f"{name}[{row}]" for row in frame.index], forecast.joint(simulator)
    notes = forecast.notes("imputation", simulated=True)
    return Quantity(names, draws, joint, name, notes, origin=forecast.origin)
