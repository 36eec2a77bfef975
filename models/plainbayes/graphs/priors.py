"""Priors as PyMC variables."""

from collections.abc import Sequence
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from plainbayes.families.base import Tensor
from plainbayes.graphs.recipe import ends_of, form_of
from plainbayes.numerics.bounds import POSITIVE
from plainbayes.priors.parameter import Parameter

_PROPER: dict[str, tuple[Any, tuple[str, ...]]] = {
    "normal": (pm.Normal, ("mu", "sigma")),
    "student_t": (pm.StudentT, ("nu", "mu", "sigma")),
    "cauchy": (pm.Cauchy, ("alpha", "beta")),
    "lognormal": (pm.LogNormal, ("mu", "sigma")),
    "beta": (pm.Beta, ("alpha", "beta")),
    "gamma": (pm.Gamma, ("alpha", "beta")),
    "inv_gamma": (pm.InverseGamma, ("alpha", "beta")),
    "exponential": (pm.Exponential, ("lam",)),
}
_HALVES = {"normal": pm.HalfNormal, "student_t": pm.HalfStudentT, "cauchy": pm.HalfCauchy}


def unnormalised(
    name: str,
    form: str,
    arguments: Sequence[Tensor],
    ends: str,
    bounds: Sequence[Tensor],
    **options: Any,
) -> Tensor:
    """A flat variable on its range, and its prior's density as a potential.

    Leaving out the constant lets improper and cut priors work exactly as written.
    """
    x = _flat(name, ends, *bounds, **options)
    match form:
        case "flat":
            return x
        case "gamma":
            density = arguments[0] * pt.log(x) - arguments[1] * x
        case "inverse_gamma":
            density = arguments[0] * pt.log(x) - arguments[1] / x
        case "beta":
            density = arguments[0] * pt.log(x) + arguments[1] * pt.log1p(-x)
        case "student_t":
            nu, location, scale = arguments
            density = -(nu + 1) / 2 * pt.log1p(pt.sqr((x - location) / scale) / nu)
        case "lognormal":
            density = -pt.sqr((pt.log(x) - arguments[0]) / arguments[1]) / 2 - pt.log(x)
        case "normal":
            density = -pt.sqr((x - arguments[0]) / arguments[1]) / 2
        case "per_sigma":
            density = -pt.sqr((x - arguments[0]) / arguments[1]) / 2 - pt.log(arguments[1])
    pm.Potential(f"{name}_prior", pt.sum(density))
    return x


def _flat(name: str, ends: str, lower: Tensor, upper: Tensor, **options: Any) -> Tensor:
    """PyMC samples it on the same scale as `Bounds.unconstrain` gives."""
    own = name if ends in ("real", "positive", "unit") else f"{name}_offset"
    if ends == "real":
        x = pm.Flat(own, **options)
    elif ends in ("unit", "both"):
        x = pm.Uniform(own, 0, 1, default_transform=pm.distributions.transforms.logodds, **options)
    else:
        x = pm.HalfFlat(own, **options)
    if own == name:
        return x
    shifted = upper - x if ends == "upper" else lower + x * (upper - lower if ends == "both" else 1)
    return pm.Deterministic(name, shifted, dims=options.get("dims"))


def ordinary(name: str, parameter: Parameter, sigma: Tensor, **options: Any) -> Tensor:
    """PyMC's own distribution wherever the prior is proper, so that it can be simulated."""
    chosen, bounds = parameter.prior, parameter.bounds
    lower, upper = (pt.constant(end, dtype="float64") for end in (bounds.lower, bounds.upper))
    if parameter.distribution is None:
        form, numbers = form_of(parameter)
        return unnormalised(name, form, numbers, ends_of(bounds), (lower, upper), **options)
    if chosen.kind not in _PROPER:
        return pm.Uniform(name, lower, upper, **options)
    distribution, keywords = _PROPER[chosen.kind]
    arguments = {
        key: pt.constant(value, dtype="float64")
        for key, value in zip(keywords, chosen.arguments, strict=True)
    }
    if chosen.per_sigma:
        arguments["sigma"] = arguments["sigma"] * sigma
    if bounds == chosen.support:
        return distribution(name, **arguments, **options)
    if bounds == POSITIVE and chosen.kind in _HALVES and chosen.arguments[-2] == 0:
        del arguments[keywords[-2]]
        return _HALVES[chosen.kind](name, **arguments, **options)
    ends = [
        end if finite else None for end, finite in zip((lower, upper), bounds.finite, strict=True)
    ]
    return pm.Truncated(name, distribution.dist(**arguments), *ends, **options)
