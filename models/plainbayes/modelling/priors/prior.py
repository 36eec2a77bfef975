"""One prior: its text, its support, its density and the weight of its tails."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plainbayes.errors import PriorError, choices
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT, Bounds
from plainbayes.maths.distributions import continuous
from plainbayes.maths.distributions.base import Distribution


class Kernel(NamedTuple):
    """The density x^power · (1 − x)^complement · exp(−rate · x − scale / x), up to a constant.

    Every conjugate prior and every improper one has this form.
    """

    power: Any = 0.0
    complement: Any = 0.0
    rate: Any = 0.0
    scale: Any = 0.0

    @property
    def terms(self) -> set[str]:
        """The names of the numbers that are not 0."""
        return {name for name, value in self._asdict().items() if np.any(value)}


@dataclass(frozen=True)
class Kind:
    arguments: tuple[str, ...]
    support: Bounds = REAL
    distribution: Callable[..., Distribution] | None = None
    kernel: Callable[..., Kernel] | None = None
    positive: tuple[str, ...] = ()
    improper_at_zero: bool = False


KINDS = {
    "normal": Kind(("mean", "sd"), REAL, continuous.Normal, positive=("sd",)),
    "student_t": Kind(
        ("nu", "location", "scale"), REAL, continuous.StudentT, positive=("nu", "scale")
    ),
    "cauchy": Kind(
        ("location", "scale"),
        REAL,
        lambda location, scale: continuous.StudentT(1.0, location, scale),
        positive=("scale",),
    ),
    "lognormal": Kind(("log mean", "log sd"), POSITIVE, continuous.LogNormal, positive=("log sd",)),
    "uniform": Kind(("lower", "upper"), REAL, continuous.Uniform, lambda *_: Kernel()),
    "beta": Kind(
        ("a", "b"), UNIT, continuous.Beta, lambda a, b: Kernel(a - 1, b - 1), improper_at_zero=True
    ),
    "gamma": Kind(
        ("shape", "rate"),
        POSITIVE,
        continuous.Gamma,
        lambda shape, rate: Kernel(shape - 1, rate=rate),
        improper_at_zero=True,
    ),
    "inv_gamma": Kind(
        ("shape", "scale"),
        POSITIVE,
        continuous.InverseGamma,
        lambda shape, scale: Kernel(-shape - 1, scale=scale),
        improper_at_zero=True,
    ),
    "exponential": Kind(
        ("rate",),
        POSITIVE,
        lambda rate: continuous.Gamma(1.0, rate),
        lambda rate: Kernel(rate=rate),
        positive=("rate",),
    ),
    "power": Kind(("exponent",), POSITIVE, kernel=Kernel),
    "flat": Kind((), kernel=Kernel),
    "jeffreys": Kind(()),
    "constant": Kind(("value",), distribution=continuous.Point),
    "lkj": Kind(("eta",), positive=("eta",)),
    "dirichlet": Kind(("a",), UNIT, positive=("a",)),  # one number, or one for each category
}


@dataclass(frozen=True)
class Prior:
    """An argument is one number, or an array with one for each group of `by`.

    `per_sigma` marks the conjugate normal(m, k * sigma).
    """

    kind: str
    arguments: tuple[Any, ...] = ()
    per_sigma: bool = False

    def __str__(self) -> str:
        if self.varies:
            return f"{self.kind}(for each group)"
        return self.text(lambda value: repr(float(value)).removesuffix(".0"))

    def text(self, number: Callable[[float], str]) -> str:
        shown = ", ".join(map(number, self.arguments)) + (" * sigma" if self.per_sigma else "")
        return f"{self.kind}({shown})" if shown else self.kind

    @property
    def varies(self) -> bool:
        """Whether the groups have different numbers."""
        return any(isinstance(value, np.ndarray) for value in self.arguments)

    def take(self, groups: Array | slice | int) -> "Prior":
        """The prior of some groups, or of one."""
        if not self.varies:
            return self
        return replace(self, arguments=tuple(value[groups] for value in self.arguments))

    @property
    def support(self) -> Bounds:
        return Bounds(*self.arguments) if self.kind == "uniform" else KINDS[self.kind].support

    @property
    def fixed(self) -> bool:
        return self.kind == "constant"

    @property
    def kernel(self) -> Kernel | None:
        make = KINDS[self.kind].kernel
        return make(*self.arguments) if make else None

    @property
    def distribution(self) -> Distribution | None:
        """The prior before it is cut to a range. None for an improper one."""
        kind = KINDS[self.kind]
        if kind.distribution is None or (kind.improper_at_zero and not np.all(self.arguments)):
            return None
        return kind.distribution(*self.arguments)

    def log_density(self, x: Array) -> Array:
        """Up to a constant, within the support."""
        if (distribution := self.distribution) is not None:
            return distribution.log_density(x)
        power, complement, rate, scale = self.kernel or Kernel()
        total = special.xlogy(power, x) + special.xlog1py(complement, -x)
        with np.errstate(divide="ignore"):
            total = total - rate * x if np.any(rate) else total
            return total - scale / x if np.any(scale) else total

    def log_density_among(self, values: Mapping[str, Array], name: str) -> Array:
        """Of the value of that name. The conjugate Normal prior also needs sigma's."""
        if not self.per_sigma:
            return self.log_density(values[name])
        centre, width = self.arguments[0], self.arguments[1] * values["sigma"]
        return -np.log(width) - ((values[name] - centre) / width) ** 2 / 2

    @property
    def near_zero(self) -> float:
        """k such that the density goes as x^k near 0; inf if it vanishes faster than any power."""
        kernel = self.kernel or Kernel()
        if np.all(kernel.scale) or self.kind in ("lognormal", "constant"):
            return inf
        return float(np.min(kernel.power))

    @property
    def far_out(self) -> float:
        """k such that the density goes as |x|^k far out; -inf if it falls faster than any power."""
        if self.kind in ("student_t", "cauchy"):
            return -1 - (float(np.min(self.arguments[0])) if self.kind == "student_t" else 1.0)
        kernel = self.kernel
        if kernel is None or isfinite(self.support.upper):
            return -inf
        return float(np.max(np.where(kernel.rate, -inf, kernel.power)))


_CALL = re.compile(r"\s*([A-Za-z_]+)\s*(?:\(([^()]*)\))?\s*")
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_FRACTION = re.compile(rf"({_NUMBER})(?:\s*/\s*({_NUMBER}))?")
_PER_SIGMA = re.compile(r"(?:(.+)\*\s*)?sigma|sigma\s*\*(.+)")
_LARGEST = 1e150


def parse_prior(text: object) -> Prior:
    """Read a prior in Stan's spelling. Nothing is evaluated.

    >>> parse_prior("Gamma(1/2, 0)")
    Prior(kind='gamma', arguments=(0.5, 0.0), per_sigma=False)
    """
    if isinstance(text, int | float):
        raise PriorError(f"{text} is not a prior. To fix the value, write 'constant({text})'.")
    usable = isinstance(text, str) and len(text) <= 200
    call = _CALL.fullmatch(str(text).replace("−", "-").strip()) if usable else None
    if call is None:
        raise PriorError(f"{text!r:.200} is not a prior. Write text such as 'normal(0, 1)'.")
    name = call[1].lower()
    if name not in KINDS:
        reason = f"there is no prior {call[1]!r}."
        if "half" in name:
            reason += " A prior is cut to its parameter's range, so leave out 'half'."
        raise PriorError(f"{text!r}: {reason} {choices(name, KINDS)}")
    kind = KINDS[name]
    words = [word.strip() for word in call[2].split(",")] if (call[2] or "").strip() else []
    if name == "dirichlet":
        kind = replace(kind, arguments=kind.arguments * max(len(words), 1))
    if len(words) != len(kind.arguments):
        form = f"{name}({', '.join(kind.arguments)})" if kind.arguments else name
        raise PriorError(f"{text!r}: {name} takes {len(kind.arguments)} numbers. Write {form}.")
    scaled = _PER_SIGMA.fullmatch(words[-1]) if name == "normal" else None
    if scaled:
        words[-1] = (scaled[1] or scaled[2] or "1").strip()
    prior = Prior(name, tuple(_number(word, text) for word in words), per_sigma=bool(scaled))
    for label, value in zip(kind.arguments, prior.arguments, strict=True):
        if label in kind.positive and value <= 0:
            raise PriorError(f"{text!r}: {label} must be above 0, and it is {value:g}.")
        if kind.improper_at_zero and value < 0:
            raise PriorError(f"{text!r}: {label} cannot be negative, and it is {value:g}.")
    if prior.support.lower >= prior.support.upper:
        raise PriorError(f"{text!r}: the lower end must be below the upper end.")
    return prior


def _number(word: str, text: object) -> float:
    found = _FRACTION.fullmatch(word)
    if found is None:
        raise PriorError(f"{text!r}: {word!r} is not a number. Give plain numbers, in order.")
    below = float(found[2] or 1)
    value = float(found[1]) / below if below else inf
    if not (value == 0 or 1 / _LARGEST <= abs(value) <= _LARGEST):
        raise PriorError(f"{text!r}: {word} must be 0, or between 1e-150 and 1e150 in size.")
    return value


def prior(kind: str, *arguments: ArrayLike) -> Prior:
    """A prior made from numbers that need no checking: single ones, or one for each group."""
    columns = np.broadcast_arrays(*(np.asarray(value, float) for value in arguments))
    if any(np.ptp(column) for column in columns):
        return Prior(kind, tuple(np.array(column) for column in columns))
    return Prior(kind, tuple(float(column.flat[0]) for column in columns))


def in_general_form(one: Prior, within: Bounds) -> Prior:
    """The same density over that range as a beta, a gamma or a Student-t, if it is one of them.

    >>> str(in_general_form(parse_prior("uniform(0, 1)"), UNIT))
    'beta(1, 1)'
    """
    if one.kind == "cauchy":
        return prior("student_t", 1, *one.arguments)
    kernel = one.kernel
    if kernel is None or kernel.power < -1 or one.support & within != within:
        return one
    if within == UNIT and kernel.terms <= {"power", "complement"}:
        return prior("beta", kernel.power + 1, kernel.complement + 1)
    if within == POSITIVE and kernel.terms <= {"power", "rate"}:
        return prior("gamma", kernel.power + 1, kernel.rate)
    return one


def side_by_side(priors: Sequence[Prior]) -> Prior | None:
    """One prior for each group, as one Prior. None unless they differ only in their numbers."""
    forms = {(one.kind, one.per_sigma, one.support, one.fixed and one) for one in set(priors)}
    if len(forms) > 1:
        return None
    columns = zip(*(one.arguments for one in priors), strict=True)
    return replace(prior(priors[0].kind, *columns), per_sigma=priors[0].per_sigma)
