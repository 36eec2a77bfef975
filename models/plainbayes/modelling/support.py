"""What a family's outcomes can be, and the column that says how large each row is."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import narwhals as nw

from plainbayes.data.validation import Rule, counts, finite
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT, Bounds

_HURDLE = 'If 0 is a true value, add zeros="hurdle"; if it is below a limit, write it as in <0.5.'


@dataclass(frozen=True)
class Support:
    """`rules(outcome, size)` are what an observed row must keep. `whole` marks counts.

    `zeros` are the kinds of extra zeros that it can take. A `labelled` outcome is one of a few
    categories, which may not be `ordered`. `is_time` marks times to an event.
    """

    bounds: Bounds
    whole: bool
    rules: Callable[[str, str | None], list[Rule]]
    zeros: tuple[str, ...] = ()
    labelled: bool = False
    ordered: bool = True
    is_time: bool = False

    @property
    def is_amount(self) -> bool:
        """Whether the outcome is continuous and starts at 0, as a cost or a time does."""
        return not self.whole and self.bounds == POSITIVE

    def with_zeros(self, hurdle: bool) -> "Support":
        def rules(outcome: str, size: str | None) -> list[Rule]:
            found = self.excusing(outcome, size, nw.col(outcome) == 0)
            reason = "is no size for a row of a hurdle model. Leave out such rows."
            return [*found, Rule(size, nw.col(size) == 0, reason)] if size and hurdle else found

        return replace(self, rules=rules)

    def excusing(self, outcome: str, size: str | None, rows: nw.Expr) -> list[Rule]:
        """The rules, which some rows need not keep."""
        return [replace(rule, broken=rule.broken & ~rows) for rule in self.rules(outcome, size)]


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
    whole = counts(outcome, "Give the count and trials=; or for a measured share, use pb.beta.")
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
    reason = "is not above 0, as this family's outcomes must be."
    return [
        Rule(outcome, nw.col(outcome) < 0, f"{reason} For values of either sign, use pb.normal."),
        Rule(outcome, nw.col(outcome) == 0, f"{reason} {_HURDLE}"),
        *finite(outcome),
    ]


def _fractions(outcome: str, size: str | None) -> list[Rule]:
    share, reason = nw.col(outcome), "is not between 0 and 1, as a share must be."
    counted = "If the shares come from counts, use pb.binomial with trials=."
    turned = f'Or fit I(1 - {outcome}) with zeros="hurdle".'
    return [
        Rule(outcome, share < 0, f"{reason} For values of either sign, use pb.normal."),
        Rule(outcome, share > 1, f"{reason} Divide percentages by 100; for amounts, use pb.gamma."),
        Rule(outcome, share == 0, f"{reason} {_HURDLE} {counted}"),
        Rule(outcome, share == 1, f"{reason} {counted} {turned}"),
    ]


def _exposure(size: str) -> list[Rule]:
    reason = "is negative, and an exposure cannot be. Give the exposure, not its logarithm."
    return [Rule(size, nw.col(size) < 0, reason), *finite(size)]


def _standard_error(size: str) -> list[Rule]:
    reason = "is not above 0, as a standard error must be."
    return [Rule(size, nw.col(size) < 1e-100, reason), *finite(size)]


def _trials(size: str) -> list[Rule]:
    return counts(size, "Trials are counted; for time or distance use a Poisson exposure=.")


SUCCESSES = Support(POSITIVE, True, _successes, ("inflated", "hurdle"))
EVENTS = Support(POSITIVE, True, _events, ("inflated", "hurdle"))
MEASUREMENTS = Support(REAL, False, lambda outcome, size: finite(outcome))
AMOUNTS = Support(POSITIVE, False, _amounts, ("hurdle",))
TIMES = replace(AMOUNTS, is_time=True)
FRACTIONS = Support(UNIT, False, _fractions, ("hurdle",))
RATINGS = Support(REAL, True, lambda outcome, size: [], labelled=True)
CHOICES = replace(RATINGS, ordered=False)

TRIALS = Size("trials", _trials, scales=True, caps=True)
EXPOSURE = Size("exposure", _exposure, scales=True)
STANDARD_ERROR = Size("se", _standard_error, instead_of="sigma")
NO_SIZE = Size("", lambda size: [])
