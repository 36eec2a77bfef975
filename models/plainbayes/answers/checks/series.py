"""Cycles along a time, and how long the rest of a series remembers."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from plainbayes.answers.checks.baseline import Baseline, Runs, divide, orthonormal
from plainbayes.answers.checks.calls import term
from plainbayes.answers.checks.columns import holds_numbers
from plainbayes.answers.checks.order import FEWEST_PAIRS, UNNAMED
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample
from plainbayes.answers.checks.statistics import Candidates, Statistic
from plainbayes.data.dates import as_dates, holds_dates
from plainbayes.maths.arrays import Array

WANDERING = 0.8  # a correlation of neighbours from which a level hardly returns
FEWEST_RETURNS = 50  # n (1 − rho), which a walk of n steps seldom passes once it is detrended
FEWEST_CYCLES = 3
_DAYS: dict[float, tuple[str, str]] = {
    365.25: ("season({})", "a year"),
    7: ('season({}, period="week")', "a week"),
    1: ('season({}, period="day")', "a day"),
}
_STEPS: dict[float, tuple[str, str]] = {
    steps: (f"s({{}}, period={steps})", str(steps)) for steps in (4, 7, 12, 24, 52)
}


def season(baseline: Baseline, sample: Sample) -> Candidates:
    """An F statistic for each common period that the times can show twice.

    Cycles are sought in what each time adds to the one before, or a wandering level would pass for
    one.
    """
    found = [one for name in sample.times for one in _cycles(baseline, sample, name)]
    return found or ("No time has enough rows to show a cycle twice." if sample.times else UNNAMED)


def _cycles(baseline: Baseline, sample: Sample, name: str) -> Iterator[Statistic]:
    column = sample.frame[name].iloc[baseline.rows]
    if holds_numbers(column):
        times, periods = column.to_numpy(float), _STEPS
    elif holds_dates(column):
        dates = as_dates(column)
        times, periods = ((dates - dates.min()).dt.total_seconds() / 86400).to_numpy(), _DAYS
    else:
        return
    points, line = Runs.of(times), _beyond(baseline, _line(baseline, times))
    if min(len(points), baseline.freedom) < 2 * FEWEST_PAIRS:
        return
    weights, step = points.normalised(baseline.weights), np.median(np.diff(np.unique(times)))

    @lru_cache(1)
    def news(tables: Refit) -> Array:
        series = points.total(_without(line, tables.residuals) * weights)
        return series[:, 1:] - _correlation(series)[:, None] * series[:, :-1]

    def statistic(whole: Array, waves: Array, text: str, length: str) -> Statistic:
        def measure(tables: Refit) -> Array:
            explained, count = ((news(tables) @ waves) ** 2).sum(axis=1), waves.shape[1]
            left = np.maximum((news(tables) ** 2).sum(axis=1) - explained, 1e-9)
            return explained / count / left * (len(waves) - count)

        def describe(observed: float, usual: float, failed: bool) -> str:
            seen = f"have a cycle of {length}" if failed else "show no clear cycle"
            return f"Against the model, {baseline.subject} {seen} along {name}."

        label = f"cycle of {length} along {name}, over chance"
        return Statistic(measure, label, describe, column=name, pattern=whole, term=text)

    for period, (text, length) in periods.items():
        if 3.5 * step <= period <= np.ptp(times) / 2:
            overtone = period > 5 * step and period / 2 not in periods
            turns = np.outer(times - times.min(), (1, 2) if overtone else (1,)) / period
            whole = np.hstack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])
            whole = whole * baseline.weights[:, None]
            if (left := _without(line, _beyond(baseline, whole).T)).size:
                waves = orthonormal(points.total(left * weights).T[1:])
                yield statistic(whole, waves, text.format(term(name)), length)


def memory(baseline: Baseline, at: Array, residuals: Array, waves: Array | None) -> str:
    """The term for what a line and any `waves` leave of a series: "walk", "ar", or "" for noise.

    A row's own noise weakens the correlations at all lags alike, so rho is their ratio from one lag
    to the next. It is a walk unless the series is long enough to show that the level returns.
    A cycle that is seen fewer than three times may itself be such wandering.
    """
    points, known = Runs.of(at), _line(baseline, at)
    if waves is not None and np.diff(points.total(waves[:, 0]) > 0).sum() < 2 * FEWEST_CYCLES:
        waves = None
    known = _beyond(baseline, known if waves is None else np.hstack([known, waves]))
    series = points.total(_without(known, residuals) * points.normalised(baseline.weights))
    lags = np.array([_correlation(series, lag) for lag in range(1, 5)])
    if lags[0] < 2 / np.sqrt(len(points)):
        return ""
    rho = divide(lags[1:].sum(), lags[:-1].sum())
    wanders = lags[0] >= WANDERING or rho >= max(1 - FEWEST_RETURNS / len(points), 0.5)
    return "walk" if wanders else "ar"


def _line(baseline: Baseline, times: Array) -> Array:
    return (baseline.weights * (times - np.average(times, weights=baseline.weights**2)))[:, None]


def _beyond(baseline: Baseline, columns: Array) -> Array:
    """An orthonormal basis of the part of the columns that the model cannot follow."""
    columns = divide(columns, np.linalg.norm(columns, axis=0))
    basis, lengths, _ = np.linalg.svd(columns - baseline.fitted(columns.T).T, full_matrices=False)
    return basis[:, lengths > 0.1]


def _without(basis: Array, values: Array) -> Array:
    return values - (values @ basis) @ basis.T


def _correlation(series: Array, lag: int = 1) -> Array:
    return divide((series[..., lag:] * series[..., :-lag]).sum(axis=-1), (series**2).sum(axis=-1))
