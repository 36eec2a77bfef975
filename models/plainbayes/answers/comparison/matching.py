"""Make sure that fits predict the same outcomes, and pair their rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.data.observations import SAMPLE_ROWS
from plainbayes.errors import DataError, LimitError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.sampling_design import refuse_under_design

_RULE = "Only fits of the same outcomes can be compared."


def pair_rows(fits: Mapping[str, Fitted]) -> dict[str, Array]:
    """For each fit, the positions of its rows in the order of the first fit's."""
    for name, fit in fits.items():
        refuse_under_design(fit.structure, "Leaving one row out")
        observations = fit.structure.observations
        if len(observations.rows()) < observations.count:
            raise LimitError(
                f"{name!r} was fitted to a lazy table of {observations.count:,} rows, of which it "
                f"holds a sample, and leave-one-out needs every row. Fit a pandas table, or a "
                f"lazy one of at most {SAMPLE_ROWS:,} rows."
            )
    first = next(iter(fits))
    orders = {name: _order(first, fits[first], name, fit) for name, fit in fits.items()}
    with_trials = {name: fit for name, fit in fits.items() if fit.structure.family.size.caps}
    trials = {name: _trials(fit)[orders[name]] for name, fit in with_trials.items()}
    for name, sizes in trials.items():
        other, theirs = next(iter(trials.items()))
        if (differ := sizes != theirs).any():
            at = int(np.argmax(differ))
            raise DataError(
                f"{other!r} and {name!r} are fits of different data: the trials in row "
                f"{_outcomes(fits[first]).index[at]} are {theirs[at]:g} and {sizes[at]:g}. {_RULE}"
            )
    return orders


def _order(first: str, one: Fitted, second: str, other: Fitted) -> Array:
    both = f"{first!r} and {second!r}"
    if one.structure.family.support.whole != other.structure.family.support.whole:
        raise DataError(
            f"Of {both}, one gives probabilities of counts and the other densities of "
            f"measurements, which are not on one scale. Compare counts with counts."
        )
    ours, theirs = _outcomes(one), _outcomes(other)
    different = f"{both} are fits of different data"
    if len(ours) != len(theirs):
        raise DataError(
            f"{different}: {len(ours):,} rows and {len(theirs):,}. {_RULE} If rows with missing "
            f"values were dropped, drop them from the table first."
        )
    by_label = np.full(len(ours), -1)
    if ours.index.is_unique and theirs.index.is_unique:
        by_label = theirs.index.to_flat_index().get_indexer(ours.index.to_flat_index())
    if (by_label >= 0).all() and np.array_equal(ours, theirs.iloc[by_label]):
        return by_label
    dropping = one.structure.request.drop_missing and other.structure.request.drop_missing
    if dropping and (by_label >= 0).any() and not _is_renumbered(ours.index, theirs.index):
        lost = ours.index[by_label < 0]
        if len(lost):
            raise DataError(
                f"{different}: only {first!r} has row {lost[0]}. {_RULE} Drop the rows with "
                f"missing values from the table first."
            )
    if (differ := ours.to_numpy() != theirs.to_numpy()).any():
        at = int(np.argmax(differ))
        message = (
            f"{different}: in row {ours.index[at]}, {ours.name} is {ours.iloc[at]:.15g} in one "
            f"and {theirs.name} is {theirs.iloc[at]:.15g} in the other. {_RULE}"
        )
        computed = any(fit.structure.observations.columns.computed_from for fit in (one, other))
        if computed and ours.name != theirs.name:
            message = (
                f"{both} predict different outcomes, {ours.name} and {theirs.name}, so their "
                f"scores are not on one scale. {_RULE} In place of a Normal model of log(y), fit "
                f"y with pb.lognormal: it is the same model, scored on the scale of y."
            )
        elif np.array_equal(np.sort(ours), np.sort(theirs)):
            message += " The values are the same but for their order: fit both to one table."
        raise DataError(message)
    return np.arange(len(ours))


def _is_renumbered(ours: pd.Index, theirs: pd.Index) -> bool:
    """A file numbers its rows as a spreadsheet does, and pandas from 0."""
    whole = all(pd.api.types.is_integer_dtype(index) for index in (ours, theirs))
    return whole and not np.ptp(ours.to_numpy() - theirs.to_numpy())


def _outcomes(fit: Fitted) -> pd.Series:
    return fit.structure.observations.rows()[fit.structure.response.outcome]


def _trials(fit: Fitted) -> Array:
    return fit.structure.response.sizes(fit.structure.observations.rows())
