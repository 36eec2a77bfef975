"""A posterior as both sides report it, and whether two of them agree."""

import json
import sys
from collections.abc import Iterable, Mapping
from math import hypot
from pathlib import Path
from statistics import NormalDist
from typing import Any

type Posterior = Mapping[str, Mapping[str, float]]

FIELDS = ("mean", "sd", "ess_bulk", "ess_tail", "lower", "upper")
MOST_COMPARED = 5000


def hand_in(summary: Any, seconds: float | None = None, shared: list[str] | None = None) -> None:
    """Write a summary, indexed by variable, to the file named last on the command line.

    `seconds` replaces the whole process's time. Only `shared` variables are compared, if given.
    """
    sizes = summary.filter(["ess_bulk", "ess_tail"])
    least = float(sizes.min(axis=None)) if sizes.size else None
    summary = summary.loc[shared] if shared else summary
    some = summary.iloc[:: -(-len(summary) // MOST_COMPARED)].filter(FIELDS)
    result = {"posterior": some.to_dict("index"), "ess": least, "inner_seconds": seconds}
    Path(sys.argv[-1]).write_text(json.dumps(result))


def disagreement(ours: Posterior, theirs: Posterior) -> tuple[float, str]:
    """The largest gap as a share of what Monte Carlo error allows, and where it is.

    Two correct samplers stay under 1 in about 999 runs of 1,000. Two exact answers must match to
    nine digits. Every variable of the peer's is compared, so one that we lack is a failure.
    """
    # The factor allows for the noise in the effective sample sizes themselves.
    limit = 1.25 * NormalDist().inv_cdf(1 - 0.001 / (4 * len(theirs)))
    gaps = []
    for name, other in theirs.items():
        if name not in ours:
            return float("inf"), f"{name} is missing"
        for field in other.keys() & ours[name].keys() - {"ess_bulk", "ess_tail"}:
            error = hypot(*_errors((ours[name], other), field))
            gap = abs(ours[name][field] - other[field]) / (limit * error + 1e-9 * abs(other[field]))
            gaps.append((gap if gap >= 0 else float("inf"), f"{field} of {name}"))
    return max(gaps)


def distance(ours: Posterior, theirs: Posterior) -> tuple[float, str]:
    """The same for point estimates, each a `coefficient` or a `spread`.

    A coefficient may lie half a posterior sd from our mean, and a spread anywhere in our interval.
    """
    gaps = []
    for name, other in theirs.items():
        if name not in ours:
            return float("inf"), f"{name} is missing"
        own = ours[name]
        if "spread" in other:
            gap = abs(2 * other["spread"] - own["lower"] - own["upper"])
            gap /= own["upper"] - own["lower"]
        else:
            gap = abs(other["coefficient"] - own["mean"]) / (own["sd"] / 2)
        gaps.append((gap if gap >= 0 else float("inf"), name))
    return max(gaps)


def _errors(sides: Iterable[Mapping[str, float]], field: str) -> list[float]:
    """sd / √ESS. For an sd that holds up to a kurtosis of 5, and the tails' ESS is what counts."""
    ess = "ess_tail" if field == "sd" else "ess_bulk"
    return [side["sd"] / side[ess] ** 0.5 for side in sides if ess in side]
