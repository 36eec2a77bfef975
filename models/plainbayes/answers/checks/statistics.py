"""The statistics of dispersion, zeros, extremes and groups. Each returns a Statistic, or the
reason why it cannot apply."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from plainbayes.answers.checks.baseline import Baseline, Runs, divide
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample, against_population
from plainbayes.data.design import GroupTerm
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.digits import format_number

_SINGLE_TRIALS = "Each row is a single trial, so its mean fixes its whole distribution."


@dataclass(frozen=True)
class Statistic:
    """`measure` gives one number for each table, and `label` says what it is.

    `describe(observed, usual, failed)` gives a sentence; `usual` is the replicates' median. If
    `shown_as` is set, the scale is shifted so that the data's statistic has that value.
    """

    measure: Callable[[Refit], Array]
    label: str
    describe: Callable[[float, float, bool], str]
    two_sided: bool = False
    shown_as: float | None = None


def short(x: float) -> str:
    return format_number(x, 3 if abs(x) >= 10 else 2)


def group_terms(structure: Structure) -> tuple[GroupTerm, ...]:
    return structure.regression.design.groups if structure.regression else ()


def dispersion(structure: Structure, baseline: Baseline, sample: Sample) -> Statistic | str:
    """Pearson's Σ r² over its degrees of freedom."""
    if baseline.single_trials:
        return _SINGLE_TRIALS
    if baseline.fitted_spread:
        return f"The model fits the spread itself, through {baseline.fitted_spread}."
    if any(len(term.levels) == structure.observations.count for term in group_terms(structure)):
        return "The model fits the spread itself, through an effect for each row."

    def describe(observed: float, usual: float, failed: bool) -> str:
        return f"The variance of the rows is {short(observed)} times what the model expects."

    return Statistic(
        lambda tables: (tables.residuals**2).sum(axis=1) / baseline.freedom,
        "variance over the model's variance",
        describe,
        two_sided=True,
    )


def zeros(structure: Structure, baseline: Baseline, sample: Sample) -> Statistic | str:
    """The number of zeros, less the number that the refitted model expects."""
    if not baseline.family.support.whole:
        return "The outcome is a measurement, not a count."
    if baseline.single_trials:
        return _SINGLE_TRIALS
    count = int((sample.frame[structure.response.outcome][sample.checked] == 0).sum())

    def measure(tables: Refit) -> Array:
        # Without zeros, the expected number alone must not raise an alarm.
        expected = tables.expected.distribution.density(0.0).sum(axis=1) if count else 0.0
        return (tables.outcome == 0).sum(axis=1) - expected

    def describe(observed: float, usual: float, failed: bool) -> str:
        if not count:
            return "No row is zero."
        rows = "1 row is" if count == 1 else f"{count:,} rows are"
        return f"{rows} zero, and the model expects about {max(round(usual), 0):,}."

    return Statistic(measure, "rows that are zero", describe, shown_as=count)


def extremes(
    structure: Structure, baseline: Baseline, sample: Sample, data: Refit
) -> Statistic | str:
    """The largest studentised residual; for counts, the least tail probability as a z-score."""
    if baseline.single_trials:
        return _SINGLE_TRIALS
    if baseline.rescaled and baseline.spreads.total(1 - baseline.leverage).max() < 1.5:
        return "There are too few rows to tell an outlier from a wide spread."
    left = np.sqrt(np.where(baseline.leverage < 1 - 1e-9, 1 - baseline.leverage, 0))

    def suspects(tables: Refit) -> tuple[Array, Array]:
        if baseline.family.support.whole:
            return _least_likely(tables)
        scores = divide(np.abs(tables.residuals), left)
        return scores.argmax(axis=1), scores.max(axis=1)

    worst = np.bincount(suspects(data)[0]).argmax()
    row, value = sample.frame.index[baseline.rows[worst]], baseline.outcome[worst]

    def describe(observed: float, usual: float, failed: bool) -> str:
        verdict = "further out than the model allows" if failed else "within the model's range"
        return f"The most unusual value, {value:.15g} in row {row}, is {verdict}."

    return Statistic(lambda tables: suspects(tables)[1], "most unusual row, as a z-score", describe)


def _least_likely(tables: Refit) -> tuple[Array, Array]:
    """Tail probabilities are dear, so only three suspects of each table get one.

    Pearson's residual overrates a single event where few are expected. Bernstein's bound does not.
    """
    expected = tables.expected
    excess = tables.outcome - expected.mean
    bound = divide(excess, np.sqrt(expected.sd**2 + np.abs(excess) / 3))
    high = np.column_stack([bound.argmax(axis=1), tables.residuals.argmax(axis=1)])
    low = bound.argmin(axis=1, keepdims=True)

    def at(rows: Array) -> tuple[Distribution, Array]:
        def choose(values: Array) -> Array:
            return np.take_along_axis(np.broadcast_to(values, excess.shape), rows, axis=1)

        return expected.pick(choose).distribution, choose(tables.outcome)

    (above, most), (below, least) = at(high), at(low)
    rows, tail = np.hstack([high, low]), np.hstack([above.sf(most - 1), below.cdf(least)])
    scores = -special.ndtri(np.clip(tail, 1e-300, 0.5))
    return rows[np.arange(len(rows)), scores.argmax(axis=1)], scores.max(axis=1)


def groups(structure: Structure, baseline: Baseline, sample: Sample) -> Statistic | str:
    """The mean square between units, over that within them where the rows are overdispersed."""
    by = sample.by
    if by is None:
        return "Name a column of units with by=."
    units = Runs.of(sample.units[baseline.rows])
    if len(units) < 2:
        return f"There is only one {by} to look at."
    weights = units.normalised(baseline.weights)
    cells = Runs.of(units.index * len(baseline.groups) + baseline.groups.index)
    absorbed = (cells.total(weights * baseline.levels) ** 2).sum()
    absorbed += (units.total(weights * baseline.columns.T) ** 2).sum()
    between = len(units) - absorbed
    within = baseline.freedom - between
    modelled = [term.variables for term in group_terms(structure) if "Intercept" in term.names]
    if between < 0.5 or (by,) in [*modelled, structure.request.by]:
        return f"The model already gives each {by} a level of its own."
    if within < 0.5 and (baseline.fitted_spread or baseline.single_trials):
        return f"Each {by} has one row, so their differences cannot be told from the rows' spread."
    # Where the model fits the spread, the rows within units are the only yardstick.
    floor = 1e-12 if baseline.fitted_spread or against_population(structure) else 1.0

    def measure(tables: Refit) -> Array:
        squares = (units.total(tables.residuals * weights) ** 2).sum(axis=1)
        rest = ((tables.residuals**2).sum(axis=1) - squares) / max(within, 1)
        return squares / between / np.maximum(rest, floor)

    def describe(observed: float, usual: float, failed: bool) -> str:
        return (
            f"The variance between the {len(units):,} groups of {by} is {short(observed)} times "
            f"what chance explains."
        )

    return Statistic(measure, f"variance between groups of {by}, over chance", describe)
