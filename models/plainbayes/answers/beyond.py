"""What lies past a limit that an outcome is known to pass: a life left, a loss less its deductible.

A fit is viewed with that excess in the place of its outcome, so every kind of forecast serves it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.data.labels import label
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import as_source
from plainbayes.data.validation import as_numbers, enforce, finite, refuse_missing, row_namer
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, Bounds
from plainbayes.maths.distributions.base import Distribution, Parameter, Parametric
from plainbayes.maths.special import quiet
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.families.wrapper import Wrapper
from plainbayes.modelling.rows import Rows
from plainbayes.quantity.arguments import as_number
from plainbayes.quantity.quantity import Quantity

UNTRUNCATED = "This is of all outcomes, including those that truncation kept out of the table."
UNTRUNCATED_AMOUNT = f"{UNTRUNCATED} For those that pass a limit, give beyond= to predict()."
REMOTE = -600.0  # the log probability of a limit past which no quantile can be found
_STEP = 0.4


@dataclass(frozen=True, eq=False)
class Excess(Parametric):
    """X − limit, given that X is above the limit.

    >>> from plainbayes.maths.distributions.lifetimes import Weibull
    >>> print(Excess(Weibull(100, 1), 250).mean().round(2))
    100.0
    """

    base: Distribution
    limit: Parameter

    bounds = POSITIVE

    @cached_property
    def _log_reached(self) -> Array:
        return self.base.log_tail(self.limit, True)

    def _log_density(self, x: Array) -> Array:
        return np.where(x > 0, self.base.log_density(self.limit + x) - self._log_reached, -np.inf)

    def _cdf(self, x: Array, upper: bool) -> Array:
        above = self.base.log_tail(self.limit + np.maximum(x, 0), True) - self._log_reached
        above = np.where(self._log_reached > -np.inf, above, -np.inf)
        return np.exp(above) if upper else -np.expm1(above)

    def _quantile(self, q: Array, upper: bool) -> Array:
        above = (q if upper else 1 - q) * np.exp(np.maximum(self._log_reached, REMOTE))
        return np.maximum(self.base.upper_quantile(above) - self.limit, 0)

    @quiet
    def _moment(self, order: int) -> Array:
        """A trapezoid rule in the logarithm of the cumulative hazard."""
        hazards = np.exp(np.arange(-12, 4.5, _STEP))
        terms = (h * np.exp(-h) * self.upper_quantile(np.exp(-h)) ** order for h in hazards)
        return _STEP * sum(terms, np.zeros(()))

    def mean(self) -> Array:
        return np.where(np.isfinite(self.base.mean()), self._moment(1), np.inf)

    @quiet
    def sd(self) -> Array:
        spread = np.sqrt(self._moment(2) - self._moment(1) ** 2)
        return np.where(np.isfinite(self.base.sd()), spread, np.inf)


class Beyond(Wrapper):
    """A row's size is its limit."""

    def __init__(self, inner: Family) -> None:
        super().__init__(inner)
        self.arguments = (replace(inner.first, is_mean=False), *inner.arguments[1:])
        self.support = replace(inner.support, bounds=POSITIVE)

    @classmethod
    def view(cls, fit: Fitted) -> Fitted:
        response = fit.structure.response
        if response.family.support.whole or response.known:
            raise InputError("beyond= is for times, amounts, and measurements without se=.")
        structure = replace(fit.structure, response=replace(response, family=cls(response.family)))
        return Fitted(structure, fit.posterior, fit.settings)

    @staticmethod
    def named(found: Quantity, beyond: object) -> Quantity:
        """The forecast, with names and a note that say what it is of."""
        limit = label(beyond)
        parts = (name.partition("[") for name in found.names)
        names = [f"{head} beyond {limit}{bracket}{rest}" for head, bracket, rest in parts]
        notes = [note for note in found.notes if note != UNTRUNCATED_AMOUNT]
        notes.append(f"This is of outcomes that pass {limit}, and is counted from there.")
        return replace(found, names=names, label=f"{found.label} beyond {limit}", notes=(*notes,))

    @property
    def mean_name(self) -> str:
        return "mean excess"

    @property
    def mean_range(self) -> Bounds:
        return POSITIVE

    def distribution(self, size: Array, *arguments: Array) -> Distribution:
        return Excess(self.inner.distribution(np.ones(np.shape(size)), *arguments), size)

    def mean(self, *arguments: Array, size: Array | float = 1.0) -> Array:
        return self.distribution(np.asarray(size), *arguments).mean()


def with_limits(
    frame: pd.DataFrame, rows: Rows, new: object, beyond: object
) -> tuple[pd.DataFrame, Rows]:
    """The rows with their limits. The frame gets them too, so that its noise is its own."""
    if rows.left_out or rows.unseen.any():
        raise InputError(
            "beyond= needs each row's own fitted group: in a new one, passing the limit would "
            "itself say something of the group."
        )
    if not isinstance(beyond, str):
        limits = frame[[]].assign(beyond=as_number("beyond", beyond))
    elif new is None:
        raise InputError(f"beyond={beyond!r} names a column of the new rows, so give those too.")
    else:
        limits = to_pandas(as_source(new).select([beyond]))
    name, name_row = limits.columns[0], row_namer(limits)
    limits = limits.assign(**{name: as_numbers(limits, name, name_row).to_numpy()})
    refuse_missing(limits, name_row, "Fill it in, or leave out the row.")
    enforce(limits, finite(name), name_row)
    values = limits[name].to_numpy()
    return frame.assign(**{"(limit)": values}), replace(rows, size=values)
