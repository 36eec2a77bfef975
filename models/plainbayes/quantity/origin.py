"""Which fit a quantity comes from, and how many joint draws of it can be afforded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array

MOST_DRAWS = 2**18
BUDGET = 20_000_000  # numbers worked out for one answer


@dataclass(frozen=True)
class Origin:
    """`fit` stands for the fit, which has `size` draws. One draw takes `work` numbers.

    `diagnose` gives the sampler's columns for draws in chains. Without it, more can be drawn.
    """

    fit: object
    size: int
    work: int
    diagnose: Callable[[Array], pd.DataFrame] | None = None

    @property
    def draws(self) -> int | None:
        """How many to ask for. None is the fit's own."""
        affordable = MOST_DRAWS >> ((self.work * MOST_DRAWS - 1) // BUDGET).bit_length()
        return None if self.diagnose or affordable <= self.size else affordable


def shared(origins: Sequence[Origin | None]) -> Origin | None:
    """The origin of a function of quantities, which must all be of one fit."""
    if len(origins) == 1:
        return origins[0]
    known = [one for one in origins if one is not None]
    if len(known) < len(origins) or any(one.fit is not known[0].fit for one in known):
        raise InputError(
            "Two quantities of different fits cannot be combined, because nothing says how they "
            "depend on each other. Fit one model to all the rows, with by= or a formula. If the "
            "fits are of separate data, combine their draws: pb.median_qi(a.draws() - b.draws())."
        )
    return replace(known[0], work=max(one.work for one in known))
