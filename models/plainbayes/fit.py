"""A fitted model, and every question that can be asked of it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.answers.forecasts import KINDS, Forecast, predict
from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.inference.audit import Audit
from plainbayes.inference.posterior import Posterior, Settings, draw_few_groups, within_limit
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array
from plainbayes.modelling.families.base import Values
from plainbayes.modelling.structures.base import Block, Structure
from plainbayes.quantity.arguments import Seed, as_seed, check_option, check_whole
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

    from plainbayes.answers.checks import Checks
    from plainbayes.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Made by `Model.fit` or `pb.load`. `fit["rate"]` is a parameter, as a Quantity."""

    model: "Model"
    posterior: Posterior
    settings: Settings

    @property
    def structure(self) -> Structure:
        return self.model.structure

    @property
    def method(self) -> str:
        """The method that ran: "exact", "nuts" or "grid"."""
        return self.posterior.method

    @property
    def seed(self) -> int:
        """The seed that reproduces this fit, whether it was given or chosen."""
        return self.settings.seed

    @property
    def size(self) -> int:
        """The number of draws."""
        return self.settings.chains * self.settings.draws

    @property
    def audit(self) -> Audit | None:
        """How a NUTS fit was checked. Other methods have no sampler to check."""
        return self.posterior.chains.audit if self.posterior.chains else None

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of any summary should know."""
        trouble = (*self.audit.failures, *self.audit.warnings) if self.audit else ()
        return (*self.structure.notes, *self.posterior.notes, *trouble)

    @property
    def grid(self) -> Table:
        """The prior, likelihood and posterior at each point of a grid fit."""
        if self.posterior.grid is None:
            raise InputError('Only a fit by method="grid" has a grid.')
        return self.posterior.grid

    # Parameters

    @property
    def variables(self) -> list[str]:
        return [name for block in self.posterior.blocks for name in block.names]

    def __getitem__(self, name: str) -> Quantity:
        """A variable such as "p[A]", or with "p" all the groups together."""
        blocks = self.posterior.blocks
        for block in blocks:
            if block.name == name:
                return self._quantity(block)
        for block in blocks:
            if (
                isinstance(name, str)
                and name.startswith(f"{block.name}[")
                and name in self._quantity(block)
            ):
                return self._quantity(block)[name]
        known = dict.fromkeys([*(block.name for block in blocks), *self.variables])
        raise UnknownNameError(f"This fit has no variable {name!r}. {choices(name, known)}")

    def __contains__(self, name: object) -> bool:
        return any(name == block.name or name in block.names for block in self.posterior.blocks)

    def summary(
        self, widths: ArrayLike = 0.95, point: str = "median", interval: str = "qi"
    ) -> Table:
        """One row for each variable and width. NUTS adds r_hat, ess_bulk, ess_tail and mcse."""
        parts = [
            self._quantity(block).summary(widths, point, interval)
            for block in self.posterior.blocks
        ]
        return Table(pd.concat(parts, ignore_index=True), notes=self.notes)

    def median_qi(self, widths: ArrayLike = 0.95) -> Table:
        return self.summary(widths)

    def mode_hdi(self, widths: ArrayLike = 0.95) -> Table:
        return self.summary(widths, "mode", "hdi")

    def draws(
        self,
        variables: str | Sequence[str] | None = None,
        *,
        n: int | None = None,
        seed: Seed = None,
    ) -> pd.DataFrame:
        """Joint draws as a long table: chain, draw, variable, value."""
        names = [block.name for block in self.posterior.blocks] if variables is None else variables
        chosen = [self[name] for name in ([names] if isinstance(names, str) else names)]
        labels = [name for one in chosen for name in one.names]
        check_whole("n", n, 1)
        seed = as_seed(seed)  # once, so that the variables' draws stay joint
        within_limit(4 * (n or self.size), len(labels))
        values = np.hstack([one.draws(n, seed).reshape(-1, len(one)) for one in chosen])
        own = n is None and seed is None
        chain, draw = np.divmod(np.arange(len(values)), self.settings.draws if own else len(values))
        columns = {"chain": np.tile(chain, len(labels)), "draw": np.tile(draw, len(labels))}
        return pd.DataFrame(
            {**columns, "variable": pd.Index(labels).repeat(len(values)), "value": values.T.ravel()}
        )

    def values(self, n: int | None = None, seed: Seed = None) -> Values:
        """Joint draws as arrays shaped (n, k), by name. With no arguments, the fit's own."""
        seed = as_seed(seed)
        if n is None and seed is None:
            return self._own_values
        rng = self.structure.stream(self.seed if seed is None else seed, 0)
        return self.posterior.sample(n or self.size, rng)

    @cached_property
    def _own_values(self) -> Values:
        chains = self.posterior.chains
        return chains.values if chains else self.values(self.size)

    @cached_property
    def _quantities(self) -> dict[str, Quantity]:
        return {}

    def _quantity(self, block: Block) -> Quantity:
        def joint(index: Array, n: int | None, seed: int | None) -> Array:
            chosen = n or self.size, self.seed if seed is None else seed
            groups = index if block.labels else index[:0]
            if few := draw_few_groups(self.structure, self.posterior, groups, *chosen):
                return few[block.name]
            some = self.posterior.some_groups
            if some and len(index) < len(block) > 10 * CHUNK_ELEMENTS // (n or self.size):
                rng = self.structure.stream(self.seed if seed is None else seed, 1, *index)
                return some(index)(n or self.size, rng)[block.name]
            return self.values(n, seed)[block.name][:, index]

        if block.name not in self._quantities:
            chains, location = self.posterior.chains, self.structure.family.location
            label = (
                f"{block.name}: {self.model.label}"
                if block.name in (location, "population_mean")
                else block.name
            )
            diagnostics = chains.diagnostics[block.name].take if chains else None
            marginal = self.posterior.marginals[block.name]
            self._quantities[block.name] = Quantity(
                block.names, marginal, joint, label, self.notes, diagnostics
            )
        return self._quantities[block.name]

    # Forecasts and contrasts

    def predict(
        self,
        new: object = None,
        kind: str = "outcome",
        *,
        trials: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        se: ArrayLike | None = None,
        total: bool | str | Sequence[str] = False,
    ) -> Quantity:
        """A forecast for each row of `new`, or with `total=True` for their sum.

        `total="hospital"` gives a sum for each value of that column, or of several.
        `kind` is "outcome" (a future observation), "expected" (its mean) or "rate" (for one trial
        or one unit of exposure).

        >>> import plainbayes as pb
        >>> fit = pb.poisson(3, exposure=2).fit()
        >>> fit.predict(exposure=20).quantile([0.025, 0.975])
        array([ 7., 82.])
        """
        given = {"trials": trials, "exposure": exposure, "se": se}
        sizes = {role: value for role, value in given.items() if value is not None}
        return predict(self, new, kind, sizes, total)

    def posterior_predictive(self, kind: str = "outcome") -> Quantity:
        """The forecast for each of the rows that were fitted."""
        check_option("kind", kind, KINDS)
        observations = self.structure.observations
        frame = observations.rows()
        return Forecast(self, frame, self.structure.rows(frame), kind).each()

    def effects(self, widths: ArrayLike = 0.95) -> Table:
        """Coefficients as rate ratios, odds ratios or differences, with the percent change."""
        from plainbayes.answers.effects import effects

        return effects(self, widths)

    def contrast(
        self, new: object, baseline: object, *, scale: str = "difference", kind: str = "expected"
    ) -> Quantity:
        """Scenario `new` against `baseline`: "difference", "ratio", "lift" or "odds_ratio"."""
        from plainbayes.answers.contrast import contrast

        return contrast(self, new, baseline, scale=scale, kind=kind)

    # Groups

    def decide(
        self,
        *,
        baseline: object = None,
        best: str = "highest",
        margin: float = 0.0,
        width: float = 0.95,
    ) -> Table:
        """For each group: P(best), expected loss, and difference, ratio and lift on a baseline."""
        from plainbayes.answers.decisions import decide

        return decide(self, baseline=baseline, best=best, margin=margin, width=width)

    def league(
        self, group: str | None = None, *, best: str = "highest", top: int = 1, width: float = 0.95
    ) -> Table:
        """For each group: raw and shrunken estimate, rank interval, and P(among the top k)."""
        from plainbayes.answers.league import league

        return league(self, group, best=best, top=top, width=width)

    # Criticism and output

    def check(
        self,
        *,
        along: str | None = None,
        by: str | None = None,
        statistic: Callable[..., float] | Mapping[str, Callable[..., float]] | None = None,
        seed: Seed = None,
    ) -> "Checks":
        """Posterior predictive checks with plain verdicts: does the model describe these data?"""
        from plainbayes.answers.checks import check

        return check(self, along=along, by=by, statistic=statistic, seed=seed)

    def plot(self, kind: str = "posterior", **options: Any) -> "Figure":
        """Draw the fit and return the figure. The manual's page on pictures lists the kinds."""
        from plainbayes.output.plots import plot_fit

        return plot_fit(self, kind, **options)

    @cached_property
    def idata(self) -> "DataTree":
        """The DataTree that ArviZ takes. Large groups are worked out when they are first read."""
        return self.to_idata()

    def to_idata(self, *, pointwise: bool | None = None) -> "DataTree":
        """`pointwise` adds, or leaves out, the posterior predictive and the log likelihood."""
        from plainbayes.output.idata import to_idata

        return to_idata(self, pointwise)

    def save(
        self, path: str | os.PathLike[str], *, keep: str | Sequence[str] | None = None
    ) -> Path:
        """Write one netCDF file that `pb.load` and ArviZ open.

        It holds the columns that the model uses. `keep` names others, such as one to check along.
        """
        from plainbayes.output.storage import save

        return save(self, path, keep)

    def report(self, path: str | os.PathLike[str] | None = None, **options: Any) -> str:
        """One self-contained HTML page. It is returned, and written to `path` if one is given."""
        from plainbayes.output.report import report

        return report(self, path, **options)

    def _heading(self) -> str:
        return f"{self.model.describe()} By {self.posterior.route}."

    def _footing(self) -> list[str]:
        return [*self.model.reference_note(), *(self.audit.sentences()[:2] if self.audit else [])]

    def __copy__(self) -> Self:
        """It never changes, so it is its own copy. `__reduce__` would lose the unused columns."""
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> Any:
        from plainbayes.pickling import reduce_fit

        return reduce_fit(self)

    def __repr__(self) -> str:
        return "\n".join([self._heading(), repr(self.summary()), *self._footing()])

    def _repr_html_(self) -> str:
        footing = "".join(f"<p>{escape(line)}</p>" for line in self._footing())
        return f"<p>{escape(self._heading())}</p>{self.summary()._repr_html_()}{footing}"
