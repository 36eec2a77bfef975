"""What a fault harms: an estimate, its interval, or only forecasts of single values.

An estimate's error is about Σ a r, for the rows' residuals r and its own weights a. So the rows
themselves say how far a fault moves it, and how much wider its interval should be.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from plainbayes.answers.checks.baseline import Baseline, Runs, divide
from plainbayes.answers.checks.influence import is_code
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.shape import find_limits, find_lopsided, fits_means, proportional
from plainbayes.answers.checks.statistics import Statistic
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.families import family_named
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.support import AMOUNTS

TOO_NARROW = 1.2**2  # at this ratio of variances, a 95% interval covers 90%
SKEWED_SLOPE = 0.6  # it spoils an interval as much as Cochran's limit does that of a mean
CONFOUNDED = 0.3  # a correlation
MOST_ESTIMATES = 30
FEWEST_POOLED = 5  # fewer groups say next to nothing about their own spread
FEWEST_CLUSTERS = 10
OF_VALUES = ("dispersion", "zeros", "extremes", "spread", "shape")


class Harm(StrEnum):
    ESTIMATE = "estimate"
    INTERVAL = "interval"
    FORECASTS = "forecasts"


@dataclass(frozen=True)
class Residuals:
    """The data against the model at some draws."""

    structure: Structure
    values: Values
    baseline: Baseline
    data: Refit

    @cached_property
    def residuals(self) -> Array:
        return self.data.residuals.mean(axis=0)

    @cached_property
    def lopsided(self) -> str:
        return find_lopsided(self.baseline, self.data)

    @cached_property
    def code(self) -> float | None:
        """The most unusual value, if it looks like a code for a missing one."""
        outcome = self.baseline.outcome
        value = outcome[np.abs(self.residuals).argmax()]
        return float(value) if is_code(value, outcome[outcome != value]) else None

    @cached_property
    def limits(self) -> dict[float, str]:
        return find_limits(self.baseline)

    def follows(self, places: Array) -> bool:
        """Whether a trend along the places would move an estimate, as it does a step's."""
        line = self.baseline.weights * (
            places - np.average(places, weights=self.baseline.weights**2)
        )
        weights = self.estimates(differences=True)
        lengths = np.linalg.norm(line) * np.linalg.norm(weights, axis=0)
        return bool((np.abs(line @ weights) > CONFOUNDED * lengths).any())

    def estimates(self, differences: bool = False) -> Array:
        """The weights a, shaped (rows, estimates), in units of each one's posterior sd.

        They are the slopes; or without any, the largest groups' levels or their `differences`.
        """
        found = self.model_estimates(differences)
        if clusters := self.baseline.clusters:
            return divide(found, np.sqrt(_sandwich(clusters, found.T * self.residuals)))
        return found

    def model_estimates(self, differences: bool) -> Array:
        """The same, in units of the sd that independent rows would give."""
        baseline, regression = self.baseline, self.structure.regression
        if regression and baseline.columns.size:
            weighted, fixed = baseline.design * baseline.weights[:, None], regression.fixed
            lengths = np.linalg.norm(weighted, axis=0)
            found = divide(np.linalg.pinv(divide(weighted, lengths)).T, lengths) @ fixed.basis.T
            spreads = np.array([self.values[name].std() for name in fixed.names])
            spreads = np.maximum(
                np.linalg.norm(found, axis=0), spreads * bool(regression.latent_terms)
            )
            slopes = np.ptp(fixed.coded.columns, axis=0) > 0
            return divide(found, spreads)[:, slopes if slopes.any() else ~slopes]
        groups = baseline.groups
        largest = np.argsort(-groups.total(baseline.weights**2), kind="stable")[:MOST_ESTIMATES]
        found = baseline.weights[:, None] * (groups.index[:, None] == largest)
        found = found / (found**2).sum(axis=0)
        if differences and len(largest) > 1:
            found = found[:, 1:] - found[:, :1]
        return found / np.linalg.norm(found, axis=0)


@dataclass(frozen=True)
class Misfit(Residuals):
    """With the candidate of a check that fared worst."""

    statistic: Statistic

    @property
    def correlation(self) -> float:
        """Of neighbours, for the check of autocorrelation."""
        assert self.statistic.unshrunk is not None
        return float(np.median(self.statistic.unshrunk(self.data)))


def harm_of(check: str, misfit: Misfit, observed: float) -> Harm:
    structure, seen = misfit.structure, misfit.statistic
    if check in OF_VALUES and (misfit.code is not None or misfit.limits):
        return Harm.ESTIMATE
    match check:
        case "trend" | "groups" if not structure.regression and len(misfit.baseline.groups) == 1:
            if check == "trend" or _count(seen) < FEWEST_POOLED:
                return Harm.ESTIMATE  # there is no one level to estimate
            return _by_variance(_clustered(misfit))
        case "trend" if not seen.bend:
            return _by_confounding(misfit, np.asarray(seen.pattern)[:, None])
        case "confounding":
            return _by_confounding(misfit, np.asarray(seen.pattern)[:, None])
        case "season":
            return _by_confounding(misfit, np.asarray(seen.pattern))
        case "groups" if _count(seen) < FEWEST_POOLED:
            levels = np.asarray(seen.pattern)[:, None] == np.arange(_count(seen))
            return _by_confounding(misfit, levels * misfit.baseline.weights[:, None])
        case "groups":
            return _by_variance(_clustered(misfit))
        case "autocorrelation":
            return _by_variance(_serial(misfit)) if observed > 0 else Harm.FORECASTS
        case "zeros" if seen.column:
            return Harm.ESTIMATE
        case "dispersion" if observed < 1:
            return Harm.INTERVAL
        case "dispersion" | "zeros" | "shape" | "spread" if not _centre_survives(misfit):
            return Harm.ESTIMATE
        case "extremes" if _moved_by_outliers(misfit):
            return Harm.ESTIMATE
        case "dispersion" | "zeros" | "shape" | "spread" | "extremes":
            return _by_moments(misfit)
    return Harm.ESTIMATE


def _count(units: Statistic) -> int:
    return int(np.max(np.asarray(units.pattern))) + 1


def mean_survives(structure: Structure) -> bool:
    """Whether the fit finds the right means under any distribution, as least squares does."""
    family = family_named(structure.request.family)
    if structure.request.censoring or proportional(family) or not family.first.is_mean:
        return False
    return fits_means(family) or (family.is_glm and family.support.bounds.lower == 0)


def _centre_survives(misfit: Misfit) -> bool:
    """A symmetric family also finds the centre of any symmetric distribution."""
    structure = misfit.structure
    symmetric = not any(structure.family.support.bounds.finite) and not structure.request.censoring
    continuous = misfit.baseline.seen is not None and not structure.family.support.labelled
    return mean_survives(structure) or (symmetric and continuous and not misfit.lopsided)


def _by_variance(ratios: Array) -> Harm:
    return Harm.INTERVAL if ratios.max() > TOO_NARROW else Harm.FORECASTS


def _by_confounding(misfit: Misfit, columns: Array) -> Harm:
    """Whether adding the columns would move an estimate by more than chance imbalance does."""
    baseline, residuals = misfit.baseline, misfit.residuals
    left = columns - baseline.fitted(columns.T).T
    slopes = np.linalg.lstsq(left, residuals, rcond=1e-9)[0]
    explained = np.linalg.norm(left @ slopes) / np.sqrt(baseline.individuals)
    # The sandwich of single rows grows with the very pattern that is missed, and would excuse it.
    by_row = misfit.structure.request.cluster is True
    weights = misfit.model_estimates(True) if by_row else misfit.estimates(True)
    shifts = np.abs((columns @ slopes) @ weights)
    return Harm.ESTIMATE if shifts.max() > max(0.5, 2.5 * explained) else Harm.FORECASTS


def _sandwich(units: Runs, errors: Array) -> Array:
    return (units.total(errors) ** 2).sum(axis=1) * len(units) / max(len(units) - 1, 1)


def _clustered(misfit: Misfit) -> Array:
    """Each estimate's variance if the rows of a unit share their errors, over the model's."""
    units, weights = Runs.of(np.asarray(misfit.statistic.pattern)), misfit.estimates(True).T
    residuals, own = misfit.residuals, (weights**2).sum(axis=1)
    if clusters := misfit.baseline.clusters:
        own = _sandwich(units.crossed(clusters), weights * residuals)
    if clusters or len(units) >= FEWEST_CLUSTERS:
        return 1 + _sandwich(units, weights * residuals) - own
    pairs = (units.total(np.ones(len(residuals))) ** 2).sum() - len(residuals)
    shared = ((units.total(residuals) ** 2).sum() - residuals @ residuals) / max(pairs, 1)
    return 1 + shared * ((units.total(weights) ** 2).sum(axis=1) - own)


def _serial(misfit: Misfit) -> Array:
    """The same, if the correlation of neighbours falls off by the same share at each step."""
    steps = np.asarray(misfit.statistic.pattern)
    points, places = Runs.of(steps), np.unique(steps)
    unit = points.normalised(misfit.baseline.weights)
    weights = points.total(misfit.estimates(True).T * unit)
    if misfit.baseline.clusters:  # the residuals need not have the model's spread
        weights = weights * points.total(misfit.residuals * unit).std()
    rho, ratios = misfit.correlation, np.ones(len(weights))
    for lag in range(1, min(len(places), 30)):
        reached = places[lag:] - places[:-lag] == lag
        ratios += 2 * rho**lag * (weights[:, lag:] * weights[:, :-lag]) @ reached
    return ratios


def _errors(misfit: Misfit) -> tuple[Array, Array]:
    """Each row's part in each estimate's error, and the variance that the model gives that."""
    baseline, residuals = misfit.baseline, misfit.residuals
    if (
        baseline.seen is not None
        and mean_survives(misfit.structure)
        and not fits_means(baseline.family)
    ):
        residuals = baseline.centre.residuals(baseline.outcome)[0]
    weights, left = misfit.estimates(), np.maximum(1 - baseline.leverage, 0.1)
    return weights * (residuals / np.sqrt(left))[:, None], weights**2


def _by_moments(misfit: Misfit) -> Harm:
    """A mean of skewed values needs n > 28 + 25 skewness²: Cochran's rule, as Sugden refined it."""
    errors, assumed = _errors(misfit)
    ratios = np.maximum(1 + (errors**2 - assumed).sum(axis=0), 1e-9)
    skewness = np.abs((errors**3).sum(axis=0)) / ratios**1.5
    if misfit.baseline.design.shape[1] > 1:
        skewed = skewness > SKEWED_SLOPE
    else:
        skewed = 28 * (assumed**2).sum(axis=0) + 25 * skewness**2 > 1
    return Harm.INTERVAL if misfit.lopsided and skewed.any() else _by_variance(ratios)


def _moved_by_outliers(misfit: Misfit) -> bool:
    """Whether up to three rows move an estimate by an error. A long tail is part of the mean."""
    if misfit.lopsided or family_named(misfit.structure.request.family).support is AMOUNTS:
        return False
    sizes = np.abs(misfit.residuals)
    worst = np.argsort(-sizes)[:3]
    worst = worst[sizes[worst] > 3 * max(np.sqrt((sizes**2).mean()), 1)]
    errors, assumed = _errors(misfit)
    rest = 1 + (errors**2 - assumed).sum(axis=0) - (errors[worst] ** 2).sum(axis=0)
    return bool((errors[worst].sum(axis=0) ** 2 > np.maximum(rest, 1e-9)).any())
