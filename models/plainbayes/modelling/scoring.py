"""Fisher scoring: the pilot's fit of one argument's linear predictor, with the others held."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.links import Link
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.response import Response

STEP = 1e-3  # of a finite difference, as a share of a large change in the linear predictor
FAR = 30.0  # on the log or logit scale, past which a cell has no weight


def limits_of(response: Response, link: Link) -> tuple[float, float]:
    """The first argument's linear predictors, past which a cell has no weight."""
    typical = np.array(response.typical)
    if all(link.range.finite):
        ends = np.array([min(special.logit(typical), 0) - 2 * FAR, FAR])
        low, high = link.apply(special.expit(ends))
        return low, high
    middle, top = (
        float(link.apply(typical)),
        link.apply(np.array(response.family.first.range.upper)),
    )
    return middle - 3 * FAR, min(middle + 3 * FAR, float(top) - 1e-13)


def unit_of(link: Link, typical: float) -> float:
    """A large change in a linear predictor: for a probability, what 1 is on the logit scale."""
    if not all(link.range.finite):
        return 1.0
    return typical * (1 - typical) / float(link.slope(np.array(typical)))


def with_half_events(response: Response, regression: Regression) -> Cells:
    """Half an event, or half a failure, in each level that has none.

    Where the link can take a probability past 1, the cells without failures share half of one,
    which holds the fit back from there.
    """
    cells, family = response.cells, response.family
    sets = [(empty.cells, empty.end) for empty in regression.fixed.empty]
    if regression.link.can_leave(family.first.range):
        sets.append((response.ends == 1, 1))
    outcome = cells.outcome.copy()
    for chosen, end in sets:
        half = 0.5 / (cells.weight[chosen].sum() + family.size.caps)
        outcome[chosen] -= end * half * cells.size[chosen]
    return replace(cells, outcome=outcome)


def working(
    family: Family,
    cells: Cells,
    held: Values,
    argument: Argument,
    link: Link,
    eta: Array,
    unit: float = 1.0,
) -> tuple[Array, Array]:
    """Each cell's score and precision for its linear predictor. `held` has the other arguments."""

    def arguments(at: Array) -> list[Array]:
        return family.in_order(held | {argument.name: link.invert(at)})

    if argument == family.first and family.is_glm:
        value = link.invert(eta)
        slope = link.slope(value)
        precision = family.information(cells, *arguments(eta)) * slope
        return precision * (family.statistic(cells) - value), precision * slope
    step = STEP * unit
    below, at, above = (
        family.log_likelihood(cells, *arguments(eta + k * step)) for k in (-1, 0, 1)
    )
    return (above - below) / (2 * step), np.abs(2 * at - above - below) / step**2


@dataclass(frozen=True)
class Scoring:
    """`columns` are about orthonormal. A cell has no weight once it is outside `limits`.

    `ridge` is the precision of a prior that holds the coefficients to where they start.
    """

    family: Family
    cells: Cells
    argument: Argument
    link: Link
    columns: Array
    offset: Array
    limits: tuple[float, float]
    ridge: float = 0.0

    def value(self, coefficients: Array) -> Array:
        return self.link.invert(np.clip(self.columns @ coefficients + self.offset, *self.limits))

    def working(self, eta: Array, held: Values) -> tuple[Array, Array]:
        """Outside the limits a score counts only if it points back."""
        inside = np.clip(eta, *self.limits)
        score, weight = working(self.family, self.cells, held, self.argument, self.link, inside)
        return np.where(score * (eta - inside) > 0, 0, score), weight * (inside == eta)

    @np.errstate(all="ignore")
    def fit(self, start: Array, held: Values, firth: bool = False) -> tuple[Array, Array, Array]:
        """The coefficients, a root of their covariance, and the cells' precisions.

        Separated data leave some coefficients with enormous errors. With Firth's adjustment, which
        is Jeffreys' prior, every estimate is finite.
        """
        coefficients, eta = start, self.columns @ start + self.offset
        score, weight = self.working(eta, held)
        floor = 1e-15 * weight.sum()
        for _ in range(60):
            strengths, directions = np.linalg.eigh(self._gram(weight))
            root = directions / np.sqrt(np.maximum(strengths, floor) + self.ridge)
            leverage = weight * ((self.columns @ root) ** 2).sum(axis=1) if firth else 0.0

            def gradient(score: Array, at: Array, leverage: Array | float = leverage) -> Array:
                if firth:
                    score = score + leverage * self.link.bend(self.value(at)) / 2
                return score @ self.columns - self.ridge * (at - start)

            standard = gradient(score, coefficients) @ root
            if not (gain := standard @ standard) > (1e-3 if firth or self.ridge else 1e-7):
                break
            step, factor = root @ standard, 1.0
            move = self.columns @ step
            # Halve a step that goes far past the peak, and double one that falls far short of it.
            for attempt in range(30):
                score, weight = self.working(eta + factor * move, held)
                left = gradient(score, coefficients + factor * step) @ step / gain
                if not left > -0.5:
                    factor *= 0.5 if factor <= 1 else 0.7
                elif left > 0.2 and factor == 2**attempt and attempt < 10:
                    factor *= 2
                else:
                    break
            coefficients, eta = coefficients + factor * step, eta + factor * move
        return coefficients, root, weight

    def bias(self, coefficients: Array, root: Array, weight: Array) -> float:
        """The most that Firth's first step would move any sum of coefficients, in its errors."""
        standard = self.columns @ root
        leverage = weight * (standard**2).sum(axis=1)
        return float(
            np.linalg.norm(leverage * self.link.bend(self.value(coefficients)) / 2 @ standard)
        )

    def inside(self, start: Array, coefficients: Array, root: Array) -> Array:
        """On the way from `start` to `coefficients`, the last point that is clear of the top limit.

        Clear means by a standard error, or by a tenth of the distance that `start` has.
        """
        room = self.limits[1] - (self.columns @ start + self.offset)
        margin = np.clip(np.linalg.norm(self.columns @ root, axis=1), room / 10, room / 2)
        rise = (self.columns @ (coefficients - start) / (room - margin))[self.cells.weight > 0]
        return start + (coefficients - start) / max(np.nanmax(rise), 1.0)

    def _gram(self, weight: Array) -> Array:
        gram = np.zeros((self.columns.shape[1],) * 2)
        for part in chunks(len(weight), 8 * len(gram)):
            scaled = self.columns[part] * np.sqrt(weight[part, None])
            gram += scaled.T @ scaled
        return gram
