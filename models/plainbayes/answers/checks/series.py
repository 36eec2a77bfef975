"""Which terms would follow residuals that are alike from one time to the next."""

import numpy as np
from scipy import special

from plainbayes.answers.checks.baseline import Runs, orthonormal
from plainbayes.answers.checks.calls import term
from plainbayes.answers.checks.columns import holds_numbers
from plainbayes.answers.checks.harm import Misfit
from plainbayes.answers.checks.sample import Sample
from plainbayes.data.dates import as_dates, holds_dates
from plainbayes.maths.arrays import Array

WANDERING = 0.8  # a correlation of neighbours from which a level hardly returns
_DAYS: dict[str, float] = {
    "season({})": 365.25,
    'season({}, period="week")': 7,
    'season({}, period="day")': 1,
}
_STEPS: dict[str, float] = {f"s({{}}, period={steps})": steps for steps in (4, 7, 12, 24, 52)}


def find_season(misfit: Misfit, sample: Sample) -> tuple[str, float | None]:
    """The term for the clearest cycle, and the correlation of neighbours that it leaves; or none.

    Cycles are sought in what each time adds to the one before, or a wandering level would pass for
    one.
    """
    name, baseline = misfit.statistic.column, misfit.baseline
    column = sample.frame[name].iloc[baseline.rows]
    if holds_numbers(column):
        times, periods = column.to_numpy(float), _STEPS
    elif holds_dates(column):
        dates = as_dates(column)
        times, periods = ((dates - dates.min()).dt.total_seconds() / 86400).to_numpy(), _DAYS
    else:
        return "", None
    if any(one.is_cyclic and name in one.along for one in misfit.structure.terms):
        return "", None
    points, times = Runs.of(times), np.unique(times)
    series = points.total(misfit.residuals * points.normalised(baseline.weights))
    line = np.column_stack([np.ones(len(times)), times - times.mean()])
    series = _without(line, series)
    news, step = series[1:] - _correlation(series) * series[:-1], np.median(np.diff(times))
    best: tuple[float, str, float | None] = (0.001, "", None)
    for text, period in periods.items():
        if not 3.5 * step <= period <= np.ptp(times) / 2:
            continue
        angles = 2 * np.pi * np.outer(times - times[0], (1, 2)[: 1 + (period > 5 * step)]) / period
        waves = np.hstack([np.sin(angles), np.cos(angles)])
        count, left = waves.shape[1], _without(waves[1:], news)
        freedom = len(news) - count - 3
        ratio = (float(news @ news) / max(float(left @ left), 1e-300) - 1) * freedom / count
        if freedom > 0 and (p_value := special.fdtrc(count, freedom, max(ratio, 0))) < best[0]:
            best = p_value, text.format(term(name)), _correlation(_without(waves, series))
    return best[1], best[2]


def _without(columns: Array, values: Array) -> Array:
    basis = orthonormal(columns)
    return values - basis @ (basis.T @ values)


def _correlation(values: Array) -> float:
    return float(values[1:] @ values[:-1]) / max(float(values @ values), 1e-300)
