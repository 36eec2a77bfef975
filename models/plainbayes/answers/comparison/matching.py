"""Make sure that fits predict the same outcomes, and pair their rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.data.categories import scores_of
from plainbayes.data.censoring import Censoring
from plainbayes.data.observations import MOST_REPEATED, SAMPLE_ROWS
from plainbayes.errors import DataError, LimitError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.sampling_design import refuse_under_design
from plainbayes.modelling.structure import Structure

_RULE = "Only fits of the same outcomes can be compared."


class FittedRows(NamedTuple):
    """A fit's rows, and the `places` in its table that they come from."""

    structure: Structure
    frame: pd.DataFrame
    places: Array
    weights: Array

    @classmethod
    def of(cls, structure: Structure, repeated: bool) -> "FittedRows":
        table = structure.observations.table()
        places, weights = np.arange(len(table)), structure.observations.weights(table)
        if repeated and structure.observations.columns.weights:
            places = places.repeat(weights.astype(int))
            return cls(structure, table.iloc[places], places, np.ones(len(places)))
        return cls(structure, table, places, weights)

    @property
    def outcomes(self) -> pd.Series:
        """Categories are their labels, since a score depends on their order."""
        found, levels = self.frame[self.structure.response.outcome], self.structure.family.levels
        return found.map(dict(zip(scores_of(levels), levels, strict=True))) if levels else found

    @property
    def limits(self) -> Array:
        """Each row's least and most, and the limits of truncation that differ from row to row."""
        censoring = self.structure.observations.columns.censoring or Censoring()
        outcome = self.frame[self.structure.response.outcome].to_numpy(float)
        low, high = (end if isinstance(end, str) else None for end in censoring.truncated)
        found = replace(censoring, truncated=(low, high)).limits(self.frame, outcome)
        least = self.structure.family.support.bounds.lower
        found[(found[:, 0] < found[:, 1]) & (found[:, 0] <= least), 0] = -np.inf
        found[found[:, 0] == found[:, 1], :2] = 0  # outcomes that are known are matched apart
        return found


def pair_rows(fits: Mapping[str, Fitted]) -> tuple[dict[str, Array], Array]:
    """For each fit, the positions of its rows in the order of the first fit's; and their weights.

    Rows are written out as often as their weights say only if the tables differ in length.
    """
    for name, fit in fits.items():
        refuse_under_design(fit.structure, "Leaving one row out")
        observations = fit.structure.observations
        if not observations.is_whole:
            raise LimitError(
                f"{name!r} was fitted to a lazy table of {observations.count:,} rows, of which it "
                f"holds a sample, and leave-one-out needs every row. Fit a pandas table, or a "
                f"lazy one of at most {SAMPLE_ROWS:,} rows."
            )
    first, tables = next(iter(fits)), [fit.structure.observations for fit in fits.values()]
    for name, fit in fits.items():
        _refuse_other_scale(f"{first!r} and {name!r}", fits[first].structure, fit.structure)
    repeated = len({len(one.table()) for one in tables}) > 1
    if repeated and any(one.columns.weights and one.count > MOST_REPEATED for one in tables):
        raise DataError(
            f"These fits' tables have different numbers of rows. {_RULE} Fit them all to one table."
        )
    seen = {name: FittedRows.of(fit.structure, repeated) for name, fit in fits.items()}
    orders = {name: _order(first, seen[first], name, one) for name, one in seen.items()}
    for name, one in seen.items():
        _refuse_other_rows(f"{first!r} and {name!r}", seen[first], one, orders[name])
    trials = {
        name: one.structure.response.sizes(one.frame)[orders[name]]
        for name, one in seen.items()
        if one.structure.family.size.caps
    }
    for name, sizes in trials.items():
        other, theirs = next(iter(trials.items()))
        if (differ := sizes != theirs).any():
            at = int(np.argmax(differ))
            raise DataError(
                f"{other!r} and {name!r} are fits of different data: the trials in row "
                f"{seen[first].frame.index[at]} are {theirs[at]:g} and {sizes[at]:g}. {_RULE}"
            )
    return {name: seen[name].places[order] for name, order in orders.items()}, seen[first].weights


def _refuse_other_scale(both: str, one: Structure, other: Structure) -> None:
    ours, theirs = one.family.levels, other.family.levels
    if bool(ours) != bool(theirs):
        raise DataError(
            f"Of {both}, one gives probabilities of a few categories and the other is a model of "
            f"numbers, so their scores are not on one scale. Compare ordinal and categorical fits "
            f"with each other."
        )
    is_censored = one.cells.limits is not None or other.cells.limits is not None
    if {*ours} != {*theirs} or (is_censored and ours != theirs):
        raise DataError(
            f"{both} have different categories: {', '.join(ours)} and {', '.join(theirs)}. {_RULE} "
            f"Give both the same levels=."
        )
    if one.family.support.whole != other.family.support.whole:
        raise DataError(
            f"Of {both}, one gives probabilities of counts and the other densities of "
            f"measurements, which are not on one scale. Compare counts with counts."
        )
    lumps = [bool(x.request.zeros) and (x.cells.outcome == 0).any() for x in (one, other)]
    if not one.family.support.whole and lumps[0] != lumps[1]:
        raise DataError(
            f"Of {both}, one gives a zero a probability and the other a density, which are not on "
            f'one scale. Give both zeros="hurdle", as with a gamma and a lognormal.'
        )


def _refuse_other_rows(both: str, one: FittedRows, other: FittedRows, order: Array) -> None:
    for at in np.flatnonzero(one.weights != other.weights[order])[:1]:
        raise DataError(
            f"{both} are fits of different data: row {one.frame.index[at]} has the weights "
            f"{one.weights[at]:g} and {other.weights[order][at]:g}. {_RULE}"
        )
    for at in np.flatnonzero((one.limits != other.limits[order]).any(axis=1))[:1]:
        raise DataError(
            f"{both} differ in how row {one.frame.index[at]} is censored or truncated, so their "
            f"scores are not on one scale. Give both the same event=, censored=, upper= and "
            f"truncated=."
        )


def _order(first: str, one: FittedRows, second: str, other: FittedRows) -> Array:
    both, ours, theirs = f"{first!r} and {second!r}", one.outcomes, other.outcomes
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
            f"{different}: in row {ours.index[at]}, {ours.name} is {_shown(ours.iloc[at])} in one "
            f"and {theirs.name} is {_shown(theirs.iloc[at])} in the other. {_RULE}"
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


def _shown(outcome: object) -> str:
    return outcome if isinstance(outcome, str) else f"{outcome:.15g}"
