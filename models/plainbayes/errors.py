"""Every refusal that plainbayes makes."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class PlainbayesError(Exception):
    """The base of every error that plainbayes raises on purpose."""


class InputError(PlainbayesError, ValueError):
    """The data, the model or an option cannot be used as given."""


class DataError(InputError):
    """A table or a file breaks a rule."""


class CensoredCellError(DataError):
    """A cell of `column` is a limit, such as <5, where a number is needed."""

    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


class FormulaError(InputError):
    """A formula cannot be read, or does not suit the table."""


class PriorError(InputError):
    """A prior cannot be read, does not suit its parameter, or leaves the posterior improper."""


class LimitError(InputError):
    """The job is past a stated limit of size."""


class SavedFitError(InputError):
    """A file is damaged, or is not a saved fit."""


class UnknownNameError(InputError, KeyError):
    """Nothing has the name that was looked up."""

    def __str__(self) -> str:
        return str(self.args[0])


class FitError(PlainbayesError):
    """No trustworthy answer was found. `fit` holds the rejected fit, if there was one."""

    def __init__(self, message: str, fit: Any = None) -> None:
        super().__init__(message)
        self.fit = fit


class NoExactAnswerError(FitError):
    """The model has no closed form, and quadrature does not reach it."""


class PlainbayesWarning(UserWarning):
    """Mild trouble: the answer stands, with a caveat."""


def choices(wanted: object, names: Iterable[object], most: int = 20) -> str:
    """The end of an error message: the nearest name, and the names that exist.

    >>> choices("Dose", ["Intercept", "dose"])
    "Did you mean 'dose'? The choices are: Intercept, dose."
    """
    known = [str(name) for name in names]
    folded = {name.casefold().strip(): name for name in known[:5000]}
    near = get_close_matches(str(wanted).casefold().strip(), folded, n=1)
    hint = f"Did you mean {folded[near[0]]!r}? " if near else ""
    more = f" and {len(known) - most:,} more" if len(known) > most else ""
    quoted = any(", " in name for name in known[:most])
    listed = ", ".join(map(repr if quoted else str, known[:most]))
    return f"{hint}The choices are: {listed}{more}."
