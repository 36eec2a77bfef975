"""y ~ Normal(mu, sigma), or Normal(mu, se) where each row's standard error is known.

There is a closed form when mu is flat or normal and sigma is known, and when mu is flat or
normal(m, k * sigma) and the variance is inverse gamma, which includes the 1 / sigma prior.
"""

from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.bounds import POSITIVE
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Power
from plainbayes.modelling.families.base import Argument, Conjugate
from plainbayes.modelling.families.location_scale import MEAN, SIGMA, LocationScale, power_of
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.priors.prior import Prior
from plainbayes.modelling.support import MEASUREMENTS, STANDARD_ERROR
from plainbayes.modelling.symbolic import Symbol


class Normal(LocationScale):
    """Measurements: outcome ~ Normal(mu, sigma), or Normal(mu, se) with known standard errors.

    >>> import plainbayes as pb
    >>> pb.normal([4.0, 5.0, 9.0], priors="jeffreys").fit()["mu"].quantile(0.5)
    6.0
    """

    name = "normal"
    title = "Normal"
    support = MEASUREMENTS
    size = STANDARD_ERROR
    arguments: tuple[Argument, ...] = (MEAN, SIGMA)
    reduction = "moments"
    wider = "student_t"

    def distribution(self, se: Array, mu: Array, sigma: Array) -> Distribution:
        return continuous.Normal(mu, sigma * se)

    def pymc(self, se: Tensor, mu: Tensor, sigma: Tensor) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        return pm.Normal, {"mu": mu, "sigma": sigma * se}

    def log_likelihood(self, cells: Cells, mu: Array, sigma: Array) -> Array:
        squares = cells.squares + cells.size * (cells.outcome - mu) ** 2
        return -cells.count * np.log(sigma) - squares / (2 * sigma**2)

    def conjugate(self, cells: Cells, mu: Parameter, sigma: Parameter) -> Conjugate | None:
        location, spread, power = mu.prior, sigma.prior, power_of(sigma)
        if location.kind not in ("flat", "normal", "constant"):
            return None
        if spread.fixed:
            known = spread.arguments[0] ** (1 / power)
            return None if location.fixed else _known_sigma(cells, location, known)
        if location.kind == "normal" and not location.per_sigma:
            return None
        kernel = spread.kernel
        if kernel is None or "rate" in kernel.terms or sigma.bounds != POSITIVE:
            return None
        if power == 1 and "scale" in kernel.terms:
            return None
        return _unknown_sigma(cells, location, -(kernel.power + 1) * power / 2, kernel.scale)

    def symbolic_tail(self, data: Mapping[str, Tensor], upper: bool, *symbols: Symbol) -> Tensor:
        mu, sigma = symbols
        return Symbol.of_probit((data["outcome"] - mu.x) / sigma.x).log_tail(upper)

    def cell_inputs(self, cells: Cells) -> Values:
        return {
            "mean": cells.outcome,
            "weight": cells.size,
            "count": cells.count,
            "squares": cells.squares,
        }

    def symbolic_cells(self, data: Mapping[str, Tensor], mu: Symbol, sigma: Symbol) -> Tensor:
        import pytensor.tensor as pt

        squares = data["squares"] + data["weight"] * pt.sqr(data["mean"] - mu.x)
        return -(data["count"] * sigma.log + squares / (2 * pt.sqr(sigma.x)))


FAMILY = Normal()


def _known_sigma(cells: Cells, mu: Prior, sigma: float) -> Conjugate:
    before, width = mu.arguments or (0.0, inf)
    rows_worth = (1 / width if mu.per_sigma else sigma / width) ** 2
    weight = rows_worth + cells.size
    centre = cells.mean + rows_worth * (before - cells.mean) / weight
    return Conjugate(
        {
            "mu": continuous.Normal(centre, sigma / np.sqrt(weight)),
            "sigma": continuous.Point(np.full(len(cells), sigma)),
            "variance": continuous.Point(np.full(len(cells), sigma**2)),
        },
        lambda groups, se: continuous.Normal(
            centre[groups], sigma * np.sqrt(se**2 + 1 / weight[groups])
        ),
    )


def _unknown_sigma(cells: Cells, mu: Prior, shape_before: float, scale_before: float) -> Conjugate:
    """The normal-inverse-gamma update. A flat mu is worth no rows, and a known one all of them."""
    before = mu.arguments[0] if mu.arguments else 0.0
    rows_worth = inf if mu.fixed else mu.arguments[1] ** -2 if mu.per_sigma else 0.0
    weight = rows_worth + cells.size
    pull = 1.0 if mu.fixed else rows_worth / weight
    centre = np.full(len(cells), before) if mu.fixed else cells.mean + pull * (before - cells.mean)
    shape = shape_before + (cells.count - (mu.kind == "flat")) / 2
    scale = scale_before + (cells.squares + pull * cells.size * (cells.mean - before) ** 2) / 2
    variance = continuous.InverseGamma(shape, scale)
    location = (
        continuous.Point(centre)
        if mu.fixed
        else continuous.StudentT(2 * shape, centre, np.sqrt(scale / shape / weight))
    )

    def predictive(groups: Array, se: Array) -> Distribution:
        width = np.sqrt((scale / shape)[groups] * (se**2 + 1 / weight[groups]))
        return continuous.StudentT(2 * shape[groups], centre[groups], width)

    def joint(n: int, rng: np.random.Generator) -> Values:
        drawn = variance.sample(n, rng)
        noise = np.sqrt(drawn / weight) * rng.standard_normal(drawn.shape)
        return {"mu": centre + noise, "sigma": np.sqrt(drawn), "variance": drawn}

    marginals: dict[str, Distribution] = {
        "mu": location,
        "sigma": Power(variance, 0.5),
        "variance": variance,
    }
    return Conjugate(marginals, predictive, joint)
