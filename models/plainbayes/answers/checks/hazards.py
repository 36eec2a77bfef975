"""Whether hazards are proportional, by Schoenfeld's residuals.

Quantile residuals must guess at the censored times, and so miss much that these find.
"""

import numpy as np

from plainbayes.answers.checks.baseline import Baseline, divide
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample
from plainbayes.answers.checks.statistics import Statistic, contrasts, ranks
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure

FEWEST_EVENTS = 20


def proportional_hazards(
    structure: Structure, baseline: Baseline, sample: Sample, data: Refit
) -> list[Statistic]:
    """None unless the model has such hazards, and each time is an event or a lower limit.

    At each event, the row's predictor is set against its mean over the rows at risk, weighted by
    their hazards. The statistic is the trend of that in the events' order, and is standard Normal.
    """
    family, seen = baseline.family, baseline.seen
    if not family.support.is_time or seen is None or structure.request.zeros:
        return []
    events = seen.low == seen.high
    plain = (events | np.isinf(seen.high)).all() and np.isinf(seen.ceiling).all()
    if not plain or events.sum() < FEWEST_EVENTS or [*structure.regressions] != family.names[:1]:
        return []
    times = seen.low[events]
    hazard = -baseline.centre.distribution.log_tail(np.median(times), upper=True)[0]
    lateness = (ranks(times) - len(times) / 2) / len(times)

    def at_risk(values: Array) -> Array:
        return _from(seen.low, times, values) - _from(seen.floor, times, values)

    def statistic(column: str, where: str, contrast: Array) -> Statistic:
        total = at_risk(hazard)
        mean, square = (divide(at_risk(hazard * contrast**k), total) for k in (1, 2))
        variance = np.maximum(square - mean**2, 0)
        weights = lateness - divide(lateness @ variance, variance.sum())
        found = divide(weights @ (contrast[events] - mean), np.sqrt(weights**2 @ variance))

        def measure(tables: Refit) -> Array:
            return np.atleast_1d(found) if tables is data else tables.outcome @ contrast

        def describe(observed: float, usual: float, failed: bool) -> str:
            if not failed:
                return "The hazards stay in proportion over time, along each predictor."
            change = "comes later" if observed > 0 else "comes earlier"
            return f"The hazards are not proportional: {where}, the risk {change}."

        label = f"drift of the hazard ratio of {column}, in standard errors"
        return Statistic(measure, label, describe, two_sided=True, column=column)

    return [statistic(*one) for one in contrasts(baseline, sample)]


def _from(ends: Array, times: Array, values: Array) -> Array:
    """For each time, the sum of the values whose end is no earlier."""
    order = np.argsort(ends)
    sums = np.append(np.cumsum(values[order][::-1])[::-1], 0)
    return sums[np.searchsorted(ends[order], times)]
