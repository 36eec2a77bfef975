"""Work out the pilot fit of a model, with or without predictors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, chunks
from plainbayes.modelling.families.base import Family, Values, whole_total
from plainbayes.modelling.families.links import Link

ROUNDS = 3  # of the location given the other parameters, and of those given the location
FAR = 30.0  # on the log or logit scale, past which a cell has no weight


def fit_level(
    family: Family, cells: Cells, typical: float, total: Callable[[Array], Array]
) -> tuple[Array, Array, Values]:
    """Without predictors: the location, its standard error and the other parameters.

    Cells are weighed by their information, so where they differ, one large cell counts for little.
    """
    location = total(cells.weight * cells.mean) / np.maximum(total(cells.weight), 1e-300)
    if cells.kind == "moments":  # one cell a group, whose own mean has not been rounded again
        location = cells.mean
    own = cells.mean
    if family.counts:
        location, own = np.array([typical]), family.smoothed(cells, typical)
    for _ in range(ROUNDS):
        others = family.pilot_others(cells, location, total)
        with np.errstate(all="ignore"):
            information = family.information(cells, location, _finite(others))
            error = total(information) ** -0.5
        if not family.counts or not information.any():
            break
        # Half an event in all keeps the location inside its range.
        share = 1 / max(1.0, float((cells.outcome * cells.repeats).sum()))
        location = total(information * (cells.mean + share * (own - cells.mean))) * error**2
    return location, error, others


@dataclass(frozen=True)
class Scoring:
    """Fisher scoring for counts on the log or logit scale. `columns` are about orthonormal.

    `mean` is what each cell is fitted to: its own outcome for one unit, or nearly that.
    """

    family: Family
    link: Link
    cells: Cells
    columns: Array
    offset: Array
    mean: Array

    def fit(self, start: Array, firth: bool = False) -> tuple[Array, Array, Values]:
        """The coefficients, a root of their covariance, and the family's other parameters.

        Separated data leave some coefficients with enormous errors. With Firth's adjustment, which
        is Jeffreys' prior, every estimate is finite.
        """
        others = {name: np.array([np.inf]) for name in self.family.others}
        for _ in range(ROUNDS if others else 1):
            start, root = self._climb(start, _finite(others), firth)
            others = self.family.pilot_others(self.cells, self.location(start), whole_total)
        return start, root, others

    def location(self, coefficients: Array) -> Array:
        return self.link.invert(self._clipped(self.columns @ coefficients + self.offset))

    def weights(self, coefficients: Array, others: Values) -> Array:
        """Each cell's precision on the link's scale."""
        return self._working(self.columns @ coefficients + self.offset, _finite(others))[0]

    def _clipped(self, eta: Array) -> Array:
        low, high = self._limits
        return np.clip(eta, low, high)

    @property
    def _limits(self) -> tuple[float, float]:
        if all(self.family.range.finite):
            return -FAR - 20, FAR
        middle = -np.log(self.cells.weight.mean())  # one event a cell
        return middle - 3 * FAR, middle + 3 * FAR

    def _working(self, eta: Array, others: Values) -> tuple[Array, Array, Array]:
        """Each cell's weight and score, and the derivative of the log of the link's slope."""
        inside = self._clipped(eta)
        location = self.link.invert(inside)
        slope = self.link.slope(location)
        precision = self.family.information(self.cells, location, others) * slope
        gap = self.mean - location
        settled = (inside != eta) & (np.abs(gap) <= 2 * slope)
        bend = 1 - 2 * location if all(self.family.range.finite) else np.ones(1)
        return precision * slope * (inside == eta), precision * gap * ~settled, bend

    @np.errstate(all="ignore")
    def _climb(self, coefficients: Array, others: Values, firth: bool) -> tuple[Array, Array]:
        eta = self.columns @ coefficients + self.offset
        weight, score, bend = self._working(eta, others)
        floor = 1e-15 * weight.sum()
        for _ in range(60):
            strengths, directions = np.linalg.eigh(self._gram(weight))
            root = directions / np.sqrt(np.maximum(strengths, floor))
            leverage = weight * ((self.columns @ root) ** 2).sum(axis=1) if firth else 0.0
            standard = (score + leverage * bend / 2) @ self.columns @ root
            if not standard @ standard > (1e-3 if firth else 1e-7):
                break
            move, factor = self.columns @ (root @ standard), 1.0
            # Halve a step that goes far past the peak, and double one that falls far short of it.
            for attempt in range(30):
                weight, score, bend = self._working(eta + factor * move, others)
                left = (score + leverage * bend / 2) @ move / (standard @ standard)
                if not left > -0.5:
                    factor *= 0.5 if factor <= 1 else 0.7
                elif left > 0.2 and factor == 2**attempt and attempt < 10:
                    factor *= 2
                else:
                    break
            coefficients, eta = coefficients + factor * (root @ standard), eta + factor * move
        return coefficients, root

    def _gram(self, weight: Array) -> Array:
        gram = np.zeros((self.columns.shape[1],) * 2)
        for part in chunks(len(weight), 8 * len(gram)):
            scaled = self.columns[part] * np.sqrt(weight[part, None])
            gram += scaled.T @ scaled
        return gram


def _finite(others: Values) -> Values:
    return {name: np.where(np.isinf(value), 1e30, value) for name, value in others.items()}
