"""Checks on the numbers and options that a quantity's methods are given."""

from numbers import Integral
from reprlib import repr as brief

import numpy as np

from plainbayes.errors import InputError, choices
from plainbayes.maths.arrays import Array

type Seed = int | np.random.Generator | np.random.BitGenerator | np.random.SeedSequence | None


def as_numbers(name: str, given: object) -> Array:
    """One number or a flat list of them, none of them NaN."""
    try:
        numbers = np.asarray(given)
    except ValueError as error:
        raise InputError(f"{name}: {brief(given)} is not a flat list of numbers.") from error
    if numbers.dtype.kind not in "iuf" or numbers.ndim > 1 or np.isnan(numbers).any():
        raise InputError(f"{name}: {brief(given)} is not a number or a flat list of numbers.")
    return numbers.astype(float)


def as_number(name: str, given: object) -> float:
    """One number that is not NaN."""
    if not isinstance(given, int | float | np.number) or isinstance(given, bool) or given != given:
        raise InputError(f"{name}: {brief(given)} is not a number. Give one plain number.")
    return float(given)


def as_widths(given: object) -> Array:
    """The probabilities that intervals are to hold."""
    widths = np.atleast_1d(as_numbers("widths", given))
    if not len(widths):
        raise InputError("widths: the list is empty. Give at least one width, such as 0.95.")
    for width in widths[(widths <= 0) | (widths >= 1)]:
        hint = f"For {width:g}%, give {width / 100:g}." if 1 < width < 100 else "Try 0.95."
        raise InputError(f"widths: {width:g} is not strictly between 0 and 1. {hint}")
    return widths


def check_option(name: str, given: object, options: tuple[str, ...]) -> None:
    if not isinstance(given, str) or given not in options:
        raise InputError(f"{name}: {brief(given)} is not known. {choices(given, options)}")


def check_whole(name: str, given: object, least: int) -> None:
    """Accept None, or an integer no smaller than `least`."""
    if given is None:
        return
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < least:
        raise InputError(f"{name}: {brief(given)} is not an integer of at least {least}.")


def as_seed(given: object) -> int | None:
    """A seed as the whole number that is recorded. A NumPy generator gives one, and moves on.

    >>> as_seed(np.random.default_rng(1)) == as_seed(np.random.default_rng(1))
    True
    """
    if isinstance(given, np.random.Generator | np.random.BitGenerator | np.random.SeedSequence):
        return int(np.random.default_rng(given).integers(2**31))
    check_whole("seed", given, 0)
    return int(given) if isinstance(given, Integral) else None
