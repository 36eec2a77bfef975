"""Random problems for the sweep. Problem k of a seed is the same however many are drawn."""

from dataclasses import dataclass

import numpy as np

import plainbayes as pb
from validation import reference

type Rng = np.random.Generator

STANCES = ("vague", "informed", "conflicting")
SCALE_KINDS = ("gamma", "exponential", "inv_gamma", "lognormal", "normal", "cauchy", "uniform")
KINDS = {
    "binomial": (
        *("default", "flat", "beta", "beta", "beta"),
        *("exponential", "lognormal", "normal", "student_t", "uniform"),
    ),
    "poisson": ("default", "flat", "gamma", "student_t", *SCALE_KINDS),
    # Each pair of forms is compiled once, so these are a selection of them.
    "normal": (
        *("default default", "default default", "flat power", "flat flat", "conjugate variance"),
        *("normal cauchy", "normal exponential", "normal lognormal", "normal uniform"),
        *("cauchy student_t", "normal constant", "student_t constant"),
    ),
}


@dataclass(frozen=True)
class Problem:
    """`size` is the trials or the exposure."""

    family: str
    stance: str
    outcome: np.ndarray
    size: np.ndarray | None
    priors: dict[str, str]

    def model(self) -> pb.Model:
        size = {"binomial": "trials", "poisson": "exposure"}.get(self.family)
        options = {size: self.size} if size else {}
        return getattr(pb, self.family)(self.outcome, priors=self.priors, **options)

    def truth(self) -> dict[str, reference.Marginal]:
        """Only a default prior's text is taken from plainbayes."""
        data = [self.outcome] if self.size is None else [self.outcome, self.size]
        return getattr(reference, self.family)(*data, self.priors or dict(self.model().priors))


def problem(seed: int, number: int) -> Problem:
    rng = np.random.default_rng([seed, number])
    family = list(KINDS)[number % len(KINDS)]
    kind, stance = str(rng.choice(KINDS[family])), str(rng.choice(STANCES))
    if kind.startswith(("default", "flat")):
        stance = "vague"
    draw = {"binomial": _binomial, "poisson": _poisson, "normal": _normal}[family]
    return Problem(family, stance, *draw(rng, kind, stance))


def _between(rng: Rng, low: float, high: float) -> float:
    """Evenly spread over the powers of ten."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _belief(rng: Rng, stance: str) -> tuple[float, float]:
    """A prior's width relative to the truth, and its centre's distance from it in such widths."""
    width = _between(rng, 1, 30) if stance == "vague" else _between(rng, 1e-3, 1)
    gap = _between(rng, 3, 100) if stance == "conflicting" else rng.normal() / max(width, 1)
    return width, gap * float(rng.choice([-1, 1]))


def _near(rng: Rng, stance: str, truth: float) -> tuple[float, float]:
    """A positive centre within a factor of a million of the truth, and a relative width."""
    width, gap = _belief(rng, stance)
    return truth * float(np.clip(np.exp(width * gap), 1e-6, 1e6)), width


def _text(kind: str, centre: float, sd: float, top: float = np.inf) -> str:
    shape = (centre / sd) ** 2
    numbers = {
        "normal": (centre, sd),
        "cauchy": (centre, sd),
        "student_t": (3, centre, sd),
        "lognormal": (np.log(abs(centre)), np.sqrt(np.log1p(1 / shape))),
        "gamma": (shape, shape / centre),
        "inv_gamma": (shape, shape * centre),
        "exponential": (1 / centre,),
        "uniform": (max(centre - 2 * sd, 0), min(centre + 2 * sd, top)),
        "constant": (centre,),
    }[kind]
    return f"{kind}({', '.join(repr(float(number)) for number in numbers)})"


def _shares(rng: Rng) -> np.ndarray:
    return rng.dirichlet(np.full(rng.integers(1, 6), 3.0))


def _binomial(rng: Rng, kind: str, stance: str) -> tuple:
    trials = np.ceil(_between(rng, 1, float(rng.choice([1e3, 1e12]))) * _shares(rng)).astype(
        np.int64
    )
    odds = _between(rng, rng.choice([0.05 / trials.sum(), 0.05]), 1)
    rarer = rng.binomial(trials, odds / (1 + odds))
    believed, width = _near(rng, stance, odds)
    if rng.random() < 0.3:
        rarer, believed = trials - rarer, 1 / believed
    if kind in ("default", "flat"):
        return rarer, trials, {"p": kind} if kind == "flat" else {}
    if kind == "beta":
        a, b = max(believed, 1) / width**2, max(1 / believed, 1) / width**2
        return rarer, trials, {"p": f"beta({a!r}, {b!r})"}
    # Nobody can write down a centre nearer to 1 than floats can tell from it.
    centre = min(believed / (1 + believed), 1 - 1e-12)
    return rarer, trials, {"p": _text(kind, centre, width * centre * (1 - centre), top=1)}


def _poisson(rng: Rng, kind: str, stance: str) -> tuple:
    exposure = _between(rng, 1e-9, 1e12) * _shares(rng)
    rate = _between(rng, 0.05, float(rng.choice([1e3, 1e12]))) / float(exposure.sum())
    counts = rng.poisson(rate * exposure)
    if kind in ("default", "flat"):
        return counts, exposure, {"rate": kind} if kind == "flat" else {}
    centre, width = _near(rng, stance, rate)
    return counts, exposure, {"rate": _text(kind, centre, width * centre)}


def _normal(rng: Rng, kind: str, stance: str) -> tuple:
    of_mu, of_sigma = kind.split()
    sigma = _between(rng, 1e-9, 1e9)
    mu = sigma * _between(rng, 0.01, 1e7) * float(rng.choice([-1, 1]))
    fewest = {"constant": 1, "flat": 3}.get(of_sigma, 2)  # any fewer leave no proper posterior
    values = rng.normal(mu, sigma, int(_between(rng, fewest, 1000)))
    if of_mu == "default":
        return values, None, {}
    if of_mu == "flat":
        return values, None, {"mu": "flat", "sigma": "flat" if of_sigma == "flat" else "power(-1)"}
    width, gap = _belief(rng, stance)
    centre, width = mu + gap * 10 * width * sigma, 10 * width
    spread, relative = _near(rng, str(rng.choice([stance, "vague"])), sigma)
    if of_mu == "conjugate":
        variance = _text("inv_gamma", spread**2, relative * spread**2)
        return values, None, {"mu": f"normal({centre!r}, {width!r} * sigma)", "variance": variance}
    priors = {
        "mu": _text(of_mu, centre, width * sigma),
        "sigma": _text(of_sigma, spread, relative * spread),
    }
    return values, None, priors
