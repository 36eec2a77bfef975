"""The distinct rows of a fit, and what the other rows say of each when it is taken out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from plainbayes.answers.alike import alike_rows
from plainbayes.data.cells import Cells
from plainbayes.data.validation import row_namer
from plainbayes.errors import PriorError
from plainbayes.maths.arrays import Array, Index, Values
from plainbayes.modelling.rows import Rows
from plainbayes.modelling.structure import Structure


@dataclass(frozen=True)
class Scores:
    """For each case, its log predictive density without it (`elpd`) and with it (`within`).

    `doubtful` marks a value that needs a refit. `pareto_k` is NaN where nothing was smoothed.
    """

    elpd: Array
    within: Array
    pareto_k: Array
    doubtful: Array


@dataclass(frozen=True)
class Cases:
    """`frame` has the first of each set of identical rows; `of_row` is each user's row's case."""

    structure: Structure
    frame: pd.DataFrame
    of_row: Array

    @classmethod
    def of(cls, structure: Structure, apart: Array | None = None) -> "Cases":
        """Rows with different numbers in `apart` are never one case."""
        frame, weights = structure.observations.table(), structure.observations.columns.weights
        is_spare = weights not in (
            *structure.observations.columns.distinguishing,
            structure.response.size,
            structure.response.outcome,
        )
        telling = frame.drop(columns=[weights] if weights and is_spare else [])
        columns = [column for _, column in telling.items()]
        of_row, firsts = alike_rows(columns if apart is None else [apart, *columns])
        return cls(structure, frame.iloc[firsts], of_row)

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def rows(self) -> Rows:
        return self.structure.rows(self.frame)

    @cached_property
    def outcome(self) -> Array:
        return self.frame[self.structure.response.outcome].to_numpy()

    @cached_property
    def weight(self) -> Array:
        """What a row adds to its cell's size: its trials, exposure or precision."""
        return self.rows.size if self.structure.family.size.scales else self.rows.size**-2.0

    @cached_property
    def repeats(self) -> Array:
        observations = self.structure.observations
        return np.bincount(self.of_row, observations.weights(observations.table()))

    def log_density(self, values: Values, index: Index) -> Array:
        """Of some cases at each draw, given the other rows. Shaped (draws, cases)."""
        if self.structure.pooled:
            return self.given_cells(self.rest_of_group, values, index)
        outcome = self.rows.outcome(values, index)
        return self.structure.response.log_density(outcome, self.frame, index)

    def given_cells(self, known: Cells, values: Values, index: Index) -> Array:
        """The same with each case's pooled group integrated out, given its cell of `known`.

        p(y | known) = p(y | θ) p(θ | known) / p(θ | known, y), at any θ of the group.
        """
        assert self.structure.pooled is not None
        family, member = self.structure.family, self.structure.pooled.population.member
        y, weight = self.outcome[index], self.weight[index]
        outcome, size = known.outcome[index], known.size[index]
        step = y if family.reduction == "sums" else (y - outcome) * weight / (size + weight)
        before, after = member(values, outcome, size), member(values, outcome + step, size + weight)
        allowed = family.mean_range
        at = np.clip(after.mean(), allowed.lower + 1e-300, allowed.upper - 1e-15)
        others = (values[name] for name in family.names[1:])
        gain = after.log_density(at) - before.log_density(at)
        return family.distribution(self.rows.size[index], at, *others).log_density(y) - gain

    @cached_property
    def rest_of_group(self) -> Cells:
        return self.remainders(self.rows.groups)

    @cached_property
    def cell(self) -> Array:
        """The first of the model's cells that each case could have gone into."""
        cells, censoring = self.structure.cells, self.structure.observations.columns.censoring
        keys = pd.concat([cells.keys, self.frame[cells.keys.columns]], ignore_index=True)
        # A model with no keys has one cell of sums or moments, for all the cases.
        columns: list[Array | pd.Series] = [np.zeros(len(cells) + len(self), int)]
        columns += [column for _, column in keys.items()]
        if cells.kind == "rows":
            sizes = np.r_[cells.size, self.weight]  # which may differ in their last digit
            columns += [np.r_[cells.outcome, self.outcome], sizes.astype(np.float32)]
        if censoring and cells.limits is not None:
            columns += [*np.vstack([cells.limits, censoring.limits(self.frame, self.outcome)]).T]
        same, firsts = alike_rows(columns)
        return firsts[same[len(cells) :]]

    def remainders(self, cell: Array) -> Cells:
        """For each case, the sums or moments of the other rows with the same number in `cell`."""
        whole = self.totals(cell, self.repeats).take(cell)
        y, weight, left = self.outcome, self.weight, whole.size - self.weight
        ratio = np.divide(weight, left, out=np.zeros(len(self)), where=left > 0)
        outcome, squares = whole.outcome - y, whole.squares
        if whole.kind == "moments":
            outcome = whole.outcome + ratio * (whole.outcome - y)
            squares = np.maximum(whole.squares - ratio * whole.size * (y - whole.outcome) ** 2, 0)
        # Subtracting a row that dominates its cell leaves only rounding, so the rest is added anew.
        influence = weight if self.structure.response.size else whole.squares - squares
        largest = pd.Series(influence).groupby(cell).idxmax().to_numpy()
        repeats = self.repeats.copy()
        repeats[largest] -= 1
        rest = self.totals(cell, repeats).take(cell[largest])
        outcome[largest], left[largest], squares[largest] = rest.outcome, rest.size, rest.squares
        count = whole.count - 1
        return Cells(whole.kind, whole.keys, outcome, left, count, squares * (count > 1))

    def totals(self, cell: Array, repeats: Array) -> Cells:
        """The sums or moments for each number in `cell`, with each case `repeats` times."""
        y, weight = self.outcome, self.weight * repeats
        size, count = np.bincount(cell, weight), np.bincount(cell, repeats)
        keys = pd.DataFrame(index=range(len(size)))
        if self.structure.family.support.whole:
            return Cells("sums", keys, np.bincount(cell, y * repeats), size, count, 0 * size)
        origin = np.zeros(len(size))  # one of the cell's own values, so equal values give 0
        origin[cell[repeats > 0]] = y[repeats > 0]
        shift = np.bincount(cell, weight * (y - origin[cell])) / np.where(size > 0, size, 1)
        squares = np.bincount(cell, weight * (y - origin[cell] - shift[cell]) ** 2)
        return Cells("moments", keys, origin + shift, size, count, squares)

    def improper(self, case: int, way_out: str) -> PriorError:
        return PriorError(
            f"Without {row_namer(self.frame)(case)} the posterior is improper, so that row cannot "
            f"be predicted from the others. {way_out}"
        )
