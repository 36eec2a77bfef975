"""A fitted model, and every question that can be asked of it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from plainbayes.answers.closed_forms import closed_forms
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecasts import posterior_predictive, predict
from plainbayes.answers.measures import on_average
from plainbayes.answers.yardstick import compared
from plainbayes.errors import InputError
from plainbayes.inference.posterior import Chains, Settings
from plainbayes.inference.solve import restored, solve
from plainbayes.modelling.description import describe, reference_note
from plainbayes.progress import stage
from plainbayes.quantity.arguments import Seed
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

    from plainbayes.output.plots.checks import PlottableChecks


@dataclass(frozen=True, eq=False, repr=False)
class Fit[Model](Fitted):
    """Made by `Model.fit` or `pb.load`. `fit["rate"]` is a parameter, as a Quantity."""

    model: Model

    # Forecasts and contrasts

    def predict(
        self,
        new: object = None,
        kind: str | None = None,
        *,
        at: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        se: ArrayLike | None = None,
        total: bool | str | Sequence[str] = False,
        beyond: float | str | None = None,
    ) -> Quantity:
        """A forecast for each row of `new`, or with `total=True` for their sum.

        `total="hospital"` gives a sum for each value of that column, or of several.
        `kind` is "outcome" (a future observation, and the default), "expected" (its mean), "rate"
        (for one trial or one unit of exposure), "median", "quantile" (`at` some levels), "survival"
        (the chance of a value above each of `at`) or "probability" (of each category, and the
        default for those with no order).

        `beyond` is a number, or a column of `new`, that the outcome is known to pass. The forecast
        is then of what lies past it: the life left at an age, or a loss less its deductible.

        >>> import plainbayes as pb
        >>> fit = pb.poisson(3, exposure=2).fit()
        >>> fit.predict(exposure=20).quantile([0.025, 0.975])
        array([ 7., 82.])
        """
        given = {"trials": trials, "exposure": exposure, "se": se}
        sizes = {role: value for role, value in given.items() if value is not None}
        return predict(self, new, kind, sizes, total, at, beyond)

    def posterior_predictive(
        self, kind: str | None = None, *, at: ArrayLike | None = None
    ) -> Quantity:
        """The forecast for each of the rows that were fitted."""
        return posterior_predictive(self, kind, at)

    @stage("imputing")
    def imputed(self) -> Quantity:
        """What each censored outcome was, given its limits and the model."""
        from plainbayes.answers.imputed import imputed

        return imputed(self)

    @stage("finding the effects")
    def effects(self, widths: ArrayLike = 0.95) -> Table:
        """Coefficients as rate ratios, odds ratios or differences, with the percent change."""
        from plainbayes.answers.effects import effects

        return effects(self, widths)

    @stage("contrasting")
    def contrast(
        self,
        new: object,
        baseline: object,
        *,
        scale: str = "difference",
        kind: str = "expected",
        at: ArrayLike | None = None,
    ) -> Quantity:
        """Scenario `new` against `baseline`: "difference", "ratio", "lift" or "odds_ratio"."""
        from plainbayes.answers.contrast import contrast

        return contrast(self, new, baseline, scale, kind, at)

    # Averages

    def average(
        self,
        at: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        over: object = None,
        weights: str | ArrayLike | None = None,
        *,
        above: ArrayLike | None = None,
    ) -> Quantity:
        """The mean outcome for one trial, one unit of exposure or one measurement, over rows.

        The rows are the fitted ones, or the table `over`, each weighted by its trials or exposure,
        or by `weights`. `at` first sets columns in every row, and `by` averages subgroups apart.
        Categories give each one's share. With `above`, it is the share of outcomes above each of
        those values, such as of patients who live past 365 days.
        """
        from plainbayes.answers.averages import average

        return on_average(self, above, lambda view: average(view, at, by, over, weights))

    def average_effect(
        self,
        variable: str,
        scale: str = "difference",
        by: str | Sequence[str] | None = None,
        over: object = None,
        total: bool = False,
        *,
        weights: str | ArrayLike | None = None,
        at: Mapping[str, Any] | None = None,
        baseline: object = None,
        step: float | None = None,
        above: ArrayLike | None = None,
    ) -> Quantity:
        """How the average changes with one column: "difference", "ratio", "lift" or "odds_ratio".

        Each level is set against the `baseline`, 1 against 0, or a number plus `step` against
        itself. `total=True` gives the difference in events over the rows.
        """
        from plainbayes.answers.averages import average_effect

        options = variable, scale, by, over, total, weights, at, baseline, step
        return on_average(self, above, lambda view: average_effect(view, *options))

    # For teaching

    @stage("finding R-squared")
    def r2(self) -> Quantity:
        """The Bayesian R²: the share of the outcome's variance that the model explains."""
        from plainbayes.answers.r2 import r2

        return r2(self)

    @stage("finding the Bayes factor")
    def bayes_factor(self, name: str, value: float) -> float:
        """The evidence for `name` = `value`, against the proper prior that was stated for it."""
        from plainbayes.answers.bayes_factor import bayes_factor

        return bayes_factor(self, name, value)

    def update(
        self,
        more: object,
        *,
        trials: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        se: ArrayLike | None = None,
        by: object = None,
        **settings: Any,
    ) -> "Fit[Model]":
        """The fit of these rows and `more`, under the same priors, defaults included.

        `more` is a table, or plain outcomes. The method, seed and draws stay as they were, unless
        `settings` gives others, as `Model.fit` takes them.

        >>> import plainbayes as pb
        >>> fit = pb.binomial(6, trials=9, priors={"p": "beta(1, 1)"}).fit()
        >>> round(fit.update(3, trials=4)["p"].mean(), 4)
        0.6667
        """
        from plainbayes.modelling.updating import updated

        if not self.is_posterior:
            raise InputError("Only a posterior can be updated. Start from model.fit().")
        given = {"trials": trials, "exposure": exposure, "se": se, "by": by}
        structure = updated(self.structure, more, {k: x for k, x in given.items() if x is not None})
        before = dict(vars(self.settings))
        if settings.get("method", before["method"]) != "grid":
            before |= {"points": None, "limits": None}
        model: Any = self.model
        return type(model)(structure).fit(**before | settings)

    # Groups

    def decide(
        self,
        group: str | Sequence[str] | None = None,
        *,
        within: str | Sequence[str] | None = None,
        baseline: object = None,
        best: str = "highest",
        margin: float | str = 0.0,
        split: str | Mapping[Any, float] | Sequence[float] | None = None,
        width: float = 0.95,
        category: object = None,
        until: float | None = None,
    ) -> Table:
        """For each arm: P(best), expected loss, and difference, ratio and lift on a baseline.

        `group` is the arms' column, by default the first of `by`. `within` also decides in each
        segment. `margin` is a difference, or a share of the baseline such as "2%". `split` checks
        the arms' sizes against the plan: "equal", or a share for each.

        Arms are compared on their mean, or on the share of one `category`. Censored times are
        compared on their mean up to `until`, by default the end of follow-up. In one sample of
        categories, or if `group` is the outcome, the categories themselves are the arms.
        """
        from plainbayes.answers.decisions import decide

        options = baseline, best, margin, split, width, category, until
        return decide(self, group, within, *options).table()

    def league(
        self,
        group: str | None = None,
        *,
        best: str = "highest",
        top: int = 1,
        width: float = 0.95,
        category: object = None,
        until: float | None = None,
    ) -> Table:
        """For each group: its estimate, its rank, P(among the top k), and observed / expected."""
        from plainbayes.answers.league import league

        return league(compared(self, category, until), group, best=best, top=top, width=width)

    @stage("looking for outliers")
    def outliers(
        self, group: str | None = None, *, width: float = 0.998, category: object = None
    ) -> Table:
        """The funnel as a table: each group's adjusted average, its limits, and a verdict."""
        from plainbayes.answers.outliers import outliers

        return outliers(compared(self, category), group, width)

    def meta_analysis(
        self, group: str | None = None, *, width: float = 0.95, ratio: bool = False
    ) -> Table:
        """Each study, the pooled mean and the prediction interval. `ratio` undoes a logarithm."""
        from plainbayes.answers.studies import meta_analysis

        return meta_analysis(self, group, width, ratio)

    # Criticism and output

    def check(
        self,
        *,
        along: str | None = None,
        by: str | None = None,
        statistic: Callable[..., float] | Mapping[str, Callable[..., float]] | None = None,
        seed: Seed = None,
    ) -> "PlottableChecks":
        """Posterior predictive checks with plain verdicts: does the model describe these data?"""
        from plainbayes.answers.checks import check
        from plainbayes.output.plots.checks import PlottableChecks

        checks = check(self, along=along, by=by, statistic=statistic, seed=seed)
        return PlottableChecks.like(checks, type(self.model))

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw the fit and return the figure. The manual's page on pictures lists the kinds."""
        from plainbayes.output.plots import plot

        return plot(self, kind, **options)

    @cached_property
    def idata(self) -> "DataTree":
        """The DataTree that ArviZ takes. Large groups are worked out when they are first read."""
        return self.to_idata()

    @stage("building the DataTree")
    def to_idata(self, *, pointwise: bool | None = None) -> "DataTree":
        """`pointwise` adds, or leaves out, the posterior predictive and the log likelihood."""
        from plainbayes.output.idata import to_idata

        return to_idata(self, pointwise, hidden=False)

    def save(
        self, path: str | os.PathLike[str], *, keep: str | Sequence[str] | None = None
    ) -> Path:
        """Write one netCDF file that `pb.load` and ArviZ open.

        It holds the columns that the model uses. `keep` names others, such as one to check along.
        """
        from plainbayes.output.storage.fits import save

        return save(self, path, keep)

    @stage("writing the report")
    def report(self, path: str | os.PathLike[str] | None = None, **options: Any) -> str:
        """One self-contained HTML page. It is returned, and written to `path` if one is given."""
        from plainbayes.output.report import report

        return report(self, path, **options)

    def _heading(self) -> str:
        return f"{describe(self.structure)} By {self.posterior.route}."

    def _footing(self) -> list[str]:
        audit = self.audit.findings() if self.audit else []
        return [*closed_forms(self), *reference_note(self.structure), *audit]

    def __copy__(self) -> Self:
        """It never changes, so it is its own copy. `__reduce__` would lose the unused columns."""
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> Any:
        """Chains travel; any other posterior is worked out again on arrival."""
        if not self.is_posterior:
            raise InputError(
                "A prior cannot be pickled. Send the model, and call sample_prior there."
            )
        return _unpickled, (self.model, self.method, self.posterior.chains, self.settings)

    def __repr__(self) -> str:
        return "\n".join([self._heading(), repr(self.summary()), *self._footing()])

    def _repr_html_(self) -> str:
        footing = "".join(f"<p>{escape(line)}</p>" for line in self._footing())
        return f"<p>{escape(self._heading())}</p>{self.summary()._repr_html_()}{footing}"


def _unpickled(model: Any, method: str, chains: Chains | None, settings: Settings) -> Fit:
    structure = model.structure
    posterior = restored(structure, chains, method) if chains else solve(structure, settings)
    return Fit(structure, posterior, settings, model)
