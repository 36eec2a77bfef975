"""A structure with its posterior: what every answer is a function of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.inference.audit import Audit
from plainbayes.inference.posterior import (
    FEW_GROUPS,
    Linear,
    Posterior,
    Settings,
    draw_few_groups,
    within_limit,
)
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.description import mean_label
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.variables import Variable
from plainbayes.progress import stage
from plainbayes.quantity.arguments import Seed, as_seed, check_whole
from plainbayes.quantity.origin import Origin
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.stacking import stack
from plainbayes.quantity.table import Table

EFFECT_WORK = 50  # numbers, to draw an effect that an exact fit integrated out


def is_mean(structure: Structure, name: str) -> bool:
    """Whether a variable is the mean outcome of all rows, of each group or of their population."""
    means = structure.family.mean_name, structure.marginal_family.mean_name
    return name in means and structure.regression is None


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """It gives the parameters' summaries and draws. `Fit` adds every other question."""

    structure: Structure
    posterior: Posterior
    settings: Settings

    @property
    def is_posterior(self) -> bool:
        """False for the prior, or fixed values, in the form of a fit."""
        return self.method not in ("prior", "fixed")

    @property
    def method(self) -> str:
        """The method that ran: "exact", "nuts", "pymc" or "grid"."""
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
    def linear(self) -> Linear | None:
        """The exact distribution of anything linear in rows' means, where those are linear too."""
        return self.posterior.linear if self.structure.family.first.is_mean else None

    @property
    def grid(self) -> Table:
        """The prior, likelihood and posterior at each point of a grid fit."""
        if self.posterior.grid is None:
            raise InputError('Only a fit by method="grid" has a grid.')
        return self.posterior.grid

    # Parameters

    @property
    def variables(self) -> list[str]:
        return [name for variable in self.shown for name in variable.names]

    @property
    def shown(self) -> list[Variable]:
        """What a summary lists."""
        return [variable for variable in self.posterior.variables if variable.shown]

    def __getitem__(self, name: str) -> Quantity:
        """A variable such as "p[A]", or with "p" all the groups or categories together."""
        variables = self.posterior.variables
        for variable in variables:
            if variable.name == name:
                return self._quantity(variable)
        for variable in variables:
            if str(name).startswith(variable.name[:-1]) and name in self._quantity(variable):
                return self._quantity(variable)[name]
        if levels := [
            one for one in self.shown if one.name.startswith(f"{name}[") and one.name.endswith("]")
        ]:
            return stack([*map(self._quantity, levels)], name)
        known = dict.fromkeys([*(variable.name for variable in self.shown), *self.variables])
        raise UnknownNameError(f"This fit has no variable {name!r}. {choices(name, known)}")

    def __contains__(self, name: object) -> bool:
        return any(
            name == variable.name or name in variable.names for variable in self.posterior.variables
        )

    @stage("summarising")
    def summary(
        self, widths: ArrayLike = 0.95, point: str = "median", interval: str = "qi"
    ) -> Table:
        """One row for each variable and width. NUTS adds r_hat, ess_bulk, ess_tail and mcse."""
        parts = [
            self._quantity(variable).summary(widths, point, interval) for variable in self.shown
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
        if variables is None:
            variables = [variable.name for variable in self.shown]
        chosen = [self[name] for name in ([variables] if isinstance(variables, str) else variables)]
        labels = [name for one in chosen for name in one.names]
        check_whole("n", n, 1)
        seed = as_seed(seed)  # once, so that the variables' draws stay joint
        within_limit(4 * (n or self.size), len(labels))
        values = np.hstack([one.draws(n, seed).reshape(-1, len(one)) for one in chosen])
        length = self.settings.draws if n is None and seed is None else len(values)
        chain, draw = np.tile(np.divmod(np.arange(len(values)), length), len(labels))
        variable = pd.Index(labels).repeat(len(values))
        return pd.DataFrame(
            {"chain": chain, "draw": draw, "variable": variable, "value": values.T.ravel()}
        )

    def values(self, n: int | None = None, seed: Seed = None) -> Values:
        """Joint draws as arrays shaped (n, k), by name. With no arguments, the fit's own."""
        seed = as_seed(seed)
        if n is None and seed is None:
            return self._fitted_values
        rng = self.structure.stream(self.seed if seed is None else seed, 0)
        return self.posterior.sample(n or self.size, rng)

    def joint_values(self, n: int | None, seed: int | None, groups: Array | None = None) -> Values:
        """The draws behind every quantity. Among very many groups, they hold only `groups`.

        A group's draws do not depend on which others are asked for, so any two quantities combine.
        """
        groups = np.arange(len(self.structure.strata)) if groups is None else groups
        chosen = n or self.size, self.seed if seed is None else seed
        if few := draw_few_groups(self.structure, self.posterior, groups, *chosen, most=np.inf):
            return few
        return self.values() if n is None and seed is None else self._latest_values(n, seed)

    def origin(self, work: int = 0) -> Origin:
        """For a quantity of this fit that takes `work` numbers a draw, beside the parameters."""
        posterior, many = self.posterior, len(self.structure.strata) > FEW_GROUPS
        drawn_apart = many and (posterior.some_groups or posterior.population)
        work += sum(1 if drawn_apart else len(one) for one in posterior.variables)
        if not posterior.chains and self.is_posterior:
            work += EFFECT_WORK * sum(term.latent[1] for term in self.structure.latent_terms)
        return Origin(self.posterior, self.size, work, self._diagnose if posterior.chains else None)

    def _diagnose(self, values: Array) -> pd.DataFrame:
        from plainbayes.inference.nuts.diagnostics import diagnose

        return diagnose(values, self.settings.chains)

    @cached_property
    def _latest_values(self) -> Callable[[int | None, int | None], Values]:
        """The steps of one expression ask for the same draws again and again."""
        return lru_cache(maxsize=1)(self.values)

    @cached_property
    def _fitted_values(self) -> Values:
        chains = self.posterior.chains
        return chains.values if chains else self.values(self.size)

    @cached_property
    def _quantities(self) -> dict[str, Quantity]:
        return {}

    def _quantity(self, variable: Variable) -> Quantity:
        def joint(index: Array, n: int | None, seed: int | None) -> Array:
            if not variable.labels or not self.structure.request.by:
                return self.joint_values(n, seed, index[:0])[variable.name][:, index]
            groups, places = np.unique(index, return_inverse=True)
            drawn = self.joint_values(n, seed, groups)[variable.name]
            return drawn[:, index if drawn.shape[1] == len(variable) else places]

        if variable.name not in self._quantities:
            chains, label = self.posterior.chains, variable.name
            if is_mean(self.structure, variable.name):
                label = f"{label}: {mean_label(self.structure)}"
            diagnostics = chains.diagnostics[variable.name].take if chains else None
            marginal = self.posterior.marginals[variable.name]
            self._quantities[variable.name] = Quantity(
                variable.names,
                marginal,
                joint,
                label,
                self.notes,
                diagnostics,
                origin=self.origin(),
            )
        return self._quantities[variable.name]
