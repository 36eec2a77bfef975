"""How large an experiment must be."""

from math import ceil, isfinite

import numpy as np
from scipy import special

from plainbayes.errors import InputError
from plainbayes.modelling.families import FAMILIES, family_named
from plainbayes.modelling.families.base import Family
from plainbayes.progress import stage
from plainbayes.quantity.arguments import as_number, check_option


@stage("finding the sample size")
def sample_size(
    family: str,
    *,
    baseline: float | None = None,
    lift: float | None = None,
    difference: float | None = None,
    sd: float | None = None,
    probability: float = 0.975,
    power: float = 0.8,
) -> int:
    """The trials, units of exposure or measurements that each of two arms needs.

    If the arms truly differ by `lift` (0.1 for 10% of the `baseline`) or by `difference`, then
    with chance `power`, `decide()` gives the right one a `p_best` of at least `probability`.
    Measurements need `sd`, the standard deviation of single values.

    >>> sample_size("binomial", baseline=0.05, lift=0.1)
    31218
    """
    check_option("family", family, tuple(FAMILIES))
    kind = family_named(family)
    if kind.reduction == "rows":
        raise InputError(
            f"There is no sample size for a {kind.title} model. Plan for its mean with the "
            f"family normal, and give the standard deviation of single values as sd=."
        )
    probability, power = _chance("probability", probability), _chance("power", power)
    gap = _gap(baseline, lift, difference)
    if kind.scale is None:
        if sd is not None:
            raise InputError(f"sd= is for measurements. A {kind.title} mean sets its own spread.")
        effect = _standardised(kind, _finite("baseline", baseline), gap)
        return ceil(2 * ((special.ndtri(probability) + special.ndtri(power)) / effect) ** 2)
    if (sd := _finite("sd", sd)) <= 0:
        raise InputError(f"sd: {sd:g} is not positive. Give the spread of single values.")
    return _of_means(abs(gap) / sd, probability, power)


def _of_means(effect: float, probability: float, power: float) -> int:
    """Each arm's sd is estimated from its own values, so Student's t replaces the Normal."""

    def needed(freedom: float) -> float:
        reach = special.stdtrit(freedom, probability) + special.stdtrit(2 * freedom, power)
        return 2 * (reach / effect) ** 2

    size = max(ceil(needed(np.inf)), 2)
    while size < needed(size - 1):
        size += 1
    return size


def _standardised(family: Family, baseline: float, gap: float) -> float:
    """∫ dμ / sd(μ): the gap on the scale where one unit has variance 1, such as 2 arcsin √p."""
    allowed = family.mean_range
    for name, mean in (("baseline", baseline), ("The other arm", baseline + gap)):
        if not allowed.lower < mean < allowed.upper:
            percent = (
                f" For {mean:g}%, give {mean / 100:g}." if name == "baseline" and mean >= 1 else ""
            )
            raise InputError(
                f"{name}: {mean:g} is not strictly between {allowed.lower:g} and "
                f"{allowed.upper:g}.{percent}"
            )
    nodes, weights = special.roots_legendre(200)
    spread = family.distribution(np.ones(1), baseline + gap * (nodes + 1) / 2).sd()
    return float(abs(gap) / 2 * np.sum(weights / spread))


def _gap(baseline: float | None, lift: float | None, difference: float | None) -> float:
    if (lift is None) == (difference is None):
        raise InputError("Give the change to detect as lift= or as difference=, and not both.")
    if lift is None:
        gap = _finite("difference", difference)
    else:
        gap = _finite("lift", lift) * _finite("baseline", baseline)
    if gap == 0:
        raise InputError("No sample can detect a change of 0. Give the least change that matters.")
    return gap


def _finite(name: str, given: float | None) -> float:
    if given is None:
        raise InputError(f"This sample size needs {name}=. Take it from earlier data.")
    if not isfinite(number := as_number(name, given)):
        raise InputError(f"{name}: {number} is not a finite number.")
    return number


def _chance(name: str, given: float) -> float:
    if not 0.5 <= (number := as_number(name, given)) < 1 or (name, number) == ("probability", 0.5):
        hint = f" For {number:g}%, give {number / 100:g}." if 50 < number < 100 else ""
        raise InputError(f"{name}: {number:g} is not between 0.5 and 1.{hint}")
    return number
