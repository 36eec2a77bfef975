"""Measurements that are lopsided rather than heavy-tailed, such as revenue for each visitor."""

from dataclasses import dataclass

import numpy as np

from plainbayes.checks.baseline import Baseline, divide
from plainbayes.checks.replicates import Refit

FEWEST_ROWS = 20


@dataclass(frozen=True)
class Lopsided:
    """`means_hold` says that the rows are enough for each mean to be nearly Normal even so."""

    reason: str
    means_hold: bool


def find_lopsided(baseline: Baseline, data: Refit) -> Lopsided | None:
    """A spike of equal values, or one tail three times as long as the other.

    Means hold by Cochran's rule, as Sugden, Smith and Jones refined it: n > 28 + 25 skewness².
    """
    if baseline.family.counts or len(baseline.outcome) < FEWEST_ROWS:
        return None
    residuals, groups = data.residuals[0], baseline.groups
    values, counts = np.unique(baseline.outcome, return_counts=True)
    tails = np.diff(np.quantile(residuals, [0.1, 0.5, 0.9]))
    if (share := counts.max() / counts.sum()) > 1 / 3:
        reason = f"{share:.0%} of the values are {values[counts.argmax()]:.15g}"
    elif tails.max() > 3 * tails.min():
        reason = "The values are strongly skewed"
    else:
        return None
    rows = groups.total(np.ones(len(residuals)))
    skewness = divide(groups.total(residuals**3) / rows, (groups.total(residuals**2) / rows) ** 1.5)
    for_each_mean = divide(np.ones(1), baseline.leverage.max(keepdims=True))
    enough = for_each_mean if baseline.columns.size else rows
    return Lopsided(reason, bool((enough > 28 + 25 * skewness**2).all()))
