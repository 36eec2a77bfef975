"""Rows for which a link leaves its argument's range: a negative mean, or a probability above 1."""

import numpy as np

from plainbayes.answers.forecast_draws import Forecast
from plainbayes.data.validation import row_namer
from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.bounds import Bounds
from plainbayes.modelling.parts.regression import Linear

NEGATIVE = "the straight line makes the mean negative", "a count's mean", "positive", "log"
ABOVE_ONE = "the log link puts p above 1", "a probability", "below 1", "logit"
HELD = "The log link puts p above 1 in some rows. Holding it at 1 lowers an average by {:.1%}."
MOST_HELD = 0.02
PLAUSIBLE = 0.005  # the chance of a negative mean past which a forecast is refused
POINTS = 4096


def refuse_out_of_range(forecast: Forecast) -> None:
    if not (unheld := _unheld(forecast)):
        return
    linear, allowed, values = unheld
    fault, rule, kept, link = NEGATIVE if linear.link.is_linear else ABOVE_ONE
    for part in chunks(len(forecast.rows), POINTS):
        eta = linear.predictor(values, part)
        chance = (linear.link.within(eta, allowed) != eta).mean(axis=0)
        if (chance > PLAUSIBLE).any():
            position = int(np.argmax(chance > PLAUSIBLE))
            remedy = (
                f"Give priors that keep it {kept}"
                if forecast.fit.method == "prior"
                else "Forecast nearer to the data"
            )
            raise DataError(
                f"{row_namer(forecast.frame)(part.start + position)}: {fault} there, with "
                f"probability {chance[position]:.1%}, and {rule} cannot be. {remedy}, or use "
                f"the {link} link."
            )


@np.errstate(over="ignore", invalid="ignore")
def held_notes(forecast: Forecast, weight: Array) -> tuple[str, ...]:
    """An average of probabilities may hold a few rows at 1, if that hardly changes it.

    Any other average of rows that are out of range is refused.
    """
    if (unheld := _unheld(forecast)) and not unheld[0].link.is_linear:
        (linear, allowed, values), excess, total = unheld, 0.0, 0.0
        for part in chunks(len(forecast.rows), POINTS):
            p = linear.value(values, part)
            excess += float(np.maximum(p - allowed.upper, 0).mean(axis=0) @ weight[part])
            total += float(p.mean(axis=0) @ weight[part])
        if (share := excess / (total or 1)) <= MOST_HELD:
            return (HELD.format(share),) if share >= 0.001 else ()
    refuse_out_of_range(forecast)
    return ()


def _unheld(forecast: Forecast) -> tuple[Linear, Bounds, Values] | None:
    """If the first argument's link can leave its range: its predictor, the range, and draws."""
    fit, rows, regression = forecast.fit, forecast.rows, forecast.fit.structure.regression
    if not regression or not regression.link.can_leave(allowed := regression.argument.range):
        return None
    evenly = fit.posterior.evenly
    values = evenly(POINTS) if evenly else fit.values()
    values = rows.with_new_groups(values, np.random.default_rng(0))
    return rows.linear[regression.argument.name].without_left_out, allowed, values
