"""What a family's outcomes can be, and the column that says how large each row is."""

from collections.abc import Callable
from dataclasses import dataclass

import narwhals as nw

from plainbayes.data.validation import Rule, counts, finite
from plainbayes.maths.bounds import POSITIVE, REAL, Bounds


@dataclass(frozen=True)
class Support:
    """`rules(outcome, size)` are what an observed row must keep. `whole` marks counts."""

    bounds: Bounds
    whole: bool
    rules: Callable[[str, str | None], list[Rule]]


@dataclass(frozen=True)
class Size:
    """The builder's option that names a row's trials, exposure or standard error.

    The mean is in proportion to a size that `scales`, and no outcome is above one that `caps`.
    A size that is `instead_of` an argument takes its place. `needed` is the error without it.
    """

    name: str
    rules: Callable[[str], list[Rule]]
    scales: bool = False
    caps: bool = False
    instead_of: str = ""
    needed: str = ""


def _successes(outcome: str, trials: str | None) -> list[Rule]:
    whole = counts(outcome, "Outcomes are counts; for a proportion, give the count and trials=.")
    if trials is None:
        advice = "is not 0 or 1. Without trials= each row is one trial; give trials=."
        return [*whole, Rule(outcome, nw.col(outcome) > 1, advice)]
    advice = "successes are more than the trials ({other}). Check the two columns."
    return [*whole, Rule(outcome, nw.col(outcome) > nw.col(trials), advice, trials)]


def _events(outcome: str, exposure: str | None) -> list[Rule]:
    advice = (
        "These outcomes are counts; for a rate, give the count and exposure=. For an amount, use "
        "pb.gamma."
    )
    if exposure is None:
        return counts(outcome, advice)
    impossible = (nw.col(outcome) > 0) & (nw.col(exposure) == 0)
    reason = "events cannot happen in zero exposure ({other}). Check the two columns."
    return [*counts(outcome, advice), Rule(outcome, impossible, reason, exposure)]


def _amounts(outcome: str, size: str | None) -> list[Rule]:
    reason = (
        "is not above 0, as this family's outcomes must be. For the mean of values that can be 0 "
        "or less, use pb.normal."
    )
    return [Rule(outcome, nw.col(outcome) <= 0, reason), *finite(outcome)]


def _exposure(size: str) -> list[Rule]:
    reason = "is negative, and an exposure cannot be. Give the exposure, not its logarithm."
    return [Rule(size, nw.col(size) < 0, reason), *finite(size)]


def _standard_error(size: str) -> list[Rule]:
    reason = "is not above 0, as a standard error must be."
    return [Rule(size, nw.col(size) < 1e-100, reason), *finite(size)]


def _trials(size: str) -> list[Rule]:
    return counts(size, "Trials are counted; for time or distance use a Poisson exposure=.")


SUCCESSES = Support(POSITIVE, True, _successes)
EVENTS = Support(POSITIVE, True, _events)
MEASUREMENTS = Support(REAL, False, lambda outcome, size: finite(outcome))
AMOUNTS = Support(POSITIVE, False, _amounts)

TRIALS = Size("trials", _trials, scales=True, caps=True)
EXPOSURE = Size("exposure", _exposure, scales=True)
STANDARD_ERROR = Size("se", _standard_error, instead_of="sigma")
NO_SIZE = Size("", lambda size: [])
