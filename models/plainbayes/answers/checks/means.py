"""Whether the fitted mean of the rows is the data's mean.

A Normal, Poisson or logistic fit keeps the total by itself. Others weight the rows differently, and
so miss it if their formula is wrong, as when amounts are not in proportion to an offset.
"""

import numpy as np

from plainbayes.answers.checks.baseline import divide
from plainbayes.answers.checks.harm import Residuals
from plainbayes.answers.checks.order import FEWEST_PAIRS, Direction, t_statistic
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import against_population
from plainbayes.answers.checks.statistics import Statistic
from plainbayes.quantity.digits import format_number

LEAST_ERROR = 1 / 3  # of the data's own, so that a miss must be about one standard error to fail


def mean(data: Residuals) -> list[Statistic]:
    """The miss is Σ sd × r, for Pearson's residuals r, less the part that the fit takes out."""
    structure, baseline = data.structure, data.baseline
    support = baseline.family.support
    has_mean = not (support.labelled or support.is_time or structure.request.censoring)
    if not has_mean or against_population(structure) or baseline.freedom < FEWEST_PAIRS:
        return []
    whole = baseline.centre.sd[0] + 0 * baseline.outcome
    left = whole - baseline.fitted(whole)
    if not np.linalg.norm(left) > 0.01 * np.linalg.norm(whole):
        return []
    expected = baseline.expect(data.values)
    errors, residuals = baseline.outcome - expected.mean, expected.residuals(baseline.outcome)
    sds = expected.sd + 0 * errors
    lefts = sds - baseline.fitted(sds)
    parts = lefts * residuals
    variances = [
        (lefts**2).sum(axis=1) * (residuals**2).mean(axis=1),
        (parts**2).sum(axis=1),
        LEAST_ERROR**2 * (errors**2).sum(axis=1),
    ]
    if baseline.clusters:
        variances.append((baseline.clusters.total(parts) ** 2).sum(axis=1))
    found = np.nan_to_num(divide(parts.sum(axis=1), np.sqrt(np.max(variances, axis=0))))
    by_chance = t_statistic(baseline, Direction(left / np.linalg.norm(left), whole, False))

    def measure(tables: Refit) -> np.ndarray:
        return found if tables is data.data else by_chance(tables)

    def describe(observed: float, usual: float, failed: bool) -> str:
        if not failed:
            return "The model's mean of the rows is close to the data's."
        seen = format_number(float(baseline.outcome.mean()), 4)
        side = "below" if observed > 0 else "above"
        return f"The model's mean of the rows is clearly {side} the data's, which is {seen}."

    label = "the data's mean less the model's, in standard errors"
    return [Statistic(measure, label, describe, two_sided=True)]
