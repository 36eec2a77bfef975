"""Whether an estimate compares groups that were seen at different times, as in a ramped test.

An estimate's error is Σ a r. The part of the weights a that follows the time is what a level for
each time would take out, so the residuals' slope along that part tests the adjustment (Hausman).
"""

import numpy as np

from plainbayes.answers.checks.baseline import Runs
from plainbayes.answers.checks.harm import Residuals
from plainbayes.answers.checks.order import FEWEST_PAIRS, Direction, t_statistic
from plainbayes.answers.checks.sample import Sample
from plainbayes.answers.checks.statistics import Statistic
from plainbayes.maths.arrays import Array

# Shares of an estimate's variance that lie between times. Near 1, no adjustment is possible.
EVEN, INSEPARABLE = 0.001, 0.95
MOST_ESTIMATES = 4


def confounding(data: Residuals, sample: Sample) -> list[Statistic]:
    """None unless rows share a time that the model lacks, and unevenly beyond chance."""
    baseline, found = data.baseline, []
    for along, places in sample.times.items():
        times = Runs.of(places[baseline.rows])
        used = along in data.structure.observations.columns.keys
        if used or not 1 < len(times) <= len(baseline.rows) / 2 or baseline.freedom < FEWEST_PAIRS:
            continue
        weights, unit = data.estimates(differences=True).T, times.normalised(baseline.weights)
        totals = times.total(weights * unit)
        shares = np.nan_to_num((totals**2).sum(axis=1) / (weights**2).sum(axis=1))
        chance = (len(times) + 4 * np.sqrt(2 * len(times))) / baseline.individuals
        (uneven,) = np.nonzero((shares > max(EVEN, chance)) & (shares < INSEPARABLE))
        for k in uneven[np.argsort(-shares[uneven])][:MOST_ESTIMATES]:
            found.append(_statistic(data, along, unit * times.spread(totals[k])))
    return found


def _statistic(data: Residuals, along: str, whole: Array) -> Statistic:
    def describe(observed: float, usual: float, failed: bool) -> str:
        seen = "a change over time passes for their effect" if failed else "that does no clear harm"
        return f"The groups or predictors are unevenly spread along {along}, and {seen}."

    left = whole - data.baseline.fitted(whole)
    measure = t_statistic(data.baseline, Direction(left / np.linalg.norm(left), whole, False))
    label = f"shift on adjusting for {along}, in standard errors"
    return Statistic(measure, label, describe, two_sided=True, column=along, pattern=whole)
