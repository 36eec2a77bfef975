"""The conjugate hierarchies behind pool=True: beta-binomial, gamma-Poisson and normal-normal.

With each group's parameter integrated out, the groups' totals follow another family, whose first
argument is the population's mean. Given its arguments, each group has a closed-form posterior.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Argument, Exponents, Family, SecondForm
from plainbayes.modelling.families.beta_binomial import BetaBinomial
from plainbayes.modelling.families.location_scale import MU, SIGMA, default_sigma, spread_tails
from plainbayes.modelling.families.negative_binomial import NegativeBinomial
from plainbayes.modelling.families.normal import Normal
from plainbayes.modelling.pilot import FEWEST_GROUPS, Pilot, reach, spread_reach
from plainbayes.modelling.priors.parameter import Default, Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.symbolic import Symbol

MEAN = "population_mean"
POPULATION_RATE = SecondForm(
    "population_rate",
    -1,
    lambda rate, values: values["shape"] / rate,
    lambda mean, values: values["shape"] / mean,
)


class Population(Family):
    """Its second argument says how much the groups differ."""

    @abstractmethod
    def member(self, values: Values, outcome: Array, size: Array) -> Distribution:
        """A group's parameter, given its totals. With no data it is the population itself."""

    @abstractmethod
    def no_narrower(self, values: Values, sd: float) -> Values:
        """The same populations, with any whose sd is below `sd` widened to that."""

    @abstractmethod
    def declare(self, name: str, values: Mapping[str, Tensor], **options: Any) -> Tensor:
        """The groups' parameters in the ordinary PyMC model."""


class BetaPopulation(Population, BetaBinomial):
    name = "beta_population"
    title = "Beta"
    arguments = (replace(BetaBinomial.arguments[0], name=MEAN), BetaBinomial.arguments[1])

    def member(self, values: Values, outcome: Array, size: Array) -> Distribution:
        a, b = values[MEAN] * values["concentration"], (1 - values[MEAN]) * values["concentration"]
        return continuous.Beta(
            np.maximum(a + outcome, 1e-300), np.maximum(b + (size - outcome), 1e-300)
        )

    def no_narrower(self, values: Values, sd: float) -> Values:
        most = np.maximum(values[MEAN] * (1 - values[MEAN]) / sd**2, 100)
        return {**values, "concentration": np.minimum(values["concentration"], most)}

    def declare(self, name: str, values: Mapping[str, Tensor], **options: Any) -> Tensor:
        import pymc as pm

        return pm.Beta(name, mu=values[MEAN], nu=values["concentration"], **options)


class GammaPopulation(Population, NegativeBinomial):
    name = "gamma_population"
    title = "Gamma"
    arguments = (
        replace(NegativeBinomial.arguments[0], name=MEAN, second_form=POPULATION_RATE),
        NegativeBinomial.arguments[1],
    )

    def tails(
        self, cells: Cells, strata: Strata, rate: Parameter, shape: Parameter
    ) -> Sequence[Exponents]:
        of_mean, of_shape = super().tails(cells, strata, rate, shape)
        if rate.name == MEAN:
            return [of_mean, of_shape]
        # The Gamma's rate and its shape can grow together, along a ridge that only the other's
        # prior holds.
        near_zero = np.minimum(of_mean[0], -(shape.prior.far_out + 1))
        return [(near_zero, of_mean[1]), (of_shape[0], rate.prior.far_out + 1)]

    def member(self, values: Values, outcome: Array, size: Array) -> Distribution:
        return continuous.Gamma(values["shape"] + outcome, values["shape"] / values[MEAN] + size)

    def no_narrower(self, values: Values, sd: float) -> Values:
        most = np.maximum((values[MEAN] / sd) ** 2, 100)
        return {**values, "shape": np.minimum(values["shape"], most)}

    def declare(self, name: str, values: Mapping[str, Tensor], **options: Any) -> Tensor:
        import pymc as pm

        return pm.Gamma(name, alpha=values["shape"], beta=values["shape"] / values[MEAN], **options)


def _default_mean(pilot: Pilot, name: str) -> Default:
    """A flat prior on the groups' sd costs their mean one more degree of freedom."""
    freedom = pilot.freedom - (pilot.freedom + 1 >= FEWEST_GROUPS)
    width = (
        np.maximum(5, reach(freedom) / np.sqrt(pilot.freedom + 1)) * pilot.values["population_sd"]
    )
    return Default(pilot.scaled("normal", pilot.values[name], width), jeffreys=prior("flat"))


def _default_sd(pilot: Pilot, name: str) -> Default:
    scale = spread_reach(int(pilot.freedom[0]) + 1) * pilot.values[name]
    return Default(pilot.scaled("student_t", 3, 0, scale))


def _default_within(pilot: Pilot, name: str) -> Default:
    sigma = pilot.values[name] if pilot.values[name] > 0 else pilot.values["population_sd"]
    return default_sigma(replace(pilot, values={name: sigma}, loose=True), name)


class NormalPopulation(Population, Normal):
    """A group's mean is Normal(population_mean, √(population_sd² + sigma² / n))."""

    name = "normal_population"
    title = "Normal"
    arguments = (
        replace(MU, name=MEAN, default=_default_mean),
        Argument("population_sd", POSITIVE, _default_sd, meaning="standard deviation of groups"),
        replace(SIGMA, default=_default_within, is_scale=False),
    )

    def distribution(  # type: ignore[override]
        self, se: Array, mean: Array, between: Array, sigma: Array
    ) -> Distribution:
        return continuous.Normal(mean, np.hypot(between, sigma * se))

    def guess_others(self, cells: Cells, strata: Strata, first: Array) -> Sequence[Array]:
        """Each group counts once, however large it is. Its noise counts towards their spread."""
        spare = cells.count.sum() - len(cells)
        variance = cells.squares.sum() / spare if spare else 0.0
        known = (cells.count != cells.size).any() or not spare
        noise = (1.0 if known else variance) * np.mean(cells.count / cells.size)
        return [np.sqrt([cells.mean.var(ddof=1) + noise]), np.sqrt([variance])]

    def information(self, cells: Cells, mean: Array, between: Array, sigma: Array) -> Array:
        return 1 / (between**2 + sigma**2 / cells.size)

    def log_likelihood(  # type: ignore[override]
        self, cells: Cells, mean: Array, between: Array, sigma: Array
    ) -> Array:
        of_means = continuous.Normal(mean, self.information(cells, mean, between, sigma) ** -0.5)
        within = -(cells.count - 1) * np.log(sigma) - cells.squares / (2 * sigma**2)
        return of_means.log_density(cells.mean) + within

    def conjugate(self, cells: Cells, *parameters: Any, **_: Any) -> None:
        return None

    def tails(
        self, cells: Cells, strata: Strata, mean: Parameter, between: Parameter, sigma: Parameter
    ) -> Sequence[Exponents]:
        flat, count = max(0, mean.prior.far_out + 1), cells.count.sum()
        collapse = inf if cells.squares.any() else len(cells) - count
        within = spread_tails(count, collapse, flat, sigma)[1]
        return [*spread_tails(len(cells), 0, flat, between), within]

    def fast_log_likelihood(
        self, data: Mapping[str, Tensor], mean: Symbol, between: Symbol, sigma: Symbol
    ) -> Tensor:
        import pytensor.tensor as pt

        variance = pt.sqr(between.x) + pt.sqr(sigma.x) / data["weight"]
        of_means = pt.log(variance) + pt.sqr(data["mean"] - mean.x) / variance
        within = 2 * (data["count"] - 1) * sigma.log + data["squares"] / pt.sqr(sigma.x)
        return -pt.sum(of_means + within) / 2

    def member(self, values: Values, outcome: Array, size: Array) -> Distribution:
        odds = size * (values["population_sd"] / values["sigma"]) ** 2
        centre = values[MEAN] + (outcome - values[MEAN]) * odds / (1 + odds)
        return continuous.Normal(centre, values["population_sd"] / np.sqrt(1 + odds))

    def no_narrower(self, values: Values, sd: float) -> Values:
        return {**values, "population_sd": np.maximum(values["population_sd"], sd)}

    def declare(self, name: str, values: Mapping[str, Tensor], **options: Any) -> Tensor:
        import pymc as pm

        standard = pm.Normal(f"{name}_standardised", **options)
        return pm.Deterministic(name, values[MEAN] + values["population_sd"] * standard, **options)


POPULATIONS: dict[str, Population] = {
    "binomial": BetaPopulation(),
    "poisson": GammaPopulation(),
    "normal": NormalPopulation(),
}
