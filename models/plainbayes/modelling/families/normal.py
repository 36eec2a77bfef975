"""y ~ Normal(mu, sigma), or Normal(mu, se) where each row's standard error is known.

The defaults are a normal prior on mu and a log-normal on sigma, both so wide that the posterior of
mu is the t interval's. There is a closed form when mu is flat or normal and sigma is known, and
when mu is flat or normal(m, k * sigma) and the variance is inverse gamma, which includes the
1 / sigma prior.
"""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plainbayes.data.cells import Cells, Reduction
from plainbayes.data.validation import Rule, finite
from plainbayes.errors import PriorError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, REAL
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Power
from plainbayes.modelling.families.base import Conjugate, Family, Overview, Tails, Tensor, Values
from plainbayes.modelling.families.pilot import Pilot, reach
from plainbayes.modelling.priors.parameter import Offer, Parameter
from plainbayes.modelling.priors.prior import Prior, prior

_SATURATED = (
    "The model has a coefficient for every row, so the data say nothing of sigma. It and every "
    "interval rest on the default prior."
)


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

    def location_offer(self, pilot: Pilot) -> Offer:
        sigma = np.maximum(pilot.others["sigma"], stated_sigma(pilot.given))
        error = pilot.error * sigma
        width = np.maximum(5 * sigma * (not pilot.known_errors), reach(pilot.freedom) * error)
        default = prior("normal", pilot.location, width) if width.all() else no_scale(pilot)
        return Offer("mu", REAL, default, jeffreys=prior("flat"))

    def other_offers(self, pilot: Pilot) -> list[Offer]:
        if pilot.known_errors:
            return []
        sigma, freedom, holds = pilot.others["sigma"], pilot.freedom, ""
        default: Prior | PriorError
        if not sigma.all():
            default = no_scale(pilot)
        elif (freedom <= 0).all() and not pilot.labels:
            default = prior("student_t", 3, 0, 2.5 * sigma)
            holds = _SATURATED * bool(freedom < 0)
        else:
            # Twelve posterior sds of log sigma; more where the user's prior may hold the mean off.
            least = 5.0 if pilot.given else 1.0
            width = np.maximum(6 * np.sqrt(special.zeta(2, np.maximum(freedom, 1) / 2)), least)
            # A group of n equal values pulls log sigma down by (n − 1) × width².
            default = prior(
                "lognormal",
                np.log(sigma),
                np.where(freedom > 0, width, -1 / np.minimum(freedom, -1)),
            )
            if (freedom <= 0).any():
                holds = (
                    f"{pilot.subject(freedom <= 0)} one value, or no spread. The default prior "
                    f"lends a spread from the other groups, and the interval rests on that."
                )
        return [Offer("sigma", POSITIVE, default, prior("power", -1), ("variance",), holds)]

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
        if kernel is None or "rate" in kernel.terms or spread.bounds != POSITIVE:
            return None
        if spread.name == "variance":
            return _unknown_sigma(cells, mu, -kernel.power - 1, kernel.scale)
        if "scale" in kernel.terms:
            return None
        return _unknown_sigma(cells, mu, -(kernel.power + 1) / 2, 0.0)

    def smoothed(self, cells: Cells, typical: float) -> Array:
        return cells.mean

    def guess_others(
        self, cells: Cells, location: Array, total: Callable[[Array], Array]
    ) -> Values:
        squares = cells.squares + cells.weight * (cells.mean - location) ** 2
        return {"sigma": np.sqrt(total(squares) / total(cells.count))}

    def pilot_others(
        self, cells: Cells, location: Array, total: Callable[[Array], Array]
    ) -> Values:
        return self.guess_others(cells, location, total)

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


def no_scale(pilot: Pilot) -> PriorError:
    return PriorError(
        f"{pilot.outcome} is constant: every value is {pilot.location[0]:g}, so the data give no "
        f"scale for a default prior. Check the column, or give every prior yourself."
    )


def stated_sigma(given: Mapping[str, Prior]) -> float:
    """A large value of sigma under the user's prior for it, or 0 without a proper one."""
    for name, power in (("sigma", 1.0), ("variance", 0.5)):
        if name in given and (distribution := given[name].distribution) is not None:
            return min(abs(float(distribution.quantile(0.75))) ** power, 1e100)
    return 0.0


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
