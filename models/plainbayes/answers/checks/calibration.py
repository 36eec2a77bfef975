"""P-values from replicates, and one threshold for the whole table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plainbayes.maths.arrays import Array

# The two add up to 1 table in 20.
REPLICATES_ALARM = 0.04
PRIOR_ALARM = 0.01


@dataclass(frozen=True)
class Evidence:
    """A statistic of the data, and of each replicate."""

    observed: float
    replicates: Array
    label: str
    two_sided: bool

    @property
    def usual(self) -> float:
        return float(np.nanmedian(self.replicates))

    def p_values(self) -> Array:
        """For the data and then each replicate: the share of all that are at least as extreme."""
        values = np.append(self.observed, self.replicates)
        ordered = np.sort(values[~np.isnan(values)])
        count = len(ordered) - np.searchsorted(ordered, values, "left")
        if self.two_sided:
            count = 2 * np.minimum(count, np.searchsorted(ordered, values, "right"))
        return np.where(np.isnan(values), 1, np.minimum(count / len(ordered), 1))

    def surprise(self) -> Array:
        """−log p. The distance from the mean breaks ties, which are many among few replicates."""
        values = np.nan_to_num(np.append(self.observed, self.replicates), posinf=0, neginf=0)
        distance = np.nan_to_num(np.abs(values - values.mean()) / (values.std() or 1))
        return 1e-7 * distance - np.log(self.p_values())


def worst_of(candidates: Sequence[Evidence]) -> tuple[int, Evidence]:
    """The candidate that is furthest out in the data, against each replicate's own furthest.

    So the p-value allows for the search. All are put on the scale of the one that is chosen.
    """
    if len(candidates) == 1:
        return 0, candidates[0]
    values = np.nan_to_num([np.append(one.observed, one.replicates) for one in candidates])
    centres, spreads = values[:, 1:].mean(axis=1), values[:, 1:].std(axis=1) + 1e-9
    scores = (values - centres[:, None]) / spreads[:, None]
    worst = (np.abs(scores) if candidates[0].two_sided else scores).argmax(axis=0)
    chosen = int(worst[0])
    furthest = centres[chosen] + spreads[chosen] * scores[worst, np.arange(len(worst))]
    furthest = np.where(worst == chosen, values[chosen], furthest)
    return chosen, replace(candidates[chosen], replicates=furthest[1:])


def judge(tables: Sequence[Sequence[Evidence]]) -> tuple[list[bool], float]:
    """Which statistics fail, and the p-value below which one does.

    Each inner list was measured on the same replicates, so its least p-value has a known
    distribution (Westfall and Young's method): checks that agree, or cannot fail on these data,
    cost the others nothing. The lists share the rate of false alarms by their lengths.
    """
    failed: list[bool] = []
    thresholds, total = [], sum(map(len, tables))
    for table in filter(None, tables):
        surprise = np.array([evidence.surprise() for evidence in table])
        worst = np.sort(surprise.max(axis=0))
        allowed = max(1, int(REPLICATES_ALARM * len(table) / total * len(worst)))
        limit = worst[-allowed - 1]
        failed += (surprise[:, 0] > limit).tolist()
        thresholds.append(float(np.exp(-limit)))
    return failed, min([REPLICATES_ALARM, *thresholds])
