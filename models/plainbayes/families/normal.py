"""y ~ Normal(mu, sigma), or Normal(mu, se) where each row's standard error is known.

The defaults are Student-t(3) priors on the data's median and scaled MAD. There is a closed form
when mu is flat or normal and sigma is known, and when mu is flat or normal(m, k * sigma) and the
variance is inverse gamma, which includes the 1 / sigma prior.
"""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike

from plainbayes.data.cells import Cells, Reduction
from plainbayes.data.validation import Rule, finite
from plainbayes.distributions import continuous
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.composite import Power
from plainbayes.errors import PriorError
from plainbayes.families.base import Conjugate, Family, Overview, Tails, Tensor, Values
from plainbayes.numerics.arrays import Array
from plainbayes.numerics.bounds import POSITIVE, REAL
from plainbayes.priors.parameter import Offer, Parameter
from plainbayes.priors.prior import Prior, prior


class Normal(Family):
    name = "normal"
    title = "Normal"
    location = "mu"
    range = REAL
    others: ClassVar[tuple[str, ...]] = ("sigma",)
    size = "se"
    links = ("identity",)
    reduction: ClassVar[Reduction] = "moments"
    counts = False
    wider: ClassVar[str | None] = "student_t"

    def rules(self, outcome: str, size: str | None) -> list[Rule]:
        return finite(outcome)

    def size_rules(self, size: str) -> list[Rule]:
        reason = "is not above 0, as a standard error must be."
        return [Rule(size, nw.col(size) < 1e-100, reason), *finite(size)]

    def location_offer(self, data: Overview) -> Offer:
        centre, scale = data.robust
        # A standard error is as small as the posterior itself, so a prior on it must be far wider.
        scale *= 10 if data.observations.columns.size else 1
        return Offer("mu", REAL, weak_prior(data, centre, scale), jeffreys=prior("flat"))

    def other_offers(self, data: Overview, predictors: bool) -> list[Offer]:
        if data.observations.columns.size:
            return []
        default = weak_prior(data, 0, data.sd if predictors else data.robust[1])
        return [Offer("sigma", POSITIVE, default, prior("power", -1), instead=("variance",))]

    def typical(self, data: Overview) -> tuple[float, float]:
        return data.mean, data.sd

    def tails(
        self, cells: Cells, total: Callable[[Array], Array], priors: Mapping[str, Parameter]
    ) -> Tails:
        mu = priors["mu"].prior
        pinned = mu.fixed or mu.per_sigma
        level = (total(cells.squares) == 0) & (cells.mean == mu.arguments[0] if pinned else True)
        count = total(cells.count)
        collapse = np.where(level, (not pinned) - count, inf)
        return spread_tails(count, collapse, max(0, mu.far_out + 1), priors["sigma"])

    def regression_tails(
        self, cells: Cells, priors: Mapping[str, Parameter], flat: int, collapse: float
    ) -> Tails:
        return spread_tails(cells.count.sum(), collapse, flat, priors["sigma"])

    def outcome(self, location: Array, size: Array, others: Values) -> Distribution:
        return continuous.Normal(location, others["sigma"] * size)

    def log_likelihood(self, cells: Cells, location: Array, others: Values) -> Array:
        squares = cells.squares + cells.size * (cells.outcome - location) ** 2
        return -cells.count * np.log(others["sigma"]) - squares / (2 * others["sigma"] ** 2)

    def conjugate(self, cells: Cells, priors: Mapping[str, Parameter]) -> Conjugate | None:
        mu, spread = priors["mu"].prior, priors["sigma"]
        if mu.kind not in ("flat", "normal", "constant"):
            return None
        if spread.prior.fixed:
            sigma = spread.prior.arguments[0] ** (0.5 if spread.name == "variance" else 1)
            return None if mu.fixed else _known_sigma(cells, mu, sigma)
        if mu.kind == "normal" and not mu.per_sigma:
            return None
        kernel = spread.prior.kernel
        if kernel is None or kernel.rate or spread.bounds != POSITIVE:
            return None
        if spread.name == "variance":
            return _unknown_sigma(cells, mu, -kernel.power - 1, kernel.scale)
        return None if kernel.scale else _unknown_sigma(cells, mu, -(kernel.power + 1) / 2, 0.0)

    def smoothed(self, cells: Cells, typical: float) -> Array:
        return cells.mean

    def guess_others(
        self, cells: Cells, location: Array, total: Callable[[Array], Array]
    ) -> Values:
        squares = cells.squares + cells.weight * (cells.mean - location) ** 2
        return {"sigma": np.sqrt(total(squares) / total(cells.count))}

    def information(self, cells: Cells, location: Array, others: Values) -> Array:
        return cells.weight / others["sigma"] ** 2

    def observe(
        self, name: str, location: Tensor, size: Tensor, others: dict[str, Tensor], **options: Any
    ) -> Tensor:
        import pymc as pm

        return pm.Normal(name, mu=location, sigma=others["sigma"] * size, **options)

    def statistics(self, cells: Cells, common: bool) -> Values:
        return {
            "mean": cells.outcome,
            "weight": cells.size,
            "count": cells.count,
            "squares": cells.squares,
        }

    def kernel(self, data: dict[str, Tensor], eta: Tensor, others: dict[str, Tensor]) -> Tensor:
        import pytensor.tensor as pt

        squares = data["squares"] + data["weight"] * pt.sqr(data["mean"] - eta)
        sigma = others["sigma"]
        return -pt.sum(data["count"] * pt.log(sigma) + squares / (2 * pt.sqr(sigma)))


def weak_prior(data: Overview, centre: float, scale: float) -> Prior | PriorError:
    if scale > 0:
        return prior("student_t", 3, centre, scale)
    return PriorError(
        f"{data.observations.columns.outcome} is constant: every value is {data.mean:g}, so the "
        f"data give no scale for a default prior. Check the column, or give every prior yourself."
    )


def spread_tails(count: ArrayLike, collapse: ArrayLike, flat: float, spread: Parameter) -> Tails:
    """Exponents for `count` measurements with `flat` location parameters under flat priors.

    The likelihood goes as sigma^collapse near 0. A location's tail is what is left after sigma,
    which grows with it, is integrated out.
    """
    order = 2 if spread.name == "variance" else 1
    far_out = flat - np.asarray(count, float)
    left = order * (spread.prior.far_out + 1) - min(flat, 1)
    return {"mu": (0, far_out + left), "sigma": (np.divide(collapse, order), far_out / order)}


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
