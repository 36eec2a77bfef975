"""log P(category) / P(first category) = that category's own linear predictor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor
from plainbayes.maths.bounds import REAL
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.categories import Multinomial
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.families.categories import OfCategories
from plainbayes.modelling.links import LOGIT
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Default
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.support import CHOICES
from plainbayes.modelling.symbolic import Symbol


def default_on_link(pilot: Pilot, name: str) -> Default:
    return Default(prior("normal", pilot.values[name], 5))


class Categorical(OfCategories):
    """Choices among categories that have no order, such as parties or brands.

    Without predictors, the fit has each category's share. With them, it has each one's log odds
    against the first of `levels`.

    >>> import plainbayes as pb
    >>> poll = {"party": ["A", "B", "C"], "people": [260, 225, 15]}
    >>> round(pb.categorical("party", poll, weights="people").fit()["p[A]"].mean(), 4)
    0.5194
    """

    name = "categorical"
    title = "Categorical"
    support = CHOICES

    def __init__(self, levels: Sequence[str] = ("1", "2")) -> None:
        super().__init__(levels)
        odds = Argument("", REAL, default_on_link, (LOGIT.left_undone(),))
        self.arguments = tuple(
            replace(
                odds,
                name=f"odds{k}",
                meaning=f"odds of {label} against {levels[0]}",
                prefix=f"{label}~",
                lacking=(f"rows with {label}", f"rows without {label}"),
            )
            for k, label in enumerate(levels[1:], 1)
        )

    def distribution(self, size: Array, *odds: Array) -> Distribution:
        return Multinomial(odds, self.scores)

    def starting_values(self, cells: Cells) -> Sequence[float]:
        logs = np.log(self.rough_shares(cells))
        return (logs[1:] - logs[0]).tolist()

    def ends(self, cells: Cells, argument: Argument) -> Array:
        return np.where(cells.outcome == self.scores[1 + self.arguments.index(argument)], 1, -1)

    def symbolic_shares(self, *symbols: Symbol) -> list[Tensor]:
        total = _log_total(symbols)
        return [-total, *(odds.x - total for odds in symbols)]

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        return sum(data[f"is{k}"] * odds.x for k, odds in enumerate(symbols, 1)) - _log_total(
            symbols
        )


def _log_total(symbols: Sequence[Symbol]) -> Tensor:
    import pytensor.tensor as pt
    from pytensor.gradient import disconnected_grad

    top = disconnected_grad(reduce(pt.maximum, (odds.x for odds in symbols), 0.0))
    return top + pt.log(pt.exp(-top) + sum(pt.exp(odds.x - top) for odds in symbols))


FAMILY = Categorical()
