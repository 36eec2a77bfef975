"""A rough fit by the likelihood alone, and the default priors that families scale on it.

A default is many times wider than what the pilot finds, so the pilot need only be right to within a
factor of about two.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from math import inf

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plainbayes.data.labels import listed
from plainbayes.errors import PriorError
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.priors.prior import Prior, prior

FEWEST_GROUPS = 5  # fewer say next to nothing about their own spread
MOST_NAMED = 5  # groups or columns, in one note
NO_LIMIT = 1.92  # a fall in log likelihood below this leaves a value inside the 95% interval
ONLY_A_LIMIT = (
    "so the data give only a limit. The estimate, and the far end of its interval, rest on the "
    "default prior."
)


@dataclass(frozen=True)
class Pilot:
    """Each array has one entry, or one for each of `labels`.

    `values` has each argument, inf where the data set no upper limit. `guesses` are finite, for a
    search to start from, and `of_cells` are each cell's. `error` is the first argument's standard
    error, and `unit` a spread of single values in its units, or 0 if the family has no scale. Both
    allow for a scale that the user's prior makes larger.

    `freedom` counts the rows that measure the spread; for counts, those with events. Where they
    have none (`flat`), it is borrowed. With `loose`, it is known only to be no larger. `given`
    names the priors that the user stated, which may hold the fit away from the data. `runaway`
    flags the arguments to which the data set no limit, and whose `values` a weak prior holds.
    `side` is 1 where they set the first argument only a lower limit, and -1 only an upper one.
    """

    outcome: str
    values: Values
    guesses: Values
    of_cells: Values
    error: Array
    unit: Array
    freedom: Array
    flat: Array
    loose: bool = False
    given: Collection[str] = ()
    labels: tuple[str, ...] = ()
    constant: float | None = None  # the outcome's one value, if it has no other
    runaway: Values = field(default_factory=dict)
    side: Array | float = 0.0

    def left_to_default(self, name: str, flagged: Array) -> Array:
        """The flagged groups, less those that the user gave their own prior for `name`."""
        if not (self.labels and self.given):
            return flagged
        return flagged & [f"{name}[{label}]" not in self.given for label in self.labels]

    def subject(self, flagged: Array) -> str:
        """The flagged groups, or the outcome, as the start of a sentence that goes on to a noun."""
        if not self.labels:
            return f"{self.outcome} has"
        names = [self.labels[k] for k in np.flatnonzero(flagged)]
        return f"{listed(names, MOST_NAMED)} {'has' if len(names) == 1 else 'have'}"

    def scaled(self, kind: str, *arguments: ArrayLike) -> Prior | PriorError:
        """A prior that needs the data to give it a scale."""
        if self.constant is None:
            return prior(kind, *arguments)
        return PriorError(
            f"{self.outcome} is constant: every value is {self.constant:g}, so the data give no "
            f"scale for a default prior. Check the column, or give every prior yourself."
        )

    @property
    def width(self) -> Array:
        """The sd of a prior on the first argument that leaves its t interval as it is."""
        return np.maximum(5 * self.unit, reach(self.freedom) * self.error)

    @property
    def log_spread_width(self) -> Array:
        """The sd of a prior on the logarithm of a spread, which is nearly flat where it matters.

        That is sixteen posterior sds. But n equal values pull the logarithm down by (n − 1) × sd²,
        so a borrowed spread is held with an sd of 1 / n.
        """
        posterior_sd = np.sqrt(special.zeta(2, np.maximum(self.freedom, 1) / 2)) / 2
        wide = np.maximum(16 * posterior_sd, 5.0 if self.given else 1.0)
        return np.where(self.flat, 1 / (self.freedom + 1), wide)

    def borrowed(self, name: str) -> str:
        """The note for a spread that the data do not give."""
        if not (lent := self.left_to_default(name, self.flat)).any():
            return ""
        if not self.labels:
            return (
                f"The model has a coefficient for every row, so the data say nothing of {name}. "
                f"It and every interval rest on the default prior."
            )
        return (
            f"{self.subject(lent)} one value, or no spread. The default prior lends a spread "
            f"from the other groups, and the interval rests on that."
        )

    def ran_away(self, name: str, meaning: str) -> str:
        """The note for an argument that the data do not bound."""
        if (
            name not in self.runaway
            or not (flagged := self.left_to_default(name, self.runaway[name])).any()
        ):
            return ""
        return (
            f"{self.subject(flagged)} too little to bound the {meaning} on both sides. Its "
            f"estimate, and the far end of its interval, rest on the default prior."
        )

    def unlimited(self, name: str, reason: str) -> str:
        """The note for an argument that turns the family into a simpler one as it grows."""
        if not (flagged := np.isinf(self.values[name])).any():
            return ""
        return (
            f"{self.subject(flagged)} {reason}, so the data set no upper limit to {name}. Its "
            f"estimate rests on the default prior."
        )


def few_groups(name: str, count: int, telling: int) -> str:
    """The note for a spread between groups, if too few of them are `telling` of it."""
    if telling >= FEWEST_GROUPS:
        return ""
    groups = (
        f"only {count} groups, which" if count < FEWEST_GROUPS else f"{count:,} groups, but they"
    )
    return (
        f"{name} has {groups} say little about how much groups differ. The default prior limits "
        f"that spread, and with it the width of the intervals for their mean."
    )


def spread_reach(groups: int) -> float:
    """How many times the groups' sd a half-t prior on it must be wide, to leave it as it is.

    Where the groups are too few to limit their sd, the prior does so.

    >>> [round(spread_reach(groups), 1) for groups in (4, 5, 8, 1000)]
    [2.5, 16.8, 8.7, 5.0]
    """
    return 2.5 if groups < FEWEST_GROUPS else float(reach(groups - 2)) / 2


def reach(freedom: ArrayLike = inf) -> Array:
    """How many standard errors wide a prior must be to leave a t interval as it is.

    >>> reach([2, 10, inf]).round()
    array([71., 14., 10.])
    """
    errors = np.where(np.less(freedom, 2), 20, 10)  # two values leave a Cauchy's tails
    return errors * (special.stdtrit(np.clip(freedom, 1, 1e9), 0.975) / 1.96) ** 2.5


@np.errstate(all="ignore")
def likeliest(log_likelihood: Callable[[Array], Array], guess: Array) -> Array:
    """A positive parameter's likeliest value near `guess`, or inf if it has no upper limit."""
    candidates = guess * np.exp(np.linspace(-7.5, 7.5, 11))[:, None]
    heights = np.nan_to_num([log_likelihood(one) for one in candidates], nan=-inf)
    best = np.take_along_axis(candidates, heights.argmax(axis=0)[None], axis=0)[0]
    return np.where(heights.max(axis=0) - log_likelihood(1e8 * best + 1e8) < NO_LIMIT, inf, best)


def sd_between(groups: Array) -> float:
    """The sd of the groups' values, or 0 if there is only one."""
    return float(groups.std(ddof=1)) if len(groups) > 1 else 0.0
