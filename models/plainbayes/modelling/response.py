"""What was seen, and how: it turns a family's distribution into a likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.observations import Observations
from plainbayes.maths.arrays import Array, Index, Tensor
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.families.censored import Censored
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
        """-1 for a cell that only pushes the first argument down, as one with no events does."""
        return self.family.ends(self.cells, self.family.first)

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
        seen = frame[self.outcome].to_numpy(float)[index]
        if (censoring := self.observations.columns.censoring) is None:
            return outcome.log_density(seen)
        assert isinstance(self.family, Censored)
        rows = frame.iloc[index]
        return self.family.log_seen(outcome, censoring.limits(rows, seen), self.sizes(rows))

    def observe(
        self, name: str, frame: pd.DataFrame, size: Tensor, symbols: Sequence[Symbol], dims: str
    ) -> Tensor:
        """The rows, as the observed variable of an ordinary PyMC model."""
        import pymc as pm
        import pytensor.tensor as pt

        family, seen = self.family, frame[self.outcome].to_numpy()
        kind, keywords = family.pymc(size, *(symbol.x for symbol in symbols))
        if kind is not None:
            return kind(name, **keywords, observed=seen, dims=dims)
        censoring, ones = self.observations.columns.censoring, np.ones(len(frame))
        limits = censoring.limits(frame, seen) if censoring else None
        cells = Cells("rows", frame[[]], seen, self.sizes(frame), ones, 0 * ones, limits)
        data = {key: pt.constant(value) for key, value in family.row_inputs(cells).items()}

        def logp(value: Tensor, size: Tensor, *forms: Tensor) -> Tensor:
            own = (Symbol(x.copy(), *logs) for x, *logs in batched(forms, len(Symbol._fields)))
            return family.symbolic_rows(data, len(frame), *own)

        def draw(size: Tensor, *forms: Tensor) -> Tensor:
            drawn = family.symbolic_draw(size, forms[: -1 : len(Symbol._fields)], forms[-1])
            return drawn.astype("float64")

        forms = (form for symbol in symbols for form in symbol)
        options = {"class_name": family.title.title().replace(" ", ""), "dims": dims}
        return pm.CustomDist(name, size, *forms, dist=draw, logp=logp, observed=seen, **options)
