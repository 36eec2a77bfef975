"""The registry of families. The builders, `__all__` and the command's choices all come from it.

It imports none of them, so that the command's help needs no NumPy.
"""

from importlib import import_module
from typing import Any

# Each name is a file of this folder that defines FAMILY, and the text says what it is for.
FAMILIES = {
    "binomial": "successes out of trials, or yes and no",
    "poisson": "counts of events",
    "normal": "measurements",
    "negative_binomial": "counts that vary more than Poisson counts",
    "beta_binomial": "successes that vary more than binomial ones",
    "student_t": "measurements with outliers",
    "gamma": "positive amounts, such as costs",
    "lognormal": "positive amounts whose logarithm is Normal",
    "beta": "shares between 0 and 1 that are measured",
    "weibull": "times to a failure",
    "survival": "times to an event, by proportional hazards",
    "ordinal": "ratings and other ordered categories",
    "categorical": "choices among categories",
}


def family_named(name: str) -> Any:
    return import_module(f"{__name__}.{name}").FAMILY
