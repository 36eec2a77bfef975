"""Priors as PyMC variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plainbayes.errors import PriorError
from plainbayes.inference.graphs.signature import form_of
from plainbayes.maths.arrays import Tensor
from plainbayes.maths.bounds import POSITIVE
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.symbolic import Symbol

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


def constrain(free: Tensor, ends: str, lower: Tensor, upper: Tensor) -> tuple[Symbol, Tensor]:
    """The counterpart of `Bounds.constrain`, and its log Jacobian up to a constant."""
    if ends == "real":
        return Symbol.of(free), 0.0
    if ends == "positive":
        return Symbol.of_log(free), free
    if ends in ("lower", "upper"):
        return Symbol.of(lower + pt.exp(free) if ends == "lower" else upper - pt.exp(free)), free
    share = Symbol.of_logit(free)
    value = share if ends == "unit" else Symbol.of(lower + (upper - lower) * share.x)
    return value, share.log + share.log_complement


def log_prior(form: str, arguments: Sequence[Tensor], value: Symbol) -> Tensor:
    """Leaving out the constant lets improper and cut priors work exactly as written."""
    match form:
        case "gamma":
            return arguments[0] * value.log - arguments[1] * value.x
        case "inverse_gamma":
            return arguments[0] * value.log - arguments[1] / value.x
        case "beta":
            return arguments[0] * value.log + arguments[1] * value.log_complement
        case "student_t":
            nu, location, scale = arguments
            return -(nu + 1) / 2 * pt.log1p(pt.sqr((value.x - location) / scale) / nu)
        case "lognormal":
            return -pt.sqr((value.log - arguments[0]) / arguments[1]) / 2 - value.log
        case "normal":
            return -pt.sqr((value.x - arguments[0]) / arguments[1]) / 2
        case "per_sigma":
            return log_prior("normal", arguments, value) - pt.log(arguments[1])
        case "flat":
            return 0.0
    raise PriorError(f"NUTS has no density for a {form} prior. Use another kind of prior.")


def ordinary(name: str, parameter: Parameter, sigma: Tensor, dims: str | None) -> Tensor:
    """PyMC's own distribution wherever the prior is proper, so that it can be simulated."""
    chosen, bounds = parameter.prior, parameter.bounds
    if parameter.distribution is None:
        return _improper(name, parameter, dims)
    lower, upper = _exactly(bounds.lower), _exactly(bounds.upper)
    if chosen.kernel is not None and not chosen.kernel.terms:
        return pm.Uniform(name, lower, upper, dims=dims)
    if chosen.kind not in _PROPER:
        raise PriorError(f"PyMC is given no {chosen.kind} prior. Use another kind of prior.")
    distribution, keywords = _PROPER[chosen.kind]
    arguments = dict(zip(keywords, map(_exactly, chosen.arguments), strict=True))
    if chosen.per_sigma:
        arguments["sigma"] = arguments["sigma"] * sigma
    if bounds == chosen.support:
        return distribution(name, **arguments, dims=dims)
    if bounds == POSITIVE and chosen.kind in _HALVES and not np.any(chosen.arguments[-2]):
        del arguments[keywords[-2]]
        return _HALVES[chosen.kind](name, **arguments, dims=dims)
    ends = (lower if bounds.finite[0] else None, upper if bounds.finite[1] else None)
    return pm.Truncated(name, distribution.dist(**arguments), *ends, dims=dims)


def _improper(name: str, parameter: Parameter, dims: str | None) -> Tensor:
    """A flat variable on the range, with the prior's density as a potential."""
    bounds = parameter.bounds
    if all(bounds.finite):
        x = pm.Uniform(name, bounds.lower, bounds.upper, dims=dims)
    elif bounds == POSITIVE:
        x = pm.HalfFlat(name, dims=dims)
    elif any(bounds.finite):
        above = pm.HalfFlat(f"{name}_above_least", dims=dims)
        x = pm.Deterministic(name, bounds.lower + above, dims=dims)
    else:
        return pm.Flat(name, dims=dims)
    form, arguments = form_of(parameter)
    if any(map(np.any, arguments)):
        pm.Potential(f"{name}_prior", log_prior(form, list(map(_exactly, arguments)), Symbol.of(x)))
    return x


def _exactly(number: float) -> Tensor:
    """PyTensor would hold a small whole number as a float32, and round what it computes from it."""
    return pt.constant(number, dtype="float64")
