"""Measurements that are lopsided rather than heavy-tailed, such as revenue for each visitor."""

from dataclasses import dataclass

import numpy as np

from plainbayes.answers.checks.baseline import Baseline, divide
from plainbayes.answers.checks.replicates import Refit
from plainbayes.maths.arrays import Array
from plainbayes.modelling.families.base import Family

FEWEST_ROWS = 20
OUTLYING = 0.03  # the share of rows that may be outliers, rather than a long tail


@dataclass(frozen=True)
class Lopsided:
    """`upward` says that the long tail is the upper one.

    `means_hold` says that the fit estimates means, from enough rows for each to be nearly Normal.
    """

    reason: str
    upward: bool
    means_hold: bool


def find_lopsided(baseline: Baseline, data: Refit) -> Lopsided | None:
    """A spike of equal values, or skew: either sets the mean apart from the values' centre.

    Means hold by Cochran's rule, as Sugden, Smith and Jones refined it: n > 28 + 25 skewness².
    """
    if any(baseline.family.support.bounds.finite):  # such a family is lopsided itself
        return None
    residuals, groups = data.residuals[0], baseline.groups
    values, counts = np.unique(baseline.outcome, return_counts=True)
    many = len(residuals) >= FEWEST_ROWS
    if (share := counts.max() / counts.sum()) > 1 / 3 and many:
        reason = f"{share:.0%} of the values are {values[counts.argmax()]:.15g}"
    elif (many and _is_skewed(residuals)) or _are_amounts(baseline, data):
        reason = "The values are skewed"
    else:
        return None
    rows = groups.total(np.ones(len(residuals)))
    skewness = divide(groups.total(residuals**3) / rows, (groups.total(residuals**2) / rows) ** 1.5)
    for_each_mean = divide(np.ones(1), baseline.leverage.max(keepdims=True))
    enough = for_each_mean if baseline.columns.size else rows
    means_hold = fits_means(baseline.family) and bool((enough > 28 + 25 * skewness**2).all())
    return Lopsided(reason, bool((residuals**3).sum() > 0), means_hold)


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
