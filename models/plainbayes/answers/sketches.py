"""Each row's forecast in three numbers, from a few weighted draws that keep the draws' moments."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from plainbayes.answers.forecast_draws import Forecast
from plainbayes.inference.posterior import count_draws
from plainbayes.maths.arrays import Array, Index, Values
from plainbayes.maths.quadrature.thinning import thinned
from plainbayes.modelling.links import IDENTITY, LOG, LOGIT, Link

GAIN = 10  # the few draws are at least this many times fewer than all
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


@dataclass(frozen=True)
class Sketch(ABC):
    """`few` draws keep the moments up to `degree`. `centre` is the mean of all the draws."""

    forecast: Forecast
    few: Values
    weights: Array
    centre: Values
    degree: int

    @abstractmethod
    def features(self, index: Index) -> Array:
        """Three numbers for each row. The sketch gets worse as the first of them grows."""

    @abstractmethod
    def digest(self, features: Array, index: Index, levels: Array) -> Array:
        """The rows' means, their sds, and their quantiles at each level."""


class OfMeans(Sketch):
    """On a scale with no ends, a row's mean is nearly Normal. It has an sd, a mean and a skewness.

    Cornish and Fisher's expansion gives its quantiles there, and the link takes them back.
    """

    @cached_property
    def _own_link(self) -> Link | None:
        """The regression's link, if it takes the linear predictor straight to the mean."""
        rows = self.forecast.rows
        first, linear = rows.family.first, rows.linear.get(rows.family.first.name)
        if linear and first.is_mean and not (rows.left_out or linear.link.can_leave(first.range)):
            return linear.link
        return None

    @property
    def _link(self) -> Link:
        allowed = self.forecast.rows.family.mean_range
        fitting = (link for link in (LOGIT, LOG) if allowed & link.range == allowed)
        return self._own_link or next(fitting, IDENTITY)

    def features(self, index: Index) -> Array:
        rows = self.forecast.rows
        if self._own_link:
            eta = rows.linear[rows.family.first.name].predictor(self.few, index)
        else:
            eta = self._link.apply(rows.mean(self.few, index))
        mean = self.weights @ eta
        gaps = eta - mean
        powers = gaps * gaps
        sd = np.sqrt(self.weights @ powers)
        powers *= gaps
        # Too many parameters to match third moments leave too few draws to show them.
        skewness = self.weights @ powers / sd**3 if self.degree > 2 else 0.0
        return np.array([sd, mean, np.where(sd > 0, skewness, 0.0)])

    def digest(self, features: Array, index: Index, levels: Array) -> Array:
        sd, mean, skewness = features
        z = np.r_[_NODES, special.ndtri(levels)][:, None]
        values = self._link.invert(mean + sd * z + sd * skewness * ((z**2 - 1) / 6))
        at_nodes, quantiles = np.split(values, [len(_NODES)])
        mean = _WEIGHTS @ at_nodes
        found = np.vstack([mean, np.sqrt(_WEIGHTS @ (at_nodes - mean) ** 2), quantiles])
        return found * self._multiplier[index]

    @cached_property
    def _multiplier(self) -> Array:
        return self.forecast.multiplier


class OfOutcomes(Sketch):
    """An outcome has a mean, an sd, and a `widening`: that sd over the sd at known parameters.

    Its quantiles are the family's own at the centre, at levels moved out by the widening.
    """

    def features(self, index: Index) -> Array:
        outcome = self.forecast.rows.outcome(self.few, index)
        means, sds = np.broadcast_arrays(outcome.mean(), outcome.sd())
        mean, within = self.weights @ means, self.weights @ sds**2
        variance = within + self.weights @ (means - mean) ** 2
        widening = np.where(variance > 0, np.sqrt(variance / within), 1.0)
        return np.array([widening, mean, np.sqrt(variance)])

    def digest(self, features: Array, index: Index, levels: Array) -> Array:
        moved = special.ndtr(special.ndtri(levels)[:, None] * features[0])
        outcome = self.forecast.rows.outcome(self.centre, index)
        return np.vstack([features[1:], outcome.quantile(moved)])


def sketch_of(forecast: Forecast, values: Values) -> Sketch | None:
    """None where the rows depend on too many parameters, or on groups that have to be drawn."""
    rows, of_outcomes = forecast.rows, forecast.kind == "outcome"
    named = [one if of_outcomes else one.without_left_out for one in rows.linear.values()]
    if not named or any(linear.unseen.any() for linear in named):
        return None
    used = _Used(values)
    (rows.outcome if of_outcomes else rows.mean)(used, slice(1))
    values = {name: value for name, value in values.items() if name in used.names}
    draws = np.hstack([*values.values()])
    for degree in (2,) if of_outcomes else (3, 2):
        if rule := thinned(draws, degree, count_draws(values) // GAIN):
            kept, weights = rule
            few = {name: value[kept] for name, value in values.items()}
            centre = {name: value.mean(axis=0, keepdims=True) for name, value in values.items()}
            return (OfOutcomes if of_outcomes else OfMeans)(forecast, few, weights, centre, degree)
    return None


class _Used(dict[str, Array]):
    """Values that remember which of them were read."""

    def __init__(self, values: Values) -> None:
        super().__init__(values)
        self.names: set[str] = set()

    def __getitem__(self, name: str) -> Array:
        self.names.add(name)
        return super().__getitem__(name)
