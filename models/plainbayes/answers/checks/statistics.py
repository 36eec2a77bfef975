"""The statistics of dispersion, zeros, extremes and groups.

Each check gives its candidates, of which the worst is judged; or the reason why it cannot apply.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from plainbayes.answers.checks.baseline import Baseline, Runs, divide
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample, against_population
from plainbayes.data.design import GroupTerm
from plainbayes.data.labels import label
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.zeros import ZERO
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.digits import format_number


@dataclass(frozen=True)
class Statistic:
    """`measure` gives one number for each table, and `label` says what it is.

    `describe(observed, usual, failed)` gives a sentence; `usual` is the replicates' median. If
    `shown_as` is set, the scale is shifted so that the data's statistic has that value.

    It looks along `column`, with each group of `within` apart. `pattern` is what it looks for: a
    direction of the residuals, or the rows' units. `bend` says that the model has the line already,
    and `term` is what would follow the pattern in a formula.
    """

    measure: Callable[[Refit], Array]
    label: str
    describe: Callable[[float, float, bool], str]
    two_sided: bool = False
    shown_as: float | None = None
    column: str = ""
    within: str = ""
    pattern: Array | None = None
    bend: bool = False
    unshrunk: Callable[[Refit], Array] | None = None  # the plain correlation, for its size
    term: str = ""


type Candidates = list[Statistic] | str


def gathered(found: list[Statistic | str], otherwise: str) -> Candidates:
    """Those that apply, or else the first reason."""
    return [one for one in found if isinstance(one, Statistic)] or str([*found, otherwise][0])


def contrasts(baseline: Baseline, sample: Sample) -> Iterator[tuple[str, str, Array]]:
    """Centred unit vectors along each predictor and time: a column, a phrase, and the vector."""
    found = []
    for name, index in sample.factors.items():
        levels, firsts = np.unique(index, return_index=True)
        for level, row in list(zip(levels, firsts, strict=True))[len(levels) == 2 :]:
            where = f"where {name} is {label(sample.frame[name].iloc[row])}"
            found.append((name, where, 1.0 * (index[baseline.rows] == level)))
    for name, places in {**sample.numbers, **sample.times}.items():
        found.append((name, f"as {name} rises", ranks(places[baseline.rows])))
    for name, where, vector in found:
        if np.ptp(vector):
            centred = vector - vector.mean()
            yield name, where, centred / np.linalg.norm(centred)


def ranks(values: Array) -> Array:
    """Ties share their mean rank."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[index]


def short(x: float) -> str:
    return format_number(x, 3 if abs(x) >= 10 else 2)


def groupings(structure: Structure) -> tuple[GroupTerm, ...]:
    return structure.regression.design.groups if structure.regression else ()


def dispersion(structure: Structure, baseline: Baseline) -> Candidates:
    """Σ r² over its degrees of freedom, which for counts is Pearson's statistic."""
    if baseline.saturated:
        return baseline.saturated
    if baseline.fitted_spread:
        return f"The model fits the spread itself, through {baseline.fitted_spread}."
    if any(len(term.levels) == structure.observations.count for term in groupings(structure)):
        return "The model fits the spread itself, through an effect for each row."

    def describe(observed: float, usual: float, failed: bool) -> str:
        return f"The variance of the rows is {short(observed)} times what the model expects."

    def measure(tables: Refit) -> Array:
        return tables.sum_of_squares / baseline.freedom

    return [Statistic(measure, "variance over the model's variance", describe, two_sided=True)]


def zeros(structure: Structure, baseline: Baseline, sample: Sample) -> Candidates:
    """The zeros, less the number expected; or where the model fits that, how they lie."""
    if structure.request.censoring:
        return "Censoring or truncation can hide zeros."
    if ZERO.name in baseline.family.names:
        found = [_zeros_along(*one) for one in contrasts(baseline, sample)]
        return found or "The model fits the share of zeros itself."
    if not baseline.family.support.whole:
        return "The outcome is a measurement, not a count."
    if baseline.saturated:
        return baseline.saturated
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

    return [Statistic(measure, "rows that are zero", describe, shown_as=count)]


def _zeros_along(column: str, where: str, contrast: Array) -> Statistic:
    def measure(tables: Refit) -> Array:
        return divide(tables.surplus_zeros @ contrast, np.sqrt(variance(tables) @ contrast**2))

    def variance(tables: Refit) -> Array:
        chance = (tables.outcome == 0) - tables.surplus_zeros
        return chance * (1 - chance)

    def describe(observed: float, usual: float, failed: bool) -> str:
        if not failed:
            return "The share of zeros follows the model along each predictor."
        return f"There are {'more' if observed > 0 else 'fewer'} zeros than expected {where}."

    label = f"zeros along {column}, in standard errors"
    return Statistic(measure, label, describe, two_sided=True, column=column)


def extremes(baseline: Baseline, sample: Sample, data: Refit) -> Candidates:
    """The largest studentised residual; for counts, the least tail probability as a z-score."""
    if baseline.saturated:
        return baseline.saturated
    if baseline.rescaled and baseline.spreads.total(1 - baseline.leverage).max() < 1.5:
        return "There are too few rows to tell an outlier from a wide spread."

    def suspects(tables: Refit) -> tuple[Array, Array]:
        if baseline.seen is None:
            return _least_likely(tables)
        scores = divide(np.abs(tables.residuals), baseline.residual_sds)
        return scores.argmax(axis=1), scores.max(axis=1)

    worst = np.bincount(suspects(data)[0]).argmax()
    row, value = sample.frame.index[baseline.rows[worst]], baseline.outcome[worst]

    def describe(observed: float, usual: float, failed: bool) -> str:
        verdict = "further out than the model allows" if failed else "within the model's range"
        return f"The most unusual value, {value:.15g} in row {row}, is {verdict}."

    return [
        Statistic(lambda tables: suspects(tables)[1], "most unusual row, as a z-score", describe)
    ]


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


def groups(structure: Structure, baseline: Baseline, sample: Sample) -> Candidates:
    found = [_between(structure, baseline, by, index) for by, index in sample.units.items()]
    return gathered(found, "No column looks like repeated units. Name a column of units with by=.")


def _between(structure: Structure, baseline: Baseline, by: str, index: Array) -> Statistic | str:
    """The mean square between units, over that within them where the rows are overdispersed."""
    units = Runs.of(index[baseline.rows])
    if len(units) < 2:
        return f"There is only one {by} to look at."
    if baseline.clusters and units.lie_within(baseline.clusters):
        return f"With cluster=, the intervals already allow for each {by}."
    weights = units.normalised(baseline.weights)
    cells = units.crossed(baseline.groups)
    absorbed = (cells.total(weights * baseline.levels) ** 2).sum()
    absorbed += (units.total(weights * baseline.columns.T) ** 2).sum()
    between = len(units) - absorbed
    within = baseline.freedom - between
    modelled = [term.variables for term in groupings(structure) if "Intercept" in term.names]
    if between < 0.5 or (by,) in [*modelled, structure.request.by]:
        return f"The model already gives each {by} a level of its own."
    if within < 0.5 and (baseline.fitted_spread or baseline.saturated):
        return f"Each {by} has one row, so their differences cannot be told from the rows' spread."
    # Where the model fits the spread, the rows within units are the only yardstick.
    floor = 1e-12 if baseline.fitted_spread or against_population(structure) else 1.0

    def measure(tables: Refit) -> Array:
        squares = (units.total(tables.residuals * weights) ** 2).sum(axis=1)
        rest = (tables.sum_of_squares - squares) / max(within, 1)
        return squares / between / np.maximum(rest, floor)

    def describe(observed: float, usual: float, failed: bool) -> str:
        return (
            f"The variance between the {len(units):,} groups of {by} is {short(observed)} times "
            f"what chance explains."
        )

    label = f"variance between groups of {by}, over chance"
    return Statistic(measure, label, describe, column=by, pattern=units.index)
