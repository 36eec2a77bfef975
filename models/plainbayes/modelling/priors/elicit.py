"""From "90% sure that it is between 0.4 and 0.8" to a prior."""

from collections.abc import Callable
from contextlib import suppress
from math import isfinite
from numbers import Real

import numpy as np

from plainbayes.errors import PriorError, choices
from plainbayes.maths.distributions.continuous import Beta, Gamma, Normal, StudentT
from plainbayes.modelling.priors.prior import KINDS, Prior, parse_prior, prior

TOLERANCE = 0.001
NU = 3.0

type Arguments = tuple[float, ...]


def find_prior(kind: str, lower: float, upper: float, mass: float = 0.9) -> str:
    """Text for `priors=` that has `mass` between `lower` and `upper`, and equal tails outside.

    `kind` is beta, gamma, normal, lognormal, student_t (with nu = 3), cauchy, inv_gamma, uniform
    or exponential. An exponential has one number to choose, so its tails are as equal as they can
    be. Numbers have just enough digits to keep the mass within 0.001.

    >>> find_prior("beta", 0.4, 0.8)
    'beta(9.2, 5.94)'
    >>> find_prior("normal", 110, 130, mass=0.95)
    'normal(120, 5.1)'
    """
    _check(kind, lower, upper, mass)
    lower, upper, mass = float(lower), float(upper), float(mass)
    with np.errstate(all="ignore"), suppress(ArithmeticError):
        exact = prior(kind, *_SOLVERS[kind](lower, upper, (1 - mass) / 2))
        if (short := _shortest(exact, lower, upper, mass)) is not None:
            return str(short)
    raise PriorError(
        f"No {kind} prior with usable numbers has {mass:.6g} of its mass between {lower!r} and "
        f"{upper!r}: the range is too narrow, too wide or too far out. Try other units or kinds."
    )


def _check(kind: str, lower: float, upper: float, mass: float) -> None:
    if not isinstance(kind, str) or kind not in _SOLVERS:
        raise PriorError(f"find_prior has no kind {kind!r}. {choices(kind, _SOLVERS)}")
    for name, value in {"lower": lower, "upper": upper, "mass": mass}.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not abs(value) < 1e300:
            raise PriorError(f"{name} must be a finite number, not {value!r:.50}.")
    if not 0 < mass < 1:
        raise PriorError(f"mass must be between 0 and 1, such as 0.9 for 90%, and it is {mass}.")
    if lower >= upper:
        raise PriorError(f"lower must be below upper, and they are {lower} and {upper}.")
    support = KINDS[kind].support
    if not (support.lower < lower and upper < support.upper) and (kind, lower) != (
        "exponential",
        0,
    ):
        raise PriorError(
            f"A {kind} prior lies in {support} and has a tail on each side, so {lower} to {upper} "
            f"must be strictly inside that. Move the ends inward, or use a normal prior."
        )


def _symmetric(reach: float, lower: float, upper: float) -> Arguments:
    """The location and scale, where the standard distribution's upper end is at `reach`."""
    return (lower + upper) / 2, (upper - lower) / 2 / reach


def _normal(lower: float, upper: float, tail: float) -> Arguments:
    return _symmetric(float(Normal(0.0, 1.0).upper_quantile(tail)), lower, upper)


def _student_t(nu: float, lower: float, upper: float, tail: float) -> Arguments:
    return _symmetric(float(StudentT(nu, 0.0, 1.0).upper_quantile(tail)), lower, upper)


def _uniform(lower: float, upper: float, tail: float) -> Arguments:
    beyond = (upper - lower) * tail / (1 - 2 * tail)
    return lower - beyond, upper + beyond


def _gamma(lower: float, upper: float, tail: float) -> Arguments:
    """The shape sets the ratio of the ends, and the rate then puts them in place."""

    def rate(shape: float) -> float:
        return float(Gamma(shape, 1.0).upper_quantile(tail)) / upper

    shape = _root(lambda shape: tail - float(Gamma(shape, rate(shape)).cdf(lower)), 1.0)
    return shape, rate(shape)


def _beta(lower: float, upper: float, tail: float) -> Arguments:
    """For each a, one b gives the lower tail its mass. The upper tail then thins as a grows."""

    def b(a: float) -> float:
        return _root(lambda b: float(Beta(a, b).cdf(lower)) - tail, a * (1 - lower) / lower)

    a = _root(lambda a: tail - float(Beta(a, b(a)).sf(upper)), 1.0)
    return a, b(a)


def _exponential(lower: float, upper: float, tail: float) -> Arguments:
    if lower == 0:
        return (-np.log(2 * tail) / upper,)

    def spare(rate: float) -> float:
        return np.exp(-rate * lower) - np.exp(-rate * upper) - (1 - 2 * tail)

    best = np.log(upper / lower) / (upper - lower)
    if spare(best) < 0:
        raise PriorError(
            f"An exponential prior has at most {spare(best) + 1 - 2 * tail:.3g} of its mass "
            f"between {lower} and {upper}. Use a gamma prior."
        )
    rates = _root(spare, best), _root(lambda rate: -spare(rate), best)
    return (min(rates, key=lambda rate: abs(np.exp(-rate * upper) - tail)),)


_SOLVERS: dict[str, Callable[[float, float, float], Arguments]] = {
    "beta": _beta,
    "gamma": _gamma,
    "normal": _normal,
    "lognormal": lambda lower, upper, tail: _normal(np.log(lower), np.log(upper), tail),
    "student_t": lambda lower, upper, tail: (NU, *_student_t(NU, lower, upper, tail)),
    "cauchy": lambda lower, upper, tail: _student_t(1.0, lower, upper, tail),
    "inv_gamma": lambda lower, upper, tail: _gamma(1 / upper, 1 / lower, tail),
    "uniform": _uniform,
    "exponential": _exponential,
}


def _root(rising: Callable[[float], float], start: float) -> float:
    """Where a function of a positive number rises through 0, sought outward from `start`."""
    from scipy.optimize import brentq

    factor = 0.25 if rising(start) > 0 else 4.0
    while 1e-150 < start < 1e150 and isfinite(value := rising(start * factor)):
        if (value > 0) == (factor > 1):
            return float(brentq(rising, start, start * factor, xtol=1e-300, disp=False))
        start *= factor
    raise FloatingPointError("no root")


def _shortest(exact: Prior, lower: float, upper: float, mass: float) -> Prior | None:
    """Round all the numbers together as far as they allow, and then each a little further."""
    # A mass near 0 or 1 needs a finer tolerance: 0.9995 ± 0.001 would say nothing.
    allowed = min(TOLERANCE, (1 - mass) / 50, mass / 50)
    wanted = _tails(exact, lower, upper)

    def serves(digits: list[int]) -> bool:
        tails = _tails(_rounded(exact, digits), lower, upper)
        return bool(max(abs(1 - tails.sum() - mass), *np.abs(tails - wanted)) <= allowed)

    count = len(exact.arguments)
    digits = next(([n] * count for n in range(1, 18) if serves([n] * count)), None)
    if digits is None:
        return None
    for k in range(count):
        options = ([*digits[:k], n, *digits[k + 1 :]] for n in range(digits[k] + 1))
        digits = next(filter(serves, options))
    return _rounded(exact, digits)


def _rounded(exact: Prior, digits: list[int]) -> Prior:
    """A number with no digits is 0."""
    pairs = zip(exact.arguments, digits, strict=True)
    return prior(exact.kind, *(float(f"{value:.{n}g}") if n else 0 for value, n in pairs))


def _tails(chosen: Prior, lower: float, upper: float) -> np.ndarray:
    """The mass below and above the range, as `priors=` would read the text. NaN if it could not."""
    with suppress(PriorError):
        if (distribution := parse_prior(str(chosen)).distribution) is not None:
            return np.array([distribution.cdf(lower), distribution.sf(upper)])
    return np.full(2, np.nan)
