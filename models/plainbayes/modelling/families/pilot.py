"""A rough fit by the likelihood alone, on which default priors are scaled.

A default is many times wider than what the pilot finds, so the pilot need only be right to within a
factor of about two.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plainbayes.maths.arrays import Array
from plainbayes.modelling.priors.prior import Prior

FEWEST_GROUPS = 5  # fewer say next to nothing about their own spread
NO_LIMIT = 1.92  # a fall in log likelihood below this leaves a value inside the 95% interval


@dataclass(frozen=True)
class Pilot:
    """Each array has one entry, or one for each of `labels`.

    `error` is the standard error of `location`. An entry of `others` is inf where the data set no
    upper limit to it. `freedom` is the degrees of freedom behind sigma, and 0 where the pilot knows
    only that sigma is no larger. `given` has the priors that the user stated.
    """

    outcome: str
    location: Array
    error: Array
    others: Mapping[str, Array]
    freedom: Array
    known_errors: bool
    given: Mapping[str, Prior]
    labels: tuple[str, ...] = ()

    def subject(self, flagged: Array) -> str:
        """The flagged groups, or the outcome, as the start of a sentence that goes on to a noun."""
        if not self.labels:
            return f"{self.outcome} has"
        names = [self.labels[k] for k in np.flatnonzero(flagged)]
        return f"{listed(names)} {'has' if len(names) == 1 else 'have'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """
    >>> listed(["A", "B", "C"]), listed(["A", "B", "C", "D"], most=2)
    ('A, B and C', 'A, B and 2 more')
    """
    *others, last = names if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(others)} and {last}" if others else last


def reach(freedom: ArrayLike = inf) -> Array:
    """How many standard errors wide a prior must be to leave a t interval as it is.

    >>> reach([2, 10, inf]).round()
    array([71., 14., 10.])
    """
    return 10 * (special.stdtrit(np.clip(freedom, 1, 1e9), 0.975) / 1.96) ** 2.5


def likeliest(log_likelihood: Callable[[Array], Array], guess: Array) -> Array:
    """A positive parameter's likeliest value near `guess`, or inf if it has no upper limit."""
    candidates = guess * np.exp(np.linspace(-7.5, 7.5, 11))[:, None]
    heights = np.nan_to_num([log_likelihood(one) for one in candidates], nan=-inf)
    best = np.take_along_axis(candidates, heights.argmax(axis=0)[None], axis=0)[0]
    return np.where(heights.max(axis=0) - log_likelihood(1e8 * best + 1e8) < NO_LIMIT, inf, best)
