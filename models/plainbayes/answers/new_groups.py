"""Tell a group that is new from one that the fit knows under another spelling."""

import math
import re
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd

from plainbayes.data.dates import is_zoned
from plainbayes.data.labels import factorize, label, locate
from plainbayes.data.validation import row_namer
from plainbayes.errors import DataError
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.modelling.structure import Structure

MOST_NAMED = 5
_DATE = re.compile(r"[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}")
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def in_fitted_zones(structure: Structure, frame: pd.DataFrame) -> pd.DataFrame:
    """Zoned times on the clock of the fitted column: DuckDB, for one, returns them on its own."""
    for name, fitted in structure.cells.keys.items():
        if name in frame and is_zoned(fitted) and is_zoned(frame[name]):
            frame = frame.assign(**{str(name): frame[name].dt.tz_convert(fitted.dt.tz)})
    return frame


def refuse_misspelt_groups(structure: Structure, frame: pd.DataFrame) -> None:
    """A label that the fit lacks must not be blank, nor a known one written in another way."""
    for name in frame.columns.intersection(structure.observations.columns.labels):
        fitted = structure.cells.keys[name].drop_duplicates()
        known = factorize(fitted.to_frame(), [name], "")[1]
        unknown = np.flatnonzero(locate(frame, [name], "", known) >= len(known))
        if not len(unknown):
            continue
        spellings = {_meaning(text): text for text in known}
        values = frame[name].iloc[unknown]
        for row in unknown[~values.duplicated().to_numpy()].tolist():
            text = label(frame[name].iloc[row])
            if not text.strip():
                rule = "is blank. Give a group of the fit, or a name for a new one."
            elif (twin := spellings.get(_meaning(text))) is not None:
                rule = (
                    f"is not a group of this fit, but {twin!r} is. Write it that way, or give "
                    f"a new group a name that is clearly its own."
                )
            elif fitted.dtype.kind == "M" and is_zoned(fitted) != _has_zone(frame[name].iloc[row]):
                rule = (
                    f"cannot be matched with the fitted times, which have "
                    f"{'a' if is_zoned(fitted) else 'no'} time zone. Give it as they were given."
                )
            else:
                continue
            raise DataError(f"{name}, {row_namer(frame)(row)}: {text!r} {rule}")


def new_group_notes(structure: Structure, frame: pd.DataFrame) -> tuple[str, ...]:
    """For each grouping, a sentence that names the groups of these rows that the fit lacks."""
    terms = (term for design in structure.designs for term in design.groups)
    groupings = {(term.variables, ":"): term.levels for term in terms}
    series = (term for one in structure.regressions.values() for term in one.series)
    groupings |= {((term.by,), ":"): term.levels for term in series if term.by}
    if structure.strata.columns:
        groupings[structure.strata.columns, SEPARATOR] = structure.strata.labels
    notes = []
    for (columns, separator), known in groupings.items():
        if not {*columns} <= {*frame.columns}:
            notes.append(
                f"The rows name no {separator.join(columns)}, so this is for the population of "
                f"such groups: a mean is averaged over it, and each outcome is from a new group."
            )
            continue
        index = locate(frame, columns, separator, known)
        places, firsts = np.unique(index, return_index=True)
        new = np.sort(firsts[places >= len(known)])
        if len(new):
            rows = frame[list(columns)].iloc[new[:MOST_NAMED]].itertuples(index=False)
            names = ", ".join(repr(separator.join(map(label, row))) for row in rows)
            more = f" and {len(new) - MOST_NAMED:,} more" if len(new) > MOST_NAMED else ""
            what = "is a new group" if len(new) == 1 else "are new groups"
            notes.append(
                f"{separator.join(columns)} {names}{more} {what}, with no data in this fit, and "
                f"so drawn from the population of groups."
            )
    return tuple(notes)


def _meaning(text: str) -> object:
    """What a label says, whatever its spelling: a number, a time, or words.

    >>> _meaning("01") == _meaning("1.0"), _meaning(" Kent. ") == _meaning("kent")
    (True, True)
    """
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
    if words in _TRUTHS:
        return _TRUTHS[words]
    if words[:1] in "+-.0123456789":
        with suppress(ValueError):
            if words.isdigit():
                return int(words)
            if math.isfinite(number := float(words)):
                return number
        if _DATE.match(words):
            with suppress(ValueError):
                time = pd.Timestamp(text)
                return time if time.tz is None else time.tz_convert(None)
    return words


def _has_zone(value: object) -> bool:
    with suppress(ValueError, TypeError):
        return pd.Timestamp(str(value)).tz is not None
    return False
