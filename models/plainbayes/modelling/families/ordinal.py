"""P(rating ≤ k) = logistic(cut[k|k+1] − Xβ), or another link's curve.

The cuts must rise. So the engines move an intercept, which is minus the first cut, and the gap from
each cut to the next. Their defaults are so wide that the prior is about flat in the cuts.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import POSITIVE, REAL
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.categories import Thresholds
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.families.categorical import default_on_link
from plainbayes.modelling.families.categories import OfCategories
from plainbayes.modelling.links import CLOGLOG, LOGIT, PROBIT, Link
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Default
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.request import Request
from plainbayes.modelling.support import RATINGS
from plainbayes.modelling.symbolic import Symbol, log_between

CURVES = (LOGIT, PROBIT, CLOGLOG)
LOCATION = Argument(
    "location",
    REAL,
    default_on_link,
    tuple(curve.left_undone() for curve in CURVES),
    "odds of a higher rating",
    lacking=("ratings above the lowest", "ratings below the highest"),
)
FAR = 1000.0  # stands for the cuts below the lowest rating and above the highest


def _default_gap(pilot: Pilot, name: str) -> Default:
    return Default(prior("normal", 0, 5 * np.where(pilot.runaway[name], 1, 1 + pilot.values[name])))


class Ordinal(OfCategories):
    """Ratings and other ordered categories.

    `levels` lists them from lowest to highest, unless they are numbers or an ordered categorical.
    Without predictors, the fit has each one's share, and the mean score.

    >>> import plainbayes as pb
    >>> round(pb.ordinal([1, 2, 2, 3, 3, 3]).fit()["p[3]"].mean(), 3)
    0.467
    """

    name = "ordinal"
    title = "Ordinal"
    support = RATINGS
    stood_in_for = ("Intercept",)

    def __init__(self, levels: Sequence[str] = ("1", "2"), curve: Link = LOGIT) -> None:
        super().__init__(levels)
        gaps = (
            Argument(f"gap{k}", POSITIVE, _default_gap, meaning=f"share of {label}", shown=False)
            for k, label in enumerate(levels[1:-1], 2)
        )
        self.arguments, self.curve = (LOCATION, *gaps), curve
        self.derived = {f"cut[{below}|{above}]": REAL for below, above in pairwise(levels)}

    def __repr__(self) -> str:
        return f"ordinal({len(self.levels)}, {self.curve})"

    def as_asked(self, request: Request, has_predictors: bool) -> Family:
        family = super().as_asked(request, has_predictors)
        curve = next((one for one in CURVES if one.name == request.link), LOGIT)
        return Ordinal(request.levels, curve) if has_predictors else family

    def distribution(self, size: Array, *arguments: Array) -> Distribution:
        return Thresholds(arguments, self.scores, self.curve.invert, self.curve.logs)

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        cuts = accumulate((values[name] for name in self.names[1:]), initial=-values["Intercept"])
        return dict(zip(self.derived, cuts, strict=True))

    def from_derived(self, values: Values) -> Values:
        cuts = np.array([values[name] for name in self.derived])
        if (np.diff(cuts, axis=0) <= 0).any():
            raise InputError(f"{', '.join(self.derived)} must rise.")
        return {
            "Intercept": -cuts[0],
            **dict(zip(self.names[1:], np.diff(cuts, axis=0), strict=True)),
        }

    def starting_values(self, cells: Cells) -> Sequence[float]:
        cuts = self.curve.apply(np.cumsum(self.rough_shares(cells))[:-1])
        return [-cuts[0], *np.diff(cuts)]

    def symbolic_inputs(self, outcome: Array, size: Array) -> Values:
        return {"place": (np.searchsorted(self.scores, outcome, side="right") - 1).astype(np.int32)}

    def _below(self, place: Tensor, symbols: Sequence[Symbol]) -> Symbol:
        """The probability of a rating below that position."""
        import pytensor.tensor as pt

        location, *gaps = symbols
        cuts = accumulate((gap.x for gap in gaps), initial=np.float64(0))
        return self.curve.symbolic(pt.stack([-FAR, *cuts, FAR])[place] - location.x)

    def symbolic_density(self, data: Mapping[str, Tensor], *symbols: Symbol) -> Tensor:
        import pytensor.tensor as pt

        lower, upper = (self._below(data["place"] + k, symbols) for k in (0, 1))
        if self.curve != LOGIT:
            return log_between((lower.log, lower.log_complement), (upper.log, upper.log_complement))
        # For the logistic curve, F(b) − F(a) = F(b) (1 − F(a)) (1 − exp(a − b)).
        widths = pt.stack([0.0, *(pt.log1mexp(-gap.x) for gap in symbols[1:]), np.float64(0)])
        return upper.log + lower.log_complement + widths[data["place"]]

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        return self._below(data["place"] + 1, symbols).log_tail(upper)

    def symbolic_shares(self, *symbols: Symbol) -> list[Tensor]:
        return [self.symbolic_density({"place": k}, *symbols) for k in range(len(self.levels))]


FAMILY = Ordinal()
