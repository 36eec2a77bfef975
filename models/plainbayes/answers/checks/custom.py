"""Statistics of the user's own, on ordinary posterior predictive tables."""

import inspect
from collections.abc import Callable, Container, Mapping
from numbers import Real
from reprlib import repr as brief

import numpy as np
import pandas as pd

from plainbayes.answers.checks.calibration import Evidence
from plainbayes.answers.checks.replicates import how_many, predictive
from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array

type Function = Callable[..., float]


def name_functions(
    given: Function | Mapping[str, Function] | None, taken: Container[str]
) -> dict[str, Function]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        name = getattr(given, "__name__", "")
        given = {name if name.isidentifier() and name not in taken else "statistic": given}
    for name, function in given.items():
        if not callable(function):
            raise InputError(
                f"statistic: {brief(function)} is not a function. Give one such as np.min, or a "
                f"dict of names and functions."
            )
        if name in taken:
            raise InputError(f"statistic: {name!r} is a built-in check. Choose another name.")
    return {str(name): function for name, function in given.items()}


def custom_evidence(
    fit: Fitted, frame: pd.DataFrame, functions: Mapping[str, Function], rng: np.random.Generator
) -> dict[str, Evidence]:
    """A statistic is left out if it is NaN for the data, or for every replicate."""
    if not functions:
        return {}
    if fit.structure.request.censoring:
        raise InputError(
            "statistic: these rows are censored or truncated and replicates are not, so the two "
            "cannot be compared. Leave it out: the built-in checks allow for that."
        )
    calls = [_caller(name, function, frame) for name, function in functions.items()]
    outcome = frame[fit.structure.response.outcome].to_numpy(float)
    observed = [call(outcome) for call in calls]
    tables = predictive(fit, fit.structure.rows(frame), how_many(len(frame)), rng)
    found = np.array([[call(table) for call in calls] for piece in tables for table in piece])
    return {
        name: Evidence(observed[k], found[:, k], name, two_sided=True)
        for k, name in enumerate(functions)
        if not np.isnan(observed[k]) and not np.isnan(found[:, k]).all()
    }


def _caller(name: str, function: Function, frame: pd.DataFrame) -> Callable[[Array], float]:
    """A function that needs a second argument gets the rows."""
    try:
        inspect.signature(function).bind(None)
        rest: tuple[pd.DataFrame, ...] = ()
    except TypeError:
        rest = (frame.copy(),)
    except ValueError:  # built-ins such as min have no signature
        rest = ()

    def call(outcome: Array) -> float:
        result: object = function(outcome.copy(), *rest)
        if not isinstance(result, Real | np.bool_):
            raise InputError(f"statistic {name} gave {brief(result)}. It must give one number.")
        return float(result)

    return call
