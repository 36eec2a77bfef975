"""The spread and the shape of the residuals, and measurements that are lopsided."""

from functools import lru_cache

import numpy as np
from scipy import special

from plainbayes.answers.checks.baseline import Baseline, divide
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample
from plainbayes.answers.checks.statistics import Candidates, Statistic, contrasts, ranks
from plainbayes.maths.arrays import Array
from plainbayes.modelling.families.base import Family

FEWEST_FOR_A_SHAPE = 8
FEW_VALUES = 7
CLOSE_ENOUGH = 0.005  # as 1 − r² of a Normal plot. Rounding alone can do as much
FEWEST_ROWS = 20
PILE = 0.05  # the share of rows at one end that can move a mean
OUTLYING = 0.03  # the share of rows that may be outliers, rather than a long tail


def spread(baseline: Baseline, sample: Sample) -> Candidates:
    """The slope of the residuals' sizes along each predictor, and along the fitted values.

    Hazards or odds that are not proportional show here: they stretch the residuals of some rows.
    """
    family = baseline.family
    if not baseline.fitted_spread or not family.support.ordered:
        return baseline.saturated or "The model has no spread of its own to share among the rows."
    if baseline.freedom < FEWEST_FOR_A_SHAPE:
        return "There are too few rows to compare their spreads."
    along = list(contrasts(baseline, sample))
    if len({name for name, _, _ in along}) > 1 and np.ptp(baseline.predictor):
        fitted = ranks(baseline.predictor) - len(baseline.rows) / 2
        along.append(("", "as the fitted value rises", fitted / np.linalg.norm(fitted)))

    @lru_cache(1)
    def sizes(tables: Refit) -> Array:
        """Only the square of a Pearson residual has the same mean in every row."""
        power = 2 if baseline.seen is None else 1
        found = divide(np.abs(tables.residuals), baseline.residual_sds) ** power
        return divide(found - found.mean(axis=1, keepdims=True), found.std(axis=1, keepdims=True))

    def statistic(column: str, where: str, contrast: Array) -> Statistic:
        def describe(observed: float, usual: float, failed: bool) -> str:
            if not failed:
                return "The rows are spread as the model expects, along each predictor and time."
            seen = f"The rows are {'more' if observed > usual else 'less'} spread out {where}"
            assumed = proportional(family)
            return f"{seen}, so the {assumed} are not proportional." if assumed else f"{seen}."

        label = f"spread {where}, in standard errors"
        return Statistic(
            lambda tables: sizes(tables) @ contrast, label, describe, True, None, column
        )

    return [statistic(*one) for one in along] or "There is no predictor for the spread to follow."


def proportional(family: Family) -> str:
    """What one spread for all rows makes proportional, if anything."""
    return "hazards" if family.support.is_time else "odds" if family.support.labelled else ""


def shape(baseline: Baseline) -> Candidates:
    """1 − r² of the residuals' Normal plot, which is Shapiro and Francia's statistic."""
    if baseline.saturated or baseline.seen is None:
        return baseline.saturated or "The shape of counts is seen in their dispersion and zeros."
    if baseline.freedom < FEWEST_FOR_A_SHAPE:
        return "There are too few rows to show a shape."
    rows = len(baseline.rows)
    if values := few_values(baseline):
        return [
            Statistic(
                lambda tables: rows - 1.0 - (np.diff(np.sort(tables.outcome)) > 0).sum(axis=1),
                "rows that repeat a value",
                lambda *_: f"The outcome has only {values} different values, in {rows:,} rows.",
            )
        ]
    scores = _scores(rows)

    def measure(tables: Refit) -> Array:
        fitting = divide((np.sort(tables.residuals) @ scores) ** 2, tables.sum_of_squares)
        return np.maximum(1 - fitting, CLOSE_ENOUGH)

    def describe(observed: float, usual: float, failed: bool) -> str:
        have = "do not have" if failed else "have about"
        return f"The values {have} the shape of the {baseline.family.title} model."

    return [Statistic(measure, "distance from the model's shape", describe)]


def looks_lognormal(baseline: Baseline) -> bool:
    """Whether the logarithms of the positive values over their fitted ones are well like a Normal.

    1 − r² of a Normal plot is under 2 / n^0.9 in about 19 Normal samples of 20.
    """
    positive = baseline.outcome > 0
    fitted = np.broadcast_to(baseline.centre.arguments[0][0], positive.shape)
    logs = np.sort(np.log(baseline.outcome / fitted)[positive])
    if (rows := len(logs)) < FEWEST_ROWS:
        return False
    return bool(1 - np.corrcoef(logs, _scores(rows))[0, 1] ** 2 < max(2 / rows**0.9, CLOSE_ENOUGH))


def _scores(rows: int) -> Array:
    """The expected Normal order statistics, scaled to a length of 1."""
    scores = special.ndtri((np.arange(rows) + 0.625) / (rows + 0.25))
    return scores / np.linalg.norm(scores)


def few_values(baseline: Baseline) -> int:
    """How many values there are, if a continuous outcome has as few as a rating. Otherwise 0."""
    seen, counts = baseline.seen, np.unique(baseline.outcome, return_counts=True)[1]
    exact = seen is not None and np.array_equal(seen.low, seen.high)
    few = len(counts) <= min(FEW_VALUES, len(baseline.rows) / 5) and (counts == 1).sum() < 2
    return len(counts) if exact and few else 0


def find_limits(baseline: Baseline) -> dict[float, str]:
    """The ends of a measurement at which its values pile up, each with the side that it censors.

    The pile must cut off the rest, and not lie apart from it. 0, 1 and 100 are often true bounds.
    """
    seen, (values, counts) = baseline.seen, np.unique(baseline.outcome, return_counts=True)
    if seen is None or not np.array_equal(seen.low, seen.high) or len(values) < FEWEST_ROWS:
        return {}
    least = max(PILE * counts.sum(), 5, 3 * counts[1:-1].max())
    ends = ("left", values, counts[0]), ("right", values[::-1], counts[-1])
    return {
        float(x[0]): side
        for side, x, count in ends
        if count >= least and x[0] not in (0, 1, 100) and abs(x[1] - x[0]) < abs(x[11] - x[1])
    }


def find_lopsided(baseline: Baseline, data: Refit) -> str:
    """A spike of equal values, or skew: either sets the mean apart from the values' centre."""
    if any(baseline.family.support.bounds.finite):  # such a family is lopsided itself
        return ""
    residuals = data.residuals[0]
    values, counts = np.unique(baseline.outcome, return_counts=True)
    many = len(residuals) >= FEWEST_ROWS
    piled = baseline.seen is not None and np.array_equal(baseline.seen.low, baseline.seen.high)
    if (share := counts.max() / counts.sum()) > 1 / 3 and many and piled:
        return f"{share:.0%} of the values are {values[counts.argmax()]:.15g}"
    skewed = (many and _is_skewed(residuals)) or _are_amounts(baseline, data)
    return "The values are skewed" if skewed else ""


def fits_means(family: Family) -> bool:
    """Whether a family of measurements is fitted by their mean, as it is by least squares."""
    return family.reduction == "moments"


def _is_skewed(residuals: Array) -> bool:
    """One tail is three times the other, or the mean is off the median even without outliers.

    For a symmetric sample, mean − median has a standard error of about 0.95 mean|x − median| / √n.
    """
    tails = np.diff(np.quantile(residuals, [0.1, 0.5, 0.9]))
    trim = int(np.ceil(OUTLYING * len(residuals)))
    body = np.sort(residuals - np.median(residuals))[trim:-trim]
    off_centre = abs(body.mean()) > 2 * np.abs(body).mean() / np.sqrt(len(body))
    return bool(tails.max() > 3 * tails.min() or off_centre)


def _are_amounts(baseline: Baseline, data: Refit) -> bool:
    """The values have one sign, come near zero, and reach far out on the other side.

    A small sample of costs or durations is known by this, though it is too few to prove its skew.
    """
    outcome = baseline.outcome
    if outcome.min() < 0 < outcome.max():
        return False
    errors = (outcome - data.expected.mean.mean(axis=0)) * np.sign(outcome.sum())
    low, high = np.quantile(errors, [0.25, 0.75])
    near_zero = high - low > np.median(np.abs(outcome)) / 4
    return bool(near_zero and (data.residuals[0] ** 3).sum() * outcome.sum() > 0)
