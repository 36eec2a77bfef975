"""What was seen, and how: it turns a family's distribution into a likelihood."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.observations import Observations
from plainbayes.maths.arrays import Array, Index, Tensor, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.symbolic import Symbol


@dataclass(frozen=True, eq=False)
class Response:
    """The outcome and its size, in the user's rows, and in `cells` in the model's order."""

    family: Family
    observations: Observations
    cells: Cells

    @property
    def outcome(self) -> str:
        return self.observations.columns.outcome

    @property
    def size(self) -> str | None:
        """The column of trials, exposure or standard errors."""
        return self.observations.columns.size

    @property
    def known(self) -> str:
        """The argument whose place the size takes, as standard errors take sigma's; or ""."""
        return self.family.size.instead_of if self.size else ""

    def sizes(self, frame: pd.DataFrame) -> Array:
        return frame[self.size].to_numpy(float) if self.size in frame else np.ones(len(frame))

    # The data's overall level

    @cached_property
    def weight(self) -> float:
        return float(self.observations.cells.weight.sum())

    @cached_property
    def mean(self) -> float:
        """The outcome for one trial, one unit of exposure or one measurement."""
        return self._average(self.observations.cells.mean)

    @cached_property
    def typical(self) -> float:
        """A value of the first argument, strictly inside its range. Counts gain half an event."""
        if not self.family.support.whole:
            return self._average(self.family.statistic(self.observations.cells))
        return (self.mean * self.weight + 0.5) / ((self.weight + self.family.size.caps) or 1)

    @cached_property
    def spread(self) -> float:
        """A large change in the first argument: a measurement's sd, or a count's own level."""
        cells, known = self.observations.cells, bool(self.known)
        if self.family.support.whole:
            return self.typical * (1 - self.typical * self.family.size.caps)
        values, count = self.family.statistic(cells), self.observations.count
        if np.ptp(values) == 0 and not cells.squares.any() and not known:
            return 0.0
        squares = cells.squares.sum() + cells.weight @ (values - self.typical) ** 2
        return float(np.sqrt((squares * count / max(count - 1, 1) + known * count) / self.weight))

    @cached_property
    def ends(self) -> Array:
        """-1 for a cell with no events, 1 for one with no failures, and otherwise 0."""
        cells, allowed = self.cells, self.family.mean_range
        return (cells.mean >= allowed.upper).astype(int) - (cells.mean <= allowed.lower)

    def _average(self, values: Array) -> float:
        """Taken about one of the values, which keeps the digits of measurements near 1e9."""
        origin = 0.0 if self.family.support.whole else values[0]
        return float(
            origin + self.observations.cells.weight @ (values - origin) / (self.weight or 1)
        )

    # The likelihood

    def log_density(
        self, outcome: Distribution, frame: pd.DataFrame, index: Index = slice(None)
    ) -> Array:
        """Of what was seen in some rows, on SciPy."""
        return outcome.log_density(frame[self.outcome].to_numpy(float)[index])

    def observe(
        self, name: str, frame: pd.DataFrame, size: Tensor, arguments: Sequence[Tensor], dims: str
    ) -> Tensor:
        """The rows, as the observed variable of an ordinary PyMC model."""
        kind, keywords = self.family.pymc(size, *arguments)
        return kind(name, **keywords, observed=frame[self.outcome].to_numpy(), dims=dims)


def likelihood_inputs(family: Family, cells: Cells, shared: Container[str]) -> tuple[Values, bool]:
    """The data for `symbolic_log_likelihood`, and whether they are for the family's fast form."""
    if (fast := family.fast_inputs(cells, shared)) is not None:
        return fast, True
    return {"outcome": cells.outcome, "size": cells.size, "repeats": cells.repeats}, False


def symbolic_log_likelihood(
    family: Family, fast: bool, data: Mapping[str, Any], arguments: Sequence[Symbol]
) -> Tensor:
    """Of the cells, in PyTensor."""
    import pymc as pm

    if fast:
        return family.fast_log_likelihood(data, *arguments)
    kind, keywords = family.pymc(data["size"], *(argument.x for argument in arguments))
    return (data["repeats"] * pm.logp(kind.dist(**keywords), data["outcome"])).sum()
