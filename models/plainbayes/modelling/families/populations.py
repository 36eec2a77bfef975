"""The conjugate hierarchies behind pool=True: beta-binomial, gamma-Poisson and normal-normal.

Each group's parameter is integrated out, which leaves a likelihood of two or three population
parameters. Given those, each group has a closed-form conditional posterior.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import Any, ClassVar

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, REAL
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.families.base import Family, Tails, Tensor, Values, whole_total
from plainbayes.modelling.families.beta_binomial import BetaBinomial
from plainbayes.modelling.families.negative_binomial import NegativeBinomial
from plainbayes.modelling.families.normal import Normal, no_scale, spread_tails
from plainbayes.modelling.families.pilot import Pilot, reach
from plainbayes.modelling.priors.parameter import Offer, Parameter
from plainbayes.modelling.priors.prior import prior

MEAN = "population_mean"


class Population(ABC):
    """`marginal` is the family that a group's totals follow with its parameter integrated out."""

    title: ClassVar[str]
    marginal: ClassVar[Family]
    instead: ClassVar[tuple[str, ...]] = ()

    def offers(self, pilot: Pilot, cells: Cells) -> list[Offer]:
        mean = replace(self.marginal.location_offer(pilot), name=MEAN, instead=self.instead)
        return [mean, *self.marginal.other_offers(pilot)]

    def tails(self, cells: Cells, priors: Mapping[str, Parameter]) -> Tails:
        tails = self.marginal.tails(cells, whole_total, priors)
        mean = tails.pop(self.marginal.location)
        if priors[MEAN].name == MEAN:
            return {MEAN: mean, **tails}
        # The Gamma's rate is shape / mean, so its two ends are the mean's, swapped. And the two
        # can grow together, along a ridge that only the other's prior holds.
        ridge = {
            name: priors[key].prior.far_out + 1 for name, key in (("shape", MEAN), (MEAN, "shape"))
        }
        return {
            MEAN: (np.negative(mean[1]), np.maximum(np.negative(mean[0]), ridge[MEAN])),
            "shape": (tails["shape"][0], ridge["shape"]),
        }

    def guess(self, cells: Cells, typical: float) -> Values:
        mean = np.array([typical])
        return {MEAN: mean, **self.marginal.guess_others(cells, mean, whole_total)}

    def information(self, cells: Cells, values: Values) -> Array:
        return self.marginal.information(cells, values[MEAN], values)

    def log_likelihood(self, cells: Cells, values: Values) -> Array:
        return self.marginal.log_likelihood(cells, values[MEAN], values)

    def statistics(self, cells: Cells) -> Values:
        return self.marginal.statistics(cells, common=True)

    def kernel(self, data: dict[str, Tensor], eta: Tensor, others: dict[str, Tensor]) -> Tensor:
        return self.marginal.kernel(data, eta, others)

    @abstractmethod
    def member(self, values: Values, outcome: Array, size: Array) -> Distribution:
        """A group's parameter, given its totals. With no data it is the population itself."""

    @abstractmethod
    def no_narrower(self, values: Values, sd: float) -> Values:
        """The same populations, with any whose sd is below `sd` widened to that."""

    @abstractmethod
    def declare(self, name: str, values: dict[str, Tensor], **options: Any) -> Tensor:
        """The groups' parameters in the ordinary PyMC model."""


class BetaPopulation(Population):
    title = "Beta"
    marginal = BetaBinomial()

    def member(self, values: Values, outcome: Array, size: Array) -> Distribution:
        a, b = values[MEAN] * values["concentration"], (1 - values[MEAN]) * values["concentration"]
        return continuous.Beta(
            np.maximum(a + outcome, 1e-300), np.maximum(b + (size - outcome), 1e-300)
        )

    def no_narrower(self, values: Values, sd: float) -> Values:
        most = values[MEAN] * (1 - values[MEAN]) / sd**2
        return {
            **values,
            "concentration": np.minimum(values["concentration"], np.maximum(most, 100)),
        }

    def declare(self, name: str, values: dict[str, Tensor], **options: Any) -> Tensor:
        import pymc as pm

        return pm.Beta(name, mu=values[MEAN], nu=values["concentration"], **options)


class GammaPopulation(Population):
    title = "Gamma"
    marginal = NegativeBinomial()
    instead = ("population_rate",)

    def member(self, values: Values, outcome: Array, size: Array) -> Distribution:
        return continuous.Gamma(values["shape"] + outcome, values["shape"] / values[MEAN] + size)

    def no_narrower(self, values: Values, sd: float) -> Values:
        most = (values[MEAN] / sd) ** 2
        return {**values, "shape": np.minimum(values["shape"], np.maximum(most, 100))}

    def declare(self, name: str, values: dict[str, Tensor], **options: Any) -> Tensor:
        import pymc as pm

        return pm.Gamma(name, alpha=values["shape"], beta=values["shape"] / values[MEAN], **options)


class NormalPopulation(Population):
    """A group's mean is Normal(population_mean, √(population_sd² + sigma² / n))."""

    title = "Normal"
    marginal = Normal()

    def offers(self, pilot: Pilot, cells: Cells) -> list[Offer]:
        """Each group counts once, however large it is."""
        if not pilot.known_errors and cells.count.sum() == len(cells):
            raise DataError(
                "Every group has one row, so the spread within groups cannot be told from the "
                "spread between them. Give each row's standard error with se=."
            )
        sigma = pilot.others["sigma"]
        noise = (1.0 if pilot.known_errors else sigma**2) * np.mean(cells.count / cells.size)
        spread = np.sqrt(cells.mean.var(ddof=1) + noise)
        mean = replace(pilot, location=np.array([cells.mean.mean()]))
        width = np.maximum(5, reach(len(cells) - 1) / len(cells) ** 0.5) * spread
        defaults = [prior("normal", mean.location, width), prior("student_t", 3, 0, 2.5 * spread)]
        usable = [default if spread > 0 else no_scale(mean) for default in defaults]
        within = replace(pilot, others={"sigma": sigma if sigma > 0 else spread}, freedom=0 * sigma)
        return [
            Offer(MEAN, REAL, usable[0], prior("flat")),
            Offer("population_sd", POSITIVE, usable[1]),
            *self.marginal.other_offers(within),
        ]

    def tails(self, cells: Cells, priors: Mapping[str, Parameter]) -> Tails:
        flat, count = max(0, priors[MEAN].prior.far_out + 1), cells.count.sum()
        between = spread_tails(len(cells), 0, flat, priors["population_sd"])
        collapse = inf if cells.squares.any() else len(cells) - count
        within = spread_tails(count, collapse, flat, priors["sigma"])
        return {MEAN: between["mu"], "population_sd": between["sigma"], "sigma": within["sigma"]}

    def guess(self, cells: Cells, typical: float) -> Values:
        spare = cells.count.sum() - len(cells)
        sigma = np.sqrt(cells.squares.sum() / spare) if spare else 1.0
        spread = np.sqrt(cells.mean.var() + sigma**2 / cells.size.sum())
        guesses = {MEAN: cells.mean.mean(), "population_sd": spread, "sigma": sigma}
        return {name: np.array([value]) for name, value in guesses.items()}

    def information(self, cells: Cells, values: Values) -> Array:
        return 1 / (values["population_sd"] ** 2 + values["sigma"] ** 2 / cells.size)

    def log_likelihood(self, cells: Cells, values: Values) -> Array:
        between = continuous.Normal(values[MEAN], self.information(cells, values) ** -0.5)
        sigma = values["sigma"]
        within = -(cells.count - 1) * np.log(sigma) - cells.squares / (2 * sigma**2)
        return between.log_density(cells.mean) + within

    def kernel(self, data: dict[str, Tensor], eta: Tensor, others: dict[str, Tensor]) -> Tensor:
        import pytensor.tensor as pt

        sigma = others["sigma"]
        variance = pt.sqr(others["population_sd"]) + pt.sqr(sigma) / data["weight"]
        between = pt.log(variance) + pt.sqr(data["mean"] - eta) / variance
        within = 2 * (data["count"] - 1) * pt.log(sigma) + data["squares"] / pt.sqr(sigma)
        return -pt.sum(between + within) / 2

    def member(self, values: Values, outcome: Array, size: Array) -> Distribution:
        odds = size * (values["population_sd"] / values["sigma"]) ** 2
        centre = values[MEAN] + (outcome - values[MEAN]) * odds / (1 + odds)
        return continuous.Normal(centre, values["population_sd"] / np.sqrt(1 + odds))

    def no_narrower(self, values: Values, sd: float) -> Values:
        return {**values, "population_sd": np.maximum(values["population_sd"], sd)}

    def declare(self, name: str, values: dict[str, Tensor], **options: Any) -> Tensor:
        import pymc as pm

        standard = pm.Normal(f"{name}_standardised", **options)
        return pm.Deterministic(name, values[MEAN] + values["population_sd"] * standard, **options)


POPULATIONS: dict[str, Population] = {
    "binomial": BetaPopulation(),
    "poisson": GammaPopulation(),
    "normal": NormalPopulation(),
}
