"""What the families of categories share, and their model without predictors.

Shares p ~ Dirichlet(a) have the posterior Dirichlet(a + counts). The default is Jeffreys',
dirichlet(1/2). The engines move each category's chance given that it is none before it; those are
independent, and each is a Beta.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from plainbayes.data.categories import scores_of
from plainbayes.data.cells import Cells
from plainbayes.errors import InputError, LimitError
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import UNIT, Bounds
from plainbayes.maths.distributions import categories, continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Conjugate, Exponents, Family
from plainbayes.modelling.links import LOGIT
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Default, Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.request import Request
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.support import Support
from plainbayes.modelling.symbolic import Symbol

MOST_WITH_PREDICTORS = 30


class OfCategories(Family):
    """Each outcome is one of `levels`, and stands in the rows as its score."""

    is_glm = False

    def __init__(self, levels: Sequence[str] = ("1", "2")) -> None:
        self.levels, self.scores = tuple(levels), scores_of(levels)
        self.support = replace(self.support, bounds=Bounds(self.scores[0], self.scores[-1]))

    def __repr__(self) -> str:
        return f"{type(self).__name__.lower()}({len(self.levels)})"

    def as_asked(self, request: Request, has_predictors: bool) -> Family:
        if not has_predictors:
            return Shares(request.levels, self.name, self.title, self.support)
        if len(request.levels) > MOST_WITH_PREDICTORS:
            raise LimitError(
                f"The outcome has {len(request.levels)} categories, and with predictors the limit "
                f"is {MOST_WITH_PREDICTORS}. Merge rare ones; or for measurements, use pb.normal."
            )
        return type(self)(request.levels)

    def mean(self, *arguments: Array, size: Array | float = 1.0) -> Array:
        if not self.support.ordered:
            raise InputError(
                "These categories have no order, and so no mean. Ask for their shares, with "
                "average() or predict(kind='probability')."
            )
        return super().mean(*arguments)

    def tally(self, cells: Cells, strata: Strata) -> list[Array]:
        """For each category, each group's count."""
        return [strata.total(cells.count * (cells.outcome == score)) for score in self.scores]

    def rough_shares(self, cells: Cells) -> Array:
        counts = np.concatenate(self.tally(cells, Strata.whole(len(cells)))) + 0.5
        return counts / counts.sum()

    @abstractmethod
    def symbolic_shares(self, *symbols: Symbol) -> list[Tensor]:
        """The logarithm of each category's probability."""

    def symbolic_inputs(self, outcome: Array, size: Array) -> Values:
        """Which category each row is in, or is at least in."""
        places = np.searchsorted(self.scores, outcome, side="right") - 1
        return {f"is{k}": 1.0 * (places == k) for k in range(len(self.levels))}

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        return sum(data[f"is{k}"] * log for k, log in enumerate(self.symbolic_shares(*symbols)))

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        shares = [pt.exp(log) for log in self.symbolic_shares(*symbols)]
        tails = (sum(shares[k + 1 :] if upper else shares[: k + 1]) for k in range(len(shares)))
        return pt.log(sum(data[f"is{k}"] * tail for k, tail in enumerate(tails)))

    def symbolic_draw(self, size: Tensor, arguments: Sequence[Tensor], shape: Tensor) -> Tensor:
        import pymc as pm
        import pytensor.tensor as pt

        logs = self.symbolic_shares(*map(Symbol.of, arguments))
        place = pm.Categorical.dist(logit_p=pt.stack(pt.broadcast_arrays(*logs), -1), size=shape)
        return pt.constant(self.scores)[place]


def _jeffreys(pilot: Pilot, name: str) -> Default:
    return Default(prior("dirichlet", 0.5), jeffreys=prior("dirichlet", 0.5))


class Shares(OfCategories):
    """One probability for each category, p[label]. Ordered ones also have a mean score."""

    needs_pilot = False

    def __init__(self, levels: Sequence[str], name: str, title: str, support: Support) -> None:
        self.name, self.title, self.support = name, title, support
        super().__init__(levels)
        self.arguments = tuple(
            Argument(f"given{k + 1}", UNIT, _jeffreys, (LOGIT,), shown=False, shares="p")
            for k in range(len(levels) - 1)
        )
        self.derived = {f"p[{label}]": UNIT for label in levels}

    def distribution(self, size: Array, *chances: Array) -> Distribution:
        return categories.Sequential(chances, self.scores)

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        chances = self.in_order(values)
        left = accumulate((1 - chance for chance in chances), mul, initial=1)
        return dict(zip(self.derived, map(mul, left, [*chances, 1]), strict=True))

    def from_derived(self, values: Values) -> Values:
        shares = np.array(np.broadcast_arrays(*(values[name] for name in self.derived)))
        if not np.allclose(shares.sum(axis=0), 1):
            raise InputError(f"{', '.join(self.derived)} must add up to 1.")
        left = np.cumsum(shares[::-1], axis=0)[::-1]
        return dict(zip(self.names, shares / np.maximum(left, 1e-300), strict=False))

    def starting_values(self, cells: Cells) -> Sequence[float]:
        shares = self.rough_shares(cells)
        return (shares / np.cumsum(shares[::-1])[::-1])[:-1].tolist()

    def closed_form(self, cells: Cells, strata: Strata, *chances: Parameter) -> Conjugate:
        before = [*(one.prior.arguments[0] for one in chances), chances[-1].prior.arguments[1]]
        after = np.array(before)[:, None] + np.array(self.tally(cells, strata))
        later, total = np.cumsum(after[::-1], axis=0)[::-1][1:], after.sum(axis=0)
        free = dict(zip(self.names, map(continuous.Beta, after, later), strict=False))
        shares = dict(zip(self.derived, map(continuous.Beta, after, total - after), strict=True))
        return Conjugate(
            {**free, **shares},
            lambda groups, size: self.distribution(
                size, *(x.mean()[groups] for x in free.values())
            ),
            lambda n, rng: {name: one.sample(n, rng) for name, one in free.items()},
        )

    def tails(self, cells: Cells, strata: Strata, *chances: Parameter) -> Sequence[Exponents]:
        counts = self.tally(cells, strata)
        return list(zip(counts, np.cumsum(counts[::-1], axis=0)[::-1][1:], strict=False))

    def symbolic_shares(self, *symbols: Symbol) -> list[Tensor]:
        left = accumulate((chance.log_complement for chance in symbols), initial=0.0)
        return [sum(pair) for pair in zip(left, [*(one.log for one in symbols), 0.0], strict=True)]
